// over_peers.c: rows of one time can be more than one call brings. Where they are peers, their
// results are not known until the last has come. Meanwhile they are held in a list, as packed
// result rows that lack the calls' values.
#include "operator/keyed/over.h"
#include "state/list.h"

static StateList held_rows(Over *over, Bytes key) {
    StateList list = {over->held_heads, over->held_pages, key};
    state_table_load(over->held_heads, &key, 1, &list.head);
    return list;
}

static bool emit_held_run(Over *over, Bytes run, const Vector *results, uint32_t source,
                          Error *err) {
    Arena *arena = &over->step_arena;
    const Type *schema = over->keyed.node->schema;
    LIST(const char *) rows = {0};
    for (const char *row = run.data; row < run.data + run.length;
         row += row_bytes(&over->result_format, row))
        ARENA_PUSH(arena, &rows, row);
    uint32_t count = (uint32_t)rows.count, *sources = ARENA_ARRAY(arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        sources[i] = source;

    Vector *columns = ARENA_ARRAY(arena, Vector, schema->field_count);
    rows_unpack(&over->result_format, rows.items, count, NULL, columns, arena);
    for (size_t i = 0; i < over->plan->calls.count; i++)
        columns[over_first_call_column(over) + i] =
            vector_gather(&results[i], sources, count, arena);
    bool ok = keyed_emit(&over->keyed, &(Batch){schema, columns, count}, err);
    arena_reset(arena);
    return ok;
}

bool over_release_held(Over *over, const Partitions *partitions, uint32_t i, const Vector *results,
                       uint32_t source, Error *err) {
    StateList list = held_rows(over, partitions->keys[i]);
    partitions->heads[i]->has_held_rows = false;
    if (list.head->length == 0) return true;
    if (!results) {
        Vector *present = ARENA_ARRAY(over->keyed.arena, Vector, over->plan->calls.count);
        if (!accumulators_finish(over->accumulators, &partitions->groups[i], NULL, 1, present, err))
            return false;
        results = present;
    }
    Buffer page = {0};
    ListReader reader = {&list, &page};
    bool ok = true;
    for (Bytes run; ok && (run = state_list_next(&reader)).length > 0;)
        ok = emit_held_run(over, run, results, source, err);
    buffer_deinit(&page);
    state_list_clear(&list);
    return ok;
}

void over_hold_rows(Over *over, const Partitions *partitions, const Batch *batch, uint32_t first,
                    int64_t time_us) {
    Arena *arena = over->keyed.arena;
    const Type *schema = batch->schema;
    Batch held = batch_range(batch, first, batch->row_count - first, arena);
    Vector *columns = arena_copy(arena, held.columns, schema->field_count * sizeof(Vector));
    for (size_t i = over_first_call_column(over); i < schema->field_count; i++)
        columns[i] = vector_nulls(schema->fields[i].type, held.row_count, arena);
    held.columns = columns;

    const char *const *rows = rows_pack_all(&over->result_format, &held, arena);
    for (uint32_t row = 0; row < held.row_count; row++) {
        uint32_t i = partitions->of_rows[first + row];
        if (!partitions->heads[i]->has_held_rows)
            over_set_timer(over, TIMER_PEERS, partitions->keys[i], time_us);
        partitions->heads[i]->has_held_rows = true;
        StateList list = held_rows(over, partitions->keys[i]);
        size_t bytes = row_bytes(&over->result_format, rows[row]);
        memcpy(state_list_append(&list, bytes), rows[row], bytes);
    }
}

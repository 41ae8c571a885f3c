// aggregate.c: GROUP BY in a stream. A group's old result is worked out from its state before a
// call's rows go in, so it is not stored, and all of the call's rows make one change of it.
#include "expr/key_code.h"
#include "operator/call_rows.h"
#include "operator/keyed/accumulators.h"

enum { TABLE_GROUPS, TABLE_VALUES };

typedef struct KeyedAggregate {
    Keyed keyed;
    StateTable *groups;
    Accumulators *accumulators;
    Arena arena;
    RowFormat format;
    // As in Flink, under a TTL a result that has not changed is sent again. That keeps it alive in
    // the operators above.
    bool sends_all;
    // After a TTL, a retraction of a forgotten row can empty a group that still has distinct
    // values. So that they do not count in its next life, their keys have the time at which it
    // began, which is the head of its entry.
    bool notes_birth;
} KeyedAggregate;

static bool counts_all_rows(const AggregateCalls *calls) {
    for (const AggregateCall *call = calls->items; call < calls->items + calls->count; call++)
        if (call->arguments.count == 0 && call->filter == COLUMN_NONE) return true;
    return false;
}

static bool has_distinct(const AggregateCalls *calls) {
    for (size_t i = 0; i < calls->count; i++)
        if (call_drops_repeats(&calls->items[i])) return true;
    return false;
}

static void aggregate_open(Keyed *keyed) {
    KeyedAggregate *aggregate = (KeyedAggregate *)keyed;
    const AggregateCalls *calls = keyed->plan->details;
    const KeyedInput *input = &keyed->plan->inputs[0];
    bool retracts = input->mode != CHANGES_APPEND;
    aggregate->groups = keyed_table(keyed, TABLE_GROUPS, input->ttl_ms);
    aggregate->notes_birth = retracts && has_distinct(calls);
    AccumulatorOptions options = {calls, aggregate->groups,
                                  keyed_table(keyed, TABLE_VALUES, input->ttl_ms), retracts,
                                  .head_bytes = aggregate->notes_birth ? sizeof(int64_t) : 0};
    aggregate->accumulators = accumulators_create(keyed, &options);
    aggregate->format = row_format(keyed->node->schema, &aggregate->arena);
    aggregate->sends_all = keyed->plan->gives != CHANGES_APPEND &&
                           (input->ttl_ms > 0 || (!retracts && counts_all_rows(calls)));
}

static void aggregate_close(Keyed *keyed) {
    KeyedAggregate *aggregate = (KeyedAggregate *)keyed;
    accumulators_destroy(aggregate->accumulators);
    arena_deinit(&aggregate->arena);
}

static void add_birth(KeyedAggregate *aggregate, StoredGroup *group) {
    Keyed *keyed = &aggregate->keyed;
    int64_t born_ms = keyed->plan->inputs[0].ttl_ms > 0 ? keyed->now_ms : 0;
    if (group->entry->length == 0)
        state_entry_set(aggregate->groups, group->entry,
                        (Bytes){(const char *)&born_ms, sizeof born_ms});
    char *key = arena_allocate(keyed->arena, group->key.length + sizeof born_ms);
    memcpy(mempcpy(key, group->key.data, group->key.length), group->entry->value, sizeof born_ms);
    group->key = (Bytes){key, group->key.length + sizeof born_ms};
}

// Room for the results, with the keys filled in. Rows of one group may differ in the sign of a zero
// or the order of a map, but their codes do not.
static Vector *start_columns(Keyed *keyed, const KeyedRows *rows, const StateGroups *found) {
    ColumnList keys = keyed->plan->inputs[0].keys;
    Vector *columns = ARENA_ARRAY(keyed->arena, Vector, plan_width(keyed->node));
    bool is_plain = true;
    for (size_t i = 0; i < keys.count; i++) {
        const Type *type = keyed->node->schema->fields[i].type;
        is_plain &= type->kind != TYPE_FLOAT && type->kind != TYPE_DOUBLE && !type_is_nested(type);
    }
    Bytes *codes = arena_allocate(keyed->arena, found->count * sizeof(Bytes));
    for (uint32_t i = 0; !is_plain && i < found->count; i++)
        codes[i] = rows->keys[found->first_rows[i]];
    for (size_t i = 0; i < keys.count; i++) {
        const Vector *key = &rows->batch.columns[keys.items[i]];
        columns[i] = is_plain ? vector_gather(key, found->first_rows, found->count, keyed->arena)
                              : keys_decode_next(key->type, codes, found->count, keyed->arena);
    }
    return columns;
}

// Packed, with zeros for nulls, so that equal results have equal bytes. NULL on failure.
static const char *const *pack_results(KeyedAggregate *aggregate, const StoredGroup *groups,
                                       uint32_t count, Vector *columns, Error *err) {
    Keyed *keyed = &aggregate->keyed;
    Vector *results = columns + keyed->plan->inputs[0].keys.count;
    if (!accumulators_finish(aggregate->accumulators, groups, NULL, count, results, err))
        return NULL;
    return rows_pack_all(&aggregate->format, &(Batch){keyed->node->schema, columns, count},
                         keyed->arena);
}

static bool rows_differ(const RowFormat *format, const char *a, const char *b) {
    return !bytes_equal((Bytes){a, row_bytes(format, a)}, (Bytes){b, row_bytes(format, b)});
}

static bool aggregate_push(Keyed *keyed, const KeyedRows *rows, Error *err) {
    KeyedAggregate *aggregate = (KeyedAggregate *)keyed;
    Accumulators *accumulators = aggregate->accumulators;
    Arena *arena = keyed->arena;
    const Batch *batch = &rows->batch;
    StateGroups found =
        state_table_load_groups(aggregate->groups, rows->keys, batch->row_count, arena);
    StoredGroup *groups = stored_groups(keyed, &found, rows->keys);
    Vector *columns = start_columns(keyed, rows, &found);

    bool *existed = arena_allocate(arena, found.count), any_existed = false;
    for (uint32_t i = 0; i < found.count; i++)
        any_existed |= existed[i] = groups[i].entry->length > 0;
    for (uint32_t i = 0; aggregate->notes_birth && i < found.count; i++)
        add_birth(aggregate, &groups[i]);
    bool retracts_old = keyed->plan->gives == CHANGES_RETRACT;
    const char *const *before = NULL, *const * after;
    if (any_existed && (retracts_old || batch->kinds || !aggregate->sends_all) &&
        !(before = pack_results(aggregate, groups, found.count, columns, err)))
        return false;
    accumulators_add(accumulators, &(GroupedRows){batch, groups, found.count, found.of_rows});
    if (!(after = pack_results(aggregate, groups, found.count, columns, err))) return false;

    // A group's change stands where its last row did.
    uint32_t *last_rows = arena_allocate(arena, found.count * sizeof(uint32_t));
    for (uint32_t row = 0; row < batch->row_count; row++)
        last_rows[found.of_rows[row]] = row;
    size_t most = 2 * (size_t)found.count;
    PackedChanges changes = {arena_allocate(arena, most * sizeof(char *)),
                             arena_allocate(arena, most),
                             arena_allocate(arena, most * sizeof(uint32_t))};
    for (uint32_t row = 0; row < batch->row_count; row++) {
        uint32_t i = found.of_rows[row], origin = batch_origin(batch, row);
        if (last_rows[i] != row) continue;
        const char *old = before ? before[i] : NULL;
        if (batch->kinds && accumulators_row_count(accumulators, groups[i].entry) == 0) {
            accumulators_clear(accumulators, groups[i]);
            if (existed[i]) packed_changes_add(&changes, old, ROW_DELETE, origin);
        } else if (!existed[i]) {
            packed_changes_add(&changes, after[i], ROW_INSERT, origin);
        } else if (aggregate->sends_all || !old || rows_differ(&aggregate->format, old, after[i])) {
            if (retracts_old) packed_changes_add(&changes, old, ROW_UPDATE_BEFORE, origin);
            packed_changes_add(&changes, after[i], ROW_UPDATE_AFTER, origin);
        }
    }
    return keyed_emit_packed(keyed, changes.rows, changes.kinds, changes.origins, changes.count,
                             err);
}

const KeyedType aggregate_type = {sizeof(KeyedAggregate), aggregate_open, aggregate_push, NULL,
                                  aggregate_close};

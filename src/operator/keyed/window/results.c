#include "operator/keyed/window/results.h"

#include "expr/key_code.h"
#include "operator/window_columns.h"

WindowGroups window_groups_open(Keyed *keyed) {
    const WindowPlan *plan = keyed->plan->details;
    AccumulatorOptions options = {
        &plan->calls, keyed_table(keyed, TABLE_GROUPS, 0), keyed_table(keyed, TABLE_VALUES, 0),
        .retracts = keyed->plan->inputs[0].mode != CHANGES_APPEND, .merges = true};
    return (WindowGroups){keyed, plan, options.groups, accumulators_create(keyed, &options)};
}

void window_groups_close(WindowGroups *groups) {
    accumulators_destroy(groups->accumulators);
}

StoredGroup *window_groups_load(const WindowGroups *groups, const Bytes *names, size_t count) {
    Arena *arena = groups->keyed->arena;
    StateEntry **entries = arena_allocate(arena, count * sizeof(StateEntry *));
    state_table_load(groups->table, names, count, entries);
    StoredGroup *loaded = arena_allocate(arena, count * sizeof *loaded);
    for (size_t i = 0; i < count; i++)
        loaded[i] = (StoredGroup){names[i], entries[i]};
    return loaded;
}

void window_groups_clear(const WindowGroups *groups, const StoredGroup *loaded, size_t count) {
    for (size_t i = 0; i < count; i++)
        accumulators_clear(groups->accumulators, loaded[i]);
}

ClosedWindows closed_windows_create(size_t count_max, Arena *arena) {
    return (ClosedWindows){.keys = arena_allocate(arena, count_max * sizeof(Bytes)),
                           .starts = arena_allocate(arena, count_max * sizeof(int64_t)),
                           .ends = arena_allocate(arena, count_max * sizeof(int64_t))};
}

static Batch without_empty(const WindowGroups *groups, const ClosedWindows *closed,
                           const StoredGroup *parts, const Batch *batch) {
    uint32_t *rows = arena_allocate(groups->keyed->arena, closed->count * sizeof *rows);
    uint32_t count = 0;
    for (uint32_t i = 0, part = 0; i < closed->count; i++) {
        int64_t row_count = 0;
        for (; part < (closed->part_ends ? closed->part_ends[i] : i + 1); part++)
            row_count += accumulators_row_count(groups->accumulators, parts[part].entry);
        if (row_count > 0) rows[count++] = i;
    }
    Batch kept = batch_gather(batch, rows, count, groups->keyed->arena);
    kept.origins = NULL;
    return kept;
}

bool window_groups_emit(const WindowGroups *groups, const ClosedWindows *closed,
                        const StoredGroup *parts, Error *err) {
    Keyed *keyed = groups->keyed;
    Arena *arena = keyed->arena;
    if (closed->count == 0) return true;
    const Type *schema = keyed->node->schema;
    Vector *columns = ARENA_ARRAY(arena, Vector, schema->field_count), *next = columns;
    Bytes *codes = arena_copy(arena, closed->keys, closed->count * sizeof(Bytes));
    for (size_t i = 0; i < keyed->plan->inputs[0].keys.count; i++)
        *next++ = keys_decode_next(schema->fields[i].type, codes, closed->count, arena);
    if (groups->plan->slicing != SLICING_ATTACHED) {
        window_columns_fill(groups->plan->window, closed->starts, closed->ends, closed->count, next,
                            arena);
        next += WINDOW_COLUMNS;
        if (closed->times) next[-1].values = closed->times;
    }
    if (!accumulators_finish(groups->accumulators, parts, closed->part_ends, closed->count, next,
                             err))
        return false;

    Batch batch = {schema, columns, closed->count};
    if (keyed->plan->inputs[0].mode != CHANGES_APPEND)
        batch = without_empty(groups, closed, parts, &batch);
    return keyed_emit(keyed, &batch, err);
}

bool window_groups_finish(const WindowGroups *groups, const ClosedWindows *closed, Error *err) {
    const StoredGroup *parts = window_groups_load(groups, closed->parts.items, closed->count);
    if (!window_groups_emit(groups, closed, parts, err)) return false;
    window_groups_clear(groups, parts, closed->count);
    return true;
}

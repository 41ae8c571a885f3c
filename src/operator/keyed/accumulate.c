// accumulate.c: puts rows into their groups, a call at a time.
#include "operator/keyed/stored_call.h"

typedef struct Adding {
    Accumulators *accumulators;
    const GroupedRows *rows;
    Arena *arena;
    char **opened;     // For each group, or NULL if no row has reached it.
    char **row_groups; // The same for each row that counts.
    RowList *lists;    // For each call, the rows that it takes.
    RowPlace first;
    RowPlace *places;          // Where groups merge, since their rows interleave.
    uint32_t *added, *removed; // Room for lists of rows.
    bool *is_stale;            // For each group: its state is to be made anew.
} Adding;

static bool removes(const Adding *adding, uint32_t row) {
    return row_kind_removes(batch_kind(adding->rows->batch, row));
}

static char *open_group(Adding *adding, uint32_t group) {
    if (!adding->opened[group])
        adding->opened[group] = group_open(adding->accumulators, adding->rows->groups[group].entry);
    return adding->opened[group];
}

// Returns a bit for each row that counts.
static const uint64_t *count_rows(Adding *adding) {
    const Accumulators *accumulators = adding->accumulators;
    const GroupedRows *rows = adding->rows;
    uint32_t row_count = rows->batch->row_count;
    size_t bytes = (row_count / 64 + 1) * sizeof(uint64_t);
    uint64_t *kept = memset(arena_allocate(adding->arena, bytes), 0xFF, bytes);
    for (uint32_t row = 0; row < row_count; row++) {
        uint32_t group = rows->of_rows[row];
        bool is_removal = removes(adding, row);
        if (group == ROW_NONE ||
            (is_removal && accumulators_row_count(accumulators, rows->groups[group].entry) == 0)) {
            bitmap_clear((uint8_t *)kept, row);
            continue;
        }
        adding->row_groups[row] = open_group(adding, group);
        *group_row_count(accumulators, adding->row_groups[row]) += is_removal ? -1 : 1;
    }
    return kept;
}

// The shard's count of rows has a key of one byte, which is shorter than any other.
static void give_places(Adding *adding) {
    static const char name[1 + PADDING_BYTES];
    const AccumulatorOptions *options = &adding->accumulators->options;
    uint32_t row_count = adding->rows->batch->row_count;
    StateEntry *entry;
    state_table_load(options->values, &(Bytes){name, 1}, 1, &entry);
    adding->first.row = entry->length > 0 ? *(const uint64_t *)entry->value : 1;
    *(uint64_t *)state_entry_change(options->values, entry, sizeof(uint64_t)) =
        adding->first.row + row_count;

    if (!options->merges) return;
    adding->places = arena_allocate(adding->arena, row_count * sizeof(RowPlace));
    for (uint32_t row = 0; row < row_count; row++)
        adding->places[row] = (RowPlace){0, adding->first.row + row};
}

static Adding begin_adding(Accumulators *accumulators, const GroupedRows *rows) {
    Arena *arena = accumulators->keyed->arena;
    const Batch *batch = rows->batch;
    size_t list_bytes = batch->row_count * sizeof(uint32_t);
    Adding adding = {accumulators,
                     rows,
                     arena,
                     ARENA_ARRAY(arena, char *, rows->group_count),
                     arena_allocate(arena, batch->row_count * sizeof(char *)),
                     ARENA_ARRAY(arena, RowList, accumulators->options.calls->count),
                     .added = arena_allocate(arena, list_bytes),
                     .removed = arena_allocate(arena, list_bytes),
                     .is_stale = ARENA_ARRAY(arena, bool, rows->group_count)};
    KeptRows kept = {.bits = count_rows(&adding)};
    if (accumulators->follows_order) give_places(&adding);

    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++) {
        if (call->same_rows != call) continue;
        uint32_t *list = arena_allocate(arena, list_bytes);
        uint32_t count = call_select(call->call, batch->columns, &kept, 0, batch->row_count, list);
        adding.lists[call->number] = (RowList){list, count};
    }
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++)
        if (call->seen == call) seen_values_sift(accumulators, call, rows, adding.lists);
    return adding;
}

static void end_adding(const Adding *adding) {
    for (uint32_t i = 0; adding->accumulators->has_blobs && i < adding->rows->group_count; i++)
        if (adding->opened[i]) group_close(adding->accumulators, adding->rows->groups[i].entry);
}

// One call's part of the work.
typedef struct Work {
    const StoredCall *call;
    RowList list;
    Update update;
    HeldValues held;
} Work;

static Work begin_work(const Adding *adding, const StoredCall *call) {
    const GroupedRows *rows = adding->rows;
    Work work = {call,
                 adding->lists[call->same_rows->number],
                 {call->call->aggregate, call_argument(call->call, rows->batch->columns),
                  .groups = adding->row_groups, .offset = call->offset, .first = adding->first,
                  .places = adding->places, .arena = adding->arena, .scratch = adding->arena}};
    if (work.list.count == 0) return work;
    if (rows->group_count == 1) {
        work.update.groups = NULL;
        work.update.state = adding->opened[0] + call->offset;
    }
    if (call->holding != HOLDS_NOTHING)
        work.held = held_values_load(adding->accumulators, call, rows->groups, rows->group_count,
                                     rows->batch);
    return work;
}

static void apply(Work *work, void (*function)(const Update *), RowList list) {
    work->update.rows = list.rows;
    work->update.count = list.count;
    if (list.count > 0) function(&work->update);
}

static void hold_rows(Adding *adding, Work *work, RowList list) {
    for (const uint32_t *row = list.rows; row < list.rows + list.count; row++) {
        uint32_t group = adding->rows->of_rows[*row];
        int64_t growth;
        if (removes(adding, *row)) {
            uint64_t copies = held_values_remove(&work->held, group, *row);
            adding->is_stale[group] |= copies <= 1 && call_has_state(work->call);
            growth = -(copies == 1);
        } else {
            growth = held_values_add(&work->held, group, *row, adding->first.row + *row) == 0;
        }
        if (work->call->keeps_size)
            *(int64_t *)(adding->opened[group] + work->call->offset) += growth;
    }
}

// Rows that come are taken before those that go, so no state is ever short of a row.
static void take_rows(Adding *adding, Work *work, RowList list) {
    const StoredCall *call = work->call;
    if (call->holding != HOLDS_NOTHING) hold_rows(adding, work, list);
    if (!call_has_state(call)) return;

    RowList added = list, removed = {adding->removed};
    if (adding->rows->batch->kinds) {
        added = (RowList){adding->added};
        for (const uint32_t *row = list.rows; row < list.rows + list.count; row++) {
            RowList *side = removes(adding, *row) ? &removed : &added;
            side->rows[side->count++] = *row;
        }
    }
    apply(work, call->accumulator->update, added);
    if (call->holding == HOLDS_NOTHING) {
        apply(work, call->accumulator->retract, removed);
        return;
    }
    for (uint32_t i = 0; i < removed.count; i++) {
        uint32_t group = adding->rows->of_rows[removed.rows[i]];
        if (!adding->is_stale[group]) continue;
        held_values_fold(&work->held, group, group + 1, adding->opened[group] + call->offset,
                         adding->arena);
        adding->is_stale[group] = false;
    }
}

void accumulators_add(Accumulators *accumulators, const GroupedRows *rows) {
    if (rows->batch->row_count == 0) return;
    Adding adding = begin_adding(accumulators, rows);
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++) {
        Work work = begin_work(&adding, call);
        take_rows(&adding, &work, work.list);
    }
    end_adding(&adding);
}

static bool trace_call(Adding *adding, const StoredCall *call, const uint32_t *marks,
                       uint32_t mark_count, VectorBuilder *out, Error *err) {
    Work work = begin_work(adding, call);
    RowList rest = work.list;
    for (const uint32_t *mark = marks; mark < marks + mark_count; mark++) {
        RowList step = {rest.rows};
        while (step.count < rest.count && rest.rows[step.count] <= *mark)
            step.count++;
        if (step.count > 0) take_rows(adding, &work, step);
        rest = (RowList){rest.rows + step.count, rest.count - step.count};
        const char *group = open_group(adding, adding->rows->of_rows[*mark]);
        if (!call->accumulator->finish(call->call->aggregate, group + call->offset, out, err))
            return false;
    }
    take_rows(adding, &work, rest);
    return true;
}

bool accumulators_trace(Accumulators *accumulators, const GroupedRows *rows, const uint32_t *marks,
                        uint32_t mark_count, VectorBuilder *results, Error *err) {
    if (rows->batch->row_count == 0) return true;
    Adding adding = begin_adding(accumulators, rows);
    bool ok = true;
    for (const StoredCall *call = accumulators->calls; ok && call < accumulators->end; call++)
        ok = trace_call(&adding, call, marks, mark_count, &results[call->number], err);
    end_adding(&adding);
    return ok;
}

// time_sort.c: gives rows in the order of their times, and those of one time by further keys.
// The stage brings them by time. When it ends a call among the rows of one time, those are held on
// a shelf until the rest have come. The one entry of `turns` is then a Held.
#include "operator/keyed/rank/shelf.h"

typedef struct TimeSort {
    Keyed keyed;
    StateTable *turns;
    ShelfTables held;
} TimeSort;

static const char only_key[PADDING_BYTES];

static void time_sort_open(Keyed *keyed) {
    TimeSort *self = (TimeSort *)keyed;
    self->turns = keyed_table(keyed, 0, 0);
    self->held = shelf_tables(keyed, 1, false);
}

static int by_order(const void *left, const void *right) {
    return bytes_compare(((const Ranked *)left)->order, ((const Ranked *)right)->order);
}

typedef struct Held {
    int64_t time_us;
    uint64_t count;
} Held;

static StateEntry *load_held(TimeSort *self, Held *held) {
    StateEntry *entry;
    state_table_load(self->turns, &(Bytes){only_key, 0}, 1, &entry);
    *held = entry->length > 0 ? *(const Held *)entry->value : (Held){0};
    return entry;
}

static bool release(TimeSort *self, StateEntry *entry, Error *err) {
    Keyed *keyed = &self->keyed;
    state_entry_remove(self->turns, entry);
    RankOutput output = {keyed};
    Arena scratch = {keyed->budget};
    bool ok = true, has_more = true;
    while (ok && has_more) {
        Shelf shelf = {&self->held, {only_key, 0}, &scratch};
        while (has_more && scratch.used_bytes < PACKED_BATCH_BYTES) {
            const Ranked *first = shelf_first(&shelf);
            has_more = first != NULL;
            if (!first) break;
            shelf_remove(&shelf, first);
            rank_output_add(&output, ROW_INSERT, first->row.data, 0);
        }
        ok = rank_output_flush(&output, err);
        arena_reset(&scratch);
    }
    arena_deinit(&scratch);
    return ok;
}

static void hold(TimeSort *self, StateEntry *entry, Held *held, Ranked *ranked, uint32_t count) {
    if (count == 0) return;
    Shelf shelf = {&self->held, {only_key, 0}, self->keyed.arena};
    for (uint32_t i = 0; i < count; i++) {
        ranked_set_turn(&self->keyed, &ranked[i], held->count++);
        shelf_add(&shelf, &ranked[i]);
    }
    state_entry_set(self->turns, entry, (Bytes){(const char *)held, sizeof *held});
}

static bool give_sorted(Keyed *keyed, Ranked *ranked, uint32_t count, Error *err) {
    for (uint32_t i = 0; i < count; i++)
        ranked_set_turn(keyed, &ranked[i], i);
    qsort(ranked, count, sizeof *ranked, by_order);
    RankOutput output = {keyed};
    for (uint32_t i = 0; i < count; i++)
        rank_output_add(&output, ROW_INSERT, ranked[i].row.data, 0);
    return rank_output_flush(&output, err);
}

static bool time_sort_push(Keyed *keyed, const KeyedRows *rows, Error *err) {
    TimeSort *self = (TimeSort *)keyed;
    const PlanRanking *ranking = keyed->plan->details;
    uint32_t count = rows->batch.row_count;
    if (rows->is_late) {
        for (uint32_t row = 0; row < count; row++)
            keyed_report_late(keyed, &rows->batch, row);
        return true;
    }
    if (ranking->order.count == 1)
        return keyed_emit_packed(keyed, rows->packed, NULL, NULL, count, err);
    Ranked *ranked = ranked_rows(keyed, rows);
    if (keyed->plan->by_clock) return give_sorted(keyed, ranked, count, err);

    const int64_t *times = rows->batch.columns[keyed->plan->inputs[0].time].values;
    Held held;
    StateEntry *entry = load_held(self, &held);
    uint32_t first = 0, end = count;
    if (held.count > 0) {
        while (first < count && times[first] == held.time_us)
            first++;
        hold(self, entry, &held, ranked, first);
        if (first == count) return true;
        if (!release(self, entry, err)) return false;
    }
    while (end > first && times[end - 1] == times[count - 1] && times[end - 1] > keyed->complete_us)
        end--;
    if (end < count) {
        hold(self, entry, &(Held){times[end]}, ranked + end, count - end);
        keyed_set_timer(keyed, times[end], (Bytes){only_key, 1});
    }
    return give_sorted(keyed, ranked + first, end - first, err);
}

static bool time_sort_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    TimeSort *self = (TimeSort *)keyed;
    Held held;
    StateEntry *entry = load_held(self, &held);
    return held.count == 0 || held.time_us > timers[count - 1].time_us || release(self, entry, err);
}

const KeyedType time_sort_type = {sizeof(TimeSort), time_sort_open, time_sort_push, time_sort_fire};

// over.c: functions with OVER, on rows that come in the order of time.
#include "operator/keyed/over.h"

#include "base/calendar.h"
#include "operator/call_rows.h"

enum { TABLE_PARTITIONS, TABLE_VALUES, TABLE_QUEUES, TABLE_HELD, TABLE_HELD_PAGES, TABLE_CLOSED };
enum { COLLECTING_ROWS = 32 }; // At a time, since each of their results may be large.

static void over_open(Keyed *keyed) {
    Over *over = (Over *)keyed;
    const PlanOver *plan = over->plan = keyed->plan->details;
    int64_t ttl_ms = keyed->plan->inputs[0].ttl_ms, longer_ms = 2 * MIN(ttl_ms, INT64_MAX / 4);
    over->head_bytes = sizeof(OverHead) + plan->positions.count * sizeof(QueueEnds);
    over->partitions = keyed_table(keyed, TABLE_PARTITIONS, ttl_ms);
    over->queues = keyed_table(keyed, TABLE_QUEUES, longer_ms);
    over->held_heads = keyed_table(keyed, TABLE_HELD, 0);
    over->held_pages = keyed_table(keyed, TABLE_HELD_PAGES, 0);
    over->closed = keyed_table(keyed, TABLE_CLOSED, 0);
    AccumulatorOptions options = {&plan->calls,
                                  over->partitions,
                                  keyed_table(keyed, TABLE_VALUES, longer_ms),
                                  plan->frame != OVER_UNBOUNDED,
                                  .head_bytes = over->head_bytes,
                                  .leaves_in_order = true};
    over->accumulators = accumulators_create(keyed, &options);
    over->slice_arena.budget = over->step_arena.budget = keyed->budget;
    over->result_format = row_format(keyed->node->schema, &over->arena);
    over_plan_frame(over);
}

static void over_close(Keyed *keyed) {
    Over *over = (Over *)keyed;
    accumulators_destroy(over->accumulators);
    arena_deinit(&over->arena);
    arena_deinit(&over->slice_arena);
    arena_deinit(&over->step_arena);
}

// Partitions.

static Partitions load_partitions(Over *over, const Bytes *row_keys, uint32_t row_count) {
    Arena *arena = over->keyed.arena;
    int64_t now_ms = over->keyed.now_ms, ttl_ms = over->keyed.plan->inputs[0].ttl_ms;
    StateGroups found = state_table_load_groups(over->partitions, row_keys, row_count, arena);
    Bytes *keys = arena_allocate(arena, found.count * sizeof(Bytes));
    Partitions partitions = {found.count,
                             found.of_rows,
                             keys,
                             arena_allocate(arena, found.count * sizeof(StoredGroup)),
                             arena_allocate(arena, found.count * sizeof(OverHead *)),
                             arena_allocate(arena, found.count * sizeof(StateQueue)),
                             arena_allocate(arena, found.count)};
    for (uint32_t i = 0; i < found.count; i++) {
        StateEntry *entry = found.entries[i];
        Bytes key = keys[i] = row_keys[found.first_rows[i]];
        OverHead *head = partitions.heads[i] = arena_zeroed(arena, over->head_bytes);
        *head = (OverHead){now_ms, now_ms, TIME_NONE};
        if (entry->length > 0) memcpy(head, entry->value, over->head_bytes);
        partitions.needs_renewing[i] = ttl_ms > 0 && now_ms - head->renewed_ms >= ttl_ms / 2;

        char *name = arena_allocate(arena, key.length + sizeof head->born_ms);
        memcpy(mempcpy(name, key.data, key.length), &head->born_ms, sizeof head->born_ms);
        partitions.groups[i] = (StoredGroup){{name, key.length + sizeof head->born_ms}, entry};
        if (over->plan->frame != OVER_UNBOUNDED)
            partitions.frames[i] =
                state_queue_of(over->queues, partitions.groups[i].key, 0, &head->frame, arena);
    }
    return partitions;
}

static void store_head(Over *over, const Partitions *partitions, uint32_t i) {
    StateEntry *entry = partitions->groups[i].entry;
    memcpy(state_entry_change(over->partitions, entry, MAX(entry->length, over->head_bytes)),
           partitions->heads[i], over->head_bytes);
}

void over_set_timer(Over *over, char kind, Bytes key, int64_t time_us) {
    char *item = arena_allocate(over->keyed.arena, 1 + key.length);
    item[0] = kind;
    memcpy(item + 1, key.data, key.length);
    keyed_set_timer(&over->keyed, time_us, (Bytes){item, 1 + key.length});
}

// As in Flink, a partition outlives its RANGE by half. That halves the timers, and gives a row that
// is a little late its whole frame.
static void set_range_timer(Over *over, Bytes key, int64_t last_us) {
    int64_t range_us = over->plan->preceding;
    over_set_timer(over, TIMER_RANGE, key, last_us + range_us + range_us / 2 + 1);
}

// Holds the last time that any frame reached when the input ended, and its rows were let go.
static StateEntry *load_closed(Over *over) {
    static const char name[1 + PADDING_BYTES];
    StateEntry *entry;
    state_table_load(over->closed, &(Bytes){name, 1}, 1, &entry);
    return entry;
}

static int64_t closed_until_us(const StateEntry *closed) {
    return closed->length > 0 ? *(const int64_t *)closed->value : TIME_NONE;
}

// Rows.

// Rows in the order of time. All those up to `complete_us` have come with them.
typedef struct Slice {
    Batch batch;
    const Bytes *keys;
    const int64_t *times_us;
    int64_t complete_us;
} Slice;

// Releases the held rows that get no more peers.
static bool release_passed(Over *over, const Partitions *partitions, const Slice *slice,
                           Error *err) {
    for (uint32_t row = 0, next = 0; next < partitions->count; row++) {
        if (partitions->of_rows[row] != next) continue;
        const OverHead *head = partitions->heads[next];
        if (head->has_held_rows && head->last_us < slice->times_us[row] &&
            !over_release_held(over, partitions, next, NULL, 0, err))
            return false;
        next++;
    }
    return true;
}

static bool take_slice(Over *over, const Slice *slice, Error *err) {
    Keyed *keyed = &over->keyed;
    const Batch *batch = &slice->batch;
    const int64_t *times_us = slice->times_us;
    Partitions partitions = load_partitions(over, slice->keys, batch->row_count);
    if (over->plan->has_peers && !release_passed(over, &partitions, slice, err)) return false;

    size_t width = batch->schema->field_count;
    Vector *columns = ARENA_ARRAY(keyed->arena, Vector, plan_width(keyed->node));
    Vector *results = columns + over_first_call_column(over);
    memcpy(columns, batch->columns, width * sizeof(Vector));
    if (!over_slide(over, &partitions, batch, times_us, results, err)) return false;
    for (uint32_t i = 0; over->plan->frame == OVER_RANGE && i < partitions.count; i++)
        if (partitions.heads[i]->row_count == 0)
            set_range_timer(over, partitions.keys[i], times_us[0]);
    over_find_positions(over, &partitions, batch, times_us, columns + width);

    Batch out = {keyed->node->schema, columns, batch->row_count, batch->origins};
    uint32_t ready = 0;
    for (;
         ready < out.row_count && (!over->plan->has_peers || times_us[ready] <= slice->complete_us);
         ready++) {
        uint32_t i = partitions.of_rows[ready];
        if (partitions.heads[i]->has_held_rows &&
            !over_release_held(over, &partitions, i, results, ready, err))
            return false;
    }
    if (ready < out.row_count) over_hold_rows(over, &partitions, &out, ready, times_us[ready]);
    for (uint32_t i = 0; i < partitions.count; i++) {
        if (partitions.needs_renewing[i]) partitions.heads[i]->renewed_ms = keyed->now_ms;
        store_head(over, &partitions, i);
    }
    if (ready == 0) return true;
    out = batch_range(&out, 0, ready, keyed->arena);
    out.origins = batch->origins;
    return keyed_emit(keyed, &out, err);
}

static bool take_rows(Over *over, const Slice *all, Error *err) {
    bool collects = false;
    for (size_t i = 0; i < over->plan->calls.count; i++)
        collects |= (call_flags(&over->plan->calls.items[i]) & STATE_COLLECTS) != 0;
    if (!collects) return take_slice(over, all, err);

    Arena *outer = over->keyed.arena, *arena = over->keyed.arena = &over->slice_arena;
    bool ok = true;
    for (uint32_t first = 0, end, count = all->batch.row_count; ok && first < count; first = end) {
        end = MIN(first + COLLECTING_ROWS, count);
        Slice slice = {batch_range(&all->batch, first, end - first, arena), all->keys + first,
                       all->times_us + first,
                       end < count ? all->times_us[end] - 1 : all->complete_us};
        slice.batch.origins = all->batch.origins ? all->batch.origins + first : NULL;
        ok = take_slice(over, &slice, err);
        arena_reset(arena);
    }
    over->keyed.arena = outer;
    return ok;
}

static int by_time(const void *left, const void *right, void *times_us) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int64_t first = ((const int64_t *)times_us)[a], second = ((const int64_t *)times_us)[b];
    return first != second ? (first > second) - (first < second) : (a > b) - (a < b);
}

// Reports the rows that cannot be taken any more, and gives the others in order.
static Slice sift_late(Over *over, const Slice *late) {
    Keyed *keyed = &over->keyed;
    uint32_t row_count = late->batch.row_count, count = 0;
    uint32_t *rows = arena_allocate(keyed->arena, row_count * sizeof(uint32_t));
    Partitions partitions = {0};
    if (over->plan->takes_late_rows) partitions = load_partitions(over, late->keys, row_count);
    int64_t closed_us = closed_until_us(load_closed(over));
    for (uint32_t row = 0; row < row_count; row++) {
        int64_t time_us = late->times_us[row];
        if (partitions.count > 0 && time_us > closed_us && time_us <= late->complete_us &&
            time_us > partitions.heads[partitions.of_rows[row]]->last_us) {
            rows[count++] = row;
        } else {
            keyed_report_late(keyed, &late->batch, row);
        }
    }
    qsort_r(rows, count, sizeof *rows, by_time, (void *)late->times_us);

    Bytes *keys = arena_allocate(keyed->arena, count * sizeof(Bytes));
    for (uint32_t i = 0; i < count; i++)
        keys[i] = late->keys[rows[i]];
    Batch batch = batch_gather(&late->batch, rows, count, keyed->arena);
    batch.origins = NULL;
    return (Slice){batch, keys, batch.columns[keyed->plan->inputs[0].time].values,
                   late->complete_us};
}

static bool over_push(Keyed *keyed, const KeyedRows *rows, Error *err) {
    Over *over = (Over *)keyed;
    const KeyedInput *input = &keyed->plan->inputs[0];
    Slice slice = {rows->batch, rows->keys, rows->batch.columns[input->time].values,
                   keyed->complete_us};
    if (!input->waits) {
        int64_t *times_us = arena_allocate(keyed->arena, slice.batch.row_count * sizeof(int64_t));
        for (uint32_t row = 0; row < slice.batch.row_count; row++)
            times_us[row] = keyed->now_ms * MICROS_PER_MILLI;
        slice.times_us = times_us;
    }
    if (rows->is_late) slice = sift_late(over, &slice);
    return slice.batch.row_count == 0 || take_rows(over, &slice, err);
}

// Timers.

// Frees the partitions whose RANGE has passed. `timers_us` has the time of each one's TIMER_RANGE,
// or TIME_NONE.
static void free_passed(Over *over, const Partitions *partitions, const int64_t *timers_us) {
    bool *is_over = arena_allocate(over->keyed.arena, partitions->count);
    for (uint32_t i = 0; i < partitions->count; i++)
        is_over[i] = timers_us[i] > partitions->heads[i]->last_us + over->plan->preceding;
    over_drain(over, partitions, is_over);

    StateEntry *closed = over->keyed.watermark_us == TIME_END ? load_closed(over) : NULL;
    for (uint32_t i = 0; i < partitions->count; i++) {
        const OverHead *head = partitions->heads[i];
        if (timers_us[i] == TIME_NONE) continue;
        if (!is_over[i]) {
            set_range_timer(over, partitions->keys[i], head->last_us);
        } else if (head->frame.page_count > 0) {
            store_head(over, partitions, i);
            over_set_timer(over, TIMER_RANGE, partitions->keys[i], timers_us[i]);
        } else {
            accumulators_clear(over->accumulators, partitions->groups[i]);
            if (!closed) continue;
            int64_t until_us = MAX(closed_until_us(closed), head->last_us + over->plan->preceding);
            state_entry_set(over->closed, closed,
                            (Bytes){(const char *)&until_us, sizeof until_us});
        }
    }
}

static bool over_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    Over *over = (Over *)keyed;
    Bytes *keys = arena_allocate(keyed->arena, count * sizeof(Bytes));
    for (size_t i = 0; i < count; i++)
        keys[i] = (Bytes){timers[i].item.data + 1, timers[i].item.length - 1};
    Partitions partitions = load_partitions(over, keys, (uint32_t)count);
    int64_t *timers_us = arena_allocate(keyed->arena, partitions.count * sizeof(int64_t));
    for (uint32_t i = 0; i < partitions.count; i++)
        timers_us[i] = TIME_NONE;

    for (size_t timer = 0; timer < count; timer++) {
        uint32_t i = partitions.of_rows[timer];
        const OverHead *head = partitions.heads[i];
        // A partition that has expired still owes its held rows.
        bool has_expired = partitions.groups[i].entry->length == 0;
        if (timers[timer].item.data[0] == TIMER_RANGE) {
            timers_us[i] = timers[timer].time_us;
        } else if (!head->has_held_rows || head->last_us == timers[timer].time_us) {
            if (!over_release_held(over, &partitions, i, NULL, 0, err)) return false;
            if (!has_expired) store_head(over, &partitions, i);
        }
    }
    if (over->plan->frame == OVER_RANGE) free_passed(over, &partitions, timers_us);
    return true;
}

const KeyedType over_type = {sizeof(Over), over_open, over_push, over_fire, over_close};

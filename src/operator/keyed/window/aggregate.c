// aggregate.c: aggregates over TUMBLE, HOP and CUMULATE. Each row goes to one group, that of its
// key and its slice. Where a slice is a whole window, its timer is the group's name.
// As in Flink, a row is late only if all its windows have closed. Else it counts in the others.
#include "operator/keyed/window/slices.h"
#include "operator/window_columns.h"

typedef struct WindowAggregate {
    Keyed keyed;
    WindowGroups groups;
    Slices slices;
} WindowAggregate;

typedef enum Fate { FATE_COUNTED, FATE_LATE, FATE_BETWEEN_WINDOWS } Fate;

// What becomes of the rows of one slice, at this watermark.
typedef struct Route {
    int64_t start_us, end_us;
    Fate fate;
    int64_t number;        // Of their group.
    int64_t window_end_us; // The first of their windows that is open.
} Route;

static void window_aggregate_open(Keyed *keyed) {
    WindowAggregate *aggregate = (WindowAggregate *)keyed;
    aggregate->groups = window_groups_open(keyed);
    aggregate->slices = (Slices){&aggregate->groups, keyed_table(keyed, TABLE_OWN, 0)};
}

static void window_aggregate_close(Keyed *keyed) {
    window_groups_close(&((WindowAggregate *)keyed)->groups);
}

static bool has_slices(const WindowPlan *plan) {
    return plan->slicing > SLICING_ATTACHED;
}

static bool has_closed(const Keyed *keyed, const TimeWindow *window, int64_t end_us) {
    return time_window_closes_at(window, end_us) <= keyed->watermark_us;
}

// The window that ends at `closed_us` has closed, and the one at `open_us` has not.
static int64_t first_open(const Keyed *keyed, const TimeWindow *window, int64_t closed_us,
                          int64_t open_us) {
    for (int64_t steps; (steps = (open_us - closed_us) / window->step_us) > 1;) {
        int64_t middle_us = closed_us + steps / 2 * window->step_us;
        *(has_closed(keyed, window, middle_us) ? &closed_us : &open_us) = middle_us;
    }
    return open_us;
}

static Route find_route(const Keyed *keyed, int64_t wall_us) {
    const WindowPlan *plan = keyed->plan->details;
    const TimeWindow *window = plan->window;
    if (plan->slicing == SLICING_ATTACHED)
        return (Route){wall_us, wall_us + 1,
                       has_closed(keyed, window, wall_us) ? FATE_LATE : FATE_COUNTED, wall_us,
                       wall_us};

    int64_t start_us = wall_us - floor_modulo(wall_us - window->offset_us, plan->slice_us);
    int64_t end_us = start_us + plan->slice_us;
    int64_t first_us = has_slices(plan) ? time_window_first_end(window, wall_us) : end_us;
    int64_t last_us = has_slices(plan) ? time_window_last_end(window, wall_us) : end_us;
    Route route = {start_us, end_us, FATE_COUNTED, end_us, first_us};
    if (last_us < first_us) {
        route.fate = FATE_BETWEEN_WINDOWS;
    } else if (!has_closed(keyed, window, first_us)) {
        return route;
    } else if (has_closed(keyed, window, last_us)) {
        route.fate = FATE_LATE;
    } else {
        route.window_end_us = first_open(keyed, window, first_us, last_us);
        if (plan->slicing == SLICING_STACKS) route.number += SLICE_STRAGGLERS;
        if (plan->slicing == SLICING_PREFIX)
            route.number = last_us - window->size_us + window->step_us;
    }
    return route;
}

// The rows that count, each with the name of its group.
typedef struct Routed {
    uint32_t count;
    uint32_t *rows;
    Bytes *names;
    int64_t *window_ends;
} Routed;

static Routed route_rows(Keyed *keyed, const KeyedRows *input) {
    const WindowPlan *plan = keyed->plan->details;
    const Batch *batch = &input->batch;
    Arena *arena = keyed->arena;
    size_t bytes = 0;
    for (uint32_t row = 0; row < batch->row_count; row++)
        bytes += input->keys[row].length + sizeof(int64_t);
    char *name = arena_allocate(arena, bytes);
    Routed routed = {0, arena_allocate(arena, batch->row_count * sizeof(uint32_t)),
                     arena_allocate(arena, batch->row_count * sizeof(Bytes)),
                     arena_allocate(arena, batch->row_count * sizeof(int64_t))};

    // The end of a window is already on the wall clock.
    TimeWindow clock = *plan->window;
    if (plan->slicing == SLICING_ATTACHED) clock.zone = NULL;
    const Vector *times = &batch->columns[keyed->plan->inputs[0].time];
    Route route = {0};
    for (uint32_t row = 0; row < batch->row_count; row++) {
        int64_t wall_us;
        if (UNLIKELY(!window_place_row(&clock, times, row, &wall_us))) {
            RowFailure failure = window_failure(times, row, keyed->plan->span);
            keyed_report_failure(keyed, batch, row, &failure);
            continue;
        }
        if (wall_us < route.start_us || wall_us >= route.end_us) route = find_route(keyed, wall_us);
        if (route.fate == FATE_LATE) keyed_report_late(keyed, batch, row);
        if (route.fate != FATE_COUNTED) continue;

        Bytes key = input->keys[row];
        memcpy(name, key.data, key.length);
        memcpy(name + key.length, &route.number, sizeof route.number);
        routed.rows[routed.count] = row;
        routed.window_ends[routed.count] = route.window_end_us;
        routed.names[routed.count++] = (Bytes){name, key.length + sizeof route.number};
        name += key.length + sizeof route.number;
    }
    return routed;
}

static const uint32_t *groups_of_rows(const Routed *routed, const StateGroups *found,
                                      uint32_t row_count, Arena *arena) {
    if (routed->count == row_count) return found->of_rows;
    uint32_t *of_rows = arena_allocate(arena, row_count * sizeof *of_rows);
    for (uint32_t row = 0; row < row_count; row++)
        of_rows[row] = ROW_NONE;
    for (uint32_t i = 0; i < routed->count; i++)
        of_rows[routed->rows[i]] = found->of_rows[i];
    return of_rows;
}

static bool window_aggregate_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    WindowAggregate *aggregate = (WindowAggregate *)keyed;
    const WindowPlan *plan = aggregate->groups.plan;
    Arena *arena = keyed->arena;
    Routed routed = route_rows(keyed, input);
    if (routed.count == 0) return true;
    StateGroups found =
        state_table_load_groups(aggregate->groups.table, routed.names, routed.count, arena);
    const StoredGroup *groups = stored_groups(keyed, &found, routed.names);
    bool *was_empty = arena_allocate(arena, found.count);
    for (uint32_t i = 0; i < found.count; i++)
        was_empty[i] = groups[i].entry->length == 0;

    const uint32_t *of_rows = groups_of_rows(&routed, &found, input->batch.row_count, arena);
    accumulators_add(aggregate->groups.accumulators,
                     &(GroupedRows){&input->batch, groups, found.count, of_rows});
    for (uint32_t i = 0; i < found.count; i++) {
        if (!was_empty[i] || groups[i].entry->length == 0) continue;
        int64_t end_us = routed.window_ends[found.first_rows[i]];
        if (has_slices(plan)) {
            slices_announce(&aggregate->slices, groups[i].key, end_us);
        } else {
            keyed_set_timer(keyed, time_window_closes_at(plan->window, end_us), groups[i].key);
        }
    }
    return true;
}

static bool window_aggregate_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    WindowAggregate *aggregate = (WindowAggregate *)keyed;
    const WindowPlan *plan = aggregate->groups.plan;
    if (has_slices(plan)) return slices_fire(&aggregate->slices, timers, count, err);

    ClosedWindows closed = closed_windows_create(count, keyed->arena);
    for (; closed.count < count; closed.count++) {
        uint32_t i = closed.count;
        ARENA_PUSH(keyed->arena, &closed.parts, timers[i].item);
        closed.keys[i] = timers[i].item;
        closed.ends[i] = group_name_pop(&closed.keys[i]);
        closed.starts[i] = closed.ends[i] - plan->window->size_us;
    }
    return window_groups_finish(&aggregate->groups, &closed, err);
}

const KeyedType window_aggregate_type = {sizeof(WindowAggregate), window_aggregate_open,
                                         window_aggregate_push, window_aggregate_fire,
                                         window_aggregate_close};

// A key's entry is its Session. Each session has one timer at a time, which is its name.
// As in Flink, times count in whole milliseconds, and rows exactly one gap apart share a session.
#include "operator/keyed/window/sessions.h"

#include "operator/window_columns.h"

// These are instants, so a change of the clocks neither splits a session nor joins two.
typedef struct Session {
    int64_t number, start_us, end_us;
} Session;

static const TimeWindow *window_of(const Keyed *keyed) {
    return ((const WindowPlan *)keyed->plan->details)->window;
}

static int64_t closes_at(const Keyed *keyed, int64_t end_us) {
    return end_us - MICROS_PER_MILLI + time_window_delay(window_of(keyed));
}

static ClosedWindows start_closed(size_t count_max, Arena *arena) {
    ClosedWindows closed = closed_windows_create(count_max, arena);
    closed.times = arena_allocate(arena, count_max * sizeof(int64_t));
    return closed;
}

static void add_closed(const Keyed *keyed, ClosedWindows *closed, Bytes key,
                       const Session *session) {
    const TimeZone *zone = window_of(keyed)->zone ? window_of(keyed)->zone : time_zone_utc();
    closed->keys[closed->count] = key;
    closed->starts[closed->count] = time_zone_to_wall(zone, session->start_us);
    closed->ends[closed->count] = time_zone_to_wall(zone, session->end_us);
    closed->times[closed->count++] = session->end_us - MICROS_PER_MILLI;
    ARENA_PUSH(keyed->arena, &closed->parts, group_name(key, session->number, keyed->arena));
}

// One key, while rows are taken.
typedef struct Keeper {
    Session session;
    bool is_open, is_new;
    uint32_t place; // Of its session among the names, or ROW_NONE.
} Keeper;

static bool reaches(const Keeper *keeper, int64_t time_us, int64_t gap_us) {
    return keeper->is_open && time_us <= keeper->session.end_us &&
           time_us + gap_us >= keeper->session.start_us;
}

static void add_row(Keyed *keyed, Keeper *keeper, Bytes key, int64_t time_us, SessionRows *taken) {
    Session *session = &keeper->session;
    int64_t end_us = time_us + window_of(keyed)->size_us;
    if (!keeper->is_open || time_us > session->end_us) {
        if (keeper->is_open) add_closed(keyed, &taken->closed, key, session);
        *keeper = (Keeper){{time_us, time_us, end_us}, true, true, ROW_NONE};
    }
    session->start_us = MIN(session->start_us, time_us);
    session->end_us = MAX(session->end_us, end_us);
    if (keeper->place != ROW_NONE) return;
    keeper->place = (uint32_t)taken->names.count;
    ARENA_PUSH(keyed->arena, &taken->names, group_name(key, session->number, keyed->arena));
}

SessionRows sessions_take(Keyed *keyed, StateTable *open, const KeyedRows *input) {
    Arena *arena = keyed->arena;
    const Batch *batch = &input->batch;
    const TimeWindow *window = window_of(keyed);
    StateGroups found = state_table_load_groups(open, input->keys, batch->row_count, arena);
    Keeper *keepers = arena_allocate(arena, found.count * sizeof *keepers);
    for (uint32_t i = 0; i < found.count; i++) {
        keepers[i] = (Keeper){.is_open = found.entries[i]->length > 0, .place = ROW_NONE};
        if (keepers[i].is_open) keepers[i].session = *(const Session *)found.entries[i]->value;
    }

    SessionRows taken = {.of_rows = arena_allocate(arena, batch->row_count * sizeof(uint32_t)),
                         .closed = start_closed(batch->row_count, arena)};
    const Vector *times = &batch->columns[keyed->plan->inputs[0].time];
    for (uint32_t row = 0; row < batch->row_count; row++) {
        Keeper *keeper = &keepers[found.of_rows[row]];
        taken.of_rows[row] = ROW_NONE;
        int64_t time_us;
        if (!window_place_row(&(TimeWindow){0}, times, row, &time_us)) {
            RowFailure failure = window_failure(times, row, keyed->plan->span);
            keyed_report_failure(keyed, batch, row, &failure);
            continue;
        }
        time_us -= floor_modulo(time_us, MICROS_PER_MILLI);
        if (input->is_late && !reaches(keeper, time_us, window->size_us) &&
            closes_at(keyed, time_us + window->size_us) <= keyed->watermark_us) {
            keyed_report_late(keyed, batch, row);
            continue;
        }
        add_row(keyed, keeper, input->keys[row], time_us, &taken);
        taken.of_rows[row] = keeper->place;
    }

    for (uint32_t i = 0; i < found.count; i++) {
        const Keeper *keeper = &keepers[i];
        if (keeper->place == ROW_NONE) continue;
        state_entry_set(open, found.entries[i],
                        (Bytes){(const char *)&keeper->session, sizeof(Session)});
        if (keeper->is_new)
            keyed_set_timer(
                keyed, closes_at(keyed, keeper->session.end_us),
                group_name(input->keys[found.first_rows[i]], keeper->session.number, arena));
    }
    return taken;
}

ClosedWindows sessions_fire(Keyed *keyed, StateTable *open, const TimedItem *timers, size_t count) {
    Arena *arena = keyed->arena;
    Bytes *keys = arena_allocate(arena, count * sizeof *keys);
    int64_t *numbers = arena_allocate(arena, count * sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        keys[i] = timers[i].item;
        numbers[i] = group_name_pop(&keys[i]);
    }
    StateEntry **entries = arena_allocate(arena, count * sizeof(StateEntry *));
    state_table_load(open, keys, count, entries);

    ClosedWindows closed = start_closed(count, arena);
    for (size_t i = 0; i < count; i++) {
        const Session *session = (const Session *)entries[i]->value;
        if (entries[i]->length == 0 || session->number != numbers[i]) continue;
        int64_t closes_us = closes_at(keyed, session->end_us);
        if (closes_us > timers[i].time_us) {
            keyed_set_timer(keyed, closes_us, timers[i].item);
        } else {
            add_closed(keyed, &closed, keys[i], session);
            state_entry_remove(open, entries[i]);
        }
    }
    return closed;
}

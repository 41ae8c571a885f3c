#include "sql/time_window.h"

#include <inttypes.h>
#include <strings.h>

const char *window_kind_name(WindowKind kind) {
    static const char *const names[] = {"TUMBLE", "HOP", "CUMULATE", "SESSION"};
    return names[kind];
}

const char *window_column_name(size_t number) {
    static const char *const names[] = {"window_start", "window_end", "window_time"};
    return names[number];
}

bool window_kind_parse(Bytes name, WindowKind *kind) {
    for (*kind = WINDOW_TUMBLE; *kind <= WINDOW_SESSION; ++*kind) {
        const char *known = window_kind_name(*kind);
        if (strlen(known) == name.length && strncasecmp(name.data, known, name.length) == 0)
            return true;
    }
    return false;
}

bool time_window_equal(const TimeWindow *a, const TimeWindow *b) {
    return a->kind == b->kind && a->size_us == b->size_us && a->step_us == b->step_us &&
           a->offset_us == b->offset_us && a->zone == b->zone && a->by_clock == b->by_clock;
}

const char *time_length_text(int64_t length_us, Arena *arena) {
    static const struct {
        int64_t us;
        const char *name;
    } units[] = {{MICROS_PER_DAY, "d"},    {MICROS_PER_HOUR, "h"},   {MICROS_PER_MINUTE, "min"},
                 {MICROS_PER_SECOND, "s"}, {MICROS_PER_MILLI, "ms"}, {1, "us"}};
    size_t unit = 0;
    while (length_us % units[unit].us != 0)
        unit++;
    return arena_printf(arena, "%" PRId64 " %s", length_us / units[unit].us, units[unit].name);
}

const char *time_window_text(const TimeWindow *window, Arena *arena) {
    const char *text = time_length_text(window->size_us, arena);
    if (window->kind == WINDOW_HOP || window->kind == WINDOW_CUMULATE)
        text = arena_printf(arena, "%s every %s", text, time_length_text(window->step_us, arena));
    if (window->offset_us != 0)
        text =
            arena_printf(arena, "%s, offset %s", text, time_length_text(window->offset_us, arena));
    if (window->zone) text = arena_printf(arena, "%s, in %s", text, time_zone_name(window->zone));
    return arena_printf(arena, "%s(%s)", window_kind_name(window->kind), text);
}

// The last instant at which the zone's clock shows `wall_us`, or else that at which it skips it.
static int64_t last_instant(const TimeZone *zone, int64_t wall_us) {
    int64_t after = time_zone_to_instant(zone, wall_us, REPEATED_LATER);
    int64_t before = after - (time_zone_to_wall(zone, after) - wall_us);
    while (after - before > 1) {
        int64_t middle = before + (after - before) / 2;
        *(time_zone_to_wall(zone, middle) > wall_us ? &after : &before) = middle;
    }
    return after;
}

int64_t time_window_delay(const TimeWindow *window) {
    // A row at the very end of a session still belongs to it.
    return (window->kind == WINDOW_SESSION ? MICROS_PER_MILLI : 0) +
           (window->time_type->precision > 3 ? MICROS_PER_MILLI - 1 : 0);
}

int64_t time_window_closes_at(const TimeWindow *window, int64_t end_us) {
    int64_t last_us = end_us - MICROS_PER_MILLI + time_window_delay(window);
    return window->zone ? last_instant(window->zone, last_us) : last_us;
}

int64_t time_window_time(const TimeWindow *window, int64_t end_us) {
    int64_t last_us = end_us - MICROS_PER_MILLI;
    return window->zone ? time_zone_to_instant(window->zone, last_us, REPEATED_EARLIER) : last_us;
}

static int64_t round_down(const TimeWindow *window, int64_t wall_us, int64_t unit_us) {
    return wall_us - floor_modulo(wall_us - window->offset_us, unit_us);
}

int64_t time_window_first_end(const TimeWindow *window, int64_t wall_us) {
    if (window->kind != WINDOW_HOP)
        return round_down(window, wall_us, window->step_us) + window->step_us;
    return round_down(window, wall_us - window->size_us, window->step_us) + window->step_us +
           window->size_us;
}

int64_t time_window_last_end(const TimeWindow *window, int64_t wall_us) {
    int64_t between_starts_us = window->kind == WINDOW_HOP ? window->step_us : window->size_us;
    return round_down(window, wall_us, between_starts_us) + window->size_us;
}

int64_t time_window_start(const TimeWindow *window, int64_t end_us) {
    return window->kind == WINDOW_CUMULATE ? round_down(window, end_us - 1, window->size_us)
                                           : end_us - window->size_us;
}

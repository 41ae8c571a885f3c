// time_window.h: the windows of TUMBLE, HOP, CUMULATE and SESSION, and when each of them closes.
// Bounds are times on a wall clock, so over TIMESTAMP_LTZ a day's window may last 23 or 25 hours.
#pragma once

#include "base/calendar.h"
#include "base/time_zone.h"
#include "column/type.h"

typedef enum WindowKind { WINDOW_TUMBLE, WINDOW_HOP, WINDOW_CUMULATE, WINDOW_SESSION } WindowKind;

// There is one for each call in a query, so its address tells two calls' columns apart.
typedef struct TimeWindow {
    WindowKind kind;
    int64_t size_us; // The largest, for CUMULATE. The gap, for SESSION.
    int64_t step_us; // From the end of one window to that of the next.
    int64_t offset_us;
    const Type *time_type; // Of the rows' times, and of window_time.
    const TimeZone *zone;  // NULL unless that is TIMESTAMP_LTZ.
    bool by_clock;         // It goes by processing time.
    Span span;             // Of the time, in the call.
} TimeWindow;

// Whether they have the same bounds.
bool time_window_equal(const TimeWindow *a, const TimeWindow *b);
// Such as "HOP(1 h every 10 min)". It says all that decides the bounds, so it suits a layout.
const char *time_window_text(const TimeWindow *window, Arena *arena);
const char *time_length_text(int64_t length_us, Arena *arena); // "90 min"
const char *window_kind_name(WindowKind kind);
const char *window_column_name(size_t number);        // "window_start" and the two that follow it.
bool window_kind_parse(Bytes name, WindowKind *kind); // In any case.

// The watermark at which the window that ends at `end_us`, a value of window_end, is complete.
// A row for it that comes when the watermark is there or beyond is late.
int64_t time_window_closes_at(const TimeWindow *window, int64_t end_us);
// Its window_time: a millisecond before its end.
int64_t time_window_time(const TimeWindow *window, int64_t end_us);
// How far that can be before the watermark at which it closes: PlanKeyed.delay_us.
int64_t time_window_delay(const TimeWindow *window);

// Sets `wall_us` to a row's time on the windows' clock. Fails if it is too far from today for the
// bounds of its windows to be held.
static inline bool time_window_place(const TimeWindow *window, int64_t time_us, int64_t *wall_us) {
    *wall_us = window->zone ? time_zone_to_wall(window->zone, time_us) : time_us;
    return *wall_us > INT64_MIN / 2 && *wall_us < INT64_MAX / 2;
}

// The rest is not for SESSION. The windows that hold a time end at the first of these, and then at
// each step up to the last. If a HOP has none, the last is before the first.
int64_t time_window_first_end(const TimeWindow *window, int64_t wall_us);
int64_t time_window_last_end(const TimeWindow *window, int64_t wall_us);
int64_t time_window_start(const TimeWindow *window, int64_t end_us);

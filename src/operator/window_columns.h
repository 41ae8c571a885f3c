// window_columns.h: what the operators of windows share.
#pragma once

#include "expr/evaluator.h"
#include "sql/time_window.h"

// Makes three columns: window_start, window_end and window_time. The bounds are copied.
void window_columns_fill(const TimeWindow *window, const int64_t *starts, const int64_t *ends,
                         uint32_t count, Vector *columns, Arena *arena);

// As time_window_place(). It also fails for a NULL.
static inline bool window_place_row(const TimeWindow *window, const Vector *times, uint32_t row,
                                    int64_t *wall_us) {
    return !vector_is_null(times, row) &&
           time_window_place(window, ((const int64_t *)times->values)[row], wall_us);
}

// Why it did.
RowFailure window_failure(const Vector *times, uint32_t row, Span span);

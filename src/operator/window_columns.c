#include "operator/window_columns.h"

void window_columns_fill(const TimeWindow *window, const int64_t *starts, const int64_t *ends,
                         uint32_t count, Vector *columns, Arena *arena) {
    size_t bytes = count * sizeof(int64_t);
    int64_t *times = arena_allocate(arena, bytes);
    for (uint32_t i = 0; i < count; i++)
        times[i] =
            i > 0 && ends[i] == ends[i - 1] ? times[i - 1] : time_window_time(window, ends[i]);
    const Type *bound = type_temporal(TYPE_TIMESTAMP, 3);
    columns[0] = (Vector){bound, count, .values = arena_copy(arena, starts, bytes)};
    columns[1] = (Vector){bound, count, .values = arena_copy(arena, ends, bytes)};
    columns[2] = (Vector){window->time_type, count, .values = times};
}

RowFailure window_failure(const Vector *times, uint32_t row, Span span) {
    return (RowFailure){row, .span = span,
                        .reason = vector_is_null(times, row)
                                      ? "the row's time is NULL, so it has no window"
                                      : "the row's time is too far from today for a window"};
}

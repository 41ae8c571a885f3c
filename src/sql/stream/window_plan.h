// window_plan.h: the details of KEYED_WINDOW_AGGREGATE, KEYED_SESSION_AGGREGATE and KEYED_SESSION.
// The first two give their keys, the window's three columns, and a column for each call. The last
// gives its input's columns and the window's.
#pragma once

#include "sql/plan.h"
#include "sql/time_window.h"

// How rows are grouped until their windows close. The values are part of layouts.
typedef enum Slicing {
    SLICING_NONE,     // A group for each window.
    SLICING_ATTACHED, // Likewise, but rows come with their window, whose columns are keys. The
                      // node's time is window_end, and it adds no columns of its own.
    SLICING_UNION,    // A HOP's result is the union of its slices.
    SLICING_STACKS,   // It is that of a sum of its early slices and a sum of its late ones.
    SLICING_PREFIX,   // A CUMULATE merges each slice into the first.
} Slicing;

typedef struct WindowPlan {
    const TimeWindow *window;
    AggregateCalls calls;
    Slicing slicing;
    int64_t slice_us; // No window starts or ends within a slice.
} WindowPlan;

// over.h: the details of a KEYED_OVER node, which has the calls of one window and one frame.
// It gives the input's columns, then one for each of `positions`, then one for each of `calls`.
#pragma once

#include "sql/binding.h"

typedef enum OverFrame {
    OVER_UNBOUNDED,
    OVER_ROWS,  // The current row and `preceding` others.
    OVER_RANGE, // Rows that are at most `preceding` microseconds earlier.
} OverFrame;

typedef struct PlanOver {
    AggregateCalls positions; // ROW_NUMBER, RANK, DENSE_RANK and LAG, which know no frame.
    AggregateCalls calls;
    OverFrame frame;
    int64_t preceding;
    bool has_peers; // A row's frame takes in all rows of its time.
    // A row behind the watermark is late only if its partition has given one that is no earlier.
    bool takes_late_rows;
} PlanOver;

// For a batch stage that is to give a stream's answers. A window on processing time takes its rows
// as they came, each after the last, and the clock stands still until the input ends.
void over_follow_arrival(Binding *binding, PlanNode *node);

// For LAG, how many rows back it looks. For LEAD that is negative.
int64_t over_lag_rows(const AggregateCall *call);

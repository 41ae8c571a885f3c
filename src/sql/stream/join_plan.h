// join_plan.h: the `details` of the four keyed joins.
#pragma once

#include "sql/stream/keyed_plan.h"

// As in Flink, an interval join holds a row this long past the last time that it can match.
enum { INTERVAL_GRACE_US = 1000 };

typedef struct KeyedJoin {
    // Its keys are those of the inputs. It has no `mark_unknown`, and no condition if it is INNER:
    // a filter above it tests many pairs at once.
    PlanJoin join;
    const bool *is_read; // For each column of the result.

    bool is_single[2];               // KEYED_JOIN: that input needs only one row held for each key.
    int64_t least_us, most_us;       // KEYED_INTERVAL_JOIN: of the right time less the left.
    const struct TimeWindow *window; // KEYED_WINDOW_JOIN, whose `time` columns are the ends.
} KeyedJoin;

// Whether a row of that input gives a result of its own, which depends on its having a match.
static inline bool join_shows_alone(JoinKind kind, size_t side) {
    if (side == 1) return kind == JOIN_RIGHT || kind == JOIN_FULL;
    return kind != JOIN_INNER && kind != JOIN_RIGHT;
}

// How far past its own time a row of that input finds partners.
static inline int64_t join_reach_us(const KeyedJoin *join, size_t side) {
    return side == 0 ? join->most_us : -join->least_us;
}

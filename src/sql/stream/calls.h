// calls.h: how aggregate calls are kept as state (operator/keyed/accumulators.h).
// Any change to the bytes of that state, or to an accumulator's, needs a new version in the layout
// of each operator that keeps calls.
#pragma once

#include "base/error.h"
#include "sql/plan.h"

// Refuses a function that cannot take rows back.
bool calls_check_retractable(const AggregateCalls *calls, Error *err);

bool calls_follow_order(const AggregateCalls *calls); // Any of them, as LAST_VALUE does.

// Whether a group's state grows with its values, for EXPLAIN.
bool calls_hold_values(const AggregateCalls *calls, bool retracts);

// calls.h: what planning needs to know of aggregate calls that are to be kept as state
// (operator/keyed/accumulators.h).
#pragma once

#include "base/error.h"
#include "sql/plan.h"

// Refuses a function that cannot take rows back.
bool calls_check_retractable(const AggregateCalls *calls, Error *err);

// Appends all that decides what the calls' stored bytes mean. `input` is the schema they read.
void calls_append_layout(Buffer *out, const AggregateCalls *calls, const Type *input, bool retracts);

// Whether a group's state grows with its values, for EXPLAIN.
bool calls_hold_values(const AggregateCalls *calls, bool retracts);

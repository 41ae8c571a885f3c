// recovery.h: finds out where a job stands, from its sinks' markers and its last checkpoint.
// Without state, the markers decide (invariant 8). A checkpoint then only saves work: it finishes
// commits that were ready, and knows how far a sink had come that had nothing to write or keeps no
// marker. With state, the two must agree: see saved/state_recovery.h.
#pragma once

#include "runtime/saved/keeper.h"

// Starts zeroed.
typedef struct Recovered {
    const char *folder; // Of the checkpoints. NULL if no run will come back to them.
    int64_t last_epoch; // The highest that any marker or checkpoint has used.
} Recovered;

// Opens the sinks and sets each target's `marker` and `positions`. `keeper` is NULL for a job that
// keeps no state from run to run.
bool recover(Flow *flow, Keeper *keeper, Recovered *recovered, Error *err);

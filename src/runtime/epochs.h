// epochs.h: ends epochs. Writers finish their files between two steps. Publishing the checkpoint
// and committing to each sink then run on a thread of their own, beside the next epoch's steps.
// Threads: the coordinator.
#pragma once

#include "runtime/flow.h"

typedef struct Epochs Epochs;

// Recovers the job's sinks and their positions, and opens the flow's state if it restores any.
Epochs *epochs_create(Flow *flow, Error *err);
void epochs_destroy(Epochs *epochs); // Accepts NULL. Waits for a commit under way.

// Ends the current epoch, unless nothing has happened in it. `last` leaves no marker behind the
// others. A flow that has state is at rest.
bool epochs_cut(Epochs *epochs, bool last, Error *err);
// Takes note of a commit that has ended, and reports its failure. With `wait`, first lets it end.
bool epochs_settle(Epochs *epochs, bool wait, Error *err);

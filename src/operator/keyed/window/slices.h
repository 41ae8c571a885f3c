// slices.h: makes the windows of a HOP or a CUMULATE out of slices, each of which is one group.
#pragma once

#include "operator/keyed/window/results.h"

// A slice's number is its end, which is a multiple of 8. Under SLICING_STACKS, rows that come when
// one of their windows has closed go to a second group, whose number has this added.
enum { SLICE_STRAGGLERS = 4 };

typedef struct Slices {
    const WindowGroups *groups;
    StateTable *lists;
} Slices;

// A group has got its first row. `end_us` is that of the first of its windows that is still open.
void slices_announce(const Slices *slices, Bytes name, int64_t end_us);
bool slices_fire(const Slices *slices, const TimedItem *timers, size_t count, Error *err);

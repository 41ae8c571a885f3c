// sessions.h: divides each key's rows into sessions, for an operator that keeps something for each.
// Rows wait for the watermark and come in the order of their times. So a key has one open session,
// and a row that bridges two has come before the second began: nothing is ever merged.
// A session's name is its key and the time of the row that began it.
#pragma once

#include "operator/keyed/window/results.h"

typedef struct SessionRows {
    LIST(Bytes) names;    // Of the sessions that got rows.
    uint32_t *of_rows;    // For each row its place among those, or ROW_NONE.
    ClosedWindows closed; // By a later row. They are to be given once the rows have been added.
} SessionRows;

// `open` is a table for nothing else. Reports the rows that are late.
SessionRows sessions_take(Keyed *keyed, StateTable *open, const KeyedRows *input);
ClosedWindows sessions_fire(Keyed *keyed, StateTable *open, const TimedItem *timers, size_t count);

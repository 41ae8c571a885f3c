// history.h: the rows of one partition that partial matches may still need, numbered as they came.
// Those of earlier calls lie in pages. Those of this call are stored only if they are still needed
// at its end.
#pragma once

#include "operator/keyed/keyed.h"

// A view, for one turn. Starts with the members up to `new_rows`, and `end` equal to `stored_end`.
typedef struct History {
    Keyed *keyed;
    StateTable *pages;
    Bytes key;
    uint64_t first, stored_end, end;
    const char **new_rows; // From `stored_end` on, with room for all of the call's.

    char *page_key;
    // Where the last read ended, since reads mostly follow one another.
    const char *cursor;
    uint64_t cursor_number;
} History;

// It lasts until history_keep(). Its page is held for the turn.
const char *history_row(History *history, uint64_t number);
// The same for a reader that passes only once. The page is copied to `arena`, and the next call
// with another arena, or after a reset, must follow history_rewind().
const char *history_row_in(History *history, uint64_t number, Arena *arena);

static inline void history_rewind(History *history) {
    history->cursor = NULL;
}

// Stores the rows from `first` on, which may be none, and forgets the others. Returns by how much
// their numbers have fallen.
uint64_t history_keep(History *history, uint64_t first);

// ordered.h: a multiset of byte strings under one key, in the order of bytes_compare().
// A small set is the value of its key. A large one is a B+-tree, whose other pages have that key
// and a number. So no key of a set may be a prefix of another key in its table.
//
// Under a TTL a page expires when none of its items has changed for that long. Its items are then
// gone, and the rest of the set carries on.
// Threads: that of its shard. A handle and its cursors last for one turn.
#pragma once

#include "state/table.h"

// Start it with the first four members, or five.
typedef struct Ordered {
    StateTable *table;
    Bytes key;
    StateEntry *root; // The entry of `key`, which is empty if the set is.
    Arena *arena;
    // If it is set, leaves are read and changed here and not loaded, so that a turn may go through
    // any number of them. That costs a copy of the leaf each time.
    Buffer *room;

    char *page_key;
    StateEntry copy; // Stands for the leaf in `room`.
    uint64_t copy_number;
} Ordered;

// These return how many copies the set held before. `item` does not lie in the set.
uint64_t ordered_add(Ordered *set, Bytes item, uint64_t copies);
uint64_t ordered_remove(Ordered *set, Bytes item); // One copy, if there is one.

void ordered_clear(Ordered *set);

// Gives each distinct item in turn. It holds one page, however far it goes. A set has one cursor
// at a time, and a change to the set ends it.
typedef struct OrderedCursor {
    Bytes item; // Until the next call. PADDING_BYTES after it are addressable.
    uint64_t copies;

    Ordered *set;
    const char *page;
    uint32_t next;
    bool has_more; // There are later pages, which start at `bound`.
    Buffer bound, copy;
} OrderedCursor;

// The cursor stands before the first item that is not less than `from`, which may be empty.
void ordered_cursor_init(OrderedCursor *cursor, Ordered *set, Bytes from);
void ordered_cursor_deinit(OrderedCursor *cursor);
bool ordered_cursor_next(OrderedCursor *cursor); // False at the end.

// list.h: any number of items under one key, in the order in which they came.
// The latest items lie in the key's own entry, the head. Earlier ones lie in pages, which appending
// never reads. An item is any bytes from which its owner can tell its length, such as a packed row.
//
// With a TTL, which both tables share, an item stays at least that long after it was appended, and
// may stay longer. A page that has expired is passed over.
// Threads: that of its shard, in a turn.
#pragma once

#include "state/table.h"

enum { LIST_PAGE_BYTES = 8 << 10 }; // A page is no longer, unless it holds a single item.

// A view, for one turn. The list is empty just if `head->length` is 0.
typedef struct StateList {
    StateTable *heads, *pages; // Two tables, which hold nothing else.
    Bytes key;
    StateEntry *head; // That of `key` in `heads`, which the owner loads, a batch at a time.
} StateList;

// Returns room for one more item, to be filled before the list is next used.
char *state_list_append(const StateList *list, size_t bytes);
void state_list_clear(const StateList *list); // Reads no page.

// Starts with only `list` and `page` set. Nothing is appended to the list while it is read.
typedef struct ListReader {
    const StateList *list;
    Buffer *page; // Room to work in.
    uint32_t next_page;
    bool is_at_head;
} ListReader;

// The next run of whole items, or one of no bytes at the end. PADDING_BYTES follow it. It lasts
// until the next call or, if `is_at_head`, until the list changes. No memory is held for pages.
Bytes state_list_next(ListReader *reader);
// Puts other items, or none, in the place of the latest run. They do not lie in the head.
void state_list_rewrite(ListReader *reader, Bytes items);

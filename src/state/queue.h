// queue.h: items under one key, which leave in the order in which they came.
// They lie in pages, each under that key and a number, so no key may be a prefix of another.
// A page that has expired is passed over.
// Threads: that of its shard. A handle lasts for one turn.
#pragma once

#include "state/table.h"

// The owner stores this. It starts zeroed.
typedef struct QueueEnds {
    uint64_t first_page;
    uint32_t page_count;
    uint32_t offset; // Of the first item in its page.
} QueueEnds;

typedef struct StateQueue {
    StateTable *table;
    QueueEnds *ends;
    char *page_key;
    size_t key_bytes;
    StateEntry *front, *back;
} StateQueue;

// A key may have several queues, each with its `number`.
StateQueue state_queue_of(StateTable *table, Bytes key, uint16_t number, QueueEnds *ends,
                          Arena *arena);
// Returns room for one more item, to be filled before the queue is next used.
char *state_queue_push(StateQueue *queue, size_t bytes);
// Lasts until the queue changes. Its `data` is NULL if there is none.
Bytes state_queue_first(StateQueue *queue);
void state_queue_pop(StateQueue *queue); // The item that state_queue_first() gave.

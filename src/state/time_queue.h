// time_queue.h: items that wait for their time: timers, and rows that are to be taken in order.
// It lives in a table of its own, so it may outgrow memory. Items of one time come out as they
// went in. None can be withdrawn, and none is recognised as a repeat.
// Threads: that of its shard, in a turn.
#pragma once

#include "state/table.h"

typedef struct TimeQueue TimeQueue;

typedef struct TimedItem {
    int64_t time_us;
    Bytes item;
} TimedItem;

typedef LIST(TimedItem) TimedItems;

TimeQueue *time_queue_open(StateTable *table, Budget *budget); // With what the table holds.
void time_queue_close(TimeQueue *queue);                       // Accepts NULL. Needs no turn.

void time_queue_push(TimeQueue *queue, const TimedItem *items, size_t count); // In any order.
int64_t time_queue_first(const TimeQueue *queue); // INT64_MAX if it is empty. Needs no turn.
// Takes out the first items up to that time: at most `count_max`, and about 1 MiB. They are copied
// to `arena`.
TimedItems time_queue_pop(TimeQueue *queue, int64_t until_us, size_t count_max, Arena *arena);

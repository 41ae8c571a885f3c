// fetcher.h: fetches the partitions of an assignment into one queue, and hands out slices of it.
// A slice may hold several partitions, so that a thousand quiet ones still make full batches.
// Threads: any. It works under the assignment's lock.
#pragma once

#include "connector/kafka/assignment.h"

typedef struct Fetcher Fetcher;

// Messages in the order of their partitions' offsets. The receiver releases them.
typedef struct MessageSlice {
    uint64_t sequence, covered;
    uint32_t count;
    uint32_t count_max; // Set by the receiver, to at most BATCH_ROWS.
    size_t bytes;
    rd_kafka_message_t *messages[BATCH_ROWS];
} MessageSlice;

// `cluster` is for explaining a failed fetch. Fetch sizes follow from the budget.
Fetcher *fetcher_create(Assignment *assignment, Cluster cluster, Budget *budget, Error *err);
void fetcher_destroy(Fetcher *fetcher); // Accepts NULL. Every slice must be released by then.
Client *fetcher_client(const Fetcher *fetcher);
size_t fetcher_fetch_bytes(const Fetcher *fetcher);

// Starts on the partitions that were added to the assignment since the last call.
bool fetcher_start(Fetcher *fetcher, Error *err);
// Moves the assignment past the messages that it puts in `slice`. Waits a few milliseconds.
bool fetcher_claim(Fetcher *fetcher, MessageSlice *slice, ReadResult *result, Error *err);
void message_slice_release(MessageSlice *slice);
// Whether the broker has, or may have, records past those claimed. The caller holds the lock.
bool fetcher_is_behind(const Fetcher *fetcher, const Topic *topic, const Partition *partition);
// Stops fetching a partition until it is released. The caller holds the lock.
void fetcher_hold(Fetcher *fetcher, const Topic *topic, Partition *partition);
void fetcher_release(Fetcher *fetcher, Partition *partition);
// Reads no more of a partition.
void fetcher_end_partition(Fetcher *fetcher, Topic *topic, int32_t id);

// alignment.h: holds back the partitions that are far ahead in event time (invariant 2), whose rows
// could only wait in the state.
// Threads: the coordinator, between steps.
#pragma once

#include "connector/kafka/fetcher.h"

typedef struct Alignment {
    Assignment *assignment;
    Fetcher *fetcher;
    int64_t drift_us;
    uint64_t held_at_bytes;
} Alignment;

uint64_t partition_split_id(const char *topic, int32_t partition);

// `splits` are in the order of the assignment. `bytes_read` counts for the whole run.
void alignment_review(Alignment *alignment, const SplitList *splits, uint64_t bytes_read);

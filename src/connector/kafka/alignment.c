#include "connector/kafka/alignment.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

enum {
    STUCK_MS = 5000, // A partition that gives nothing for so long makes no other wait.
    // One wrong timestamp can put a partition ahead for good, so each gets a turn now and then.
    HELD_MS_MAX = 30000,
    // What was fetched of a held partition is thrown away. This keeps that a small part of all.
    FETCHES_BETWEEN_HOLDS = 8,
};

typedef struct Runner {
    Topic *topic;
    Partition *partition;
    const Split *split;
} Runner;

typedef LIST(Runner) Runners;

uint64_t partition_split_id(const char *topic, int32_t partition) {
    return hash_bytes(bytes_of(topic), (uint64_t)partition);
}

static Runners match_splits(const Assignment *assignment, const SplitList *splits) {
    Runners runners = {0};
    for (size_t i = 0; i < assignment->topics.count; i++) {
        Topic *topic = assignment->topics.items[i];
        for (size_t id = 0; id < topic->partitions.count && runners.count < splits->count; id++) {
            const Split *split = &splits->items[runners.count];
            if (split->id == partition_split_id(topic->name, (int32_t)id))
                LIST_PUSH(&runners, (Runner){topic, &topic->partitions.items[id], split});
        }
    }
    return runners;
}

// The least watermark among the partitions that are working through a backlog.
static int64_t find_pace(Runners runners, int64_t now_ms) {
    int64_t least_us = INT64_MAX;
    for (size_t i = 0; i < runners.count; i++) {
        const Runner *runner = &runners.items[i];
        Partition *partition = runner->partition;
        if (!partition->moved_ms || partition->held_ms || partition->moved_to != partition->next)
            partition->moved_ms = now_ms;
        partition->moved_to = partition->next;
        if (runner->split->has_input && now_ms - partition->moved_ms < STUCK_MS)
            least_us = MIN(least_us, runner->split->watermark_us);
    }
    return least_us;
}

void alignment_review(Alignment *alignment, const SplitList *splits, uint64_t bytes_read) {
    pthread_mutex_lock(&alignment->assignment->lock);
    Runners runners = match_splits(alignment->assignment, splits);
    int64_t now_ms = clock_monotonic_ms(), pace_us = find_pace(runners, now_ms);
    bool may_hold = bytes_read - alignment->held_at_bytes >=
                    FETCHES_BETWEEN_HOLDS * fetcher_fetch_bytes(alignment->fetcher);
    if (may_hold) alignment->held_at_bytes = bytes_read;

    for (size_t i = 0; i < runners.count; i++) {
        Runner runner = runners.items[i];
        int64_t held_ms = runner.partition->held_ms;
        bool is_ahead = (Int128)runner.split->watermark_us - pace_us > alignment->drift_us;
        if (held_ms && (!is_ahead || now_ms - held_ms > HELD_MS_MAX)) {
            fetcher_release(alignment->fetcher, runner.partition);
        } else if (!held_ms && is_ahead && may_hold && runner.split->has_input) {
            log_debug("topic \"%s\" partition %d is ahead, and waits", runner.topic->name,
                      runner.partition->id);
            fetcher_hold(alignment->fetcher, runner.topic, runner.partition);
        }
    }
    pthread_mutex_unlock(&alignment->assignment->lock);
    free(runners.items);
}

// balance.h: whether moving one of a job's shards would relieve a busy disk.
// It does not flap, for three reasons. A move must leave both disks clearly below where the busy
// one stands, so the way back never qualifies. Both are then left alone until their averages show
// the move. And the shard stays for much longer, and then for a day sits out mere bursts of load.
#pragma once

#include "state/disks/policy.h"

enum { DISK_REST_MS = 2 * 60 * 1000, SHARD_REST_MS = 30 * 60 * 1000 };

typedef struct ShardView {
    size_t disk;
    uint64_t bytes;
    double rate;      // The bytes a second that it reads and writes.
    int64_t moved_ms; // Or 0.
} ShardView;

typedef struct Balance {
    const DiskView *disks; // One that takes no shards has no room.
    size_t disk_count;
    const ShardView *shards;
    size_t shard_count;
    int64_t now_ms;
    int64_t patience_ms; // For which a disk must have been busy.
} Balance;

typedef struct Relief {
    size_t shard, disk;
} Relief;

bool balance_find_relief(const Balance *balance, Relief *relief);

// state.h: all that a job's keyed operators remember. It is divided into shards, each a range of
// key groups with a RocksDB of its own. Any worker may take any shard, so their number is
// independent of the parallelism, and is kept for the life of the state.
// Threads: the coordinator, while no shard is in a turn.
#pragma once

#include "base/task_pool.h"
#include "state/disks/disks.h"
#include "state/table.h"

typedef struct State State;

typedef struct StateOptions {
    // Each shard makes a folder on one of them when it needs one, and removes that at the end.
    Disks *disks;
    int shard_count;    // A power of two, at most the number of key groups.
    Budget *budget;     // Its own share. Entries are written out while budget_is_short says so.
    size_t cache_bytes; // A further limit on the entries that are kept between turns, or SIZE_MAX.
    const atomic_bool *stop;
} StateOptions;

State *state_create(const StateOptions *options);
void state_destroy(State *state); // Accepts NULL.

int state_shard_count(const State *state);
StateShard *state_shard(State *state, int number);

// Call it between steps, also when no rows come. It frees the memory and the disk that expired and
// removed entries hold, and takes memory from shards that have no turns. It is also when a
// shard switches to another disk. Mostly it does nothing.
bool state_maintain(State *state, int64_t now_ms, TaskPool *pool, Error *err);

typedef struct StateFigures {
    uint64_t memory_keys, memory_bytes;
    uint64_t disk_bytes;     // In RocksDB.
    uint64_t disk_reads;     // Keys that were looked for there.
    uint64_t disk_writes;    // Keys that were written there, or deleted.
    uint64_t snapshot_bytes; // In the files of the last snapshot.
} StateFigures;

StateFigures state_shard_figures(const StateShard *shard);
StateFigures state_figures(const State *state); // Of all shards.

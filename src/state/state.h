// state.h: all that a job's keyed operators remember. It is divided into shards, each a range of
// key groups with a RocksDB of its own. Any worker may take any shard, so their number is
// independent of the parallelism, and is kept for the life of the state.
// Threads: the coordinator, while no shard is in a turn.
#pragma once

#include "state/table.h"

typedef struct State State;

typedef struct StateOptions {
    const char *folder; // Local working space. Made when first needed, and removed at the end.
    int shard_count;    // A power of two, at most the number of key groups.
    Budget *budget;     // Its own share. Entries are written out while budget_is_short says so.
    size_t cache_bytes; // A further limit on the entries that are kept between turns, or SIZE_MAX.
    const atomic_bool *stop;
} StateOptions;

State *state_create(const StateOptions *options);
void state_destroy(State *state); // Accepts NULL.

int state_shard_count(const State *state);
StateShard *state_shard(State *state, int number);

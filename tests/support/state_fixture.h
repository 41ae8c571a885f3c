// state_fixture.h: a State with a clock, whose snapshots are kept and restored as a job's are.
#pragma once

#include "state/snapshot.h"

enum { FIXTURE_SHARDS_MAX = 4 };

// Starts with the first three members set.
typedef struct StateFixture {
    int shard_count;
    size_t cache_bytes, budget_bytes; // A restore takes up new values.

    Disks *disks;
    State *state;
    Budget budget;
    TaskPool *pool;
    int64_t now_ms;
    const char *folder, *kept_folder;
    Arena names;
    LIST(StateFile) kept[FIXTURE_SHARDS_MAX];
    TableAgings agings;
} StateFixture;

void state_fixture_init(StateFixture *fixture);
void state_fixture_deinit(StateFixture *fixture); // Checks that no memory or file is left.

StateShard *state_fixture_begin_turn(StateFixture *fixture, int number);
void state_fixture_end_turn(StateShard *shard);
void state_fixture_maintain(StateFixture *fixture, int64_t elapsed_ms);

uint64_t state_fixture_snapshot(StateFixture *fixture); // Returns the bytes of its new files.
// Replaces the state with that of the last snapshot.
bool state_fixture_restore(StateFixture *fixture, Error *err);

size_t folder_entry_count(const char *path);

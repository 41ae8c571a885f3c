// snapshot.h: the state at one moment, as files that never change, for a checkpoint to keep.
// Most files of one snapshot are also in the next, so only those with new names need to be copied.
// Threads: the coordinator, while no shard is in a turn, unless a function says otherwise.
#pragma once

#include "base/task_pool.h"
#include "state/state.h"

typedef struct StateFile {
    // Letters, digits, '-' and '.'. It stands for these bytes alone, among all shards, jobs and
    // runs, and starts with the version of their format.
    const char *name;
    uint64_t bytes;
} StateFile;

typedef struct ShardFiles {
    const char *folder;     // Where they are.
    const StateFile *items; // Their order matters. A shard that is empty may have none.
    size_t count;
} ShardFiles;

// Whether a snapshot would differ from the last. It also does when expiry has made that too large.
bool state_has_changed(const State *state);
bool state_snapshot(State *state, TaskPool *pool, Error *err);
// The files of the last snapshot or restore, and the list itself, last until the next
// state_snapshot() or state_destroy(). Until then any thread may read or hard-link them, beside the
// steps. They are not synced to the disk.
ShardFiles state_shard_files(const StateShard *shard);
// Another thread asks for them and reads them between these, which keep the shard on its disk.
void state_shard_pin(StateShard *shard);
void state_shard_unpin(StateShard *shard);

// What goes with a snapshot's files, for each table that has ever had a TTL.
typedef struct TableAging {
    uint32_t table;
    int64_t since_ms;   // When it got its first. Values from before count as changed then.
    int64_t expired_ms; // What was last changed by then stays gone, whatever the TTL becomes.
} TableAging;

typedef LIST(TableAging) TableAgings;

TableAgings state_agings(const State *state, Arena *arena);
void state_restore_aging(State *state, TableAging aging); // Before any shard is restored.

// To restore a shard, before its first turn: copy or hard-link its files into its folder, under
// their names, and then name them in their order. A shard with no files needs neither call.
// Different shards may be restored on different threads. After a failure, destroy the state.
const char *state_shard_folder(StateShard *shard, Error *err); // Makes it.
bool state_shard_restore(StateShard *shard, const StateFile *files, size_t count, Error *err);

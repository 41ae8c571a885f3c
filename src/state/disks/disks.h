// disks.h: the directories in which one job keeps RocksDBs, and the thread that looks after them.
// Each RocksDB is a shard, whether it holds operator state, a key index or a lookup table, and has
// a home (home.h). The thread measures the shards, keeps the job's entry in the host's ledger, and
// moves a shard when its disk is drained, nearly full or much busier than another.
// Threads: any.
#pragma once

#include "state/disks/settings.h"

typedef struct Disks Disks;

// Checks the directories of `settings`, which it borrows, and warns of each that is unusable. Fails
// if all are. With none listed, shards go to `default_root`. Nothing more happens until the first
// home is placed.
Disks *disks_create(const DiskSettings *settings, const char *default_root, const char *job_name,
                    Error *err);
void disks_destroy(Disks *disks); // Its homes are closed. Accepts NULL.

size_t disks_count(Disks *disks); // Of physical disks that work.

// After a failure of the job, with its homes closed. If a disk is to blame and another works, gives
// the first one up, and tells the user. The job can then start again.
bool disks_drop_failed(Disks *disks, const Error *cause);

// upserter.h: commits the epochs of a keyed table, as new files and position deletes.
// Invariants: (12) Every attempt checks all of the epoch's keys against the snapshot it follows.
//             (7) A file is deleted only once it is known which attempt has landed, or that none
//                 will.
// Threads: the commit thread.
#pragma once

#include "column/edits.h"
#include "table/committer.h"
#include "table/upsert/epoch.h"

struct Disks;

typedef struct Upserter Upserter;

// Copies both structs, and borrows what they point to. `disks` are for the key index.
Upserter *upserter_create(const UpsertSetup *setup, const CommitTarget *target,
                          struct Disks *disks);
void upserter_destroy(Upserter *upserter); // Accepts NULL.

// As committer_commit(), for files that come with a log of changes. Adds to `counts`.
bool upserter_commit(Upserter *upserter, Committer *committer, Commit commit, EditCounts *counts,
                     Error *err);

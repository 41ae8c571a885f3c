// copy.h: a local copy of a lookup table: its entries, in buckets by the first bits of their keys'
// hashes. A small one is in memory. A large one is in RocksDB, a bucket to a value, which spreads
// the cost of RocksDB's own keys and index over many rows.
//
// Invariants: (1) A lookup sees all of an update or none of it, and so does the next run.
//             (2) What is on disk is a cache. Whenever it is in doubt, it is thrown away.
// Threads: any may find. One at a time for the rest.
#pragma once

#include "base/task_pool.h"
#include "connector/lookup/delta.h"

#include <jansson.h>

typedef struct Copy Copy;

// Takes up what an earlier run left under the same `identity`, a text that says which table this is
// and what is kept of it. Borrows `plan` and `start`.
Copy *copy_open(const PlanLookup *plan, const LookupStart *start, Bytes identity,
                size_t memory_bytes_max, Error *err);
void copy_close(Copy *copy); // Accepts NULL.

// Which version of the table it holds, in the words of the last update. NULL if none.
const json_t *copy_version(const Copy *copy);
void copy_describe(const Copy *copy, Buffer *out); // "1,000 rows, 20 KiB in memory"

// Applies the changes to what it holds or, if `anew`, to nothing. Takes a reference to `version`.
// Fails with ERR_STALE, and is as before, if the changes do not fit what it holds or it cannot read
// that.
bool copy_update(Copy *copy, Delta *delta, bool anew, json_t *version, TaskPool *pool, Error *err);

bool copy_find(Copy *copy, const LookupProbe *probe, Bytes *found, Error *err);

// delta.h: entries to add to a copy of a table and to take from it, sorted in bounded memory.
// They are dealt into parts by the hashes of their keys. Hashes spread evenly, so a part that is
// too large to sort is only dealt out again, and nothing is ever merged.
// Threads: all workers may add at once. After that, each part belongs to one.
#pragma once

#include "base/hash.h"
#include "operator/lookup/lookup.h"

enum { PART_BITS = 6, PARTS = 1 << PART_BITS };

typedef struct Delta Delta;

// Entries are in the order of their keys' hashes, and then of their bytes.
static inline uint64_t copy_hash(Bytes key) {
    return hash_bytes(key, 0);
}

typedef struct Change {
    uint64_t hash;
    Bytes columns;
    bool removes;
} Change;

typedef struct DeltaTotals {
    uint64_t count;
    int64_t rows, bytes; // What is added, less what is removed.
} DeltaTotals;

Delta *delta_create(const PlanLookup *plan, const LookupStart *start); // Borrows both.
void delta_destroy(Delta *delta);                                      // Accepts NULL.

// The batch has the columns of the plan's source.
bool delta_add(Delta *delta, int worker, const Batch *batch, bool removes, Error *err);
DeltaTotals delta_totals(const Delta *delta);

// Once for each part. Goes through the changes whose hashes start with that number, in order.
// An entry that is both added and removed is left out.
typedef bool (*ChangeVisitor)(void *context, const Change *change, Error *err);
bool delta_visit(Delta *delta, size_t part, ChangeVisitor visit, void *context, Error *err);

// How much of one key's rows can be held at once, and the failure that follows from more.
size_t delta_key_bytes_max(const LookupStart *start);
bool delta_report_crowded_key(const LookupStart *start, Error *err);

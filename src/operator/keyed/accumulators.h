// accumulators.h: a list of aggregate calls, worked out for groups of rows that are kept as state.
// A group is one entry of its owner's table. What can grow without bound (distinct values, and the
// values that MIN or LISTAGG must hold in case of a retraction) is in a second table.
// Planning checks and describes the calls with sql/stream/calls.h.
// Threads: that of its operator, in a turn.
#pragma once

#include "operator/keyed/keyed.h"

typedef struct Accumulators Accumulators;

typedef struct AccumulatorOptions {
    const AggregateCalls *calls; // Borrowed. There may be none.
    StateTable *groups;
    StateTable *values; // For nothing else.
    bool retracts;      // Rows may be taken back.
    // Groups may be merged, and cleared while they have rows. DISTINCT is then slower.
    bool merges;
    // Each entry starts with this many bytes of the owner's, a multiple of 8. They start as zeros.
    size_t head_bytes;
    bool leaves_in_order; // A retraction is always of its group's earliest row.
} AccumulatorOptions;

typedef struct StoredGroup {
    Bytes key;         // Names its values. No group's is a prefix of another's.
    StateEntry *entry; // In `groups`. It may be empty.
} StoredGroup;

Accumulators *accumulators_create(Keyed *keyed, const AccumulatorOptions *options);
void accumulators_destroy(Accumulators *accumulators); // Accepts NULL.

// Those that state_table_load_groups() found for these keys, in the operator's arena.
StoredGroup *stored_groups(Keyed *keyed, const StateGroups *found, const Bytes *keys);

typedef struct GroupedRows {
    const Batch *batch;        // Its `kinds` tell which rows are taken back.
    const StoredGroup *groups; // No two are the same.
    uint32_t group_count;
    const uint32_t *of_rows; // For each row its group, or ROW_NONE to leave it out.
} GroupedRows;

// A retraction from a group that has no rows is ignored. A group that loses its last row keeps its
// entry until it is cleared.
void accumulators_add(Accumulators *accumulators, const GroupedRows *rows);

// The same, and after each of `marks`, which are rows and never fall, appends the results of that
// row's group to `results`, a builder for each call. Not with `merges`.
bool accumulators_trace(Accumulators *accumulators, const GroupedRows *rows, const uint32_t *marks,
                        uint32_t mark_count, VectorBuilder *results, Error *err);

int64_t accumulators_row_count(const Accumulators *accumulators, const StateEntry *entry);

// Makes a vector of `count` results for each call, in the operator's arena, and changes no group.
// Result i is that of groups[i]. With `merges`, `ends` may be given: result i is then over all the
// rows of the groups from ends[i - 1], or 0, up to ends[i]. Fails if a result overflows its type.
bool accumulators_finish(Accumulators *accumulators, const StoredGroup *groups,
                         const uint32_t *ends, uint32_t count, Vector *results, Error *err);

// Adds the rows of `from`, which stays as it is, at a cost in proportion to its state. FIRST_VALUE
// and its kin go by the order in which rows were added, to whichever group.
void accumulators_merge(Accumulators *accumulators, StoredGroup into, StoredGroup from);

// Removes its entry and its values. Without `merges`, all its rows must have been taken back.
void accumulators_clear(Accumulators *accumulators, StoredGroup group);

// stored_call.h: what the files behind accumulators.h share.
// A key in the table of values is a group's key, the number of a call in two bytes, and more.
#pragma once

#include "operator/call_rows.h"
#include "operator/keyed/accumulators.h"
#include "state/ordered.h"

// What a call keeps in an ordered set for each group.
typedef enum Holding {
    HOLDS_NOTHING,
    // These make the call's state anew when a row is taken back.
    HOLDS_BY_VALUE, // MIN and MAX.
    HOLDS_IN_ORDER, // FIRST_VALUE and its kin.
    // DISTINCT where groups merge. The call has no state: its sets are read for each result. Only
    // a COUNT keeps the size of its set, which is the result of one group.
    HOLDS_DISTINCT,
} Holding;

typedef struct StoredCall {
    const AggregateCall *call;
    const Accumulator *accumulator;
    uint16_t number;
    size_t offset; // Of its state in a group's entry.
    Holding holding;
    bool keeps_size;                    // At `offset`, in 64 bits.
    const struct StoredCall *same_rows; // The first call that takes the same rows. Perhaps itself.
    // DISTINCT where groups do not merge: the first such call with the same arguments, or NULL.
    // Their entries are named after that one, and have a slot for each FILTER.
    struct StoredCall *seen;
    uint32_t slot, slot_count;
} StoredCall;

struct Accumulators {
    Keyed *keyed;
    AccumulatorOptions options;
    StoredCall *calls, *end;
    size_t fixed_bytes; // Of an entry, up to its blobs.
    bool has_blobs, follows_order;
    Arena scratch;
};

typedef struct RowList {
    uint32_t *rows;
    uint32_t count;
} RowList;

static inline bool call_has_state(const StoredCall *call) {
    return call->holding != HOLDS_DISTINCT;
}

// Returns the entry's value, in which states can be changed. With `has_blobs` it must be closed.
char *group_open(Accumulators *accumulators, StateEntry *entry);
void group_close(Accumulators *accumulators, StateEntry *entry);

static inline int64_t *group_row_count(const Accumulators *accumulators, char *group) {
    return (int64_t *)(group + accumulators->options.head_bytes);
}

// Writes the start of a key of the values, and returns its end.
static inline char *value_key_start(char *key, Bytes group, const StoredCall *call) {
    if (group.length > 0) memcpy(key, group.data, group.length);
    memcpy(key + group.length, &call->number, sizeof call->number);
    return key + group.length + sizeof call->number;
}

// For each row, its arguments as keys_encode() gives them.
const Bytes *call_encode_arguments(const AggregateCall *call, const Batch *batch, Arena *arena);

// seen_values.c

// `lists` has the rows of each call. Of those that share the entries of `first`, this keeps the
// rows that bring a value to their group, or take its last copy away.
void seen_values_sift(Accumulators *accumulators, const StoredCall *first, const GroupedRows *rows,
                      RowList *lists);

// held_values.c

// The sets of one call, with the rows that are going into them.
typedef struct HeldValues {
    Accumulators *accumulators;
    const StoredCall *call;
    Ordered *sets;      // For each group.
    const Bytes *items; // For each row.
} HeldValues;

// `batch` may be NULL.
HeldValues held_values_load(Accumulators *accumulators, const StoredCall *call,
                            const StoredGroup *groups, uint32_t count, const Batch *batch);
// These return how many copies the set had before, or UINT64_MAX for a value that it had no need to
// hold. Rows with places are never copies.
uint64_t held_values_add(HeldValues *held, uint32_t group, uint32_t row, uint64_t place);
uint64_t held_values_remove(HeldValues *held, uint32_t group, uint32_t row);
// Makes the state of the union of some groups. More than one needs HOLDS_DISTINCT.
void held_values_fold(HeldValues *held, uint32_t first, uint32_t end, void *state, Arena *blobs);

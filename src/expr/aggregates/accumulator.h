// accumulator.h: how an aggregate function folds rows into a state.
// A state is a fixed number of bytes, aligned to 8, and all zeros when it has seen no row. It holds
// no pointer but that of a leading Blob, so its owner can move it and write it out.
// The result does not depend on how rows were shared between states that are then merged, nor on
// the order of merging, except for the rounding of floating point.
// Streams store states as they are, so their bytes are a stored format (sql/stream/calls.h).
#pragma once

#include "expr/aggregate.h"

// Where a row stands in its source.
typedef struct RowPlace {
    uint64_t slice, row;
} RowPlace;

static inline bool place_is_before(RowPlace a, RowPlace b) {
    return a.slice != b.slice ? a.slice < b.slice : a.row < b.row;
}

// The part of a state that varies in size.
typedef struct Blob {
    char *data;
    uint32_t length, capacity;
} Blob;

void blob_append(Blob *blob, Bytes bytes, Arena *arena);
void blob_assign(Blob *blob, Bytes bytes, Arena *arena);

static inline Bytes blob_bytes(const Blob *blob) {
    return (Bytes){blob->data ? blob->data : "", blob->length};
}

// Some rows of a batch, and the states that they go into.
typedef struct Update {
    const Aggregate *aggregate;
    const Vector *argument; // The first, if there is one.
    const uint32_t *rows;   // Rising. None has a null argument, unless the function takes those.
    uint32_t count;         // At least 1.

    char *const *groups; // For each row of the batch; or NULL, and all go into `state`.
    size_t offset;       // Of the state in a group.
    void *state;

    // Row 0 is at `first` and the others follow it, later than all that the states have seen of
    // that slice. Rows that come in no order have `places` instead.
    RowPlace first;
    const RowPlace *places;

    Arena *arena;   // For blobs.
    Arena *scratch; // For the length of the call.
} Update;

static inline void *update_state(const Update *update, uint32_t row) {
    return update->groups ? update->groups[row] + update->offset : update->state;
}

static inline RowPlace update_place(const Update *update, uint32_t row) {
    if (update->places) return update->places[row];
    return (RowPlace){update->first.slice, update->first.row + row};
}

// Calls `add(state, row, ...)` for each row. A single state is kept in registers meanwhile.
#define UPDATE_EACH(update, State, add, ...)                                                       \
    do {                                                                                           \
        const Update each = *(update);                                                             \
        if (each.groups) {                                                                         \
            for (const uint32_t *row = each.rows; row < each.rows + each.count; row++)             \
                add((State *)(each.groups[*row] + each.offset), *row, __VA_ARGS__);                \
            break;                                                                                 \
        }                                                                                          \
        State single = *(State *)each.state;                                                       \
        for (const uint32_t *row = each.rows; row < each.rows + each.count; row++)                 \
            add(&single, *row, __VA_ARGS__);                                                       \
        *(State *)each.state = single;                                                             \
    } while (0)

typedef enum AccumulatorFlag {
    STATE_HAS_BLOB = 1 << 0,
    STATE_TAKES_NULLS = 1 << 1,
    STATE_FOLLOWS_ORDER = 1 << 2,   // It looks at the places of rows.
    STATE_COLLECTS = 1 << 3,        // It may grow with every row, and is read whole.
    STATE_IGNORES_REPEATS = 1 << 4, // So DISTINCT changes nothing.
} AccumulatorFlag;

typedef struct Accumulator {
    size_t state_bytes;
    unsigned flags;
    void (*update)(const Update *update);
    // Copies what it needs of `from` to `arena`.
    void (*merge)(const Aggregate *aggregate, void *into, const void *from, Arena *arena);
    // Appends the result. Fails if that does not fit its type.
    bool (*finish)(const Aggregate *aggregate, const void *state, VectorBuilder *out, Error *err);
    void (*retract)(const Update *update); // Takes back rows that it has seen. May be NULL.
    // If it cannot, there may be a slower one for the same function that can.
    const struct Accumulator *retractable;
} Accumulator;

// For `finish`: says that the result is too large for its type.
bool aggregate_overflow(const Aggregate *aggregate, Error *err);

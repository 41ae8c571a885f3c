// table.h: the table of aggregate functions. A new one is a row in aggregate.c, and perhaps an
// accumulator in this folder.
#pragma once

#include "expr/aggregates/accumulator.h"
#include "expr/function.h"

// What the window operator works out from the position of a row.
typedef enum WindowFunction {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE,
    WINDOW_LAG,
    WINDOW_LEAD,
} WindowFunction;

// The bits of a variant, for those that share an accumulator.
enum { EXTREME_GREATEST = 1, PICK_LAST = 1, SUM_DIVIDED = 1, SPREAD_SAMPLE = 1, SPREAD_ROOT = 2 };

typedef struct AggregateFunction {
    const char *name;
    const char *parameters;         // As in function.h.
    TypeKind result;                // TYPE_NULL for the type of the first argument.
    const Accumulator *accumulator; // NULL for a function that needs OVER.
    int variant;                    // For those, a WindowFunction.
    // Optional. May change the aggregate's type, accumulator and constant, and the arguments.
    bool (*resolve)(Aggregate *aggregate, Draft *draft);
} AggregateFunction;

extern const Accumulator count_accumulator, sum_accumulator, spread_accumulator,
    extreme_accumulator, pick_accumulator, join_accumulator, array_accumulator, sketch_accumulator,
    tally_accumulator;

bool sum_resolve(Aggregate *aggregate, Draft *draft);
bool spread_resolve(Aggregate *aggregate, Draft *draft);
bool extreme_resolve(Aggregate *aggregate, Draft *draft);

const Type *mean_type(const Type *argument, Arena *arena); // Of AVG, and of the spreads.

// Appends an integer if it fits the aggregate's type.
bool finish_integer(const Aggregate *aggregate, Int128 value, VectorBuilder *out, Error *err);

// A `finish` for a state whose Blob is the code of a value (key_code.h), or empty for NULL.
bool finish_coded(const Aggregate *aggregate, const void *state, VectorBuilder *out, Error *err);

// For states that hold an Int128 but are aligned to only 8 bytes.
typedef Int128 LooseInt128 __attribute__((aligned(8)));
typedef Uint128 LooseUint128 __attribute__((aligned(8)));

// exact_sums.h: the sum of some doubles, and of their squares, with no rounding. So a value that
// is taken back leaves no trace, however large it was, and the order of values does not matter.
#pragma once

#include "expr/aggregates/accumulator.h"

// An accumulator's state.
typedef struct ExactSums {
    Blob bins;
    int64_t count; // With those that are not finite.
    int64_t nans, infinities, negative_infinities;
} ExactSums;

// `sign` is 1 to add the rows' FLOAT or DOUBLE values, and -1 to take them back.
void exact_sums_update(const Update *update, int sign, bool with_squares);
void exact_sums_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena);

double exact_sums_total(const ExactSums *sums);   // Correctly rounded.
double exact_sums_scatter(const ExactSums *sums); // The squared distances from the mean, summed.

// rank_range.h: which ranks a condition lets through.
#pragma once

#include "expr/expr.h"

#define RANK_UNBOUNDED INT64_MAX

typedef struct RankRange {
    int64_t first, last; // No rank outside these passes. If `last` is the less, none does.
    bool is_exact;       // Every rank inside them passes.
} RankRange;

// `is_rank` has a flag for each column.
RankRange rank_range_of(const Expr *test, const bool *is_rank);
RankRange rank_range_meet(RankRange a, RankRange b); // That of `a` AND `b`.

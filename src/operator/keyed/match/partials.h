// partials.h: the partial matches of one partition, and how a row moves them on.
// They are kept in the order of their first rows. Of those that start together, one whose earlier
// variables have more rows comes first, and the first to be complete ends the others.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "expr/evaluator.h"
#include "sql/match.h"

#define PARTIAL_COMPLETE UINT64_MAX

// This is stored.
typedef struct Partial {
    uint64_t start; // The number of its first row.
    int64_t start_us;
    // That which took its last row. A complete one waits for those that started before it.
    uint64_t variable;
    uint64_t counts[]; // Of each variable's rows.
} Partial;

typedef struct Partials {
    char *data;
    size_t count, capacity;
} Partials;

// What a condition gave for some rows, or for some partial matches.
typedef struct Verdicts {
    const uint8_t *holds;
    const RowFailure **failures; // NULL if there are none.
} Verdicts;

typedef struct Test {
    bool is_local;  // It reads only the row that it tests, and `verdicts` has one for each row.
    uint32_t reach; // The last variable that a partial match at this one may ask about.
    Verdicts verdicts;
    // Else they are in the order of the partial matches that ask, and these say where a step is.
    uint32_t next, current;
} Test;

// Threads: one at a time.
typedef struct Pattern {
    const PlanMatch *plan;
    size_t partial_bytes;
    Test *tests;   // For each variable.
    bool is_local; // All its conditions are.
    bool *is_taken;
    Buffer next;
} Pattern;

void pattern_init(Pattern *pattern, const PlanMatch *plan, Budget *budget);
void pattern_deinit(Pattern *pattern);

static inline Partial *partial_at(const Pattern *pattern, const Partials *partials, size_t index) {
    return (Partial *)(partials->data + index * pattern->partial_bytes);
}

typedef struct RowRange {
    uint64_t first, count;
} RowRange;

RowRange partial_rows(const PlanMatch *plan, const Partial *partial, uint32_t variable);

// Before each row, which may start a match: adds one with no rows yet.
void partials_open(const Pattern *pattern, Partials *partials, uint64_t number, int64_t time_us,
                   Arena *arena);
// Moves them all past that row, which is `row` in the verdicts of local conditions. Or else returns
// why it cannot, and leaves them as they were before the row.
const RowFailure *partials_step(Pattern *pattern, Partials *partials, uint32_t row, Arena *arena);
// Of those that start before that row.
void partials_drop_before(const Pattern *pattern, Partials *partials, uint64_t number);

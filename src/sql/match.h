// match.h: MATCH_RECOGNIZE as a plan has it, both in PLAN_MATCH and as the details of KEYED_MATCH.
// The node gives a row for each match, with a column for each of `results`. MEASURES is a
// projection above it.
//
// A match is a run of a partition's rows with no gaps, which the variables share out in order.
#pragma once

#include "sql/plan.h"

#define MATCH_UNBOUNDED UINT64_MAX
#define MATCH_ALL_VARIABLES UINT32_MAX

typedef enum MatchValueKind {
    MATCH_FIRST,
    MATCH_LAST,
    MATCH_AGGREGATE,
    MATCH_TIME, // When the match was found.
} MatchValueKind;

// Something about the rows of one variable, or of all. In a condition those include the row that is
// being tested, if it is tested for that variable.
typedef struct MatchValue {
    MatchValueKind kind;
    uint32_t variable;
    uint32_t column; // MATCH_FIRST, MATCH_LAST. The value is NULL if there is no row at `offset`.
    uint64_t offset;
    const struct Aggregate *aggregate;
    const struct Expr *argument; // Of the aggregate, over the input's columns. May be NULL.
} MatchValue;

typedef struct MatchValues {
    LIST(MatchValue) list;
    const Type *row; // With a field for each.
} MatchValues;

typedef struct MatchVariable {
    const char *name;
    uint64_t min_rows, max_rows;
    // As in Flink, the next variable cannot begin at a row that meets this one's condition.
    bool is_greedy;
    const struct Expr *condition; // Over `reads`.
    MatchValues reads;
} MatchVariable;

// Where the next match may start.
typedef enum MatchSkip {
    SKIP_TO_NEXT_ROW,
    SKIP_PAST_LAST_ROW,
    SKIP_TO_FIRST,
    SKIP_TO_LAST,
} MatchSkip;

typedef struct PlanMatch {
    ColumnList partition;
    SortKeys order; // The first is a timestamp, and rises.
    LIST(MatchVariable) variables;
    MatchSkip skip;
    uint32_t skip_variable;
    int64_t within_us; // Or 0.
    MatchValues results;
    Span span, order_span, skip_span;
} PlanMatch;

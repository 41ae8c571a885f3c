// change_facts.h: what is known about each column of a plan that passes changes on.
#pragma once

#include "sql/changes.h"

typedef struct ColumnFacts {
    // Every change of one source key has the same value here, a delete that holds only the key too.
    bool is_stable;
    bool is_repeatable;    // A retraction has the value that the row it retracts had.
    bool has_placeholders; // It is a copy of a column that may hold Debezium's placeholder.
    uint64_t key_parts;    // Rows that agree here agree in these parts of the source's key.
    uint64_t origins;      // The physical columns of the source that it is computed from.
    const Expr *constant;  // Or NULL.
} ColumnFacts;

// The rows of a node that come from one leaf. Only a union has several.
typedef struct Strand {
    const PlanSource *source; // NULL if the rows come from no changelog.
    const ColumnFacts *columns;
} Strand;

typedef struct Strands {
    LIST(Strand) list;
} Strands;

Strand strand_start(const PlanNode *leaf, Arena *arena);
ColumnFacts strand_facts(const Strand *strand, const Expr *expr); // `expr` reads its columns.
// Tells the source that these values choose the rows that one of its retractions takes back.
void strand_relies_on(const Strand *strand, ColumnFacts facts);
// Whether the source's key has a column that `columns` do not tell. Where it declares none, any
// of its columns is trusted to be one.
bool strand_loses_key(const Strand *strand, ColumnList columns);
// Whether one of `columns` is a different constant in each.
bool strands_are_apart(const Strand *a, const Strand *b, ColumnList columns);

// The column that `expr` copies in a way that leaves a placeholder as it is, or NULL.
const Expr *expr_copied_column(const Expr *expr);
// The column that `expr` copies in a way that keeps different values different, or NULL.
const Expr *expr_lossless_column(const Expr *expr);

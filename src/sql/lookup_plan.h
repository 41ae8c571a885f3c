// lookup_plan.h: a join FOR SYSTEM_TIME AS OF a processing time. Its node has one input, and gives
// that input's columns and then `values`. The table is no source of the job and has no position.
#pragma once

#include "expr/expr.h"
#include "sql/plan.h"

// From the LOOKUP hint: a key that has no row is asked for again, so many times.
typedef struct LookupRetry {
    int64_t attempts, delay_ms;
} LookupRetry;

// Over retractions, a lookup is done in two halves, and a keyed node between them remembers what
// each row found.
typedef enum LookupHalf {
    LOOKUP_WHOLE,
    LOOKUP_FETCH,  // Adds one BINARY column, of the key's entries.
    LOOKUP_EXPAND, // Takes the entries from its input's last column, and has no table.
} LookupHalf;

typedef struct PlanLookup {
    LookupHalf half;
    const PlanSource *source;

    // What is fetched for a key: the parts of that key, none of them nested, and then other
    // columns. `fetched` computes it from the source's output, for the rows that pass `filter`.
    // A source that `is_served` has no filter, and each of these stands for one of its columns.
    const Type *row;
    size_t key_count;
    const Expr *const *fetched;
    const Expr *filter; // It cannot fail. May be NULL.

    const Expr *const *probes; // The key to ask for: columns of the input, or constants.
    const Expr *condition;     // Over the input's columns and then `row`. May be NULL.
    const Expr *const *values; // Over `row`.
    bool is_outer;
    bool is_unique; // The key holds the table's primary key.
    // A row that removes another goes on unseen, and one that is dropped becomes a delete.
    bool passes_deletes;
    LookupRetry retry;
    Span span;
} PlanLookup;

// For a finished plan: turns each such join into a PLAN_LOOKUP.
const PlanNode *plan_lookups(const ExprBuilder *builder, const PlanNode *plan, Error *err);

// The column of the source's output that `fetched` stands for, if it is one or only widens one.
// Else COLUMN_NONE.
uint32_t lookup_source_column(const Expr *fetched);

void lookup_append_text(Buffer *out, const PlanNode *node); // For EXPLAIN.

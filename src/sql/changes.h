// changes.h: the two ways to read a changelog that need no keyed state: as the rows that are left
// at its end, or by passing its changes on. sql/stream/plan_stream.h chooses among all the ways.
#pragma once

#include "sql/binder.h"

// What the rows of a node mean.
typedef struct NodeChanges {
    ChangeMode mode;
    bool deletes_dropped; // PLAN_FILTER: a row that it drops goes on as a delete of its key.
    ColumnList key;       // Of the root, or of a keyed node.
    bool has_key;         // PLAN_KEYED: that is a unique key, even if it is empty.
    const struct Strands *strands; // Of a root that plan_follow_changes() gave.
} NodeChanges;

// Who takes the changes.
typedef struct ChangeReader {
    const char *table; // Its name. NULL if the changes are only shown.
    ColumnList key;    // Of the table.
    bool replays;      // table.exec.source.cdc-events-duplicate
    bool can_have_key; // The table is of a kind that can.
    bool keeps_values; // It can keep a value that a row leaves out: column/row_updates.h.
} ChangeReader;

const PlanSource *plan_find_changelog(const PlanNode *plan); // The first that it scans, or NULL.

// For bounded input. The plan gains stages, and gives only inserts.
const PlanNode *plan_final_rows(Binder *binder, const PlanNode *plan, Error *err);
// The same for a plan that gives retractions.
const PlanNode *plan_fold_retractions(Binder *binder, const PlanNode *plan, Error *err);

// NULL if the changes cannot be made right without remembering rows.
const PlanNode *plan_follow_changes(Binder *binder, const PlanNode *plan,
                                    const ChangeReader *reader);
// Fails if two plans for one table may change a key in answer to the same record.
bool plan_check_beside(const PlanNode *plan, const PlanNode *other, Error *err);

// Whether a column of the source's output names the database table that a change comes from. One
// topic may carry several, whose keys mean nothing to one another.
bool source_column_is_origin(const PlanSource *source, size_t column);
bool expr_reads_only_origins(const Expr *expr, const PlanSource *source);
int source_key_part(const PlanSource *source, size_t column); // Its place in the key, or -1.
bool source_may_hold_placeholder(const PlanSource *source, size_t column);

static inline bool plan_is_step(const PlanNode *plan) {
    return plan->kind == PLAN_PROJECT || plan->kind == PLAN_FILTER;
}

// join_draft.h: a join on its way to a keyed node, which each of the four kinds fills in.
#pragma once

#include "sql/stream/join_plan.h"
#include "sql/stream/stream.h"

typedef struct JoinDraft {
    StreamPlanner *planner;
    Site *site;
    const Stream *inputs[2];
    KeyedJoin details; // Its `join` starts as a copy of the node's.
    // Its title and layout are what the kind adds to those that all joins have.
    PlanKeyed keyed;
} JoinDraft;

// The keyed node, under the filter of an INNER join's condition. Its columns are plain.
Stream *join_draft_finish(JoinDraft *draft);
// Says of that input's column what the input knows of it, unless the join may fill it with NULL.
void join_draft_keep_column(const JoinDraft *draft, Stream *result, size_t side, size_t column);
ColumnList join_draft_keys(const JoinDraft *draft, size_t side);

// These give NULL, with no error, if the join is not of their kind.
const Stream *plan_interval_join(JoinDraft draft);
const Stream *plan_window_join(JoinDraft draft);

const Stream *plan_temporal_join(JoinDraft draft); // Its inputs are not yet planned.

// A plan with no `mark_unknown` at its root that gives the same rows as that join.
const PlanNode *join_without_unknown(Binding *binding, const PlanNode *node);

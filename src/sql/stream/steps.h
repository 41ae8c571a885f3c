// steps.h: what the files of the pass share among themselves. Rules need only stream.h.
#pragma once

#include "sql/stream/plan_stream.h"
#include "sql/stream/stream.h"

// stream.c

Stream *stream_start(StreamPlanner *planner, const PlanNode *plan); // Appends, with plain columns.
// A copy of `plan` that says what its rows mean.
PlanNode *stream_annotate(StreamPlanner *planner, const PlanNode *plan, NodeChanges changes);
// As in "the Aggregate by id", and the place in the script.
const char *stream_updater_text(StreamPlanner *planner, const Stream *stream, Span *span);

// steps.c

StreamRule rule_step; // For a node that no other rule has matched. It never declines.
bool stream_expr_varies(const Stream *stream, const Expr *expr);
// Its first columns, which are those of `schema`.
Stream *stream_narrow(StreamPlanner *planner, const Stream *input, const Type *schema);

// normalize.c

StreamRule rule_scan;
// The stream, with each retraction a true copy of its row.
const Stream *stream_settle(StreamPlanner *planner, const Stream *stream, Span span);

// deliver.c

const PlanNode *stream_deliver(StreamPlanner *planner, Site *root, const StreamRequest *request);

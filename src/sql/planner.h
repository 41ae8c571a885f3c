// planner.h: builds plans that compute no more than their result needs.
// As in Flink, a filter runs before the projection under it and an unused column is never computed.
// That is more than a saving: an expression cannot fail a row that the query does not ask it about.
#pragma once

#include "expr/expr.h"
#include "sql/plan.h"

// A plan taken apart into its last projection and what that reads.
typedef struct Projection {
    const PlanNode *input;
    const Expr **expressions; // The caller may change them.
} Projection;

const PlanNode *planner_scan(const ExprBuilder *builder, const PlanSource *source);
const PlanNode *planner_values(const ExprBuilder *builder, const Type *schema,
                               const Expr *const *cells, size_t row_count);
// Both merge with a projection under them where they can.
const PlanNode *planner_project(const ExprBuilder *builder, const PlanNode *input,
                                const Expr *const *expressions, const Type *schema);
const PlanNode *planner_filter(const ExprBuilder *builder, const PlanNode *input,
                               const Expr *predicate);
// One that stays where it is put. `skip_reason` is PlanNode's.
const PlanNode *planner_filter_on_top(const ExprBuilder *builder, const PlanNode *input,
                                      const Expr *predicate, const char *skip_reason);
// `added` is a ROW of the columns that the node adds to those of its input.
const PlanNode *planner_unnest(const ExprBuilder *builder, const PlanNode *input, PlanUnnest unnest,
                               const Type *added);

const PlanNode *planner_windowing(const ExprBuilder *builder, const PlanNode *input,
                                  PlanWindowing windowing);

// `cells` is as for planner_values, and reads the input's columns.
const PlanNode *planner_expand(const ExprBuilder *builder, const PlanNode *input,
                               const Type *schema, const Expr *const *cells, size_t row_count);
const PlanNode *planner_aggregate(const ExprBuilder *builder, const PlanNode *input,
                                  PlanAggregate aggregate);
const PlanNode *planner_window(const ExprBuilder *builder, const PlanNode *input,
                               PlanWindow window);
// With no keys, a limit. Over a sort, a limit becomes part of that.
const PlanNode *planner_sort(const ExprBuilder *builder, const PlanNode *input, PlanSort sort);
// Keys may be left in the condition, and conditions in a filter above: planner_finish finds them,
// and chooses the order of joins and the side to hold.
const PlanNode *planner_join(const ExprBuilder *builder, const PlanNode *left,
                             const PlanNode *right, PlanJoin join);

// A reference to a column. It is nullable whatever the schema says: a source may promise NOT NULL
// and not keep to it, and the checks before a sink must still run.
const Expr *planner_column(const ExprBuilder *builder, const Type *schema, size_t index, Span span);
// The expressions of a plan that does not end in a projection stand at `span`.
Projection planner_open(const ExprBuilder *builder, const PlanNode *plan, Span span);

// Moves filters down, orders joins, and drops every column that nothing above it reads. The root
// is a projection with `schema`, whose types equal the plan's.
const PlanNode *planner_finish(const ExprBuilder *builder, const PlanNode *plan,
                               const Type *schema);
// The same for a plan that, in streaming mode, may carry on from a checkpoint. Its joins over
// sources with positions are then planned alike, whatever the sizes of the tables.
const PlanNode *planner_finish_job(const ExprBuilder *builder, const PlanNode *plan,
                                   const Type *schema);

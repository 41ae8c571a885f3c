// optimizer.h: the passes of planner_finish, and what they share. Each gives a new plan with the
// same rows and columns.
#pragma once

#include "column/predicate.h"
#include "sql/expr_set.h"
#include "sql/planner.h"

// One operand of a filter's AND. A filter never sees a row that one below it has dropped, and could
// fail on it, so conditions keep their order and those of different filters stay apart.
typedef struct Condition {
    const Expr *test;
    const PlanNode *owner; // The filter or join that it came from.
} Condition;

typedef LIST(Condition) Conditions;

// Conditions that a row must meet before some values may be computed for it. Starts zeroed.
typedef struct Guards {
    ExprList tests;
    int uses;
} Guards;

typedef struct Lowering {
    const ExprBuilder *builder;
    size_t nodes_left; // Of expressions that may yet be copied. Then conditions stay in place.
    bool is_job;       // See planner_finish_job().
} Lowering;

// planner.c

const PlanNode *planner_with_input(const ExprBuilder *builder, const PlanNode *plan,
                                   const PlanNode *input); // One with the same columns.
bool planner_can_lower(const PlanNode *project, const Expr *predicate);

// conditions.c

// Adds the operands of its AND, but for TRUE.
void conjuncts_add(ExprList *conjuncts, const Expr *test, Arena *arena);
void conditions_add(Conditions *conditions, const Expr *test, const PlanNode *owner, Arena *arena);
const Expr *conditions_join(const ExprBuilder *builder, const Condition *first, size_t count);
const PlanNode *conditions_apply(const ExprBuilder *builder, const PlanNode *plan,
                                 Conditions conditions);
bool expr_cannot_fail(const Expr *expr); // Nor depend on when it is computed.
// `value`, but NULL where one of the guards is not TRUE, if it could fail there.
const Expr *expr_guarded(const ExprBuilder *builder, Guards *guards, const Expr *value);
// Whether `test` is an = or an IS NOT DISTINCT FROM whose operands can be the keys of a join.
bool expr_is_key_equality(const Expr *test);
// Whether every column that `expr` reads lies in `first` up to `end`.
bool expr_reads_only(const Expr *expr, size_t first, size_t end);
// Whether `test` is sure not to be TRUE when all the columns in `first` up to `end` are NULL.
bool expr_rejects_nulls(const Expr *test, size_t first, size_t end);
// `expr` with `map(index, context)` for the index of each column.
const Expr *expr_renumber(const Expr *expr, size_t (*map)(size_t index, const void *context),
                          const void *context, Arena *arena);
const Expr *expr_shift(const Expr *expr, ptrdiff_t distance, Arena *arena);
// `expr`, which reads only the aggregate's keys, as it reads on the aggregate's input.
const Expr *expr_below_aggregate(const Expr *expr, const PlanAggregate *aggregate, Arena *arena);

// lower_filters.c and lower_joins.c

const PlanNode *lower_filters(const ExprBuilder *builder, const PlanNode *plan, bool is_job);
// The rows of `plan` that meet `conditions`.
const PlanNode *lower(Lowering *lowering, const PlanNode *plan, Conditions conditions);
const PlanNode *lower_join(Lowering *lowering, const PlanNode *plan, Conditions conditions);

// lift_windows.c

// `plan`, the input of an aggregate, as a choice of columns right above its windows if it can be.
const PlanNode *lift_windows(const ExprBuilder *builder, const PlanNode *plan);

// prune_columns.c

const PlanNode *prune_columns(const ExprBuilder *builder, const PlanNode *plan);

// narrow_scan.c and scan_predicate.c

// Whether `plan` is a selective scan, under any filters and at most one projection.
bool can_narrow_scan(const PlanNode *plan);
// Has the scan read only what the filters and the expressions use. Some of those may be NULL.
void narrow_scan(const ExprBuilder *builder, Projection *top, size_t count);
// What `filters`, which read the source's output, say about its physical columns. May be NULL.
const Predicate *scan_predicate(ExprList filters, const Type *physical, Arena *arena);

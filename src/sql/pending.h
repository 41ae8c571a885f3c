// pending.h: the parts of an expression that cannot be computed from its own row. The binder makes
// each a call that has a type and no kernel, plans what it needs, and puts a column in its place.
// All that one reads from the row is among its arguments, so it can be rewritten like any call.
#pragma once

#include "sql/expr_set.h"
#include "sql/plan.h"

typedef enum PendingKind {
    // In a subquery, the value number `index` of those that it takes from the query around it.
    // These
    // alone appear in plans, until that query joins the subquery.
    PENDING_PARAMETER = 1 << 0,
    PENDING_AGGREGATE = 1 << 1,
    PENDING_GROUPING = 1 << 2,
    PENDING_WINDOW = 1 << 3,
    PENDING_SUBQUERY = 1 << 4,
    PENDING_BOUND = 1 << 5, // A column of the window in GROUP BY, as TUMBLE_START gives.
} PendingKind;

// Takes the type, name, index, detail and span of `shape`. The detail plays no part in expr_equal,
// so two that differ in it must differ in name or index. Borrows the arguments.
const Expr *pending_new(PendingKind kind, Expr shape, ExprList arguments, Arena *arena);
bool pending_is(const Expr *expr, unsigned kinds);
const Expr *pending_find(const Expr *expr, unsigned kinds); // The first within `expr`, or NULL.
// Adds those within `expr` that do not stand inside another.
void pending_collect(const Expr *expr, unsigned kinds, ExprSet *found, Arena *arena);

// `expr` with values[i] for each parameter i.
const Expr *parameters_fill(const Expr *expr, ExprList values, Arena *arena);
bool plan_has_parameters(const PlanNode *plan);

typedef struct NodeExpressions {
    const Expr *const *items;
    size_t count;
} NodeExpressions;

NodeExpressions plan_expressions(const PlanNode *node); // Its own, and not those of its inputs.
bool plan_is_deterministic(const PlanNode *node);       // Likewise.

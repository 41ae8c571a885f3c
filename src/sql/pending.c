#include "sql/pending.h"

#include "expr/function.h"

static const Function forms[] = {
    {"parameter", .variant = PENDING_PARAMETER}, {"aggregate", .variant = PENDING_AGGREGATE},
    {"grouping", .variant = PENDING_GROUPING},   {"window", .variant = PENDING_WINDOW},
    {"subquery", .variant = PENDING_SUBQUERY},   {"bound", .variant = PENDING_BOUND},
};

const Expr *pending_new(PendingKind kind, Expr shape, ExprList arguments, Arena *arena) {
    shape.kind = EXPR_CALL;
    shape.nullable = true;
    shape.function = &forms[__builtin_ctz(kind)];
    if (!shape.name) shape.name = shape.function->name;
    shape.argument_count = arguments.count;
    return expr_with_arguments(&shape, arguments.items, arena);
}

bool pending_is(const Expr *expr, unsigned kinds) {
    for (size_t i = 0; expr->kind == EXPR_CALL && i < COUNT_OF(forms); i++)
        if (expr->function == &forms[i]) return kinds & (unsigned)forms[i].variant;
    return false;
}

const Expr *pending_find(const Expr *expr, unsigned kinds) {
    if (pending_is(expr, kinds)) return expr;
    const Expr *found = NULL;
    for (size_t i = 0; !found && i < expr->argument_count; i++)
        found = pending_find(expr->arguments[i], kinds);
    return found;
}

void pending_collect(const Expr *expr, unsigned kinds, ExprSet *found, Arena *arena) {
    if (pending_is(expr, kinds)) {
        expr_set_add(found, expr, arena);
        return;
    }
    for (size_t i = 0; i < expr->argument_count; i++)
        pending_collect(expr->arguments[i], kinds, found, arena);
}

static const Expr *value_of_parameter(const Expr *expr, void *values) {
    if (!pending_is(expr, PENDING_PARAMETER)) return expr;
    return ((const ExprList *)values)->items[expr->index];
}

const Expr *parameters_fill(const Expr *expr, ExprList values, Arena *arena) {
    return expr_rewrite(expr, value_of_parameter, &values, arena);
}

NodeExpressions plan_expressions(const PlanNode *node) {
    size_t width = node->schema->field_count;
    switch (node->kind) {
    case PLAN_VALUES:
    case PLAN_EXPAND: return (NodeExpressions){node->values.cells, node->values.row_count * width};
    case PLAN_PROJECT: return (NodeExpressions){node->expressions, width};
    case PLAN_FILTER: return (NodeExpressions){&node->predicate, 1};
    case PLAN_JOIN: return (NodeExpressions){&node->join.condition, node->join.condition != NULL};
    default: return (NodeExpressions){0};
    }
}

bool plan_is_deterministic(const PlanNode *node) {
    NodeExpressions own = plan_expressions(node);
    for (size_t i = 0; i < own.count; i++)
        if (!own.items[i]->deterministic) return false;
    return true;
}

static bool node_has_parameters(const PlanNode *node) {
    NodeExpressions own = plan_expressions(node);
    for (size_t i = 0; i < own.count; i++)
        if (pending_find(own.items[i], PENDING_PARAMETER)) return true;
    return false;
}

bool plan_has_parameters(const PlanNode *plan) {
    return plan_contains(plan, node_has_parameters);
}

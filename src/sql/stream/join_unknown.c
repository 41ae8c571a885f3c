// join_unknown.c: IN is NULL where a match is wanting only because of a NULL. That takes three
// joins, each by equal keys, so that no row is tried against all others.
#include "sql/stream/join_draft.h"

// The join of `node` without its last key, for a `left` that has more columns than the node's.
static PlanJoin loose_join(Binding *binding, const PlanNode *node, const PlanNode *left) {
    size_t width = plan_width(node->inputs[0]);
    PlanJoin join = {JOIN_MARK, .span = node->join.span};
    for (size_t i = 0; i + 1 < node->join.keys.count; i++)
        ARENA_PUSH(binding->arena, &join.keys, node->join.keys.items[i]);
    if (node->join.condition)
        join.condition =
            expr_make_room(node->join.condition, width, plan_width(left) - width, binding->arena);
    return join;
}

static const PlanNode *with_column(Binding *binding, const PlanNode *plan, const Expr *value,
                                   const char *name) {
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, plan, 0, plan_width(plan));
    outputs_add(binding, &outputs, value, name);
    return outputs_project(binding, &outputs, plan);
}

const PlanNode *join_without_unknown(Binding *binding, const PlanNode *node) {
    const ExprBuilder *builder = &binding->builder;
    const PlanNode *left = node->inputs[0], *right = node->inputs[1];
    Span span = node->join.span;
    JoinKey last = node->join.keys.items[node->join.keys.count - 1];
    const Expr *yes = expr_boolean(builder, true, span);
    const Expr *right_null = BINDING_CALL(binding, span, "IS NULL",
                                          planner_column(builder, right->schema, last.right, span));
    // A left row whose key is NULL is never held, so the last join holds only those that need it.
    const Expr *left_null =
        BINDING_CALL(binding, span, "CASE",
                     BINDING_CALL(binding, span, "IS NULL",
                                  planner_column(builder, left->schema, last.left, span)),
                     yes);
    if (!right_null || !left_null || !binding_grow(binding, 2 * plan_size(right), span))
        return NULL;

    PlanJoin join = node->join;
    join.mark_unknown = false;
    const PlanNode *plan = planner_join(builder, left, right, join);
    plan = planner_join(builder, plan, planner_filter_on_top(builder, right, right_null, NULL),
                        loose_join(binding, node, plan));

    plan = with_column(binding, plan, left_null, "is_null");
    const PlanNode *any = with_column(binding, right, yes, "present");
    if (!plan || !any) return NULL;
    join = loose_join(binding, node, plan);
    ARENA_PUSH(binding->arena, &join.keys,
               (JoinKey){(uint32_t)plan_width(plan) - 1, (uint32_t)plan_width(right)});
    plan = planner_join(builder, plan, any, join);

    size_t width = plan_width(left);
    const Expr *might =
        BINDING_CALL(binding, span, "OR", planner_column(builder, plan->schema, width + 1, span),
                     planner_column(builder, plan->schema, width + 3, span));
    const Expr *found = BINDING_CALL(
        binding, span, "OR", planner_column(builder, plan->schema, width, span),
        BINDING_CALL(binding, span, "AND", might, expr_null(builder, type_of(TYPE_BOOLEAN), span)));
    if (!found) return NULL;
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, plan, 0, width);
    outputs_add(binding, &outputs, found, node->schema->fields[width].name);
    return outputs_project(binding, &outputs, plan);
}

// lower_filters.c: moves each condition as far toward the scans as it can go.
#include "base/limits.h"
#include "sql/optimizer.h"
#include "sql/time_roles.h"

static bool reads_only_listed(const Expr *expr, const ColumnList *columns) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!reads_only_listed(expr->arguments[i], columns)) return false;
    for (size_t i = 0; expr->kind == EXPR_COLUMN && i < columns->count; i++)
        if (columns->items[i] == expr->index) return true;
    return expr->kind != EXPR_COLUMN;
}

// Whether equal keys can differ, as the two zeros do, and maps in the order of their entries.
static bool has_equals_that_differ(const Type *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (has_equals_that_differ(type->fields[i].type)) return true;
    return type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE || type->kind == TYPE_MAP;
}

static bool reads_equals_that_differ(const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) return has_equals_that_differ(expr->type);
    for (size_t i = 0; i < expr->argument_count; i++)
        if (reads_equals_that_differ(expr->arguments[i])) return true;
    return false;
}

// A test of keys that only compares them gives one answer for all the rows of a group.
static bool keeps_groups_whole(const Expr *test) {
    return expr_cannot_fail(test) || !reads_equals_that_differ(test);
}

// Below an aggregate, such a test would keep it from sharing slices between windows.
static bool reads_window_column(const Expr *expr, const PlanNode *plan) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (reads_window_column(expr->arguments[i], plan)) return true;
    return expr->kind == EXPR_COLUMN && plan_column_roles(plan, expr->index).edge;
}

// The test as it reads on the input of `plan`, or NULL if it would mean something else there.
static const Expr *below(const PlanNode *plan, const Expr *test, Arena *arena) {
    switch (plan->kind) {
    case PLAN_PROJECT:
        return planner_can_lower(plan, test) ? expr_substitute(test, plan->expressions, arena)
                                             : NULL;
    case PLAN_UNION: return test;
    case PLAN_WINDOWING: return expr_reads_only(test, 0, plan_width(plan->inputs[0])) ? test : NULL;
    case PLAN_SESSIONS:
        return reads_only_listed(test, &plan->windowing.partition) && keeps_groups_whole(test)
                   ? test
                   : NULL;
    case PLAN_UNNEST:
        return expr_cannot_fail(test) &&
                       expr_reads_only(test, 0, plan->inputs[0]->schema->field_count)
                   ? test
                   : NULL;
    case PLAN_AGGREGATE: {
        const PlanAggregate *aggregate = &plan->aggregate;
        bool can = aggregate->keys.count > 0 && aggregate->standing_keys.count == 0 &&
                   expr_reads_only(test, 0, aggregate->keys.count) && keeps_groups_whole(test) &&
                   !reads_window_column(test, plan);
        return can ? expr_below_aggregate(test, aggregate, arena) : NULL;
    }
    case PLAN_WINDOW:
        return reads_only_listed(test, &plan->window.partition) && keeps_groups_whole(test) ? test
                                                                                            : NULL;
    case PLAN_SORT: return plan_keeps_all(&plan->sort) ? test : NULL;
    default: return NULL;
    }
}

static bool afford(Lowering *lowering, size_t nodes) {
    lowering->nodes_left -= MIN(nodes, lowering->nodes_left);
    return lowering->nodes_left > 0;
}

static const PlanNode *lower_through(Lowering *lowering, const PlanNode *plan,
                                     Conditions conditions) {
    Arena *arena = lowering->builder->arena;
    Conditions moved = {0}, left = {0};
    for (size_t i = 0; i < conditions.count; i++) {
        Condition condition = conditions.items[i];
        size_t cost = (condition.test->size + plan->schema->field_count / 64) * plan->input_count;
        bool may = (left.count == 0 || expr_cannot_fail(condition.test)) && afford(lowering, cost);
        const Expr *test = may ? below(plan, condition.test, arena) : NULL;
        if (test) {
            conditions_add(&moved, test, condition.owner, arena);
        } else {
            ARENA_PUSH(arena, &left, condition);
        }
    }

    PlanNode *copy = arena_copy(arena, plan, sizeof *plan);
    const PlanNode **inputs = ARENA_ARRAY(arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        inputs[i] = lower(lowering, plan->inputs[i], moved);
    if (plan->kind == PLAN_AGGREGATE) inputs[0] = lift_windows(lowering->builder, inputs[0]);
    copy->inputs = inputs;
    return conditions_apply(lowering->builder, copy, left);
}

// What reads a clock or random numbers is computed as often as the script says, so it stays.
static const PlanNode *lower_filter(Lowering *lowering, const PlanNode *plan, Conditions above) {
    Arena *arena = lowering->builder->arena;
    Conditions all = {0}, moved = {0}, left = {0};
    conditions_add(&all, plan->predicate, plan, arena);
    for (size_t i = 0; i < above.count; i++)
        ARENA_PUSH(arena, &all, above.items[i]);
    for (size_t i = 0; i < all.count; i++) {
        const Expr *test = all.items[i].test;
        bool moves =
            afford(lowering, 1) && (left.count == 0 ? test->deterministic : expr_cannot_fail(test));
        Conditions *list = moves ? &moved : &left;
        ARENA_PUSH(arena, list, all.items[i]);
    }
    return conditions_apply(lowering->builder, lower(lowering, plan->inputs[0], moved), left);
}

const PlanNode *lower(Lowering *lowering, const PlanNode *plan, Conditions conditions) {
    if (plan->kind == PLAN_JOIN) return lower_join(lowering, plan, conditions);
    if (plan->kind == PLAN_FILTER && !plan->skip_reason)
        return lower_filter(lowering, plan, conditions);
    return lower_through(lowering, plan, conditions);
}

static bool gains_by_it(const PlanNode *node) {
    return plan_is_stage(node) || plan_is_selective_scan(node);
}

const PlanNode *lower_filters(const ExprBuilder *builder, const PlanNode *plan, bool is_job) {
    if (!plan_contains(plan, gains_by_it)) return plan;
    return lower(&(Lowering){builder, SQL_PLAN_SIZE_MAX, is_job}, plan, (Conditions){0});
}

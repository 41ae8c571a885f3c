// conditions.c: takes filters apart and puts them together again.
#include "sql/optimizer.h"

#include "expr/function.h"

// Each use writes the guards out again.
enum { GUARD_USES_MAX = 16 };

void conjuncts_add(ExprList *conjuncts, const Expr *test, Arena *arena) {
    if (expr_is_call(test, "AND")) {
        for (size_t i = 0; i < test->argument_count; i++)
            conjuncts_add(conjuncts, test->arguments[i], arena);
    } else if (!expr_is_value(test) || !expr_value(test).integer) {
        ARENA_PUSH(arena, conjuncts, test);
    }
}

// The conjuncts that all operands of `either` have, and that may be tested before the others.
static ExprSet common_conjuncts(const Expr *either, Arena *arena) {
    ExprSet common = {0};
    for (size_t i = 0; i < either->argument_count && (i == 0 || common.list.count > 0); i++) {
        ExprList own = {0};
        ExprSet kept = {0};
        conjuncts_add(&own, either->arguments[i], arena);
        for (size_t j = 0; j < own.count; j++)
            if (i == 0 ? j == 0 || expr_cannot_fail(own.items[j])
                       : expr_set_find(&common, own.items[j]) != EXPR_ABSENT)
                expr_set_add(&kept, own.items[j], arena);
        common = kept;
    }
    return common;
}

// An AND or an OR like `call`, of one or more operands.
static const Expr *with_operands(const Expr *call, ExprList operands, Arena *arena) {
    if (operands.count == 1) return operands.items[0];
    Expr shape = *call;
    shape.argument_count = operands.count;
    return expr_with_arguments(&shape, operands.items, arena);
}

// (a AND b) OR (a AND c) is a AND (b OR c), and `a` may well be the key of a join.
static void add_factors(ExprList *factors, const Expr *test, Arena *arena) {
    ExprSet common = expr_is_call(test, "OR") ? common_conjuncts(test, arena) : (ExprSet){0};
    for (size_t i = 0; i < common.list.count; i++)
        ARENA_PUSH(arena, factors, common.list.items[i]);

    ExprList ways = {0};
    for (size_t i = 0; common.list.count > 0 && i < test->argument_count; i++) {
        ExprList own = {0}, rest = {0};
        conjuncts_add(&own, test->arguments[i], arena);
        for (size_t j = 0; j < own.count; j++)
            if (expr_set_find(&common, own.items[j]) == EXPR_ABSENT)
                ARENA_PUSH(arena, &rest, own.items[j]);
        if (rest.count == 0) return;
        ARENA_PUSH(arena, &ways, with_operands(test->arguments[i], rest, arena));
    }
    ARENA_PUSH(arena, factors, ways.count > 0 ? with_operands(test, ways, arena) : test);
}

void conditions_add(Conditions *conditions, const Expr *test, const PlanNode *owner, Arena *arena) {
    ExprList conjuncts = {0}, factors = {0};
    if (test) conjuncts_add(&conjuncts, test, arena);
    for (size_t i = 0; i < conjuncts.count; i++)
        add_factors(&factors, conjuncts.items[i], arena);
    for (size_t i = 0; i < factors.count; i++)
        ARENA_PUSH(arena, conditions, (Condition){factors.items[i], owner});
}

const Expr *conditions_join(const ExprBuilder *builder, const Condition *first, size_t count) {
    if (count <= 1) return count ? first->test : NULL;
    const Expr **tests = ARENA_ARRAY(builder->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        tests[i] = first[i].test;
    return expr_and(builder, tests, count);
}

const PlanNode *conditions_apply(const ExprBuilder *builder, const PlanNode *plan,
                                 Conditions conditions) {
    for (size_t start = 0, end = 0; start < conditions.count; start = end) {
        const Condition *first = &conditions.items[start];
        while (end < conditions.count && conditions.items[end].owner == first->owner)
            end++;
        plan = planner_filter_on_top(builder, plan, conditions_join(builder, first, end - start),
                                     NULL);
    }
    return plan;
}

static bool call_cannot_fail(const Expr *call) {
    static const char *const names[] = {"=",       "<>",      "<",          "<=",  ">",
                                        ">=",      "AND",     "OR",         "NOT", "IN",
                                        "BETWEEN", "IS NULL", "IS NOT NULL"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (expr_is_call(call, names[i])) return true;
    return false;
}

bool expr_cannot_fail(const Expr *expr) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!expr_cannot_fail(expr->arguments[i])) return false;
    return expr->kind != EXPR_CALL || call_cannot_fail(expr);
}

const Expr *expr_guarded(const ExprBuilder *builder, Guards *guards, const Expr *value) {
    ExprList tests = guards->tests;
    if (tests.count == 0 || guards->uses == GUARD_USES_MAX || expr_cannot_fail(value)) return value;
    guards->uses++;
    tests.items = arena_copy(builder->arena, tests.items, tests.count * sizeof *tests.items);
    const Expr *guard =
        tests.count == 1 ? tests.items[0] : expr_and(builder, tests.items, tests.count);
    if (!guard->deterministic) return value;
    const Expr *guarded =
        expr_call(builder, "CASE", (const Expr *[]){guard, value}, 2, value->span, &(Error){0});
    ASSERT(guarded);
    return guarded;
}

bool expr_is_key_equality(const Expr *test) {
    if (!expr_is_call(test, "=") && !expr_is_call(test, "IS NOT DISTINCT FROM")) return false;
    const Type *a = test->arguments[0]->type, *b = test->arguments[1]->type;
    return test->deterministic && a->kind == b->kind && a->scale == b->scale &&
           (!type_is_nested(a) || type_equal(a, b));
}

bool expr_reads_only(const Expr *expr, size_t first, size_t end) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!expr_reads_only(expr->arguments[i], first, end)) return false;
    return expr->kind != EXPR_COLUMN || (expr->index >= first && expr->index < end);
}

static bool is_null_with(const Expr *expr, size_t first, size_t end) {
    static const char *const strict[] = {
        "=", "<>", "<", "<=", ">",   ">=",   "+",    "-",
        "*", "/",  "%", "||", "NOT", "LIKE", "CAST", "TIMESTAMPADD"};
    if (expr->kind == EXPR_COLUMN) return expr->index >= first && expr->index < end;
    bool is_strict = expr->kind == EXPR_FIELD;
    for (size_t i = 0; i < COUNT_OF(strict); i++)
        is_strict |= expr_is_call(expr, strict[i]);
    for (size_t i = 0; is_strict && i < expr->argument_count; i++)
        if (is_null_with(expr->arguments[i], first, end)) return true;
    return expr_is_call(expr, "IN") && is_null_with(expr->arguments[0], first, end);
}

bool expr_rejects_nulls(const Expr *test, size_t first, size_t end) {
    bool needs_operands = expr_is_call(test, "BETWEEN") || expr_is_call(test, "IS NOT NULL");
    for (size_t i = 0; needs_operands && i < test->argument_count; i++)
        if (is_null_with(test->arguments[i], first, end)) return true;
    return is_null_with(test, first, end);
}

const Expr *expr_renumber(const Expr *expr, size_t (*map)(size_t index, const void *context),
                          const void *context, Arena *arena) {
    if (expr->kind == EXPR_CONSTANT) return expr;
    Expr *copy = arena_copy(arena, expr, sizeof *expr);
    if (expr->kind == EXPR_COLUMN) copy->index = (uint32_t)map(expr->index, context);
    const Expr **arguments = ARENA_ARRAY(arena, const Expr *, expr->argument_count);
    for (size_t i = 0; i < expr->argument_count; i++)
        arguments[i] = expr_renumber(expr->arguments[i], map, context, arena);
    copy->arguments = arguments;
    return copy;
}

static size_t shift(size_t index, const void *distance) {
    return index + (size_t) * (const ptrdiff_t *)distance;
}

const Expr *expr_shift(const Expr *expr, ptrdiff_t distance, Arena *arena) {
    return distance ? expr_renumber(expr, shift, &distance, arena) : expr;
}

static size_t key_column(size_t index, const void *aggregate) {
    return ((const PlanAggregate *)aggregate)->keys.items[index];
}

const Expr *expr_below_aggregate(const Expr *expr, const PlanAggregate *aggregate, Arena *arena) {
    return expr_renumber(expr, key_column, aggregate, arena);
}

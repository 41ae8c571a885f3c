// bind_join.c: plans a join, and merges the names that its sides bring into view.
#include "sql/optimizer.h"
#include "sql/subquery.h"

typedef struct Join {
    Binding *binding;
    const AstJoin *ast;
    Span span;
    Scope *scope; // The left side, and then the whole.
    Scope right;
    Correlation lateral; // What the right side reads of the left.
    Outputs merged;      // With USING or NATURAL, the join's columns.
    PlanJoin temporal;   // Its `as_of` and its columns of time.
} Join;

static bool bind_temporal(Join *join) {
    const AstExpr *time = join->ast->right->table.time;
    if (join->ast->kind != JOIN_INNER && join->ast->kind != JOIN_LEFT)
        return binding_fail(join->binding, join->span,
                            "a join with FOR SYSTEM_TIME AS OF must be an INNER or a LEFT one");
    return bind_as_of(join->binding, join->scope, time, join->right.plan, &join->temporal);
}

static bool bind_right(Join *join) {
    Binding *binding = join->binding;
    AstFrom *right = arena_copy(binding->arena, join->ast->right, sizeof *right);
    bool is_temporal = is_temporal_table(right);
    if (is_temporal) right->table.time = NULL;
    join->lateral = (Correlation){join->scope, binding->outer};
    if (right->kind == FROM_LATERAL || right->kind == FROM_UNNEST) binding->outer = &join->lateral;
    bool bound = binding_enter(binding, right->span) && bind_from(binding, right, &join->right);
    binding->depth--;
    binding->outer = join->lateral.outer;
    if (!bound || (is_temporal && !bind_temporal(join))) return false;

    ExprList values = join->lateral.values.list;
    for (size_t i = 0; i < values.count; i++)
        if (!binding_forbid(binding, values.items[i], PENDING_MANY_ROWS, "in FROM")) return false;
    if (values.count > 0 && (join->ast->kind == JOIN_RIGHT || join->ast->kind == JOIN_FULL))
        return binding_fail(binding, values.items[0]->span,
                            "the right side of a RIGHT or FULL join cannot read its left side");
    for (size_t i = 0; i < join->right.ranges.count; i++)
        join->right.ranges.items[i].first += plan_width(join->scope->plan);
    return true;
}

// The column that stands for both of a pair that USING equates.
static const Expr *merge_pair(const Join *join, const Expr *left, const Expr *right) {
    Binding *binding = join->binding;
    const Expr *either = BINDING_CALL(binding, left->span, "COALESCE", left, right);
    if (!either || join->ast->kind == JOIN_FULL) return either;
    const Expr *kept = join->ast->kind == JOIN_RIGHT ? right : left;
    if (type_equal(kept->type, either->type)) return kept;
    return expr_widen(&binding->builder, kept, either->type, binding->err);
}

static void add_unshared(Join *join, const Scope *side, const NameIndex *shared) {
    Outputs columns = {0};
    scope_expand(join->binding, side, join->span, &columns);
    for (size_t i = 0; i < columns.values.count; i++)
        if (name_index_find(shared, columns.fields.items[i].name) == NAME_ABSENT)
            outputs_add(join->binding, &join->merged, columns.values.items[i],
                        columns.fields.items[i].name);
}

static Identifiers names_in_common(const Join *join) {
    Outputs left = {0};
    scope_expand(join->binding, join->scope, join->span, &left);
    Identifiers names = {0};
    for (size_t i = 0; i < left.fields.count; i++)
        if (scope_has_column(&join->right, left.fields.items[i].name))
            ARENA_PUSH(join->binding->arena, &names,
                       (Identifier){left.fields.items[i].name, join->span});
    return names;
}

// Gives the condition. The shared columns come first, then the others of each side.
static const Expr *bind_using(Join *join) {
    Binding *binding = join->binding;
    Identifiers names = join->ast->natural ? names_in_common(join) : join->ast->shared;
    ExprList tests = {0};
    for (size_t i = 0; i < names.count; i++) {
        Identifier name = names.items[i];
        const Expr *left = scope_column(binding, join->scope, NULL, name.text, name.span);
        const Expr *right =
            left ? scope_column(binding, &join->right, NULL, name.text, name.span) : NULL;
        const Expr *test = BINDING_CALL(binding, name.span, "=", left, right);
        const Expr *value = left && right && test ? merge_pair(join, left, right) : NULL;
        if (!value) return NULL;
        ARENA_PUSH(binding->arena, &tests, test);
        outputs_add(binding, &join->merged, value, name.text);
    }

    const Type *row = bind_column_names(binding, outputs_row(binding, &join->merged), names);
    if (!row) return NULL;
    NameIndex shared = name_index_build(row, binding->arena);
    add_unshared(join, join->scope, &shared);
    add_unshared(join, &join->right, &shared);
    return binding_all(binding, tests, join->span);
}

static const Expr *bind_on(Binding *binding, const Scope *scope, const AstJoin *ast, Span span) {
    if (!ast->condition) return expr_boolean(&binding->builder, true, span);
    return binding_forbid(binding, bind_condition(binding, scope, ast->condition),
                          PENDING_MANY_ROWS, "in ON");
}

static const PlanNode *join_sides(const Join *join, const Expr *condition) {
    Subquery right = {join->right.plan, join->lateral.values.list, join->span};
    if (right.values.count > 0)
        return subquery_join(join->binding, join->scope->plan, &right, join->ast->kind, condition);
    PlanJoin made = join->temporal;
    made.kind = join->ast->kind;
    made.condition = condition;
    made.span = join->span;
    if (!condition || !join->scope->plan || !right.plan) return NULL;
    return binding_count(join->binding,
                         planner_join(&join->binding->builder, join->scope->plan, right.plan, made),
                         join->span);
}

// The columns that subqueries have added to the sides. Those of the left side need `room`.
typedef struct Answers {
    Arena *arena;
    const ExprSet *subqueries;
    const Expr **results;
    size_t left_width, room;
} Answers;

static const Expr *read_answers(const Expr *expr, void *context) {
    const Answers *answers = context;
    if (pending_is(expr, PENDING_SUBQUERY))
        return answers->results[expr_set_find(answers->subqueries, expr)];
    if (expr->kind != EXPR_COLUMN) return expr;
    return expr_make_room(expr, answers->left_width, answers->room, answers->arena);
}

// The ON of an outer join must be known before the join, so each subquery in it is joined to the
// side that it reads.
static const PlanNode *join_on_subqueries(const Join *join, const Expr *condition) {
    Binding *binding = join->binding;
    Arena *arena = binding->arena;
    const PlanNode *left = join->scope->plan, *right = join->right.plan;
    size_t left_width = plan_width(left), right_width = plan_width(right);
    ExprSet found = {0};
    pending_collect(condition, PENDING_SUBQUERY, &found, arena);
    const Expr **results = ARENA_ARRAY(arena, const Expr *, found.list.count);
    for (size_t i = 0; left && i < found.list.count; i++) {
        if (!expr_reads_only(found.list.items[i], 0, left_width)) continue;
        results[i] = found.list.items[i];
        left = plan_subqueries(binding, left, (ExprList){&results[i], 1});
    }
    if (!left) return NULL;

    size_t right_first = plan_width(left);
    for (size_t i = 0; i < found.list.count; i++) {
        const Expr *subquery = found.list.items[i];
        if (results[i]) continue;
        if (join->temporal.as_of) {
            binding_refuse(binding, subquery->span,
                           "a subquery that reads the right side, in the ON of a temporal join,");
            return NULL;
        }
        if (!expr_reads_only(subquery, left_width, SIZE_MAX) || join->lateral.values.list.count) {
            binding_refuse(binding, subquery->span,
                           "a subquery that reads both sides, in the ON of an outer join,");
            return NULL;
        }
        results[i] = expr_shift(subquery, -(ptrdiff_t)left_width, arena);
        right = plan_subqueries(binding, right, (ExprList){&results[i], 1});
        if (!right) return NULL;
        results[i] = expr_shift(results[i], (ptrdiff_t)right_first, arena);
    }

    Answers answers = {arena, &found, results, left_width, right_first - left_width};
    Join wider = *join;
    wider.scope = &(Scope){left};
    wider.right.plan = right;
    const PlanNode *joined =
        join_sides(&wider, expr_rewrite(condition, read_answers, &answers, arena));
    if (!joined || !join_gives_right(join->ast->kind)) return joined;

    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, joined, 0, left_width);
    outputs_add_columns(binding, &outputs, joined, right_first, right_first + right_width);
    return outputs_project(binding, &outputs, joined);
}

static const PlanNode *plan_join(const Join *join, const Expr *condition) {
    Binding *binding = join->binding;
    if (!pending_find(condition, PENDING_SUBQUERY)) return join_sides(join, condition);
    if (join->ast->kind != JOIN_INNER) return join_on_subqueries(join, condition);
    const PlanNode *pairs = join_sides(join, expr_boolean(&binding->builder, true, join->span));
    return pairs ? plan_filter(binding, pairs, condition) : NULL;
}

const PlanNode *plan_join_on(Binding *binding, const PlanNode *left, const PlanNode *right,
                             JoinKind kind, const Expr *condition, Span span) {
    return plan_join(&(Join){binding, &(AstJoin){.kind = kind}, span, &(Scope){left}, {right}},
                     condition);
}

static bool bind_pair(Join *join) {
    Binding *binding = join->binding;
    Scope *scope = join->scope;
    bool shares = join->ast->natural || join->ast->shared.count > 0;
    const Expr *condition = shares ? bind_using(join) : NULL;
    if (shares && !condition) return false;

    size_t left_ranges = scope->ranges.count;
    for (size_t i = 0; i < join->right.ranges.count; i++)
        if (!scope_add_range(binding, scope, join->right.ranges.items[i])) return false;
    if (!shares) condition = bind_on(binding, scope, join->ast, join->span);
    if (!condition) return false;
    scope->plan = plan_join(join, condition);

    if (!join_gives_right(join->ast->kind)) {
        scope->ranges.count = left_ranges;
    } else if (shares) {
        for (size_t i = 0; i < scope->ranges.count; i++)
            scope->ranges.items[i].needs_qualifier = true;
        scope_add(binding, scope, (ObjectName){0}, outputs_row(binding, &join->merged), 0);
        scope->ranges.items[scope->ranges.count - 1].values = join->merged.values.items;
    }
    return scope->plan != NULL;
}

// Whether the join is UNNEST in a form that works a row at a time.
static bool is_plain_unnest(const AstJoin *ast) {
    if (ast->right->kind != FROM_UNNEST || ast->natural || ast->shared.count > 0) return false;
    bool unconditional = !ast->condition || ast->condition->kind == AST_TRUE;
    return ast->kind == JOIN_INNER || (ast->kind == JOIN_LEFT && unconditional);
}

bool bind_join(Binding *binding, const AstFrom *from, Scope *scope) {
    const AstJoin *ast = &from->join;
    if (!binding_enter(binding, from->span) || !bind_from(binding, ast->left, scope)) return false;
    binding->depth--;

    if (is_plain_unnest(ast)) {
        if (!bind_unnest(binding, ast->right, ast->kind == JOIN_LEFT, scope)) return false;
        if (!ast->condition || ast->condition->kind == AST_TRUE) return true;
        const Expr *condition = bind_on(binding, scope, ast, from->span);
        scope->plan = condition ? plan_filter(binding, scope->plan, condition) : NULL;
        return scope->plan != NULL;
    }
    Join *join = ARENA_NEW(binding->arena, Join);
    join->binding = binding;
    join->ast = ast;
    join->span = from->span;
    join->scope = scope;
    return bind_right(join) && bind_pair(join);
}

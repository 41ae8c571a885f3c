// bind_select.c: plans one SELECT. Every clause is bound over the columns of FROM. The plan is then
// built in SQL's order, and each step rewrites the expressions that come after it.
#include "base/number.h"
#include "sql/aggregation.h"
#include "sql/bind_hints.h"
#include "sql/subquery.h"

typedef struct Select {
    Binding *binding;
    const AstSelect *ast;
    Span span;
    Scope scope;
    Selection selection;
    Grouping grouping;
    Outputs outputs;
    // The result's columns, the other terms of ORDER BY, then QUALIFY and HAVING if there are any.
    ExprList values;
    ExprList after_distinct; // With DISTINCT, those other terms. They read the result's columns.
    PlanSort sort;
} Select;

const char *name_by_position(Binding *binding, size_t position) {
    return arena_printf(binding->arena, "EXPR$%zu", position);
}

static bool expand_star(Binding *binding, const Scope *scope, const AstExpr *star,
                        Outputs *outputs) {
    if (star->arguments.count == 0) {
        if (scope->ranges.count == 0) return binding_fail(binding, star->span, "* needs a FROM");
        scope_expand(binding, scope, star->span, outputs);
        return binding_grow(binding, 0, star->span);
    }

    const AstExpr *owner = star->arguments.items[0];
    const Range *range = scope_find_range(scope, owner);
    if (range) {
        range_expand(binding, range, star->span, outputs);
        return binding_grow(binding, 0, star->span);
    }
    if (owner->kind == AST_NAME && !scope_has_column(scope, owner->text) &&
        !scope_find_outer(binding, scope, owner))
        return binding_fail(binding, owner->span, "no table in FROM is named \"%s\"", owner->text);

    size_t size_before = binding->size;
    const Expr *row = bind_value(binding, scope, owner);
    if (!row) return false;
    if (row->type->kind != TYPE_ROW)
        return binding_fail(binding, star->span, ".* needs a table or a ROW, and this is %s",
                            type_sql(row->type, binding->arena));
    for (uint32_t i = 0; i < row->type->field_count; i++)
        outputs_add(binding, outputs, expr_field_at(&binding->builder, row, i, star->span),
                    row->type->fields[i].name);
    return binding_grow(binding, row->type->field_count * (binding->size - size_before),
                        star->span);
}

static bool bind_item(Select *select, const SelectItem *item) {
    Binding *binding = select->binding;
    const AstExpr *ast = item->value;
    if (ast->kind == AST_STAR) return expand_star(binding, &select->scope, ast, &select->outputs);

    const Expr *value = bind_value(binding, &select->scope, ast);
    if (!value) return false;
    const char *name = item->alias.text;
    if (!name && (ast->kind == AST_NAME || ast->kind == AST_FIELD)) name = ast->text;
    if (!name) name = name_by_position(binding, select->outputs.values.count);
    outputs_add(binding, &select->outputs, value, name);
    return true;
}

static bool bind_items(Select *select) {
    Binding *binding = select->binding;
    for (size_t i = 0; i < select->ast->items.count; i++)
        if (!bind_item(select, &select->ast->items.items[i])) return false;
    select->selection.values = select->outputs.values;
    select->selection.names =
        name_index_build(outputs_row(binding, &select->outputs), binding->arena);
    for (size_t i = 0; i < select->outputs.values.count; i++)
        ARENA_PUSH(binding->arena, &select->values, select->outputs.values.items[i]);
    return true;
}

const Expr *bind_term(Binding *binding, const Scope *scope, const AstExpr *ast) {
    int64_t position;
    if (ast->kind != AST_NUMBER || !int64_parse(bytes_of(ast->text), &position))
        return bind_value(binding, scope, ast);
    const ExprList *values = &scope->selection->values;
    if (position < 1 || (uint64_t)position > values->count) {
        binding_fail(binding, ast->span, "there is no column %s: the query gives %zu", ast->text,
                     values->count);
        return NULL;
    }
    const Expr *value = values->items[position - 1];
    return binding_grow(binding, value->size, ast->span) ? value : NULL;
}

static bool bind_grouping(Select *select) {
    Binding *binding = select->binding;
    select->scope.aliases = ALIASES_LAST;
    if (!bind_group_by(binding, &select->scope, select->ast->group_by, &select->grouping))
        return false;
    select->selection.aggregates |= select->ast->group_by.count > 0 || select->ast->having;
    if (!select->selection.aggregates) return true;

    bool *grouped = ARENA_ARRAY(binding->arena, bool, plan_width(select->scope.plan));
    for (size_t i = 0; i < select->grouping.keys.list.count; i++)
        expr_mark_columns(select->grouping.keys.list.items[i], grouped);
    select->selection.grouped = grouped;
    return true;
}

// The result's columns, each under the first position that it has.
typedef struct Results {
    Binding *binding;
    ExprSet values;
    ExprList columns;
} Results;

static const Expr *read_results(const Expr *expr, void *context) {
    Results *results = context;
    size_t found = expr_set_find(&results->values, expr);
    if (found != EXPR_ABSENT) return results->columns.items[found];
    if (expr->kind != EXPR_COLUMN && !pending_is(expr, PENDING_MANY_ROWS | PENDING_SUBQUERY))
        return expr;
    binding_fail(results->binding, expr->span,
                 "with SELECT DISTINCT, ORDER BY can use only what is selected");
    return NULL;
}

static bool bind_order(Select *select) {
    Binding *binding = select->binding;
    const SortItems *items = &select->ast->ordering.keys;
    const Outputs *outputs = &select->outputs;
    Results results = {binding};
    for (size_t i = 0; items->count > 0 && i < outputs->values.count; i++) {
        const Expr *value = outputs->values.items[i];
        if (expr_set_add(&results.values, value, binding->arena) == results.columns.count)
            ARENA_PUSH(binding->arena, &results.columns,
                       binding_column(binding, i, &outputs->fields.items[i], value->span));
    }

    select->scope.aliases = ALIASES_FIRST;
    for (size_t i = 0; i < items->count; i++) {
        const Expr *term = bind_term(binding, &select->scope, items->items[i].value);
        if (!term) return false;
        size_t found = expr_set_find(&results.values, term);
        size_t column = select->values.count + select->after_distinct.count;
        if (found < results.columns.count) {
            column = results.columns.items[found]->index;
        } else if (select->ast->distinct) {
            term = expr_rewrite(term, read_results, &results, binding->arena);
            if (!term) return false;
            ARENA_PUSH(binding->arena, &select->after_distinct, term);
        } else {
            ARENA_PUSH(binding->arena, &select->values, term);
        }
        SortKey key = {(uint32_t)column, items->items[i].descending, items->items[i].nulls_first};
        ARENA_PUSH(binding->arena, &select->sort.keys, key);
    }
    return true;
}

static bool bind_row_count(Binding *binding, const AstExpr *ast, int64_t *count) {
    return !ast || int64_parse(bytes_of(ast->text), count) ||
           binding_fail(binding, ast->span, "a number of rows must be whole, and fit a BIGINT");
}

static bool bind_limits(Select *select) {
    PlanSort *sort = &select->sort;
    const Ordering *ordering = &select->ast->ordering;
    const AstExpr *first = ordering->limit ? ordering->limit : ordering->offset;
    if (ordering->keys.count > 0) first = ordering->keys.items[0].value;
    if (first) sort->span = first->span;
    sort->limit = LIMIT_NONE;
    if (!bind_row_count(select->binding, ordering->limit, &sort->limit) ||
        !bind_row_count(select->binding, ordering->offset, &sort->offset))
        return false;
    if (sort->limit > INT64_MAX - sort->offset) sort->limit = LIMIT_NONE;
    return true;
}

static bool bind_late_condition(Select *select, const AstExpr *ast, unsigned forbidden) {
    if (!ast) return true;
    Binding *binding = select->binding;
    select->scope.aliases = ALIASES_UNLESS_GROUPED;
    const Expr *condition = bind_condition(binding, &select->scope, ast);
    if (!binding_forbid(binding, condition, forbidden, "in HAVING")) return false;
    ARENA_PUSH(binding->arena, &select->values, condition);
    return true;
}

static const PlanNode *plan_where(Select *select) {
    Binding *binding = select->binding;
    if (!select->ast->where) return select->scope.plan;
    select->scope.aliases = ALIASES_UNSEEN;
    const Expr *condition = bind_condition(binding, &select->scope, select->ast->where);
    if (!binding_forbid(binding, condition, PENDING_MANY_ROWS, "in WHERE")) return NULL;
    return plan_filter(binding, select->scope.plan, condition);
}

// Applies HAVING or QUALIFY, which is the last of the values.
static const PlanNode *plan_late_condition(Select *select, const PlanNode *plan) {
    return plan_filter(select->binding, plan, select->values.items[--select->values.count]);
}

// Merging can make the expressions of a SELECT larger than they were written.
static size_t merged_size(const PlanNode *project, bool filtered) {
    const PlanNode *input = project->inputs[0];
    size_t size = filtered && input->kind == PLAN_FILTER ? input->predicate->size : 0;
    for (size_t i = 0; i < plan_width(project); i++)
        size += project->expressions[i]->size - 1;
    return size;
}

static const PlanNode *plan_values(Select *select, const PlanNode *plan) {
    Binding *binding = select->binding;
    plan = plan_subqueries(binding, plan, select->values);
    if (!plan) return NULL;
    Outputs outputs = {0};
    for (size_t i = 0; i < select->values.count; i++) {
        bool shown = i < select->outputs.fields.count;
        outputs_add(binding, &outputs, select->values.items[i],
                    shown ? select->outputs.fields.items[i].name : NULL);
    }
    plan = outputs_project(binding, &outputs, plan);
    size_t size = merged_size(plan, select->ast->where != NULL);
    return binding_grow(binding, size, select->span) ? plan : NULL;
}

static const PlanNode *plan_order(Select *select, const PlanNode *plan) {
    Binding *binding = select->binding;
    size_t width = select->outputs.values.count;
    if (select->after_distinct.count > 0) {
        Outputs outputs = {0};
        outputs_add_columns(binding, &outputs, plan, 0, width);
        for (size_t i = 0; i < select->after_distinct.count; i++)
            outputs_add(binding, &outputs, select->after_distinct.items[i], NULL);
        plan = outputs_project(binding, &outputs, plan);
    }
    if (select->sort.keys.count > 0 || !plan_keeps_all(&select->sort))
        plan = planner_sort(&binding->builder, plan, select->sort);
    if (plan_width(plan) == width) return plan;

    Outputs shown = {0};
    outputs_add_columns(binding, &shown, plan, 0, width);
    return outputs_project(binding, &shown, plan);
}

const PlanNode *bind_single_row(Binding *binding, Span span) {
    const Expr *cell = expr_boolean(&binding->builder, true, span);
    return planner_values(&binding->builder,
                          type_row(binding->arena, &(Field){"present", cell->type}, 1),
                          arena_copy(binding->arena, &cell, sizeof cell), 1);
}

static const PlanNode *plan_select(Select *select) {
    Binding *binding = select->binding;
    const AstSelect *ast = select->ast;
    select->scope.selection = &select->selection;
    if (!bind_window_clause(binding, &select->scope, &ast->windows) || !bind_items(select))
        return NULL;
    const PlanNode *plan = plan_where(select);
    if (!plan || !bind_grouping(select) || !bind_order(select) || !bind_limits(select) ||
        !bind_late_condition(select, ast->qualify, 0) ||
        !bind_late_condition(select, ast->having, PENDING_WINDOW))
        return NULL;

    if (select->selection.aggregates)
        plan = plan_grouping(binding, plan, &select->grouping, select->values, select->span);
    if (select->selection.aggregates) plan = hint_aggregate(binding, ast, plan);
    if (plan && ast->having) plan = plan_late_condition(select, plan);
    if (plan) plan = plan_windows(binding, plan, select->values);
    if (plan && ast->qualify) plan = plan_late_condition(select, plan);
    if (plan) plan = plan_values(select, plan);
    if (ast->distinct) plan = hint_aggregate(binding, ast, binding_distinct(binding, plan));
    return plan ? plan_order(select, plan) : NULL;
}

const PlanNode *bind_select(Binding *binding, const AstQuery *query) {
    Select *select = ARENA_NEW(binding->arena, Select);
    select->binding = binding;
    select->ast = &query->select;
    select->span = query->span;
    if (!query->select.from) {
        select->scope.plan = bind_single_row(binding, query->span);
    } else if (!bind_from(binding, query->select.from, &select->scope)) {
        return NULL;
    }
    select->scope.plan = hint_joins(binding, select->ast, select->scope.plan);
    return select->scope.plan ? plan_select(select) : NULL;
}

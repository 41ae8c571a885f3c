// bind_expr.c: turns the syntax of an expression into a typed Expr.
#include "base/text.h"
#include "expr/aggregate.h"
#include "sql/aggregation.h"
#include "sql/subquery.h"

#include <ctype.h>
#include <strings.h>

static bool is_among(const char *word, const char *const *words) {
    for (; *words; words++)
        if (strcasecmp(word, *words) == 0) return true;
    return false;
}

// Each subquery on the way in from `owner` takes the value as a parameter.
static const Expr *bind_outer(Binding *binding, const Correlation *owner, const AstExpr *ast) {
    Correlation *around = binding->outer;
    binding->outer = around->outer;
    const Expr *value =
        around == owner ? bind_value(binding, owner->scope, ast) : bind_outer(binding, owner, ast);
    binding->outer = around;
    if (!value || !binding_grow(binding, 1, ast->span)) return NULL;
    return correlation_parameter(binding, around, value);
}

static const Expr *bind_name(Binding *binding, const Scope *scope, const AstExpr *ast) {
    static const char *const clocks[] = {"CURRENT_DATE", "CURRENT_TIME",   "CURRENT_TIMESTAMP",
                                         "LOCALTIME",    "LOCALTIMESTAMP", NULL};
    Span span = ast->span;
    bool quoted = memchr(span.script->text.data + span.start, '`', span.end - span.start) != NULL;
    const Correlation *owner = scope_find_outer(binding, scope, ast);
    bool is_pi = strcasecmp(ast->text, "PI") == 0 && !owner && !scope_has_name(scope, ast->text);
    if (!quoted && (is_pi || is_among(ast->text, clocks)))
        return expr_call(&binding->builder, ast->text, NULL, 0, span, binding->err);
    return owner ? bind_outer(binding, owner, ast) : scope_name(binding, scope, ast->text, span);
}

// In a.b, a table named `a` that has a column `b` wins over a ROW named `a`.
static const Expr *bind_field(Binding *binding, const Scope *scope, const AstExpr *ast) {
    const Correlation *around = scope_find_outer(binding, scope, ast);
    if (around) return bind_outer(binding, around, ast);

    const AstExpr *owner = ast->arguments.items[0];
    bool names_column = owner->kind == AST_NAME && scope_has_name(scope, owner->text);
    const Range *range = scope_find_range(scope, owner);
    if (range && (!names_column || name_index_find(&range->columns, ast->text) != NAME_ABSENT))
        return scope_column(binding, scope, range, ast->text, ast->span);

    if (owner->kind == AST_NAME && !names_column && scope_has_column(scope, ast->text)) {
        binding_fail(binding, owner->span, "no table in FROM is named \"%s\"", owner->text);
        error_fill_hint(binding->err, "A table that has an alias goes by that alone.");
        return NULL;
    }
    const Expr *row = bind_value(binding, scope, owner);
    return row ? expr_field(&binding->builder, row, ast->text, ast->span, binding->err) : NULL;
}

// Whether all the rows of `plan` come from tables with a watermark of the kind of `time`.
static bool has_watermark(const PlanNode *plan, const Type *time) {
    if (!plan || plan->kind == PLAN_VALUES) return false;
    if (plan->kind == PLAN_SCAN)
        return plan->source->watermark && plan->source->watermark->type->kind == time->kind;
    for (size_t i = 0; i < plan->input_count; i++)
        if (!has_watermark(plan->inputs[i], time)) return false;
    return true;
}

static bool check_event_time(Binding *binding, const Scope *scope, const Expr *time) {
    if (binding->binder->settings.batch)
        return binding_fail(binding, time->span, "a batch query has no watermark");
    if (time->kind == EXPR_COLUMN && has_watermark(scope->plan, time->type)) return true;
    binding_fail(binding, time->span, "CURRENT_WATERMARK needs an event-time column");
    return error_hint(binding->err, "Declare one in the table, with WATERMARK FOR column AS ...");
}

static const Expr *report_unknown(Binding *binding, const AstExpr *call) {
    binding_fail(binding, call->span, "unknown function %s", call->text);
    Suggestion nearest = {.word = call->text};
    for (size_t i = 0; aggregate_name(i); i++)
        suggestion_offer(&nearest, aggregate_name(i));
    for (size_t i = 0; expr_function_name(i); i++)
        suggestion_offer(&nearest, expr_function_name(i));
    if (nearest.best) error_fill_hint(binding->err, "Did you mean %s?", nearest.best);
    return NULL;
}

static const Expr *bind_call(Binding *binding, const Scope *scope, const AstExpr *ast) {
    if (strcasecmp(ast->text, "SOURCE_WATERMARK") == 0) {
        binding_refuse(binding, ast->span, "the watermark function SOURCE_WATERMARK");
        return NULL;
    }
    if (is_group_window_name(ast->text)) return bind_group_window_call(binding, scope, ast);
    if (!is_aggregate_name(ast->text) && !expr_function_exists(ast->text))
        return report_unknown(binding, ast);
    if (is_aggregate_call(ast)) return bind_aggregate(binding, scope, ast);

    ExprList arguments = {0};
    if (!bind_values(binding, scope, ast->arguments, &arguments)) return NULL;
    if (arguments.count == 1 && strcasecmp(ast->text, "CURRENT_WATERMARK") == 0 &&
        !check_event_time(binding, scope, arguments.items[0]))
        return NULL;
    return binding_call(binding, ast->span, ast->text, arguments.items, arguments.count);
}

static const Expr *bind_cast(Binding *binding, const Scope *scope, const AstExpr *ast) {
    const Expr *value = bind_value(binding, scope, ast->arguments.items[0]);
    if (!value) return NULL;
    if (ast->kind == AST_TRY_CAST)
        return expr_try_cast(&binding->builder, value, ast->type, ast->span, binding->err);
    return expr_cast(&binding->builder, value, ast->type, ast->span, binding->err);
}

static const Expr *bind_binary(Binding *binding, const AstExpr *ast) {
    size_t length = (strlen(ast->text) + 1) / 2;
    char *bytes = arena_allocate(binding->arena, length);
    for (size_t i = 0; i < length; i++) {
        char pair[] = {ast->text[2 * i], ast->text[2 * i + 1], '\0'};
        if (!isxdigit((unsigned char)pair[0]) || !isxdigit((unsigned char)pair[1])) {
            binding_fail(binding, ast->span, "X'...' must hold pairs of hexadecimal digits");
            return NULL;
        }
        bytes[i] = (char)strtol(pair, NULL, 16);
    }
    return expr_constant(&binding->builder, type_of(TYPE_BINARY), (Value){.bytes = {bytes, length}},
                         ast->span);
}

static const Expr *bind_by_kind(Binding *binding, const Scope *scope, const AstExpr *ast) {
    const ExprBuilder *builder = &binding->builder;
    Span span = ast->span;
    Error *err = binding->err;
    switch (ast->kind) {
    case AST_NAME: return bind_name(binding, scope, ast);
    case AST_FIELD: return bind_field(binding, scope, ast);
    case AST_STAR: binding_fail(binding, span, "* cannot stand here"); return NULL;
    case AST_CALL: return bind_call(binding, scope, ast);
    case AST_CAST:
    case AST_TRY_CAST: return bind_cast(binding, scope, ast);
    case AST_SCALAR:
    case AST_EXISTS:
    case AST_ALL:
    case AST_ANY: return bind_subquery_value(binding, scope, ast);
    case AST_NULL: return expr_null(builder, ast->type, span);
    case AST_TRUE:
    case AST_FALSE: return expr_boolean(builder, ast->kind == AST_TRUE, span);
    case AST_NUMBER: return expr_number(builder, bytes_of(ast->text), span, err);
    case AST_STRING: return expr_string(builder, bytes_of(ast->text), span);
    case AST_BINARY: return bind_binary(binding, ast);
    case AST_TEMPORAL:
        return expr_temporal(builder, ast->type->kind, bytes_of(ast->text), span, err);
    case AST_INTERVAL:
        return expr_interval(builder, bytes_of(ast->text), ast->unit, ast->last_unit, span, err);
    }
    UNREACHABLE();
}

const Expr *bind_value(Binding *binding, const Scope *scope, const AstExpr *ast) {
    if (!binding_enter(binding, ast->span) || !binding_grow(binding, 1, ast->span)) return NULL;
    const Expr *bound = bind_by_kind(binding, scope, ast);
    binding->depth--;
    return bound;
}

bool bind_values(Binding *binding, const Scope *scope, AstExprs asts, ExprList *values) {
    for (size_t i = 0; i < asts.count; i++) {
        const Expr *value = bind_value(binding, scope, asts.items[i]);
        if (!value) return false;
        ARENA_PUSH(binding->arena, values, value);
    }
    return true;
}

const Expr *binding_forbid(Binding *binding, const Expr *value, unsigned kinds, const char *place) {
    const Expr *found = value ? pending_find(value, kinds) : NULL;
    if (!found) return value;
    bool is_window = pending_is(found, PENDING_WINDOW);
    if (pending_is(found, PENDING_SUBQUERY)) {
        binding_fail(binding, found->span, "a subquery cannot stand %s", place);
        return NULL;
    }
    if (pending_is(found, PENDING_BOUND)) {
        binding_fail(binding, found->span, "a window's start or end cannot stand %s", place);
    } else {
        binding_fail(binding, found->span, "the %s function %s cannot stand %s",
                     is_window ? "window" : "aggregate", found->name, place);
    }
    bool filters = strcmp(place, "in WHERE") == 0 || strcmp(place, "in HAVING") == 0;
    if (filters) {
        error_fill_hint(binding->err, "Test it in %s.", is_window ? "QUALIFY" : "HAVING");
    } else {
        error_fill_hint(binding->err, "Compute it in a subquery in FROM, and use that column.");
    }
    return NULL;
}

const Expr *bind_expression(Binding *binding, const Scope *scope, const AstExpr *ast) {
    Correlation *outer = binding->outer;
    CommonScope *common = binding->common;
    binding->outer = NULL;
    binding->common = NULL;
    const Expr *value = bind_value(binding, scope, ast);
    binding->outer = outer;
    binding->common = common;
    return binding_forbid(binding, value, PENDING_MANY_ROWS | PENDING_SUBQUERY, "here");
}

const Expr *bind_condition(Binding *binding, const Scope *scope, const AstExpr *ast) {
    const Expr *condition = bind_value(binding, scope, ast);
    if (!condition || condition->type->kind == TYPE_BOOLEAN) return condition;
    if (condition->type->kind == TYPE_NULL)
        return expr_null(&binding->builder, type_of(TYPE_BOOLEAN), ast->span);
    binding_fail(binding, ast->span, "a condition must be BOOLEAN, and this is %s",
                 type_sql(condition->type, binding->arena));
    return NULL;
}

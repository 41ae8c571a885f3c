// bind_match_values.c: binds the expressions of MEASURES and DEFINE. Whatever one reads from the
// match's rows becomes a MatchValue, and a name for that takes its place in a copy of the syntax.
// As in Flink, FIRST and LAST apply to each column inside them.
#include "sql/matching.h"

#include "base/limits.h"
#include "base/number.h"
#include "expr/aggregate.h"
#include "sql/aggregation.h"

#include <inttypes.h>
#include <strings.h>

typedef struct Reading {
    Matching *matching;
    Binding *binding;
    uint32_t defined; // Or MATCH_ALL_VARIABLES, in a measure.
    MatchValues *values;
} Reading;

// The FIRST, LAST, PREV or aggregate that an expression stands in.
typedef struct Navigation {
    const AstExpr *call;
    MatchValue value;
    bool has_variable;
} Navigation;

static const AstExpr *rewrite(Reading *reading, const AstExpr *ast, Navigation *around);

static bool is_same_value(const MatchValue *a, const MatchValue *b) {
    return a->kind == b->kind && a->kind != MATCH_AGGREGATE && a->variable == b->variable &&
           a->column == b->column && a->offset == b->offset;
}

static const AstExpr *add_value(Reading *reading, MatchValue value, Field field, Span span) {
    Binding *binding = reading->binding;
    MatchValues *values = reading->values;
    size_t at = 0;
    while (at < values->list.count && !is_same_value(&values->list.items[at], &value))
        at++;
    if (at == MATCH_TERMS_MAX) {
        binding_fail(binding, span, "MEASURES, or one condition, reads more than %d values",
                     MATCH_TERMS_MAX);
        return NULL;
    }
    if (at == values->list.count) {
        ARENA_PUSH(binding->arena, &values->list, value);
        Field *fields = ARENA_ARRAY(binding->arena, Field, at + 1);
        for (size_t i = 0; i <= at; i++)
            fields[i] = i < at ? values->row->fields[i] : field;
        values->row =
            type_new(binding->arena, (Type){TYPE_ROW, .fields = fields, .field_count = at + 1});
        if (!binding_grow(binding, at, span)) return NULL;
    }
    AstExpr name = {AST_NAME, .span = span, .text = values->row->fields[at].name};
    return arena_copy(binding->arena, &name, sizeof name);
}

static const char *value_name(const Reading *reading, const MatchValue *value, const char *column) {
    Arena *arena = reading->binding->arena;
    if (value->variable != MATCH_ALL_VARIABLES)
        column =
            arena_printf(arena, "%s.%s",
                         reading->matching->match->variables.items[value->variable].name, column);
    const char *offset = value->offset ? arena_printf(arena, ", %" PRIu64, value->offset) : "";
    return arena_printf(arena, "%s(%s%s)", value->kind == MATCH_FIRST ? "FIRST" : "LAST", column,
                        offset);
}

// `name` is a column of the input, or something like CURRENT_DATE.
static const AstExpr *read_column(Reading *reading, const AstExpr *name, uint32_t variable,
                                  Navigation *around) {
    const Expr *column = bind_expression(reading->binding, &reading->matching->input, name);
    if (!column) return NULL;
    if (column->kind != EXPR_COLUMN) return name;

    Navigation alone = {.value.kind = MATCH_LAST};
    if (!around) around = &alone;
    if (around->has_variable && around->value.variable != variable) {
        binding_fail(reading->binding, around->call->span,
                     "the columns in %s must all be of one variable", around->call->text);
        return NULL;
    }
    around->has_variable = true;
    around->value.variable = variable;
    if (around->value.kind == MATCH_AGGREGATE) return name;

    MatchValue value = around->value;
    value.column = matching_column(reading->matching, column);
    return add_value(reading, value, (Field){value_name(reading, &value, name->text), column->type},
                     name->span);
}

static const AstExpr *rewrite_arguments(Reading *reading, const AstExpr *ast, Navigation *around) {
    AstExpr *copy = arena_copy(reading->binding->arena, ast, sizeof *ast);
    copy->arguments = (AstExprs){0};
    for (size_t i = 0; i < ast->arguments.count; i++) {
        const AstExpr *argument = rewrite(reading, ast->arguments.items[i], around);
        if (!argument) return NULL;
        ARENA_PUSH(reading->binding->arena, &copy->arguments, argument);
    }
    return copy;
}

static const AstExpr *rewrite_field(Reading *reading, const AstExpr *ast, Navigation *around) {
    const AstExpr *owner = ast->arguments.items[0];
    if (owner->kind != AST_NAME) return rewrite_arguments(reading, ast, around);
    uint32_t variable;
    if (matching_find_variable(reading->matching, owner->text, &variable)) {
        AstExpr name = {AST_NAME, .span = ast->span, .text = ast->text};
        return read_column(reading, arena_copy(reading->binding->arena, &name, sizeof name),
                           variable, around);
    }
    if (scope_has_column(&reading->matching->input, owner->text))
        return rewrite_arguments(reading, ast, around);
    binding_fail(reading->binding, owner->span, "PATTERN has no variable \"%s\"", owner->text);
    return NULL;
}

static bool read_offset(Binding *binding, const AstExpr *call, uint64_t *offset) {
    size_t count = call->arguments.count;
    int64_t number = (int64_t)*offset;
    const AstExpr *written = count == 2 ? call->arguments.items[1] : NULL;
    bool is_whole = written && written->kind == AST_NUMBER &&
                    int64_parse(bytes_of(written->text), &number) && number >= 0;
    *offset = (uint64_t)number;
    return ((count == 1 || is_whole) && !ast_has_clauses(call)) ||
           binding_fail(binding, call->span, "%s takes a value, and perhaps a number of rows",
                        call->text);
}

// Flink reads PREV as LAST with an offset, but not for the variable that is being defined.
static const AstExpr *rewrite_navigation(Reading *reading, const AstExpr *call) {
    Binding *binding = reading->binding;
    bool is_prev = strcasecmp(call->text, "PREV") == 0;
    bool is_first = strcasecmp(call->text, "FIRST") == 0;
    Navigation inside = {call, {is_first ? MATCH_FIRST : MATCH_LAST, .offset = is_prev}};
    if (!read_offset(binding, call, &inside.value.offset)) return NULL;
    const AstExpr *value = rewrite(reading, call->arguments.items[0], &inside);
    if (!value) return NULL;
    if (!inside.has_variable) {
        binding_fail(binding, call->span, "%s needs a column", call->text);
        return NULL;
    }

    bool in_measure = reading->defined == MATCH_ALL_VARIABLES;
    bool looks_outside = inside.value.variable == reading->defined && inside.value.offset > 0;
    if (!is_prev || !(in_measure || looks_outside)) return value;
    binding_refuse(binding, call->span,
                   in_measure ? "PREV in MEASURES" : "PREV of the variable that is being defined");
    error_fill_hint(binding->err, "LAST(A.x, 1) is the row of A before its last, and LAST(x, 1) "
                                  "is the row of the match before its last.");
    return NULL;
}

static const Expr *move_column(const Expr *expr, void *context) {
    Matching *matching = context;
    if (expr->kind != EXPR_COLUMN) return expr;
    return binding_column(matching->binding, matching_column(matching, expr),
                          &(Field){expr->name, expr->type}, expr->span);
}

static const AstExpr *rewrite_aggregate(Reading *reading, const AstExpr *call) {
    Binding *binding = reading->binding;
    if (ast_has_clauses(call) || aggregate_use(call->text) != AGGREGATE_ANY) {
        binding_refuse(binding, call->span,
                       call->distinct ? "DISTINCT in MATCH_RECOGNIZE"
                                      : "this kind of call in MATCH_RECOGNIZE");
        return NULL;
    }
    Navigation inside = {call, {MATCH_AGGREGATE, MATCH_ALL_VARIABLES}};
    const AstExpr *plain = rewrite_arguments(reading, call, &inside);
    if (!plain) return NULL;
    ExprList arguments = {0};
    bool counts_rows = strcasecmp(call->text, "COUNT") == 0 && plain->arguments.count == 1 &&
                       plain->arguments.items[0]->kind == AST_STAR &&
                       plain->arguments.items[0]->arguments.count == 0;
    for (size_t i = 0; i < plain->arguments.count && !counts_rows; i++) {
        const Expr *argument =
            bind_expression(binding, &reading->matching->input, plain->arguments.items[i]);
        if (!argument) return NULL;
        ARENA_PUSH(binding->arena, &arguments, argument);
    }

    MatchValue value = inside.value;
    value.aggregate = aggregate_bind(&binding->builder, call->text, false, arguments.items,
                                     &arguments.count, call->span, binding->err);
    if (!value.aggregate) {
        error_fill_excerpt(binding->err, call->span);
        return NULL;
    }
    if (arguments.count > 1) {
        binding_refuse(binding, call->span, "an aggregate of several values in MATCH_RECOGNIZE");
        return NULL;
    }
    if (arguments.count == 1)
        value.argument =
            expr_rewrite(arguments.items[0], move_column, reading->matching, binding->arena);
    const char *name = arena_printf(binding->arena, "%s#%zu", value.aggregate->name,
                                    reading->values->list.count + 1);
    return add_value(reading, value, (Field){name, value.aggregate->type}, call->span);
}

static const AstExpr *rewrite_row_time(Reading *reading, const AstExpr *call) {
    Binding *binding = reading->binding;
    Matching *matching = reading->matching;
    const Expr *time = matching->columns.list.items[matching->match->order.items[0].column];
    if (reading->defined != MATCH_ALL_VARIABLES) {
        binding_fail(binding, call->span, "MATCH_ROWTIME can stand only in MEASURES");
        return NULL;
    }
    for (size_t i = 0; i < call->arguments.count; i++) {
        const Expr *named = bind_expression(binding, &matching->input, call->arguments.items[i]);
        if (!named) return NULL;
        if (i == 0 && expr_equal(named, time)) continue;
        binding_fail(binding, call->span, "MATCH_ROWTIME can take only the time of ORDER BY");
        return NULL;
    }
    return add_value(reading, (MatchValue){MATCH_TIME}, (Field){"MATCH_ROWTIME()", time->type},
                     call->span);
}

static bool is_call_of(const AstExpr *call, const char *name) {
    return strcasecmp(call->text, name) == 0;
}

static const AstExpr *rewrite_call(Reading *reading, const AstExpr *call, Navigation *around) {
    Binding *binding = reading->binding;
    if (is_call_of(call, "NEXT") || is_call_of(call, "CLASSIFIER") ||
        is_call_of(call, "MATCH_NUMBER")) {
        binding_refuse(binding, call->span, arena_printf(binding->arena, "%s()", call->text));
        return NULL;
    }
    if (is_call_of(call, "MATCH_PROCTIME")) {
        AstExpr *clock = arena_copy(binding->arena, call, sizeof *call);
        clock->text = "PROCTIME";
        return clock;
    }

    bool navigates =
        is_call_of(call, "FIRST") || is_call_of(call, "LAST") || is_call_of(call, "PREV");
    bool is_time = is_call_of(call, "MATCH_ROWTIME");
    if (!navigates && !is_time && !is_aggregate_call(call))
        return rewrite_arguments(reading, call, around);
    if (around) {
        binding_fail(binding, call->span, "%s cannot stand inside %s", call->text,
                     around->call->text);
        return NULL;
    }
    if (is_time) return rewrite_row_time(reading, call);
    return navigates ? rewrite_navigation(reading, call) : rewrite_aggregate(reading, call);
}

static const AstExpr *rewrite(Reading *reading, const AstExpr *ast, Navigation *around) {
    if (ast->query) {
        binding_fail(reading->binding, ast->span, "a subquery cannot stand in MATCH_RECOGNIZE");
        return NULL;
    }
    if (!binding_enter(reading->binding, ast->span)) return NULL;
    const AstExpr *copy;
    switch (ast->kind) {
    case AST_NAME: copy = read_column(reading, ast, MATCH_ALL_VARIABLES, around); break;
    case AST_FIELD: copy = rewrite_field(reading, ast, around); break;
    case AST_CALL: copy = rewrite_call(reading, ast, around); break;
    case AST_STAR: copy = ast; break;
    default: copy = rewrite_arguments(reading, ast, around);
    }
    reading->binding->depth--;
    return copy;
}

const Expr *bind_over_match(Matching *matching, const AstExpr *ast, uint32_t variable,
                            MatchValues *values) {
    Binding *binding = matching->binding;
    if (!values->row) values->row = type_row(binding->arena, NULL, 0);
    const AstExpr *plain = rewrite(&(Reading){matching, binding, variable, values}, ast, NULL);
    if (!plain || !binding_grow(binding, values->list.count, ast->span)) return NULL;
    Scope scope = {0};
    scope_add(binding, &scope, (ObjectName){0}, values->row, 0);
    return bind_expression(binding, &scope, plain);
}

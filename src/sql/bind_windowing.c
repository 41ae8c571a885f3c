// bind_windowing.c: TUMBLE, HOP, CUMULATE and SESSION, as table functions and in GROUP BY.
#include "sql/aggregation.h"

#include "base/limits.h"
#include "base/text.h"
#include "expr/function.h"
#include "sql/time_roles.h"
#include "sql/time_window.h"

#include <strings.h>

enum { DATA, TIMECOL, FIRST_LENGTH, PARAMETERS_MAX = 5 };

// Bounds then stay within an int64_t, for any time that time_window_place() accepts.
#define LENGTH_MAX_US (MICROS_PER_DAY * 366 * 10000)

static const struct Signature {
    const char *parameters[PARAMETERS_MAX];
    size_t required;
    const char *lengths; // An example.
} signatures[] = {
    [WINDOW_TUMBLE] = {{"DATA", "TIMECOL", "SIZE", "OFFSET"}, 3, "INTERVAL '1' HOUR"},
    [WINDOW_HOP] = {{"DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"},
                    4,
                    "INTERVAL '5' MINUTE, INTERVAL '1' HOUR"},
    [WINDOW_CUMULATE] = {{"DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"},
                         4,
                         "INTERVAL '1' HOUR, INTERVAL '1' DAY"},
    [WINDOW_SESSION] = {{"DATA", "TIMECOL", "GAP"}, 3, "INTERVAL '30' MINUTE"},
};

static bool bind_length(Binding *binding, const AstExpr *ast, const char *name, bool is_offset,
                        int64_t *length_us) {
    const Expr *length = bind_expression(binding, &(Scope){0}, ast);
    if (!length) return false;
    if (length->type->kind != TYPE_INTERVAL_MICROS || !expr_is_value(length)) {
        binding_fail(binding, ast->span,
                     "a window's %s must be a constant interval of days, hours, minutes or seconds",
                     name);
        return error_hint(binding->err,
                          length->type->kind == TYPE_INTERVAL_MONTHS
                              ? "Months differ in length. Group by FLOOR(time TO MONTH) instead."
                              : "Write it as INTERVAL '10' MINUTE.");
    }
    *length_us = expr_value(length).integer;
    if (*length_us <= 0 && !is_offset)
        return binding_fail(binding, ast->span, "a window's %s must be above zero", name);
    if (*length_us % MICROS_PER_MILLI != 0)
        return binding_fail(binding, ast->span, "a window's %s must be whole milliseconds", name);
    return (*length_us <= LENGTH_MAX_US && *length_us >= -LENGTH_MAX_US) ||
           binding_fail(binding, ast->span, "a window's %s cannot pass 10,000 years", name);
}

// `lengths` are the arguments that follow the time. An offset that was left out is NULL.
static const TimeWindow *bind_time_window(Binding *binding, WindowKind kind, const Expr *time,
                                          const AstExpr *const *lengths) {
    if (!type_is_timestamp(time->type)) {
        binding_fail(binding, time->span, "%s needs a timestamp, and this is %s",
                     window_kind_name(kind), type_sql(time->type, binding->arena));
        error_fill_hint(binding->err, "Derive one with TO_TIMESTAMP or TO_TIMESTAMP_LTZ.");
        return NULL;
    }
    const struct Signature *signature = &signatures[kind];
    size_t count = signature->required - FIRST_LENGTH;
    int64_t values[PARAMETERS_MAX] = {0};
    for (size_t i = 0; i <= count; i++)
        if (lengths[i] && !bind_length(binding, lengths[i], signature->parameters[FIRST_LENGTH + i],
                                       i == count, &values[i]))
            return NULL;

    // The window_time of a TIMESTAMP(0) has milliseconds too.
    TimeWindow window = {kind,
                         values[count - 1],
                         values[0],
                         values[count],
                         type_temporal(time->type->kind, MAX(time->type->precision, 3)),
                         .span = time->span};
    if (time->type->kind == TYPE_TIMESTAMP_LTZ) window.zone = binding->builder.zone;
    ASSERT(lengths[count - 1] && window.step_us > 0);
    Span span = lengths[count - 1]->span;
    if (kind == WINDOW_CUMULATE && window.size_us % window.step_us != 0) {
        binding_fail(binding, span, "the SIZE of CUMULATE must be a multiple of its STEP");
        return NULL;
    }
    if (window.size_us / window.step_us > WINDOWS_PER_ROW_MAX) {
        binding_fail(binding, span, "this would put a row in more than %s windows",
                     count_text(WINDOWS_PER_ROW_MAX).text);
        return NULL;
    }
    return arena_copy(binding->arena, &window, sizeof window);
}

// As in Flink, a row with no time is left out of a batch query, and fails in a stream.
static const PlanNode *plan_windowing(Binding *binding, const PlanNode *input,
                                      PlanWindowing windowing) {
    const ExprBuilder *builder = &binding->builder;
    Span span = windowing.window->span;
    TimeWindow *window = arena_copy(binding->arena, windowing.window, sizeof *window);
    window->by_clock = plan_column_roles(input, windowing.time).time == TIME_ROLE_CLOCK;
    windowing.window = window;
    const Expr *time = planner_column(builder, input->schema, windowing.time, span);
    if (builder->batch)
        input = planner_filter(builder, input, BINDING_CALL(binding, span, "IS NOT NULL", time));
    return binding_count(binding, planner_windowing(builder, input, windowing), span);
}

// The table functions.

static bool hint_usage(Binding *binding, WindowKind kind) {
    return error_hint(binding->err, "Write it as %s(TABLE t%s, DESCRIPTOR(ts), %s).",
                      window_kind_name(kind), kind == WINDOW_SESSION ? " PARTITION BY id" : "",
                      signatures[kind].lengths);
}

static bool place_argument(Binding *binding, WindowKind kind, const TableArgument *argument,
                           size_t place, const TableArgument **placed) {
    const char *const *parameters = signatures[kind].parameters;
    const char *function = window_kind_name(kind), *name = argument->name.text;
    if (name)
        for (place = 0; place < PARAMETERS_MAX; place++)
            if (!parameters[place] || strcasecmp(parameters[place], name) == 0) break;
    bool exists = place < PARAMETERS_MAX && parameters[place];
    if (!exists && name)
        return binding_fail(binding, argument->name.span, "%s has no parameter %s", function, name);
    if (!exists)
        return binding_fail(binding, argument->span, "%s has too many arguments", function);
    if (placed[place])
        return binding_fail(binding, argument->span, "%s is given twice", parameters[place]);

    bool is_table = argument->table || argument->value->kind == AST_SCALAR;
    if (is_table != (place == DATA))
        return binding_fail(binding, argument->span, "the %s of %s %s be a table",
                            parameters[place], function, is_table ? "cannot" : "must");
    if (argument->partition.count > 0 && (place != DATA || kind != WINDOW_SESSION))
        return binding_fail(binding, argument->partition.items[0].span,
                            "only the table of a SESSION takes PARTITION BY");
    placed[place] = argument;
    return true;
}

static bool place_arguments(Binding *binding, const AstFrom *from, WindowKind kind,
                            const TableArgument **placed) {
    const TableArguments *arguments = &from->windows.arguments;
    for (size_t i = 0; i < arguments->count; i++)
        if (!place_argument(binding, kind, &arguments->items[i], i, placed)) return false;
    for (size_t i = 0; i < signatures[kind].required; i++)
        if (!placed[i])
            return binding_fail(binding, from->span, "%s lacks its %s", window_kind_name(kind),
                                signatures[kind].parameters[i]);

    ASSERT(placed[DATA] && placed[TIMECOL]);
    const AstExpr *descriptor = placed[TIMECOL]->value;
    return (descriptor->kind == AST_CALL && strcasecmp(descriptor->text, "DESCRIPTOR") == 0 &&
            descriptor->arguments.count == 1 && descriptor->arguments.items[0]->kind == AST_NAME) ||
           binding_fail(binding, descriptor->span, "this must be the DESCRIPTOR of one column");
}

// Makes `scope` have just the columns that * would list, under their names.
static bool bind_data(Binding *binding, const TableArgument *data, Scope *scope) {
    AstFrom query = {FROM_QUERY, data->span, .query = data->table ? NULL : data->value->query};
    Scope named = {0};
    if (!bind_from(binding, data->table ? data->table : &query, &named)) return false;
    Outputs columns = {0};
    scope_expand(binding, &named, data->span, &columns);
    scope->plan = outputs_project(binding, &columns, named.plan);
    scope_add(binding, scope, (ObjectName){0}, scope->plan->schema, 0);
    return true;
}

const PlanNode *bind_window_function(Binding *binding, const AstFrom *from) {
    WindowKind kind = WINDOW_TUMBLE;
    window_kind_parse(bytes_of(from->windows.function), &kind);
    const TableArgument *placed[PARAMETERS_MAX] = {0};
    if (!place_arguments(binding, from, kind, placed)) {
        hint_usage(binding, kind);
        return NULL;
    }
    ASSERT(placed[DATA] && placed[TIMECOL]);
    Scope scope = {0};
    if (!bind_data(binding, placed[DATA], &scope)) return NULL;

    const AstExpr *name = placed[TIMECOL]->value->arguments.items[0];
    const Expr *time = scope_column(binding, &scope, NULL, name->text, name->span);
    if (!time) return NULL;
    const AstExpr *lengths[PARAMETERS_MAX] = {0};
    for (size_t i = FIRST_LENGTH; i < PARAMETERS_MAX; i++)
        if (placed[i]) lengths[i - FIRST_LENGTH] = placed[i]->value;
    PlanWindowing windowing = {bind_time_window(binding, kind, time, lengths), time->index};
    if (!windowing.window) return NULL;

    for (size_t i = 0; i < placed[DATA]->partition.count; i++) {
        Identifier key = placed[DATA]->partition.items[i];
        const Expr *column = scope_column(binding, &scope, NULL, key.text, key.span);
        if (!column) return NULL;
        ARENA_PUSH(binding->arena, &windowing.partition, column->index);
    }
    return plan_windowing(binding, scope.plan, windowing);
}

// The functions of GROUP BY. Each of a window's columns is a pending call, which is named after the
// window and numbered by its role, and is a key of the grouping.

static const char *const suffixes[] = {
    [WINDOW_ROLE_NONE] = "",
    [WINDOW_ROLE_START] = "_START",
    [WINDOW_ROLE_END] = "_END",
    [WINDOW_ROLE_TIME] = "_ROWTIME",
    "_PROCTIME",
};

static bool parse_name(const char *name, WindowKind *kind, size_t *suffix) {
    size_t length = strcspn(name, "_");
    if (!window_kind_parse((Bytes){name, length}, kind) || *kind == WINDOW_CUMULATE) return false;
    for (*suffix = 0; *suffix < COUNT_OF(suffixes); ++*suffix)
        if (strcasecmp(name + length, suffixes[*suffix]) == 0) return true;
    return false;
}

bool is_group_window_name(const char *name) {
    return parse_name(name, &(WindowKind){0}, &(size_t){0});
}

bool is_group_window(const AstExpr *ast) {
    return ast->kind == AST_CALL && is_group_window_name(ast->text) && !strchr(ast->text, '_');
}

// Fills `columns`, which has room for WINDOW_COLUMNS.
static bool bind_bounds(Binding *binding, const Scope *scope, const AstExpr *ast, WindowKind kind,
                        const Expr **columns) {
    size_t count = signatures[kind].required - TIMECOL;
    if (ast->arguments.count != count || ast_has_clauses(ast)) {
        binding_fail(binding, ast->span, "%s takes %zu arguments and nothing else", ast->text,
                     count);
        return error_hint(binding->err, "Write it as %s(ts, %s).", ast->text,
                          signatures[kind].lengths);
    }
    Scope rows = scope_columns_first(scope);
    const Expr *time = binding_forbid(binding, bind_value(binding, &rows, ast->arguments.items[0]),
                                      PENDING_MANY_ROWS | PENDING_SUBQUERY, "in a window's time");
    const AstExpr *lengths[PARAMETERS_MAX] = {0};
    memcpy(lengths, ast->arguments.items + 1, (count - 1) * sizeof *lengths);
    const TimeWindow *window = time ? bind_time_window(binding, kind, time, lengths) : NULL;
    if (!window) return false;

    // No two calls of PROCTIME() are equal, so it is left for planning to put back.
    ExprList arguments = {0};
    if (!expr_is_call(time, "PROCTIME")) ARENA_PUSH(binding->arena, &arguments, time);
    Expr shape = {
        .span = ast->span, .name = time_window_text(window, binding->arena), .detail = window};
    for (shape.index = 0; shape.index < WINDOW_COLUMNS; shape.index++) {
        bool is_time = WINDOW_ROLE_START + shape.index == WINDOW_ROLE_TIME;
        shape.type = is_time ? window->time_type : type_temporal(TYPE_TIMESTAMP, 3);
        columns[shape.index] = pending_new(PENDING_BOUND, shape, arguments, binding->arena);
    }
    return true;
}

const Expr *bind_group_window_call(Binding *binding, const Scope *scope, const AstExpr *ast) {
    WindowKind kind = WINDOW_TUMBLE;
    size_t suffix = 0;
    parse_name(ast->text, &kind, &suffix);
    if (suffix == WINDOW_ROLE_NONE) {
        binding_fail(binding, ast->span, "%s can only be a term of GROUP BY, or a table in FROM",
                     ast->text);
        error_fill_hint(binding->err, "A window's bounds are %s_START(...) and %s_END(...).",
                        window_kind_name(kind), window_kind_name(kind));
        return NULL;
    }
    const Expr *columns[WINDOW_COLUMNS];
    if (!bind_bounds(binding, scope, ast, kind, columns)) return NULL;
    if (suffix > WINDOW_ROLE_TIME) return binding_call(binding, ast->span, "PROCTIME", NULL, 0);
    if (scope->selection) scope->selection->aggregates = true;
    return columns[suffix - WINDOW_ROLE_START];
}

bool bind_group_window(Binding *binding, const Scope *scope, const AstExpr *ast, Grouping *grouping,
                       ColumnList *set) {
    if (grouping->window) return binding_fail(binding, ast->span, "GROUP BY takes one window");
    WindowKind kind = WINDOW_TUMBLE;
    window_kind_parse(bytes_of(ast->text), &kind);
    const Expr *columns[WINDOW_COLUMNS];
    if (!bind_bounds(binding, scope, ast, kind, columns)) return false;
    grouping->window = columns[0];
    for (size_t i = 0; i < WINDOW_COLUMNS; i++)
        ARENA_PUSH(binding->arena, set,
                   (uint32_t)expr_set_add(&grouping->keys, columns[i], binding->arena));
    return true;
}

const PlanNode *plan_group_window(Extension *input, const Grouping *grouping, ColumnList *keys) {
    Binding *binding = input->binding;
    const Expr *bound = grouping->window;
    const Expr *time = bound->argument_count > 0
                           ? bound->arguments[0]
                           : binding_call(binding, bound->span, "PROCTIME", NULL, 0);
    PlanWindowing windowing = {bound->detail, extension_column(input, time)};
    bool is_session = windowing.window->kind == WINDOW_SESSION;
    if (is_session && grouping->sets.count > 1) {
        binding_fail(binding, bound->span, "SESSION in GROUP BY cannot go with grouping sets");
        error_fill_hint(binding->err, "Use the table function SESSION, which has PARTITION BY.");
        return NULL;
    }

    const PlanNode *plan = extension_plan(input);
    for (size_t i = 0; i < keys->count; i++) {
        const Expr *key = grouping->keys.list.items[i];
        if (pending_is(key, PENDING_BOUND)) {
            keys->items[i] = (uint32_t)plan_width(plan) + key->index;
        } else if (is_session) {
            ARENA_PUSH(binding->arena, &windowing.partition, keys->items[i]);
        }
    }
    return plan_windowing(binding, plan, windowing);
}

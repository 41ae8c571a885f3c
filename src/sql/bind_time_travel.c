// bind_time_travel.c: AS OF. A constant becomes the hint that picks an Iceberg table's snapshot.
// A time of each row makes a temporal join.
#include "sql/binding.h"

#include "base/limits.h"
#include "base/number.h"
#include "expr/function.h"
#include "sql/time_roles.h"

#include <inttypes.h>
#include <strings.h>

// Whether it names a column or PROCTIME(), as the AS OF of a temporal join does.
static bool is_time_of_row(const AstExpr *ast, int depth) {
    if (ast->kind == AST_NAME)
        return strncasecmp(ast->text, "CURRENT_", strlen("CURRENT_")) != 0 &&
               strcasecmp(ast->text, "LOCALTIMESTAMP") != 0;
    if (ast->kind == AST_CALL && strcasecmp(ast->text, "PROCTIME") == 0) return true;
    for (size_t i = 0; depth < SQL_DEPTH_MAX && i < ast->arguments.count; i++)
        if (is_time_of_row(ast->arguments.items[i], depth + 1)) return true;
    return false;
}

bool is_temporal_table(const AstFrom *from) {
    return from->kind == FROM_TABLE && from->table.time && is_time_of_row(from->table.time, 0);
}

bool bind_as_of(Binding *binding, const Scope *left, const AstExpr *time, const PlanNode *right,
                PlanJoin *join) {
    const Expr *value = bind_expression(binding, left, time);
    if (!value) return false;
    TimeRole role = expr_is_call(value, "PROCTIME") ? TIME_ROLE_CLOCK : TIME_ROLE_NONE;
    if (value->kind == EXPR_COLUMN) role = plan_column_roles(left->plan, value->index).time;
    if (role == TIME_ROLE_NONE) {
        binding_fail(binding, time->span,
                     "AS OF in a join needs a time attribute of its left side");
        return error_hint(binding->err, "Name a column that has a WATERMARK, or one that is "
                                        "computed AS PROCTIME().");
    }
    join->as_of = role == TIME_ROLE_CLOCK ? AS_OF_CLOCK : AS_OF_EVENT_TIME;
    if (role == TIME_ROLE_CLOCK) return true;

    join->left_time = value->index;
    join->right_time = plan_find_event_time(right);
    if (join->right_time == COLUMN_NONE) {
        binding_fail(binding, time->span,
                     "AS OF an event time needs a table whose versions have an event time too");
        return error_hint(binding->err, "Give that table a WATERMARK, or look its rows up AS OF a "
                                        "column that is computed AS PROCTIME().");
    }
    const Field *version = &right->schema->fields[join->right_time];
    return version->type->kind == value->type->kind ||
           binding_fail(binding, time->span, "this is %s, but the versions' time \"%s\" is %s",
                        type_sql(value->type, binding->arena), version->name,
                        type_sql(version->type, binding->arena));
}

static bool bind_time(Binding *binding, const AstExpr *ast, Property *hint) {
    if (is_time_of_row(ast, 0))
        return binding_fail(binding, ast->span,
                            "only the right side of a join can be AS OF the time of each row");
    const Expr *time = bind_constant(binding, ast);
    if (!time) return false;
    TypeKind kind = time->type->kind;
    bool fits = type_is_timestamp(time->type) || kind == TYPE_DATE || kind == TYPE_STRING;
    if (fits)
        time = expr_cast(&binding->builder, time, type_of(TYPE_TIMESTAMP_LTZ), ast->span,
                         binding->err);
    if (!time) return false;
    if (!fits || !expr_is_value(time)) {
        binding_fail(binding, ast->span, "AS OF needs a constant timestamp");
        return error_hint(binding->err, "Write it as TIMESTAMP '2024-05-01 08:30:00'.");
    }
    int64_t micros = expr_value(time).integer;
    int64_t millis = micros / 1000 - (micros % 1000 < 0);
    *hint =
        (Property){"as-of-timestamp", arena_printf(binding->arena, "%" PRId64, millis), ast->span};
    return true;
}

// As in Spark, text that is a number is a snapshot's id.
static bool bind_version(Binding *binding, const AstExpr *ast, Property *hint) {
    int64_t id;
    bool literal = ast->kind == AST_NUMBER || ast->kind == AST_STRING;
    bool is_id = literal && int64_parse(bytes_of(ast->text), &id);
    if (!is_id && ast->kind != AST_STRING)
        return binding_fail(binding, ast->span,
                            "VERSION AS OF needs a snapshot's id, or a branch or tag in quotes");
    *hint = (Property){is_id ? "snapshot-id" : "ref", ast->text, ast->span};
    return true;
}

bool bind_read_hints(Binding *binding, const AstFrom *from, Properties *hints) {
    *hints = from->table.hints;
    if (!from->table.time && !from->table.version) return true;
    Property hint = {0};
    if (from->table.time ? !bind_time(binding, from->table.time, &hint)
                         : !bind_version(binding, from->table.version, &hint))
        return false;
    if (properties_get(hints, hint.key))
        return binding_fail(binding, hint.span, "both AS OF and the hint '%s' pick a snapshot",
                            hint.key);
    *hints = (Properties){0};
    properties_put_all(hints, &from->table.hints, binding->arena);
    properties_put(hints, hint, binding->arena);
    return true;
}

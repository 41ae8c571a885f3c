#include "sql/time_roles.h"

#include "sql/match.h"

TimeRole scan_time_role(const PlanNode *scan, size_t column) {
    const Expr *time = scan->source->event_time;
    return time && time->kind == EXPR_COLUMN && time->index == column ? TIME_ROLE_EVENT
                                                                      : TIME_ROLE_NONE;
}

// The optimiser copies and renumbers a computed column, and it may read a clock, so it is known by
// its place in the table's definition.
static bool is_copy_of(const Expr *value, const Expr *column) {
    return value->kind == column->kind && value->size == column->size &&
           value->span.script == column->span.script && value->span.start == column->span.start &&
           value->span.end == column->span.end && type_equal(value->type, column->type);
}

TimeRole computed_time_role(const Expr *value, const PlanNode *input) {
    while (input->input_count == 1)
        input = input->inputs[0];
    const Expr *time = input->kind == PLAN_SCAN ? input->source->event_time : NULL;
    if (time && is_copy_of(value, time)) return TIME_ROLE_EVENT;
    return expr_is_call(value, "PROCTIME") ? TIME_ROLE_CLOCK : TIME_ROLE_NONE;
}

static ColumnRoles roles_of_value(const Expr *value, const PlanNode *input) {
    return value->kind == EXPR_COLUMN ? plan_column_roles(input, value->index)
                                      : (ColumnRoles){computed_time_role(value, input)};
}

static ColumnRoles roles_in_union(const PlanNode *plan, size_t column) {
    ColumnRoles roles = plan_column_roles(plan->inputs[0], column);
    for (size_t i = 1; i < plan->input_count && (roles.time || roles.edge); i++) {
        ColumnRoles other = plan_column_roles(plan->inputs[i], column);
        if (other.time != roles.time) roles.time = TIME_ROLE_NONE;
        if (other.edge != roles.edge) roles.edge = WINDOW_ROLE_NONE;
    }
    return roles;
}

// Of a column that follows those of the first input.
static ColumnRoles roles_of_added(const PlanNode *plan, size_t number) {
    if (plan->kind == PLAN_JOIN && join_gives_right(plan->join.kind))
        return plan_column_roles(plan->inputs[1], number);
    if (!plan_is_windowing(plan)) return (ColumnRoles){0};
    ColumnRoles roles = {.edge = WINDOW_ROLE_START + number};
    if (roles.edge == WINDOW_ROLE_TIME)
        roles.time = plan_column_roles(plan->inputs[0], plan->windowing.time).time;
    return roles;
}

ColumnRoles plan_column_roles(const PlanNode *plan, size_t column) {
    if (!type_is_timestamp(plan->schema->fields[column].type)) return (ColumnRoles){0};
    switch (plan->kind) {
    case PLAN_SCAN: return (ColumnRoles){scan_time_role(plan, column)};
    case PLAN_PROJECT: return roles_of_value(plan->expressions[column], plan->inputs[0]);
    case PLAN_EXPAND: return roles_of_value(plan->values.cells[column], plan->inputs[0]);
    case PLAN_UNION: return roles_in_union(plan, column);
    case PLAN_AGGREGATE: {
        const ColumnList *keys = &plan->aggregate.keys;
        return column < keys->count ? plan_column_roles(plan->inputs[0], keys->items[column])
                                    : (ColumnRoles){0};
    }
    case PLAN_MATCH:
        return plan->match->results.list.items[column].kind == MATCH_TIME
                   ? plan_column_roles(plan->inputs[0], plan->match->order.items[0].column)
                   : (ColumnRoles){0};
    case PLAN_FILTER:
    case PLAN_UNNEST:
    case PLAN_LOOKUP:
    case PLAN_WINDOWING:
    case PLAN_SESSIONS:
    case PLAN_JOIN:
    case PLAN_WINDOW:
    case PLAN_SORT:
    case PLAN_LIMIT: {
        size_t width = plan_width(plan->inputs[0]);
        return column < width ? plan_column_roles(plan->inputs[0], column)
                              : roles_of_added(plan, column - width);
    }
    default: return (ColumnRoles){0};
    }
}

uint32_t plan_find_event_time(const PlanNode *plan) {
    for (uint32_t i = 0; i < plan_width(plan); i++)
        if (plan_column_roles(plan, i).time == TIME_ROLE_EVENT) return i;
    return COLUMN_NONE;
}

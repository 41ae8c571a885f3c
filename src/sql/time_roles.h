// time_roles.h: which columns of a plan are time attributes, and which are the bounds of windows.
// Both begin at the places below, and are kept by whatever only copies a column.
//
//   event time       a column of a scan, or a value of the projection over it
//   processing time  a projection's PROCTIME()
//   window columns   the last three of PLAN_WINDOWING and PLAN_SESSIONS. The third, window_time, is
//                    also of the kind of time that the windows go by.
#pragma once

#include "expr/expr.h"
#include "sql/plan.h"

typedef enum TimeRole { TIME_ROLE_NONE, TIME_ROLE_EVENT, TIME_ROLE_CLOCK } TimeRole;

typedef enum WindowRole {
    WINDOW_ROLE_NONE,
    WINDOW_ROLE_START,
    WINDOW_ROLE_END,
    WINDOW_ROLE_TIME,
} WindowRole;

TimeRole scan_time_role(const PlanNode *scan, size_t column);
// Of a projection's value that is not a plain column. `input` is what the projection reads.
TimeRole computed_time_role(const Expr *value, const PlanNode *input);

typedef struct ColumnRoles {
    TimeRole time;
    WindowRole edge;
} ColumnRoles;

// What a column began as, in a plan with no keyed nodes. Planning a stream may find that a join or
// a rank on the way has made it a plain column.
ColumnRoles plan_column_roles(const PlanNode *plan, size_t column);
// The first column that began as event time, or COLUMN_NONE.
uint32_t plan_find_event_time(const PlanNode *plan);

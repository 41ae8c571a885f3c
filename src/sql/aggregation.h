// aggregation.h: binds and plans what reads many rows: aggregates, GROUP BY and windows.
#pragma once

#include "sql/binding.h"

// bind_aggregate.c

bool is_aggregate_name(const char *name);
bool is_aggregate_call(const AstExpr *call); // Or else claims to be, with DISTINCT, FILTER or OVER.
const Expr *bind_aggregate(Binding *binding, const Scope *scope, const AstExpr *ast);

// The arguments of a pending aggregate or window function start with the call's own, then its
// FILTER if it has one.
typedef struct CallShape {
    size_t argument_count;
    bool distinct, filtered;
} CallShape;

// Adds those to `arguments`. Gives the function as it takes them.
const struct Aggregate *bind_call_arguments(Binding *binding, const Scope *scope,
                                            const AstExpr *ast, CallShape *shape,
                                            ExprList *arguments);
// Fills `call`, and has `input` compute what it reads.
bool plan_call(Extension *input, const Expr *pending, const CallShape *shape, AggregateCall *call);
// The call `name`(`argument`), or `name`(*) if that is NULL.
bool plan_simple_call(Extension *input, const char *name, const Expr *argument, Span span,
                      AggregateCalls *calls);
// `result`, which is NULL for a group that is missing, with the call's value over no rows there.
const Expr *or_of_nothing(Binding *binding, const Expr *result, const AggregateCall *call);

// bind_grouping.c

typedef LIST(ColumnList) GroupingSets;

typedef struct Grouping {
    ExprSet keys;
    GroupingSets sets;  // At least one. Each lists keys by number, perhaps more than once.
    const Expr *window; // The first of the three keys that TUMBLE, HOP or SESSION adds, or NULL.
} Grouping;

bool bind_group_by(Binding *binding, const Scope *scope, AstExprs elements, Grouping *grouping);

// bind_windowing.c

bool is_group_window_name(const char *name); // TUMBLE, TUMBLE_START and their kin.
bool is_group_window(const AstExpr *ast);    // A call of TUMBLE, HOP or SESSION itself.
const Expr *bind_group_window_call(Binding *binding, const Scope *scope, const AstExpr *ast);
bool bind_group_window(Binding *binding, const Scope *scope, const AstExpr *ast, Grouping *grouping,
                       ColumnList *set);
// The plan of `input`, with each row's windows. `keys` has a column for each key of the grouping,
// of which this fills in the window's.
const PlanNode *plan_group_window(Extension *input, const Grouping *grouping, ColumnList *keys);

// plan_grouping.c

// Groups the rows of `plan`. Rewrites `readers`, which read those, to read the groups.
const PlanNode *plan_grouping(Binding *binding, const PlanNode *plan, const Grouping *grouping,
                              ExprList readers, Span span);

// bind_window.c

bool bind_window_clause(Binding *binding, const Scope *scope, const AstWindows *windows);
const Expr *bind_window_call(Binding *binding, const Scope *scope, const AstExpr *ast);
// Adds a column to `plan` for each window function in `readers`, and rewrites them to read it.
const PlanNode *plan_windows(Binding *binding, const PlanNode *plan, ExprList readers);

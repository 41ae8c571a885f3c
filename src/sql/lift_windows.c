// lift_windows.c: moves the windows under an aggregate up to it, past projections and filters.
// Those then see each row once, not once for each window, and a stream can aggregate by slices.
#include "sql/optimizer.h"

#include "sql/pending.h"
#include "sql/time_window.h"

// A plan taken apart into rows that have no windows yet, and the windows to give them.
typedef struct Lifted {
    const PlanNode *rows; // NULL if the plan cannot be taken apart.
    PlanWindowing windowing;
    size_t *places; // Of each of the plan's columns, once the windows' follow those of `rows`.
} Lifted;

static size_t place_of(size_t column, const void *lifted) {
    return ((const Lifted *)lifted)->places[column];
}

// `value` as it reads on the rows, or NULL if it depends on the window.
static const Expr *on_rows(const Lifted *lifted, const Expr *value, Arena *arena) {
    value = expr_renumber(value, place_of, lifted, arena);
    return value->deterministic && expr_reads_only(value, 0, plan_width(lifted->rows)) ? value
                                                                                       : NULL;
}

// The cells of a PLAN_PROJECT or a PLAN_EXPAND, which are being made anew a column at a time.
typedef struct Cells {
    const ExprBuilder *builder;
    const Lifted *below;
    size_t row_count;
    ExprList *rows;
    LIST(Field) fields;
} Cells;

static uint32_t carry(Cells *cells, uint32_t column) {
    const ExprBuilder *builder = cells->builder;
    for (uint32_t i = 0; cells->row_count == 1 && i < cells->fields.count; i++) {
        const Expr *value = cells->rows[0].items[i];
        if (value->kind == EXPR_COLUMN && value->index == column) return i;
    }
    const Expr *value = planner_column(builder, cells->below->rows->schema, column, (Span){0});
    for (size_t row = 0; row < cells->row_count; row++)
        ARENA_PUSH(builder->arena, &cells->rows[row], value);
    ARENA_PUSH(builder->arena, &cells->fields, (Field){value->name, value->type});
    return (uint32_t)cells->fields.count - 1;
}

// Which of the windows' columns all of a column's cells copy, or WINDOW_COLUMNS.
static size_t copied_bound(const Lifted *below, NodeExpressions cells, size_t column,
                           size_t width) {
    size_t first = plan_width(below->rows), place = SIZE_MAX;
    for (size_t i = column; i < cells.count; i += width) {
        if (cells.items[i]->kind != EXPR_COLUMN) return WINDOW_COLUMNS;
        size_t own = below->places[cells.items[i]->index];
        if (own < first || (i > column && own != place)) return WINDOW_COLUMNS;
        place = own;
    }
    return place - first;
}

static const PlanNode *plan_cells(const Cells *cells) {
    Arena *arena = cells->builder->arena;
    const Type *schema = type_row(arena, cells->fields.items, cells->fields.count);
    ExprList all = {0};
    for (size_t row = 0; row < cells->row_count; row++)
        for (size_t i = 0; i < cells->fields.count; i++)
            ARENA_PUSH(arena, &all, cells->rows[row].items[i]);
    const PlanNode *input = cells->below->rows;
    return cells->row_count == 1
               ? planner_project(cells->builder, input, all.items, schema)
               : planner_expand(cells->builder, input, schema, all.items, cells->row_count);
}

static Lifted lift_past_cells(const ExprBuilder *builder, const PlanNode *plan,
                              const Lifted *below) {
    Arena *arena = builder->arena;
    NodeExpressions old = plan_expressions(plan);
    size_t width = plan_width(plan), row_count = old.count / width;
    Cells cells = {builder, below, row_count, ARENA_ARRAY(arena, ExprList, row_count)};
    Lifted lifted = {NULL, {below->windowing.window}, ARENA_ARRAY(arena, size_t, width)};
    for (size_t i = 0; i < width; i++) {
        if (copied_bound(below, old, i, width) < WINDOW_COLUMNS) continue;
        for (size_t row = 0; row < row_count; row++) {
            const Expr *value = on_rows(below, old.items[row * width + i], arena);
            if (!value) return lifted;
            ARENA_PUSH(arena, &cells.rows[row], value);
        }
        lifted.places[i] = cells.fields.count;
        ARENA_PUSH(arena, &cells.fields, plan->schema->fields[i]);
    }

    lifted.windowing.time = carry(&cells, below->windowing.time);
    for (size_t i = 0; i < below->windowing.partition.count; i++)
        ARENA_PUSH(arena, &lifted.windowing.partition,
                   carry(&cells, below->windowing.partition.items[i]));
    for (size_t i = 0; i < width; i++) {
        size_t bound = copied_bound(below, old, i, width);
        if (bound < WINDOW_COLUMNS) lifted.places[i] = cells.fields.count + bound;
    }
    lifted.rows = plan_cells(&cells);
    return lifted;
}

static Lifted lift(const ExprBuilder *builder, const PlanNode *plan) {
    if (plan_is_windowing(plan)) {
        size_t *places = ARENA_ARRAY(builder->arena, size_t, plan_width(plan));
        for (size_t i = 0; i < plan_width(plan); i++)
            places[i] = i;
        return (Lifted){plan->inputs[0], plan->windowing, places};
    }
    bool is_filter = plan->kind == PLAN_FILTER && !plan->skip_reason;
    if (!is_filter && plan->kind != PLAN_PROJECT && plan->kind != PLAN_EXPAND) return (Lifted){0};
    Lifted lifted = lift(builder, plan->inputs[0]);
    if (!lifted.rows) return lifted;
    if (!is_filter) return lift_past_cells(builder, plan, &lifted);

    // The rows that a filter drops may be what holds a session together.
    const Expr *test = on_rows(&lifted, plan->predicate, builder->arena);
    if (!test || lifted.windowing.window->kind == WINDOW_SESSION) return (Lifted){0};
    lifted.rows = planner_filter_on_top(builder, lifted.rows, test, NULL);
    return lifted;
}

const PlanNode *lift_windows(const ExprBuilder *builder, const PlanNode *plan) {
    Lifted lifted = lift(builder, plan);
    if (!lifted.rows || plan_is_windowing(plan)) return plan;
    const PlanNode *windows = planner_windowing(builder, lifted.rows, lifted.windowing);
    const Expr **columns = ARENA_ARRAY(builder->arena, const Expr *, plan_width(plan));
    for (size_t i = 0; i < plan_width(plan); i++)
        columns[i] = planner_column(builder, windows->schema, lifted.places[i], (Span){0});
    return planner_project(builder, windows, columns, plan->schema);
}

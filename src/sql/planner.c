#include "sql/planner.h"

#include "expr/aggregate.h"
#include "sql/optimizer.h"
#include "sql/time_window.h"

// Merging writes a column's expression out at each use. These keep a stack of views from growing
// into one huge or deep expression: past them, the projections stay apart.
enum { INLINED_NODES_MAX = 4096, INLINED_DEPTH_MAX = 50 };

static const PlanNode *new_node(const ExprBuilder *builder, PlanNode node, const PlanNode *input) {
    if (input) {
        node.inputs = arena_copy(builder->arena, &input, sizeof input);
        node.input_count = 1;
    }
    return arena_copy(builder->arena, &node, sizeof node);
}

const PlanNode *planner_with_input(const ExprBuilder *builder, const PlanNode *plan,
                                   const PlanNode *input) {
    return new_node(builder, *plan, input);
}

static const Expr **new_expressions(const ExprBuilder *builder, size_t count) {
    return ARENA_ARRAY(builder->arena, const Expr *, count);
}

const PlanNode *planner_scan(const ExprBuilder *builder, const PlanSource *source) {
    return new_node(builder, (PlanNode){PLAN_SCAN, source->output, .source = source}, NULL);
}

const PlanNode *planner_values(const ExprBuilder *builder, const Type *schema,
                               const Expr *const *cells, size_t row_count) {
    return new_node(builder, (PlanNode){PLAN_VALUES, schema, .values = {cells, row_count}}, NULL);
}

const Expr *planner_column(const ExprBuilder *builder, const Type *schema, size_t index,
                           Span span) {
    const Field *field = &schema->fields[index];
    return expr_column(builder, (uint32_t)index, &(Field){field->name, field->type}, span);
}

Projection planner_open(const ExprBuilder *builder, const PlanNode *plan, Span span) {
    bool projects = plan->kind == PLAN_PROJECT;
    size_t count = plan->schema->field_count;
    Projection opened = {projects ? plan->inputs[0] : plan, new_expressions(builder, count)};
    for (size_t i = 0; i < count; i++)
        opened.expressions[i] =
            projects ? plan->expressions[i] : planner_column(builder, plan->schema, i, span);
    return opened;
}

// Adds up how often each column is read. Gives false if inlining would nest too deeply.
static bool count_uses(const Expr *expr, const Expr *const *columns, int depth, size_t *uses) {
    if (expr->kind == EXPR_COLUMN) {
        uses[expr->index]++;
        int inlined_depth = columns[expr->index]->depth;
        return depth == 0 || inlined_depth == 1 || depth + inlined_depth <= INLINED_DEPTH_MAX;
    }
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!count_uses(expr->arguments[i], columns, depth + 1, uses)) return false;
    return true;
}

// Whether `readers` may be computed from the input of `project`. If that `stays` to be computed
// too, a random value would differ between the two.
static bool can_inline(const PlanNode *project, const Expr *const *readers, size_t reader_count,
                       bool stays) {
    size_t count = project->schema->field_count;
    size_t *uses = NEW_ARRAY(size_t, count);
    bool can = true;
    for (size_t i = 0; can && i < reader_count; i++)
        can = count_uses(readers[i], project->expressions, 0, uses);

    size_t nodes_apart = 0;
    size_t nodes_inlined = 0;
    for (size_t i = 0; can && i < count; i++) {
        if (uses[i] == 0) continue;
        const Expr *column = project->expressions[i];
        can = column->deterministic || uses[i] + stays == 1;
        nodes_apart += column->size - 1;
        nodes_inlined += (column->size - 1) * uses[i];
    }
    free(uses);
    return can && nodes_inlined <= MAX(nodes_apart, INLINED_NODES_MAX);
}

bool planner_can_lower(const PlanNode *project, const Expr *predicate) {
    return can_inline(project, &predicate, 1, true);
}

static const Expr *inline_columns(const ExprBuilder *builder, const Expr *expr,
                                  const PlanNode *project) {
    const Expr *inlined = expr_substitute(expr, project->expressions, builder->arena);
    if (inlined->kind != EXPR_COLUMN) return inlined;
    // An error about a plain column should point at its use, not at its declaration.
    return planner_column(builder, project->inputs[0]->schema, inlined->index, expr->span);
}

const PlanNode *planner_project(const ExprBuilder *builder, const PlanNode *input,
                                const Expr *const *expressions, const Type *schema) {
    size_t count = schema->field_count;
    if (input->kind == PLAN_PROJECT && can_inline(input, expressions, count, false)) {
        const Expr **merged = new_expressions(builder, count);
        for (size_t i = 0; i < count; i++)
            merged[i] = inline_columns(builder, expressions[i], input);
        expressions = merged;
        input = input->inputs[0];
    }
    return new_node(builder, (PlanNode){PLAN_PROJECT, schema, .expressions = expressions}, input);
}

const PlanNode *planner_filter_on_top(const ExprBuilder *builder, const PlanNode *input,
                                      const Expr *predicate, const char *skip_reason) {
    PlanNode filter = {PLAN_FILTER, input->schema, .skip_reason = skip_reason,
                       .predicate = predicate};
    return new_node(builder, filter, input);
}

const PlanNode *planner_filter(const ExprBuilder *builder, const PlanNode *input,
                               const Expr *predicate) {
    if (input->kind != PLAN_PROJECT || !planner_can_lower(input, predicate))
        return planner_filter_on_top(builder, input, predicate, NULL);
    const Expr *lowered = inline_columns(builder, predicate, input);
    return new_node(builder, *input,
                    planner_filter_on_top(builder, input->inputs[0], lowered, NULL));
}

typedef LIST(Field) FieldList;

static void add_fields(FieldList *fields, const Type *row, Arena *arena) {
    for (size_t i = 0; i < row->field_count; i++)
        ARENA_PUSH(arena, fields, (Field){row->fields[i].name, row->fields[i].type});
}

static void add_calls(FieldList *fields, const AggregateCalls *calls, Arena *arena) {
    for (size_t i = 0; i < calls->count; i++) {
        const Aggregate *aggregate = calls->items[i].aggregate;
        const char *name = arena_printf(arena, "%s#%zu", aggregate->name, i + 1);
        ARENA_PUSH(arena, fields, (Field){name, aggregate->type});
    }
}

const PlanNode *planner_unnest(const ExprBuilder *builder, const PlanNode *input, PlanUnnest unnest,
                               const Type *added) {
    FieldList fields = {0};
    add_fields(&fields, input->schema, builder->arena);
    add_fields(&fields, added, builder->arena);
    const Type *schema = type_row(builder->arena, fields.items, fields.count);
    return new_node(builder, (PlanNode){PLAN_UNNEST, schema, .unnest = unnest}, input);
}

const PlanNode *planner_windowing(const ExprBuilder *builder, const PlanNode *input,
                                  PlanWindowing windowing) {
    const Type *bound = type_temporal(TYPE_TIMESTAMP, 3);
    FieldList fields = {0};
    add_fields(&fields, input->schema, builder->arena);
    ARENA_PUSH(builder->arena, &fields, (Field){window_column_name(0), bound});
    ARENA_PUSH(builder->arena, &fields, (Field){window_column_name(1), bound});
    ARENA_PUSH(builder->arena, &fields,
               (Field){window_column_name(2), windowing.window->time_type});
    PlanKind kind = windowing.window->kind == WINDOW_SESSION ? PLAN_SESSIONS : PLAN_WINDOWING;
    const Type *schema = type_row(builder->arena, fields.items, fields.count);
    return new_node(builder, (PlanNode){kind, schema, .windowing = windowing}, input);
}

const PlanNode *planner_expand(const ExprBuilder *builder, const PlanNode *input,
                               const Type *schema, const Expr *const *cells, size_t row_count) {
    return new_node(builder, (PlanNode){PLAN_EXPAND, schema, .values = {cells, row_count}}, input);
}

const PlanNode *planner_aggregate(const ExprBuilder *builder, const PlanNode *input,
                                  PlanAggregate aggregate) {
    ASSERT(aggregate.keys.count + aggregate.calls.count > 0);
    FieldList fields = {0};
    for (size_t i = 0; i < aggregate.keys.count; i++) {
        const Field *key = &input->schema->fields[aggregate.keys.items[i]];
        ARENA_PUSH(builder->arena, &fields, (Field){key->name, key->type});
    }
    add_calls(&fields, &aggregate.calls, builder->arena);
    const Type *schema = type_row(builder->arena, fields.items, fields.count);
    return new_node(builder, (PlanNode){PLAN_AGGREGATE, schema, .aggregate = aggregate}, input);
}

const PlanNode *planner_window(const ExprBuilder *builder, const PlanNode *input,
                               PlanWindow window) {
    FieldList fields = {0};
    add_fields(&fields, input->schema, builder->arena);
    add_calls(&fields, &window.calls, builder->arena);
    const Type *schema = type_row(builder->arena, fields.items, fields.count);
    return new_node(builder, (PlanNode){PLAN_WINDOW, schema, .window = window}, input);
}

const PlanNode *planner_sort(const ExprBuilder *builder, const PlanNode *input, PlanSort sort) {
    if (sort.keys.count == 0 && input->kind == PLAN_PROJECT)
        return new_node(builder, *input, planner_sort(builder, input->inputs[0], sort));
    if (sort.keys.count == 0 && input->kind == PLAN_SORT && plan_keeps_all(&input->sort)) {
        sort.keys = input->sort.keys;
        input = input->inputs[0];
    }
    PlanKind kind = sort.keys.count > 0 ? PLAN_SORT : PLAN_LIMIT;
    return new_node(builder, (PlanNode){kind, input->schema, .sort = sort}, input);
}

const PlanNode *planner_join(const ExprBuilder *builder, const PlanNode *left,
                             const PlanNode *right, PlanJoin join) {
    Arena *arena = builder->arena;
    FieldList fields = {0};
    add_fields(&fields, left->schema, arena);
    if (join_gives_right(join.kind)) add_fields(&fields, right->schema, arena);
    if (join.kind == JOIN_MARK)
        ARENA_PUSH(arena, &fields, (Field){"matched", type_of(TYPE_BOOLEAN)});

    const PlanNode *inputs[] = {left, right};
    PlanNode node = {PLAN_JOIN, type_row(arena, fields.items, fields.count),
                     arena_copy(arena, inputs, sizeof inputs), 2, .join = join};
    return new_node(builder, node, NULL);
}

static const PlanNode *finish(const ExprBuilder *builder, const PlanNode *plan, const Type *schema,
                              bool is_job) {
    plan = prune_columns(builder, lower_filters(builder, plan, is_job));
    Projection root = planner_open(builder, plan, (Span){0});
    return new_node(builder, (PlanNode){PLAN_PROJECT, schema, .expressions = root.expressions},
                    root.input);
}

const PlanNode *planner_finish(const ExprBuilder *builder, const PlanNode *plan,
                               const Type *schema) {
    return finish(builder, plan, schema, false);
}

const PlanNode *planner_finish_job(const ExprBuilder *builder, const PlanNode *plan,
                                   const Type *schema) {
    return finish(builder, plan, schema, true);
}

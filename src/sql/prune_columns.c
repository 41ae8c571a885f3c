// prune_columns.c: drops the columns that nothing reads. Each function gives a plan of exactly the
// `used` columns, in their order. Only a scan may have no columns, so a plan of none has one
// constant instead.
#include "sql/optimizer.h"

static const PlanNode *prune(const ExprBuilder *builder, const PlanNode *plan, const bool *used);

static bool *new_flags(const ExprBuilder *builder, const PlanNode *plan) {
    return ARENA_ARRAY(builder->arena, bool, plan->schema->field_count);
}

// What each used column of `schema` is called once the others are gone.
static const Expr **renumber(const ExprBuilder *builder, const Type *schema, const bool *used) {
    const Expr **columns = ARENA_ARRAY(builder->arena, const Expr *, schema->field_count);
    uint32_t next = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        Field field = {schema->fields[i].name, schema->fields[i].type};
        if (used[i]) columns[i] = expr_column(builder, next++, &field, (Span){0});
    }
    return columns;
}

// Projects the used ones of `values`, which are named as in `schema`.
static const PlanNode *keep(const ExprBuilder *builder, const PlanNode *input,
                            const Expr *const *values, const Type *schema, const bool *used) {
    LIST(const Expr *) kept = {0};
    LIST(Field) fields = {0};
    bool changes_nothing = true;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!used[i]) continue;
        changes_nothing &= values[i]->kind == EXPR_COLUMN && values[i]->index == kept.count;
        ARENA_PUSH(builder->arena, &kept, values[i]);
        ARENA_PUSH(builder->arena, &fields, schema->fields[i]);
    }
    if (changes_nothing && kept.count > 0 && kept.count == input->schema->field_count) return input;
    if (kept.count == 0) {
        ARENA_PUSH(builder->arena, &kept, expr_boolean(builder, true, (Span){0}));
        ARENA_PUSH(builder->arena, &fields, (Field){"present", type_of(TYPE_BOOLEAN)});
    }
    return planner_project(builder, input, kept.items,
                           type_row(builder->arena, fields.items, fields.count));
}

static const PlanNode *prune_leaf(const ExprBuilder *builder, const PlanNode *plan,
                                  const bool *used) {
    const Expr **columns = ARENA_ARRAY(builder->arena, const Expr *, plan->schema->field_count);
    for (size_t i = 0; i < plan->schema->field_count; i++)
        if (used[i]) columns[i] = planner_column(builder, plan->schema, i, (Span){0});
    return keep(builder, plan, columns, plan->schema, used);
}

static const PlanNode *prune_selective(const ExprBuilder *builder, const PlanNode *plan,
                                       const bool *used) {
    Projection top = planner_open(builder, plan, (Span){0});
    for (size_t i = 0; i < plan->schema->field_count; i++)
        if (!used[i]) top.expressions[i] = NULL;
    narrow_scan(builder, &top, plan->schema->field_count);
    return keep(builder, top.input, top.expressions, plan->schema, used);
}

static const PlanNode *prune_project(const ExprBuilder *builder, const PlanNode *plan,
                                     const bool *used) {
    const PlanNode *input = plan->inputs[0];
    size_t count = plan->schema->field_count;
    bool *needed = new_flags(builder, input);
    for (size_t i = 0; i < count; i++)
        if (used[i]) expr_mark_columns(plan->expressions[i], needed);

    const Expr **columns = renumber(builder, input->schema, needed);
    const Expr **values = ARENA_ARRAY(builder->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++)
        if (used[i]) values[i] = expr_substitute(plan->expressions[i], columns, builder->arena);
    return keep(builder, prune(builder, input, needed), values, plan->schema, used);
}

static const PlanNode *prune_filter(const ExprBuilder *builder, const PlanNode *plan,
                                    const bool *used) {
    bool *needed = arena_copy(builder->arena, used, plan->schema->field_count);
    expr_mark_columns(plan->predicate, needed);

    const Expr **columns = renumber(builder, plan->schema, needed);
    const PlanNode *filter = planner_filter_on_top(
        builder, prune(builder, plan->inputs[0], needed),
        expr_substitute(plan->predicate, columns, builder->arena), plan->skip_reason);
    return keep(builder, filter, columns, plan->schema, used);
}

static const PlanNode *prune_unnest(const ExprBuilder *builder, const PlanNode *plan,
                                    const bool *used) {
    size_t count = plan->schema->field_count;
    size_t input_count = plan->inputs[0]->schema->field_count;
    bool *needed = new_flags(builder, plan);
    for (size_t i = 0; i < count; i++)
        needed[i] = used[i] || i == plan->unnest.column || i >= input_count;

    const Expr **columns = renumber(builder, plan->schema, needed);
    PlanUnnest unnest = plan->unnest;
    unnest.column = columns[unnest.column]->index;
    const Type *added =
        type_row(builder->arena, plan->schema->fields + input_count, count - input_count);
    const PlanNode *node =
        planner_unnest(builder, prune(builder, plan->inputs[0], needed), unnest, added);
    return keep(builder, node, columns, plan->schema, used);
}

static const PlanNode *prune_union(const ExprBuilder *builder, const PlanNode *plan,
                                   const bool *used) {
    const PlanNode **branches = ARENA_ARRAY(builder->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        branches[i] = prune(builder, plan->inputs[i], used);
    return plan_union(builder->arena, branches, plan->input_count);
}

static const PlanNode *prune_expand(const ExprBuilder *builder, const PlanNode *plan,
                                    const bool *used) {
    const PlanNode *input = plan->inputs[0];
    size_t width = plan->schema->field_count;
    bool *needed = new_flags(builder, input);
    for (size_t i = 0; i < plan->values.row_count * width; i++)
        expr_mark_columns(plan->values.cells[i], needed);

    const Expr **columns = renumber(builder, input->schema, needed);
    ExprList cells = {0};
    for (size_t i = 0; i < plan->values.row_count * width; i++)
        ARENA_PUSH(builder->arena, &cells,
                   expr_substitute(plan->values.cells[i], columns, builder->arena));
    const PlanNode *node = planner_expand(builder, prune(builder, input, needed), plan->schema,
                                          cells.items, plan->values.row_count);
    return prune_leaf(builder, node, used);
}

// The nodes below name their input's columns by number. Each is copied, with a note of where those
// numbers stand, so that they can be changed once it is known which columns stay.
typedef struct References {
    const ExprBuilder *builder;
    LIST(uint32_t *) places;
} References;

static void refer(References *references, uint32_t *place) {
    if (*place != COLUMN_NONE) ARENA_PUSH(references->builder->arena, &references->places, place);
}

#define COPY_ITEMS(references, list)                                                               \
    ((list)->items = arena_copy((references)->builder->arena, (list)->items,                       \
                                (list)->count * sizeof *(list)->items))

static void refer_to_columns(References *references, ColumnList *columns) {
    COPY_ITEMS(references, columns);
    for (size_t i = 0; i < columns->count; i++)
        refer(references, &columns->items[i]);
}

static void refer_to_order(References *references, SortKeys *keys) {
    COPY_ITEMS(references, keys);
    for (size_t i = 0; i < keys->count; i++)
        refer(references, &keys->items[i].column);
}

// Also drops the calls that are not used.
static void refer_to_calls(References *references, AggregateCalls *calls, const bool *used) {
    COPY_ITEMS(references, calls);
    size_t kept = 0;
    for (size_t i = 0; i < calls->count; i++) {
        if (!used[i]) continue;
        AggregateCall *call = &calls->items[kept++];
        *call = calls->items[i];
        refer_to_columns(references, &call->arguments);
        refer(references, &call->filter);
        FrameBound *bounds[] = {&call->frame.start, &call->frame.end};
        for (size_t end = 0; call->frame.by_range && end < COUNT_OF(bounds); end++)
            if (bounds[end]->edge == FRAME_PRECEDING || bounds[end]->edge == FRAME_FOLLOWING)
                refer(references, &bounds[end]->column);
    }
    calls->count = kept;
}

// Adds the columns that are referred to to `needed`, and prunes `input` to those.
static const PlanNode *prune_referred(References *references, const PlanNode *input, bool *needed) {
    for (size_t i = 0; i < references->places.count; i++)
        needed[*references->places.items[i]] = true;
    const Expr **columns = renumber(references->builder, input->schema, needed);
    for (size_t i = 0; i < references->places.count; i++)
        *references->places.items[i] = columns[*references->places.items[i]]->index;
    return prune(references->builder, input, needed);
}

// `node` has the `present` columns of `plan`.
static const PlanNode *keep_present(const ExprBuilder *builder, const PlanNode *node,
                                    const PlanNode *plan, const bool *present, const bool *used) {
    return keep(builder, node, renumber(builder, plan->schema, present), plan->schema, used);
}

static bool *copy_flags(const ExprBuilder *builder, const PlanNode *plan, const bool *used) {
    return arena_copy(builder->arena, used, plan->schema->field_count);
}

static bool any(const bool *flags, size_t count) {
    return memchr(flags, true, count);
}

// Keeps `present` true to a plan that has a constant for want of any other column.
static void need_one(bool *present, size_t count) {
    present[0] |= !any(present, count);
}

static const PlanNode *prune_aggregate(const ExprBuilder *builder, const PlanNode *plan,
                                       const bool *used) {
    PlanAggregate aggregate = plan->aggregate;
    bool *present = copy_flags(builder, plan, used);
    memset(present, true, aggregate.keys.count);
    need_one(present, plan->schema->field_count);

    References references = {builder};
    refer_to_columns(&references, &aggregate.keys);
    refer_to_calls(&references, &aggregate.calls, present + aggregate.keys.count);
    const PlanNode *input =
        prune_referred(&references, plan->inputs[0], new_flags(builder, plan->inputs[0]));
    return keep_present(builder, planner_aggregate(builder, input, aggregate), plan, present, used);
}

static const PlanNode *prune_window(const ExprBuilder *builder, const PlanNode *plan,
                                    const bool *used) {
    PlanWindow window = plan->window;
    size_t width = plan->inputs[0]->schema->field_count;
    if (!any(used + width, window.calls.count)) return prune(builder, plan->inputs[0], used);

    References references = {builder};
    refer_to_columns(&references, &window.partition);
    refer_to_order(&references, &window.order);
    refer_to_calls(&references, &window.calls, used + width);
    bool *present = copy_flags(builder, plan, used);
    if (references.places.count == 0) need_one(present, width);
    const PlanNode *input = prune_referred(&references, plan->inputs[0], present);
    return keep_present(builder, planner_window(builder, input, window), plan, present, used);
}

static const PlanNode *prune_windowing(const ExprBuilder *builder, const PlanNode *plan,
                                       const bool *used) {
    PlanWindowing windowing = plan->windowing;
    References references = {builder};
    refer(&references, &windowing.time);
    refer_to_columns(&references, &windowing.partition);
    bool *present = copy_flags(builder, plan, used);
    memset(present + plan_width(plan->inputs[0]), true, WINDOW_COLUMNS);
    const PlanNode *input = prune_referred(&references, plan->inputs[0], present);
    return keep_present(builder, planner_windowing(builder, input, windowing), plan, present, used);
}

static const PlanNode *prune_sort(const ExprBuilder *builder, const PlanNode *plan,
                                  const bool *used) {
    PlanSort sort = plan->sort;
    References references = {builder};
    refer_to_order(&references, &sort.keys);
    bool *present = copy_flags(builder, plan, used);
    const PlanNode *input = prune_referred(&references, plan->inputs[0], present);
    return keep_present(builder, planner_sort(builder, input, sort), plan, present, used);
}

static const PlanNode *prune_join(const ExprBuilder *builder, const PlanNode *plan,
                                  const bool *used) {
    PlanJoin join = plan->join;
    const PlanNode *left = plan->inputs[0], *right = plan->inputs[1];
    const PlanNode *pairs = planner_join(builder, left, right, (PlanJoin){JOIN_INNER});
    size_t width = left->schema->field_count;
    bool *needed = new_flags(builder, pairs);
    memcpy(needed, used, join_gives_right(join.kind) ? plan->schema->field_count : width);
    if (join.condition) expr_mark_columns(join.condition, needed);

    References left_keys = {builder}, right_keys = {builder};
    COPY_ITEMS(&left_keys, &join.keys);
    for (size_t i = 0; i < join.keys.count; i++) {
        refer(&left_keys, &join.keys.items[i].left);
        refer(&right_keys, &join.keys.items[i].right);
    }
    if (join.as_of == AS_OF_EVENT_TIME) {
        refer(&left_keys, &join.left_time);
        refer(&right_keys, &join.right_time);
    } else if (join.keys.count == 0) {
        need_one(needed, width);
        need_one(needed + width, right->schema->field_count);
    }
    left = prune_referred(&left_keys, left, needed);
    right = prune_referred(&right_keys, right, needed + width);
    if (join.condition)
        join.condition = expr_substitute(join.condition, renumber(builder, pairs->schema, needed),
                                         builder->arena);

    if (join.kind == JOIN_MARK) needed[width] = true;
    return keep_present(builder, planner_join(builder, left, right, join), plan, needed, used);
}

static const PlanNode *prune(const ExprBuilder *builder, const PlanNode *plan, const bool *used) {
    if (can_narrow_scan(plan)) return prune_selective(builder, plan, used);
    switch (plan->kind) {
    case PLAN_SCAN:
    case PLAN_VALUES: return prune_leaf(builder, plan, used);
    case PLAN_PROJECT: return prune_project(builder, plan, used);
    case PLAN_FILTER: return prune_filter(builder, plan, used);
    case PLAN_UNNEST: return prune_unnest(builder, plan, used);
    case PLAN_WINDOWING:
    case PLAN_SESSIONS: return prune_windowing(builder, plan, used);
    case PLAN_MATCH:
        return prune_leaf(
            builder, planner_with_input(builder, plan, prune_columns(builder, plan->inputs[0])),
            used);
    case PLAN_UNION: return prune_union(builder, plan, used);
    case PLAN_EXPAND: return prune_expand(builder, plan, used);
    case PLAN_AGGREGATE: return prune_aggregate(builder, plan, used);
    case PLAN_JOIN: return prune_join(builder, plan, used);
    case PLAN_WINDOW: return prune_window(builder, plan, used);
    case PLAN_SORT:
    case PLAN_LIMIT: return prune_sort(builder, plan, used);
    case PLAN_LOOKUP:
    case PLAN_KEYED: break;
    }
    UNREACHABLE();
}

const PlanNode *prune_columns(const ExprBuilder *builder, const PlanNode *plan) {
    bool *all = new_flags(builder, plan);
    memset(all, true, plan->schema->field_count);
    return prune(builder, plan, all);
}

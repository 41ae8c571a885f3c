// standing_groups.c: an aggregate of a stream has no group that has no rows. But a join relies on
// SQL's answer, as in `x > ALL (query)`. So below one, each group that must exist is given a row of
// its own, which no call takes in.
#include "sql/optimizer.h"
#include "sql/stream/rules.h"

static bool is_below_join(const Site *site) {
    for (site = site->above; site; site = site->above)
        if (site->node->kind == PLAN_JOIN) return true;
    return false;
}

static const PlanNode *standing_rows(Binding *binding, const PlanAggregate *aggregate,
                                     const Type *schema) {
    size_t width = schema->field_count, key_count = aggregate->keys.count;
    size_t count = key_count > 0 ? aggregate->standing_keys.count / key_count : 1;
    const Expr **cells = ARENA_ARRAY(binding->arena, const Expr *, count *width);
    for (size_t group = 0; group < count; group++) {
        const Expr **row = cells + group * width;
        for (size_t i = 0; i < width; i++)
            row[i] = expr_null(&binding->builder, schema->fields[i].type, (Span){0});
        for (size_t i = 0; i < key_count; i++)
            row[aggregate->keys.items[i]] = aggregate->standing_keys.items[group * key_count + i];
    }
    return planner_values(&binding->builder, schema, cells, count);
}

const Stream *rule_standing_groups(StreamPlanner *planner, Site *site) {
    Binding *binding = &planner->binding;
    const PlanNode *node = site->node, *input = node->inputs[0];
    if ((!plan_is_total(node) && node->aggregate.standing_keys.count == 0) || !is_below_join(site))
        return NULL;

    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, input, 0, plan_width(input));
    outputs_add(binding, &outputs, expr_boolean(&binding->builder, true, (Span){0}), "is_real");
    const PlanNode *rows = outputs_project(binding, &outputs, input);
    const PlanNode *branches[] = {rows, standing_rows(binding, &node->aggregate, rows->schema)};

    // A filter of the call's own is NULL in those rows.
    PlanNode standing = *node;
    AggregateCalls *calls = &standing.aggregate.calls;
    calls->items = arena_copy(binding->arena, calls->items, calls->count * sizeof *calls->items);
    for (AggregateCall *call = calls->items; call < calls->items + calls->count; call++)
        if (call->filter == COLUMN_NONE) call->filter = (uint32_t)plan_width(input);
    const PlanNode *all = plan_union(binding->arena, branches, COUNT_OF(branches));
    return rule_aggregate(
        planner,
        site_replace(planner, site, planner_with_input(&binding->builder, &standing, all)));
}

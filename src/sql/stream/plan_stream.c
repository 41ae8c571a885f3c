// plan_stream.c: the pass over the plan, and where in it batch stages give way to keyed nodes.
#include "sql/stream/plan_stream.h"

#include "expr/aggregate.h"
#include "sql/stream/calls.h"
#include "sql/stream/over.h"
#include "sql/stream/ranking_rules.h"
#include "sql/stream/steps.h"

Site *site_input(StreamPlanner *planner, Site *site, size_t number) {
    const PlanNode *node = site->node;
    ASSERT(number < node->input_count);
    if (!site->inputs) {
        site->inputs = ARENA_ARRAY(planner->binding.arena, Site, node->input_count);
        for (size_t i = 0; i < node->input_count; i++)
            site->inputs[i] = (Site){node->inputs[i], site};
    }
    return &site->inputs[number];
}

Site *site_replace(StreamPlanner *planner, const Site *site, const PlanNode *node) {
    return arena_copy(planner->binding.arena, &(Site){node, site->above}, sizeof(Site));
}

static bool expr_reads(const Expr *expr, size_t column) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (expr_reads(expr->arguments[i], column)) return true;
    return expr->kind == EXPR_COLUMN && expr->index == column;
}

bool site_is_read(const Site *site, size_t column) {
    const PlanNode *reader = site->above ? site->above->node : NULL;
    if (!reader || !plan_is_step(reader)) return true;
    NodeExpressions own = plan_expressions(reader);
    for (size_t i = 0; i < own.count; i++)
        if (expr_reads(own.items[i], column)) return true;
    return reader->kind == PLAN_FILTER && site_is_read(site->above, column);
}

bool plan_can_resume(const PlanNode *plan) {
    if (plan->kind == PLAN_KEYED) return true;
    if (plan->kind == PLAN_SCAN) return plan_is_scan_with_position(plan);
    for (size_t i = 0; i < plan->input_count; i++)
        if (!plan_can_resume(plan->inputs[i])) return false;
    return !plan_is_stage(plan);
}

static bool is_left_to_batch(const StreamPlanner *planner, const Site *site) {
    for (const Site *at = site; at; at = at->above)
        if (plan_needs_keyed(at->node)) return false;
    if (planner->is_batch) return !plan_gains_by_slices(site->node);
    return !plan_has_position(site->node) && plan_contains(site->node, plan_is_stage);
}

static bool may_be_keyed(const PlanNode *node) {
    return plan_needs_keyed(node) || plan_gains_by_slices(node);
}

static const PlanNode *final_rows_of(StreamPlanner *planner, Site *site) {
    const Stream *stream = stream_changes(planner, site);
    if (!stream || stream->mode == CHANGES_APPEND) return stream ? stream->plan : NULL;
    return plan_fold_retractions(planner->binding.binder, stream->plan, planner->binding.err);
}

static const Stream *plan_as_batch(StreamPlanner *planner, Site *site) {
    Binding *binding = &planner->binding;
    if (!plan_contains(site->node, may_be_keyed))
        return stream_start(planner, plan_final_rows(binding->binder, site->node, binding->err));

    PlanNode *node = arena_copy(binding->arena, site->node, sizeof *node);
    const PlanNode **inputs = ARENA_ARRAY(binding->arena, const PlanNode *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (!(inputs[i] = final_rows_of(planner, site_input(planner, site, i)))) return NULL;
    node->inputs = inputs;
    return stream_start(planner, node);
}

const Stream *stream_of(StreamPlanner *planner, Site *site) {
    if (site->stream || stream_has_failed(planner)) return site->stream;
    if (is_left_to_batch(planner, site)) return site->stream = plan_as_batch(planner, site);

    site->stream = rules_apply(planner, site);
    if (!site->stream && !stream_has_failed(planner)) site->stream = rule_step(planner, site);
    ASSERT(site->stream ? plan_width(site->stream->plan) == plan_width(site->node)
                        : stream_has_failed(planner));
    return site->stream;
}

static const PlanNode *finish(const StreamPlanner *planner, const PlanNode *plan, Error *err) {
    if (!plan) *err = *planner->binding.err;
    return plan;
}

static bool needs_rules(const PlanNode *node) {
    return plan_is_stage(node) || plan_needs_keyed(node);
}

const PlanNode *plan_stream(Binder *binder, const PlanNode *plan, const StreamRequest *request,
                            Error *err) {
    const ChangeReader *reader = &request->reader;
    if (!plan_contains(plan, needs_rules)) {
        if (!plan_find_changelog(plan)) return plan;
        bool may_follow = request->materializing != MATERIALIZE_FORCE &&
                          (!reader->table || reader->key.count > 0);
        const PlanNode *followed = may_follow ? plan_follow_changes(binder, plan, reader) : NULL;
        if (followed) return followed;
    }

    Error error = {0};
    StreamPlanner planner = {binding_start(binder, &error), .ttl_ms = request->ttl_ms,
                             .is_checkpointed = request->is_checkpointed};
    return finish(&planner, stream_deliver(&planner, &(Site){plan}, request), err);
}

// Counts the rows of an aggregate with no keys, and drops its row if there were none.
static const PlanNode *unless_empty(Binding *binding, const PlanNode *total) {
    const Expr *none = NULL;
    const Aggregate *count = aggregate_bind(&binding->builder, "COUNT", false, &none, &(size_t){0},
                                            (Span){0}, binding->err);
    PlanAggregate counted = {0};
    for (size_t i = 0; i < total->aggregate.calls.count; i++)
        ARENA_PUSH(binding->arena, &counted.calls, total->aggregate.calls.items[i]);
    ARENA_PUSH(binding->arena, &counted.calls, (AggregateCall){count, .filter = COLUMN_NONE});
    const PlanNode *plan = planner_aggregate(&binding->builder, total->inputs[0], counted);

    const Expr *rows =
        planner_column(&binding->builder, plan->schema, plan_width(total), (Span){0});
    const Expr *any =
        BINDING_CALL(binding, (Span){0}, ">", rows, binding_bigint(binding, 0, (Span){0}));
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, plan, 0, plan_width(total));
    return outputs_project(binding, &outputs, planner_filter(&binding->builder, plan, any));
}

// Flink reads any other source as a batch too, or needs it declared, which a bare path is not.
static bool scans_declared_stream(const PlanNode *node) {
    return plan_is_scan_with_position(node) && !node->source->table->is_path;
}

// Below a join a total keeps SQL's one row, as in a stream (standing_groups.c).
static const PlanNode *with_stream_answers(Binding *binding, const PlanNode *plan, bool is_joined) {
    if (plan_needs_keyed(plan) || !plan_contains(plan, scans_declared_stream)) return plan;
    PlanNode *node = arena_copy(binding->arena, plan, sizeof *plan);
    const PlanNode **inputs = ARENA_ARRAY(binding->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        inputs[i] =
            with_stream_answers(binding, plan->inputs[i], is_joined || plan->kind == PLAN_JOIN);
    node->inputs = inputs;
    if (node->kind == PLAN_WINDOW) over_follow_arrival(binding, node);
    if (node->kind != PLAN_AGGREGATE) return node;
    if (!is_joined) node->aggregate.standing_keys.count = 0;
    node->aggregate.follows_updates = calls_follow_order(&node->aggregate.calls) &&
                                      plan_find_changelog(inputs[0]) &&
                                      !plan_contains(inputs[0], plan_is_stage);
    if (is_joined || node->aggregate.follows_updates) return node;
    return plan_is_total(node) ? unless_empty(binding, node) : node;
}

const PlanNode *plan_bounded(Binder *binder, const PlanNode *plan, bool as_stream, Error *err) {
    Error error = {0};
    StreamPlanner planner = {binding_start(binder, &error), .is_batch = true};
    plan = plan_with_ranks_by_arrival(plan, planner.binding.arena);
    if (as_stream) plan = with_stream_answers(&planner.binding, plan, false);
    return finish(&planner, final_rows_of(&planner, &(Site){plan}), err);
}

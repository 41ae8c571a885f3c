// aggregate.c: plans GROUP BY, and SELECT DISTINCT, where no window bounds the groups.
// The details of the node are its AggregateCalls.
#include "expr/aggregate.h"
#include "sql/stream/calls.h"
#include "sql/stream/rules.h"

static Span span_of(const PlanNode *node) {
    const PlanAggregate *aggregate = &node->aggregate;
    if (aggregate->calls.count > 0) return aggregate->calls.items[0].aggregate->span;
    const PlanNode *input = node->inputs[0];
    return input->kind == PLAN_PROJECT ? input->expressions[aggregate->keys.items[0]]->span
                                       : (Span){0};
}

const Stream *rule_aggregate(StreamPlanner *planner, Site *site) {
    Arena *arena = planner->binding.arena;
    const PlanAggregate *aggregate = &site->node->aggregate;
    const Stream *input = stream_changes(planner, site_input(planner, site, 0));
    if (!input) return NULL;
    bool retracts = input->mode != CHANGES_APPEND;
    if (retracts && !calls_check_retractable(&aggregate->calls, planner->binding.err)) return NULL;

    // Under a TTL a distinct row may come again, but as in Flink it is still an insert.
    PlanKeyed keyed = {
        KEYED_AGGREGATE,
        {{aggregate->keys, .ttl_ms = aggregate->ttl_ms}},
        retracts || aggregate->calls.count > 0 ? CHANGES_RETRACT : CHANGES_APPEND,
        .span = span_of(site->node),
        .details = &aggregate->calls,
        .title = arena_printf(arena, "Aggregate%s%s",
                              stream_calls_text(planner, input->plan, aggregate->calls),
                              stream_columns_text(planner, " by ", input->plan, aggregate->keys)),
        .keeps = calls_hold_values(&aggregate->calls, retracts)
                     ? "a row for each group, and the values in it"
                     : "a row for each group",
        .layout = arena_printf(arena, "1%s", stream_calls_layout(planner, aggregate->calls)),
    };
    Stream *stream = stream_keyed(planner, keyed, site->node->schema, input, NULL);
    if (keyed.gives == CHANGES_RETRACT || stream_ttl(planner, aggregate->ttl_ms) == 0)
        stream_add_key(planner, stream,
                       columns_between(&planner->binding, 0, aggregate->keys.count));
    return stream;
}

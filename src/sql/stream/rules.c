#include "sql/stream/rules.h"

// A rule is listed under the topmost node that it matches, and the more particular comes first.
static const struct {
    PlanKind kind;
    StreamRule *rule;
} rules[] = {
    {PLAN_JOIN, rule_join},
    {PLAN_WINDOW, rule_number_copies},
    {PLAN_LIMIT, rule_plain_limit},
    {PLAN_LIMIT, rule_sort},
    {PLAN_SORT, rule_sort},
    {PLAN_FILTER, rule_rank_filter},
    {PLAN_MATCH, rule_match},
    {PLAN_AGGREGATE, rule_window_aggregate},
    {PLAN_AGGREGATE, rule_standing_groups},
    {PLAN_AGGREGATE, rule_aggregate},
    {PLAN_WINDOW, rule_over},
    {PLAN_WINDOWING, rule_windowing},
    {PLAN_SESSIONS, rule_sessions},
    {PLAN_LOOKUP, rule_lookup},
};

bool plan_needs_keyed(const PlanNode *node) {
    return node->kind == PLAN_SESSIONS || node->kind == PLAN_MATCH ||
           (node->kind == PLAN_AGGREGATE && node->aggregate.follows_updates) ||
           (node->kind == PLAN_JOIN && node->join.as_of == AS_OF_EVENT_TIME);
}

const Stream *rules_apply(StreamPlanner *planner, Site *site) {
    const Stream *stream = NULL;
    for (size_t i = 0; i < COUNT_OF(rules) && !stream && !stream_has_failed(planner); i++)
        if (rules[i].kind == site->node->kind) stream = rules[i].rule(planner, site);
    return stream;
}

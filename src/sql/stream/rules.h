// rules.h: the rules that plan a stream, each in a file of its own.
#pragma once

#include "sql/stream/stream.h"

StreamRule rule_aggregate, rule_over;
StreamRule rule_join;
StreamRule rule_number_copies;
StreamRule rule_lookup;
StreamRule rule_match;
StreamRule rule_plain_limit;
StreamRule rule_standing_groups;
StreamRule rule_rank_filter;
StreamRule rule_sort;
StreamRule rule_windowing, rule_sessions, rule_window_aggregate;

// Whether it is an aggregate over windows that overlap so much that a keyed node should do it even
// over input that ends. What is below it may still be left to batch stages.
bool plan_gains_by_slices(const PlanNode *node);

// Tries each rule for the site's kind of node, until one matches or fails.
const Stream *rules_apply(StreamPlanner *planner, Site *site);

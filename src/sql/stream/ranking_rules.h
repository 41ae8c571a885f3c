// ranking_rules.h: what the rules that rank, sort and match rows share.
#pragma once

#include "sql/stream/ranking.h"
#include "sql/stream/rules.h"

extern const char *const rank_function_names[RANK_FUNCTION_COUNT];

// `key` is the only one, and `time` is its role.
static inline bool ranking_prefers_later(TimeRole time, SortKey key, bool keeps_one) {
    return time && key.descending && (keeps_one || time == TIME_ROLE_CLOCK);
}

// The rows of each partition that have the wanted ranks. Of `wanted`, the members up to
// `bound_column` are set.
Stream *stream_rank(StreamPlanner *planner, const Stream *input, ColumnList partition,
                    PlanRanking wanted, Span span);

// Has batch stages keep the rows that a stream would, where those depend on the order of arrival.
const PlanNode *plan_with_ranks_by_arrival(const PlanNode *plan, Arena *arena);

// The input appends, and `order` starts with rising time. Rows that agree in `partition` come in
// that order.
const Stream *stream_time_sort(StreamPlanner *planner, const Stream *input, ColumnList partition,
                               SortKeys order, Span span);

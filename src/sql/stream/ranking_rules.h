// ranking_rules.h: what the rules that rank, sort and match rows share.
#pragma once

#include "sql/stream/ranking.h"
#include "sql/stream/rules.h"

extern const char *const rank_function_names[RANK_FUNCTION_COUNT];

// The rows of each partition that have the wanted ranks. Of `wanted`, the members up to
// `shows_rank` are set.
Stream *stream_rank(StreamPlanner *planner, const Stream *input, ColumnList partition,
                    PlanRanking wanted, Span span);

// The input appends, and `order` starts with rising time. Rows that agree in `partition` come in
// that order.
const Stream *stream_time_sort(StreamPlanner *planner, const Stream *input, ColumnList partition,
                               SortKeys order, Span span);

// plan_text.h: the pieces of a line of EXPLAIN. Each appends nothing if its list is empty.
#pragma once

#include "sql/plan.h"

void plan_append_columns(Buffer *out, const char *lead, const PlanNode *input,
                         const ColumnList *columns);
void plan_append_order(Buffer *out, const char *lead, const PlanNode *input, const SortKeys *keys);
void plan_append_calls(Buffer *out, const PlanNode *input, const AggregateCalls *calls);

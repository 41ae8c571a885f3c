// bind_hints.h: the hint STATE_TTL('name' = '1 d', ...), which gives the state that a SELECT keeps
// of one of its tables another lifetime than table.exec.state.ttl.
#pragma once

#include "sql/binding.h"

// Checks the hint's names, and marks the joins of `plan`, which is that of the SELECT's FROM.
const PlanNode *hint_joins(Binding *binding, const AstSelect *select, const PlanNode *plan);
// For the GROUP BY or the DISTINCT of a SELECT from one table.
const PlanNode *hint_aggregate(Binding *binding, const AstSelect *select, const PlanNode *plan);

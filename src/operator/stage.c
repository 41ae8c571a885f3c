#include "operator/stage.h"

const StageType *stage_type(PlanKind kind) {
    static const StageType *const types[] = {
        [PLAN_AGGREGATE] = &aggregate_stage, [PLAN_JOIN] = &join_stage,
        [PLAN_WINDOW] = &window_stage,       [PLAN_SORT] = &sort_stage,
        [PLAN_LIMIT] = &limit_stage,         [PLAN_KEYED] = &keyed_stage,
    };
    return types[kind];
}

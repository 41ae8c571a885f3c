// plan_stream.h: makes a finished plan into the one that runs. Every plan goes one of these ways.
#pragma once

#include "sql/changes.h"

// table.exec.sink.upsert-materialize
typedef enum Materializing { MATERIALIZE_AUTO, MATERIALIZE_NONE, MATERIALIZE_FORCE } Materializing;

typedef struct StreamRequest {
    ChangeReader reader;
    bool is_discarded;    // Nobody looks at the changes.
    bool is_checkpointed; // A later run carries on, so all that it remembers must be in state.
    Materializing materializing;
    int64_t ttl_ms;
} StreamRequest;

// Gives results as the input comes. It keeps no state if it can be right without.
const PlanNode *plan_stream(Binder *binder, const PlanNode *plan, const StreamRequest *request,
                            Error *err);

// Gives only inserts: the rows that are left when the input has ended. With `as_stream`, those that
// a stream would leave, which has no row for an aggregate of nothing.
const PlanNode *plan_bounded(Binder *binder, const PlanNode *plan, bool as_stream, Error *err);

// Whether a job that runs the plan can carry on from a checkpoint. What has no position or keeps
// rows outside the state must feed a keyed node, which takes it all before the first.
bool plan_can_resume(const PlanNode *plan);

// state_recovery.h: chooses what a job with state starts from: its newest checkpoint that agrees
// with its sinks, a savepoint, or nothing. Nothing is right only if no sink has a row from an
// earlier state, so otherwise a job that has no such checkpoint refuses to start (invariant 8).
#pragma once

#include "runtime/saved/keeper.h"

// A value that changes whenever any statement of the job publishes a checkpoint with state.
bool state_recovery_survey(const Graph *graph, uint64_t *survey, Error *err);

// The sinks were opened after `survey` was taken. A statement that has no folder yet names one
// after `statement`. Raises `last_epoch` to the folder's. Opens the flow's state, if there is any.
bool state_recover(Keeper *keeper, uint64_t statement, uint64_t survey, int64_t *last_epoch,
                   Error *err);

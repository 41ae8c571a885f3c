// savepoints.h: the savepoints of a script's jobs: taking one, and what a run needs for that.
#pragma once

#include "runtime/saved/control.h"
#include "session/session.h"

typedef struct SavepointRequest {
    const char *folder; // In which to make it. NULL to go by the script's setting.
    bool stops_job;
} SavepointRequest;

// `session` has made a dry pass over the script. Prints where the savepoint is.
bool savepoints_take(Session *session, const SavepointRequest *request, Error *err);

// After a run: notes any state in the folders of its jobs that the script has no use for.
void savepoints_report_leftovers(Session *rehearsal);

// In a dry pass: refuses a savepoint that the job could not start from.
bool savepoints_check(Session *session, const PlannedJob *job, Error *err);
// Sets `control` if the job keeps state.
bool savepoints_listen(Session *session, const PlannedJob *job, JobControl **control, Error *err);

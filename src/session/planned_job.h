// planned_job.h: a job whose statements are bound, and the sources and sinks that it needs.
#pragma once

#include "connector/connector.h"
#include "runtime/job.h"
#include "session/dead_letter.h"
#include "session/settings.h"
#include "table/replacement.h"

struct Session;

// All that the job writes to one table.
typedef struct JobTarget {
    const TableDefinition *table;
    const char *address;  // LakeTable.address, or the name of a connector's table.
    const char *job_name; // Names the marker: a script may give each INSERT its own.
    Properties hints;
    Replacement *replacement;    // NULL to append.
    Overwrite *overwrite;        // The same, for a connector's table.
    const struct EditWork *edit; // For a MERGE, UPDATE or DELETE, whose source the one plan is.
    LIST(const PlanNode *) plans;
    LIST(JobInput) inputs;
    bool has_key; // Its later rows replace earlier ones.
    Sink *result; // For a SELECT, borrowed, in place of all but `plans` and `inputs`.
} JobTarget;

// Lives in the session's arena.
typedef struct PlannedJob {
    size_t number;
    JobMode mode;
    bool endless;
    bool is_limited; // A LIMIT may end it all the same.
    const char *attempt;
    Settings settings; // As they were at its first statement.
    PlanSources sources;
    LIST(JobTarget) targets;
    DeadLetterTarget dead_letter;
    Buffer *analysis; // As in JobSpec.
} PlannedJob;

PlannedJob *planned_job_create(struct Session *session, JobMode mode, bool endless);
JobTarget *planned_job_find_target(const PlannedJob *job, const char *address); // Or NULL.
size_t planned_job_add_source(PlannedJob *job, const PlanSource *source,
                              Arena *arena); // Its index.

ConnectorRequest *source_request_create(const PlanSource *plan, Arena *arena); // With no options.
// Finds the connector that `options` name, and gives the request the others.
const Connector *request_connector(const TableDefinition *table, Properties options,
                                   ConnectorRequest *request, Error *err);

// What these two create borrows from `arena`.
bool job_source_create(const PlanSource *plan, const Settings *settings, Arena *arena,
                       JobSource *source, Error *err);
Sink *job_target_create_sink(const JobTarget *target, Arena *arena, Error *err);

// These two check options by creating, and not opening, sources and sinks. The first also refuses
// an endless source in batch mode.
bool sources_check(struct Session *session, const PlanSources *sources, bool *endless, Error *err);
bool job_target_check(const JobTarget *target, Arena *arena, Error *err);

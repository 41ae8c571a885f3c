// lookups.h: the tables that a job's lookup joins ask.
#pragma once

#include "operator/lookup/lookup.h"
#include "runtime/job.h"

struct Session;

// Creates, and does not open, one for each lookup join in `plan`. They borrow from `arena`.
bool lookups_create(const PlanNode *plan, LookupTables *tables, Arena *arena, Error *err);
bool lookups_open(const JobSpec *job, bool endless, Error *err);
void lookups_destroy(const LookupTables *tables);

bool lookups_check(struct Session *session, const PlanNode *plan, Error *err); // Their options.

// changelogs.h: finds the sources that are changelogs, and chooses between a stream and a batch.
#pragma once

#include "sql/binder.h"

struct Session;

// For a table with a connector: sets what its source gives, by the connector and the format.
bool changelog_describe_source(PlanSource *source, Arena *arena, Error *err);

typedef enum QueryUse {
    QUERY_BOUNDED,
    QUERY_ENDLESS,
    QUERY_FEEDS_BATCH, // A part of a MERGE, UPDATE or DELETE.
    QUERY_FEEDS_STREAM,
} QueryUse;

// These two replace the plan by the one to run (sql/stream/plan_stream.h).
bool settle_query(struct Session *session, const PlanNode **plan, QueryUse use, Error *err);
bool settle_insert(struct Session *session, BoundInsert *insert, bool endless, bool overwrites,
                   Error *err);

bool offer_batch(Error *err); // Adds to the error at hand that bounded input has another way.

// The columns by which rows replace one another. None if the INSERT only appends.
ColumnList insert_target_key(const TableDefinition *target, const Properties *options,
                             Arena *arena);

// source.h: reads the changes of an Iceberg table, one snapshot after another.
// Invariants: (1) No slice of a snapshot is claimed before the step that ends the one before it.
//             (2) Each scan has a source of its own, so one cursor is active. Others are passive.
#pragma once

#include "connector/connector.h"
#include "connector/scan/stream/options.h"
#include "iceberg/catalog.h"

// All of it is borrowed.
typedef struct StreamedTable {
    // A streaming read loads the table anew, and needs it to have the same uuid.
    Catalog *catalog;
    TableId id;
    const char *uuid;
    const TableMetadata *metadata; // Any other read uses this version.
} StreamedTable;

// Fails unless `table` is still that one, and has the columns that are `read` as they were.
bool table_stream_check(const StreamedTable *origin, const Type *read, const TableMetadata *table,
                        Error *err);

// Uses the request's schema, which may hold `change_facts`, and its predicate.
Source *table_stream_create(const StreamedTable *table, const StreamOptions *options,
                            const ConnectorRequest *request);

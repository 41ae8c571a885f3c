// reading.h: tables that are read from files and not through a connector: Iceberg tables at some
// version, their changes, their metadata tables, and Parquet files.
#pragma once

#include "connector/scan/metadata_tables.h"
#include "connector/scan/parquet_source.h"
#include "connector/scan/stream/source.h"
#include "session/catalogs.h"
#include "sql/plan.h"

// What a TableDefinition's `reading` points to.
typedef struct Reading {
    ParquetTable parquet;          // Has `files` unless this is about an Iceberg table.
    const TableShape *shape;       // Of the Iceberg table.
    const TableMetadata *metadata; // NULL if that is only planned.
    const MetadataTable *about;    // Set for a metadata table.
    const Snapshot *snapshot;      // Chosen by reading_prepare(). NULL if there is none.
    const StreamOptions *stream;   // Set by it too, if the table's changes are read.
    StreamedTable streamed;
    // For a lookup join, which loads the table anew: the branch that is read or else the snapshot.
    const LakeTable *stored;
    const char *branch;
    int64_t snapshot_id;
} Reading;

// The definition of a table that can only be read.
TableDefinition *reading_define(Reading reading, const char *name, const Type *schema,
                                Arena *arena);

// For a name such as db.t$files. Leaves `entry` zeroed unless the part before '$' names an Iceberg
// table.
bool reading_find_metadata_table(Catalogs *catalogs, const ObjectName *name, CatalogEntry *entry,
                                 Error *err);
// Adds a hint if `name` looks like Spark's db.t.snapshots. Returns false.
bool reading_suggest_dollar(const ObjectName *name, Error *err);

// SqlCatalog's hooks. The context is the Catalogs.
bool reading_prepare(void *context, PlanSource *source, const Properties *hints, Error *err);
bool path_table_find(void *context, const char *path, Span span, const TableDefinition **table,
                     Error *err);

ParquetTable reading_declared_parquet(const TableDefinition *table, Arena *arena);
bool reading_applies(const PlanSource *source);
// For such a source. The request has the options of a connector's table, or none.
Source *reading_create_source(const PlanSource *source, const ConnectorRequest *request,
                              Error *err);

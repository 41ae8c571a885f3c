// connector.h: the connectors that a table's 'connector' option can name.
// Creating a source or a sink checks its options and touches nothing outside the process, so
// `calve check` creates them too. Iceberg tables are reached through their catalog instead.
#pragma once

#include "operator/lookup/lookup.h"
#include "operator/sink.h"
#include "operator/source.h"

// An INSERT OVERWRITE replaces the partitions that it writes, and those that it names in full.
typedef struct Overwrite {
    LIST(Batch) named; // One row each, of which only the partition columns are set.
} Overwrite;

// Everything here is borrowed until the source or sink is destroyed.
typedef struct ConnectorRequest {
    const char *table;         // Its name, for messages.
    const Type *schema;        // The physical columns.
    const Properties *options; // Without 'connector'.
    // Sources: the metadata columns to add after the physical ones, named by their keys and with
    // the connector's types; and a ROW of both. Without metadata, `output` equals `schema`.
    const Type *metadata, *output;
    const struct Predicate *predicate; // Sources: PlanSource's.
    Arena *arena;
    // What a source's rows are to mean, and the names of the table's primary key.
    ChangeMode changes;
    const char *const *key;
    size_t key_count;
    const bool *deciding; // PlanSource's.
    // Sources of files: if set, these are read in place of those that the options name.
    const struct ListedFile *files;
    size_t file_count;
    // The columns that PARTITIONED BY names, and for each column whether it is one. Or NULL.
    const uint32_t *partitions;
    size_t partition_count;
    const bool *in_path;
    const Overwrite *overwrite; // Sinks: NULL to append.
} ConnectorRequest;

typedef LIST(Bytes) RecordList;

// The changes that a connector's sink can be given.
typedef enum SinkTakes {
    SINK_APPENDS,
    SINK_UPSERTS, // By the table's primary key. With none, appends.
    SINK_ANY,
    SINK_DISCARDS,
} SinkTakes;

typedef struct Connector {
    const char *name;
    const Type *metadata; // A ROW of the metadata columns on offer, or NULL.
    Source *(*create_source)(const ConnectorRequest *request, Error *err);
    Sink *(*create_sink)(const ConnectorRequest *request, Error *err);
    // For schema inference: copies about `bytes_max` of raw records into `arena`, terminated as a
    // decoder needs them, drawing on every split it can. A source created later still reads them
    // all. Format options are not looked at. An empty input gives an empty list.
    bool (*sample)(const Properties *options, size_t bytes_max, const atomic_bool *stop,
                   Arena *arena, RecordList *records, Error *err);
    const char *value_prefix; // Comes before each metadata key of its format. NULL if it has none.
    SinkTakes takes;
    LookupTable *(*create_lookup)(const ConnectorRequest *request, const PlanLookup *plan,
                                  Error *err);
    bool overwrites; // Its sink obeys ConnectorRequest.overwrite.
} Connector;

// Fails with the nearest name.
const Connector *connector_find(const char *name, Error *err);

// A ROW of the connector's own metadata columns and those of the format in `options`, or NULL.
const Type *connector_metadata(const Connector *connector, const Properties *options, Arena *arena);
// What to ask of the format that reads the request's values into `schema`. Its batches have those
// columns, and then the requested metadata that the connector itself lacks, in the same order.
FormatRequest connector_value_request(const Connector *connector, const ConnectorRequest *request,
                                      const Type *schema);

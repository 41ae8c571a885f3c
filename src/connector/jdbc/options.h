// options.h: the options of the jdbc connector. One definition may serve to scan, look up and
// write, so all are read for each.
#pragma once

#include "connector/connector.h"
#include "iceberg/catalog/postgres_uri.h"

typedef struct ScanPartitions {
    const char *column; // NULL to read with one query.
    int64_t count, lower, upper;
} ScanPartitions;

// A limit of 0 is none.
typedef struct CacheOptions {
    bool is_on, keeps_misses;
    int64_t rows_max, after_write_ms, after_access_ms;
} CacheOptions;

enum { FILTERS_ALWAYS, FILTERS_NEVER };

typedef struct JdbcOptions {
    PostgresTarget target;
    const char *table;
    int64_t fetch_rows, flush_rows;
    int64_t lookup_retries, sink_retries;
    int filters; // Whether a scan's go to the server.
    ScanPartitions partitions;
    CacheOptions cache;
} JdbcOptions;

// In the request's arena. Also refuses the columns whose types have no counterpart.
const JdbcOptions *jdbc_options_read(const ConnectorRequest *request, Error *err);

Source *jdbc_source_create(const ConnectorRequest *request, Error *err);
Sink *jdbc_sink_create(const ConnectorRequest *request, Error *err);
LookupTable *jdbc_lookup_create(const ConnectorRequest *request, const PlanLookup *plan,
                                Error *err);

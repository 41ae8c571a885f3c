// options.h: what a filesystem table says about writing to it.
#pragma once

#include "connector/connector.h"
#include "parquet/encoder.h"

typedef enum CommitTrigger { TRIGGER_PROCESS_TIME, TRIGGER_PARTITION_TIME } CommitTrigger;

typedef struct FileSinkOptions {
    const char *root;              // A URL.
    const char *commits, *staging; // The job's own folders in it, once the sink is open.
    const Type *schema;
    const uint32_t *partitions; // Columns, which go into the names of folders.
    size_t partition_count;
    const Type *stored; // The other columns.
    const char *null_name;
    const Overwrite *overwrite; // Or NULL.

    const Format *format; // NULL for Parquet.
    const char *extension;
    ParquetSchema parquet_schema;
    ParquetSettings parquet;
    int64_t file_bytes, rollover_ms, inactivity_ms;

    const char *success_name; // NULL unless partitions get such a file.
    CommitTrigger trigger;
    int64_t delay_ms;
    const char *time_pattern; // "$dt $hour:00:00"
    const struct TimeZone *zone;
} FileSinkOptions;

// Allocates in the request's arena.
bool file_sink_options_read(const ConnectorRequest *request, FileSinkOptions *options, Error *err);

// originals.h: the tables of which a lookup join makes a local copy.
// What these create lives in the request's arena, and borrows all that it is given.
#pragma once

#include "connector/lookup/table.h"
#include "connector/scan/parquet_source.h"
#include "connector/scan/stream/source.h"

// Follows `branch`, or stays at `snapshot` if that is NULL.
Original *iceberg_original_create(const StreamedTable *table, const char *branch, int64_t snapshot,
                                  const ConnectorRequest *request);

// The request has the options of the filesystem connector. `parquet` is NULL for other formats.
Original *files_original_create(const ParquetTable *parquet, const ConnectorRequest *request,
                                Error *err);

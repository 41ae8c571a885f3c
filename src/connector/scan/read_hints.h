// read_hints.h: the OPTIONS hints of a query of an Iceberg table, in Flink's spelling, and the
// version of the table that they ask for.
#pragma once

#include "connector/scan/stream/options.h"

typedef struct TableVersion {
    const Snapshot *snapshot;    // NULL if the table is empty.
    bool is_past;                // It is then read in the schema that it had.
    const StreamOptions *stream; // Set if its changes are read instead.
    const char *branch;          // Set if it is the head of that.
} TableVersion;

// `table` is NULL for one that is only planned. In a `rehearsal`, a branch, tag or time that the
// table lacks is no error, since an earlier statement may be about to make it.
bool read_hints_resolve(const Properties *hints, const TableShape *shape,
                        const TableMetadata *table, bool rehearsal, Arena *arena,
                        TableVersion *version, Error *err);

// Fails if `hints` ask for a version, which only an Iceberg table has.
bool read_hints_check_no_version(const Properties *hints, const char *table, Error *err);

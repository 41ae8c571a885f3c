// key_index.h: tells where the live rows of a table's keys are, in one snapshot (invariant 12).
// It learns only from the table, so a writer's own commits, its compactions and other engines'
// changes are all followed alike: by reading the keys of new files, and the deletes that changed.
// What it has learnt outlasts the process. If that is lost or damaged, it reads the table again.
// Threads: one at a time.
#pragma once

#include "iceberg/deletes.h"
#include "state/disks/disks.h"
#include "state/key_bytes.h"

typedef struct KeyIndex KeyIndex;

typedef struct KeyIndexOptions {
    Disks *disks;
    const char *table_name; // For the log.
    const int32_t *key_ids; // The key's fields, in the order in which keys are encoded.
    size_t key_count;
    int32_t version_id; // The field that holds a row's version, or 0.
    Budget *budget;
    // Or NULL. It ends only a follow that has taken some seconds, so a last commit can still land.
    const atomic_bool *stop;
} KeyIndexOptions;

// A live data file. It lasts until the next key_index_follow().
typedef struct IndexedFile {
    ScanFile scan;  // For RowDeletes.live and data_reader_open().
    uint32_t place; // Its own, below key_index_file_count().
} IndexedFile;

enum { ROW_ID_NONE = -1 };

// A row that no delete of any kind has removed.
typedef struct KeyCopy {
    const IndexedFile *file;
    int64_t position;
    int64_t row_id; // ROW_ID_NONE if the row has none, as before format 3.
    Bytes version;  // From key_bytes_encode(). Its `data` is NULL for a NULL, or with no field.
} KeyCopy;

// Key i has copies[starts[i]] up to copies[starts[i + 1]]: the latest commit's last row first.
typedef struct KeyMatches {
    const uint32_t *starts;
    const KeyCopy *copies;
} KeyMatches;

// Copies the options, and touches no file.
KeyIndex *key_index_create(const KeyIndexOptions *options);
// Saves what it has learnt. A failure to do so costs only time, and is logged. Accepts NULL.
void key_index_destroy(KeyIndex *index);

// Brings the index to a snapshot of `table`, on any branch, or to SNAPSHOT_NONE. It borrows `table`
// for the lookups that follow. After a failure it can be called again, and keeps what was done.
bool key_index_follow(KeyIndex *index, const TableMetadata *table, int64_t snapshot_id, Error *err);
size_t key_index_file_count(const KeyIndex *index);

// The keys come from key_bytes_encode(), in any order, and none is NULL. Those that are not in
// memory are read in sorted order, so a call with 100,000 or more is much cheaper for each key.
bool key_index_find(KeyIndex *index, const Bytes *keys, size_t count, Arena *arena,
                    KeyMatches *matches, Error *err);

// Removes the indexes of a table that was dropped, unless they are in use.
void key_index_remove(Disks *disks, const char *table_uuid);

// journal.h: a file of changes to a shard's tables, in the order in which they apply. Writing one
// takes no sorting and no RocksDB.
// It is a run of blocks, so two journals end to end are a journal. A block is its length and its
// XXH3 hash, 8 bytes each, and then records: the table's id and the lengths of the key and the
// stored value as varints, and those two.
// Threads: one at a time.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct JournalRecord {
    uint32_t table;
    Bytes key, stored;
} JournalRecord;

// Starts with `path` and the budget of `block` set. It holds no descriptor between calls.
typedef struct Journal {
    char *path;
    Buffer block;
    uint64_t bytes; // In the file.
} Journal;

bool journal_start_with(Journal *journal, const char *other_path, Error *err); // A small one.
bool journal_append(Journal *journal, const JournalRecord *record, Error *err);
bool journal_flush(Journal *journal, Error *err); // Not durably. Frees the block.

// Takes a block's records, some at a time.
typedef bool (*JournalVisitor)(void *context, const JournalRecord *records, size_t count,
                               Error *err);
enum { JOURNAL_VISIT_RECORDS_MAX = 64 };

// Reports `bytes` other than the file's size as damage.
bool journal_read(const char *path, uint64_t bytes, Budget *budget, JournalVisitor visit,
                  void *context, Error *err);

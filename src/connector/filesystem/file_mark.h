// file_mark.h: a place in a file that also proves what came before it (invariant 9).
#pragma once

#include "base/budget.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/random.h"
#include "connector/filesystem/listing.h"

struct LedgerEntry;

// Marks add up: the mark of a part of a file is the sum of the marks of its pieces, so threads can
// hash their chunks in any order.
typedef struct FileMark {
    uint64_t bytes, lines;
    uint64_t hash;
    uint64_t first_record;    // Hashes the first line past the preamble that is not blank, or is 0.
    uint64_t unfinished_hash; // The share in `hash` of a last line that has no break.
} FileMark;

uint64_t record_hash(Bytes line); // Ignores space at the end. 0 for a blank line.

// Adds a line that starts at byte `offset` of its file, and has a line break if `finished`.
static inline void mark_add_line(FileMark *mark, uint64_t offset, Bytes line, bool finished,
                                 uint64_t preamble_bytes) {
    mark->bytes += line.length + finished;
    mark->lines += finished;
    uint64_t hash = random_next(&(Random){hash_bytes(line, 0) ^ offset});
    mark->hash += hash;
    if (!finished) mark->unfinished_hash += hash;
    if (!mark->first_record && offset + line.length > preamble_bytes)
        mark->first_record = record_hash(line);
}

static inline void mark_add(FileMark *mark, const FileMark *next_piece) {
    mark->bytes += next_piece->bytes;
    mark->lines += next_piece->lines;
    mark->hash += next_piece->hash;
    mark->unfinished_hash += next_piece->unfinished_hash;
    if (!mark->first_record) mark->first_record = next_piece->first_record;
}

bool file_read_first_record(ListedFile *file, Error *err); // Unless it is known already.
// The same for those objects among `files` that have no entry in `matches`, many at a time.
bool objects_read_first_records(FileListing *files, struct LedgerEntry *const *matches, Error *err);

typedef struct FileScan {
    const atomic_bool *stop;
    uint64_t bytes_max;                                 // The line that reaches this is the last.
    void (*visit)(const FileMark *mark, void *context); // After each line. May be NULL.
    void *context;
} FileScan;

// The marks of these two have the right first record only after file_read_first_record().

// Sets `mark` to the end of the file, or of the part asked for.
bool file_scan(const ListedFile *file, const FileScan *scan, FileMark *mark, Error *err);

// Reads the file up to `mark`, and tells whether that part is as it was. If so, and the mark was
// inside a last line that has since been continued, the mark moves to an end of that line.
bool file_verify_mark(const ListedFile *file, const atomic_bool *stop, FileMark *mark, bool *intact,
                      Error *err);

// line_reader.h: cuts a file or a pipe into chunks of whole lines.
// Claiming a chunk of a plain file only finds where it ends, so many threads can load chunks of one
// file at once. A compressed file, an object or a pipe is read in order, as part of the claim.
// Offsets count bytes after decompression.
// Threads: one claims at a time; any number load.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "connector/filesystem/listing.h"

#define STANDARD_INPUT_PATH "-"

enum { CHUNK_BYTES = 1 << 20 };

typedef struct LineReader LineReader;

typedef enum ChunkStatus {
    CHUNK_READY,
    CHUNK_LATER,      // A pipe has no whole line just now.
    CHUNK_UNFINISHED, // All that is left of a growing file is an unfinished line.
    CHUNK_END,
} ChunkStatus;

typedef struct Chunk {
    ChunkStatus status;
    uint64_t start, end;
    bool loaded;
} Chunk;

// What to make of a file that seems to stop in the middle.
typedef enum EndRule {
    END_FINAL,   // A last line needs no line break. Compressed data that is cut short is an error.
    END_GROWING, // Both are CHUNK_UNFINISHED.
    END_LENIENT, // A last line needs no line break. Compressed data that is cut short is
                 // unfinished.
} EndRule;

// A plain file is read as far as its size at this moment.
LineReader *line_reader_open(const char *path, EndRule end_rule, Budget *budget, Error *err);
// The same, or for an object the version that was listed. That is whole, so nothing in it is ever
// unfinished. Opening it starts to fetch about `expected_bytes`, and does not wait.
LineReader *line_reader_open_listed(const ListedFile *file, EndRule end_rule,
                                    uint64_t expected_bytes, Budget *budget, Error *err);
void line_reader_close(LineReader *reader); // Accepts NULL.

// Claims about `bytes` from the next line on, but nothing past `limit`, which is the end of a line.
bool line_reader_claim(LineReader *reader, size_t bytes, uint64_t limit, Buffer *buffer,
                       Chunk *chunk, Error *err);
// Leaves a claimed chunk in the `buffer` of its claim, followed by a '\n'.
bool line_reader_load(const LineReader *reader, const Chunk *chunk, Buffer *buffer, Error *err);
// Claims and loads.
bool line_reader_next(LineReader *reader, size_t bytes, Buffer *buffer, Chunk *chunk, Error *err);

bool line_reader_skip_to(LineReader *reader, uint64_t offset, Error *err); // Of a file; forward.
void line_reader_unread(LineReader *reader, Bytes bytes); // Its latest bytes come again.

bool line_reader_may_grow(const LineReader *reader);
bool line_reader_is_sequential(const LineReader *reader);
uint64_t line_reader_stored_bytes(const LineReader *reader); // Taken so far, before decompression.
uint64_t line_reader_inode(const LineReader *reader);

// Takes the next line, without its break, off the front of `rest`, which is not empty.
static inline Bytes take_line(Bytes *rest) {
    const char *line_break = memchr(rest->data, '\n', rest->length);
    Bytes line = {rest->data, line_break ? (size_t)(line_break - rest->data) : rest->length};
    size_t taken = line.length + (line_break != NULL);
    *rest = (Bytes){rest->data + taken, rest->length - taken};
    return line;
}

// record_reader.h: cuts a file into chunks of whole records, for a format in which a record may
// have several lines. Such a chunk has to be read to find its end, so it is loaded as it is
// claimed. For any other format this is just the line reader. Threads: one at a time for each file.
#pragma once

#include "connector/filesystem/line_reader.h"
#include "format/format.h"

// Learns the layout from a reader that is at the start, and leaves it there. `*layout` stays NULL
// if the format needs none, or the file has no line yet.
bool record_reader_inspect(LineReader *reader, const Format *format, FileLayout **layout,
                           Error *err);

// As line_reader_claim(). `layout` may be NULL.
bool record_reader_claim(LineReader *reader, const Format *format, const FileLayout *layout,
                         size_t bytes, uint64_t limit, Buffer *buffer, Chunk *chunk, Error *err);

// How much of a chunk that starts at `offset` lies in the preamble.
static inline size_t preamble_bytes_in(const FileLayout *layout, uint64_t offset, Bytes chunk) {
    if (!layout || offset >= layout->preamble_bytes) return 0;
    return MIN(layout->preamble_bytes - offset, chunk.length);
}

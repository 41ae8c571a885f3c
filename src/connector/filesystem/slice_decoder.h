// slice_decoder.h: one worker's way from a chunk of lines to batches.
#pragma once

#include "connector/connector.h"
#include "connector/filesystem/file_mark.h"
#include "connector/filesystem/listing.h"

#define FILE_PARTITIONS_KEY "file.partitions"

extern const Type file_metadata; // A ROW of the metadata columns on offer.

typedef struct SliceDecoder {
    const ConnectorRequest *request;
    Decoder *decoder;
    Buffer chunk;       // The caller loads it.
    size_t chunk_bytes; // How much to load next, for about `slice_records` lines.
    uint32_t slice_records;
    Bytes records[2 * BATCH_ROWS];
    uint32_t lines[2 * BATCH_ROWS]; // On which each starts, counted in the chunk.
    uint64_t sequence, inode;
} SliceDecoder;

SliceDecoder *slice_decoders_create(const ConnectorRequest *request, const Format *format,
                                    const SourceStart *start);    // One for each worker.
void slice_decoders_destroy(SliceDecoder *decoders, int workers); // Accepts NULL.

// Decodes and emits the chunk, which starts at byte `offset` of `file`, and adds it to `contents`.
bool slice_decode(SliceDecoder *decoder, const ListedFile *file, const FileLayout *layout,
                  uint64_t offset, SliceOutput *output, FileMark *contents, Error *err);

// The place is the slice's sequence number and the line's index in the slice.
Origin slice_origin(const SliceDecoder *decoder, uint32_t record);

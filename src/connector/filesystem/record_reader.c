#include "connector/filesystem/record_reader.h"

#include "base/limits.h"
#include "base/text.h"

enum { HEAD_BYTES = 32 << 10 };

bool record_reader_inspect(LineReader *reader, const Format *format, FileLayout **layout,
                           Error *err) {
    if (!format->type->inspect) return true;
    Buffer head = {0}, piece = {0};
    Chunk chunk = {CHUNK_READY};
    bool ok = true;
    while (ok && chunk.status == CHUNK_READY && head.length < HEAD_BYTES / 2) {
        ok = line_reader_next(reader, HEAD_BYTES, &piece, &chunk, err);
        buffer_append(&head, piece.data, piece.length);
    }
    if (ok && head.length > 0) {
        line_reader_unread(reader, buffer_bytes(&head));
        *layout = format->type->inspect(format, buffer_bytes(&head), err);
        ok = *layout;
    }
    buffer_deinit(&head);
    buffer_deinit(&piece);
    return ok;
}

static size_t measure_whole_records(const Format *format, const FileLayout *layout, uint64_t offset,
                                    Bytes text) {
    size_t at = preamble_bytes_in(layout, offset, text);
    while (at < text.length) {
        size_t length =
            format->type->measure_record(layout, (Bytes){text.data + at, text.length - at});
        if (length == RECORD_OPEN) return at;
        at += length + 1;
    }
    return text.length;
}

// Appends the next lines to a chunk that holds only the start of a record.
static bool extend(LineReader *reader, uint64_t limit, Buffer *buffer, Chunk *chunk,
                   ChunkStatus *status, Error *err) {
    *status = CHUNK_END;
    if (chunk->end >= limit) return true;
    if (buffer->length > RECORD_BYTES_MAX) {
        error_set(err, ERR_INPUT, "a record is longer than the limit of %s",
                  size_text(RECORD_BYTES_MAX).text);
        return error_hint(err, "Look there for a quote that is never closed.");
    }
    Buffer more = {.budget = buffer->budget};
    Chunk next;
    bool ok = line_reader_claim(reader, buffer->length, limit, &more, &next, err) &&
              (next.status != CHUNK_READY || line_reader_load(reader, &next, &more, err));
    *status = next.status;
    buffer_append(buffer, more.data, more.length);
    chunk->end += more.length;
    buffer_deinit(&more);
    return ok;
}

bool record_reader_claim(LineReader *reader, const Format *format, const FileLayout *layout,
                         size_t bytes, uint64_t limit, Buffer *buffer, Chunk *chunk, Error *err) {
    if (!line_reader_claim(reader, bytes, limit, buffer, chunk, err)) return false;
    if (!layout || chunk->status != CHUNK_READY) return true;
    if (!line_reader_load(reader, chunk, buffer, err)) return false;
    chunk->loaded = true;

    size_t whole;
    ChunkStatus status = CHUNK_READY;
    while (!(whole = measure_whole_records(format, layout, chunk->start, buffer_bytes(buffer))) &&
           status == CHUNK_READY)
        if (!extend(reader, limit, buffer, chunk, &status, err)) return false;

    // A record that can never end goes to the decoder, which rejects it.
    if (whole == 0 && status == CHUNK_END) {
        if (chunk->end >= limit || !line_reader_may_grow(reader)) return true;
        status = CHUNK_UNFINISHED;
    }
    if (whole == 0) chunk->status = status;
    if (whole < buffer->length)
        line_reader_unread(reader, (Bytes){buffer->data + whole, buffer->length - whole});
    buffer->length = whole;
    chunk->end = chunk->start + whole;
    return true;
}

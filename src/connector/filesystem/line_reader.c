#include "connector/filesystem/line_reader.h"

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "connector/filesystem/decompressor.h"
#include "storage/read_ahead.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROBE_BYTES = 4 << 10, READ_BYTES = 128 << 10, PIPE_WAIT_MS = 20 };

struct LineReader {
    int file; // -1 for an object.
    ReadAhead *object;
    uint64_t inode, size;
    bool is_pipe;
    EndRule end_rule;
    uint64_t offset; // Where the next chunk starts.

    // Sequential reading: descriptor or object -> `stored` -> decompressor -> `ahead` -> chunks.
    bool magic_seen, file_ended, ended;
    Decompressor *decompressor;
    Buffer stored, ahead;
    size_t stored_used, ahead_used;
    uint64_t stored_total;
};

static bool line_too_long(Error *err) {
    error_set(err, ERR_INPUT, "the line is longer than the limit of %s",
              size_text(RECORD_BYTES_MAX).text);
    return error_hint(err, "Put one record on each line, and end each line with a line feed.");
}

static bool read_exactly(int file, char *out, size_t bytes, uint64_t offset, Error *err) {
    while (bytes > 0) {
        ssize_t got = pread(file, out, bytes, (off_t)offset);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return error_system(err, errno, "the file cannot be read");
        if (got == 0)
            return error_set(err, ERR_NOT_FOUND, "the file shrank while it was being read");
        out += got;
        offset += (uint64_t)got;
        bytes -= (size_t)got;
    }
    return true;
}

static bool open_file(LineReader *reader, const char *path, Error *err) {
    bool standard_input = strcmp(path, STANDARD_INPUT_PATH) == 0;
    struct stat status;
    reader->file = standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (reader->file < 0 || fstat(reader->file, &status) != 0)
        return error_system(err, errno, "cannot open \"%s\"", path);

    reader->inode = status.st_ino;
    reader->size = (uint64_t)status.st_size;
    reader->is_pipe = standard_input || !S_ISREG(status.st_mode);
    if (reader->is_pipe) {
        fcntl(reader->file, F_SETPIPE_SZ, CHUNK_BYTES); // Only saves system calls.
        return true;
    }

    char magic[MAGIC_BYTES];
    size_t length = MIN(sizeof magic, reader->size);
    reader->magic_seen = true;
    return (read_exactly(reader->file, magic, length, 0, err) &&
            decompressor_create((Bytes){magic, length}, &reader->decompressor, err)) ||
           error_context(err, "opening \"%s\"", path);
}

LineReader *line_reader_open(const char *path, EndRule end_rule, Budget *budget, Error *err) {
    LineReader *reader = NEW(LineReader);
    reader->end_rule = end_rule;
    reader->stored.budget = reader->ahead.budget = budget;
    if (open_file(reader, path, err)) return reader;
    line_reader_close(reader);
    return NULL;
}

LineReader *line_reader_open_listed(const ListedFile *file, EndRule end_rule,
                                    uint64_t expected_bytes, Budget *budget, Error *err) {
    if (!storage_is_remote(file->path)) return line_reader_open(file->path, end_rule, budget, err);
    StoredFile stored = {file->path, file->size, .version = file->version};
    LineReader *reader = NEW(LineReader);
    *reader = (LineReader){
        .file = -1,
        .object = read_ahead_create(&stored, expected_bytes, budget),
        .inode = file->inode,
        .end_rule = end_rule == END_GROWING ? END_FINAL : end_rule,
        .stored.budget = budget,
        .ahead.budget = budget,
    };
    return reader;
}

void line_reader_close(LineReader *reader) {
    if (!reader) return;
    read_ahead_destroy(reader->object);
    if (reader->file >= 0) close(reader->file);
    decompressor_destroy(reader->decompressor);
    buffer_deinit(&reader->stored);
    buffer_deinit(&reader->ahead);
    free(reader);
}

// Plain files.

// Finds the first line break at or after `from`. Gives the file's size if there is none.
static bool find_break_forward(const LineReader *reader, uint64_t from, uint64_t *found,
                               Error *err) {
    char probe[PROBE_BYTES];
    for (*found = from; *found < reader->size; *found += sizeof probe) {
        size_t length = MIN(sizeof probe, reader->size - *found);
        if (*found - from > RECORD_BYTES_MAX) return true; // The caller refuses the line.
        if (!read_exactly(reader->file, probe, length, *found, err)) return false;
        const char *line_break = memchr(probe, '\n', length);
        if (!line_break) continue;
        *found += (uint64_t)(line_break - probe);
        return true;
    }
    *found = reader->size;
    return true;
}

// Moves `end` back to the end of a line, or to the reader's offset if no line ends before it.
static bool retreat_to_line_end(const LineReader *reader, uint64_t *end, Error *err) {
    char probe[PROBE_BYTES];
    while (*end > reader->offset) {
        size_t length = MIN(sizeof probe, *end - reader->offset);
        *end -= length;
        if (!read_exactly(reader->file, probe, length, *end, err)) return false;
        const char *line_break = memrchr(probe, '\n', length);
        if (!line_break) continue;
        *end += (uint64_t)(line_break - probe) + 1;
        break;
    }
    return true;
}

static bool claim_plain(LineReader *reader, size_t bytes, uint64_t limit, Chunk *chunk,
                        Error *err) {
    chunk->status = CHUNK_END;
    if (reader->offset >= reader->size) return true;

    uint64_t wanted = MIN(reader->offset + bytes, reader->size);
    chunk->end = MIN(wanted, limit);
    if (limit > wanted && !retreat_to_line_end(reader, &chunk->end, err)) return false;
    if (chunk->end == reader->offset) {
        uint64_t line_break;
        if (!find_break_forward(reader, wanted, &line_break, err)) return false;
        if (line_break - reader->offset > RECORD_BYTES_MAX) return line_too_long(err);

        chunk->status = CHUNK_UNFINISHED;
        if (line_break == reader->size && reader->end_rule == END_GROWING) return true;
        chunk->end = MIN(line_break + 1, reader->size);
    }
    chunk->status = CHUNK_READY;
    return true;
}

// Compressed files, objects and pipes.

static Bytes unused(const Buffer *buffer, size_t used) {
    return (Bytes){buffer_bytes(buffer).data + used, buffer->length - used};
}

static void drop_used(Buffer *buffer, size_t *used) {
    if (*used == 0) return;
    memmove(buffer->data, buffer->data + *used, buffer->length - *used);
    buffer->length -= *used;
    *used = 0;
}

static bool read_from_object(LineReader *reader, Buffer *out, Error *err) {
    Bytes bytes;
    if (!read_ahead_next(reader->object, READ_BYTES, &bytes, err)) return false;
    buffer_append(out, bytes.data, bytes.length);
    reader->stored_total += bytes.length;
    reader->file_ended = bytes.length == 0;
    return true;
}

// Appends what the descriptor has, waiting a moment at most.
static bool read_some(LineReader *reader, Buffer *out, Error *err) {
    if (reader->object) return read_from_object(reader, out, err);
    struct pollfd input = {reader->file, POLLIN};
    if (reader->is_pipe && poll(&input, 1, PIPE_WAIT_MS) <= 0) return true;

    ssize_t got = read(reader->file, buffer_reserve(out, READ_BYTES), READ_BYTES);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN ||
               error_system(err, errno, "the input cannot be read");
    out->length += (size_t)got;
    reader->stored_total += (uint64_t)got;
    reader->file_ended = got == 0;
    return true;
}

static bool read_magic(LineReader *reader, Error *err) {
    if (!read_some(reader, &reader->stored, err)) return false;
    Bytes start = buffer_bytes(&reader->stored);
    if (start.length < MAGIC_BYTES && !reader->file_ended &&
        !memchr(start.data, '\n', start.length))
        return true;

    reader->magic_seen = true;
    if (!decompressor_create(start, &reader->decompressor, err)) return false;
    if (reader->decompressor) return true;
    buffer_append(&reader->ahead, start.data, start.length);
    buffer_deinit(&reader->stored);
    reader->ended = reader->file_ended;
    return true;
}

static bool decompress_some(LineReader *reader, Error *err) {
    Bytes input = unused(&reader->stored, reader->stored_used);
    size_t before = reader->ahead.length;
    if (!decompressor_run(reader->decompressor, &input, READ_BYTES, &reader->ahead, err))
        return false;
    reader->stored_used = reader->stored.length - input.length;
    if (reader->ahead.length > before || input.length > 0) return true;

    reader->ended = reader->file_ended;
    drop_used(&reader->stored, &reader->stored_used);
    return reader->ended || read_some(reader, &reader->stored, err);
}

static bool read_ahead(LineReader *reader, Error *err) {
    drop_used(&reader->ahead, &reader->ahead_used);
    if (!reader->magic_seen) return read_magic(reader, err);
    if (reader->decompressor) return decompress_some(reader, err);

    if (!read_some(reader, &reader->ahead, err)) return false;
    reader->ended = reader->file_ended;
    return true;
}

// The length of the lines that end within `bytes`, else of the first line, else 0.
static size_t whole_lines(Bytes text, size_t bytes) {
    const char *line_break = memrchr(text.data, '\n', MIN(bytes, text.length));
    if (!line_break) line_break = memchr(text.data, '\n', text.length);
    return line_break ? (size_t)(line_break - text.data) + 1 : 0;
}

// Says what follows the last whole line.
static bool claim_tail(const LineReader *reader, size_t *length, Chunk *chunk, Error *err) {
    if (reader->decompressor && !decompressor_is_complete(reader->decompressor)) {
        chunk->status = CHUNK_UNFINISHED;
        return reader->end_rule != END_FINAL ||
               error_set(err, ERR_INPUT, "the compressed data is cut short");
    }
    *length = reader->ahead.length - reader->ahead_used;
    chunk->status = *length ? CHUNK_READY : CHUNK_END;
    return true;
}

static bool claim_sequential(LineReader *reader, size_t bytes, uint64_t limit, Buffer *buffer,
                             Chunk *chunk, Error *err) {
    int64_t deadline_ms = reader->is_pipe ? clock_monotonic_ms() + PIPE_WAIT_MS : INT64_MAX;
    bytes = MIN(bytes, limit - reader->offset);
    size_t length = 0;
    for (;;) {
        Bytes ahead = unused(&reader->ahead, reader->ahead_used);
        bool waited = reader->ended || clock_monotonic_ms() >= deadline_ms;
        if (ahead.length >= bytes || waited) {
            length = whole_lines(ahead, bytes);
            if ((length ? length - 1 : ahead.length) > RECORD_BYTES_MAX) return line_too_long(err);
            if (length || waited) break;
        }
        if (!read_ahead(reader, err)) return false;
    }

    chunk->status = length ? CHUNK_READY : CHUNK_LATER;
    if (!length && reader->ended && !claim_tail(reader, &length, chunk, err)) return false;
    buffer_append(buffer, unused(&reader->ahead, reader->ahead_used).data, length);
    reader->ahead_used += length;
    chunk->end = reader->offset + length;
    chunk->loaded = true;
    return true;
}

bool line_reader_claim(LineReader *reader, size_t bytes, uint64_t limit, Buffer *buffer,
                       Chunk *chunk, Error *err) {
    *chunk = (Chunk){.start = reader->offset};
    buffer->length = 0;
    bool ok = line_reader_is_sequential(reader)
                  ? claim_sequential(reader, bytes, limit, buffer, chunk, err)
                  : claim_plain(reader, bytes, limit, chunk, err);
    if (ok && chunk->status == CHUNK_READY) reader->offset = chunk->end;
    return ok;
}

bool line_reader_load(const LineReader *reader, const Chunk *chunk, Buffer *buffer, Error *err) {
    if (!chunk->loaded) {
        size_t length = chunk->end - chunk->start;
        if (!read_exactly(reader->file, buffer_reserve(buffer, length + 1), length, chunk->start,
                          err))
            return false;
        buffer->length = length;
    }
    *buffer_reserve(buffer, 1) = '\n';
    return true;
}

bool line_reader_next(LineReader *reader, size_t bytes, Buffer *buffer, Chunk *chunk, Error *err) {
    return line_reader_claim(reader, bytes, UINT64_MAX, buffer, chunk, err) &&
           (chunk->status != CHUNK_READY || line_reader_load(reader, chunk, buffer, err));
}

// A plain object need not be fetched up to there.
static bool seek_in_object(LineReader *reader, uint64_t offset, Error *err) {
    while (!reader->magic_seen)
        if (!read_magic(reader, err)) return false;
    if (reader->decompressor) return true;
    read_ahead_seek(reader->object, offset);
    reader->ahead.length = reader->ahead_used = 0;
    reader->ended = reader->file_ended = false;
    reader->stored_total = offset;
    return true;
}

bool line_reader_skip_to(LineReader *reader, uint64_t offset, Error *err) {
    if (reader->object && offset > reader->offset && !seek_in_object(reader, offset, err))
        return false;
    while (reader->decompressor && reader->offset < offset) {
        size_t skipped = MIN(reader->ahead.length - reader->ahead_used, offset - reader->offset);
        reader->ahead_used += skipped;
        reader->offset += skipped;
        if (skipped) continue;
        if (reader->ended)
            return error_set(err, ERR_NOT_FOUND, "the file shrank while it was being read");
        if (!read_ahead(reader, err)) return false;
    }
    reader->offset = offset;
    return true;
}

void line_reader_unread(LineReader *reader, Bytes bytes) {
    reader->offset -= bytes.length;
    if (!line_reader_is_sequential(reader)) return;
    Bytes rest = unused(&reader->ahead, reader->ahead_used);
    Buffer joined = {.budget = reader->ahead.budget};
    buffer_append(&joined, bytes.data, bytes.length);
    buffer_append(&joined, rest.data, rest.length);
    buffer_deinit(&reader->ahead);
    reader->ahead = joined;
    reader->ahead_used = 0;
}

bool line_reader_may_grow(const LineReader *reader) {
    return reader->end_rule == END_GROWING;
}

bool line_reader_is_sequential(const LineReader *reader) {
    return reader->is_pipe || reader->object || reader->decompressor;
}

uint64_t line_reader_stored_bytes(const LineReader *reader) {
    return line_reader_is_sequential(reader) ? reader->stored_total : reader->offset;
}

uint64_t line_reader_inode(const LineReader *reader) {
    return reader->inode;
}

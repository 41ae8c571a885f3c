#include "connector/filesystem/pipe_source.h"

#include "base/clock.h"
#include "base/stop.h"
#include "connector/filesystem/record_reader.h"
#include "connector/filesystem/slice_decoder.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/queue.h>

// A slow producer gets this long, from its first record, to fill the sample.
enum { SAMPLE_WAIT_MS = 2000 };

typedef struct PipeSource {
    Source source;
    ConnectorRequest request;
    const Format *format;
    ListedFile file;
    SliceDecoder *decoders;
    int workers;

    pthread_mutex_t lock;
    LineReader *reader;
    FileLayout *layout;
    uint64_t lines, bytes;       // Claimed so far.
    LIST_ENTRY(PipeSource) link; // While it has a reader.
} PipeSource;

static LIST_HEAD(, PipeSource) open_pipes;

// What has been taken from a pipe exists only in its reader, which so has to outlive the sampling.
static struct {
    LineReader *reader;
    char *path;
} sampled;

static const char *pipe_name(const char *path) {
    return strcmp(path, STANDARD_INPUT_PATH) == 0 ? "standard input" : path;
}

static LineReader *take_reader(const char *path, Error *err) {
    if (!sampled.reader || strcmp(sampled.path, path) != 0)
        return line_reader_open(path, END_FINAL, NULL, err);
    LineReader *reader = sampled.reader;
    sampled.reader = NULL;
    return reader;
}

static bool read_sample(LineReader *reader, size_t bytes_max, const atomic_bool *stop,
                        Buffer *sample, Error *err) {
    Buffer piece = {0};
    Chunk chunk = {CHUNK_LATER};
    int64_t deadline_ms = INT64_MAX;
    bool ok = true;
    while (ok && chunk.status != CHUNK_END && sample->length < bytes_max &&
           clock_monotonic_ms() < deadline_ms) {
        ok = stop_check(stop, err) && line_reader_next(reader, CHUNK_BYTES, &piece, &chunk, err);
        buffer_append(sample, piece.data, piece.length);
        if (deadline_ms == INT64_MAX && record_hash(buffer_bytes(&piece)))
            deadline_ms = clock_monotonic_ms() + SAMPLE_WAIT_MS;
    }
    buffer_deinit(&piece);
    return ok;
}

bool pipe_sample(const char *path, size_t bytes_max, const atomic_bool *stop, Buffer *sample,
                 Error *err) {
    LineReader *reader = take_reader(path, err);
    if (!reader) return false;
    if (!read_sample(reader, bytes_max, stop, sample, err)) {
        line_reader_close(reader);
        return error_context(err, "reading %s", pipe_name(path));
    }

    line_reader_unread(reader, buffer_bytes(sample));
    line_reader_close(sampled.reader);
    free(sampled.path);
    sampled.reader = reader;
    sampled.path = memory_strdup(path);
    return true;
}

// Two sources would each get a part of the lines.
static bool check_sole_reader(const PipeSource *pipe, Error *err) {
    const PipeSource *other;
    LIST_FOREACH(other, &open_pipes, link) {
        if (strcmp(other->file.path, pipe->file.path) != 0) continue;
        error_set(err, ERR_SQL, "%s can be read only once, and this job reads it in two ways",
                  pipe->file.name);
        return error_hint(err, "Use one table for it, with the same OPTIONS each time.");
    }
    return true;
}

static bool pipe_open(Source *source, const SourceStart *start, Error *err) {
    PipeSource *pipe = (PipeSource *)source;
    if (!check_sole_reader(pipe, err)) return false;
    pipe->workers = start->workers;
    pipe->decoders = slice_decoders_create(&pipe->request, pipe->format, start);
    pipe->file.modified_us = clock_wall_us();
    pipe->reader = take_reader(pipe->file.path, err);
    if (pipe->reader) LIST_INSERT_HEAD(&open_pipes, pipe, link);
    return pipe->reader;
}

static bool read_chunk(PipeSource *pipe, size_t bytes, Buffer *buffer, Chunk *chunk, Error *err) {
    const Format *format = pipe->format;
    if (!record_reader_claim(pipe->reader, format, pipe->layout, bytes, UINT64_MAX, buffer, chunk,
                             err))
        return false;
    if (chunk->status != CHUNK_READY) return true;
    if (pipe->layout || !format->type->inspect)
        return line_reader_load(pipe->reader, chunk, buffer, err);

    // Those were its first lines.
    line_reader_unread(pipe->reader, buffer_bytes(buffer));
    return record_reader_inspect(pipe->reader, format, &pipe->layout, err) &&
           read_chunk(pipe, bytes, buffer, chunk, err);
}

// A slice's sequence number is the count of the lines before it.
static bool claim(PipeSource *pipe, SliceDecoder *decoder, Chunk *chunk, uint64_t *sequence,
                  Error *err) {
    Buffer *buffer = &decoder->chunk;
    if (!read_chunk(pipe, decoder->chunk_bytes, buffer, chunk, err))
        return error_context(err, "reading %s line %" PRIu64, pipe->file.name, pipe->lines + 1);

    *sequence = pipe->lines;
    pipe->bytes += buffer->length;
    for (Bytes rest = buffer_bytes(buffer); rest.length > 0; take_line(&rest))
        pipe->lines++;
    return true;
}

static bool pipe_read(Source *source, SliceOutput *output, ReadResult *result, Error *err) {
    PipeSource *pipe = (PipeSource *)source;
    SliceDecoder *decoder = &pipe->decoders[output->worker];
    Chunk chunk;
    pthread_mutex_lock(&pipe->lock);
    bool claimed = claim(pipe, decoder, &chunk, &output->sequence, err);
    const FileLayout *layout = pipe->layout;
    pthread_mutex_unlock(&pipe->lock);
    if (!claimed) return false;

    output->covered = 0;
    *result = chunk.status == CHUNK_READY ? READ_SLICE
              : chunk.status == CHUNK_END ? READ_END
                                          : READ_IDLE;
    return slice_decode(decoder, &pipe->file, layout, chunk.start, output, &(FileMark){0}, err);
}

static Origin pipe_origin(Source *source, int worker, uint32_t record) {
    return slice_origin(&((PipeSource *)source)->decoders[worker], record);
}

static const char *pipe_place(Source *source, const Origin *origin, Arena *arena) {
    return arena_printf(arena, "%s line %" PRIu64, ((PipeSource *)source)->file.name,
                        origin->place[0] + origin->place[1] + 1);
}

static SourceProgress pipe_progress(const Source *source) {
    const PipeSource *pipe = (const PipeSource *)source;
    return (SourceProgress){.done = pipe->bytes, .bytes = pipe->bytes};
}

static void pipe_destroy(Source *source) {
    PipeSource *pipe = (PipeSource *)source;
    if (pipe->reader) LIST_REMOVE(pipe, link);
    line_reader_close(pipe->reader);
    free(pipe->layout);
    slice_decoders_destroy(pipe->decoders, pipe->workers);
    pthread_mutex_destroy(&pipe->lock);
    free(pipe);
}

Source *pipe_source_create(const ConnectorRequest *request, const char *path,
                           const Format *format) {
    static const SourceType type = {
        .open = pipe_open,
        .read = pipe_read,
        .origin = pipe_origin,
        .place = pipe_place,
        .progress = pipe_progress,
        .destroy = pipe_destroy,
    };
    PipeSource *pipe = NEW(PipeSource);
    *pipe = (PipeSource){{&type}, *request, format, {.path = path, .name = pipe_name(path)}};
    pthread_mutex_init(&pipe->lock, NULL);
    return &pipe->source;
}

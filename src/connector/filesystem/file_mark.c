#include "connector/filesystem/file_mark.h"

#include "base/stop.h"
#include "connector/filesystem/record_reader.h"
#include "storage/storage.h"
#include "storage/transfer.h"

#include <ctype.h>

uint64_t record_hash(Bytes line) {
    while (line.length > 0 && isspace((unsigned char)line.data[line.length - 1]))
        line.length--;
    return line.length ? hash_bytes(line, 0) | 1 : 0;
}

// Goes through a file a line at a time.
typedef struct Lines {
    LineReader *reader;
    size_t chunk_bytes;
    Buffer buffer;
    Bytes rest;
    Bytes line;
    bool finished, ended;
} Lines;

static bool lines_advance(Lines *lines, Error *err) {
    if (lines->rest.length == 0) {
        Chunk chunk;
        if (!line_reader_next(lines->reader, lines->chunk_bytes, &lines->buffer, &chunk, err))
            return false;
        lines->rest = buffer_bytes(&lines->buffer);
        lines->ended = chunk.status != CHUNK_READY;
        if (lines->ended) return true;
    }
    size_t before = lines->rest.length;
    lines->line = take_line(&lines->rest);
    lines->finished = lines->line.length < before;
    return true;
}

static bool lines_close(Lines *lines, bool ok, const char *path, Error *err) {
    line_reader_close(lines->reader);
    buffer_deinit(&lines->buffer);
    return ok || error_context(err, "comparing \"%s\" with what was read before", path);
}

bool file_read_first_record(ListedFile *file, Error *err) {
    if (file->first_record || file->size == 0) return true;
    Lines lines = {line_reader_open_listed(file, END_LENIENT, 4 * KIB, NULL, err), 4 * KIB};
    FileLayout *layout = NULL;
    bool ok = lines.reader;
    // A bad header may be one that is half written. If not, reading the file will report it.
    if (ok && file->format && !record_reader_inspect(lines.reader, file->format, &layout, err))
        return lines_close(&lines, err->kind == ERR_INPUT, file->path, err);
    file->preamble_bytes = layout ? layout->preamble_bytes : 0;
    free(layout);

    FileMark mark = {0};
    while (ok && !mark.first_record && (ok = lines_advance(&lines, err)) && !lines.ended)
        mark_add_line(&mark, mark.bytes, lines.line, lines.finished, file->preamble_bytes);
    file->first_record = mark.first_record;
    return lines_close(&lines, ok, file->path, err);
}

typedef struct Peeking {
    FileListing *files;
    struct LedgerEntry *const *matches;
} Peeking;

static bool peek(void *context, size_t index, Error *err) {
    const Peeking *peeking = context;
    ListedFile *file = &peeking->files->items[index];
    return peeking->matches[index] || !storage_is_remote(file->path) ||
           file_read_first_record(file, err);
}

bool objects_read_first_records(FileListing *files, struct LedgerEntry *const *matches,
                                Error *err) {
    for (size_t i = 0; i < files->count; i++)
        if (!matches[i] && storage_is_remote(files->items[i].path))
            return transfer_each(files->count, peek, &(Peeking){files, matches}, err);
    return true;
}

bool file_scan(const ListedFile *file, const FileScan *scan, FileMark *mark, Error *err) {
    Lines lines = {line_reader_open_listed(file, END_LENIENT, CHUNK_BYTES, NULL, err), CHUNK_BYTES};
    bool ok = lines.reader;
    *mark = (FileMark){0};
    while (ok && mark->bytes < scan->bytes_max && (ok = lines_advance(&lines, err)) &&
           !lines.ended) {
        mark_add_line(mark, mark->bytes, lines.line, lines.finished, file->preamble_bytes);
        if (scan->visit) scan->visit(mark, scan->context);
        ok = stop_check(scan->stop, err);
    }
    return lines_close(&lines, ok, file->path, err);
}

// `reached` is the mark at the start of the current line, inside which `mark` lies.
static bool verify_inside_line(const ListedFile *file, const Lines *lines, FileMark reached,
                               FileMark *mark) {
    size_t length = mark->bytes - reached.bytes;
    FileMark then = reached;
    mark_add_line(&then, reached.bytes, (Bytes){lines->line.data, length}, false,
                  file->preamble_bytes);
    if (then.hash != mark->hash) return false;

    // If only a line break was missing, the record has been read. Otherwise what was read was a
    // fragment, and the whole record is still to come.
    if (record_hash((Bytes){lines->line.data + length, lines->line.length - length}) == 0)
        mark_add_line(&reached, reached.bytes, lines->line, lines->finished, file->preamble_bytes);
    *mark = reached;
    return true;
}

bool file_verify_mark(const ListedFile *file, const atomic_bool *stop, FileMark *mark, bool *intact,
                      Error *err) {
    Lines lines = {line_reader_open_listed(file, END_LENIENT, CHUNK_BYTES, NULL, err), CHUNK_BYTES};
    FileMark reached = {0};
    bool ok = lines.reader;
    while (ok && reached.bytes < mark->bytes && (ok = lines_advance(&lines, err)) && !lines.ended) {
        if (reached.bytes + lines.line.length >= mark->bytes) {
            *intact = verify_inside_line(file, &lines, reached, mark);
            return lines_close(&lines, true, file->path, err);
        }
        mark_add_line(&reached, reached.bytes, lines.line, lines.finished, file->preamble_bytes);
        ok = stop_check(stop, err);
    }
    *intact = reached.bytes == mark->bytes && reached.hash == mark->hash;
    return lines_close(&lines, ok, file->path, err);
}

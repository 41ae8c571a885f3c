// local_output.c: a new file on a local disk.
#include "storage/backend.h"
#include "storage/local.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// Smaller pieces would fragment the file and cost more calls than they save waiting.
#define WRITEBACK_BYTES (2 * MIB)

typedef struct LocalOutput {
    OutputStream stream;
    char *path;
    int file; // -1 while parked, and once finished.
    uint64_t sent_length;
    bool finished;
} LocalOutput;

static OutputStream *create(const char *url, Error *err) {
    const char *path = storage_local_path(url, err);
    bool made_folders;
    int file = path ? local_create(path, &made_folders, err) : -1;
    if (file < 0) return NULL;

    LocalOutput *output = NEW(LocalOutput);
    *output = (LocalOutput){.path = memory_strdup(path), .file = file};
    return &output->stream;
}

static void destroy(OutputStream *stream) {
    LocalOutput *output = (LocalOutput *)stream;
    if (output->file >= 0) close(output->file);
    if (!output->finished) storage_discard(output->path);
    free(output->path);
    free(output);
}

static bool resume(LocalOutput *output, Error *err) {
    ASSERT(!output->finished);
    if (output->file < 0) output->file = open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return output->file >= 0 || error_system(err, errno, "cannot write \"%s\"", output->path);
}

static bool append(OutputStream *stream, const Bytes *parts, size_t count, Error *err) {
    LocalOutput *output = (LocalOutput *)stream;
    if (!resume(output, err) || !local_write(output->file, parts, count, output->path, err))
        return false;
    for (size_t i = 0; i < count; i++)
        stream->length += parts[i].length;

    uint64_t unsent = stream->length - output->sent_length;
    if (unsent >= WRITEBACK_BYTES) {
        // Only advice: the final fsync reports what went wrong.
        sync_file_range(output->file, (off_t)output->sent_length, (off_t)unsent,
                        SYNC_FILE_RANGE_WRITE);
        output->sent_length = stream->length;
    }
    return true;
}

static bool park(OutputStream *stream, Error *err) {
    LocalOutput *output = (LocalOutput *)stream;
    int file = output->file;
    output->file = -1;
    if (file < 0 || close(file) == 0) return true;
    return error_system(err, errno, "cannot write \"%s\"", output->path);
}

static bool finish(OutputStream *stream, FolderSet *folders, Error *err) {
    LocalOutput *output = (LocalOutput *)stream;
    if (!resume(output, err)) return false;
    output->finished = local_sync_and_close(output->file, output->path, err);
    output->file = -1;
    if (output->finished) folder_set_add_above(folders, bytes_of(output->path));
    return output->finished;
}

bool output_link(const char *path, const char *url, FolderSet *folders, bool *linked, Error *err) {
    *linked = false;
    if (storage_is_remote(path) || storage_is_remote(url)) return true;
    const char *from = storage_local_path(path, err), *to = storage_local_path(url, err);
    if (!from || !to) return false;
    char *parent = memory_printf("%.*s", BYTES_ARGS(local_parent(bytes_of(to))));
    bool ok = local_make_folders(parent, err);
    free(parent);
    *linked = ok && link(from, to) == 0;
    if (!*linked || !folders) return ok;

    folder_set_add_above(folders, bytes_of(to));
    int file = open(to, O_RDONLY | O_CLOEXEC);
    return file >= 0 ? local_sync_and_close(file, to, err)
                     : error_system(err, errno, "cannot open \"%s\"", to);
}

const OutputType local_output = {create, append, park, finish, NULL, destroy};

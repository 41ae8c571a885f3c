// backend.h: what each kind of storage provides. storage.h, input.h and output.h say what the hooks
// mean. A new kind is one Backend, and one row in the table in url.c.
#pragma once

#include "storage/input.h"
#include "storage/output.h"
#include "storage/storage.h"

#include <stdatomic.h>

// Only metadata is read whole.
#define WHOLE_FILE_BYTES_MAX (2 * GIB)

typedef enum WriteMode { WRITE_NEW, WRITE_PUBLISH, WRITE_REPLACE } WriteMode;

typedef struct RangeFetch {
    const char *url;
    const char *version; // If not NULL, another version of the file is ERR_NOT_FOUND.
    ByteRange range;     // Not empty.
    char *into;
    const atomic_bool *cancel; // May be NULL.
    uint64_t file_bytes;       // The result. What lies past it was not fetched.
} RangeFetch;

typedef struct OutputType {
    OutputStream *(*create)(const char *url, Error *err);
    bool (*write)(OutputStream *stream, const Bytes *parts, size_t count, Error *err);
    bool (*park)(OutputStream *stream, Error *err); // May be NULL.
    bool (*finish)(OutputStream *stream, FolderSet *folders, Error *err);
    // If not NULL, `finish` only starts the work, and this waits for its end.
    bool (*settle)(OutputStream *stream, Error *err);
    void (*destroy)(OutputStream *stream);
} OutputType;

// The first member of each backend's own struct.
struct OutputStream {
    const OutputType *type;
    uint64_t length;
    atomic_int owners;  // Its creator, and the FolderSet that has yet to settle it.
    atomic_bool cancel; // Nobody wants the file any more.
};

void folder_set_add_above(FolderSet *folders, Bytes local_path);

typedef struct Backend {
    const char *(*normalize)(const char *location, Arena *arena, Error *err);
    bool (*read)(const char *url, Buffer *out, Error *err);
    bool (*describe)(const char *url, Arena *arena, StoredFile *file, Error *err);
    bool (*exists)(const char *url, bool *exists, Error *err);
    bool (*list)(const char *folder_url, Arena *arena, NameList *names, Error *err);
    bool (*list_files)(const char *url, Arena *arena, StoredFiles *files, Error *err);
    bool (*walk)(const char *folder_url, FileVisitor visit, void *context, Error *err);
    bool (*write)(const char *url, Bytes contents, WriteMode mode, Error *err);
    bool (*move)(const char *from_url, const char *to_url, Error *err);
    bool (*make_folder)(const char *url, Error *err); // NULL if folders need no making.
    bool (*remove)(const char *url, bool tidying, Error *err);
    // Deletes the first file, and any that directly follow it and can go with it. Lowers `count` to
    // their number, also on failure.
    bool (*remove_many)(const char *const *urls, size_t *count, const atomic_bool *cancel,
                        Error *err);
    const OutputType *output;

    // Only remote backends have these.
    bool (*fetch)(RangeFetch *fetch, Error *err);
    // A name for the file that no file of another server has.
    const char *(*identify)(const char *url, Arena *arena, Error *err);
    bool (*walk_uploads)(const char *folder_url, FileVisitor visit, void *context, Error *err);
    bool (*abort_upload)(const StoredFile *upload, Error *err);
} Backend;

extern const Backend local_backend, s3_backend;
extern const OutputType local_output, s3_output;

const Backend *backend_find(const char *url, Error *err);

// For `list_files`: whether a name below the root is passed over.
static inline bool name_is_hidden(const char *name) {
    return name[0] == '.' || name[0] == '_';
}

// storage.h: whole files, by URL. A plain path, "file:/x" and "file:///x" name local files, and
// "s3://bucket/key", also with s3a or s3n, an object. Any other scheme is ERR_UNSUPPORTED. URLs are
// literal: nothing in them is decoded.
// Whatever writes here makes missing folders, and is durable when it returns. A remote store that
// fails is tried again as retry.h says.
// Threads: any.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

typedef LIST(const char *) NameList; // In an arena.

typedef struct StoredFile {
    const char *url;
    uint64_t size;
    int64_t modified_us;
    const char *version; // Of a remote file: changes whenever its contents do. Else NULL.
} StoredFile;

typedef LIST(StoredFile) StoredFiles; // In an arena.

// The absolute URL of `location`, with a scheme and no final slash. Touches no file.
const char *storage_url(const char *location, Arena *arena, Error *err);
// The path that a local URL names, which is a tail of `url`. Any other URL is an error.
const char *storage_local_path(const char *url, Error *err);
bool storage_is_remote(const char *url);
// Of a remote URL: the one spelling that all its schemes share. It may be `url` itself.
const char *storage_canonical_url(const char *url, Arena *arena);

// One spelling for each place, by which to compare: "file:///x" for "file:/x" and "/w/../x",
// "s3://b/k" for "s3a://b/k". A location that calve cannot reach stays as it is.
const char *storage_normal_url(const char *location, Arena *arena);

// Appends `name` with every byte but letters, digits and those in `keep` written as %XX.
void storage_append_escaped(Buffer *out, Bytes name, const char *keep);
#define URL_UNRESERVED "-._~"
// Undoes %XX, and reads '+' as a space, as in a query. The result has a terminator.
Bytes storage_unescape(Bytes text, Arena *arena);

// Appends the file to `out`. A missing one is ERR_NOT_FOUND, here and for storage_size.
bool storage_read(const char *url, Buffer *out, Error *err);
// The same for a file that never changes, such as a manifest: a remote one may come from the cache.
bool storage_read_immutable(const char *url, Buffer *out, Error *err);
// Whether the file's name holds a UUID. Any other, such as that of a file which was imported into a
// table, may come back with new contents, so the disk cache does not take it to be immutable.
bool storage_name_is_unique(const char *url);
bool storage_size(const char *url, uint64_t *bytes, Error *err);
bool storage_exists(const char *url, bool *exists, Error *err); // A file or a folder.
// The names in a folder, sorted, without hidden ones. A missing folder is empty.
bool storage_list(const char *folder_url, Arena *arena, NameList *names, Error *err);
// Appends the file that `url` names, or else the files under that folder at any depth, sorted level
// by level. Below `url`, names that start with '.' or '_' are passed over. A missing `url` is
// ERR_NOT_FOUND.
bool storage_list_files(const char *url, Arena *arena, StoredFiles *files, Error *err);

// `file` ends with the call. Its time is 0 if the store does not tell.
typedef bool (*FileVisitor)(const StoredFile *file, void *context, Error *err);
// Visits every file under a folder, hidden ones too, in no set order and without keeping them.
// Links below the folder are not followed. A missing folder is empty.
bool storage_walk(const char *folder_url, FileVisitor visit, void *context, Error *err);
// Likewise the uploads that were begun and never finished: their id as `version`, and their start
// as the time.
bool storage_walk_uploads(const char *folder_url, FileVisitor visit, void *context, Error *err);
bool storage_abort_upload(const StoredFile *upload, Error *err); // Succeeds if it is gone.

// For a name that is new and that nobody knows yet. A crash may leave a part; a failure does not.
bool storage_write(const char *url, Bytes contents, Error *err);
// Atomic and create-only: of several writers one wins, and the others get ERR_EXISTS.
bool storage_publish(const char *url, Bytes contents, Error *err);
// Atomic: a reader sees the old contents or the new. Here and for storage_publish, after
// ERR_OUTCOME_UNKNOWN the new contents may be visible, now or later, and may not be durable.
bool storage_replace(const char *url, Bytes contents, Error *err);

// Gives a file of at most 5 GiB another name in the same store. A missing one is ERR_NOT_FOUND. A
// reader sees all of it or none, and after a failure it may have both names.
bool storage_move(const char *from_url, const char *to_url, Error *err);

bool storage_make_folder(const char *url, Error *err); // Succeeds if it exists.
bool storage_delete(const char *url, Error *err);      // Succeeds if it is missing. Not durable.
// In order, and in as few requests as the store allows. Tries them all, and reports the first
// failure. `cancel` may be NULL.
enum { DELETE_BATCH_MAX = 1000 };
bool storage_delete_many(const char *const *urls, size_t count, const atomic_bool *cancel,
                         Error *err);
// For tidying up, where a file left behind does no harm: logs a failure instead of reporting it,
// and does not wait out an outage.
void storage_discard(const char *url);

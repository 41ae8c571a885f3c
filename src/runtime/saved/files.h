// files.h: the files that the checkpoints of one statement name, in its folder's "files".
// Each is written once, as "<epoch>-<uuid>", by the checkpoint that first needs it. A checkpoint
// lists them as {NAME: {"stored", "bytes", "checksum", "shard"}}, by the state's names and in its
// order.
//
// No lock is needed to remove them. Whoever builds on checkpoint n uses only files that n names and
// files of later epochs, so once n is committed, all others may go.
// Threads: any.
#pragma once

#include "state/snapshot.h"
#include "storage/output.h"
#include "storage/storage.h"

#include <jansson.h>

const char *saved_file_new_url(const char *folder, int64_t epoch, Arena *arena);

// Copies or hard-links a local file, and returns its entry. It is durable once `written` is synced.
json_t *saved_file_store(const char *path, const char *url, FolderSet *written, Error *err);
// Removes the files of `files` that are new in the checkpoint `epoch`, which nothing will use.
void saved_files_discard(const char *folder, int64_t epoch, json_t *files);
void saved_files_discard_all(const char *folder); // Every file, at any depth.

// These two read every byte. A file that is missing or damaged is ERR_INPUT, and is named.
// The first hands the files to the shards of an empty state.
bool saved_files_fetch(const char *folder, json_t *files, bool may_link, State *state,
                       TaskPool *pool, const atomic_bool *stop, Error *err);
bool saved_files_copy(const char *folder, json_t *files, const char *to_folder,
                      const atomic_bool *stop, Error *err);

// An empty file, "<epoch>-committed", says that every sink has committed that checkpoint.
bool saved_files_mark_committed(const char *folder, int64_t epoch, Error *err);
bool saved_files_is_committed(const char *folder, int64_t epoch, bool *committed, Error *err);
bool saved_files_any_committed(const char *folder, bool *any, Error *err);

// Removes what neither the committed checkpoint `epoch`, which names `files`, nor a later one
// needs. With `after_restart`, also the uploads that a killed run left unfinished.
bool saved_files_sweep(const char *folder, int64_t epoch, json_t *files, bool after_restart,
                       Error *err);

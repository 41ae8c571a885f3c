// output.h: a new file that is written from start to end, such as a data file.
// A file is durable once it is finished and the FolderSet that it joined is synced.
// Threads: one at a time for each stream. Many may finish streams into one FolderSet.
#pragma once

#include "base/error.h"

typedef struct OutputStream OutputStream;
typedef struct FolderSet FolderSet;

// Makes missing folders. The name must be new: a local one that is taken is ERR_EXISTS.
OutputStream *output_create(const char *url, Error *err);
void output_destroy(OutputStream *stream); // Deletes the file unless it finished. Accepts NULL.

// Appends the parts, and starts sending them on so that finishing is quick. None of it stays in
// memory: what a remote store cannot take yet waits on a local disk.
bool output_write(OutputStream *stream, const Bytes *parts, size_t count, Error *err);
uint64_t output_length(const OutputStream *stream);
// Gives up the file descriptor until the next write, so that thousands of streams can be open.
bool output_park(OutputStream *stream, Error *err);
// Closes the file, and leaves to `folders` what remains to make it durable: syncing its folders, or
// waiting for its upload, which goes on beside the caller.
bool output_finish(OutputStream *stream, FolderSet *folders, Error *err);

// Gives the local file `path`, which never changes, the new name `url` too. Unless both lie in one
// file system it only clears `linked`. With `folders`, the file is made durable as by
// output_finish.
bool output_link(const char *path, const char *url, FolderSet *folders, bool *linked, Error *err);

FolderSet *folder_set_create(void);
void folder_set_destroy(FolderSet *folders);          // Abandons unsynced uploads. Accepts NULL.
bool folder_set_sync(FolderSet *folders, Error *err); // Syncs each once, and empties the set.

// directory.h: one of the places where state may go, and the marks that commands leave in it.
// Requests go through these files, and not through the ledger, so that only those who may write to
// a directory can drain it or move its shards.
//   state/, indexes/, lookups/   A folder for each shard.
//   probe                        Written to see that the disk works.
//   draining                     It gets no shards, and those that it has are to leave.
//   move-TOKEN                   A link whose text is "DISK SHARD". That job removes it when done.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "state/disks/device.h"

#define MOVING_PREFIX "moving-" // Of a shard's copy that is not yet whole.

typedef struct Directory {
    const char *path; // As the user knows it.
    const char *root; // Ours alone: `path`/calve-state, or the warehouse's `_calve`.
    Device device;
} Directory;

// It need not exist yet.
Directory directory_of_root(const char *root, Arena *arena);
Directory directory_of_path(const char *path, Arena *arena);
bool directory_is_root(const char *text); // By its form alone.

// Makes it, and writes to it. With `syncs`, all the way to the disk.
bool directory_probe(const Directory *directory, bool syncs, Error *err);

typedef struct Space {
    uint64_t free_bytes, total_bytes;
    uint64_t reserve_bytes; // With less free, it is nearly full.
} Space;

Space directory_space(const Directory *directory, int64_t reserve_bytes); // As in DiskSettings.

bool directory_is_draining(const Directory *directory);
bool directory_set_draining(const Directory *directory, bool is_draining, Error *err);

typedef struct FolderCount {
    int held; // By a job.
    int kept; // Key indexes and lookup copies that no job has open.
} FolderCount;

// Adds to `count`. To tell, it holds each free folder for an instant.
void directory_count_folders(const Directory *directory, FolderCount *count);

typedef struct MoveRequest {
    const char *disk, *shard;
} MoveRequest;

// Fails with ERR_EXISTS if that job has a request here.
bool directory_put_request(const Directory *directory, int64_t token, MoveRequest request,
                           Error *err);
bool directory_get_request(const Directory *directory, int64_t token, Arena *arena,
                           MoveRequest *request);
void directory_remove_request(const Directory *directory, int64_t token);

// disk.h: numbered buckets of entries in RocksDB, and one note. They are written only as sorted
// runs, which land together or not at all, so there is no log and no memtable.
// Threads: any may read, and write runs of different numbers. Landing needs the disk to itself.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "state/disks/disks.h"

typedef struct BucketDisk BucketDisk;

// Holds a folder that goes by `name`, on some disk, and makes one if all such are held. Whatever in
// it cannot be opened is thrown away.
BucketDisk *bucket_disk_open(Disks *disks, const char *table_name, const char *name,
                             size_t cache_bytes, Budget *budget, Error *err);
bool bucket_disk_exists(Disks *disks, const char *name);
void bucket_disk_close(BucketDisk *disk, bool keep);  // Accepts NULL.
const char *bucket_disk_root(const BucketDisk *disk); // Its directory, for messages.
uint64_t bucket_disk_bytes(const BucketDisk *disk);

#define BUCKET_NOTE UINT64_MAX // The number under which the note is read and written.

// The numbers rise. A bucket that was never written is empty. `entries` ends with the call.
typedef void (*BucketVisitor)(void *context, size_t index, Bytes entries);
bool bucket_disk_read(BucketDisk *disk, const uint64_t *numbers, size_t count, BucketVisitor visit,
                      void *context, Error *err);
bool bucket_disk_read_one(BucketDisk *disk, uint64_t number, Buffer *entries, Error *err);

// Runs exist only between these, which keep the folder from moving to another disk.
void bucket_disk_pin(BucketDisk *disk);
void bucket_disk_unpin(BucketDisk *disk);

// Starts with `disk`, `number` and `is_base` set.
typedef struct BucketRun {
    BucketDisk *disk;
    size_t number;
    bool is_base; // It is one of those that replace all there is.
    struct rocksdb_sstfilewriter_t *writer;
    bool is_finished; // And is not empty.
} BucketRun;

bool bucket_run_write(BucketRun *run, uint64_t number, Bytes entries, Error *err); // They rise.
bool bucket_run_finish(BucketRun *run, Error *err);
void bucket_run_deinit(BucketRun *run); // Removes it, unless it has landed.

// No two of the runs overlap. After a failure the disk can only be closed.
bool bucket_disk_land(BucketDisk *disk, const BucketRun *runs, size_t count, Error *err);

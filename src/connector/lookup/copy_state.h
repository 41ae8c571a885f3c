// copy_state.h: what the files of a copy share.
#pragma once

#include "connector/lookup/copy.h"
#include "connector/lookup/disk.h"
#include "connector/lookup/hot_keys.h"

#include <pthread.h>

// The buckets of one part, end to end.
typedef struct HeldPart {
    Buffer entries;
    Buffer starts; // A uint32_t for each bucket, and one for the end.
} HeldPart;

typedef struct Contents {
    int bits; // Of a bucket's number. At least PART_BITS.
    int64_t rows, bytes;
    HeldPart *parts; // NULL if they are on disk.
    json_t *version; // NULL if there are no contents.
} Contents;

struct Copy {
    const PlanLookup *plan;
    const LookupStart *start;
    size_t memory_bytes_max;
    char *folder_name;

    pthread_rwlock_t lock; // Lookups share it. An update takes it only to change `contents`.
    Contents contents;
    uint64_t generation; // Rises with each change of them.
    HotKeys *hot;        // For each worker.
    BucketDisk *disk;
    atomic_bool is_damaged;
};

enum { COPY_FORMAT_VERSION = 1 };

bool copy_need_disk(Copy *copy, Error *err);
void contents_deinit(Contents *contents);
char *contents_note(const Contents *contents); // The caller frees it.

static inline uint64_t contents_bucket(const Contents *contents, uint64_t hash) {
    return hash >> (64 - contents->bits);
}

static inline const uint32_t *contents_start(const Contents *contents, uint64_t bucket) {
    int within = contents->bits - PART_BITS;
    const void *starts = contents->parts[bucket >> within].starts.data;
    return (const uint32_t *)starts + (bucket & ((UINT64_C(1) << within) - 1));
}

static inline Bytes contents_held(const Contents *contents, uint64_t bucket) {
    const uint32_t *start = contents_start(contents, bucket);
    const HeldPart *part = &contents->parts[bucket >> (contents->bits - PART_BITS)];
    return (Bytes){part->entries.data + start[0], start[1] - start[0]};
}

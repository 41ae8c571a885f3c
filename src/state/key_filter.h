// key_filter.h: a Bloom filter of the keys in a shard's RocksDB. Asking it costs one miss of the
// processor's cache, where RocksDB takes over a microsecond to find that a key is new.
// Threads: any may add at once.
#pragma once

#include "base/hash.h"

#include <stdatomic.h>

// One with no words may have any key.
typedef struct KeyFilter {
    _Atomic uint64_t *words;
    size_t bytes;
} KeyFilter;

typedef struct KeyMark {
    _Atomic uint64_t *word;
    uint64_t bits;
} KeyMark;

// Starts to load the word.
static inline KeyMark key_filter_mark(const KeyFilter *filter, uint32_t table, Bytes key) {
    if (!filter->words) return (KeyMark){0};
    uint64_t hash = hash_bytes(key, table), bits = 0;
    for (int shift = 0; shift < 24; shift += 6)
        bits |= UINT64_C(1) << (hash >> shift & 63);
    KeyMark mark = {filter->words + (size_t)((Uint128)hash * (filter->bytes / 8) >> 64), bits};
    __builtin_prefetch(mark.word);
    return mark;
}

static inline bool key_mark_is_set(KeyMark mark) {
    return !mark.word ||
           (atomic_load_explicit(mark.word, memory_order_relaxed) & mark.bits) == mark.bits;
}

static inline void key_mark_set(KeyMark mark) {
    if (!key_mark_is_set(mark))
        atomic_fetch_or_explicit(mark.word, mark.bits, memory_order_relaxed);
}

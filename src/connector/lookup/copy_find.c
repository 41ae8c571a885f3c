// copy_find.c: looks a batch of keys up in a copy.
#include "connector/lookup/copy_state.h"

#include "base/key_table.h"
#include "operator/lookup/entry.h"

#define PREFETCH_KEYS ((size_t)16)

enum { SHARED_RUN_BYTES = 256 }; // Longer runs of entries are copied once for each batch.

typedef struct Wanted {
    uint64_t hash;
    const Bytes *key; // In the probe.
} Wanted;

typedef struct Search {
    const LookupProbe *probe;
    Bytes *found;
    Wanted *wanted;
    size_t count;
    size_t *firsts; // On disk: where each distinct bucket starts in `wanted`, and then the end.
    KeyTable long_keys;
    LIST(const char *) long_runs;
} Search;

static Bytes *answer_to(const Search *search, const Wanted *wanted) {
    return &search->found[wanted->key - search->probe->keys];
}

static void give(Search *search, const Wanted *wanted, Bytes run) {
    Arena *arena = search->probe->arena;
    if (run.length == 0) return;
    if (run.length < SHARED_RUN_BYTES) {
        run.data = arena_copy(arena, run.data, run.length);
    } else {
        uint32_t number = key_table_add(&search->long_keys, *wanted->key);
        if (number == search->long_runs.count)
            ARENA_PUSH(arena, &search->long_runs, arena_copy(arena, run.data, run.length));
        run.data = search->long_runs.items[number];
    }
    *answer_to(search, wanted) = run;
}

static void search_memory(const Contents *contents, Search *search) {
    const Wanted *end = search->wanted + search->count;
    for (const Wanted *at = search->wanted; at < end; at++) {
        size_t left = (size_t)(end - at);
        if (left > 2 * PREFETCH_KEYS)
            __builtin_prefetch(
                contents_start(contents, contents_bucket(contents, at[2 * PREFETCH_KEYS].hash)));
        if (left > PREFETCH_KEYS)
            __builtin_prefetch(
                contents_held(contents, contents_bucket(contents, at[PREFETCH_KEYS].hash)).data);
        Bytes entries = contents_held(contents, contents_bucket(contents, at->hash));
        give(search, at, entries_of_key(entries, *at->key));
    }
}

// Leaves in `wanted` the keys that are not hot.
static void search_hot(const HotKeys *hot, Search *search) {
    size_t left = 0;
    for (size_t i = 0; i < search->count; i++) {
        if (i + PREFETCH_KEYS < search->count)
            hot_keys_prefetch(hot, search->wanted[i + PREFETCH_KEYS].hash);
        Wanted wanted = search->wanted[i];
        Bytes run;
        if (hot_keys_find(hot, *wanted.key, wanted.hash, &run))
            give(search, &wanted, run);
        else
            search->wanted[left++] = wanted;
    }
    search->count = left;
}

static void search_bucket(void *context, size_t index, Bytes entries) {
    Search *search = context;
    for (size_t i = search->firsts[index]; i < search->firsts[index + 1]; i++)
        give(search, &search->wanted[i], entries_of_key(entries, *search->wanted[i].key));
}

static int by_hash(const void *left, const void *right) {
    const Wanted *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static bool search_disk(Copy *copy, Search *search, Error *err) {
    Arena *arena = search->probe->arena;
    HotKeys *hot = &copy->hot[search->probe->worker];
    hot_keys_start(hot, copy->generation);
    search_hot(hot, search);

    qsort(search->wanted, search->count, sizeof(Wanted), by_hash);
    uint64_t *buckets = ARENA_ARRAY(arena, uint64_t, search->count);
    search->firsts = ARENA_ARRAY(arena, size_t, search->count + 1);
    size_t count = 0;
    for (size_t i = 0; i < search->count; i++) {
        uint64_t bucket = contents_bucket(&copy->contents, search->wanted[i].hash);
        if (count == 0 || buckets[count - 1] != bucket) buckets[count++] = bucket;
        search->firsts[count] = i + 1;
    }
    if (!bucket_disk_read(copy->disk, buckets, count, search_bucket, search, err)) {
        copy->is_damaged = true;
        return error_hint(err,
                          "The copy in \"%s\" has been given up. The next start makes a new one.",
                          bucket_disk_root(copy->disk));
    }
    for (const Wanted *at = search->wanted; at < search->wanted + search->count; at++)
        if (at == search->wanted || at[-1].hash != at->hash)
            hot_keys_put(hot, *at->key, at->hash, *answer_to(search, at));
    return true;
}

bool copy_find(Copy *copy, const LookupProbe *probe, Bytes *found, Error *err) {
    Search search = {probe, found, arena_allocate(probe->arena, probe->count * sizeof(Wanted)),
                     .long_keys.arena.budget = copy->start->budget};
    for (const Bytes *key = probe->keys; key < probe->keys + probe->count; key++)
        if (key->data) search.wanted[search.count++] = (Wanted){copy_hash(*key), key};

    pthread_rwlock_rdlock(&copy->lock);
    bool ok = copy->contents.version || error_set(err, ERR_IO, "a refresh has failed half way");
    if (ok && copy->contents.parts)
        search_memory(&copy->contents, &search);
    else if (ok)
        ok = search_disk(copy, &search, err);
    pthread_rwlock_unlock(&copy->lock);
    key_table_deinit(&search.long_keys);
    return ok;
}

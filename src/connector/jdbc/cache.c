#include "connector/jdbc/cache.h"

#include "base/hash.h"

enum { SLOTS_MIN = 64, ALLOCATOR_BYTES = 16 };

typedef struct Answer {
    struct Answer *next;          // In its slot.
    struct Answer *older, *newer; // A ring, through the cache's `ends`.
    uint64_t hash;
    int64_t written_ms, used_ms;
    size_t key_length, length; // The key's bytes and then the entries' follow.
} Answer;

struct AnswerCache {
    const CacheOptions *options;
    Budget share;
    Answer ends;
    Answer **slots;
    size_t slot_count, count;
};

static size_t answer_bytes(const Answer *answer) {
    return sizeof *answer + answer->key_length + answer->length + ALLOCATOR_BYTES;
}

static Bytes answer_key(const Answer *answer) {
    return (Bytes){(const char *)(answer + 1), answer->key_length};
}

static void set_slots(AnswerCache *cache, size_t count) {
    budget_release(&cache->share, cache->slot_count * sizeof(Answer *));
    budget_charge(&cache->share, count * sizeof(Answer *));
    free(cache->slots);
    cache->slots = NEW_ARRAY(Answer *, count);
    cache->slot_count = count;
    for (Answer *answer = cache->ends.newer; answer != &cache->ends; answer = answer->newer) {
        answer->next = cache->slots[answer->hash % count];
        cache->slots[answer->hash % count] = answer;
    }
}

AnswerCache *answer_cache_create(const CacheOptions *options, size_t bytes_max, Budget *budget) {
    AnswerCache *cache = NEW(AnswerCache);
    *cache = (AnswerCache){options, {bytes_max, .parent = budget}};
    cache->ends.older = cache->ends.newer = &cache->ends;
    set_slots(cache, SLOTS_MIN);
    return cache;
}

void answer_cache_destroy(AnswerCache *cache) {
    if (!cache) return;
    for (Answer *answer = cache->ends.newer, *next; answer != &cache->ends; answer = next) {
        next = answer->newer;
        free(answer);
    }
    budget_release(&cache->share, budget_used(&cache->share));
    free(cache->slots);
    free(cache);
}

static Answer **place_of(const AnswerCache *cache, Bytes key, uint64_t hash) {
    Answer **place = &cache->slots[hash % cache->slot_count];
    while (*place && ((*place)->hash != hash || !bytes_equal(answer_key(*place), key)))
        place = &(*place)->next;
    return place;
}

static void leave_ring(const Answer *answer) {
    answer->older->newer = answer->newer;
    answer->newer->older = answer->older;
}

static void make_newest(AnswerCache *cache, Answer *answer) {
    answer->older = cache->ends.older;
    answer->newer = &cache->ends;
    answer->older->newer = cache->ends.older = answer;
}

static void forget(AnswerCache *cache, Answer **place) {
    Answer *answer = *place;
    if (!answer) return;
    *place = answer->next;
    leave_ring(answer);
    cache->count--;
    budget_release(&cache->share, answer_bytes(answer));
    free(answer);
}

static bool has_expired(const CacheOptions *options, const Answer *answer, int64_t now_ms) {
    return (options->after_write_ms && now_ms - answer->written_ms >= options->after_write_ms) ||
           (options->after_access_ms && now_ms - answer->used_ms >= options->after_access_ms);
}

bool answer_cache_find(AnswerCache *cache, Bytes key, int64_t now_ms, Bytes *entries) {
    Answer *answer = *place_of(cache, key, hash_bytes(key, 0));
    if (!answer || has_expired(cache->options, answer, now_ms)) return false;
    answer->used_ms = now_ms;
    leave_ring(answer);
    make_newest(cache, answer);
    *entries = (Bytes){answer_key(answer).data + key.length, answer->length};
    return true;
}

void answer_cache_put(AnswerCache *cache, Bytes key, Bytes entries, int64_t now_ms) {
    const CacheOptions *options = cache->options;
    uint64_t hash = hash_bytes(key, 0);
    forget(cache, place_of(cache, key, hash));
    if ((entries.length == 0 && !options->keeps_misses) ||
        entries.length > cache->share.limit_bytes / 2)
        return;

    Answer *answer = memory_allocate(sizeof *answer + key.length + entries.length);
    *answer = (Answer){.hash = hash, now_ms, now_ms, key.length, entries.length};
    char *after_key = mempcpy(answer + 1, key.data, key.length);
    if (entries.length > 0) memcpy(after_key, entries.data, entries.length);
    *place_of(cache, key, hash) = answer;
    make_newest(cache, answer);
    budget_charge(&cache->share, answer_bytes(answer));
    if (++cache->count > cache->slot_count) set_slots(cache, 2 * cache->slot_count);

    while (cache->count > 0) {
        const Answer *oldest = cache->ends.newer;
        if (!budget_exceeded(&cache->share) && !has_expired(options, oldest, now_ms) &&
            (!options->rows_max || cache->count <= (uint64_t)options->rows_max))
            break;
        forget(cache, place_of(cache, answer_key(oldest), oldest->hash));
    }
}

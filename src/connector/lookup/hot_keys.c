#include "connector/lookup/hot_keys.h"

enum { BYTES_FOR_SET = 256, SET_SLOTS = 4, ANSWER_BYTES_MAX = UINT16_MAX };

// An answer is the key's bytes and then its entries.
typedef struct Slot {
    uint32_t start;
    uint16_t length; // 0 if the slot is free.
    uint16_t tag;    // More bits of the hash.
} Slot;

// The slots that a key may be in, the newest first.
static Slot *set_of(const HotKeys *hot, uint64_t hash) {
    uint64_t count = hot->slots.length / sizeof(Slot) / SET_SLOTS;
    return (Slot *)(void *)hot->slots.data + ((uint32_t)hash * count >> 32) * SET_SLOTS;
}

static uint16_t tag_of(uint64_t hash) {
    return (uint16_t)(hash >> 32);
}

static void clear(HotKeys *hot) {
    size_t bytes = (hot->bytes_max / BYTES_FOR_SET + 1) * SET_SLOTS * sizeof(Slot);
    hot->slots.length = hot->answers.length = 0;
    memset(buffer_reserve(&hot->slots, bytes), 0, bytes);
    hot->slots.length = bytes;
    buffer_reserve(&hot->answers, hot->bytes_max - MIN(bytes, hot->bytes_max));
}

void hot_keys_deinit(HotKeys *hot) {
    buffer_deinit(&hot->slots);
    buffer_deinit(&hot->answers);
}

void hot_keys_start(HotKeys *hot, uint64_t generation) {
    if (!hot->slots.data || hot->generation != generation) clear(hot);
    hot->generation = generation;
}

void hot_keys_prefetch(const HotKeys *hot, uint64_t hash) {
    __builtin_prefetch(set_of(hot, hash));
}

bool hot_keys_find(const HotKeys *hot, Bytes key, uint64_t hash, Bytes *entries) {
    const Slot *set = set_of(hot, hash);
    for (const Slot *slot = set; slot < set + SET_SLOTS; slot++) {
        const char *answer = hot->answers.data + slot->start;
        if (slot->tag != tag_of(hash) || slot->length < key.length ||
            memcmp(answer, key.data, key.length) != 0)
            continue;
        *entries = (Bytes){answer + key.length, slot->length - key.length};
        return true;
    }
    return false;
}

void hot_keys_put(HotKeys *hot, Bytes key, uint64_t hash, Bytes entries) {
    size_t length = key.length + entries.length;
    if (length > MIN(ANSWER_BYTES_MAX, hot->answers.capacity)) return;
    if (hot->answers.length + length > hot->answers.capacity) clear(hot);
    Slot *set = set_of(hot, hash);
    memmove(set + 1, set, (SET_SLOTS - 1) * sizeof *set);
    *set = (Slot){(uint32_t)hot->answers.length, (uint16_t)length, tag_of(hash)};
    buffer_append(&hot->answers, key.data, key.length);
    buffer_append(&hot->answers, entries.data, entries.length);
}

// hot_keys.h: the answers that one worker has lately read from disk. A key pushes out the oldest
// of a few that hash alike, and when there is no more room all are forgotten. So nothing is
// allocated or ordered for each key, and the keys that matter are soon back.
// Threads: one at a time.
#pragma once

#include "base/buffer.h"

// Starts with `bytes_max` and both budgets set.
typedef struct HotKeys {
    size_t bytes_max;
    Buffer slots, answers;
    uint64_t generation; // Of the copy that the answers are from.
} HotKeys;

void hot_keys_deinit(HotKeys *hot);
void hot_keys_start(HotKeys *hot, uint64_t generation); // Forgets the answers of any other.

void hot_keys_prefetch(const HotKeys *hot, uint64_t hash);
// `entries` lasts until the next put.
bool hot_keys_find(const HotKeys *hot, Bytes key, uint64_t hash, Bytes *entries);
void hot_keys_put(HotKeys *hot, Bytes key, uint64_t hash, Bytes entries);

// cache.h: the answers that a server gave lately. The one that was used longest ago goes first.
// Threads: one at a time.
#pragma once

#include "connector/jdbc/options.h"

typedef struct AnswerCache AnswerCache;

// Borrows `options`. Whatever they say, it holds no more than `bytes_max`.
AnswerCache *answer_cache_create(const CacheOptions *options, size_t bytes_max, Budget *budget);
void answer_cache_destroy(AnswerCache *cache); // Accepts NULL.

// `entries` lasts until the next call.
bool answer_cache_find(AnswerCache *cache, Bytes key, int64_t now_ms, Bytes *entries);
void answer_cache_put(AnswerCache *cache, Bytes key, Bytes entries, int64_t now_ms);

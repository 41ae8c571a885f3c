// hash.h: the hash of a run of bytes. It is XXH3, whose values are fixed, so they may be stored.
#pragma once

#include "base/base.h"

uint64_t hash_bytes(Bytes bytes, uint64_t seed);

// Mixes two words, for hashes of short keys.
static ALWAYS_INLINE uint64_t hash_fold(uint64_t a, uint64_t b) {
    Uint128 product = (Uint128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// varint.h: unsigned numbers at seven bits a byte, lowest first.
#pragma once

#include "base/base.h"

enum { VARINT_BYTES_MAX = 10 };

static inline size_t varint_bytes(uint64_t value) {
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

// Returns the end of what it wrote.
static inline char *varint_put(char *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

// Advances `at`, by at most VARINT_BYTES_MAX.
static inline uint64_t varint_take(const char **at) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = (uint8_t) * (*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return value;
}

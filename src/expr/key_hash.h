// key_hash.h: hashes and compares keys of any type, a column at a time.
// Keys are equal as order.h has it: nulls are equal, so are NaNs and the two zeros, and so are maps
// that differ only in the order of their entries. Equal keys of one layout and scale hash alike.
// The hash decides where state lives, so its values are fixed.
#pragma once

#include "base/hash.h"
#include "column/vector.h"

enum { KEY_GROUP_BITS = 7, KEY_SHORT_BYTES = 32 };

// The top bits. A table within a key group should index by the low ones.
static inline uint32_t key_group_of(uint64_t hash) {
    return (uint32_t)(hash >> (64 - KEY_GROUP_BITS));
}

// Folds each row of `column` into its hash. Start from zeros, and fold in each key column in turn.
void key_hash_column(const Vector *column, uint64_t *hashes);

// Of the pairs (a_rows[i], b_rows[i]), keeps those with equal values, in order and in place.
// Returns how many are left.
uint32_t key_keep_equal(const Vector *a, uint32_t *a_rows, const Vector *b, uint32_t *b_rows,
                        uint32_t count);

static inline uint64_t key_mix(uint64_t word) {
    word = (word ^ word >> 32) * 0xD6E8FEB86659FD93;
    word = (word ^ word >> 32) * 0xD6E8FEB86659FD93;
    return word ^ word >> 32;
}

// Short keys are read whole and masked, since a branch on their length would often be mispredicted.
// So the functions below need PADDING_BYTES after their arguments. Those that take `words` are for
// keys known to fit in that many, 2 to 4, and give the same answers as the others.
extern const uint64_t key_masks[2 * KEY_SHORT_BYTES / 8];

// Eight bytes of a key, with zeros past its end.
static inline uint64_t key_word(Bytes key, size_t index) {
    const char *masks = (const char *)key_masks + (KEY_SHORT_BYTES - key.length);
    uint64_t word, mask;
    memcpy(&word, key.data + 8 * index, sizeof word);
    memcpy(&mask, masks + 8 * index, sizeof mask);
    return word & mask;
}

static ALWAYS_INLINE uint64_t key_hash_short(Bytes key, int words) {
    uint64_t third = words > 2 ? key_word(key, 2) : 0, fourth = words > 3 ? key_word(key, 3) : 0;
    uint64_t low =
        hash_fold(key_word(key, 0) ^ 0x9E3779B97F4A7C15, key_word(key, 1) ^ 0xC2B2AE3D27D4EB4F);
    uint64_t high = hash_fold(third ^ 0x165667B19E3779F9, fourth ^ 0x85EBCA77C2B2AE63);
    return hash_fold(low + high + key.length, 0xD6E8FEB86659FD93);
}

static ALWAYS_INLINE bool key_equal_short(Bytes a, Bytes b, int words) {
    Bytes cut = {b.data, a.length};
    uint64_t differences = (a.length ^ b.length) | (key_word(a, 0) ^ key_word(cut, 0)) |
                           (key_word(a, 1) ^ key_word(cut, 1));
    if (words > 2) differences |= key_word(a, 2) ^ key_word(cut, 2);
    if (words > 3) differences |= key_word(a, 3) ^ key_word(cut, 3);
    return differences == 0;
}

static ALWAYS_INLINE uint64_t key_hash_bytes(Bytes key) {
    return LIKELY(key.length <= KEY_SHORT_BYTES) ? key_hash_short(key, 4) : hash_bytes(key, 0);
}

static ALWAYS_INLINE bool key_bytes_equal(Bytes a, Bytes b) {
    return LIKELY(a.length <= KEY_SHORT_BYTES) ? key_equal_short(a, b, 4) : bytes_equal(a, b);
}

// The bits of a number, the same for every NaN and for both zeros.
static inline uint64_t key_real_bits(double value) {
    uint64_t bits = 0x7FF8000000000000;
    value += 0.0;
    if (value == value) memcpy(&bits, &value, sizeof bits);
    return bits;
}

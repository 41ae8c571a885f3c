#include "parquet/dictionary.h"

#include "base/hash.h"

#include <assert.h>

// A second probe is a mispredicted branch, which costs more than the rest of a lookup, so tables
// are sparse, and more so while that takes little memory.
enum { SLOTS_MIN = 64, SLOTS_SMALL_MAX = 2048, SLOTS_PER_VALUE_SMALL = 32, SLOTS_PER_VALUE = 4 };

// Values are hashed and compared over a span of bytes that holds the longest so far, its length
// included. Each span has its own copy of the loop, with no branch on a value's length.
// The spans 4 and 8 are for numbers, and 16, 32 and 64 for byte arrays.
enum { SPAN_MASKED_MIN = 16, SPAN_MASKED_MAX = 64, SPAN_ANY = INT32_MAX };

static_assert((int)SPAN_MASKED_MAX <= (int)PADDING_BYTES, "a whole span is loaded for each value");

enum { CACHE_LINE_BYTES = 64 };

typedef uint64_t WordPair __attribute__((vector_size(16)));

void dictionary_init(Dictionary *dictionary, uint32_t width, uint64_t seed, Budget *budget) {
    Buffer empty = {.budget = budget};
    *dictionary = (Dictionary){width ? width : SPAN_MASKED_MIN, 0, seed, empty, empty, empty};
}

void dictionary_deinit(Dictionary *dictionary) {
    buffer_deinit(&dictionary->values);
    buffer_deinit(&dictionary->offsets);
    buffer_deinit(&dictionary->slots);
    dictionary->count = 0;
}

static ALWAYS_INLINE size_t size_of(const char *value, size_t span) {
    return span < SPAN_MASKED_MIN ? span : sizeof(uint32_t) + load_u32(value);
}

// `size` bytes of ones, and then zeros.
static ALWAYS_INLINE const char *mask_of(size_t size) {
    static const int64_t masks[2 * SPAN_MASKED_MAX / 8] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return (const char *)masks + SPAN_MASKED_MAX - size;
}

static ALWAYS_INLINE uint64_t hash_of(const char *value, size_t size, size_t span, uint64_t seed) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    if (span == SPAN_ANY) return hash_bytes((Bytes){value, size}, seed);
    if (span < SPAN_MASKED_MIN)
        return hash_fold(hash_fold((span == 4 ? load_u32(value) : load_u64(value)) ^ seed, golden),
                         golden);

    const char *mask = mask_of(size);
    uint64_t hash = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < span; at += 16)
        hash += hash_fold((load_u64(value + at) & load_u64(mask + at)) ^ seed,
                          (load_u64(value + at + 8) & load_u64(mask + at + 8)) ^
                              (seed + (at + 1) * golden));
    return hash;
}

static ALWAYS_INLINE WordPair load_pair(const char *at) {
    WordPair pair;
    memcpy(&pair, at, sizeof pair);
    return pair;
}

static ALWAYS_INLINE bool is_equal(const char *a, const char *b, size_t size, size_t span) {
    if (span == SPAN_ANY) return load_u32(a) == load_u32(b) && memcmp(a, b, size) == 0;
    if (span < SPAN_MASKED_MIN) return memcmp(a, b, span) == 0;

    const char *mask = mask_of(size);
    WordPair differences = {0};
#pragma GCC unroll 4
    for (size_t at = 0; at < span; at += 16)
        differences |= (load_pair(a + at) ^ load_pair(b + at)) & load_pair(mask + at);
    return (differences[0] | differences[1]) == 0;
}

static ALWAYS_INLINE const char *value_at(const Dictionary *dictionary, size_t number,
                                          size_t span) {
    const uint32_t *offsets = (const uint32_t *)dictionary->offsets.data;
    return dictionary->values.data + (span < SPAN_MASKED_MIN ? number * span : offsets[number]);
}

static size_t slot_count(const Dictionary *dictionary) {
    return dictionary->slots.length / sizeof(uint32_t);
}

static void place(Dictionary *dictionary, uint32_t number) {
    uint32_t *slots = (uint32_t *)dictionary->slots.data;
    size_t mask = slot_count(dictionary) - 1, span = dictionary->span;
    const char *value = value_at(dictionary, number, span);
    size_t slot = hash_of(value, size_of(value, span), span, dictionary->seed) & mask;
    while (slots[slot])
        slot = (slot + 1) & mask;
    slots[slot] = number + 1;
}

static void make_slots(Dictionary *dictionary, size_t count) {
    size_t bytes = count * sizeof(uint32_t);
    buffer_deinit(&dictionary->slots);
    memset(buffer_reserve(&dictionary->slots, bytes), 0, bytes);
    dictionary->slots.length = bytes;
    for (uint32_t number = 0; number < dictionary->count; number++)
        place(dictionary, number);
}

static uint32_t insert(Dictionary *dictionary, const char *value, size_t size) {
    uint32_t number = dictionary->count++, offset = (uint32_t)dictionary->values.length;
    if (dictionary->span >= SPAN_MASKED_MIN)
        buffer_append(&dictionary->offsets, &offset, sizeof offset);
    buffer_append(&dictionary->values, value, size);

    uint32_t span = dictionary->span;
    if (size > span)
        dictionary->span = size <= 32 ? 32 : size <= SPAN_MASKED_MAX ? SPAN_MASKED_MAX : SPAN_ANY;
    size_t slots = slot_count(dictionary);
    bool crowded =
        number >= slots / (slots < SLOTS_SMALL_MAX ? SLOTS_PER_VALUE_SMALL : SLOTS_PER_VALUE);
    if (crowded || span != dictionary->span) {
        make_slots(dictionary, crowded ? 2 * slots : slots);
    } else {
        place(dictionary, number);
    }
    return number;
}

// Numbers values from `*next` on until one is new. Returns how many it did.
static ALWAYS_INLINE size_t find_known(const Dictionary *dictionary, const char **next,
                                       size_t count, uint32_t *restrict numbers, size_t span) {
    const uint32_t *slots = (const uint32_t *)dictionary->slots.data;
    size_t mask = slot_count(dictionary) - 1, done = 0;
    const char *value = *next;
    for (; done < count; done++) {
        size_t size = size_of(value, span);
        if (UNLIKELY(size > span)) break;
        size_t slot = hash_of(value, size, span, dictionary->seed) & mask;
        while (LIKELY(slots[slot]) &&
               UNLIKELY(!is_equal(value, value_at(dictionary, slots[slot] - 1, span), size, span)))
            slot = (slot + 1) & mask;
        if (UNLIKELY(!slots[slot])) break;
        numbers[done] = slots[slot] - 1;
        value += size;
    }
    *next = value;
    return done;
}

// Bytes that are about to be read in no order arrive much faster if asked for in order.
static void prefetch(const Buffer *buffer) {
    for (size_t at = 0; at < buffer->length; at += CACHE_LINE_BYTES)
        __builtin_prefetch(buffer->data + at, 0, 2);
}

const char *dictionary_add(Dictionary *dictionary, const char *values, size_t count,
                           Buffer *numbers) {
    if (slot_count(dictionary) == 0) make_slots(dictionary, SLOTS_MIN);
    if (count >= dictionary->count / 4) {
        prefetch(&dictionary->slots);
        prefetch(&dictionary->offsets);
        prefetch(&dictionary->values);
    }
    uint32_t *to = (uint32_t *)buffer_reserve(numbers, count * sizeof(uint32_t));
    numbers->length += count * sizeof(uint32_t);
    for (const uint32_t *end = to + count;;) {
        size_t left = (size_t)(end - to);
        switch (dictionary->span) {
        case 4: to += find_known(dictionary, &values, left, to, 4); break;
        case 8: to += find_known(dictionary, &values, left, to, 8); break;
        case 16: to += find_known(dictionary, &values, left, to, 16); break;
        case 32: to += find_known(dictionary, &values, left, to, 32); break;
        case 64: to += find_known(dictionary, &values, left, to, 64); break;
        default: to += find_known(dictionary, &values, left, to, SPAN_ANY); break;
        }
        if (to == end) return values;
        size_t size = size_of(values, dictionary->span);
        *to++ = insert(dictionary, values, size);
        values += size;
    }
}

PlainValues dictionary_select(const Dictionary *dictionary, const uint32_t *numbers, size_t count,
                              Buffer *scratch) {
    // The scratch holds a mark for each value, and after the marks the result.
    scratch->length = 0;
    char *marks = buffer_reserve(scratch, dictionary->count + dictionary->values.length);
    memset(marks, 0, dictionary->count);
    for (size_t i = 0; i < count; i++)
        marks[numbers[i]] = 1;

    char *values = marks + dictionary->count;
    PlainValues selected = {values};
    for (size_t number = 0; number < dictionary->count; number++) {
        if (!marks[number]) continue;
        const char *value = value_at(dictionary, number, dictionary->span);
        size_t size = size_of(value, dictionary->span);
        memcpy(values + selected.length, value, size);
        selected.length += size;
        selected.count++;
    }
    return selected;
}

#include "state/entry_map.h"

#include "base/hash.h"
#include "state/pages.h"

enum {
    FIRST_SLOTS = 128,
    CACHED_SLOTS = 2048, // A table this small is in the processor's cache anyway.
    ADDRESS_BITS = 48,
    SLOT_SHARE_BYTES = 16, // Of the slots, for each entry, on average.
    FIRST_ROOM_BYTES_MAX = 256,
    DOUBLING_BYTES_MAX = 1024, // A longer value grows by half.
};
#define ADDRESS_MASK ((UINT64_C(1) << ADDRESS_BITS) - 1)
#define SEGMENT_BYTES_MIN (4 * KIB)
#define SWEEP_BYTES_MIN (256 * KIB)

typedef struct Segment {
    struct Segment *later;
    size_t bytes;
    char *next, *end;
    char data[];
} Segment;

static size_t whole_words(size_t bytes) {
    return (bytes + 7) & ~(size_t)7;
}

static void free_first(EntryMap *map, Segment **list) {
    Segment *segment = *list;
    *list = segment->later;
    pages_free(segment, segment->bytes, map->budget);
}

// Small beside the log, so that little of the newest is idle, and large beside the request, so
// that little is lost at the end of the one before.
static Segment *take_segment(EntryMap *map, size_t wanted_bytes) {
    size_t needed_bytes = sizeof(Segment) + wanted_bytes + PADDING_BYTES;
    size_t least_bytes = MIN(4 * needed_bytes, 64 * KIB);
    while (map->spare && map->spare->bytes < least_bytes)
        free_first(map, &map->spare);
    Segment *segment = map->spare;
    if (segment && segment->bytes >= needed_bytes) {
        map->spare = segment->later;
        return segment;
    }

    size_t aim = MAX(MAX(map->log_bytes, map->swept_bytes) / 8, least_bytes);
    size_t bytes = SEGMENT_BYTES_MIN;
    while (bytes < MIN(aim, HUGE_PAGE_BYTES))
        bytes *= 2;
    bytes = MAX(bytes, needed_bytes);
    segment = pages_allocate(bytes, map->budget);
    ASSERT((uintptr_t)segment + bytes <= ADDRESS_MASK);
    segment->bytes = bytes;
    return segment;
}

static void add_segment(EntryMap *map, size_t wanted_bytes) {
    Segment *segment = take_segment(map, wanted_bytes);
    segment->later = NULL;
    segment->next = segment->data;
    segment->end = (char *)segment + segment->bytes - PADDING_BYTES;
    *(map->newest ? &map->newest->later : &map->oldest) = segment;
    map->newest = segment;
}

static ALWAYS_INLINE void *extend_log(EntryMap *map, size_t bytes) {
    if (UNLIKELY(!map->newest || (size_t)(map->newest->end - map->newest->next) < bytes))
        add_segment(map, bytes);
    char *start = map->newest->next;
    map->newest->next += bytes;
    map->log_bytes += bytes;
    return start;
}

static void keep_spare(EntryMap *map, size_t bytes) {
    Segment **link = &map->spare;
    for (; *link && (*link)->bytes <= bytes; link = &(*link)->later)
        bytes -= (*link)->bytes;
    while (*link)
        free_first(map, link);
}

void entry_map_drop_slots(EntryMap *map) {
    pages_free(map->slots, map->slot_count * sizeof *map->slots, map->budget);
    map->slots = NULL;
    map->slot_count = 0;
}

void entry_map_deinit(EntryMap *map) {
    entry_map_drop_slots(map);
    keep_spare(map, 0);
    while (map->oldest)
        free_first(map, &map->oldest);
    *map = (EntryMap){map->budget, .has_stamps = map->has_stamps};
}

EntryWalk entry_walk(const EntryMap *map) {
    Segment *first = map->oldest;
    return first ? (EntryWalk){first, first->data, first->next} : (EntryWalk){0};
}

bool entry_walk_turn(EntryWalk *walk) {
    if (!walk->segment || !walk->segment->later) return false;
    Segment *later = walk->segment->later;
    *walk = (EntryWalk){later, later->data, later->next};
    return true;
}

static ALWAYS_INLINE uint64_t word_at(const char *data, size_t bytes) {
    uint64_t word = 0;
    memcpy(&word, data, bytes);
    return word;
}

// Two words that hold all the bytes of a key of at most 16.
typedef struct ShortKey {
    uint64_t head, tail;
} ShortKey;

static ALWAYS_INLINE ShortKey short_key(const char *data, size_t length) {
    if (length >= 8) return (ShortKey){word_at(data, 8), word_at(data + length - 8, 8)};
    if (length >= 4) return (ShortKey){word_at(data, 4), word_at(data + length - 4, 4)};
    if (length == 0) return (ShortKey){0};
    return (ShortKey){word_at(data, 1) | word_at(data + length / 2, 1) << 8,
                      word_at(data + length - 1, 1)};
}

// It is never stored. The map's address is its seed, so it differs from run to run, and has nothing
// to do with the hash that chose the shard.
static ALWAYS_INLINE uint64_t hash_key(const EntryMap *map, Bytes key) {
    if (key.length > sizeof(ShortKey)) return hash_bytes(key, (uintptr_t)map);
    ShortKey words = short_key(key.data, key.length);
    uint64_t head = hash_fold(words.head ^ (uintptr_t)map, UINT64_C(0x9e3779b97f4a7c15));
    return hash_fold(head + words.tail + key.length, UINT64_C(0xbf58476d1ce4e5b9));
}

static ALWAYS_INLINE bool has_key(const Entry *entry, Bytes key) {
    if (entry->seen.key_length != key.length) return false;
    if (key.length > sizeof(ShortKey)) return memcmp(entry->key, key.data, key.length) == 0;
    ShortKey held = short_key(entry->key, key.length), wanted = short_key(key.data, key.length);
    return held.head == wanted.head && held.tail == wanted.tail;
}

static ALWAYS_INLINE Entry *slot_entry(uint64_t slot) {
    return (Entry *)(uintptr_t)(slot & ADDRESS_MASK); // NOLINT(performance-no-int-to-ptr)
}

static ALWAYS_INLINE uint64_t slot_of(const Entry *entry, uint64_t hash) {
    return (hash & ~ADDRESS_MASK) | (uintptr_t)entry;
}

// The first slot from `at` on that is empty or agrees with this hash.
static ALWAYS_INLINE uint64_t *next_candidate(const EntryMap *map, size_t at, uint64_t hash) {
    for (;; at++) {
        uint64_t *slot = &map->slots[at & (map->slot_count - 1)];
        if (!*slot || (*slot ^ hash) >> ADDRESS_BITS == 0) return slot;
    }
}

// The slot that holds `key`, or the empty one where it belongs.
static ALWAYS_INLINE uint64_t *probe(const EntryMap *map, Bytes key, uint64_t hash) {
    uint64_t *slot = next_candidate(map, hash, hash);
    while (*slot && !has_key(slot_entry(*slot), key))
        slot = next_candidate(map, (size_t)(slot - map->slots) + 1, hash);
    return slot;
}

static bool has_slots_for(size_t slot_count, size_t entry_count) {
    return entry_count + ENTRY_BATCH_KEYS <= slot_count / 4 * 3;
}

// The slots are made from the log, so the old ones can go first.
static void make_slots(EntryMap *map) {
    size_t count = FIRST_SLOTS, former = map->slot_count;
    while (!has_slots_for(count, map->entry_count))
        count *= 2;
    if (map->slots && former >= count &&
        former <= MAX(4 * count, SWEEP_BYTES_MIN / sizeof *map->slots)) {
        memset(map->slots, 0, former * sizeof *map->slots);
    } else {
        entry_map_drop_slots(map);
        map->slots = pages_zeroed(count * sizeof *map->slots, map->budget);
        map->slot_count = count;
    }

    size_t mask = map->slot_count - 1, filled = ENTRY_BATCH_KEYS;
    for (EntryWalk walk = entry_walk(map); filled == ENTRY_BATCH_KEYS;) {
        Entry *entries[ENTRY_BATCH_KEYS];
        uint64_t hashes[ENTRY_BATCH_KEYS];
        for (filled = 0; filled < ENTRY_BATCH_KEYS; filled++) {
            if (!(entries[filled] = entry_walk_next(&walk))) break;
            hashes[filled] = hash_key(map, entry_key(entries[filled]));
            __builtin_prefetch(&map->slots[hashes[filled] & mask], 1);
        }
        for (size_t i = 0; i < filled; i++) {
            size_t at = hashes[i];
            while (map->slots[at & mask])
                at++;
            map->slots[at & mask] = slot_of(entries[i], hashes[i]);
        }
    }
}

static ALWAYS_INLINE Entry *add_entry(EntryMap *map, Bytes key, size_t room_bytes) {
    size_t head_bytes = entry_head_bytes(key.length) + (map->has_stamps ? sizeof(int64_t) : 0);
    Entry *entry = extend_log(map, head_bytes + room_bytes);
    entry->seen = (StateEntry){(char *)entry + head_bytes, 0, (uint32_t)key.length};
    entry->room_words = (uint16_t)(room_bytes / 8);
    entry->flags = map->has_stamps ? ENTRY_STAMPED : 0;
    if (key.length >= 8 && key.length <= 16) {
        memcpy(entry->key, key.data, 8);
        memcpy(entry->key + key.length - 8, key.data + key.length - 8, 8);
    } else if (key.length > 0) {
        ASSERT(key.length <= UINT32_MAX);
        memcpy(entry->key, key.data, key.length);
    }
    map->entry_count++;
    return entry;
}

uint64_t entry_map_take(EntryMap *map, const Bytes *keys, size_t count, Entry **entries) {
    if (UNLIKELY(!has_slots_for(map->slot_count, map->entry_count))) make_slots(map);
    uint64_t hashes[ENTRY_BATCH_KEYS], added = 0;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_key(map, keys[i]);
        __builtin_prefetch(&map->slots[hashes[i] & (map->slot_count - 1)]);
    }
    for (size_t i = 0; map->slot_count > CACHED_SLOTS && i < count; i++) {
        const Entry *entry = slot_entry(*next_candidate(map, hashes[i], hashes[i]));
        if (!entry) continue;
        __builtin_prefetch(entry);
        __builtin_prefetch((const char *)entry + entry_head_bytes(keys[i].length) + 16);
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t *slot = probe(map, keys[i], hashes[i]);
        if (*slot) {
            entries[i] = slot_entry(*slot);
            __builtin_prefetch(entries[i]->seen.value);
        } else {
            entries[i] = add_entry(map, keys[i], (size_t)map->room_words * 8);
            *slot = slot_of(entries[i], hashes[i]);
            added |= UINT64_C(1) << i;
        }
    }
    return added;
}

Entry *entry_map_find(const EntryMap *map, Bytes key) {
    return map->slots ? slot_entry(*probe(map, key, hash_key(map, key))) : NULL;
}

static size_t capacity_of(const Entry *entry) {
    if (entry->seen.value == entry_room(entry)) return (size_t)entry->room_words * 8;
    return word_at(entry->seen.value - 8, 8) - 1;
}

static char *add_value(EntryMap *map, size_t capacity) {
    char *start = extend_log(map, 8 + capacity);
    memcpy(start, &(uint64_t){capacity + 1}, 8);
    return start + 8;
}

void entry_map_resize(EntryMap *map, Entry *entry, size_t length) {
    ASSERT(length <= UINT32_MAX);
    size_t former = entry->seen.length;
    if (length > capacity_of(entry)) {
        size_t grown = former + (former <= DOUBLING_BYTES_MAX ? former : former / 2);
        char *moved = add_value(map, whole_words(MAX(length, grown)));
        entry->seen.value = memcpy(moved, entry->seen.value, former);
    }
    entry->seen.length = (uint32_t)length;
    map->live_bytes += length - former;
    if (former == 0 && length > 0) {
        map->live_count++;
        map->live_bytes += entry->seen.key_length;
        // The values of a table tend to start at one size.
        if (length <= FIRST_ROOM_BYTES_MAX) map->room_words = (uint16_t)(whole_words(length) / 8);
    } else if (former > 0 && length == 0) {
        map->live_count--;
        map->live_bytes -= entry->seen.key_length;
    }
}

static bool is_wanted(const Entry *entry) {
    return entry->seen.length || entry_needs_saving(entry) || entry_needs_storing(entry);
}

// A value that has grown since the last sweep keeps its spare room, or it would soon move again.
static size_t swept_capacity(const Entry *entry) {
    size_t bytes = whole_words(entry->seen.length);
    if (entry->seen.value == entry_room(entry)) return bytes;
    return MIN(capacity_of(entry), 2 * bytes);
}

size_t entry_swept_bytes(const Entry *entry) {
    if (!is_wanted(entry)) return 0;
    return (size_t)(entry_room(entry) - (char *)entry) + swept_capacity(entry) + SLOT_SHARE_BYTES;
}

// A sweep has to be paid for by growth since the last one, or by removals.
bool entry_map_wants_sweep(const EntryMap *map) {
    if (map->log_bytes < SWEEP_BYTES_MIN) return false;
    size_t head_bytes = sizeof(Entry) + (map->has_stamps ? sizeof(int64_t) : 0);
    size_t tight_bytes = map->live_bytes + map->live_count * head_bytes;
    size_t bytes = map->log_bytes - SWEEP_BYTES_MIN;
    return bytes > tight_bytes + tight_bytes / 2 &&
           bytes > 2 * MIN(map->swept_bytes, 2 * tight_bytes + map->removal_bytes);
}

static void copy_entry(EntryMap *map, const Entry *old, int64_t now_ms) {
    size_t length = old->seen.length, capacity = swept_capacity(old);
    bool is_inside = capacity / 8 <= UINT16_MAX;
    Entry *entry = add_entry(map, entry_key(old), is_inside ? capacity : 0);
    if (!is_inside) entry->seen.value = add_value(map, capacity);
    memcpy(entry->seen.value, old->seen.value, length);
    entry->seen.length = (uint32_t)length;
    entry->flags |= old->flags;
    if (map->has_stamps)
        *entry_stamp_ms(entry) = old->flags & ENTRY_STAMPED ? *entry_stamp_ms(old) : now_ms;

    if (length == 0) {
        map->removal_bytes += (size_t)(entry->seen.value - (char *)entry);
        return;
    }
    map->live_count++;
    map->live_bytes += old->seen.key_length + length;
}

// One that was made for a large value goes back at once, or they could pile up unused.
static void retire_oldest(EntryMap *map, EntryMap *old) {
    Segment *segment = old->oldest;
    if (segment->bytes & (segment->bytes - 1)) {
        free_first(map, &old->oldest);
        return;
    }
    old->oldest = segment->later;
    segment->later = map->spare;
    map->spare = segment;
}

void entry_map_sweep(EntryMap *map, int64_t now_ms) {
    EntryMap old = *map;
    *map = (EntryMap){old.budget,
                      old.slots,
                      old.slot_count,
                      .spare = old.spare,
                      .swept_bytes = old.live_bytes,
                      .room_words = old.room_words,
                      .has_stamps = old.has_stamps};
    EntryWalk walk = entry_walk(&old);
    for (const Entry *entry; (entry = entry_walk_next(&walk));) {
        // No value lies before its entry, so what the walk has passed can go.
        while (old.oldest != walk.segment)
            retire_oldest(map, &old);
        if (is_wanted(entry) && !(entry->flags & ENTRY_LEAVING)) copy_entry(map, entry, now_ms);
    }
    while (old.oldest)
        retire_oldest(map, &old);
    map->swept_bytes = map->log_bytes;
    keep_spare(map, map->slots ? map->log_bytes : 0); // What it will use before the next sweep.
    if (map->slots || map->entry_count > 0) make_slots(map);
}

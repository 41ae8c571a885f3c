// entry_map.h: the entries of a table that are in memory. They lie in a log, oldest first, with a
// hash table over it. Nothing is freed or moved but by a sweep, which copies what is still wanted
// into a new log. So making an entry costs an addition, and memory does not fragment.
// Threads: one at a time.
#pragma once

#include "state/table.h"

enum {
    ENTRY_UNSAVED = 1,  // The files of the snapshots lack its last change.
    ENTRY_UNSTORED = 2, // RocksDB does.
    ENTRY_SAVED = 4,    // Those files may have a value for its key.
    ENTRY_STORED = 8,   // RocksDB may.
    ENTRY_USED = 16,    // It was found again since the last eviction.
    ENTRY_STAMPED = 32,
    ENTRY_GROUPED = 64,  // Only inside state_table_load_groups().
    ENTRY_LEAVING = 128, // Only inside an eviction.
    ENTRY_DIRTY = ENTRY_UNSAVED | ENTRY_UNSTORED,
};

// After the key, aligned to 8, come the stamp if there is one, and room for the value. A value that
// outgrows its room moves to a later place in the log.
typedef struct Entry {
    StateEntry seen;
    uint16_t room_words;
    uint8_t flags;
    char key[];
} Entry;

// Starts with only `budget` set, and stays at one address.
typedef struct EntryMap {
    Budget *budget;
    uint64_t *slots; // An entry's address, below 16 bits of its hash. 0 if empty.
    size_t slot_count, entry_count;
    struct Segment *oldest, *newest;
    struct Segment *spare;         // From the last log. New pages would cost more than the sweep.
    size_t log_bytes, swept_bytes; // In use: now, and just after the last sweep.
    size_t live_count, live_bytes; // The entries that have a value; their keys and values.
    size_t removal_bytes;          // What the last sweep kept of entries that have none.
    uint16_t room_words;           // For new entries.
    bool has_stamps;
} EntryMap;

// So many keys are prefetched together, and their misses of the processor's cache overlap.
enum { ENTRY_BATCH_KEYS = 64 };

void entry_map_deinit(EntryMap *map); // Leaves it empty and usable.

// Finds or adds up to ENTRY_BATCH_KEYS entries. Returns a bit for each that it added, empty.
uint64_t entry_map_take(EntryMap *map, const Bytes *keys, size_t count, Entry **entries);
Entry *entry_map_find(const EntryMap *map, Bytes key); // Or NULL.
void entry_map_resize(EntryMap *map, Entry *entry, size_t length);

// Frees at least 10 bytes for each entry. No key can be found until the next sweep, which then
// keeps no memory to spare.
void entry_map_drop_slots(EntryMap *map);
bool entry_map_wants_sweep(const EntryMap *map);
// Forgets the entries that are leaving, and empty ones whose removal no file has to learn of. If
// the map has stamps, entries that lack one get `now_ms`.
void entry_map_sweep(EntryMap *map, int64_t now_ms);
size_t entry_swept_bytes(const Entry *entry); // The memory that it takes after a sweep, or 0.

typedef struct EntryWalk {
    struct Segment *segment;
    char *at, *end;
} EntryWalk;

bool entry_walk_turn(EntryWalk *walk); // To the next segment.
EntryWalk entry_walk(const EntryMap *map);

static inline size_t entry_head_bytes(size_t key_length) {
    return (offsetof(Entry, key) + key_length + 7) & ~(size_t)7;
}

static inline Bytes entry_key(const Entry *entry) {
    return (Bytes){entry->key, entry->seen.key_length};
}

// When it was last changed. Only for one that is ENTRY_STAMPED.
static inline int64_t *entry_stamp_ms(const Entry *entry) {
    return (int64_t *)((char *)entry + entry_head_bytes(entry->seen.key_length));
}

static inline char *entry_room(const Entry *entry) {
    return (char *)(entry_stamp_ms(entry) + ((entry->flags & ENTRY_STAMPED) != 0));
}

static inline bool entry_needs_saving(const Entry *entry) {
    return (entry->flags & ENTRY_UNSAVED) && (entry->seen.length || (entry->flags & ENTRY_SAVED));
}

static inline bool entry_needs_storing(const Entry *entry) {
    return (entry->flags & ENTRY_UNSTORED) && (entry->seen.length || (entry->flags & ENTRY_STORED));
}

// A value that has moved follows a word that holds its capacity plus one. An entry starts with an
// aligned address, so the two are told apart by the lowest bit.
static inline Entry *entry_walk_next(EntryWalk *walk) {
    while (walk->at < walk->end || entry_walk_turn(walk)) {
        uint64_t word;
        memcpy(&word, walk->at, sizeof word);
        __builtin_prefetch(walk->at + 1024);
        if (word & 1) {
            walk->at += sizeof word + word - 1;
            continue;
        }
        Entry *entry = (Entry *)walk->at;
        walk->at = entry_room(entry) + (size_t)entry->room_words * 8;
        return entry;
    }
    return NULL;
}

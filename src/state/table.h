// table.h: one operator's keys in one shard: a hash table in memory, and RocksDB behind it.
// A value is any run of bytes, and one of no bytes is the same as none.
//
// Work is done in turns. Entries stay where they are until state_shard_end_turn(), which may write
// them out and forget them. So a turn should load about a batch of keys, and read anything larger
// with state_table_read().
//
// Nothing here returns an error. After a failure reads find nothing, and the end of the turn
// reports it.
// Threads: one at a time for each shard.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

typedef struct StateShard StateShard;
typedef struct StateTable StateTable;

typedef struct StateEntry {
    char *value; // Aligned to 8, and followed by PADDING_BYTES addressable ones.
    uint32_t length;
    uint32_t key_length; // For the table's own use.
} StateEntry;

// The distinct keys of some rows, in the order in which they first come.
typedef struct StateGroups {
    uint32_t count;
    StateEntry **entries;
    const uint32_t *first_rows; // For each group.
    const uint32_t *of_rows;    // For each row, its group.
} StateGroups;

// `id` is stored with each key, and is below UINT32_MAX. An entry is gone `ttl_ms` after it was
// last changed, or never if that is 0. The shard owns the table.
StateTable *state_shard_table(StateShard *shard, uint32_t id, int64_t ttl_ms);
// Whether an entry that was last changed at that time is gone, also by an earlier run's TTL.
bool state_table_has_expired(const StateTable *table, int64_t changed_ms);
// `now_ms` is the wall time by which entries are stamped and expire in this turn.
void state_shard_begin_turn(StateShard *shard, int64_t now_ms);
bool state_shard_end_turn(StateShard *shard, Error *err);

// Equal keys give the same entry throughout a turn.
void state_table_load(StateTable *table, const Bytes *keys, size_t count, StateEntry **entries);
StateGroups state_table_load_groups(StateTable *table, const Bytes *keys, uint32_t count,
                                    Arena *arena);
// The entry of a key whose value, if it has one, is not wanted. It is empty, and costs no read.
StateEntry *state_table_replace(StateTable *table, Bytes key);
// The same for a key that is known to have no value. If the entry is removed before it is written
// out, the disk never hears of it.
StateEntry *state_table_add(StateTable *table, Bytes key);
// Sets a value, and holds no memory for it once a turn has written much and memory is short.
void state_table_write(StateTable *table, Bytes key, Bytes value);
// Appends the key's value to `out`, and holds no memory for it.
void state_table_read(StateTable *table, Bytes key, Buffer *out);

// Every change to a value goes through this, also one that keeps its length. Returns the value,
// which may have moved; bytes that it gains are not cleared. Growing costs a constant on average.
char *state_entry_change(StateTable *table, StateEntry *entry, size_t length);

static inline Bytes state_entry_bytes(const StateEntry *entry) {
    return (Bytes){entry->value, entry->length};
}

// `value` does not lie in the entry.
static inline void state_entry_set(StateTable *table, StateEntry *entry, Bytes value) {
    char *room = state_entry_change(table, entry, value.length);
    if (value.length > 0) memcpy(room, value.data, value.length);
}

static inline void state_entry_remove(StateTable *table, StateEntry *entry) {
    state_entry_change(table, entry, 0);
}

// A shard's RocksDB. A key there is the table's id, in four bytes with the highest first, and then
// the entry's key. stored_value.h has the values.
#include "state/key_order.h"
#include "state/pages.h"
#include "state/shard.h"
#include "state/stored_value.h"

#include <endian.h>

enum {
    BLOCK_CACHE_SHARE = 16, // Of the whole budget.
    MERGES_SHARE = 8,       // Likewise, at most.
    MERGE_THREADS_MAX = 4,
    OPEN_FILES = 512,    // Of all shards,
    OPEN_FILES_MIN = 24, // but so many for each.
    RECORD_BYTES = 10,   // What RocksDB adds to a key and its value.
    PREFETCH_DISTANCE = 16,
};
#define BUDGET_BYTES_PER_MERGE_THREAD (512 * MIB)
#define MERGE_BYTES (8 * MIB)      // Buffers, and the index and filter of the file being written.
#define DATABASE_BYTES (192 * KIB) // An open one that is idle.

// Reads are of single keys, mostly far apart, so blocks are small. RocksDB's own brakes on writing
// would only hold up a snapshot. A merge hands its file to the disk bit by bit: all at once, it
// would queue before a step's I/O, and the shards on other disks would wait too.
#define SETTINGS                                                                                   \
    "max_background_compactions=%zu;max_background_flushes=1;max_open_files=%d;"                   \
    "max_file_opening_threads=1;max_manifest_file_size=512K;write_buffer_size=64K;"                \
    "writable_file_max_buffer_size=256K;target_file_size_base=64M;"                                \
    "bytes_per_sync=1M;strict_bytes_per_sync=true;"                                                \
    "level0_file_num_compaction_trigger=6;level0_slowdown_writes_trigger=1000;"                    \
    "level0_stop_writes_trigger=1000;soft_pending_compaction_bytes_limit=0"
#define TABLE_SETTINGS "block_size=4K;metadata_block_size=4K"

typedef struct Prefix {
    uint32_t id;
} Prefix;

static Bytes prefix_of(const StateTable *table, Prefix *room) {
    room->id = htobe32(table->id);
    return (Bytes){(const char *)room, sizeof *room};
}

uint32_t shard_disk_split_key(Bytes *key) {
    Prefix prefix;
    memcpy(&prefix, key->data, sizeof prefix);
    *key = (Bytes){key->data + sizeof prefix, key->length - sizeof prefix};
    return be32toh(prefix.id);
}

static unsigned char is_expired(void *context, int level, const char *key, size_t key_length,
                                const char *stored, size_t length, char **new_value,
                                size_t *new_length, unsigned char *changed) {
    const StateShard *shard = context;
    StoredValue value;
    if (!stored_value_parse((Bytes){stored, length}, &value)) return false;
    uint32_t id = shard_disk_split_key(&(Bytes){key, key_length});
    FOR_EACH_TABLE (table, shard)
        if (table->id == id) return stored_has_expired(table, &value);
    return false;
}

// A merge keeps one disk busy, so with fewer threads than disks some would idle.
static size_t merge_thread_count(const State *state, size_t limit_bytes) {
    size_t for_cores = MIN(limit_bytes / BUDGET_BYTES_PER_MERGE_THREAD, MERGE_THREADS_MAX);
    size_t for_disks = MIN(disks_count(state->options.disks), (size_t)state->options.shard_count);
    return MAX(MAX(for_cores, MIN(for_disks, limit_bytes / MERGES_SHARE / MERGE_BYTES)), 1);
}

// All shards share one block cache, and the threads that merge.
static void make_shared_options(State *state, Error *err) {
    Budget *share = state->options.budget;
    size_t limit_bytes = (share->parent ? share->parent : share)->limit_bytes;
    size_t cache_bytes = MAX(limit_bytes / BLOCK_CACHE_SHARE, MIB);
    size_t threads = merge_thread_count(state, limit_bytes);
    char *settings = memory_printf(SETTINGS, threads,
                                   MAX(OPEN_FILES / state->options.shard_count, OPEN_FILES_MIN));
    state->database_options = database_options(settings, TABLE_SETTINGS, cache_bytes, err);
    free(settings);
    if (!state->database_options) return;
    state->database_bytes = cache_bytes + threads * MERGE_BYTES;
    budget_charge(share, state->database_bytes);
}

bool shard_disk_open(StateShard *shard) {
    if (!shard_is_sound(shard)) return false;
    if (shard->database) return true;
    State *state = shard->state;
    if (!state_shard_folder(shard, &shard->failure)) return false;
    pthread_mutex_lock(&state->lock);
    if (!state->database_options) make_shared_options(state, &shard->failure);
    if (state->database_options)
        shard->options = rocks.options_create_copy(state->database_options);
    pthread_mutex_unlock(&state->lock);
    if (!shard->options) return false;

    budget_charge(state->options.budget, DATABASE_BYTES);
    shard->filter = database_add_filter(shard->options, shard, is_expired);
    shard->database =
        database_open(shard->home, shard->options, state->options.budget, &shard->failure);
    return shard->database;
}

void shard_disk_close(StateShard *shard) {
    if (!shard->options) return;
    shard_stop_cleaning(shard);
    database_close(shard->database);
    rocks.options_destroy(shard->options);
    rocks.compactionfilter_destroy(shard->filter);
    budget_release(shard->state->options.budget, DATABASE_BYTES);
}

static bool reopen(void *context, const char *folder, void **old, Error *err) {
    StateShard *shard = context;
    Database *former = NULL;
    if (shard->database && !database_reopen(shard->database, folder, &former, err)) return false;
    *old = former;
    char *journal = shard->journal.path;
    if (journal) shard->journal.path = memory_printf("%s%s", folder, strrchr(journal, '/'));
    free(journal);
    return true;
}

static void retire(void *old) {
    database_close(old);
}

Tenant shard_tenant(StateShard *shard) {
    return (Tenant){reopen, retire, shard};
}

static uint64_t note_record(StateTable *table, Bytes key, Bytes stored) {
    uint64_t bytes = key.length + stored.length + RECORD_BYTES;
    // It leans to the large, since too little would leave dead bytes for good.
    uint64_t typical = table->typical_bytes;
    if (stored.length > 0)
        table->typical_bytes = typical ? (15 * typical + bytes + 15) / 16 : bytes;
    return bytes;
}

bool shard_disk_read(StateTable *table, const Bytes *keys, size_t count, Bytes *values) {
    StateShard *shard = table->shard;
    if (!shard_is_sound(shard) || !database_read(shard->database, prefix_of(table, &(Prefix){0}),
                                                 keys, count, values, &shard->failure))
        return false;
    shard->disk_reads += count;
    for (size_t i = 0; i < count; i++)
        note_record(table, keys[i], values[i]);
    return true;
}

static bool is_chosen(const Entry *entry, Storing which) {
    switch (which) {
    case STORE_REMOVALS: return entry->seen.length == 0;
    case STORE_LEAVING: return entry->flags & ENTRY_LEAVING;
    default: return true;
    }
}

static Bytes listed_key(const void *entries, uint32_t number) {
    return entry_key(((Entry *const *)entries)[number]);
}

static void write_sorted(StateTable *table, Entry **entries, const OrderedKey *order,
                         size_t count) {
    StateShard *shard = table->shard;
    Prefix room;
    Bytes prefix = prefix_of(table, &room);
    uint64_t value_bytes = 0, removal_bytes = 0;
    int64_t latest_ms = 0;
    KeyMark marks[2] = {0}; // Of the key before, so that their words have come.
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&entries[order[MIN(i + 2 * PREFETCH_DISTANCE, count - 1)].number]);
        const Entry *later = entries[order[MIN(i + PREFETCH_DISTANCE, count - 1)].number];
        __builtin_prefetch(later);
        __builtin_prefetch(later + 2);

        Entry *entry = entries[order[i].number];
        Bytes stored = stored_value_of(entry, &shard->scratch);
        bool has_value = stored.length > 0;
        if (!database_write(shard->database, has_value ? DATABASE_PUT : DATABASE_DELETE, prefix,
                            entry_key(entry), stored, &shard->failure))
            return;
        *(has_value ? &value_bytes : &removal_bytes) +=
            note_record(table, entry_key(entry), stored);
        entry->flags &= (uint8_t) ~(ENTRY_UNSTORED | ENTRY_STORED);
        if (!has_value) continue;
        entry->flags |= ENTRY_STORED;
        if (entry->flags & ENTRY_STAMPED) latest_ms = MAX(latest_ms, *entry_stamp_ms(entry));
        key_mark_set(marks[0]);
        key_mark_set(marks[1]);
        marks[0] = key_filter_mark(&shard->keys, table->id, entry_key(entry));
        marks[1] = key_filter_mark(&shard->cleaning.keys, table->id, entry_key(entry));
    }
    key_mark_set(marks[0]);
    key_mark_set(marks[1]);
    shard->disk_writes += count;
    shard->cleaning.written_keys += count;
    shard->cleaning.written_bytes += value_bytes + removal_bytes;
    ledger_note_run(table, value_bytes, latest_ms);
}

void shard_disk_store(StateTable *table, EntryMap *map, Storing which) {
    StateShard *shard = table->shard;
    EntryWalk walk = entry_walk(map);
    size_t count = 0;
    for (const Entry *entry; (entry = entry_walk_next(&walk));)
        count += entry_needs_storing(entry) && is_chosen(entry, which);
    bool is_first = !shard->database;
    if (count == 0 || !shard_disk_open(shard)) return;
    if (is_first) shard->keys = shard_new_filter(shard, 2 * count);
    if (!shard->database->run)
        database_wait_for_merges(shard->database, shard->state->options.stop);

    size_t bytes = count * (sizeof(Entry *) + sizeof(OrderedKey));
    Entry **entries = pages_allocate(bytes, shard->state->options.budget);
    OrderedKey *order = (OrderedKey *)(entries + count);
    uint32_t number = 0;
    walk = entry_walk(map);
    for (Entry *entry; (entry = entry_walk_next(&walk));) {
        if (!entry_needs_storing(entry) || !is_chosen(entry, which)) continue;
        order[number].number = number;
        entries[number++] = entry;
    }
    key_order_sort(order, count, (KeySource){listed_key, entries});
    write_sorted(table, entries, order, count);
    pages_free(entries, bytes, shard->state->options.budget);
}

void shard_disk_finish_run(StateShard *shard) {
    if (shard->database && shard_is_sound(shard))
        database_finish_run(shard->database, &shard->failure);
}

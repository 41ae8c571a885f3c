// shard.h: what the files behind table.h, state.h and snapshot.h share.
// A change goes two ways, apart from each other. It is stored in RocksDB when its entry leaves
// memory. It is saved in a journal when a snapshot is taken, or sooner if its entry leaves.
// Invariants: (1) A key's value is its entry's if it has one in memory, and else RocksDB's.
//             (2) The files of the last snapshot, the open journal and the unsaved entries add up
//                 to the state, unless the shard needs a new base.
#pragma once

#include "state/database.h"
#include "state/entry_map.h"
#include "state/journal.h"
#include "state/key_filter.h"
#include "state/snapshot.h"
#include "state/stored_value.h"

#include <pthread.h>

#define LEDGER_TABLE UINT32_MAX

struct StateTable {
    EntryMap map;
    // What state_table_write() has put aside in this turn. It can be written out at any time.
    EntryMap loose;
    StateShard *shard;
    uint32_t id;
    bool is_partial;        // RocksDB may have values that memory lacks.
    bool has_changed;       // Since the last snapshot.
    uint64_t unsaved_bytes; // The keys and values of the unsaved entries.
    uint64_t typical_bytes; // What one of its entries takes in RocksDB.
    int64_t expiry_due_ms;  // When to look for expired entries.
    // The threads that merge RocksDB's runs read these.
    _Atomic int64_t ttl_ms, since_ms; // The second as in TableAging, or 0.
    int64_t expired_ms;               // By the TTLs of earlier runs.
    StateTable *_Atomic next;         // By id.
};

// What a table wrote to RocksDB in some runs, which expires with the last of its stamps.
typedef struct Cohort {
    int64_t table, first_ms, last_ms, bytes;
} Cohort;

// How much of a shard's RocksDB is still wanted, by estimate.
typedef struct Ledger {
    int64_t live_bytes;
    LIST(Cohort) cohorts; // The parts of that which have stamps.
    bool has_changed;     // Since the last snapshot.
} Ledger;

// The latest round of upkeep of a shard's RocksDB.
typedef struct Cleaning {
    pthread_t thread;
    bool is_started, rewrites;
    atomic_bool is_cancelled, is_done;
    int64_t estimate_bytes; // Of what would survive.
    uint64_t key_count;
    uint64_t written_keys, written_bytes; // Since its start.
    KeyFilter keys;                       // The next filter, which takes new keys too.
    uint64_t found_keys;                  // These two are the thread's.
    char *failure;
} Cleaning;

typedef LIST(StateFile) StateFiles;

struct StateShard {
    State *state;
    Budget memory; // Of its entries.
    StateTable *_Atomic tables;
    _Atomic int64_t now_ms;
    size_t turn_write_bytes; // Through state_table_write().
    bool must_evict;         // In the next tidying, along with the shards on other disks.
    Buffer scratch, order;
    Error failure; // The first, which is for good.

    Home *home; // Entered but for a moment between steps, and by the cleaning too.
    rocksdb_options_t *options;
    rocksdb_compactionfilter_t *filter;
    Database *database;     // NULL until entries first leave memory.
    bool restored_database; // So any table may have values there.
    uint64_t disk_reads, disk_writes;
    KeyFilter keys; // Has all that have a value in RocksDB.
    Ledger ledger;
    Cleaning cleaning;

    // The last snapshot: RocksDB's files at some earlier time, if any, and then journals.
    StateFiles files;
    uint64_t journaled_bytes; // The keys and values in those journals and in the open one.
    Journal journal;
    bool journal_replaces_last; // It starts with a copy of that file.
    bool needs_base;            // So no journal is kept.
    bool has_turn_for_base;     // In this snapshot.
};

struct State {
    StateOptions options;
    Arena arena;
    Budget memory; // Of all entries.
    StateShard *shards;
    bool is_spread; // Its shards lay on several disks after the last step.
    int64_t maintained_ms;
    int cleaned_shard;  // The latest.
    TableAgings agings; // As they were restored.

    pthread_mutex_t lock; // For the making of these two.
    rocksdb_options_t *database_options;
    size_t database_bytes; // Charged for RocksDB's cache and threads.
};

#define FOR_EACH_TABLE(table, shard)                                                               \
    for (StateTable *table = (shard)->tables; table; table = table->next)

static inline bool shard_is_sound(const StateShard *shard) {
    return shard->failure.kind == ERR_NONE;
}

static inline bool table_has_expired(const StateTable *table, int64_t stamp_ms) {
    int64_t ttl_ms = table->ttl_ms;
    return stamp_ms <= table->expired_ms ||
           (ttl_ms > 0 && stamp_ms <= table->shard->now_ms - ttl_ms);
}

static inline int64_t stored_stamp_ms(const StateTable *table, const StoredValue *value) {
    return value->is_stamped ? value->stamp_ms : table->since_ms;
}

static inline bool stored_has_expired(const StateTable *table, const StoredValue *value) {
    return table->since_ms > 0 && table_has_expired(table, stored_stamp_ms(table, value));
}

static inline size_t entry_content_bytes(const Entry *entry) {
    return entry->seen.length ? (size_t)entry->seen.key_length + entry->seen.length : 0;
}

// Functions that take no Error leave it in the shard's `failure`, and do nothing once there is one.

// table.c
StateTable *shard_table(StateShard *shard, uint32_t id); // Leaves its TTL as it is.
void table_end_turn(StateTable *table);
void table_expire(StateTable *table);
// Applies records of this table, as changes that are saved already.
bool table_replay(StateTable *table, const JournalRecord *records, size_t count);

// shard.c
bool shard_report(const StateShard *shard, Error *err); // Whether it is sound.
bool shard_is_short(const StateShard *shard); // Of memory, and it is the one to give some up.
void shards_plan_eviction(State *state);      // Between steps, before the tidying.
bool shard_wants_tidying(const StateShard *shard);
void shard_tidy(StateShard *shard); // Between turns: expires, sweeps and evicts, as need be.
void shard_write_out(StateTable *table, EntryMap *map); // All of it, which it leaves empty.

// shard_disk.c
typedef enum Storing { STORE_ALL, STORE_REMOVALS, STORE_LEAVING } Storing;
bool shard_disk_open(StateShard *shard);
void shard_disk_close(StateShard *shard);
Tenant shard_tenant(StateShard *shard);
uint32_t shard_disk_split_key(Bytes *key); // Takes the table's id off a key of RocksDB's.
// As database_read(). The values are in their stored form.
bool shard_disk_read(StateTable *table, const Bytes *keys, size_t count, Bytes *values);
// Adds such of these entries as need it to the run. Tables come in their order.
void shard_disk_store(StateTable *table, EntryMap *map, Storing which);
void shard_disk_finish_run(StateShard *shard);

// aging.c
void table_restore_aging(StateTable *table); // It is new.
void table_start_aging(StateTable *table);   // It has a TTL for the first time.

// ledger.c
void ledger_note_unstamped(StateTable *table); // What it has in RocksDB ages from now on.
void ledger_note_run(StateTable *table, uint64_t bytes, int64_t latest_stamp_ms);
void ledger_note_dead(StateTable *table); // One of its entries in RocksDB is outdated.
void ledger_save(StateShard *shard);
void ledger_restore(StateShard *shard);
// Whether RocksDB takes more than so many times the live bytes.
bool ledger_is_outgrown(StateShard *shard, double factor);

// cleaning.c
KeyFilter shard_new_filter(StateShard *shard, uint64_t key_count);
// Unless it needs none. It needs less for that if `has_company`: a rewrite starts on another disk.
bool shard_start_cleaning(StateShard *shard, bool has_company);
void shard_collect_cleaning(StateShard *shard); // If it has ended.
void shard_stop_cleaning(StateShard *shard);    // For good. Frees the filters.

// snapshot.c
void shard_save_entry(StateTable *table, Entry *entry); // If it needs that.
void shard_pause_journal(StateShard *shard);            // After some of those.

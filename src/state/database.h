// database.h: a RocksDB that is written only as whole sorted runs, each of which lands atomically
// and durably, so there is no log and no memtable. Keys are given as a prefix and the rest.
// Threads: one at a time. RocksDB adds those that merge runs.
#pragma once

#include "base/buffer.h"
#include "state/disks/home.h"
#include "state/rocks.h"

typedef struct Database {
    Home *home;
    rocksdb_t *handle;
    const rocksdb_options_t *options;
    rocksdb_column_family_handle_t *family;
    rocksdb_readoptions_t *reading;
    rocksdb_sstfilewriter_t *run; // Between the first write and the finish.
    char *run_path;
    Buffer keys, values;
} Database;

enum { DATABASE_READ_KEYS_MAX = 128 };

typedef enum DatabaseWrite { DATABASE_PUT, DATABASE_MERGE, DATABASE_DELETE } DatabaseWrite;

// Takes a message of RocksDB's, or NULL if all went well.
bool database_check(char *failure, Error *err);

// Loads RocksDB. Adds `settings`, and `table_settings` for its files, to what all our databases
// have in common. Copies of the result share one block cache.
rocksdb_options_t *database_options(const char *settings, const char *table_settings,
                                    size_t cache_bytes, Error *err);
// The filter lasts until the caller destroys it, after the database.
rocksdb_compactionfilter_t *database_add_filter(
    rocksdb_options_t *options, void *context,
    unsigned char (*is_dead)(void *context, int level, const char *key, size_t key_length,
                             const char *value, size_t length, char **new_value, size_t *new_length,
                             unsigned char *changed));
// For hooks that RocksDB neither owns nor needs to tell apart.
void database_hook_keep(void *context);
const char *database_hook_name(void *context);

// Borrows `options`. Makes a database if the home's folder has none.
Database *database_open(Home *home, const rocksdb_options_t *options, Budget *budget, Error *err);
void database_close(Database *database); // Accepts NULL.
// Carries on in a copy of its folder, between runs. `old` takes what is left to close.
bool database_reopen(Database *database, const char *folder, Database **old, Error *err);

// The keys rise. A value is empty if there is none, and lasts until the next call.
bool database_read(Database *database, Bytes prefix, const Bytes *keys, size_t count, Bytes *values,
                   Error *err);
// The keys of a run rise. After a failure the database can only be closed, and has all of the run
// or none.
bool database_write(Database *database, DatabaseWrite kind, Bytes prefix, Bytes key, Bytes value,
                    Error *err);
bool database_finish_run(Database *database, Error *err);

uint64_t database_bytes(const Database *database);
uint64_t database_key_count(const Database *database); // By estimate.
bool database_is_merging(const Database *database);
// Waits while so many runs are to be merged that reads suffer, or until `stop` is set.
void database_wait_for_merges(const Database *database, const atomic_bool *stop);

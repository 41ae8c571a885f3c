#include "state/database.h"

#include "base/clock.h"
#include "base/fault.h"

#include <unistd.h>

enum { WAITING_RUNS_MAX = 24, MERGE_WAIT_MS = 20 };

// Indexes and filters are divided and live in the block cache, so memory does not grow with the
// keys. Universal compaction rewrites each key least often, and keeps dead data below the live.
// A new run is not in the page cache, and sorted reads gain from the kernel's reading ahead.
#define SETTINGS                                                                                   \
    "%s;advise_random_on_open=false;create_if_missing=true;table_cache_numshardbits=0;"            \
    "info_log_level=ERROR_LEVEL;keep_log_file_num=1;max_log_file_size=1M;stats_dump_period_sec=0;" \
    "stats_persist_period_sec=0;allow_fallocate=false;"                                            \
    "compression=kNoCompression;compaction_readahead_size=64K;"                                    \
    "compaction_style=kCompactionStyleUniversal;"                                                  \
    "compaction_options_universal={size_ratio=20;min_merge_width=4;"                               \
    "max_size_amplification_percent=100};"                                                         \
    "block_based_table_factory={%s;block_cache={capacity=%zu;num_shard_bits=%d;high_pri_pool_"     \
    "ratio=0.9};checksum=kXXH3;"                                                                   \
    "index_type=kTwoLevelIndexSearch;filter_policy=bloomfilter:10;partition_filters=true;"         \
    "cache_index_and_filter_blocks=true;block_restart_interval=8}"

bool database_check(char *failure, Error *err) {
    if (!failure) return true;
    error_set(err, ERR_IO, "%s", failure);
    free(failure);
    return false;
}

rocksdb_options_t *database_options(const char *settings, const char *table_settings,
                                    size_t cache_bytes, Error *err) {
    if (!rocks_load(err)) return NULL;
    int cache_shard_bits = cache_bytes >= 32 * MIB ? 3 : 0;
    char *text = memory_printf(SETTINGS, settings, table_settings, cache_bytes, cache_shard_bits);
    char *failure = NULL;
    rocksdb_options_t *defaults = rocks.options_create(), *options = rocks.options_create();
    rocks_discard_log(defaults);
    rocks.get_options_from_string(defaults, text, options, &failure);
    rocks.options_destroy(defaults);
    free(text);
    if (database_check(failure, err)) return options;
    rocks.options_destroy(options);
    return NULL;
}

void database_hook_keep(void *context) {
}

const char *database_hook_name(void *context) {
    return "calve";
}

rocksdb_compactionfilter_t *
database_add_filter(rocksdb_options_t *options, void *context,
                    unsigned char (*is_dead)(void *, int, const char *, size_t, const char *,
                                             size_t, char **, size_t *, unsigned char *)) {
    rocksdb_compactionfilter_t *filter =
        rocks.compactionfilter_create(context, database_hook_keep, is_dead, database_hook_name);
    rocks.options_set_compaction_filter(options, filter);
    return filter;
}

static Database *open_in(Home *home, const char *folder, const rocksdb_options_t *options,
                         Budget *budget, Error *err) {
    Database *database = NEW(Database);
    *database = (Database){.home = home,
                           .options = options,
                           .reading = rocks.readoptions_create(),
                           .run_path = memory_printf("%s/next-run", folder),
                           .keys.budget = budget,
                           .values.budget = budget};
    char *failure = NULL;
    database->handle = rocks.open_column_families(options, folder, 1, (const char *[]){"default"},
                                                  &options, &database->family, &failure);
    if (database_check(failure, err)) return database;
    database_close(database);
    return NULL;
}

Database *database_open(Home *home, const rocksdb_options_t *options, Budget *budget, Error *err) {
    return open_in(home, home_folder(home), options, budget, err);
}

// The values of the last read stay where they are.
bool database_reopen(Database *database, const char *folder, Database **old, Error *err) {
    Database *next = open_in(database->home, folder, database->options, NULL, err);
    if (!next) return false;
    Database former = *database;
    *database = *next;
    database->keys = former.keys;
    database->values = former.values;
    former.keys = former.values = (Buffer){0};
    *next = former;
    *old = next;
    return true;
}

void database_close(Database *database) {
    if (!database) return;
    if (database->run) {
        rocks.sstfilewriter_destroy(database->run);
        unlink(database->run_path);
    }
    if (database->handle) {
        rocks.column_family_handle_destroy(database->family);
        rocks.close(database->handle);
    }
    rocks.readoptions_destroy(database->reading);
    buffer_deinit(&database->keys);
    buffer_deinit(&database->values);
    free(database->run_path);
    free(database);
}

static void append_key(Buffer *out, Bytes prefix, Bytes key) {
    buffer_append(out, prefix.data, prefix.length);
    buffer_append(out, key.data, key.length);
}

bool database_read(Database *database, Bytes prefix, const Bytes *keys, size_t count, Bytes *values,
                   Error *err) {
    ASSERT(count > 0 && count <= DATABASE_READ_KEYS_MAX);
    const char *starts[DATABASE_READ_KEYS_MAX];
    size_t lengths[DATABASE_READ_KEYS_MAX];
    database->keys.length = database->values.length = 0;
    for (size_t i = 0; i < count; i++)
        append_key(&database->keys, prefix, keys[i]);
    for (size_t i = 0, at = 0; i < count; at += lengths[i++]) {
        starts[i] = database->keys.data + at;
        lengths[i] = prefix.length + keys[i].length;
    }

    rocksdb_pinnableslice_t *found[DATABASE_READ_KEYS_MAX];
    char *failures[DATABASE_READ_KEYS_MAX];
    uint64_t begun = home_begin_reading();
    rocks.batched_multi_get_cf(database->handle, database->reading, database->family, count, starts,
                               lengths, found, failures, true);
    home_end_reading(database->home, begun);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok &= database_check(failures[i], err);
        values[i].length = 0;
        if (!found[i]) continue;
        const char *value = rocks.pinnableslice_value(found[i], &values[i].length);
        buffer_append(&database->values, value, values[i].length);
        rocks.pinnableslice_destroy(found[i]);
    }
    for (size_t i = 0, at = 0; i < count; at += values[i++].length)
        values[i].data = buffer_bytes(&database->values).data + at;
    return ok;
}

static bool begin_run(Database *database, Error *err) {
    // After a crash, this name may be a second link to a file of the database.
    unlink(database->run_path);
    rocksdb_envoptions_t *environment = rocks.envoptions_create();
    database->run = rocks.sstfilewriter_create(environment, database->options);
    rocks.envoptions_destroy(environment);
    char *failure = NULL;
    rocks.sstfilewriter_open(database->run, database->run_path, &failure);
    return database_check(failure, err) && fault_point("state.run_begun", err);
}

bool database_write(Database *database, DatabaseWrite kind, Bytes prefix, Bytes key, Bytes value,
                    Error *err) {
    if (!database->run && !begin_run(database, err)) return false;
    Buffer *whole = &database->keys;
    whole->length = 0;
    append_key(whole, prefix, key);
    char *failure = NULL;
    if (kind == DATABASE_DELETE)
        rocks.sstfilewriter_delete(database->run, whole->data, whole->length, &failure);
    else
        (kind == DATABASE_PUT ? rocks.sstfilewriter_put : rocks.sstfilewriter_merge)(
            database->run, whole->data, whole->length, value.data, value.length, &failure);
    return database_check(failure, err);
}

bool database_finish_run(Database *database, Error *err) {
    if (!database->run) return true;
    char *failure = NULL;
    rocks.sstfilewriter_finish(database->run, &failure);
    if (!database_check(failure, err) || !fault_point("state.run_written", err)) return false;
    rocks.sstfilewriter_destroy(database->run);
    database->run = NULL;

    failure = NULL;
    rocksdb_ingestexternalfileoptions_t *options = rocks.ingestexternalfileoptions_create();
    rocks.ingestexternalfileoptions_set_move_files(options, true);
    rocks.ingest_external_file(database->handle, (const char *[]){database->run_path}, 1, options,
                               &failure);
    rocks.ingestexternalfileoptions_destroy(options);
    return database_check(failure, err) && fault_point("state.run_ingested", err);
}

static uint64_t property(const Database *database, const char *name) {
    uint64_t value = 0;
    rocks.property_int(database->handle, name, &value);
    return value;
}

uint64_t database_bytes(const Database *database) {
    return property(database, "rocksdb.live-sst-files-size");
}

uint64_t database_key_count(const Database *database) {
    return property(database, "rocksdb.estimate-num-keys");
}

bool database_is_merging(const Database *database) {
    return property(database, "rocksdb.num-running-compactions") > 0;
}

static bool is_behind(const Database *database) {
    char *files = rocks.property_value(database->handle, "rocksdb.num-files-at-level0");
    bool has_many = files && strtol(files, NULL, 10) > WAITING_RUNS_MAX;
    free(files);
    // Databases share the merging threads, so a merge may have to wait for its turn.
    return has_many && property(database, "rocksdb.background-errors") == 0 &&
           (database_is_merging(database) || property(database, "rocksdb.compaction-pending") > 0);
}

void database_wait_for_merges(const Database *database, const atomic_bool *stop) {
    while (is_behind(database) && !(stop && *stop))
        clock_sleep_ms(MERGE_WAIT_MS);
}

// Upkeep of a shard's RocksDB, on a thread of its own. RocksDB merges runs only as new ones come,
// so all of them are rewritten when the ledger says that half is dead. And the filter of keys is
// made anew, since it can neither forget a key nor grow.
#include "state/pages.h"
#include "state/shard.h"

enum {
    FILTERS_SHARE = 8,        // Of the state's budget.
    NEW_FILTER_KEY_BYTES = 4, // So the keys may grow fourfold before it is too full.
};
#define FILTER_BYTES_MIN (4 * KIB)
// Times the live bytes. The second is halfway there, so two shards in any phase fall into step.
#define GROWTH_MAX 2.0
#define GROWTH_IN_COMPANY 1.5

static size_t filter_bytes_max(const StateShard *shard) {
    const StateOptions *options = &shard->state->options;
    size_t bytes = options->budget->limit_bytes / FILTERS_SHARE / (size_t)options->shard_count;
    return MAX(bytes, FILTER_BYTES_MIN);
}

// With under four bits for each key it would spare few reads.
static bool can_filter(const StateShard *shard, uint64_t key_count) {
    return key_count / 2 < filter_bytes_max(shard);
}

KeyFilter shard_new_filter(StateShard *shard, uint64_t key_count) {
    if (!can_filter(shard, key_count)) return (KeyFilter){0};
    size_t bytes =
        MIN(key_count * NEW_FILTER_KEY_BYTES + FILTER_BYTES_MIN, filter_bytes_max(shard));
    bytes -= bytes % (bytes > HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : FILTER_BYTES_MIN);
    return (KeyFilter){pages_zeroed(bytes, shard->state->options.budget), bytes};
}

static void free_filter(StateShard *shard, KeyFilter *filter) {
    pages_free((void *)filter->words, filter->bytes, shard->state->options.budget);
    *filter = (KeyFilter){0};
}

// A new one has to be paid for by as many writes as the last took keys, if there was a last.
static bool wants_filter(const StateShard *shard) {
    const Cleaning *last = &shard->cleaning;
    bool is_full = last->key_count + last->written_keys > shard->keys.bytes;
    if (!is_full && shard->keys.words) return false;
    return last->written_keys >= last->key_count &&
           (shard->keys.words || can_filter(shard, database_key_count(shard->database)));
}

static void fill_filter(StateShard *shard) {
    Cleaning *cleaning = &shard->cleaning;
    rocksdb_readoptions_t *reading = rocks.readoptions_create();
    rocks.readoptions_set_fill_cache(reading, false);
    rocksdb_iterator_t *keys = rocks.create_iterator(shard->database->handle, reading);
    KeyMark behind = {0};
    for (rocks.iter_seek_to_first(keys); rocks.iter_valid(keys) && !cleaning->is_cancelled;
         rocks.iter_next(keys)) {
        Bytes key;
        key.data = rocks.iter_key(keys, &key.length);
        uint32_t table = shard_disk_split_key(&key);
        key_mark_set(behind);
        behind = key_filter_mark(&cleaning->keys, table, key);
        cleaning->found_keys++;
    }
    key_mark_set(behind);
    rocks.iter_get_error(keys, &cleaning->failure);
    rocks.iter_destroy(keys);
    rocks.readoptions_destroy(reading);
}

static void *clean(void *context) {
    StateShard *shard = context;
    if (shard->cleaning.rewrites) {
        rocksdb_compactoptions_t *options = rocks.compactoptions_create();
        rocks.compactoptions_set_exclusive_manual_compaction(options, false);
        rocks.compact_range_opt(shard->database->handle, options, NULL, 0, NULL, 0);
        rocks.compactoptions_destroy(options);
    }
    if (shard->cleaning.keys.words) fill_filter(shard);
    shard->cleaning.is_done = true;
    return NULL;
}

bool shard_start_cleaning(StateShard *shard, bool has_company) {
    if (!shard->database || !shard_is_sound(shard) || home_is_moving(shard->home)) return false;
    bool rewrites = ledger_is_outgrown(shard, has_company ? GROWTH_IN_COMPANY : GROWTH_MAX);
    // It would wait for that merge anyway, which may leave it nothing to do.
    if (rewrites && database_is_merging(shard->database)) return false;
    if (!rewrites && !wants_filter(shard)) return false;
    if (rewrites) {
        FOR_EACH_TABLE (table, shard)
            shard_disk_store(table, &table->map, STORE_REMOVALS);
        shard_disk_finish_run(shard);
        if (!shard_is_sound(shard)) return true;
    }

    uint64_t key_count = database_key_count(shard->database);
    Cleaning *cleaning = &shard->cleaning;
    *cleaning = (Cleaning){.rewrites = rewrites,
                           .estimate_bytes = shard->ledger.live_bytes,
                           .key_count = key_count,
                           .keys = shard_new_filter(shard, key_count)};
    int number = pthread_create(&cleaning->thread, NULL, clean, shard);
    cleaning->is_started = number == 0;
    if (number == 0) home_enter(shard->home);
    if (number != 0) error_system(&shard->failure, number, "cannot start a thread");
    return true;
}

static void join_cleaning(StateShard *shard) {
    pthread_join(shard->cleaning.thread, NULL);
    home_leave(shard->home);
    shard->cleaning.is_started = false;
    free_filter(shard, &shard->keys);
    if (!database_check(shard->cleaning.failure, &shard->failure)) return;
    shard->keys = shard->cleaning.keys;
    shard->cleaning.keys = (KeyFilter){0};
}

void shard_collect_cleaning(StateShard *shard) {
    Cleaning *cleaning = &shard->cleaning;
    if (!cleaning->is_started || !cleaning->is_done) return;
    join_cleaning(shard);
    if (shard->keys.words) cleaning->key_count = cleaning->found_keys;
    if (!cleaning->rewrites) return;

    uint64_t bytes = database_bytes(shard->database);
    int64_t survived_bytes = (int64_t)(bytes - MIN(bytes, cleaning->written_bytes));
    shard->ledger.live_bytes += survived_bytes - cleaning->estimate_bytes;
    shard->ledger.has_changed = true;
}

void shard_stop_cleaning(StateShard *shard) {
    if (shard->cleaning.is_started) {
        shard->cleaning.is_cancelled = true;
        rocks.disable_manual_compaction(shard->database->handle);
        join_cleaning(shard);
    }
    free_filter(shard, &shard->cleaning.keys);
    free_filter(shard, &shard->keys);
}

#include "connector/lookup/disk.h"

#include "base/fault.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/text.h"
#include "sql/default_names.h"
#include "state/database.h"
#include "state/folder.h"
#include "state/rocks.h"
#include "storage/local.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    READ_BUCKETS_MAX = 32,
    // To cache a block costs as much as to read it from the kernel again. So only one read in so
    // many fills the cache, which is enough for the index to settle there.
    FILLING_READS = 16,
    IDLE_SECONDS_MAX = 7 * 24 * 60 * 60,
    WARM_BYTES = 128 << 10, // The kernel reads no more ahead for one call.
    WARM_RUNS = 128,        // A run is warmed if so many of its size fit the machine.
};

// Indexes are divided and live in the block cache, so memory does not grow with the keys. Blocks
// are small, since a lookup wants one bucket of each. The base has every bucket and needs no
// filter; later runs have one, so that a lookup passes them by.
#define SETTINGS                                                                                   \
    "create_if_missing=true;max_background_jobs=2;max_open_files=256;table_cache_numshardbits=0;"  \
    "info_log_level=ERROR_LEVEL;keep_log_file_num=1;max_log_file_size=1M;stats_dump_period_sec=0;" \
    "stats_persist_period_sec=0;max_manifest_file_size=4M;allow_fallocate=false;"                  \
    "compression=kNoCompression;target_file_size_base=1G;compaction_readahead_size=256K;"          \
    "level_compaction_dynamic_level_bytes=true;optimize_filters_for_hits=true;"                    \
    "block_based_table_factory={block_cache={capacity=%zu;num_shard_bits=4};checksum=kXXH3;"       \
    "index_type=kTwoLevelIndexSearch;%scache_index_and_filter_blocks=true;block_size=2K;"          \
    "metadata_block_size=4K}"
#define FILTER_SETTINGS "filter_policy=bloomfilter:10;partition_filters=true;"

typedef struct Opened {
    rocksdb_t *database;
    rocksdb_column_family_handle_t *family;
} Opened;

struct BucketDisk {
    Home *home;
    Budget *budget;
    size_t cache_bytes;
    rocksdb_options_t *options, *base_options;
    rocksdb_readoptions_t *reading, *filling;
    Opened opened;
};

static rocksdb_options_t *make_options(size_t cache_bytes, const char *filter) {
    char *failure = NULL, *settings = memory_printf(SETTINGS, cache_bytes, filter);
    rocksdb_options_t *defaults = rocks.options_create(), *options = rocks.options_create();
    rocks_discard_log(defaults);
    rocks.get_options_from_string(defaults, settings, options, &failure);
    ASSERT(!failure);
    rocks.options_destroy(defaults);
    free(settings);
    return options;
}

static bool open_database(const BucketDisk *disk, const char *folder, Opened *opened, Error *err) {
    char *failure = NULL;
    opened->database = rocks.open_column_families(
        disk->options, folder, 1, (const char *[]){"default"},
        (const rocksdb_options_t *[]){disk->options}, &opened->family, &failure);
    return database_check(failure, err);
}

static void close_database(Opened *opened) {
    if (!opened->database) return;
    rocks.column_family_handle_destroy(opened->family);
    rocks.close(opened->database);
    opened->database = NULL;
}

static bool open_at_home(BucketDisk *disk, Error *err) {
    return open_database(disk, home_folder(disk->home), &disk->opened, err);
}

static char *slot_name(const char *name, int slot) {
    return memory_printf("%s-%d", name, slot);
}

bool bucket_disk_exists(Disks *disks, const char *name) {
    char *first = slot_name(name, 0);
    bool exists = home_exists(disks, HOME_LOOKUP, first);
    free(first);
    return exists;
}

// Runs are written in a folder of their own, which outlives the database that they replace.
static char *run_path(const BucketDisk *disk, size_t number) {
    return memory_printf("%s.runs/%zu.sst", home_folder(disk->home), number);
}

static void remove_runs(const BucketDisk *disk) {
    char *name = memory_printf("%s.runs", home_folder(disk->home)), *slash = strrchr(name, '/');
    *slash = '\0';
    state_folders_remove(name, slash + 1, 0);
    free(name);
}

static bool reopen(void *context, const char *folder, void **old, Error *err) {
    BucketDisk *disk = context;
    Opened next = {0};
    if (disk->opened.database && !open_database(disk, folder, &next, err)) return false;
    *old = memcpy(NEW(Opened), &disk->opened, sizeof(Opened));
    disk->opened = next;
    return true;
}

static void retire(void *old) {
    close_database(old);
    free(old);
}

static bool hold_slot(BucketDisk *disk, Disks *disks, const char *table_name, const char *name,
                      Error *err) {
    static const char usual[] = DEFAULT_CATALOG "." DEFAULT_DATABASE ".";
    if (text_starts_with(table_name, usual)) table_name += strlen(usual);
    char *label = memory_printf("lookup-%s", table_name);
    for (int slot = 0; !disk->home && (slot == 0 || err->kind == ERR_CONFLICT); slot++) {
        char *folder_name = slot_name(name, slot);
        HomeRequest request = {HOME_LOOKUP, label, folder_name, {reopen, retire, disk}};
        disk->home = home_open(disks, &request, err);
        free(folder_name);
    }
    free(label);
    return disk->home;
}

static bool open_or_start_over(BucketDisk *disk, Error *err) {
    remove_runs(disk);
    if (open_at_home(disk, err)) return true;
    log_warning("\"%s\" is damaged and will be made again: %s", home_folder(disk->home),
                err->message);
    return home_empty(disk->home, err) && open_at_home(disk, err);
}

BucketDisk *bucket_disk_open(Disks *disks, const char *table_name, const char *name,
                             size_t cache_bytes, Budget *budget, Error *err) {
    if (!rocks_load(err)) return NULL;
    BucketDisk *disk = NEW(BucketDisk);
    *disk = (BucketDisk){NULL,
                         budget,
                         cache_bytes,
                         make_options(cache_bytes, FILTER_SETTINGS),
                         make_options(0, ""),
                         rocks.readoptions_create(),
                         rocks.readoptions_create()};
    rocks.readoptions_set_fill_cache(disk->reading, false);
    budget_charge(budget, cache_bytes);
    if (hold_slot(disk, disks, table_name, name, err)) {
        homes_remove(disks, HOME_LOOKUP, "", IDLE_SECONDS_MAX);
        bool ok = open_or_start_over(disk, err);
        home_leave(disk->home);
        if (ok) return disk;
    }
    bucket_disk_close(disk, true);
    return NULL;
}

void bucket_disk_close(BucketDisk *disk, bool keep) {
    if (!disk) return;
    home_settle(disk->home);
    close_database(&disk->opened);
    home_close(disk->home, keep);
    rocks.readoptions_destroy(disk->reading);
    rocks.readoptions_destroy(disk->filling);
    rocks.options_destroy(disk->options);
    rocks.options_destroy(disk->base_options);
    budget_release(disk->budget, disk->cache_bytes);
    free(disk);
}

const char *bucket_disk_root(const BucketDisk *disk) {
    return home_root(disk->home);
}

uint64_t bucket_disk_bytes(const BucketDisk *disk) {
    uint64_t bytes = 0;
    home_enter(disk->home);
    rocks.property_int(disk->opened.database, "rocksdb.live-sst-files-size", &bytes);
    home_leave(disk->home);
    return bytes;
}

void bucket_disk_pin(BucketDisk *disk) {
    home_enter(disk->home);
}

void bucket_disk_unpin(BucketDisk *disk) {
    remove_runs(disk);
    home_leave(disk->home);
}

bool bucket_disk_read(BucketDisk *disk, const uint64_t *numbers, size_t count, BucketVisitor visit,
                      void *context, Error *err) {
    uint64_t keys[READ_BUCKETS_MAX];
    const char *starts[READ_BUCKETS_MAX];
    size_t lengths[READ_BUCKETS_MAX];
    rocksdb_pinnableslice_t *found[READ_BUCKETS_MAX];
    char *failures[READ_BUCKETS_MAX];
    bool ok = true;
    home_enter(disk->home);
    uint64_t begun = home_begin_reading();
    for (size_t first = 0; ok && first < count; first += READ_BUCKETS_MAX) {
        size_t some = MIN(count - first, READ_BUCKETS_MAX);
        for (size_t i = 0; i < some; i++) {
            keys[i] = htobe64(numbers[first + i]);
            starts[i] = (const char *)&keys[i];
            lengths[i] = sizeof keys[i];
        }
        bool fills = numbers[first] % FILLING_READS == 0;
        rocks.batched_multi_get_cf(disk->opened.database, fills ? disk->filling : disk->reading,
                                   disk->opened.family, some, starts, lengths, found, failures,
                                   true);
        for (size_t i = 0; i < some; i++) {
            ok &= database_check(failures[i], err);
            if (!found[i]) continue;
            Bytes entries;
            entries.data = rocks.pinnableslice_value(found[i], &entries.length);
            visit(context, first + i, entries);
            rocks.pinnableslice_destroy(found[i]);
        }
    }
    home_end_reading(disk->home, begun);
    home_leave(disk->home);
    return ok;
}

static void copy_bucket(void *context, size_t index, Bytes entries) {
    buffer_append(context, entries.data, entries.length);
}

bool bucket_disk_read_one(BucketDisk *disk, uint64_t number, Buffer *entries, Error *err) {
    entries->length = 0;
    return bucket_disk_read(disk, &number, 1, copy_bucket, entries, err);
}

static bool begin_run(BucketRun *run, Error *err) {
    const BucketDisk *disk = run->disk;
    char *folder = memory_printf("%s.runs", home_folder(disk->home));
    bool has_folder = local_make_folders(folder, err);
    free(folder);
    if (!has_folder) return false;

    rocksdb_envoptions_t *environment = rocks.envoptions_create();
    run->writer =
        rocks.sstfilewriter_create(environment, run->is_base ? disk->base_options : disk->options);
    rocks.envoptions_destroy(environment);
    char *failure = NULL, *path = run_path(disk, run->number);
    rocks.sstfilewriter_open(run->writer, path, &failure);
    free(path);
    return database_check(failure, err);
}

bool bucket_run_write(BucketRun *run, uint64_t number, Bytes entries, Error *err) {
    if (!run->writer && !begin_run(run, err)) return false;
    uint64_t key = htobe64(number);
    char *failure = NULL;
    rocks.sstfilewriter_put(run->writer, (const char *)&key, sizeof key, entries.data,
                            entries.length, &failure);
    return database_check(failure, err);
}

// RocksDB drops a run from the page cache as it writes it, and lookups would fetch it back one
// block at a time.
static void warm(const BucketRun *run) {
    char *path = run_path(run->disk, run->number);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0) return;
    off_t size = lseek(file, 0, SEEK_END);
    bool fits = size <= (off_t)(machine_memory_bytes() / WARM_RUNS);
    for (off_t at = 0; fits && at < size; at += WARM_BYTES)
        posix_fadvise(file, at, WARM_BYTES, POSIX_FADV_WILLNEED);
    close(file);
}

bool bucket_run_finish(BucketRun *run, Error *err) {
    if (!run->writer) return true;
    char *failure = NULL;
    rocks.sstfilewriter_finish(run->writer, &failure);
    rocks.sstfilewriter_destroy(run->writer);
    run->writer = NULL;
    run->is_finished = true;
    warm(run);
    return database_check(failure, err) && fault_point("lookup.run_written", err);
}

void bucket_run_deinit(BucketRun *run) {
    if (!run->writer && !run->is_finished) return;
    if (run->writer) rocks.sstfilewriter_destroy(run->writer);
    char *path = run_path(run->disk, run->number);
    unlink(path);
    free(path);
}

bool bucket_disk_land(BucketDisk *disk, const BucketRun *runs, size_t count, Error *err) {
    if (runs->is_base) {
        close_database(&disk->opened);
        if (!home_empty(disk->home, err) || !fault_point("lookup.emptied", err) ||
            !open_at_home(disk, err))
            return false;
    }
    LIST(char *) paths = {0};
    for (size_t i = 0; i < count; i++)
        if (runs[i].is_finished) LIST_PUSH(&paths, run_path(disk, runs[i].number));

    char *failure = NULL;
    rocksdb_ingestexternalfileoptions_t *options = rocks.ingestexternalfileoptions_create();
    rocks.ingestexternalfileoptions_set_move_files(options, true);
    rocks.ingest_external_file(disk->opened.database, (const char *const *)paths.items, paths.count,
                               options, &failure);
    rocks.ingestexternalfileoptions_destroy(options);
    for (size_t i = 0; i < paths.count; i++)
        free(paths.items[i]);
    free(paths.items);
    return database_check(failure, err) && fault_point("lookup.landed", err);
}

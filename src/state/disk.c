#include "state/disk.h"

// The first byte of each key in the database.
enum { SPACE_NOTES, SPACE_KEYS };
enum { SHORT_VALUE_BYTES = 256 };

// Of the budget. Reads come sorted, so a larger one would gain little.
enum { BLOCK_CACHE_SHARE = 32 };
#define BLOCK_CACHE_BYTES_MIN MIB
#define WORK_BYTES (4 * MIB) // The buffers of a merge and of a new run, and the open files.

#define SETTINGS                                                                                   \
    "max_background_jobs=2;max_open_files=128;max_manifest_file_size=4M;"                          \
    "target_file_size_base=256M;level0_file_num_compaction_trigger=10"
#define TABLE_SETTINGS "block_size=8K;metadata_block_size=16K"

struct StateDisk {
    const StateSweeper *sweeper;
    Budget *budget;
    size_t working_bytes; // Charged once there is data.
    bool is_empty;

    rocksdb_options_t *options;
    rocksdb_compactionfilter_t *filter;
    Database *database;
};

static char *join_values(void *context, const char *key, size_t key_length, const char *first,
                         size_t first_length, const char *const *parts, const size_t *lengths,
                         int count, unsigned char *success, size_t *length) {
    const StateSweeper *sweeper = ((const StateDisk *)context)->sweeper;
    size_t total = first ? first_length : 0, at = total;
    for (int i = 0; i < count; i++)
        total += lengths[i];
    char *joined = memory_allocate(total);
    if (first) memcpy(joined, first, first_length);
    for (int i = 0; i < count; at += lengths[i++])
        memcpy(joined + at, parts[i], lengths[i]);
    *length = sweeper->sweep_saved(sweeper->context, joined, total);
    *success = true;
    return joined;
}

static char *join_parts(void *context, const char *key, size_t key_length, const char *const *parts,
                        const size_t *lengths, int count, unsigned char *success, size_t *length) {
    return join_values(context, key, key_length, NULL, 0, parts, lengths, count, success, length);
}

// Says whether to drop the key. A value that is partly dead is rare, and waits for its next change.
static unsigned char is_dead(void *context, int level, const char *key, size_t key_length,
                             const char *value, size_t length, char **new_value, size_t *new_length,
                             unsigned char *changed) {
    const StateSweeper *sweeper = ((const StateDisk *)context)->sweeper;
    if (key[0] != SPACE_KEYS) return false;
    char room[SHORT_VALUE_BYTES + PADDING_BYTES];
    char *copy = length <= SHORT_VALUE_BYTES ? room : memory_allocate(length + PADDING_BYTES);
    bool is_all_dead =
        sweeper->sweep_saved(sweeper->context, memcpy(copy, value, length), length) == 0;
    if (copy != room) free(copy);
    return is_all_dead;
}

static void note_data(StateDisk *disk) {
    if (disk->is_empty) budget_charge(disk->budget, disk->working_bytes);
    disk->is_empty = false;
}

StateDisk *state_disk_open(Home *home, const StateSweeper *sweeper, Budget *budget, Error *err) {
    size_t cache_bytes = MAX(budget->limit_bytes / BLOCK_CACHE_SHARE, BLOCK_CACHE_BYTES_MIN);
    rocksdb_options_t *options = database_options(SETTINGS, TABLE_SETTINGS, cache_bytes, err);
    if (!options) return NULL;
    StateDisk *disk = NEW(StateDisk);
    *disk = (StateDisk){sweeper, budget, cache_bytes + WORK_BYTES, .is_empty = true,
                        .options = options};
    disk->filter = database_add_filter(options, disk, is_dead);
    rocks.options_set_merge_operator(options, rocks.mergeoperator_create(disk, database_hook_keep,
                                                                         join_values, join_parts,
                                                                         NULL, database_hook_name));

    disk->database = database_open(home, options, budget, err);
    if (!disk->database) {
        state_disk_close(disk);
        return NULL;
    }
    if (database_bytes(disk->database) > 0) note_data(disk);
    return disk;
}

void state_disk_close(StateDisk *disk) {
    if (!disk) return;
    database_close(disk->database);
    rocks.options_destroy(disk->options);
    rocks.compactionfilter_destroy(disk->filter);
    if (!disk->is_empty) budget_release(disk->budget, disk->working_bytes);
    free(disk);
}

// The old database's merges call back into this struct, which its store may close at any time.
bool state_disk_reopen(StateDisk *disk, const char *folder, Error *err) {
    Database *old = NULL;
    bool ok = database_reopen(disk->database, folder, &old, err);
    database_close(old);
    return ok;
}

bool state_disk_is_empty(const StateDisk *disk) {
    return disk->is_empty;
}

bool state_disk_read(StateDisk *disk, const Bytes *keys, size_t count, Bytes *values, Error *err) {
    return database_read(disk->database, (Bytes){&(char){SPACE_KEYS}, 1}, keys, count, values, err);
}

bool state_disk_visit_notes(StateDisk *disk, NoteVisitor visit, void *context, Error *err) {
    static const char end = SPACE_KEYS;
    rocksdb_readoptions_t *reading = rocks.readoptions_create();
    rocks.readoptions_set_iterate_upper_bound(reading, &end, sizeof end);
    rocksdb_iterator_t *notes = rocks.create_iterator(disk->database->handle, reading);
    bool ok = true;
    for (rocks.iter_seek_to_first(notes); ok && rocks.iter_valid(notes); rocks.iter_next(notes)) {
        StateNote note;
        note.name.data = rocks.iter_key(notes, &note.name.length) + 1;
        note.name.length--;
        note.text.data = rocks.iter_value(notes, &note.text.length);
        ok = visit(note, context, err);
    }
    char *failure = NULL;
    rocks.iter_get_error(notes, &failure);
    rocks.iter_destroy(notes);
    rocks.readoptions_destroy(reading);
    return database_check(failure, err) && ok;
}

static bool write_record(StateDisk *disk, char space, Bytes name, Bytes value, bool is_whole,
                         Error *err) {
    if (value.length == 0 && (!is_whole || disk->is_empty)) return true;
    DatabaseWrite kind = value.length == 0 ? DATABASE_DELETE
                         : is_whole        ? DATABASE_PUT
                                           : DATABASE_MERGE;
    return database_write(disk->database, kind, (Bytes){&space, 1}, name, value, err);
}

bool state_disk_begin_run(StateDisk *disk, const StateNote *notes, size_t count,
                          const atomic_bool *stop, Error *err) {
    database_wait_for_merges(disk->database, stop);
    for (size_t i = 0; i < count; i++)
        if (!write_record(disk, SPACE_NOTES, notes[i].name, notes[i].text, true, err)) return false;
    return true;
}

bool state_disk_write(StateDisk *disk, Bytes key, Bytes value, bool is_whole, Error *err) {
    return write_record(disk, SPACE_KEYS, key, value, is_whole, err);
}

bool state_disk_finish_run(StateDisk *disk, Error *err) {
    note_data(disk);
    return database_finish_run(disk->database, err);
}

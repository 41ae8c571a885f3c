// A shard's snapshot is a base, and journals of the changes since. The base is RocksDB's files as
// they once were or, while everything fits in memory, a journal of every entry. So a snapshot costs
// what has changed, whatever RocksDB has merged meanwhile, until a new base is worth its price.
#include "base/random.h"
#include "base/stop.h"
#include "base/text.h"
#include "state/folder.h"
#include "state/shard.h"
#include "state/stored_value.h"
#include "storage/local.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

// A file's name is the version, a UUID, and then "journal" or the name that RocksDB knows it by.
#define VERSION "v1-"
#define JOURNAL "journal"
enum {
    NAME_START_LENGTH = sizeof VERSION - 1 + sizeof(Uuid),
    JOURNALS_MAX = 100,
    LARGE_CHANGE_SHARE = 16, // Of a shard's state.
    BASE_TURNS = 8,          // So many snapshots give all shards their turn for a new base.
};

#define SMALL_BYTES (64 * KIB) // Cheaper to write again than to keep as a file of its own.

static const char *kind_of(const StateFile *file) {
    return file->name + NAME_START_LENGTH;
}

static bool is_journal(const StateFile *file) {
    return strcmp(kind_of(file), JOURNAL) == 0;
}

static char *new_name(const char *kind) {
    return memory_printf(VERSION "%s-%s", uuid_generate().text, kind);
}

static char *path_of(const StateShard *shard, const char *name) {
    return memory_printf("%s/%s", home_folder(shard->home), name);
}

static void remove_file(StateShard *shard, const StateFile *file) {
    unlinkat(home_descriptor(shard->home), file->name, 0);
    free((char *)file->name);
}

typedef struct Chain {
    uint64_t database_bytes, journal_bytes;
    size_t journal_count;
} Chain;

static Chain measure_chain(const StateShard *shard) {
    Chain chain = {0};
    for (size_t i = 0; i < shard->files.count; i++) {
        const StateFile *file = &shard->files.items[i];
        if (text_ends_with(file->name, ".sst")) chain.database_bytes += file->bytes;
        if (is_journal(file)) chain.journal_bytes += file->bytes;
        chain.journal_count += is_journal(file);
    }
    return chain;
}

typedef enum BaseNeed {
    BASE_NOT_DUE,
    BASE_IN_TURN, // It would cost far more than the changes.
    BASE_NOW,
} BaseNeed;

// A new base may cost the whole state. So it waits for changes in proportion, and where it can for
// a snapshot that is large anyway.
static BaseNeed base_need(const StateShard *shard) {
    Chain chain = measure_chain(shard);
    uint64_t unsaved_bytes = 0, live_bytes = 0;
    FOR_EACH_TABLE (table, shard) {
        unsaved_bytes += table->unsaved_bytes;
        live_bytes += table->map.live_bytes;
    }
    uint64_t disk_bytes = shard->database ? database_bytes(shard->database) + SMALL_BYTES : 0;
    uint64_t bytes = disk_bytes + live_bytes, change_bytes = shard->journal.bytes + unsaved_bytes;
    uint64_t journal_bytes = chain.journal_bytes + change_bytes;

    bool is_due = chain.journal_count > JOURNALS_MAX;
    if (shard->database) {
        is_due |= journal_bytes > bytes / 2 ||
                  (journal_bytes > bytes / 4 && change_bytes > disk_bytes / LARGE_CHANGE_SHARE) ||
                  chain.database_bytes > disk_bytes + disk_bytes / 2;
    } else {
        is_due |= shard->journaled_bytes + unsaved_bytes > 2 * live_bytes;
    }
    if (!is_due) return BASE_NOT_DUE;
    return change_bytes + SMALL_BYTES > bytes / LARGE_CHANGE_SHARE ? BASE_NOW : BASE_IN_TURN;
}

static void drop_journal(StateShard *shard) {
    if (shard->journal.path) unlink(shard->journal.path);
    free(shard->journal.path);
    buffer_deinit(&shard->journal.block);
    shard->journal = (Journal){0};
}

static bool start_journal(StateShard *shard) {
    if (!state_shard_folder(shard, &shard->failure)) return false;
    char *name = new_name(JOURNAL);
    shard->journal = (Journal){path_of(shard, name), .block.budget = shard->state->options.budget};
    free(name);

    const StateFile *last = shard->files.count ? &shard->files.items[shard->files.count - 1] : NULL;
    shard->journal_replaces_last = last && is_journal(last) && last->bytes < SMALL_BYTES;
    if (!shard->journal_replaces_last) return true;
    char *path = path_of(shard, last->name);
    bool ok = journal_start_with(&shard->journal, path, &shard->failure);
    free(path);
    return ok;
}

static void journal_entry(StateTable *table, const Entry *entry) {
    StateShard *shard = table->shard;
    if (!shard_is_sound(shard) || (!shard->journal.path && !start_journal(shard))) return;
    JournalRecord record = {table->id, entry_key(entry), stored_value_of(entry, &shard->scratch)};
    journal_append(&shard->journal, &record, &shard->failure);
    shard->journaled_bytes += record.key.length + entry->seen.length;
}

static void mark_saved(Entry *entry) {
    entry->flags &= (uint8_t) ~(ENTRY_UNSAVED | ENTRY_SAVED);
    if (entry->seen.length > 0) entry->flags |= ENTRY_SAVED;
}

void shard_save_entry(StateTable *table, Entry *entry) {
    if (!(entry->flags & ENTRY_UNSAVED)) return;
    if (!table->shard->needs_base && entry_needs_saving(entry)) journal_entry(table, entry);
    table->unsaved_bytes -= entry_content_bytes(entry);
    mark_saved(entry);
}

void shard_pause_journal(StateShard *shard) {
    if (!shard->journal.path || !shard_is_sound(shard)) return;
    if (!journal_flush(&shard->journal, &shard->failure) || base_need(shard) != BASE_NOW) return;
    drop_journal(shard);
    shard->needs_base = true;
}

static void close_journal(StateShard *shard) {
    Journal *journal = &shard->journal;
    if (!journal->path || !shard_is_sound(shard) || !journal_flush(journal, &shard->failure))
        return;
    if (shard->journal_replaces_last) remove_file(shard, &shard->files.items[--shard->files.count]);
    LIST_PUSH(&shard->files,
              (StateFile){memory_strdup(strrchr(journal->path, '/') + 1), journal->bytes});
    free(journal->path);
    *journal = (Journal){0};
}

// RocksDB never gives two tables one name, so one that the old base has keeps its file.
static StateFile *find_table_file(const StateFiles *files, const char *name) {
    for (size_t i = 0; text_ends_with(name, ".sst") && i < files->count; i++)
        if (files->items[i].name && strcmp(kind_of(&files->items[i]), name) == 0)
            return &files->items[i];
    return NULL;
}

static bool keep_file(StateShard *shard, DIR *pinned, const char *name, StateFiles *old) {
    StateFile *same = find_table_file(old, name);
    if (same) {
        LIST_PUSH(&shard->files, *same);
        same->name = NULL;
        return true;
    }
    struct stat status = {0};
    char *kept = new_name(name);
    bool ok = fstatat(dirfd(pinned), name, &status, 0) == 0 &&
              renameat(dirfd(pinned), name, home_descriptor(shard->home), kept) == 0;
    if (!ok)
        error_system(&shard->failure, errno, "cannot make \"%s/%s\"", home_folder(shard->home),
                     kept);
    LIST_PUSH(&shard->files, (StateFile){kept, (uint64_t)status.st_size});
    return ok;
}

static bool is_manifest(const char *name) {
    return text_starts_with(name, "MANIFEST-");
}

static void pin_database(StateShard *shard, StateFiles *old) {
    char *failure = NULL, *path = path_of(shard, STATE_INNER_FOLDER);
    rocksdb_checkpoint_t *checkpoint =
        rocks.checkpoint_object_create(shard->database->handle, &failure);
    if (checkpoint) {
        rocks.checkpoint_create(checkpoint, path, 0, &failure);
        rocks.checkpoint_object_destroy(checkpoint);
    }
    DIR *pinned = database_check(failure, &shard->failure) ? opendir(path) : NULL;
    if (pinned) {
        for (const struct dirent *entry; (entry = readdir(pinned));)
            if ((text_ends_with(entry->d_name, ".sst") || is_manifest(entry->d_name)) &&
                !keep_file(shard, pinned, entry->d_name, old))
                break;
        closedir(pinned);
    } else if (shard_is_sound(shard)) {
        error_system(&shard->failure, errno, "cannot list \"%s\"", path);
    }
    state_folders_remove(home_folder(shard->home), STATE_INNER_FOLDER, 0);
    free(path);
}

static void write_base(StateShard *shard) {
    drop_journal(shard);
    StateFiles old = shard->files;
    shard->files = (StateFiles){0};
    shard->journaled_bytes = 0;
    shard->needs_base = false;
    FOR_EACH_TABLE (table, shard) {
        if (shard->database) shard_disk_store(table, &table->map, STORE_ALL);
        EntryWalk walk = entry_walk(&table->map);
        for (Entry *entry; (entry = entry_walk_next(&walk));) {
            if (!shard->database && entry->seen.length > 0) journal_entry(table, entry);
            mark_saved(entry);
        }
        table->unsaved_bytes = 0;
    }
    shard_disk_finish_run(shard);
    if (shard->database && shard_is_sound(shard)) pin_database(shard, &old);
    for (size_t i = 0; i < old.count; i++)
        if (old.items[i].name) remove_file(shard, &old.items[i]);
    free(old.items);
}

static void write_changes(StateShard *shard) {
    FOR_EACH_TABLE (table, shard) {
        if (!table->has_changed) continue;
        EntryWalk walk = entry_walk(&table->map);
        for (Entry *entry; (entry = entry_walk_next(&walk));)
            shard_save_entry(table, entry);
    }
}

static bool is_outdated(const StateShard *shard) {
    FOR_EACH_TABLE (table, shard)
        if (table->has_changed) return true;
    return shard->database && shard->files.count > 0 && base_need(shard) != BASE_NOT_DUE;
}

bool state_has_changed(const State *state) {
    for (int i = 0; i < state->options.shard_count; i++)
        if (is_outdated(&state->shards[i])) return true;
    return false;
}

static bool snapshot_shard(void *context, size_t index, int worker, Error *err) {
    StateShard *shard = &((State *)context)->shards[index];
    if (!is_outdated(shard) || !shard_is_sound(shard)) return shard_report(shard, err);
    ledger_save(shard);
    if (shard->needs_base || shard->has_turn_for_base || base_need(shard) == BASE_NOW)
        write_base(shard);
    else
        write_changes(shard);
    close_journal(shard);
    FOR_EACH_TABLE (table, shard) {
        table->has_changed = false;
        table->map.removal_bytes = 0; // So a sweep may free them.
    }
    return shard_report(shard, err);
}

// Shards change alike, so all would want a new base in the same snapshot.
static void give_turns(State *state) {
    int turns = MAX(state->options.shard_count / BASE_TURNS, 1);
    for (int i = 0; i < state->options.shard_count; i++) {
        StateShard *shard = &state->shards[i];
        shard->has_turn_for_base =
            turns > 0 && is_outdated(shard) && base_need(shard) == BASE_IN_TURN;
        turns -= shard->has_turn_for_base;
    }
}

bool state_snapshot(State *state, TaskPool *pool, Error *err) {
    give_turns(state);
    return task_pool_run(pool, (size_t)state->options.shard_count, snapshot_shard, state, err);
}

ShardFiles state_shard_files(const StateShard *shard) {
    return (ShardFiles){home_folder(shard->home), shard->files.items, shard->files.count};
}

static bool check_name(const char *name, Error *err) {
    if (text_starts_with(name, VERSION) && strlen(name) > NAME_START_LENGTH && !strchr(name, '/'))
        return true;
    error_set(err, ERR_UNSUPPORTED, "the state file \"%s\" has a format that is not known", name);
    return error_hint(err, "Use the release of calve that wrote it, or a later one.");
}

// RocksDB changes none of the files that it is given: it starts a new manifest.
static bool link_for_database(StateShard *shard, const StateFile *file) {
    const char *name = kind_of(file);
    if (linkat(home_descriptor(shard->home), file->name, home_descriptor(shard->home), name, 0) !=
        0)
        return error_system(&shard->failure, errno, "cannot link \"%s/%s\"",
                            home_folder(shard->home), file->name);
    if (!is_manifest(name)) return true;

    shard->restored_database = true;
    char *path = path_of(shard, "CURRENT");
    int current = local_create(path, &(bool){false}, &shard->failure);
    bool ok = current >= 0 && local_write(current, (Bytes[]){bytes_of(name), bytes_of("\n")}, 2,
                                          path, &shard->failure);
    if (current >= 0) close(current);
    free(path);
    return ok;
}

static bool replay(void *context, const JournalRecord *records, size_t count, Error *err) {
    StateShard *shard = context;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && records[end].table == records[start].table)
            end++;
        if (!table_replay(shard_table(shard, records[start].table), records + start, end - start))
            return false;
    }
    shard_tidy(shard);
    return shard_is_sound(shard) && stop_check(shard->state->options.stop, err);
}

bool state_shard_restore(StateShard *shard, const StateFile *files, size_t count, Error *err) {
    ASSERT(!shard->tables && shard->files.count == 0 && (home_folder(shard->home) || count == 0));
    Error *failure = &shard->failure;
    bool ok = true, has_database = false;
    for (size_t i = 0; ok && i < count; i++) {
        if (!check_name(files[i].name, failure)) return shard_report(shard, err);
        LIST_PUSH(&shard->files, (StateFile){memory_strdup(files[i].name), files[i].bytes});
        has_database |= !is_journal(&files[i]);
        ok = is_journal(&files[i]) || link_for_database(shard, &files[i]);
    }
    if (ok && has_database && !shard->restored_database)
        ok = error_set(failure, ERR_INPUT, "the state in \"%s\" lacks a manifest",
                       home_folder(shard->home));
    ok = ok && (!has_database || shard_disk_open(shard));

    for (size_t i = 0; ok && i < count; i++) {
        if (!is_journal(&files[i])) continue;
        char *path = path_of(shard, files[i].name);
        ok = journal_read(path, files[i].bytes, shard->state->options.budget, replay, shard,
                          failure);
        free(path);
    }
    if (ok) ledger_restore(shard);
    shard->needs_base = count == 0;
    return shard_report(shard, err);
}

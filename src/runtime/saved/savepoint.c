#include "runtime/saved/savepoint.h"

#include "base/fault.h"
#include "base/text.h"
#include "runtime/checkpoint.h"
#include "runtime/saved/files.h"
#include "runtime/saved/state_record.h"

enum { SAVEPOINT_VERSION = 1, LOOKS_MAX = 8 };

#define RECORD_NAME "savepoint.json"

bool savepoint_list_folders(const char *url, Arena *arena, NameList *names, Error *err) {
    NameList all = {0};
    *names = all;
    if (!storage_list(url, arena, &all, err)) return false;
    for (size_t i = 0; i < all.count; i++)
        if (text_starts_with(all.items[i], STATE_FOLDER_PREFIX))
            ARENA_PUSH(arena, names, all.items[i]);
    return true;
}

// Leaves `checkpoint` zeroed if there is none. A running job may replace it during the search,
// which is then ERR_NOT_FOUND.
static bool load_committed(const char *folder, Arena *arena, Checkpoint *checkpoint, Error *err) {
    EpochList epochs = {0};
    if (!checkpoint_list(folder, arena, &epochs, err)) return false;
    for (size_t i = epochs.count; i-- > 0;) {
        bool committed;
        if (!saved_files_is_committed(folder, epochs.items[i], &committed, err)) return false;
        if (committed) return checkpoint_load(folder, epochs.items[i], checkpoint, err);
    }
    if (epochs.count == 0) return true;
    error_set(err, ERR_NOT_FOUND, "no checkpoint in \"%s\" is known to be committed", folder);
    return error_hint(err, "Run the job again, so that it finishes its commit.");
}

static bool copy_statement(const char *from, const char *to, const atomic_bool *stop, Arena *arena,
                           size_t *count, Error *err) {
    Checkpoint checkpoint = {0};
    bool ok = false;
    for (int looks = 0; !ok && looks < LOOKS_MAX; looks++) {
        checkpoint_deinit(&checkpoint);
        ok = load_committed(from, arena, &checkpoint, err);
        if (!ok && err->kind != ERR_NOT_FOUND) break;
    }
    if (ok && checkpoint.state) {
        ++*count;
        ok = saved_files_copy(from, json_object_get(checkpoint.state, "files"), to, stop, err) &&
             checkpoint_publish(to, &checkpoint, err) && fault_point("savepoint.copied", err);
    }
    checkpoint_deinit(&checkpoint);
    return ok;
}

static bool copy_job(const char *checkpoint_root, const char *url, const atomic_bool *stop,
                     Arena *arena, size_t *count, Error *err) {
    const char *parent = arena_printf(arena, "%s/checkpoints", checkpoint_root);
    NameList names;
    bool ok = savepoint_list_folders(parent, arena, &names, err);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = copy_statement(arena_printf(arena, "%s/%s", parent, names.items[i]),
                            arena_printf(arena, "%s/%s", url, names.items[i]), stop, arena, count,
                            err);
    return ok;
}

bool savepoint_write(const NameList *checkpoint_roots, const char *url, const atomic_bool *stop,
                     Error *err) {
    Arena arena = {0};
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < checkpoint_roots->count; i++)
        ok = copy_job(checkpoint_roots->items[i], url, stop, &arena, &count, err);
    if (ok && count == 0) {
        error_set(err, ERR_NOT_FOUND, "there is no checkpoint with state in \"%s\"",
                  checkpoint_roots->items[0]);
        ok = error_hint(err, "Give the --warehouse, --name and settings that the job runs with.");
    }

    const char *record = arena_printf(&arena, "{\"version\":%d,\"id\":\"%s\"}\n", SAVEPOINT_VERSION,
                                      uuid_generate().text);
    ok = ok && storage_publish(arena_printf(&arena, "%s/" RECORD_NAME, url), bytes_of(record), err);
    if (!ok) saved_files_discard_all(url);
    arena_deinit(&arena);
    return ok;
}

static bool report_flink(const char *url, Error *err) {
    error_set(err, ERR_UNSUPPORTED, "\"%s\" is a Flink savepoint, which calve cannot start from",
              url);
    return error_hint(err, "Start where the old job stopped: set the source's "
                           "'scan.startup.mode' to 'group-offsets' or 'timestamp'.");
}

static bool report_absent(const char *url, Error *err) {
    char *metadata = memory_printf("%s/_metadata", url);
    bool is_of_flink;
    bool ok = storage_exists(metadata, &is_of_flink, err);
    free(metadata);
    if (!ok) return false;
    if (is_of_flink) return report_flink(url, err);
    error_set(err, ERR_NOT_FOUND, "there is no savepoint at \"%s\"", url);
    error_detail(err, "it has no " RECORD_NAME ", which is written when a savepoint is complete");
    return error_hint(err, "Name the folder that \"calve savepoint\" printed. A Flink savepoint "
                           "cannot be used.");
}

static bool decode_record(const char *path, Bytes text, Uuid *id, Error *err) {
    json_t *record = json_loadb(text.data, text.length, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(record, "version"));
    const char *stored = json_string_value(json_object_get(record, "id"));
    bool ok = version == SAVEPOINT_VERSION && stored;
    if (ok) snprintf(id->text, sizeof id->text, "%s", stored);
    json_decref(record);
    return ok || error_set(err, ERR_INPUT, "the savepoint \"%s\" %s", path,
                           version > SAVEPOINT_VERSION ? "comes from a newer calve" : "is damaged");
}

bool savepoint_read_id(const char *url, Uuid *id, Error *err) {
    if (text_ends_with(url, "/_metadata")) return report_flink(url, err);
    char *path = memory_printf("%s/" RECORD_NAME, url);
    Buffer text = {0};
    bool ok = storage_read(path, &text, err)
                  ? decode_record(path, buffer_bytes(&text), id, err)
                  : err->kind == ERR_NOT_FOUND && report_absent(url, err);
    buffer_deinit(&text);
    free(path);
    return ok;
}

bool savepoint_check(const char *url, const char *checkpoint_root, Error *err) {
    if (savepoint_read_id(url, &(Uuid){0}, err)) return true;
    if (err->kind != ERR_NOT_FOUND) return false;
    Arena arena = {0};
    NameList names;
    bool ok = savepoint_list_folders(arena_printf(&arena, "%s/checkpoints", checkpoint_root),
                                     &arena, &names, err) &&
              names.count > 0;
    arena_deinit(&arena);
    return ok;
}

#include "runtime/saved/files.h"

#include "base/fault.h"
#include "base/hash.h"
#include "base/key_table.h"
#include "base/random.h"
#include "base/stop.h"
#include "base/text.h"
#include "storage/input.h"
#include "storage/local.h"

#include <inttypes.h>
#include <unistd.h>

// A checksum is the hash of each piece in turn, seeded with that of the one before. So this size is
// part of the stored format.
#define PIECE_BYTES (4 * MIB)

#define EPOCH_FORMAT "%012" PRId64
#define COMMITTED_SUFFIX "-committed"
#define COMMITTED_FORMAT EPOCH_FORMAT COMMITTED_SUFFIX

// One file on its way to a stream, or to a descriptor. With neither, it is only read.
typedef struct Passage {
    const char *from, *to;
    OutputStream *stream;
    int descriptor;
    const atomic_bool *stop;
    uint64_t bytes, checksum;
} Passage;

static bool pass_piece(Passage *passage, InputFile *input, Arena *arena, Error *err) {
    ByteRange range = {passage->bytes, MIN(PIECE_BYTES, input_size(input) - passage->bytes)};
    Bytes piece;
    arena_reset(arena);
    if (!stop_check(passage->stop, err) || !input_read(input, &range, 1, arena, &piece, err))
        return false;
    passage->bytes += piece.length;
    passage->checksum = hash_bytes(piece, passage->checksum);
    if (passage->stream) return output_write(passage->stream, &piece, 1, err);
    return passage->descriptor < 0 || local_write(passage->descriptor, &piece, 1, passage->to, err);
}

static bool pass(Passage *passage, Error *err) {
    InputFile *input = input_open(passage->from, err);
    Arena arena = {0};
    bool ok = input;
    while (ok && passage->bytes < input_size(input))
        ok = pass_piece(passage, input, &arena, err);
    arena_deinit(&arena);
    input_close(input);
    return ok;
}

static bool pass_and_check(Passage *passage, const json_t *entry, Error *err) {
    if (!pass(passage, err))
        return err->kind == ERR_NOT_FOUND &&
               error_set(err, ERR_INPUT, "the state file \"%s\" is missing", passage->from);
    uint64_t bytes = (uint64_t)json_integer_value(json_object_get(entry, "bytes"));
    if (passage->bytes == bytes &&
        passage->checksum == (uint64_t)json_integer_value(json_object_get(entry, "checksum")))
        return true;

    error_set(err, ERR_INPUT, "the state file \"%s\" is damaged", passage->from);
    if (passage->bytes == bytes) return error_detail(err, "its checksum does not match");
    return error_detail(err, "it has %" PRIu64 " bytes, and was written with %" PRIu64,
                        passage->bytes, bytes);
}

static const char *stored_name(const json_t *entry) {
    const char *name = json_string_value(json_object_get(entry, "stored"));
    return name ? name : "";
}

static const char *url_of(const char *folder, const char *name, Arena *arena) {
    return arena_printf(arena, "%s/files/%s", folder, name);
}

const char *saved_file_new_url(const char *folder, int64_t epoch, Arena *arena) {
    return url_of(folder, arena_printf(arena, EPOCH_FORMAT "-%s", epoch, uuid_generate().text),
                  arena);
}

json_t *saved_file_store(const char *path, const char *url, FolderSet *written, Error *err) {
    bool linked;
    if (!output_link(path, url, written, &linked, err)) return NULL;
    Passage passage = {path, url, linked ? NULL : output_create(url, err), -1};
    bool ok = linked ? pass(&passage, err)
                     : passage.stream && pass(&passage, err) &&
                           output_finish(passage.stream, written, err);
    output_destroy(passage.stream);
    if (!ok || !fault_point("saved.file_stored", err)) return NULL;
    return json_pack("{s:s, s:I, s:I}", "stored", strrchr(url, '/') + 1, "bytes",
                     (json_int_t)passage.bytes, "checksum", (json_int_t)passage.checksum);
}

void saved_files_discard(const char *folder, int64_t epoch, json_t *files) {
    Arena arena = {0};
    const char *name;
    json_t *entry;
    json_object_foreach(files, name, entry) {
        if (strtoll(stored_name(entry), NULL, 10) == epoch)
            storage_discard(url_of(folder, stored_name(entry), &arena));
    }
    arena_deinit(&arena);
}

static bool discard_file(const StoredFile *file, void *context, Error *err) {
    storage_discard(file->url);
    return true;
}

void saved_files_discard_all(const char *folder) {
    storage_walk(folder, discard_file, NULL, &(Error){0});
}

static bool check_name(const char *folder, const char *name, Error *err) {
    return !strchr(name, '/') ||
           error_set(err, ERR_INPUT, "a checkpoint in \"%s\" names a file outside it", folder);
}

typedef struct Fetch {
    const char *folder;
    json_t *files;
    bool may_link;
    State *state;
    const atomic_bool *stop;
} Fetch;

// The working copy is not synced: after a crash it is fetched again.
static bool fetch_file(const Fetch *fetch, StateShard *shard, const char *name, const json_t *entry,
                       Arena *arena, Error *err) {
    const char *working_folder = state_shard_folder(shard, err);
    if (!working_folder || !check_name(fetch->folder, name, err) ||
        !check_name(fetch->folder, stored_name(entry), err))
        return false;
    Passage passage = {url_of(fetch->folder, stored_name(entry), arena),
                       arena_printf(arena, "%s/%s", working_folder, name), .stop = fetch->stop};
    bool linked = false;
    if (fetch->may_link && !output_link(passage.from, passage.to, NULL, &linked, err)) return false;
    passage.descriptor = linked ? -1 : local_create(passage.to, &(bool){false}, err);
    if (!linked && passage.descriptor < 0) return false;
    bool ok = pass_and_check(&passage, entry, err);
    if (!linked) close(passage.descriptor);
    return ok && fault_point("saved.file_fetched", err);
}

static bool fetch_shard(void *context, size_t number, int worker, Error *err) {
    const Fetch *fetch = context;
    StateShard *shard = state_shard(fetch->state, (int)number);
    Arena arena = {0};
    LIST(StateFile) files = {0};
    bool ok = true;
    const char *name;
    json_t *entry;
    json_object_foreach(fetch->files, name, entry) {
        if (json_integer_value(json_object_get(entry, "shard")) != (json_int_t)number) continue;
        ok = ok && fetch_file(fetch, shard, name, entry, &arena, err);
        ARENA_PUSH(
            &arena, &files,
            (StateFile){name, (uint64_t)json_integer_value(json_object_get(entry, "bytes"))});
    }
    ok = ok && (files.count == 0 || state_shard_restore(shard, files.items, files.count, err));
    arena_deinit(&arena);
    return ok;
}

bool saved_files_fetch(const char *folder, json_t *files, bool may_link, State *state,
                       TaskPool *pool, const atomic_bool *stop, Error *err) {
    return task_pool_run(pool, (size_t)state_shard_count(state), fetch_shard,
                         &(Fetch){folder, files, may_link, state, stop}, err);
}

bool saved_files_copy(const char *folder, json_t *files, const char *to_folder,
                      const atomic_bool *stop, Error *err) {
    Arena arena = {0};
    FolderSet *written = folder_set_create();
    bool ok = true;
    const char *name;
    json_t *entry;
    json_object_foreach(files, name, entry) {
        const char *to = url_of(to_folder, stored_name(entry), &arena);
        ok = check_name(folder, stored_name(entry), err);
        Passage passage = {url_of(folder, stored_name(entry), &arena), to,
                           ok ? output_create(to, err) : NULL, .stop = stop};
        ok = passage.stream && pass_and_check(&passage, entry, err) &&
             output_finish(passage.stream, written, err) && folder_set_sync(written, err);
        output_destroy(passage.stream);
        if (!ok) break;
    }
    folder_set_destroy(written);
    arena_deinit(&arena);
    return ok;
}

bool saved_files_mark_committed(const char *folder, int64_t epoch, Error *err) {
    char *url = memory_printf("%s/files/" COMMITTED_FORMAT, folder, epoch);
    bool ok = storage_write(url, bytes_of(""), err) || err->kind == ERR_EXISTS;
    free(url);
    return ok;
}

bool saved_files_is_committed(const char *folder, int64_t epoch, bool *committed, Error *err) {
    char *url = memory_printf("%s/files/" COMMITTED_FORMAT, folder, epoch);
    bool ok = storage_exists(url, committed, err);
    free(url);
    return ok;
}

bool saved_files_any_committed(const char *folder, bool *any, Error *err) {
    Arena arena = {0};
    NameList names = {0};
    bool ok = storage_list(arena_printf(&arena, "%s/files", folder), &arena, &names, err);
    *any = false;
    for (size_t i = 0; i < names.count; i++)
        *any |= text_ends_with(names.items[i], COMMITTED_SUFFIX);
    arena_deinit(&arena);
    return ok;
}

typedef struct Sweep {
    int64_t epoch;
    KeyTable needed;
    NameList urls;
    Arena arena;
} Sweep;

static bool is_garbage(const Sweep *sweep, const char *url) {
    const char *name = strrchr(url, '/') + 1;
    char *rest;
    int64_t epoch = strtoll(name, &rest, 10);
    return rest > name && *rest == '-' && epoch <= sweep->epoch &&
           key_table_find(&sweep->needed, bytes_of(name)) == KEY_ABSENT;
}

static bool note_file(const StoredFile *file, void *context, Error *err) {
    Sweep *sweep = context;
    if (is_garbage(sweep, file->url))
        ARENA_PUSH(&sweep->arena, &sweep->urls, arena_strdup(&sweep->arena, file->url));
    return true;
}

static bool abort_upload(const StoredFile *upload, void *context, Error *err) {
    return !is_garbage(context, upload->url) || storage_abort_upload(upload, err);
}

bool saved_files_sweep(const char *folder, int64_t epoch, json_t *files, bool after_restart,
                       Error *err) {
    Sweep sweep = {epoch};
    key_table_add(&sweep.needed, bytes_of(arena_printf(&sweep.arena, COMMITTED_FORMAT, epoch)));
    const char *name;
    json_t *entry;
    json_object_foreach(files, name, entry) {
        key_table_add(&sweep.needed, bytes_of(stored_name(entry)));
    }

    const char *parent = arena_printf(&sweep.arena, "%s/files", folder);
    bool ok = storage_walk(parent, note_file, &sweep, err) &&
              storage_delete_many(sweep.urls.items, sweep.urls.count, NULL, err) &&
              (!after_restart || storage_walk_uploads(parent, abort_upload, &sweep, err));
    key_table_deinit(&sweep.needed);
    arena_deinit(&sweep.arena);
    return ok;
}

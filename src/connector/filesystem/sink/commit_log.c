#include "connector/filesystem/sink/commit_log.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/fault.h"
#include "connector/filesystem/sink/parts.h"
#include "connector/filesystem/sink/replaced.h"
#include "storage/storage.h"

#include <inttypes.h>

enum {
    RECORD_VERSION = 1,
    RECORDS_KEPT = 4, // So that the number which a paused copy of the job wants is still taken.
    ORPHAN_DAYS = 3,
};

// The newest record.
typedef struct Head {
    int64_t number; // 0 if there is none.
    json_t *record;
} Head;

static const char *record_url(const CommitLog *log, int64_t number, Arena *arena) {
    return arena_printf(arena, "%s/.%019" PRId64, log->options->commits, number);
}

static bool note_record(const StoredFile *file, void *context, Error *err) {
    Head *head = context;
    int64_t number;
    const char *name = basename(file->url);
    if (name[0] == '.' && integer_from_text(name + 1, &number))
        head->number = MAX(head->number, number);
    return true;
}

static bool read_head(const CommitLog *log, Head *head, Arena *arena, Error *err) {
    if (!storage_walk(log->options->commits, note_record, head, err)) return false;
    if (head->number == 0) return true;

    const char *url = record_url(log, head->number, arena);
    Buffer text = {0};
    bool ok = storage_read(url, &text, err);
    if (ok) head->record = json_loadb(buffer_text(&text), text.length, 0, NULL);
    buffer_deinit(&text);
    if (!ok || (json_integer_value(json_object_get(head->record, "version")) == RECORD_VERSION &&
                json_is_string(json_object_get(head->record, "id"))))
        return ok;
    return error_set(err, ERR_IO, "\"%s\" is damaged, or comes from a newer calve", url);
}

static bool is_at(const Head *head, const Marker *marker) {
    const char *id = json_string_value(json_object_get(head->record, "id"));
    return strcmp(id ? id : "", marker->id.text) == 0;
}

// A staged file that is missing has been moved already.
static bool reveal(CommitLog *log, const json_t *pending, Arena *arena, Error *err) {
    const FileSinkOptions *options = log->options;
    const json_t *files = json_object_get(pending, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i));
        const char *url = arena_printf(arena, "%s/%s", options->root, path);
        if (!storage_move(part_staged_url(options, path, arena), url, err) &&
            err->kind != ERR_NOT_FOUND)
            return false;
        if (!fault_point("part_file.moved", err)) return false;
    }
    if (!replaced_remove(options, json_object_get(pending, "replaced"), err)) return false;

    const json_t *complete = json_object_get(pending, "complete");
    for (size_t i = 0; options->success_name && i < json_array_size(complete); i++) {
        const char *folder = json_string_value(json_array_get(complete, i));
        const char *url =
            arena_printf(arena, "%s/%s%s", options->root, folder, options->success_name);
        if (!storage_replace(url, bytes_of(""), err)) return false;
    }
    return true;
}

static void take_waiting(CommitLog *log, const json_t *pending) {
    json_t *waiting = json_object_get(pending, "waiting");
    if (!json_is_object(waiting)) return;
    json_decref(log->waiting);
    log->waiting = json_deep_copy(waiting);
}

static bool remove_if_dead(const StoredFile *file, void *context, Error *err) {
    if (file->modified_us > 0 && file->modified_us < clock_wall_us() - ORPHAN_DAYS * MICROS_PER_DAY)
        storage_discard(file->url);
    return true;
}

bool commit_log_open(CommitLog *log, const FileSinkOptions *options, bool is_transient,
                     Marker *marker, Error *err) {
    *log = (CommitLog){options, is_transient, json_object()};
    Arena arena = {0};
    Head head = {0};
    bool ok = read_head(log, &head, &arena, err) &&
              reveal(log, json_object_get(head.record, "pending"), &arena, err);
    if (ok && head.record) {
        take_waiting(log, json_object_get(head.record, "pending"));
        marker->epoch = json_integer_value(json_object_get(head.record, "epoch"));
        snprintf(marker->id.text, sizeof marker->id.text, "%s",
                 json_string_value(json_object_get(head.record, "id")));
        marker->positions = json_incref(json_object_get(head.record, "positions"));
    }
    ok = ok && storage_walk(options->staging, remove_if_dead, NULL, err);
    json_decref(head.record);
    arena_deinit(&arena);
    return ok;
}

void commit_log_deinit(CommitLog *log) {
    json_decref(log->waiting);
}

static bool check_staged(const CommitLog *log, const json_t *pending, Arena *arena, Error *err) {
    const json_t *files = json_object_get(pending, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i));
        if (!storage_size(part_staged_url(log->options, path, arena), &(uint64_t){0}, err))
            return false;
    }
    return true;
}

static bool report_conflict(const CommitLog *log, Error *err) {
    error_set(err, ERR_CONFLICT, "another copy of the job has committed to \"%s\"",
              log->options->root);
    return error_hint(err, "Run one copy, or give each job its own --name.");
}

static bool publish(CommitLog *log, const SinkCommit *commit, int64_t number, Arena *arena,
                    Error *err) {
    json_t *pending = commit->pending ? json_deep_copy(commit->pending)
                                      : json_pack("{s:O}", "waiting", log->waiting);
    json_t *record = json_pack("{s:i, s:I, s:s, s:O*, s:o}", "version", RECORD_VERSION, "epoch",
                               (json_int_t)commit->next->epoch, "id", commit->next->id.text,
                               "positions", commit->next->positions, "pending", pending);
    char *text = json_dumps(record, JSON_COMPACT);
    bool ok = storage_publish(record_url(log, number, arena), bytes_of(text), err);
    free(text);
    json_decref(record);
    if (!ok) return err->kind == ERR_EXISTS ? report_conflict(log, err) : false;
    return fault_point("part_file.recorded", err);
}

bool commit_log_add(CommitLog *log, const SinkCommit *commit, Error *err) {
    Arena arena = {0};
    Head head = {0};
    bool ok = read_head(log, &head, &arena, err);
    if (ok && !is_at(&head, commit->next))
        ok = (is_at(&head, commit->previous) || report_conflict(log, err)) &&
             (!commit->restored || check_staged(log, commit->pending, &arena, err)) &&
             publish(log, commit, ++head.number, &arena, err);
    ok = ok && reveal(log, commit->pending, &arena, err);
    if (ok) take_waiting(log, commit->pending);

    int64_t dead = log->is_transient ? head.number : head.number - RECORDS_KEPT;
    if (ok && dead > 0) storage_discard(record_url(log, dead, &arena));
    json_decref(head.record);
    arena_deinit(&arena);
    return ok;
}

bool commit_log_check(const CommitLog *log, const json_t *pending, Error *err) {
    Arena arena = {0};
    bool ok = check_staged(log, pending, &arena, err);
    arena_deinit(&arena);
    return ok;
}

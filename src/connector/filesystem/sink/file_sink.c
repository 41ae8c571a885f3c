#include "connector/filesystem/sink/file_sink.h"

#include "base/hash.h"
#include "connector/filesystem/sink/commit_log.h"
#include "connector/filesystem/sink/partition_commit.h"
#include "connector/filesystem/sink/parts.h"
#include "connector/filesystem/sink/replaced.h"
#include "storage/storage.h"

#include <inttypes.h>
#include <sys/stat.h>

typedef struct FileSink {
    Sink sink;
    FileSinkOptions options;
    Arena arena;
    CommitLog log;
    Parts *parts;
} FileSink;

static bool file_sink_open(Sink *sink, const SinkStart *start, Marker *marker, Error *err) {
    FileSink *files = (FileSink *)sink;
    FileSinkOptions *options = &files->options;
    uint64_t job = hash_bytes(bytes_of(start->job), 0);
    options->commits = arena_printf(&files->arena, "%s/_commits/%016" PRIx64, options->root, job);
    options->staging = arena_printf(&files->arena, "%s/_staging/%016" PRIx64, options->root, job);
    files->parts = parts_create(options, start->workers, start->budget);
    return commit_log_open(&files->log, options, start->transient, marker, err);
}

static bool file_sink_write(Sink *sink, const Batch *batches, size_t count, TaskPool *pool,
                            Error *err) {
    return parts_write(((FileSink *)sink)->parts, batches, count, pool, err);
}

static void file_sink_discard(Sink *sink, const json_t *pending) {
    const json_t *paths = json_object_get(pending, "files");
    Arena arena = {0};
    for (size_t i = 0; i < json_array_size(paths); i++)
        storage_discard(part_staged_url(&((FileSink *)sink)->options,
                                        json_string_value(json_array_get(paths, i)), &arena));
    arena_deinit(&arena);
}

static bool file_sink_prepare(Sink *sink, TaskPool *pool, Prepared *prepared, Error *err) {
    FileSink *files = (FileSink *)sink;
    json_t *paths = json_array(), *replaced = json_array(), *complete = json_array();
    json_t *waiting = json_deep_copy(files->log.waiting);
    json_t *pending = json_pack("{s:o, s:o, s:o, s:o}", "files", paths, "replaced", replaced,
                                "complete", complete, "waiting", waiting);
    bool ok =
        parts_finish(files->parts, pool, paths, &prepared->bytes, err) &&
        (!files->options.overwrite || replaced_choose(&files->options, paths, replaced, err)) &&
        partitions_review(&files->options, paths, sink->watermark_us, waiting, complete, err);
    prepared->files = json_array_size(paths);
    if (!ok) file_sink_discard(sink, pending);
    if (ok && prepared->files + json_array_size(replaced) + json_array_size(complete) > 0)
        prepared->pending = json_incref(pending);
    json_decref(pending);
    return ok;
}

static bool file_sink_commit(Sink *sink, const SinkCommit *commit, Error *err) {
    return commit_log_add(&((FileSink *)sink)->log, commit, err);
}

static bool file_sink_check(Sink *sink, const json_t *pending, Error *err) {
    return commit_log_check(&((FileSink *)sink)->log, pending, err);
}

static void file_sink_destroy(Sink *sink) {
    FileSink *files = (FileSink *)sink;
    parts_destroy(files->parts);
    commit_log_deinit(&files->log);
    arena_deinit(&files->arena);
    free(files);
}

static bool check_folder(const char *root, Error *err) {
    struct stat status;
    const char *path = storage_is_remote(root) ? NULL : storage_local_path(root, &(Error){0});
    if (!path || stat(path, &status) != 0 || S_ISDIR(status.st_mode)) return true;
    error_set(err, ERR_SQL, "\"%s\" is a file, and so cannot be written to", path);
    return error_hint(err, "Set 'path' to a folder.");
}

Sink *file_sink_create(const ConnectorRequest *request, Error *err) {
    static const SinkType type = {file_sink_open,          file_sink_write,   file_sink_prepare,
                                  file_sink_commit,        file_sink_discard, file_sink_destroy,
                                  .check = file_sink_check};
    FileSinkOptions options;
    if (!file_sink_options_read(request, &options, err) || !check_folder(options.root, err))
        return NULL;
    FileSink *files = NEW(FileSink);
    *files = (FileSink){{&type, .identity = options.root}, options};
    files->sink.reads_watermark = options.success_name && options.trigger == TRIGGER_PARTITION_TIME;
    return &files->sink;
}

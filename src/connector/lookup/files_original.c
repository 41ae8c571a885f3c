// files_original.c: the files of a filesystem table. Its version is a stamp for each of them. New
// files are added to the copy. What a file held before it changed cannot be read again, so then all
// are loaded anew.
#include "connector/lookup/originals.h"

#include <inttypes.h>

extern const Connector filesystem_connector;

typedef struct FilesOriginal {
    Original original;
    const ParquetTable *parquet;
    ConnectorRequest request;
    InputPaths input;
} FilesOriginal;

static Source *create_source(const FilesOriginal *self, const FileListing *files, Arena *arena,
                             Error *err) {
    ConnectorRequest *request = arena_copy(arena, &self->request, sizeof *request);
    request->arena = arena;
    request->files = files ? files->items : NULL;
    request->file_count = files ? files->count : 0;
    if (!self->parquet) return filesystem_connector.create_source(request, err);
    ParquetTable table = *self->parquet;
    table.files = files;
    return parquet_source_create(&table, request, err);
}

static bool read_new(const FilesOriginal *self, Refresh *refresh, Arena *arena, Error *err) {
    FileListing all = {0}, fresh = {0};
    if (!files_list(&self->input, arena, &all, err)) return false;
    refresh->version = json_object();
    for (const ListedFile *file = all.items; file < all.items + all.count; file++) {
        char stamp[24];
        snprintf(stamp, sizeof stamp, "%016" PRIx64, hash_bytes(bytes_of(file->path), file->stamp));
        json_object_set_new(refresh->version, stamp, json_true());
        if (!json_object_get(refresh->since, stamp)) ARENA_PUSH(arena, &fresh, *file);
    }
    if (all.count - fresh.count < json_object_size(refresh->since))
        return error_set(err, ERR_STALE, "a file has changed or gone");
    return fresh.count == 0 ||
           refresh_read_source(refresh, create_source(self, &fresh, arena, err), err);
}

static bool files_read(Original *original, Refresh *refresh, Error *err) {
    Arena arena = {.budget = refresh->start->budget};
    bool ok = read_new((const FilesOriginal *)original, refresh, &arena, err);
    arena_deinit(&arena);
    return ok;
}

// Relative paths may lead elsewhere in the next run, but then the stamps differ.
static const char *address_of(const Properties *options, Arena *arena) {
    uint64_t sum = 0;
    for (size_t i = 0; i < options->count; i++)
        sum += hash_bytes(bytes_of(options->items[i].value),
                          hash_bytes(bytes_of(options->items[i].key), 0));
    return arena_printf(arena, "files %016" PRIx64, sum);
}

Original *files_original_create(const ParquetTable *parquet, const ConnectorRequest *request,
                                Error *err) {
    Arena *arena = request->arena;
    FilesOriginal *self = ARENA_NEW(arena, FilesOriginal);
    *self = (FilesOriginal){{files_read, address_of(request->options, arena)}, parquet, *request};
    for (size_t i = 0; parquet && i < parquet->folder_columns.count; i++)
        self->original.address =
            arena_printf(arena, "%s %s", self->original.address, parquet->folder_columns.items[i]);
    for (size_t i = 0; i < request->partition_count; i++)
        self->original.address =
            arena_printf(arena, "%s #%" PRIu32, self->original.address, request->partitions[i]);
    Source *trial = create_source(self, NULL, arena, err);
    if (!trial) return NULL;
    trial->type->destroy(trial);

    OptionReader options = options_start(request->options, arena);
    if (!input_paths_read(&options, &self->input, err)) return NULL;
    if (!self->input.is_pipe) return &self->original;
    error_set(err, ERR_UNSUPPORTED, "a pipe cannot be a lookup table");
    options_blame(&options, "path", err);
    return NULL;
}

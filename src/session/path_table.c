// path_table.c: the table that FROM 'path' names: an Iceberg table, Parquet files or JSON Lines.
#include "base/limits.h"
#include "base/text.h"
#include "connector/filesystem/path_partitions.h"
#include "iceberg/table_folder.h"
#include "session/ingest_source.h"
#include "session/reading.h"
#include "storage/glob.h"
#include "storage/input.h"

enum { JSON_SAMPLE_BYTES = 16 << 20, GUESSED_ROW_BYTES = 100 };

// What a path leads to.
typedef struct PathInput {
    const char *path, *name;
    bool is_glob;
    StoredFiles files;
    NameList folder_keys; // Of the folders named key=value that the path itself does not spell out.
} PathInput;

static bool list_folder_keys(PathInput *input, Arena *arena, Error *err) {
    size_t fixed = input->is_glob ? glob_fixed_length(input->path) : strlen(input->path);
    Properties folders = {0};
    for (size_t i = 0; i < input->files.count && folders.count <= OPTIONS_MAX; i++) {
        const char *url = input->files.items[i].url;
        path_partitions_read(url + (strncmp(url, input->path, fixed) == 0 ? fixed : 0), NULL,
                             &folders, arena);
    }
    for (size_t i = 0; i < folders.count; i++)
        ARENA_PUSH(arena, &input->folder_keys, folders.items[i].key);
    return folders.count <= OPTIONS_MAX ||
           error_set(err, ERR_INPUT, "the folders of %s name more than %d keys", input->name,
                     OPTIONS_MAX);
}

// A table's files are not its rows: some are deletes, and some were replaced or never committed.
static bool check_no_table(const PathInput *input, Error *err) {
    for (size_t i = 0; i < input->files.count; i++) {
        const char *url = input->files.items[i].url;
        if (!is_metadata_file_name(url)) continue;
        error_set(err, ERR_INPUT, "%s takes in the metadata of an Iceberg table", input->name);
        error_detail(err, "It has \"%s\".", url);
        return error_hint(err, "Name one table's folder, or one of its metadata files.");
    }
    return true;
}

// A name that exists is never taken for a pattern.
static bool list_files(PathInput *input, Arena *arena, Error *err) {
    if (!storage_list_files(input->path, arena, &input->files, err)) {
        input->is_glob = err->kind == ERR_NOT_FOUND && input->path[glob_fixed_length(input->path)];
        if (!input->is_glob || !glob_list_files(input->path, arena, &input->files, err))
            return false;
    }
    if (input->files.count == 0) {
        error_set(err, ERR_NOT_FOUND, "there are no files at %s", input->name);
        return text_starts_with(input->path, "/dev/") &&
               error_hint(err, "Save a pipe to a file, or declare a table with 'path' = '-'.");
    }
    return check_no_table(input, err) && list_folder_keys(input, arena, err);
}

// Adds the folders' keys as text, which keeps the zero of month=05. Leaves out of `keys` those that
// are columns already.
static const Type *with_folder_columns(const Type *schema, NameList *keys, Arena *arena) {
    LIST(Field) fields = {0};
    NameList added = {0};
    for (size_t i = 0; i < schema->field_count; i++)
        ARENA_PUSH(arena, &fields, schema->fields[i]);
    for (size_t i = 0; i < keys->count; i++) {
        if (type_find_field(schema, keys->items[i]) >= 0) continue;
        ARENA_PUSH(arena, &fields, (Field){keys->items[i], type_of(TYPE_STRING)});
        ARENA_PUSH(arena, &added, keys->items[i]);
    }
    *keys = added;
    return type_row(arena, fields.items, fields.count);
}

static TableDefinition *define_parquet(PathInput *input, Arena *arena, Error *err) {
    FileListing *files = ARENA_NEW(arena, FileListing);
    for (size_t i = 0; i < input->files.count; i++) {
        const StoredFile *file = &input->files.items[i];
        ARENA_PUSH(arena, files,
                   (ListedFile){.path = file->url, .name = file->url, .size = file->size});
    }
    const Type *stored = parquet_infer_schema(files, arena, err);
    if (!stored) return NULL;
    const Type *schema = with_folder_columns(stored, &input->folder_keys, arena);
    if (schema->field_count == 0) {
        error_set(err, ERR_INPUT, "%s has no columns", input->name);
        return NULL;
    }
    return reading_define((Reading){{input->folder_keys, files, schema}}, input->name, schema,
                          arena);
}

static TableDefinition *define_json(PathInput *input, Arena *arena, Error *err) {
    static const atomic_bool never = false; // Only pipes and watched folders wait.
    IngestRequest request = {0};
    if (input->is_glob && input->files.count > INGEST_INPUTS_MAX) {
        error_set(err, ERR_INPUT, "%s matches more than %d files", input->name, INGEST_INPUTS_MAX);
        error_hint(err, "Name their folder, which may hold any number.");
        return NULL;
    }
    for (size_t i = 0; i < (input->is_glob ? input->files.count : 1); i++)
        ARENA_PUSH(arena, &request.inputs,
                   input->is_glob ? input->files.items[i].url : input->path);

    IngestSource source;
    const Type *schema;
    if (!ingest_source_init(&source, &request, arena, err)) {
        err->kind = ERR_SQL;
        return NULL;
    }
    source.label = input->name;
    if (!ingest_source_infer(&source, JSON_SAMPLE_BYTES, &never, arena, &schema, err)) return NULL;
    if (!schema) {
        error_set(err, ERR_INPUT, "%s is empty, so there are no columns to infer", input->name);
        return NULL;
    }

    TableDefinition *table = ARENA_NEW(arena, TableDefinition);
    *table = (TableDefinition){input->name, .options = source.options};
    properties_put(&table->options, (Property){"connector", source.connector->name}, arena);
    for (size_t i = 0; i < input->folder_keys.count; i++)
        ARENA_PUSH(arena, &table->partitioning,
                   (TablePartition){.column = input->folder_keys.items[i]});
    table_set_schema(table, with_folder_columns(schema, &input->folder_keys, arena), arena);
    return table;
}

// By a name, so that a damaged file is reported as Parquet, or else by the first file's first
// bytes.
static bool holds_parquet(const StoredFiles *files, Arena *arena, bool *is_parquet, Error *err) {
    const StoredFile *first = NULL;
    *is_parquet = false;
    for (size_t i = 0; i < files->count; i++) {
        *is_parquet |= text_ends_with(files->items[i].url, ".parquet");
        if (!first && files->items[i].size >= 4) first = &files->items[i];
    }
    if (*is_parquet || !first) return true;

    Bytes magic;
    InputFile *file = input_open(first->url, err);
    bool ok = file && input_read(file, &(ByteRange){0, 4}, 1, arena, &magic, err);
    input_close(file);
    *is_parquet =
        ok && (bytes_equal(magic, bytes_of("PAR1")) || bytes_equal(magic, bytes_of("PARE")));
    return ok;
}

static TableDefinition *define_files(PathInput *input, Arena *arena, Error *err) {
    bool is_parquet;
    if (!list_files(input, arena, err) || !holds_parquet(&input->files, arena, &is_parquet, err))
        return NULL;
    TableDefinition *table = (is_parquet ? define_parquet : define_json)(input, arena, err);
    for (size_t i = 0; table && i < input->files.count; i++)
        table->expected_rows += (int64_t)(input->files.items[i].size / GUESSED_ROW_BYTES) + 1;
    return table;
}

// Leaves `metadata` NULL if the path is no Iceberg table.
static bool read_iceberg(Catalogs *catalogs, const char *path, const TableMetadata **metadata,
                         Error *err) {
    const char *url = storage_url(path, catalogs->arena, err);
    if (!url) return false;
    for (size_t i = 0; i < catalogs->paths.count; i++) {
        *metadata = catalogs->paths.items[i].metadata;
        if (*metadata && strcmp(catalogs->paths.items[i].url, url) == 0) return true;
    }

    TableMetadata *read = NULL;
    bool ok = is_metadata_file_name(url)
                  ? (read = metadata_read(url, err)) != NULL
                  : text_ends_with(url, ".parquet") || table_folder_read(url, &read, err);
    if (read) LIST_PUSH(&catalogs->path_metadata, read);
    *metadata = read;
    return ok;
}

// The path may end in the name of a metadata table, as in 'warehouse/db/t$files'.
static bool define_iceberg(Catalogs *catalogs, const PathInput *input, PathTable *found,
                           Error *err) {
    Arena *arena = catalogs->arena;
    const char *path = input->path, *mark = strrchr(path, '$');
    const MetadataTable *about = mark ? metadata_table_find(mark + 1, err) : NULL;
    if (about) path = arena_text(arena, (Bytes){path, (size_t)(mark - path)});
    if (!read_iceberg(catalogs, path, &found->metadata, err)) return false;

    const TableMetadata *metadata = found->metadata;
    if (!metadata) return true;
    const Type *schema = about ? metadata_table_schema(about, &metadata->shape, metadata, arena)
                               : metadata->shape.schema;
    Reading reading = {.shape = &metadata->shape, .metadata = metadata, .about = about};
    found->url = storage_url(path, arena, err);
    found->table = reading_define(reading, input->name, schema, arena);
    return true;
}

bool path_table_find(void *context, const char *path, Span span, const TableDefinition **table,
                     Error *err) {
    Catalogs *catalogs = context;
    Arena *arena = catalogs->arena;
    for (size_t i = 0; i < catalogs->paths.count; i++) {
        *table = catalogs->paths.items[i].table;
        if (strcmp(catalogs->paths.items[i].path, path) == 0) return true;
    }
    if (!*path) return error_set(err, ERR_SQL, "the path is empty");

    PathInput input = {path, arena_printf(arena, "'%s'", path)};
    PathTable found = {path};
    if (!define_iceberg(catalogs, &input, &found, err)) return false;
    if (!found.table) found.table = define_files(&input, arena, err);
    if (!found.table) return false;
    found.table->span = span;
    found.table->is_path = true;
    ARENA_PUSH(arena, &catalogs->paths, found);
    *table = found.table;
    return true;
}

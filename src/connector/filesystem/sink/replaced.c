#include "connector/filesystem/sink/replaced.h"

#include "base/fault.h"
#include "base/hash.h"
#include "base/key_table.h"
#include "base/text.h"
#include "connector/filesystem/path_partitions.h"
#include "connector/filesystem/sink/parts.h"
#include "storage/storage.h"

static bool list_table(const FileSinkOptions *options, Arena *arena, StoredFiles *files,
                       Error *err) {
    return storage_list_files(options->root, arena, files, err) || err->kind == ERR_NOT_FOUND;
}

static const char *path_in_table(const FileSinkOptions *options, const StoredFile *file) {
    return file->url + strlen(options->root);
}

static json_int_t fingerprint(const FileSinkOptions *options, const StoredFile *file) {
    uint64_t facts[] = {file->size, (uint64_t)file->modified_us};
    uint64_t seed = hash_bytes((Bytes){(const char *)facts, sizeof facts}, 0);
    return (json_int_t)hash_bytes(bytes_of(path_in_table(options, file)), seed);
}

// By the values and not by their spelling, since other writers escape other characters.
static Bytes partition_key(const FileSinkOptions *options, const char *path, Arena *arena) {
    Properties folders = {0};
    path_partitions_read(path, options->null_name, &folders, arena);
    const char *key = "";
    for (size_t i = 0; i < options->partition_count; i++) {
        const Property *folder =
            properties_find(&folders, options->schema->fields[options->partitions[i]].name);
        key = folder && folder->value
                  ? arena_printf(arena, "%s%zu:%s", key, strlen(folder->value), folder->value)
                  : arena_printf(arena, "%s%s", key, folder ? "null" : "none");
    }
    return bytes_of(key);
}

// A 'path' that is one folder too high must not cost the user everything in it.
static bool check_is_data(const FileSinkOptions *options, const StoredFile *file, Error *err) {
    const char *name = basename(file->url), *extension = strchr(name, '.');
    if (text_starts_with(name, "part-") || text_starts_with(name, "compacted-part-") ||
        (extension && strstr(extension, options->extension)) ||
        (options->success_name && strcmp(name, options->success_name) == 0))
        return true;
    error_set(err, ERR_INPUT, "the overwrite would remove \"%s\", which is not named as a %s file",
              file->url, options->extension);
    return error_hint(err, "Give the table a folder of its own, or remove that file first.");
}

bool replaced_choose(const FileSinkOptions *options, const json_t *files, json_t *replaced,
                     Error *err) {
    Arena arena = {0};
    KeyTable partitions = {0};
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i));
        key_table_add(&partitions, partition_key(options, path, &arena));
    }
    for (size_t i = 0; i < options->overwrite->named.count; i++) {
        const char *folder = part_folder(options, &options->overwrite->named.items[i], 0, &arena);
        key_table_add(&partitions, partition_key(options, folder, &arena));
    }

    StoredFiles found = {0};
    bool ok = list_table(options, &arena, &found, err);
    for (size_t i = 0; ok && i < found.count; i++) {
        const StoredFile *file = &found.items[i];
        Bytes key = partition_key(options, path_in_table(options, file), &arena);
        if (key_table_find(&partitions, key) == KEY_ABSENT) continue;
        ok = check_is_data(options, file, err);
        json_array_append_new(replaced, json_integer(fingerprint(options, file)));
    }
    key_table_deinit(&partitions);
    arena_deinit(&arena);
    return ok;
}

bool replaced_remove(const FileSinkOptions *options, const json_t *replaced, Error *err) {
    if (json_array_size(replaced) == 0) return true;
    KeyTable doomed = {0};
    for (size_t i = 0; i < json_array_size(replaced); i++) {
        json_int_t hash = json_integer_value(json_array_get(replaced, i));
        key_table_add(&doomed, (Bytes){(const char *)&hash, sizeof hash});
    }

    Arena arena = {0};
    StoredFiles found = {0};
    LIST(const char *) urls = {0};
    bool ok = fault_point("part_file.replacing", err) && list_table(options, &arena, &found, err);
    for (size_t i = 0; ok && i < found.count; i++) {
        json_int_t hash = fingerprint(options, &found.items[i]);
        if (key_table_find(&doomed, (Bytes){(const char *)&hash, sizeof hash}) != KEY_ABSENT)
            ARENA_PUSH(&arena, &urls, found.items[i].url);
    }
    ok = ok && storage_delete_many(urls.items, urls.count, NULL, err);
    key_table_deinit(&doomed);
    arena_deinit(&arena);
    return ok;
}

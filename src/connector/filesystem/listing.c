#include "connector/filesystem/listing.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "connector/filesystem/line_reader.h"
#include "connector/filesystem/object_listing.h"
#include "connector/filesystem/path_partitions.h"
#include "storage/storage.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <dirent.h>
#include <errno.h>
#include <pcre2.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATTERN_KEY "source.path.regex-pattern"

typedef struct Walk {
    Arena *arena;
    FileListing *files;
    KeyTable seen; // Identities of files and folders, which links can repeat.
    pcre2_code *pattern;
    pcre2_match_data *match;
} Walk;

static pcre2_code *compile_pattern(const char *pattern, Error *err) {
    int failure;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF,
                      &failure, &offset, NULL);
    if (code) return code;

    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(failure, reason, sizeof reason);
    error_set(err, ERR_SQL, "'" PATTERN_KEY "' is not a regular expression: %s", (char *)reason);
    return NULL;
}

static bool add_path(InputPaths *input, const char *path, Arena *arena, Error *err) {
    bool remote = storage_is_remote(path);
    if (text_starts_with(path, "file:"))
        path += strlen(text_starts_with(path, "file://") ? "file://" : "file:");
    else if (strstr(path, "://") && !storage_url(path, arena, err))
        return false;
    input->any_remote |= remote;

    struct stat status;
    input->is_pipe |= strcmp(path, STANDARD_INPUT_PATH) == 0 ||
                      (!remote && stat(path, &status) == 0 && !S_ISREG(status.st_mode) &&
                       !S_ISDIR(status.st_mode));
    ARENA_PUSH(arena, &input->paths, path);
    if (input->is_pipe && (input->paths.count > 1 || input->monitor_interval_ms))
        return error_set(err, ERR_SQL,
                         "a pipe cannot be watched, or read together with other input");
    return true;
}

bool input_paths_read(OptionReader *options, InputPaths *input, Error *err) {
    static const Option table[] = {
        {PATTERN_KEY, OPTION_TEXT, offsetof(InputPaths, pattern)},
        {"source.monitor-interval", OPTION_DURATION, offsetof(InputPaths, monitor_interval_ms),
         .min = "1 ms"},
        {NULL_PARTITION_KEY, OPTION_TEXT, offsetof(InputPaths, null_name)},
        {"source.report-statistics", OPTION_IGNORED},
        // A definition is often copied from the job that writes the files.
        {"sink.*", OPTION_IGNORED},
        {"lookup.*", OPTION_IGNORED},
        {"partition.time-extractor.*", OPTION_IGNORED},
        {"auto-compaction", OPTION_IGNORED},
        {"compaction.*", OPTION_IGNORED},
        {0},
    };
    *input = (InputPaths){0};
    if (!options_read(options, "", table, input, err)) return false;

    for (int number = 1;; number++) {
        const char *key = number == 1 ? "path" : arena_printf(options->arena, "path.%d", number);
        const Option row[] = {{key, OPTION_TEXT, .required = number == 1}, {0}};
        const char *path = NULL;
        if (!options_read(options, "", row, &path, err)) return false;
        if (!path) break;
        if (!add_path(input, path, options->arena, err)) return options_blame(options, key, err);
    }

    if (!input->pattern) return true;
    pcre2_code *pattern = compile_pattern(input->pattern, err);
    if (!pattern) return options_blame(options, PATTERN_KEY, err);
    pcre2_code_free(pattern);
    return true;
}

static bool is_first_sight(Walk *walk, Bytes identity) {
    size_t known = walk->seen.keys.count;
    return key_table_add(&walk->seen, identity) == known;
}

static bool first_visit(Walk *walk, const struct stat *status) {
    uint64_t identity[] = {status->st_dev, status->st_ino};
    return is_first_sight(walk, (Bytes){(const char *)identity, sizeof identity});
}

static bool is_wanted(const Walk *walk, const char *path) {
    return !walk->pattern || pcre2_match(walk->pattern, (PCRE2_SPTR)path, PCRE2_ZERO_TERMINATED, 0,
                                         0, walk->match, NULL) >= 0;
}

static void add_file(Walk *walk, const char *path, const char *name, const struct stat *status) {
    if (!is_wanted(walk, path) || !first_visit(walk, status)) return;

    int64_t facts[] = {status->st_size,         (int64_t)status->st_ino, status->st_mtim.tv_sec,
                       status->st_mtim.tv_nsec, status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    ListedFile file = {
        .path = path,
        .name = name,
        .size = (uint64_t)status->st_size,
        .inode = status->st_ino,
        .modified_us = status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000,
        .changed_us = status->st_ctim.tv_sec * 1000000 + status->st_ctim.tv_nsec / 1000,
        .stamp = hash_bytes((Bytes){(const char *)facts, sizeof facts}, 0) | 1,
    };
    ARENA_PUSH(walk->arena, walk->files, file);
}

static const char *join(Walk *walk, const char *folder, const char *name) {
    return arena_printf(walk->arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/",
                        name);
}

static bool is_warehouse(Walk *walk, const char *path) {
    return access(join(walk, path, "_calve"), F_OK) == 0 ||
           access(join(walk, path, "catalog.db"), F_OK) == 0;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && entry->d_name[0] != '_';
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool add_folder(Walk *walk, const char *path, const char *name, const struct stat *status,
                       Error *err);

static bool add_entry(Walk *walk, const char *path, const char *name, Error *err) {
    struct stat status;
    if (stat(path, &status) != 0) // One that was removed since the folder was read is no loss.
        return errno == ENOENT || error_system(err, errno, "cannot open \"%s\"", name);
    if (S_ISREG(status.st_mode)) add_file(walk, path, name, &status);
    if (!S_ISDIR(status.st_mode) || is_warehouse(walk, path)) return true;
    return add_folder(walk, path, name, &status, err);
}

static bool add_folder(Walk *walk, const char *path, const char *name, const struct stat *status,
                       Error *err) {
    if (!first_visit(walk, status)) return true;

    struct dirent **entries;
    int count = scandir(path, &entries, is_visible, by_name);
    if (count < 0) return errno == ENOENT || error_system(err, errno, "cannot list \"%s\"", name);

    bool ok = true;
    for (int i = 0; i < count; i++) {
        const char *entry = entries[i]->d_name;
        ok = ok && add_entry(walk, join(walk, path, entry), join(walk, name, entry), err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool add_objects(Walk *walk, const char *url, Error *err) {
    FileListing *files = walk->files;
    size_t kept = files->count;
    if (!objects_list(url, walk->arena, files, err)) return false;
    for (size_t i = kept; i < files->count; i++)
        if (is_wanted(walk, files->items[i].name) &&
            is_first_sight(walk, bytes_of(files->items[i].path)))
            files->items[kept++] = files->items[i];
    files->count = kept;
    return true;
}

static bool add_root(Walk *walk, const char *name, Error *err) {
    if (storage_is_remote(name)) return add_objects(walk, name, err);
    char resolved[PATH_MAX];
    struct stat status;
    if (!realpath(name, resolved) || stat(resolved, &status) != 0)
        return error_system(err, errno, "cannot open \"%s\"", name);

    const char *path = arena_strdup(walk->arena, resolved);
    if (S_ISDIR(status.st_mode)) return add_folder(walk, path, name, &status, err);
    add_file(walk, path, name, &status);
    return true;
}

static bool list_paths(const InputPaths *input, bool may_be_missing, Arena *arena,
                       FileListing *files, Error *err) {
    Walk walk = {arena, files};
    if (input->pattern) {
        walk.pattern = compile_pattern(input->pattern, err);
        if (!walk.pattern) return false;
        walk.match = pcre2_match_data_create(1, NULL);
    }

    bool ok = true;
    for (size_t i = 0; ok && i < input->paths.count; i++) {
        const char *path = input->paths.items[i];
        if (add_root(&walk, path, err)) continue;
        // Among objects, an empty folder is a missing one.
        ok = err->kind == ERR_NOT_FOUND &&
             (may_be_missing || (input->monitor_interval_ms && storage_is_remote(path)));
        if (ok) log_note_once("%s; still watching", err->message);
    }

    pcre2_match_data_free(walk.match);
    pcre2_code_free(walk.pattern);
    key_table_deinit(&walk.seen);
    return ok;
}

bool files_list(const InputPaths *input, Arena *arena, FileListing *files, Error *err) {
    return list_paths(input, false, arena, files, err);
}

bool files_list_again(const InputPaths *input, Arena *arena, FileListing *files, Error *err) {
    return list_paths(input, true, arena, files, err);
}

bool input_paths_cover(const InputPaths *input, const char *path) {
    for (size_t i = 0; i < input->paths.count; i++)
        if (storage_is_remote(input->paths.items[i]) &&
            object_is_under(path, input->paths.items[i]))
            return true;
    return false;
}

void files_index_paths(const FileListing *files, KeyTable *paths) {
    for (size_t i = 0; i < files->count; i++)
        key_table_add(paths, bytes_of(files->items[i].path));
}

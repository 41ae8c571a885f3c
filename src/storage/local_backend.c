// local_backend.c: whole files on local disks.
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "storage/backend.h"
#include "storage/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

// Appends the levels of `path` to an absolute one, resolving "." and "..".
static void append_levels(Buffer *out, const char *path) {
    while (*path) {
        Bytes level = {path, strcspn(path, "/")};
        path += level.length + (path[level.length] == '/');
        if (bytes_equal(level, bytes_of(".."))) {
            const char *slash = memrchr(buffer_text(out), '/', out->length);
            if (slash) out->length = (size_t)(slash - out->data);
        } else if (level.length > 0 && !bytes_equal(level, bytes_of("."))) {
            buffer_printf(out, "/%.*s", BYTES_ARGS(level));
        }
    }
}

static const char *normalize(const char *location, Arena *arena, Error *err) {
    const char *path = storage_local_path(location, err);
    if (!path) return NULL;

    Buffer absolute = {0};
    if (path[0] != '/') {
        char *current = getcwd(NULL, 0);
        if (!current) {
            error_system(err, errno, "cannot find the current folder");
            return NULL;
        }
        append_levels(&absolute, current);
        free(current);
    }
    append_levels(&absolute, path);

    const char *url = arena_printf(arena, "file://%s", buffer_text(&absolute));
    buffer_deinit(&absolute);
    return url;
}

static bool read_file(const char *url, Buffer *out, Error *err) {
    const char *path = storage_local_path(url, err);
    return path && text_read_file(path, WHOLE_FILE_BYTES_MAX, out, err);
}

static StoredFile stored_file(const char *url, const struct stat *status) {
    return (StoredFile){url, (uint64_t)status->st_size,
                        status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000};
}

static bool describe(const char *url, Arena *arena, StoredFile *file, Error *err) {
    const char *path = storage_local_path(url, err);
    if (!path) return false;
    struct stat status;
    if (stat(path, &status) != 0) return error_system(err, errno, "cannot find \"%s\"", path);
    *file = stored_file(url, &status);
    return true;
}

static bool file_exists(const char *url, bool *exists, Error *err) {
    *exists = describe(url, NULL, &(StoredFile){0}, err);
    return *exists || err->kind == ERR_NOT_FOUND;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int compare_names(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool list(const char *folder_url, Arena *arena, NameList *names, Error *err) {
    *names = (NameList){0};
    const char *path = storage_local_path(folder_url, err);
    if (!path) return false;

    struct dirent **entries;
    int count = scandir(path, &entries, is_visible, compare_names);
    if (count < 0) return errno == ENOENT || error_system(err, errno, "cannot list \"%s\"", path);
    for (int i = 0; i < count; i++) {
        ARENA_PUSH(arena, names, arena_strdup(arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}

static bool list_files(const char *url, Arena *arena, StoredFiles *files, Error *err) {
    const char *path = storage_local_path(url, err);
    if (!path) return false;
    struct stat status;
    if (stat(path, &status) != 0) return error_system(err, errno, "cannot open \"%s\"", path);
    if (S_ISREG(status.st_mode))
        ARENA_PUSH(arena, files, stored_file(arena_strdup(arena, url), &status));
    if (!S_ISDIR(status.st_mode)) return true;

    NameList names;
    if (!list(url, arena, &names, err)) return false;
    for (size_t i = 0; i < names.count; i++) {
        if (name_is_hidden(names.items[i])) continue;
        const char *entry =
            arena_printf(arena, "%s%s%s", url, text_ends_with(url, "/") ? "" : "/", names.items[i]);
        if (!list_files(entry, arena, files, err) && err->kind != ERR_NOT_FOUND) return false;
    }
    return true;
}

static bool walk(const char *folder_url, FileVisitor visit, void *context, Error *err) {
    const char *path = storage_local_path(folder_url, err);
    if (!path) return false;
    DIR *folder = opendir(path);
    if (!folder) return errno == ENOENT || error_system(err, errno, "cannot list \"%s\"", path);

    bool ok = true;
    for (const struct dirent *entry; ok && (errno = 0, entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        char *url = memory_printf("%s/%s", folder_url, entry->d_name);
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            ok = errno == ENOENT || error_system(err, errno, "cannot find \"%s\"", url);
        } else if (S_ISDIR(status.st_mode)) {
            ok = walk(url, visit, context, err);
        } else if (S_ISREG(status.st_mode)) {
            StoredFile file = stored_file(url, &status);
            ok = visit(&file, context, err);
        }
        free(url);
    }
    if (ok && errno) ok = error_system(err, errno, "cannot list \"%s\"", path);
    closedir(folder);
    return ok;
}

// Leaves the file durable but for its name, or absent.
static bool write_contents(const char *path, Bytes contents, bool *made_folders, Error *err) {
    int file = local_create(path, made_folders, err);
    if (file < 0) return false;

    bool ok = local_write(file, &contents, 1, path, err);
    if (ok)
        ok = local_sync_and_close(file, path, err);
    else
        close(file);
    if (!ok) unlink(path);
    return ok;
}

static bool write_new(const char *url, Bytes contents, Error *err) {
    const char *path = storage_local_path(url, err);
    bool made_folders;
    if (!path || !write_contents(path, contents, &made_folders, err)) return false;
    if (local_sync_folders_above(path, made_folders, err)) return true;
    unlink(path);
    return false;
}

#define DRAFT_PATTERN ".*-*-*-*-*.tmp" // A UUID.

// A process that is killed leaves its draft behind. Should one that is only paused lose its own,
// its write fails and changes nothing.
static void remove_stale_drafts(const char *folder_path) {
    enum { STALE_SECONDS = 600 };
    DIR *folder = opendir(folder_path);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (fnmatch(DRAFT_PATTERN, entry->d_name, 0) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            clock_wall_us() / 1000000 - status.st_mtime > STALE_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

// Writes a hidden file beside the target, and gives it its name through `place`.
static bool write_atomically(const char *url, Bytes contents,
                             int (*place)(const char *from, const char *to), Error *err) {
    const char *path = storage_local_path(url, err);
    if (!path) return false;

    char *folder = memory_printf("%.*s", BYTES_ARGS(local_parent(bytes_of(path))));
    char *draft = memory_printf("%s/.%s.tmp", folder, uuid_generate().text);
    remove_stale_drafts(folder);
    free(folder);

    bool made_folders;
    bool ok = write_contents(draft, contents, &made_folders, err);
    if (ok && place(draft, path) != 0) ok = error_system(err, errno, "cannot create \"%s\"", path);
    unlink(draft);
    free(draft);

    if (!ok || local_sync_folders_above(path, made_folders, err)) return ok;
    err->kind = ERR_OUTCOME_UNKNOWN;
    return false;
}

static bool write_file(const char *url, Bytes contents, WriteMode mode, Error *err) {
    if (mode == WRITE_NEW) return write_new(url, contents, err);
    return write_atomically(url, contents, mode == WRITE_PUBLISH ? link : rename, err);
}

static bool move_file(const char *from_url, const char *to_url, Error *err) {
    const char *from = storage_local_path(from_url, err), *to = storage_local_path(to_url, err);
    if (!from || !to || !describe(from_url, NULL, &(StoredFile){0}, err)) return false;
    char *folder = memory_printf("%.*s", BYTES_ARGS(local_parent(bytes_of(to))));
    bool is_new = access(folder, F_OK) != 0;
    bool ok = !is_new || local_make_folders(folder, err);
    free(folder);
    if (ok && rename(from, to) != 0) return error_system(err, errno, "cannot create \"%s\"", to);
    return ok && local_sync_folders_above(to, is_new, err);
}

static bool make_folder(const char *url, Error *err) {
    const char *path = storage_local_path(url, err);
    return path && local_make_folders(path, err) && local_sync_folders_above(path, true, err);
}

static bool remove_file(const char *url, bool tidying, Error *err) {
    const char *path = storage_local_path(url, err);
    if (!path) return false;
    if (remove(path) == 0 || errno == ENOENT) return true;
    return error_system(err, errno, "cannot delete \"%s\"", path);
}

// Hadoop keeps a hidden checksum beside each file that it writes.
static bool remove_with_checksum(const char *const *urls, size_t *count, const atomic_bool *cancel,
                                 Error *err) {
    *count = 1;
    if (!remove_file(urls[0], false, err)) return false;
    const char *path = storage_local_path(urls[0], err), *slash = strrchr(path, '/');
    if (!slash) return true;
    char *checksum = memory_printf("%.*s/.%s.crc", (int)(slash - path), path, slash + 1);
    unlink(checksum);
    free(checksum);
    return true;
}

const Backend local_backend = {
    .normalize = normalize,
    .read = read_file,
    .describe = describe,
    .exists = file_exists,
    .list = list,
    .list_files = list_files,
    .walk = walk,
    .write = write_file,
    .move = move_file,
    .make_folder = make_folder,
    .remove = remove_file,
    .remove_many = remove_with_checksum,
    .output = &local_output,
};

#include "state/disks/directory.h"

#include "base/text.h"
#include "storage/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ROOT_NAME "/calve-state"
#define WAREHOUSE_ROOT_NAME "/_calve"
#define RESERVE_BYTES_MAX (10 * GIB)
enum { RESERVE_SHARE = 20, FILE_MODE = 0666 };

typedef struct Path {
    char text[PATH_MAX];
} Path;

static Path path_in(const Directory *directory, const char *name) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s", directory->root, name);
    return path;
}

// The directory will be made on the file system of this one.
static Path nearest_existing(const Directory *directory, struct stat *status) {
    Path path = path_in(directory, "");
    while (stat(path.text, status) != 0 && strlen(path.text) > 1) {
        path.text[strlen(path.text) - 1] = '\0';
        char *slash = strrchr(path.text, '/');
        if (slash) slash[1] = '\0';
    }
    return path;
}

Directory directory_of_root(const char *root, Arena *arena) {
    size_t length = strlen(root) - (text_ends_with(root, ROOT_NAME) ? strlen(ROOT_NAME) : 0);
    Directory directory = {arena_text(arena, (Bytes){root, length}), arena_strdup(arena, root)};
    struct stat status = {0};
    nearest_existing(&directory, &status);
    directory.device = device_of_number("", status.st_dev);
    return directory;
}

Directory directory_of_path(const char *path, Arena *arena) {
    return directory_of_root(arena_printf(arena, "%s" ROOT_NAME, path), arena);
}

bool directory_is_root(const char *text) {
    return strlen(text) < PATH_MAX - sizeof(ShortText) &&
           (text_ends_with(text, ROOT_NAME) || text_ends_with(text, WAREHOUSE_ROOT_NAME));
}

bool directory_probe(const Directory *directory, bool syncs, Error *err) {
    if (!local_make_folders(directory->root, err)) return false;
    Path path = path_in(directory, "probe");
    unlink(path.text);
    int file = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, FILE_MODE);
    bool ok = file >= 0 && write(file, "\n", 1) == 1 && (!syncs || fsync(file) == 0);
    if (!ok) error_system(err, errno, "cannot write \"%s\"", path.text);
    if (file >= 0) close(file);
    return ok;
}

Space directory_space(const Directory *directory, int64_t reserve_bytes) {
    struct statvfs system = {0};
    statvfs(nearest_existing(directory, &(struct stat){0}).text, &system);
    Space space = {system.f_bavail * system.f_frsize, system.f_blocks * system.f_frsize};
    space.reserve_bytes = reserve_bytes >= 0
                              ? (uint64_t)reserve_bytes
                              : MIN(space.total_bytes / RESERVE_SHARE, RESERVE_BYTES_MAX);
    return space;
}

bool directory_is_draining(const Directory *directory) {
    return access(path_in(directory, "draining").text, F_OK) == 0;
}

bool directory_set_draining(const Directory *directory, bool is_draining, Error *err) {
    Path path = path_in(directory, "draining");
    if (!is_draining)
        return unlink(path.text) == 0 || errno == ENOENT ||
               error_system(err, errno, "cannot remove \"%s\"", path.text);
    int file = local_create(path.text, &(bool){false}, err);
    if (file < 0) return err->kind == ERR_EXISTS;
    close(file);
    return local_sync_folder(directory->root, err);
}

static void count_folders(const Directory *directory, const char *parent, int *held, int *idle) {
    DIR *listing = opendir(path_in(directory, parent).text);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.') continue;
        int folder = openat(dirfd(listing), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0) continue;
        bool is_held = flock(folder, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        close(folder);
        bool is_leftover = text_starts_with(entry->d_name, MOVING_PREFIX) ||
                           text_ends_with(entry->d_name, ".runs");
        *held += is_held;
        *idle += !is_held && !is_leftover;
    }
    closedir(listing);
}

void directory_count_folders(const Directory *directory, FolderCount *count) {
    count_folders(directory, "state", &count->held, &(int){0});
    count_folders(directory, "indexes", &count->held, &count->kept);
    count_folders(directory, "lookups", &count->held, &count->kept);
}

static Path request_path(const Directory *directory, int64_t token) {
    ShortText name;
    snprintf(name.text, sizeof name.text, "move-%" PRId64, token);
    return path_in(directory, name.text);
}

// A link is made with its text in one step.
bool directory_put_request(const Directory *directory, int64_t token, MoveRequest request,
                           Error *err) {
    Path path = request_path(directory, token);
    char *text = memory_printf("%s %s", request.disk, request.shard);
    bool ok =
        symlink(text, path.text) == 0 || error_system(err, errno, "cannot make \"%s\"", path.text);
    free(text);
    return ok;
}

bool directory_get_request(const Directory *directory, int64_t token, Arena *arena,
                           MoveRequest *request) {
    Path text;
    ssize_t length = readlink(request_path(directory, token).text, text.text, sizeof text.text);
    if (length < 0) return false;
    char *rest = arena_text(arena, (Bytes){text.text, (size_t)length});
    request->disk = strsep(&rest, " ");
    request->shard = rest ? rest : "";
    return true;
}

void directory_remove_request(const Directory *directory, int64_t token) {
    unlink(request_path(directory, token).text);
}

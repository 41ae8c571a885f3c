#include "state/folder.h"

#include "base/clock.h"
#include "base/text.h"
#include "storage/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int hold_existing(const char *path, int flags, Error *err) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0) return folder;
    if (errno == EWOULDBLOCK)
        error_set(err, ERR_CONFLICT, "\"%s\" is in use", path);
    else
        error_system(err, errno, "cannot open \"%s\"", path);
    if (folder >= 0) close(folder);
    return -1;
}

int state_folder_hold(const char *path, Error *err) {
    return local_make_folders(path, err) ? hold_existing(path, 0, err) : -1;
}

bool state_folder_is_at(int held, const char *path) {
    struct stat ours, named;
    return fstat(held, &ours) == 0 && stat(path, &named) == 0 && ours.st_dev == named.st_dev &&
           ours.st_ino == named.st_ino;
}

bool state_folder_empty(int held, const char *path, Error *err) {
    // Without this file, whatever a crash leaves is no database.
    unlinkat(held, "CURRENT", 0);
    DIR *listing = opendir(path);
    if (!listing) return error_system(err, errno, "cannot list \"%s\"", path);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        if (unlinkat(held, entry->d_name, 0) != 0 && errno != EISDIR && errno != ENOENT)
            ok = error_system(err, errno, "cannot remove \"%s/%s\"", path, entry->d_name);
    closedir(listing);
    state_folders_remove(path, STATE_INNER_FOLDER, 0);
    return ok;
}

static void remove_if_idle(const char *path, int64_t idle_s) {
    struct stat status;
    if (lstat(path, &status) != 0 ||
        (idle_s > 0 && clock_wall_us() / 1000000 - status.st_mtime < idle_s))
        return;
    Error ignored;
    int held = hold_existing(path, O_NOFOLLOW, &ignored);
    if (held < 0) return;
    if (state_folder_empty(held, path, &ignored)) rmdir(path);
    close(held);
}

void state_folders_remove(const char *parent, const char *prefix, int64_t idle_s) {
    DIR *listing = opendir(parent);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || !text_starts_with(entry->d_name, prefix)) continue;
        char *path = memory_printf("%s/%s", parent, entry->d_name);
        remove_if_idle(path, idle_s);
        free(path);
    }
    closedir(listing);
}

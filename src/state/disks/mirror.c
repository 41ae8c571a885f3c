#include "state/disks/mirror.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FINISH_PASSES_MAX = 100 };

// The original is held open, so that its inode's number cannot pass to another file.
typedef struct Copied {
    uint64_t inode, bytes;
    int original, copy;
    bool is_old, is_unsynced;
    LIST(char *) names;
} Copied;

typedef LIST(Copied) CopiedList;

struct Mirror {
    const char *from, *to;
    CopiedList files; // By inode.
    bool has_begun;
    bool has_changed; // In this pass: a name, or RocksDB's list of its files.
    Arena arena;      // For one pass.
};

static int compare_files(const void *left_file, const void *right_file) {
    const FolderFile *left = left_file, *right = right_file;
    if (left->inode != right->inode) return left->inode < right->inode ? -1 : 1;
    return strcmp(left->name, right->name);
}

bool folder_list_files(const char *path, Arena *arena, FolderFiles *files, Error *err) {
    *files = (FolderFiles){0};
    DIR *folder = opendir(path);
    if (!folder) return error_system(err, errno, "cannot list \"%s\"", path);
    int failure = 0;
    for (const struct dirent *entry; !failure && (errno = 0, entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            failure = errno == ENOENT ? 0 : errno;
        else if (S_ISREG(status.st_mode))
            ARENA_PUSH(arena, files,
                       (FolderFile){arena_strdup(arena, entry->d_name), status.st_ino,
                                    (uint64_t)status.st_size});
    }
    if (!failure) failure = errno;
    closedir(folder);
    if (files->count > 0) qsort(files->items, files->count, sizeof *files->items, compare_files);
    return !failure || error_system(err, failure, "cannot list \"%s\"", path);
}

Mirror *mirror_create(const char *from, const char *to) {
    Mirror *mirror = NEW(Mirror);
    *mirror = (Mirror){from, to};
    return mirror;
}

static void close_file(Copied *file) {
    if (file->original >= 0) close(file->original);
    if (file->copy >= 0) close(file->copy);
    for (size_t i = 0; i < file->names.count; i++)
        free(file->names.items[i]);
    free(file->names.items);
}

void mirror_destroy(Mirror *mirror) {
    if (!mirror) return;
    for (size_t i = 0; i < mirror->files.count; i++)
        close_file(&mirror->files.items[i]);
    free(mirror->files.items);
    arena_deinit(&mirror->arena);
    free(mirror);
}

static const char *copy_path(Mirror *mirror, const char *name) {
    return arena_printf(&mirror->arena, "%s/%s", mirror->to, name);
}

// The names that one inode has in a listing.
typedef struct Names {
    const FolderFile *items;
    size_t count;
} Names;

static Names names_from(const FolderFiles *listed, size_t at, uint64_t inode) {
    size_t end = at;
    while (end < listed->count && listed->items[end].inode == inode)
        end++;
    return (Names){end > at ? &listed->items[at] : NULL, end - at};
}

static bool is_among(Names names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i].name, name) == 0) return true;
    return false;
}

// A name may have passed to another file, so all old ones go before any new one is made. A file
// that has only new names left waits under one that the original cannot have.
static bool drop_old_names(Mirror *mirror, Copied *file, Names names, Error *err) {
    for (size_t i = file->names.count; i-- > 0;) {
        char *name = file->names.items[i];
        if (is_among(names, name)) continue;
        mirror->has_changed = true;
        const char *path = copy_path(mirror, name);
        bool waits = file->names.count == 1 && names.count > 0;
        char *waiting = waits ? memory_printf(".renamed-%d", file->copy) : NULL;
        bool ok = (waits ? rename(path, copy_path(mirror, waiting)) : unlink(path)) == 0 ||
                  error_system(err, errno, "cannot remove \"%s\"", path);
        free(name);
        file->names.items[i] = waits ? waiting : file->names.items[--file->names.count];
        if (!ok) return false;
    }
    return true;
}

static bool has_name(const Copied *file, const char *name) {
    for (size_t i = 0; i < file->names.count; i++)
        if (strcmp(file->names.items[i], name) == 0) return true;
    return false;
}

static bool add_new_names(Mirror *mirror, Copied *file, Names names, Error *err) {
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i].name;
        if (has_name(file, name)) continue;
        mirror->has_changed = true;
        const char *path = copy_path(mirror, name);
        bool ok =
            file->copy < 0
                ? (file->copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)) >= 0
                : link(copy_path(mirror, file->names.items[0]), path) == 0;
        if (!ok) return error_system(err, errno, "cannot make \"%s\"", path);
        LIST_PUSH(&file->names, memory_strdup(name));
    }
    return drop_old_names(mirror, file, names, err);
}

// Leaves `original` at -1 if the name has gone or is another file's by now.
static bool open_original(Mirror *mirror, Copied *file, const char *name, Error *err) {
    const char *path = arena_printf(&mirror->arena, "%s/%s", mirror->from, name);
    mirror->has_changed = true;
    file->original = open(path, O_RDONLY | O_CLOEXEC);
    if (file->original < 0)
        return errno == ENOENT || error_system(err, errno, "cannot open \"%s\"", path);
    struct stat status;
    if (fstat(file->original, &status) == 0 && status.st_ino == file->inode) return true;
    close(file->original);
    file->original = -1;
    return true;
}

static bool forget_what_went(Mirror *mirror, const FolderFiles *listed, Error *err) {
    size_t at = 0, kept = 0;
    bool ok = true;
    for (size_t i = 0; i < mirror->files.count; i++) {
        Copied *file = &mirror->files.items[i];
        while (at < listed->count && listed->items[at].inode < file->inode)
            at++;
        ok = ok && drop_old_names(mirror, file, names_from(listed, at, file->inode), err);
        if (file->names.count == 0)
            close_file(file);
        else
            mirror->files.items[kept++] = *file;
    }
    mirror->files.count = kept;
    return ok;
}

static bool follow_names(Mirror *mirror, Error *err) {
    FolderFiles listed;
    arena_reset(&mirror->arena);
    if (!folder_list_files(mirror->from, &mirror->arena, &listed, err) ||
        !forget_what_went(mirror, &listed, err))
        return false;

    CopiedList known = mirror->files;
    mirror->files = (CopiedList){0};
    size_t next = 0;
    bool ok = true;
    for (size_t at = 0; ok && at < listed.count;) {
        Names names = names_from(&listed, at, listed.items[at].inode);
        Copied file = {listed.items[at].inode, 0, -1, -1, .is_old = !mirror->has_begun};
        if (next < known.count && known.items[next].inode == file.inode)
            file = known.items[next++];
        else
            ok = open_original(mirror, &file, listed.items[at].name, err);
        at += names.count;
        if (file.original < 0) continue;
        ok = add_new_names(mirror, &file, names, err);
        LIST_PUSH(&mirror->files, file);
    }
    while (next < known.count)
        LIST_PUSH(&mirror->files, known.items[next++]);
    free(known.items);
    mirror->has_begun = true;
    return ok;
}

static bool report_copying(Mirror *mirror, const Copied *file, Error *err) {
    return error_system(err, errno, "cannot copy \"%s/%s\" to \"%s\"", mirror->from,
                        file->names.items[0], mirror->to);
}

static bool copy_growth(Mirror *mirror, Copied *file, MirrorPass *pass, Error *err) {
    struct stat status;
    if (fstat(file->original, &status) != 0) return report_copying(mirror, file, err);
    uint64_t size = (uint64_t)status.st_size;
    if (size < file->bytes)
        return error_set(err, ERR_IO, "\"%s/%s\" has shrunk", mirror->from, file->names.items[0]);
    mirror->has_changed |= size > file->bytes && text_starts_with(file->names.items[0], "MANIFEST");

    uint64_t *done = file->is_old ? &pass->old_bytes : &pass->new_bytes;
    uint64_t limit = file->is_old ? pass->old_bytes_max : pass->new_bytes_max;
    while (file->bytes < size && *done < limit) {
        off_t at = (off_t)file->bytes;
        errno = EIO; // What an early end means.
        ssize_t sent =
            sendfile(file->copy, file->original, &at, MIN(size - file->bytes, limit - *done));
        if (sent <= 0) return report_copying(mirror, file, err);
        file->bytes += (uint64_t)sent;
        file->is_unsynced = true;
        *done += (uint64_t)sent;
    }
    pass->missing_bytes += size - file->bytes;

    if (!pass->syncs || !file->is_unsynced) return true;
    file->is_unsynced = false;
    return fdatasync(file->copy) == 0 || report_copying(mirror, file, err);
}

bool mirror_advance(Mirror *mirror, MirrorPass *pass, Error *err) {
    mirror->has_changed = false;
    bool ok = follow_names(mirror, err);
    for (size_t i = 0; ok && i < mirror->files.count; i++)
        ok = copy_growth(mirror, &mirror->files.items[i], pass, err);
    return ok;
}

// RocksDB lists a file only when it is whole, and removes one only when it is no longer listed. So
// if a pass finds the names and the manifest as the one before left them, it has all listed files.
bool mirror_finish(Mirror *mirror, bool syncs, Error *err) {
    for (int i = 0; i < FINISH_PASSES_MAX; i++) {
        if (!mirror_advance(mirror, &(MirrorPass){UINT64_MAX, UINT64_MAX, syncs}, err))
            return false;
        if (i > 0 && !mirror->has_changed) return true;
    }
    return error_set(err, ERR_IO, "\"%s\" does not come to rest", mirror->from);
}

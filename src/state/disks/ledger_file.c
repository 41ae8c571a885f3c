// The locks belong to the open file, and not to a process id. So they end with their job however it
// ends, and work between containers that share the file.
#include "base/clock.h"
#include "state/disks/ledger_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EDIT_BYTE = 0,       // Locked for the length of an edit. A job's byte is its token.
    LOCK_WAIT_MS = 3000, // The holder may be a process that was suspended.
    SHORT_WAIT_MS = 20,
    EVERYONE = 0666, // The count is of all users' jobs.
};

static struct flock byte_lock(short type, int64_t at) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = at, .l_len = 1};
}

static bool set_lock(const LedgerFile *file, short type, int64_t at) {
    struct flock lock = byte_lock(type, at);
    return fcntl(file->descriptor, F_OFD_SETLK, &lock) == 0;
}

static bool is_alive(const LedgerFile *file, int64_t token) {
    struct flock lock = byte_lock(F_WRLCK, token);
    return token == file->token ||
           (token != EDIT_BYTE && fcntl(file->descriptor, F_OFD_GETLK, &lock) == 0 &&
            lock.l_type != F_UNLCK);
}

void ledger_file_init(LedgerFile *file, const char *path, int64_t token) {
    *file = (LedgerFile){path, token, -1};
}

void ledger_file_deinit(LedgerFile *file) {
    if (file->descriptor >= 0) close(file->descriptor);
    file->descriptor = -1;
}

// In a folder that all share, the kernel refuses O_CREAT on a file of another user's.
static int open_shared(const char *path) {
    int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int descriptor = open(path, flags | O_CREAT | O_EXCL, EVERYONE);
    if (descriptor >= 0) fchmod(descriptor, EVERYONE);
    return descriptor < 0 && errno == EEXIST ? open(path, flags) : descriptor;
}

static bool need_file(LedgerFile *file, Error *err) {
    struct stat status;
    if (file->descriptor >= 0 && fstat(file->descriptor, &status) == 0 && status.st_nlink > 0)
        return true;
    ledger_file_deinit(file);
    file->descriptor = open_shared(file->path);
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        error_system(err, errno, "it cannot be opened");
    else if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
        error_set(err, ERR_IO, "it is not a plain file");
    else if (!set_lock(file, F_RDLCK, file->token))
        error_system(err, errno, "it cannot be locked");
    else
        return true;
    ledger_file_deinit(file);
    return false;
}

// The job's own threads may be waiting for this edit, so the long wait is not repeated.
static bool begin_edit(LedgerFile *file, Error *err) {
    bool is_short = file->is_impatient || file->was_kept_out;
    int64_t end_ms = clock_monotonic_ms() + (is_short ? SHORT_WAIT_MS : LOCK_WAIT_MS);
    while ((file->was_kept_out = !set_lock(file, F_WRLCK, EDIT_BYTE))) {
        if (clock_monotonic_ms() > end_ms)
            return error_set(err, ERR_IO, "another process keeps it locked");
        clock_sleep_ms(1);
    }
    return true;
}

static bool read_host(const LedgerFile *file, Host *host, Error *err) {
    char *text = memory_allocate(HOST_BYTES_MAX);
    ssize_t length = pread(file->descriptor, text, HOST_BYTES_MAX, 0);
    bool ok = length >= 0 ? host_parse(host, (Bytes){text, (size_t)length}, err)
                          : error_system(err, errno, "it cannot be read");
    free(text);
    for (size_t i = host->jobs.count; i-- > 0;)
        if (!is_alive(file, host->jobs.items[i].token))
            host->jobs.items[i] = host->jobs.items[--host->jobs.count];
    return ok;
}

static bool write_host(const LedgerFile *file, const Host *host, Error *err) {
    Buffer text = {0};
    bool ok = host_print(host, &text, err);
    errno = ENOSPC; // What a short write means.
    if (ok && (pwrite(file->descriptor, text.data, text.length, 0) != (ssize_t)text.length ||
               ftruncate(file->descriptor, (off_t)text.length) != 0))
        ok = error_system(err, errno, "it cannot be written");
    buffer_deinit(&text);
    return ok;
}

bool ledger_file_edit(LedgerFile *file, HostEdit edit, void *context, Host *host, Error *err) {
    if (!need_file(file, err) || !begin_edit(file, err)) return false;
    bool ok = read_host(file, host, err);
    if (ok && edit) {
        edit(host, context);
        ok = write_host(file, host, err);
    }
    set_lock(file, F_UNLCK, EDIT_BYTE);
    return ok;
}

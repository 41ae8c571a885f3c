// `calve disks move` and `drain`: they leave a mark in a directory, and watch the ledger.
#include "state/disks/overview.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "storage/storage.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAYS_MARKED "The disk stays marked, until \"calve disks undrain\"."
enum { POLL_MS = 100, UNLISTED_POLLS = 25 };

// Without a ledger every disk looks empty, and every job seems to have ended.
static bool check_ledger(const Overview *overview, Error *err) {
    return host_ledger_is_shared(overview->ledger) ||
           error_set(err, ERR_IO, "without the ledger, it is not known where the shards are");
}

static const OverviewDisk *disk_named(const Overview *overview, const char *name) {
    for (size_t i = 0; i < overview->disks.count; i++)
        if (strcmp(overview->disks.items[i].device.name, name) == 0)
            return &overview->disks.items[i];
    return NULL;
}

typedef struct Named {
    Device device;
    Directory directory; // If that is how it was named. Else zeroed.
} Named;

static bool resolve_disk(const Overview *overview, const char *text, Arena *arena, Named *named,
                         Error *err) {
    const OverviewDisk *disk =
        disk_named(overview, text + (text_starts_with(text, "/dev/") ? strlen("/dev/") : 0));
    if (disk) {
        *named = (Named){disk->device};
        return true;
    }
    const char *url = storage_url(text, arena, err);
    const char *path = url ? storage_local_path(url, err) : NULL;
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        error_set(err, ERR_NOT_FOUND, "\"%s\" is neither a directory nor a disk in use", text);
        return error_hint(err, "See \"calve disks\".");
    }
    named->directory = directory_of_path(path, arena);
    named->device = named->directory.device;
    return true;
}

static bool is_job(const HostJob *job, const char *text) {
    int64_t pid;
    return strcmp(job->name, text) == 0 || (integer_from_text(text, &pid) && pid == job->pid);
}

static const HostShard *shard_named(const HostJob *job, const char *name) {
    for (size_t i = 0; job && i < job->shards.count; i++)
        if (strcmp(job->shards.items[i].name, name) == 0) return &job->shards.items[i];
    return NULL;
}

static bool find_shard(const Host *host, const char *job_text, const char *name,
                       OverviewShard *found, Error *err) {
    *found = (OverviewShard){0};
    bool has_job = false;
    for (size_t i = 0; i < host->jobs.count; i++) {
        const HostJob *job = &host->jobs.items[i];
        if (!is_job(job, job_text)) continue;
        has_job = true;
        if (!shard_named(job, name)) continue;
        if (found->job) {
            error_set(err, ERR_USAGE, "several jobs are called \"%s\"", job_text);
            return error_hint(err, "Give a process id, such as %" PRId64 ".", job->pid);
        }
        *found = (OverviewShard){job, shard_named(job, name)};
    }
    if (found->shard) return true;
    if (has_job)
        error_set(err, ERR_NOT_FOUND, "the job \"%s\" has no shard \"%s\"", job_text, name);
    else
        error_set(err, ERR_NOT_FOUND, "no job \"%s\" is running with shards", job_text);
    return error_hint(err, "See \"calve disks\".");
}

// False once the job has ended, or a signal has come.
static bool pause_for_job(Overview *overview, int64_t token, const atomic_bool *stop, Error *err) {
    clock_sleep_ms(POLL_MS);
    overview_refresh(overview);
    return stop_check(stop, err) && check_ledger(overview, err) &&
           (host_find_job(overview->host, token) ||
            error_set(err, ERR_IO, "the job ended before the shard had moved"));
}

static bool send_request(Overview *overview, const Directory *directory, int64_t token,
                         MoveRequest request, const atomic_bool *stop, Error *err) {
    while (!directory_put_request(directory, token, request, err))
        if (err->kind != ERR_EXISTS || !pause_for_job(overview, token, stop, err)) return false;

    Arena arena = {0};
    bool ok = true;
    for (MoveRequest waiting; ok && directory_get_request(directory, token, &arena, &waiting) &&
                              strcmp(waiting.shard, request.shard) == 0;) {
        arena_reset(&arena);
        ok = pause_for_job(overview, token, stop, err);
    }
    arena_deinit(&arena);
    if (ok) return true;
    directory_remove_request(directory, token);
    return err->kind == ERR_STOPPED && error_detail(err, "a move that has begun goes on");
}

static bool check_arrival(Overview *overview, int64_t token, MoveRequest request, Error *err) {
    overview_refresh(overview);
    const HostJob *job = host_find_job(overview->host, token);
    const HostShard *shard = shard_named(job, request.shard);
    if (shard && strcmp(shard->disk, request.disk) == 0) {
        log_info("%s is on %s.", request.shard, request.disk);
        return true;
    }
    return error_set(err, ERR_IO, "%s has not moved to %s: %s", request.shard, request.disk,
                     job && job->failure ? job->failure : "the job has closed it");
}

static bool uses_disk(const HostJob *job, const Device *device, Arena *arena) {
    for (size_t i = 0; i < job->directories.count; i++)
        if (strcmp(directory_of_root(job->directories.items[i].root, arena).device.name,
                   device->name) == 0)
            return true;
    return false;
}

bool overview_move(Overview *overview, const char *job, const char *shard, const char *disk,
                   const atomic_bool *stop, Error *err) {
    Arena arena = {0};
    Named target;
    OverviewShard found;
    bool ok = check_ledger(overview, err) && find_shard(overview->host, job, shard, &found, err) &&
              resolve_disk(overview, disk, &arena, &target, err);
    if (ok && !uses_disk(found.job, &target.device, &arena)) {
        error_set(err, ERR_USAGE, "the job \"%s\" has no directory on %s", job, target.device.name);
        ok = error_hint(err, "Add one to its '" SETTING_DIRECTORIES "', and run it again.");
    }
    if (ok && strcmp(found.shard->disk, target.device.name) == 0) {
        log_info("%s is on %s already.", shard, target.device.name);
    } else if (ok) {
        Directory directory = directory_of_root(found.shard->root, &arena);
        MoveRequest request = {target.device.name, shard};
        int64_t token = found.job->token;
        ok = send_request(overview, &directory, token, request, stop, err) &&
             check_arrival(overview, token, request, err);
    }
    arena_deinit(&arena);
    return ok;
}

static bool is_own(const Overview *overview, const Directory *directory) {
    const DiskSettings *settings = overview->settings;
    for (size_t i = 0; i < settings->directories.count; i++)
        if (strcmp(settings->directories.items[i], directory->path) == 0) return true;
    return strcmp(overview->default_root, directory->root) == 0;
}

typedef struct Marked {
    Device device;
    FolderCount folders; // If it was marked as draining.
} Marked;

static bool mark(const Directory *directory, bool is_draining, Marked *marked, Error *err) {
    if (!directory_set_draining(directory, is_draining, err)) return false;
    if (is_draining) directory_count_folders(directory, &marked->folders);
    return true;
}

// No folder is made on the ledger's word alone.
static bool mark_disk(Overview *overview, const char *text, bool is_draining, Marked *marked,
                      Error *err) {
    *marked = (Marked){0};
    Arena arena = {0};
    Named named = {0};
    bool ok = resolve_disk(overview, text, &arena, &named, err);
    const OverviewDisk *disk = ok ? disk_named(overview, named.device.name) : NULL;
    bool is_known = false;
    for (size_t i = 0; ok && disk && i < disk->directories.count; i++) {
        const Directory *each = &disk->directories.items[i];
        if (access(each->root, F_OK) != 0 && !is_own(overview, each)) continue;
        is_known |= named.directory.path && strcmp(each->root, named.directory.root) == 0;
        ok = mark(each, is_draining, marked, err);
    }
    if (ok && named.directory.path && !is_known)
        ok = mark(&named.directory, is_draining, marked, err);
    if (ok && !named.directory.path && (!disk || disk->directories.count == 0))
        ok = error_set(err, ERR_NOT_FOUND, "no directory on %s can be seen from here", text);
    marked->device = named.device;
    arena_deinit(&arena);
    return ok;
}

static bool has_given_up(const OverviewShard *held) {
    const HostJob *job = held->job;
    bool has_seen = false;
    for (size_t i = 0; i < job->directories.count; i++)
        has_seen |= job->directories.items[i].is_draining &&
                    strcmp(job->directories.items[i].root, held->shard->root) == 0;
    for (size_t i = 0; i < job->shards.count; i++)
        if (job->shards.items[i].target) return false;
    return has_seen && job->failure;
}

static bool check_progress(const OverviewDisk *disk, Error *err) {
    for (size_t i = 0; i < disk->shards.count; i++)
        if (!has_given_up(&disk->shards.items[i])) return true;
    const HostJob *job = disk->shards.items[0].job;
    return error_set(err, ERR_IO, "the job \"%s\" cannot leave %s: %s", job->name,
                     disk->device.name, job->failure);
}

static void report_drained(const Marked *marked) {
    const char *name = marked->device.name;
    log_info("%s has no shards%s, and gets none until \"calve disks undrain\".", name,
             marked->folders.kept > 0 ? " in use" : "");
    if (marked->folders.kept > 0)
        log_info("Key indexes and lookup copies that no job has open stay on it: %d. Each moves "
                 "when it is next used, or is built anew if the disk has gone.",
                 marked->folders.kept);
}

// Marks it anew each time, since a job may start with a directory that was not known before. The
// ledger may lack a job, or the folder that a move has yet to remove, so held folders count too.
bool overview_drain(Overview *overview, const char *text, const atomic_bool *stop, Error *err) {
    Marked marked;
    if (!check_ledger(overview, err) || !mark_disk(overview, text, true, &marked, err))
        return false;
    for (int unlisted_polls = 0;; clock_sleep_ms(POLL_MS)) {
        overview_refresh(overview);
        const OverviewDisk *disk = disk_named(overview, marked.device.name);
        bool has_shards = disk && disk->shards.count > 0;
        // The device of a job that has ended is no longer known by its name.
        struct stat status;
        bool is_known = disk || (stat(text, &status) == 0 && S_ISDIR(status.st_mode));
        if (!is_known) marked.folders = (FolderCount){0};
        if (!check_ledger(overview, err) || (has_shards && !check_progress(disk, err)) ||
            !stop_check(stop, err) || (is_known && !mark_disk(overview, text, true, &marked, err)))
            return error_hint(err, STAYS_MARKED);
        if (has_shards) continue;
        // Where no job seems to use the disk, they get the time to write a lost ledger again.
        unlisted_polls++;
        if (marked.folders.held == 0 && (disk || unlisted_polls >= UNLISTED_POLLS)) break;
        if (unlisted_polls == UNLISTED_POLLS)
            log_info("Waiting for a job that has a shard on %s and is not in this ledger.",
                     marked.device.name);
    }
    report_drained(&marked);
    return true;
}

bool overview_undrain(Overview *overview, const char *text, Error *err) {
    Marked marked;
    if (!mark_disk(overview, text, false, &marked, err)) return false;
    log_info("%s takes shards again.", marked.device.name);
    return true;
}

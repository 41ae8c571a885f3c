#include "state/disks/internal.h"

#include "base/log.h"
#include "base/machine.h"
#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SSD_WEIGHT = 4, HDD_WEIGHT = 1 };

static size_t number_device(Disks *disks, const Device *device) {
    for (size_t i = 0; i < disks->devices.count; i++)
        if (strcmp(disks->devices.items[i].name, device->name) == 0) return i;
    ARENA_PUSH(&disks->arena, &disks->devices, *device);
    return disks->devices.count - 1;
}

static Site *add_site(Disks *disks, Directory directory, bool is_listed) {
    Site site = {directory, number_device(disks, &directory.device),
                 directory.device.kind == DEVICE_HDD ? HDD_WEIGHT : SSD_WEIGHT, is_listed};
    ARENA_PUSH(&disks->arena, &disks->sites, site);
    return &disks->sites.items[disks->sites.count - 1];
}

static bool is_one_folder(const char *left, const char *right) {
    struct stat first, second;
    return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

// Notes a directory that adds no disk. False if it is not even another folder.
static bool compare_with_earlier(const Disks *disks, const Site *site) {
    const Site *neighbour = NULL;
    for (const Site *other = site; other-- > disks->sites.items;) {
        if (other->has_failed || other->disk != site->disk) continue;
        if (is_one_folder(other->directory.root, site->directory.root)) return false;
        neighbour = other;
    }
    if (neighbour)
        log_note_once("\"%s\" and \"%s\" are both on %s, and count as one disk",
                      neighbour->directory.path, site->directory.path, site->directory.device.name);
    return true;
}

// What a killed job left may be what fills the disk.
static bool can_hold_state(const Site *site, Error *err) {
    if (directory_probe(&site->directory, false, err)) return true;
    site_sweep(site);
    return directory_probe(&site->directory, false, err);
}

static bool add_listed(Disks *disks, Error *err) {
    const DiskSettings *settings = disks->settings;
    bool any_works = settings->directories.count == 0;
    for (size_t i = 0; i < settings->directories.count; i++) {
        const char *path = settings->directories.items[i];
        Site *site = add_site(disks, directory_of_path(path, &disks->arena), true);
        if (settings->weights.count > 0) site->weight = settings->weights.items[i];
        site->has_failed = !can_hold_state(site, err);
        site->is_out_of_reach = site->has_failed && access(site->directory.root, W_OK) != 0 &&
                                (errno == EACCES || errno == ENOENT || errno == ENOTDIR);
        any_works |= !site->has_failed;
        if (site->has_failed)
            log_warning("\"%s\" cannot hold state, and is left out: %s", path, err->message);
        else if (!compare_with_earlier(disks, site))
            disks->sites.count--;
    }
    return any_works ||
           error_set(err, ERR_IO, "no directory of '" SETTING_DIRECTORIES "' can hold state");
}

Disks *disks_create(const DiskSettings *settings, const char *default_root, const char *job_name,
                    Error *err) {
    Disks *disks = NEW(Disks);
    disks->settings = settings;
    disks->job_name = arena_strdup(&disks->arena, job_name);
    pthread_mutex_init(&disks->lock, NULL);
    pthread_cond_init(&disks->change, NULL);
    if (!add_listed(disks, err)) {
        disks_destroy(disks);
        return NULL;
    }
    add_site(disks, directory_of_root(default_root, &disks->arena), disks->sites.count == 0);
    return disks;
}

void disks_destroy(Disks *disks) {
    if (!disks) return;
    ASSERT(disks->homes.count == 0);
    pthread_mutex_lock(&disks->lock);
    disks->is_ending = true;
    pthread_cond_broadcast(&disks->change);
    pthread_mutex_unlock(&disks->lock);
    if (disks->has_steward) pthread_join(disks->steward, NULL);

    host_ledger_destroy(disks->ledger);
    pthread_mutex_destroy(&disks->lock);
    pthread_cond_destroy(&disks->change);
    free(disks->homes.items);
    free(disks->move_failure);
    arena_deinit(&disks->arena);
    free(disks);
}

void disks_set_failure(Disks *disks, const char *failure) {
    free(disks->move_failure);
    disks->move_failure = failure ? memory_strdup(failure) : NULL;
}

// Moves that failed before may now succeed.
static void note_change(Disks *disks, Site *site) {
    disks->has_news = true;
    site->is_stuck = false;
    disks_set_failure(disks, NULL);
    for (size_t i = 0; i < disks->homes.count; i++)
        disks->homes.items[i]->failed_ms = 0;
}

// A command may know only one of a disk's directories.
static bool is_drained(const Disks *disks, const Site *site) {
    for (size_t i = 0; i < disks->sites.count; i++) {
        const Site *other = &disks->sites.items[i];
        if (other->disk == site->disk && other->is_marked && (other->is_listed || other == site))
            return true;
    }
    return false;
}

void disks_look(Disks *disks) {
    for (size_t i = 0; i < disks->sites.count; i++) {
        Site *site = &disks->sites.items[i];
        site->is_marked = !site->has_failed && directory_is_draining(&site->directory);
    }
    for (size_t i = 0; i < disks->sites.count; i++) {
        Site *site = &disks->sites.items[i];
        if (site->has_failed) continue;
        Site before = *site;
        site->space = directory_space(&site->directory, disks->settings->reserve_bytes);
        site->is_draining = is_drained(disks, site);
        if (site->is_draining != before.is_draining ||
            site_is_nearly_full(site) != site_is_nearly_full(&before))
            note_change(disks, site);
    }
}

void disks_begin(Disks *disks) {
    if (!disks->ledger) {
        for (size_t i = 0; i < disks->sites.count; i++)
            if (!disks->sites.items[i].has_failed) site_sweep(&disks->sites.items[i]);
        machine_allow_descriptors();
        disks->ledger = host_ledger_create(disks->settings, disks_have_choice(disks));
        int failure = pthread_create(&disks->steward, NULL, steward_run, disks);
        disks->has_steward = !failure;
        if (failure)
            log_warning("shards will not move, since a thread cannot start: %s", strerror(failure));
    }
    disks_look(disks);
}

static bool has_working_site(const Disks *disks, size_t disk) {
    for (size_t i = 0; i < disks->sites.count; i++) {
        const Site *site = &disks->sites.items[i];
        if (site->disk == disk && site->is_listed && !site->has_failed) return true;
    }
    return false;
}

size_t disks_count(Disks *disks) {
    size_t count = 0;
    pthread_mutex_lock(&disks->lock);
    for (size_t disk = 0; disk < disks->devices.count; disk++)
        count += has_working_site(disks, disk);
    pthread_mutex_unlock(&disks->lock);
    return count;
}

// A disk that is full, or has a bad block, may pass the probe once the job's files are gone.
// RocksDB gives its causes only as text.
static bool is_blamed(const Site *site, const Error *cause) {
    const char *root = site->directory.root;
    char *text = memory_printf("%s %s %s", cause->message, cause->detail, cause->context);
    bool blamed =
        strstr(text, root) && (strstr(text, strerror(EIO)) || strstr(text, strerror(ENOSPC)) ||
                               strstr(text, strerror(EDQUOT)) || strstr(text, "Corruption"));
    free(text);
    return blamed;
}

bool disks_drop(Disks *disks, const Site *site, const Error *cause) {
    bool has_other = false;
    for (size_t disk = 0; disk < disks->devices.count; disk++)
        has_other |= disk != site->disk && has_working_site(disks, disk);
    if (!has_other) return false;
    log_warning("the disk of \"%s\", %s, has failed and is left out: %s", site->directory.path,
                site->directory.device.name, cause->message);
    for (size_t i = 0; i < disks->sites.count; i++)
        disks->sites.items[i].has_failed |= disks->sites.items[i].disk == site->disk;
    return true;
}

// A disk that a move found to have failed may still have had shards of the job.
bool disks_drop_failed(Disks *disks, const Error *cause) {
    bool dropped = false;
    pthread_mutex_lock(&disks->lock);
    for (size_t i = 0; i < disks->sites.count; i++) {
        Site *site = &disks->sites.items[i];
        Error probed = *cause;
        if (!site->was_used) continue;
        site->was_used = false;
        dropped |= site->has_failed ||
                   ((is_blamed(site, cause) || !directory_probe(&site->directory, true, &probed)) &&
                    disks_drop(disks, site, &probed));
    }
    pthread_mutex_unlock(&disks->lock);
    return dropped;
}

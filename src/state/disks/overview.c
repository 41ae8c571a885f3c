#include "state/disks/overview.h"

#include <unistd.h>

static OverviewDisk *need_disk(Overview *overview, const Device *device) {
    for (size_t i = 0; i < overview->disks.count; i++)
        if (strcmp(overview->disks.items[i].device.name, device->name) == 0)
            return &overview->disks.items[i];
    ARENA_PUSH(&overview->arena, &overview->disks, (OverviewDisk){*device});
    return &overview->disks.items[overview->disks.count - 1];
}

static OverviewDisk *disk_with_root(const Overview *overview, const char *root) {
    for (size_t i = 0; i < overview->disks.count; i++) {
        OverviewDisk *disk = &overview->disks.items[i];
        for (size_t number = 0; number < disk->directories.count; number++)
            if (strcmp(disk->directories.items[number].root, root) == 0) return disk;
    }
    return NULL;
}

static OverviewDisk *add_root(Overview *overview, const char *root) {
    OverviewDisk *disk = disk_with_root(overview, root);
    if (disk) return disk;
    Directory directory = directory_of_root(root, &overview->arena);
    disk = need_disk(overview, &directory.device);
    ARENA_PUSH(&overview->arena, &disk->directories, directory);
    Space space = directory_space(&directory, overview->settings->reserve_bytes);
    if (space.free_bytes >= disk->space.free_bytes) disk->space = space;
    disk->is_draining |= directory_is_draining(&directory);
    return disk;
}

static void add_job(Overview *overview, const HostJob *job) {
    for (size_t i = 0; i < job->directories.count; i++) {
        const HostDirectory *directory = &job->directories.items[i];
        if (directory->has_failed || access(directory->root, F_OK) == 0)
            add_root(overview, directory->root)->has_failed |= directory->has_failed;
    }
    for (size_t i = 0; i < job->shards.count; i++) {
        const HostShard *shard = &job->shards.items[i];
        Device device = {0};
        snprintf(device.name, sizeof device.name, "%s", shard->disk);
        if (access(shard->root, F_OK) == 0) add_root(overview, shard->root);
        OverviewDisk *disk = need_disk(overview, &device);
        ARENA_PUSH(&overview->arena, &disk->shards, (OverviewShard){job, shard});
    }
}

static int compare_disks(const void *left, const void *right) {
    return strverscmp(((const OverviewDisk *)left)->device.name,
                      ((const OverviewDisk *)right)->device.name);
}

static void sample_disks(Host *host, void *context) {
    const Overview *overview = context;
    for (size_t i = 0; i < overview->disks.count; i++)
        host_sample(host, &overview->disks.items[i].device);
}

static void look_around(Overview *overview) {
    const DiskSettings *settings = overview->settings;
    arena_reset(&overview->arena);
    memset(&overview->disks, 0, sizeof overview->disks);
    for (size_t i = 0; i < settings->directories.count; i++)
        add_root(overview,
                 directory_of_path(settings->directories.items[i], &overview->arena).root);
    if (settings->directories.count == 0) add_root(overview, overview->default_root);
    for (size_t i = 0; i < overview->host->jobs.count; i++)
        add_job(overview, &overview->host->jobs.items[i]);
    qsort(overview->disks.items, overview->disks.count, sizeof(OverviewDisk), compare_disks);
}

// A disk may be slow to answer, so the directories are looked at outside the edit. The first edit
// therefore only tells which disks there are to sample.
void overview_refresh(Overview *overview) {
    if (!overview->ledger) overview->ledger = host_ledger_create(overview->settings, true);
    for (int round = overview->host ? 1 : 0; round < 2; round++) {
        overview->host = host_ledger_edit(overview->ledger, sample_disks, overview);
        look_around(overview);
    }
    const Host *host = overview->host;
    for (size_t i = 0; i < overview->disks.count; i++)
        for (size_t known = 0; known < host->disks.count; known++)
            if (strcmp(host->disks.items[known].name, overview->disks.items[i].device.name) == 0)
                overview->disks.items[i].load = host->disks.items[known].load;
}

void overview_deinit(Overview *overview) {
    host_ledger_destroy(overview->ledger);
    arena_deinit(&overview->arena);
}

const char *overview_status(const OverviewDisk *disk) {
    return disk->has_failed                                     ? "failed"
           : disk->is_draining                                  ? "draining"
           : disk->space.free_bytes < disk->space.reserve_bytes ? "nearly full"
                                                                : "ok";
}

// overview.h: the host's disks as a command sees them, and the orders that it can give.
// It knows the directories of its own settings, and those of every job that is running.
#pragma once

#include "state/disks/directory.h"
#include "state/disks/host_ledger.h"

#include <stdatomic.h>

typedef struct OverviewShard {
    const HostJob *job;
    const HostShard *shard;
} OverviewShard;

typedef struct OverviewDisk {
    Device device;
    DiskLoad load;
    Space space; // Of its directory with the most room.
    bool has_failed, is_draining;
    LIST(Directory) directories; // None, if they are in another container.
    LIST(OverviewShard) shards;
} OverviewDisk;

// Starts with only the first two set. All that it points to lasts until the next refresh.
typedef struct Overview {
    const DiskSettings *settings;
    const char *default_root;
    HostLedger *ledger;
    const Host *host;
    Arena arena;
    LIST(OverviewDisk) disks; // By name.
} Overview;

void overview_refresh(Overview *overview);
void overview_deinit(Overview *overview);

const char *overview_status(const OverviewDisk *disk); // "ok", "draining"...

// A `disk` is a device's name or a directory. A `job` is a name or a process id. Each order waits
// until it has been carried out, or `stop` is set.
bool overview_move(Overview *overview, const char *job, const char *shard, const char *disk,
                   const atomic_bool *stop, Error *err);
bool overview_drain(Overview *overview, const char *disk, const atomic_bool *stop, Error *err);
bool overview_undrain(Overview *overview, const char *disk, Error *err);

// host.h: what the ledger says of one host: its disks' load, and each live job's shards.
//   {"calve_disks": 1, "turn",
//    "disks": [{"name", "moved", "sampled", "busy_since", "counters": [4], "averages": [8]}],
//    "jobs": [{"token", "pid", "name", "failure", "directories": [{"root", "failed", "draining"}],
//              "shards": [{"name", "root", "disk", "target", "bytes", "reads", "writes"}]}]}
// Nothing depends on it for long, since each job writes its own entry again and again.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "state/disks/load.h"

enum { HOST_BYTES_MAX = 1000 * 1000 }; // What a node of ZooKeeper's can hold.

typedef struct HostDisk {
    const char *name;
    DiskLoad load;
    int64_t moved_ms;
} HostDisk;

typedef struct HostDirectory {
    const char *root;
    bool has_failed, is_draining; // As the job has seen it.
} HostDirectory;

typedef struct HostShard {
    const char *name, *root, *disk;
    const char *target; // The disk that it is on its way to, or NULL.
    int64_t bytes;
    double read_rate, write_rate; // Bytes a second.
} HostShard;

typedef struct HostJob {
    int64_t token, pid; // The token is unique, and tells a ledger whether the job lives.
    const char *name;
    const char *failure; // Of its last move, or NULL.
    LIST(HostDirectory) directories;
    LIST(HostShard) shards;
    bool is_guest; // From another ledger, and not written to this one.
} HostJob;

// Starts zeroed.
typedef struct Host {
    Arena arena;
    uint64_t turn;
    LIST(HostDisk) disks;
    LIST(HostJob) jobs;
} Host;

void host_deinit(Host *host);

// Fills an empty host. A ledger that is empty or torn leaves it so. Fails on a later version, and
// on text that never was a ledger, neither of which may be overwritten.
bool host_parse(Host *host, Bytes text, Error *err);
bool host_print(const Host *host, Buffer *out, Error *err); // Fails past HOST_BYTES_MAX.

HostDisk *host_disk(Host *host, const char *name); // Adds it if it is missing.
HostJob *host_find_job(const Host *host, int64_t token);
void host_remove_job(Host *host, int64_t token);

// Adds a sample of the device's load, if the kernel has one.
const HostDisk *host_sample(Host *host, const Device *device);
// Takes over what another ledger knows of a disk, where that is newer.
void host_take_disk(Host *host, const HostDisk *other);

// device.h: the physical disk under a path, and what the kernel has counted of its work.
#pragma once

#include "base/base.h"

typedef enum DeviceKind { DEVICE_OTHER, DEVICE_SSD, DEVICE_HDD } DeviceKind;

typedef struct Device {
    // The kernel's, such as "nvme0n1". With no block device, as on tmpfs or NFS, the file system's
    // type and number: "tmpfs-0:45".
    char name[48];
    DeviceKind kind;
} Device;

// Partitions, and volumes that lie on one disk, give that disk. A volume over several, such as a
// RAID, is a disk of its own. `kernel` is the folder that holds "sys" and "proc": "" but in tests.
Device device_of_number(const char *kernel, uint64_t number);
const char *device_kind_name(DeviceKind kind);

// Since the machine started.
typedef struct DeviceCounters {
    uint64_t requests, bytes;
    uint64_t busy_ms;    // While any request was under way.
    uint64_t waiting_ms; // The sum over all requests.
} DeviceCounters;

bool device_read_counters(const char *kernel, const Device *device, DeviceCounters *counters);

uint64_t device_bytes_read_by_thread(void); // From any disk, so not from the page cache.

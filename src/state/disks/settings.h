// settings.h: the keys that say where state goes. docs/disks.md lists them.
#pragma once

#include "base/options.h"
#include "state/disks/policy.h"

#define DISK_SETTINGS_PREFIX "state.disks." // Flink has no such keys, so none is ignored.
#define SETTING_DIRECTORIES "state.backend.rocksdb.localdir"

typedef struct DiskSettings {
    LIST(const char *) directories; // Absolute paths.
    LIST(double) weights;           // For each of them, or none to go by the kind of disk.
    const Policy *policy;
    bool rebalances;
    int64_t patience_ms, move_rate_bytes;
    int64_t reserve_bytes; // With less than this free, a disk is nearly full. -1 to go by its size.
    const char *ledger;
    const char *zookeeper, *host; // May be NULL.
} DiskSettings;

bool disk_settings_read(OptionReader *reader, DiskSettings *settings, Error *err);
// What depends on several keys, and so can be checked only when all are set.
bool disk_settings_check(const DiskSettings *settings, Error *err);

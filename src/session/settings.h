// settings.h: what SET, RESET and -D control. docs/settings.md lists the keys.
#pragma once

#include "base/marker.h"
#include "runtime/job.h"
#include "session/restart.h"
#include "sql/stream/plan_stream.h"
#include "state/disks/settings.h"
#include "storage/settings.h"

enum { WORKERS_MAX = 256 };

#define SETTING_JOB_NAME "pipeline.name"
#define SETTING_RUNTIME_MODE "execution.runtime-mode"
#define SETTING_CDC_REPLAYS "table.exec.source.cdc-events-duplicate"
#define SETTING_DEAD_LETTER "dead-letter.table"
#define SETTING_SAVEPOINT_FOLDER "execution.checkpointing.savepoint-dir"
#define SETTING_WAP_ID "wap.id"
#define SETTING_WAP_BRANCH "wap.branch"

typedef enum RuntimeMode { RUNTIME_STREAMING, RUNTIME_BATCH, RUNTIME_AUTOMATIC } RuntimeMode;

// Text that is not set is NULL. A copy keeps its meaning after later changes, but for `values`.
typedef struct Settings {
    Properties values; // As they were written.
    RuntimeMode runtime_mode;
    int64_t commit_interval_ms, idle_timeout_ms;
    const char *checkpoint_folder; // A local path, or a remote URL.
    SavepointSettings savepoint;
    const char *savepoint_folder; // As it was written.
    const char *spill_folder;
    int64_t parallelism; // 0 if not set.
    const char *job_name;
    bool dml_sync, cdc_replays;
    int64_t state_ttl_ms; // Or 0.
    Materializing materializing;
    const struct TimeZone *time_zone;
    NotNullEnforcer not_null_enforcer;
    LengthEnforcer length_enforcer;
    ObjectName dead_letter; // Zeroed if not set.
    RollbackChoice after_rollback;
    const char *wap_id, *wap_branch;
    StateSettings state;
    DiskSettings disks;
    RestartStrategy restart;
    StorageSettings storage;
    Properties upkeep; // Those of `values` that are about the upkeep of tables.
} Settings;

// A change that fails leaves `settings` fit only to be reset. Strings are borrowed.
void settings_init(Settings *settings, Arena *arena);
bool settings_set(Settings *settings, Property setting, Arena *arena, Error *err);
void settings_apply_to_storage(const Settings *settings); // Which serves the whole process.
bool settings_reset(Settings *settings, const char *key, Arena *arena, Error *err); // NULL: all.

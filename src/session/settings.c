#include "session/settings.h"

#include "base/limits.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "runtime/saved/savepoint.h"
#include "session/names.h"
#include "storage/storage.h"
#include "table/upkeep/settings.h"

#include <strings.h>

// Settings as the option tables fill them in, with the text that needs more work.
typedef struct RawSettings {
    Settings settings;
    const char *checkpoint_url, *time_zone, *dead_letter, *savepoint, *legacy_cast, *dialect;
} RawSettings;

#define SETTING_CACHE_SIZE "state.cache-size"
#define AT(member) offsetof(RawSettings, member)

static const char *const runtime_modes[] = {"streaming", "batch", "automatic", NULL};
static const char *const not_null_enforcers[] = {"ERROR", "DROP", NULL};
static const char *const length_enforcers[] = {"IGNORE", "TRIM_PAD", "ERROR", NULL};
static const char *const materializings[] = {"AUTO", "NONE", "FORCE", NULL};
static const char *const rollback_choices[] = {"stop", "replay", "skip", NULL};

// Where two keys share a member, Flink's newer one comes last and wins.
static const Option obeyed[] = {
    {SETTING_RUNTIME_MODE, OPTION_CHOICE, AT(settings.runtime_mode), .choices = runtime_modes},
    {"execution.checkpointing.interval", OPTION_DURATION, AT(settings.commit_interval_ms), "60 s",
     .min = "10 ms", .max = "365 d"},
    {"state.checkpoints.dir", OPTION_TEXT, AT(checkpoint_url)},
    {"execution.checkpointing.dir", OPTION_TEXT, AT(checkpoint_url)},
    {"io.tmp.dirs", OPTION_TEXT, AT(settings.spill_folder), "/var/tmp"},
    {"state.shards", OPTION_INTEGER, AT(settings.state.shard_count), .min = "1", .max = "128"},
    {SETTING_CACHE_SIZE, OPTION_SIZE, AT(settings.state.cache_bytes)},
    {"execution.close-windows-at-end", OPTION_BOOLEAN, AT(settings.state.closes_at_end), "true"},
    {"parallelism.default", OPTION_INTEGER, AT(settings.parallelism), .min = "1"},
    {SETTING_JOB_NAME, OPTION_TEXT, AT(settings.job_name)},
    {"table.exec.source.idle-timeout", OPTION_DURATION, AT(settings.idle_timeout_ms), "0"},
    {SETTING_CDC_REPLAYS, OPTION_BOOLEAN, AT(settings.cdc_replays)},
    {"table.exec.state.ttl", OPTION_DURATION, AT(settings.state_ttl_ms), "0", .max = "36500 d"},
    {"table.exec.sink.upsert-materialize", OPTION_CHOICE, AT(settings.materializing),
     .choices = materializings},
    {"table.dml-sync", OPTION_BOOLEAN, AT(settings.dml_sync)},
    {"table.local-time-zone", OPTION_TEXT, AT(time_zone), "default"},
    {"table.exec.sink.not-null-enforcer", OPTION_CHOICE, AT(settings.not_null_enforcer),
     .choices = not_null_enforcers},
    {"table.exec.sink.type-length-enforcer", OPTION_CHOICE, AT(settings.length_enforcer),
     .choices = length_enforcers},
    {SETTING_DEAD_LETTER, OPTION_TEXT, AT(dead_letter)},
    {"recovery.after-rollback", OPTION_CHOICE, AT(settings.after_rollback),
     .choices = rollback_choices},
    {"spark." SETTING_WAP_ID, OPTION_TEXT, AT(settings.wap_id)},
    {"spark." SETTING_WAP_BRANCH, OPTION_TEXT, AT(settings.wap_branch)},
    {SETTING_WAP_ID, OPTION_TEXT, AT(settings.wap_id)},
    {SETTING_WAP_BRANCH, OPTION_TEXT, AT(settings.wap_branch)},
    {"execution.savepoint.path", OPTION_TEXT, AT(savepoint)},
    {SETTING_SAVEPOINT, OPTION_TEXT, AT(savepoint)},
    {SETTING_DESPITE_TABLES, OPTION_BOOLEAN, AT(settings.savepoint.despite_tables)},
    {"state.savepoints.dir", OPTION_TEXT, AT(settings.savepoint_folder)},
    {SETTING_SAVEPOINT_FOLDER, OPTION_TEXT, AT(settings.savepoint_folder)},
    {"table.exec.legacy-cast-behaviour", OPTION_TEXT, AT(legacy_cast), "DISABLED"},
    {"table.sql-dialect", OPTION_TEXT, AT(dialect), "default"},
    {0},
};

static const char *const ignored[] = {
    "table.exec.sink.keyed-shuffle",
    "table.exec.sink.rowtime-inserter",
    "table.exec.async-*",
    "table.exec.deduplicate.*",
    "table.exec.emit.*",
    "table.exec.hive.*",
    "table.exec.iceberg.*",
    "table.exec.mini-batch.*",
    "table.exec.operator-fusion-codegen.*",
    "table.exec.rank.*",
    "table.exec.resource.*",
    "table.exec.sort.*",
    "table.exec.spill-compression.*",
    "table.exec.uid.*",
    "table.dynamic-table-options.enabled",
    "table.display.*",
    "table.generated-code.*",
    "table.optimizer.*",
    "table.plan.*",
    "sql-client.execution.result-mode",
    "sql-client.*",
    "pipeline.auto-watermark-interval",
    "pipeline.*",
    "execution.attached",
    "execution.batch*",
    "execution.buffer-timeout*",
    "execution.checkpointing.*",
    "execution.savepoint*",
    "execution.state-recovery.*",
    "execution.target",
    "state.*",
    "akka.*",
    "classloader.*",
    "cluster.*",
    "env.*",
    "heartbeat.*",
    "high-availability*",
    "historyserver.*",
    "jobmanager.*",
    "kubernetes.*",
    "metrics.*",
    "pekko.*",
    "resourcemanager.*",
    "rest.*",
    "slot*",
    "taskmanager.*",
    "web.*",
    "yarn.*",
};

// Runs before the ignored patterns, which would swallow 'execution.checkpointing.intervall'.
static bool check_spelling(const OptionReader *reader, const char *key, Error *err) {
    enum { EDITS_MAX = 2 };
    Suggestion nearest = {.word = key};
    for (size_t i = 0; i < reader->known_keys.count; i++)
        suggestion_offer(&nearest, reader->known_keys.items[i]);
    if (!nearest.best || nearest.distance > EDITS_MAX || strcmp(nearest.best, key) == 0)
        return true;

    error_set(err, ERR_SQL, "unknown option '%s' for SET", key);
    return error_hint(err, "Did you mean '%s'?", nearest.best);
}

static bool take_ignored(OptionReader *reader, Error *err) {
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
        const Option table[] = {{ignored[i], OPTION_IGNORED}, {0}};
        if (!options_read(reader, "", table, NULL, err)) return false;
    }
    return true;
}

static bool check_refused(const RawSettings *raw, Error *err) {
    if (strcasecmp(raw->legacy_cast, "DISABLED") != 0)
        return error_set(err, ERR_UNSUPPORTED,
                         "'table.exec.legacy-cast-behaviour' can only be 'DISABLED'");
    if (strcasecmp(raw->dialect, "default") != 0)
        return error_set(err, ERR_UNSUPPORTED, "'table.sql-dialect' can only be 'default'");
    return true;
}

// An empty one most likely comes from a variable that was not set, and must not mean main.
static bool check_name(const char *key, const char *name, Error *err) {
    return !name || (name[0] && utf8_is_valid(bytes_of(name))) ||
           error_set(err, ERR_SQL, "'%s' must be a name", key);
}

// Gives a local path or a remote URL. A key that is not set, or is empty, gives NULL.
static bool resolve_place(const char *text, Arena *arena, const char **place, Error *err) {
    if (!text || !text[0]) return true;
    const char *url = storage_url(text, arena, err);
    if (url) *place = storage_is_remote(url) ? url : storage_local_path(url, err);
    return *place;
}

static bool resolve(RawSettings *raw, Arena *arena, Error *err) {
    Settings *settings = &raw->settings;
    if (settings->job_name && !settings->job_name[0])
        return error_set(err, ERR_SQL, "'" SETTING_JOB_NAME "' cannot be empty");
    if (!check_name(SETTING_WAP_ID, settings->wap_id, err) ||
        !check_name(SETTING_WAP_BRANCH, settings->wap_branch, err))
        return false;

    if (settings->state.shard_count & (settings->state.shard_count - 1))
        return error_set(err, ERR_SQL, "'state.shards' must be a power of two");
    if (!properties_find(&settings->values, SETTING_CACHE_SIZE)) settings->state.cache_bytes = -1;

    settings->time_zone = strcasecmp(raw->time_zone, "default") == 0
                              ? time_zone_system()
                              : time_zone_find(bytes_of(raw->time_zone), err);
    if (!settings->time_zone) return false;

    if (!resolve_place(raw->checkpoint_url, arena, &settings->checkpoint_folder, err)) return false;
    if (!resolve_place(raw->savepoint, arena, &settings->savepoint.url, err))
        return error_hint(err, "Name a savepoint of calve's. One of Flink's cannot be used.");

    if (!raw->dead_letter || !raw->dead_letter[0]) return true;
    if (!table_name_parse(raw->dead_letter, arena, &settings->dead_letter, err)) return false;
    settings->dead_letter.span = properties_find(&settings->values, SETTING_DEAD_LETTER)->span;
    return true;
}

static bool read_obeyed(OptionReader *reader, RawSettings *raw, Error *err) {
    return options_read(reader, "", obeyed, raw, err) &&
           disk_settings_read(reader, &raw->settings.disks, err) &&
           restart_strategy_read(reader, &raw->settings.restart, err) &&
           storage_settings_read(reader, &raw->settings.storage, err) &&
           upkeep_settings_take(reader, &raw->settings.upkeep, err);
}

static bool check_key(Property setting, Error *err) {
    Arena scratch = {0};
    Properties alone = {&setting, 1};
    OptionReader reader = options_start(&alone, &scratch);
    RawSettings unused = {0};
    bool ok = read_obeyed(&reader, &unused, err) && check_spelling(&reader, setting.key, err) &&
              (text_starts_with(setting.key, DISK_SETTINGS_PREFIX) || take_ignored(&reader, err)) &&
              options_finish(&reader, "SET", err);
    arena_deinit(&scratch);
    return ok;
}

static bool read_values(Settings *settings, Arena *arena, Error *err) {
    RawSettings raw = {.settings.values = settings->values};
    OptionReader reader = options_start(&settings->values, arena);
    bool ok =
        read_obeyed(&reader, &raw, err) && check_refused(&raw, err) && resolve(&raw, arena, err);
    if (ok) *settings = raw.settings;
    return ok;
}

void settings_init(Settings *settings, Arena *arena) {
    *settings = (Settings){0};
    Error err;
    bool ok = read_values(settings, arena, &err);
    ASSERT(ok);
}

bool settings_set(Settings *settings, Property setting, Arena *arena, Error *err) {
    properties_put(&settings->values, setting, arena);
    if (settings->values.count > OPTIONS_MAX) {
        error_set(err, ERR_SQL, "a script can set at most %d keys", OPTIONS_MAX);
        return error_at(err, setting.span);
    }
    return (check_key(setting, err) && read_values(settings, arena, err)) ||
           error_at(err, setting.span);
}

void settings_apply_to_storage(const Settings *settings) {
    storage_settings_apply(&settings->storage, settings->spill_folder);
}

bool settings_reset(Settings *settings, const char *key, Arena *arena, Error *err) {
    if (key) {
        properties_remove(&settings->values, key);
    } else {
        settings->values.count = 0;
    }
    return read_values(settings, arena, err);
}

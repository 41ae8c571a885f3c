#include "state/disks/settings.h"

#include "base/number.h"
#include "base/text.h"
#include "storage/storage.h"

#include <strings.h>

#define SETTING_POLICY "state.disks.policy"
#define SETTING_WEIGHTS "state.disks.weights"
#define SETTING_RESERVE "state.disks.reserve"
#define SETTING_LEDGER "state.disks.ledger"
#define SETTING_HOST "state.disks.host"

enum { DIRECTORIES_MAX = 256, WEIGHT_MAX = 1000000 };

typedef struct RawSettings {
    DiskSettings settings;
    const char *directories, *policy, *weights;
} RawSettings;

#define AT(member) offsetof(RawSettings, member)

static const Option disk_options[] = {
    {SETTING_DIRECTORIES, OPTION_TEXT, AT(directories), ""},
    {SETTING_POLICY, OPTION_TEXT, AT(policy), "balanced"},
    {SETTING_WEIGHTS, OPTION_TEXT, AT(weights), ""},
    {SETTING_RESERVE, OPTION_SIZE, AT(settings.reserve_bytes)},
    {"state.disks.rebalance", OPTION_BOOLEAN, AT(settings.rebalances), "true"},
    {"state.disks.rebalance-after", OPTION_DURATION, AT(settings.patience_ms), "30 s"},
    {"state.disks.move-rate", OPTION_SIZE, AT(settings.move_rate_bytes), "64MiB", .min = "64KiB"},
    {SETTING_LEDGER, OPTION_TEXT, AT(settings.ledger), "/dev/shm/calve-disks"},
    {"state.disks.zookeeper", OPTION_TEXT, AT(settings.zookeeper)},
    {SETTING_HOST, OPTION_TEXT, AT(settings.host)},
    {0},
};

static char *trim(char *text) {
    text += strspn(text, " \t\r\n");
    for (size_t length = strlen(text); length > 0 && strchr(" \t\r\n", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static bool add_directory(DiskSettings *settings, const char *text, Arena *arena, Error *err) {
    if (!text[0]) return true;
    const char *url = storage_url(text, arena, err);
    const char *path = url ? storage_local_path(url, err) : NULL;
    if (!path) return error_set(err, ERR_SQL, "\"%s\" is not a local directory", text);
    if (settings->directories.count == DIRECTORIES_MAX)
        return error_set(err, ERR_SQL, "state can use at most %d directories", DIRECTORIES_MAX);
    ARENA_PUSH(arena, &settings->directories, path);
    return true;
}

// As in Flink, a colon divides them too, unless it is that of a URL.
static bool read_directories(RawSettings *raw, Arena *arena, Error *err) {
    char *rest = arena_strdup(arena, raw->directories);
    for (char *part; (part = strtok_r(rest, ",", &rest));) {
        bool is_url = strstr(part, "://") || text_starts_with(trim(part), "file:");
        for (char *path; (path = strtok_r(part, is_url ? "" : ":", &part));)
            if (!add_directory(&raw->settings, trim(path), arena, err)) return false;
    }
    return true;
}

static bool read_weights(RawSettings *raw, Arena *arena, Error *err) {
    char *rest = arena_strdup(arena, raw->weights);
    for (char *part; (part = strtok_r(rest, ",", &rest));) {
        double weight;
        if (!double_parse(bytes_of(trim(part)), &weight) || !(weight > 0 && weight <= WEIGHT_MAX))
            return error_set(err, ERR_SQL,
                             "'" SETTING_WEIGHTS "' must be numbers above 0, such as '4, 4, 1'");
        ARENA_PUSH(arena, &raw->settings.weights, weight);
    }
    return true;
}

static bool read_policy(RawSettings *raw, Arena *arena, Error *err) {
    const char *names = NULL;
    for (const Policy *policy = policies; policy->name; policy++) {
        if (strcasecmp(policy->name, raw->policy) == 0) raw->settings.policy = policy;
        names = names ? arena_printf(arena, "%s, %s", names, policy->name) : policy->name;
    }
    return raw->settings.policy ||
           error_set(err, ERR_SQL, "'" SETTING_POLICY "' must be one of: %s", names);
}

bool disk_settings_read(OptionReader *reader, DiskSettings *settings, Error *err) {
    RawSettings raw = {.settings.reserve_bytes = -1};
    Arena *arena = reader->arena;
    if (!options_read(reader, "", disk_options, &raw, err) || !read_directories(&raw, arena, err) ||
        !read_weights(&raw, arena, err) || !read_policy(&raw, arena, err))
        return false;
    *settings = raw.settings;
    if (settings->zookeeper && !settings->zookeeper[0]) settings->zookeeper = NULL;
    if (!settings->ledger[0])
        return error_set(err, ERR_SQL, "'" SETTING_LEDGER "' cannot be empty");
    const char *host = settings->host;
    return !host || (host[0] && host[0] != '.' && !strchr(host, '/')) ||
           error_set(err, ERR_SQL, "'" SETTING_HOST "' must be a name, with no '/'");
}

bool disk_settings_check(const DiskSettings *settings, Error *err) {
    if (settings->host && !settings->zookeeper)
        return error_set(err, ERR_SQL, "'" SETTING_HOST "' needs 'state.disks.zookeeper'");
    if (settings->weights.count == 0) return true;
    if (!settings->policy->is_weighted)
        return error_set(err, ERR_SQL,
                         "'" SETTING_WEIGHTS "' needs '" SETTING_POLICY "' = 'weighted'");
    return settings->weights.count == settings->directories.count ||
           error_set(err, ERR_SQL, "there are %zu weights for the %zu directories of '%s'",
                     settings->weights.count, settings->directories.count, SETTING_DIRECTORIES);
}

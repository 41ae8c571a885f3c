#include "connector/scan/read_hints.h"

#include "base/options.h"
#include "base/text.h"
#include "base/time_text.h"
#include "connector/scan/stream/history.h"
#include "iceberg/json.h"

#include <inttypes.h>
#include <strings.h>

typedef struct ReadHints {
    int64_t snapshot_id, as_of_ms;
    const char *ref; // Of any kind.
} ReadHints;

static const Option read_options[] = {
    {"snapshot-id", OPTION_INTEGER, offsetof(ReadHints, snapshot_id)},
    {"as-of-timestamp", OPTION_INTEGER, offsetof(ReadHints, as_of_ms)},
    {"branch", OPTION_TEXT, offsetof(ReadHints, ref)},
    {"tag", OPTION_TEXT, offsetof(ReadHints, ref)},
    {"ref", OPTION_TEXT, offsetof(ReadHints, ref)},
    {"split-*", OPTION_IGNORED},
    {"case-sensitive", OPTION_IGNORED},
    {"include-column-stats", OPTION_IGNORED},
    {"scan.watermark.*", OPTION_IGNORED},
    {0},
};

static const char *const version_keys[] = {"snapshot-id", "as-of-timestamp", "branch", "tag",
                                           "ref"};

bool read_hints_check_no_version(const Properties *hints, const char *table, Error *err) {
    for (size_t i = 0; i < COUNT_OF(version_keys); i++) {
        const Property *hint = properties_find(hints, version_keys[i]);
        if (!hint) continue;
        error_set(err, ERR_SQL, "only an Iceberg table has earlier versions, and %s is not one",
                  table);
        return error_at(err, hint->span);
    }
    return true;
}

static bool find_by_id(const TableMetadata *table, int64_t id, TableVersion *version, Error *err) {
    version->snapshot = table ? metadata_snapshot(table, id) : NULL;
    return version->snapshot || history_report_missing(id, err);
}

static ShortText time_text(int64_t ms) {
    char text[TIME_TEXT_MAX];
    ShortText result;
    int64_t clamped = MAX(MIN(ms, INT64_MAX / 1000), INT64_MIN / 1000);
    snprintf(result.text, sizeof result.text, "%.*s",
             (int)timestamp_print(clamped * 1000, 3, ' ', text), text);
    return result;
}

// By the log and not by the snapshots' own times, which say nothing of rollbacks and branches.
static bool find_by_time(const TableMetadata *table, int64_t as_of_ms, TableVersion *version,
                         Error *err) {
    const json_t *log = json_object_get(table->json, "snapshot-log");
    for (size_t i = json_array_size(log); i-- > 0;) {
        const json_t *entry = json_array_get(log, i);
        if (member_integer(entry, "timestamp-ms", INT64_MAX) <= as_of_ms)
            return find_by_id(table, member_integer(entry, "snapshot-id", SNAPSHOT_NONE), version,
                              err);
    }
    error_set(err, ERR_NOT_FOUND, "the table has no snapshot as old as %s UTC",
              time_text(as_of_ms).text);
    return json_array_size(log) > 0 &&
           error_detail(err, "Its history starts at %s UTC.",
                        time_text(member_integer(json_array_get(log, 0), "timestamp-ms", 0)).text);
}

// `kind` is "branch", "tag" or "ref".
static bool find_by_name(const TableMetadata *table, const char *kind, const char *name,
                         TableVersion *version, Error *err) {
    const char *type =
        strcmp(name, MAIN_BRANCH) == 0 ? "branch" : member_text(metadata_ref(table, name), "type");
    bool any_kind = strcmp(kind, "ref") == 0;
    int64_t id;
    if (!type && any_kind && integer_from_text(name, &id))
        return find_by_id(table, id, version, err);
    if (!type) {
        Suggestion nearest = {.word = name};
        const char *key;
        const json_t *ref;
        json_object_foreach(json_object_get(table->json, "refs"), key, ref)
            suggestion_offer(&nearest, key);
        error_set(err, ERR_NOT_FOUND, "the table has no %s \"%s\"",
                  any_kind ? "branch or tag" : kind, name);
        return nearest.best && error_hint(err, "Did you mean \"%s\"?", nearest.best);
    }
    if (!any_kind && strcasecmp(type, kind) != 0)
        return error_set(err, ERR_SQL, "\"%s\" is a %s, and not a %s", name, type, kind);

    version->is_past = strcasecmp(type, "branch") != 0;
    version->branch = version->is_past ? NULL : name;
    id = metadata_head(table, name);
    version->snapshot = metadata_snapshot(table, id);
    return id == SNAPSHOT_NONE || version->snapshot ||
           error_set(err, ERR_INPUT, "\"%s\" lacks snapshot %" PRId64 ", which its %s \"%s\" names",
                     table->file, id, type, name);
}

static bool find_version_hint(const Properties *hints, const Property **found, Error *err) {
    *found = NULL;
    for (size_t i = 0; i < COUNT_OF(version_keys); i++) {
        const Property *hint = properties_find(hints, version_keys[i]);
        if (hint && *found) {
            error_set(err, ERR_SQL,
                      "a table can be read in only one version, and this asks for two");
            return error_at(err, hint->span);
        }
        if (hint) *found = hint;
    }
    return true;
}

// Of the versions, only a branch has changes to follow.
static bool follow_branch(const Property *hint, const ReadHints *read, StreamOptions *stream,
                          Error *err) {
    if (!stream || !hint) return true;
    stream->branch = read->ref;
    if (strcmp(hint->key, "branch") == 0) return true;
    error_set(err, ERR_SQL,
              "a query reads one version of a table or its changes, and this asks for both");
    error_hint(err,
               "Name a start with 'start-snapshot-id' or 'start-tag', and a branch with 'branch'.");
    return error_at(err, hint->span);
}

static bool check_no_watermark(const Properties *hints, Error *err) {
    const Property *hint = properties_find(hints, "watermark-column");
    if (!hint) return true;
    error_set(err, ERR_UNSUPPORTED, "calve takes no watermarks from 'watermark-column'");
    error_hint(err, "Leave it out. Files are read in the order of their snapshots.");
    return error_at(err, hint->span);
}

bool read_hints_resolve(const Properties *hints, const TableShape *shape,
                        const TableMetadata *table, bool rehearsal, Arena *arena,
                        TableVersion *version, Error *err) {
    OptionReader options = options_start(hints, arena);
    ReadHints read = {0};
    const Property *hint;
    StreamOptions *stream;
    if (!check_no_watermark(hints, err) || !stream_options_read(&options, shape, &stream, err) ||
        !options_read(&options, "", read_options, &read, err) ||
        !options_finish(&options, "a query of an Iceberg table", err) ||
        !find_version_hint(hints, &hint, err) || !follow_branch(hint, &read, stream, err))
        return false;

    *version = (TableVersion){.is_past = hint, .stream = stream};
    if (hint && strcmp(hint->key, "snapshot-id") == 0)
        return find_by_id(table, read.snapshot_id, version, err) || error_at(err, hint->span);
    if (!table) return true;
    if (!hint) return find_by_name(table, "branch", MAIN_BRANCH, version, err);
    return (read.ref ? find_by_name(table, hint->key, read.ref, version, err)
                     : find_by_time(table, read.as_of_ms, version, err)) ||
           (rehearsal && err->kind == ERR_NOT_FOUND) || error_at(err, hint->span);
}

#include "connector/jdbc/options.h"

#include "base/log.h"
#include "base/text.h"
#include "connector/jdbc/values.h"

#include <ctype.h>

#define URL_PREFIX "jdbc:postgresql:"

enum { CACHE_NONE, CACHE_PARTIAL };

typedef struct Given {
    JdbcOptions options;
    const char *url, *user, *password, *driver;
    int64_t connect_ms, old_rows_max, old_ttl_ms;
    int cache;
} Given;

#define AT(member) offsetof(Given, member)

static const char *const cache_kinds[] = {"NONE", "PARTIAL", NULL};
static const char *const filter_policies[] = {"always", "never", NULL};

static const Option jdbc_options[] = {
    {"url", OPTION_TEXT, AT(url), .required = true},
    {"table-name", OPTION_TEXT, AT(options.table), .required = true},
    {"username", OPTION_TEXT, AT(user)},
    {"password", OPTION_TEXT, AT(password)},
    {"driver", OPTION_TEXT, AT(driver)},
    {"connection.max-retry-timeout", OPTION_DURATION, AT(connect_ms), .min = "1 s", .max = "1 d"},

    {"scan.partition.column", OPTION_TEXT, AT(options.partitions.column)},
    {"scan.partition.num", OPTION_INTEGER, AT(options.partitions.count), .min = "1",
     .max = "100000"},
    {"scan.partition.lower-bound", OPTION_INTEGER, AT(options.partitions.lower)},
    {"scan.partition.upper-bound", OPTION_INTEGER, AT(options.partitions.upper)},
    {"scan.fetch-size", OPTION_INTEGER, AT(options.fetch_rows), .min = "0"},
    {"filter.handling.policy", OPTION_CHOICE, AT(options.filters), .choices = filter_policies},
    {"scan.auto-commit", OPTION_IGNORED},
    {"scan.parallelism", OPTION_IGNORED},

    {"lookup.cache", OPTION_CHOICE, AT(cache), .choices = cache_kinds},
    {"lookup.partial-cache.max-rows", OPTION_INTEGER, AT(options.cache.rows_max), .min = "1"},
    {"lookup.partial-cache.expire-after-write", OPTION_DURATION, AT(options.cache.after_write_ms),
     .min = "1 ms"},
    {"lookup.partial-cache.expire-after-access", OPTION_DURATION, AT(options.cache.after_access_ms),
     .min = "1 ms"},
    {"lookup.partial-cache.cache-missing-key", OPTION_BOOLEAN, AT(options.cache.keeps_misses),
     .fallback = "true"},
    {"lookup.partial-cache.caching-missing-key", OPTION_BOOLEAN, AT(options.cache.keeps_misses)},
    {"lookup.cache.caching-missing-key", OPTION_BOOLEAN, AT(options.cache.keeps_misses)},
    {"lookup.cache.max-rows", OPTION_INTEGER, AT(old_rows_max)},
    {"lookup.cache.ttl", OPTION_DURATION, AT(old_ttl_ms), .fallback = "10 s"},
    {"lookup.max-retries", OPTION_INTEGER, AT(options.lookup_retries), .fallback = "3", .min = "0"},

    {"sink.buffer-flush.max-rows", OPTION_INTEGER, AT(options.flush_rows), .min = "0"},
    {"sink.buffer-flush.interval", OPTION_IGNORED},
    {"sink.max-retries", OPTION_INTEGER, AT(options.sink_retries), .fallback = "3", .min = "0"},
    {"sink.parallelism", OPTION_IGNORED},
    {0},
};

// Only the word after "jdbc:" is repeated, since the rest may hold a password.
static bool check_url(const char *url, Error *err) {
    if (text_starts_with(url, URL_PREFIX)) return true;
    int length = 0;
    while (text_starts_with(url, "jdbc:") && isalnum((unsigned char)url[5 + length]))
        length++;
    if (length == 0 || url[5 + length] != ':')
        return error_set(err, ERR_SQL, "the 'url' must start with " URL_PREFIX);
    error_set(err, ERR_UNSUPPORTED, "the jdbc connector reaches PostgreSQL, and not %.*s", length,
              url + 5);
    return error_hint(err, "Bring that database's changes in through Debezium or Canal.");
}

static bool read_target(Given *given, Arena *arena, Error *err) {
    Properties login = {0};
    // A query may be silent for any time, so it is TCP that notices a server which is gone.
    static const Property keepalives[] = {
        {"keepalives_idle", "30"}, {"keepalives_interval", "10"}, {"keepalives_count", "3"}};
    properties_put(&login, (Property){"socketTimeout", "0"}, arena);
    if (given->user) properties_put(&login, (Property){"user", given->user}, arena);
    if (given->password) properties_put(&login, (Property){"password", given->password}, arena);
    if (given->connect_ms) {
        const char *seconds = arena_printf(arena, "%d", (int)(given->connect_ms / 1000));
        properties_put(&login, (Property){"connectTimeout", seconds}, arena);
    }
    if (!check_url(given->url, err)) return false;
    const char *rest = given->url + strlen(URL_PREFIX);
    if (memchr(rest, '@', strcspn(rest, "?"))) {
        error_set(err, ERR_SQL, "the 'url' cannot have a login before the host");
        return error_hint(err, "Use 'username' and 'password'.");
    }
    PostgresTarget *target = &given->options.target;
    if (!postgres_uri_parse(rest, &login, arena, target, err)) return false;
    for (size_t i = 0; i < COUNT_OF(keepalives); i++)
        properties_put(&target->keywords, keepalives[i], arena);
    return true;
}

static bool check_partitions(const OptionReader *reader, const ScanPartitions *partitions,
                             Error *err) {
    int present = 0;
    const char *last = NULL;
    for (const Option *option = jdbc_options; option->key; option++) {
        if (!text_starts_with(option->key, "scan.partition.") ||
            !properties_find(reader->properties, option->key))
            continue;
        present++;
        last = option->key;
    }
    if (present == 0 || (present == 4 && partitions->lower <= partitions->upper)) return true;
    error_set(err, ERR_SQL, "%s",
              present == 4 ? "'scan.partition.lower-bound' is above the upper bound"
                           : "a partitioned scan needs 'scan.partition.column', '.num', "
                             "'.lower-bound' and '.upper-bound'");
    return options_blame(reader, last, err);
}

static bool settle_cache(const OptionReader *reader, Given *given, Error *err) {
    CacheOptions *cache = &given->options.cache;
    cache->is_on = given->cache == CACHE_PARTIAL;
    if (!cache->is_on && given->old_rows_max > 0 && given->old_ttl_ms > 0)
        *cache = (CacheOptions){true, cache->keeps_misses, given->old_rows_max, given->old_ttl_ms};
    bool has_limit = cache->rows_max || cache->after_write_ms || cache->after_access_ms;
    if (!cache->is_on && has_limit)
        log_note_once("'lookup.partial-cache' has no effect without 'lookup.cache' = 'PARTIAL'");
    if (!cache->is_on || has_limit) return true;
    error_set(err, ERR_SQL,
              "a PARTIAL cache needs 'lookup.partial-cache.max-rows', "
              "'.expire-after-write' or '.expire-after-access'");
    return options_blame(reader, "lookup.cache", err);
}

const JdbcOptions *jdbc_options_read(const ConnectorRequest *request, Error *err) {
    OptionReader reader = options_start(request->options, request->arena);
    Given *given = ARENA_NEW(request->arena, Given);
    if (!options_read(&reader, "", jdbc_options, given, err) ||
        !options_finish(&reader, "the jdbc connector", err) ||
        !(read_target(given, request->arena, err) || options_blame(&reader, "url", err)) ||
        !check_partitions(&reader, &given->options.partitions, err) ||
        !settle_cache(&reader, given, err))
        return NULL;
    if (given->driver && strcmp(given->driver, "org.postgresql.Driver") != 0) {
        error_set(err, ERR_UNSUPPORTED, "the only 'driver' is org.postgresql.Driver");
        options_blame(&reader, "driver", err);
        return NULL;
    }
    for (size_t i = 0; i < request->schema->field_count; i++) {
        const Field *column = &request->schema->fields[i];
        if (postgres_type_name(column->type)) continue;
        error_set(err, ERR_UNSUPPORTED, "the jdbc connector cannot carry \"%s\", which is %s",
                  column->name, type_sql(column->type, request->arena));
        error_hint(err, "Declare it as a STRING, to get PostgreSQL's own text.");
        return NULL;
    }
    return &given->options;
}

const Connector jdbc_connector = {
    .name = "jdbc",
    .create_source = jdbc_source_create,
    .create_sink = jdbc_sink_create,
    .takes = SINK_UPSERTS,
    .create_lookup = jdbc_lookup_create,
};

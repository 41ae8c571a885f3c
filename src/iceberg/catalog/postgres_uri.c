#include "iceberg/catalog/postgres_uri.h"

#include "base/log.h"
#include "base/options.h"
#include "base/text.h"

#include <curl/curl.h>
#include <libpq-fe.h>
#include <strings.h>

enum { SILENCE_SECONDS = 60, SILENCE_SECONDS_MAX = 24 * 60 * 60 };

// Those with no keyword tune only the Java driver, or are read by postgres_uri_parse itself.
static const struct {
    const char *name, *keyword;
    bool is_ignored;
} parameters[] = {
    {"user", "user"},
    {"password", "password"},
    {"sslmode", "sslmode"},
    {"sslrootcert", "sslrootcert"},
    {"sslcert", "sslcert"},
    {"sslkey", "sslkey"},
    {"sslpassword", "sslpassword"},
    {"gssEncMode", "gssencmode"},
    {"kerberosServerName", "krbsrvname"},
    {"channelBinding", "channel_binding"},
    {"ApplicationName", "application_name"},
    {"connectTimeout", "connect_timeout"},
    {"loginTimeout", "connect_timeout"},
    {"options", "options"},
    {"ssl"},
    {"currentSchema"},
    {"socketTimeout"},
    {"targetServerType"},
    {"tcpKeepAlive", .is_ignored = true},
    {"prepareThreshold", .is_ignored = true},
    {"preferQueryMode", .is_ignored = true},
    {"reWriteBatchedInserts", .is_ignored = true},
    {"defaultRowFetchSize", .is_ignored = true},
    {"stringtype", .is_ignored = true},
    {"loadBalanceHosts", .is_ignored = true},
};

// As Java reads a form: '+' is a space.
static const char *decode(Bytes text, Arena *arena) {
    char *spaced = arena_text(arena, text);
    for (char *plus; (plus = strchr(spaced, '+'));)
        *plus = ' ';
    char *plain = curl_easy_unescape(NULL, spaced, 0, NULL);
    ASSERT(plain);
    const char *copy = arena_strdup(arena, plain);
    curl_free(plain);
    return copy;
}

static void read_query(const char *query, Arena *arena, Properties *given) {
    while (*query++) {
        size_t length = strcspn(query, "&"), name_length = strcspn(query, "=&");
        size_t skipped = MIN(name_length + 1, length);
        Property parameter = {arena_text(arena, (Bytes){query, name_length}),
                              decode((Bytes){query + skipped, length - skipped}, arena)};
        if (length > 0) properties_put(given, parameter, arena);
        query += length;
    }
}

static bool translate(Property given, Arena *arena, Properties *keywords, Error *err) {
    Suggestion nearest = {.word = given.key};
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        suggestion_offer(&nearest, parameters[i].name);
        if (strcmp(given.key, parameters[i].name) != 0) continue;
        if (parameters[i].is_ignored) log_note_once("'%s' has no effect in calve", given.key);
        if (parameters[i].keyword)
            properties_put(keywords, (Property){parameters[i].keyword, given.value}, arena);
        return true;
    }
    // A password with a bare '&' in it ends in what looks like a name.
    if (!given.value[0]) {
        error_set(err, ERR_SQL, "a PostgreSQL parameter has no value");
        return error_hint(err, "In a JDBC URL, write a '&' inside a value as %%26.");
    }
    error_set(err, ERR_UNSUPPORTED, "calve does not know the PostgreSQL parameter '%s'", given.key);
    return nearest.best && error_hint(err, "Did you mean '%s'?", nearest.best);
}

static bool read_place(Bytes place, Arena *arena, PostgresTarget *target, Error *err) {
    const char *text = arena_text(arena, place);
    if (strchr(text, '@')) {
        error_set(err, ERR_SQL, "a JDBC 'uri' cannot have a login before the host");
        return error_hint(err, "Use 'jdbc.user' and 'jdbc.password'.");
    }
    const char *host = text_starts_with(text, "//") ? "" : "//localhost/";
    target->url = arena_printf(arena, "postgresql:%s%s", host, strcmp(text, "/") ? text : "");

    PQconninfoOption *parsed = PQconninfoParse(target->url, NULL);
    bool ok = parsed && !strpbrk(text, ";=");
    PQconninfoFree(parsed);
    return ok || error_set(err, ERR_SQL,
                           "the URL must have the form jdbc:postgresql://HOST:PORT/DATABASE");
}

// In the server's start-up options, a space ends an argument unless it is escaped.
static void add_search_path(PostgresTarget *target, Arena *arena) {
    const char *others = properties_get(&target->keywords, "options");
    Buffer options = {0};
    buffer_printf(&options, "%s -c search_path=", others ? others : "");
    for (const char *at = target->schema; *at; at++)
        buffer_printf(&options, strchr(" \t\r\n\\", *at) ? "\\%c" : "%c", *at);
    Property keyword = {"options", arena_text(arena, buffer_bytes(&options))};
    properties_put(&target->keywords, keyword, arena);
    buffer_deinit(&options);
}

static bool choose_server(const char *type, Arena *arena, Properties *keywords, Error *err) {
    static const Property types[] = {
        {"any", "any"},
        {"primary", "read-write"},
        {"master", "read-write"},
        {"secondary", "read-only"},
        {"preferSecondary", "prefer-standby"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(type, types[i].key) != 0) continue;
        properties_put(keywords, (Property){"target_session_attrs", types[i].value}, arena);
        return true;
    }
    return error_set(err, ERR_UNSUPPORTED,
                     "'targetServerType' must be any, primary, secondary or preferSecondary");
}

bool postgres_uri_parse(const char *uri, const Properties *properties, Arena *arena,
                        PostgresTarget *target, Error *err) {
    static const Property defaults[] = {
        {"connect_timeout", "10"},
        {"client_encoding", "UTF8"},
        {"fallback_application_name", "calve"},
    };
    *target = (PostgresTarget){0};
    Properties given = {0}, *keywords = &target->keywords;
    Bytes place = {uri, strcspn(uri, "?")};
    if (!read_place(place, arena, target, err)) return false;
    properties_put_all(&given, properties, arena);
    read_query(uri + place.length, arena, &given);

    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        properties_put(keywords, defaults[i], arena);
    const char *ssl = properties_get(&given, "ssl");
    if (ssl && strcasecmp(ssl, "false") != 0)
        properties_put(keywords, (Property){"sslmode", "verify-full"}, arena);
    for (size_t i = 0; i < given.count; i++)
        if (!translate(given.items[i], arena, keywords, err)) return false;

    target->schema = properties_get(&given, "currentSchema");
    if (target->schema) add_search_path(target, arena);

    const char *timeout = properties_get(&given, "socketTimeout");
    int64_t seconds = SILENCE_SECONDS;
    if (timeout && (!integer_from_text(timeout, &seconds) || seconds < 0))
        return error_set(err, ERR_SQL, "'socketTimeout' must be a number of seconds");
    target->silence_ms = 1000 * (seconds ? MIN(seconds, SILENCE_SECONDS_MAX) : SILENCE_SECONDS_MAX);

    const char *type = properties_get(&given, "targetServerType");
    return !type || choose_server(type, arena, keywords, err);
}

#include "connector/jdbc/link.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/time_zone.h"

#include <poll.h>

enum {
    POLL_MS = 100,
    STOPPING_SILENCE_MS = 5000,
    PAUSE_MS = 1000,
    PAUSE_MS_MAX = 30000,
    SESSION_ZONE_BYTES = 80,
};

// As with Java's driver, a wall time and an instant are converted in the machine's zone.
#define SESSION_SQL                                                                                \
    "SELECT set_config('DateStyle', 'ISO', false), set_config('extra_float_digits', '3', false), " \
    "set_config('bytea_output', 'hex', false), set_config('TimeZone', $1, false)"

void link_close(Link *link) {
    PQfinish(link->connection);
    link->connection = NULL;
}

static bool report_loss(Link *link, const char *cause, Error *err) {
    const char *reason = strstr(cause, " failed: ");
    cause = reason ? reason + strlen(" failed: ") : cause;
    error_set(err, ERR_IO, "cannot reach %s: %.*s", link->options->target.url,
              (int)strcspn(cause, "\n"), cause);
    link->blames_values = false;
    link->may_pass = !strstr(cause, "password") && !strstr(cause, "does not exist");
    link_close(link);
    return !link->may_pass && error_hint(err, "Check the 'url', 'username' and 'password'.");
}

static void ignore_notice(void *context, const char *message) {
}

static bool connect_link(Link *link, Error *err) {
    const PostgresTarget *target = &link->options->target;
    const char **keywords = NEW_ARRAY(const char *, target->keywords.count + 2);
    const char **values = NEW_ARRAY(const char *, target->keywords.count + 2);
    keywords[0] = "dbname";
    values[0] = target->url;
    for (size_t i = 0; i < target->keywords.count; i++) {
        keywords[i + 1] = target->keywords.items[i].key;
        values[i + 1] = target->keywords.items[i].value;
    }
    link->connection = PQconnectdbParams(keywords, values, true);
    free(keywords);
    free(values);
    if (PQstatus(link->connection) != CONNECTION_OK || PQsetnonblocking(link->connection, true))
        return report_loss(link, PQerrorMessage(link->connection), err);
    PQsetNoticeProcessor(link->connection, ignore_notice, NULL);

    // PostgreSQL reads the sign of a bare offset as POSIX does, the other way round.
    char zone[SESSION_ZONE_BYTES];
    snprintf(zone, sizeof zone, "%s", time_zone_name(time_zone_system()));
    char *sign = strchr(zone, '/') ? NULL : strpbrk(zone, "+-");
    if (sign) *sign = *sign == '+' ? '-' : '+';
    bool ok = link_run(link, SESSION_SQL, (const char *[]){zone}, 1, NULL, NULL, err);
    link->blames_values = false;
    if (!ok) link_close(link);
    return ok;
}

// Sends what is left of the query, and waits until a result can be taken.
static bool await_result(Link *link, Error *err) {
    PGconn *connection = link->connection;
    for (int64_t heard_ms = 0; PQisBusy(connection);) {
        int unsent = PQflush(connection);
        struct pollfd socket = {PQsocket(connection), unsent > 0 ? POLLIN | POLLOUT : POLLIN};
        if (!PQisBusy(connection)) break; // Sending may have read the answer.
        if (poll(&socket, 1, POLL_MS) > 0 || heard_ms == 0) heard_ms = clock_monotonic_ms();
        if (unsent < 0 || !PQconsumeInput(connection))
            return report_loss(link, PQerrorMessage(connection), err);
        int64_t silent_ms = clock_monotonic_ms() - heard_ms;
        if (silent_ms > link->options->target.silence_ms ||
            (silent_ms > STOPPING_SILENCE_MS && *link->stop)) {
            report_loss(link, "the server does not answer", err);
            return error_hint(err, "If it is only slow, raise socketTimeout in the 'url'.");
        }
    }
    return true;
}

bool link_send(Link *link, const char *sql, const char *const *values, size_t count, Error *err) {
    if (!link->connection && !connect_link(link, err)) return false;
    link->may_pass = link->blames_values = false;
    if (!PQsendQueryParams(link->connection, sql, (int)count, NULL, values, NULL, NULL, 0))
        return report_loss(link, PQerrorMessage(link->connection), err);
    PQsetSingleRowMode(link->connection);
    return true;
}

// Keeps the connection, since the next statement may follow at once.
static void skip_results(Link *link) {
    while (await_result(link, &(Error){0})) {
        PGresult *result = PQgetResult(link->connection);
        if (!result) return;
        PQclear(result);
    }
}

static bool report_refusal(Link *link, const PGresult *result, Error *err) {
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    if (!state || !cause) return report_loss(link, PQresultErrorMessage(result), err);

    // A lost connection, a lost race, a full or stopping server, or one that has become a standby.
    static const char *const passing[] = {"08", "40", "53", "57P", "25006"};
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        link->may_pass |= text_starts_with(state, passing[i]);
    // Two keys that are one there, a bad value, a constraint, a view's check, a key that is too
    // large for an index, or a trigger's exception.
    static const char *const of_values[] = {"21", "22", "23", "44", "54000", "P0001"};
    bool blames_values = false;
    for (size_t i = 0; i < COUNT_OF(of_values); i++)
        blames_values |= text_starts_with(state, of_values[i]);
    error_set(err,
              link->may_pass                  ? ERR_IO
              : text_starts_with(state, "42") ? ERR_SQL
                                              : ERR_INPUT,
              "PostgreSQL at %s says: %s", link->options->target.url, cause);
    if (detail) error_detail(err, "%s", detail);
    if (strcmp(state, "42P10") == 0)
        error_hint(err, "The table there needs a primary key, or a unique index, on just the "
                        "columns of the PRIMARY KEY here.");
    if (blames_values)
        skip_results(link);
    else
        link_close(link);
    link->blames_values = blames_values;
    return false;
}

// A statement is done only when the server is ready again: its commit may yet fail.
bool link_receive(Link *link, PGresult **row, Error *err) {
    while (await_result(link, err)) {
        *row = PQgetResult(link->connection);
        if (!*row)
            return PQstatus(link->connection) == CONNECTION_OK ||
                   report_loss(link, PQerrorMessage(link->connection), err);
        ExecStatusType status = PQresultStatus(*row);
        if (status == PGRES_SINGLE_TUPLE) return true;
        bool ok = status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK ||
                  report_refusal(link, *row, err);
        PQclear(*row);
        if (!ok) break;
    }
    *row = NULL;
    return false;
}

bool link_run(Link *link, const char *sql, const char *const *values, size_t count, RowTaker take,
              void *context, Error *err) {
    if (!link_send(link, sql, values, count, err)) return false;
    for (PGresult *row; link_receive(link, &row, err);) {
        if (!row) return true;
        bool ok = !take || take(context, row, err);
        PQclear(row);
        if (ok) continue;
        link_close(link);
        break;
    }
    return false;
}

// The first attempt follows at once, since an idle connection that was cut is the usual cause.
bool link_should_retry(Link *link, int64_t *attempts, int64_t retries_max, const Error *err) {
    if (!link->may_pass || *attempts >= retries_max || (*attempts > 0 && *link->stop)) return false;
    log_warning("%s; trying again", err->message);
    int64_t end_ms = clock_monotonic_ms() + MIN(*attempts * PAUSE_MS, PAUSE_MS_MAX);
    while (clock_monotonic_ms() < end_ms && !*link->stop)
        clock_sleep_ms(POLL_MS);
    ++*attempts;
    return true;
}

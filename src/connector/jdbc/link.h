// link.h: one connection to PostgreSQL, made when it is first needed and again when it is lost.
// Values reach the server only as parameters, and names only as the server itself has quoted them.
// Threads: one at a time.
#pragma once

#include "connector/jdbc/options.h"

#include <libpq-fe.h>

// Starts with `options` and `stop` set.
typedef struct Link {
    const JdbcOptions *options;
    const atomic_bool *stop;
    PGconn *connection;
    bool may_pass;      // The last failure is one that another attempt could escape.
    bool blames_values; // It was caused by the values that were sent, and changed nothing.
} Link;

void link_close(Link *link);

// Starts a query whose rows come one to a result.
bool link_send(Link *link, const char *sql, const char *const *values, size_t count, Error *err);
// The next of them, which the caller clears. NULL after the last.
bool link_receive(Link *link, PGresult **row, Error *err);

// Runs a statement to its end. `take` may be NULL.
typedef bool (*RowTaker)(void *context, const PGresult *row, Error *err);
bool link_run(Link *link, const char *sql, const char *const *values, size_t count, RowTaker take,
              void *context, Error *err);

// After a failure: says whether to try again, and if so warns and waits. `attempts` starts at 0.
bool link_should_retry(Link *link, int64_t *attempts, int64_t retries_max, const Error *err);

static inline Bytes result_bytes(const PGresult *row, int column) {
    return (Bytes){PQgetvalue(row, 0, column), (size_t)PQgetlength(row, 0, column)};
}

#include "connector/jdbc/remote_table.h"

#include "base/text.h"
#include "connector/jdbc/values.h"

#include <ctype.h>

enum { QUOTED_CHARACTERS_MAX = 60 };

// A domain is given as its base type, since a cast to it would cut a long string short.
#define COLUMNS_SQL                                                                                \
    "WITH RECURSIVE c (owner, name, type) AS (SELECT attrelid, attname, atttypid "                 \
    "FROM pg_catalog.pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 "             \
    "AND NOT attisdropped UNION ALL SELECT owner, name, typbasetype "                              \
    "FROM c JOIN pg_catalog.pg_type t ON t.oid = type AND typtype = 'd') "                         \
    "SELECT owner::regclass, name, quote_ident(name), format_type(type, -1) "                      \
    "FROM c JOIN pg_catalog.pg_type t ON t.oid = type AND typtype <> 'd'"

typedef struct Loading {
    Arena *arena;
    RemoteTable *table;
} Loading;

static bool add_column(void *context, const PGresult *row, Error *err) {
    const Loading *loading = context;
    Arena *arena = loading->arena;
    if (!loading->table->sql) loading->table->sql = arena_text(arena, result_bytes(row, 0));
    RemoteColumn column = {arena_text(arena, result_bytes(row, 1)),
                           arena_text(arena, result_bytes(row, 2)),
                           arena_text(arena, result_bytes(row, 3))};
    ARENA_PUSH(arena, &loading->table->columns, column);
    return true;
}

bool remote_table_load(Link *link, int64_t retries_max, Arena *arena, RemoteTable *table,
                       Error *err) {
    const char *name = link->options->table;
    int64_t attempts = 0;
    do {
        *table = (RemoteTable){0};
        if (link_run(link, COLUMNS_SQL, &name, 1, add_column, &(Loading){arena, table}, err))
            return table->sql || error_set(err, ERR_SQL, "the table %s has no columns", name);
    } while (link_should_retry(link, &attempts, retries_max, err));
    return err->kind == ERR_SQL &&
           error_hint(err, "'table-name' names a table or a view as SQL does: orders, shop.orders "
                           "or \"Orders\".");
}

static bool is_lower_case_of(const char *lower, const char *name) {
    for (; *name; name++, lower++)
        if (*lower != (char)tolower((unsigned char)*name)) return false;
    return !*lower;
}

const RemoteColumn *remote_table_find(const RemoteTable *table, const char *name, Error *err) {
    const RemoteColumn *folded = NULL;
    Suggestion nearest = {.word = name};
    for (size_t i = 0; i < table->columns.count; i++) {
        const RemoteColumn *column = &table->columns.items[i];
        if (strcmp(column->name, name) == 0) return column;
        if (is_lower_case_of(column->name, name)) folded = column;
    }
    if (folded) return folded;
    for (size_t i = 0; i < table->columns.count; i++)
        suggestion_offer(&nearest, table->columns.items[i].name);
    error_set(err, ERR_SQL, "PostgreSQL's table %s has no column \"%s\"", table->sql, name);
    if (nearest.best) error_hint(err, "Did you mean \"%s\"?", nearest.best);
    return NULL;
}

bool remote_column_is_integer(const RemoteColumn *column) {
    return strcmp(column->type, "smallint") == 0 || strcmp(column->type, "integer") == 0 ||
           strcmp(column->type, "bigint") == 0;
}

bool remote_table_select(const RemoteTable *table, const Field *field, Buffer *sql, Error *err) {
    const RemoteColumn *column = remote_table_find(table, field->name, err);
    if (!column) return false;
    buffer_printf(sql, "t.%s", column->sql);
    bool is_array = field->type->kind == TYPE_ARRAY;
    const Type *type = is_array ? field->type->fields->type : field->type;
    if (type_is_timestamp(type))
        buffer_printf(sql, "::%s%s", postgres_type_name(type), is_array ? "[]" : "");
    return true;
}

const char *remote_row_read(const PGresult *row, int first, const Type *schema,
                            VectorBuilder *builders, Arena *arena) {
    const char *problem = NULL;
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        Bytes text = result_bytes(row, first + (int)i);
        if (PQgetisnull(row, 0, first + (int)i)) {
            builder_append_null(&builders[i]);
            if (field->required && !problem)
                problem = arena_printf(arena, "column \"%s\" is NULL, and declared NOT NULL",
                                       field->name);
        } else if (!postgres_parse(&builders[i], text) && !problem) {
            Bytes shown = utf8_prefix(text, QUOTED_CHARACTERS_MAX);
            problem = arena_printf(arena, "column \"%s\" holds \"%.*s\", which is no %s",
                                   field->name, BYTES_ARGS(shown), type_sql(field->type, arena));
        }
    }
    return problem;
}

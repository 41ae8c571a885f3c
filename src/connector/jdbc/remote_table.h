// remote_table.h: a table as the server has it, and the pieces of SQL that name its columns.
#pragma once

#include "column/vector_builder.h"
#include "connector/jdbc/link.h"

typedef struct RemoteColumn {
    const char *name;
    const char *sql;  // Quoted as needed.
    const char *type; // As a cast names it, with no length.
} RemoteColumn;

typedef struct RemoteTable {
    const char *sql;
    LIST(RemoteColumn) columns;
} RemoteTable;

bool remote_table_load(Link *link, int64_t retries_max, Arena *arena, RemoteTable *table,
                       Error *err);

// The column of just that name or else, as for a name that SQL leaves unquoted, of its lower case.
const RemoteColumn *remote_table_find(const RemoteTable *table, const char *name, Error *err);

bool remote_column_is_integer(const RemoteColumn *column);

// Appends the column of the table `t`, in the form that the field's type is read from.
bool remote_table_select(const RemoteTable *table, const Field *field, Buffer *sql, Error *err);

// Appends one value to each of `builders`, from column `first` of the row on. Gives NULL, or why
// the row cannot be used.
const char *remote_row_read(const PGresult *row, int first, const Type *schema,
                            VectorBuilder *builders, Arena *arena);

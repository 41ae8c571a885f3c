// table.h: what CREATE TABLE and CREATE VIEW define. Definitions point into the syntax tree of
// their script, which must outlive them.
#pragma once

#include "base/properties.h"
#include "column/type.h"

struct AstExpr;
struct AstQuery;
struct Value;

typedef enum ColumnKind { COLUMN_PHYSICAL, COLUMN_METADATA, COLUMN_COMPUTED } ColumnKind;

typedef struct TableColumn {
    ColumnKind kind;
    Field field;
    const char *metadata_key;         // COLUMN_METADATA
    bool is_virtual;                  // COLUMN_METADATA: read, and never written.
    const struct AstExpr *expression; // COLUMN_COMPUTED
    Span span;                        // Of the name.
    // What an INSERT that leaves the column out stores. With no value, calve cannot hold it.
    bool has_default;
    const struct Value *default_value;
} TableColumn;

typedef struct TableWatermark {
    const char *column; // NULL if the table has no watermark.
    const struct AstExpr *expression;
    Span span;
} TableWatermark;

// One item of PARTITIONED BY. Whoever stores the table judges the transform.
typedef struct TablePartition {
    const char *transform; // As written: "bucket", "days". NULL for a bare column.
    bool has_argument;
    int64_t argument;
    const char *column; // A physical column, or a path with dots from one down through ROWs.
    Span span;
} TablePartition;

// A table that comes from an Iceberg catalog needs only `name`, `schema` and the `columns` that
// table_set_schema() gives it.
typedef struct TableDefinition {
    const char *name; // In full, for people: "default_catalog.default_database.orders".
    LIST(TableColumn) columns;
    size_t unlisted_columns; // How many of the last ones a query sees only if it names them.
    const Type *schema; // A ROW of the physical columns. Those in the primary key are required.
    TableWatermark watermark;
    LIST(const char *) primary_key;
    LIST(TablePartition) partitioning;
    Properties options;
    const char *comment;   // Or NULL.
    Span span;             // Of the name.
    bool is_path;          // A query named it by its path, and nobody declared it.
    int64_t expected_rows; // A guess, for ordering joins. 0 if there is none.
    // The hint that a name such as t.branch_audit stands for. Else it has no key.
    Property version;
    const void *reading; // The catalog's own, for a table or a version that can only be read.
    void *owner;         // The catalog's own, to get from a plan back to its entry.
} TableDefinition;

// Sets `schema`, and makes each of its fields a physical column.
void table_set_schema(TableDefinition *table, const Type *schema, Arena *arena);

// Appends a CREATE TABLE statement, without the semicolon. The values of secrets are masked.
void table_append_sql(Buffer *out, const TableDefinition *table);

// Where names of one or two parts are looked up.
typedef struct Namespace {
    const char *catalog, *database;
} Namespace;

typedef struct ViewDefinition {
    const char *name; // In full, for people.
    Namespace home;   // What was current when the view was defined.
    const struct AstQuery *query;
    const Type *schema;       // Its columns when it was defined.
    const Type *query_schema; // The same, before a column list renamed them.
    const char *comment;
    Span text; // Of the query.
} ViewDefinition;

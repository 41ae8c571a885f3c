// limits.h: the sizes past which input is refused. docs/limits.md lists the same figures.
#pragma once

enum {
    PARQUET_FOOTER_BYTES_MAX = 256 << 20,
    PARQUET_PAGE_BYTES_MAX = 1 << 30,  // Stored or expanded.
    PARQUET_ROW_BYTES_MAX = 256 << 20, // Decoded, in the columns that a query reads.
};

enum {
    RECORD_BYTES_MAX = 16 << 20,  // One line or message.
    RECORD_VALUES_MAX = 16 << 20, // That one record decodes to, nulls included.
    VALUE_BYTES_MAX = 64 << 20,   // One string that a function builds.
    NESTING_DEPTH_MAX = 64,       // Of a type, and of a JSON value.
    COLUMNS_MAX = 20000,          // Fields of one table, nested ones included.
    SCRIPT_BYTES_MAX = 16 << 20,  // One SQL file.
    SCRIPT_TOKENS_MAX = 2000000,  // Words, values and symbols in it.
    SQL_DEPTH_MAX = 1000,         // Expressions, subqueries and views inside one another.
    SQL_PLAN_SIZE_MAX = 1000000,  // Values and columns in one query, with its views written out.
    SQL_JOINS_MAX = 1000,         // Joins, subqueries in expressions and windows in one query.
    WINDOWS_PER_ROW_MAX = 100000, // Of a HOP or a CUMULATE.
    GROUPING_SETS_MAX = 4096,     // That one GROUP BY makes.
    MERGE_KEY_ROWS_MAX = 100000,  // Of the target, that share one key of a streaming MERGE.
    OPTIONS_MAX = 2000,           // In one WITH clause or hint, and keys set by one script.
    STATEMENTS_MAX = 10000,       // In one script.
    INGEST_INPUTS_MAX = 1900,     // Named in one call. Each becomes an option.
};

enum {
    TOP_LIST_BYTES_MAX = 256 << 20, // The top rows of one partition, where they need their ranks.
    MATCH_TERMS_MAX = 1000,         // Variables of a pattern, and values that one clause reads.
    MATCH_PARTIALS_MAX = 100000,    // Of one partition.
};

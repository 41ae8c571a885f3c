// keyed_plan.h: a node that remembers rows by key, and gives its results as its input comes.
// This is what the exchange needs to know of it. The rest is in `details`.
#pragma once

#include "sql/plan.h"

typedef enum KeyedKind {
    KEYED_NORMALIZE,   // Upserts to retractions.
    KEYED_MATERIALIZE, // Retractions in any order of keys to upserts.
    KEYED_COPIES,      // Numbers equal rows.
    KEYED_RECALL,      // Gives a retraction what its row found in a lookup table.
    KEYED_PACE,        // Gives its rows a few at a time, to a step that multiplies them.
    KEYED_AGGREGATE,
    KEYED_OVER,
    KEYED_WINDOW_AGGREGATE,
    KEYED_SESSION_AGGREGATE,
    KEYED_SESSION, // Gives each row its session.
    KEYED_DEDUPLICATE,
    KEYED_TOP,
    KEYED_WINDOW_TOP,
    KEYED_TIME_SORT,
    KEYED_MATCH,
    KEYED_JOIN,
    KEYED_INTERVAL_JOIN,
    KEYED_WINDOW_JOIN,
    KEYED_TEMPORAL_JOIN,
    KEYED_KIND_COUNT,
} KeyedKind;

typedef struct KeyedInput {
    // Rows that agree in these meet in one shard. Those of two inputs have the same types.
    ColumnList keys;
    ChangeMode mode;
    ColumnList unique; // No two live rows agree in these. Empty if none are known.
    int64_t ttl_ms;    // Or 0.
    // Its rows wait until the watermark reaches their `time`, and are then given in that order.
    bool waits;
    uint32_t time; // A timestamp column, if the node goes by time.
} KeyedInput;

typedef struct PlanKeyed {
    KeyedKind kind;
    KeyedInput inputs[2];
    ChangeMode gives; // With CHANGES_UPSERT, nobody needs an UPDATE_BEFORE.
    bool by_clock;    // It goes by processing time, and its watermark is the clock.
    int64_t delay_us; // How far the watermark of its result is behind that of its input.
    Span span;
    const void *details; // Each kind's own struct.

    // For EXPLAIN and messages: "Aggregate SUM(n) by id", "a row for each group", "the window".
    const char *title, *keeps;
    const char *bound; // NULL if nothing frees its state, unless a TTL does.
    // All that decides what its stored bytes mean. A rule gives its own part, such as
    // "1 SUM(2) size 60000000", which starts with the version of its format.
    const char *layout;

    uint32_t batch_rows; // The most that it gives at once, or 0 for any batch.
} PlanKeyed;

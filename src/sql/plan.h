// plan.h: what a query computes, as a read-only tree that lives in the binder's arena.
// A node's expressions read the columns of its input by position. Column names in a schema are for
// people; only those of a root are sure to differ from one another.
#pragma once

#include "column/batch.h"
#include "column/sort_key.h"
#include "sql/table.h"

struct Aggregate;
struct Expr;
struct Predicate;

// One table read with one set of options. Every scan of it that one binder makes points here.
typedef struct PlanSource {
    const TableDefinition *table;
    Properties options;   // The table's, with OPTIONS hints applied. Includes 'connector'.
    const Type *physical; // A ROW of the physical columns.
    // A ROW with a field for each metadata key that the table declares, named by the key and typed
    // as the connector offers it. It may have no fields.
    const Type *metadata;
    const Type *output; // The fields of `physical`, then those of `metadata`.
    // Each row's watermark, computed from `output`. NULL if the table declares none.
    const struct Expr *watermark;
    const struct Expr *event_time; // Likewise, the column that it is for: sql/time_roles.h.
    Span span;                     // Where it was first named.

    // The source can leave data unread. Each scan then gets a copy of its own, in which `physical`
    // has only the columns and ROW fields that are used, perhaps none, and `predicate` is set.
    bool selective;
    const struct Predicate *predicate; // Over `physical`, or NULL.
    bool is_served;                    // A server holds it, and can be asked for the rows of a key.
    // It reads the changes of an Iceberg table, and each scan gets a copy of its own. It has a
    // position only if it is `streaming`.
    bool incremental, streaming;

    // Its key, if it has one, is the table's primary key. A changelog is never selective.
    ChangeMode changes;
    bool has_old_rows;     // It gives upserts, and a copy that asks for retractions gets those.
    bool has_placeholders; // See column/row_updates.h.
    // For each physical column of a format's changelog: planning has found that its value in a
    // retraction decides which rows are taken back. NULL for other sources.
    bool *deciding;
} PlanSource;

typedef enum PlanKind {
    PLAN_SCAN,    // No input. The schema is `source->output`.
    PLAN_VALUES,  // No input.
    PLAN_PROJECT, // Has at least one column.
    PLAN_FILTER,  // Keeps the rows for which `predicate` is TRUE.
    PLAN_UNNEST,
    PLAN_LOOKUP,    // sql/lookup_plan.h
    PLAN_WINDOWING, // TUMBLE, HOP or CUMULATE.
    PLAN_UNION,     // UNION ALL of two or more inputs, whose column types equal the node's.
    PLAN_EXPAND,    // Gives each row once for each list of `values.cells`, which read its columns.
    // These keep rows between steps.
    PLAN_AGGREGATE,
    PLAN_JOIN,
    PLAN_WINDOW,
    PLAN_SORT,
    PLAN_LIMIT,
    PLAN_SESSIONS,
    PLAN_MATCH, // sql/match.h. It reads all the columns of its input.
    PLAN_KEYED, // It also keeps them in checkpoints: sql/stream/keyed_plan.h.
} PlanKind;

// Gives a row for each item of a column: the input's columns, then the item's, then its number.
// The item of a MAP is two columns, its key and its value. That of an ARRAY is one.
typedef struct PlanUnnest {
    size_t column;   // An ARRAY or a MAP in the input.
    bool spread;     // The ARRAY's element is a ROW, and each of its fields is a column.
    bool outer;      // An empty or null collection gives one row, with NULL in the added columns.
    bool ordinality; // A last INT column counts each collection's items from 1.
} PlanUnnest;

#define COLUMN_NONE UINT32_MAX

typedef LIST(uint32_t) ColumnList; // Positions in the input.

typedef LIST(SortKey) SortKeys;

// Gives each row once for each window that holds it: the input's columns, then window_start,
// window_end and window_time. A row whose time is NULL fails.
typedef struct PlanWindowing {
    const struct TimeWindow *window;
    uint32_t time;
    ColumnList partition; // PLAN_SESSIONS
} PlanWindowing;

enum { WINDOW_COLUMNS = 3 };

typedef enum FrameEdge {
    FRAME_UNBOUNDED,
    FRAME_PRECEDING,
    FRAME_CURRENT,
    FRAME_FOLLOWING,
} FrameEdge;

// For PRECEDING and FOLLOWING, a frame of ROWS counts `rows`. In one of RANGE, `column` holds each
// row's own order key moved by the distance, in that key's type.
typedef struct FrameBound {
    FrameEdge edge;
    int64_t rows;
    uint32_t column;
    int64_t micros; // That distance, or -1 if it is not an INTERVAL of days or less.
} FrameBound;

typedef struct Frame {
    bool by_range;
    FrameBound start, end;
} Frame;

typedef struct AggregateCall {
    const struct Aggregate *aggregate;
    ColumnList arguments;
    bool distinct;
    uint32_t filter; // A BOOLEAN column that must be TRUE, or COLUMN_NONE.
    Frame frame;     // PLAN_WINDOW
} AggregateCall;

typedef LIST(AggregateCall) AggregateCalls;

// What a STATE_TTL hint of 0 becomes. A TTL that is 0 has no hint.
enum { TTL_FOR_EVER = -1 };

// Gives a row for each group: its keys, then a column for each call. Null keys are equal, and so
// are NaNs and the two zeros. With no keys there is one group, even of no rows, and there must be a
// call.
typedef struct PlanAggregate {
    ColumnList keys;
    AggregateCalls calls;
    // The keys of groups that exist even with no rows, as constants, group after group.
    LIST(const struct Expr *) standing_keys;
    int64_t ttl_ms;       // By a hint.
    bool follows_updates; // Its results depend on the order in which rows were updated.
} PlanAggregate;

typedef enum JoinKind {
    // These give the columns of the left input, then those of the right.
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_SINGLE, // As LEFT, but a second match fails the query: a scalar subquery.
    // These give the columns of the left input alone.
    JOIN_SEMI,
    JOIN_ANTI,
    // The left columns, then a BOOLEAN: is there a match? With `mark_unknown`, as IN needs, it is
    // NULL if there is none but for a null on either side of the last key.
    JOIN_MARK,
} JoinKind;

typedef struct JoinKey {
    uint32_t left, right; // Columns of one kind and scale.
    bool nulls_match;     // IS NOT DISTINCT FROM, and not `=`.
} JoinKey;

typedef enum AsOf { AS_OF_NONE, AS_OF_EVENT_TIME, AS_OF_CLOCK } AsOf;

// The right input is the one held in memory. With no keys, every pair is tried.
typedef struct PlanJoin {
    JoinKind kind;
    LIST(JoinKey) keys;
    const struct Expr *condition; // Over the left columns, then the right. NULL if keys suffice.
    bool mark_unknown;
    Span span;
    // FOR SYSTEM_TIME AS OF, in an INNER or LEFT join. Its sides stay as they were written, and no
    // condition is moved into the right one.
    AsOf as_of;
    uint32_t left_time, right_time; // With AS_OF_EVENT_TIME, a column of each input.
    int64_t ttl_ms[2];              // For each input, by a hint.
    const Properties *lookup_hint;  // With AS_OF_CLOCK: the options of a LOOKUP hint, or NULL.
} PlanJoin;

// Gives the input's columns, then one for each call.
typedef struct PlanWindow {
    ColumnList partition;
    SortKeys order;
    AggregateCalls calls;
    bool later_first; // Rows that tie go in the reverse of the order in which they came.
} PlanWindow;

#define LIMIT_NONE INT64_MAX

// PLAN_LIMIT has no keys, and counts rows in the order of its input.
typedef struct PlanSort {
    SortKeys keys;
    int64_t offset, limit;
    Span span;
} PlanSort;

typedef struct PlanNode {
    PlanKind kind;
    const Type *schema; // A ROW.
    const struct PlanNode *const *inputs;
    size_t input_count;
    const char *skip_reason; // PLAN_FILTER: if set, the rows left out are reported as skipped.
    union {
        const PlanSource *source; // PLAN_SCAN
        struct {
            // Row after row, `schema->field_count` to each, in the schema's types.
            const struct Expr *const *cells;
            size_t row_count;
        } values;                              // PLAN_VALUES, PLAN_EXPAND
        const struct Expr *const *expressions; // PLAN_PROJECT: one for each column.
        const struct Expr *predicate;          // PLAN_FILTER: a BOOLEAN.
        PlanUnnest unnest;                     // PLAN_UNNEST
        PlanWindowing windowing;               // PLAN_WINDOWING, PLAN_SESSIONS
        PlanAggregate aggregate;
        PlanJoin join;
        PlanWindow window;
        PlanSort sort; // PLAN_SORT, PLAN_LIMIT
        const struct PlanMatch *match;
        const struct PlanKeyed *keyed;
        const struct PlanLookup *lookup;
    };
    // Set by sql/changes.h, once the plan is finished. NULL if its rows are inserts.
    const struct NodeChanges *changes;
    const struct RowUpdates *updates; // The root of an INSERT gives this to its batches.
} PlanNode;

static inline bool join_gives_right(JoinKind kind) {
    return kind <= JOIN_SINGLE;
}

static inline size_t plan_width(const PlanNode *plan) {
    return plan->schema->field_count;
}

static inline bool plan_keeps_all(const PlanSort *sort) {
    return sort->offset == 0 && sort->limit == LIMIT_NONE;
}

static inline bool plan_is_windowing(const PlanNode *node) {
    return node->kind == PLAN_WINDOWING || node->kind == PLAN_SESSIONS;
}

static inline bool plan_is_stage(const PlanNode *node) {
    return node->kind >= PLAN_AGGREGATE;
}

// Whether a job that reads it carries on from where it was, instead of starting from the top.
static inline bool plan_source_has_position(const PlanSource *source) {
    return source->incremental ? source->streaming : !source->selective;
}

static inline bool plan_is_selective_scan(const PlanNode *node) {
    return node->kind == PLAN_SCAN && node->source->selective;
}

static inline bool plan_is_scan_with_position(const PlanNode *node) {
    return node->kind == PLAN_SCAN && plan_source_has_position(node->source);
}

bool plan_contains(const PlanNode *plan, bool (*test)(const PlanNode *node));

static inline bool plan_has_position(const PlanNode *plan) {
    return plan_contains(plan, plan_is_scan_with_position);
}

// The UNION ALL of one or more plans with equal column types. Names come from the first.
const PlanNode *plan_union(Arena *arena, const PlanNode *const *plans, size_t count);

typedef LIST(const PlanSource *) PlanSources; // In an arena.

// Adds each source that `plan` scans and that the list lacks, from left to right.
void plan_collect_sources(const PlanNode *plan, PlanSources *sources, Arena *arena);

// Appends a line for each node, the root indented by `indent` levels. Shows no option's value.
void plan_append_text(Buffer *out, const PlanNode *plan, int indent);
void plan_append_line(Buffer *out, const PlanNode *plan, int indent); // The root's, unended.

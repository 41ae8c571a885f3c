// stream.h: what the rules that plan a stream are given, and what they give back.
// The pass asks for the stream of the plan's root. For each node it tries the rules in rules.c in
// turn, and a rule asks for the streams of the nodes below the ones that it matches.
//
// A function that fails fills `binding.err` and returns NULL, and a NULL argument passes through.
#pragma once

#include "sql/binding.h"
#include "sql/stream/keyed_plan.h"
#include "sql/time_roles.h"

typedef struct StreamPlanner {
    Binding binding;
    // The input ends and no state is kept for a later run, so only the nodes that
    // plan_needs_keyed() picks, and those below them, are given to the rules.
    bool is_batch;
    bool is_checkpointed; // A later run carries on, so a node may remember nothing outside state.
    int64_t ttl_ms;       // table.exec.state.ttl
} StreamPlanner;

// One place in the finished plan.
typedef struct Site {
    const PlanNode *node;
    struct Site *above; // NULL at the root.
    struct Site *inputs;
    const struct Stream *stream, *changes; // Once they have been planned.
} Site;

// Zeroed, it is a plain column. A projection that only copies a column keeps all of this.
typedef struct StreamColumn {
    TimeRole time;
    WindowRole edge;
    const struct TimeWindow *window; // With `edge`.
    bool varies; // A retraction may not have the value that the row it retracts had.
} StreamColumn;

// A node as it will run, and what is known of its rows.
typedef struct Stream {
    const PlanNode *plan;
    ChangeMode mode;
    StreamColumn *columns;
    // At no moment do two live rows agree in one of these. So a node that may give a key's new row
    // before it retracts the old one, as when two shards give them with no origins, has no such
    // key. An empty one means that there is at most one row. Upserts are by the first.
    LIST(ColumnList) keys;
    const PlanNode *updater; // The lowest node that makes updates, for messages. NULL for appends.
} Stream;

// Gives NULL, with no error, if the node is not what it looks for. What it gives has the columns of
// `site->node`, though one that site_is_read() denies may hold anything of its type.
typedef const Stream *StreamRule(StreamPlanner *planner, Site *site);

// Whether only a keyed operator can do the node's work, even over input that ends.
bool plan_needs_keyed(const PlanNode *node);

// Sites.

Site *site_input(StreamPlanner *planner, Site *site, size_t number);
// For a rule that rewrites nodes and has the result planned. `node` has the columns of `site`.
Site *site_replace(StreamPlanner *planner, const Site *site, const PlanNode *node);
bool site_is_read(const Site *site, size_t column); // By any node above it.

// The streams of sites. Each is planned once, so a rule may look and then decline.

const Stream *stream_of(StreamPlanner *planner, Site *site); // Appends or retractions.
// For a reader of versions. It may give upserts, or appends with the key that their table declares.
const Stream *stream_versions(StreamPlanner *planner, Site *site);
// What a keyed node takes: appends, or retractions in which no column `varies`.
const Stream *stream_changes(StreamPlanner *planner, Site *site);

static inline bool stream_has_failed(const StreamPlanner *planner) {
    return planner->binding.err->kind != ERR_NONE;
}

// The TTL that holds, or 0, for state that a hint gives this one.
static inline int64_t stream_ttl(const StreamPlanner *planner, int64_t hinted_ms) {
    return hinted_ms == 0 ? planner->ttl_ms : hinted_ms == TTL_FOR_EVER ? 0 : hinted_ms;
}

// `hint` is the way on, as a sentence.
const Stream *stream_refuse(StreamPlanner *planner, Span span, const char *hint, const char *format,
                            ...) PRINTF_LIKE(4);
// Refuses, as "`what` takes only inserts, and ... updates rows", unless the stream appends.
const Stream *stream_require_appends(StreamPlanner *planner, const Stream *stream, const char *what,
                                     Span span);
// Refuses an expression that reads a clock or random numbers, if a retraction is to repeat it.
bool stream_check_repeatable(StreamPlanner *planner, const Expr *expr);

// Nodes with no state. They carry row kinds, keys and what is known of columns.

Stream *stream_project(StreamPlanner *planner, const Stream *input, const Expr *const *expressions,
                       const Type *schema);
// The input's columns, then `values`.
Stream *stream_extend(StreamPlanner *planner, const Stream *input, const Expr *const *values,
                      size_t count);
Stream *stream_filter(StreamPlanner *planner, const Stream *input, const Expr *test);
// A copy of `node`, which has one input and whose first columns are that input's, over `input`.
// Its other columns are plain, and it has no keys.
Stream *stream_over(StreamPlanner *planner, const PlanNode *node, const Stream *input);

// A keyed node over one input, or two. Its columns are plain and it has no keys, until the caller
// says more. Set `keyed.gives` to CHANGES_APPEND or CHANGES_RETRACT: the pass makes that
// CHANGES_UPSERT, by the first key, if the sink can do with it. This fills in each input's `mode`,
// `unique` and, `ttl_ms`, which the caller may set to a hint's. It begins the layout with the kind,
// the types of keys and rows, and the other members of PlanKeyed.
Stream *stream_keyed(StreamPlanner *planner, PlanKeyed keyed, const Type *schema,
                     const Stream *left, const Stream *right);
void stream_add_key(StreamPlanner *planner, Stream *stream, ColumnList key);
// Gives the columns from `first` on what is known of the input's.
void stream_copy_columns(Stream *stream, size_t first, const Stream *input);
// Whether `columns` hold all of one of its keys.
bool stream_is_unique(const Stream *stream, ColumnList columns);

bool column_list_has(ColumnList columns, size_t column);
bool column_list_covers(ColumnList columns, ColumnList part);
ColumnList column_list_shift(ColumnList columns, size_t distance, Arena *arena);

// Pieces of titles, as EXPLAIN shows batch nodes. Each is "" if its list is empty.
const char *stream_columns_text(StreamPlanner *planner, const char *lead, const PlanNode *input,
                                ColumnList columns);
const char *stream_order_text(StreamPlanner *planner, const char *lead, const PlanNode *input,
                              SortKeys order);
const char *stream_calls_text(StreamPlanner *planner, const PlanNode *input, AggregateCalls calls);
// Pieces of layouts, which name no column.
const char *stream_columns_layout(StreamPlanner *planner, const char *lead, ColumnList columns);
const char *stream_types_layout(StreamPlanner *planner, const Type *row);
const char *stream_order_layout(StreamPlanner *planner, SortKeys order);
const char *stream_calls_layout(StreamPlanner *planner, AggregateCalls calls);

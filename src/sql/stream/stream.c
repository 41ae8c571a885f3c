// stream.c: the pieces from which rules put streams together.
#include "sql/default_names.h"
#include "sql/stream/steps.h"

#include "expr/aggregate.h"
#include "sql/plan_text.h"

#include <stdarg.h>

Stream *stream_start(StreamPlanner *planner, const PlanNode *plan) {
    if (!plan) return NULL;
    Stream *stream = ARENA_NEW(planner->binding.arena, Stream);
    stream->plan = plan;
    stream->columns = ARENA_ARRAY(planner->binding.arena, StreamColumn, plan_width(plan));
    return stream;
}

PlanNode *stream_annotate(StreamPlanner *planner, const PlanNode *plan, NodeChanges changes) {
    Arena *arena = planner->binding.arena;
    PlanNode *node = arena_copy(arena, plan, sizeof *plan);
    node->changes =
        changes.mode == CHANGES_APPEND ? NULL : arena_copy(arena, &changes, sizeof changes);
    return node;
}

bool column_list_has(ColumnList columns, size_t column) {
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i] == column) return true;
    return false;
}

bool column_list_covers(ColumnList columns, ColumnList part) {
    for (size_t i = 0; i < part.count; i++)
        if (!column_list_has(columns, part.items[i])) return false;
    return true;
}

ColumnList column_list_shift(ColumnList columns, size_t distance, Arena *arena) {
    ColumnList shifted = {0};
    for (size_t i = 0; i < columns.count; i++)
        ARENA_PUSH(arena, &shifted, (uint32_t)(columns.items[i] + distance));
    return shifted;
}

bool stream_is_unique(const Stream *stream, ColumnList columns) {
    for (size_t i = 0; i < stream->keys.count; i++)
        if (column_list_covers(columns, stream->keys.items[i])) return true;
    return false;
}

// Joins multiply keys, and to forget some only costs state.
enum { KEYS_MAX = 16 };

void stream_add_key(StreamPlanner *planner, Stream *stream, ColumnList key) {
    if (!stream || stream->keys.count == KEYS_MAX || stream_is_unique(stream, key)) return;
    ARENA_PUSH(planner->binding.arena, &stream->keys, key);
    const PlanNode *node = stream->plan;
    if (stream->keys.count > 1 || node->kind != PLAN_KEYED || !node->changes) return;
    NodeChanges changes = {stream->mode, .key = key, .has_key = true};
    stream->plan = stream_annotate(planner, node, changes);
}

void stream_copy_columns(Stream *stream, size_t first, const Stream *input) {
    for (size_t i = 0; stream && i < plan_width(input->plan); i++)
        stream->columns[first + i] = input->columns[i];
}

// Refusals.

const Stream *stream_refuse(StreamPlanner *planner, Span span, const char *hint, const char *format,
                            ...) {
    Error *err = planner->binding.err;
    char message[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_fill(err, ERR_UNSUPPORTED, "%s", message);
    if (hint) error_fill_hint(err, "%s", hint);
    error_fill_excerpt(err, span);
    return NULL;
}

const char *stream_updater_text(StreamPlanner *planner, const Stream *stream, Span *span) {
    const PlanNode *node = stream->updater;
    *span = node->kind == PLAN_SCAN ? node->source->span : node->keyed->span;
    return arena_printf(planner->binding.arena, "\"%s\"",
                        node->kind == PLAN_SCAN ? name_for_people(node->source->table->name)
                                                : node->keyed->title);
}

const Stream *stream_require_appends(StreamPlanner *planner, const Stream *stream, const char *what,
                                     Span span) {
    if (!stream || stream->mode == CHANGES_APPEND) return stream;
    Span cause;
    stream_refuse(planner, span,
                  "Put this step below the one that makes updates, or land those in a table with a "
                  "PRIMARY KEY and query that.",
                  "%s takes only inserts, and %s updates and deletes rows", what,
                  stream_updater_text(planner, stream, &cause));
    error_fill_excerpt(planner->binding.err, cause);
    return NULL;
}

bool stream_check_repeatable(StreamPlanner *planner, const Expr *expr) {
    return !expr || expr->deterministic ||
           stream_refuse(planner, expr->span,
                         "Compute the value in a subquery below this step, or test it above.",
                         "this reads a clock or random numbers, so a row and its retraction could "
                         "get different answers");
}

// Keyed nodes.

// Names of fields are left out, as they are in stored bytes.
static void append_shape(Buffer *out, const Type *type) {
    if (!type_is_nested(type)) {
        type_append_sql(out, type);
        return;
    }
    buffer_append_text(out, type->kind == TYPE_ROW   ? "("
                            : type->kind == TYPE_MAP ? "MAP("
                                                     : "ARRAY(");
    for (size_t i = 0; i < type->field_count; i++) {
        if (i > 0) buffer_append_text(out, ", ");
        append_shape(out, type->fields[i].type);
    }
    buffer_append_byte(out, ')');
}

static void append_numbers(Buffer *out, const char *lead, ColumnList columns) {
    for (size_t i = 0; i < columns.count; i++)
        buffer_printf(out, "%s%u", i > 0 ? "," : lead, columns.items[i]);
}

static const char *take_text(StreamPlanner *planner, Buffer *text) {
    const char *copy = arena_printf(planner->binding.arena, "%.*s", (int)text->length,
                                    text->data ? text->data : "");
    buffer_deinit(text);
    return copy;
}

// These words are stored.
static const char *full_layout(StreamPlanner *planner, const PlanNode *node) {
    static const char *const kinds[KEYED_KIND_COUNT] = {
        [KEYED_NORMALIZE] = "normalize",
        [KEYED_MATERIALIZE] = "materialize",
        [KEYED_RECALL] = "recall",
        [KEYED_COPIES] = "copies",
        [KEYED_PACE] = "pace",
        [KEYED_AGGREGATE] = "aggregate",
        [KEYED_OVER] = "over",
        [KEYED_WINDOW_AGGREGATE] = "window aggregate",
        [KEYED_SESSION_AGGREGATE] = "session aggregate",
        [KEYED_SESSION] = "session",
        [KEYED_DEDUPLICATE] = "deduplicate",
        [KEYED_TOP] = "top",
        [KEYED_WINDOW_TOP] = "window top",
        [KEYED_TIME_SORT] = "time sort",
        [KEYED_MATCH] = "match",
        [KEYED_JOIN] = "join",
        [KEYED_INTERVAL_JOIN] = "interval join",
        [KEYED_WINDOW_JOIN] = "window join",
        [KEYED_TEMPORAL_JOIN] = "temporal join",
    };
    static const char *const modes[] = {"appends", "upserts", "retractions"};
    const PlanKeyed *keyed = node->keyed;
    Buffer text = {0};
    buffer_printf(&text, "%s %s%s", kinds[keyed->kind], keyed->layout,
                  keyed->by_clock ? " by clock" : "");
    for (size_t i = 0; i < node->input_count; i++) {
        const KeyedInput *input = &keyed->inputs[i];
        buffer_printf(&text, "; %s ", modes[input->mode]);
        append_shape(&text, node->inputs[i]->schema);
        append_numbers(&text, " key ", input->keys);
        append_numbers(&text, " unique ", input->unique);
        if (input->waits) buffer_printf(&text, " waits for %u", input->time);
    }
    buffer_printf(&text, "; gives %s ", modes[keyed->gives]);
    append_shape(&text, node->schema);
    return take_text(planner, &text);
}

// One that the exchange key holds is best, since each of those then has a single row.
static ColumnList best_key(const Stream *stream, ColumnList exchanged) {
    for (size_t i = 0; i < stream->keys.count; i++)
        if (column_list_covers(exchanged, stream->keys.items[i])) return stream->keys.items[i];
    return stream->keys.count > 0 ? stream->keys.items[0] : (ColumnList){0};
}

Stream *stream_keyed(StreamPlanner *planner, PlanKeyed keyed, const Type *schema,
                     const Stream *left, const Stream *right) {
    if (stream_has_failed(planner)) return NULL;
    ASSERT(left && keyed.title && keyed.keeps && keyed.layout);
    Arena *arena = planner->binding.arena;
    const Stream *streams[] = {left, right};
    size_t count = right ? 2 : 1;
    const PlanNode **inputs = ARENA_ARRAY(arena, const PlanNode *, count);
    const PlanNode *updater = NULL;
    for (size_t i = 0; i < count; i++) {
        KeyedInput *input = &keyed.inputs[i];
        inputs[i] = streams[i]->plan;
        input->mode = streams[i]->mode;
        input->unique = best_key(streams[i], input->keys);
        input->ttl_ms = keyed.bound ? 0 : stream_ttl(planner, input->ttl_ms);
        if (!updater) updater = streams[i]->updater;
    }

    PlanKeyed *copy = arena_copy(arena, &keyed, sizeof keyed);
    PlanNode node = {PLAN_KEYED, schema, inputs, count, .keyed = copy};
    copy->layout = full_layout(planner, &node);
    Stream *stream =
        stream_start(planner, stream_annotate(planner, &node, (NodeChanges){keyed.gives}));
    stream->mode = keyed.gives;
    if (keyed.gives != CHANGES_APPEND) stream->updater = updater ? updater : stream->plan;
    return stream;
}

const char *stream_columns_text(StreamPlanner *planner, const char *lead, const PlanNode *input,
                                ColumnList columns) {
    Buffer text = {0};
    plan_append_columns(&text, lead, input, &columns);
    return take_text(planner, &text);
}

const char *stream_order_text(StreamPlanner *planner, const char *lead, const PlanNode *input,
                              SortKeys order) {
    Buffer text = {0};
    plan_append_order(&text, lead, input, &order);
    return take_text(planner, &text);
}

const char *stream_calls_text(StreamPlanner *planner, const PlanNode *input, AggregateCalls calls) {
    Buffer text = {0};
    plan_append_calls(&text, input, &calls);
    return take_text(planner, &text);
}

const char *stream_columns_layout(StreamPlanner *planner, const char *lead, ColumnList columns) {
    Buffer text = {0};
    append_numbers(&text, lead, columns);
    return take_text(planner, &text);
}

const char *stream_types_layout(StreamPlanner *planner, const Type *row) {
    Buffer text = {0};
    append_shape(&text, row);
    return take_text(planner, &text);
}

const char *stream_order_layout(StreamPlanner *planner, SortKeys order) {
    Buffer text = {0};
    for (const SortKey *key = order.items; key < order.items + order.count; key++)
        buffer_printf(&text, " %u %s nulls %s", key->column, key->descending ? "desc" : "asc",
                      key->nulls_first ? "first" : "last");
    return take_text(planner, &text);
}

const char *stream_calls_layout(StreamPlanner *planner, AggregateCalls calls) {
    Buffer text = {0};
    for (const AggregateCall *call = calls.items; call < calls.items + calls.count; call++) {
        buffer_printf(&text, " %s(%s", call->aggregate->name, call->distinct ? "DISTINCT " : "");
        append_numbers(&text, "", call->arguments);
        if (call->aggregate->constant) {
            buffer_append_text(&text, " with ");
            expr_append_text(&text, call->aggregate->constant);
        }
        buffer_append_byte(&text, ')');
        if (call->filter != COLUMN_NONE) buffer_printf(&text, " if %u", call->filter);
    }
    return take_text(planner, &text);
}

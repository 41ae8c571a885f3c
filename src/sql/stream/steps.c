// steps.c: the nodes that keep no rows, and how what is known of a stream passes through them.
#include "sql/stream/steps.h"

#include "expr/change_calls.h"
#include "sql/change_facts.h"
#include "sql/optimizer.h"
#include "sql/stream/rules.h"
#include "sql/time_window.h"

bool stream_expr_varies(const Stream *stream, const Expr *expr) {
    if (stream->mode == CHANGES_APPEND) return false;
    for (size_t i = 0; i < expr->argument_count; i++)
        if (stream_expr_varies(stream, expr->arguments[i])) return true;
    return expr->kind == EXPR_COLUMN ? stream->columns[expr->index].varies : !expr->deterministic;
}

static Stream *stream_after(StreamPlanner *planner, const PlanNode *node, const Stream *input) {
    Stream *stream =
        stream_start(planner, stream_annotate(planner, node, (NodeChanges){input->mode}));
    stream->mode = input->mode;
    stream->updater = input->updater;
    return stream;
}

Stream *stream_over(StreamPlanner *planner, const PlanNode *node, const Stream *input) {
    if (!input) return NULL;
    Stream *stream = stream_after(
        planner, planner_with_input(&planner->binding.builder, node, input->plan), input);
    stream_copy_columns(stream, 0, input);
    return stream;
}

static void copy_keys(StreamPlanner *planner, Stream *stream, const Stream *input) {
    for (size_t i = 0; i < input->keys.count; i++)
        stream_add_key(planner, stream, input->keys.items[i]);
}

// Projections.

static StreamColumn describe_value(const Stream *input, const Expr *value) {
    if (value->kind == EXPR_COLUMN) return input->columns[value->index];
    return (StreamColumn){computed_time_role(value, input->plan),
                          .varies = stream_expr_varies(input, value)};
}

static void project_keys(StreamPlanner *planner, Stream *stream, const Stream *input,
                         const Expr *const *values) {
    Arena *arena = planner->binding.arena;
    uint32_t *places = ARENA_ARRAY(arena, uint32_t, plan_width(input->plan)); // Plus one.
    for (size_t i = plan_width(stream->plan); i-- > 0;) {
        const Expr *column = expr_lossless_column(values[i]);
        if (column && (!places[column->index] || column == values[i]))
            places[column->index] = (uint32_t)i + 1;
    }
    for (const ColumnList *key = input->keys.items; key < input->keys.items + input->keys.count;
         key++) {
        ColumnList kept = {0};
        for (size_t i = 0; i < key->count && places[key->items[i]]; i++)
            ARENA_PUSH(arena, &kept, places[key->items[i]] - 1);
        if (kept.count == key->count) stream_add_key(planner, stream, kept);
    }
}

// The delete of an upsert may hold nothing but its key.
static const Expr *spare_deletes(StreamPlanner *planner, const Stream *input, const Expr *value) {
    if (input->mode != CHANGES_UPSERT || expr_cannot_fail(value)) return value;
    return expr_sparing_removals(&planner->binding.builder, value);
}

Stream *stream_project(StreamPlanner *planner, const Stream *input, const Expr *const *expressions,
                       const Type *schema) {
    if (!input) return NULL;
    const Expr **values = ARENA_ARRAY(planner->binding.arena, const Expr *, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!expressions[i]) return NULL;
        values[i] = spare_deletes(planner, input, expressions[i]);
    }
    Stream *stream = stream_after(
        planner, planner_project(&planner->binding.builder, input->plan, values, schema), input);
    for (size_t i = 0; i < schema->field_count; i++)
        stream->columns[i] = describe_value(input, expressions[i]);
    project_keys(planner, stream, input, expressions);
    return stream;
}

Stream *stream_extend(StreamPlanner *planner, const Stream *input, const Expr *const *values,
                      size_t count) {
    if (!input) return NULL;
    Binding *binding = &planner->binding;
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, input->plan, 0, plan_width(input->plan));
    for (size_t i = 0; i < count; i++) {
        if (!values[i]) return NULL;
        outputs_add(binding, &outputs, values[i], NULL);
    }
    return stream_project(planner, input, outputs.values.items, outputs_row(binding, &outputs));
}

Stream *stream_narrow(StreamPlanner *planner, const Stream *input, const Type *schema) {
    if (!input) return NULL;
    Outputs outputs = {0};
    outputs_add_columns(&planner->binding, &outputs, input->plan, 0, schema->field_count);
    return stream_project(planner, input, outputs.values.items, schema);
}

// Filters.

static Stream *add_filter(StreamPlanner *planner, const Stream *input, const Expr *test,
                          const char *skip_reason) {
    if (!input || !test) return NULL;
    PlanNode node = {PLAN_FILTER, input->plan->schema, .skip_reason = skip_reason,
                     .predicate = spare_deletes(planner, input, test)};
    Stream *stream = stream_over(planner, &node, input);
    copy_keys(planner, stream, input);
    if (input->mode == CHANGES_UPSERT)
        stream->plan = stream_annotate(planner, stream->plan,
                                       (NodeChanges){CHANGES_UPSERT, .deletes_dropped = true});
    return stream;
}

Stream *stream_filter(StreamPlanner *planner, const Stream *input, const Expr *test) {
    if (!input || !test) return NULL;
    if (input->mode != CHANGES_RETRACT || !stream_expr_varies(input, test))
        return add_filter(planner, input, test, NULL);

    // The answer is kept with the row, so that its retraction gets the same.
    const Stream *tested =
        stream_settle(planner, stream_extend(planner, input, &test, 1), test->span);
    if (!tested) return NULL;
    const Expr *answer = planner_column(&planner->binding.builder, tested->plan->schema,
                                        plan_width(input->plan), test->span);
    return stream_narrow(planner, add_filter(planner, tested, answer, NULL), input->plan->schema);
}

// A row that is skipped is reported once, and not again with its retraction.
static const Stream *plan_skipping(StreamPlanner *planner, Site *site) {
    Binding *binding = &planner->binding;
    const Expr *test = site->node->predicate;
    const Stream *input = stream_of(planner, site_input(planner, site, 0));
    if (input && stream_expr_varies(input, test))
        input = stream_changes(planner, site_input(planner, site, 0));
    if (input && input->mode != CHANGES_APPEND) {
        const Expr *stays =
            BINDING_CALL(binding, test->span, "NOT", expr_row_removes(&binding->builder));
        input =
            add_filter(planner, input, BINDING_CALL(binding, test->span, "OR", stays, test), NULL);
    }
    return add_filter(planner, input, test, site->node->skip_reason);
}

// The rest.

static const Stream *plan_unnest(StreamPlanner *planner, Site *site) {
    const PlanNode *node = site->node;
    Site *below = site_input(planner, site, 0);
    const Stream *input = stream_of(planner, below);
    if (input && input->columns[node->unnest.column].varies) input = stream_changes(planner, below);
    Stream *stream = stream_over(planner, node, input);
    for (size_t i = 0; stream && node->unnest.ordinality && i < input->keys.count; i++) {
        ColumnList key = column_list_shift(input->keys.items[i], 0, planner->binding.arena);
        ARENA_PUSH(planner->binding.arena, &key, (uint32_t)plan_width(node) - 1);
        stream_add_key(planner, stream, key);
    }
    return stream;
}

// What is known of a column whose values come from either.
static StreamColumn either_column(StreamColumn a, StreamColumn b) {
    bool same_window = a.edge && a.edge == b.edge && time_window_equal(a.window, b.window);
    return (StreamColumn){a.time == b.time ? a.time : TIME_ROLE_NONE,
                          same_window ? a.edge : WINDOW_ROLE_NONE, same_window ? a.window : NULL,
                          a.varies || b.varies};
}

static const Stream *plan_expand(StreamPlanner *planner, Site *site) {
    const PlanNode *node = site->node;
    const Stream *input = stream_of(planner, site_input(planner, site, 0));
    if (!input) return NULL;
    Stream *stream = stream_after(
        planner, planner_with_input(&planner->binding.builder, node, input->plan), input);
    size_t width = plan_width(node);
    for (size_t i = 0; i < node->values.row_count * width; i++) {
        StreamColumn cell = describe_value(input, node->values.cells[i]);
        stream->columns[i % width] =
            i < width ? cell : either_column(stream->columns[i % width], cell);
    }
    return stream;
}

static const Stream *plan_branches(StreamPlanner *planner, Site *site) {
    const PlanNode **inputs =
        ARENA_ARRAY(planner->binding.arena, const PlanNode *, site->node->input_count);
    PlanNode node = *site->node;
    node.inputs = inputs;
    Stream *stream = stream_start(planner, site->node);
    for (size_t i = 0; i < node.input_count; i++) {
        const Stream *branch = stream_of(planner, site_input(planner, site, i));
        if (!branch) return NULL;
        inputs[i] = branch->plan;
        if (!stream->updater) stream->updater = branch->updater;
        for (size_t at = 0; at < plan_width(&node); at++)
            stream->columns[at] = i == 0 ? branch->columns[at]
                                         : either_column(stream->columns[at], branch->columns[at]);
    }
    stream->mode = stream->updater ? CHANGES_RETRACT : CHANGES_APPEND;
    stream->plan = stream_annotate(planner, &node, (NodeChanges){stream->mode});
    return stream;
}

// The batch stage can end the sources, but its count is in no checkpoint.
const Stream *rule_plain_limit(StreamPlanner *planner, Site *site) {
    if (planner->is_checkpointed) return NULL;
    const Stream *input = stream_of(planner, site_input(planner, site, 0));
    if (!input || input->mode != CHANGES_APPEND) return NULL;
    Stream *stream = stream_over(planner, site->node, input);
    copy_keys(planner, stream, input);
    return stream;
}

static const Stream *refuse_node(StreamPlanner *planner, const PlanNode *node) {
    Buffer line = {0};
    plan_append_line(&line, node, 0);
    stream_refuse(planner, node->kind == PLAN_JOIN ? node->join.span : (Span){0},
                  "Land the rows in a table, and query that.", "a stream cannot run \"%.*s\"",
                  (int)line.length, line.data);
    buffer_deinit(&line);
    return NULL;
}

const Stream *rule_step(StreamPlanner *planner, Site *site) {
    const PlanNode *node = site->node;
    if (node->kind == PLAN_FILTER && node->skip_reason) return plan_skipping(planner, site);
    if (plan_is_step(node)) {
        const Stream *input = stream_of(planner, site_input(planner, site, 0));
        return node->kind == PLAN_FILTER
                   ? stream_filter(planner, input, node->predicate)
                   : stream_project(planner, input, node->expressions, node->schema);
    }
    switch (node->kind) {
    case PLAN_SCAN: return rule_scan(planner, site);
    case PLAN_VALUES: return stream_start(planner, node);
    case PLAN_UNNEST: return plan_unnest(planner, site);
    case PLAN_EXPAND: return plan_expand(planner, site);
    case PLAN_UNION: return plan_branches(planner, site);
    default: return refuse_node(planner, node);
    }
}

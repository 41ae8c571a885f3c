// plan_text.c: a plan as EXPLAIN shows it.
#include "sql/plan_text.h"

#include "base/text.h"
#include "expr/aggregate.h"
#include "sql/changes.h"
#include "sql/lookup_plan.h"
#include "sql/stream/keyed_plan.h"
#include "sql/time_window.h"

static void append_names(Buffer *out, const Type *schema, size_t first) {
    for (size_t i = first; i < schema->field_count; i++)
        buffer_printf(out, "%s%s", i > first ? ", " : "", schema->fields[i].name);
}

static void append_projection(Buffer *out, const PlanNode *plan) {
    for (size_t i = 0; i < plan->schema->field_count; i++) {
        const Expr *value = plan->expressions[i];
        const char *name = plan->schema->fields[i].name;
        buffer_append_text(out, i > 0 ? ", " : "Project ");
        expr_append_text(out, value);
        if (value->kind != EXPR_COLUMN || strcmp(value->name, name) != 0)
            buffer_printf(out, " AS %s", name);
    }
}

static const char *column_name(const PlanNode *input, uint32_t column) {
    return input->schema->fields[column].name;
}

// A ROW shows its fields, since a scan may read only some.
static void append_scanned(Buffer *out, const Type *row, bool with_fields) {
    for (size_t i = 0; i < row->field_count; i++) {
        buffer_printf(out, "%s%s", i > 0 ? ", " : "(", row->fields[i].name);
        if (with_fields && row->fields[i].type->kind == TYPE_ROW)
            append_scanned(out, row->fields[i].type, true);
    }
    buffer_append_text(out, row->field_count > 0 ? ")" : "()");
}

void plan_append_columns(Buffer *out, const char *lead, const PlanNode *input,
                         const ColumnList *columns) {
    for (size_t i = 0; i < columns->count; i++)
        buffer_printf(out, "%s%s", i > 0 ? ", " : lead, column_name(input, columns->items[i]));
}

void plan_append_order(Buffer *out, const char *lead, const PlanNode *input, const SortKeys *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        SortKey key = keys->items[i];
        buffer_printf(out, "%s%s%s", i > 0 ? ", " : lead, column_name(input, key.column),
                      key.descending ? " DESC" : "");
        if (key.descending == key.nulls_first)
            buffer_append_text(out, key.nulls_first ? " NULLS FIRST" : " NULLS LAST");
    }
}

void plan_append_calls(Buffer *out, const PlanNode *input, const AggregateCalls *calls) {
    for (size_t i = 0; i < calls->count; i++) {
        const AggregateCall *call = &calls->items[i];
        buffer_printf(out, "%s%s(", i > 0 ? ", " : " ", call->aggregate->name);
        plan_append_columns(out, call->distinct ? "DISTINCT " : "", input, &call->arguments);
        buffer_append_byte(out, ')');
        if (call->filter != COLUMN_NONE)
            buffer_printf(out, " FILTER (%s)", column_name(input, call->filter));
    }
}

static void append_join(Buffer *out, const PlanNode *plan) {
    static const char *const kinds[] = {
        [JOIN_INNER] = "Inner", [JOIN_LEFT] = "Left",     [JOIN_RIGHT] = "Right",
        [JOIN_FULL] = "Full",   [JOIN_SINGLE] = "Single", [JOIN_SEMI] = "Semi",
        [JOIN_ANTI] = "Anti",   [JOIN_MARK] = "Mark",
    };
    const PlanJoin *join = &plan->join;
    buffer_printf(out, "%s join%s", kinds[join->kind], join->keys.count ? "" : " of all pairs");
    for (size_t i = 0; i < join->keys.count; i++) {
        JoinKey key = join->keys.items[i];
        buffer_printf(out, "%s%s %s %s", i > 0 ? ", " : " on ",
                      column_name(plan->inputs[0], key.left),
                      key.nulls_match ? "IS NOT DISTINCT FROM" : "=",
                      column_name(plan->inputs[1], key.right));
    }
    if (join->as_of)
        buffer_printf(out, " as of %s",
                      join->as_of == AS_OF_CLOCK ? "now"
                                                 : column_name(plan->inputs[0], join->left_time));
    if (!join->condition) return;
    buffer_append_text(out, " where ");
    expr_append_text(out, join->condition);
}

static void append_sort(Buffer *out, const PlanNode *plan) {
    const PlanSort *sort = &plan->sort;
    buffer_append_text(out, plan->kind == PLAN_SORT ? "Sort" : "Limit");
    plan_append_order(out, " by ", plan->inputs[0], &sort->keys);
    if (sort->limit != LIMIT_NONE)
        buffer_printf(out, "%s %s", plan->kind == PLAN_SORT ? ", keep" : "",
                      count_text((uint64_t)sort->limit).text);
    if (sort->offset > 0) buffer_printf(out, ", skip %s", count_text((uint64_t)sort->offset).text);
}

static void append_windowing(Buffer *out, const PlanNode *plan) {
    Arena scratch = {0};
    buffer_printf(out, "Windows %s of %s", time_window_text(plan->windowing.window, &scratch),
                  column_name(plan->inputs[0], plan->windowing.time));
    plan_append_columns(out, " for each ", plan->inputs[0], &plan->windowing.partition);
    arena_deinit(&scratch);
}

static void append_node(Buffer *out, const PlanNode *plan) {
    switch (plan->kind) {
    case PLAN_SCAN:
        buffer_printf(out, "Scan %s ", plan->source->table->name);
        append_scanned(out, plan->schema, plan->source->selective);
        break;
    case PLAN_VALUES:
        buffer_printf(out, "Values (%s %s)", count_text(plan->values.row_count).text,
                      plan->values.row_count == 1 ? "row" : "rows");
        break;
    case PLAN_PROJECT: append_projection(out, plan); break;
    case PLAN_FILTER:
        buffer_append_text(out, "Filter ");
        expr_append_text(out, plan->predicate);
        break;
    case PLAN_UNNEST: {
        const Type *input = plan->inputs[0]->schema;
        buffer_printf(out, "%s %s into (", plan->unnest.outer ? "Outer unnest" : "Unnest",
                      input->fields[plan->unnest.column].name);
        append_names(out, plan->schema, input->field_count);
        buffer_append_byte(out, ')');
        break;
    }
    case PLAN_WINDOWING:
    case PLAN_SESSIONS: append_windowing(out, plan); break;
    case PLAN_MATCH: buffer_append_text(out, "Match"); break;
    case PLAN_LOOKUP: lookup_append_text(out, plan); break;
    case PLAN_UNION: buffer_append_text(out, "Union all"); break;
    case PLAN_EXPAND:
        buffer_printf(out, "Expand into %zu grouping sets", plan->values.row_count);
        break;
    case PLAN_AGGREGATE:
        buffer_append_text(out, "Aggregate");
        plan_append_calls(out, plan->inputs[0], &plan->aggregate.calls);
        plan_append_columns(out, " by ", plan->inputs[0], &plan->aggregate.keys);
        break;
    case PLAN_JOIN: append_join(out, plan); break;
    case PLAN_WINDOW:
        buffer_append_text(out, "Window");
        plan_append_calls(out, plan->inputs[0], &plan->window.calls);
        plan_append_columns(out, " for each ", plan->inputs[0], &plan->window.partition);
        plan_append_order(out, " by ", plan->inputs[0], &plan->window.order);
        break;
    case PLAN_SORT:
    case PLAN_LIMIT: append_sort(out, plan); break;
    case PLAN_KEYED: buffer_append_text(out, plan->keyed->title); break;
    }
}

static void append_changes(Buffer *out, const PlanNode *plan) {
    const NodeChanges *changes = plan->changes;
    ChangeMode mode = changes                   ? changes->mode
                      : plan->kind == PLAN_SCAN ? plan->source->changes
                                                : CHANGES_APPEND;
    if (mode == CHANGES_APPEND) return;
    buffer_append_text(out, mode == CHANGES_UPSERT ? " [upserts" : " [retractions");
    if (changes) plan_append_columns(out, " by ", plan, &changes->key);
    if (changes && changes->deletes_dropped) buffer_append_text(out, ", deleting what fails");
    buffer_append_byte(out, ']');
}

static void append_state(Buffer *out, const PlanNode *plan) {
    const PlanKeyed *keyed = plan->keyed;
    buffer_printf(out, " {keeps %s; bounded by %s", keyed->keeps, keyed->bound ? keyed->bound : "");
    Arena scratch = {0};
    bool differ = plan->input_count == 2 && keyed->inputs[0].ttl_ms != keyed->inputs[1].ttl_ms;
    for (size_t i = 0; !keyed->bound && i <= differ; i++) {
        int64_t ttl_ms = keyed->inputs[i].ttl_ms;
        buffer_printf(out, "%s%s%s", ttl_ms ? "a TTL of " : "nothing",
                      ttl_ms ? time_length_text(ttl_ms * 1000, &scratch) : "",
                      !differ  ? ""
                      : i == 0 ? " on the left and "
                               : " on the right");
    }
    buffer_append_byte(out, '}');
    arena_deinit(&scratch);
}

void plan_append_line(Buffer *out, const PlanNode *plan, int indent) {
    Buffer line = {0};
    append_node(&line, plan);
    append_changes(&line, plan);
    if (plan->kind == PLAN_KEYED) append_state(&line, plan);
    buffer_printf(out, "%*s", 2 * indent, "");
    text_append_printable(out, buffer_bytes(&line));
    buffer_deinit(&line);
}

void plan_append_text(Buffer *out, const PlanNode *plan, int indent) {
    plan_append_line(out, plan, indent);
    buffer_append_byte(out, '\n');
    for (size_t i = 0; i < plan->input_count; i++)
        plan_append_text(out, plan->inputs[i], indent + 1);
}

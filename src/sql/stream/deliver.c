// deliver.c: brings the root's changes into the form that their reader needs.
// A table with a key applies retractions rightly if no two live rows ever share that key. If they
// may, one row's retraction would delete the other, so a materialiser goes first.
#include "expr/change_calls.h"
#include "sql/change_facts.h"
#include "sql/default_names.h"
#include "sql/optimizer.h"
#include "sql/stream/normalize.h"
#include "sql/stream/steps.h"

static bool reads_only(const Expr *expr, ColumnList columns) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!reads_only(expr->arguments[i], columns)) return false;
    return expr->deterministic &&
           (expr->kind != EXPR_COLUMN || column_list_has(columns, expr->index));
}

static const PlanNode *keyed_as_upserts(StreamPlanner *planner, const PlanNode *plan,
                                        const ColumnList *key) {
    const NodeChanges *changes = plan->changes;
    if (!changes->has_key || (key && !(column_list_covers(*key, changes->key) &&
                                       column_list_covers(changes->key, *key))))
        return NULL;
    Arena *arena = planner->binding.arena;
    PlanKeyed *keyed = arena_copy(arena, plan->keyed, sizeof *keyed);
    keyed->gives = CHANGES_UPSERT;
    keyed->layout = arena_printf(arena, "%s as upserts", keyed->layout);
    PlanNode *node =
        stream_annotate(planner, plan, (NodeChanges){CHANGES_UPSERT, .key = changes->key});
    node->keyed = keyed;
    return node;
}

// `plan` without the old side of its updates, or NULL if it cannot be known that each of those has
// a new side with the same `key`. Any key will do for one that is NULL.
static const PlanNode *as_upserts(StreamPlanner *planner, const PlanNode *plan,
                                  const ColumnList *key) {
    const ExprBuilder *builder = &planner->binding.builder;
    if (plan->kind == PLAN_KEYED) return keyed_as_upserts(planner, plan, key);
    if (!plan_is_step(plan)) return NULL;
    PlanNode node = *plan;
    ColumnList below = {0};
    if (plan->kind == PLAN_FILTER) {
        if (!key || !reads_only(plan->predicate, *key)) return NULL;
        below = *key;
    } else {
        const Expr **values = planner_open(builder, plan, (Span){0}).expressions;
        for (size_t i = 0; i < plan_width(plan); i++) {
            const Expr *column = expr_lossless_column(values[i]);
            if (key && column_list_has(*key, i)) {
                if (column) ARENA_PUSH(builder->arena, &below, column->index);
                if (!column && values[i]->kind != EXPR_CONSTANT) return NULL;
            } else if (!expr_cannot_fail(values[i])) {
                values[i] = expr_sparing_removals(builder, values[i]);
            }
        }
        node.expressions = values;
    }
    const PlanNode *input = as_upserts(planner, plan->inputs[0], key ? &below : NULL);
    if (!input) return NULL;
    return stream_annotate(planner, planner_with_input(builder, &node, input),
                           (NodeChanges){CHANGES_UPSERT});
}

static const Stream *materialize(StreamPlanner *planner, const Stream *input, ColumnList key) {
    Arena *arena = planner->binding.arena;
    PlanMaterialize details = {0};
    for (uint32_t i = 0; i < plan_width(input->plan); i++)
        if (!input->columns[i].varies && !column_list_has(key, i))
            ARENA_PUSH(arena, &details.compared, i);
    PlanKeyed keyed = {
        KEYED_MATERIALIZE,
        {{key}},
        CHANGES_UPSERT,
        .details = arena_copy(arena, &details, sizeof details),
        .title = arena_printf(arena, "Materialize%s",
                              stream_columns_text(planner, " by ", input->plan, key)),
        .keeps = "every row of the result",
        .layout = arena_printf(arena, "1%s",
                               stream_columns_layout(planner, " compares ", details.compared)),
    };
    Stream *stream = stream_keyed(planner, keyed, input->plan->schema, input, NULL);
    stream_add_key(planner, stream, key);
    return stream_narrow(planner, stream, input->plan->schema);
}

static const PlanNode *for_keyed_table(StreamPlanner *planner, Site *root,
                                       const StreamRequest *request) {
    ColumnList key = request->reader.key;
    const Stream *stream = root->stream;
    for (size_t i = 0; stream && i < key.count; i++)
        if (stream->columns[key.items[i]].varies) stream = stream_changes(planner, root);
    if (!stream) return NULL;

    const PlanNode *upserts = as_upserts(planner, stream->plan, &key);
    if (upserts) return upserts;
    if (request->materializing == MATERIALIZE_NONE ||
        (request->materializing == MATERIALIZE_AUTO && stream_is_unique(stream, key)))
        return stream->plan;
    return materialize(planner, stream, key)->plan;
}

static const PlanNode *refuse_appending(StreamPlanner *planner, const Stream *stream,
                                        const ChangeReader *reader) {
    Span span;
    const char *updater = stream_updater_text(planner, stream, &span);
    stream_refuse(planner, span,
                  reader->can_have_key ? "Give the target a PRIMARY KEY, and leave upserts enabled."
                                       : "Write to a table that has a PRIMARY KEY.",
                  "%s updates and deletes rows, and \"%s\" only takes inserts", updater,
                  name_for_people(reader->table));
    return NULL;
}

static const PlanNode *for_reader(StreamPlanner *planner, Site *root,
                                  const StreamRequest *request) {
    const Stream *stream = stream_of(planner, root);
    if (!stream || stream->mode == CHANGES_APPEND) return stream ? stream->plan : NULL;
    if (request->reader.key.count > 0) return for_keyed_table(planner, root, request);
    if (request->reader.table) return refuse_appending(planner, stream, &request->reader);

    const PlanNode *upserts =
        request->is_discarded ? as_upserts(planner, stream->plan, NULL) : NULL;
    return upserts ? upserts : stream->plan;
}

const PlanNode *stream_deliver(StreamPlanner *planner, Site *root, const StreamRequest *request) {
    const ExprBuilder *builder = &planner->binding.builder;
    const PlanNode *plan = for_reader(planner, root, request);
    if (!plan) return NULL;

    Projection top = planner_open(builder, plan, (Span){0});
    PlanNode node = {PLAN_PROJECT, root->node->schema, .expressions = top.expressions,
                     .updates = root->node->updates};
    NodeChanges changes = {plan->changes ? plan->changes->mode : CHANGES_APPEND,
                           .key = request->reader.key};
    return stream_annotate(planner, planner_with_input(builder, &node, top.input), changes);
}

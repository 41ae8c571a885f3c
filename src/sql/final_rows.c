// final_rows.c: reads a changelog as the rows that are left at its end. The folding is an ordinary
// aggregate right above the scan, so it spills, and the rest of the plan sees plain rows.
#include "expr/aggregate.h"
#include "expr/change_calls.h"
#include "sql/binding.h"
#include "sql/changes.h"
#include "sql/optimizer.h"

typedef struct Fold {
    Binding *binding;
    const PlanSource *source;
    Extension arguments;
    PlanAggregate aggregate;
    const Expr *removes;
    const Expr **values; // For each column of the source, over the aggregate's columns.
} Fold;

static const Expr *source_column(const Fold *fold, size_t index) {
    return planner_column(&fold->binding->builder, fold->source->output, index, fold->source->span);
}

static void group_by(Fold *fold, size_t column) {
    fold->values[column] = binding_column(fold->binding, fold->aggregate.keys.count,
                                          &fold->source->output->fields[column], (Span){0});
    ARENA_PUSH(fold->binding->arena, &fold->aggregate.keys, (uint32_t)column);
}

// Gives the call's column. `filter` may be NULL.
static const Expr *add_call(Fold *fold, const char *name, const Expr *value, const Expr *filter) {
    Binding *binding = fold->binding;
    const Aggregate *aggregate = value ? aggregate_bind(&binding->builder, name, false, &value,
                                                        &(size_t){1}, value->span, binding->err)
                                       : NULL;
    if (!aggregate) return NULL;

    AggregateCall call = {aggregate, .filter = COLUMN_NONE};
    ARENA_PUSH(binding->arena, &call.arguments, extension_column(&fold->arguments, value));
    if (filter) call.filter = extension_column(&fold->arguments, filter);
    ARENA_PUSH(binding->arena, &fold->aggregate.calls, call);
    return binding_column(binding, fold->aggregate.keys.count + fold->aggregate.calls.count - 1,
                          &(Field){name, aggregate->type}, (Span){0});
}

// LAST_VALUE passes over nulls, so it is given a ROW around the value.
static const Expr *last_value(Fold *fold, size_t column, bool skips_placeholders) {
    Binding *binding = fold->binding;
    const ExprBuilder *builder = &binding->builder;
    const Expr *value = source_column(fold, column);
    Span span = value->span;
    const Expr *counts = NULL;
    if (skips_placeholders)
        counts =
            BINDING_CALL(binding, span, "OR", fold->removes,
                         BINDING_CALL(binding, span, "NOT", expr_is_placeholder(builder, value)));

    const Expr *last = add_call(fold, "LAST_VALUE",
                                BINDING_CALL(binding, span, "ROW", value, fold->removes), counts);
    if (!last) return NULL;
    const Expr *kept = expr_field_at(builder, last, 0, span);
    if (!counts) return kept;
    return expr_known_value(builder, kept, expr_field_at(builder, last, 1, span), value->name);
}

static const PlanNode *finish_aggregate(const Fold *fold) {
    return planner_aggregate(&fold->binding->builder, extension_plan(&fold->arguments),
                             fold->aggregate);
}

// The last change of a key decides.
static const PlanNode *fold_by_key(Fold *fold) {
    const PlanSource *source = fold->source;
    size_t width = source->output->field_count;
    for (size_t i = 0; i < width; i++)
        if (source_key_part(source, i) >= 0) group_by(fold, i);
    for (size_t i = 0; i < width; i++)
        if (!fold->values[i] &&
            !(fold->values[i] = last_value(fold, i, source_may_hold_placeholder(source, i))))
            return NULL;

    const Expr *removed = add_call(fold, "LAST_VALUE", fold->removes, NULL);
    const Expr *lives = BINDING_CALL(fold->binding, source->span, "NOT", removed);
    return lives ? planner_filter(&fold->binding->builder, finish_aggregate(fold), lives) : NULL;
}

// With no key, a retraction takes away one row that equals it.
static const PlanNode *fold_by_row(Fold *fold) {
    const ExprBuilder *builder = &fold->binding->builder;
    const PlanSource *source = fold->source;
    for (size_t i = 0; i < source->physical->field_count; i++) {
        group_by(fold, i);
        if (source_may_hold_placeholder(source, i))
            fold->values[i] = expr_without_placeholder(builder, fold->values[i]);
    }
    for (size_t i = source->physical->field_count; i < source->output->field_count; i++)
        if (!(fold->values[i] = last_value(fold, i, false))) return NULL;
    const Expr *removals = add_call(fold, "ARRAY_AGG", fold->removes, NULL);
    if (!removals) return NULL;

    Extension groups = {fold->binding, finish_aggregate(fold)};
    // The changes between two snapshots may well remove older rows.
    const char *strict = source->table->reading ? NULL : source->table->name;
    PlanUnnest copies = {
        extension_column(&groups, expr_surviving_copies(builder, removals, strict))};
    return planner_unnest(builder, extension_plan(&groups), copies,
                          type_row(builder->arena, &(Field){"copy", type_of(TYPE_BOOLEAN)}, 1));
}

// `changes` has the columns of the source.
static const PlanNode *fold_changes(Binding *binding, const PlanSource *source,
                                    const PlanNode *changes) {
    Fold fold = {binding,
                 source,
                 {binding, changes},
                 .removes = expr_row_removes(&binding->builder),
                 .values = ARENA_ARRAY(binding->arena, const Expr *, plan_width(changes))};
    const PlanNode *rows =
        source->table->primary_key.count > 0 ? fold_by_key(&fold) : fold_by_row(&fold);
    return rows ? planner_project(&binding->builder, rows, fold.values, source->output) : NULL;
}

static const PlanNode *under_steps(const PlanNode *plan) {
    return plan_is_step(plan) ? under_steps(plan->inputs[0]) : plan;
}

// The scan, less the changes of the database tables that the filters right above it turn away.
// Sets `open` while `plan` still has the scan's columns.
static const PlanNode *chosen_changes(Binding *binding, const PlanNode *plan, bool *open) {
    *open = true;
    if (plan->kind == PLAN_SCAN) return plan;
    const PlanNode *changes = chosen_changes(binding, plan->inputs[0], open);
    *open &= plan->kind == PLAN_FILTER;

    ExprList tests = {0};
    if (*open) conjuncts_add(&tests, plan->predicate, binding->arena);
    for (size_t i = 0; i < tests.count; i++)
        if (expr_reads_only_origins(tests.items[i], under_steps(plan)->source))
            changes = planner_filter_on_top(&binding->builder, changes, tests.items[i], NULL);
    return changes;
}

static const PlanNode *replace_scan(Binding *binding, const PlanNode *plan, const PlanNode *rows) {
    if (plan->kind == PLAN_SCAN) return rows;
    return planner_with_input(&binding->builder, plan,
                              replace_scan(binding, plan->inputs[0], rows));
}

// `plan` is projections and filters over a changelog. Only the columns that they use are kept.
static const PlanNode *fold_under_steps(Binding *binding, const PlanNode *plan) {
    const ExprBuilder *builder = &binding->builder;
    const PlanNode *rows = fold_changes(binding, under_steps(plan)->source,
                                        chosen_changes(binding, plan, &(bool){false}));
    if (!rows) return NULL;
    Projection top =
        planner_open(builder, prune_columns(builder, replace_scan(binding, plan, rows)), (Span){0});
    PlanNode root = {PLAN_PROJECT, plan->schema, .expressions = top.expressions,
                     .updates = plan->updates};
    return planner_with_input(builder, &root, top.input);
}

static const PlanNode *fold_all(Binding *binding, const PlanNode *plan) {
    if (!plan_find_changelog(plan)) return plan;
    if (under_steps(plan)->kind == PLAN_SCAN) return fold_under_steps(binding, plan);

    const PlanNode **inputs = ARENA_ARRAY(binding->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        if (!(inputs[i] = fold_all(binding, plan->inputs[i]))) return NULL;
    PlanNode *copy = arena_copy(binding->arena, plan, sizeof *plan);
    copy->inputs = inputs;
    return copy;
}

const PlanNode *plan_final_rows(Binder *binder, const PlanNode *plan, Error *err) {
    Binding binding = binding_start(binder, err);
    return fold_all(&binding, plan);
}

const PlanNode *plan_fold_retractions(Binder *binder, const PlanNode *plan, Error *err) {
    Binding binding = binding_start(binder, err);
    const TableDefinition *table = ARENA_NEW(binder->arena, TableDefinition);
    PlanSource source = {table, .physical = plan->schema, .output = plan->schema};
    return fold_changes(&binding, &source, plan);
}

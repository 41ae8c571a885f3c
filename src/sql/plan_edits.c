// plan_edits.c: plans the two parts of a MERGE, UPDATE or DELETE: the source, and its join with the
// target. Each pair of rows is given the number of its clause, and every value is a CASE over that
// number, so a clause's expressions are computed only for its own rows.
#include "sql/editing.h"
#include "sql/optimizer.h"
#include "sql/subquery.h"

// Stands for the clause of a row that has matched, and that no clause takes. The others count
// from 1.
enum { CLAUSE_NONE };

const PlanNode *plan_spool(Binding *binding, const char *name, const Type *schema) {
    TableDefinition *table = ARENA_NEW(binding->arena, TableDefinition);
    table->name = name;
    table->expected_rows = 1; // So that a join holds this side, and the target's files stream past.
    PlanSource *source = ARENA_NEW(binding->arena, PlanSource);
    source->table = table;
    source->physical = source->output = schema;
    source->metadata = type_row(binding->arena, schema->fields, 0);
    return planner_scan(&binding->builder, source);
}

ExprList editing_expressions(Editing *editing) {
    Arena *arena = editing->binding.arena;
    ExprList all = {0};
    if (editing->on) ARENA_PUSH(arena, &all, editing->on);
    for (size_t i = 0; i < editing->clauses.count; i++) {
        const Clause *clause = &editing->clauses.items[i];
        if (clause->condition) ARENA_PUSH(arena, &all, clause->condition);
        for (size_t j = 0; clause->stored && j < editing_columns(editing)->field_count; j++)
            ARENA_PUSH(arena, &all, clause->stored[j]);
    }
    return all;
}

// The spool's first column is TRUE, and so tells after an outer join whether there is a source row.
const Expr **plan_source(Editing *editing, ExprList more, const PlanNode **spool) {
    Binding *binding = &editing->binding;
    const ExprBuilder *builder = &binding->builder;
    const PlanNode *source =
        editing->source ? editing->source : bind_single_row(binding, editing->span);
    size_t first = editing->width, end = first + plan_width(source);
    bool *used = ARENA_ARRAY(binding->arena, bool, end);
    ExprList readers = editing_expressions(editing);
    for (size_t i = 0; i < readers.count; i++)
        expr_mark_columns(readers.items[i], used);

    Outputs outputs = {0};
    const Expr **spooled = ARENA_ARRAY(binding->arena, const Expr *, end);
    outputs_add(binding, &outputs, expr_boolean(builder, true, editing->span), "present");
    for (size_t i = first; i < end; i++) {
        if (!used[i]) continue;
        spooled[i] = binding_column(binding, outputs.values.count,
                                    &source->schema->fields[i - first], editing->span);
        outputs_add_columns(binding, &outputs, source, i - first, i - first + 1);
    }
    for (size_t i = 0; i < more.count; i++)
        outputs_add(binding, &outputs, expr_shift(more.items[i], -(ptrdiff_t)first, binding->arena),
                    NULL);

    source = outputs_project(binding, &outputs, source);
    editing->bound->source = planner_finish_job(builder, source, source->schema);
    *spool = plan_spool(binding, "the source's rows", source->schema);
    editing->bound->edits.spool = (*spool)->source;
    plan_pruning(editing, spooled);
    return spooled;
}

static const Expr *number(Binding *binding, size_t value, Span span) {
    return expr_constant(&binding->builder, type_of(TYPE_INT), (Value){.integer = (int64_t)value},
                         span);
}

const Expr *choose_clause(Editing *editing, const Expr *has_target, const Expr *has_source) {
    Binding *binding = &editing->binding;
    Span span = editing->span;
    const Expr *kinds[] = {
        [WHEN_MATCHED] = BINDING_CALL(binding, span, "AND", has_target, has_source),
        [WHEN_NOT_MATCHED] = BINDING_CALL(binding, span, "NOT", has_target),
        [WHEN_NOT_MATCHED_BY_SOURCE] = BINDING_CALL(binding, span, "NOT", has_source),
    };
    ExprList cases = {0};
    for (size_t i = 0; i < editing->clauses.count; i++) {
        const Clause *clause = &editing->clauses.items[i];
        const Expr *test = kinds[clause->ast->when];
        if (clause->condition) test = BINDING_CALL(binding, span, "AND", test, clause->condition);
        ARENA_PUSH(binding->arena, &cases, test);
        ARENA_PUSH(binding->arena, &cases, number(binding, i + 1, span));
    }
    if (editing->bound->checks_duplicates) {
        ARENA_PUSH(binding->arena, &cases, kinds[WHEN_MATCHED]);
        ARENA_PUSH(binding->arena, &cases, number(binding, CLAUSE_NONE, span));
    }
    return binding_call(binding, span, "CASE", cases.items, cases.count);
}

// The value for the clause that `clause` names. A NULL among `values` is not wanted.
static const Expr *by_clause(Editing *editing, const Expr *clause, const Expr *const *values,
                             size_t count, const Field *field) {
    Binding *binding = &editing->binding;
    Span span = editing->span;
    ExprList cases = {0};
    const Expr *common = NULL;
    bool differ = false;
    for (size_t i = 0; i < count; i++) {
        if (!values[i]) continue;
        differ |= common && !expr_equal(common, values[i]);
        common = values[i];
        if (!clause) return common;
        ARENA_PUSH(binding->arena, &cases,
                   BINDING_CALL(binding, span, "=", clause, number(binding, i, span)));
        ARENA_PUSH(binding->arena, &cases, values[i]);
    }
    if (!common) return expr_null(&binding->builder, field->type, span);
    if (!differ && common->kind != EXPR_CALL && expr_cannot_fail(common)) return common;

    const Expr *value = binding_call(binding, span, "CASE", cases.items, cases.count);
    if (!value || !binding_grow(binding, cases.count, span)) return NULL;
    return expr_assign(&binding->builder, value, &(Field){field->name, field->type}, LENGTH_IGNORE,
                       binding->err);
}

bool edit_columns(Editing *editing, const Expr *clause, Outputs *columns) {
    static const char *const names[] = {"action", "_file_hash", "_pos", "_row_id"};
    Binding *binding = &editing->binding;
    const Clause *clauses = editing->clauses.items;
    size_t count = editing->clauses.count + 1;
    const Expr **values = ARENA_ARRAY(binding->arena, const Expr *, count);
    if (editing->bound->checks_duplicates)
        values[CLAUSE_NONE] = number(binding, ACTION_KEEP, editing->span);
    for (size_t i = 1; i < count; i++)
        values[i] = number(binding, clauses[i - 1].ast->action, editing->span);
    const Expr *action =
        by_clause(editing, clause, values, count, &(Field){names[0], type_of(TYPE_INT)});
    if (!action) return false;
    for (size_t i = 0; i < EDIT_COLUMN_ROW; i++)
        outputs_add(binding, columns, i == EDIT_COLUMN_ACTION ? action : editing->facts[i],
                    names[i]);

    const Type *row = editing_columns(editing);
    values[CLAUSE_NONE] = NULL;
    for (size_t column = 0; editing->ast->command != EDIT_DELETE && column < row->field_count;
         column++) {
        for (size_t i = 1; i < count; i++)
            values[i] = clauses[i - 1].stored ? clauses[i - 1].stored[column] : NULL;
        const Expr *value = by_clause(editing, clause, values, count, &row->fields[column]);
        if (!value) return false;
        outputs_add(binding, columns, value, row->fields[column].name);
    }
    return true;
}

// The source's columns in their places, as far as they were spooled, and then its presence.
static const PlanNode *plan_source_side(Editing *editing) {
    Binding *binding = &editing->binding;
    const PlanNode *spool;
    const Expr **spooled = plan_source(editing, (ExprList){0}, &spool);
    Outputs outputs = {0};
    for (size_t i = 0; editing->source && i < plan_width(editing->source); i++) {
        const Field *field = &editing->source->schema->fields[i];
        const Expr *value = spooled[editing->width + i];
        outputs_add(binding, &outputs,
                    value ? value : expr_null(&binding->builder, field->type, editing->span),
                    field->name);
    }
    outputs_add_columns(binding, &outputs, spool, 0, 1);
    return outputs_project(binding, &outputs, spool);
}

// The optimizer would test a clause's condition before the join, on rows that are not the clause's,
// and would work the clause out anew for each column. So it sees only what lies below these two.
static const PlanNode *plan_by_clause(Editing *editing, const PlanNode *plan, const Expr *clause,
                                      Outputs *columns) {
    Binding *binding = &editing->binding;
    const ExprBuilder *builder = &binding->builder;
    bool *used = ARENA_ARRAY(binding->arena, bool, plan_width(plan));
    used[clause->index] = true;
    for (size_t i = 0; i < columns->values.count; i++)
        expr_mark_columns(columns->values.items[i], used);
    Outputs read = {0};
    const Expr **places = ARENA_ARRAY(binding->arena, const Expr *, plan_width(plan));
    for (size_t i = 0; i < plan_width(plan); i++) {
        if (!used[i]) continue;
        places[i] =
            binding_column(binding, read.values.count, &plan->schema->fields[i], editing->span);
        outputs_add_columns(binding, &read, plan, i, i + 1);
    }
    plan = outputs_project(binding, &read, plan);
    plan = planner_finish(builder, plan, plan->schema);

    const Expr *applies =
        BINDING_CALL(binding, editing->span, "IS NOT NULL", places[clause->index]);
    if (!applies) return NULL;
    for (size_t i = 0; i < columns->values.count; i++)
        columns->values.items[i] =
            expr_substitute(columns->values.items[i], places, binding->arena);
    return outputs_project(binding, columns, planner_filter_on_top(builder, plan, applies, NULL));
}

static const PlanNode *plan_merge(Editing *editing, const PlanNode *side) {
    static const JoinKind kinds[2][2] = {{JOIN_INNER, JOIN_RIGHT}, {JOIN_LEFT, JOIN_FULL}};
    Binding *binding = &editing->binding;
    Span span = editing->span;
    JoinKind kind = kinds[editing_has(editing, WHEN_NOT_MATCHED_BY_SOURCE)]
                         [editing_has(editing, WHEN_NOT_MATCHED)];
    const PlanNode *plan = plan_join_on(binding, editing->scan, side, kind, editing->on, span);
    if (!plan) return NULL;

    const Expr *present = planner_column(&binding->builder, plan->schema,
                                         editing->width + plan_width(side) - 1, span);
    const Expr *clause = choose_clause(
        editing, BINDING_CALL(binding, span, "IS NOT NULL", editing->facts[EDIT_COLUMN_POSITION]),
        BINDING_CALL(binding, span, "IS NOT NULL", present));
    plan = clause ? plan_subqueries(binding, plan, (ExprList){&clause, 1}) : NULL;
    if (!plan) return NULL;
    Outputs numbered = {0}, columns = {0};
    outputs_add_columns(binding, &numbered, plan, 0, plan_width(plan));
    outputs_add(binding, &numbered, clause, "clause");
    plan = outputs_project(binding, &numbered, plan);

    clause = planner_column(&binding->builder, plan->schema, plan_width(plan) - 1, span);
    if (!edit_columns(editing, clause, &columns)) return NULL;
    plan = plan_subqueries(binding, plan, columns.values);
    return plan ? plan_by_clause(editing, plan, clause, &columns) : NULL;
}

static const PlanNode *plan_where(Editing *editing, const PlanNode *side) {
    Binding *binding = &editing->binding;
    const PlanNode *plan = editing->scan;
    if (editing->source)
        plan = binding_join(binding, plan, side, JOIN_SEMI, editing->on, editing->span);
    if (plan) plan = plan_filter(binding, plan, editing->where);
    Outputs columns = {0};
    if (!plan || !edit_columns(editing, NULL, &columns)) return NULL;
    plan = outputs_project(binding, &columns, plan_subqueries(binding, plan, columns.values));
    return plan ? planner_finish(&binding->builder, plan, plan->schema) : NULL;
}

bool plan_edits(Editing *editing) {
    const PlanNode *side = plan_source_side(editing);
    editing->bound->edits.plan =
        (editing->ast->command == EDIT_MERGE ? plan_merge : plan_where)(editing, side);
    return editing->bound->edits.plan;
}

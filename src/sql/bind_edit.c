// bind_edit.c: looks up the names in a MERGE, UPDATE or DELETE, and has it planned.
#include "sql/editing.h"
#include "sql/lookup_plan.h"
#include "sql/optimizer.h"
#include "sql/subquery.h"
#include "sql/versioned_name.h"

bool editing_has(const Editing *editing, MatchKind when) {
    for (size_t i = 0; i < editing->clauses.count; i++)
        if (editing->clauses.items[i].ast->when == when) return true;
    return false;
}

bool editing_does(const Editing *editing, EditAction action) {
    for (size_t i = 0; i < editing->clauses.count; i++)
        if (editing->clauses.items[i].ast->action == action) return true;
    return false;
}

static bool find_facts(Editing *editing) {
    static const char *const names[EDIT_COLUMN_ROW] = {[EDIT_COLUMN_FILE] = "_file_hash",
                                                       [EDIT_COLUMN_POSITION] = "_pos",
                                                       [EDIT_COLUMN_ROW_ID] = "_row_id"};
    Binding *binding = &editing->binding;
    const char *version = properties_get(&editing->bound->target->options, "format-version");
    bool needs_id = version && strcmp(version, "3") == 0 && editing->ast->command != EDIT_DELETE;
    for (size_t i = EDIT_COLUMN_FILE; i < EDIT_COLUMN_ROW; i++) {
        if (i == EDIT_COLUMN_ROW_ID && !needs_id) {
            editing->facts[i] = expr_null(&binding->builder, type_of(TYPE_BIGINT), editing->span);
            continue;
        }
        int index = type_find_field(editing->scan->schema, names[i]);
        if (index < (int)editing_columns(editing)->field_count) {
            binding_fail(binding, editing->span,
                         "the table has a column \"%s\", and that name is needed to tell its "
                         "rows apart",
                         names[i]);
            return error_hint(binding->err, "Rename the column with ALTER TABLE.");
        }
        editing->facts[i] =
            planner_column(&binding->builder, editing->scan->schema, (size_t)index, editing->span);
    }
    return true;
}

// The target's hints are about writing, so its scan gets none. Computed columns are written out at
// each use, which leaves every expression reading what the table stores.
static bool bind_target(Editing *editing) {
    Binding *binding = &editing->binding;
    AstFrom from = *editing->ast->target;
    CatalogEntry entry;
    if (!binding_find(binding, &from.table.name, &entry)) return false;
    if (!entry.table || !entry.table->owner || entry.table->reading)
        return binding_fail(binding, from.span,
                            "only an Iceberg table can be changed, and %s is not one",
                            entry.table ? entry.table->name : entry.view->name);

    from.table.hints = (Properties){0};
    // The branch may not exist yet. Each attempt chooses the snapshot to scan.
    if (entry.table->version.key)
        from.table.name = name_without_version(&from.table.name, binding->arena);
    if (!bind_from(binding, &from, &editing->target)) return false;
    Projection columns = planner_open(&binding->builder, editing->target.plan, from.span);
    editing->target.ranges.items[0].values = columns.expressions;
    editing->target.plan = NULL;
    editing->scan = columns.input;
    editing->width = plan_width(columns.input);
    editing->bound->target = entry.table;
    editing->bound->scanned = columns.input->source->table;
    return find_facts(editing);
}

static const Expr *bind_test(Editing *editing, const Scope *scope, const AstExpr *ast,
                             const char *place) {
    Binding *binding = &editing->binding;
    if (!ast) return expr_boolean(&binding->builder, true, editing->span);
    return binding_forbid(binding, bind_condition(binding, scope, ast), PENDING_MANY_ROWS, place);
}

static bool check_reachable(Editing *editing, const AstClause *ast) {
    if (!editing->takes_all[ast->when]) return true;
    binding_fail(&editing->binding, ast->span,
                 "this clause can never apply: an earlier one of its kind has no condition");
    return error_hint(editing->binding.err, "The first clause that fits a row is taken, so put the "
                                            "one without a condition last.");
}

static bool bind_clause(Editing *editing, const AstClause *ast, const Scope *scope,
                        const Scope *source) {
    Clause clause = {ast};
    if (!check_reachable(editing, ast)) return false;
    if (ast->condition) {
        clause.condition = bind_test(editing, scope, ast->condition, "in WHEN");
        if (!clause.condition) return false;
    }
    if (ast->action != ACTION_DELETE && !bind_assignments(editing, scope, source, &clause))
        return false;
    ARENA_PUSH(editing->binding.arena, &editing->clauses, clause);
    editing->takes_all[ast->when] |= !ast->condition;
    return true;
}

// A name that only the side without a row could supply deserves more than "no such column".
static bool explain_absent_side(Editing *editing, const AstClause *ast, const Scope *both,
                                const Scope *source) {
    Error *err = editing->binding.err, failure = *err;
    bool needs_both = ast->when != WHEN_MATCHED && bind_clause(editing, ast, both, source);
    *err = failure;
    if (!needs_both) return false;
    return error_hint(err, ast->when == WHEN_NOT_MATCHED
                               ? "In WHEN NOT MATCHED there is no target row to read."
                               : "In WHEN NOT MATCHED BY SOURCE there is no source row to read.");
}

static bool bind_merge(Editing *editing) {
    Binding *binding = &editing->binding;
    const AstEdit *ast = editing->ast;
    Scope source = {0}, both = {0};
    if (!bind_from(binding, ast->source, &source)) return false;
    editing->source = source.plan;
    source.plan = NULL;
    ARENA_PUSH(binding->arena, &both.ranges, editing->target.ranges.items[0]);
    for (size_t i = 0; i < source.ranges.count; i++) {
        source.ranges.items[i].first += editing->width;
        if (!scope_add_range(binding, &both, source.ranges.items[i])) return false;
    }
    editing->on = bind_test(editing, &both, ast->condition, "in ON");
    if (!editing->on) return false;
    find_equalities(editing);

    const Scope *scopes[] = {[WHEN_MATCHED] = &both,
                             [WHEN_NOT_MATCHED] = &source,
                             [WHEN_NOT_MATCHED_BY_SOURCE] = &editing->target};
    for (size_t i = 0; i < ast->clauses.count; i++) {
        const AstClause *clause = &ast->clauses.items[i];
        if (!bind_clause(editing, clause, scopes[clause->when], &source))
            return explain_absent_side(editing, clause, &both, &source);
    }
    return true;
}

static bool reads_table(const PlanNode *plan, const TableDefinition *table) {
    for (size_t i = 0; i < plan->input_count; i++)
        if (reads_table(plan->inputs[i], table)) return true;
    return plan->kind == PLAN_SCAN && plan->source->table == table;
}

// The subquery of `id IN (SELECT ...)`, or of such an EXISTS, serves as a source, so that its keys
// say which files to read.
static bool adopt_as_source(Editing *editing, const Expr *test) {
    if (editing->source || !pending_is(test, PENDING_SUBQUERY)) return false;
    Editing trial = *editing;
    const PlanNode *join = plan_filter(&trial.binding, editing->scan, test);
    if (!join || join->kind != PLAN_JOIN || join->join.kind != JOIN_SEMI ||
        join->inputs[0] != editing->scan || join->join.keys.count > 0 ||
        reads_table(join->inputs[1], editing->bound->scanned))
        return false;

    trial.source = join->inputs[1];
    trial.on = join->join.condition;
    find_equalities(&trial);
    for (size_t i = 0; i < trial.equalities.count; i++) {
        if (!equality_can_prune(&trial, &trial.equalities.items[i])) continue;
        *editing = trial;
        return true;
    }
    return false;
}

static bool bind_where(Editing *editing) {
    Binding *binding = &editing->binding;
    const Expr *where = bind_test(editing, &editing->target, editing->ast->condition, "in WHERE");
    if (!where) return false;
    ExprList tests = {0}, rest = {0};
    conjuncts_add(&tests, where, binding->arena);
    for (size_t i = 0; i < tests.count; i++)
        if (!adopt_as_source(editing, tests.items[i]))
            ARENA_PUSH(binding->arena, &rest, tests.items[i]);
    editing->where = binding_all(binding, rest, where->span);
    return editing->where &&
           bind_clause(editing, &editing->ast->clauses.items[0], &editing->target, NULL);
}

// As in Spark, it does no harm to match a row twice if all that can happen to it is a DELETE.
static bool needs_duplicate_check(const Editing *editing) {
    for (size_t i = 0; editing->ast->command == EDIT_MERGE && i < editing->clauses.count; i++) {
        const AstClause *clause = editing->clauses.items[i].ast;
        if (clause->when == WHEN_MATCHED)
            return clause->action != ACTION_DELETE || clause->condition;
    }
    return false;
}

bool bind_edit(Binder *binder, const AstEdit *ast, bool streams, BoundEdit *bound, Error *err) {
    *bound = (BoundEdit){0};
    Editing editing = {binding_start(binder, err), ast, bound, ast->target->span};
    Binding *binding = &editing.binding;
    if (!bind_target(&editing) || !common_tables_enter(binding, &ast->with, editing.span) ||
        !(ast->command == EDIT_MERGE ? bind_merge : bind_where)(&editing) ||
        !common_tables_leave(binding, NULL))
        return false;

    bound->needs_whole_source = editing_has(&editing, WHEN_NOT_MATCHED_BY_SOURCE);
    bound->checks_duplicates = !streams && needs_duplicate_check(&editing);
    if (!(streams ? plan_fold : plan_edits)(&editing) || !plan_key_check(&editing, streams))
        return false;
    if (!bound->source) return true;
    bound->source = plan_lookups(&binding->builder, bound->source, err);
    return bound->source;
}

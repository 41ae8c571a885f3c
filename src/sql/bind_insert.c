// bind_insert.c: fits the columns of a query to those of the table that it is inserted into.
#include "column/row_updates.h"
#include "sql/binding.h"
#include "sql/lookup_plan.h"

enum { FROM_NOWHERE = -1, FROM_PARTITION = -2, COLUMNS_LISTED_MAX = 20 };

typedef struct Insertion {
    Binding binding;
    const AstInsert *ast;
    const TableDefinition *table;
    NameIndex names;
    int *origins; // For each physical column: a column of the query, or one of the above.
    const Expr **values;
    bool *needs_old;
    LIST(Field) expected; // What the query must give.
} Insertion;

static bool refuse_metadata(Insertion *insertion, const TableColumn *column, Span span) {
    Error *err = insertion->binding.err;
    error_fill(err, ERR_UNSUPPORTED, "writing the metadata column \"%s\" is not supported yet",
               column->field.name);
    error_fill_hint(err, "Declare it VIRTUAL, or leave it out of the INSERT's column list.");
    return error_at(err, span);
}

static bool report_unwritable(Insertion *insertion, Identifier name) {
    const TableDefinition *table = insertion->table;
    for (size_t i = 0; i < table->columns.count; i++) {
        const TableColumn *column = &table->columns.items[i];
        if (strcmp(column->field.name, name.text) != 0) continue;
        if (column->kind == COLUMN_METADATA && !column->is_virtual)
            return refuse_metadata(insertion, column, name.span);
        return binding_fail(&insertion->binding, name.span, "\"%s\" is %s, so it cannot be written",
                            name.text, column->is_virtual ? "VIRTUAL" : "a computed column");
    }
    binding_fail(&insertion->binding, name.span, "there is no column \"%s\" in %s", name.text,
                 table->name);
    return binding_suggest(&insertion->binding, name.text, table->schema);
}

// Gives the position of a column that has no value yet, or fails with -1.
static int claim_column(Insertion *insertion, Identifier name) {
    int index = name_index_find(&insertion->names, name.text);
    if (index < 0) {
        report_unwritable(insertion, name);
        return -1;
    }
    if (insertion->origins[index] == FROM_NOWHERE) return index;
    binding_fail(&insertion->binding, name.span, "the INSERT names \"%s\" twice", name.text);
    return -1;
}

// Any type may be spelt as a string here: PARTITION (dt = '2024-05-01', hr = '08').
static const Expr *bind_partition_value(Binding *binding, const AstExpr *ast, const Type *type) {
    // CAST would turn '3.9' into 3, and a DECIMAL that is too large into NULL.
    if (ast->kind == AST_STRING && type_is_numeric(type))
        return expr_number(&binding->builder, bytes_of(ast->text), ast->span, binding->err);

    const Expr *value = bind_expression(binding, &(Scope){0}, ast);
    if (!value || ast->kind != AST_STRING || type->kind == TYPE_STRING || type->uuid) return value;
    return expr_cast(&binding->builder, value, type, ast->span, binding->err);
}

static bool bind_static_partition(Insertion *insertion) {
    Binding *binding = &insertion->binding;
    for (size_t i = 0; i < insertion->ast->partition.count; i++) {
        const StaticPartition *given = &insertion->ast->partition.items[i];
        int index = claim_column(insertion, given->column);
        if (index < 0) return false;

        const Expr *value = bind_partition_value(binding, given->value,
                                                 insertion->table->schema->fields[index].type);
        if (!value) return false;
        insertion->origins[index] = FROM_PARTITION;
        insertion->values[index] = value;
    }
    return true;
}

static void expect_column(Insertion *insertion, size_t index) {
    insertion->origins[index] = (int)insertion->expected.count;
    ARENA_PUSH(insertion->binding.arena, &insertion->expected,
               insertion->table->schema->fields[index]);
}

static const Expr *bind_left_out(Insertion *insertion, const TableColumn *column) {
    const ExprBuilder *builder = &insertion->binding.builder;
    const Field *field = &column->field;
    Span span = insertion->ast->target.span;
    if (column->default_value)
        return expr_constant(builder, field->type, *column->default_value, span);
    if (!column->has_default) return expr_null(builder, field->type, span);
    binding_fail(&insertion->binding, span,
                 "the column list leaves out \"%s\", which has a default that calve cannot write",
                 field->name);
    return NULL;
}

static bool expect_listed_columns(Insertion *insertion) {
    const Identifiers *listed = &insertion->ast->columns;
    for (size_t i = 0; i < listed->count; i++) {
        int index = claim_column(insertion, listed->items[i]);
        if (index < 0) return false;
        expect_column(insertion, (size_t)index);
    }

    const TableDefinition *table = insertion->table;
    for (size_t i = 0, stored = 0; i < table->columns.count; i++) {
        if (table->columns.items[i].kind != COLUMN_PHYSICAL) continue;
        size_t index = stored++;
        if (insertion->origins[index] != FROM_NOWHERE) continue;
        const TableColumn *column = &table->columns.items[i];
        insertion->needs_old[index] = column->field.required && !column->has_default;
        insertion->values[index] = bind_left_out(insertion, column);
        if (!insertion->values[index]) return false;
    }
    return true;
}

static bool expect_all_columns(Insertion *insertion) {
    const TableDefinition *table = insertion->table;
    for (size_t i = 0; i < table->columns.count; i++) {
        const TableColumn *column = &table->columns.items[i];
        if (column->kind == COLUMN_METADATA && !column->is_virtual)
            return refuse_metadata(insertion, column, insertion->ast->target.span);
    }
    for (size_t i = 0; i < table->schema->field_count; i++)
        if (insertion->origins[i] == FROM_NOWHERE) expect_column(insertion, i);
    return true;
}

static const char *list_names(Arena *arena, const Field *fields, size_t count) {
    const char *list = "";
    for (size_t i = 0; i < MIN(count, COLUMNS_LISTED_MAX); i++)
        list = arena_printf(arena, "%s%s%s", list, i > 0 ? ", " : "", fields[i].name);
    return count > COLUMNS_LISTED_MAX ? arena_printf(arena, "%s, ...", list) : list;
}

static bool check_width(Insertion *insertion, const Type *given) {
    Binding *binding = &insertion->binding;
    size_t expected = insertion->expected.count;
    if (given->field_count == expected) return true;
    binding_fail(binding, insertion->ast->target.span,
                 "the query gives %zu column%s, and the INSERT into %s needs %zu",
                 given->field_count, plural(given->field_count), insertion->table->name, expected);
    error_fill_detail(binding->err, "it gives (%s) for (%s)",
                      list_names(binding->arena, given->fields, given->field_count),
                      list_names(binding->arena, insertion->expected.items, expected));
    return error_hint(binding->err, "Columns match by position. To fill only some, list them: "
                                    "INSERT INTO t (a, b) SELECT ...");
}

static const PlanNode *drop_null_rows(Insertion *insertion, const PlanNode *plan) {
    Binding *binding = &insertion->binding;
    const ExprBuilder *builder = &binding->builder;
    Span span = insertion->ast->target.span;
    LIST(const Expr *) tests = {0};
    for (size_t i = 0; i < insertion->expected.count; i++) {
        if (!insertion->expected.items[i].required) continue;
        const Expr *value = planner_column(builder, plan->schema, i, span);
        const Expr *test = expr_call(builder, "IS NOT NULL", &value, 1, span, binding->err);
        if (!test) return NULL;
        ARENA_PUSH(binding->arena, &tests, test);
    }
    if (tests.count == 0) return plan;

    const Expr *all = tests.count == 1
                          ? tests.items[0]
                          : expr_call(builder, "AND", tests.items, tests.count, span, binding->err);
    return all ? planner_filter_on_top(builder, plan, all, "a NOT NULL column is NULL") : NULL;
}

static const PlanNode *mark_left_out(const Insertion *insertion, const PlanNode *root) {
    Arena *arena = insertion->binding.arena;
    bool *left_out = ARENA_ARRAY(arena, bool, plan_width(root));
    for (size_t i = 0; i < plan_width(root); i++)
        left_out[i] = insertion->origins[i] == FROM_NOWHERE;
    if (!memchr(left_out, true, plan_width(root))) return root;
    PlanNode *marked = arena_copy(arena, root, sizeof *root);
    RowUpdates updates = {left_out};
    if (memchr(insertion->needs_old, true, plan_width(root)))
        updates.needs_old = insertion->needs_old;
    marked->updates = arena_copy(arena, &updates, sizeof updates);
    return marked;
}

static const PlanNode *assign_columns(Insertion *insertion, const PlanNode *plan) {
    Binding *binding = &insertion->binding;
    const Type *schema = insertion->table->schema;
    Projection given = planner_open(&binding->builder, plan, insertion->ast->query->span);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (insertion->needs_old[i]) continue;
        int origin = insertion->origins[i];
        const Expr *value = origin >= 0 ? given.expressions[origin] : insertion->values[i];
        insertion->values[i] = expr_assign(&binding->builder, value, &schema->fields[i],
                                           binding->binder->settings.length_enforcer, binding->err);
        if (!insertion->values[i]) {
            error_fill_excerpt(binding->err, insertion->ast->target.span);
            error_fill_context(binding->err, "inserting into %s", insertion->table->name);
            return NULL;
        }
    }
    plan = planner_project(&binding->builder, given.input, insertion->values, schema);
    plan = mark_left_out(insertion, planner_finish_job(&binding->builder, plan, schema));
    return plan_lookups(&binding->builder, plan, binding->err);
}

bool bind_insert(Binder *binder, const AstInsert *insert, BoundInsert *bound, Error *err) {
    Insertion insertion = {binding_start(binder, err), insert};
    Binding *binding = &insertion.binding;
    CatalogEntry entry = {insert->table};
    if (!entry.table && !binding_find(binding, &insert->target, &entry)) return false;
    if (!entry.table)
        return binding_fail(binding, insert->target.span, "%s is a view, so it cannot be written",
                            entry.view->name);

    const Type *schema = entry.table->schema;
    insertion.table = entry.table;
    insertion.names = name_index_build(schema, binder->arena);
    insertion.values = ARENA_ARRAY(binder->arena, const Expr *, schema->field_count);
    insertion.needs_old = ARENA_ARRAY(binder->arena, bool, schema->field_count);
    insertion.origins = ARENA_ARRAY(binder->arena, int, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++)
        insertion.origins[i] = FROM_NOWHERE;
    if (!bind_static_partition(&insertion)) return false;
    if (insert->columns.count > 0 ? !expect_listed_columns(&insertion)
                                  : !expect_all_columns(&insertion))
        return false;

    const PlanNode *plan = bind_subquery(binding, insert->query);
    if (!plan || !check_width(&insertion, plan->schema)) return false;
    if (binder->settings.not_null_enforcer == NOT_NULL_DROP)
        plan = drop_null_rows(&insertion, plan);
    if (plan) plan = assign_columns(&insertion, plan);
    *bound = (BoundInsert){entry.table, binding_options(binding, entry.table, &insert->hints), plan,
                           insertion.values};
    return plan != NULL;
}

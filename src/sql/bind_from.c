// bind_from.c: plans a FROM clause, and gathers the names that it brings into view.
#include "sql/subquery.h"

// Gives the columns of `row`, which stand in the scope's plan from `first` on, their names.
static bool add_range(Binding *binding, Scope *scope, const AstFrom *from, ObjectName name,
                      const Type *row, size_t first) {
    const Identifier *alias = &from->alias.name;
    if (alias->text) name = (ObjectName){.object = alias->text, .span = alias->span};
    row = bind_column_names(binding, row, from->alias.columns);
    return row && binding_grow(binding, plan_width(scope->plan), from->span) &&
           scope_add_range(binding, scope,
                           (Range){name, name_index_build(row, binding->arena), first});
}

static bool has_same_names(const Type *a, const Type *b) {
    if (a->field_count != b->field_count) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0) return false;
    return true;
}

static const PlanNode *bind_view(Binding *binding, const ViewDefinition *view, Span span,
                                 const Type **row) {
    Namespace home = binding->home;
    CommonScope *common = binding->common;
    Correlation *outer = binding->outer;
    binding->outer = NULL;
    binding->home = view->home;
    binding->common = NULL;
    const PlanNode *plan = bind_subquery(binding, view->query);
    binding->outer = outer;
    binding->home = home;
    binding->common = common;
    if (!plan) {
        if (!*binding->err->context)
            error_fill_context(binding->err, "reading the view %s", view->name);
        return NULL;
    }

    if (!has_same_names(row_with_distinct_names(plan->schema, binding->arena),
                        view->query_schema)) {
        binding_fail(binding, span, "the tables under the view %s have other columns now",
                     view->name);
        error_fill_hint(binding->err, "Drop the view and create it again.");
        return NULL;
    }
    size_t count = plan->schema->field_count;
    Field *fields = ARENA_ARRAY(binding->arena, Field, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = (Field){view->schema->fields[i].name, plan->schema->fields[i].type};
    *row = type_row(binding->arena, fields, count);
    return plan;
}

static CommonScope *find_common_table(const Binding *binding, const ObjectName *name) {
    if (name->database) return NULL;
    CommonScope *common = binding->common;
    while (common && strcmp(common->table->alias.name.text, name->object) != 0)
        common = common->outer;
    return common;
}

static bool bind_named(Binding *binding, const AstFrom *from, Scope *scope) {
    const SqlCatalog *catalog = &binding->binder->catalog;
    Properties hints;
    if (!bind_read_hints(binding, from, &hints)) return false;
    ObjectName name = from->table.name;
    CommonScope *common = from->table.path ? NULL : find_common_table(binding, &name);
    CatalogEntry entry = {0};
    if (from->table.path) {
        if (!catalog->find_path(catalog->context, from->table.path, from->span, &entry.table,
                                binding->err))
            return error_at(binding->err, from->span);
    } else if (!common && !binding_find(binding, &name, &entry)) {
        return false;
    }
    if (!entry.table && hints.count > 0)
        return binding_fail(binding, from->span, "%s needs a table, and %s is a %s",
                            from->table.hints.count > 0 ? "an OPTIONS hint" : "AS OF", name.object,
                            common ? "WITH query" : "view");

    const Type *row = NULL;
    size_t unlisted = 0;
    if (common) {
        scope->plan = bind_common_table(binding, common, &row);
    } else if (entry.view) {
        scope->plan = bind_view(binding, entry.view, from->span, &row);
    } else {
        scope->plan = bind_scan(binding, entry.table, &hints, from->span, &unlisted);
    }
    if (!scope->plan) return false;

    if (!name.database) name.database = binding->home.database;
    if (!name.catalog) name.catalog = binding->home.catalog;
    if (!row) row = scope->plan->schema;
    if (from->alias.columns.count > 0) {
        row = type_row(binding->arena, row->fields, row->field_count - unlisted);
        unlisted = 0;
    }
    if (!add_range(binding, scope, from, name, row, 0)) return false;
    scope->ranges.items[scope->ranges.count - 1].unlisted = unlisted;
    return true;
}

// A ROW element becomes a column for each field, unless the alias names just one for the whole.
static bool spreads(const AstFrom *from, const Type *collection) {
    const Type *element = collection->fields[0].type;
    if (collection->kind != TYPE_ARRAY || element->kind != TYPE_ROW) return false;
    bool names_one = from->alias.columns.count == 1 + (size_t)from->unnest.ordinality;
    return !names_one || element->field_count == 1;
}

static const Type *unnested_columns(Binding *binding, const AstFrom *from, const Type *collection,
                                    bool spread) {
    const Type *item = spread ? collection->fields[0].type : collection;
    LIST(Field) fields = {0};
    for (size_t i = 0; i < item->field_count; i++) {
        const char *name = item->fields[i].name;
        if (item->kind == TYPE_MAP) name = i == 0 ? "KEY" : "VALUE";
        if (item->kind == TYPE_ARRAY)
            name = from->alias.name.text ? from->alias.name.text : "EXPR$0";
        ARENA_PUSH(binding->arena, &fields, (Field){name, item->fields[i].type});
    }
    if (from->unnest.ordinality)
        ARENA_PUSH(binding->arena, &fields, (Field){"ORDINALITY", type_of(TYPE_INT)});
    return bind_column_names(binding, type_row(binding->arena, fields.items, fields.count),
                             from->alias.columns);
}

bool bind_unnest(Binding *binding, const AstFrom *from, bool outer, Scope *scope) {
    const AstExpr *ast = from->unnest.collection;
    const Expr *collection = bind_value(binding, scope, ast);
    if (!binding_forbid(binding, collection, PENDING_MANY_ROWS, "in FROM")) return false;
    const Type *type = collection->type;
    if (type->kind != TYPE_ARRAY && type->kind != TYPE_MAP)
        return binding_fail(binding, ast->span, "UNNEST needs an ARRAY or a MAP, and this is %s",
                            type_sql(type, binding->arena));

    Extension input = {binding, plan_subqueries(binding, scope->plan, (ExprList){&collection, 1})};
    if (!input.input) return false;
    PlanUnnest unnest = {extension_column(&input, collection), spreads(from, type), outer,
                         from->unnest.ordinality};
    const Type *added = unnested_columns(binding, from, type, unnest.spread);
    if (!added) return false;
    scope->plan = extension_plan(&input);
    size_t first = plan_width(scope->plan);
    scope->plan = planner_unnest(&binding->builder, scope->plan, unnest, added);
    return add_range(binding, scope, from, (ObjectName){0}, added, first);
}

bool bind_from(Binding *binding, const AstFrom *from, Scope *scope) {
    switch (from->kind) {
    case FROM_TABLE: return bind_named(binding, from, scope);
    case FROM_QUERY:
    case FROM_LATERAL:
        scope->plan = bind_subquery(binding, from->query);
        return scope->plan &&
               add_range(binding, scope, from, (ObjectName){0}, scope->plan->schema, 0);
    case FROM_WINDOWS:
        scope->plan = bind_window_function(binding, from);
        return scope->plan &&
               add_range(binding, scope, from, (ObjectName){0}, scope->plan->schema, 0);
    case FROM_MATCH:
        scope->plan = bind_match(binding, from);
        return scope->plan &&
               add_range(binding, scope, from, (ObjectName){0}, scope->plan->schema, 0);
    case FROM_UNNEST:
        scope->plan = bind_single_row(binding, from->span);
        return bind_unnest(binding, from, false, scope);
    case FROM_JOIN: return bind_join(binding, from, scope);
    }
    UNREACHABLE();
}

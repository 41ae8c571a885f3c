// bind_query.c: plans whole queries and WITH, and defines views.
#include "sql/binding.h"

#include "base/limits.h"
#include "sql/lookup_plan.h"

// What a query costs against SQL_PLAN_SIZE_MAX beside its columns, for the nodes that it becomes.
enum { QUERY_SIZE = 8 };

const Type *bind_column_names(Binding *binding, const Type *row, Identifiers columns) {
    if (columns.count == 0) return row;
    if (columns.count != row->field_count) {
        Span span = columns.items[0].span;
        span.end = columns.items[columns.count - 1].span.end;
        binding_fail(binding, span, "the list has %zu name%s for %zu column%s", columns.count,
                     plural(columns.count), row->field_count, plural(row->field_count));
        return NULL;
    }

    Field *fields = ARENA_ARRAY(binding->arena, Field, columns.count);
    for (size_t i = 0; i < columns.count; i++)
        fields[i] = (Field){columns.items[i].text, row->fields[i].type};
    const Type *renamed = type_row(binding->arena, fields, columns.count);

    NameIndex index = name_index_build(renamed, binding->arena);
    int repeat = name_index_find_repeat(&index);
    if (repeat == NAME_ABSENT) return renamed;
    binding_fail(binding, columns.items[repeat].span, "\"%s\" is in the list twice",
                 columns.items[repeat].text);
    return NULL;
}

// A WITH table cannot see the queries that lie between its definition and its use.
static void hide_inner_queries(Binding *binding, const CommonScope *common, int change) {
    for (Correlation *at = binding->outer; at != common->correlation; at = at->outer)
        at->hidden += change;
}

// Like a view, a WITH table is planned anew for each use.
const PlanNode *bind_common_table(Binding *binding, CommonScope *common, const Type **row) {
    common->used = true;
    CommonScope *visible = binding->common;
    binding->common = common->outer;
    hide_inner_queries(binding, common, 1);
    const PlanNode *plan = bind_subquery(binding, common->table->query);
    hide_inner_queries(binding, common, -1);
    binding->common = visible;
    *row = plan ? bind_column_names(binding, plan->schema, common->table->alias.columns) : NULL;
    return *row ? plan : NULL;
}

static bool check_common_names(Binding *binding, const CommonTables *tables) {
    Field *names = ARENA_ARRAY(binding->arena, Field, tables->count);
    for (size_t i = 0; i < tables->count; i++)
        names[i].name = tables->items[i].alias.name.text;
    NameIndex index =
        name_index_build(type_row(binding->arena, names, tables->count), binding->arena);
    int repeat = name_index_find_repeat(&index);
    return repeat == NAME_ABSENT || binding_fail(binding, tables->items[repeat].alias.name.span,
                                                 "WITH defines \"%s\" twice", names[repeat].name);
}

bool common_tables_enter(Binding *binding, const CommonTables *tables, Span span) {
    if (!binding_grow(binding, tables->count, span) || !check_common_names(binding, tables))
        return false;
    for (size_t i = 0; i < tables->count; i++) {
        CommonScope common = {&tables->items[i], binding->common,
                              binding->common ? binding->common->count + 1 : 1, binding->outer};
        if (common.count > SQL_DEPTH_MAX)
            return binding_fail(binding, common.table->alias.name.span,
                                "the query has more than %d WITH tables", SQL_DEPTH_MAX);
        binding->common = arena_copy(binding->arena, &common, sizeof common);
    }
    return true;
}

// A mistake in a table that nothing reads is still a mistake.
bool common_tables_leave(Binding *binding, CommonScope *outer) {
    for (CommonScope *common = binding->common; common != outer; common = common->outer) {
        const Type *row;
        if (!common->used && !bind_common_table(binding, common, &row)) return false;
    }
    binding->common = outer;
    return true;
}

static const PlanNode *bind_with(Binding *binding, const AstQuery *query) {
    CommonScope *outer = binding->common;
    if (!common_tables_enter(binding, &query->with.tables, query->span)) return NULL;
    const PlanNode *plan = bind_subquery(binding, query->with.body);
    return plan && common_tables_leave(binding, outer) ? plan : NULL;
}

const PlanNode *bind_subquery(Binding *binding, const AstQuery *query) {
    if (!binding_enter(binding, query->span) || !binding_grow(binding, QUERY_SIZE, query->span))
        return NULL;
    const PlanNode *plan = NULL;
    switch (query->kind) {
    case QUERY_SELECT: plan = bind_select(binding, query); break;
    case QUERY_VALUES: plan = bind_rows(binding, query); break;
    case QUERY_SET: plan = bind_set(binding, query); break;
    case QUERY_WITH: plan = bind_with(binding, query); break;
    }
    binding->depth--;
    return plan;
}

const PlanNode *bind_query(Binder *binder, const AstQuery *query, Error *err) {
    Binding binding = binding_start(binder, err);
    const PlanNode *plan = bind_subquery(&binding, query);
    if (!plan) return NULL;
    plan = planner_finish(&binding.builder, plan,
                          row_with_distinct_names(plan->schema, binder->arena));
    return plan_lookups(&binding.builder, plan, err);
}

// A copy of `type` that shares nothing with its arena.
static const Type *copy_type(const Type *type, Arena *arena) {
    Type copy = *type;
    Field *fields = ARENA_ARRAY(arena, Field, type->field_count);
    for (size_t i = 0; i < type->field_count; i++) {
        const Field *field = &type->fields[i];
        fields[i] = (Field){arena_strdup(arena, field->name), copy_type(field->type, arena),
                            field->required};
    }
    copy.fields = fields;
    return type_new(arena, copy);
}

ViewDefinition *bind_create_view(Binder *binder, const Statement *create, const char *name,
                                 Error *err) {
    // The plan is made only for its columns. Kept, those of a stack of views would add up.
    Arena scratch = {0};
    Binder trial = {&scratch, binder->catalog, binder->settings};
    Binding binding = binding_start(&trial, err);
    const PlanNode *plan = bind_subquery(&binding, create->query);
    const Type *columns =
        plan ? copy_type(row_with_distinct_names(plan->schema, &scratch), binder->arena) : NULL;
    arena_deinit(&scratch);
    if (!columns) return NULL;

    binding = binding_start(binder, err);
    ViewDefinition view = {
        .name = name,
        .home = binder->settings.home,
        .query = create->query,
        .schema = bind_column_names(&binding, columns, create->columns),
        .query_schema = columns,
        .comment = create->comment,
        .text = create->query->span,
    };
    return view.schema ? arena_copy(binder->arena, &view, sizeof view) : NULL;
}

// binding.h: what the binder's files share while they work on one statement.
// A function that fails fills the binding's error and returns NULL or false.
#pragma once

#include "sql/ast_query.h"
#include "sql/binder.h"
#include "sql/name_index.h"
#include "sql/pending.h"
#include "sql/planner.h"

// The query around a subquery, and through `outer` those around that.
typedef struct Correlation {
    const struct Scope *scope;
    struct Correlation *outer;
    ExprSet values; // What each of the subquery's parameters stands for in `scope`.
    int hidden;     // Above zero within a WITH table that was defined further out.
} Correlation;

// One table of a WITH clause, and through `outer` all that its query can see.
typedef struct CommonScope {
    const CommonTable *table;
    struct CommonScope *outer;
    int count; // Of this table and those outside it.
    const Correlation *correlation;
    bool used;
} CommonScope;

typedef struct Binding {
    Binder *binder;
    Arena *arena;
    ExprBuilder builder;
    Error *err;
    Namespace home;
    CommonScope *common;
    Correlation *outer;
    int depth, stages;
    size_t size;
    uint32_t serial; // Tells one window function or subquery from another.
} Binding;

// The columns that one item of FROM brings.
typedef struct Range {
    ObjectName name; // What may qualify them. An alias is an `object` alone.
    NameIndex columns;
    size_t first; // The position of the first in the plan.
    // A join with USING is a range of its own, with no name. These are its columns, as if `first`
    // were 0. The ranges that it joins can then be reached only by their names.
    const Expr *const *values;
    bool needs_qualifier;
    size_t unlisted; // How many of the last columns * leaves out.
} Range;

// What the expressions of one SELECT share.
typedef struct Selection {
    const AstWindows *windows;
    NameIndex window_names;
    NameIndex names;     // Of the result's columns.
    ExprList values;     // The same columns.
    const bool *grouped; // For each column of FROM: does GROUP BY read it?
    bool aggregates;
} Selection;

// Whether a name may mean a column of the result, and what wins if FROM has that name too.
typedef enum AliasRule {
    ALIASES_UNSEEN,
    ALIASES_LAST,
    ALIASES_UNLESS_GROUPED,
    ALIASES_FIRST,
} AliasRule;

// The names that an expression can see. Zeroed, it has none.
typedef struct Scope {
    const PlanNode *plan;
    LIST(Range) ranges;
    Selection *selection;
    AliasRule aliases;
} Scope;

// Expressions, each with its name as a column.
typedef struct Outputs {
    ExprList values;
    LIST(Field) fields;
} Outputs;

// binding.c

Binding binding_start(Binder *binder, Error *err);
bool binding_fail(Binding *binding, Span span, const char *format, ...) PRINTF_LIKE(3);
bool binding_refuse(Binding *binding, Span span, const char *feature); // "... is not supported yet"
// Adds a hint to the error at hand: the field of `row` that is nearest to `name`, or a few of them.
bool binding_suggest(Binding *binding, const char *name, const Type *row);
// Counts a level of nesting, which the caller takes off `depth` when it is done.
bool binding_enter(Binding *binding, Span span);
bool binding_grow(Binding *binding, size_t size, Span span); // Against SQL_PLAN_SIZE_MAX.
// Counts a join or a window against SQL_JOINS_MAX, and its columns. Gives it back, or NULL.
const PlanNode *binding_count(Binding *binding, const PlanNode *stage, Span span);
bool binding_find(Binding *binding, const ObjectName *name, CatalogEntry *entry);
Properties binding_options(Binding *binding, const TableDefinition *table, const Properties *hints);
const char *plural(size_t count); // "s" or "".

// binding_plan.c: small pieces of plans. A NULL argument is a failure that passes through.

const Expr *binding_call(Binding *binding, Span span, const char *name,
                         const Expr *const *arguments, size_t count);
#define BINDING_CALL(binding, span, name, ...)                                                     \
    binding_call(binding, span, name, (const Expr *[]){__VA_ARGS__},                               \
                 sizeof((const Expr *[]){__VA_ARGS__}) / sizeof(const Expr *))
// The AND, or else the OR, of any number of tests.
const Expr *binding_all(Binding *binding, ExprList tests, Span span);
const Expr *binding_any(Binding *binding, ExprList tests, Span span);
const Expr *binding_bigint(Binding *binding, int64_t value, Span span);
const Expr *binding_column(Binding *binding, size_t index, const Field *field, Span span);

void outputs_add(Binding *binding, Outputs *outputs, const Expr *value, const char *name);
// Adds the columns of `plan` from `first` up to `end`.
void outputs_add_columns(Binding *binding, Outputs *outputs, const PlanNode *plan, size_t first,
                         size_t end);
const Type *outputs_row(Binding *binding, const Outputs *outputs);
const PlanNode *outputs_project(Binding *binding, const Outputs *outputs, const PlanNode *input);

// A plan, and values that are to become columns after its own.
typedef struct Extension {
    Binding *binding;
    const PlanNode *input;
    ExprSet added;
} Extension;

uint32_t extension_column(Extension *extension, const Expr *value); // Adds it if need be.
const PlanNode *extension_plan(const Extension *extension);

size_t plan_size(const PlanNode *plan); // What one more use of it costs against SQL_PLAN_SIZE_MAX.
ColumnList columns_between(Binding *binding, size_t first, size_t end);
const PlanNode *binding_join(Binding *binding, const PlanNode *left, const PlanNode *right,
                             JoinKind kind, const Expr *condition, Span span);
const PlanNode *binding_filter(Binding *binding, const PlanNode *plan, ExprList tests);
const PlanNode *binding_distinct(Binding *binding, const PlanNode *plan);
// Adds a last column, ROW_NUMBER().
const PlanNode *binding_number_rows(Binding *binding, const PlanNode *plan, ColumnList partition,
                                    SortKeys order, Span span);

// Whether it aggregates all its input into one row.
static inline bool plan_is_total(const PlanNode *plan) {
    return plan->kind == PLAN_AGGREGATE && plan->aggregate.keys.count == 0;
}

// scope.c

void scope_add(Binding *binding, Scope *scope, ObjectName name, const Type *row, size_t first);
// Fails if another range has the name.
bool scope_add_range(Binding *binding, Scope *scope, Range range);
// The range that `qualifier` names, as in t.a or db.t.*; else NULL, which is no error.
const Range *scope_find_range(const Scope *scope, const AstExpr *qualifier);
bool scope_has_column(const Scope *scope, const char *name);
bool scope_has_name(const Scope *scope, const char *name); // A column, or an alias.
// Looks in `range` alone, unless that is NULL.
const Expr *scope_column(Binding *binding, const Scope *scope, const Range *range, const char *name,
                         Span span);
const Expr *scope_name(Binding *binding, const Scope *scope, const char *name, Span span);
const Expr *range_column(Binding *binding, const Range *range, size_t index, Span span);
void range_expand(Binding *binding, const Range *range, Span span, Outputs *outputs);
void scope_expand(Binding *binding, const Scope *scope, Span span, Outputs *outputs); // As * does.
Scope scope_columns_first(const Scope *scope); // For what stands in an aggregate or a subquery.
// The query around this one to which a name, or a chain of them such as t.a.b, belongs. Or NULL.
const Correlation *scope_find_outer(const Binding *binding, const Scope *scope,
                                    const AstExpr *path);
// What stands in the subquery for `value`, which is an expression of the query around it.
const Expr *correlation_parameter(Binding *binding, Correlation *correlation, const Expr *value);

// bind_expr.c

// Takes only what can be computed from one row.
const Expr *bind_expression(Binding *binding, const Scope *scope, const AstExpr *ast);
const Expr *bind_value(Binding *binding, const Scope *scope, const AstExpr *ast); // Takes anything.
const Expr *bind_condition(Binding *binding, const Scope *scope, const AstExpr *ast); // Likewise.
bool bind_values(Binding *binding, const Scope *scope, AstExprs asts, ExprList *values);
// Gives `value`, unless it has a pending part of these kinds. `place` is as in "in WHERE".
const Expr *binding_forbid(Binding *binding, const Expr *value, unsigned kinds, const char *place);

enum { PENDING_MANY_ROWS = PENDING_AGGREGATE | PENDING_GROUPING | PENDING_WINDOW | PENDING_BOUND };

// bind_query.c, bind_select.c and bind_set.c

const PlanNode *bind_subquery(Binding *binding, const AstQuery *query);
const PlanNode *bind_select(Binding *binding, const AstQuery *query);
const PlanNode *bind_rows(Binding *binding, const AstQuery *query); // VALUES
const PlanNode *bind_set(Binding *binding, const AstQuery *query);
const PlanNode *bind_single_row(Binding *binding, Span span); // What SELECT without FROM reads.
const PlanNode *bind_common_table(Binding *binding, CommonScope *common, const Type **row);
// Between these two, names can mean the tables. `outer` is what `common` was before.
bool common_tables_enter(Binding *binding, const CommonTables *tables, Span span);
bool common_tables_leave(Binding *binding, CommonScope *outer);
// `row` under the names in `columns`, if there are any.
const Type *bind_column_names(Binding *binding, const Type *row, Identifiers columns);
// A term of GROUP BY or ORDER BY, where a whole number is the position of a column of the result.
const Expr *bind_term(Binding *binding, const Scope *scope, const AstExpr *ast);
const char *name_by_position(Binding *binding, size_t position);

// bind_from.c and bind_join.c

bool bind_from(Binding *binding, const AstFrom *from, Scope *scope);
bool bind_unnest(Binding *binding, const AstFrom *from, bool outer, Scope *scope);
bool bind_join(Binding *binding, const AstFrom *from, Scope *scope);
// As binding_join, for a condition that may have subqueries. Those may add last columns.
const PlanNode *plan_join_on(Binding *binding, const PlanNode *left, const PlanNode *right,
                             JoinKind kind, const Expr *condition, Span span);

// bind_windowing.c

const PlanNode *bind_window_function(Binding *binding, const AstFrom *from);

// bind_match.c

const PlanNode *bind_match(Binding *binding, const AstFrom *from); // MATCH_RECOGNIZE

// bind_call.c

// An expression that sees no column. The clock is read once, even in a streaming query.
const Expr *bind_constant(Binding *binding, const AstExpr *ast);

// bind_time_travel.c

// Whether it is a table AS OF a time of each row, and so the right side of a temporal join.
bool is_temporal_table(const AstFrom *from);
// Fills in `as_of` and the columns of time. The scope is that of the left side.
bool bind_as_of(Binding *binding, const Scope *left, const AstExpr *time, const PlanNode *right,
                PlanJoin *join);
// The OPTIONS hints of a table in FROM, and the one that its AS OF stands for.
bool bind_read_hints(Binding *binding, const AstFrom *from, Properties *hints);

// bind_scan.c

// Sets `unlisted` as in Range.
const PlanNode *bind_scan(Binding *binding, const TableDefinition *table, const Properties *hints,
                          Span span, size_t *unlisted);
// What a table's computed columns can see: a ROW of its other columns.
Scope bind_stored_columns(Binding *binding, const TableDefinition *table);
const Expr *bind_watermark(Binding *binding, const TableDefinition *table);

// bind_grouping.c: reads GROUP BY as a list of keys, and the sets of them that rows are grouped by.
#include "sql/aggregation.h"

#include "base/limits.h"
#include "base/text.h"
#include "sql/optimizer.h"

#include <strings.h>

typedef struct GroupBy {
    Binding *binding;
    const Scope *scope;
    ExprSet *keys;
} GroupBy;

static bool is_call(const AstExpr *ast, const char *name) {
    return ast->kind == AST_CALL && !is_aggregate_call(ast) && strcasecmp(ast->text, name) == 0;
}

static bool check_count(Binding *binding, size_t count, Span span) {
    if (count <= GROUPING_SETS_MAX) return true;
    binding_fail(binding, span, "GROUP BY makes more than %s grouping sets",
                 count_text(GROUPING_SETS_MAX).text);
    return error_hint(binding->err, "Each term of a CUBE doubles their number.");
}

static bool append_keys(Binding *binding, ColumnList *set, const ColumnList *keys, Span span) {
    for (size_t i = 0; i < keys->count; i++)
        ARENA_PUSH(binding->arena, set, keys->items[i]);
    return binding_grow(binding, keys->count, span);
}

// One value, or a list of them in parentheses.
static bool bind_keys(GroupBy *group, const AstExpr *ast, ColumnList *set) {
    Binding *binding = group->binding;
    AstExprs terms = is_call(ast, "ROW") ? ast->arguments : (AstExprs){&ast, 1};
    for (size_t i = 0; i < terms.count; i++) {
        const Expr *key = bind_term(binding, group->scope, terms.items[i]);
        if (!binding_forbid(binding, key, PENDING_MANY_ROWS, "in GROUP BY")) return false;
        ARENA_PUSH(binding->arena, set, (uint32_t)expr_set_add(group->keys, key, binding->arena));
    }
    return true;
}

// ROLLUP has each leading run of its terms, and CUBE each choice among them.
static bool bind_subtotals(GroupBy *group, const AstExpr *ast, bool cube, GroupingSets *sets) {
    Binding *binding = group->binding;
    size_t count = ast->arguments.count;
    size_t set_count = cube ? (size_t)1 << MIN(count, 32) : count + 1;
    if (!check_count(binding, sets->count + set_count, ast->span)) return false;
    ColumnList *terms = ARENA_ARRAY(binding->arena, ColumnList, count);
    for (size_t i = 0; i < count; i++)
        if (!bind_keys(group, ast->arguments.items[i], &terms[i])) return false;

    for (size_t choice = set_count; choice-- > 0;) {
        ColumnList set = {0};
        for (size_t i = 0; i < count; i++)
            if ((cube ? choice >> i & 1 : i < choice) &&
                !append_keys(binding, &set, &terms[i], ast->span))
                return false;
        ARENA_PUSH(binding->arena, sets, set);
    }
    return true;
}

static bool bind_element(GroupBy *group, const AstExpr *ast, GroupingSets *sets) {
    if (is_call(ast, "ROLLUP") || is_call(ast, "CUBE"))
        return bind_subtotals(group, ast, is_call(ast, "CUBE"), sets);
    if (is_call(ast, "GROUPING SETS")) {
        for (size_t i = 0; i < ast->arguments.count; i++)
            if (!bind_element(group, ast->arguments.items[i], sets)) return false;
        return true;
    }
    ColumnList set = {0};
    if (!bind_keys(group, ast, &set)) return false;
    ARENA_PUSH(group->binding->arena, sets, set);
    return check_count(group->binding, sets->count, ast->span);
}

// Joins each of `sets` with each of `more`.
static bool multiply(Binding *binding, GroupingSets *sets, const GroupingSets *more, Span span) {
    size_t count = sets->count;
    if (!check_count(binding, count * more->count, span) || !binding_grow(binding, count, span))
        return false;
    for (size_t i = count; i < count * more->count; i++) {
        ColumnList copy = {0};
        if (!append_keys(binding, &copy, &sets->items[i % count], span)) return false;
        ARENA_PUSH(binding->arena, sets, copy);
    }
    for (size_t i = 0; i < sets->count; i++)
        if (!append_keys(binding, &sets->items[i], &more->items[i / count], span)) return false;
    return true;
}

// GROUP BY ALL: each column of the result that has no aggregate and is not a constant.
static void group_by_all(Binding *binding, ExprList values, Grouping *grouping) {
    for (size_t i = 0; i < values.count; i++)
        if (!pending_find(values.items[i], PENDING_MANY_ROWS) &&
            !expr_reads_only(values.items[i], 0, 0))
            expr_set_add(&grouping->keys, values.items[i], binding->arena);
    grouping->sets.items[0] = columns_between(binding, 0, grouping->keys.list.count);
}

bool bind_group_by(Binding *binding, const Scope *scope, AstExprs elements, Grouping *grouping) {
    ARENA_PUSH(binding->arena, &grouping->sets, (ColumnList){0});
    if (elements.count == 1 && elements.items[0]->kind == AST_STAR) {
        group_by_all(binding, scope->selection->values, grouping);
        return true;
    }
    GroupBy group = {binding, scope, &grouping->keys};
    for (size_t i = 0; i < elements.count; i++) {
        const AstExpr *element = elements.items[i];
        GroupingSets sets = {0};
        bool is_window = is_group_window(element);
        if (is_window) ARENA_PUSH(binding->arena, &sets, (ColumnList){0});
        bool bound = is_window ? bind_group_window(binding, scope, element, grouping, sets.items)
                               : bind_element(&group, element, &sets);
        if (!bound || !multiply(binding, &grouping->sets, &sets, element->span)) return false;
    }
    return true;
}

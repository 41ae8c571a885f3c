// plan_grouping.c: plans the grouping of a SELECT. With several grouping sets, each row is first
// given once for each set, with NULL for the keys that the set lacks and with the set's number as
// one more key.
#include "sql/aggregation.h"

#include "expr/aggregate.h"
#include "sql/subquery.h"
#include "sql/time_window.h"

typedef struct Groups {
    Binding *binding;
    const Grouping *grouping;
    size_t key_count, set_count;
    bool *has_key; // For each set, a flag for each key.
    ExprSet calls;
    Span span;
} Groups;

static const Field set_number = {"set#", &(Type){TYPE_INT}};

static const bool *keys_of(const Groups *groups, size_t set) {
    return groups->has_key + set * groups->key_count;
}

static const Expr *number_of(const Groups *groups, size_t set) {
    return expr_constant(&groups->binding->builder, set_number.type,
                         (Value){.integer = (int64_t)set + 1}, groups->span);
}

// GROUP_ID(): how many earlier sets have the same keys.
static int64_t repeats_before(const Groups *groups, size_t set) {
    int64_t repeats = 0;
    for (size_t i = 0; i < set; i++)
        repeats += memcmp(keys_of(groups, i), keys_of(groups, set), groups->key_count) == 0;
    return repeats;
}

// The value of GROUPING depends on the set alone, so it is looked up by the set's number.
static const Expr *read_grouping(Groups *groups, const Expr *call) {
    Binding *binding = groups->binding;
    size_t count = call->argument_count;
    size_t *keys = ARENA_ARRAY(binding->arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = expr_set_find(&groups->grouping->keys, call->arguments[i]);
        if (keys[i] != EXPR_ABSENT) continue;
        binding_fail(binding, call->arguments[i]->span, "GROUPING takes only terms of GROUP BY");
        return NULL;
    }
    size_t cost = groups->set_count * (count > 0 ? 1 : 1 + groups->set_count / 64);
    if (!binding_grow(binding, cost, call->span)) return NULL;

    ExprList answers = {0};
    for (size_t set = 0; set < groups->set_count; set++) {
        int64_t answer = count == 0 ? repeats_before(groups, set) : 0;
        for (size_t i = 0; i < count; i++)
            answer = 2 * answer + !keys_of(groups, set)[keys[i]];
        ARENA_PUSH(binding->arena, &answers, binding_bigint(binding, answer, call->span));
    }
    if (answers.count == 1) return answers.items[0];
    return BINDING_CALL(binding, call->span, "ITEM",
                        binding_call(binding, call->span, "ARRAY", answers.items, answers.count),
                        binding_column(binding, groups->key_count, &set_number, call->span));
}

static void report_ungrouped(const Groups *groups, const Expr *column) {
    binding_fail(groups->binding, column->span, "\"%s\" is neither in GROUP BY nor in an aggregate",
                 column->name);
    error_fill_hint(groups->binding->err,
                    "Add it to GROUP BY, or pick one value for each group, as MAX does.");
}

static const char *key_name(Binding *binding, const Expr *key, size_t number) {
    if (pending_is(key, PENDING_BOUND)) return window_column_name(key->index);
    return key->kind == EXPR_COLUMN || key->kind == EXPR_FIELD
               ? key->name
               : arena_printf(binding->arena, "key#%zu", number + 1);
}

static const Expr *read_groups(const Expr *expr, void *context) {
    Groups *groups = context;
    Binding *binding = groups->binding;
    const ExprSet *keys = &groups->grouping->keys;
    size_t key = expr_set_find(keys, expr);
    // A constant is a key only where GROUP BY names it, by its alias or its position.
    if (key != EXPR_ABSENT && (expr->kind != EXPR_CONSTANT || keys->list.items[key] == expr))
        return binding_column(binding, key, &(Field){key_name(binding, expr, key), expr->type},
                              expr->span);

    if (pending_is(expr, PENDING_GROUPING)) return read_grouping(groups, expr);
    if (pending_is(expr, PENDING_AGGREGATE)) {
        size_t call = expr_set_add(&groups->calls, expr, binding->arena);
        Field field = {arena_printf(binding->arena, "%s#%zu", expr->name, call + 1), expr->type};
        return binding_column(binding, groups->key_count + (groups->set_count > 1) + call, &field,
                              expr->span);
    }
    if (pending_is(expr, PENDING_BOUND)) {
        binding_fail(binding, expr->span, "GROUP BY has no window with these arguments");
        return NULL;
    }
    if (expr->kind != EXPR_COLUMN) return expr;
    report_ungrouped(groups, expr);
    return NULL;
}

static void add_standing_keys(const Groups *groups, const Type *schema, PlanAggregate *aggregate) {
    Binding *binding = groups->binding;
    for (size_t set = 0; set < groups->set_count; set++) {
        if (groups->grouping->sets.items[set].count > 0) continue;
        for (size_t i = 0; i < groups->key_count; i++)
            ARENA_PUSH(binding->arena, &aggregate->standing_keys,
                       expr_null(&binding->builder, schema->fields[i].type, groups->span));
        ARENA_PUSH(binding->arena, &aggregate->standing_keys, number_of(groups, set));
    }
}

// Adds the column to those that are carried after the keys, and points `place` at it there.
static void carry(Binding *binding, const PlanNode *input, size_t first, ExprSet *carried,
                  uint32_t *place) {
    if (*place == COLUMN_NONE) return;
    const Expr *column = planner_column(&binding->builder, input->schema, *place, (Span){0});
    *place = (uint32_t)(first + expr_set_add(carried, column, binding->arena));
}

// Gives the keys, the set's number and what the calls read, and makes `aggregate` read those.
static const PlanNode *expand_sets(const Groups *groups, const PlanNode *input,
                                   PlanAggregate *aggregate) {
    Binding *binding = groups->binding;
    size_t key_count = groups->key_count;
    ExprSet carried = {0};
    for (size_t i = 0; i < aggregate->calls.count; i++) {
        AggregateCall *call = &aggregate->calls.items[i];
        for (size_t j = 0; j < call->arguments.count; j++)
            carry(binding, input, key_count + 1, &carried, &call->arguments.items[j]);
        carry(binding, input, key_count + 1, &carried, &call->filter);
    }

    Outputs row = {0};
    for (size_t i = 0; i < key_count; i++)
        outputs_add_columns(binding, &row, input, aggregate->keys.items[i],
                            aggregate->keys.items[i] + 1);
    outputs_add(binding, &row, number_of(groups, 0), set_number.name);
    for (size_t i = 0; i < carried.list.count; i++)
        outputs_add(binding, &row, carried.list.items[i], NULL);
    if (!binding_grow(binding, groups->set_count * row.values.count, groups->span)) return NULL;

    const Expr **nulls = ARENA_ARRAY(binding->arena, const Expr *, key_count);
    for (size_t i = 0; i < key_count; i++)
        nulls[i] = expr_null(&binding->builder, row.values.items[i]->type, groups->span);
    ExprList cells = {0};
    for (size_t set = 0; set < groups->set_count; set++) {
        for (size_t i = 0; i < row.values.count; i++) {
            const Expr *cell = i == key_count ? number_of(groups, set) : row.values.items[i];
            if (i < key_count && !keys_of(groups, set)[i]) cell = nulls[i];
            ARENA_PUSH(binding->arena, &cells, cell);
        }
    }
    const Type *schema = outputs_row(binding, &row);
    aggregate->keys = columns_between(binding, 0, key_count + 1);
    add_standing_keys(groups, schema, aggregate);
    return planner_expand(&binding->builder, input, schema, cells.items, groups->set_count);
}

static const PlanNode *plan_aggregate(const Groups *groups, const PlanNode *plan) {
    Binding *binding = groups->binding;
    ExprList values = {0};
    for (size_t i = 0; i < groups->key_count; i++)
        ARENA_PUSH(binding->arena, &values, groups->grouping->keys.list.items[i]);
    for (size_t i = 0; i < groups->calls.list.count; i++)
        ARENA_PUSH(binding->arena, &values, groups->calls.list.items[i]);
    Extension input = {binding, plan_subqueries(binding, plan, values)};
    if (!input.input) return NULL;

    PlanAggregate aggregate = {0};
    for (size_t i = 0; i < groups->key_count; i++)
        ARENA_PUSH(binding->arena, &aggregate.keys,
                   pending_is(values.items[i], PENDING_BOUND)
                       ? COLUMN_NONE
                       : extension_column(&input, values.items[i]));
    for (size_t i = groups->key_count; i < values.count; i++) {
        AggregateCall call;
        if (!plan_call(&input, values.items[i], values.items[i]->detail, &call)) return NULL;
        ARENA_PUSH(binding->arena, &aggregate.calls, call);
    }
    // The one group of all rows needs some column, even if nothing reads it.
    if (values.count == 0 &&
        !plan_simple_call(&input, "COUNT", NULL, groups->span, &aggregate.calls))
        return NULL;

    plan = groups->grouping->window ? plan_group_window(&input, groups->grouping, &aggregate.keys)
                                    : extension_plan(&input);
    if (plan && groups->set_count > 1) plan = expand_sets(groups, plan, &aggregate);
    return plan ? planner_aggregate(&binding->builder, plan, aggregate) : NULL;
}

const PlanNode *plan_grouping(Binding *binding, const PlanNode *plan, const Grouping *grouping,
                              ExprList readers, Span span) {
    Groups groups = {binding, grouping, grouping->keys.list.count, grouping->sets.count,
                     .span = span};
    if (!binding_grow(binding, groups.set_count * groups.key_count, span)) return NULL;
    groups.has_key = ARENA_ARRAY(binding->arena, bool, groups.set_count *groups.key_count);
    for (size_t set = 0; set < groups.set_count; set++)
        for (size_t i = 0; i < grouping->sets.items[set].count; i++)
            groups.has_key[set * groups.key_count + grouping->sets.items[set].items[i]] = true;

    if (!expr_rewrite_all(readers, read_groups, &groups, binding->arena)) return NULL;
    return plan_aggregate(&groups, plan);
}

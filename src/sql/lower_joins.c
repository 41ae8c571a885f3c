// lower_joins.c: hands conditions to the sides of a join, finds its keys, and orders inner joins.
// As in other engines, a condition on one side is tested before the join, on all of that side.
#include "sql/optimizer.h"

#include <math.h>

// With no statistics on columns, these only have to tell a large table from a small one.
#define UNKNOWN_ROWS 1e6
#define FILTER_SHARE 0.25
#define GROUP_SHARE 0.1

enum { RELATIONS_MAX = 64 };

static double expected_rows(const PlanNode *plan) {
    double most = 0, sum = 0;
    for (size_t i = 0; i < plan->input_count; i++) {
        double rows = expected_rows(plan->inputs[i]);
        if (plan->kind == PLAN_JOIN && plan->join.kind >= JOIN_SINGLE) return rows;
        most = fmax(most, rows);
        sum += rows;
    }
    switch (plan->kind) {
    case PLAN_SCAN:
        return plan->source->table->expected_rows ? (double)plan->source->table->expected_rows
                                                  : UNKNOWN_ROWS;
    case PLAN_VALUES: return (double)plan->values.row_count;
    case PLAN_FILTER: return sum * FILTER_SHARE;
    case PLAN_AGGREGATE: return plan->aggregate.keys.count > 0 ? sum * GROUP_SHARE : 1;
    case PLAN_JOIN: return most;
    case PLAN_SORT:
    case PLAN_LIMIT: return fmin(sum, (double)plan->sort.limit);
    default: return sum;
    }
}

static bool makes_time(const PlanNode *node) {
    for (size_t i = 0; node->kind == PLAN_PROJECT && i < plan_width(node); i++)
        if (expr_is_call(node->expressions[i], "PROCTIME")) return true;
    return node->kind == PLAN_SCAN && node->source->watermark;
}

// A job's state is laid out by its plan, which must not change as its tables grow. And in any
// stream, the order of joins decides which of them can go by time. So there no size is guessed.
static bool keeps_order(const Lowering *lowering, const PlanNode *plan) {
    return !lowering->builder->batch &&
           (plan_contains(plan, makes_time) || (lowering->is_job && plan_has_position(plan)));
}

// The columns of `plan` at `places`, under the names in `schema`.
static const PlanNode *arrange(const ExprBuilder *builder, const PlanNode *plan,
                               const size_t *places, const Type *schema) {
    const Expr **columns = ARENA_ARRAY(builder->arena, const Expr *, schema->field_count);
    bool in_place = schema->field_count == plan_width(plan);
    for (size_t i = 0; i < schema->field_count; i++) {
        columns[i] = planner_column(builder, plan->schema, places[i], (Span){0});
        in_place &= places[i] == i;
    }
    return in_place ? plan : planner_project(builder, plan, columns, schema);
}

static size_t place_in(size_t index, const void *places) {
    return ((const size_t *)places)[index];
}

// One input of a join, and the keys that have to be computed for it.
typedef struct Side {
    const PlanNode *plan;
    size_t first; // Its first column, as the join's conditions number them.
    ExprList added;
    Guards guards; // The conditions so far that read it alone, and could not be handed down.
} Side;

// 0 or 1 if `expr` reads that side and no other; else -1.
static int side_of(const Expr *expr, const Side *sides) {
    bool left = expr_reads_only(expr, 0, sides[1].first);
    bool right = expr_reads_only(expr, sides[1].first, SIZE_MAX);
    return left == right ? -1 : right;
}

// A key is computed for every row of its side, also for one that an earlier condition rules out.
static uint32_t add_key(const ExprBuilder *builder, Side *side, const Expr *value) {
    if (value->kind == EXPR_COLUMN) return (uint32_t)(value->index - side->first);
    value = expr_guarded(builder, &side->guards, value);
    ARENA_PUSH(builder->arena, &side->added,
               expr_shift(value, -(ptrdiff_t)side->first, builder->arena));
    return (uint32_t)(plan_width(side->plan) + side->added.count - 1);
}

static bool take_key(const ExprBuilder *builder, const Expr *test, Side *sides, JoinKey *key) {
    if (!expr_is_key_equality(test)) return false;
    int first = side_of(test->arguments[0], sides);
    if (first < 0 || side_of(test->arguments[1], sides) != 1 - first) return false;
    *key = (JoinKey){add_key(builder, &sides[0], test->arguments[first]),
                     add_key(builder, &sides[1], test->arguments[1 - first]),
                     !expr_is_call(test, "=")};
    return true;
}

static const PlanNode *with_keys(const ExprBuilder *builder, const Side *side) {
    if (side->added.count == 0) return side->plan;
    size_t width = plan_width(side->plan), count = width + side->added.count;
    const Expr **values = ARENA_ARRAY(builder->arena, const Expr *, count);
    Field *fields = ARENA_ARRAY(builder->arena, Field, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = i < width ? planner_column(builder, side->plan->schema, i, (Span){0})
                              : side->added.items[i - width];
        const char *name =
            i < width ? values[i]->name : arena_printf(builder->arena, "key#%zu", i - width + 1);
        fields[i] = (Field){name, values[i]->type};
    }
    return planner_project(builder, side->plan, values, type_row(builder->arena, fields, count));
}

// It may be the bounds of an interval join, which could not tell that from a computed key.
static bool compares_moved_time(const Expr *equality) {
    const Expr *a = equality->arguments[0], *b = equality->arguments[1];
    return type_is_timestamp(a->type) && (a->kind == EXPR_CALL || b->kind == EXPR_CALL);
}

static JoinKind mirrored(JoinKind kind) {
    return kind == JOIN_LEFT ? JOIN_RIGHT : kind == JOIN_RIGHT ? JOIN_LEFT : kind;
}

// The join of two finished plans on `on`, and on the keys that `join` has already.
static const PlanNode *make_join(const ExprBuilder *builder, const PlanNode *left,
                                 const PlanNode *right, PlanJoin join, Conditions on,
                                 bool is_ordered) {
    Arena *arena = builder->arena;
    const Type *schema = planner_join(builder, left, right, join)->schema;
    Side sides[] = {{left, 0}, {right, plan_width(left)}};
    PlanJoin made = join;
    memset(&made.keys, 0, sizeof made.keys);
    Conditions rest = {0};
    for (size_t i = 0; i < on.count; i++) {
        const Expr *test = on.items[i].test;
        JoinKey key;
        if (take_key(builder, test, sides, &key)) {
            ARENA_PUSH(arena, &made.keys, key);
            if (!is_ordered || !compares_moved_time(test)) continue;
        }
        ARENA_PUSH(arena, &rest, on.items[i]);
        int side = side_of(test, sides);
        if (side >= 0) ARENA_PUSH(arena, &sides[side].guards.tests, test);
    }
    for (size_t i = 0; i < join.keys.count; i++)
        ARENA_PUSH(arena, &made.keys, join.keys.items[i]);

    const PlanNode *inputs[] = {with_keys(builder, &sides[0]), with_keys(builder, &sides[1])};
    bool swaps = join.kind < JOIN_SINGLE && !join.as_of && !is_ordered &&
                 expected_rows(right) > expected_rows(left);
    for (size_t i = 0; swaps && i < made.keys.count; i++) {
        JoinKey *key = &made.keys.items[i];
        *key = (JoinKey){key->right, key->left, key->nulls_match};
    }
    if (swaps) made.kind = mirrored(made.kind);

    // The column after the left ones is also where a mark stands.
    size_t *places = ARENA_ARRAY(arena, size_t, plan_width(left) + plan_width(right));
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < plan_width(sides[side].plan); i++)
            places[sides[side].first + i] = i + (side == swaps ? 0 : plan_width(inputs[swaps]));
    made.condition = conditions_join(builder, rest.items, rest.count);
    if (made.condition) made.condition = expr_renumber(made.condition, place_in, places, arena);
    return arrange(builder, planner_join(builder, inputs[swaps], inputs[!swaps], made), places,
                   schema);
}

// Moves to `sides` the conditions that read only a side for which `allowed` is set.
static Conditions hand_down(Conditions conditions, size_t left_width, const bool allowed[2],
                            Conditions sides[2], Arena *arena) {
    Conditions rest = {0};
    for (size_t i = 0; i < conditions.count; i++) {
        Condition condition = conditions.items[i];
        bool fixed = condition.test->deterministic;
        Conditions *list = &rest;
        if (fixed && allowed[0] && expr_reads_only(condition.test, 0, left_width)) {
            list = &sides[0];
        } else if (fixed && allowed[1] && expr_reads_only(condition.test, left_width, SIZE_MAX)) {
            list = &sides[1];
            condition.test = expr_shift(condition.test, -(ptrdiff_t)left_width, arena);
        }
        ARENA_PUSH(arena, list, condition);
    }
    return rest;
}

static bool has_ttl(const PlanJoin *join) {
    return join->ttl_ms[0] || join->ttl_ms[1];
}

static const PlanNode *lower_pair(Lowering *lowering, const PlanNode *plan, Conditions above) {
    Arena *arena = lowering->builder->arena;
    JoinKind kind = plan->join.kind;
    // A side whose rows come out even without a match cannot be cut down by ON. One that may be
    // filled with nulls cannot be cut down by WHERE.
    bool by_on[] = {kind == JOIN_INNER || kind == JOIN_RIGHT || kind == JOIN_SEMI,
                    kind != JOIN_RIGHT && kind != JOIN_FULL};
    bool by_where[] = {kind != JOIN_RIGHT && kind != JOIN_FULL,
                       kind == JOIN_INNER || kind == JOIN_RIGHT};
    // Without the versions that fail a test, an earlier one would be taken for the row's.
    if (plan->join.as_of) by_on[1] = by_where[1] = false;

    Conditions on = {0}, sides[2] = {0};
    conditions_add(&on, plan->join.condition, plan, arena);
    // FROM a, b has its keys in WHERE, also where it is not one of a group.
    if (kind == JOIN_INNER && (plan->join.as_of || has_ttl(&plan->join))) {
        for (size_t i = 0; i < above.count; i++)
            ARENA_PUSH(arena, &on, above.items[i]);
        above.count = 0;
    }
    on = hand_down(on, plan_width(plan->inputs[0]), by_on, sides, arena);
    above = hand_down(above, plan_width(plan->inputs[0]), by_where, sides, arena);
    const PlanNode *join = make_join(lowering->builder, lower(lowering, plan->inputs[0], sides[0]),
                                     lower(lowering, plan->inputs[1], sides[1]), plan->join, on,
                                     keeps_order(lowering, plan));
    return conditions_apply(lowering->builder, join, above);
}

// Inner joins that may be done in any order. Conditions number the columns as they were written.
typedef struct Relation {
    const PlanNode *plan;
    size_t first;
    double rows, all_rows; // After and before the conditions on it alone.
} Relation;

typedef struct JoinGroup {
    Arena *arena;
    Relation relations[RELATIONS_MAX];
    size_t count, joins;
    bool is_ordered; // They are joined as they were written, but never with no key if one is left.
    Conditions conditions;
    uint64_t *reads; // For each condition, its relations. 0 once it has found its place.
    double *values;  // For each equality, a guess at how many distinct values it compares.
} JoinGroup;

static bool is_plain_inner(const PlanNode *plan) {
    return plan->kind == PLAN_JOIN && plan->join.kind == JOIN_INNER && plan->join.keys.count == 0 &&
           !plan->join.as_of && !has_ttl(&plan->join) &&
           (!plan->join.condition || plan->join.condition->deterministic);
}

static void gather(JoinGroup *group, const PlanNode *plan, size_t first) {
    if (!is_plain_inner(plan) || group->joins == RELATIONS_MAX - 1) {
        group->relations[group->count++] = (Relation){plan, first, .all_rows = expected_rows(plan)};
        return;
    }
    group->joins++;
    gather(group, plan->inputs[0], first);
    gather(group, plan->inputs[1], first + plan_width(plan->inputs[0]));
    if (plan->join.condition)
        conditions_add(&group->conditions,
                       expr_shift(plan->join.condition, (ptrdiff_t)first, group->arena), plan,
                       group->arena);
}

static uint64_t relations_read(const JoinGroup *group, const Expr *expr) {
    uint64_t set = 0;
    for (size_t i = 0; i < expr->argument_count; i++)
        set |= relations_read(group, expr->arguments[i]);
    for (size_t i = group->count; expr->kind == EXPR_COLUMN && i-- > 0;)
        if (expr->index >= group->relations[i].first) return UINT64_C(1) << i;
    return set;
}

// Takes out the conditions that read nothing beyond `set`, with their columns moved to `places`.
static Conditions take_conditions(JoinGroup *group, uint64_t set, const size_t *places) {
    Conditions taken = {0};
    for (size_t i = 0; i < group->conditions.count; i++) {
        if (!group->reads[i] || (group->reads[i] & ~set)) continue;
        Condition condition = group->conditions.items[i];
        condition.test = expr_renumber(condition.test, place_in, places, group->arena);
        ARENA_PUSH(group->arena, &taken, condition);
        group->reads[i] = 0;
    }
    return taken;
}

static void place_relation(const Relation *relation, size_t first, size_t *places) {
    for (size_t i = 0; i < plan_width(relation->plan); i++)
        places[relation->first + i] = first + i;
}

// Where the guess for the column that `key` is, perhaps under a cast, is kept; else `other`.
static double *guess_for(const Expr *key, double *columns, double *other) {
    if (expr_is_call(key, "CAST")) key = key->arguments[0];
    return key->kind == EXPR_COLUMN ? &columns[key->index] : other;
}

// Columns that equalities tie together are taken to refer to the smallest relation among theirs.
static void guess_key_values(JoinGroup *group, size_t width) {
    double *columns = ARENA_ARRAY(group->arena, double, width);
    for (size_t i = 0; i < group->count; i++)
        for (size_t j = 0; j < plan_width(group->relations[i].plan); j++)
            columns[group->relations[i].first + j] = group->relations[i].all_rows;

    group->values = ARENA_ARRAY(group->arena, double, group->conditions.count);
    for (size_t round = 0; round < group->count; round++) {
        for (size_t i = 0; i < group->conditions.count; i++) {
            const Expr *test = group->conditions.items[i].test;
            if (!group->reads[i] || !expr_is_key_equality(test)) continue;
            double computed = INFINITY;
            double *a = guess_for(test->arguments[0], columns, &computed);
            double *b = guess_for(test->arguments[1], columns, &computed);
            group->values[i] = fmax(1, fmin(*a, *b));
            *a = group->values[i];
            *b = group->values[i];
        }
    }
}

// The largest is streamed.
static size_t choose_first(const JoinGroup *group) {
    size_t best = 0;
    for (size_t i = 1; i < group->count && !group->is_ordered; i++)
        if (group->relations[i].rows > group->relations[best].rows) best = i;
    return best;
}

// Of those that have a key in common with the ones before, that which gives the fewest rows for
// each of theirs; among equals, the smallest.
static size_t choose_next(const JoinGroup *group, uint64_t joined) {
    uint64_t linked = 0;
    double key_values[RELATIONS_MAX] = {0};
    for (size_t i = 0; i < group->conditions.count; i++) {
        uint64_t missing = group->reads[i] & ~joined;
        if (group->values[i] == 0 || __builtin_popcountll(missing) != 1) continue;
        linked |= missing;
        double *values = &key_values[__builtin_ctzll(missing)];
        *values = fmax(1, *values) * group->values[i];
    }

    uint64_t candidates = linked ? linked : ~joined;
    if (group->is_ordered) return (size_t)__builtin_ctzll(candidates);
    size_t best = SIZE_MAX;
    double fewest = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (!(candidates >> i & 1)) continue;
        const Relation *relation = &group->relations[i];
        double matches = relation->rows / fmax(1, fmin(key_values[i], relation->all_rows));
        if (best == SIZE_MAX || matches < fewest ||
            (matches == fewest && relation->rows < group->relations[best].rows)) {
            best = i;
            fewest = matches;
        }
    }
    return best;
}

static const PlanNode *lower_group(Lowering *lowering, const PlanNode *plan, Conditions above) {
    const ExprBuilder *builder = lowering->builder;
    JoinGroup *group = ARENA_NEW(builder->arena, JoinGroup);
    group->arena = builder->arena;
    group->is_ordered = keeps_order(lowering, plan);
    gather(group, plan, 0);
    for (size_t i = 0; i < above.count; i++)
        ARENA_PUSH(group->arena, &group->conditions, above.items[i]);
    group->reads = ARENA_ARRAY(group->arena, uint64_t, group->conditions.count);
    for (size_t i = 0; i < group->conditions.count; i++)
        group->reads[i] = MAX(relations_read(group, group->conditions.items[i].test), 1);

    size_t *places = ARENA_ARRAY(group->arena, size_t, plan_width(plan));
    for (size_t i = 0; i < group->count; i++) {
        Relation *relation = &group->relations[i];
        place_relation(relation, 0, places);
        relation->plan =
            lower(lowering, relation->plan, take_conditions(group, UINT64_C(1) << i, places));
        relation->rows = expected_rows(relation->plan);
    }

    guess_key_values(group, plan_width(plan));
    size_t next = choose_first(group);
    uint64_t joined = UINT64_C(1) << next;
    const PlanNode *result = group->relations[next].plan;
    for (size_t i = 1; i < group->count; i++) {
        next = choose_next(group, joined);
        joined |= UINT64_C(1) << next;
        place_relation(&group->relations[next], plan_width(result), places);
        result = make_join(builder, result, group->relations[next].plan, plan->join,
                           take_conditions(group, joined, places), group->is_ordered);
    }
    return arrange(builder, result, places, plan->schema);
}

// A stream's outer join gives updates where an inner one would append, or go by time. So as in
// Flink, a join fills no side with NULLs if the conditions above it would drop those rows.
static const PlanNode *without_needless_nulls(const PlanNode *plan, Conditions above,
                                              Arena *arena) {
    JoinKind kind = plan->join.kind;
    if (kind == JOIN_INNER || kind >= JOIN_SINGLE || plan->join.as_of) return plan;
    size_t width = plan_width(plan->inputs[0]);
    bool fills_left = kind != JOIN_LEFT, fills_right = kind != JOIN_RIGHT;
    for (size_t i = 0; i < above.count; i++) {
        fills_left &= !expr_rejects_nulls(above.items[i].test, 0, width);
        fills_right &= !expr_rejects_nulls(above.items[i].test, width, SIZE_MAX);
    }
    PlanNode *copy = arena_copy(arena, plan, sizeof *plan);
    copy->join.kind = fills_left ? (fills_right ? JOIN_FULL : JOIN_RIGHT)
                                 : (fills_right ? JOIN_LEFT : JOIN_INNER);
    return copy;
}

const PlanNode *lower_join(Lowering *lowering, const PlanNode *plan, Conditions conditions) {
    if (keeps_order(lowering, plan))
        plan = without_needless_nulls(plan, conditions, lowering->builder->arena);
    return is_plain_inner(plan) ? lower_group(lowering, plan, conditions)
                                : lower_pair(lowering, plan, conditions);
}

// rank_filter.c: finds a rank that filters bound, which is how SQL spells Top-N and deduplication.
// Projections and other filters may stand between the rank and its bounds.
#include "sql/stream/ranking_rules.h"

#include "expr/aggregate.h"
#include "sql/optimizer.h"
#include "sql/stream/rank_range.h"
#include "sql/stream/steps.h"

// A filter or a projection above the rank.
typedef struct Step {
    const PlanNode *node;
    ExprList tests; // Those of a filter that are more than bounds.
} Step;

typedef struct Chain {
    LIST(Step) steps; // From the top down.
    const PlanNode *window;
    RankFunction function;
    RankRange range;
    bool *is_rank; // For each column of the step that was looked at last.
    bool is_read;  // The rank is, other than by its bounds.
    bool seeks_column, has_bound_column;
    uint32_t bound_column; // Of the window's input.
} Chain;

static bool find_function(const PlanNode *node, RankFunction *function) {
    if (node->kind != PLAN_WINDOW) return false;
    const AggregateCalls *calls = &node->window.calls;
    const char *name = calls->items[0].aggregate->name;
    for (size_t i = 1; i < calls->count; i++)
        if (strcmp(calls->items[i].aggregate->name, name) != 0) return false;
    for (*function = 0; *function < RANK_FUNCTION_COUNT; ++*function)
        if (strcmp(rank_function_names[*function], name) == 0) return true;
    return false;
}

static bool reads_rank(const Expr *expr, const bool *is_rank) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (reads_rank(expr->arguments[i], is_rank)) return true;
    return expr->kind == EXPR_COLUMN && is_rank[expr->index];
}

static void follow_projection(Chain *chain, const PlanNode *node, Arena *arena) {
    bool *is_rank = ARENA_ARRAY(arena, bool, plan_width(node));
    for (size_t i = 0; i < plan_width(node); i++) {
        const Expr *value = node->expressions[i];
        if (!reads_rank(value, chain->is_rank)) continue;
        is_rank[i] = value->kind == EXPR_COLUMN;
        chain->is_read |= !is_rank[i];
    }
    chain->is_rank = is_rank;
}

// Past casts that widen an integer.
static const Expr *uncast(const Expr *value) {
    while (expr_is_call(value, "CAST") && value->type->kind == TYPE_BIGINT &&
           type_is_integer(value->arguments[0]->type))
        value = value->arguments[0];
    return value;
}

// Whether `test`, of that step, says that the rank is at most a column of the rows that are ranked.
static bool find_bound_column(Chain *chain, const Step *step, const Expr *test) {
    bool is_flipped = expr_is_call(test, ">=");
    if (!is_flipped && !expr_is_call(test, "<=")) return false;
    const Expr *rank = test->arguments[is_flipped], *bound = uncast(test->arguments[!is_flipped]);
    if (rank->kind != EXPR_COLUMN || !chain->is_rank[rank->index]) return false;
    for (const PlanNode *node = step->node; node != chain->window; node = node->inputs[0])
        if (node->kind == PLAN_PROJECT && bound->kind == EXPR_COLUMN)
            bound = uncast(node->expressions[bound->index]);
    if (bound->kind != EXPR_COLUMN || !type_is_integer(bound->type)) return false;
    chain->bound_column = bound->index;
    return chain->has_bound_column = bound->index < plan_width(chain->window->inputs[0]);
}

static void follow_filter(Chain *chain, Step *step, Arena *arena) {
    ExprList tests = {0};
    conjuncts_add(&tests, step->node->predicate, arena);
    for (size_t i = 0; i < tests.count; i++) {
        RankRange range = rank_range_of(tests.items[i], chain->is_rank);
        chain->range = rank_range_meet(chain->range, range);
        if (range.is_exact) continue;
        if (chain->seeks_column && !chain->has_bound_column &&
            find_bound_column(chain, step, tests.items[i]))
            continue;
        ARENA_PUSH(arena, &step->tests, tests.items[i]);
        chain->is_read |= reads_rank(tests.items[i], chain->is_rank);
    }
}

// Whether the filter `top` leads down to a rank whose range has an end.
static bool find_chain(Chain *chain, const PlanNode *top, Arena *arena) {
    const PlanNode *window = top;
    for (; plan_is_step(window) && !window->skip_reason; window = window->inputs[0])
        ARENA_PUSH(arena, &chain->steps, (Step){window});
    if (!find_function(window, &chain->function)) return false;

    chain->window = window;
    chain->range = (RankRange){1, RANK_UNBOUNDED};
    chain->is_rank = ARENA_ARRAY(arena, bool, plan_width(window));
    memset(chain->is_rank + plan_width(window->inputs[0]), true, window->window.calls.count);
    for (size_t i = chain->steps.count; i-- > 0;) {
        Step *step = &chain->steps.items[i];
        if (step->node->kind == PLAN_PROJECT) {
            follow_projection(chain, step->node, arena);
        } else {
            follow_filter(chain, step, arena);
        }
    }
    return chain->range.last != RANK_UNBOUNDED || chain->has_bound_column;
}

// Makes the window's columns, and puts the steps back above them without the bounds.
static const Stream *redo_steps(StreamPlanner *planner, const Chain *chain, const Stream *stream,
                                const PlanNode *window, const PlanRanking *ranking, Span span) {
    Binding *binding = &planner->binding;
    size_t width = plan_width(window->inputs[0]);
    const Expr **values = ARENA_ARRAY(binding->arena, const Expr *, plan_width(window));
    for (size_t i = 0; i < plan_width(window); i++)
        values[i] =
            i < width || ranking->shows_rank
                ? planner_column(&binding->builder, stream->plan->schema, MIN(i, width), span)
                : binding_bigint(binding, ranking->first, span);
    stream = stream_project(planner, stream, values, window->schema);

    for (size_t i = chain->steps.count; stream && i-- > 0;) {
        const Step *step = &chain->steps.items[i];
        if (step->node->kind == PLAN_PROJECT) {
            stream = stream_project(planner, stream, step->node->expressions, step->node->schema);
        } else if (step->tests.count > 0) {
            stream = stream_filter(planner, stream, binding_all(binding, step->tests, span));
        }
    }
    return stream;
}

const Stream *rule_rank_filter(StreamPlanner *planner, Site *site) {
    Binding *binding = &planner->binding;
    Chain chain = {0};
    if (!find_chain(&chain, site->node, binding->arena)) {
        chain = (Chain){.seeks_column = true};
        if (!find_chain(&chain, site->node, binding->arena)) return NULL;
    }
    for (size_t i = 0; i < plan_width(site->node); i++)
        chain.is_read |= chain.is_rank[i] && site_is_read(site, i);
    Site *below = site;
    while (below->node != chain.window)
        below = site_input(planner, below, 0);

    const PlanNode *window = chain.window;
    PlanRanking ranking = {chain.function};
    Span span = window->window.calls.items[0].aggregate->span;
    bool is_empty = chain.range.last < chain.range.first;
    ranking.order = window->window.order;
    ranking.first = is_empty ? 1 : chain.range.first;
    ranking.last = is_empty ? 1 : chain.range.last;
    ranking.shows_rank = chain.is_read && ranking.first < ranking.last;
    ranking.has_bound_column = chain.has_bound_column;
    ranking.bound_column = chain.bound_column;
    const Stream *input = stream_changes(planner, site_input(planner, below, 0));
    if (input && is_empty)
        input = stream_filter(planner, input, expr_boolean(&binding->builder, false, span));
    const Stream *ranked = stream_rank(planner, input, window->window.partition, ranking, span);
    return ranked ? redo_steps(planner, &chain, ranked, window, &ranking, span) : NULL;
}

// Workers read the clock in no order, so a batch ranks by arrival itself.
static void rank_by_arrival(PlanNode *node, bool keeps_one) {
    PlanWindow *window = &node->window;
    RankFunction function;
    if (!find_function(node, &function) || function != RANK_ROW_NUMBER || window->order.count != 1)
        return;
    SortKey key = window->order.items[0];
    TimeRole time = plan_column_roles(node->inputs[0], key.column).time;
    window->later_first = ranking_prefers_later(time, key, keeps_one);
    if (time == TIME_ROLE_CLOCK) window->order.count = 0;
}

static bool is_window(const PlanNode *node) {
    return node->kind == PLAN_WINDOW;
}

// `single` is a window of which only the first row of each partition is kept.
static const PlanNode *copy_by_arrival(const PlanNode *plan, const PlanNode *single, Arena *arena) {
    Chain chain = {0};
    if (plan->kind == PLAN_FILTER && find_chain(&chain, plan, arena) && chain.range.last == 1)
        single = chain.window;
    PlanNode *node = arena_copy(arena, plan, sizeof *plan);
    const PlanNode **inputs = ARENA_ARRAY(arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        inputs[i] = copy_by_arrival(plan->inputs[i], single, arena);
    node->inputs = inputs;
    rank_by_arrival(node, plan == single);
    return node;
}

const PlanNode *plan_with_ranks_by_arrival(const PlanNode *plan, Arena *arena) {
    return plan_contains(plan, is_window) ? copy_by_arrival(plan, NULL, arena) : plan;
}

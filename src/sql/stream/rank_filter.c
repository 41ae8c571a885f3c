// rank_filter.c: finds a rank that filters bound, which is how SQL spells Top-N and deduplication.
// Projections and other filters may stand between the rank and its bounds.
#include "sql/stream/ranking_rules.h"

#include "expr/aggregate.h"
#include "sql/optimizer.h"
#include "sql/stream/rank_range.h"

// A filter or a projection above the rank.
typedef struct Step {
    const PlanNode *node;
    ExprList tests; // Those of a filter that are more than bounds.
} Step;

typedef struct Chain {
    LIST(Step) steps; // From the top down.
    RankRange range;
    bool *is_rank; // For each column of the step that was looked at last.
    bool is_read;  // The rank is, other than by its bounds.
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

static void follow_filter(Chain *chain, Step *step, Arena *arena) {
    ExprList tests = {0};
    conjuncts_add(&tests, step->node->predicate, arena);
    for (size_t i = 0; i < tests.count; i++) {
        RankRange range = rank_range_of(tests.items[i], chain->is_rank);
        chain->range = rank_range_meet(chain->range, range);
        if (range.is_exact) continue;
        ARENA_PUSH(arena, &step->tests, tests.items[i]);
        chain->is_read |= reads_rank(tests.items[i], chain->is_rank);
    }
}

static void follow_rank(Chain *chain, const Site *top, const PlanNode *window, Arena *arena) {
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
    for (size_t i = 0; i < plan_width(top->node); i++)
        chain->is_read |= chain->is_rank[i] && site_is_read(top, i);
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
    Site *below = site;
    while (below->node->kind == PLAN_PROJECT ||
           (below->node->kind == PLAN_FILTER && !below->node->skip_reason)) {
        ARENA_PUSH(binding->arena, &chain.steps, (Step){below->node});
        below = site_input(planner, below, 0);
    }
    const PlanNode *window = below->node;
    PlanRanking ranking = {0};
    if (!find_function(window, &ranking.function)) return NULL;
    follow_rank(&chain, site, window, binding->arena);
    if (chain.range.last == RANK_UNBOUNDED) return NULL;

    Span span = window->window.calls.items[0].aggregate->span;
    bool is_empty = chain.range.last < chain.range.first;
    ranking.order = window->window.order;
    ranking.first = is_empty ? 1 : chain.range.first;
    ranking.last = is_empty ? 1 : chain.range.last;
    ranking.shows_rank = chain.is_read && ranking.first < ranking.last;
    const Stream *input = stream_changes(planner, site_input(planner, below, 0));
    if (input && is_empty)
        input = stream_filter(planner, input, expr_boolean(&binding->builder, false, span));
    const Stream *ranked = stream_rank(planner, input, window->window.partition, ranking, span);
    return ranked ? redo_steps(planner, &chain, ranked, window, &ranking, span) : NULL;
}

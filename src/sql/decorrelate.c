// decorrelate.c: rewrites a plan that has parameters into one that has columns for them.
//
// The terms are the outer values that the plan reads. Each node becomes one with a column for each
// term after its own, which has, for every combination of terms that the outer query has, just the
// rows that the node would give for it. Where a filter equates each term with a value of its input,
// those values serve. Elsewhere the input is joined with the outer query's distinct terms.
#include "sql/subquery.h"
#include "sql/time_window.h"

#include "sql/aggregation.h"
#include "sql/match.h"
#include "sql/optimizer.h"

typedef struct Flattening {
    Binding *binding;
    const PlanNode *outer;
    Span span;
    ExprSet terms;          // Parameters, and expressions of them that a filter equates.
    ExprList keys;          // The terms, as values of `outer`.
    const PlanNode *domain; // Their combinations. Made when first needed.
} Flattening;

static const PlanNode *flatten(Flattening *flat, const PlanNode *plan);

static size_t term_count(const Flattening *flat) {
    return flat->terms.list.count;
}

// `term` = `value`, in one type, where the first reads only parameters and the second none.
typedef struct Equation {
    const Expr *term, *value;
} Equation;

static bool reads_only_parameters(const Expr *expr) {
    return pending_find(expr, PENDING_PARAMETER) && expr_reads_only(expr, 0, 0);
}

// The conjuncts of `condition`. A term is computed for every outer row, so it takes along the
// earlier tests of that row, which may be there to keep it from failing.
static ExprList tests_of(const Flattening *flat, const Expr *condition) {
    Binding *binding = flat->binding;
    ExprList tests = {0};
    Guards guards = {0};
    if (condition) conjuncts_add(&tests, condition, binding->arena);
    for (size_t i = 0; i < tests.count; i++) {
        const Expr *test = tests.items[i];
        if (reads_only_parameters(test)) {
            ARENA_PUSH(binding->arena, &guards.tests, test);
        } else if (guards.tests.count > 0 && expr_is_call(test, "=")) {
            const Expr **sides = arena_copy(binding->arena, test->arguments, 2 * sizeof *sides);
            for (size_t side = 0; side < 2; side++)
                if (reads_only_parameters(sides[side]))
                    sides[side] = expr_guarded(&binding->builder, &guards, sides[side]);
            tests.items[i] = expr_with_arguments(test, sides, binding->arena);
        }
    }
    return tests;
}

static bool read_equation(const Flattening *flat, const Expr *test, Equation *equation) {
    if (!expr_is_call(test, "=") || !expr_is_key_equality(test)) return false;
    size_t side = pending_find(test->arguments[0], PENDING_PARAMETER) ? 0 : 1;
    const Expr *term = test->arguments[side], *value = test->arguments[1 - side];
    if (!reads_only_parameters(term) || pending_find(value, PENDING_PARAMETER)) return false;

    *equation = (Equation){term, value};
    if (type_equal(term->type, value->type)) return true;
    Binding *binding = flat->binding;
    const Type *types[] = {term->type, value->type};
    const Type *common = expr_common_type(&binding->builder, types, 2, test->span, binding->err);
    ASSERT(common); // They differ in length or precision alone.
    *equation = (Equation){expr_widen(&binding->builder, term, common, binding->err),
                           expr_widen(&binding->builder, value, common, binding->err)};
    return true;
}

static void collect_terms(Flattening *flat, const PlanNode *plan) {
    Arena *arena = flat->binding->arena;
    NodeExpressions own = plan_expressions(plan);
    bool tests = plan->kind == PLAN_FILTER || plan->kind == PLAN_JOIN;
    ExprList conjuncts = tests_of(flat, tests && own.count > 0 ? own.items[0] : NULL);
    for (size_t i = 0; !tests && i < own.count; i++)
        pending_collect(own.items[i], PENDING_PARAMETER, &flat->terms, arena);
    for (size_t i = 0; i < conjuncts.count; i++) {
        Equation equation;
        if (read_equation(flat, conjuncts.items[i], &equation)) {
            expr_set_add(&flat->terms, equation.term, arena);
        } else {
            pending_collect(conjuncts.items[i], PENDING_PARAMETER, &flat->terms, arena);
        }
    }
    for (size_t i = 0; i < plan->input_count; i++)
        collect_terms(flat, plan->inputs[i]);
}

// The columns of the terms, if they start at `first`.
static ExprList term_columns(const Flattening *flat, size_t first) {
    Binding *binding = flat->binding;
    ExprList columns = {0};
    for (size_t i = 0; i < term_count(flat); i++) {
        const Expr *key = flat->keys.items[i];
        Field field = {key->kind == EXPR_COLUMN ? key->name : "outer value", key->type};
        ARENA_PUSH(binding->arena, &columns,
                   binding_column(binding, first + i, &field, flat->span));
    }
    binding->size += columns.count;
    return columns;
}

static const Expr *read_terms(const Flattening *flat, const Expr *expr, ExprList columns) {
    return expr_replace(expr, &flat->terms, columns.items, flat->binding->arena);
}

static const Expr *read_terms_in_test(const Flattening *flat, const Expr *test, ExprList columns) {
    Equation equation;
    if (!read_equation(flat, test, &equation)) return read_terms(flat, test, columns);
    return BINDING_CALL(flat->binding, test->span, "=", equation.value,
                        read_terms(flat, equation.term, columns));
}

static ExprList read_terms_in_tests(const Flattening *flat, const Expr *condition, size_t first) {
    ExprList tests = tests_of(flat, condition), columns = term_columns(flat, first);
    for (size_t i = 0; i < tests.count; i++)
        tests.items[i] = read_terms_in_test(flat, tests.items[i], columns);
    return tests;
}

static const PlanNode *domain_of(Flattening *flat) {
    Binding *binding = flat->binding;
    if (!flat->domain)
        flat->domain = plan_outer_values(binding, flat->outer, flat->keys, flat->span);
    return flat->domain && binding_grow(binding, plan_size(flat->domain), flat->span) ? flat->domain
                                                                                      : NULL;
}

// Moves the terms, which start at `first`, behind the other columns.
static const PlanNode *put_terms_last(const Flattening *flat, const PlanNode *plan, size_t first) {
    if (!plan) return NULL;
    Binding *binding = flat->binding;
    size_t end = first + term_count(flat);
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, plan, 0, first);
    outputs_add_columns(binding, &outputs, plan, end, plan_width(plan));
    outputs_add_columns(binding, &outputs, plan, first, end);
    return outputs_project(binding, &outputs, plan);
}

static void add_terms(const Flattening *flat, Outputs *outputs, ExprList columns) {
    for (size_t i = 0; i < columns.count; i++)
        outputs_add(flat->binding, outputs, columns.items[i], NULL);
}

// Whether `condition` gives each term a value. `input` has no parameters.
static bool flatten_by_equations(Flattening *flat, const PlanNode *input, const Expr *condition,
                                 const PlanNode **result) {
    Binding *binding = flat->binding;
    ExprList tests = tests_of(flat, condition), early = {0}, late = {0};
    ExprList columns = term_columns(flat, plan_width(input));
    const Expr **values = ARENA_ARRAY(binding->arena, const Expr *, columns.count);
    size_t found = 0;
    for (size_t i = 0; i < tests.count; i++) {
        const Expr *test = tests.items[i];
        Equation equation;
        size_t term = read_equation(flat, test, &equation)
                          ? expr_set_find(&flat->terms, equation.term)
                          : EXPR_ABSENT;
        if (term < columns.count && !values[term]) {
            values[term] = equation.value;
            found++;
            ARENA_PUSH(binding->arena, &late,
                       BINDING_CALL(binding, test->span, "IS NOT NULL", columns.items[term]));
        } else if (pending_find(test, PENDING_PARAMETER)) {
            ARENA_PUSH(binding->arena, &late, read_terms_in_test(flat, test, columns));
        } else {
            ARENA_PUSH(binding->arena, &early, test);
        }
    }
    if (found < columns.count) return false;

    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, input, 0, plan_width(input));
    add_terms(flat, &outputs, (ExprList){values, columns.count});
    const PlanNode *rows =
        outputs_project(binding, &outputs, binding_filter(binding, input, early));
    *result = binding_filter(binding, rows, late);
    return true;
}

static const PlanNode *flatten_filter(Flattening *flat, const PlanNode *input,
                                      const Expr *condition) {
    const PlanNode *result = NULL;
    if (!plan_has_parameters(input) && flatten_by_equations(flat, input, condition, &result))
        return result;
    return binding_filter(flat->binding, flatten(flat, input),
                          read_terms_in_tests(flat, condition, plan_width(input)));
}

// A projection, VALUES or the expansion into grouping sets: rows of cells.
static const PlanNode *flatten_cells(Flattening *flat, const PlanNode *plan) {
    Binding *binding = flat->binding;
    const PlanNode *input = plan->input_count ? flatten(flat, plan->inputs[0]) : domain_of(flat);
    if (!input) return NULL;
    ExprList columns = term_columns(flat, plan_width(input) - term_count(flat));
    NodeExpressions cells = plan_expressions(plan);
    size_t width = plan_width(plan), row_count = cells.count / width;
    if (!binding_grow(binding, row_count * (width + columns.count), flat->span)) return NULL;

    Outputs outputs = {0};
    for (size_t i = 0; i < cells.count; i++) {
        outputs_add(binding, &outputs, read_terms(flat, cells.items[i], columns),
                    plan->schema->fields[i % width].name);
        if (i % width == width - 1) add_terms(flat, &outputs, columns);
    }
    if (row_count == 1) return outputs_project(binding, &outputs, input);
    const Type *schema = type_row(binding->arena, outputs.fields.items, width + columns.count);
    return planner_expand(&binding->builder, input, schema, outputs.values.items, row_count);
}

static const PlanNode *flatten_unnest(Flattening *flat, const PlanNode *plan) {
    const PlanNode *input = flatten(flat, plan->inputs[0]);
    if (!input) return NULL;
    size_t first = plan_width(plan->inputs[0]);
    const Type *added =
        type_row(flat->binding->arena, plan->schema->fields + first, plan_width(plan) - first);
    return put_terms_last(flat, planner_unnest(&flat->binding->builder, input, plan->unnest, added),
                          first);
}

static const PlanNode *flatten_union(Flattening *flat, const PlanNode *plan) {
    const PlanNode **inputs =
        ARENA_ARRAY(flat->binding->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++) {
        inputs[i] = flatten(flat, plan->inputs[i]);
        if (!inputs[i]) return NULL;
    }
    return plan_union(flat->binding->arena, inputs, plan->input_count);
}

// `columns`, then the terms of `input`, which has been flattened.
static ColumnList and_terms(const Flattening *flat, ColumnList columns, const PlanNode *input) {
    ColumnList all = {0};
    for (size_t i = 0; i < columns.count; i++)
        ARENA_PUSH(flat->binding->arena, &all, columns.items[i]);
    for (size_t i = plan_width(input) - term_count(flat); i < plan_width(input); i++)
        ARENA_PUSH(flat->binding->arena, &all, (uint32_t)i);
    return all;
}

static const PlanNode *flatten_groups(Flattening *flat, const PlanNode *plan) {
    PlanAggregate aggregate = plan->aggregate;
    if (aggregate.standing_keys.count > 0) {
        binding_refuse(flat->binding, flat->span,
                       "a grand total among grouping sets, in a subquery that reads the query "
                       "around it,");
        return NULL;
    }
    const PlanNode *input = flatten(flat, plan->inputs[0]);
    if (!input) return NULL;
    aggregate.keys = and_terms(flat, aggregate.keys, input);
    return put_terms_last(flat, planner_aggregate(&flat->binding->builder, input, aggregate),
                          plan->aggregate.keys.count);
}

static void add_term_matches(const Flattening *flat, ExprList left, ExprList right,
                             ExprList *tests) {
    for (size_t i = 0; i < left.count; i++)
        ARENA_PUSH(flat->binding->arena, tests,
                   BINDING_CALL(flat->binding, flat->span, "IS NOT DISTINCT FROM", left.items[i],
                                right.items[i]));
}

// With no keys, there is a row even for the terms that have no input.
static const PlanNode *flatten_total(Flattening *flat, const PlanNode *plan) {
    Binding *binding = flat->binding;
    const PlanNode *groups = flatten_groups(flat, plan);
    if (!groups) return NULL;
    size_t count = term_count(flat);
    ExprList terms = term_columns(flat, 0), tests = {0};
    add_term_matches(flat, terms, term_columns(flat, count + plan_width(plan)), &tests);
    const PlanNode *joined = binding_join(binding, domain_of(flat), groups, JOIN_LEFT,
                                          binding_all(binding, tests, flat->span), flat->span);
    if (!joined) return NULL;

    Outputs outputs = {0};
    for (size_t i = 0; i < plan_width(plan); i++) {
        const Field *field = &plan->schema->fields[i];
        const Expr *value =
            or_of_nothing(binding, binding_column(binding, count + i, field, flat->span),
                          &plan->aggregate.calls.items[i]);
        if (!value) return NULL;
        outputs_add(binding, &outputs, value, field->name);
    }
    add_terms(flat, &outputs, terms);
    return outputs_project(binding, &outputs, joined);
}

static const PlanNode *flatten_window(Flattening *flat, const PlanNode *plan) {
    const PlanNode *input = flatten(flat, plan->inputs[0]);
    if (!input) return NULL;
    PlanWindow window = plan->window;
    window.partition = and_terms(flat, window.partition, input);
    return put_terms_last(flat, planner_window(&flat->binding->builder, input, window),
                          plan_width(plan->inputs[0]));
}

static const PlanNode *flatten_sort(Flattening *flat, const PlanNode *plan) {
    Binding *binding = flat->binding;
    const PlanSort *sort = &plan->sort;
    Span span = flat->span;
    const PlanNode *input = flatten(flat, plan->inputs[0]);
    if (!input) return NULL;
    if (plan_keeps_all(sort)) return planner_sort(&binding->builder, input, *sort);

    const PlanNode *numbered = binding_number_rows(
        binding, input, and_terms(flat, (ColumnList){0}, input), sort->keys, span);
    if (!numbered) return NULL;
    const Expr *number =
        planner_column(&binding->builder, numbered->schema, plan_width(input), span);
    ExprList tests = {0};
    if (sort->offset > 0)
        ARENA_PUSH(
            binding->arena, &tests,
            BINDING_CALL(binding, span, ">", number, binding_bigint(binding, sort->offset, span)));
    if (sort->limit != LIMIT_NONE)
        ARENA_PUSH(binding->arena, &tests,
                   BINDING_CALL(binding, span, "<=", number,
                                binding_bigint(binding, sort->offset + sort->limit, span)));
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, input, 0, plan_width(input));
    return outputs_project(binding, &outputs, binding_filter(binding, numbered, tests));
}

// The terms of a join's result: those of the side that each of its rows has.
static bool add_terms_of_join(const Flattening *flat, JoinKind kind, ExprList left, ExprList right,
                              Outputs *outputs) {
    for (size_t i = 0; i < term_count(flat); i++) {
        const Expr *term = kind == JOIN_RIGHT || left.count == 0 ? right.items[i] : left.items[i];
        if (kind == JOIN_FULL)
            term = BINDING_CALL(flat->binding, flat->span, "COALESCE", term, right.items[i]);
        if (!term) return false;
        outputs_add(flat->binding, outputs, term, NULL);
    }
    return true;
}

// A side needs the terms if it has parameters, or if its rows come out even without a match.
static const PlanNode *flatten_join(Flattening *flat, const PlanNode *plan) {
    Binding *binding = flat->binding;
    PlanJoin join = plan->join;
    const PlanNode *left = plan->inputs[0], *right = plan->inputs[1];
    if (join.as_of && plan_has_parameters(right)) {
        binding_refuse(binding, join.span, "AS OF, of rows that depend on the query around it,");
        return NULL;
    }
    bool on_left =
        plan_has_parameters(left) || (join.kind != JOIN_INNER && join.kind != JOIN_RIGHT);
    bool on_right = plan_has_parameters(right) || join.kind == JOIN_RIGHT || join.kind == JOIN_FULL;
    if (!on_left && !on_right) {
        join.condition = NULL;
        return flatten_filter(flat, planner_join(&binding->builder, left, right, join),
                              plan->join.condition);
    }

    size_t left_width = plan_width(left), right_width = plan_width(right);
    if (on_left) left = flatten(flat, left);
    if (left && on_right) right = flatten(flat, right);
    if (!left || !right) return NULL;
    size_t right_first = plan_width(left), right_end = right_first + right_width;
    ExprList left_terms = on_left ? term_columns(flat, left_width) : (ExprList){0};
    ExprList right_terms = on_right ? term_columns(flat, right_end) : (ExprList){0};

    if (join.condition)
        join.condition =
            expr_make_room(join.condition, left_width, right_first - left_width, binding->arena);
    ExprList tests = read_terms_in_tests(flat, join.condition, on_left ? left_width : right_end);
    if (on_left && on_right) add_term_matches(flat, left_terms, right_terms, &tests);
    join.condition = binding_all(binding, tests, flat->span);
    if (!join.condition) return NULL;
    const PlanNode *joined = planner_join(&binding->builder, left, right, join);
    if (!join_gives_right(join.kind)) return put_terms_last(flat, joined, left_width);

    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, joined, 0, left_width);
    outputs_add_columns(binding, &outputs, joined, right_first, right_end);
    if (!add_terms_of_join(flat, join.kind, left_terms, right_terms, &outputs)) return NULL;
    return outputs_project(binding, &outputs, joined);
}

static const PlanNode *flatten(Flattening *flat, const PlanNode *plan) {
    Binding *binding = flat->binding;
    if (!binding_grow(binding, 1, flat->span)) return NULL;
    if (!plan_has_parameters(plan))
        return binding_join(binding, plan, domain_of(flat), JOIN_INNER,
                            expr_boolean(&binding->builder, true, flat->span), flat->span);
    switch (plan->kind) {
    case PLAN_VALUES:
    case PLAN_EXPAND:
    case PLAN_PROJECT: return flatten_cells(flat, plan);
    case PLAN_FILTER: return flatten_filter(flat, plan->inputs[0], plan->predicate);
    case PLAN_UNNEST: return flatten_unnest(flat, plan);
    case PLAN_UNION: return flatten_union(flat, plan);
    case PLAN_AGGREGATE:
        return plan_is_total(plan) ? flatten_total(flat, plan) : flatten_groups(flat, plan);
    case PLAN_JOIN: return flatten_join(flat, plan);
    case PLAN_WINDOW: return flatten_window(flat, plan);
    case PLAN_SORT:
    case PLAN_LIMIT: return flatten_sort(flat, plan);
    case PLAN_WINDOWING:
    case PLAN_SESSIONS:
        binding_refuse(binding, plan->windowing.window->span,
                       "a window over rows that depend on the query around it");
        return NULL;
    case PLAN_MATCH:
        binding_refuse(binding, plan->match->span,
                       "MATCH_RECOGNIZE over rows that depend on the query around it");
        return NULL;
    case PLAN_SCAN:
    case PLAN_LOOKUP:
    case PLAN_KEYED: break;
    }
    UNREACHABLE();
}

const PlanNode *decorrelate(Binding *binding, const PlanNode *outer, const Subquery *subquery,
                            ExprList *keys) {
    Flattening flat = {binding, outer, subquery->span};
    collect_terms(&flat, subquery->plan);
    for (size_t i = 0; i < term_count(&flat); i++)
        ARENA_PUSH(binding->arena, &flat.keys,
                   parameters_fill(flat.terms.list.items[i], subquery->values, binding->arena));
    *keys = flat.keys;
    return plan_is_total(subquery->plan) ? flatten_groups(&flat, subquery->plan)
                                         : flatten(&flat, subquery->plan);
}

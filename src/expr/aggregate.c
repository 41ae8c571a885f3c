#include "expr/aggregate.h"

#include "expr/aggregates/table.h"
#include "expr/parameter.h"

#include <strings.h>

// Moves an argument, if the call has it, into the aggregate.
static bool take_constant(Aggregate *aggregate, Draft *draft, size_t index, const char *what) {
    if (index >= draft->count) return true;
    aggregate->constant = draft->arguments[index];
    if (!expr_is_value(aggregate->constant))
        return error_set(draft->err, ERR_SQL, "the %s of %s must be a constant that is not NULL",
                         what, aggregate->name);
    draft->count--;
    for (size_t i = index; i < draft->count; i++)
        draft->arguments[i] = draft->arguments[i + 1];
    return true;
}

static bool listagg_resolve(Aggregate *aggregate, Draft *draft) {
    return take_constant(aggregate, draft, 1, "separator");
}

static bool array_resolve(Aggregate *aggregate, Draft *draft) {
    aggregate->type = type_array(draft->builder->arena, aggregate->type);
    return true;
}

static bool collect_resolve(Aggregate *aggregate, Draft *draft) {
    aggregate->type = type_map(draft->builder->arena, aggregate->type, type_of(TYPE_INT));
    return true;
}

static bool percentile_resolve(Aggregate *aggregate, Draft *draft) {
    if (!take_constant(aggregate, draft, 1, "fraction")) return false;
    double fraction = expr_value(aggregate->constant).real;
    return (fraction >= 0 && fraction <= 1) ||
           error_set(draft->err, ERR_SQL, "the fraction of PERCENTILE must be from 0 to 1");
}

static bool ntile_resolve(Aggregate *aggregate, Draft *draft) {
    if (!take_constant(aggregate, draft, 0, "argument")) return false;
    return expr_value(aggregate->constant).integer > 0 ||
           error_set(draft->err, ERR_SQL, "the argument of NTILE must be at least 1");
}

// Leaves the value and its default.
static bool shift_resolve(Aggregate *aggregate, Draft *draft) {
    if (!take_constant(aggregate, draft, 1, "offset")) return false;
    if (draft->count > 1) aggregate->type = draft_unify(draft, 0, 1);
    return aggregate->type != NULL;
}

static const AggregateFunction functions[] = {
    {"COUNT", "[ANY...]", TYPE_BIGINT, &count_accumulator},
    {"SUM", "NUMBER", TYPE_NULL, &sum_accumulator, 0, sum_resolve},
    {"AVG", "NUMBER", TYPE_NULL, &sum_accumulator, SUM_DIVIDED, sum_resolve},
    {"MIN", "ANY", TYPE_NULL, &extreme_accumulator, 0, extreme_resolve},
    {"MAX", "ANY", TYPE_NULL, &extreme_accumulator, EXTREME_GREATEST, extreme_resolve},
    {"EVERY", "BOOLEAN", TYPE_BOOLEAN, &extreme_accumulator},
    {"BOOL_AND", "BOOLEAN", TYPE_BOOLEAN, &extreme_accumulator},
    {"BOOL_OR", "BOOLEAN", TYPE_BOOLEAN, &extreme_accumulator, EXTREME_GREATEST},
    {"ANY_VALUE", "ANY", TYPE_NULL, &pick_accumulator},
    {"FIRST_VALUE", "ANY", TYPE_NULL, &pick_accumulator},
    {"LAST_VALUE", "ANY", TYPE_NULL, &pick_accumulator, PICK_LAST},
    {"LISTAGG", "TEXT[, STRING]", TYPE_STRING, &join_accumulator, 0, listagg_resolve},
    {"ARRAY_AGG", "ANY", TYPE_NULL, &array_accumulator, 0, array_resolve},
    {"COLLECT", "ANY", TYPE_NULL, &tally_accumulator, 0, collect_resolve},
    {"PERCENTILE", "DOUBLE, DOUBLE", TYPE_DOUBLE, &tally_accumulator, 0, percentile_resolve},
    {"VAR_POP", "NUMBER", TYPE_NULL, &spread_accumulator, 0, spread_resolve},
    {"VAR_SAMP", "NUMBER", TYPE_NULL, &spread_accumulator, SPREAD_SAMPLE, spread_resolve},
    {"VARIANCE", "NUMBER", TYPE_NULL, &spread_accumulator, SPREAD_SAMPLE, spread_resolve},
    {"STDDEV_POP", "NUMBER", TYPE_NULL, &spread_accumulator, SPREAD_ROOT, spread_resolve},
    {"STDDEV_SAMP", "NUMBER", TYPE_NULL, &spread_accumulator, SPREAD_SAMPLE | SPREAD_ROOT,
     spread_resolve},
    {"STDDEV", "NUMBER", TYPE_NULL, &spread_accumulator, SPREAD_SAMPLE | SPREAD_ROOT,
     spread_resolve},
    {"APPROX_COUNT_DISTINCT", "ANY", TYPE_BIGINT, &sketch_accumulator},

    {"ROW_NUMBER", "", TYPE_BIGINT, NULL, WINDOW_ROW_NUMBER},
    {"RANK", "", TYPE_BIGINT, NULL, WINDOW_RANK},
    {"DENSE_RANK", "", TYPE_BIGINT, NULL, WINDOW_DENSE_RANK},
    {"PERCENT_RANK", "", TYPE_DOUBLE, NULL, WINDOW_PERCENT_RANK},
    {"CUME_DIST", "", TYPE_DOUBLE, NULL, WINDOW_CUME_DIST},
    {"NTILE", "BIGINT", TYPE_BIGINT, NULL, WINDOW_NTILE, ntile_resolve},
    {"LAG", "ANY[, BIGINT[, ANY]]", TYPE_NULL, NULL, WINDOW_LAG, shift_resolve},
    {"LEAD", "ANY[, BIGINT[, ANY]]", TYPE_NULL, NULL, WINDOW_LEAD, shift_resolve},
};

static const AggregateFunction *find_function(const char *name) {
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcasecmp(functions[i].name, name) == 0) return &functions[i];
    return NULL;
}

AggregateUse aggregate_use(const char *name) {
    const AggregateFunction *function = find_function(name);
    if (!function) return AGGREGATE_NONE;
    return function->accumulator ? AGGREGATE_ANY : AGGREGATE_WINDOW;
}

const char *aggregate_name(size_t index) {
    return index < COUNT_OF(functions) ? functions[index].name : NULL;
}

static bool resolve(Aggregate *aggregate, bool over, Draft *draft) {
    const AggregateFunction *function = aggregate->function;
    if (!function->accumulator && !over)
        return error_set(draft->err, ERR_SQL, "%s needs an OVER clause", function->name);
    if (!parameters_take(function->parameters, draft->arguments, draft->count)) {
        parameters_refuse(function->name, draft->arguments, draft->count, draft->err);
        return error_hint(draft->err, "It takes (%s).", function->parameters);
    }
    if (!parameters_apply(function->parameters, draft)) return false;

    if (draft->count > 0) aggregate->argument = draft->arguments[0]->type;
    aggregate->type =
        function->result == TYPE_NULL ? aggregate->argument : type_of(function->result);
    return !function->resolve || function->resolve(aggregate, draft);
}

const Aggregate *aggregate_bind(const ExprBuilder *builder, const char *name, bool over,
                                const Expr **arguments, size_t *count, Span span, Error *err) {
    const AggregateFunction *function = find_function(name);
    ASSERT(function);
    Aggregate aggregate = {function, function->accumulator, function->name, .span = span};
    Expr call = {.span = span, .name = function->name};
    Draft draft = {builder, &call, arguments, *count, err};
    if (!resolve(&aggregate, over, &draft)) {
        error_at(err, span);
        return NULL;
    }
    *count = draft.count;
    return arena_copy(builder->arena, &aggregate, sizeof aggregate);
}

// lookup_plan.c: takes the right side of a lookup join apart. Keys and the tests that cannot fail
// are computed as the table is loaded. All else waits until a row is looked up, so that a row which
// nobody asks for cannot fail the job.
#include "sql/lookup_plan.h"

#include "base/limits.h"
#include "base/options.h"
#include "sql/optimizer.h"

// The join, with the source's output in place of the right side's columns.
typedef struct Unfolding {
    const ExprBuilder *builder;
    const PlanNode *left;
    const PlanSource *source;
    const Expr **values; // The right side's columns.
    ExprList tests;      // Over the left columns and then the source's.
    ExprList probes, fetched;
    uint32_t *places; // Of each of the source's columns in `fetched`, plus one.
    Span span;
    Error *err;
} Unfolding;

static bool refuse(const Unfolding *join, const char *message, const char *hint) {
    error_set(join->err, ERR_UNSUPPORTED, "%s", message);
    error_hint(join->err, "%s", hint);
    return error_at(join->err, join->span);
}

static const Expr *past_left(const Unfolding *join, const Expr *expr) {
    return expr_shift(expr, (ptrdiff_t)plan_width(join->left), join->builder->arena);
}

static const Expr *without_left(const Unfolding *join, const Expr *expr) {
    return expr_shift(expr, -(ptrdiff_t)plan_width(join->left), join->builder->arena);
}

static bool check_size(const Unfolding *join, const Expr *expr) {
    return (expr->size <= SQL_PLAN_SIZE_MAX && expr->depth <= SQL_DEPTH_MAX) ||
           refuse(join, "the views on this lookup table are too large once they are written out",
                  "Join the table itself, and compute the columns afterwards.");
}

static bool unfold(Unfolding *join, const PlanNode *plan) {
    Arena *arena = join->builder->arena;
    if (plan->kind == PLAN_SCAN) {
        join->source = plan->source;
        join->values = planner_open(join->builder, plan, join->span).expressions;
        return true;
    }
    if (plan->kind != PLAN_PROJECT && plan->kind != PLAN_FILTER)
        return refuse(join,
                      "as of a processing time, only a table can be joined, or a view that "
                      "filters one and computes columns",
                      "Land the view's rows in a table, or join as of an event time.");
    if (!unfold(join, plan->inputs[0])) return false;
    if (plan->kind == PLAN_FILTER) {
        const Expr *test = expr_substitute(plan->predicate, join->values, arena);
        if (!check_size(join, test)) return false;
        conjuncts_add(&join->tests, past_left(join, test), arena);
        return true;
    }
    const Expr **values = ARENA_ARRAY(arena, const Expr *, plan_width(plan));
    for (size_t i = 0; i < plan_width(plan); i++) {
        values[i] = expr_substitute(plan->expressions[i], join->values, arena);
        if (!check_size(join, values[i])) return false;
    }
    join->values = values;
    return true;
}

static bool widens(const Type *from, const Type *to) {
    static const int digits[] = {[TYPE_TINYINT] = 3, 5, 10, 19};
    if (type_is_integer(from) && type_is_integer(to)) return to->kind >= from->kind;
    if (type_is_integer(from) && to->kind == TYPE_DECIMAL)
        return to->precision - to->scale >= digits[from->kind];
    if (from->kind != to->kind) return false;
    if (to->kind == TYPE_DECIMAL)
        return to->scale >= from->scale &&
               to->precision - to->scale >= from->precision - from->scale;
    return to->kind == TYPE_STRING && to->length == 0;
}

uint32_t lookup_source_column(const Expr *fetched) {
    if (expr_is_call(fetched, "CAST") && widens(fetched->arguments[0]->type, fetched->type))
        fetched = fetched->arguments[0];
    return fetched->kind == EXPR_COLUMN ? fetched->index : COLUMN_NONE;
}

static bool take_key(Unfolding *join, const Expr *probe, const Expr *key) {
    Arena *arena = join->builder->arena;
    // The optimiser wraps a key in the tests that come before it.
    if (expr_is_call(key, "CASE") && key->argument_count == 2 &&
        lookup_source_column(key->arguments[1]) != COLUMN_NONE) {
        conjuncts_add(&join->tests, past_left(join, key->arguments[0]), arena);
        key = key->arguments[1];
    }
    if (type_is_nested(key->type) || !key->deterministic ||
        (join->source->is_served && lookup_source_column(key) == COLUMN_NONE))
        return false;
    ARENA_PUSH(arena, &join->probes, probe);
    ARENA_PUSH(arena, &join->fetched, key);
    return true;
}

static bool add_conditions(Unfolding *join, const PlanNode *node) {
    const ExprBuilder *builder = join->builder;
    size_t width = plan_width(join->left);
    const Expr **columns = ARENA_ARRAY(builder->arena, const Expr *, plan_width(node));
    for (size_t i = 0; i < plan_width(node); i++)
        columns[i] = i < width ? planner_column(builder, join->left->schema, i, join->span)
                               : past_left(join, join->values[i - width]);
    if (node->join.condition)
        conjuncts_add(&join->tests, expr_substitute(node->join.condition, columns, builder->arena),
                      builder->arena);

    for (size_t i = 0; i < node->join.keys.count; i++) {
        JoinKey key = node->join.keys.items[i];
        if (!key.nulls_match && take_key(join, columns[key.left], join->values[key.right]))
            continue;
        const Expr *test =
            expr_call(builder, key.nulls_match ? "IS NOT DISTINCT FROM" : "=",
                      (const Expr *[]){columns[key.left], columns[width + key.right]}, 2,
                      join->span, join->err);
        if (!test) return false;
        ARENA_PUSH(builder->arena, &join->tests, test);
    }
    return true;
}

// Gives the side of `column = constant` that reads the table, or -1.
static int compared_with_constant(const Unfolding *join, const Expr *test) {
    if (!expr_is_call(test, "=") || !expr_is_key_equality(test) ||
        !expr_reads_only(test, plan_width(join->left), SIZE_MAX))
        return -1;
    for (int side = 0; side < 2; side++)
        if (test->arguments[!side]->kind == EXPR_CONSTANT &&
            lookup_source_column(test->arguments[side]) != COLUMN_NONE)
            return side;
    return -1;
}

// A server may need the constants to use its index, and a retry waits for the row that has them. A
// copy is smaller if they filter it instead.
static void take_constants(Unfolding *join, bool as_keys, bool *is_pinned) {
    ExprList rest = {0};
    for (size_t i = 0; i < join->tests.count; i++) {
        const Expr *test = join->tests.items[i];
        int side = compared_with_constant(join, test);
        const Expr *key = side < 0 ? NULL : without_left(join, test->arguments[side]);
        if (key) is_pinned[lookup_source_column(key)] = true;
        if (!key || !as_keys || !take_key(join, test->arguments[!side], key))
            ARENA_PUSH(join->builder->arena, &rest, test);
    }
    join->tests = rest;
}

static bool holds_primary_key(const Unfolding *join, bool *is_pinned) {
    for (size_t i = 0; i < join->probes.count; i++) {
        uint32_t column = lookup_source_column(join->fetched.items[i]);
        if (column != COLUMN_NONE) is_pinned[column] = true;
    }
    const TableDefinition *table = join->source->table;
    for (size_t i = 0; i < table->primary_key.count; i++) {
        int column = type_find_field(join->source->physical, table->primary_key.items[i]);
        if (column < 0 || !is_pinned[column]) return false;
    }
    return table->primary_key.count > 0;
}

static const Expr *all_of(const ExprBuilder *builder, ExprList tests) {
    if (tests.count <= 1) return tests.count ? tests.items[0] : NULL;
    return expr_and(builder, tests.items, tests.count);
}

static void take_filter(Unfolding *join, PlanLookup *lookup) {
    Arena *arena = join->builder->arena;
    ExprList filter = {0}, rest = {0};
    bool may_filter = !join->source->is_served && lookup->retry.attempts == 0;
    for (size_t i = 0; i < join->tests.count; i++) {
        const Expr *test = join->tests.items[i];
        if (may_filter && expr_cannot_fail(test) &&
            expr_reads_only(test, plan_width(join->left), SIZE_MAX))
            ARENA_PUSH(arena, &filter, without_left(join, test));
        else
            ARENA_PUSH(arena, &rest, test);
    }
    join->tests = rest;
    PlanSource *source = arena_copy(arena, join->source, sizeof *source);
    source->predicate = source->selective ? scan_predicate(filter, source->physical, arena) : NULL;
    lookup->source = source;
    lookup->filter = all_of(join->builder, filter);
}

// A column that is a key is not kept twice, unless equal values of it can differ.
static void share_key_columns(Unfolding *join) {
    for (size_t i = 0; !join->source->is_served && i < join->probes.count; i++) {
        const Expr *key = join->fetched.items[i];
        if (key->kind == EXPR_COLUMN && key->type->kind != TYPE_FLOAT &&
            key->type->kind != TYPE_DOUBLE)
            join->places[key->index] = (uint32_t)i + 1;
    }
}

static size_t place_in_row(size_t column, const void *context) {
    Unfolding *join = (Unfolding *)context;
    if (!join->places[column]) {
        ARENA_PUSH(join->builder->arena, &join->fetched,
                   planner_column(join->builder, join->source->output, column, join->span));
        join->places[column] = (uint32_t)join->fetched.count;
    }
    return join->places[column] - 1;
}

static size_t place_in_pair(size_t column, const void *context) {
    size_t width = plan_width(((const Unfolding *)context)->left);
    return column < width ? column : width + place_in_row(column - width, context);
}

static void lay_out_row(Unfolding *join, PlanLookup *lookup, size_t value_count) {
    Arena *arena = join->builder->arena;
    join->places = ARENA_ARRAY(arena, uint32_t, join->source->output->field_count);
    share_key_columns(join);
    for (size_t i = 0; i < value_count; i++)
        join->values[i] = expr_renumber(join->values[i], place_in_row, join, arena);
    const Expr *condition = all_of(join->builder, join->tests);
    if (condition) lookup->condition = expr_renumber(condition, place_in_pair, join, arena);

    Field *fields = ARENA_ARRAY(arena, Field, join->fetched.count);
    for (size_t i = 0; i < join->fetched.count; i++)
        fields[i] = (Field){join->fetched.items[i]->name, join->fetched.items[i]->type};
    lookup->row = type_row(arena, fields, join->fetched.count);
    lookup->key_count = join->probes.count;
    lookup->fetched = join->fetched.items;
    lookup->probes = join->probes.items;
    lookup->values = join->values;
}

static bool read_hint(const Properties *hint, LookupRetry *retry, Arena *arena, Error *err) {
    typedef struct Hint {
        const char *table;
        int predicate, strategy;
        LookupRetry retry;
    } Hint;
    static const char *const predicates[] = {"lookup_miss", NULL}, *const ways[] = {"fixed_delay",
                                                                                    NULL};
    static const Option common[] = {
        {"table", OPTION_TEXT, offsetof(Hint, table)},
        {"async", OPTION_IGNORED},
        {"output-mode", OPTION_IGNORED},
        {"capacity", OPTION_IGNORED},
        {"timeout", OPTION_IGNORED},
        {"shuffle", OPTION_IGNORED},
        {0},
    };
    static const Option of_retries[] = {
        {"retry-predicate", OPTION_CHOICE, offsetof(Hint, predicate), .choices = predicates,
         .required = true},
        {"retry-strategy", OPTION_CHOICE, offsetof(Hint, strategy), .choices = ways,
         .required = true},
        {"fixed-delay", OPTION_DURATION, offsetof(Hint, retry.delay_ms), .max = "1 h",
         .required = true},
        {"max-attempts", OPTION_INTEGER, offsetof(Hint, retry.attempts), .min = "1",
         .required = true},
        {0},
    };
    bool retries = false;
    for (const Option *option = of_retries; option->key; option++)
        retries |= properties_find(hint, option->key) != NULL;
    OptionReader reader = options_start(hint, arena);
    Hint read = {0};
    bool ok = options_read(&reader, "", common, &read, err) &&
              (!retries || options_read(&reader, "", of_retries, &read, err)) &&
              options_finish(&reader, "the LOOKUP hint", err);
    *retry = read.retry;
    return ok || error_at(err, hint->items[0].span);
}

// A join gives every column that its keys and its condition need. If no more is wanted of some, the
// node above it is a projection that leaves them out.
static void drop_unread(Unfolding *join, const PlanNode *node, const PlanNode *above) {
    if (!above || above->kind != PLAN_PROJECT) return;
    bool *is_read = ARENA_ARRAY(join->builder->arena, bool, plan_width(node));
    for (size_t i = 0; i < plan_width(above); i++)
        expr_mark_columns(above->expressions[i], is_read);
    for (size_t i = 0; i < plan_width(node->inputs[1]); i++)
        if (!is_read[plan_width(join->left) + i])
            join->values[i] = expr_null(join->builder, join->values[i]->type, join->span);
}

static const PlanNode *plan_lookup(const ExprBuilder *builder, const PlanNode *node,
                                   const PlanNode *left, const PlanNode *above, Error *err) {
    Arena *arena = builder->arena;
    Unfolding join = {builder, left, .span = node->join.span, .err = err};
    PlanLookup *lookup = ARENA_NEW(arena, PlanLookup);
    *lookup = (PlanLookup){.is_outer = node->join.kind == JOIN_LEFT, .span = join.span};
    if ((node->join.lookup_hint &&
         !read_hint(node->join.lookup_hint, &lookup->retry, arena, err)) ||
        !unfold(&join, node->inputs[1]) || !add_conditions(&join, node))
        return NULL;
    if (join.source->changes != CHANGES_APPEND || join.source->incremental) {
        refuse(
            &join, "a stream of changes cannot be joined as of a processing time",
            "Join it as of an event time, or land it in an Iceberg table and look rows up there.");
        return NULL;
    }

    bool *is_pinned = ARENA_ARRAY(arena, bool, join.source->output->field_count);
    take_constants(&join,
                   join.source->is_served || join.probes.count == 0 || lookup->retry.attempts > 0,
                   is_pinned);
    if (join.probes.count == 0) {
        refuse(&join, "a lookup join needs a key to look up",
               "In ON, compare a column of the table with = to a value of the other side.");
        return NULL;
    }
    lookup->is_unique = holds_primary_key(&join, is_pinned);
    take_filter(&join, lookup);
    drop_unread(&join, node, above);
    lay_out_row(&join, lookup, plan_width(node->inputs[1]));
    return planner_with_input(builder, &(PlanNode){PLAN_LOOKUP, node->schema, .lookup = lookup},
                              left);
}

static bool is_lookup_join(const PlanNode *node) {
    return node->kind == PLAN_JOIN && node->join.as_of == AS_OF_CLOCK;
}

static const PlanNode *replace_joins(const ExprBuilder *builder, const PlanNode *plan,
                                     const PlanNode *above, Error *err) {
    const PlanNode **inputs = ARENA_ARRAY(builder->arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < (is_lookup_join(plan) ? 1 : plan->input_count); i++)
        if (!(inputs[i] = replace_joins(builder, plan->inputs[i], plan, err))) return NULL;
    if (is_lookup_join(plan)) return plan_lookup(builder, plan, inputs[0], above, err);
    PlanNode *copy = arena_copy(builder->arena, plan, sizeof *plan);
    copy->inputs = inputs;
    return copy;
}

const PlanNode *plan_lookups(const ExprBuilder *builder, const PlanNode *plan, Error *err) {
    return plan_contains(plan, is_lookup_join) ? replace_joins(builder, plan, NULL, err) : plan;
}

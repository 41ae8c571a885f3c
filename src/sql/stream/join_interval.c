// join_interval.c: a join whose condition bounds the distance between two time attributes, both
// from below and from above.
#include "base/calendar.h"
#include "sql/optimizer.h"
#include "sql/stream/join_draft.h"

#include <inttypes.h>

// Beyond this, which is over 10,000 years, a distance bounds nothing.
#define DISTANCE_US_MAX (INT64_MAX / 16)

// A time attribute moved by a constant. Columns are numbered as in the condition.
typedef struct MovedTime {
    uint32_t column;
    int64_t distance_us;
} MovedTime;

typedef struct Bounds {
    const JoinDraft *draft;
    bool has_times;
    uint32_t times[2];         // A column of each input.
    int64_t least_us, most_us; // Of the right time less the left.
} Bounds;

static bool constant_of(const Expr *expr, int64_t *value) {
    if (expr->kind != EXPR_CONSTANT || expr_value(expr).is_null) return false;
    *value = expr_value(expr).integer;
    return true;
}

static bool read_interval(const Expr *expr, int64_t *distance_us) {
    return expr->type->kind == TYPE_INTERVAL_MICROS && constant_of(expr, distance_us);
}

// Of TIMESTAMPADD. Months have no fixed length.
static bool read_units(const Expr *call, int64_t *distance_us) {
    static const struct {
        const char *name;
        int64_t length_us;
    } units[] = {
        {"MILLISECOND", MICROS_PER_MILLI}, {"SECOND", MICROS_PER_SECOND},
        {"MINUTE", MICROS_PER_MINUTE},     {"HOUR", MICROS_PER_HOUR},
        {"DAY", MICROS_PER_DAY},           {"WEEK", 7 * MICROS_PER_DAY},
    };
    Bytes unit = expr_value(call->arguments[0]).bytes;
    if (unit.length > 0 && unit.data[unit.length - 1] == 'S') unit.length--;
    int64_t count;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (bytes_equal(unit, bytes_of(units[i].name)))
            return constant_of(call->arguments[1], &count) &&
                   !__builtin_mul_overflow(count, units[i].length_us, distance_us);
    return false;
}

static bool read_time(const Expr *expr, MovedTime *time) {
    if (!type_is_timestamp(expr->type)) return false;
    if (expr->kind == EXPR_COLUMN) {
        *time = (MovedTime){expr->index};
        return true;
    }
    const Expr *const *arguments = expr->arguments, *base = NULL;
    int64_t distance_us = 0;
    bool adds = expr_is_call(expr, "+"), subtracts = expr_is_call(expr, "-");
    if ((adds || subtracts) && read_interval(arguments[1], &distance_us)) {
        base = arguments[0];
    } else if (adds && read_interval(arguments[0], &distance_us)) {
        base = arguments[1];
    } else if (expr_is_call(expr, "TIMESTAMPADD") && read_units(expr, &distance_us)) {
        base = arguments[2];
    }
    if (!base || distance_us < -DISTANCE_US_MAX || distance_us > DISTANCE_US_MAX ||
        !read_time(base, time))
        return false;
    time->distance_us += subtracts ? -distance_us : distance_us;
    return llabs(time->distance_us) <= DISTANCE_US_MAX;
}

// The first pair of time attributes that is compared is the one that the join goes by.
static bool accept_times(Bounds *bounds, uint32_t left, uint32_t right) {
    if (bounds->has_times) return bounds->times[0] == left && bounds->times[1] == right;
    const Stream *const *inputs = bounds->draft->inputs;
    TimeRole role = inputs[0]->columns[left].time;
    if (!role || role != inputs[1]->columns[right].time ||
        inputs[0]->plan->schema->fields[left].type->kind !=
            inputs[1]->plan->schema->fields[right].type->kind)
        return false;
    bounds->times[0] = left;
    bounds->times[1] = right;
    bounds->has_times = true;
    return true;
}

// Whether `low` <= `high`, or `low` < `high`, is a bound. If so, it is added.
static bool take_order(Bounds *bounds, const Expr *low, const Expr *high, bool is_strict) {
    uint32_t width = (uint32_t)plan_width(bounds->draft->inputs[0]->plan);
    MovedTime a, b;
    if (!read_time(low, &a) || !read_time(high, &b) || (a.column < width) == (b.column < width) ||
        !accept_times(bounds, MIN(a.column, b.column), MAX(a.column, b.column) - width))
        return false;
    int64_t gap_us = a.distance_us - b.distance_us + is_strict;
    if (a.column < width) {
        bounds->least_us = MAX(bounds->least_us, gap_us);
    } else {
        bounds->most_us = MIN(bounds->most_us, -gap_us);
    }
    return true;
}

// Whether the bounds now say all that `test` does.
static bool take_test(Bounds *bounds, const Expr *test) {
    const Expr *const *operands = test->arguments;
    if (expr_is_call(test, "BETWEEN")) {
        bool has_low = take_order(bounds, operands[1], operands[0], false);
        return take_order(bounds, operands[0], operands[2], false) && has_low;
    }
    if (expr_is_call(test, "="))
        return take_order(bounds, operands[0], operands[1], false) &&
               take_order(bounds, operands[1], operands[0], false);
    if (expr_is_call(test, "<") || expr_is_call(test, "<="))
        return take_order(bounds, operands[0], operands[1], expr_is_call(test, "<"));
    if (expr_is_call(test, ">") || expr_is_call(test, ">="))
        return take_order(bounds, operands[1], operands[0], expr_is_call(test, ">"));
    return false;
}

// Leaves in `join` what the bounds do not say.
static bool take_bounds(Bounds *bounds, PlanJoin *join, Binding *binding) {
    ExprList tests = {0}, rest = {0};
    if (join->condition) conjuncts_add(&tests, join->condition, binding->arena);
    for (size_t i = 0; i < tests.count; i++)
        if (!take_test(bounds, tests.items[i])) ARENA_PUSH(binding->arena, &rest, tests.items[i]);

    PlanJoin left_over = {join->kind, .span = join->span};
    for (size_t i = 0; i < join->keys.count; i++) {
        JoinKey key = join->keys.items[i];
        if (key.nulls_match || !accept_times(bounds, key.left, key.right)) {
            ARENA_PUSH(binding->arena, &left_over.keys, key);
            continue;
        }
        bounds->least_us = MAX(bounds->least_us, 0);
        bounds->most_us = MIN(bounds->most_us, 0);
    }
    if (bounds->least_us == INT64_MIN || bounds->most_us == INT64_MAX) return false;
    left_over.condition = rest.count > 0 ? binding_all(binding, rest, join->span) : NULL;
    *join = left_over;
    return true;
}

static const char *seconds_text(int64_t distance_us, Arena *arena) {
    const char *text = arena_printf(arena, "%.6f", (double)distance_us / MICROS_PER_SECOND);
    int length = (int)strlen(text);
    while (text[length - 1] == '0')
        length--;
    return arena_printf(arena, "%.*s s", length - (text[length - 1] == '.'), text);
}

const Stream *plan_interval_join(JoinDraft draft) {
    Binding *binding = &draft.planner->binding;
    Bounds bounds = {&draft, .least_us = INT64_MIN, .most_us = INT64_MAX};
    if (draft.details.join.kind >= JOIN_SINGLE ||
        !take_bounds(&bounds, &draft.details.join, binding))
        return NULL;

    draft.details.least_us = bounds.least_us;
    draft.details.most_us = bounds.most_us;
    int64_t reach_us = MAX(bounds.most_us, -bounds.least_us);
    bool by_clock = draft.inputs[0]->columns[bounds.times[0]].time == TIME_ROLE_CLOCK;
    const char *names[2];
    for (size_t side = 0; side < 2; side++)
        names[side] = draft.inputs[side]->plan->schema->fields[bounds.times[side]].name;
    draft.keyed = (PlanKeyed){
        KEYED_INTERVAL_JOIN,
        {{.time = bounds.times[0]}, {.time = bounds.times[1]}},
        CHANGES_APPEND,
        by_clock,
        // A result has the time of a row that was held, and must not be late for what follows.
        .delay_us = by_clock ? 0 : MAX(reach_us, 0) + INTERVAL_GRACE_US,
        .title = arena_printf(binding->arena, ", with the right %s from %s to %s after the left %s",
                              names[1], seconds_text(bounds.least_us, binding->arena),
                              seconds_text(bounds.most_us, binding->arena), names[0]),
        .keeps = "the rows that can still match",
        .bound = "the interval",
        .layout = arena_printf(binding->arena, " times %u,%u from %" PRId64 " to %" PRId64,
                               bounds.times[0], bounds.times[1], bounds.least_us, bounds.most_us),
    };
    Stream *result = join_draft_finish(&draft);
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < plan_width(draft.inputs[side]->plan); i++)
            if (i == bounds.times[side] || draft.inputs[side]->columns[i].time == TIME_ROLE_CLOCK)
                join_draft_keep_column(&draft, result, side, i);
    return result;
}

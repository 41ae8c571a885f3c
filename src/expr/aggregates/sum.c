// sum.c: COUNT, SUM and AVG. Exact sums are kept far wider than their type, so only the final
// result can overflow.
#include "expr/aggregates/exact_sums.h"
#include "expr/aggregates/table.h"
#include "expr/decimal.h"

static void count_update(const Update *update) {
    if (!update->groups) *(int64_t *)update->state += update->count;
    const Update each = *update;
    for (uint32_t i = 0; each.groups && i < each.count; i++)
        ++*(int64_t *)(each.groups[each.rows[i]] + each.offset);
}

static void count_retract(const Update *update) {
    for (uint32_t i = 0; i < update->count; i++) {
        int64_t *count = update_state(update, update->rows[i]);
        *count -= *count > 0; // It may have expired since the row came.
    }
}

static void count_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    *(int64_t *)into += *(const int64_t *)from;
}

static bool count_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                         Error *err) {
    builder_append_integer(out, *(const int64_t *)state);
    return true;
}

const Accumulator count_accumulator = {sizeof(int64_t), 0, count_update, count_merge, count_finish,
                                       count_retract};

typedef struct IntegerSum {
    LooseInt128 total;
    int64_t count;
} IntegerSum;

static inline void add_integer(IntegerSum *sum, uint32_t row, const void *values, bool wide) {
    sum->total += wide ? ((const int64_t *)values)[row] : ((const int32_t *)values)[row];
    sum->count++;
}

static void integer_update(const Update *update) {
    const void *values = update->argument->values;
    if (update->aggregate->argument->kind == TYPE_BIGINT) {
        UPDATE_EACH(update, IntegerSum, add_integer, values, true);
    } else {
        UPDATE_EACH(update, IntegerSum, add_integer, values, false);
    }
}

static void integer_retract(const Update *update) {
    for (const uint32_t *row = update->rows; row < update->rows + update->count; row++) {
        IntegerSum *sum = update_state(update, *row);
        if (sum->count == 0) continue;
        sum->total = --sum->count > 0 ? sum->total - vector_integer(update->argument, *row) : 0;
    }
}

static void integer_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    IntegerSum *sum = into;
    const IntegerSum *other = from;
    sum->total += other->total;
    sum->count += other->count;
}

static bool finish_null(VectorBuilder *out) {
    builder_append_null(out);
    return true;
}

static bool is_divided(const Aggregate *aggregate) {
    return aggregate->function->variant & SUM_DIVIDED;
}

static bool integer_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                           Error *err) {
    const IntegerSum *sum = state;
    if (sum->count == 0) return finish_null(out);
    return finish_integer(aggregate, is_divided(aggregate) ? sum->total / sum->count : sum->total,
                          out, err);
}

const Accumulator sum_accumulator = {
    sizeof(IntegerSum), 0, integer_update, integer_merge, integer_finish, integer_retract};

// The sum is `total` + `wraps` * 2^128.
typedef struct DecimalSum {
    LooseInt128 total;
    int64_t wraps, count;
} DecimalSum;

static inline void add_wrapping(DecimalSum *sum, Int128 value) {
    Int128 total;
    if (__builtin_add_overflow(sum->total, value, &total)) sum->wraps += value < 0 ? -1 : 1;
    sum->total = total;
}

static inline void add_decimal(DecimalSum *sum, uint32_t row, const Int128 *values) {
    add_wrapping(sum, values[row]);
    sum->count++;
}

static void decimal_update(const Update *update) {
    const Int128 *values = update->argument->values;
    UPDATE_EACH(update, DecimalSum, add_decimal, values);
}

static void decimal_retract(const Update *update) {
    const Int128 *values = update->argument->values;
    for (const uint32_t *row = update->rows; row < update->rows + update->count; row++) {
        DecimalSum *sum = update_state(update, *row);
        add_wrapping(sum, -values[*row]);
        if (--sum->count <= 0) *sum = (DecimalSum){0};
    }
}

static void decimal_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    DecimalSum *sum = into;
    const DecimalSum *other = from;
    add_wrapping(sum, other->total);
    sum->wraps += other->wraps;
    sum->count += other->count;
}

static bool decimal_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                           Error *err) {
    const DecimalSum *sum = state;
    if (sum->count == 0) return finish_null(out);
    Decimal total = {sum->total, aggregate->argument->scale};
    Int128 result;
    bool fits = sum->wraps == 0 &&
                (is_divided(aggregate)
                     ? decimal_divide(total, (Decimal){sum->count}, aggregate->type, &result)
                     : decimal_convert(total, aggregate->type, &result));
    if (!fits) return aggregate_overflow(aggregate, err);
    builder_append_fixed(out, &result);
    return true;
}

static const Accumulator decimal_accumulator = {
    sizeof(DecimalSum), 0, decimal_update, decimal_merge, decimal_finish, decimal_retract};

typedef struct RealSum {
    double total;
    int64_t count;
} RealSum;

static inline void add_real(RealSum *sum, uint32_t row, const void *values, bool wide) {
    sum->total += wide ? ((const double *)values)[row] : ((const float *)values)[row];
    sum->count++;
}

static void real_update(const Update *update) {
    const void *values = update->argument->values;
    if (update->aggregate->argument->kind == TYPE_DOUBLE) {
        UPDATE_EACH(update, RealSum, add_real, values, true);
    } else {
        UPDATE_EACH(update, RealSum, add_real, values, false);
    }
}

static void real_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    RealSum *sum = into;
    const RealSum *other = from;
    sum->total += other->total;
    sum->count += other->count;
}

static bool real_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                        Error *err) {
    const RealSum *sum = state;
    if (sum->count == 0) return finish_null(out);
    double divisor = is_divided(aggregate) ? (double)sum->count : 1;
    builder_append_value(out, (Value){.real = sum->total / divisor});
    return true;
}

static void exact_update(const Update *update) {
    exact_sums_update(update, 1, false);
}

static void exact_retract(const Update *update) {
    exact_sums_update(update, -1, false);
}

static bool exact_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                         Error *err) {
    const ExactSums *sums = state;
    return real_finish(aggregate, &(RealSum){exact_sums_total(sums), sums->count}, out, err);
}

static const Accumulator exact_accumulator = {sizeof(ExactSums), STATE_HAS_BLOB, exact_update,
                                              exact_sums_merge,  exact_finish,   exact_retract};

static const Accumulator real_accumulator = {
    sizeof(RealSum), 0, real_update, real_merge, real_finish, .retractable = &exact_accumulator};

bool sum_resolve(Aggregate *aggregate, Draft *draft) {
    const Type *argument = aggregate->argument;
    Arena *arena = draft->builder->arena;
    if (argument->kind == TYPE_DECIMAL) {
        aggregate->accumulator = &decimal_accumulator;
        aggregate->type = is_divided(aggregate)
                              ? mean_type(argument, arena)
                              : type_decimal(arena, DECIMAL_PRECISION_MAX, argument->scale);
    } else if (!type_is_integer(argument)) {
        aggregate->accumulator = &real_accumulator;
    } else if (!is_divided(aggregate)) {
        aggregate->type = type_of(TYPE_BIGINT);
    }
    return true;
}

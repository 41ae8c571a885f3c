// spread.c: variance and standard deviation. Both come from the sum of squared distances from the
// mean, here called the scatter.
#include "expr/aggregates/exact_sums.h"
#include "expr/aggregates/table.h"
#include "expr/decimal.h"

#include <math.h>

static int64_t divisor_of(const Aggregate *aggregate, int64_t count) {
    return count - (aggregate->function->variant & SPREAD_SAMPLE ? 1 : 0);
}

static bool is_root(const Aggregate *aggregate) {
    return aggregate->function->variant & SPREAD_ROOT;
}

// Welford's method, which loses no digits when the mean is large beside the spread.
typedef struct Moments {
    int64_t count;
    double mean, scatter;
} Moments;

static inline void add_real(Moments *moments, uint32_t row, const double *values) {
    double distance = values[row] - moments->mean;
    moments->mean += distance / (double)++moments->count;
    moments->scatter += distance * (values[row] - moments->mean);
}

static void real_update(const Update *update) {
    const double *values = update->argument->values;
    UPDATE_EACH(update, Moments, add_real, values);
}

static void real_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    Moments *moments = into;
    const Moments *other = from;
    if (moments->count == 0 || other->count == 0) {
        if (other->count > 0) *moments = *other;
        return;
    }
    double distance = other->mean - moments->mean;
    double share = (double)other->count / (double)(moments->count + other->count);
    moments->scatter += other->scatter + distance * distance * (double)moments->count * share;
    moments->mean += distance * share;
    moments->count += other->count;
}

static bool real_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                        Error *err) {
    const Moments *moments = state;
    const Type *type = aggregate->type;
    int64_t divisor = divisor_of(aggregate, moments->count);
    Value result = {.is_null = divisor <= 0, .real = moments->scatter / (double)MAX(divisor, 1)};
    if (is_root(aggregate)) result.real = sqrt(result.real);

    char text[NUMBER_TEXT_MAX];
    if (type->kind == TYPE_DECIMAL &&
        !decimal_parse((Bytes){text, double_print(result.real, text)}, type->precision, type->scale,
                       &result.decimal, NULL))
        return aggregate_overflow(aggregate, err);
    builder_append_value(out, result);
    return true;
}

static void exact_update(const Update *update) {
    exact_sums_update(update, 1, true);
}

static void exact_retract(const Update *update) {
    exact_sums_update(update, -1, true);
}

static bool exact_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                         Error *err) {
    const ExactSums *sums = state;
    Moments moments = {sums->count, .scatter = sums->count > 0 ? exact_sums_scatter(sums) : 0};
    return real_finish(aggregate, &moments, out, err);
}

static const Accumulator exact_accumulator = {sizeof(ExactSums), STATE_HAS_BLOB, exact_update,
                                              exact_sums_merge,  exact_finish,   exact_retract};

const Accumulator spread_accumulator = {
    sizeof(Moments), 0, real_update, real_merge, real_finish, .retractable = &exact_accumulator};

// The spread of integers is rounded down to one, so an error in the last bit would show.
typedef struct Powers {
    LooseInt128 total;
    LooseUint128 squares; // Modulo 2^128, which is enough for any scatter below that.
    int64_t wraps, count;
} Powers;

static inline void add_squares(Powers *powers, Uint128 squares) {
    powers->squares += squares;
    powers->wraps += powers->squares < squares;
}

static inline void add_integer(Powers *powers, uint32_t row, const int64_t *values) {
    powers->total += values[row];
    add_squares(powers, (Uint128)((Int128)values[row] * values[row]));
    powers->count++;
}

static void integer_update(const Update *update) {
    const int64_t *values = update->argument->values;
    UPDATE_EACH(update, Powers, add_integer, values);
}

static void integer_retract(const Update *update) {
    const int64_t *values = update->argument->values;
    for (const uint32_t *row = update->rows; row < update->rows + update->count; row++) {
        Powers *powers = update_state(update, *row);
        Uint128 square = (Uint128)((Int128)values[*row] * values[*row]);
        powers->total -= values[*row];
        powers->wraps -= powers->squares < square;
        powers->squares -= square;
        if (--powers->count <= 0) *powers = (Powers){0};
    }
}

static void integer_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    Powers *powers = into;
    const Powers *other = from;
    powers->total += other->total;
    add_squares(powers, other->squares);
    powers->wraps += other->wraps;
    powers->count += other->count;
}

static long double variance_of(const Powers *powers, int64_t divisor) {
    long double total = (long double)powers->total;
    long double rough = (long double)powers->wraps * 0x1p128L + (long double)powers->squares -
                        total * total / (long double)powers->count;
    if (rough > 0x1p127L) return rough / (long double)divisor;

    // total^2 / count, rounded down as in Flink, without forming the square.
    Int128 mean = powers->total / powers->count, rest = powers->total % powers->count;
    Uint128 scatter = powers->squares - (Uint128)mean * (Uint128)(powers->total + rest) -
                      (Uint128)(rest * rest / powers->count);
    // It is negative only if a value was taken back that had expired.
    Uint128 variance = rough < 0x1p126L && (Int128)scatter < 0 ? 0 : scatter / (Uint128)divisor;
    return (long double)variance;
}

static bool integer_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                           Error *err) {
    const Powers *powers = state;
    int64_t divisor = divisor_of(aggregate, powers->count);
    if (divisor <= 0) {
        builder_append_null(out);
        return true;
    }
    long double result = variance_of(powers, divisor);
    if (is_root(aggregate)) result = sqrtl(result);
    return finish_integer(aggregate, (Int128)MIN(result, 0x1p64L), out, err);
}

static const Accumulator integer_accumulator = {
    sizeof(Powers), 0, integer_update, integer_merge, integer_finish, integer_retract};

bool spread_resolve(Aggregate *aggregate, Draft *draft) {
    bool is_integer = type_is_integer(aggregate->argument);
    if (is_integer) aggregate->accumulator = &integer_accumulator;
    aggregate->type = mean_type(aggregate->argument, draft->builder->arena);
    if (is_integer && !(aggregate->function->variant & SPREAD_ROOT))
        aggregate->type = type_of(TYPE_BIGINT);
    aggregate->argument = type_of(is_integer ? TYPE_BIGINT : TYPE_DOUBLE);
    return draft_widen(draft, 0, aggregate->argument);
}

// A double is an integer times a power of two. It goes into the bin of the nearest lower power of
// 2^16, which has room for 2^59 such values. Most columns need two or three bins, of 18 bytes each.
// Carries between bins wait until a result is wanted.
#include "expr/aggregates/exact_sums.h"

#include <math.h>

enum { MANTISSA_BITS = 53, EXPONENT_MIN = -1074 };
enum { DIGIT_BITS = 16, DIGIT_MASK = 0xFFFF, BIN_DIGITS = 8, DIGITS_MAX = 320 };
enum { SERIES_VALUES = 0, SERIES_SQUARES = 512 };

// Worth total * 2^(16 * place + EXPONENT_MIN). That of a square has twice the EXPONENT_MIN, and
// SERIES_SQUARES added to its place. No total is 0.
typedef struct __attribute__((packed, may_alias)) Bin {
    Int128 total;
    uint16_t place;
} Bin;

static void add_bin(Blob *bins, Bin added, Arena *arena) {
    Bin *all = (Bin *)bins->data;
    for (size_t i = 0, count = bins->length / sizeof(Bin); i < count; i++) {
        if (all[i].place != added.place) continue;
        all[i].total += added.total;
        if (all[i].total != 0) return;
        all[i] = all[count - 1];
        bins->length -= sizeof(Bin);
        return;
    }
    if (added.total != 0) blob_append(bins, (Bytes){(const char *)&added, sizeof added}, arena);
}

static Bin bin_of(uint64_t mantissa, int sign, int exponent, int series) {
    return (Bin){sign * ((Int128)mantissa << exponent % DIGIT_BITS),
                 (uint16_t)(series + exponent / DIGIT_BITS)};
}

static void add_finite(Blob *bins, double value, int sign, bool with_square, Arena *arena) {
    const uint64_t one = UINT64_C(1) << (MANTISSA_BITS - 1);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int biased = (int)(bits << 1 >> MANTISSA_BITS), exponent = MAX(biased, 1) - 1;
    uint64_t mantissa = (bits & (one - 1)) | (biased ? one : 0);
    add_bin(bins, bin_of(mantissa, value < 0 ? -sign : sign, exponent, SERIES_VALUES), arena);
    if (!with_square) return;

    Uint128 square = (Uint128)mantissa * mantissa;
    uint64_t low = (uint64_t)square & (2 * one - 1), high = (uint64_t)(square >> MANTISSA_BITS);
    add_bin(bins, bin_of(low, sign, 2 * exponent, SERIES_SQUARES), arena);
    add_bin(bins, bin_of(high, sign, 2 * exponent + MANTISSA_BITS, SERIES_SQUARES), arena);
}

void exact_sums_update(const Update *update, int sign, bool with_squares) {
    const void *values = update->argument->values;
    bool is_wide = update->argument->type->kind == TYPE_DOUBLE;
    for (const uint32_t *row = update->rows; row < update->rows + update->count; row++) {
        ExactSums *sums = update_state(update, *row);
        double value = is_wide ? ((const double *)values)[*row] : ((const float *)values)[*row];
        sums->count += sign;
        if (sums->count <= 0) {
            *sums = (ExactSums){{sums->bins.data, 0, sums->bins.capacity}};
        } else if (isfinite(value)) {
            add_finite(&sums->bins, value, sign, with_squares, update->arena);
        } else if (isnan(value)) {
            sums->nans += sign;
        } else {
            *(value > 0 ? &sums->infinities : &sums->negative_infinities) += sign;
        }
    }
}

void exact_sums_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    ExactSums *sums = into;
    const ExactSums *other = from;
    for (size_t at = 0; at < other->bins.length; at += sizeof(Bin))
        add_bin(&sums->bins, *(const Bin *)(other->bins.data + at), arena);
    sums->count += other->count;
    sums->nans += other->nans;
    sums->infinities += other->infinities;
    sums->negative_infinities += other->negative_infinities;
}

// A digit for each place from `low` up to `end`. The others are not initialised.
typedef struct Number {
    int low, end;
    bool is_negative;
    int64_t digits[DIGITS_MAX];
} Number;

static void number_init(Number *number, int low, int end) {
    number->low = low;
    number->end = MAX(low, end);
    memset(number->digits + low, 0, (size_t)(number->end - low) * sizeof(int64_t));
}

// Returns what is carried out of the last digit.
static int64_t carry_digits(Number *number, int sign) {
    int64_t carry = 0;
    for (int i = number->low; i < number->end; i++) {
        carry += sign * number->digits[i];
        number->digits[i] = carry & DIGIT_MASK;
        carry >>= DIGIT_BITS;
    }
    return carry;
}

static void number_settle(Number *number) {
    number->is_negative = carry_digits(number, 1) < 0;
    if (number->is_negative) carry_digits(number, -1);
    while (number->end > number->low && number->digits[number->end - 1] == 0)
        number->end--;
}

static void add_up(const Blob *bins, int series, Number *number) {
    const Bin *all = (const Bin *)bins->data;
    size_t count = bins->length / sizeof(Bin);
    int low = DIGITS_MAX, end = 0;
    for (size_t i = 0; i < count; i++) {
        if ((all[i].place & SERIES_SQUARES) != series) continue;
        low = MIN(low, all[i].place - series);
        end = MAX(end, all[i].place - series + BIN_DIGITS + 1);
    }
    number_init(number, MIN(low, end), end);
    for (size_t i = 0; i < count; i++) {
        if ((all[i].place & SERIES_SQUARES) != series) continue;
        int64_t *digit = number->digits + all[i].place - series;
        Int128 rest = all[i].total;
        for (int j = 0; j < BIN_DIGITS; j++, rest >>= DIGIT_BITS)
            *digit++ += (int64_t)(rest & DIGIT_MASK);
        *digit += (int64_t)rest;
    }
    number_settle(number);
}

// Its leading digits, with a last bit that stands for any others, round as the whole would.
static double number_value(const Number *number, int exponent, double divisor) {
    int first = MAX(number->low, number->end - BIN_DIGITS);
    Uint128 bits = 0;
    for (int i = number->end; i-- > first;)
        bits = bits << DIGIT_BITS | (Uint128)number->digits[i];
    for (int i = number->low; i < first; i++)
        bits |= number->digits[i] != 0;
    double value = ldexp((double)bits / divisor, DIGIT_BITS * first + exponent);
    return number->is_negative ? -value : value;
}

double exact_sums_total(const ExactSums *sums) {
    if (sums->nans > 0 || (sums->infinities > 0 && sums->negative_infinities > 0)) return NAN;
    if (sums->infinities > 0) return INFINITY;
    if (sums->negative_infinities > 0) return -INFINITY;
    Number total;
    add_up(&sums->bins, SERIES_VALUES, &total);
    return number_value(&total, EXPONENT_MIN, 1);
}

// (count * squares - total^2) / count
double exact_sums_scatter(const ExactSums *sums) {
    enum { COUNT_DIGITS = 4 };
    if (sums->nans > 0 || sums->infinities > 0 || sums->negative_infinities > 0) return NAN;
    Number total, squares, scatter;
    add_up(&sums->bins, SERIES_VALUES, &total);
    add_up(&sums->bins, SERIES_SQUARES, &squares);
    number_init(&scatter, MIN(squares.low, 2 * total.low),
                MAX(squares.end, 2 * total.end) + COUNT_DIGITS);
    for (int i = squares.low; i < squares.end; i++)
        for (int j = 0; j < COUNT_DIGITS; j++)
            scatter.digits[i + j] +=
                squares.digits[i] * (sums->count >> DIGIT_BITS * j & DIGIT_MASK);
    for (int i = total.low; i < total.end; i++)
        for (int j = total.low; j < total.end; j++)
            scatter.digits[i + j] -= total.digits[i] * total.digits[j];
    number_settle(&scatter);
    // It is negative only if a value was taken back that had expired.
    return scatter.is_negative ? 0 : number_value(&scatter, 2 * EXPONENT_MIN, (double)sums->count);
}

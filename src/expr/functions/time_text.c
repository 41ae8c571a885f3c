// Times to and from text and epoch numbers. As in Flink, text that cannot be read gives NULL.
#include "base/time_text.h"
#include "expr/decimal.h"
#include "expr/functions/date_pattern.h"
#include "expr/pattern.h"
#include "expr/scan.h"
#include "expr/temporal.h"

#include <math.h>

// The years 0000 to 9999.
#define EARLIEST_US (-719528 * MICROS_PER_DAY)
#define LATEST_US (2932897 * MICROS_PER_DAY - 1)

static void *zone_compile(Bytes text, const Expr *call, Arena *arena, Error *err) {
    return (void *)time_zone_find(text, err);
}

const PatternType zone_pattern = {zone_compile};

// Calls the same function with Flink's default pattern as a further argument.
static const Expr *resolve_default_pattern(Draft *draft) {
    Expr *call = draft->call;
    return DRAFT_CALL(draft, call->name, draft->arguments[0],
                      expr_string(draft->builder, bytes_of("yyyy-MM-dd HH:mm:ss"), call->span));
}

// A time with no zone is the session's, as in a CAST, should the pattern ask for its offset.
static void format_time(Call *call, uint32_t row, Buffer *out, int64_t time_us, bool is_instant) {
    const DatePattern *pattern = argument_pattern(call, 1, row, &date_pattern);
    const TimeZone *zone = call->expr->zone;
    int64_t wall_us = is_instant ? time_zone_to_wall(zone, time_us) : time_us;
    int64_t instant_us =
        is_instant ? time_us : time_zone_to_instant(zone, time_us, REPEATED_EARLIER);
    if (pattern) date_pattern_format(pattern, wall_us, wall_us - instant_us, out);
}

// Events come close together, so a row mostly has the text of the one before.
static void format_kernel(Call *call) {
    bool is_instant = call->arguments[0].vector.type->kind == TYPE_TIMESTAMP_LTZ;
    Buffer *out = call_text(call);
    int64_t unit_us = -1, start_us = 0;
    uint32_t model = ROW_NONE; // Has the text of the unit from `start_us`.
    FOR_EACH_ROW (call, row) {
        int64_t time_us = ARGUMENT(call, 0, int64_t, row);
        int64_t wall_us = is_instant ? time_zone_to_wall(call->expr->zone, time_us) : time_us;
        if (model != ROW_NONE && (uint64_t)wall_us - (uint64_t)start_us < (uint64_t)unit_us &&
            bitmap_get(call->live, model)) {
            size_t length = call->offsets[model + 1] - call->offsets[model];
            char *room = buffer_reserve(out, length);
            memcpy(room, out->data + call->offsets[model], length);
            out->length += length;
            continue;
        }
        format_time(call, row, out, time_us, is_instant);
        if (unit_us < 0) {
            const DatePattern *pattern = argument_pattern(call, 1, row, &date_pattern);
            unit_us = pattern && !call->arguments[1].mask ? date_pattern_unit_us(pattern) : 0;
        }
        if (unit_us == 0) continue;
        model = row;
        start_us = (int64_t)((uint64_t)wall_us - (uint64_t)floor_modulo(wall_us, unit_us));
    }
}

static const Expr *resolve_format(Draft *draft) {
    const Expr **value = draft->arguments;
    TypeKind kind = (*value)->type->kind;
    if (kind == TYPE_STRING || kind == TYPE_DATE)
        *value = expr_try_cast(draft->builder, *value, type_of(TYPE_TIMESTAMP), (*value)->span,
                               draft->err);
    draft->call->nullable |= kind == TYPE_STRING;
    return draft->call;
}

static void from_seconds_kernel(Call *call) {
    Buffer *out = call_text(call);
    FOR_EACH_ROW (call, row) {
        int64_t instant_us = 0;
        if (__builtin_mul_overflow(ARGUMENT(call, 0, int64_t, row), MICROS_PER_SECOND, &instant_us))
            call_fail(call, row, "the seconds given to FROM_UNIXTIME are out of range");
        format_time(call, row, out, instant_us, true);
    }
}

static const Expr *resolve_from_seconds(Draft *draft) {
    const Expr **seconds = draft->arguments;
    *seconds =
        expr_cast(draft->builder, *seconds, type_of(TYPE_BIGINT), (*seconds)->span, draft->err);
    return draft->call;
}

// By the pattern, if the call has one. Strict patterns fall back on SQL's spelling, as in Flink.
static bool parse_argument(Call *call, uint32_t row, ParsedTime *time) {
    Bytes text = argument_bytes(call, 0, row);
    *time = (ParsedTime){0};
    if (call->argument_count > 1) {
        const DatePattern *pattern = argument_pattern(call, 1, row, &date_pattern);
        if (!pattern || date_pattern_parse(pattern, text, time)) return pattern != NULL;
        if (pattern->lenient) return false;
    }
    return timestamp_from_text(bytes_trimmed(text), 6, &time->wall_us);
}

static void to_timestamp_kernel(Call *call) {
    int64_t *out = call_output(call);
    FOR_EACH_ROW (call, row) {
        const TimeZone *zone = call->argument_count > 2
                                   ? argument_pattern(call, 2, row, &zone_pattern)
                                   : time_zone_utc();
        ParsedTime time;
        if (!zone || !parse_argument(call, row, &time)) {
            call_null(call, row);
            continue;
        }
        out[row] = time_truncate(time.wall_us, MICROS_PER_MILLI);
        if (call->type->kind == TYPE_TIMESTAMP_LTZ)
            out[row] = time.has_offset ? out[row] - time.offset_us
                                       : time_zone_to_instant(zone, out[row], REPEATED_EARLIER);
    }
}

static const Expr *resolve_milliseconds(Draft *draft) {
    draft->call->type = type_temporal(draft->call->type->kind, 3);
    return draft->call;
}

static void to_date_kernel(Call *call) {
    int32_t *out = call_output(call);
    FOR_EACH_ROW (call, row) {
        ParsedTime time;
        if (!parse_argument(call, row, &time)) call_null(call, row);
        out[row] = (int32_t)floor_divide(time.wall_us, MICROS_PER_DAY);
    }
}

static const Expr *resolve_to_date(Draft *draft) {
    return expr_try_cast(draft->builder, draft->arguments[0], type_of(TYPE_DATE), draft->call->span,
                         draft->err);
}

// Text that cannot be read gives the smallest BIGINT, as in Flink.
static void to_seconds_kernel(Call *call) {
    int64_t *out = call_output(call);
    FOR_EACH_ROW (call, row) {
        ParsedTime time;
        out[row] = INT64_MIN;
        if (!parse_argument(call, row, &time)) continue;
        int64_t instant_us =
            time.has_offset ? time.wall_us - time.offset_us
                            : time_zone_to_instant(call->expr->zone, time.wall_us, REPEATED_LATER);
        out[row] = floor_divide(instant_us, MICROS_PER_SECOND);
    }
}

static void convert_zone_kernel(Call *call) {
    Buffer *out = call_text(call);
    FOR_EACH_ROW (call, row) {
        const TimeZone *from = argument_pattern(call, 1, row, &zone_pattern);
        const TimeZone *to = argument_pattern(call, 2, row, &zone_pattern);
        int64_t wall_us = 0;
        if (!from || !to ||
            !timestamp_from_text(bytes_trimmed(argument_bytes(call, 0, row)), 0, &wall_us)) {
            call_null(call, row);
            continue;
        }
        wall_us = time_zone_to_wall(to, time_zone_to_instant(from, wall_us, REPEATED_LATER));
        char *room = buffer_reserve(out, TIME_TEXT_MAX);
        out->length += timestamp_print(wall_us, 0, ' ', room);
    }
}

// `number` counts units of 10^-`digits` seconds. Fails far outside the range of timestamps.
static bool epoch_to_micros(const Operand *number, uint32_t row, int digits, Int128 *micros) {
    static const Type whole = {TYPE_DECIMAL, DECIMAL_PRECISION_MAX};
    Value value = vector_value(&number->vector, row & number->mask);
    TypeKind kind = number->vector.type->kind;
    if (kind >= TYPE_FLOAT) {
        // Scaled to milliseconds first, as Flink does, so that 0.29 s is not a hair under 290 ms.
        double scaled = floor(value.real * pow(10, MAX(3 - digits, 0)));
        if (!(fabs(scaled) < 0x1p63)) return false;
        value.integer = (int64_t)scaled;
        digits = MAX(digits, 3);
    }

    Decimal exact = {value.integer, digits - 6};
    if (kind == TYPE_DECIMAL)
        exact = (Decimal){value.decimal, digits - 6 + number->vector.type->scale};
    if (exact.scale <= 0)
        return !__builtin_mul_overflow(exact.unscaled, power_of_ten(-exact.scale), micros);
    return decimal_round(exact, 0, ROUND_FLOOR, &whole, micros);
}

static void from_epoch_kernel(Call *call) {
    bool is_bigint = call->arguments[0].vector.type->kind == TYPE_BIGINT;
    int64_t step_us = precision_step_us(call->type->precision);
    int64_t *out = call_output(call);
    FOR_EACH_ROW (call, row) {
        int64_t digits = argument_or(call, 1, row, 3);
        Int128 micros = 0;
        if (is_bigint && (digits == 0 || digits == 3)) {
            micros = (Int128)ARGUMENT(call, 0, int64_t, row) *
                     (digits ? MICROS_PER_MILLI : MICROS_PER_SECOND);
        } else if (digits < 0 || digits > 9) {
            call_fail(call, row, "the precision of TO_TIMESTAMP_LTZ must be from 0 to 9");
        } else if (epoch_to_micros(call->arguments, row, (int)digits, &micros)) {
            micros -= floor_modulo((int64_t)micros, step_us);
        } else {
            call_null(call, row);
        }
        if (micros < EARLIEST_US || micros > LATEST_US) call_null(call, row);
        out[row] = (int64_t)micros;
    }
}

static const Expr *resolve_from_epoch(Draft *draft) {
    int64_t digits = 3;
    if (draft->count > 1 && expr_is_value(draft->arguments[1]))
        digits = expr_value(draft->arguments[1]).integer;
    if (digits < 0 || digits > 9)
        return draft_fail(draft, "the precision of TO_TIMESTAMP_LTZ must be from 0 to 9");
    draft->call->type = type_temporal(TYPE_TIMESTAMP_LTZ, (int)MIN(MAX(digits, 3), 6));
    return draft->call;
}

const Function time_text_functions[] = {
    {"DATE_FORMAT", "DATETIME, DATE_PATTERN", TYPE_STRING, format_kernel, 0, resolve_format,
     STRICT_PATTERN},
    {"DATE_FORMAT", "STRING, DATE_PATTERN", TYPE_STRING, format_kernel, 0, resolve_format,
     LENIENT_PATTERN},
    {"FROM_UNIXTIME", "NUMBER", .resolve = resolve_default_pattern},
    {"FROM_UNIXTIME", "NUMBER, DATE_PATTERN", TYPE_STRING, from_seconds_kernel, 0,
     resolve_from_seconds, LENIENT_PATTERN},
    {"UNIX_TIMESTAMP", "STRING", .resolve = resolve_default_pattern},
    {"UNIX_TIMESTAMP", "STRING, DATE_PATTERN", TYPE_BIGINT, to_seconds_kernel,
     .variant = LENIENT_PATTERN},
    {"TO_DATE", "STRING", .resolve = resolve_to_date},
    {"TO_DATE", "STRING, DATE_PATTERN", TYPE_DATE, to_date_kernel, GIVES_NULL,
     .variant = LENIENT_PATTERN},
    {"TO_TIMESTAMP", "STRING[, DATE_PATTERN]", TYPE_TIMESTAMP, to_timestamp_kernel, GIVES_NULL,
     resolve_milliseconds, STRICT_PATTERN},
    {"TO_TIMESTAMP_LTZ", "NUMBER[, BIGINT]", TYPE_TIMESTAMP_LTZ, from_epoch_kernel, GIVES_NULL,
     resolve_from_epoch},
    {"TO_TIMESTAMP_LTZ", "STRING[, DATE_PATTERN[, ZONE]]", TYPE_TIMESTAMP_LTZ, to_timestamp_kernel,
     GIVES_NULL, resolve_milliseconds, STRICT_PATTERN},
    {"CONVERT_TZ", "STRING, ZONE, ZONE", TYPE_STRING, convert_zone_kernel, GIVES_NULL},
    {0},
};

#include "format/scalar_text.h"

#include "base/number.h"
#include "format/json_number.h"

#include <float.h>
#include <strings.h>

enum { BIGINT_DIGITS = 19, MICRO_DIGITS = 6 };

Bytes scalar_trimmed(Bytes text) {
    while (text.length > 0 && json_is_space(text.data[text.length - 1]))
        text.length--;
    while (text.length > 0 && json_is_space(text.data[0]))
        text = (Bytes){text.data + 1, text.length - 1};
    return text;
}

static bool is_word(Bytes text, const char *word) {
    return text.length == strlen(word) && strncasecmp(text.data, word, text.length) == 0;
}

Fit scalar_read_boolean(Bytes text, uint8_t *slot) {
    bool truth = is_word(text, "true");
    *slot = truth;
    return truth || is_word(text, "false") ? FITS : FIT_WRONG;
}

static Fit read_decimal(Bytes text, int precision, int scale, Int128 *value) {
    bool exact;
    if (decimal_parse(text, precision, scale, value, &exact)) return exact ? FITS : FIT_LOSSY;
    double any;
    bool is_number = double_parse(text, &any) && json_is_digit(text.data[text.length - 1]);
    return is_number ? FIT_OUT_OF_RANGE : FIT_WRONG;
}

static Fit read_integer(const Type *type, Bytes text, void *slot) {
    static const int64_t maxima[] = {[TYPE_TINYINT] = INT8_MAX,
                                     [TYPE_SMALLINT] = INT16_MAX,
                                     [TYPE_INT] = INT32_MAX,
                                     [TYPE_BIGINT] = INT64_MAX};
    int64_t plain;
    Int128 value;
    if (int64_parse(text, &plain)) {
        value = plain;
    } else {
        Fit fit = read_decimal(text, BIGINT_DIGITS, 0, &value); // Such as 7.0 or 1e3.
        if (fit != FITS) return fit;
    }

    int64_t max = maxima[type->kind];
    if (value > max || value < -max - 1) return FIT_OUT_OF_RANGE;
    if (type->kind != TYPE_BIGINT) *(int32_t *)slot = (int32_t)value;
    if (type->kind == TYPE_BIGINT) *(int64_t *)slot = (int64_t)value;
    return FITS;
}

// `number` is the text's parts if a loss of digits matters, and otherwise NULL.
static Fit read_real(const Type *type, Bytes text, const JsonNumber *number, void *slot) {
    bool single = type->kind == TYPE_FLOAT;
    if (!(single ? float_parse(text, slot) : double_parse(text, slot))) return FIT_WRONG;

    double value = single ? *(float *)slot : *(double *)slot;
    if (json_number_out_of_range(text, value)) return FIT_OUT_OF_RANGE;
    size_t digits_max = single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    return number && json_number_lost_digits(number, value, digits_max) ? FIT_LOSSY : FITS;
}

// No digit follows the text.
static bool is_json_number(Bytes text, JsonNumber *number) {
    JsonScanner scanner = {.start = text.data, .end = text.data + text.length};
    return json_scan_number(&scanner, text.data, number) == scanner.end;
}

Fit scalar_read_number(const Type *type, Bytes text, bool strict, void *slot) {
    JsonNumber number;
    bool plain = strict && is_json_number(text, &number);

    Fit fit;
    if (type_is_integer(type)) {
        fit = read_integer(type, text, slot);
    } else if (type->kind == TYPE_DECIMAL) {
        fit = read_decimal(text, type->precision, type->scale, slot);
        if (fit == FIT_LOSSY && !strict) fit = FITS;
    } else {
        fit = read_real(type, text, plain ? &number : NULL, slot);
    }

    // "007" and "+49" are codes, whose first characters a number would drop.
    bool is_code = fit == FITS && strict && !plain && json_is_digit(text.data[text.length - 1]);
    return is_code ? FIT_LOSSY : fit;
}

Fit scalar_cut_time(const Type *type, ParsedTime time, bool strict, int64_t *slot) {
    int64_t unit_us = (int64_t)power_of_ten(MAX(MICRO_DIGITS - type->precision, 0));
    int64_t cut_us = floor_modulo(time.micros, unit_us);
    *slot = time.micros - cut_us;

    bool may_cut = type->precision <= MICRO_DIGITS && !strict;
    return may_cut || (cut_us == 0 && !time.has_nanos) ? FITS : FIT_LOSSY;
}

const char *scalar_complaint(Fit fit) {
    static const char *const complaints[] = {[FIT_WRONG] = "is not a valid ",
                                             [FIT_OUT_OF_RANGE] = "is out of range for ",
                                             [FIT_LOSSY] = "would lose digits as "};
    return complaints[fit];
}

// Says what is lacking, since the cause is more often the table than the record.
const char *scalar_advice(const Type *type, Bytes text) {
    ParsedTime time;
    if (type->kind == TYPE_BINARY) return " in base64";
    if (record_date_is_ambiguous(text) && (type->kind == TYPE_DATE || type_is_timestamp(type)))
        return ": the day or the month may come first; read it as STRING and convert it";
    int32_t days;
    if (type->kind == TYPE_DATE && record_date_parse(text, STANDARD_ANY, &days)) return NULL;
    if (!type_is_timestamp(type) || !record_timestamp_parse(text, STANDARD_ANY, &time)) return "";
    if (time.zone_length && type->kind == TYPE_TIMESTAMP)
        return ": it has a zone, which needs a TIMESTAMP_LTZ";
    if (!time.zone_length && type->kind == TYPE_TIMESTAMP_LTZ) return ": it has no zone or offset";
    return NULL;
}

#include "base/calendar.h"
#include "base/number.h"
#include "format/json_decoder.h"
#include "format/json_writer.h"
#include "format/scalar_text.h"

enum { MICRO_DIGITS = 6 };
// The years 0 to 9999, which text can name too. PostgreSQL's "infinity" lies outside them.
enum { DAY_MIN = -719528, DAY_MAX = 2932896 };

static void *next_value(const ColumnFill *fill) {
    return (char *)fill->values + (size_t)fill->count * fill->width;
}

static void commit_bytes(ColumnFill *fill, size_t length) {
    fill->offsets[fill->count + 1] = fill->offsets[fill->count] + (uint32_t)length;
}

static Fit store_number(JsonDecoder *decoder, const ColumnFill *fill, Bytes text) {
    return scalar_read_number(fill->type, text, decoder->format->lossy_values == LOSSY_REJECT,
                              next_value(fill));
}

static Fit store_micros(JsonDecoder *decoder, const ColumnFill *fill, ParsedTime time) {
    return scalar_cut_time(fill->type, time, decoder->format->lossy_values == LOSSY_REJECT,
                           next_value(fill));
}

// For the short cut, which expects the seconds at a fixed place.
static void remember_minute(JsonColumn *column, Bytes text, ParsedTime time) {
    if (text.data[MINUTE_TEXT_BYTES - strlen(":00")] != ':') return;
    memcpy(column->minute_text, text.data, MINUTE_TEXT_BYTES);
    column->minute_us = time.micros - floor_modulo(time.micros, MICROS_PER_MINUTE);
    column->ending = word_load(text.data + text.length - time.zone_length);
    column->ending_length = (int)time.zone_length + 1;
    column->short_cut = CUT_TIMESTAMP;
}

static Fit store_timestamp(JsonDecoder *decoder, JsonColumn *column, Bytes text) {
    ParsedTime time;
    if (!record_timestamp_parse(text, decoder->format->time_standard, &time) ||
        (time.zone_length > 0) != (column->fill.type->kind == TYPE_TIMESTAMP_LTZ))
        return FIT_WRONG;
    remember_minute(column, text, time);
    return store_micros(decoder, &column->fill, time);
}

static Fit store_binary(JsonDecoder *decoder, ColumnFill *fill, Bytes text) {
    ptrdiff_t length =
        base64_decode(text, fill_reserve_bytes(fill, text.length / 4 * 3, &decoder->batch));
    if (length < 0) return FIT_WRONG;
    commit_bytes(fill, (size_t)length);
    return fill->type->fixed && length != fill->type->length ? FIT_WRONG : FITS;
}

static Fit store_text(JsonDecoder *decoder, JsonColumn *column, Bytes text, bool quoted) {
    ColumnFill *fill = &column->fill;
    ParsedTime time;
    if (type_is_numeric(fill->type)) return store_number(decoder, fill, scalar_trimmed(text));
    if (fill->type->kind == TYPE_BOOLEAN)
        return scalar_read_boolean(scalar_trimmed(text), next_value(fill));
    if (!quoted) return FIT_WRONG;

    switch (fill->type->kind) {
    case TYPE_BINARY: return store_binary(decoder, fill, text);
    case TYPE_DATE:
        return record_date_parse(text, decoder->format->time_standard, next_value(fill))
                   ? FITS
                   : FIT_WRONG;
    case TYPE_TIME:
        return record_time_parse(text, &time) ? store_micros(decoder, fill, time) : FIT_WRONG;
    default: return store_timestamp(decoder, column, text);
    }
}

static Fit store_encoded_time(JsonDecoder *decoder, const ColumnFill *fill, ParsedTime time) {
    int64_t day = floor_divide(time.micros, MICROS_PER_DAY);
    if (fill->type->kind == TYPE_TIME ? day != 0 : day < DAY_MIN || day > DAY_MAX)
        return FIT_OUT_OF_RANGE;
    return store_micros(decoder, fill, time);
}

static Fit store_count(JsonDecoder *decoder, const JsonColumn *column, Bytes text) {
    JsonEncodingKind unit = column->encoding.kind;
    int64_t count;
    if (!int64_parse(text, &count)) return FIT_WRONG;
    if (unit == ENCODED_DAYS) {
        *(int32_t *)next_value(&column->fill) = (int32_t)count;
        return count < DAY_MIN || count > DAY_MAX ? FIT_OUT_OF_RANGE : FITS;
    }

    ParsedTime time = {count};
    if (unit == ENCODED_NANOS) time = (ParsedTime){floor_divide(count, 1000), count % 1000 != 0};
    if (unit == ENCODED_MILLIS && __builtin_mul_overflow(count, MICROS_PER_MILLI, &time.micros))
        return FIT_OUT_OF_RANGE;
    return store_encoded_time(decoder, &column->fill, time);
}

static Fit store_iso(JsonDecoder *decoder, const JsonColumn *column, Bytes text) {
    const ColumnFill *fill = &column->fill;
    bool is_zoned = column->encoding.kind == ENCODED_ZONED;
    text.length -= !is_zoned && text.length > 0 && text.data[text.length - 1] == 'Z';
    if (fill->type->kind == TYPE_DATE)
        return record_date_parse(text, STANDARD_SQL, next_value(fill)) ? FITS : FIT_WRONG;

    ParsedTime time = {0};
    bool ok = fill->type->kind == TYPE_TIME ? record_time_parse(text, &time)
                                            : record_timestamp_parse(text, STANDARD_ANY, &time);
    return ok && (time.zone_length > 0) == is_zoned ? store_encoded_time(decoder, fill, time)
                                                    : FIT_WRONG;
}

static Fit store_encoded_decimal(JsonDecoder *decoder, JsonColumn *column, Bytes value) {
    ColumnFill *fill = &column->fill;
    decoder->text.length = 0;
    // The converter can be told to send decimals as numbers.
    if (value.data[0] == '-' || json_is_digit(value.data[0])) {
        buffer_append(&decoder->text, value.data, value.length);
    } else if (!json_append_decimal(&decoder->text, column->encoding, value, &decoder->scratch)) {
        return FIT_WRONG;
    }

    Bytes digits = bytes_of(buffer_text(&decoder->text));
    if (fill->type->kind != TYPE_STRING) return store_number(decoder, fill, digits);
    memcpy(fill_reserve_bytes(fill, digits.length, &decoder->batch), digits.data, digits.length);
    commit_bytes(fill, digits.length);
    return FITS;
}

static Fit store_encoded(JsonDecoder *decoder, JsonColumn *column, Bytes value, Bytes text) {
    JsonEncodingKind kind = column->encoding.kind;
    if (kind >= ENCODED_UNSCALED) return store_encoded_decimal(decoder, column, value);
    return kind >= ENCODED_ZONED ? store_iso(decoder, column, text)
                                 : store_count(decoder, column, value);
}

static const char *refuse(JsonDecoder *decoder, const Type *type, Fit fit, Bytes value,
                          Bytes text) {
    json_misfit(decoder, value.data, value.data + value.length, scalar_complaint(fit));
    type_append_sql(&decoder->misfit, type);
    const char *lack = fit == FIT_WRONG ? scalar_advice(type, text) : "";
    if (!lack) {
        buffer_printf(&decoder->misfit, ": '%s", decoder->format->prefix);
        lack = "timestamp-format.standard' = 'ANY' accepts this spelling";
    }
    buffer_append_text(&decoder->misfit, lack);
    if (fit == FIT_LOSSY && decoder->format->encodings && type->kind >= TYPE_DATE &&
        type->precision <= MICRO_DIGITS)
        buffer_printf(&decoder->misfit, ": '%slossy-values' = 'round' drops them",
                      decoder->format->prefix);
    // Only a changelog has encodings, and its schema is what would explain such a value.
    bool may_be_encoded = type->kind == TYPE_DECIMAL
                              ? value.data[0] == '"' || value.data[0] == '{'
                              : type->kind >= TYPE_DATE && value.data[0] != '"';
    if (fit == FIT_WRONG && !lack[0] && decoder->format->encodings && may_be_encoded)
        buffer_append_text(&decoder->misfit, ": no schema in the record tells its unit or scale");
    return NULL;
}

// A checked value without its white space, and with only the escapes that are needed.
static Bytes compact(JsonDecoder *decoder, const char *at, const char *end) {
    Buffer *out = &decoder->text;
    out->length = 0;
    while (at < end) {
        if (*at != '"') {
            if (!json_is_space(*at)) buffer_append_byte(out, *at);
            at++;
            continue;
        }
        JsonString string;
        const char *next = json_scan_string(&decoder->scanner, at, &string);
        ASSERT(next);
        if (string.escaped) {
            json_append_string(out, json_string_text(string, &decoder->scratch));
        } else {
            buffer_append(out, at, (size_t)(next - at));
        }
        at = next;
    }
    return buffer_bytes(out);
}

static void store_string(JsonDecoder *decoder, ColumnFill *fill, JsonString string) {
    char *out = fill_reserve_bytes(fill, string.raw.length, &decoder->batch);
    if (string.escaped) {
        commit_bytes(fill, json_unescape(string.raw, out));
    } else {
        memcpy(out, string.raw.data, string.raw.length);
        commit_bytes(fill, string.raw.length);
    }
}

const char *json_decode_scalar(JsonDecoder *decoder, JsonColumn *column, const char *at) {
    bool quoted = *at == '"';
    JsonString string;
    const char *end = quoted ? json_scan_string(&decoder->scanner, at, &string)
                             : json_skip_value(&decoder->scanner, at, column->depth);
    if (!end) return NULL;
    Bytes value = {at, (size_t)(end - at)};
    if (!quoted) string = (JsonString){value};

    const Type *type = column->fill.type;
    bool is_encoded = column->encoding.kind != ENCODED_PLAIN;
    if (type->kind == TYPE_STRING && !is_encoded) {
        if (*at == '{' || *at == '[') string.raw = compact(decoder, at, end);
        store_string(decoder, &column->fill, string);
        return end;
    }

    Bytes text = json_string_text(string, &decoder->scratch);
    Fit fit = is_encoded ? store_encoded(decoder, column, value, text)
                         : store_text(decoder, column, text, quoted);
    return fit == FITS ? end : refuse(decoder, type, fit, value, text);
}

#include "connector/jdbc/values.h"

#include "base/calendar.h"
#include "base/number.h"
#include "base/text.h"
#include "base/time_text.h"
#include "column/value.h"
#include "expr/cast.h"
#include "format/time_parse.h"

#include <ctype.h>
#include <math.h>

const char *postgres_type_name(const Type *type) {
    switch (type->kind) {
    case TYPE_BOOLEAN: return "boolean";
    case TYPE_TINYINT:
    case TYPE_SMALLINT: return "smallint";
    case TYPE_INT: return "integer";
    case TYPE_BIGINT: return "bigint";
    case TYPE_DECIMAL: return "numeric";
    case TYPE_FLOAT: return "real";
    case TYPE_DOUBLE: return "double precision";
    case TYPE_STRING: return "text";
    case TYPE_BINARY: return "bytea";
    case TYPE_DATE: return "date";
    case TYPE_TIME: return "time";
    case TYPE_TIMESTAMP: return "timestamp";
    case TYPE_TIMESTAMP_LTZ: return "timestamptz";
    case TYPE_ARRAY:
        return type_is_nested(type->fields->type) ? NULL : postgres_type_name(type->fields->type);
    default: return NULL;
    }
}

// Reading.

// "2024-05-01 08:00:00.5+05:30". Old instants have seconds in their offsets.
static bool parse_instant(Bytes text, int64_t *micros) {
    size_t sign = text.length;
    while (sign > 0 && text.data[sign - 1] != '+' && text.data[sign - 1] != '-')
        sign--;
    ParsedTime time;
    if (sign == 0 || !record_timestamp_parse((Bytes){text.data, sign - 1}, STANDARD_SQL, &time))
        return false;
    int64_t offset = 0, unit = MICROS_PER_HOUR, part;
    for (size_t at = sign; at < text.length; at += 3, unit /= 60) {
        if (at + 2 > text.length || !int64_parse((Bytes){text.data + at, 2}, &part) ||
            (at + 2 < text.length && text.data[at + 2] != ':'))
            return false;
        offset += part * unit;
    }
    *micros = time.micros + (text.data[sign - 1] == '-' ? offset : -offset);
    return true;
}

static int hex_digit(char digit) {
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

static bool parse_bytea(VectorBuilder *out, Bytes text) {
    if (text.length % 2 || text.length < 2 || memcmp(text.data, "\\x", 2) != 0) return false;
    size_t length = text.length / 2 - 1;
    for (size_t i = 2; i < text.length; i++)
        if (!isxdigit((unsigned char)text.data[i])) return false;
    char *bytes = builder_reserve_bytes(out, length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(hex_digit(text.data[2 * i + 2]) << 4 | hex_digit(text.data[2 * i + 3]));
    builder_commit_bytes(out, length);
    return true;
}

// A numeric column may spell a whole number as 7.00.
static bool parse_integer(const Type *type, Bytes text, int64_t *value) {
    Int128 whole;
    bool exact;
    if (int64_parse(text, value)) return integer_fits(*value, type->kind);
    if (!decimal_parse(text, DECIMAL_PRECISION_MAX, 0, &whole, &exact)) return false;
    *value = (int64_t)whole;
    return exact && integer_fits(whole, type->kind);
}

static bool parse_fixed(const Type *type, Bytes text, Value *value) {
    ParsedTime time = {0};
    int32_t days = 0;
    float narrow = 0;
    bool ok;
    switch (type->kind) {
    case TYPE_BOOLEAN:
        value->integer = bytes_equal(text, bytes_of("t")) || bytes_equal(text, bytes_of("1"));
        return value->integer || bytes_equal(text, bytes_of("f")) ||
               bytes_equal(text, bytes_of("0"));
    case TYPE_DECIMAL:
        return decimal_parse(text, type->precision, type->scale, &value->decimal, NULL);
    case TYPE_FLOAT:
        ok = float_parse(text, &narrow);
        value->real = narrow;
        return ok && (!isinf(narrow) || text.data[text.length - 1] == 'y');
    case TYPE_DOUBLE: return double_parse(text, &value->real);
    case TYPE_DATE:
        ok = record_date_parse(text, STANDARD_SQL, &days);
        value->integer = days;
        return ok;
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
        ok = type->kind == TYPE_TIME ? record_time_parse(text, &time)
                                     : record_timestamp_parse(text, STANDARD_SQL, &time);
        value->integer = time.micros;
        return ok && time.zone_length == 0;
    case TYPE_TIMESTAMP_LTZ: return parse_instant(text, &value->integer);
    default: return parse_integer(type, text, &value->integer);
    }
}

// {1,NULL,"a \"b\""}, perhaps after bounds such as [0:2]=. One of more dimensions fails.
static bool parse_array(VectorBuilder *out, Bytes text) {
    const char *at = text.data, *end = at + text.length;
    if (text.length > 0 && *at == '[' && memchr(at, '=', text.length))
        at = (const char *)memchr(at, '=', text.length) + 1;
    bool ok = end - at >= 2 && at[0] == '{' && at[1] != '{' && end[-1] == '}';
    char *item = arena_allocate(out->arena, text.length);
    for (at++, end--; ok && at < end; at++) {
        bool is_quoted = *at == '"';
        size_t length = 0;
        for (at += is_quoted; at < end && *at != (is_quoted ? '"' : ','); at++) {
            at += *at == '\\';
            item[length++] = *at;
        }
        at += is_quoted;
        if (!is_quoted && bytes_equal((Bytes){item, length}, bytes_of("NULL")))
            builder_append_null(out->children);
        else
            ok = postgres_parse(out->children, (Bytes){item, length});
    }
    builder_close_row(out);
    return ok;
}

bool postgres_parse(VectorBuilder *out, Bytes text) {
    const Type *type = out->type;
    if (type->kind == TYPE_ARRAY) return parse_array(out, text);
    if (type->kind == TYPE_BINARY && parse_bytea(out, text)) return true;
    Value value = {.bytes = text};
    bool ok = type->kind == TYPE_STRING
                  ? utf8_is_valid(text)
                  : type->kind != TYPE_BINARY && parse_fixed(type, text, &value);
    builder_append_value(out, ok ? value : (Value){.is_null = true});
    return ok;
}

// Writing.

static void append_escaped(Buffer *out, Bytes text) {
    char *next = buffer_reserve(out, 2 * text.length);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\') *next++ = '\\';
        *next++ = text.data[i];
    }
    out->length = (size_t)(next - out->data);
}

static void append_bytea(Buffer *out, Bytes bytes) {
    buffer_append_text(out, "\\\\x");
    for (size_t i = 0; i < bytes.length; i++) {
        buffer_append_byte(out, "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4]);
        buffer_append_byte(out, "0123456789abcdef"[bytes.data[i] & 15]);
    }
}

static size_t print_fixed(const Type *type, Value value, char *out) {
    switch (type->kind) {
    case TYPE_DECIMAL: return decimal_print(value.decimal, type->scale, out);
    case TYPE_FLOAT: return float_print((float)value.real, out);
    case TYPE_DOUBLE: return double_print(value.real, out);
    case TYPE_DATE: return date_print(value.integer, out);
    case TYPE_TIME: return time_print(value.integer, 6, out);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_LTZ: return timestamp_print(value.integer, 6, ' ', out);
    default: return int64_print(value.integer, out);
    }
}

static void append_list(Buffer *out, const Vector *list, uint32_t row) {
    Buffer items = {.budget = out->budget};
    for (uint32_t i = list->offsets[row]; i < list->offsets[row + 1]; i++)
        postgres_array_add(&items, list->children, i);
    append_escaped(out, bytes_of(postgres_array_finish(&items)));
    buffer_deinit(&items);
}

void postgres_array_add(Buffer *array, const Vector *column, uint32_t row) {
    const Type *type = column->type;
    buffer_append_byte(array, array->length == 0 ? '{' : ',');
    if (vector_is_null(column, row)) {
        buffer_append_text(array, "NULL");
        return;
    }
    buffer_append_byte(array, '"');
    if (type->kind == TYPE_ARRAY) {
        append_list(array, column, row);
    } else if (type->kind == TYPE_STRING) {
        append_escaped(array, vector_bytes(column, row));
    } else if (type->kind == TYPE_BINARY) {
        append_bytea(array, vector_bytes(column, row));
    } else {
        char *room = buffer_reserve(array, NUMBER_TEXT_MAX + TIME_TEXT_MAX);
        array->length += print_fixed(type, vector_value(column, row), room);
        if (type->kind == TYPE_TIMESTAMP_LTZ) buffer_append_text(array, "+00");
    }
    buffer_append_byte(array, '"');
}

const char *postgres_array_finish(Buffer *array) {
    buffer_append_text(array, array->length == 0 ? "{}" : "}");
    const char *text = buffer_text(array);
    array->length = 0;
    return text;
}

bool postgres_has_nul(const Vector *column, uint32_t row) {
    if (vector_is_null(column, row)) return false;
    if (column->type->kind == TYPE_STRING) {
        Bytes text = vector_bytes(column, row);
        return text.length > 0 && memchr(text.data, 0, text.length);
    }
    if (column->type->kind != TYPE_ARRAY) return false;
    for (uint32_t i = column->offsets[row]; i < column->offsets[row + 1]; i++)
        if (postgres_has_nul(column->children, i)) return true;
    return false;
}

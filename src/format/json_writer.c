#include "format/json_writer.h"

#include "column/value.h"
#include "column/value_text.h"

#include <math.h>
#include <openssl/evp.h>

static void append_escape(Buffer *out, unsigned char character) {
    static const char letters[] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                   ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    if (character < sizeof letters && letters[character]) {
        buffer_append_byte(out, '\\');
        buffer_append_byte(out, letters[character]);
    } else {
        buffer_printf(out, "\\u%04x", character);
    }
}

void json_append_string(Buffer *out, Bytes text) {
    buffer_append_byte(out, '"');
    size_t start = 0;
    for (size_t at = 0; at < text.length; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        // DEL and U+0080 to U+009F are valid as they are, but could drive a terminal.
        bool wide_control =
            byte == 0xC2 && at + 1 < text.length && (unsigned char)text.data[at + 1] < 0xA0;
        if (byte >= ' ' && byte != '"' && byte != '\\' && byte != 0x7F && !wide_control) continue;

        buffer_append(out, text.data + start, at - start);
        at += wide_control;
        append_escape(out, (unsigned char)text.data[at]);
        start = at + 1;
    }
    if (start < text.length) buffer_append(out, text.data + start, text.length - start);
    buffer_append_byte(out, '"');
}

static void append_base64(Buffer *out, Bytes bytes) {
    char *room = buffer_reserve(out, (bytes.length + 2) / 3 * 4 + 1);
    out->length += (size_t)EVP_EncodeBlock((unsigned char *)room, (const unsigned char *)bytes.data,
                                           (int)bytes.length);
}

void record_append_scalar(Buffer *out, const Vector *vector, uint32_t row) {
    if (vector->type->kind == TYPE_BINARY) {
        append_base64(out, vector_bytes(vector, row));
    } else if (vector->type->kind == TYPE_BOOLEAN) {
        buffer_append_text(out, vector_value(vector, row).integer ? "true" : "false");
    } else {
        value_append_text(out, vector, row, NULL);
    }
    if (vector->type->kind == TYPE_TIMESTAMP_LTZ) buffer_append_byte(out, 'Z');
}

static void append_value(Buffer *out, const Vector *vector, uint32_t row, JsonStyle style);

static void append_object(Buffer *out, const Type *type, const Vector *fields, uint32_t row,
                          JsonStyle style) {
    buffer_append_byte(out, '{');
    size_t start = out->length;
    for (size_t i = 0; i < type->field_count; i++) {
        if (style.omits_nulls && vector_is_null(&fields[i], row)) continue;
        if (out->length > start) buffer_append_byte(out, ',');
        json_append_string(out, bytes_of(type->fields[i].name));
        buffer_append_byte(out, ':');
        append_value(out, &fields[i], row, style);
    }
    buffer_append_byte(out, '}');
}

// A key that is not a string in JSON goes in quotes.
static void append_key(Buffer *out, const Vector *keys, uint32_t row) {
    size_t start = out->length;
    json_append_value(out, keys, row);
    if (out->data[start] == '"') return;

    Buffer text = {0};
    buffer_append(&text, out->data + start, out->length - start);
    out->length = start;
    json_append_string(out, buffer_bytes(&text));
    buffer_deinit(&text);
}

static void append_items(Buffer *out, const Vector *vector, uint32_t row, JsonStyle style) {
    bool is_map = vector->type->kind == TYPE_MAP;
    buffer_append_byte(out, is_map ? '{' : '[');
    for (uint32_t item = vector->offsets[row]; item < vector->offsets[row + 1]; item++) {
        if (item > vector->offsets[row]) buffer_append_byte(out, ',');
        if (is_map) {
            append_key(out, &vector->children[0], item);
            buffer_append_byte(out, ':');
        }
        append_value(out, &vector->children[is_map], item, style);
    }
    buffer_append_byte(out, is_map ? '}' : ']');
}

static bool is_finite_number(const Vector *vector, uint32_t row) {
    TypeKind kind = vector->type->kind;
    if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE) return isfinite(vector_value(vector, row).real);
    return type_is_numeric(vector->type);
}

static void append_value(Buffer *out, const Vector *vector, uint32_t row, JsonStyle style) {
    TypeKind kind = vector->type->kind;
    if (kind == TYPE_NULL || vector_is_null(vector, row)) {
        buffer_append_text(out, "null");
    } else if (kind == TYPE_STRING) {
        json_append_string(out, vector_bytes(vector, row));
    } else if (kind == TYPE_ROW) {
        append_object(out, vector->type, vector->children, row, style);
    } else if (kind == TYPE_ARRAY || kind == TYPE_MAP) {
        append_items(out, vector, row, style);
    } else if (kind == TYPE_BOOLEAN || is_finite_number(vector, row)) {
        record_append_scalar(out, vector, row);
    } else {
        buffer_append_byte(out, '"');
        size_t start = out->length;
        record_append_scalar(out, vector, row);
        if (style.is_iso && type_is_timestamp(vector->type))
            *(char *)memchr(out->data + start, ' ', out->length - start) = 'T';
        buffer_append_byte(out, '"');
    }
}

void json_append_value(Buffer *out, const Vector *vector, uint32_t row) {
    append_value(out, vector, row, (JsonStyle){0});
}

void json_append_styled_row(Buffer *out, const Batch *batch, uint32_t row, JsonStyle style) {
    append_object(out, batch->schema, batch->columns, row, style);
}

void json_append_row(Buffer *out, const Batch *batch, uint32_t row) {
    json_append_styled_row(out, batch, row, (JsonStyle){0});
}

Bytes json_row_text(const Batch *batch, uint32_t row, Arena *arena) {
    Buffer json = {0};
    json_append_row(&json, batch, row);
    Bytes text = {arena_text(arena, buffer_bytes(&json)), json.length};
    buffer_deinit(&json);
    return text;
}

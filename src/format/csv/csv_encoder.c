// csv_encoder.c: rows as records that the decoder reads back unchanged, but for a NULL string: with
// no 'null-literal', that comes back empty.
#include "base/text.h"
#include "format/csv/csv.h"
#include "format/json_writer.h"

static void append_value(const CsvFormat *format, const Vector *vector, uint32_t row, Buffer *out);

static void append_parts(const CsvFormat *format, const Vector *vector, uint32_t row, Buffer *out) {
    bool is_row = vector->type->kind == TYPE_ROW;
    size_t count =
        is_row ? vector->type->field_count : vector->offsets[row + 1] - vector->offsets[row];
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0) buffer_append_text(out, format->item_delimiter);
        append_value(format, &vector->children[is_row ? i : 0],
                     is_row ? row : vector->offsets[row] + i, out);
    }
}

static void append_value(const CsvFormat *format, const Vector *vector, uint32_t row, Buffer *out) {
    if (vector_is_null(vector, row)) {
        if (format->null_literal) buffer_append_text(out, format->null_literal);
    } else if (type_is_nested(vector->type)) {
        append_parts(format, vector, row, out);
    } else {
        record_append_scalar(out, vector, row);
    }
}

static bool needs_quotes(const CsvFormat *format, Bytes text) {
    const CsvDialect *dialect = &format->dialect;
    if (text.length == 0 || text.data[0] == ' ' || text.data[0] == '#' ||
        (format->null_literal && bytes_equal(text, bytes_of(format->null_literal))))
        return true;
    bool any = false;
    for (size_t i = 0; i < text.length; i++) {
        int byte = (unsigned char)text.data[i];
        any |= (byte == (unsigned char)dialect->delimiter.data[0]) | (byte == dialect->quote) |
               (byte == dialect->escape) | (byte == '\n') | (byte == '\r');
    }
    return any;
}

static void append_escaped(const CsvDialect *dialect, Bytes text, Buffer *out) {
    bool quotes = dialect->quote != CSV_NO_CHARACTER;
    if (quotes) buffer_append_byte(out, dialect->quote);
    for (size_t i = 0; i < text.length; i++) {
        int byte = (unsigned char)text.data[i];
        bool ends_field =
            byte == (unsigned char)dialect->delimiter.data[0] || byte == '\n' || byte == '\r';
        if (byte == dialect->quote) {
            buffer_append_byte(out, byte);
        } else if (byte == dialect->escape || (!quotes && ends_field)) {
            buffer_append_byte(out, dialect->escape);
        }
        buffer_append_byte(out, byte == '\r' && !quotes ? 'r' : byte);
    }
    if (quotes) buffer_append_byte(out, dialect->quote);
}

// With neither quotes nor escapes, such text would break its record.
static bool is_writable(const CsvDialect *dialect, Bytes text) {
    return !memmem(text.data, text.length, dialect->delimiter.data, dialect->delimiter.length) &&
           !memchr(text.data, '\n', text.length);
}

// Base64 may start with '+', and a list with a negative number.
static bool may_hold_text(const Type *type) {
    return type->kind == TYPE_STRING || type->kind == TYPE_BINARY || type_is_nested(type);
}

static void escape_formula(Buffer *out, size_t start) {
    size_t length = out->length - start;
    if (!text_looks_like_formula((Bytes){buffer_bytes(out).data + start, length})) return;
    buffer_append_byte(out, '\0');
    memmove(out->data + start + 1, out->data + start, length);
    out->data[start] = '\'';
}

static bool append_cell(const CsvFormat *format, const Vector *column, uint32_t row, Buffer *out,
                        Buffer *spare) {
    size_t start = out->length;
    append_value(format, column, row, out);
    if (format->escape_formulas && may_hold_text(column->type) && !vector_is_null(column, row))
        escape_formula(out, start);

    const CsvDialect *dialect = &format->dialect;
    Bytes text = {buffer_bytes(out).data + start, out->length - start};
    if (vector_is_null(column, row) || !needs_quotes(format, text)) return true;
    if (dialect->quote == CSV_NO_CHARACTER && dialect->escape == CSV_NO_CHARACTER)
        return is_writable(dialect, text);
    spare->length = 0;
    buffer_append(spare, text.data, text.length);
    out->length = start;
    append_escaped(dialect, buffer_bytes(spare), out);
    return true;
}

bool csv_encode(const Format *base, const Batch *batch, const uint32_t *rows, uint32_t count,
                Buffer *out, Error *err) {
    const CsvFormat *format = (const CsvFormat *)base;
    const Type *schema = batch->schema;
    Buffer spare = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++) {
        for (size_t column = 0; ok && column < schema->field_count; column++) {
            if (column > 0)
                buffer_append(out, format->dialect.delimiter.data,
                              format->dialect.delimiter.length);
            ok = append_cell(format, &batch->columns[column], rows[i], out, &spare);
            if (ok) continue;
            error_set(err, ERR_INPUT, "a value of \"%s\" holds the delimiter or a line break",
                      schema->fields[column].name);
            error_hint(err, "Allow quotes, or set '%sescape-character'.", format->prefix);
        }
        buffer_append_byte(out, '\n');
    }
    buffer_deinit(&spare);
    return ok;
}

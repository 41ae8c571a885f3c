// csv_decoder.c: cuts records into a table of fields, and then reads that a column at a time.
#include "base/text.h"
#include "column/vector_builder.h"
#include "format/csv/csv.h"
#include "format/json_encoding.h"
#include "format/scalar_text.h"

enum { QUOTED_CHARACTERS = 40 };

typedef struct CsvDecoder {
    Decoder base;
    Arena scratch;
} CsvDecoder;

// One call's work.
typedef struct Decoding {
    const CsvFormat *format;
    const CsvLayout *header; // The file's layout, if it has a header.
    const CsvDialect *dialect;
    Arena *arena, *scratch;
    Decoded *out;

    CsvField *cells; // Row after row. The text of one that the record lacks is NULL.
    uint32_t *records;
    uint32_t row_count;
    const char **faults;  // For each row, the first thing that is wrong with it.
    uint32_t *good_cells; // For each row, those that were read as something other than text.
} Decoding;

Decoder *csv_decoder_create(const Format *format, Budget *budget) {
    CsvDecoder *decoder = NEW(CsvDecoder);
    *decoder = (CsvDecoder){{format}, {budget}};
    return &decoder->base;
}

void csv_decoder_destroy(Decoder *decoder) {
    if (decoder) arena_deinit(&((CsvDecoder *)decoder)->scratch);
    free(decoder);
}

static void reject(Decoding *decoding, uint32_t record, const char *reason) {
    RejectKind kind = decoding->format->ignore_parse_errors ? REJECT_SKIPPED : REJECT_FAILED;
    ARENA_PUSH(decoding->arena, &decoding->out->rejects, (DecodeReject){record, kind, reason});
}

// Records.

static bool are_empty(const CsvField *fields, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (fields[i].is_quoted || scalar_trimmed(fields[i].text).length > 0) return false;
    return true;
}

static const char *describe_count(const Decoding *decoding, uint32_t count, size_t expected) {
    const char *lead = arena_printf(decoding->arena, "it has %u field%s where %s has %zu", count,
                                    count == 1 ? "" : "s",
                                    decoding->header ? "the header" : "the table", expected);
    if (count > 1 || decoding->header) return lead;
    return arena_printf(decoding->arena, "%s; is '%sfield-delimiter' right?", lead,
                        decoding->format->prefix);
}

// Without a header, a record has either every column or none of those that its path gives.
static void add_row(Decoding *decoding, uint32_t record, const CsvField *fields, uint32_t count,
                    bool has_all) {
    const CsvFormat *format = decoding->format;
    size_t column_count = format->base.schema->field_count;
    CsvField *cells = decoding->cells + decoding->row_count * column_count;
    for (uint32_t column = 0, next = 0; column < column_count; column++) {
        uint32_t field = decoding->header                      ? decoding->header->fields[column]
                         : has_all || !format->in_path[column] ? next++
                                                               : CSV_ABSENT;
        cells[column] = field < count ? fields[field] : (CsvField){0};
    }
    decoding->records[decoding->row_count++] = record;
}

static void take_record(Decoding *decoding, uint32_t number, Bytes record, CsvField *fields,
                        uint32_t capacity) {
    const CsvFormat *format = decoding->format;
    if (csv_is_comment(decoding->dialect, record)) return;
    uint32_t count;
    const char *fault = !utf8_is_valid(record) ? "it is not valid UTF-8"
                                               : csv_split(decoding->dialect, record, fields,
                                                           capacity, &count, decoding->scratch);
    if (fault) {
        reject(decoding, number, fault);
        return;
    }
    // A row of NULLs looks the same, but Flink writes those under no header.
    if (count <= capacity && (count == 1 || decoding->header) && are_empty(fields, count)) return;

    bool has_all = !format->in_path || count >= format->base.schema->field_count;
    size_t expected = decoding->header ? decoding->header->field_count
                      : has_all        ? format->base.schema->field_count
                                       : format->stored_count;
    bool fits = count >= expected && count <= capacity &&
                are_empty(fields + expected, count - (uint32_t)expected);
    if (!fits) fault = describe_count(decoding, count, expected);
    if (!fits && (count > expected || !format->ignore_parse_errors)) {
        reject(decoding, number, fault);
        return;
    }
    decoding->faults[decoding->row_count] = fault;
    add_row(decoding, number, fields, count, has_all);
}

// Values.

static bool is_null(const CsvFormat *format, const Type *type, CsvField cell) {
    if (!cell.text.data) return true;
    if (format->null_literal && !cell.is_quoted &&
        bytes_equal(cell.text, bytes_of(format->null_literal)))
        return true;
    return type->kind != TYPE_STRING && scalar_trimmed(cell.text).length == 0 &&
           !(cell.is_quoted && (type->kind == TYPE_BINARY || type->kind == TYPE_ARRAY));
}

static Fit read_time(const Type *type, Bytes text, int64_t *slot) {
    ParsedTime time;
    bool ok = type->kind == TYPE_TIME
                  ? record_time_parse(text, &time)
                  : record_timestamp_parse(text, STANDARD_ANY, &time) &&
                        (time.zone_length > 0) == (type->kind == TYPE_TIMESTAMP_LTZ);
    return ok ? scalar_cut_time(type, time, false, slot) : FIT_WRONG;
}

static Fit append_binary(VectorBuilder *out, Bytes text) {
    ptrdiff_t length = base64_decode(text, builder_reserve_bytes(out, text.length / 4 * 3));
    if (length < 0 || (out->type->fixed && length != out->type->length)) return FIT_WRONG;
    builder_commit_bytes(out, (size_t)length);
    return FITS;
}

// Appends nothing unless it fits.
static Fit append_scalar(const CsvFormat *format, VectorBuilder *out, Bytes text) {
    const Type *type = out->type;
    if (type->kind == TYPE_STRING) {
        builder_append_bytes(out, format->trim_spaces ? scalar_trimmed(text) : text);
        return FITS;
    }
    text = scalar_trimmed(text);
    if (type->kind == TYPE_BINARY) return append_binary(out, text);

    union {
        Int128 decimal;
        int64_t micros;
        int32_t days;
        uint8_t truth;
    } slot;
    Fit fit = type_is_numeric(type)        ? scalar_read_number(type, text, false, &slot)
              : type->kind == TYPE_BOOLEAN ? scalar_read_boolean(text, &slot.truth)
              : type->kind != TYPE_DATE    ? read_time(type, text, &slot.micros)
              : record_date_parse(text, STANDARD_ANY, &slot.days) ? FITS
                                                                  : FIT_WRONG;
    if (fit == FITS) builder_append_fixed(out, &slot);
    return fit;
}

static void note_misfit(Decoding *decoding, uint32_t row, const Field *column, const Type *type,
                        Bytes text, Fit fit) {
    if (decoding->faults[row]) return;
    Bytes quoted = utf8_prefix(text, QUOTED_CHARACTERS);
    const char *advice = fit == FIT_WRONG ? scalar_advice(type, scalar_trimmed(text)) : NULL;
    decoding->faults[row] = arena_printf(
        decoding->arena, "column \"%s\": \"%.*s%s\" %s%s%s", column->name, BYTES_ARGS(quoted),
        quoted.length < text.length ? "..." : "", scalar_complaint(fit),
        type_sql(type, decoding->scratch), advice ? advice : "");
}

static void append_cell(Decoding *decoding, uint32_t row, const Field *column, VectorBuilder *out,
                        CsvField cell);

// The items of an ARRAY, or the fields of a ROW.
static void append_parts(Decoding *decoding, uint32_t row, const Field *column, VectorBuilder *out,
                         Bytes text) {
    Bytes delimiter = bytes_of(decoding->format->item_delimiter);
    bool is_row = out->type->kind == TYPE_ROW;
    size_t count = 0;
    for (const char *at = text.data, *end = at + text.length; text.length > 0;) {
        const char *next = memmem(at, (size_t)(end - at), delimiter.data, delimiter.length);
        CsvField part = {{at, (size_t)((next ? next : end) - at)}};
        if (!is_row || count < out->type->field_count)
            append_cell(decoding, row, column, &out->children[is_row ? count : 0], part);
        count++;
        if (!next) break;
        at = next + delimiter.length;
    }
    if (is_row && count != out->type->field_count)
        note_misfit(decoding, row, column, out->type, text, FIT_WRONG);
    for (; is_row && count < out->type->field_count; count++)
        builder_append_null(&out->children[count]);
    builder_close_row(out);
}

static void append_cell(Decoding *decoding, uint32_t row, const Field *column, VectorBuilder *out,
                        CsvField cell) {
    if (is_null(decoding->format, out->type, cell)) {
        builder_append_null(out);
    } else if (type_is_nested(out->type)) {
        append_parts(decoding, row, column, out, cell.text);
    } else {
        Fit fit = append_scalar(decoding->format, out, cell.text);
        decoding->good_cells[row] += fit == FITS && out->type->kind != TYPE_STRING;
        if (fit == FITS) return;
        builder_append_null(out);
        note_misfit(decoding, row, column, out->type, cell.text, fit);
    }
}

static Batch read_columns(Decoding *decoding) {
    const Type *schema = decoding->format->base.schema;
    Vector *columns = ARENA_ARRAY(decoding->arena, Vector, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        VectorBuilder column;
        builder_init(&column, schema->fields[i].type, decoding->row_count, decoding->arena);
        for (uint32_t row = 0; row < decoding->row_count; row++)
            append_cell(decoding, row, &schema->fields[i], &column,
                        decoding->cells[row * schema->field_count + i]);
        columns[i] = builder_finish(&column);
    }
    return (Batch){schema, columns, decoding->row_count, decoding->records};
}

static const char *find_missing_value(const Batch *batch, uint32_t row, Arena *arena) {
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (batch->schema->fields[i].required && vector_is_null(&batch->columns[i], row))
            return arena_printf(arena, "column \"%s\" is NOT NULL, and has no value",
                                batch->schema->fields[i].name);
    return NULL;
}

// Whether the row is kept.
static bool judge_row(Decoding *decoding, const Batch *batch, uint32_t row, bool starts_file) {
    const char *fault = decoding->faults[row];
    const char *missing = find_missing_value(batch, row, decoding->arena);
    if (!fault && !missing) return true;

    uint32_t record = decoding->records[row];
    if (fault && starts_file && row == 0 && !decoding->header && decoding->good_cells[row] == 0) {
        reject(decoding, record,
               arena_printf(decoding->arena, "%s; if this is a header, set '%signore-first-line'",
                            fault, decoding->format->prefix));
        return false;
    }
    if (missing || !decoding->format->ignore_parse_errors) {
        reject(decoding, record, fault ? fault : missing);
        return false;
    }
    ARENA_PUSH(decoding->arena, &decoding->out->rejects,
               (DecodeReject){record, REJECT_NULLED, fault});
    return true;
}

void csv_decode(Decoder *base, const Bytes *records, uint32_t count, Arena *arena, Decoded *out) {
    enum { SPARE_FIELDS = 64 }; // Empty ones at the end of a record.
    const CsvFormat *format = (const CsvFormat *)base->format;
    const CsvLayout *layout = (const CsvLayout *)base->layout;
    size_t column_count = format->base.schema->field_count;
    Arena *scratch = &((CsvDecoder *)base)->scratch;
    arena_reset(scratch);
    Decoding decoding = {
        format,
        layout && layout->field_count > 0 ? layout : NULL,
        layout ? &layout->dialect : &format->dialect,
        arena,
        scratch,
        out,
        .cells = arena_allocate(scratch, count * column_count * sizeof(CsvField)),
        .records = arena_allocate(arena, count * sizeof(uint32_t)),
        .faults = ARENA_ARRAY(scratch, const char *, count),
        .good_cells = ARENA_ARRAY(scratch, uint32_t, count),
    };
    uint32_t capacity =
        (uint32_t)MAX(column_count, layout ? layout->field_count : 0) + SPARE_FIELDS;
    CsvField *fields = arena_allocate(scratch, capacity * sizeof *fields);
    for (uint32_t i = 0; i < count; i++)
        take_record(&decoding, i, records[i], fields, capacity);

    out->batch = read_columns(&decoding);
    uint32_t *kept = arena_allocate(scratch, decoding.row_count * sizeof *kept), kept_count = 0;
    for (uint32_t row = 0; row < decoding.row_count; row++)
        if (judge_row(&decoding, &out->batch, row, base->starts_file)) kept[kept_count++] = row;
    if (kept_count == decoding.row_count) return;

    out->batch = batch_gather(&out->batch, kept, kept_count, arena);
    for (uint32_t i = 0; i < kept_count; i++)
        decoding.records[i] = decoding.records[kept[i]];
    out->batch.origins = decoding.records;
}

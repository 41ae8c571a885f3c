#include "format/changelog/change_decoder.h"

#include "base/text.h"
#include "column/vector_concat.h"
#include "format/json_writer.h"

#include <stdarg.h>

enum { TRUNCATE_STOP, TRUNCATE_SKIP };
// Each row repeats the metadata of its record, which must not make a small record huge.
enum { GROWTH_MAX = 32, GROWTH_SLACK_BYTES = 64 << 10 };

#define METADATA_MARK " (metadata)"

static const char *const truncate_choices[] = {"stop", "skip", NULL};

static const Option change_options[] = {
    {"on-truncate", OPTION_CHOICE, offsetof(ChangeFormat, on_truncate),
     .choices = truncate_choices},
    {"whole-old-rows", OPTION_BOOLEAN, offsetof(ChangeFormat, has_whole_old_rows)},
    {"database.include", OPTION_TEXT, offsetof(ChangeFormat, databases)},
    {"table.include", OPTION_TEXT, offsetof(ChangeFormat, tables)},
    {0},
};

static bool is_key(const FormatRequest *request, const char *name) {
    for (size_t i = 0; i < request->key_count; i++)
        if (strcmp(request->key[i], name) == 0) return true;
    return false;
}

// A delete among upserts may hold only its key, so their NOT NULL is checked after decoding.
static const Type *row_schema(const ChangeFormat *format, const FormatRequest *request,
                              Arena *arena) {
    const Type *output = format->base.schema;
    Field *fields = arena_copy(arena, output->fields, output->field_count * sizeof(Field));
    for (size_t i = 0; i < output->field_count; i++) {
        if (i >= format->physical_count) {
            fields[i].name = arena_printf(arena, "%s" METADATA_MARK, fields[i].name);
        } else if (format->mode == CHANGES_UPSERT) {
            fields[i].required = is_key(request, fields[i].name);
        }
    }
    return type_row(arena, fields, output->field_count);
}

static void choose_metadata(ChangeFormat *format, const FormatRequest *request, Arena *arena) {
    const Type *offered = format->base.type->metadata;
    size_t count = request->metadata ? request->metadata->field_count : 0;
    LIST(Field) fields = {0};
    for (size_t i = 0; i < format->physical_count; i++)
        ARENA_PUSH(arena, &fields, request->schema->fields[i]);

    int *places = ARENA_ARRAY(arena, int, count);
    size_t number = 1 + type_count_fields(request->schema);
    JsonEncoding *plain = ARENA_ARRAY(arena, JsonEncoding, number + type_count_fields(offered));
    for (size_t i = 0; i < count; i++) {
        const Field *field = &request->metadata->fields[i];
        places[i] = type_find_field(offered, field->name);
        ARENA_PUSH(arena, &fields, *field);
        if (type_is_timestamp(field->type)) plain[number].kind = ENCODED_MILLIS;
        number += 1 + type_count_fields(field->type);
    }
    format->base.schema = type_row(arena, fields.items, fields.count);
    format->metadata = places;
    format->plain = plain;
    format->column_count = number;
}

static bool check_pattern(const char *pattern, Error *err) {
    NameFilter filter;
    bool ok = name_filter_init(&filter, pattern, err);
    name_filter_deinit(&filter);
    return ok;
}

bool change_format_init(ChangeFormat *format, const FormatType *type, OptionReader *options,
                        const char *prefix, const FormatRequest *request, Error *err) {
    if (request->changes == CHANGES_APPEND)
        return error_set(err, ERR_SQL, "'%s' holds changes, and only plain rows can be read here",
                         type->name);

    Arena *arena = options->arena;
    *format = (ChangeFormat){{type},
                             .mode = request->changes,
                             .physical_count = request->schema->field_count,
                             .key = ARENA_ARRAY(arena, const char *, request->key_count + 1),
                             .key_count = request->key_count,
                             .prefix = prefix};
    for (size_t i = 0; i < request->key_count; i++)
        format->key[i] = request->key[i];
    format->deciding = ARENA_ARRAY(arena, const char *, format->physical_count + 1);
    for (size_t i = 0; request->deciding && i < format->physical_count; i++)
        if (request->deciding[i])
            format->deciding[format->deciding_count++] = request->schema->fields[i].name;
    choose_metadata(format, request, arena);
    FormatRequest rows = {row_schema(format, request, arena)};
    format->rows = (const JsonFormat *)json_format_type.configure(options, prefix, &rows, err);
    return format->rows && options_read(options, prefix, change_options, format, err) &&
           check_pattern(format->databases, err) && check_pattern(format->tables, err);
}

static void start_row_decoder(ChangeDecoder *decoder, const JsonEncoding *encodings) {
    memcpy(decoder->encodings, encodings, decoder->format->column_count * sizeof *encodings);
    json_decoder_destroy(decoder->row_decoder);
    decoder->row_decoder = json_decoder_create(&decoder->row_format.base, decoder->budget);
}

void change_decoder_init(ChangeDecoder *decoder, const Format *format, Budget *budget) {
    decoder->base.format = format;
    decoder->format = (const ChangeFormat *)format;
    decoder->budget = decoder->text.budget = decoder->key_text.budget = decoder->scratch.budget =
        budget;
    decoder->scanner = json_scanner();
    decoder->row_format = *decoder->format->rows;
    decoder->row_format.encodings = decoder->encodings =
        NEW_ARRAY(JsonEncoding, decoder->format->column_count);
    start_row_decoder(decoder, decoder->format->plain);

    Error unused;
    bool ok = name_filter_init(&decoder->databases, decoder->format->databases, &unused) &&
              name_filter_init(&decoder->tables, decoder->format->tables, &unused);
    ASSERT(ok);
}

void change_decoder_deinit(ChangeDecoder *decoder) {
    json_decoder_destroy(decoder->row_decoder);
    name_filter_deinit(&decoder->databases);
    name_filter_deinit(&decoder->tables);
    buffer_deinit(&decoder->reason);
    buffer_deinit(&decoder->text);
    buffer_deinit(&decoder->key_text);
    arena_deinit(&decoder->scratch);
    free(decoder->images.items);
    free(decoder->parts.items);
    free(decoder->encodings);
}

// The rows of one record.

bool changes_fail(ChangeDecoder *decoder, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    buffer_append_text(&decoder->reason, text);
    return false;
}

bool changes_are_wanted(ChangeDecoder *decoder, Bytes database, Bytes table) {
    return name_filter_passes(&decoder->databases, database, &decoder->scratch) &&
           name_filter_passes(&decoder->tables, table, &decoder->scratch);
}

bool changes_truncate(ChangeDecoder *decoder) {
    decoder->verdict =
        decoder->format->on_truncate == TRUNCATE_SKIP ? REJECT_SKIPPED : REJECT_FAILED;
    if (decoder->verdict == REJECT_SKIPPED)
        return changes_fail(decoder, "the source table was truncated, and its rows are kept");
    return changes_fail(decoder,
                        "the source table was truncated, which names no row to delete; empty the "
                        "target and read on from after this record, or keep its rows with "
                        "'%son-truncate' = 'skip'",
                        decoder->format->prefix);
}

static void append_members(ChangeDecoder *decoder, size_t start, Bytes object) {
    if (!object.data) return;
    const char *first = json_skip_space(&decoder->scanner, object.data + 1);
    if (*first == '}') return;
    if (decoder->text.length > start + 1) buffer_append_byte(&decoder->text, ',');
    buffer_append(&decoder->text, first, (size_t)(object.data + object.length - 1 - first));
}

static void append_metadata(ChangeDecoder *decoder, size_t start) {
    const ChangeFormat *format = decoder->format;
    const Type *schema = format->rows->base.schema;
    Buffer *text = &decoder->text;
    for (size_t i = format->physical_count; i < schema->field_count; i++) {
        Bytes value = decoder->offered[format->metadata[i - format->physical_count]];
        if (!value.data) value = bytes_of("null");
        buffer_append_text(text, text->length > start + 1 ? ",\"" : "\"");
        buffer_append_text(text, schema->fields[i].name);
        buffer_append_text(text, "\":");
        buffer_append(text, value.data, value.length);
    }
}

// Of a key that an object repeats, the JSON decoder takes the last value.
static bool add_image(ChangeDecoder *decoder, RowKind kind, Bytes row, Bytes patch) {
    size_t start = decoder->text.length;
    buffer_append_byte(&decoder->text, '{');
    append_members(decoder, start, row);
    append_members(decoder, start, patch);
    append_metadata(decoder, start);
    buffer_append(&decoder->text, "}\n", 2);
    LIST_PUSH(&decoder->images,
              (ChangeImage){start, decoder->text.length - 1, decoder->record, kind});

    size_t rows = decoder->images.count - decoder->first_image;
    size_t bytes = decoder->text.length - decoder->images.items[decoder->first_image].start;
    size_t record_bytes = (size_t)(decoder->scanner.end - decoder->scanner.start);
    return (rows * decoder->format->column_count <= RECORD_VALUES_MAX &&
            bytes <= GROWTH_MAX * record_bytes + GROWTH_SLACK_BYTES) ||
           changes_fail(decoder, "the record has too many rows for its columns and metadata");
}

static const Bytes *find_key(ChangeDecoder *decoder, Bytes row) {
    const ChangeFormat *format = decoder->format;
    Bytes *parts = ARENA_ARRAY(&decoder->scratch, Bytes, format->key_count);
    json_peek_members(&decoder->scanner, row.data, format->key, parts);
    return parts;
}

bool changes_holds_key(ChangeDecoder *decoder, Bytes row) {
    const Bytes *parts = find_key(decoder, row);
    for (size_t i = 0; i < decoder->format->key_count; i++)
        if (span_is_nothing(parts[i])) return false;
    return true;
}

static const char *way_to_upserts(const ChangeFormat *format) {
    return format->key_count ? "key the result by the source's PRIMARY KEY alone, or keep old rows "
                               "as state with SET 'table.exec.source.cdc-events-duplicate' = 'true'"
                             : "declare the source's PRIMARY KEY";
}

// A filter or a key that reads what the database did not log would miss the row to take back.
static bool check_old_row(ChangeDecoder *decoder, Bytes row) {
    const ChangeFormat *format = decoder->format;
    OldRows logged = decoder->old_rows;
    if (logged == OLD_ROWS_WHOLE || format->deciding_count == 0) return true;

    Bytes *values = ARENA_ARRAY(&decoder->scratch, Bytes, format->deciding_count);
    json_peek_members(&decoder->scanner, row.data, format->deciding, values);
    for (size_t i = 0; i < format->deciding_count; i++) {
        if (logged == OLD_ROWS_NAMED ? values[i].data != NULL
                                     : logged == OLD_ROWS_UNKNOWN && !span_is_nothing(values[i]))
            continue;
        decoder->verdict = REJECT_FAILED;
        return changes_fail(decoder,
                            "the old row may hold only its key, and the query needs its \"%s\"; "
                            "%s, or if the database logs whole rows (REPLICA IDENTITY FULL), set "
                            "'%swhole-old-rows' = 'true'",
                            format->deciding[i], way_to_upserts(format), format->prefix);
    }
    return true;
}

// Padding in a version column would make the delete look stale.
static Bytes without_padding(ChangeDecoder *decoder, Bytes row) {
    const ChangeFormat *format = decoder->format;
    const Bytes *parts = find_key(decoder, row);
    Buffer *key = &decoder->key_text;
    key->length = 0;
    buffer_append_byte(key, '{');
    for (size_t i = 0; i < format->key_count; i++) {
        if (!parts[i].data) continue;
        if (key->length > 1) buffer_append_byte(key, ',');
        json_append_string(key, bytes_of(format->key[i]));
        buffer_append_byte(key, ':');
        buffer_append(key, parts[i].data, parts[i].length);
    }
    buffer_append_byte(key, '}');
    return buffer_bytes(key);
}

static bool add_old_row(ChangeDecoder *decoder, RowKind kind, Bytes row, Bytes patch) {
    if (decoder->format->has_whole_old_rows) return add_image(decoder, kind, row, patch);
    if (decoder->format->mode == CHANGES_RETRACT)
        return check_old_row(decoder, row) && add_image(decoder, kind, row, patch);
    if (decoder->old_rows == OLD_ROWS_PADDED) row = without_padding(decoder, row);
    return add_image(decoder, kind, row, patch);
}

bool changes_add(ChangeDecoder *decoder, RowKind kind, Bytes row) {
    return (kind == ROW_DELETE ? add_old_row : add_image)(decoder, kind, row, (Bytes){0});
}

// An old row that does not hold a part of the key says nothing about that part.
static bool key_changes(ChangeDecoder *decoder, Bytes old, Bytes after) {
    if (!old.data) return false;
    const Bytes *was = find_key(decoder, old), *is = find_key(decoder, after);
    for (size_t i = 0; i < decoder->format->key_count; i++)
        if (!span_is_nothing(was[i]) && (!is[i].data || !bytes_equal(was[i], is[i]))) return true;
    return false;
}

bool changes_add_update(ChangeDecoder *decoder, Bytes before, Bytes patch, Bytes after) {
    const ChangeFormat *format = decoder->format;
    if (format->mode == CHANGES_UPSERT) {
        if (key_changes(decoder, patch.data ? patch : before, after) &&
            !add_old_row(decoder, ROW_DELETE, before, patch))
            return false;
    } else if (!before.data) {
        return changes_fail(decoder,
                            "the update lacks the old row; have the database log whole rows "
                            "(REPLICA IDENTITY FULL), or %s",
                            way_to_upserts(format));
    } else if (!add_old_row(decoder, ROW_UPDATE_BEFORE, before, patch)) {
        return false;
    }
    return changes_add(decoder, ROW_UPDATE_AFTER, after);
}

// The rows of many.

static RejectKind failure_kind(const ChangeDecoder *decoder) {
    return decoder->format->rows->ignore_parse_errors ? REJECT_SKIPPED : REJECT_FAILED;
}

// A record counts whole or not at all. `failed` has a flag for each.
static void reject_image(ChangeDecoder *decoder, const ChangeImage *image, RejectKind kind,
                         const char *reason, bool *failed) {
    if (failed[image->record]) return;
    failed[image->record] = kind != REJECT_NULLED;
    if (row_kind_removes(image->kind))
        reason = arena_printf(decoder->arena, "in the old row, %s", reason);
    ARENA_PUSH(decoder->arena, &decoder->out->rejects, (DecodeReject){image->record, kind, reason});
}

static void check_required(ChangeDecoder *decoder, const Batch *rows, bool *failed) {
    for (size_t i = 0; i < decoder->format->physical_count; i++) {
        const Field *field = &decoder->format->base.schema->fields[i];
        const Vector *column = &rows->columns[i];
        for (uint32_t row = 0; field->required && column->validity && row < column->count; row++) {
            const ChangeImage *image = &decoder->images.items[batch_origin(rows, row)];
            if (!vector_is_null(column, row) || row_kind_removes(image->kind)) continue;
            reject_image(decoder, image, failure_kind(decoder),
                         arena_printf(decoder->arena,
                                      "field \"%s\": it is NOT NULL, but has no value",
                                      field->name),
                         failed);
        }
    }
}

static Batch keep_whole_records(ChangeDecoder *decoder, Batch rows, const bool *failed) {
    Arena *arena = decoder->arena;
    uint32_t *kept = ARENA_ARRAY(arena, uint32_t, rows.row_count);
    uint32_t *records = ARENA_ARRAY(arena, uint32_t, rows.row_count);
    uint8_t *kinds = ARENA_ARRAY(arena, uint8_t, rows.row_count);
    uint32_t count = 0;
    for (uint32_t row = 0; row < rows.row_count; row++) {
        const ChangeImage *image = &decoder->images.items[batch_origin(&rows, row)];
        kept[count] = row;
        records[count] = image->record;
        kinds[count] = (uint8_t)image->kind;
        count += !failed[image->record];
    }
    if (count < rows.row_count) rows = batch_gather(&rows, kept, count, arena);
    return (Batch){decoder->format->base.schema, rows.columns, count, records, .kinds = kinds};
}

static void decode_images(ChangeDecoder *decoder) {
    uint32_t count = (uint32_t)decoder->images.count;
    if (count == 0) return;
    const ChangeImage *images = decoder->images.items;
    Bytes *texts = ARENA_ARRAY(decoder->arena, Bytes, count);
    for (uint32_t i = 0; i < count; i++)
        texts[i] = (Bytes){decoder->text.data + images[i].start, images[i].end - images[i].start};
    Decoded rows;
    json_decode(decoder->row_decoder, texts, count, decoder->arena, &rows);

    bool *failed = ARENA_ARRAY(decoder->arena, bool, images[count - 1].record + 1);
    for (size_t i = 0; i < rows.rejects.count; i++) {
        const DecodeReject *reject = &rows.rejects.items[i];
        reject_image(decoder, &images[reject->record], reject->kind, reject->reason, failed);
    }
    check_required(decoder, &rows.batch, failed);
    Batch part = keep_whole_records(decoder, rows.batch, failed);
    if (part.row_count > 0) LIST_PUSH(&decoder->parts, part);
    decoder->images.count = decoder->first_image = decoder->text.length = 0;
}

void changes_use_encodings(ChangeDecoder *decoder, const JsonEncoding *encodings) {
    size_t bytes = decoder->format->column_count * sizeof *encodings;
    if (memcmp(decoder->encodings, encodings, bytes) == 0) return;
    decode_images(decoder);
    start_row_decoder(decoder, encodings);
}

static Batch join_parts(const ChangeDecoder *decoder) {
    const Type *schema = decoder->format->base.schema;
    const Batch *parts = decoder->parts.items;
    size_t count = decoder->parts.count;
    if (count <= 1) return count ? parts[0] : (Batch){schema};

    Vector *wholes = ARENA_ARRAY(decoder->arena, Vector, count);
    for (size_t i = 0; i < count; i++)
        wholes[i] = (Vector){schema, parts[i].row_count, .children = parts[i].columns};
    Vector all = vector_concat(wholes, count, decoder->arena);
    uint32_t *records = ARENA_ARRAY(decoder->arena, uint32_t, all.count);
    uint8_t *kinds = ARENA_ARRAY(decoder->arena, uint8_t, all.count);
    for (size_t i = 0, row = 0; i < count; row += parts[i++].row_count) {
        memcpy(records + row, parts[i].origins, parts[i].row_count * sizeof *records);
        memcpy(kinds + row, parts[i].kinds, parts[i].row_count);
    }
    return (Batch){schema, all.children, all.count, records, .kinds = kinds};
}

static bool read_record(ChangeDecoder *decoder, Bytes record) {
    const char *at = json_begin(&decoder->scanner, record);
    if (at == decoder->scanner.end) return true;
    if (record.length > RECORD_BYTES_MAX)
        return changes_fail(decoder, "the record is longer than the limit of %s",
                            size_text(RECORD_BYTES_MAX).text);
    if (*at == '{') return decoder->read(decoder, at);
    if (changes_at_tombstone(decoder)) return true;

    // A tombstone, as Kafka's console consumer prints it.
    const char *end = json_skip_value(&decoder->scanner, at, 0);
    return end && json_finish(&decoder->scanner, end) &&
           (json_is_null(at) || changes_fail(decoder, "the record is not a JSON object"));
}

static void take_back(ChangeDecoder *decoder) {
    if (decoder->images.count > decoder->first_image)
        decoder->text.length = decoder->images.items[decoder->first_image].start;
    decoder->images.count = decoder->first_image;

    if (decoder->scanner.problem) json_append_problem(&decoder->reason, &decoder->scanner);
    const char *reason = arena_text(decoder->arena, buffer_bytes(&decoder->reason));
    ARENA_PUSH(decoder->arena, &decoder->out->rejects,
               (DecodeReject){decoder->record, decoder->verdict, reason});
    decoder->reason.length = 0;
}

void change_decode(Decoder *base, const Bytes *records, uint32_t count, Arena *arena,
                   Decoded *out) {
    ChangeDecoder *decoder = (ChangeDecoder *)base;
    *out = (Decoded){0};
    decoder->arena = arena;
    decoder->out = out;
    decoder->parts.count = 0;
    for (decoder->record = 0; decoder->record < count; decoder->record++) {
        decoder->first_image = decoder->images.count;
        decoder->verdict = failure_kind(decoder);
        if (!read_record(decoder, records[decoder->record])) take_back(decoder);
        if (decoder->scratch.used_bytes > 0) arena_reset(&decoder->scratch);
    }
    decode_images(decoder);
    out->batch = join_parts(decoder);
}

#include "format/format.h"

#include "base/text.h"
#include "format/changelog/change_decoder.h"
#include "format/csv/csv.h"

#include <strings.h>

#define SLICE_VECTOR_BYTES (8 * MIB)

static const FormatType *const formats[] = {&json_format_type, &debezium_format_type,
                                            &canal_format_type, &csv_format_type};

// Flink's other formats, which deserve a better answer than "unknown".
static const char *const missing_formats[] = {
    "avro",     "avro-confluent",          "raw",          "protobuf", "parquet", "orc",
    "ogg-json", "debezium-avro-confluent", "maxwell-json",
};

static void refuse(const char *name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(missing_formats); i++) {
        if (strcasecmp(name, missing_formats[i]) != 0) continue;
        error_set(err, ERR_UNSUPPORTED, "the format '%s' is not supported", missing_formats[i]);
        error_hint(
            err,
            "calve reads 'json', 'csv', 'debezium-json', 'canal-json' and, from files, 'parquet'.");
        return;
    }

    Suggestion nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        suggestion_offer(&nearest, formats[i]->name);
    error_set(err, ERR_SQL, "unknown format '%s'", name);
    if (nearest.best) error_hint(err, "Did you mean '%s'?", nearest.best);
}

const FormatType *format_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(name, formats[i]->name) == 0) return formats[i];
    return NULL;
}

const FormatType *format_of_values(const Properties *options) {
    const char *name = properties_get(options, "value.format");
    if (!name) name = properties_get(options, "format");
    return name ? format_find(name) : NULL;
}

const Format *format_configure(OptionReader *options, const char *key, const FormatRequest *request,
                               Error *err) {
    const char *name = NULL;
    const Option naming[] = {{key, OPTION_TEXT, .required = true}, {0}};
    if (!options_read(options, "", naming, (void *)&name, err)) return NULL;

    const FormatType *type = format_find(name);
    const Format *format = NULL;
    if (type) {
        int scope_length = (int)(strlen(key) - strlen("format")); // "value.", or nothing.
        const char *prefix = arena_printf(options->arena, "%.*s%s.", scope_length, key, type->name);
        format = type->configure(options, prefix, request, err);
    } else {
        refuse(name, err);
    }
    if (!format) options_blame(options, key, err);
    return format;
}

// What one value takes even if it is null.
static size_t null_bytes(const Type *type) {
    Layout layout = type_layout(type);
    if (layout != LAYOUT_STRUCT) return MAX(layout_width(layout), sizeof(uint32_t));
    size_t bytes = 1;
    for (size_t i = 0; i < type->field_count; i++)
        bytes += null_bytes(type->fields[i].type);
    return bytes;
}

uint32_t format_slice_records(const Format *format) {
    return (uint32_t)(SLICE_VECTOR_BYTES / null_bytes(format->schema) + 1);
}

#include "format/json_decoder.h"
#include "format/json_writer.h"

static const char *const standards[] = {"SQL", "ISO-8601", "ANY", NULL};
static const char *const unknown_choices[] = {"ignore", "reject", NULL};
static const char *const lossy_choices[] = {"round", "reject", NULL};

static const Option json_options[] = {
    {"ignore-parse-errors", OPTION_BOOLEAN, offsetof(JsonFormat, ignore_parse_errors)},
    {"fail-on-missing-field", OPTION_BOOLEAN, offsetof(JsonFormat, fail_on_missing_field)},
    {"timestamp-format.standard", OPTION_CHOICE, offsetof(JsonFormat, time_standard),
     .choices = standards},
    {"unknown-fields", OPTION_CHOICE, offsetof(JsonFormat, unknown_fields),
     .choices = unknown_choices},
    {"lossy-values", OPTION_CHOICE, offsetof(JsonFormat, lossy_values), .choices = lossy_choices},
    {"encode.decimal-as-plain-number", OPTION_IGNORED},
    {"encode.ignore-null-fields", OPTION_BOOLEAN, offsetof(JsonFormat, omits_nulls)},
    {"map-null-key.mode", OPTION_IGNORED},
    {"map-null-key.literal", OPTION_IGNORED},
    {"decode.json-parser.enabled", OPTION_IGNORED},
    {0},
};

// Also counts the columns, the nested ones and the type itself included.
static bool check_type(const Type *type, const char *column, size_t *count, Arena *arena,
                       Error *err) {
    if (type->kind == TYPE_NULL || type->kind == TYPE_INTERVAL_MONTHS ||
        type->kind == TYPE_INTERVAL_MICROS)
        return error_set(err, ERR_UNSUPPORTED, "the json format cannot read %s in column \"%s\"",
                         type_sql(type, arena), column);
    if (type->kind == TYPE_MAP && type->fields[0].type->kind != TYPE_STRING) {
        error_set(err, ERR_UNSUPPORTED, "the json format cannot read %s in column \"%s\"",
                  type_sql(type, arena), column);
        return error_hint(err, "The keys of a JSON object are text: declare them as STRING.");
    }

    ++*count;
    for (size_t i = 0; i < type->field_count; i++) {
        const Field *field = &type->fields[i];
        if (!check_type(field->type, column ? column : field->name, count, arena, err))
            return false;
    }
    return true;
}

static const Format *json_configure(OptionReader *options, const char *prefix,
                                    const FormatRequest *request, Error *err) {
    const Type *schema = request->schema;
    Arena *arena = options->arena;
    JsonFormat *format = ARENA_NEW(arena, JsonFormat);
    format->base = (Format){&json_format_type, schema};
    format->prefix = prefix;
    if (!options_read(options, prefix, json_options, format, err)) return NULL;

    if (format->ignore_parse_errors && format->fail_on_missing_field) {
        const char *key = arena_printf(arena, "%sfail-on-missing-field", prefix);
        error_set(err, ERR_SQL, "'%s' and '%signore-parse-errors' cannot both be true", key,
                  prefix);
        options_blame(options, key, err);
        return NULL;
    }

    size_t column_count = 0;
    if (!check_type(schema, NULL, &column_count, arena, err)) return NULL;
    format->case_reported = ARENA_ARRAY(arena, atomic_bool, column_count);
    return &format->base;
}

static bool json_encode(const Format *base, const Batch *batch, const uint32_t *rows,
                        uint32_t count, Buffer *out, Error *err) {
    const JsonFormat *format = (const JsonFormat *)base;
    JsonStyle style = {format->time_standard == STANDARD_ISO_8601, format->omits_nulls};
    for (uint32_t i = 0; i < count; i++) {
        json_append_styled_row(out, batch, rows[i], style);
        buffer_append_byte(out, '\n');
    }
    return true;
}

const FormatType json_format_type = {
    .name = "json",
    .configure = json_configure,
    .create_decoder = json_decoder_create,
    .decode = json_decode,
    .destroy_decoder = json_decoder_destroy,
    .encode = json_encode,
};

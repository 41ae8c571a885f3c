// csv_format.c: the options of the csv format, and the types that it takes.
#include "base/text.h"
#include "format/csv/csv.h"

typedef struct CsvOptions {
    CsvFormat format;
    const char *delimiter, *quote, *escape;
    bool has_no_quotes;
} CsvOptions;

#define AT(member) offsetof(CsvOptions, member)

static const Option csv_options[] = {
    {"field-delimiter", OPTION_TEXT, AT(delimiter)},
    {"quote-character", OPTION_TEXT, AT(quote)},
    {"disable-quote-character", OPTION_BOOLEAN, AT(has_no_quotes)},
    {"escape-character", OPTION_TEXT, AT(escape)},
    {"allow-comments", OPTION_BOOLEAN, AT(format.dialect.allows_comments)},
    {"ignore-parse-errors", OPTION_BOOLEAN, AT(format.ignore_parse_errors)},
    {"ignore-first-line", OPTION_BOOLEAN, AT(format.ignore_first_line)},
    {"array-element-delimiter", OPTION_TEXT, AT(format.item_delimiter), ";"},
    {"null-literal", OPTION_TEXT, AT(format.null_literal)},
    {"trim-spaces", OPTION_BOOLEAN, AT(format.trim_spaces)},
    {"escape-formulas", OPTION_BOOLEAN, AT(format.escape_formulas)},
    {"write-bigdecimal-in-scientific-notation", OPTION_IGNORED},
    {0},
};

// Flink reads Java's escapes in a delimiter.
static Bytes unescape_delimiter(const char *text, Arena *arena) {
    enum { HEX_DIGITS = 4 };
    if (strcmp(text, "\\t") == 0) return bytes_of("\t");
    if (strcmp(text, "\\\\") == 0) return bytes_of("\\");
    if (!text_starts_with(text, "\\u") || strlen(text) != 2 + HEX_DIGITS ||
        strspn(text + 2, "0123456789abcdefABCDEF") != HEX_DIGITS)
        return bytes_of(text);
    char *character = arena_allocate(arena, 4);
    return (Bytes){character, utf8_encode((int32_t)strtol(text + 2, NULL, 16), character)};
}

static bool refuse(OptionReader *reader, const char *prefix, const char *key, const char *rule,
                   Error *err) {
    key = arena_printf(reader->arena, "%s%s", prefix, key);
    error_set(err, ERR_SQL, "'%s' %s", key, rule);
    return options_blame(reader, key, err);
}

static bool is_one_byte(const char *text) {
    return !text || (strlen(text) == 1 && text[0] != '\n' && text[0] != '\r');
}

static bool read_dialect(CsvOptions *options, OptionReader *reader, Error *err) {
    CsvFormat *format = &options->format;
    CsvDialect *dialect = &format->dialect;
    const char *prefix = format->prefix;
    if (!is_one_byte(options->quote))
        return refuse(reader, prefix, "quote-character", "must be one ASCII character", err);
    if (!is_one_byte(options->escape))
        return refuse(reader, prefix, "escape-character", "must be one ASCII character", err);
    if (options->quote && options->has_no_quotes)
        return refuse(reader, prefix, "quote-character", "is set while quotes are disabled", err);
    if (!format->item_delimiter[0])
        return refuse(reader, prefix, "array-element-delimiter", "cannot be empty", err);

    format->delimiter_is_given = options->delimiter;
    dialect->delimiter =
        unescape_delimiter(options->delimiter ? options->delimiter : ",", reader->arena);
    dialect->quote = options->has_no_quotes ? CSV_NO_CHARACTER
                     : options->quote       ? (unsigned char)options->quote[0]
                                            : '"';
    dialect->escape = options->escape ? (unsigned char)options->escape[0] : CSV_NO_CHARACTER;
    int first = (unsigned char)dialect->delimiter.data[0];
    dialect->skips_spaces = format->trim_spaces && first != ' ';
    if (utf8_length(dialect->delimiter) == 1 && first != '\n' && first != '\r' &&
        first != dialect->quote && first != dialect->escape)
        return true;
    return refuse(reader, prefix, "field-delimiter",
                  "must be one character, other than a line break, the quote and the escape", err);
}

static bool is_scalar(const Type *type) {
    return type->kind != TYPE_NULL && type->kind < TYPE_INTERVAL_MONTHS;
}

static bool check_column(const Field *column, Arena *arena, Error *err) {
    const Type *type = column->type;
    bool fits = is_scalar(type) || type->kind == TYPE_ROW || type->kind == TYPE_ARRAY;
    for (size_t i = 0; i < type->field_count; i++)
        fits &= is_scalar(type->fields[i].type);
    return fits || error_set(err, ERR_UNSUPPORTED, "the csv format cannot hold %s in column \"%s\"",
                             type_sql(type, arena), column->name);
}

static const Format *csv_configure(OptionReader *reader, const char *prefix,
                                   const FormatRequest *request, Error *err) {
    CsvOptions *options = ARENA_NEW(reader->arena, CsvOptions);
    CsvFormat *format = &options->format;
    *format = (CsvFormat){
        {&csv_format_type, request->schema}, .prefix = prefix, .in_path = request->in_path};
    if (!options_read(reader, prefix, csv_options, options, err) ||
        !read_dialect(options, reader, err))
        return NULL;
    for (size_t i = 0; i < request->schema->field_count; i++) {
        if (!check_column(&request->schema->fields[i], reader->arena, err)) return NULL;
        format->stored_count += !request->in_path || !request->in_path[i];
    }
    return &format->base;
}

const FormatType csv_format_type = {
    .name = "csv",
    .configure = csv_configure,
    .create_decoder = csv_decoder_create,
    .decode = csv_decode,
    .destroy_decoder = csv_decoder_destroy,
    .inspect = csv_inspect,
    .measure_record = csv_measure_record,
    .encode = csv_encode,
};

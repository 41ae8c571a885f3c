// syntax_type.c: makes types from their SQL spelling.
#include "sql/syntax.h"

#include "base/key_table.h"
#include "base/limits.h"
#include "base/number.h"
#include "base/text.h"

#include <strings.h>

typedef enum ParameterUse {
    PARAMETERS_NONE,
    PARAMETERS_DECIMAL,
    PARAMETERS_FRACTION,
    PARAMETERS_VARYING,
    PARAMETERS_FIXED,
} ParameterUse;

typedef struct TypeName {
    const char *name;
    TypeKind kind;
    ParameterUse parameters;
} TypeName;

static const TypeName type_names[] = {
    {"BOOLEAN", TYPE_BOOLEAN},
    {"TINYINT", TYPE_TINYINT},
    {"SMALLINT", TYPE_SMALLINT},
    {"INT", TYPE_INT},
    {"INTEGER", TYPE_INT},
    {"BIGINT", TYPE_BIGINT},
    {"FLOAT", TYPE_FLOAT},
    {"REAL", TYPE_FLOAT},
    {"DOUBLE", TYPE_DOUBLE},
    {"DECIMAL", TYPE_DECIMAL, PARAMETERS_DECIMAL},
    {"DEC", TYPE_DECIMAL, PARAMETERS_DECIMAL},
    {"NUMERIC", TYPE_DECIMAL, PARAMETERS_DECIMAL},
    {"STRING", TYPE_STRING},
    {"VARCHAR", TYPE_STRING, PARAMETERS_VARYING},
    {"CHAR", TYPE_STRING, PARAMETERS_FIXED},
    {"CHARACTER", TYPE_STRING, PARAMETERS_FIXED},
    {"BYTES", TYPE_BINARY},
    {"VARBINARY", TYPE_BINARY, PARAMETERS_VARYING},
    {"BINARY", TYPE_BINARY, PARAMETERS_FIXED},
    {"DATE", TYPE_DATE},
    {"TIME", TYPE_TIME, PARAMETERS_FRACTION},
    {"TIMESTAMP", TYPE_TIMESTAMP, PARAMETERS_FRACTION},
    {"TIMESTAMP_LTZ", TYPE_TIMESTAMP_LTZ, PARAMETERS_FRACTION},
};

// What other systems call the types.
static const char *const foreign_names[][2] = {
    {"BLOB", "BYTES"},  {"BOOL", "BOOLEAN"}, {"DATETIME", "TIMESTAMP"},        {"JSON", "STRING"},
    {"LONG", "BIGINT"}, {"TEXT", "STRING"},  {"TIMESTAMPTZ", "TIMESTAMP_LTZ"}, {"UUID", "STRING"},
};

static bool unknown_type(Parser *parser, const char *name, Span span) {
    if (strcasecmp(name, "VARIANT") == 0) return syntax_refuse(parser, span, "the type VARIANT");

    Suggestion nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        suggestion_offer(&nearest, type_names[i].name);
    for (size_t i = 0; i < COUNT_OF(foreign_names); i++)
        if (strcasecmp(name, foreign_names[i][0]) == 0) nearest.best = foreign_names[i][1];

    error_fill(parser->err, ERR_SQL, "there is no type %s", name);
    if (nearest.best) error_fill_hint(parser->err, "Did you mean %s?", nearest.best);
    return error_at(parser->err, span);
}

// Leaves `value` as it is if `text` is NULL.
static bool read_parameter(const char *text, const char *what, int32_t min, int32_t max,
                           int32_t *value, Error *err) {
    if (!text) return true;
    int64_t number;
    if (!int64_parse(bytes_of(text), &number) || number < min || number > max)
        return error_set(err, ERR_SQL, "the %s must be from %d to %d", what, min, max);
    *value = (int32_t)number;
    return true;
}

static bool read_parameters(const TypeName *name, TypeParameters given, Type *type, Error *err) {
    if (given.second && name->parameters != PARAMETERS_DECIMAL)
        return error_set(err, ERR_SQL, "%s does not take two numbers", name->name);

    switch (name->parameters) {
    case PARAMETERS_NONE:
        return !given.first || error_set(err, ERR_SQL, "%s takes no length", name->name);
    case PARAMETERS_DECIMAL:
        return read_parameter(given.first, "precision", 1, DECIMAL_PRECISION_MAX, &type->precision,
                              err) &&
               read_parameter(given.second, "scale", 0, type->precision, &type->scale, err);
    case PARAMETERS_FRACTION:
        if (type->kind == TYPE_TIME) type->precision = 0;
        return read_parameter(given.first, "precision", 0, 9, &type->precision, err);
    case PARAMETERS_FIXED:
        type->fixed = true;
        type->length = 1;
        return read_parameter(given.first, "length", 1, VALUE_BYTES_MAX, &type->length, err);
    case PARAMETERS_VARYING:
        if (!read_parameter(given.first, "length", 1, INT32_MAX, &type->length, err)) return false;
        if (type->length == INT32_MAX) type->length = 0; // Flink's spelling of STRING and BYTES.
        return true;
    }
    UNREACHABLE();
}

bool syntax_simple_type(Parser *parser, const char *name, TypeParameters parameters, Span span,
                        SyntaxType *out) {
    for (size_t i = 0; i < COUNT_OF(type_names); i++) {
        if (strcasecmp(name, type_names[i].name) != 0) continue;
        Type type = *type_of(type_names[i].kind);
        if (!read_parameters(&type_names[i], parameters, &type, parser->err))
            return error_at(parser->err, span);
        *out = (SyntaxType){type_new(parser->arena, type)};
        return true;
    }
    return unknown_type(parser, name, span);
}

bool syntax_wrong_container(Parser *parser, const char *name, Span span) {
    error_fill(parser->err, ERR_SQL, "there is no type %s<...>", name);
    error_fill_hint(parser->err, "Write ROW<name type, ...>, ARRAY<type> or MAP<type, type>.");
    return error_at(parser->err, span);
}

bool syntax_zoned_type(Parser *parser, bool local, Span span, SyntaxType *type) {
    TypeKind kind = type->type->kind;
    if (kind != TYPE_TIMESTAMP && (local || kind != TYPE_TIME)) {
        error_fill(parser->err, ERR_SQL, "%s has no time zone",
                   type_sql(type->type, parser->arena));
        return error_at(parser->err, span);
    }
    if (local) type->type = type_temporal(TYPE_TIMESTAMP_LTZ, type->type->precision);
    return true;
}

SyntaxType syntax_interval_type(const char *unit) {
    bool months = strcasecmp(unit, "YEAR") == 0 || strcasecmp(unit, "MONTH") == 0;
    return (SyntaxType){type_of(months ? TYPE_INTERVAL_MONTHS : TYPE_INTERVAL_MICROS)};
}

void syntax_add_field(Parser *parser, SyntaxFields *fields, const char *name, SyntaxType type,
                      const char *comment) {
    ARENA_PUSH(parser->arena, &fields->list,
               (Field){name, type.type, type.required, .comment = comment});
    fields->depth = MAX(fields->depth, type.depth);
}

static bool nest(Parser *parser, TypeKind kind, const SyntaxFields *fields, Span span,
                 SyntaxType *out) {
    if (fields->depth >= NESTING_DEPTH_MAX) {
        error_fill(parser->err, ERR_SQL, "the type nests more than %d levels deep",
                   NESTING_DEPTH_MAX);
        return error_at(parser->err, span);
    }
    Type type = {.kind = kind, .fields = fields->list.items, .field_count = fields->list.count};
    *out = (SyntaxType){type_new(parser->arena, type), .depth = fields->depth + 1};
    return true;
}

bool syntax_row_type(Parser *parser, const SyntaxFields *fields, Span span, SyntaxType *out) {
    KeyTable names = {0};
    const char *repeated = NULL;
    for (size_t i = 0; i < fields->list.count && !repeated; i++) {
        const char *name = fields->list.items[i].name;
        if (key_table_add(&names, bytes_of(name)) != i) repeated = name;
    }
    key_table_deinit(&names);

    if (repeated) {
        error_fill(parser->err, ERR_SQL, "the ROW has two fields named \"%s\"", repeated);
        return error_at(parser->err, span);
    }
    return nest(parser, TYPE_ROW, fields, span, out);
}

bool syntax_array_type(Parser *parser, SyntaxType element, Span span, SyntaxType *out) {
    SyntaxFields fields = {0};
    syntax_add_field(parser, &fields, "element", element, NULL);
    return nest(parser, TYPE_ARRAY, &fields, span, out);
}

bool syntax_map_type(Parser *parser, SyntaxType key, SyntaxType value, Span span, SyntaxType *out) {
    SyntaxFields fields = {0};
    syntax_add_field(parser, &fields, "key", key, NULL);
    syntax_add_field(parser, &fields, "value", value, NULL);
    return nest(parser, TYPE_MAP, &fields, span, out);
}

bool syntax_multiset_type(Parser *parser, SyntaxType element, Span span, SyntaxType *out) {
    return syntax_map_type(parser, element, (SyntaxType){type_of(TYPE_INT)}, span, out);
}

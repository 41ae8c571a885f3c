#include "format/json_infer.h"

#include "base/limits.h"
#include "base/number.h"
#include "base/text.h"
#include "format/json_number.h"
#include "format/json_shape.h"
#include "format/time_parse.h"

#include <float.h>
#include <math.h>

enum { FIRST_BROKEN_BYTES_MAX = 4096 };

struct JsonInference {
    ShapeTree tree;
    JsonScanner scanner;
    Arena scratch; // Lasts for one record.
    size_t record_count, broken_count;
    Buffer first_broken, first_problem;
};

JsonInference *json_inference_create(void) {
    JsonInference *inference = NEW(JsonInference);
    inference->scanner = json_scanner();
    return inference;
}

void json_inference_destroy(JsonInference *inference) {
    if (!inference) return;
    shape_tree_deinit(&inference->tree);
    arena_deinit(&inference->scratch);
    buffer_deinit(&inference->first_broken);
    buffer_deinit(&inference->first_problem);
    free(inference);
}

size_t json_inference_record_count(const JsonInference *inference) {
    return inference->record_count;
}

// The observe functions walk a record that is known to be well formed.
static const char *observe(JsonInference *inference, Shape *shape, const char *at);

static Seen classify_text(Bytes text) {
    int32_t days;
    ParsedTime time;
    if (record_date_parse(text, STANDARD_ANY, &days)) return SEEN_DATE;
    if (record_date_is_ambiguous(text)) return SEEN_AMBIGUOUS_DATE;
    if (!record_timestamp_parse(text, STANDARD_ANY, &time) || time.has_nanos) return SEEN_TEXT;
    return time.zone_length ? SEEN_INSTANT : SEEN_TIMESTAMP;
}

static const char *observe_string(JsonInference *inference, Shape *shape, const char *at) {
    JsonString string;
    at = json_scan_string(&inference->scanner, at, &string);
    if (!(shape->seen & SEEN_TEXT))
        shape->seen |= classify_text(json_string_text(string, &inference->scratch));
    return at;
}

static bool is_past_double(Bytes text, const JsonNumber *number) {
    double value;
    if (!double_parse(text, &value) || json_number_out_of_range(text, value)) return true;
    // From here on a double skips integers, so the next one written out in full might not fit.
    if (!number->has_exponent && fabs(value) > 0x1p53) return true;
    return json_number_lost_digits(number, value, DBL_DECIMAL_DIG);
}

static const char *observe_number(JsonInference *inference, Shape *shape, const char *at) {
    JsonNumber number;
    const char *end = json_scan_number(&inference->scanner, at, &number);
    bool is_integer = number.fraction.length == 0 && !number.has_exponent;
    shape->seen |= is_integer ? SEEN_INTEGER : SEEN_FRACTION;
    shape->whole_digits = MAX(shape->whole_digits, number.whole.length);
    shape->scale_digits = MAX(shape->scale_digits, number.fraction.length);
    if (!number.has_exponent && number.whole.length + number.fraction.length <= DBL_DIG) return end;

    Bytes text = {at, (size_t)(end - at)};
    int64_t integer;
    if (number.has_exponent) shape->seen |= SEEN_EXPONENT;
    if (is_integer && !int64_parse(text, &integer)) shape->seen |= SEEN_PAST_BIGINT;
    if (!(shape->seen & SEEN_PAST_DOUBLE) && is_past_double(text, &number))
        shape->seen |= SEEN_PAST_DOUBLE;
    return end;
}

static const char *observe_object(JsonInference *inference, Shape *object, const char *at) {
    object->seen |= SEEN_OBJECT;
    object->object_count++;
    Shape *member = NULL;
    JsonString key;
    while (json_next_member(&inference->scanner, &at, !member, &key) == JSON_ITEM) {
        Bytes name = json_string_text(key, &inference->scratch);
        member = member ? member->next : object->first_member; // Keys mostly keep their order.
        if (!member || !bytes_equal(member->name, name))
            member = shape_member(&inference->tree, object, name);
        member->appearances++;
        at = observe(inference, member, at);
    }
    return at;
}

static const char *observe(JsonInference *inference, Shape *shape, const char *at) {
    switch (*at) {
    case '"': return observe_string(inference, shape, at);
    case '{': return observe_object(inference, shape, at);
    case '[':
        shape->seen |= SEEN_ARRAY;
        for (bool first = true; json_next_element(&inference->scanner, &at, first) == JSON_ITEM;
             first = false)
            at = observe(inference, shape_element(&inference->tree, shape), at);
        return at;
    case 'n': return at + strlen("null");
    case 't': shape->seen |= SEEN_BOOLEAN; return at + strlen("true");
    case 'f': shape->seen |= SEEN_BOOLEAN; return at + strlen("false");
    default: return observe_number(inference, shape, at);
    }
}

static const char *check_object(JsonScanner *scanner, const char *at) {
    return *at == '{' ? json_skip_value(scanner, at, 0)
                      : json_fail(scanner, at, "expected an object");
}

// An object, or an array of them.
static bool is_well_formed(JsonScanner *scanner, const char *at) {
    if (*at != '[') return (at = check_object(scanner, at)) && json_finish(scanner, at);
    for (bool first = true; at; first = false) {
        JsonNext next = json_next_element(scanner, &at, first);
        if (next != JSON_ITEM) return next == JSON_CLOSED && json_finish(scanner, at);
        at = check_object(scanner, at);
    }
    return false;
}

static void note_broken(JsonInference *inference, const char *at) {
    if (inference->broken_count++ > 0) return;
    size_t length = (size_t)(inference->scanner.end - at);
    while (length > 0 && json_is_space(at[length - 1]))
        length--;
    buffer_append(&inference->first_broken, at, MIN(length, FIRST_BROKEN_BYTES_MAX));
    json_append_problem(&inference->first_problem, &inference->scanner);
}

static void add_record(JsonInference *inference, Bytes record) {
    JsonScanner *scanner = &inference->scanner;
    const char *at = json_begin(scanner, record);
    if (at == scanner->end) return;
    inference->record_count++;

    // Checking first keeps the sound half of a broken record from shaping the schema.
    if (!is_well_formed(scanner, at)) {
        note_broken(inference, at);
    } else if (*at == '{') {
        observe_object(inference, &inference->tree.root, at);
    } else {
        for (bool first = true; json_next_element(scanner, &at, first) == JSON_ITEM; first = false)
            at = observe_object(inference, &inference->tree.root, at);
    }
    arena_reset(&inference->scratch);
}

void json_inference_add(JsonInference *inference, const Bytes *records, size_t count) {
    for (size_t i = 0; i < count && inference->tree.root.member_count <= COLUMNS_MAX; i++)
        add_record(inference, records[i]);
}

static bool has_byte(Bytes text, char byte) {
    return memchr(text.data, byte, text.length) != NULL;
}

static bool is_spread_over_lines(Bytes line) {
    return strchr("{[", line.data[0]) && strchr("{[,", line.data[line.length - 1]) &&
           !has_byte(line, '\0');
}

static bool is_wide_text(Bytes line) {
    static const char *const starts[] = {"\xFF\xFE", "\xFE\xFF", "{\0", "\0{", "[\0", "\0["};
    for (size_t i = 0; i < COUNT_OF(starts) && line.length >= 2; i++)
        if (memcmp(line.data, starts[i], 2) == 0) return true;
    return false;
}

static bool report_not_json_lines(JsonInference *inference, Error *err) {
    Bytes line = buffer_bytes(&inference->first_broken);
    bool is_bracketed = line.data[0] == '{' || line.data[0] == '[';
    if (is_wide_text(line)) {
        error_set(err, ERR_INPUT, "the input is UTF-16 or UTF-32 text, but JSON Lines is UTF-8");
        return error_hint(err, "Convert it first, as in: iconv -f UTF-16 -t UTF-8");
    }
    if (is_spread_over_lines(line)) {
        error_set(err, ERR_INPUT, "the input is a JSON %s spread over many lines, not JSON Lines",
                  line.data[0] == '[' ? "array" : "object");
        return error_hint(err, "Put each record on one line, as in: jq -c '%s'",
                          line.data[0] == '[' ? ".[]" : ".");
    }

    if (is_bracketed && memmem(line.data, line.length, "}\r{", 3)) {
        error_set(err, ERR_INPUT, "the input's lines end in CR alone, but JSON Lines needs LF");
        return error_hint(err, "Convert it first, as in: tr '\\r' '\\n'");
    }

    if (!is_bracketed && (has_byte(line, '\0') || !utf8_is_valid(utf8_prefix(line, 64)))) {
        error_set(err, ERR_INPUT, "the input is binary data, not JSON Lines");
    } else if (!is_bracketed &&
               (has_byte(line, ',') || has_byte(line, ';') || has_byte(line, '\t'))) {
        error_set(err, ERR_INPUT, "the input looks like CSV, not JSON Lines");
        return error_hint(err, "Declare the columns in a table with 'format' = 'csv', and INSERT "
                               "from that with calve run.");
    } else {
        error_set(err, ERR_INPUT, "the input is not JSON Lines: no record is a valid JSON object");
    }
    error_detail(err, "The first record: %s", buffer_text(&inference->first_problem));
    return error_hint(err, "Each line or message must hold one JSON object, in UTF-8.");
}

static bool check_sample(JsonInference *inference, Error *err) {
    if (inference->record_count == 0)
        return error_set(err, ERR_INPUT, "the input has no records to infer a schema from");

    // A few lines of an indented document may happen to be whole objects.
    size_t key_count = inference->tree.root.member_count;
    bool is_mostly_broken = inference->broken_count > inference->record_count / 2;
    if (is_mostly_broken &&
        (key_count == 0 || is_spread_over_lines(buffer_bytes(&inference->first_broken))))
        return report_not_json_lines(inference, err);
    if (key_count == 0)
        return error_set(err, ERR_INPUT, "the records have no keys to infer a schema from");

    for (const Shape *member = inference->tree.root.first_member; member; member = member->next) {
        if (member->name.length > 0 && !has_byte(member->name, '\0')) continue;
        error_set(err, ERR_INPUT, "a record has %s, which cannot name a column",
                  member->name.length ? "a key with \\u0000 in it" : "the empty key \"\"");
        return error_hint(err, "Rename that key, or declare the other columns in a script.");
    }
    return true;
}

const Type *json_inference_schema(JsonInference *inference, Arena *arena, Error *err) {
    if (!check_sample(inference, err)) return NULL;
    const Type *schema = shape_type(&inference->tree, &inference->tree.root, arena);
    if (type_count_fields(schema) <= COLUMNS_MAX) return schema;

    error_set(err, ERR_INPUT, "the records have more keys than the limit of %s columns",
              count_text(COLUMNS_MAX).text);
    error_hint(err, "If the keys are data, such as ids, put them in an object under one key.");
    return NULL;
}

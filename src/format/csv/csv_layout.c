// csv_layout.c: learns from the head of a file how it was saved: whether it has a header, what
// stands above that, and which delimiter it uses. Only what can mean one thing is taken.
#include "base/text.h"
#include "format/csv/csv.h"

#include <ctype.h>

enum { TITLE_LINES_MAX = 20, EXTRA_FIELDS_MAX = 4096 };

static const char byte_order_mark[] = "\xEF\xBB\xBF";
static const char *const usual_delimiters[] = {",", ";", "\t", "|"};

typedef struct Inspection {
    const CsvFormat *format;
    CsvLayout *layout;
    Arena arena;
    CsvField *fields; // Of the line at hand.
    uint32_t field_count, capacity;
} Inspection;

static bool is_gap(char character) {
    return character == ' ' || character == '_' || character == '-' || character == '\t';
}

// In any case, and with any gaps between words.
static bool is_name(Bytes text, const char *name) {
    for (const char *at = text.data, *end = at + text.length;; at++, name++) {
        while (at < end && is_gap(*at))
            at++;
        while (is_gap(*name))
            name++;
        if (at == end || !*name) return at == end && !*name;
        if (tolower((unsigned char)*at) != tolower((unsigned char)*name)) return false;
    }
}

static bool split(Inspection *inspection, const CsvDialect *dialect, Bytes line) {
    return !csv_split(dialect, line, inspection->fields, inspection->capacity,
                      &inspection->field_count, &inspection->arena) &&
           inspection->field_count <= inspection->capacity;
}

// The exact spelling wins. Most headers are in the table's order, so the search starts there.
static uint32_t find_field(const Inspection *inspection, const char *name, size_t column) {
    uint32_t found = CSV_ABSENT;
    for (uint32_t i = 0; i < inspection->field_count; i++) {
        uint32_t field = (uint32_t)((column + i) % inspection->field_count);
        Bytes text = inspection->fields[field].text;
        if (bytes_equal(text, bytes_of(name))) return field;
        if (found == CSV_ABSENT && is_name(text, name)) found = field;
    }
    return found;
}

static bool must_be_stored(const CsvFormat *format, size_t column) {
    return !format->in_path || !format->in_path[column];
}

// It is one if it names more than half of the columns.
static bool is_header(Inspection *inspection, const CsvDialect *dialect, Bytes line) {
    const CsvFormat *format = inspection->format;
    const Type *schema = format->base.schema;
    if (!split(inspection, dialect, line)) return false;
    size_t unnamed = 0;
    for (size_t i = 0; i < schema->field_count && 2 * unnamed < format->stored_count; i++) {
        inspection->layout->fields[i] = find_field(inspection, schema->fields[i].name, i);
        unnamed += inspection->layout->fields[i] == CSV_ABSENT && must_be_stored(format, i);
    }
    return 2 * unnamed < format->stored_count;
}

static bool has_spaces_after_delimiters(const Inspection *inspection) {
    for (uint32_t i = 1; i < inspection->field_count; i++)
        if (inspection->fields[i].text.length == 0 || inspection->fields[i].text.data[0] != ' ')
            return false;
    return inspection->field_count > 1;
}

// Columns that the header does not name go by position, as in Flink, if the rest stand in theirs.
static bool adopt_header(Inspection *inspection, Error *err) {
    const CsvFormat *format = inspection->format;
    const Type *schema = format->base.schema;
    CsvLayout *layout = inspection->layout;
    layout->field_count = inspection->field_count;
    layout->dialect.skips_spaces |= has_spaces_after_delimiters(inspection);

    bool has_all = layout->field_count == schema->field_count;
    bool in_place = has_all || layout->field_count == format->stored_count;
    const char *unnamed = NULL;
    for (uint32_t i = 0, place = 0; i < schema->field_count; i++) {
        if (!has_all && !must_be_stored(format, i)) continue;
        in_place &= layout->fields[i] == place || layout->fields[i] == CSV_ABSENT;
        if (layout->fields[i] == CSV_ABSENT && must_be_stored(format, i)) {
            unnamed = unnamed ? unnamed : schema->fields[i].name;
            layout->fields[i] = place;
        }
        place++;
    }
    if (!unnamed || in_place) return true;
    error_set(err, ERR_INPUT, "the header has no column \"%s\"", unnamed);
    return error_hint(err, "Name the table's columns as the header does.");
}

// The table's own comes first.
static size_t list_dialects(const CsvFormat *format, CsvDialect *dialects) {
    size_t count = 0;
    dialects[count++] = format->dialect;
    for (size_t i = 1; !format->delimiter_is_given && i < COUNT_OF(usual_delimiters); i++) {
        dialects[count] = format->dialect;
        dialects[count++].delimiter = bytes_of(usual_delimiters[i]);
    }
    return count;
}

static bool is_whole_record(Inspection *inspection, const CsvDialect *dialect, Bytes line) {
    const CsvFormat *format = inspection->format;
    if (!split(inspection, dialect, line) ||
        (inspection->field_count != format->stored_count &&
         inspection->field_count != format->base.schema->field_count))
        return false;
    // A spreadsheet pads a title with empty cells.
    for (uint32_t i = 1; i < inspection->field_count; i++)
        if (inspection->fields[i].text.length > 0) return true;
    return inspection->field_count == 1;
}

static bool has_bare_comma(const Inspection *inspection) {
    for (uint32_t i = 0; i < inspection->field_count; i++) {
        CsvField field = inspection->fields[i];
        if (!field.is_quoted && memchr(field.text.data, ',', field.text.length)) return true;
    }
    return false;
}

// Looks for a header down to the first line that could be a record.
static bool inspect(Inspection *inspection, Bytes head, Error *err) {
    const CsvFormat *format = inspection->format;
    CsvLayout *layout = inspection->layout;
    CsvDialect dialects[COUNT_OF(usual_delimiters)];
    size_t dialect_count = list_dialects(format, dialects), at = layout->base.preamble_bytes;

    for (int number = 0; at < head.length && number <= TITLE_LINES_MAX; number++) {
        const char *line_break = memchr(head.data + at, '\n', head.length - at);
        size_t next = line_break ? (size_t)(line_break - head.data) + 1 : head.length;
        Bytes line = {head.data + at, next - at - (line_break != NULL)};
        at = next;
        if (number == 0 && format->ignore_first_line) layout->base.preamble_bytes = next;
        if (line.length == 0 || csv_is_comment(&format->dialect, line)) continue;

        for (size_t i = 0; i < dialect_count; i++) {
            if (!is_header(inspection, &dialects[i], line)) continue;
            layout->dialect = dialects[i];
            layout->base.preamble_bytes = next;
            return adopt_header(inspection, err);
        }
        for (size_t i = 0; i < dialect_count; i++) {
            if (!is_whole_record(inspection, &dialects[i], line)) continue;
            if (i > 0 && !has_bare_comma(inspection)) layout->dialect = dialects[i];
            if (next > layout->base.preamble_bytes) return true;
        }
    }
    return true;
}

// All of such a file is one line, which could pass for a header with many fields.
static bool check_line_ends(const CsvDialect *dialect, Bytes head, Error *err) {
    bool is_quoted = false;
    for (size_t i = 0; i + 1 < head.length && head.data[i] != '\n'; i++) {
        is_quoted ^= (unsigned char)head.data[i] == dialect->quote;
        if (is_quoted || head.data[i] != '\r' || strchr("\r\n", head.data[i + 1])) continue;
        error_set(err, ERR_INPUT, "its lines end with a carriage return alone");
        return error_hint(err, "Save it with line feeds, or convert it with tr '\\r' '\\n'.");
    }
    return true;
}

FileLayout *csv_inspect(const Format *base, Bytes head, Error *err) {
    const CsvFormat *format = (const CsvFormat *)base;
    size_t column_count = base->schema->field_count, mark_bytes = strlen(byte_order_mark);
    CsvLayout *layout = memory_zeroed(1, sizeof *layout + column_count * sizeof(uint32_t));
    layout->dialect = format->dialect;
    if (head.length >= mark_bytes && memcmp(head.data, byte_order_mark, mark_bytes) == 0)
        layout->base.preamble_bytes = mark_bytes;

    Inspection inspection = {format, layout, .capacity = (uint32_t)column_count + EXTRA_FIELDS_MAX};
    inspection.fields = arena_allocate(&inspection.arena, inspection.capacity * sizeof(CsvField));
    bool ok = check_line_ends(&format->dialect, head, err) && inspect(&inspection, head, err);
    arena_deinit(&inspection.arena);
    if (ok) return &layout->base;
    free(layout);
    return NULL;
}

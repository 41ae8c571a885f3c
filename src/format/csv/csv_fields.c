// csv_fields.c: finds the ends of records and of their fields. A quote means something only at the
// start of a field.
#include "format/csv/csv.h"

static inline bool is_at(const char *at, const char *end, int character) {
    return at < end && (unsigned char)*at == character;
}

static inline bool is_delimiter(const CsvDialect *dialect, const char *at, const char *end) {
    Bytes delimiter = dialect->delimiter;
    return *at == delimiter.data[0] &&
           (delimiter.length == 1 || ((size_t)(end - at) >= delimiter.length &&
                                      memcmp(at, delimiter.data, delimiter.length) == 0));
}

static inline const char *skip_spaces(const char *at, const char *end) {
    while (is_at(at, end, ' '))
        at++;
    return at;
}

// From just after the opening quote to the closing one, or NULL.
static const char *find_closing_quote(const CsvDialect *dialect, const char *at, const char *end,
                                      bool *is_escaped) {
    for (; at < end; at++) {
        bool is_quote = (unsigned char)*at == dialect->quote;
        if (is_quote && !is_at(at + 1, end, dialect->quote)) return at;
        if (!is_quote && (unsigned char)*at != dialect->escape) continue;
        *is_escaped = true;
        if (++at == end) break;
    }
    return NULL;
}

// To the next delimiter, or the next `stop`, that is not escaped.
static inline const char *find_field_end(const CsvDialect *dialect, const char *at, const char *end,
                                         int stop, bool *is_escaped) {
    for (; at < end && (unsigned char)*at != stop && !is_delimiter(dialect, at, end); at++) {
        if ((unsigned char)*at != dialect->escape || at + 1 == end) continue;
        *is_escaped = true;
        at++;
    }
    return at;
}

static char escaped_character(char letter) {
    static const char letters[] = "nrt0", meanings[] = "\n\r\t";
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? meanings[found - letters] : letter;
}

static Bytes unescape(const CsvDialect *dialect, CsvField field, Arena *arena) {
    char *text = arena_allocate(arena, field.text.length + 1), *out = text;
    const char *end = field.text.data + field.text.length;
    for (const char *at = field.text.data; at < end; at++) {
        bool is_doubled = field.is_quoted && (unsigned char)*at == dialect->quote;
        bool is_escape = !is_doubled && (unsigned char)*at == dialect->escape && at + 1 < end;
        at += is_doubled || is_escape;
        *out++ = is_escape ? escaped_character(*at) : *at;
    }
    *out = '\0';
    return (Bytes){text, (size_t)(out - text)};
}

const char *csv_split(const CsvDialect *dialect, Bytes record, CsvField *fields, uint32_t capacity,
                      uint32_t *count, Arena *arena) {
    const char *at = record.data, *end = at + record.length;
    end -= record.length > 0 && end[-1] == '\r';
    for (*count = 0;; at += dialect->delimiter.length) {
        if (dialect->skips_spaces) at = skip_spaces(at, end);
        bool is_quoted = is_at(at, end, dialect->quote), is_escaped = false;
        const char *start = at + is_quoted;
        const char *stop = is_quoted
                               ? find_closing_quote(dialect, start, end, &is_escaped)
                               : find_field_end(dialect, at, end, CSV_NO_CHARACTER, &is_escaped);
        if (!stop) return "a quote is never closed";
        at = stop + is_quoted;
        if (is_quoted && at < end && !is_delimiter(dialect, at, end)) at = skip_spaces(at, end);
        if (at < end && !is_delimiter(dialect, at, end)) return "text follows a closing quote";

        CsvField field = {{start, (size_t)(stop - start)}, is_quoted};
        if (is_escaped) field.text = unescape(dialect, field, arena);
        if (*count < capacity) fields[*count] = field;
        ++*count;
        if (at == end) return NULL;
    }
}

bool csv_is_comment(const CsvDialect *dialect, Bytes record) {
    const char *end = record.data + record.length;
    return dialect->allows_comments && is_at(skip_spaces(record.data, end), end, '#');
}

size_t csv_measure_record(const FileLayout *layout, Bytes text) {
    const CsvDialect *dialect = &((const CsvLayout *)layout)->dialect;
    const char *at = text.data, *end = at + text.length;
    const char *line_break = memchr(at, '\n', text.length);
    size_t line_bytes = line_break ? (size_t)(line_break - at) : text.length;
    bool is_plain = dialect->escape == CSV_NO_CHARACTER &&
                    (dialect->quote == CSV_NO_CHARACTER || !memchr(at, dialect->quote, line_bytes));
    if (is_plain || csv_is_comment(dialect, text)) return line_bytes;

    for (bool unused;; at += dialect->delimiter.length) {
        if (dialect->skips_spaces) at = skip_spaces(at, end);
        if (is_at(at, end, dialect->quote)) at = find_closing_quote(dialect, at + 1, end, &unused);
        if (!at) return RECORD_OPEN;
        at = find_field_end(dialect, at, end, '\n', &unused);
        if (at == end) return end[-1] == '\n' ? RECORD_OPEN : text.length;
        if (*at == '\n') return (size_t)(at - text.data);
    }
}

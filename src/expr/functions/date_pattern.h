// date_pattern.h: Java's patterns for dates and times, such as "yyyy-MM-dd HH:mm:ss", in English.
// `date_pattern` in pattern.h compiles them.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

// Flink reads the patterns of its older functions with SimpleDateFormat, and the others with
// DateTimeFormatter. A function's variant says which.
enum { STRICT_PATTERN, LENIENT_PATTERN };

typedef struct PatternField {
    char letter; // Or 0 for text, or a bracket of an optional section.
    int width;   // How often the letter stands.
    Bytes text;
} PatternField;

typedef struct DatePattern {
    LIST(PatternField) fields;
    bool lenient;       // Numbers may have any width, and text may follow the last field.
    int32_t first_year; // Of the hundred years that two digits name.
} DatePattern;

extern const char *const month_names[12], *const weekday_names[7]; // From January and Monday.

bool pattern_field_is_number(const PatternField *field);

// Wall times in one such unit have the same text. 0 if no two need have.
int64_t date_pattern_unit_us(const DatePattern *pattern);
void date_pattern_format(const DatePattern *pattern, int64_t wall_us, int64_t offset_us,
                         Buffer *out);

typedef struct ParsedTime {
    int64_t wall_us;
    int64_t offset_us;
    bool has_offset;
} ParsedTime;

// What the pattern leaves out is taken from 1970-01-01 00:00:00.
bool date_pattern_parse(const DatePattern *pattern, Bytes text, ParsedTime *time);

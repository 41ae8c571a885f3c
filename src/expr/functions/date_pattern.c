#include "expr/functions/date_pattern.h"

#include "base/clock.h"
#include "base/number.h"
#include "expr/pattern.h"
#include "expr/scan.h"
#include "expr/temporal.h"

const char *const month_names[] = {"January",   "February", "March",    "April",
                                   "May",       "June",     "July",     "August",
                                   "September", "October",  "November", "December"};
const char *const weekday_names[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                     "Friday", "Saturday", "Sunday"};

enum { FIELD_WIDTH_MAX = 9, SECTION_DEPTH_MAX = 16 };

bool pattern_field_is_number(const PatternField *field) {
    if (field->letter == 'M') return field->width <= 2;
    return field->letter && strchr("yYQwdDuHkKhmsS", field->letter);
}

static void add_text(DatePattern *pattern, Bytes text, Arena *arena) {
    ARENA_PUSH(arena, &pattern->fields, (PatternField){.text = text});
}

// `rest` starts after a quote. Two quotes stand for one, inside quoted text too.
static bool add_quoted(DatePattern *pattern, Bytes *rest, Arena *arena) {
    if (scan_byte(rest, '\'')) {
        add_text(pattern, bytes_of("'"), arena);
        return true;
    }
    for (bool more = true; more;) {
        Bytes text;
        if (!scan_until(rest, bytes_of("'"), &text)) return false;
        more = scan_byte(rest, '\'');
        add_text(pattern, (Bytes){text.data, text.length + more}, arena);
    }
    return true;
}

static bool add_letters(DatePattern *pattern, Bytes *rest, Arena *arena) {
    PatternField field = {rest->data[0]};
    while (scan_byte(rest, field.letter))
        field.width++;
    if (field.letter == 'L') field.letter = 'M';
    if (field.letter == 'u' && !pattern->lenient) field.letter = 'y';
    ARENA_PUSH(arena, &pattern->fields, field);
    return strchr("yYQMwdDEuaHkKhmsSXxZ", field.letter) && field.width <= FIELD_WIDTH_MAX &&
           (field.letter != 'Q' || field.width <= 2);
}

static void *date_pattern_compile(Bytes text, const Expr *call, Arena *arena, Error *err) {
    DatePattern *pattern = ARENA_NEW(arena, DatePattern);
    pattern->lenient = call->function->variant == LENIENT_PATTERN;
    pattern->first_year =
        pattern->lenient ? calendar_from_days(clock_wall_us() / MICROS_PER_DAY).year - 80 : 2000;

    int depth = 0;
    for (Bytes rest = text; rest.length;) {
        Bytes start = rest;
        char byte = rest.data[0];
        bool ok = true;
        if (scan_byte(&rest, '\'')) {
            ok = add_quoted(pattern, &rest, arena);
        } else if (is_letter(byte)) {
            ok = add_letters(pattern, &rest, arena);
        } else if (!pattern->lenient && (scan_byte(&rest, '[') || scan_byte(&rest, ']'))) {
            depth += byte == '[' ? 1 : -1;
            ok = depth >= 0 && depth <= SECTION_DEPTH_MAX;
            ARENA_PUSH(arena, &pattern->fields, (PatternField){byte});
        } else {
            add_text(pattern, utf8_prefix(rest, 1), arena);
            rest = bytes_from(rest, utf8_prefix(rest, 1).length);
        }
        if (ok) continue;

        start.length -= rest.length;
        error_set(err, ERR_SQL, "the date pattern '%.*s' cannot have %.*s", QUOTED_ARGS(text),
                  QUOTED_ARGS(start));
        error_hint(err, "Patterns are Java's, as in 'yyyy-MM-dd''T''HH:mm:ss.SSS', with plain "
                        "letters in quotes.");
        return NULL;
    }
    return pattern;
}

const PatternType date_pattern = {date_pattern_compile};

static void append_number(Buffer *out, int64_t value, int width) {
    if (value < 0) buffer_append_byte(out, '-');
    uint32_t rest = (uint32_t)(value < 0 ? -value : value);
    int digits = 1;
    for (uint32_t higher = rest / 10; higher; higher /= 10)
        digits++;
    digits = MAX(digits, width);
    char *room = buffer_reserve(out, (size_t)digits);
    for (int i = digits - 1; i >= 0; i--, rest /= 10)
        room[i] = (char)('0' + rest % 10);
    out->length += (size_t)digits;
}

static void append_name(Buffer *out, const char *name, int width) {
    buffer_append(out, name, width < 4 ? 3 : strlen(name));
}

static void append_offset(Buffer *out, const PatternField *field, int64_t offset_us) {
    int64_t minutes = offset_us / MICROS_PER_MINUTE;
    bool like_iso = field->letter != 'Z' || field->width == 5;
    if (minutes == 0 && like_iso && field->letter != 'x') {
        buffer_append_byte(out, 'Z');
        return;
    }
    buffer_append_byte(out, minutes < 0 ? '-' : '+');
    minutes = minutes < 0 ? -minutes : minutes;
    append_number(out, minutes / 60, 2);
    if (like_iso && field->width == 1 && minutes % 60 == 0) return;
    if (like_iso && field->width >= 3 && field->width != 4) buffer_append_byte(out, ':');
    append_number(out, minutes % 60, 2);
}

static int64_t field_number(const PatternField *field, int64_t days, CivilDate date,
                            int64_t of_day_us) {
    int64_t hour = of_day_us / MICROS_PER_HOUR;
    switch (field->letter) {
    case 'y': return field->width == 2 ? floor_modulo(date.year, 100) : date.year;
    // Weeks as in the United States: from Sunday, and the first holds the 1st of January.
    case 'Y': return week_of(days, 6, 6).year % (field->width == 2 ? 100 : INT32_MAX);
    case 'w': return week_of(days, 6, 6).week;
    case 'Q': return (date.month + 2) / 3;
    case 'M': return date.month;
    case 'd': return date.day;
    case 'D': return day_of_year(days);
    case 'u': return weekday_of(days) + 1;
    case 'H': return hour;
    case 'k': return hour ? hour : 24;
    case 'K': return hour % 12;
    case 'h': return hour % 12 ? hour % 12 : 12;
    case 'm': return of_day_us / MICROS_PER_MINUTE % 60;
    case 's': return of_day_us / MICROS_PER_SECOND % 60;
    default: return of_day_us % MICROS_PER_SECOND * 1000 / (int64_t)power_of_ten(9 - field->width);
    }
}

int64_t date_pattern_unit_us(const DatePattern *pattern) {
    int64_t unit_us = MICROS_PER_DAY;
    for (size_t i = 0; i < pattern->fields.count; i++) {
        char letter = pattern->fields.items[i].letter;
        if (!letter || strchr("[]yYQMwdDEu", letter)) continue;
        if (strchr("SXxZ", letter)) return 0;
        unit_us = MIN(unit_us, letter == 's' ? MICROS_PER_SECOND : MICROS_PER_MINUTE);
    }
    return unit_us;
}

void date_pattern_format(const DatePattern *pattern, int64_t wall_us, int64_t offset_us,
                         Buffer *out) {
    int64_t days = floor_divide(wall_us, MICROS_PER_DAY);
    int64_t of_day_us = floor_modulo(wall_us, MICROS_PER_DAY);
    CivilDate date = calendar_from_days(days);
    for (size_t i = 0; i < pattern->fields.count; i++) {
        const PatternField *field = &pattern->fields.items[i];
        switch (field->letter) {
        case 0: text_append(out, field->text); break;
        case '[':
        case ']': break;
        case 'E': append_name(out, weekday_names[weekday_of(days)], field->width); break;
        case 'a': buffer_append_text(out, of_day_us < 12 * MICROS_PER_HOUR ? "AM" : "PM"); break;
        case 'X':
        case 'x':
        case 'Z': append_offset(out, field, offset_us); break;
        default:
            if (field->letter == 'M' && field->width > 2) {
                append_name(out, month_names[date.month - 1], field->width);
            } else {
                append_number(out, field_number(field, days, date, of_day_us), field->width);
            }
        }
    }
}

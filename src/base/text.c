#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

enum { SUGGESTION_BYTES_MAX = 128 };

// Negative for a bad sequence.
static int32_t decode(Bytes text, size_t *at) {
    const uint8_t *bytes = (const uint8_t *)text.data + *at;
    int32_t available = (int32_t)MIN(text.length - *at, 4);
    int32_t used = 0;
    UChar32 code_point;
    U8_NEXT(bytes, used, available, code_point);
    *at += (size_t)used;
    return code_point;
}

// Most text is mostly ASCII, which is passed a block at a time.
bool utf8_is_valid(Bytes text) {
    for (size_t at = 0; at < text.length;) {
        uint64_t block[4];
        for (; at + sizeof block <= text.length; at += sizeof block) {
            memcpy(block, text.data + at, sizeof block);
            if ((block[0] | block[1] | block[2] | block[3]) & UINT64_C(0x8080808080808080)) break;
        }
        for (size_t end = MIN(at + sizeof block, text.length); at < end;) {
            if ((signed char)text.data[at] >= 0) {
                at++;
            } else if (decode(text, &at) < 0) {
                return false;
            }
        }
    }
    return true;
}

size_t utf8_length(Bytes text) {
    size_t length = 0, at = 0;
    for (uint64_t word; at + sizeof word <= text.length; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        uint64_t starts = (~word >> 7 | word >> 6) & 0x0101010101010101;
        length += starts * 0x0101010101010101 >> 56;
    }
    for (; at < text.length; at++)
        length += !utf8_is_continuation(text.data[at]);
    return length;
}

Bytes utf8_prefix(Bytes text, size_t code_points) {
    for (size_t at = 0; at < text.length; at++)
        if (!utf8_is_continuation(text.data[at]) && code_points-- == 0)
            return (Bytes){text.data, at};
    return text;
}

int32_t utf8_next(Bytes text, size_t *at) {
    int32_t code_point = decode(text, at);
    return code_point < 0 ? 0xFFFD : code_point;
}

size_t utf8_encode(int32_t code_point, char out[4]) {
    size_t length = 0;
    U8_APPEND_UNSAFE((uint8_t *)out, length, code_point);
    return length;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

void text_append_printable(Buffer *out, Bytes text) {
    for (size_t at = 0; at < text.length;) {
        size_t start = at;
        int32_t code_point = decode(text, &at);
        if (code_point == '\n') {
            buffer_append_text(out, "\\n");
        } else if (code_point == '\t') {
            buffer_append_text(out, "\\t");
        } else if (code_point < ' ' || (code_point >= 0x7F && code_point < 0xA0)) {
            for (size_t i = start; i < at; i++)
                buffer_printf(out, "\\x%02x", (unsigned char)text.data[i]);
        } else {
            buffer_append(out, text.data + start, at - start);
        }
    }
}

static size_t code_point_width(int32_t code_point) {
    if (U_GET_GC_MASK(code_point) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) return 0;
    int width = u_getIntPropertyValue(code_point, UCHAR_EAST_ASIAN_WIDTH);
    return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

size_t text_display_width(Bytes text) {
    size_t columns = 0;
    for (size_t at = 0; at < text.length;) {
        int32_t code_point = utf8_next(text, &at);
        columns += code_point < 0x80 ? 1 : code_point_width(code_point);
    }
    return columns;
}

const char *text_as_utf8(const char *text, Arena *arena) {
    if (utf8_is_valid(bytes_of(text))) return text;
    Buffer escaped = {0};
    text_append_printable(&escaped, bytes_of(text));
    text = arena_text(arena, buffer_bytes(&escaped));
    buffer_deinit(&escaped);
    return text;
}

bool text_read_file(const char *path, size_t bytes_max, Buffer *out, Error *err) {
    FILE *file = fopen(path, "re");
    if (!file) return error_system(err, errno, "cannot open \"%s\"", path);

    size_t start = out->length;
    while (!feof(file) && !ferror(file) && out->length - start <= bytes_max) {
        char *room = buffer_reserve(out, 4 * KIB);
        out->length += fread(room, 1, 4 * KIB, file);
    }
    int failure = ferror(file) ? errno : 0;
    fclose(file);

    if (failure) return error_system(err, failure, "cannot read \"%s\"", path);
    if (out->length - start > bytes_max)
        return error_set(err, ERR_INPUT, "\"%s\" is larger than the limit of %s", path,
                         size_text(bytes_max).text);
    return true;
}

// Edits between two words, ignoring case.
static size_t edit_distance(Bytes a, Bytes b) {
    size_t row[SUGGESTION_BYTES_MAX + 1];
    for (size_t j = 0; j <= b.length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a.length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b.length; j++) {
            bool same =
                tolower((unsigned char)a.data[i - 1]) == tolower((unsigned char)b.data[j - 1]);
            size_t shifted = MIN(row[j], row[j - 1]) + 1;
            size_t replaced = diagonal + !same;
            diagonal = row[j];
            row[j] = MIN(shifted, replaced);
        }
    }
    return row[b.length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    Bytes word = bytes_of(suggestion->word);
    Bytes other = bytes_of(candidate);
    if (word.length > SUGGESTION_BYTES_MAX || other.length > SUGGESTION_BYTES_MAX) return;

    size_t distance = edit_distance(word, other);
    if (distance > (MAX(word.length, other.length) + 1) / 2) return;
    if (suggestion->best && distance >= suggestion->distance) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

ShortText count_text(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    ShortText out = {0};
    char *next = out.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0) *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

ShortText size_text(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && bytes >> (10 * (unit + 1)))
        unit++;
    uint64_t scale = UINT64_C(1) << (10 * unit);
    ShortText out;
    snprintf(out.text, sizeof out.text, "%.*f %s", bytes % scale != 0,
             (double)bytes / (double)scale, units[unit]);
    return out;
}

bool text_looks_like_formula(Bytes text) {
    size_t at = 0;
    while (at < text.length && text.data[at] == ' ')
        at++;
    return at < text.length && text.data[at] && strchr("=+-@\t\r\n", text.data[at]);
}

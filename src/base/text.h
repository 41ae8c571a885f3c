// text.h: UTF-8, and small services for messages.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

static inline bool utf8_is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

bool utf8_is_valid(Bytes text);
size_t utf8_length(Bytes text);                    // In code points.
Bytes utf8_prefix(Bytes text, size_t code_points); // All of `text` if it is shorter.
int32_t utf8_next(Bytes text, size_t *at);         // Advances `at`. Bad bytes give U+FFFD.
size_t utf8_encode(int32_t code_point, char out[4]);

static inline bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);

// Appends `text` with control characters and bad bytes escaped, so that it cannot drive a terminal.
void text_append_printable(Buffer *out, Bytes text);

// Whether a spreadsheet would run it as a cell, which quotes do not prevent.
bool text_looks_like_formula(Bytes text);

size_t text_display_width(Bytes text); // The columns that printable text takes on a terminal.

// `text` itself if it is valid UTF-8, else a copy with bad bytes escaped.
const char *text_as_utf8(const char *text, Arena *arena);

// Appends a whole local file. One longer than `bytes_max` is an error.
bool text_read_file(const char *path, size_t bytes_max, Buffer *out, Error *err);

// Finds the candidate nearest to a misspelt word. Start with only `word` set and offer each
// candidate; `best` stays NULL unless one is close enough to be worth suggesting.
typedef struct Suggestion {
    const char *word, *best;
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);

// Figures as people read them, for use as `count_text(rows).text` in a call.
typedef struct ShortText {
    char text[32];
} ShortText;

ShortText count_text(uint64_t count); // "1,707"
ShortText size_text(uint64_t bytes);  // "12.5 MiB"

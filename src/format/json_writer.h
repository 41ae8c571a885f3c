// json_writer.h: values as compact JSON that the decoder reads back unchanged.
// Integers and decimals keep every digit. NaN and the infinities are strings, bytes are base64,
// times are in SQL's spelling, and an instant is in UTC with a final "Z". A MAP is an object whose
// keys are the text of its keys.
#pragma once

#include "column/batch.h"

// A value that is not nested or null, as JSON spells it but for quotes and escapes.
void record_append_scalar(Buffer *out, const Vector *vector, uint32_t row);

void json_append_string(Buffer *out, Bytes text); // In quotes. `text` is valid UTF-8.
void json_append_value(Buffer *out, const Vector *vector, uint32_t row);
// One object keyed by column name, with no line break.
void json_append_row(Buffer *out, const Batch *batch, uint32_t row);
Bytes json_row_text(const Batch *batch, uint32_t row, Arena *arena);

typedef struct JsonStyle {
    bool is_iso; // A "T" stands between a date and its time.
    bool omits_nulls;
} JsonStyle;

void json_append_styled_row(Buffer *out, const Batch *batch, uint32_t row, JsonStyle style);

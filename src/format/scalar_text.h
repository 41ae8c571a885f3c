// scalar_text.h: the text of one field of a record as a value, by rules that the formats share.
// Each reader fills `slot`, which has the width of the type.
#pragma once

#include "column/type.h"
#include "format/time_parse.h"

// How a value fits a type.
typedef enum Fit { FITS, FIT_WRONG, FIT_OUT_OF_RANGE, FIT_LOSSY } Fit;

Bytes scalar_trimmed(Bytes text);

Fit scalar_read_boolean(Bytes text, uint8_t *slot);
// With `strict`, rounding is a loss too. No digit follows the text.
Fit scalar_read_number(const Type *type, Bytes text, bool strict, void *slot);
// Cuts a TIME or a timestamp to the type's precision.
Fit scalar_cut_time(const Type *type, ParsedTime time, bool strict, int64_t *slot);

// "is not a valid ", and so on: the type is to follow.
const char *scalar_complaint(Fit fit);
// What text of FIT_WRONG lacks, to follow the type; or "". NULL if it only needs STANDARD_ANY.
const char *scalar_advice(const Type *type, Bytes text);

// values.h: values to and from PostgreSQL's text, in a session that link.h has set up.
#pragma once

#include "column/vector_builder.h"

// What the type travels as: "bigint", "text". For an ARRAY, its element's. NULL if it cannot.
const char *postgres_type_name(const Type *type);

// Appends one value. Fails, and appends a NULL, if the type cannot hold just what the text says.
bool postgres_parse(VectorBuilder *out, Bytes text);

// Makes the text of an array, one item at a time. Starts zeroed, or with only its budget set.
void postgres_array_add(Buffer *array, const Vector *column, uint32_t row);
const char *
postgres_array_finish(Buffer *array); // It is then empty, and the text lasts until used.

// PostgreSQL's strings cannot hold this character.
bool postgres_has_nul(const Vector *column, uint32_t row);

// entry.h: the rows of a lookup table as few bytes. An entry is a length, and that many bytes of
// columns, the key's first. No key's bytes are a prefix of another's.
//
// Lengths are varints, seven bits to a byte and the low ones first. So is a whole number of any
// type: 0 for NULL, or else one more than its zigzag form. A string is 0 for NULL, or one more than
// its length and then its bytes. All else is as in expr/key_code.h.
// Checkpoints hold entries too, so this is a stored format.
#pragma once

#include "column/batch.h"
#include "state/varint.h"

enum { ENTRY_HEAD_BYTES_MAX = 5 };

// Takes the columns of the first of `entries`.
static inline Bytes entry_next(Bytes *entries) {
    const char *columns = entries->data;
    uint64_t length = varint_take(&columns);
    entries->length -= (size_t)(columns + length - entries->data);
    entries->data = columns + length;
    return (Bytes){columns, length};
}

void entry_append(Buffer *entries, Bytes columns);

// The columns of each row's entry, of which the first `key_count` are the key. A row whose key has
// a NULL or a NaN can match nothing, and gets bytes whose `data` is NULL.
Bytes *entry_encode(const Vector *columns, size_t column_count, size_t key_count, uint32_t count,
                    Arena *arena);

static inline Bytes *entry_keys(const Vector *parts, size_t key_count, uint32_t count,
                                Arena *arena) {
    return entry_encode(parts, key_count, key_count, count, arena);
}

// The key at the start of an entry's columns. `row` has their types.
Bytes entry_key(const Type *row, size_t key_count, const char *columns);

// Reads one column at each cursor, and moves the cursor past it.
Vector entry_decode(const Type *type, const char **cursors, uint32_t count, Arena *arena);

// Those of `entries` that have the key. They must be next to one another.
Bytes entries_of_key(Bytes entries, Bytes key);

// packed_rows.h: rows as runs of bytes, for operators that keep rows and fetch them in any order.
// Fetching a packed row misses the cache once, where a gather misses it for every column.
//
// A row is the ends of its strings and lists, a validity bit for each field at any depth of ROWs,
// the fixed-width values, and then the strings and lists. It holds no pointer and needs no
// alignment, but PADDING_BYTES after it must be addressable. Equal rows need not pack alike: a null
// keeps whatever value its vector held.
#pragma once

#include "column/batch.h"

// Rows are unpacked in batches of about this size at most, which stay in the cache.
enum { PACKED_BATCH_BYTES = 512 << 10 };

typedef struct RowFormat {
    const Type *schema;
    const struct RowSlot *slots; // For each column.
    uint32_t end_count, validity_bytes, fixed_bytes;
    const char *null_row; // Every column is NULL.
} RowFormat;

RowFormat row_format(const Type *schema, Arena *arena);

// Adds to each of `lengths` the bytes that its row takes.
void rows_measure(const RowFormat *format, const Batch *batch, size_t *lengths);
void rows_pack(const RowFormat *format, const Batch *batch, char *const *rows);
// Both of those, into the arena.
const char *const *rows_pack_all(const RowFormat *format, const Batch *batch, Arena *arena);

// Fills the vector of each column that is wanted. If `wanted` is NULL, all are.
void rows_unpack(const RowFormat *format, const char *const *rows, uint32_t count,
                 const bool *wanted, Vector *columns, Arena *arena);

static inline uint32_t load_u32(const char *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline size_t row_bytes(const RowFormat *format, const char *row) {
    if (format->end_count == 0) return format->fixed_bytes;
    return (size_t)format->fixed_bytes + load_u32(row + (format->end_count - 1) * sizeof(uint32_t));
}

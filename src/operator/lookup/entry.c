#include "operator/lookup/entry.h"

#include "expr/key_code.h"

#include <math.h>

enum { INTEGER_BYTES_MAX = 10, DECIMAL_BYTES_MAX = 19 };

static char *wide_write(char *out, Uint128 value) {
    for (; value >> 64; value >>= 7)
        *out++ = (char)(value | 0x80);
    return varint_put(out, (uint64_t)value);
}

static inline const char *wide_read(const char *at, Uint128 *value) {
    uint64_t low = 0;
    int shift = 0;
    for (; shift < 63; shift += 7) {
        low |= (uint64_t)((uint8_t)*at & 0x7F) << shift;
        *value = low;
        if (!(*at++ & 0x80)) return at;
    }
    do {
        *value |= (Uint128)((uint8_t)*at & 0x7F) << shift;
        shift += 7;
    } while (*at++ & 0x80);
    return at;
}

void entry_append(Buffer *entries, Bytes columns) {
    char *next = buffer_reserve(entries, ENTRY_HEAD_BYTES_MAX + columns.length);
    next = mempcpy(varint_put(next, columns.length), columns.data, columns.length);
    entries->length = (size_t)(next - entries->data);
}

static bool is_number(Layout layout) {
    return layout <= LAYOUT_INT128;
}

static inline char *number_write(char *out, Int128 value) {
    Uint128 code = (((Uint128)value << 1) ^ (Uint128)(value >> 127)) + 1;
    return LIKELY(!(code >> 64)) ? varint_put(out, (uint64_t)code) : wide_write(out, code);
}

static void write_numbers(const Vector *column, uint32_t count, char **cursors) {
    Layout layout = type_layout(column->type);
    const void *values = column->values;
    for (uint32_t row = 0; row < count; row++) {
        if (vector_is_null(column, row)) {
            *cursors[row]++ = 0;
        } else if (layout == LAYOUT_INT64) {
            cursors[row] = number_write(cursors[row], ((const int64_t *)values)[row]);
        } else if (layout == LAYOUT_INT32) {
            cursors[row] = number_write(cursors[row], ((const int32_t *)values)[row]);
        } else if (layout == LAYOUT_BOOLEAN) {
            cursors[row] = number_write(cursors[row], ((const uint8_t *)values)[row]);
        } else {
            cursors[row] = number_write(cursors[row], ((const Int128 *)values)[row]);
        }
    }
}

static void write_strings(const Vector *column, uint32_t count, char **cursors) {
    for (uint32_t row = 0; row < count; row++) {
        bool is_null = vector_is_null(column, row);
        Bytes text = vector_bytes(column, row);
        cursors[row] = varint_put(cursors[row], is_null ? 0 : text.length + 1);
        if (!is_null && text.length > 0)
            cursors[row] = mempcpy(cursors[row], text.data, text.length);
    }
}

// Unlike a key's, these keep the sign of a zero and the order of a map.
static Bytes *encode_values(const Vector *column, uint32_t count, Arena *arena) {
    Bytes *codes = ARENA_ARRAY(arena, Bytes, count);
    Buffer all = {.budget = arena->budget};
    for (uint32_t row = 0; row < count; row++) {
        size_t start = all.length;
        value_encode(&all, column, row);
        codes[row].length = all.length - start;
    }
    const char *next = arena_text(arena, buffer_bytes(&all));
    for (uint32_t row = 0; row < count; next += codes[row++].length)
        codes[row].data = next;
    buffer_deinit(&all);
    return codes;
}

static void drop_unequal(const Vector *key, uint32_t count, Bytes *rows) {
    for (uint32_t row = 0; key->validity && row < count; row++)
        if (vector_is_null(key, row)) rows[row] = (Bytes){0};
    for (uint32_t row = 0; key->type->kind == TYPE_FLOAT && row < count; row++)
        if (isnan(((const float *)key->values)[row])) rows[row] = (Bytes){0};
    for (uint32_t row = 0; key->type->kind == TYPE_DOUBLE && row < count; row++)
        if (isnan(((const double *)key->values)[row])) rows[row] = (Bytes){0};
}

Bytes *entry_encode(const Vector *columns, size_t column_count, size_t key_count, uint32_t count,
                    Arena *arena) {
    Bytes *rows = ARENA_ARRAY(arena, Bytes, count);
    Bytes **codes = ARENA_ARRAY(arena, Bytes *, column_count);
    size_t room = 0;
    for (size_t i = 0; i < column_count; i++) {
        const Vector *column = &columns[i];
        Layout layout = type_layout(column->type);
        if (is_number(layout)) {
            room += layout == LAYOUT_INT128 ? DECIMAL_BYTES_MAX : INTEGER_BYTES_MAX;
        } else if (layout == LAYOUT_BYTES) {
            room += ENTRY_HEAD_BYTES_MAX;
            for (uint32_t row = 0; row < count; row++)
                rows[row].length += column->offsets[row + 1] - column->offsets[row];
        } else {
            codes[i] = i < key_count ? keys_encode(column, 1, count, arena)
                                     : encode_values(column, count, arena);
            for (uint32_t row = 0; row < count; row++)
                rows[row].length += codes[i][row].length;
        }
    }

    size_t total = count * room;
    for (uint32_t row = 0; row < count; row++)
        total += rows[row].length;
    char *next = arena_allocate(arena, total);
    char **cursors = arena_allocate(arena, count * sizeof *cursors);
    for (uint32_t row = 0; row < count; next += room + rows[row++].length)
        rows[row].data = cursors[row] = next;

    for (size_t i = 0; i < column_count; i++) {
        for (uint32_t row = 0; codes[i] && row < count; row++)
            cursors[row] = mempcpy(cursors[row], codes[i][row].data, codes[i][row].length);
        if (codes[i]) continue;
        bool is_text = type_layout(columns[i].type) == LAYOUT_BYTES;
        (is_text ? write_strings : write_numbers)(&columns[i], count, cursors);
    }
    for (uint32_t row = 0; row < count; row++)
        rows[row].length = (size_t)(cursors[row] - rows[row].data);
    for (size_t i = 0; i < key_count; i++)
        drop_unequal(&columns[i], count, rows);
    return rows;
}

Bytes entry_key(const Type *row, size_t key_count, const char *columns) {
    const char *at = columns;
    for (size_t i = 0; i < key_count; i++) {
        Layout layout = type_layout(row->fields[i].type);
        uint64_t head;
        if (is_number(layout)) {
            while (*at++ & 0x80)
                continue;
        } else {
            head = varint_take(&at);
            at += layout == LAYOUT_BYTES ? head - 1 : layout_width(layout);
        }
    }
    return (Bytes){columns, (size_t)(at - columns)};
}

static void mark_null(Vector *vector, uint32_t row, Arena *arena) {
    if (!vector->validity) vector->validity = validity_copy(NULL, vector->count, arena);
    bitmap_clear((uint8_t *)vector->validity, row);
}

static Vector read_numbers(const Type *type, const char **cursors, uint32_t count, Arena *arena) {
    Layout layout = type_layout(type);
    void *values = arena_allocate(arena, count * layout_width(layout));
    Vector vector = {type, count, .values = values};
    for (uint32_t row = 0; row < count; row++) {
        Uint128 code;
        cursors[row] = wide_read(cursors[row], &code);
        if (code == 0) mark_null(&vector, row, arena);
        code -= code > 0;
        Int128 value = (Int128)((code >> 1) ^ -(code & 1));
        switch (layout) {
        case LAYOUT_BOOLEAN: ((uint8_t *)values)[row] = (uint8_t)value; break;
        case LAYOUT_INT32: ((int32_t *)values)[row] = (int32_t)value; break;
        case LAYOUT_INT64: ((int64_t *)values)[row] = (int64_t)value; break;
        default: ((Int128 *)values)[row] = value;
        }
    }
    return vector;
}

static Vector read_strings(const Type *type, const char **cursors, uint32_t count, Arena *arena) {
    uint32_t *offsets = arena_allocate(arena, (count + 1) * sizeof *offsets);
    Vector vector = {type, count, .offsets = offsets};
    offsets[0] = 0;
    for (uint32_t row = 0; row < count; row++) {
        uint64_t head = varint_take(&cursors[row]);
        if (head == 0) mark_null(&vector, row, arena);
        offsets[row + 1] = offsets[row] + (uint32_t)(head - (head > 0));
    }
    char *text = arena_allocate(arena, offsets[count]);
    for (uint32_t row = 0; row < count; row++) {
        memcpy(text + offsets[row], cursors[row], offsets[row + 1] - offsets[row]);
        cursors[row] += offsets[row + 1] - offsets[row];
    }
    vector.values = text;
    return vector;
}

Vector entry_decode(const Type *type, const char **cursors, uint32_t count, Arena *arena) {
    Layout layout = type_layout(type);
    if (is_number(layout)) return read_numbers(type, cursors, count, arena);
    if (layout == LAYOUT_BYTES) return read_strings(type, cursors, count, arena);
    VectorBuilder builder;
    builder_init(&builder, type, count, arena);
    for (uint32_t row = 0; row < count; row++)
        cursors[row] = value_decode(&builder, cursors[row]);
    return builder_finish(&builder);
}

static inline bool has_key(Bytes columns, Bytes key) {
    return columns.data[0] == key.data[0] && columns.length >= key.length &&
           memcmp(columns.data, key.data, key.length) == 0;
}

Bytes entries_of_key(Bytes entries, Bytes key) {
    Bytes run = {0};
    while (entries.length > 0) {
        const char *start = entries.data;
        if (has_key(entry_next(&entries), key)) {
            if (!run.data) run.data = start;
            run.length = (size_t)(entries.data - run.data);
        } else if (run.data) {
            break;
        }
    }
    return run;
}

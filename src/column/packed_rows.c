#include "column/packed_rows.h"

#include "base/block_copy.h"

#include "column/vector_builder.h"

enum { CACHE_LINE_BYTES = 64, PREFETCH_ROWS = 16, SHORT_BYTES = 32 };

typedef struct RowSlot {
    uint32_t bit;                   // In the row, of its validity.
    uint32_t place;                 // In the row, of a fixed-width value or of the end of another.
    const struct RowSlot *children; // Of a ROW.
} RowSlot;

static void count_slots(const Type *row, uint32_t *bits, uint32_t *ends) {
    for (size_t i = 0; i < row->field_count; i++) {
        const Type *type = row->fields[i].type;
        Layout layout = type_layout(type);
        *bits += 1;
        *ends += layout == LAYOUT_BYTES || layout == LAYOUT_LIST;
        if (layout == LAYOUT_STRUCT) count_slots(type, bits, ends);
    }
}

typedef struct Places {
    uint32_t end, bit, value;
} Places;

static const RowSlot *place_slots(const Type *row, Places *next, Arena *arena) {
    RowSlot *slots = ARENA_ARRAY(arena, RowSlot, row->field_count);
    for (size_t i = 0; i < row->field_count; i++) {
        const Type *type = row->fields[i].type;
        uint32_t width = (uint32_t)layout_width(type_layout(type));
        slots[i].bit = next->bit++;
        if (type->kind == TYPE_ROW) {
            slots[i].children = place_slots(type, next, arena);
        } else if (width) {
            slots[i].place = next->value;
            next->value += width;
        } else {
            slots[i].place = next->end;
            next->end += sizeof(uint32_t);
        }
    }
    return slots;
}

static uint32_t ends_bytes(const RowFormat *format) {
    return format->end_count * (uint32_t)sizeof(uint32_t);
}

RowFormat row_format(const Type *schema, Arena *arena) {
    RowFormat format = {schema};
    uint32_t bits = 0;
    count_slots(schema, &bits, &format.end_count);
    format.validity_bytes = (uint32_t)bitmap_bytes(bits);

    Places next = {0, 8 * ends_bytes(&format), ends_bytes(&format) + format.validity_bytes};
    format.slots = place_slots(schema, &next, arena);
    format.fixed_bytes = next.value;
    format.null_row = arena_zeroed(arena, format.fixed_bytes);
    return format;
}

// Where a string or list starts, counted like its end from the end of the fixed part.
static inline uint32_t start_of(const char *row, uint32_t place) {
    return place ? load_u32(row + place - sizeof(uint32_t)) : 0;
}

// Inside a list, a value is a byte that tells whether it is null, then a length if it needs one,
// and then its contents. With `out` NULL this only measures.
static size_t put_item(const Vector *vector, uint32_t row, char *out) {
    if (out) *out = (char)vector_is_null(vector, row);
    if (vector_is_null(vector, row)) return 1;

    Layout layout = type_layout(vector->type);
    size_t width = layout_width(layout), bytes = 1;
    uint32_t start = row, length = 1;
    if (layout == LAYOUT_BYTES || layout == LAYOUT_LIST) {
        start = vector->offsets[row];
        length = vector->offsets[row + 1] - start;
        if (out) memcpy(out + bytes, &length, sizeof length);
        bytes += sizeof length;
    }
    if (layout == LAYOUT_BYTES) width = 1;
    if (out && width && length)
        memcpy(out + bytes, (const char *)vector->values + start * width, length * width);
    bytes += length * width;

    for (size_t i = 0; i < vector->type->field_count; i++)
        for (uint32_t item = start; item < start + length; item++)
            bytes += put_item(&vector->children[i], item, out ? out + bytes : NULL);
    return bytes;
}

static const char *take_item(const char *in, VectorBuilder *builder) {
    if (*in++) {
        builder_append_null(builder);
        return in;
    }
    if (builder->width) {
        builder_append_fixed(builder, in);
        return in + builder->width;
    }
    uint32_t length = builder->offsets ? load_u32(in) : 1;
    if (builder->offsets) in += sizeof length;
    if (!type_is_nested(builder->type)) {
        builder_append_bytes(builder, (Bytes){in, length});
        return in + length;
    }
    for (size_t i = 0; i < builder->type->field_count; i++)
        for (uint32_t item = 0; item < length; item++)
            in = take_item(in, &builder->children[i]);
    builder_close_row(builder);
    return in;
}

static void measure_fields(const Type *row, const Vector *vectors, uint32_t count,
                           size_t *lengths) {
    for (size_t i = 0; i < row->field_count; i++) {
        const Vector *vector = &vectors[i];
        Layout layout = type_layout(row->fields[i].type);
        if (layout == LAYOUT_STRUCT)
            measure_fields(row->fields[i].type, vector->children, count, lengths);
        for (size_t at = 0; layout == LAYOUT_BYTES && at < count; at++)
            lengths[at] += vector->offsets[at + 1] - vector->offsets[at];
        for (uint32_t at = 0; layout == LAYOUT_LIST && at < count; at++)
            lengths[at] += put_item(vector, at, NULL);
    }
}

void rows_measure(const RowFormat *format, const Batch *batch, size_t *lengths) {
    for (uint32_t i = 0; i < batch->row_count; i++)
        lengths[i] += format->fixed_bytes;
    measure_fields(format->schema, batch->columns, batch->row_count, lengths);
}

// Some rows of a batch, few enough to stay in the nearest cache while each column is packed.
typedef struct Tile {
    const RowFormat *format;
    char *const *rows;
    uint32_t start, end;
} Tile;

static ALWAYS_INLINE void pack_fixed(Tile tile, const char *values, size_t width, uint32_t place) {
    for (size_t i = tile.start; i < tile.end; i++)
        memcpy(tile.rows[i] + place, values + i * width, width);
}

// Unlike a call to memcpy, this takes a few cycles for a short string.
static ALWAYS_INLINE void copy_exactly(char *to, const char *from, size_t length) {
    if (length > SHORT_BYTES) {
        memcpy(to, from, length);
    } else if (length >= 16) {
        memcpy(to, from, 16);
        memcpy(to + length - 16, from + length - 16, 16);
    } else if (length >= 8) {
        memcpy(to, from, 8);
        memcpy(to + length - 8, from + length - 8, 8);
    } else if (length >= 4) {
        memcpy(to, from, 4);
        memcpy(to + length - 4, from + length - 4, 4);
    } else if (length > 0) {
        to[0] = from[0];
        to[length / 2] = from[length / 2];
        to[length - 1] = from[length - 1];
    }
}

static void pack_bytes(Tile tile, const Vector *vector, uint32_t place) {
    const uint32_t *offsets = vector->offsets;
    const char *values = vector->values;
    size_t fixed_bytes = tile.format->fixed_bytes;
    for (size_t i = tile.start; i < tile.end; i++) {
        char *row = tile.rows[i];
        uint32_t start = start_of(row, place), length = offsets[i + 1] - offsets[i];
        copy_exactly(row + fixed_bytes + start, values + offsets[i], length);
        memcpy(row + place, &(uint32_t){start + length}, sizeof(uint32_t));
    }
}

static void pack_lists(Tile tile, const Vector *vector, uint32_t place) {
    for (uint32_t i = tile.start; i < tile.end; i++) {
        char *row = tile.rows[i];
        uint32_t end = start_of(row, place);
        end += (uint32_t)put_item(vector, i, row + tile.format->fixed_bytes + end);
        memcpy(row + place, &end, sizeof end);
    }
}

static void pack_fields(Tile tile, const Type *row, const RowSlot *slots, const Vector *vectors) {
    for (size_t field = 0; field < row->field_count; field++) {
        const Vector *vector = &vectors[field];
        RowSlot slot = slots[field];
        const uint8_t *validity = vector->validity;
        for (uint32_t i = tile.start; validity && i < tile.end; i++)
            ((uint8_t *)tile.rows[i])[slot.bit / 8] ^=
                (uint8_t)(!bitmap_get(validity, i) << slot.bit % 8);

        switch (type_layout(row->fields[field].type)) {
        case LAYOUT_BOOLEAN: pack_fixed(tile, vector->values, 1, slot.place); break;
        case LAYOUT_INT32:
        case LAYOUT_FLOAT: pack_fixed(tile, vector->values, 4, slot.place); break;
        case LAYOUT_INT64:
        case LAYOUT_DOUBLE: pack_fixed(tile, vector->values, 8, slot.place); break;
        case LAYOUT_INT128: pack_fixed(tile, vector->values, 16, slot.place); break;
        case LAYOUT_BYTES: pack_bytes(tile, vector, slot.place); break;
        case LAYOUT_LIST: pack_lists(tile, vector, slot.place); break;
        case LAYOUT_STRUCT:
            pack_fields(tile, row->fields[field].type, slot.children, vector->children);
        }
    }
}

void rows_pack(const RowFormat *format, const Batch *batch, char *const *rows) {
    enum { TILE_ROWS = 64 };
    for (uint32_t start = 0; start < batch->row_count; start += TILE_ROWS) {
        Tile tile = {format, rows, start, MIN(start + TILE_ROWS, batch->row_count)};
        for (uint32_t byte = 0; byte < format->validity_bytes; byte++)
            for (size_t i = tile.start, place = ends_bytes(format) + byte; i < tile.end; i++)
                ((uint8_t *)rows[i])[place] = 0xFF;
        pack_fields(tile, format->schema, format->slots, batch->columns);
    }
}

const char *const *rows_pack_all(const RowFormat *format, const Batch *batch, Arena *arena) {
    size_t *lengths = ARENA_ARRAY(arena, size_t, batch->row_count), total = 0;
    rows_measure(format, batch, lengths);
    for (uint32_t i = 0; i < batch->row_count; i++)
        total += lengths[i];
    char **rows = arena_allocate(arena, batch->row_count * sizeof *rows);
    char *next = arena_allocate(arena, total);
    for (uint32_t i = 0; i < batch->row_count; next += lengths[i++])
        rows[i] = next;
    rows_pack(format, batch, rows);
    return (const char *const *)rows;
}

typedef struct Unpacking {
    const RowFormat *format;
    const char *const *rows;
    uint32_t count;
    const uint8_t *never_null; // Laid out like the start of a row.
    Arena *arena;
} Unpacking;

// The first pass is the first visit to each row, so it also brings the rows into the cache.
static const uint8_t *find_never_null(RowFormat format, const char *const *rows, uint32_t count,
                                      Arena *arena) {
    size_t first = ends_bytes(&format), end = first + format.validity_bytes;
    uint8_t *bits = arena_allocate(arena, end + sizeof(uint64_t));
    for (size_t at = first; at < end; at += sizeof(uint64_t)) {
        uint64_t all = UINT64_MAX;
        for (size_t i = 0; i < count; i++) {
            uint64_t own;
            memcpy(&own, rows[i] + at, sizeof own);
            all &= own;
            if (at > first) continue;
            if (i + PREFETCH_ROWS < count) __builtin_prefetch(rows[i + PREFETCH_ROWS] + first);
            size_t bytes = row_bytes(&format, rows[i]);
            __builtin_prefetch(rows[i] + bytes - 1, 0, 2);
            for (size_t line = CACHE_LINE_BYTES; line < bytes; line += CACHE_LINE_BYTES)
                __builtin_prefetch(rows[i] + line, 0, 2);
        }
        memcpy(bits + at, &all, sizeof all);
    }
    return bits;
}

static const uint8_t *unpack_validity(const Unpacking *from, uint32_t bit) {
    if (bitmap_get(from->never_null, bit)) return NULL;
    uint8_t *validity = arena_allocate(from->arena, bitmap_bytes(from->count));
    for (size_t first = 0; first < from->count; first += 8) {
        unsigned byte = 0;
        for (size_t i = first; i < MIN(first + 8, from->count); i++)
            byte |= (unsigned)bitmap_get((const uint8_t *)from->rows[i], bit) << i % 8;
        validity[first / 8] = (uint8_t)byte;
    }
    return validity;
}

static ALWAYS_INLINE const void *unpack_fixed(const Unpacking *from, size_t width, uint32_t place) {
    const char *const *rows = from->rows;
    char *values = arena_allocate(from->arena, from->count * width);
    for (size_t i = 0, count = from->count; i < count; i++)
        memcpy(values + i * width, rows[i] + place, width);
    return values;
}

static void unpack_bytes(const Unpacking *from, uint32_t place, Vector *out) {
    const char *const *rows = from->rows;
    size_t count = from->count, fixed_bytes = from->format->fixed_bytes, total = 0;
    uint32_t *offsets = arena_allocate(from->arena, (count + 1) * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        offsets[i] = (uint32_t)total;
        total += load_u32(rows[i] + place) - start_of(rows[i], place);
    }
    ASSERT(total <= UINT32_MAX);
    offsets[count] = (uint32_t)total;

    char *bytes = arena_allocate(from->arena, total + SHORT_BYTES);
    for (size_t i = 0; i < count; i++) {
        const char *value = rows[i] + fixed_bytes + start_of(rows[i], place);
        size_t length = offsets[i + 1] - offsets[i];
        if (length <= SHORT_BYTES) {
            block_copy(bytes + offsets[i], value, SHORT_BYTES);
        } else {
            memcpy(bytes + offsets[i], value, length);
        }
    }
    out->offsets = offsets;
    out->values = bytes;
}

static Vector unpack_lists(const Unpacking *from, const Type *type, RowSlot slot) {
    VectorBuilder builder;
    builder_init(&builder, type, from->count, from->arena);
    for (size_t i = 0; i < from->count; i++) {
        const char *row = from->rows[i];
        if (bitmap_get((const uint8_t *)row, slot.bit)) {
            take_item(row + from->format->fixed_bytes + start_of(row, slot.place), &builder);
        } else {
            builder_append_null(&builder);
        }
    }
    return builder_finish(&builder);
}

static Vector unpack_field(const Unpacking *from, const Type *type, RowSlot slot) {
    Vector out = {type, from->count};
    switch (type_layout(type)) {
    case LAYOUT_BOOLEAN: out.values = unpack_fixed(from, 1, slot.place); break;
    case LAYOUT_INT32:
    case LAYOUT_FLOAT: out.values = unpack_fixed(from, 4, slot.place); break;
    case LAYOUT_INT64:
    case LAYOUT_DOUBLE: out.values = unpack_fixed(from, 8, slot.place); break;
    case LAYOUT_INT128: out.values = unpack_fixed(from, 16, slot.place); break;
    case LAYOUT_BYTES: unpack_bytes(from, slot.place, &out); break;
    case LAYOUT_LIST: return unpack_lists(from, type, slot);
    case LAYOUT_STRUCT: {
        Vector *children = ARENA_ARRAY(from->arena, Vector, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            children[i] = unpack_field(from, type->fields[i].type, slot.children[i]);
        out.children = children;
    }
    }
    out.validity = unpack_validity(from, slot.bit);
    return out;
}

void rows_unpack(const RowFormat *format, const char *const *rows, uint32_t count,
                 const bool *wanted, Vector *columns, Arena *arena) {
    Unpacking from = {format, rows, count, NULL, arena};
    for (size_t i = 0; i < format->schema->field_count; i++) {
        const Type *type = format->schema->fields[i].type;
        if (wanted && !wanted[i]) continue;
        if (!from.never_null) from.never_null = find_never_null(*format, rows, count, arena);
        columns[i] = unpack_field(&from, type, format->slots[i]);
    }
}

// spill_batch.c: a batch as a block: each vector's buffers as they are, so that reading copies
// nothing. A MERGE keeps such blocks in checkpoints, so a change needs a new version there.
#include "spill/spill_file.h"

enum { ALIGNMENT = 16 };

typedef struct VectorHeader {
    uint32_t count;
    uint32_t has_validity;
} VectorHeader;

static size_t padded(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void put(Buffer *out, const void *data, size_t bytes) {
    static const char zeros[ALIGNMENT];
    buffer_append(out, data, bytes);
    buffer_append(out, zeros, padded(bytes) - bytes);
}

static const void *take(const char **cursor, size_t bytes) {
    const char *data = *cursor;
    *cursor += padded(bytes);
    return data;
}

static size_t offsets_bytes(const Vector *vector) {
    Layout layout = type_layout(vector->type);
    if (layout != LAYOUT_BYTES && layout != LAYOUT_LIST) return 0;
    return (vector->count + (size_t)1) * sizeof(uint32_t);
}

static size_t values_bytes(const Vector *vector) {
    Layout layout = type_layout(vector->type);
    return layout == LAYOUT_BYTES ? vector->offsets[vector->count]
                                  : vector->count * layout_width(layout);
}

static void put_vector(Buffer *out, const Vector *vector) {
    put(out, &(VectorHeader){vector->count, vector->validity != NULL}, sizeof(VectorHeader));
    if (vector->validity) put(out, vector->validity, bitmap_bytes(vector->count));
    put(out, vector->offsets, offsets_bytes(vector));
    put(out, vector->values, values_bytes(vector));
    for (size_t i = 0; i < vector->type->field_count; i++)
        put_vector(out, &vector->children[i]);
}

static const Vector *take_fields(const char **cursor, const Type *parent, Arena *arena) {
    Vector *fields = ARENA_ARRAY(arena, Vector, parent->field_count);
    for (size_t i = 0; i < parent->field_count; i++) {
        const VectorHeader *header = take(cursor, sizeof(VectorHeader));
        Vector *vector = &fields[i];
        *vector = (Vector){parent->fields[i].type, header->count};
        if (header->has_validity) vector->validity = take(cursor, bitmap_bytes(vector->count));
        vector->offsets = take(cursor, offsets_bytes(vector));
        vector->values = take(cursor, values_bytes(vector));
        vector->children = take_fields(cursor, vector->type, arena);
    }
    return fields;
}

void spill_encode_batch(Buffer *out, const Batch *batch) {
    put(out, &batch->row_count, sizeof batch->row_count);
    for (size_t i = 0; i < batch->schema->field_count; i++)
        put_vector(out, &batch->columns[i]);
}

Batch spill_decode_batch(const char *bytes, const Type *schema, Arena *arena) {
    const uint32_t *row_count = take(&bytes, sizeof *row_count);
    return (Batch){schema, take_fields(&bytes, schema, arena), *row_count};
}

bool spill_write_batch(SpillFile *file, const Batch *batch, SpillBlock *block, Error *err) {
    Buffer bytes = {0};
    spill_encode_batch(&bytes, batch);
    bool ok = spill_write(file, buffer_bytes(&bytes), block, err);
    buffer_deinit(&bytes);
    return ok;
}

bool spill_read_batch(SpillFile *file, SpillBlock block, const Type *schema, Arena *arena,
                      Batch *batch, Error *err) {
    char *bytes = arena_allocate(arena, block.bytes);
    if (!spill_read(file, block, bytes, err)) return false;
    *batch = spill_decode_batch(bytes, schema, arena);
    return true;
}

// recall.c: gives a retraction the last column that its row had, which a lookup has filled.
// Stored: under the key, a stack of that column's values. Each is its bytes and then a Trailer.
// Equal rows share a key, and have several values only if the table changed between them.
#include "column/vector_builder.h"
#include "operator/keyed/keyed.h"

typedef struct Recall {
    Keyed keyed;
    StateTable *values;
} Recall;

typedef struct Trailer {
    uint32_t rows, length;
} Trailer;

static void recall_open(Keyed *keyed) {
    ((Recall *)keyed)->values = keyed_table(keyed, 0, keyed->plan->inputs[0].ttl_ms);
}

static Bytes top_of(const StateEntry *entry, Trailer *trailer) {
    const char *end = entry->value + entry->length - sizeof *trailer;
    memcpy(trailer, end, sizeof *trailer);
    return (Bytes){end - trailer->length, trailer->length};
}

static void set_trailer(StateTable *table, StateEntry *entry, size_t length, Trailer trailer) {
    memcpy(state_entry_change(table, entry, length) + length - sizeof trailer, &trailer,
           sizeof trailer);
}

static void push_value(StateTable *table, StateEntry *entry, Bytes value) {
    Trailer trailer;
    size_t start = entry->length;
    if (start > 0 && bytes_equal(top_of(entry, &trailer), value) && trailer.rows < UINT32_MAX) {
        trailer.rows++;
        set_trailer(table, entry, start, trailer);
        return;
    }
    set_trailer(table, entry, start + value.length + sizeof trailer,
                (Trailer){1, (uint32_t)value.length});
    if (value.length > 0) memcpy(entry->value + start, value.data, value.length);
}

static void pop_value(StateTable *table, StateEntry *entry, VectorBuilder *out) {
    Trailer trailer;
    builder_append_bytes(out, top_of(entry, &trailer));
    if (--trailer.rows > 0)
        set_trailer(table, entry, entry->length, trailer);
    else
        state_entry_change(table, entry, entry->length - trailer.length - sizeof trailer);
}

static bool recall_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    StateTable *table = ((Recall *)keyed)->values;
    const Batch *batch = &input->batch;
    size_t last = batch->schema->field_count - 1;
    StateEntry **entries = ARENA_ARRAY(keyed->arena, StateEntry *, batch->row_count);
    state_table_load(table, input->keys, batch->row_count, entries);

    uint32_t *rows = ARENA_ARRAY(keyed->arena, uint32_t, batch->row_count), count = 0;
    uint32_t *origins = ARENA_ARRAY(keyed->arena, uint32_t, batch->row_count);
    VectorBuilder values;
    builder_init(&values, batch->columns[last].type, batch->row_count, keyed->arena);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        if (!row_kind_removes(batch_kind(batch, row))) {
            push_value(table, entries[row], vector_bytes(&batch->columns[last], row));
            builder_append_row(&values, &batch->columns[last], row);
        } else if (entries[row]->length > 0) {
            pop_value(table, entries[row], &values);
        } else {
            continue;
        }
        origins[count] = batch_origin(batch, row);
        rows[count++] = row;
    }

    Batch result = batch_gather(batch, rows, count, keyed->arena);
    Vector *columns = arena_copy(keyed->arena, result.columns, (last + 1) * sizeof(Vector));
    columns[last] = builder_finish(&values);
    result.columns = columns;
    result.origins = origins;
    return keyed_emit(keyed, &result, err);
}

const KeyedType recall_type = {sizeof(Recall), recall_open, recall_push};

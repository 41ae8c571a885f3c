// copies.c: numbers the copies of each row. A retraction takes back the one with the last number.
// Stored: how many there are, in 8 bytes, under the whole row as a key.
#include "operator/keyed/keyed.h"

typedef struct Copies {
    Keyed keyed;
    StateTable *counts;
} Copies;

static void copies_open(Keyed *keyed) {
    ((Copies *)keyed)->counts = keyed_table(keyed, 0, keyed->plan->inputs[0].ttl_ms);
}

static bool copies_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    StateTable *counts = ((Copies *)keyed)->counts;
    const Batch *batch = &input->batch;
    StateEntry **entries = arena_allocate(keyed->arena, batch->row_count * sizeof *entries);
    state_table_load(counts, input->keys, batch->row_count, entries);

    uint32_t *rows = arena_allocate(keyed->arena, batch->row_count * sizeof *rows);
    int64_t *numbers = arena_allocate(keyed->arena, batch->row_count * sizeof *numbers);
    uint32_t given = 0;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        int64_t before = entries[row]->length > 0 ? *(const int64_t *)entries[row]->value : 0;
        int64_t after = before + (row_kind_removes(batch_kind(batch, row)) ? -1 : 1);
        if (after < 0) continue;
        state_entry_set(counts, entries[row],
                        (Bytes){(char *)&after, after > 0 ? sizeof after : 0});
        rows[given] = row;
        numbers[given++] = MAX(before, after);
    }

    Batch numbered = batch_gather(batch, rows, given, keyed->arena);
    size_t width = batch->schema->field_count;
    Vector *columns = ARENA_ARRAY(keyed->arena, Vector, width + 1);
    memcpy(columns, numbered.columns, width * sizeof *columns);
    columns[width] = (Vector){type_of(TYPE_BIGINT), given, .values = numbers};
    numbered.schema = keyed->node->schema;
    numbered.columns = columns;
    return keyed_emit(keyed, &numbered, err);
}

const KeyedType copies_type = {sizeof(Copies), copies_open, copies_push};

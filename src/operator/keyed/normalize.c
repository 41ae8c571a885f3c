// normalize.c: turns upserts into retractions, by keeping the last row of each key.
// Stored: the packed row, under its key.
#include "sql/stream/normalize.h"

#include "column/row_updates.h"
#include "operator/keyed/keyed.h"

typedef struct Normalize {
    Keyed keyed;
    StateTable *rows;
} Normalize;

static void normalize_open(Keyed *keyed) {
    ((Normalize *)keyed)->rows = keyed_table(keyed, 0, keyed->plan->inputs[0].ttl_ms);
}

static int find_placeholder(const Keyed *keyed, const Batch *batch, uint32_t row) {
    ColumnList columns = ((const PlanNormalize *)keyed->plan->details)->with_placeholders;
    for (size_t i = 0; i < columns.count; i++)
        if (vector_is_placeholder(&batch->columns[columns.items[i]], row))
            return (int)columns.items[i];
    return -1;
}

// The row, packed, with the values of `old` for its placeholders.
static const char *fill_placeholders(Keyed *keyed, const Batch *batch, uint32_t row,
                                     const char *old) {
    ColumnList columns = ((const PlanNormalize *)keyed->plan->details)->with_placeholders;
    size_t width = batch->schema->field_count;
    Vector *known = ARENA_ARRAY(keyed->arena, Vector, width);
    rows_unpack(keyed->formats, &old, 1, NULL, known, keyed->arena);

    Batch filled = batch_range(batch, row, 1, keyed->arena);
    Vector *values = arena_copy(keyed->arena, filled.columns, width * sizeof(Vector));
    for (const uint32_t *column = columns.items; column < columns.items + columns.count; column++)
        if (vector_is_placeholder(&values[*column], 0)) values[*column] = known[*column];
    filled.columns = values;

    size_t length = 0;
    rows_measure(keyed->formats, &filled, &length);
    char *packed = arena_allocate(keyed->arena, length);
    rows_pack(keyed->formats, &filled, &packed);
    return packed;
}

static void report_unknown_value(Keyed *keyed, const Batch *batch, uint32_t row, int column) {
    RowFailure failure = {
        .reason = arena_printf(keyed->arena,
                               "an update leaves \"%s\" out as unchanged (" PLACEHOLDER_TEXT
                               "), and no earlier change of that key holds its value",
                               batch->schema->fields[column].name),
        .span = keyed->plan->span};
    keyed_report_failure(keyed, batch, row, &failure);
}

static void apply(Normalize *normalize, const KeyedRows *input, uint32_t row, StateEntry *entry,
                  PackedChanges *changes) {
    Keyed *keyed = &normalize->keyed;
    bool retracts = keyed->plan->gives == CHANGES_RETRACT;
    RowKind kind = batch_kind(&input->batch, row);
    uint32_t origin = batch_origin(&input->batch, row);
    size_t old_length = entry->length;
    const char *old =
        old_length > 0 && retracts ? arena_copy(keyed->arena, entry->value, old_length) : NULL;
    const char *new = input->packed[row];
    if (row_kind_removes(kind)) {
        if (old || !retracts) packed_changes_add(changes, retracts ? old : new, kind, origin);
        if (old_length > 0) state_entry_remove(normalize->rows, entry);
        return;
    }

    int unknown = find_placeholder(keyed, &input->batch, row);
    if (unknown >= 0 && old_length == 0) {
        report_unknown_value(keyed, &input->batch, row, unknown);
        return;
    }
    if (unknown >= 0) new = fill_placeholders(keyed, &input->batch, row, entry->value);

    // What comes after may have a TTL too, and would lose a row that it never hears of again.
    Bytes value = {new, row_bytes(keyed->formats, new)};
    if (old && !keyed->plan->inputs[0].ttl_ms && bytes_equal(value, (Bytes){old, old_length}))
        return;
    if (old) packed_changes_add(changes, old, ROW_UPDATE_BEFORE, origin);
    bool is_new = old_length == 0 && keyed->plan->inputs[0].mode == CHANGES_UPSERT;
    packed_changes_add(changes, new,
                       old_length > 0 ? ROW_UPDATE_AFTER
                       : is_new       ? ROW_INSERT
                                      : kind,
                       origin);
    state_entry_set(normalize->rows, entry, value);
}

static bool normalize_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    Normalize *normalize = (Normalize *)keyed;
    size_t count = input->batch.row_count;
    StateEntry **entries = arena_allocate(keyed->arena, count * sizeof *entries);
    state_table_load(normalize->rows, input->keys, count, entries);

    PackedChanges changes = {arena_allocate(keyed->arena, 2 * count * sizeof(char *)),
                             arena_allocate(keyed->arena, 2 * count),
                             arena_allocate(keyed->arena, 2 * count * sizeof(uint32_t))};
    for (uint32_t row = 0; row < count; row++)
        apply(normalize, input, row, entries[row], &changes);
    return keyed_emit_packed(keyed, changes.rows, changes.kinds, changes.origins, changes.count,
                             err);
}

const KeyedType normalize_type = {sizeof(Normalize), normalize_open, normalize_push};

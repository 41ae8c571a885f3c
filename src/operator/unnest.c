// unnest.c: UNNEST. Each row of the input is repeated for each item of one of its columns.
#include "operator/operator.h"

// Pairs of an input row and one of its items, or ROW_NONE for an outer row that has none.
typedef struct Pairs {
    uint32_t rows[BATCH_ROWS], items[BATCH_ROWS];
    uint32_t count;
    size_t bytes; // That the repeated input rows will take.
} Pairs;

static void unnest_open(Operator *op) {
    operator_inherit_reads(op);
    op->reads[op->plan->unnest.column] = true;
}

static Vector ordinals(const Vector *collection, const Pairs *pairs, Arena *arena) {
    int32_t *numbers = ARENA_ARRAY(arena, int32_t, pairs->count);
    uint8_t *validity = validity_copy(NULL, pairs->count, arena);
    for (uint32_t i = 0; i < pairs->count; i++) {
        if (pairs->items[i] == ROW_NONE) {
            bitmap_clear(validity, i);
        } else {
            numbers[i] = (int32_t)(pairs->items[i] - collection->offsets[pairs->rows[i]] + 1);
        }
    }
    return (Vector){type_of(TYPE_INT), pairs->count, validity, numbers};
}

static bool emit_pairs(Operator *op, const Batch *input, const Pairs *pairs, Error *err) {
    const PlanUnnest *unnest = &op->plan->unnest;
    Arena *arena = op->context->arena;
    const Vector *collection = &input->columns[unnest->column];
    const Vector *item = unnest->spread ? &collection->children[0] : collection;
    Vector *columns = ARENA_ARRAY(arena, Vector, op->plan->schema->field_count);
    Vector *next = columns + input->schema->field_count;

    operator_gather(op, input, pairs->rows, pairs->count, columns);
    for (size_t i = 0; i < item->type->field_count; i++)
        *next++ = vector_gather(&item->children[i], pairs->items, pairs->count, arena);
    if (unnest->ordinality) *next = ordinals(collection, pairs, arena);

    uint32_t *origins = operator_gather_origins(op, input, pairs->rows, pairs->count);
    Batch batch = {op->plan->schema, columns, pairs->count, origins,
                   .kinds = batch_gather_kinds(input, pairs->rows, pairs->count, arena)};
    return operator_check_growth(op, "UNNEST", err) && operator_emit(op, &batch, err);
}

static bool unnest_push(Operator *op, const Batch *batch, Error *err) {
    const uint32_t *offsets = batch->columns[op->plan->unnest.column].offsets;
    Pairs *pairs = ARENA_NEW(op->context->arena, Pairs);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        uint32_t length = offsets[row + 1] - offsets[row];
        size_t bytes = operator_row_bytes(op, batch, row);
        for (uint32_t i = 0; i < MAX(length, op->plan->unnest.outer); i++) {
            pairs->rows[pairs->count] = row;
            pairs->items[pairs->count] = length ? offsets[row] + i : ROW_NONE;
            pairs->bytes += bytes;
            if (++pairs->count < BATCH_ROWS && pairs->bytes < REPEATED_BATCH_BYTES) continue;
            if (!emit_pairs(op, batch, pairs, err)) return false;
            pairs->count = 0;
            pairs->bytes = 0;
        }
    }
    return emit_pairs(op, batch, pairs, err);
}

const OperatorType unnest_operator = {unnest_open, unnest_push};

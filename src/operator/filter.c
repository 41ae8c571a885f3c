// filter.c: WHERE.
#include "operator/operator.h"
#include "sql/changes.h"

static void filter_open(Operator *op) {
    op->evaluator = evaluator_create(&op->plan->predicate, 1);
    operator_mark_field_reads(op, op->plan->predicate);
    operator_inherit_field_reads(op);
}

// The predicate of such a filter is never NULL, and cannot fail.
static void report_skipped(Operator *op, const Batch *batch, const uint8_t *truth) {
    for (uint32_t row = 0; row < batch->row_count; row++)
        if (!truth[row])
            op->context->skip(op->context, batch_origin(batch, row), op->plan->skip_reason);
}

// The row that such an upsert replaces may have passed.
static Batch with_dropped_as_deletes(const Batch *batch, const Vector *truth, Arena *arena) {
    uint8_t *kinds = arena_allocate(arena, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        bool passes = !vector_is_null(truth, row) && ((const uint8_t *)truth->values)[row];
        kinds[row] = passes ? batch_kind(batch, row) : ROW_DELETE;
    }
    Batch changes = *batch;
    changes.kinds = kinds;
    return changes;
}

static bool filter_push(Operator *op, const Batch *batch, Error *err) {
    Evaluation predicate = evaluator_run(op->evaluator, batch, op->context->arena);
    if (op->plan->skip_reason) report_skipped(op, batch, predicate.columns[0].values);
    if (op->plan->changes && op->plan->changes->deletes_dropped) {
        Batch changes = with_dropped_as_deletes(batch, predicate.columns, op->context->arena);
        return operator_emit_selected(op, &changes, &predicate, NULL, err);
    }
    return operator_emit_selected(op, batch, &predicate, &predicate.columns[0], err);
}

const OperatorType filter_operator = {filter_open, filter_push};

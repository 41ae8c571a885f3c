// expand.c: gives each row once for each grouping set.
#include "operator/operator.h"

static size_t cell_count(const PlanNode *plan) {
    return plan->values.row_count * plan->schema->field_count;
}

static void expand_open(Operator *op) {
    op->evaluator = evaluator_create(op->plan->values.cells, cell_count(op->plan));
    for (size_t i = 0; i < cell_count(op->plan); i++)
        expr_mark_columns(op->plan->values.cells[i], op->reads);
}

static bool expand_push(Operator *op, const Batch *batch, Error *err) {
    const Type *schema = op->plan->schema;
    Evaluation cells = evaluator_run(op->evaluator, batch, op->context->arena);
    for (size_t i = 0; i < cell_count(op->plan); i += schema->field_count) {
        Batch copy = {schema, cells.columns + i, batch->row_count, batch->origins,
                      .kinds = batch->kinds};
        if (!operator_emit_selected(op, &copy, &cells, NULL, err)) return false;
    }
    return true;
}

const OperatorType expand_operator = {expand_open, expand_push};

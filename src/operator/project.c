// project.c: a SELECT list.
#include "operator/operator.h"

static void project_open(Operator *op) {
    op->evaluator = evaluator_create(op->plan->expressions, op->plan->schema->field_count);
    op->takes_kept_rows = op->consumer->takes_kept_rows;
    for (size_t i = 0; i < op->plan->schema->field_count; i++) {
        const Expr *expr = op->plan->expressions[i];
        operator_mark_field_reads(op, expr);
        // Nothing may be computed for a row that a filter has dropped.
        op->takes_kept_rows &= expr->kind == EXPR_COLUMN;
    }
}

static bool project_push(Operator *op, const Batch *batch, Error *err) {
    Evaluation values = evaluator_run(op->evaluator, batch, op->context->arena);
    Batch projected = {op->plan->schema, values.columns, batch->row_count, batch->origins,
                       batch->kept,      batch->kinds,   op->plan->updates};
    return operator_emit_selected(op, &projected, &values, NULL, err);
}

const OperatorType project_operator = {project_open, project_push};

#include "operator/operator.h"

#include "base/text.h"
#include "column/row_bits.h"

static const OperatorType scan_operator = {.push = operator_emit};
static const OperatorType union_operator = {operator_inherit_reads, operator_emit};

static const OperatorType *const operator_types[] = {
    [PLAN_SCAN] = &scan_operator,           [PLAN_VALUES] = &values_operator,
    [PLAN_PROJECT] = &project_operator,     [PLAN_FILTER] = &filter_operator,
    [PLAN_UNNEST] = &unnest_operator,       [PLAN_UNION] = &union_operator,
    [PLAN_EXPAND] = &expand_operator,       [PLAN_LOOKUP] = &lookup_operator,
    [PLAN_WINDOWING] = &windowing_operator,
};

void operator_init(Operator *op, const PlanNode *plan, OperatorContext *context,
                   Operator *consumer) {
    *op = (Operator){plan_is_stage(plan) ? NULL : operator_types[plan->kind], plan, context,
                     consumer, .watermark_us = INT64_MIN};
    if (!op->type) return;
    if (plan->input_count > 0) op->reads = NEW_ARRAY(bool, plan->inputs[0]->schema->field_count);
    if (op->type->open) op->type->open(op);
}

void operator_deinit(Operator *op) {
    if (op->type && op->type->close) op->type->close(op);
    evaluator_destroy(op->evaluator);
    free(op->reads);
    for (size_t i = 0; op->reads_fields && i < plan_width(op->plan->inputs[0]); i++)
        free(op->reads_fields[i]);
    free(op->reads_fields);
}

void operator_advance(Operator *op, int64_t watermark_us) {
    if (watermark_us <= op->watermark_us) return;
    op->watermark_us = watermark_us;
    if (op->evaluator) evaluator_set_watermark(op->evaluator, watermark_us);
}

void operator_inherit_reads(Operator *op) {
    for (size_t i = 0; i < op->plan->inputs[0]->schema->field_count; i++)
        op->reads[i] |= operator_passes_on(op, i);
}

static const bool *fields_read(const Operator *op, size_t column) {
    return op->reads_fields ? op->reads_fields[column] : NULL;
}

static void mark_column(Operator *op, size_t column) {
    op->reads[column] = true;
    if (!op->reads_fields) return;
    free(op->reads_fields[column]);
    op->reads_fields[column] = NULL;
}

static void mark_field(Operator *op, size_t column, size_t field) {
    const Type *input = op->plan->inputs[0]->schema;
    if (!op->reads_fields) op->reads_fields = NEW_ARRAY(bool *, input->field_count);
    if (!op->reads[column])
        op->reads_fields[column] = NEW_ARRAY(bool, input->fields[column].type->field_count);
    op->reads[column] = true;
    if (op->reads_fields[column]) op->reads_fields[column][field] = true;
}

void operator_mark_field_reads(Operator *op, const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) {
        mark_column(op, expr->index);
    } else if (expr->kind == EXPR_FIELD && expr->arguments[0]->kind == EXPR_COLUMN) {
        mark_field(op, expr->arguments[0]->index, expr->index);
    } else {
        for (size_t i = 0; i < expr->argument_count; i++)
            operator_mark_field_reads(op, expr->arguments[i]);
    }
}

void operator_inherit_field_reads(Operator *op) {
    const Type *input = op->plan->inputs[0]->schema;
    for (size_t i = 0; i < input->field_count; i++) {
        const bool *fields = fields_read(op->consumer, i);
        if (!fields && operator_passes_on(op, i)) mark_column(op, i);
        for (size_t field = 0; fields && field < input->fields[i].type->field_count; field++)
            if (fields[field]) mark_field(op, i, field);
    }
}

static Vector gather_fields(const Vector *row, const bool *wanted, const uint32_t *rows,
                            uint32_t count, Arena *arena) {
    Vector out =
        vector_gather(&(Vector){&(Type){TYPE_ROW}, row->count, row->validity}, rows, count, arena);
    Vector *children = ARENA_ARRAY(arena, Vector, row->type->field_count);
    for (size_t i = 0; i < row->type->field_count; i++)
        children[i] = wanted[i] ? vector_gather(&row->children[i], rows, count, arena)
                                : vector_nulls(row->children[i].type, count, arena);
    return (Vector){row->type, count, out.validity, .children = children};
}

void operator_gather(const Operator *op, const Batch *input, const uint32_t *rows, uint32_t count,
                     Vector *out) {
    Arena *arena = op->context->arena;
    for (size_t i = 0; i < input->schema->field_count; i++) {
        const Vector *column = &input->columns[i];
        const bool *fields = fields_read(op->consumer, i);
        out[i] = fields                      ? gather_fields(column, fields, rows, count, arena)
                 : operator_passes_on(op, i) ? vector_gather(column, rows, count, arena)
                                             : vector_nulls(column->type, count, arena);
    }
}

uint32_t *operator_gather_origins(const Operator *op, const Batch *input, const uint32_t *rows,
                                  uint32_t count) {
    uint32_t *origins = arena_allocate(op->context->arena, count * sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++)
        origins[i] = batch_origin(input, rows[i]);
    return origins;
}

size_t operator_row_bytes(const Operator *op, const Batch *input, uint32_t row) {
    size_t bytes = 0;
    for (size_t i = 0; i < input->schema->field_count; i++)
        if (operator_passes_on(op, i))
            bytes += vector_range_bytes(&input->columns[i], row, row + 1);
    return bytes;
}

// A step cannot end inside a slice, so all that a slice turns into has to fit in memory.
bool operator_check_growth(const Operator *op, const char *name, Error *err) {
    const Arena *arena = op->context->arena;
    if (arena->used_bytes <= arena->budget->limit_bytes) return true;
    error_set(err, ERR_INPUT, "%s turns one slice of input into more than the memory budget of %s",
              name, size_text(arena->budget->limit_bytes).text);
    return error_hint(err, "Raise --memory, or select fewer large columns in the rows it repeats.");
}

bool operator_emit_selected(Operator *op, const Batch *batch, const Evaluation *evaluation,
                            const Vector *condition, Error *err) {
    if (!condition && evaluation->failure_count == 0) return operator_emit(op, batch, err);

    uint32_t *rows = arena_allocate(op->context->arena, batch->row_count * sizeof(uint32_t));
    uint64_t *bits = arena_allocate(op->context->arena, (batch->row_count / 64 + 1) * sizeof *bits);
    uint32_t *next = rows;
    const RowFailure *failure = evaluation->failures;
    for (uint32_t base = 0, failures = evaluation->failure_count; base < batch->row_count;
         base += 64) {
        uint64_t kept = ~bits_from(batch->row_count, base);
        if (condition) kept &= vector_true_bits(condition, base);
        for (; failures > 0 && failure->row - base < 64; failures--, failure++) {
            op->context->fail(op->context, batch_origin(batch, failure->row), failure);
            kept &= ~(UINT64_C(1) << (failure->row - base));
        }
        bits[base / 64] = kept;
        next = bits_list(kept, base, next);
    }

    uint32_t count = (uint32_t)(next - rows);
    if (count == 0) return true;
    if (count == batch->row_count) return operator_emit(op, batch, err);
    // The consumer may do some work for every row, so a copy of few is cheaper.
    if (op->consumer->takes_kept_rows && count >= batch->row_count / 2) {
        Batch whole = *batch;
        whole.kept = &(KeptRows){rows, count, bits};
        return operator_emit(op, &whole, err);
    }

    Vector *columns = ARENA_ARRAY(op->context->arena, Vector, batch->schema->field_count);
    operator_gather(op, batch, rows, count, columns);
    // Codes spare a GROUP BY much more for a string than they cost to copy.
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (operator_passes_on(op, i) && type_layout(columns[i].type) == LAYOUT_BYTES)
            columns[i].codes =
                vector_gather_codes(&batch->columns[i], rows, count, op->context->arena);
    Batch selected = {batch->schema,
                      columns,
                      count,
                      batch->origins ? operator_gather_origins(op, batch, rows, count) : rows,
                      .kinds = batch_gather_kinds(batch, rows, count, op->context->arena),
                      .updates = batch->updates};
    return operator_emit(op, &selected, err);
}

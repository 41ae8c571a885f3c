// windowing.c: TUMBLE, HOP and CUMULATE. Each row is repeated for each window that holds it.
#include "operator/operator.h"
#include "operator/window_columns.h"

// Pairs of an input row and the end of one of its windows.
typedef struct Pairs {
    uint32_t rows[BATCH_ROWS];
    int64_t starts[BATCH_ROWS], ends[BATCH_ROWS];
    uint32_t count;
    size_t bytes; // That the repeated input rows will take.
} Pairs;

static void windowing_open(Operator *op) {
    operator_inherit_reads(op);
    op->reads[op->plan->windowing.time] = true;
}

static bool emit_pairs(Operator *op, const Batch *input, const Pairs *pairs, Error *err) {
    const TimeWindow *window = op->plan->windowing.window;
    Arena *arena = op->context->arena;
    size_t width = input->schema->field_count;
    Vector *columns = ARENA_ARRAY(arena, Vector, width + WINDOW_COLUMNS);
    window_columns_fill(window, pairs->starts, pairs->ends, pairs->count, columns + width, arena);

    Batch batch = *input;
    batch.schema = op->plan->schema;
    batch.columns = columns;
    if (window->kind == WINDOW_TUMBLE && pairs->count == input->row_count) {
        memcpy(columns, input->columns, width * sizeof *columns);
        return operator_emit(op, &batch, err);
    }
    operator_gather(op, input, pairs->rows, pairs->count, columns);
    batch.row_count = pairs->count;
    batch.origins = operator_gather_origins(op, input, pairs->rows, pairs->count);
    batch.kinds = batch_gather_kinds(input, pairs->rows, pairs->count, arena);
    return operator_check_growth(op, window_kind_name(window->kind), err) &&
           operator_emit(op, &batch, err);
}

static bool windowing_push(Operator *op, const Batch *batch, Error *err) {
    const PlanWindowing *plan = &op->plan->windowing;
    const TimeWindow *window = plan->window;
    OperatorContext *context = op->context;
    const Vector *times = &batch->columns[plan->time];
    Pairs *pairs = arena_allocate(context->arena, sizeof *pairs);
    pairs->count = 0;
    pairs->bytes = 0;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        int64_t wall_us;
        if (!window_place_row(window, times, row, &wall_us)) {
            RowFailure failure = window_failure(times, row, window->span);
            context->fail(context, batch_origin(batch, row), &failure);
            continue;
        }

        bool repeats = window->kind != WINDOW_TUMBLE;
        int64_t end_us = time_window_first_end(window, wall_us);
        int64_t last_us = repeats ? time_window_last_end(window, wall_us) : end_us;
        size_t bytes = repeats ? operator_row_bytes(op, batch, row) : 0;
        for (; end_us <= last_us; end_us += window->step_us) {
            pairs->rows[pairs->count] = row;
            pairs->starts[pairs->count] = time_window_start(window, end_us);
            pairs->ends[pairs->count] = end_us;
            pairs->bytes += bytes;
            if (++pairs->count < BATCH_ROWS && pairs->bytes < REPEATED_BATCH_BYTES) continue;
            if (!emit_pairs(op, batch, pairs, err)) return false;
            pairs->count = 0;
            pairs->bytes = 0;
        }
    }
    return emit_pairs(op, batch, pairs, err);
}

const OperatorType windowing_operator = {windowing_open, windowing_push};

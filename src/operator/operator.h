// operator.h: the running form of a plan node. Each worker has its own operators, so they need no
// lock. The plan is read-only; whatever changes lives in the operator.
// The runtime drives the leaves, counts rows and routes failures, so an operator holds only its
// logic.
#pragma once

#include "column/batch.h"
#include "expr/evaluator.h"
#include "format/format.h"
#include "sql/plan.h"

// A row that a stage has dropped. It stands for no one record.
typedef struct RowReject {
    RejectKind kind;
    const char *reason;
    Span span;
    Bytes row; // As JSON. Empty if nothing would keep it.
} RowReject;

// What a chain of operators shares.
typedef struct OperatorContext {
    Arena *arena; // Lives until the step ends, as must every batch that is emitted.
    int worker;
    // Of the slice being pushed. It rises through a source, and one worker has all of a slice.
    uint64_t order;
    size_t arena_bytes_max; // See operator_has_room.
    // A row from that source record could not be computed, and has been dropped.
    void (*fail)(struct OperatorContext *context, uint32_t record, const RowFailure *failure);
    // One has been dropped at the script's request.
    void (*skip)(struct OperatorContext *context, uint32_t record, const char *reason);
    void (*report)(struct OperatorContext *context, const RowReject *reject);
    // What a keyed stage is emitting, if one is. Records are then the numbers of its rows.
    const Batch *results;
    const struct LookupTables *lookups; // The job's.
} OperatorContext;

typedef struct Operator {
    const struct OperatorType *type;
    const PlanNode *plan;
    OperatorContext *context;
    struct Operator *consumer;
    Evaluator *evaluator; // Over the node's expressions, if it has any.
    int64_t watermark_us; // INT64_MIN until there is one.
    uint64_t rows_given;
    bool *reads; // For each column pushed to it: is it used, here or further on?
    // If not NULL: for each of those that is a ROW, the same of its fields, or NULL for all.
    bool **reads_fields;
    bool takes_kept_rows; // It honours Batch.kept, which saves a filter before it a copy.
    void *own;            // Whatever else its type keeps.
} Operator;

typedef struct OperatorType {
    void (*open)(Operator *op); // Sets `evaluator`, `reads` and `takes_kept_rows`. May be NULL.
    // The batch has at least one row. A leaf is pushed its source's batches.
    bool (*push)(Operator *op, const Batch *batch, Error *err);
    void (*close)(Operator *op); // Frees `own`. May be NULL.
} OperatorType;

// The consumer is initialised first. One whose `reads` is NULL uses every column. That of a
// stage only sends rows on, and has no type.
void operator_init(Operator *op, const PlanNode *plan, OperatorContext *context,
                   Operator *consumer);
void operator_deinit(Operator *op);
void operator_advance(Operator *op, int64_t watermark_us); // Ignores one that is no later.

// Marks as read those of the input's columns that are passed on, in place, and used further on.
void operator_inherit_reads(Operator *op);
// These two also tell which fields of a ROW are read, so an operator uses them for all or for none.
void operator_inherit_field_reads(Operator *op);
void operator_mark_field_reads(Operator *op, const Expr *expr);
// The listed rows of the input's columns, into `out`. Columns and fields that nothing further on
// uses are NULL.
void operator_gather(const Operator *op, const Batch *input, const uint32_t *rows, uint32_t count,
                     Vector *out);
uint32_t *operator_gather_origins(const Operator *op, const Batch *input, const uint32_t *rows,
                                  uint32_t count);

// For an operator that repeats rows: the size at which it ends a batch, what one more copy of a row
// takes, and a check of all that it has made. `name` is as in SQL.
enum { REPEATED_BATCH_BYTES = 1 << 20 };
size_t operator_row_bytes(const Operator *op, const Batch *input, uint32_t row);
bool operator_check_growth(const Operator *op, const char *name, Error *err);

static inline bool operator_passes_on(const Operator *op, size_t column) {
    return !op->consumer->reads || op->consumer->reads[column];
}

// An operator that can turn one batch into any number stops once this is false, and gives the rest
// in later steps.
static inline bool operator_has_room(const Operator *op) {
    return op->context->arena->used_bytes < op->context->arena_bytes_max;
}

static inline bool operator_emit(Operator *op, const Batch *batch, Error *err) {
    DEBUG_ASSERT(batch_is_valid(batch));
    op->rows_given += batch->kept ? batch->kept->count : batch->row_count;
    return batch->row_count == 0 || op->consumer->type->push(op->consumer, batch, err);
}

// Reports the evaluation's failures, and emits the other rows of `batch`. If `condition` is not
// NULL, only those for which it is TRUE.
bool operator_emit_selected(Operator *op, const Batch *batch, const Evaluation *evaluation,
                            const Vector *condition, Error *err);

extern const OperatorType expand_operator, filter_operator, lookup_operator, project_operator,
    unnest_operator, values_operator, windowing_operator;

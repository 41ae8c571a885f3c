// stage.h: an operator that keeps rows between steps: an aggregate, a join, a sort. All workers
// share one Stage. In a step they push rows into it, or take its output in slices as they would
// from a source. Between steps it has the whole pool to itself.
#pragma once

#include "base/stop.h"
#include "base/task_pool.h"
#include "operator/operator.h"
#include "operator/stream_time.h"

// Keyed work is divided by hash into this many parts, which are the unit of merging and spilling.
enum { KEY_GROUPS = 128 };

typedef enum StageStatus {
    STAGE_WAITING, // For input.
    STAGE_READY,   // Has output. Until that is taken, the runtime reads no more input for it.
    STAGE_DONE,    // Will give no more. Its inputs are not read any further.
} StageStatus;

// The first member of each operator's own struct. The runtime fills it in before `open`.
typedef struct Stage {
    const struct StageType *type;
    const PlanNode *plan;
    int workers;
    Budget budget;            // All that the stage keeps. The limit is its fair share.
    const char *spill_folder; // Local. Made when first needed.
    const atomic_bool *stop;  // Long work watches it and fails with ERR_STOPPED.
    bool input_ended[2];
    StreamTime input_time; // Of all its inputs together.

    // For a keyed node, from the first `settle` on.
    struct State *state;
    uint32_t state_number; // Tells its tables from those of the job's other stages.
    int64_t clock_us;      // Processing time.
    bool keeps_rejects;    // The job has a dead-letter table.
    int64_t reached_us;    // The watermark that its state stands at, which the stage moves on.

    // These are the stage's to set.
    StageStatus status;  // In `open` and `settle`.
    bool input_early[2]; // Likewise: rows are not wanted yet. They come all the same if they must.
    atomic_bool wants_to_settle; // Ends the step early.
    atomic_uint_least64_t spilled_bytes;
    StreamTime time; // Of the rows that it has given.
} Stage;

// `op` is the calling worker's: its context has the worker's number and arena, and operator_emit
// sends rows on. A stage copies what it keeps. `op->reads` and `op->evaluator` are not used.
typedef struct StageType {
    size_t bytes;               // Of the operator's struct, which starts zeroed.
    void (*open)(Stage *stage); // May be NULL.
    // On all workers at once. It may emit, as long as operator_has_room says so.
    bool (*push)(Stage *stage, Operator *op, int input, const Batch *batch, Error *err);
    // On the coordinator: before the first step, and after each until the stage is done. Other
    // stages' output may come first, so a step need not have called `push` or `produce` at all.
    bool (*settle)(Stage *stage, TaskPool *pool, Error *err);
    // On all workers at once, while the stage is ready. Emits a few batches at most, or clears
    // `more` if there is nothing to claim before the next `settle`. To give its rows in order, it
    // first sets the context's `order`. Every batch must outlive the call as the arena does.
    bool (*produce)(Stage *stage, Operator *op, bool *more, Error *err);
    void (*close)(Stage *stage); // At any time between steps.
    bool takes_kept_rows;        // `push` honours Batch.kept.
} StageType;

static inline bool stage_is_short_of_memory(const Stage *stage) {
    return budget_is_short(&stage->budget);
}

const StageType *stage_type(PlanKind kind); // NULL for an operator that keeps nothing.

extern const StageType aggregate_stage, join_stage, keyed_stage, limit_stage, sort_stage,
    window_stage;

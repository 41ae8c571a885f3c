// limit.c: LIMIT and OFFSET without ORDER BY. Rows are counted between steps, where the order of
// their slices is known.
#include "operator/stage.h"

enum { HELD_BYTES_MAX = 8 << 20 };

typedef struct Held {
    Batch batch;
    uint64_t order;
    size_t number; // Among its worker's.
} Held;

typedef LIST(Held) HeldList;

typedef struct LimitWorker {
    Arena arena;
    HeldList held;
} LimitWorker;

typedef struct Limit {
    Stage stage;
    LimitWorker *workers;
    uint64_t to_skip, to_give;
    atomic_uint_least64_t held_rows;
    HeldList ready; // In order.
    atomic_size_t next;
    uint64_t given_batches; // Before those.
} Limit;

static void limit_open(Stage *stage) {
    Limit *limit = (Limit *)stage;
    limit->to_skip = (uint64_t)stage->plan->sort.offset;
    limit->to_give = (uint64_t)stage->plan->sort.limit;
    limit->workers = NEW_ARRAY(LimitWorker, (size_t)stage->workers);
    for (int i = 0; i < stage->workers; i++)
        limit->workers[i].arena.budget = &stage->budget;
}

static Batch copy_rows(const Batch *batch, uint32_t first, uint32_t count, Arena *arena) {
    uint32_t *rows = arena_allocate(arena, count * sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++)
        rows[i] = first + i;
    return batch_gather(batch, rows, count, arena);
}

static bool limit_push(Stage *stage, Operator *op, int input, const Batch *batch, Error *err) {
    Limit *limit = (Limit *)stage;
    LimitWorker *worker = &limit->workers[op->context->worker];
    uint64_t wanted = limit->to_skip + limit->to_give;
    uint32_t count = (uint32_t)MIN(batch->row_count, wanted);
    Held held = {copy_rows(batch, 0, count, &worker->arena), op->context->order,
                 worker->held.count};
    LIST_PUSH(&worker->held, held);
    limit->held_rows += count;
    if (limit->held_rows >= wanted || budget_used(&stage->budget) > HELD_BYTES_MAX)
        stage->wants_to_settle = true;
    return true;
}

static int by_order(const void *left, const void *right) {
    const Held *a = left, *b = right;
    if (a->order != b->order) return a->order < b->order ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void choose_rows(Limit *limit) {
    HeldList *ready = &limit->ready;
    limit->given_batches += ready->count;
    ready->count = 0;
    limit->next = 0;
    limit->held_rows = 0;
    for (LimitWorker *worker = limit->workers; worker < limit->workers + limit->stage.workers;
         worker++) {
        for (size_t i = 0; i < worker->held.count; i++)
            LIST_PUSH(ready, worker->held.items[i]);
        worker->held.count = 0;
    }
    if (ready->count > 0) qsort(ready->items, ready->count, sizeof(Held), by_order);

    size_t kept = 0;
    for (size_t i = 0; i < ready->count; i++) {
        Batch batch = ready->items[i].batch;
        uint32_t first = (uint32_t)MIN(batch.row_count, limit->to_skip);
        uint32_t count = (uint32_t)MIN(batch.row_count - first, limit->to_give);
        limit->to_skip -= first;
        limit->to_give -= count;
        if (count < batch.row_count)
            batch = copy_rows(&batch, first, count, &limit->workers->arena);
        if (count > 0) ready->items[kept++].batch = batch;
    }
    ready->count = kept;
}

static bool limit_settle(Stage *stage, TaskPool *pool, Error *err) {
    Limit *limit = (Limit *)stage;
    if (limit->next >= limit->ready.count) choose_rows(limit);
    if (limit->ready.count > 0) {
        stage->status = STAGE_READY;
        return true;
    }
    for (int i = 0; i < stage->workers; i++)
        arena_deinit(&limit->workers[i].arena);
    stage->time = stage->input_time;
    stage->status = limit->to_give == 0 || stage->input_ended[0] ? STAGE_DONE : STAGE_WAITING;
    return true;
}

static bool limit_produce(Stage *stage, Operator *op, bool *more, Error *err) {
    Limit *limit = (Limit *)stage;
    size_t index = limit->next++;
    *more = index < limit->ready.count;
    op->context->order = limit->given_batches + index;
    return !*more || operator_emit(op, &limit->ready.items[index].batch, err);
}

static void limit_close(Stage *stage) {
    Limit *limit = (Limit *)stage;
    for (int i = 0; i < stage->workers; i++) {
        arena_deinit(&limit->workers[i].arena);
        free(limit->workers[i].held.items);
    }
    free(limit->workers);
    free(limit->ready.items);
}

const StageType limit_stage = {sizeof(Limit), limit_open,    limit_push,
                               limit_settle,  limit_produce, limit_close};

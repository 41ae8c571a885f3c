// stage.c: runs a keyed node. In a step its rows gather in the exchanges. Between steps comes a
// round, in which each shard takes its rows and then the new watermark. The next steps take the
// round's output, and only then does the stage's own watermark follow.
#include "base/calendar.h"
#include "base/clock.h"
#include "base/time_text.h"
#include "operator/keyed/shard.h"
#include "state/state.h"

enum {
    // Gives each shard whole batches, and still mostly fits the processor's cache.
    ROUND_BYTES_PER_WORKER = 2 << 20,
    OUTPUT_ROUNDS = 4, // The output has room for so many times a round's input.
    CLOCK_WAIT_MS_MAX = 5000,
};

typedef struct KeyedStage {
    Stage stage;
    Arena arena;
    KeyedWork work;
    int shard_count;
    KeyedShard **shards;
    size_t round_bytes;
    int64_t watermark_us;     // That the shards have been given.
    int64_t last_clock_us;    // No row that is gathered came before it.
    atomic_int next_reporter; // The shard whose rejects are to be handed over.
    bool has_rejects;
} KeyedStage;

// The end of the input closes such windows before the clock does. A row that a later run put in one
// would give it a second result, which in a table with a key would replace the first.
static bool has_clock_windows(const Stage *stage) {
    const PlanKeyed *plan = stage->plan->keyed;
    return plan->by_clock && plan->kind == KEYED_WINDOW_AGGREGATE;
}

static void wait_for_closed_windows(Stage *stage) {
    if (!has_clock_windows(stage) || stage->reached_us < stage->clock_us) return;
    int64_t wait_ms = (stage->reached_us - stage->clock_us) / MICROS_PER_MILLI + 2;
    if (wait_ms > CLOCK_WAIT_MS_MAX) return;
    clock_sleep_ms(wait_ms);
    stage->clock_us = clock_steady_us();
}

static bool refuse_closed_windows(const Stage *stage, Error *err) {
    char time[TIME_TEXT_MAX];
    size_t length = timestamp_print(stage->reached_us + MICROS_PER_MILLI, 3, ' ', time);
    error_set(err, ERR_UNSUPPORTED,
              "new rows fall in a window of processing time that an earlier run closed, at the end "
              "of its input");
    error_hint(err,
               "Run the job after %.*s UTC. SET 'execution.close-windows-at-end' = 'false' to "
               "leave windows open for the next run.",
               (int)length, time);
    return error_at(err, stage->plan->keyed->span);
}

// The state is restored after the stages are opened, and decides the number of shards.
static bool start(KeyedStage *keyed, Error *err) {
    Stage *stage = &keyed->stage;
    KeyedWork *work = &keyed->work;
    keyed->shard_count = state_shard_count(stage->state);
    keyed->shards = ARENA_ARRAY(&keyed->arena, KeyedShard *, (size_t)keyed->shard_count);
    keyed->round_bytes = MIN((size_t)stage->workers * ROUND_BYTES_PER_WORKER,
                             stage->budget.limit_bytes / (OUTPUT_ROUNDS + 2));
    keyed->watermark_us = stage->reached_us;
    wait_for_closed_windows(stage);

    work->stage = stage;
    work->scratch = ARENA_ARRAY(&keyed->arena, Arena, 2 * (size_t)stage->workers);
    for (int i = 0; i < 2 * stage->workers; i++)
        work->scratch[i].budget = &stage->budget;
    for (size_t i = 0; i < stage->plan->input_count; i++) {
        work->formats[i] = row_format(stage->plan->inputs[i]->schema, &keyed->arena);
        exchange_init(&work->exchanges[i], &work->formats[i], stage->plan->keyed->inputs[i].keys,
                      keyed->shard_count, stage->workers, &stage->budget);
    }
    output_init(&work->output, stage, keyed->shard_count, OUTPUT_ROUNDS * keyed->round_bytes,
                &keyed->arena);

    for (int i = 0; i < keyed->shard_count; i++) {
        keyed->shards[i] = keyed_shard_open(work, i, keyed->watermark_us, err);
        if (!keyed->shards[i]) return false;
    }
    return true;
}

static void keyed_close(Stage *stage) {
    KeyedStage *keyed = (KeyedStage *)stage;
    if (!keyed->shards) return;
    for (int i = 0; i < keyed->shard_count; i++)
        keyed_shard_close(keyed->shards[i]);
    for (size_t i = 0; i < stage->plan->input_count; i++)
        exchange_deinit(&keyed->work.exchanges[i]);
    for (int i = 0; i < 2 * stage->workers; i++)
        arena_deinit(&keyed->work.scratch[i]);
    output_deinit(&keyed->work.output);
    arena_deinit(&keyed->arena);
}

static size_t gathered_bytes(const KeyedStage *keyed) {
    return keyed->work.exchanges[0].bytes + keyed->work.exchanges[1].bytes;
}

static bool keyed_push(Stage *stage, Operator *op, int input, const Batch *batch, Error *err) {
    KeyedStage *keyed = (KeyedStage *)stage;
    const OperatorContext *context = op->context;
    exchange_add(&keyed->work.exchanges[input], context->worker, context->order, batch,
                 context->arena);
    if (gathered_bytes(keyed) >= keyed->round_bytes) stage->wants_to_settle = true;
    return true;
}

// Rounds.

static int64_t next_time(const KeyedStage *keyed) {
    int64_t first_us = INT64_MAX;
    for (int i = 0; i < keyed->shard_count; i++)
        first_us = MIN(first_us, keyed_shard_next_time(keyed->shards[i]));
    return first_us;
}

static bool run_shard(void *context, size_t index, int worker, Error *err) {
    KeyedStage *keyed = context;
    return keyed_shard_run(keyed->shards[index], worker, keyed->watermark_us, err);
}

// The second input's rows go first. Where it is a dimension, that saves retractions.
static bool run_round(KeyedStage *keyed, TaskPool *pool, Error *err) {
    KeyedWork *work = &keyed->work;
    size_t input_count = keyed->stage.plan->input_count;
    uint32_t place = 0;
    for (size_t i = input_count; i-- > 0;)
        exchange_seal(&work->exchanges[i], &place);
    bool ok = task_pool_run(pool, (size_t)keyed->shard_count, run_shard, keyed, err);
    for (size_t i = 0; i < input_count; i++)
        exchange_empty(&work->exchanges[i]);

    keyed->next_reporter = 0;
    keyed->has_rejects = false;
    for (int i = 0; i < keyed->shard_count; i++)
        keyed->has_rejects |= keyed_shard_rejects(keyed->shards[i]).count > 0;
    return ok && output_seal(&work->output, err);
}

static bool has_output(const KeyedStage *keyed) {
    return output_has_rows(&keyed->work.output) ||
           (keyed->has_rejects && keyed->next_reporter < keyed->shard_count);
}

// By the clock, a row that is still to come has a time no earlier than this millisecond.
static int64_t input_watermark(const KeyedStage *keyed) {
    const Stage *stage = &keyed->stage;
    if (!stage->plan->keyed->by_clock || stage->input_time.watermark_us == TIME_END)
        return stage->input_time.watermark_us;
    return floor_divide(stage->clock_us, MICROS_PER_MILLI) * MICROS_PER_MILLI - 1;
}

// All that was emitted has been taken.
static void publish_time(KeyedStage *keyed) {
    Stage *stage = &keyed->stage;
    const PlanKeyed *plan = stage->plan->keyed;
    int64_t done_us = MIN(keyed->watermark_us, next_time(keyed) - 1);
    bool is_done = done_us == keyed->watermark_us && gathered_bytes(keyed) == 0;
    if (plan->by_clock) done_us = is_done ? stage->input_time.watermark_us : TIME_NONE;
    if (done_us != TIME_END && __builtin_sub_overflow(done_us, plan->delay_us, &done_us))
        done_us = TIME_NONE;
    stage->time =
        (StreamTime){MAX(stage->time.watermark_us, done_us), is_done && stage->input_time.is_idle};
}

// The end of the input is not the end of time: a later run goes on from what has been closed.
static void note_reach(KeyedStage *keyed) {
    Stage *stage = &keyed->stage;
    bool has_ended = keyed->watermark_us == TIME_END;
    if (stage->plan->keyed->by_clock && !(has_ended && has_clock_windows(stage))) return;
    if (!has_ended) stage->reached_us = keyed->watermark_us;
    for (int i = 0; i < keyed->shard_count; i++)
        stage->reached_us = MAX(stage->reached_us, keyed_shard_last_time(keyed->shards[i]));
}

static bool keyed_settle(Stage *stage, TaskPool *pool, Error *err) {
    KeyedStage *keyed = (KeyedStage *)stage;
    if (!keyed->shards && !start(keyed, err)) return false;
    if (has_output(keyed)) return true;
    output_empty(&keyed->work.output);
    if (gathered_bytes(keyed) == 0) {
        publish_time(keyed);
    } else if (has_clock_windows(stage) && keyed->last_clock_us <= stage->reached_us) {
        return refuse_closed_windows(stage, err);
    }
    keyed->last_clock_us = stage->clock_us;

    int64_t before_us = keyed->watermark_us;
    keyed->watermark_us = MAX(before_us, input_watermark(keyed));
    if (gathered_bytes(keyed) > 0 || next_time(keyed) <= keyed->watermark_us) {
        if (!run_round(keyed, pool, err)) return false;
    } else {
        for (int i = 0; i < keyed->shard_count && keyed->watermark_us > before_us; i++)
            if (!keyed_shard_run(keyed->shards[i], 0, keyed->watermark_us, err)) return false;
    }
    note_reach(keyed);

    if (has_output(keyed)) {
        stage->status = STAGE_READY;
        stage->time.is_idle = false;
        return true;
    }
    publish_time(keyed);
    bool ended = stage->input_ended[0] && stage->input_ended[stage->plan->input_count - 1];
    stage->status = ended ? STAGE_DONE : STAGE_WAITING;
    return true;
}

static bool keyed_produce(Stage *stage, Operator *op, bool *more, Error *err) {
    KeyedStage *keyed = (KeyedStage *)stage;
    OperatorContext *context = op->context;
    int reporter = keyed->has_rejects ? keyed->next_reporter++ : keyed->shard_count;
    if (reporter < keyed->shard_count) {
        RowRejects rejects = keyed_shard_rejects(keyed->shards[reporter]);
        for (size_t i = 0; i < rejects.count; i++)
            context->report(context, &rejects.items[i]);
        return true;
    }

    Batch batch;
    if (!output_read(&keyed->work.output, context->arena, &batch, &context->order, err))
        return false;
    *more = batch.row_count > 0;
    if (!*more) return true;
    if (stage->plan->keyed->gives == CHANGES_APPEND) batch.kinds = NULL;
    context->results = &batch;
    bool ok = operator_emit(op, &batch, err);
    context->results = NULL;
    return ok;
}

const StageType keyed_stage = {sizeof(KeyedStage), NULL,          keyed_push,
                               keyed_settle,       keyed_produce, keyed_close};

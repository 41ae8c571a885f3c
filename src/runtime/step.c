#include "runtime/step.h"

#include "base/clock.h"
#include "format/json_writer.h"
#include "runtime/watermarks.h"
#include "runtime/worker.h"

enum {
    STEP_MS = 100,
    // Enough that waiting for the slowest task is a small part of a step.
    STEP_BYTES_PER_WORKER = 8 << 20,
    STEP_BUDGET_DIVISOR = 8,
    QUIET_BYTES = 512 << 10,
};

struct Stepper {
    Graph *graph;
    Flow *flow;
    Worker *workers;
    size_t worker_count;
    size_t bytes_max;
    Arena arena; // The coordinator's, for one step.

    int64_t deadline_ms;
    atomic_size_t held_bytes, made_bytes; // What waits for the sinks, and all that slices took.
    atomic_size_t turn; // Producers take turns, so that a busy one does not starve the others.
    atomic_bool full;
    atomic_bool *ended; // For each input.
    bool *dry;          // For each worker and producer.
};

Stepper *stepper_create(Flow *flow) {
    Graph *graph = flow->graph;
    const JobSpec *spec = graph->spec;
    Stepper *stepper = NEW(Stepper);
    stepper->graph = graph;
    stepper->flow = flow;
    stepper->worker_count = (size_t)spec->workers;
    stepper->bytes_max = MIN(stepper->worker_count * STEP_BYTES_PER_WORKER,
                             spec->budget->limit_bytes / STEP_BUDGET_DIVISOR);
    stepper->arena.budget = spec->budget;
    stepper->ended = NEW_ARRAY(atomic_bool, graph->inputs.count);
    stepper->workers = NEW_ARRAY(Worker, stepper->worker_count);
    for (int i = 0; i < spec->workers; i++)
        worker_init(&stepper->workers[i], flow, i, stepper->bytes_max / stepper->worker_count);
    return stepper;
}

void stepper_destroy(Stepper *stepper) {
    if (!stepper) return;
    for (size_t i = 0; i < stepper->worker_count; i++)
        worker_deinit(&stepper->workers[i]);
    arena_deinit(&stepper->arena);
    free(stepper->workers);
    free(stepper->ended);
    free(stepper);
}

static bool a_stage_wants_to_settle(const Flow *flow) {
    for (size_t i = 0; i < flow->stages.count; i++)
        if (flow->stages.items[i]->wants_to_settle) return true;
    return false;
}

static bool take_slice(Stepper *stepper, Worker *worker, Producer producer, bool *dry, Error *err) {
    size_t before = worker->arena.used_bytes;
    ReadResult result = READ_END;
    bool is_input = producer.input != NODE_NONE;
    bool ok = is_input ? stepper->ended[producer.input] ||
                             worker_read(worker, producer.input, &result, err)
                       : worker_produce(worker, producer.node, &result, err);
    if (ok && is_input && result == READ_END) stepper->ended[producer.input] = true;
    *dry = result != READ_SLICE;

    size_t bytes = worker->arena.used_bytes - before;
    bool was_large = worker->arena.used_bytes >= stepper->bytes_max / stepper->worker_count;
    stepper->made_bytes += bytes;
    if (!worker_recycle(worker)) stepper->held_bytes += bytes;
    if (!ok || worker->must_stop || stepper->held_bytes >= stepper->bytes_max ||
        (was_large && stepper->flow->stages.count > 0) || a_stage_wants_to_settle(stepper->flow) ||
        clock_monotonic_ms() >= stepper->deadline_ms)
        stepper->full = true;
    return ok;
}

static bool take_slices(void *context, size_t index, int worker_number, Error *err) {
    Stepper *stepper = context;
    size_t count = stepper->flow->producers.count;
    bool *dry = stepper->dry + index * count;

    for (size_t flowing = count; flowing > 0 && !stepper->full;) {
        size_t turn = stepper->turn++ % count;
        if (dry[turn]) continue;
        if (!take_slice(stepper, &stepper->workers[worker_number],
                        stepper->flow->producers.items[turn], &dry[turn], err))
            return false;
        flowing -= dry[turn];
    }
    return true;
}

// An input has a backlog if the step ended before any worker had found it dry.
static void note_backlogs(const Stepper *stepper) {
    const Flow *flow = stepper->flow;
    for (size_t i = 0; i < stepper->graph->inputs.count; i++)
        stepper->graph->inputs.items[i]->was_read = false;
    for (size_t i = 0; i < flow->producers.count; i++) {
        if (flow->producers.items[i].input == NODE_NONE) continue;
        Input *input = stepper->graph->inputs.items[flow->producers.items[i].input];
        input->was_read = input->has_backlog = true;
        for (size_t worker = 0; worker < stepper->worker_count; worker++)
            input->has_backlog &= !stepper->dry[worker * flow->producers.count + i];
    }
}

static bool finish_inputs(Stepper *stepper, Error *err) {
    SourceProgress sum = {0};
    bool total_known = true;
    for (size_t i = 0; i < stepper->graph->inputs.count; i++) {
        Input *input = stepper->graph->inputs.items[i];
        const SourceType *type = input->source->type;
        if (type->finish_step && !input->ended && !type->finish_step(input->source, err))
            return false;
        input->ended |= stepper->ended[i];
        if (!type->progress) continue;

        SourceProgress progress = type->progress(input->source);
        sum = (SourceProgress){sum.done + progress.done, sum.total + progress.total,
                               sum.bytes + progress.bytes};
        total_known &= progress.total > 0 || input->ended;
    }
    if (!total_known) sum.total = 0;
    stepper->graph->stats->progress = sum;
    return true;
}

static bool handle_rejects(Stepper *stepper, Error *err) {
    LIST(Reject) rejects = {0};
    for (size_t i = 0; i < stepper->worker_count; i++)
        for (size_t at = 0; at < stepper->workers[i].rejects.count; at++)
            ARENA_PUSH(&stepper->arena, &rejects, stepper->workers[i].rejects.items[at]);
    return rejects_handle(stepper->graph, rejects.items, rejects.count, &stepper->arena, err);
}

// One worker has all the batches of a slice, so their numbers order them.
static int by_target_and_source_order(const void *left, const void *right) {
    const OutputBatch *a = left, *b = right;
    if (a->target != b->target) return a->target < b->target ? -1 : 1;
    if (a->input != b->input) return a->input < b->input ? -1 : 1;
    if (a->sequence != b->sequence) return a->sequence < b->sequence ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

// The records are gone by now, so a row that the sink refuses is reported as it is.
static bool write_target(Stepper *stepper, const Target *target, const Batch *batches, size_t count,
                         Error *err) {
    Graph *graph = stepper->graph;
    Sink *sink = target->sink;
    sink->keeps_refusals = graph->dead_letter != NULL;
    if (!sink->type->write(sink, batches, count, graph->pool, err)) return false;

    size_t refused = sink->refusals.count;
    if (refused == 0) return true;
    graph->stats->rows_written -= refused;
    Reject *rejects = ARENA_ARRAY(&stepper->arena, Reject, refused);
    for (size_t i = 0; i < refused; i++) {
        const Refusal *refusal = &sink->refusals.items[i];
        Bytes row = json_row_text(refusal->batch, refusal->row, &stepper->arena);
        rejects[i] = (Reject){
            NULL, target, REJECT_FAILED, refusal->reason, .origin.raw = row, .sequence = i};
    }
    return rejects_handle(graph, rejects, refused, &stepper->arena, err);
}

static bool write_targets(Stepper *stepper, Error *err) {
    Graph *graph = stepper->graph;
    LIST(OutputBatch) outputs = {0};
    for (size_t i = 0; i < stepper->worker_count; i++)
        for (size_t at = 0; at < stepper->workers[i].outputs.count; at++)
            ARENA_PUSH(&stepper->arena, &outputs, stepper->workers[i].outputs.items[at]);
    if (outputs.count > 0)
        qsort(outputs.items, outputs.count, sizeof(OutputBatch), by_target_and_source_order);

    Batch *batches = ARENA_ARRAY(&stepper->arena, Batch, outputs.count);
    for (size_t i = 0, next = 0; i < graph->targets.count; i++) {
        const Target *target = &graph->targets.items[i];
        size_t count = 0;
        for (; next < outputs.count && outputs.items[next].target == i; next++) {
            batches[count++] = outputs.items[next].batch;
            graph->stats->rows_written += outputs.items[next].batch.row_count;
        }
        if (target->spec && !write_target(stepper, target, batches, count, err))
            return error_context(err, "writing to %s", target->name);
    }
    return true;
}

// Whether the step has moved a stage or an input on, so that the next should follow at once.
static bool made_headway(const Stepper *stepper) {
    for (size_t i = 0; i < stepper->flow->producers.count; i++) {
        size_t input = stepper->flow->producers.items[i].input;
        if (input == NODE_NONE || stepper->ended[input]) return true;
    }
    return stepper->full || stepper->made_bytes >= QUIET_BYTES;
}

bool stepper_run(Stepper *stepper, bool *quiet, Error *err) {
    stepper->deadline_ms = clock_monotonic_ms() + STEP_MS;
    stepper->held_bytes = stepper->made_bytes = 0;
    stepper->full = false;
    for (size_t i = 0; stepper->graph->watermarks && i < stepper->worker_count; i++)
        worker_set_watermarks(&stepper->workers[i]);
    stepper->dry =
        ARENA_ARRAY(&stepper->arena, bool, stepper->worker_count * stepper->flow->producers.count);
    bool ok =
        task_pool_run(stepper->graph->pool, stepper->worker_count, take_slices, stepper, err) &&
        finish_inputs(stepper, err) && handle_rejects(stepper, err) && write_targets(stepper, err);
    *quiet = !made_headway(stepper);

    note_backlogs(stepper);
    Watermarks *watermarks = ok ? stepper->graph->watermarks : NULL;
    if (watermarks) watermarks_advance(watermarks, &stepper->arena);
    for (size_t i = 0; i < stepper->worker_count; i++) {
        stepper->graph->stats->rows_read += stepper->workers[i].rows_read;
        worker_reset(&stepper->workers[i]);
    }
    arena_reset(&stepper->arena);
    return ok && flow_settle(stepper->flow, err);
}

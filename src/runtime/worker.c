#include "runtime/worker.h"

#include "format/json_writer.h"
#include "runtime/watermarks.h"

// An order within one producer, made into one across them all.
enum { SEQUENCE_BITS = 52 };

typedef struct ChainContext {
    OperatorContext context; // First, so that callbacks find the chain.
    struct Chain *chain;
} ChainContext;

// What the operators of one target's query share. Rows that have been through a stage no longer
// stand for one record, so from there on operators have a context of their own.
typedef struct Chain {
    ChainContext of_records, of_results;
    Worker *worker;
    const Target *target;
    const Feed *feed; // Of the batch being pushed.
} Chain;

// Takes the rows that reach the end of a query, or one input of a stage.
typedef struct Inlet {
    Operator op;
    Stage *stage;
    Operator *outlet;
    int side;
} Inlet;

static const Chain *chain_of(const OperatorContext *context) {
    return ((const ChainContext *)context)->chain;
}

static bool covers(const Worker *worker, size_t cursor) {
    return worker->slice.covered >> cursor & 1;
}

static bool has_rows(const Worker *worker, const Target *target, const Feed *feed) {
    return target->done || covers(worker, feed->cursor);
}

static bool has_rejects(const Worker *worker, const Target *target, const Feed *feed) {
    return has_rows(worker, target, feed) || target->rejects_done ||
           covers(worker, feed->reject_cursor);
}

static void add_reject(Worker *worker, Reject reject) {
    Source *source = reject.input ? reject.input->source : NULL;
    if (source && source->type->origin)
        reject.origin = source->type->origin(source, worker->slice.worker, reject.record);
    reject.origin.raw.data = arena_text(&worker->arena, reject.origin.raw);
    reject.reason = arena_strdup(&worker->arena, reject.reason);
    reject.input_index = worker->input;
    reject.sequence = worker->slice.sequence;
    reject.batch = worker->batch;
    ARENA_PUSH(&worker->arena, &worker->rejects, reject);
    worker->must_stop |= reject_stops_job(&reject, worker->graph);
}

static void reject_row(OperatorContext *context, Reject reject) {
    const Chain *chain = chain_of(context);
    reject.target = chain->target;
    if (context == &chain->of_results.context) {
        if (context->results)
            reject.origin.raw = json_row_text(context->results, reject.record, context->arena);
        add_reject(chain->worker, reject);
    } else if (!has_rejects(chain->worker, chain->target, chain->feed)) {
        reject.input = chain->feed->input;
        add_reject(chain->worker, reject);
    }
}

static void fail_row(OperatorContext *context, uint32_t record, const RowFailure *failure) {
    reject_row(context,
               (Reject){.reason = failure->reason, .span = failure->span, .record = record});
}

static void skip_row(OperatorContext *context, uint32_t record, const char *reason) {
    reject_row(context, (Reject){.kind = REJECT_SKIPPED, .reason = reason, .record = record});
}

static void report_row(OperatorContext *context, const RowReject *row) {
    const Chain *chain = chain_of(context);
    add_reject(chain->worker, (Reject){NULL, chain->target, row->kind, row->reason, row->span,
                                       .origin.raw = row->row.data ? row->row : bytes_of("")});
}

static bool collect_rows(Operator *end, const Batch *batch, Error *err) {
    const Chain *chain = chain_of(end->context);
    Worker *worker = chain->worker;
    OutputBatch output = {*batch, (size_t)(chain->target - worker->graph->targets.items),
                          worker->input, end->context->order, worker->outputs.count};
    output.batch.schema = chain->target->spec->insert.query->schema;
    ARENA_PUSH(&worker->arena, &worker->outputs, output);
    return true;
}

static bool enter_stage(Operator *op, const Batch *batch, Error *err) {
    const Inlet *inlet = (const Inlet *)op;
    return inlet->stage->type->push(inlet->stage, inlet->outlet, inlet->side, batch, err);
}

static bool is_being_read(const Worker *worker, const Feed *feed) {
    return feed->input == worker->graph->inputs.items[worker->input];
}

// The feed through which the target is reading now, or NULL.
static const Feed *present_feed(const Worker *worker, const Target *target) {
    for (size_t i = 0; i < target->feeds.count; i++)
        if (is_being_read(worker, &target->feeds.items[i])) return &target->feeds.items[i];
    return NULL;
}

// A record that cannot be read concerns all targets alike, so it is reported once for all. But a
// target that is further on may have read it with other columns, and then the rest each report it.
static void reject_record(SliceOutput *slice, uint32_t record, RejectKind kind,
                          const char *reason) {
    Worker *worker = (Worker *)slice;
    const Target *first = worker->graph->targets.items, *end = first + worker->graph->targets.count;
    Reject reject = {worker->graph->inputs.items[worker->input], .kind = kind, .reason = reason,
                     .record = record};
    bool any_past = false;
    for (const Target *target = first; target < end; target++) {
        const Feed *feed = present_feed(worker, target);
        any_past |= feed && has_rejects(worker, target, feed);
    }

    if (!any_past) add_reject(worker, reject);
    for (reject.target = first; any_past && reject.target < end; reject.target++) {
        const Feed *feed = present_feed(worker, reject.target);
        if (feed && !has_rejects(worker, reject.target, feed)) add_reject(worker, reject);
    }
    worker->batch++; // Record numbers repeat in the source's next batch, even if this one is empty.
}

static bool push_batch(SliceOutput *slice, const Batch *batch, Error *err) {
    Worker *worker = (Worker *)slice;
    DEBUG_ASSERT(batch_is_valid(batch));
    if (worker->graph->watermarks && batch->row_count > 0)
        watermarks_observe(worker->graph->watermarks, worker->input, slice->worker, batch,
                           &worker->arena);

    bool is_new = false;
    for (size_t i = 0; batch->row_count > 0 && i < worker->leaves.count; i++) {
        const FlowNode *node = &worker->flow->nodes.items[worker->leaves.items[i]];
        if (!is_being_read(worker, node->feed) || node->demand == DEMAND_NEVER ||
            has_rows(worker, node->target, node->feed))
            continue;
        Chain *chain = &worker->chains[node->target - worker->graph->targets.items];
        chain->feed = node->feed;
        chain->of_records.context.order = chain->of_results.context.order =
            ((uint64_t)worker->input << SEQUENCE_BITS) + slice->sequence;
        is_new |= node->plan->kind == PLAN_SCAN;
        Operator *leaf = &worker->operators[worker->leaves.items[i]];
        if (!leaf->type->push(leaf, batch, err)) return false;
    }
    if (is_new) worker->rows_read += batch->row_count;
    worker->batch++;
    return true;
}

static Operator *consumer_of(Worker *worker, const FlowNode *node, OperatorContext *context) {
    static const OperatorType end_type = {.push = collect_rows}, stage_type = {.push = enter_stage};
    Inlet inlet = {{&end_type, .context = context}};
    if (node->parent != NODE_NONE) {
        Stage *stage = worker->flow->nodes.items[node->parent].stage;
        if (!stage) return &worker->operators[node->parent];
        inlet = (Inlet){{&stage_type}, stage, &worker->operators[node->parent], node->side};
        // A stage that was done before the first step is closed, and has no type.
        inlet.op.takes_kept_rows = stage->type && stage->type->takes_kept_rows;
    }
    return arena_copy(&worker->graph->arena, &inlet, sizeof inlet);
}

static void add_operators(Worker *worker) {
    const Flow *flow = worker->flow;
    Arena *arena = &worker->graph->arena;
    bool *after_stage = ARENA_ARRAY(arena, bool, flow->nodes.count);
    for (size_t i = flow->nodes.count; i-- > 0;) {
        const FlowNode *node = &flow->nodes.items[i];
        after_stage[i] |= node->stage != NULL;
        if (node->parent != NODE_NONE) after_stage[node->parent] |= after_stage[i];
    }

    worker->operators = ARENA_ARRAY(arena, Operator, flow->nodes.count);
    for (size_t i = 0; i < flow->nodes.count; i++) {
        const FlowNode *node = &flow->nodes.items[i];
        Chain *chain = &worker->chains[node->target - worker->graph->targets.items];
        OperatorContext *context =
            after_stage[i] ? &chain->of_results.context : &chain->of_records.context;
        operator_init(&worker->operators[i], node->plan, context,
                      consumer_of(worker, node, context));
        if (node->feed) ARENA_PUSH(arena, &worker->leaves, i);
    }
}

void worker_init(Worker *worker, Flow *flow, int number, size_t arena_bytes_max) {
    Graph *graph = flow->graph;
    *worker = (Worker){
        .slice = {number, &worker->arena, .emit = push_batch, .reject = reject_record},
        .graph = graph,
        .flow = flow,
        .arena.budget = graph->spec->budget,
        .chains = ARENA_ARRAY(&graph->arena, Chain, graph->targets.count),
    };
    for (size_t i = 0; i < graph->targets.count; i++) {
        Chain *chain = &worker->chains[i];
        ChainContext context = {
            {&worker->arena, number, 0, arena_bytes_max, fail_row, skip_row, report_row}, chain};
        context.context.lookups = graph->spec->lookups;
        *chain = (Chain){context, context, worker, &graph->targets.items[i]};
    }
    add_operators(worker);
}

void worker_deinit(Worker *worker) {
    for (size_t i = 0; i < worker->flow->nodes.count; i++) {
        worker->flow->nodes.items[i].rows += worker->operators[i].rows_given;
        operator_deinit(&worker->operators[i]);
    }
    arena_deinit(&worker->arena);
}

bool worker_recycle(Worker *worker) {
    if (worker->outputs.count > 0 || worker->rejects.count > 0) return false;
    if (worker->arena.used_bytes > 0) arena_reset(&worker->arena);
    return true;
}

void worker_reset(Worker *worker) {
    memset(&worker->outputs, 0, sizeof worker->outputs);
    memset(&worker->rejects, 0, sizeof worker->rejects);
    worker->rows_read = 0;
    arena_reset(&worker->arena);
}

void worker_set_watermarks(Worker *worker) {
    for (size_t i = 0; i < worker->flow->nodes.count; i++) {
        int64_t watermark_us = worker->flow->nodes.items[i].time.watermark_us;
        if (watermark_us != TIME_END) operator_advance(&worker->operators[i], watermark_us);
    }
}

bool worker_read(Worker *worker, size_t input, ReadResult *result, Error *err) {
    Source *source = worker->graph->inputs.items[input]->source;
    worker->input = input;
    return source->type->read(source, &worker->slice, result, err);
}

bool worker_produce(Worker *worker, size_t node, ReadResult *result, Error *err) {
    Stage *stage = worker->flow->nodes.items[node].stage;
    worker->input = worker->graph->inputs.count + node;
    bool more = true;
    bool ok = stage->type->produce(stage, &worker->operators[node], &more, err);
    *result = more ? READ_SLICE : READ_IDLE;
    return ok;
}

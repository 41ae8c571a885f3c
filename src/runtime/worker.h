// worker.h: one thread's copy of the job's operators, and what it has produced in this step.
#pragma once

#include "runtime/flow.h"
#include "runtime/rejects.h"

// A batch on its way to a sink, with its place in the source order.
typedef struct OutputBatch {
    Batch batch;
    size_t target, input;
    uint64_t sequence, number;
} OutputBatch;

typedef struct Worker {
    SliceOutput slice; // First, so that a source's callbacks find the worker.
    Graph *graph;
    Flow *flow;
    Arena arena;          // Everything that lives for one step.
    struct Chain *chains; // For each target.
    Operator *operators;  // For each node of the flow.
    LIST(size_t) leaves;

    size_t input;   // Being read. Past the inputs, the number of a stage's node.
    uint64_t batch; // Counts the batches that sources have handed over.
    LIST(OutputBatch) outputs;
    LIST(Reject) rejects;
    uint64_t rows_read;
    bool must_stop; // A record failed, and there is no dead-letter table.
} Worker;

void worker_init(Worker *worker, Flow *flow, int number, size_t arena_bytes_max);
void worker_deinit(Worker *worker);
void worker_reset(Worker *worker); // Ends the step.
// Between slices: starts the arena again if nothing in it is still needed, which keeps it in the
// cache. Tells whether it did.
bool worker_recycle(Worker *worker);

void worker_set_watermarks(Worker *worker); // From the flow, for the next step.

// Reads one slice of an input, and pushes it to every target that does not have it yet.
bool worker_read(Worker *worker, size_t input, ReadResult *result, Error *err);
// Likewise takes one slice of a stage's output.
bool worker_produce(Worker *worker, size_t node, ReadResult *result, Error *err);

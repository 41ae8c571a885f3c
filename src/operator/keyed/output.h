// output.h: what the shards of a keyed stage emit in one round, until it has been taken.
// Each shard's rows are a run, which goes to disk if the round gives more than there is room for.
// Reading merges the runs by the places of their rows, and keeps the order within each.
#pragma once

#include "operator/stage.h"
#include "spill/run.h"

#include <pthread.h>

// Places are below this.
#define OUTPUT_PLACES (UINT64_C(1) << 55)

typedef struct Output {
    RunStore store;
    size_t room_bytes;
    uint32_t batch_rows;
    int shard_count;
    Run *runs;
    RunWriter *writers;
    atomic_size_t bytes; // Of this round.

    pthread_mutex_t lock;
    Merge *merge; // Once it is sealed.
    uint64_t batches_read;
} Output;

void output_init(Output *output, Stage *stage, int shard_count, size_t room_bytes, Arena *arena);
void output_deinit(Output *output);

// Where rows stand: each at `by_origin[its origin]`, or if that is NULL at its origin itself. Those
// that have no origin stand at `otherwise`.
typedef struct Placing {
    const uint64_t *by_origin;
    uint64_t otherwise;
} Placing;

// Shards may add at once.
bool output_add(Output *output, int shard, const Batch *batch, Placing placing, Arena *scratch,
                Error *err);
// `shape` has the rows' count, kinds and origins, and no columns.
bool output_add_packed(Output *output, int shard, const char *const *rows, const Batch *shape,
                       Placing placing, Error *err);

// Whether shards should put off the work that can wait for the next round.
static inline bool output_has_plenty(const Output *output) {
    return output->bytes > output->room_bytes / 2;
}

bool output_seal(Output *output, Error *err);
// On all workers at once. Gives the next rows, if there are any, and their number as a batch.
bool output_read(Output *output, Arena *arena, Batch *batch, uint64_t *number, Error *err);
bool output_has_rows(const Output *output); // Between steps.
void output_empty(Output *output);

// run.h: sorted records on disk, and the merging of such runs.
// Threads: one at a time for each writer and each merge.
#pragma once

#include "spill/record.h"
#include "spill/spill_file.h"

// What the runs of one sorter share.
typedef struct RunStore {
    SpillFile *file;
    RowFormat format;
    size_t block_bytes; // A block is larger only if it is one record.
    Budget *budget;
    const atomic_bool *stop;
} RunStore;

// Starts zeroed. Its owner frees `blocks.items`.
typedef struct Run {
    SpillBlocks blocks;
    size_t largest_block_bytes;
    Bytes rest; // Records after those, which are still in memory. Borrowed.
} Run;

// Starts with `store`, `run` and `block.budget` set. Its owner deinitialises `block`.
typedef struct RunWriter {
    const RunStore *store;
    Run *run;
    Buffer block;
} RunWriter;

bool run_writer_add(RunWriter *writer, const char *record, Error *err);
bool run_writer_flush(RunWriter *writer, Error *err);

typedef struct Merge Merge;

// Holds a block of each run, and discards the blocks that it has read. Borrows `runs`.
Merge *merge_create(const RunStore *store, const Run *runs, size_t count, Error *err);
void merge_destroy(Merge *merge); // Accepts NULL.

// The least record that is left, or NULL. Of equal ones, the earliest run's.
const char *merge_first(const Merge *merge);
bool merge_advance(Merge *merge, Error *err); // Ends that record's life.

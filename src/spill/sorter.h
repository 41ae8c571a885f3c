// sorter.h: sorts any number of rows in bounded memory. Workers add batches, and each writes what
// it holds to disk as a sorted run when memory is short. The runs are merged as the rows are read.
// The sort is stable: rows with equal keys come by their `order`, then as they were added.
#pragma once

#include "base/task_pool.h"
#include "column/batch.h"
#include "column/sort_key.h"

typedef struct Sorter Sorter;

// What the pointers lead to is borrowed until the sorter is destroyed.
typedef struct SorterSpec {
    const Type *schema;
    const SortKey *keys; // With none, rows come by their `order`.
    size_t key_count;
    int workers;
    Budget *budget; // Is charged. Rows go to disk while budget_is_short says so.
    const char *spill_folders;
    atomic_uint_least64_t *spilled_bytes; // Or NULL.
    const atomic_bool *stop;              // Or NULL. Once it is set, work fails with ERR_STOPPED.
    uint64_t rows_max;                    // Only so many of the first rows are wanted. 0 for all.
    bool later_first; // Rows with equal keys come the other way round. Not with `rows_max`.
} SorterSpec;

Sorter *sorter_create(const SorterSpec *spec);
void sorter_destroy(Sorter *sorter); // Accepts NULL.

// On all workers at once. Copies the rows. Batches of one `order` must come from one worker.
bool sorter_add(Sorter *sorter, int worker, const Batch *batch, uint64_t order, Error *err);
// Once, after the last add, and outside any run of the pool.
bool sorter_finish(Sorter *sorter, TaskPool *pool, Error *err);

// On all workers at once. Gives the next rows, at most BATCH_ROWS and about 1 MiB of them, in
// `arena`; none at the end. `first_row` is the number of rows that come before them.
bool sorter_read(Sorter *sorter, Arena *arena, Batch *batch, uint64_t *first_row, Error *err);
bool sorter_is_drained(const Sorter *sorter); // Not while another thread reads.

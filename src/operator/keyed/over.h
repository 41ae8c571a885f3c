// over.h: what the files of the OVER operator share.
// A partition's entry is an OverHead, a QueueEnds for each of the plan's positions, and then its
// accumulators. All else that it has is named by its key and its `born_ms`.
//
// Under a TTL a partition expires whole, as in Flink. Its other entries are given twice as long,
// and are written anew once in each TTL while it lives. Those that outlive it have the wrong name
// for a partition that starts again.
#pragma once

#include "operator/keyed/accumulators.h"
#include "sql/stream/over.h"
#include "state/queue.h"

typedef struct OverHead {
    int64_t born_ms, renewed_ms;
    int64_t last_us;
    int64_t row_count, rank, dense_rank;
    QueueEnds frame;
    uint64_t has_held_rows; // They wait for the rest of their peers.
    QueueEnds lags[];
} OverHead;

// The partitions of one call. Heads are copies, since entries move.
typedef struct Partitions {
    uint32_t count;
    const uint32_t *of_rows;
    const Bytes *keys;
    StoredGroup *groups; // With their full names.
    OverHead **heads;
    StateQueue *frames; // Unless the frame is unbounded.
    bool *needs_renewing;
} Partitions;

typedef struct Over {
    Keyed keyed;
    const PlanOver *plan;
    size_t head_bytes;
    StateTable *partitions, *queues, *held_heads, *held_pages, *closed;
    Accumulators *accumulators;
    Arena arena, slice_arena, step_arena;
    RowFormat result_format;
    // A frame keeps only the columns that the calls read.
    ColumnList kept_columns;
    RowFormat kept_format;
} Over;

enum { TIMER_PEERS, TIMER_RANGE }; // A timer is one of these, and the partition's key.

void over_set_timer(Over *over, char kind, Bytes key, int64_t time_us);

static inline size_t over_first_call_column(const Over *over) {
    return plan_width(over->keyed.node) - over->plan->calls.count;
}

// over_peers.c

// Holds the result rows from `first` on, which have one time.
void over_hold_rows(Over *over, const Partitions *partitions, const Batch *batch, uint32_t first,
                    int64_t time_us);
// Emits the held rows of partition `i` with row `source` of `results`, or with its present results
// if that is NULL.
bool over_release_held(Over *over, const Partitions *partitions, uint32_t i, const Vector *results,
                       uint32_t source, Error *err);

// over_positions.c

// Moves each head past its rows, and makes a vector for each of the plan's positions.
void over_find_positions(Over *over, const Partitions *partitions, const Batch *batch,
                         const int64_t *times_us, Vector *results);

// over_frame.c

void over_plan_frame(Over *over);

// Adds the rows to their frames, and makes a vector for each of the plan's calls. It comes before
// over_find_positions().
bool over_slide(Over *over, const Partitions *partitions, const Batch *batch,
                const int64_t *times_us, Vector *results, Error *err);

// Takes rows out of the frames that `is_over` picks, as many as a call should. Those that are left
// with a `page_count` of 0 are empty.
void over_drain(Over *over, const Partitions *partitions, const bool *is_over);

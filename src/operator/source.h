// source.h: what the runtime needs from a connector that reads.
//
// A source is read in slices: a few thousand records from one split (a file or a partition), which
// one worker claims, decodes and pushes through the plan. Every slice claimed in a step is finished
// in that step, so between steps the source has one exact position.
//
// A job's sinks may stand at different positions after a crash (invariant 8), so a source is opened
// with a list of cursors. Each split starts at the lowest of them, no slice straddles one, and each
// slice says which cursors are already past it.
//
// Threads: `read`, `origin` and `split_of` run on all workers at once; the rest on the coordinator,
// between steps.
#pragma once

#include "format/format.h"

#include <jansson.h>

enum { CURSORS_MAX = 64 };

typedef struct Cursor {
    // What `position` once returned, or NULL to start where the source's options say. Such a start
    // is never later than another cursor, so that a sink without a marker misses nothing.
    const json_t *position;
    // The cursor only marks slices as covered, and does not hold the start back. Splits that it
    // does not know, or that no longer match it, are simply not covered.
    bool passive;
    // With --fresh, the position that was given up. A source whose runs each read a part of its
    // splits keeps from this the splits that it does not read now.
    const json_t *abandoned;
} Cursor;

typedef struct SourceStart {
    const Cursor *cursors; // At least one is not passive. Borrowed for the call.
    size_t cursor_count;
    int workers;
    Budget *budget;
    const atomic_bool *stop; // Set by a signal. Long waits watch it and fail with ERR_STOPPED.
    // Nothing shows in which order slices come, so a later one may be read before an earlier one.
    // Their `sequence` still gives that order.
    bool any_order;
    const char *spill_folder;
    int64_t drift_ms; // How far in event time a split may run ahead before it has to give way.
} SourceStart;

// Where a source hands over what it read. The runtime fills this in for each worker.
typedef struct SliceOutput {
    int worker;
    Arena *arena; // For batches. Reset when the step ends.

    // The source sets these two before it emits or rejects.
    uint64_t sequence; // Rises with each slice claimed, and so restores the order within a split.
    uint64_t covered;  // Bit i: cursor i is already past this slice.

    // The batch's columns are the request's physical ones, then its metadata ones.
    bool (*emit)(struct SliceOutput *output, const Batch *batch, Error *err);
    void (*reject)(struct SliceOutput *output, uint32_t record, RejectKind kind,
                   const char *reason);
} SliceOutput;

// A record that has to be reported. `place` means something only to the source: a line number is
// not known until the slices before it are done.
typedef struct Origin {
    Bytes raw;
    uint64_t place[3];
} Origin;

typedef enum ReadResult {
    READ_SLICE, // Made progress, even if that gave no rows.
    READ_IDLE, // No input is available now. The worker leaves this source for the rest of the step.
    READ_END,  // No slice is left to claim, and none will come.
} ReadResult;

// In any one unit, counted for this run. `total` is 0 if unknown.
typedef struct SourceProgress {
    uint64_t done, total;
    uint64_t bytes; // Of raw records.
} SourceProgress;

// A file or a partition that may still give records.
typedef struct Split {
    uint64_t id;
    bool has_input;       // It is only waiting for its turn, and so is never taken for idle.
    int64_t watermark_us; // The runtime's to set. INT64_MIN until it has one.
} Split;

typedef LIST(Split) SplitList;

typedef struct Source {
    const struct SourceType *type;
    bool endless;
    // The start that the options name moves with time, as "latest-offset" does. The job then
    // commits its first position at once, so that a restart does not skip what arrived in between.
    bool start_moves;
    // Set by the job before `open`: later rows replace earlier ones, so files must not interleave.
    bool in_order;
} Source;

// Hooks that a source does not need stay NULL, except for `open`, `read` and `destroy`.
typedef struct SourceType {
    bool (*open)(Source *source, const SourceStart *start, Error *err);
    // Reads one slice. May wait a few milliseconds for input.
    bool (*read)(Source *source, SliceOutput *output, ReadResult *result, Error *err);
    // Describes a record of the batch being emitted, or one being rejected. Called from inside
    // `emit` or `reject`; the runtime copies `raw`.
    Origin (*origin)(Source *source, int worker, uint32_t record);
    // For watermarks: the split of a record in the batch being emitted, and the unfinished splits.
    // Without the first, all records are of split 0. Without the second, that is the only one.
    uint64_t (*split_of)(Source *source, int worker, uint32_t record);
    void (*list_splits)(Source *source, SplitList *splits, Arena *arena);
    // Takes that list back, with watermarks: the splits that are furthest behind should go first.
    void (*favour_behind)(Source *source, const SplitList *splits);
    // Runs after every step, also an idle one: settles positions and looks for new splits.
    bool (*finish_step)(Source *source, Error *err);
    // "events.jsonl line 12", for an origin of the step just finished.
    const char *(*place)(Source *source, const Origin *origin, Arena *arena);
    // Runs before each checkpoint. Fails if what was read since the last one must not land, as when
    // the input turns out to have been replaced.
    bool (*confirm)(Source *source, Error *err);
    // A new object with a "version": for each split, the further of the reader and that cursor. It
    // keeps the cursor's entries for splits that this run does not read. Holds no secrets. Sources
    // that cannot be read again have no such hook.
    json_t *(*position)(Source *source, size_t cursor);
    // Every sink has committed `position`. For monitoring only: failures are logged.
    void (*committed)(Source *source, const json_t *position);
    SourceProgress (*progress)(const Source *source);
    // For EXPLAIN ANALYZE, once reading is over: appends lines on what was read and skipped.
    void (*explain)(const Source *source, Buffer *out);
    void (*destroy)(Source *source); // Also without an open, or after a failed one.
} SourceType;

// Passes on what a decoder rejected. Record numbers are those of the decode call.
static inline void slice_reject_all(SliceOutput *output, const Decoded *decoded) {
    for (size_t i = 0; i < decoded->rejects.count; i++) {
        const DecodeReject *reject = &decoded->rejects.items[i];
        output->reject(output, reject->record, reject->kind, reject->reason);
    }
}

// sink.h: what the runtime needs from a connector that writes.
// Threads: the coordinator, except for `commit`. That runs on the job's commit thread, beside
// `write` calls for the next epoch but never beside `prepare`.
#pragma once

#include "base/marker.h"
#include "base/properties.h"
#include "base/task_pool.h"
#include "base/upkeep_stats.h"
#include "column/batch.h"

typedef struct SinkStart {
    const char *job; // Names the job's marker in this sink.
    RollbackChoice after_rollback;
    int workers;
    Budget *budget;
    bool transient; // The job commits once and never runs again, so its marker need not last.
    const char *spill_folder;
    const atomic_bool *stop;
    const Properties *upkeep; // From SET.
    bool streams;             // The job commits as it goes, and not once its input is all read.
    struct Disks *disks;      // For what outlasts the job and can be made again.
} SinkStart;

// What a sink has made ready to commit.
typedef struct Prepared {
    json_t
        *pending; // Owned by the caller, and stored in the checkpoint. NULL if nothing was written.
    uint64_t files, bytes;
} Prepared;

typedef struct SinkCommit {
    const Marker *previous; // The commit is valid only on top of this marker (invariant 6).
    const Marker *next;
    const json_t *pending; // NULL to advance the marker alone.
    bool restored;         // From a checkpoint: check that the files still exist (invariant 7).
} SinkCommit;

// A row that a sink has left out, because what it writes to will not take it.
typedef struct Refusal {
    const Batch *batch;
    uint32_t row;
    const char *reason;
} Refusal;

typedef struct Sink {
    const struct SinkType *type;
    // After `open`: names this very table, so that one dropped and made again under the same name
    // is told apart. NULL for a sink that keeps no marker, or whose table does not exist yet.
    const char *identity;
    const struct EditCounts *edits; // Unless it only appends: what it has committed so far.
    bool upserts;                   // Those are the effect of rows, and not of a statement.
    bool reads_watermark;
    int64_t watermark_us; // The runtime's to set: that of the rows written, as in stream_time.h.
    // Of the last `write`. Unless the runtime sets `keeps_refusals` the first ends the job, so the
    // sink writes nothing after it.
    LIST(Refusal) refusals;
    bool keeps_refusals;
} Sink;

// Sinks without transactions have only `write` and `destroy`.
typedef struct SinkType {
    // Fills `marker` with the job's last commit to this sink, or leaves it zeroed.
    bool (*open)(Sink *sink, const SinkStart *start, Marker *marker, Error *err);
    // Takes one step's rows, in source order. The batches end with the call. Runs after every step,
    // also with no batches, so that a sink can give memory back.
    bool (*write)(Sink *sink, const Batch *batches, size_t count, TaskPool *pool, Error *err);
    // Ends the epoch: makes all that was written durable, though not yet visible.
    bool (*prepare)(Sink *sink, TaskPool *pool, Prepared *prepared, Error *err);
    // Succeeds if the sink's marker is `next` afterwards, whoever made it so. Fails with
    // ERR_CONFLICT if it is neither `previous` nor `next`, and with ERR_NOT_FOUND if restored files
    // are gone; in both cases nothing was applied.
    bool (*commit)(Sink *sink, const SinkCommit *commit, Error *err);
    // Removes the files of a `pending` that no checkpoint holds and that will never be committed.
    void (*discard)(Sink *sink, const json_t *pending);
    void (*destroy)(Sink *sink); // Removes what was written but not prepared.
    // After the last commit: ends what the sink does in the background, and adds to `stats`.
    void (*finish)(Sink *sink, UpkeepStats *stats);

    // A job with state cannot read an epoch again, and calls these two if the sink has them.
    // On the commit thread: writes to `url` what `prepare` left in memory, and notes that in
    // `pending`. The runtime removes the file.
    bool (*persist)(Sink *sink, const char *url, json_t *pending, Error *err);
    // Fails as the commit of a restored `pending` would, if its files are gone. Changes nothing.
    bool (*check)(Sink *sink, const json_t *pending, Error *err);
} SinkType;

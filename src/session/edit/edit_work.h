// edit_work.h: a MERGE, UPDATE or DELETE as part of a job. The job reads the source, like that of
// an INSERT, into a sink that only spools it. The sink's commit does the rest: it joins the spool
// with the table, writes the edits, and commits them with the job's marker.
//
// A spool dies with its process. An epoch that was not merged has left no trace in the table, so
// the next run reads it again from the marker (invariant 8). Only if the job has state does the
// spool go into the checkpoint: see stored_spool.h.
#pragma once

#include "session/edit/keyed_spool.h"
#include "session/lake.h"
#include "session/settings.h"

// How often a statement, or an epoch, is tried while other writers keep changing what it read.
enum { EDIT_ATTEMPTS_MAX = 8 };

// Lives in the session's arena.
typedef struct EditWork {
    EditCommand command;
    BoundEdit bound;
    const LakeTable *table;
    Properties hints;
    Settings settings;
    PlanSources subqueries; // What the second part reads beside the spool and the target.
    // The source or a subquery reads the target too, so the edit must be of that same version.
    bool rereads_target;
} EditWork;

// edit_runner.c

// The sink for `work->bound.source`. Its commit fails with ERR_STALE, having applied nothing, if
// the statement has to be planned again. Creating one checks its options and does no I/O.
Sink *edit_runner_create(const EditWork *work, Error *err);

// For an ERR_STALE that another attempt follows, and for the last one. That returns false.
void edit_log_conflict(const EditWork *work, const Error *cause);
bool edit_report_contention(Error *err);

// edit_attempt.c

typedef struct EditAttempt {
    const EditWork *work;
    const SinkStart *start;
    const TableMetadata *table;
    const Snapshot *snapshot; // The head of the branch, or NULL.
    KeyedSpool *source;

    // What it did, if it succeeds.
    EditCounts counts;
    uint64_t files, bytes;
} EditAttempt;

// Fails with ERR_STALE if others have changed what it read. If there is nothing to change, a stream
// commits its marker alone, and a batch nothing.
bool edit_attempt_run(EditAttempt *attempt, const SinkCommit *commit, Error *err);

// edit_query.c

// Takes one step's rows, in order.
typedef struct RowTaker {
    bool (*take)(void *context, const Batch *batches, size_t count, TaskPool *pool, Error *err);
    void *context;
} RowTaker;

// Runs a query over `spool` and the attempt's snapshot. If `spared` is set, files in which no row
// can match that are left unread.
bool edit_query_run(const EditAttempt *attempt, const EditQuery *query, KeyedSpool *spool,
                    const Predicate *spared, RowTaker taker, Error *err);

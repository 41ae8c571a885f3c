// commit_log.h: a job's commits to a folder. Each is a numbered record, which is published
// create-only (invariant 6). From then on the commit counts, and whoever comes next finishes it.
//
// A record: {"version": 1, "epoch", "id", "positions", "pending": PENDING}
// PENDING:  {"files": [PATH], "replaced": [HASH], "complete": [FOLDER], "waiting": {FOLDER: TIME}}
// Threads: one at a time.
#pragma once

#include "connector/filesystem/sink/options.h"

typedef struct CommitLog {
    const FileSinkOptions *options;
    bool is_transient;
    json_t *waiting; // As of the last commit. See partition_commit.h.
} CommitLog;

// Finishes the last commit, and gives its marker. Also removes staged files that are long dead.
bool commit_log_open(CommitLog *log, const FileSinkOptions *options, bool is_transient,
                     Marker *marker, Error *err);
void commit_log_deinit(CommitLog *log); // Accepts a zeroed one.

bool commit_log_add(CommitLog *log, const SinkCommit *commit, Error *err); // As SinkType.commit.
bool commit_log_check(const CommitLog *log, const json_t *pending, Error *err); // SinkType.check.

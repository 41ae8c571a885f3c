// session.h: runs statements one after another, and holds what they leave behind: catalogs,
// settings, and the endless INSERTs that wait for the end of the script.
#pragma once

#include "session/catalogs.h"
#include "session/planned_job.h"
#include "session/result_sink.h"
#include "session/script_progress.h"

typedef struct SessionOptions {
    const char *warehouse;
    const char *job_name;  // Overrides the script's. May be NULL.
    const char *job_scope; // Tells apart the folders of jobs with one name. May be NULL.
    int workers;           // Overrides the script's. May be 0.
    size_t memory_bytes;
    bool fresh;
    bool anew; // Statements are not those of a script: see shell.h.
    OutputStyle output;
    FILE *results;
    const atomic_bool *stop;
} SessionOptions;

typedef enum SessionMode {
    SESSION_RUN,
    SESSION_DRY,   // Refuses all that a run would refuse, but moves no data and writes nothing.
    SESSION_CHECK, // The same, and prints each plan.
} SessionMode;

// One read of one source into one target, by one job of the script.
typedef struct ScriptWrite {
    const char *address;
    const struct PlannedJob *job;
    const PlanSource *source; // NULL in the entry that stands for the write itself.
} ScriptWrite;

// Stays where it is from init to deinit. Statements that it has run must outlive it.
typedef struct Session {
    SessionOptions options; // With `warehouse` as an absolute path.
    SessionMode mode;
    const char *script_name;         // The job's name, if nothing else gives one.
    const struct Session *rehearsal; // SESSION_RUN: the dry pass over the same script.

    Arena arena;
    Budget budget;
    Settings settings;
    Catalogs catalogs;
    Binder binder; // Its settings hold the current catalog and database.

    ScriptProgress progress;
    StatementKey words; // Of the statement at hand, if it may change a table: see flashback.h.
    bool at_last_statement;
    size_t job_count;
    LIST(ScriptWrite) writes;
    NameList emptied; // The addresses of tables whose every row a statement has removed.
    LIST(const TableDefinition *) used_tables; // Whose options have been checked.
    PlannedJob *held;                          // Endless INSERTs, which run together.

    bool endless_job_ran;    // And, unless this is a dry pass, was stopped.
    uint64_t printed_rows;   // By the last query.
    uint64_t rejected_count; // In bounded work.
} Session;

bool session_init(Session *session, const SessionOptions *options, SessionMode mode,
                  const char *script_name, Error *err);
void session_deinit(Session *session); // Also after a failed init.

bool session_execute(Session *session, const Statement *statement, Error *err);

static inline bool session_is_dry(const Session *session) {
    return session->mode != SESSION_RUN;
}

// Unless the mode is set to streaming, a statement is bound as a batch first. If it then turns out
// to be `endless`, this tells the caller, once, to bind it again.
bool session_rebind_as_stream(Session *session, bool endless);

ObjectName session_qualify(const Session *session, const ObjectName *name);
const char *session_job_name(const Session *session, const Settings *settings);
const char *session_job_folder(Session *session, const Settings *settings);
const char *session_state_folder(Session *session); // The warehouse's `_calve`.
struct Disks *session_open_disks(Session *session, const Settings *settings, Error *err);
int session_workers(const Session *session, const Settings *settings);
NameList
session_checkpoint_folders(Session *session); // Where any job's may be, as far as is known.

// Records that a statement is done. `lasting` says that it changed something on disk.
bool session_finish_statement(Session *session, const StatementKey *key, bool lasting, Error *err);
void session_report_skipped(const Session *session, const Statement *statement);

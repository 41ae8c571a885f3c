// job.h: runs one plan to its end, or until told to stop: recovery, steps, checkpoints and commits.
#pragma once

#include "operator/sink.h"
#include "operator/source.h"

struct PlanNode;
struct PlanSource;

typedef struct JobSource {
    // Every scan of this in the queries reads `source`, once for all.
    const struct PlanSource *plan;
    Source *source;
    const char *connector;
    int64_t idle_timeout_ms; // After which a silent split stops holding the watermark back, or 0.
    int64_t drift_ms;        // See SourceStart.
} JobSource;

// A source's position is stored in each sink's marker under a key. The key must differ from the
// keys of the script's other statements that write to the sink.
typedef struct JobInput {
    size_t source; // Index in JobSpec.sources.
    const char *key;
} JobInput;

// All that one statement writes to one target.
typedef struct TargetInsert {
    const struct PlanNode *query; // Gives the sink's columns. Several INSERTs are a UNION ALL.
    const JobInput *inputs;       // The sources that `query` scans.
    size_t input_count;
    const struct PlanSource *const *sources; // Of the statement's job, as `inputs` number them.
} TargetInsert;

typedef struct JobSink {
    const char *name; // The target's full name.
    const char *job;  // Names the marker in this sink. NULL for the job's own name.
    Sink *sink;
    TargetInsert insert;
    // The script's other streaming statements that keep positions in the same marker.
    const TargetInsert *others;
    size_t other_count;
} JobSink;

typedef enum JobMode {
    JOB_QUERY,     // A SELECT: reads everything and remembers nothing.
    JOB_STREAMING, // Commits as it goes, and carries on from there.
    JOB_BATCH,     // Reads everything and commits once, unless its `attempt` already did.
} JobMode;

typedef struct StateSettings {
    int64_t shard_count; // For new state. 0 to follow the parallelism.
    int64_t cache_bytes; // Or -1, to leave it to the budget.
    bool closes_at_end;  // The end of bounded input closes all windows.
} StateSettings;

typedef struct SavepointSettings {
    const char *url;     // To start from, or NULL.
    bool despite_tables; // Even if they are not where it left them.
} SavepointSettings;

typedef struct JobStats {
    uint64_t rows_read, rows_written;
    uint64_t rejected; // Failed records, which are in the dead-letter table.
    uint64_t skipped;  // Records dropped, or given a NULL, because the script asked for that.
    uint64_t late;     // Rows dropped because the watermark had passed them.
    uint64_t files, file_bytes, commits;
    UpkeepStats upkeep;
    SourceProgress progress;
    int64_t elapsed_ms;
    bool resumed; // An earlier run had landed some of the input.
} JobStats;

typedef struct JobSpec {
    const char *name;
    JobMode mode;
    const char *attempt; // JOB_BATCH: the same when an interrupted script resumes, else new.
    bool transient;      // The name will never be used again, so nothing is kept for a next run.
    bool fresh;          // Ignore stored positions.
    RollbackChoice after_rollback;
    const char *checkpoint_root; // The job's own folder. Made when first needed.
    const char *spill_folder;
    struct Disks *disks; // For state, key indexes and lookup tables.
    StateSettings state;
    SavepointSettings savepoint;
    struct JobControl *control; // Of a streaming job that has state. Else NULL.
    const Properties *upkeep;   // What SET asks of the upkeep of the tables.

    const JobSource *sources;
    size_t source_count;
    const struct LookupTables *lookups; // They are open. NULL if no query has a lookup join.
    const JobSink *sinks;
    size_t sink_count;
    // Takes rows of dead_letter_schema(), or is NULL. It may put off creating its table until the
    // first row: the job commits nothing to it before then.
    Sink *dead_letter;
    const char *dead_letter_name;

    int64_t commit_interval_ms;
    int workers;
    Budget *budget;
    const atomic_bool *stop;                               // Once set, the job commits and returns.
    void (*observe)(const JobStats *stats, void *context); // Between steps. May be NULL.
    void *observer_context;
    Buffer *analysis; // If set, takes the text of EXPLAIN ANALYZE.
} JobSpec;

const Type *dead_letter_schema(void);

// Opens the sources and sinks, which the caller destroys afterwards. Bounded work that was stopped
// before its end fails with ERR_STOPPED. `stats` is filled in either way.
bool job_run(const JobSpec *spec, JobStats *stats, Error *err);

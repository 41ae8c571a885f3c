// edit_runner.c: the sink that spools an edit's source, and applies the edit when it commits. It
// outlasts the attempts, so the job's marker and the table's upkeep are its concern.
#include "base/log.h"
#include "connector/edit_sink.h"
#include "connector/table_sink.h"
#include "iceberg/append.h"
#include "session/edit/edit_work.h"
#include "session/edit/stored_spool.h"
#include "session/names.h"

typedef struct EditRunner {
    Sink base;
    const EditWork *work;
    IcebergSinkRequest request;
    WriteHints hints;
    SinkStart start;
    TableMetadata *table; // As it was at the start.
    Committer *committer;
    JobUpkeep *upkeep;
    KeyedSpool *filling;
    Arena arena;

    // These belong to the commit thread.
    KeyedSpool *sealed;
    SinkStart attempt_start;
    EditCounts counts;
} EditRunner;

static EditRunner *runner_of(Sink *sink) {
    return (EditRunner *)sink;
}

static void start_upkeep(EditRunner *runner) {
    runner->upkeep = table_sink_start_upkeep(&runner->request, &runner->hints, &runner->start,
                                             runner->committer, runner->table);
}

// A row that is updated is written anew, and would lose the value of a column that the plan lacks.
static TableMetadata *load_table(const EditRunner *runner, Error *err) {
    const LakeTable *planned = runner->work->table;
    TableMetadata *table = catalog_load_table(runner->request.catalog, planned->id, err);
    if (!table) return NULL;
    if (strcmp(table->uuid, planned->metadata->uuid) != 0) {
        error_fill(err, ERR_INPUT, "the table was dropped and created again meanwhile");
    } else if (table->schema_id != planned->metadata->schema_id ||
               table->format_version != planned->metadata->format_version) {
        error_fill(err, runner->start.streams ? ERR_UNSUPPORTED : ERR_STALE,
                   "the table's columns or format changed after the statement was planned");
        error_fill_hint(err, "Run it again%s.",
                        runner->start.streams ? ": it carries on from its last commit" : "");
    } else {
        return table;
    }
    metadata_destroy(table);
    return NULL;
}

static bool runner_open(Sink *sink, const SinkStart *start, Marker *marker, Error *err) {
    static const atomic_bool never;
    EditRunner *runner = runner_of(sink);
    runner->start = *start;
    runner->start.job = arena_strdup(&runner->arena, start->job);
    runner->attempt_start = runner->start;
    // A stream that is stopped still merges what it has read.
    if (start->streams) runner->attempt_start.stop = &never;
    runner->table = load_table(runner, err);
    if (!runner->table) return false;

    CommitTarget target = table_sink_target(&runner->request, &runner->hints, &runner->start);
    sink->identity = runner->table->uuid;
    runner->filling = keyed_spool_create(&runner->work->bound.edits, &runner->start);
    runner->committer = committer_create(&target, runner->table, marker, err);
    if (runner->committer && start->streams) start_upkeep(runner);
    return runner->committer;
}

static bool runner_write(Sink *sink, const Batch *batches, size_t count, TaskPool *pool,
                         Error *err) {
    for (size_t i = 0; i < count; i++)
        if (!keyed_spool_add(runner_of(sink)->filling, &batches[i], err)) return false;
    return true;
}

static bool runner_prepare(Sink *sink, TaskPool *pool, Prepared *prepared, Error *err) {
    EditRunner *runner = runner_of(sink);
    *prepared = (Prepared){0};
    if (runner->start.streams && keyed_spool_is_empty(runner->filling)) return true;
    ASSERT(!runner->sealed);
    runner->sealed = runner->filling;
    runner->filling = keyed_spool_create(&runner->work->bound.edits, &runner->start);
    prepared->pending = json_object();
    return true;
}

static void runner_discard(Sink *sink, const json_t *pending) {
    EditRunner *runner = runner_of(sink);
    keyed_spool_destroy(runner->sealed);
    runner->sealed = NULL;
}

static void note_success(EditRunner *runner, const EditAttempt *attempt) {
    const EditCounts *counts = &attempt->counts;
    edit_counts_sum(&runner->counts, counts);
    if (!runner->start.streams && counts->inserted + counts->updated + counts->deleted == 0) return;
    if (!runner->upkeep) start_upkeep(runner);
    job_upkeep_note_commit(runner->upkeep, (int64_t)attempt->files, (int64_t)attempt->bytes);
}

// The turn is held from the scan to the commit, or the job's own compaction would make it stale.
static bool try_once(EditRunner *runner, const SinkCommit *commit, bool *repeatable, Error *err) {
    const EditWork *work = runner->work;
    const CommitTurn *turn = committer_turn(runner->committer);
    commit_turn_take(turn);
    TableMetadata *head = load_table(runner, err);
    const TableMetadata *table = work->rereads_target ? work->table->metadata : head;
    EditAttempt attempt = {work, &runner->attempt_start, table, .source = runner->sealed};
    if (head)
        attempt.snapshot = metadata_snapshot(table, append_parent_id(table, runner->hints.branch));
    bool ok = head && edit_attempt_run(&attempt, commit, err);
    commit_turn_give(turn);

    *repeatable = head && !work->rereads_target && work->subqueries.count == 0;
    metadata_destroy(head);
    if (ok) note_success(runner, &attempt);
    return ok;
}

static bool apply(EditRunner *runner, const SinkCommit *commit, Error *err) {
    for (int attempts = 1;; attempts++) {
        bool repeatable;
        if (try_once(runner, commit, &repeatable, err)) return true;
        if (err->kind != ERR_STALE || !repeatable) return false;
        if (attempts == EDIT_ATTEMPTS_MAX) return edit_report_contention(err);
        edit_log_conflict(runner->work, err);
    }
}

static bool runner_persist(Sink *sink, const char *url, json_t *pending, Error *err) {
    return stored_spool_write(runner_of(sink)->sealed, url, pending, err);
}

static bool read_sealed(EditRunner *runner, const json_t *pending, Error *err) {
    runner->sealed = keyed_spool_create(&runner->work->bound.edits, &runner->start);
    return stored_spool_read(runner->sealed, pending, err);
}

static bool runner_check(Sink *sink, const json_t *pending, Error *err) {
    bool ok = read_sealed(runner_of(sink), pending, err);
    runner_discard(sink, NULL);
    return ok;
}

static bool runner_commit(Sink *sink, const SinkCommit *commit, Error *err) {
    EditRunner *runner = runner_of(sink);
    if (commit->pending && commit->restored && !read_sealed(runner, commit->pending, err)) {
        runner_discard(sink, NULL);
        return false;
    }
    bool ok = commit->pending ? apply(runner, commit, err)
                              : committer_commit(runner->committer,
                                                 &(Commit){commit->previous, commit->next}, err);
    // The user's choice was for the rollback that the job found at its start.
    runner->attempt_start.after_rollback = ROLLBACK_STOP;
    runner_discard(sink, NULL);
    return ok;
}

static void runner_finish(Sink *sink, UpkeepStats *stats) {
    EditRunner *runner = runner_of(sink);
    if (runner->upkeep) job_upkeep_finish(runner->upkeep, stats);
}

static void runner_destroy(Sink *sink) {
    EditRunner *runner = runner_of(sink);
    job_upkeep_destroy(runner->upkeep);
    committer_destroy(runner->committer);
    keyed_spool_destroy(runner->filling);
    keyed_spool_destroy(runner->sealed);
    metadata_destroy(runner->table);
    arena_deinit(&runner->arena);
    free(runner);
}

Sink *edit_runner_create(const EditWork *work, Error *err) {
    static const SinkType type = {runner_open,   runner_write,   runner_prepare,
                                  runner_commit, runner_discard, runner_destroy,
                                  runner_finish, runner_persist, runner_check};
    EditRunner *runner = NEW(EditRunner);
    runner->base = (Sink){&type, .edits = &runner->counts};
    runner->work = work;
    const LakeTable *table = work->table;
    runner->request =
        (IcebergSinkRequest){lake_catalog(table->lake), table->id, .arena = &runner->arena};
    if ((!table->metadata || metadata_check_writable(table->metadata, err)) &&
        edit_sink_check(&table->shape, &work->hints, work->command, &runner->arena, &runner->hints,
                        err))
        return &runner->base;
    runner_destroy(&runner->base);
    return NULL;
}

void edit_log_conflict(const EditWork *work, const Error *cause) {
    log_note("another writer came first, so the changes to %s are worked out again: %s",
             name_for_people(work->bound.target->name), cause->message);
}

bool edit_report_contention(Error *err) {
    Error cause = *err;
    error_set(err, ERR_IO, "other writers kept changing the same files, through %d attempts",
              EDIT_ATTEMPTS_MAX);
    error_detail(err, "%s", cause.message);
    return error_hint(err,
                      "Nothing of this was applied. Run it again when the table is quieter, or "
                      "narrow its condition to fewer files.");
}

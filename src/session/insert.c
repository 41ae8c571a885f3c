// insert.c: INSERT and statement sets. A bounded statement is a job of its own and runs at once.
// Endless ones are held back, and run as one job when the script ends.
#include "base/secret.h"
#include "iceberg/partition_set.h"
#include "session/branch_choice.h"
#include "session/changelogs.h"
#include "session/edit/edit_work.h"
#include "session/flashback.h"
#include "session/lake_edit.h"
#include "session/launch.h"
#include "session/overwriting.h"
#include "session/statements.h"
#include "sql/stream/plan_stream.h"

static const char *table_address(const TableDefinition *table) {
    const LakeTable *stored = table->owner;
    return stored ? stored->address : table->name;
}

static bool report_disagreement(const char *key, Error *err) {
    error_set(err, ERR_UNSUPPORTED, "'%s' has changed since an earlier endless INSERT", key);
    return error_hint(err, "The endless INSERTs of a script run as one job. Set it once above them "
                           "all, or give this INSERT a script of its own.");
}

static bool join_held_job(Session *session, const DeadLetterTarget *dead_letter, Error *err) {
    Settings *first = &session->held->settings;
    if (strcmp(dead_letter->address, session->held->dead_letter.address) != 0)
        return report_disagreement(SETTING_DEAD_LETTER, err);
    if (session->settings.after_rollback != first->after_rollback)
        return report_disagreement("recovery.after-rollback", err);
    if (!storage_settings_agree(&session->settings.storage, &first->storage))
        return report_disagreement("s3.*", err);
    first->commit_interval_ms =
        MIN(first->commit_interval_ms, session->settings.commit_interval_ms);
    return true;
}

// A job that reads a table outside any keyed node cannot carry on from the middle, so it commits
// once. Where that would have a streaming source read anew at every run, the script must ask for
// it.
static bool check_mode(const Session *session, const BoundInsert *bound, size_t count, bool endless,
                       bool *can_stream, Error *err) {
    bool can_resume = true;
    *can_stream = false;
    for (size_t i = 0; i < count; i++) {
        can_resume &= plan_can_resume(bound[i].plan);
        *can_stream |= plan_has_position(bound[i].plan);
    }
    if (can_resume || !*can_stream) return true;
    if (!endless && session->settings.runtime_mode != RUNTIME_STREAMING) return true;

    error_set(err, ERR_UNSUPPORTED,
              "a streaming INSERT can read Parquet, jdbc, or Iceberg without 'streaming' only to "
              "join or aggregate it with the stream");
    error_hint(err, "Give that part an INSERT of its own.");
    return !endless && offer_batch(err);
}

static PlannedJob *choose_job(Session *session, bool endless, bool can_stream, Error *err) {
    DeadLetterTarget dead_letter;
    if (!dead_letter_find(session, &dead_letter, err)) return NULL;
    if (endless && session->held)
        return join_held_job(session, &dead_letter, err) ? session->held : NULL;

    bool streams = session->settings.runtime_mode == RUNTIME_STREAMING && can_stream;
    PlannedJob *job =
        planned_job_create(session, endless || streams ? JOB_STREAMING : JOB_BATCH, endless);
    job->dead_letter = dead_letter;
    if (endless) session->held = job;
    return job;
}

// The kth read of one source table into one target has a position of its own, under "name#k".
static void add_input(Session *session, PlannedJob *job, JobTarget *target,
                      const PlanSource *source) {
    const char *name = source->table->name;
    size_t reads = 1;
    for (size_t i = 0; i < session->writes.count; i++) {
        const ScriptWrite *write = &session->writes.items[i];
        if (!write->source || strcmp(write->address, target->address) != 0) continue;
        if (write->source == source && write->job == job) return;
        reads += strcmp(write->source->table->name, name) == 0;
    }

    Arena *arena = &session->arena;
    const char *key = reads == 1 ? name : arena_printf(arena, "%s#%zu", name, reads);
    ARENA_PUSH(arena, &session->writes, (ScriptWrite){target->address, job, source});
    ARENA_PUSH(arena, &target->inputs, (JobInput){planned_job_add_source(job, source, arena), key});
}

static const char *branch_of(const Properties *hints) {
    const char *branch = properties_get(hints, "branch");
    return branch ? branch : MAIN_BRANCH;
}

// Hints are pooled, and one INSERT's must not carry another's rows to its branch.
static bool check_same_branch(const JobTarget *target, const Properties *hints, Error *err) {
    if (target->plans.count == 1 || strcmp(branch_of(&target->hints), branch_of(hints)) == 0)
        return true;
    error_set(err, ERR_UNSUPPORTED,
              "INSERTs that run together cannot write two branches of a table");
    return error_hint(err, "Give this one a statement or, if it is endless, a script of its own.");
}

static bool merge_hints(JobTarget *target, const Properties *hints, Arena *arena, Error *err) {
    for (size_t i = 0; i < hints->count; i++) {
        const Property *hint = &hints->items[i];
        const char *earlier = properties_get(&target->hints, hint->key);
        if (earlier && strcmp(earlier, hint->value) != 0) {
            error_set(err, ERR_SQL, "an INSERT that runs with this one gives '%s' another value",
                      hint->key);
            return error_at(err, hint->span);
        }
        properties_put(&target->hints, *hint, arena);
    }
    return true;
}

// Run again, such a script would remove the rows that it landed before, and not read them anew.
static bool check_refill(const Session *session, const PlannedJob *job, const char *address,
                         Error *err) {
    if (job->mode != JOB_STREAMING || job->endless || !name_list_has(&session->emptied, address) ||
        properties_find(&session->settings.values, SETTING_RUNTIME_MODE))
        return true;
    error_set(
        err, ERR_SQL,
        "the script empties this table at each run, and a streaming INSERT lands only new input");
    return error_hint(err,
                      "To read all of the input each time, first SET '" SETTING_RUNTIME_MODE
                      "' = 'batch'. To keep only what is new in the table, set it to 'streaming'.");
}

static bool report_shared_target(Error *err) {
    error_set(err, ERR_UNSUPPORTED,
              "an endless MERGE cannot share its target with another endless statement");
    return error_hint(err, "Put the two sources together with UNION ALL, or give each statement a "
                           "script of its own.");
}

static bool add_insert(Session *session, PlannedJob *job, const AstInsert *insert,
                       const BoundInsert *bound, const EditWork *edit, Error *err) {
    Arena *arena = &session->arena;
    const char *address = table_address(bound->target);
    const char *job_name = session_job_name(session, &session->settings);
    if (strcmp(address, job->dead_letter.address) == 0)
        return error_set(err, ERR_SQL, "the target of an INSERT cannot be its dead-letter table");
    if (!check_refill(session, job, address, err)) return false;
    const LakeTable *stored = bound->target->owner;
    if (!edit && insert_overwrites(insert, arena) &&
        (stored ? spec_is_unpartitioned(&stored->shape.spec)
                : bound->target->partitioning.count == 0))
        name_list_add(&session->emptied, address, arena);
    if (!planned_job_find_target(job, address)) {
        ARENA_PUSH(arena, &job->targets, (JobTarget){bound->target, address, job_name});
        ARENA_PUSH(arena, &session->writes, (ScriptWrite){address, job});
    }

    JobTarget *target = planned_job_find_target(job, address);
    if (strcmp(target->job_name, job_name) != 0) return report_disagreement(SETTING_JOB_NAME, err);
    if (target->plans.count > 0 && (edit || target->edit)) return report_shared_target(err);
    target->edit = edit;
    target->has_key |= edit ? edit->bound.fold != NULL
                            : insert_target_key(bound->target, &bound->options, arena).count > 0;
    for (size_t i = 0; target->has_key && i < target->plans.count; i++)
        if (!plan_check_beside(bound->plan, target->plans.items[i], err)) return false;
    ARENA_PUSH(arena, &target->plans, bound->plan);
    ARENA_PUSH(arena, &session->used_tables, bound->target);
    PlanSources sources = {0};
    plan_collect_sources(bound->plan, &sources, arena);
    for (size_t i = 0; i < sources.count; i++)
        add_input(session, job, target, sources.items[i]);
    Properties hints = insert->hints;
    return branch_choose_for_write(&session->settings, bound->target, &hints, arena, err) &&
           check_same_branch(target, &hints, err) && merge_hints(target, &hints, arena, err) &&
           (edit || overwriting_add(target, insert, bound, arena, err)) &&
           job_target_check(target, arena, err);
}

static void append_options(Buffer *out, const Properties *options) {
    for (size_t i = 0; i < options->count; i++)
        if (!secret_is_key(bytes_of(options->items[i].key)))
            buffer_printf(out, "\n%s=%s", options->items[i].key, options->items[i].value);
}

// The statement's words, what it reads and what it writes: with another 'path' or branch, or into a
// table that was made anew, it is another statement.
static StatementKey take_key(Session *session, const Statement *statement, const PlannedJob *job) {
    Buffer action = {0};
    statement_append_words(&action, statement);
    for (size_t i = 0; i < job->sources.count; i++) {
        const LakeTable *table = job->sources.items[i]->table->owner;
        if (table) buffer_printf(&action, "\n%s", table->address);
        if (!table) append_options(&action, &job->sources.items[i]->options);
    }
    for (size_t i = 0; i < job->targets.count; i++) {
        const LakeTable *table = job->targets.items[i].table->owner;
        if (!table) append_options(&action, &job->targets.items[i].table->options);
        if (table && table->metadata)
            buffer_printf(&action, "\n%s %s", table->metadata->uuid,
                          branch_of(&job->targets.items[i].hints));
    }
    StatementKey key = script_progress_take(&session->progress, buffer_bytes(&action));
    buffer_deinit(&action);
    return key;
}

// The table that it wrote to is then gone, and one of that name is not meant.
static bool precedes_finished_drop(Session *session, const PlannedJob *job) {
    for (size_t i = 0; i < job->targets.count; i++) {
        const LakeTable *table = job->targets.items[i].table->owner;
        if (table && drop_is_finished(session, table->lake, table->id)) return true;
    }
    return false;
}

// Unlike print and blackhole.
static bool keeps_rows(const TableDefinition *table) {
    if (table->owner) return true;
    const Connector *connector =
        connector_find(properties_get(&table->options, "connector"), &(Error){0});
    return !connector || connector->takes == SINK_APPENDS || connector->takes == SINK_UPSERTS;
}

static bool writes_a_table(const PlannedJob *job) {
    for (size_t i = 0; i < job->targets.count; i++)
        if (keeps_rows(job->targets.items[i].table)) return true;
    return false;
}

static bool touches_bygone(const PlannedJob *job) {
    for (size_t i = 0; i < job->targets.count; i++) {
        const LakeTable *table = job->targets.items[i].table->owner;
        const EditWork *edit = job->targets.items[i].edit;
        if ((table && table->bygone) || (edit && sources_are_bygone(&edit->subqueries)))
            return true;
    }
    return sources_are_bygone(&job->sources);
}

static bool rehearse_writes(const PlannedJob *job, Error *err) {
    for (size_t i = 0; !job->endless && i < job->targets.count; i++) {
        const JobTarget *target = &job->targets.items[i];
        if (target->table->owner &&
            !lake_rehearse_write(target->table->owner, branch_of(&target->hints), err))
            return false;
    }
    return true;
}

// Before a table changes, the record has to show the DROPs behind us and a batch job's attempt.
static bool run_job(Session *session, const PlannedJob *job, Error *err) {
    ScriptProgress *progress = &session->progress;
    bool matters = job->mode == JOB_BATCH || progress->stored || progress->finished.keys.count > 0;
    if (!session_is_dry(session) && matters && writes_a_table(job) &&
        !script_progress_store(progress, err))
        return false;
    return launch_job(session, job, err) && rehearse_writes(job, err);
}

static bool run_bounded(Session *session, const Statement *statement, PlannedJob *job,
                        StatementKey key, Error *err) {
    if (script_progress_is_finished(&session->progress, &key) ||
        precedes_finished_drop(session, job)) {
        session_report_skipped(session, statement);
        return true;
    }
    if (touches_bygone(job)) return report_bygone(err);
    job->attempt = arena_printf(&session->arena, "%s/%s", session->progress.run.text, key.text);
    return run_job(session, job, err) &&
           session_finish_statement(session, &key, writes_a_table(job), err);
}

bool run_held_inserts(Session *session, Error *err) {
    const PlannedJob *job = session->held;
    session->held = NULL;
    return !job || run_job(session, job, err);
}

// An overwrite can be repeated without harm, so it needs no SET to run as a batch.
static bool check_overwrites(const Session *session, size_t overwrites, size_t count, bool endless,
                             Error *err) {
    if (endless) {
        error_set(err, ERR_SQL, "a query that never ends cannot overwrite a table");
        return error_hint(err, "Give the source an end, or use INSERT INTO.");
    }
    if (overwrites == count || session->settings.runtime_mode != RUNTIME_STREAMING) return true;
    error_set(err, ERR_UNSUPPORTED, "a streaming INSERT cannot run together with an overwrite");
    return error_hint(err, "Run them apart, or first SET 'execution.runtime-mode' = 'batch'.");
}

bool run_insert(Session *session, const Statement *statement, Error *err) {
    return run_insert_replacing(session, statement, NULL, err);
}

bool run_insert_replacing(Session *session, const Statement *statement, Replacement *replacement,
                          Error *err) {
    const AstInserts *inserts = &statement->inserts;
    size_t overwrites = replacement != NULL;
    for (size_t i = 0; i < inserts->count; i++)
        overwrites += insert_overwrites(&inserts->items[i], &session->arena);
    session->binder.settings.batch |= overwrites > 0;

    BoundInsert *bound = ARENA_ARRAY(&session->arena, BoundInsert, inserts->count);
    PlanSources sources = {0};
    for (size_t i = 0; i < inserts->count; i++) {
        if (!bind_insert(&session->binder, &inserts->items[i], &bound[i], err)) return false;
        plan_collect_sources(bound[i].plan, &sources, &session->arena);
    }

    bool endless, can_stream = false;
    if (!sources_check(session, &sources, &endless, err)) return false;
    for (size_t i = 0; i < inserts->count; i++)
        if (!settle_insert(session, &bound[i], endless, overwrites > 0, err)) return false;
    if (overwrites > 0 ? !check_overwrites(session, overwrites, inserts->count, endless, err)
                       : !check_mode(session, bound, inserts->count, endless, &can_stream, err))
        return false;
    if (session_rebind_as_stream(session, endless)) return run_insert(session, statement, err);
    PlannedJob *job = choose_job(session, endless, can_stream, err);
    if (!job) return false;
    for (size_t i = 0; i < inserts->count; i++)
        if (!add_insert(session, job, &inserts->items[i], &bound[i], NULL, err))
            return error_at(err, inserts->items[i].target.span);
    if (replacement) job->targets.items[0].replacement = replacement;

    const char *heading = endless                  ? "streaming INSERT, endless"
                          : overwrites > 0         ? "batch INSERT, overwriting"
                          : job->mode == JOB_BATCH ? "batch INSERT"
                                                   : "streaming INSERT, bounded";
    if (!print_checked_plan(session, statement, heading, err)) return false;
    if (!endless)
        return run_bounded(session, statement, job, take_key(session, statement, job), err);
    return !session->settings.dml_sync || run_held_inserts(session, err);
}

bool run_edit_job(Session *session, const Statement *statement, const EditJob *edit,
                  StatementKey *key, Error *err) {
    AstInsert insert = {edit->target->table.name, .hints = edit->target->table.hints};
    BoundInsert source = {edit->work->bound.target, .plan = edit->work->bound.source};
    PlannedJob *job = choose_job(session, edit->endless, edit->streams, err);
    if (!job) return false;
    // A record that was set aside would look like a row that the source no longer has.
    if (edit->work->bound.needs_whole_source) job->dead_letter = (DeadLetterTarget){.address = ""};
    if (!add_insert(session, job, &insert, &source, edit->work, err))
        return error_at(err, insert.target.span);
    if (!print_checked_plan(session, statement, edit->heading, err)) return false;
    if (edit->endless) return !session->settings.dml_sync || run_held_inserts(session, err);
    if (!key->text[0]) *key = take_key(session, statement, job);
    return run_bounded(session, statement, job, *key, err);
}

#include "session/launch.h"

#include "base/clock.h"
#include "base/log.h"
#include "connector/iceberg_sink.h"
#include "runtime/saved/files.h"
#include "session/job_report.h"
#include "session/lookups.h"
#include "session/savepoints.h"
#include "state/disks/disks.h"

#include <sys/stat.h>
#include <unistd.h>

// What lasts through restarts.
typedef struct Lasting {
    JobControl *control;
    Disks *disks;
} Lasting;

// One start of a job. A restart gets new sources and sinks.
typedef struct Launch {
    Arena arena;
    JobSpec spec;
    LookupTables lookups;
    ProgressBar bar;
} Launch;

static TargetInsert insert_of(const PlannedJob *job, const JobTarget *target, Arena *arena) {
    return (TargetInsert){plan_union(arena, target->plans.items, target->plans.count),
                          target->inputs.items, target->inputs.count, job->sources.items};
}

static void add_other_inserts(JobSink *sink, const Session *whole_script, const PlannedJob *job,
                              const JobTarget *target, Arena *arena) {
    LIST(TargetInsert) others = {0};
    for (size_t i = 0; i < whole_script->writes.count; i++) {
        const ScriptWrite *write = &whole_script->writes.items[i];
        if (write->source || write->job->number == job->number ||
            write->job->mode != JOB_STREAMING || strcmp(write->address, target->address) != 0)
            continue;
        const JobTarget *other = planned_job_find_target(write->job, target->address);
        if (strcmp(other->job_name, target->job_name) == 0)
            ARENA_PUSH(arena, &others, insert_of(write->job, other, arena));
    }
    sink->others = others.items;
    sink->other_count = others.count;
}

static bool order_matters(const PlannedJob *job, const PlanSource *source) {
    bool matters = source->changes != CHANGES_APPEND || source->table->primary_key.count > 0;
    for (size_t i = 0; i < job->targets.count; i++)
        matters |= job->targets.items[i].has_key;
    return matters;
}

static bool add_sources(Launch *launch, const PlannedJob *job, Error *err) {
    JobSource *sources = ARENA_ARRAY(&launch->arena, JobSource, job->sources.count);
    launch->spec.sources = sources;
    for (size_t i = 0; i < job->sources.count; i++) {
        if (!job_source_create(job->sources.items[i], &job->settings, &launch->arena, &sources[i],
                               err))
            return false;
        sources[i].source->in_order = order_matters(job, job->sources.items[i]);
        launch->spec.source_count++;
    }
    return true;
}

// Checkpoints go by this name, so what was prepared for one branch is never committed to another.
static const char *name_target(const JobTarget *target, Arena *arena) {
    if (target->result) return "the result";
    const char *branch = properties_get(&target->hints, "branch");
    if (!branch || strcmp(branch, MAIN_BRANCH) == 0) return target->table->name;
    return arena_printf(arena, "%s.branch_%s", target->table->name, branch);
}

static bool add_sinks(Launch *launch, const Session *session, const PlannedJob *job, Error *err) {
    JobSink *sinks = ARENA_ARRAY(&launch->arena, JobSink, job->targets.count);
    launch->spec.sinks = sinks;
    for (size_t i = 0; i < job->targets.count; i++) {
        const JobTarget *target = &job->targets.items[i];
        sinks[i] = (JobSink){
            .name = name_target(target, &launch->arena),
            .job = target->job_name,
            .sink = target->result ? target->result
                                   : job_target_create_sink(target, &launch->arena, err),
            .insert = insert_of(job, target, &launch->arena),
        };
        if (job->mode == JOB_STREAMING && session->rehearsal)
            add_other_inserts(&sinks[i], session->rehearsal, job, target, &launch->arena);
        if (!sinks[i].sink) return false;
        launch->spec.sink_count++;
        if (!lookups_create(sinks[i].insert.query, &launch->lookups, &launch->arena, err))
            return false;
    }
    return true;
}

static bool add_dead_letter(Launch *launch, const DeadLetterTarget *target, Error *err) {
    if (!target->lake) return true;
    IcebergSinkRequest *request = ARENA_NEW(&launch->arena, IcebergSinkRequest);
    *request = (IcebergSinkRequest){lake_catalog(target->lake), target->id, dead_letter_schema(),
                                    .arena = &launch->arena};
    launch->spec.dead_letter = iceberg_sink_create_on_demand(request, err);
    launch->spec.dead_letter_name = target->name;
    return launch->spec.dead_letter;
}

// Rows that reach the terminal by another way than the result sink would run into the bar.
static bool has_room_for_bar(const PlannedJob *job, FILE *results) {
    struct stat output;
    if (fstat(fileno(results), &output) == 0 && S_ISREG(output.st_mode)) return true;
    if (job->mode == JOB_QUERY) return isatty(fileno(results));
    for (size_t i = 0; i < job->targets.count; i++) {
        const char *connector = properties_get(&job->targets.items[i].table->options, "connector");
        if (connector && strcmp(connector, "print") == 0) return false;
    }
    return true;
}

static bool is_nameless(const Session *session, const PlannedJob *job) {
    return session->options.anew &&
           session_job_name(session, &job->settings) == session->script_name;
}

static bool launch_init(Launch *launch, Session *session, const PlannedJob *job,
                        const Lasting *lasting, bool fresh, Error *err) {
    const Settings *settings = &job->settings;
    *launch = (Launch){.bar.endless = job->endless};
    launch->spec = (JobSpec){
        .name = session_job_name(session, settings),
        .mode = job->mode,
        .attempt = job->attempt,
        .transient = job->mode != JOB_STREAMING && is_nameless(session, job),
        .fresh = fresh,
        .after_rollback = settings->after_rollback,
        .checkpoint_root = session_job_folder(session, settings),
        .spill_folder = settings->spill_folder,
        .disks = lasting->disks,
        .lookups = &launch->lookups,
        .state = settings->state,
        .savepoint = settings->savepoint,
        .control = lasting->control,
        .upkeep = &settings->upkeep,
        .analysis = job->analysis,
        .commit_interval_ms = settings->commit_interval_ms,
        .workers = session_workers(session, settings),
        .budget = &session->budget,
        .stop = session->options.stop,
        .observe = has_room_for_bar(job, session->options.results) ? progress_bar_observe : NULL,
        .observer_context = &launch->bar,
    };
    return add_sources(launch, job, err) && add_sinks(launch, session, job, err) &&
           add_dead_letter(launch, &job->dead_letter, err);
}

static void launch_deinit(Launch *launch) {
    const JobSpec *spec = &launch->spec;
    for (size_t i = 0; i < spec->source_count; i++)
        spec->sources[i].source->type->destroy(spec->sources[i].source);
    for (size_t i = 0; spec->mode != JOB_QUERY && i < spec->sink_count; i++)
        spec->sinks[i].sink->type->destroy(spec->sinks[i].sink);
    if (spec->dead_letter) spec->dead_letter->type->destroy(spec->dead_letter);
    lookups_destroy(&launch->lookups);
    arena_deinit(&launch->arena);
}

// What was taken from standard input cannot be read again.
static bool can_carry_on(const JobSpec *spec) {
    for (size_t i = 0; i < spec->source_count; i++)
        if (!spec->sources[i].source->type->position) return false;
    return spec->mode == JOB_STREAMING;
}

static bool can_restart(const JobSpec *spec, const JobStats *stats, const Error *err) {
    // A conflict means that another copy of the job is at work, and a restart would fight it.
    if (!can_carry_on(spec) || *spec->stop || err->kind == ERR_CONFLICT || err->kind == ERR_SQL ||
        err->kind == ERR_UNSUPPORTED)
        return false;
    // Whether the new start has reached the table is not known, and either guess could be wrong.
    return !spec->fresh || stats->commits > 0;
}

static bool wait_to_restart(const Session *session, int64_t delay_ms, const Error *cause) {
    enum { POLL_MS = 20 };
    log_warning("the job failed and restarts in %.1f s: %s", (double)delay_ms / 1000,
                cause->message);
    int64_t start_ms = clock_monotonic_ms();
    while (!*session->options.stop && clock_monotonic_ms() - start_ms < delay_ms)
        clock_sleep_ms(POLL_MS);
    return !*session->options.stop;
}

static bool launch_once(Session *session, const PlannedJob *job, const Lasting *lasting, bool first,
                        bool *restartable, Error *err) {
    Launch launch;
    JobStats stats = {0};
    bool ok = launch_init(&launch, session, job, lasting, first && session->options.fresh, err);
    if (ok && first && job->endless && job->mode != JOB_QUERY) job_report_start(&launch.spec);
    ok = ok &&
         (lookups_open(&launch.spec, job->endless, err) ? job_run(&launch.spec, &stats, err)
                                                        : job->endless && err->kind == ERR_STOPPED);
    log_status("");
    if (ok && job->mode == JOB_QUERY) ok = result_sink_finish(job->targets.items[0].result, err);

    if (ok || err->kind == ERR_STOPPED) job_report_summary(&launch.spec, &stats, ok);
    if (!ok && err->kind == ERR_STOPPED && stats.commits > 0 && can_carry_on(&launch.spec))
        error_hint(err, "Run it again%s to carry on from there.",
                   launch.spec.fresh ? " without --fresh" : "");
    session->printed_rows = stats.rows_written;
    if (!job->endless) session->rejected_count += stats.rejected;
    *restartable = !ok && can_restart(&launch.spec, &stats, err);
    launch_deinit(&launch);
    return ok;
}

// Each restart for a disk leaves one fewer, so those need no strategy to end them.
static bool launch_until_done(Session *session, const PlannedJob *job, const Lasting *lasting,
                              Error *err) {
    RestartHistory history = {0};
    bool restartable;
    bool ok = launch_once(session, job, lasting, true, &restartable, err);
    while (restartable) {
        int64_t delay_ms = 0;
        bool restarts = disks_drop_failed(lasting->disks, err) ||
                        restart_after_failure(&job->settings.restart, &history,
                                              clock_monotonic_ms(), &delay_ms);
        if (!restarts || !wait_to_restart(session, delay_ms, err)) break;
        ok = launch_once(session, job, lasting, false, &restartable, err);
    }
    restart_history_deinit(&history);
    return ok;
}

bool launch_job(Session *session, const PlannedJob *job, Error *err) {
    if (!disk_settings_check(&job->settings.disks, err)) return false;
    if (session_is_dry(session)) {
        session->endless_job_ran |= job->endless && !job->is_limited;
        return savepoints_check(session, job, err);
    }

    Lasting lasting = {.disks = session_open_disks(session, &job->settings, err)};
    if (!lasting.disks || !savepoints_listen(session, job, &lasting.control, err)) {
        disks_destroy(lasting.disks);
        return false;
    }
    settings_apply_to_storage(&job->settings);
    bool ok = launch_until_done(session, job, &lasting, err);
    disks_destroy(lasting.disks);
    // Only an endless job shows the name that was made up for it, and so can be run again.
    if (lasting.control && !job->endless && is_nameless(session, job))
        saved_files_discard_all(session_job_folder(session, &job->settings));
    control_destroy(lasting.control);
    settings_apply_to_storage(&session->settings);

    session->endless_job_ran |= job->endless && *session->options.stop;
    return ok;
}

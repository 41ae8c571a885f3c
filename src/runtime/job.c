#include "runtime/job.h"

#include "base/clock.h"
#include "runtime/epochs.h"
#include "runtime/flow_state.h"
#include "runtime/positions.h"
#include "runtime/saved/control.h"
#include "runtime/step.h"

enum {
    FIRST_COMMIT_MS = 4000, // After the first record, so that rows show within five seconds.
    QUIET_PAUSE_MS = 20,    // Lets a trickle of input gather into batches.
};

typedef struct Job {
    Graph graph;
    Flow flow;
    Epochs *epochs;
    Stepper *stepper;
    int64_t started_ms, next_cut_ms;
    bool has_started, any_record;
} Job;

static bool open_inputs(const Flow *flow, Error *err) {
    const Graph *graph = flow->graph;
    const JobSpec *spec = graph->spec;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Input *input = graph->inputs.items[i];
        SourceStart start = {input->cursors.items, input->cursors.count,
                             spec->workers,        spec->budget,
                             spec->stop,           !flow_keeps_order(flow, input),
                             spec->spill_folder,   input->drift_ms};
        if (!input->source->type->open(input->source, &start, err)) return false;
    }
    return true;
}

static bool must_commit_start(const Graph *graph) {
    for (size_t i = 0; graph->spec->mode == JOB_STREAMING && i < graph->inputs.count; i++) {
        const Input *input = graph->inputs.items[i];
        for (size_t cursor = 0; input->source->start_moves && cursor < input->cursors.count;
             cursor++)
            if (!input->cursors.items[cursor].position) return true;
    }
    return false;
}

static bool has_run_dry(const Job *job) {
    return job->flow.producers.count == 0;
}

static bool is_endless(const Graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->source->endless) return true;
    return false;
}

static bool take_step(Job *job, bool *quiet, Error *err) {
    const JobSpec *spec = job->graph.spec;
    if (!stepper_run(job->stepper, quiet, err)) return false;
    job->graph.stats->elapsed_ms = clock_monotonic_ms() - job->started_ms;
    if (spec->observe) spec->observe(job->graph.stats, spec->observer_context);
    return true;
}

static bool is_reading(const Flow *flow) {
    for (size_t i = 0; i < flow->producers.count; i++)
        if (flow->producers.items[i].input != NODE_NONE) return true;
    return false;
}

// Takes steps until no row is on its way between stages, so that the state is just that of the
// sources' positions. A signal ends only the reading of fixed inputs, which may take long.
static bool come_to_rest(Job *job, Error *err) {
    Flow *flow = &job->flow;
    if (!flow->state || job->graph.spec->mode != JOB_STREAMING) return true;
    flow->wants_rest = true;
    flow_choose_producers(flow);
    for (bool quiet; flow->producers.count > 0;)
        if ((is_reading(flow) && !stop_check(job->graph.spec->stop, err)) ||
            !take_step(job, &quiet, err))
            return false;
    flow->wants_rest = false;
    flow_choose_producers(flow);
    return true;
}

static bool start(Job *job, Error *err) {
    flow_init(&job->flow, &job->graph);
    job->epochs = epochs_create(&job->flow, err);
    if (!job->epochs) return false;
    if (!job->flow.state && flow_has_state(&job->flow)) flow_open_state(&job->flow, 0);
    if (!positions_assign_cursors(&job->graph, err) || !open_inputs(&job->flow, err) ||
        !flow_settle(&job->flow, err))
        return false;
    job->stepper = stepper_create(&job->flow);
    job->next_cut_ms = clock_monotonic_ms() + job->graph.spec->commit_interval_ms;
    if (!come_to_rest(job, err)) return false;
    job->has_started = true;
    return !must_commit_start(&job->graph) ||
           (epochs_cut(job->epochs, false, err) && epochs_settle(job->epochs, true, err));
}

static bool cut_if_due(Job *job, Error *err) {
    const JobSpec *spec = job->graph.spec;
    const JobStats *stats = job->graph.stats;
    int64_t now_ms = clock_monotonic_ms();
    if (!job->any_record && stats->rows_read + stats->rejected + stats->skipped > 0) {
        job->any_record = true;
        job->next_cut_ms = MIN(job->next_cut_ms, now_ms + FIRST_COMMIT_MS);
    }
    if (spec->mode == JOB_BATCH || now_ms < job->next_cut_ms)
        return epochs_settle(job->epochs, false, err);

    // The interval starts once the cut is over, so that slow commits leave time to read.
    bool ok = come_to_rest(job, err) && epochs_cut(job->epochs, false, err);
    job->next_cut_ms = clock_monotonic_ms() + spec->commit_interval_ms;
    return ok;
}

static bool cut_if_asked(Job *job, Error *err) {
    const JobSpec *spec = job->graph.spec;
    if (!spec->control || !control_wants_cut(spec->control, spec->stop)) return true;
    if (!come_to_rest(job, err) || !epochs_cut(job->epochs, true, err) ||
        !epochs_settle(job->epochs, true, err))
        return false;
    control_answer(spec->control);
    return true;
}

static bool run_steps(Job *job, Error *err) {
    const JobSpec *spec = job->graph.spec;
    while (!*spec->stop && !has_run_dry(job)) {
        const SourceProgress *progress = &job->graph.stats->progress;
        uint64_t done_before = progress->done;
        bool quiet;
        if (!take_step(job, &quiet, err)) return false;
        if (has_run_dry(job)) break;

        if (!cut_if_asked(job, err) || !cut_if_due(job, err)) return false;
        bool has_backlog = done_before < progress->done && progress->done < progress->total;
        if (quiet && !has_backlog) clock_sleep_ms(QUIET_PAUSE_MS);
    }
    return true;
}

static void finish_sinks(const Graph *graph) {
    for (size_t i = 0; i < graph->targets.count; i++) {
        Sink *sink = graph->targets.items[i].sink;
        if (sink->type->finish) sink->type->finish(sink, &graph->stats->upkeep);
    }
}

static bool finish(Job *job, Error *err) {
    if (!come_to_rest(job, err)) return false;
    bool unfinished = !has_run_dry(job) && !is_endless(&job->graph);
    if (unfinished && job->graph.spec->mode == JOB_BATCH)
        return error_set(err, ERR_STOPPED,
                         "stopped before the end of the input; nothing was committed");
    if (!epochs_cut(job->epochs, true, err) || !epochs_settle(job->epochs, true, err)) return false;
    finish_sinks(&job->graph);
    if (!unfinished) return true;

    error_set(err, ERR_STOPPED, "stopped before the end of the input");
    if (job->graph.spec->mode == JOB_STREAMING)
        error_detail(err, "what had been read is committed");
    return false;
}

bool job_run(const JobSpec *spec, JobStats *stats, Error *err) {
    *stats = (JobStats){0};
    Job job = {.started_ms = clock_monotonic_ms()};
    bool ok = graph_init(&job.graph, spec, stats, err) && start(&job, err) &&
              run_steps(&job, err) && finish(&job, err);
    // An endless job that is stopped while it starts has nothing to commit.
    ok = ok || (err->kind == ERR_STOPPED && !job.has_started && is_endless(&job.graph));

    stepper_destroy(job.stepper);
    if (ok && spec->analysis) flow_explain(&job.flow, spec->analysis);
    epochs_destroy(job.epochs); // Its thread may be reading the state's files.
    flow_deinit(&job.flow);
    graph_deinit(&job.graph);
    stats->elapsed_ms = clock_monotonic_ms() - job.started_ms;
    return ok;
}

#include "runtime/epochs.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/log.h"
#include "runtime/checkpoint.h"
#include "runtime/flow_state.h"
#include "runtime/positions.h"
#include "runtime/recovery.h"

#include <inttypes.h>
#include <pthread.h>

// A sink with nothing to write advances its marker this often. That bounds what is read again when
// the checkpoints are lost, without an empty snapshot for every epoch.
enum { EPOCHS_UNMARKED_MAX = 10 };

struct Epochs {
    Graph *graph;
    const char *folder; // Of the checkpoints. NULL if no run will come back to them.
    int64_t last_epoch;
    bool any_cut;
    Keeper *keeper; // Or NULL.

    // The epoch being committed, with an entry for each target. It belongs to the thread until
    // then.
    Checkpoint checkpoint;
    pthread_t thread;
    bool committing;
    atomic_bool finished;
    bool succeeded;
    Error failure;
};

static bool has_nothing_to_commit(const Graph *graph) {
    return graph->spec->mode == JOB_QUERY && !graph->dead_letter;
}

Epochs *epochs_create(Flow *flow, Error *err) {
    Epochs *epochs = NEW(Epochs);
    Graph *graph = epochs->graph = flow->graph;
    if (graph->spec->mode == JOB_STREAMING && flow_has_state(flow)) {
        epochs->keeper = ARENA_NEW(&graph->arena, Keeper);
        epochs->keeper->flow = flow;
    }
    Recovered recovered = {0};
    if (!recover(flow, epochs->keeper, &recovered, err)) {
        epochs_destroy(epochs);
        return NULL;
    }
    epochs->folder = recovered.folder;
    epochs->last_epoch = recovered.last_epoch;
    return epochs;
}

void epochs_destroy(Epochs *epochs) {
    if (!epochs) return;
    if (epochs->committing) pthread_join(epochs->thread, NULL);
    checkpoint_deinit(&epochs->checkpoint);
    if (epochs->keeper) keeper_deinit(epochs->keeper);
    free(epochs);
}

static void discard_files(const Epochs *epochs) {
    for (size_t i = 0; i < epochs->checkpoint.sinks.count; i++) {
        Sink *sink = epochs->graph->targets.items[i].sink;
        const json_t *pending = epochs->checkpoint.sinks.items[i].pending;
        if (pending) sink->type->discard(sink, pending);
    }
    if (epochs->keeper) keeper_discard(epochs->keeper, &epochs->checkpoint);
}

// The commit thread.

static bool report_other_copy(const Epochs *epochs, int64_t its_epoch, Error *err) {
    error_set(err, ERR_CONFLICT, "another copy of the job \"%s\" is running",
              epochs->graph->spec->name);
    error_detail(err,
                 "it published checkpoint %" PRId64 " first, so this copy commits nothing more",
                 its_epoch);
    return error_hint(err, "Run one copy, or give each job its own --name.");
}

// A copy that slept through several checkpoints finds its number free again. No sink need stop it,
// since an epoch may move the state alone, and it would go on to remove the other's files.
static bool check_newest(const Epochs *epochs, Error *err) {
    Arena arena = {0};
    EpochList listed = {0};
    bool ok = checkpoint_list(epochs->folder, &arena, &listed, err);
    int64_t newest = listed.count > 0 ? listed.items[listed.count - 1] : 0;
    arena_deinit(&arena);
    return ok && (newest <= epochs->checkpoint.epoch || report_other_copy(epochs, newest, err));
}

static bool publish(Epochs *epochs, Error *err) {
    int64_t epoch = epochs->checkpoint.epoch;
    if (!epochs->folder) return true;
    if (epochs->keeper && !keeper_store(epochs->keeper, &epochs->checkpoint, err)) {
        discard_files(epochs);
        return false;
    }
    if (checkpoint_publish(epochs->folder, &epochs->checkpoint, err))
        return fault_point("checkpoint.published", err) &&
               (!epochs->keeper || check_newest(epochs, err));

    // A write whose outcome is unknown may yet arrive, even though it is not there now.
    if (err->kind == ERR_EXISTS ||
        (err->kind != ERR_OUTCOME_UNKNOWN && checkpoint_is_absent(epochs->folder, epoch)))
        discard_files(epochs);
    if (err->kind == ERR_EXISTS) return report_other_copy(epochs, epoch, err);
    return error_context(err, "publishing checkpoint %" PRId64, epoch);
}

static bool commit_sinks(const Epochs *epochs, Error *err) {
    bool any_landed = false;
    for (size_t i = 0; i < epochs->checkpoint.sinks.count; i++) {
        const SinkCheckpoint *entry = &epochs->checkpoint.sinks.items[i];
        Sink *sink = epochs->graph->targets.items[i].sink;
        if (entry->next.epoch == 0) continue;
        if (!sink->type->commit(sink, &(SinkCommit){&entry->previous, &entry->next, entry->pending},
                                err)) {
            // This checkpoint can never be completed, and must not stand in the winner's way.
            // But its state stays, if a sink has rows that go with no other.
            if (err->kind == ERR_CONFLICT && epochs->folder && !(epochs->keeper && any_landed))
                checkpoint_remove(epochs->folder, epochs->checkpoint.epoch);
            return error_context(err, "committing to %s", entry->name);
        }
        any_landed |= !entry->is_dead_letter;
        if (!fault_point("epoch.sink_committed", err)) return false;
    }
    return true;
}

static bool remove_older(const Epochs *epochs, Error *err) {
    if (epochs->keeper) return keeper_complete(epochs->keeper, &epochs->checkpoint, err);
    return !epochs->folder ||
           checkpoint_remove_before(epochs->folder, epochs->checkpoint.epoch, err);
}

static void *commit_epoch(void *argument) {
    Epochs *epochs = argument;
    Error *err = &epochs->failure;
    epochs->succeeded = publish(epochs, err) && commit_sinks(epochs, err) &&
                        remove_older(epochs, err) && fault_point("epoch.committed", err);
    epochs->finished = true;
    return NULL;
}

bool epochs_settle(Epochs *epochs, bool wait, Error *err) {
    if (!epochs->committing || (!wait && !epochs->finished)) return true;
    pthread_join(epochs->thread, NULL);
    epochs->committing = false;
    if (!epochs->succeeded) {
        *err = epochs->failure;
        return false;
    }

    for (size_t i = 0; i < epochs->checkpoint.sinks.count; i++) {
        const SinkCheckpoint *entry = &epochs->checkpoint.sinks.items[i];
        epochs->graph->stats->commits += entry->pending && !entry->is_dead_letter;
    }
    checkpoint_deinit(&epochs->checkpoint);
    positions_report(epochs->graph);
    return true;
}

// Cutting.

static bool prepare_sinks(Epochs *epochs, Error *err) {
    Graph *graph = epochs->graph;
    for (size_t i = 0; i < graph->targets.count; i++) {
        const Target *target = &graph->targets.items[i];
        Prepared prepared = {0};
        // An overwrite that an earlier run has committed must not be repeated with no rows.
        if (target_is_transactional(target) && !target->done &&
            !target->sink->type->prepare(target->sink, graph->pool, &prepared, err))
            return error_context(err, "writing to %s", target->name);

        SinkCheckpoint entry = {
            .name = target->name,
            .identity = target->sink->identity ? target->sink->identity : "",
            .is_dead_letter = !target->spec,
            .previous = {target->marker.epoch, target->marker.id},
            .next.positions = json_incref(target->positions),
            .pending = prepared.pending,
        };
        ARENA_PUSH(&epochs->checkpoint.arena, &epochs->checkpoint.sinks, entry);
        if (!target->spec) continue;
        graph->stats->files += prepared.files;
        graph->stats->file_bytes += prepared.bytes;
    }
    return fault_point("epoch.prepared", err);
}

// For a sink that has nothing to write.
static bool marker_is_due(const Epochs *epochs, const Target *target, bool last) {
    const JobSpec *spec = epochs->graph->spec;
    if (!target_is_transactional(target) || spec->mode != JOB_STREAMING) return false;
    if (json_equal(target->positions, target->marker.positions)) return false;

    bool overdue = target->epochs_unmarked >= EPOCHS_UNMARKED_MAX;
    if (target->spec) return overdue || last || !epochs->any_cut;
    return target->marker.epoch > 0 && (overdue || (spec->fresh && !epochs->any_cut));
}

// Whether the sink's entry would say anything new.
static bool has_news(const Epochs *epochs, const Target *target, const SinkCheckpoint *entry,
                     bool last) {
    return entry->pending || marker_is_due(epochs, target, last) ||
           (target->spec && !json_equal(entry->next.positions, target->positions));
}

static bool any_news(const Epochs *epochs, bool last) {
    const Graph *graph = epochs->graph;
    const SinkCheckpoint *entries = epochs->checkpoint.sinks.items;
    if (graph->spec->mode == JOB_QUERY) return entries[0].pending;
    for (size_t i = 0; i < graph->targets.count; i++)
        if (has_news(epochs, &graph->targets.items[i], &entries[i], last)) return true;
    return epochs->keeper && keeper_has_news(epochs->keeper);
}

// Fills in one sink's new marker.
static void mark_sink(Epochs *epochs, Target *target, SinkCheckpoint *entry, bool last) {
    json_decref(entry->next.positions);
    entry->next.positions = json_incref(target->positions);
    if (!entry->pending && !marker_is_due(epochs, target, last)) {
        target->epochs_unmarked++;
        return;
    }

    entry->next.epoch = epochs->checkpoint.epoch;
    entry->next.id = uuid_generate();
    marker_deinit(&target->marker);
    target->marker = entry->next;
    json_incref(target->marker.positions);
    target->epochs_unmarked = 0;
}

static bool confirm_inputs(const Graph *graph, Error *err) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Source *source = graph->inputs.items[i]->source;
        if (source->type->confirm && !source->type->confirm(source, err)) return false;
    }
    return true;
}

bool epochs_cut(Epochs *epochs, bool last, Error *err) {
    Graph *graph = epochs->graph;
    if (has_nothing_to_commit(graph)) return true;
    if (!epochs_settle(epochs, true, err) || !confirm_inputs(graph, err)) return false;

    int64_t start_us = clock_steady_us();
    epochs->checkpoint.epoch = epochs->last_epoch + 1;
    if (!prepare_sinks(epochs, err)) {
        discard_files(epochs);
        return false;
    }

    positions_advance(graph);
    if (epochs->keeper) keeper_stamp(epochs->keeper);
    bool is_due = any_news(epochs, last);
    if (is_due && epochs->keeper) keeper_stamp_anew(epochs->keeper, epochs->checkpoint.epoch);
    for (size_t i = 0; i < graph->targets.count; i++)
        mark_sink(epochs, &graph->targets.items[i], &epochs->checkpoint.sinks.items[i], last);
    if (!is_due) {
        checkpoint_deinit(&epochs->checkpoint);
        positions_report(graph);
        return true;
    }
    if (epochs->keeper && !keeper_cut(epochs->keeper, &epochs->checkpoint, err)) {
        discard_files(epochs);
        return false;
    }

    epochs->last_epoch++;
    log_debug("checkpoint %" PRId64 " paused the job for %.1f ms", epochs->last_epoch,
              (double)(clock_steady_us() - start_us) / 1000);
    epochs->any_cut = true;
    epochs->finished = false;
    int failure = pthread_create(&epochs->thread, NULL, commit_epoch, epochs);
    epochs->committing = !failure;
    return !failure || error_system(err, failure, "cannot start the commit thread");
}

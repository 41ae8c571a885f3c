#include "runtime/recovery.h"

#include "base/hash.h"
#include "base/log.h"
#include "runtime/saved/stamps.h"
#include "runtime/saved/state_recovery.h"
#include "runtime/unfinished.h"

#include <inttypes.h>

// A target may pass a stretch of input only once the failures in it are in the dead-letter table.
static bool rejects_have_landed(const Graph *graph, const Checkpoint *checkpoint) {
    for (size_t i = 0; i < checkpoint->sinks.count; i++) {
        const SinkCheckpoint *entry = &checkpoint->sinks.items[i];
        if (!entry->is_dead_letter || !entry->pending) continue;
        return graph->dead_letter && unfinished_has_landed(graph->dead_letter, entry);
    }
    return true;
}

static bool restore(Graph *graph, const Checkpoint *checkpoint, Error *err) {
    for (size_t i = 0; i < graph->targets.count; i++) {
        Target *target = &graph->targets.items[i];
        const SinkCheckpoint *entry = checkpoint_find_sink(checkpoint, target->name);
        if (!entry || !unfinished_is_base(target, entry)) continue;
        if (target->spec && !rejects_have_landed(graph, checkpoint)) continue;
        if (!unfinished_commit(target, entry, err)) return false;
    }

    for (size_t i = 0; i < graph->targets.count; i++) {
        Target *target = &graph->targets.items[i];
        const SinkCheckpoint *entry = checkpoint_find_sink(checkpoint, target->name);
        if (entry && !target_is_transactional(target))
            target_take_positions(target, entry->next.positions);
    }
    return true;
}

// Uses the newest checkpoint that is whole and whose files still exist.
static bool restore_newest(Graph *graph, const char *folder, const EpochList *epochs, Error *err) {
    for (size_t i = epochs->count; i-- > 0;) {
        Checkpoint checkpoint = {0};
        bool ok = checkpoint_load(folder, epochs->items[i], &checkpoint, err) &&
                  restore(graph, &checkpoint, err);
        checkpoint_deinit(&checkpoint);
        if (ok) return true;
        if (err->kind != ERR_NOT_FOUND && err->kind != ERR_INPUT) return false;
        log_warning("%s; reading that input again", err->message);
    }
    return true;
}

static bool open_sink(const Graph *graph, Target *target, Error *err) {
    const JobSpec *spec = graph->spec;
    // Starting afresh makes it moot which of two markers is right.
    RollbackChoice after_rollback =
        spec->fresh || spec->mode != JOB_STREAMING ? ROLLBACK_MOOT : spec->after_rollback;
    SinkStart start = {target->job,         after_rollback,  spec->workers,
                       spec->budget,        spec->transient, spec->spill_folder,
                       spec->stop,          spec->upkeep,    spec->mode == JOB_STREAMING,
                       .disks = spec->disks};
    if (target->sink->type->open &&
        !target->sink->type->open(target->sink, &start, &target->marker, err))
        return error_context(err, "opening %s", target->name);
    target_take_positions(target, target->marker.positions);
    return true;
}

// Each statement of a script has checkpoints of its own, and is known by what it reads and writes.
static uint64_t hash_statement(const Graph *graph) {
    uint64_t statement = graph->spec->mode;
    for (size_t i = 0; i < graph->targets.count; i++) {
        const Target *target = &graph->targets.items[i];
        uint64_t marker = hash_bytes(bytes_of(target->name), hash_bytes(bytes_of(target->job), 0));
        for (size_t feed = 0; feed < target->feeds.count; feed++)
            statement += hash_bytes(bytes_of(target->feeds.items[feed].reading.key), marker);
    }
    return statement;
}

static bool recover_without_state(Graph *graph, Recovered *recovered, Error *err) {
    const JobSpec *spec = graph->spec;
    if (spec->transient || (spec->mode == JOB_QUERY && !graph->dead_letter)) return true;
    recovered->folder = arena_printf(&graph->arena, "%s/checkpoints/%016" PRIx64,
                                     spec->checkpoint_root, hash_statement(graph));
    EpochList epochs = {0};
    if (!checkpoint_list(recovered->folder, &graph->arena, &epochs, err)) return false;
    if (epochs.count > 0)
        recovered->last_epoch = MAX(recovered->last_epoch, epochs.items[epochs.count - 1]);
    // A batch commits once or never, and one that did not is simply run again.
    return spec->fresh || spec->mode == JOB_BATCH ||
           restore_newest(graph, recovered->folder, &epochs, err);
}

bool recover(Flow *flow, Keeper *keeper, Recovered *recovered, Error *err) {
    Graph *graph = flow->graph;
    uint64_t survey = 0;
    if (keeper && !state_recovery_survey(graph, &survey, err)) return false;

    // A running copy publishes before it commits. Listing after the markers are read therefore
    // never gives a checkpoint that is older than they are.
    for (size_t i = 0; i < graph->targets.count; i++) {
        if (!open_sink(graph, &graph->targets.items[i], err)) return false;
        recovered->last_epoch = MAX(recovered->last_epoch, graph->targets.items[i].marker.epoch);
    }

    if (keeper ? !state_recover(keeper, hash_statement(graph), survey, &recovered->last_epoch, err)
               : !recover_without_state(graph, recovered, err))
        return false;
    if (keeper) recovered->folder = keeper->folder;
    return graph->spec->fresh || graph->spec->mode != JOB_STREAMING || stamps_check(flow, err);
}

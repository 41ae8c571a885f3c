#include "runtime/saved/restore.h"

#include "base/log.h"
#include "runtime/flow_state.h"
#include "runtime/saved/files.h"
#include "runtime/saved/savepoint.h"
#include "runtime/saved/stamps.h"
#include "runtime/saved/state_record.h"
#include "runtime/unfinished.h"
#include "state/state.h"

#include <inttypes.h>

enum { SHARDS_MAX = 128 };

typedef struct Restore {
    Flow *flow;
    const char *folder;
    const Checkpoint *checkpoint;
    bool is_savepoint, is_committed, is_newest;
    TargetRecord *records; // For each target.
    const json_t **saved;  // For each node.
} Restore;

typedef bool (*TargetStep)(const Restore *restore, Target *target, TargetRecord record, Error *err);

// The dead-letter table comes first, as when the job commits.
static bool for_each_target(const Restore *restore, TargetStep step, Error *err) {
    Graph *graph = restore->flow->graph;
    for (size_t i = 0; i < graph->targets.count; i++)
        if (restore->records[i].entry &&
            !step(restore, &graph->targets.items[i], restore->records[i], err))
            return false;
    return true;
}

static bool same_text(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool is_same_table(const Target *target, TargetRecord record) {
    return same_text(target->sink->identity ? target->sink->identity : "", record.entry->identity);
}

static bool is_unfinished(const Restore *restore, const Target *target, TargetRecord record) {
    return !restore->is_committed && record.entry->next.epoch > 0 &&
           unfinished_is_base(target, record.entry);
}

// Other statements of the script move the marker too, so this goes by the stamps in it.
static bool agrees(const Target *target, TargetRecord record) {
    return is_same_table(target, record) &&
           same_text(stamp_of_target(target, target->marker.positions).id,
                     json_string_value(json_object_get(record.state, "landed")));
}

static bool check_with_checkpoint(const Restore *restore, Target *target, TargetRecord record,
                                  Error *err) {
    if (!target_has_state(restore->flow, target) || !target_is_transactional(target) ||
        is_unfinished(restore, target, record) || agrees(target, record))
        return true;

    error_set(err, ERR_INPUT, "%s does not have the rows that go with the job's state",
              target->name);
    if (!is_same_table(target, record))
        return error_detail(err,
                            "it was dropped and made again, and the job's other tables were not");
    return error_detail(err, "it stands at epoch %" PRId64 ", and the state in \"%s\" at %" PRId64,
                        stamp_of_target(target, target->marker.positions).epoch, restore->folder,
                        restore->checkpoint->epoch);
}

// The other job's marker is not at hand, so nothing tells whether it has gone on.
static bool check_job_name(const Target *target, TargetRecord record, Error *err) {
    const char *job = json_string_value(json_object_get(record.state, "job"));
    if (same_text(job, target->job)) return true;
    error_set(err, ERR_UNSUPPORTED, "the savepoint is of job \"%s\", which wrote to %s too", job,
              target->name);
    error_detail(err, "job \"%s\" cannot tell which rows that one has landed since", target->job);
    return error_hint(err, "Give this job that name, with --name, or write to a new table.");
}

static bool check_with_savepoint(const Restore *restore, Target *target, TargetRecord record,
                                 Error *err) {
    if (!target->spec) return true;
    if (!target_is_transactional(target)) {
        log_note("%s keeps no marker, and gets again what it has got since the savepoint",
                 target->name);
        return true;
    }
    if (!is_same_table(target, record) && target->marker.epoch == 0) {
        log_note("%s is a new table, and gets only what comes after the savepoint", target->name);
        return true;
    }
    if (is_same_table(target, record) && !check_job_name(target, record, err)) return false;
    if (!target_has_state(restore->flow, target) || agrees(target, record)) return true;

    int64_t epoch = stamp_of_target(target, target->marker.positions).epoch;
    if (restore->flow->graph->spec->savepoint.despite_tables) {
        log_warning("%s is not where the savepoint left it, so rows may be repeated or missing",
                    target->name);
        return true;
    }
    error_set(err, ERR_UNSUPPORTED, "%s is not where the savepoint left it", target->name);
    error_detail(err,
                 "it stands at epoch %" PRId64 ", and the savepoint at %" PRId64
                 ", so rows would be repeated or missing",
                 epoch, restore->checkpoint->epoch);
    return error_hint(err, "Remove '" SETTING_SAVEPOINT
                           "' to carry on from the job's checkpoint. Or roll "
                           "the table back to the time of the savepoint, and SET "
                           "'recovery.after-rollback' = 'replay'. To go on all the same, SET "
                           "'" SETTING_DESPITE_TABLES "' = 'true'.");
}

// The state has passed the failures of its epoch, so they must not be lost. They land before any
// target's rows do.
static bool check_rejects(const Restore *restore, Error *err) {
    const Graph *graph = restore->flow->graph;
    const SinkCheckpoint *rejects = restore->checkpoint->sinks.items;
    if (restore->is_committed || !rejects->is_dead_letter || !rejects->pending) return true;
    if (graph->dead_letter && unfinished_is_base(graph->dead_letter, rejects)) return true;
    for (size_t i = 0; i < graph->targets.count; i++)
        if (restore->records[i].entry &&
            unfinished_has_landed(&graph->targets.items[i], restore->records[i].entry))
            return true;
    return error_set(err, ERR_INPUT, "%s may lack the failures of checkpoint %" PRId64,
                     rejects->name, restore->checkpoint->epoch);
}

// A sink that gets no rows from the state can do without its commit, and read that input again.
static bool needs_commit(const Restore *restore, const Target *target) {
    return !target->spec || target_has_state(restore->flow, target);
}

static bool check_pending(const Restore *restore, Target *target, TargetRecord record, Error *err) {
    const json_t *pending = record.entry->pending;
    if (!pending || !target->sink->type->check || !needs_commit(restore, target) ||
        !is_unfinished(restore, target, record))
        return true;
    return target->sink->type->check(target->sink, pending, err) ||
           error_context(err, "finishing an earlier run's commit to %s", target->name);
}

static bool finish_commit(const Restore *restore, Target *target, TargetRecord record, Error *err) {
    if (!unfinished_is_base(target, record.entry) ||
        (restore->is_committed && record.entry->next.epoch > 0) ||
        unfinished_commit(target, record.entry, err))
        return true;
    if (needs_commit(restore, target) || (err->kind != ERR_NOT_FOUND && err->kind != ERR_INPUT))
        return false;
    log_warning("%s; reading that input again", err->message);
    return true;
}

// The marker may be behind the state by epochs that gave the sink no rows.
static bool take_positions(const Restore *restore, Target *target, TargetRecord record,
                           Error *err) {
    if (!target->spec) return true;
    const json_t *stored = record.entry->next.positions;
    bool is_new_table =
        restore->is_savepoint && !is_same_table(target, record) && !target->positions;
    bool has_state = target_has_state(restore->flow, target);
    if (!target_is_transactional(target) || is_new_table || (has_state && !target->positions))
        target_take_positions(target, stored);
    if (!has_state) return true;

    state_record_restore_watermarks(restore->flow, target, record);
    json_t *sources = stamps_claim(target, target->positions);
    json_t *saved = stamps_claim(target, stored);
    for (size_t i = 0; i < target->feeds.count; i++) {
        const Feed *feed = &target->feeds.items[i];
        const json_t *source = json_object_get(saved, feed->reading.key);
        if (source && feed_has_state(restore->flow, feed))
            json_object_set_new(sources, feed->reading.key, json_deep_copy(source));
    }
    json_decref(saved);
    json_object_set_new(target->positions, "sources", sources);
    return true;
}

static bool load(Restore *restore, Error *err) {
    Flow *flow = restore->flow;
    Graph *graph = flow->graph;
    const json_t *state = restore->checkpoint->state;
    json_int_t shards = json_integer_value(json_object_get(state, "shards"));
    if (shards < 1 || shards > SHARDS_MAX || (shards & (shards - 1)) ||
        !json_is_string(json_object_get(state, "id")) || restore->checkpoint->sinks.count == 0)
        return error_set(err, ERR_INPUT, "checkpoint %" PRId64 " in \"%s\" holds no state",
                         restore->checkpoint->epoch, restore->folder);

    restore->records = ARENA_ARRAY(&graph->arena, TargetRecord, graph->targets.count);
    restore->saved = ARENA_ARRAY(&graph->arena, const json_t *, flow->nodes.count);
    for (size_t i = 0; i < graph->targets.count; i++)
        restore->records[i] = state_record_find(flow, restore->checkpoint, &graph->targets.items[i],
                                                restore->is_savepoint);
    flow_open_state(flow, (int)shards);
    state_record_restore_agings(flow, restore->checkpoint);
    return state_record_match(flow, restore->checkpoint, restore->records, restore->saved, err) &&
           for_each_target(restore,
                           restore->is_savepoint ? check_with_savepoint : check_with_checkpoint,
                           err) &&
           check_rejects(restore, err) && for_each_target(restore, check_pending, err) &&
           saved_files_fetch(restore->folder, json_object_get(state, "files"),
                             !restore->is_savepoint, flow->state, graph->pool, graph->spec->stop,
                             err) &&
           (restore->is_savepoint || for_each_target(restore, finish_commit, err));
}

// Rows that failed or came late behind a keyed node have no position by which to know them again.
static void warn_of_repeated_rejects(const Restore *restore) {
    const Target *rejects = restore->flow->graph->dead_letter;
    if (rejects && !restore->is_newest && rejects->marker.epoch > restore->checkpoint->epoch)
        log_warning("%s is ahead of the state, and may get late rows a second time", rejects->name);
}

static bool run(Restore *restore, Error *err) {
    Flow *flow = restore->flow;
    Graph *graph = flow->graph;
    if (!load(restore, err)) {
        flow_close_state(flow);
        for (size_t i = 0; i < graph->targets.count; i++)
            target_take_positions(&graph->targets.items[i],
                                  graph->targets.items[i].marker.positions);
        return false;
    }

    for (size_t i = 0; i < flow->nodes.count; i++)
        if (restore->saved[i]) flow_restore_node(flow, &flow->nodes.items[i], restore->saved[i]);
    warn_of_repeated_rejects(restore);
    return for_each_target(restore, take_positions, err);
}

bool restore_checkpoint(Keeper *keeper, const Checkpoint *checkpoint, bool is_newest, Error *err) {
    Restore restore = {keeper->flow, keeper->folder, checkpoint, .is_newest = is_newest};
    if (!saved_files_is_committed(keeper->folder, checkpoint->epoch, &restore.is_committed, err) ||
        !run(&restore, err))
        return false;

    snprintf(keeper->id.text, sizeof keeper->id.text, "%s",
             json_string_value(json_object_get(checkpoint->state, "id")));
    keeper->epoch = checkpoint->epoch;
    keeper->origin = json_incref(json_object_get(checkpoint->state, "origin"));
    keeper_note_times(keeper);
    return true;
}

bool restore_savepoint(Keeper *keeper, const char *folder, const Checkpoint *checkpoint,
                       Error *err) {
    Restore restore = {keeper->flow, folder, checkpoint, .is_savepoint = true,
                       .is_committed = true};
    return run(&restore, err);
}

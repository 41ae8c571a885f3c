#include "runtime/saved/state_recovery.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/saved/files.h"
#include "runtime/saved/restore.h"
#include "runtime/saved/savepoint.h"
#include "runtime/saved/stamps.h"
#include "runtime/saved/state_record.h"

#include <inttypes.h>

typedef struct Recovery {
    Keeper *keeper;
    Flow *flow;
    const JobSpec *spec;
    Arena *arena;
    uint64_t survey;
    const char *parent; // Of the statements' folders.
    bool is_stamped;    // The marker of some target has a stamp.
    EpochList epochs;   // In the statement's folder.
} Recovery;

static const char *parent_folder(const JobSpec *spec, Arena *arena) {
    return arena_printf(arena, "%s/checkpoints", spec->checkpoint_root);
}

bool state_recovery_survey(const Graph *graph, uint64_t *survey, Error *err) {
    Arena arena = {0};
    const char *parent = parent_folder(graph->spec, &arena);
    NameList names;
    bool ok = savepoint_list_folders(parent, &arena, &names, err);
    *survey = 0;
    for (size_t i = 0; ok && i < names.count; i++) {
        EpochList epochs = {0};
        ok = checkpoint_list(arena_printf(&arena, "%s/%s", parent, names.items[i]), &arena, &epochs,
                             err);
        if (epochs.count > 0)
            *survey +=
                hash_bytes(bytes_of(names.items[i]), (uint64_t)epochs.items[epochs.count - 1]);
    }
    arena_deinit(&arena);
    return ok;
}

static bool is_unusable(const Error *err) {
    return err->kind == ERR_INPUT || err->kind == ERR_NOT_FOUND || err->kind == ERR_UNSUPPORTED;
}

// Finding the statement's folder. Its first name comes from what the statement read and wrote then,
// which edits may have changed since.

static bool is_ours(const Flow *flow, const Checkpoint *checkpoint, bool may_rename) {
    const char *id = json_string_value(json_object_get(checkpoint->state, "id"));
    for (size_t i = 0; id && i < flow->graph->targets.count; i++) {
        const Target *target = &flow->graph->targets.items[i];
        TargetRecord record = state_record_find(flow, checkpoint, target, may_rename);
        if (!record.state) continue;
        const char *job = json_string_value(json_object_get(record.state, "job"));
        if (!may_rename && (!job || strcmp(job, target->job) != 0)) continue;
        Stamp stamp = stamp_of_target(target, record.entry->next.positions);
        if (stamp.id && strcmp(stamp.id, id) == 0) return true;
    }
    return false;
}

// What a look at each statement's folder has found.
typedef struct Search {
    const char *own; // The name that a new folder would get, or NULL.
    bool may_rename;
    const char *found; // Of those that fit, the one that has come furthest. Or NULL.
    int64_t epoch;     // Of its newest checkpoint.
    bool own_is_taken;
} Search;

// One that cannot be read is taken for ours, to be reported, if it has the name that ours would
// get.
static bool look_at(const Recovery *recovery, const char *parent, const char *name, Search *search,
                    Error *err) {
    const char *folder = arena_printf(recovery->arena, "%s/%s", parent, name);
    EpochList epochs = {0};
    if (!checkpoint_list(folder, recovery->arena, &epochs, err)) return false;
    if (epochs.count == 0) return true;

    int64_t epoch = epochs.items[epochs.count - 1];
    Checkpoint newest = {0};
    bool is_own = search->own && strcmp(name, search->own) == 0;
    bool ok = checkpoint_load(folder, epoch, &newest, err);
    bool fits = ok ? is_ours(recovery->flow, &newest, search->may_rename) : is_own;
    checkpoint_deinit(&newest);
    search->own_is_taken |= is_own && !fits;
    if (fits && epoch > search->epoch) {
        search->found = name;
        search->epoch = epoch;
    }
    return ok || (search->own && is_unusable(err));
}

static bool search_in(const Recovery *recovery, const char *parent, Search *search, Error *err) {
    NameList names;
    bool ok = savepoint_list_folders(parent, recovery->arena, &names, err);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = look_at(recovery, parent, names.items[i], search, err);
    return ok;
}

static bool take_folder(Recovery *recovery, const char *name, const Target *target, Error *err) {
    Keeper *keeper = recovery->keeper;
    if (!text_starts_with(name, STATE_FOLDER_PREFIX) || strchr(name, '/'))
        return error_set(err, ERR_INPUT, "the positions in %s are damaged", target->name);
    if (keeper->name && strcmp(keeper->name, name) != 0) {
        report_changed_state(target->name, err);
        return error_detail(err,
                            "it now runs together with an INSERT that has checkpoints of its own");
    }
    keeper->name = arena_strdup(recovery->arena, name);
    return true;
}

static bool follow_stamps(Recovery *recovery, Error *err) {
    const Graph *graph = recovery->flow->graph;
    for (size_t i = 0; i < graph->targets.count; i++) {
        const Target *target = &graph->targets.items[i];
        Stamp stamp = stamp_of_target(target, target->marker.positions);
        if (!stamp.id) continue;
        if (!take_folder(recovery, stamp.folder, target, err)) return false;
        recovery->is_stamped = true;
    }
    return true;
}

static bool search_folders(Recovery *recovery, uint64_t statement, Error *err) {
    for (;; statement++) {
        Search search = {
            arena_printf(recovery->arena, STATE_FOLDER_PREFIX "%016" PRIx64, statement)};
        if (!search_in(recovery, recovery->parent, &search, err)) return false;
        recovery->keeper->name = search.found ? search.found : search.own;
        if (search.found || !search.own_is_taken) return true;
    }
}

static bool find_folder(Recovery *recovery, uint64_t statement, Error *err) {
    Keeper *keeper = recovery->keeper;
    // Statements that were one may each start afresh, and their stamps all name that one's folder.
    if ((!recovery->spec->fresh && !follow_stamps(recovery, err)) ||
        (!keeper->name && !search_folders(recovery, statement, err)))
        return false;
    keeper->folder = arena_printf(recovery->arena, "%s/%s", recovery->parent, keeper->name);
    return checkpoint_list(keeper->folder, recovery->arena, &recovery->epochs, err);
}

// The job's own checkpoints

// Beside a running copy, markers and checkpoints are read at different moments and need not agree.
static bool check_alone(const Recovery *recovery, Error *err) {
    uint64_t survey;
    if (!state_recovery_survey(recovery->flow->graph, &survey, err)) return false;
    if (survey == recovery->survey) return true;
    error_set(err, ERR_CONFLICT, "another copy of the job \"%s\" is running", recovery->spec->name);
    error_detail(err, "it published a checkpoint while this copy was starting");
    return error_hint(err, "Run one copy, or give each job its own --name.");
}

static bool try_checkpoint(const Recovery *recovery, size_t index, bool *restored, Error *err) {
    Keeper *keeper = recovery->keeper;
    Checkpoint checkpoint = {0};
    *restored = checkpoint_load(keeper->folder, recovery->epochs.items[index], &checkpoint, err) &&
                restore_checkpoint(keeper, &checkpoint, index + 1 == recovery->epochs.count, err);
    bool ok = *restored ? keeper_complete(keeper, &checkpoint, err)
                        : is_unusable(err) && check_alone(recovery, err);
    checkpoint_deinit(&checkpoint);
    return ok;
}

// A job that fails at each commit would else pile them up. The newest stays: a copy that is only
// paused may yet commit it.
static void remove_abandoned(const Recovery *recovery, size_t restored) {
    const char *folder = recovery->keeper->folder;
    for (size_t i = restored + 1; i + 1 < recovery->epochs.count; i++) {
        Checkpoint checkpoint = {0};
        int64_t epoch = recovery->epochs.items[i];
        bool loaded = checkpoint_load(folder, epoch, &checkpoint, &(Error){0});
        checkpoint_remove(folder, epoch);
        if (loaded) saved_files_discard(folder, epoch, json_object_get(checkpoint.state, "files"));
        checkpoint_deinit(&checkpoint);
    }
}

// Unless it has `restored` one, `cause` tells what was wrong with the newest, if there is any.
static bool restore_own(const Recovery *recovery, bool *restored, Error *cause, Error *err) {
    for (size_t i = recovery->epochs.count; !*restored && i-- > 0;) {
        if (!try_checkpoint(recovery, i, restored, err)) return false;
        if (*restored && cause->kind != ERR_NONE)
            log_warning("%s; going back to checkpoint %" PRId64, cause->message,
                        recovery->epochs.items[i]);
        if (*restored) remove_abandoned(recovery, i);
        if (!*restored && cause->kind == ERR_NONE) *cause = *err;
    }
    return true;
}

static bool all_have_markers(const Flow *flow) {
    for (size_t i = 0; i < flow->graph->targets.count; i++) {
        const Target *target = &flow->graph->targets.items[i];
        if (target_has_state(flow, target) && !target_is_transactional(target)) return false;
    }
    return true;
}

// Whether reading everything again, with empty state, gives each sink each of its rows once. A sink
// that keeps no marker may get some twice, but is not made to start over without a word.
static bool may_start_over(const Recovery *recovery, bool *may, Error *err) {
    bool any_committed = false;
    bool ok = all_have_markers(recovery->flow) ||
              saved_files_any_committed(recovery->keeper->folder, &any_committed, err);
    *may = !recovery->is_stamped && !any_committed;
    return ok;
}

static bool refuse(const Recovery *recovery, const Error *cause, Error *err) {
    *err = *cause;
    if (cause->kind == ERR_UNSUPPORTED) return false;
    if (cause->kind == ERR_NONE) {
        error_set(err, ERR_INPUT, "the job has state, and its checkpoint is gone");
        error_detail(err, "it has committed before, but \"%s\" holds no checkpoint",
                     recovery->keeper->folder);
    }
    error_context(err, "restoring the job's state");
    if (recovery->epochs.count > 1)
        return error_hint(err,
                          "Some tables may have the rows of a checkpoint that cannot be finished. "
                          "Roll those back by one commit, and run the job with SET "
                          "'recovery.after-rollback' = 'replay'.");
    return error_hint(err,
                      "Bring back what is missing, or name the right "
                      "'execution.checkpointing.dir'. Or start from a savepoint, with "
                      "'" SETTING_SAVEPOINT "'. Or drop all of the job's tables, to have them "
                      "filled anew. --fresh reads all input again, and adds to what they hold.");
}

static bool start_over(const Recovery *recovery, const Error *cause, Error *err) {
    bool may;
    if (!may_start_over(recovery, &may, err)) return false;
    if (!may) return refuse(recovery, cause, err);
    if (cause->kind != ERR_NONE)
        log_warning("%s; no table has rows from that state, so the job starts over",
                    cause->message);
    else if (!all_have_markers(recovery->flow)) // So nothing tells a first run from a lost folder.
        log_info("There is no checkpoint in \"%s\", so the job starts with empty state.",
                 recovery->spec->checkpoint_root);
    return true;
}

// Savepoints

// Whether the job has started from this savepoint before. `id` is NULL if that has been deleted.
static bool descends_from(const Recovery *recovery, const Uuid *id, bool *descends, Error *err) {
    *descends = false;
    for (size_t i = recovery->epochs.count; i-- > 0;) {
        Checkpoint checkpoint = {0};
        bool ok =
            checkpoint_load(recovery->keeper->folder, recovery->epochs.items[i], &checkpoint, err);
        const char *origin = json_string_value(
            json_object_get(json_object_get(checkpoint.state, "origin"), id ? "id" : "path"));
        *descends = origin && strcmp(origin, id ? id->text : recovery->spec->savepoint.url) == 0;
        checkpoint_deinit(&checkpoint);
        if (ok || !is_unusable(err)) return ok;
    }
    return true;
}

static bool restore_from_savepoint(const Recovery *recovery, const Uuid *id, Error *err) {
    const char *url = recovery->spec->savepoint.url;
    Search search = {.may_rename = true};
    bool ok = search_in(recovery, url, &search, err);
    if (ok && search.found) {
        const char *folder = arena_printf(recovery->arena, "%s/%s", url, search.found);
        Checkpoint checkpoint = {0};
        ok = checkpoint_load(folder, search.epoch, &checkpoint, err) &&
             restore_savepoint(recovery->keeper, folder, &checkpoint, err);
        checkpoint_deinit(&checkpoint);
    } else if (ok) {
        error_set(err, ERR_UNSUPPORTED, "the savepoint holds no state for this statement");
        ok = error_hint(err, "A statement must keep either its table or its query. For one that is "
                             "to start with no state, RESET '" SETTING_SAVEPOINT "' above it.");
    }
    if (!ok) return error_context(err, "restoring the savepoint \"%s\"", url);

    log_info("Starting from the savepoint \"%s\".", url);
    recovery->keeper->origin = json_pack("{s:s, s:s}", "id", id->text, "path", url);
    return true;
}

// The setting may stay in the script: it counts only until the job has a checkpoint that came of
// it.
static bool recover_with_savepoint(const Recovery *recovery, Error *err) {
    Uuid id;
    Error absence, cause = {0};
    bool exists = savepoint_read_id(recovery->spec->savepoint.url, &id, &absence);
    bool descends = false, restored = false;
    if ((exists || absence.kind == ERR_NOT_FOUND) &&
        !descends_from(recovery, exists ? &id : NULL, &descends, err))
        return false;
    if (descends && !restore_own(recovery, &restored, &cause, err)) return false;
    if (restored) return true;

    if (descends && (!exists || cause.kind == ERR_UNSUPPORTED))
        return refuse(recovery, &cause, err);
    if (descends) log_warning("%s; going back to the savepoint", cause.message);
    if (!exists) *err = absence;
    return exists && restore_from_savepoint(recovery, &id, err);
}

bool state_recover(Keeper *keeper, uint64_t statement, uint64_t survey, int64_t *last_epoch,
                   Error *err) {
    Graph *graph = keeper->flow->graph;
    Recovery recovery = {keeper,        keeper->flow, graph->spec,
                         &graph->arena, survey,       parent_folder(graph->spec, &graph->arena)};
    keeper->id = uuid_generate();
    if (!find_folder(&recovery, statement, err)) return false;
    if (recovery.epochs.count > 0)
        *last_epoch = MAX(*last_epoch, recovery.epochs.items[recovery.epochs.count - 1]);
    if (graph->spec->fresh) return true;
    if (graph->spec->savepoint.url) return recover_with_savepoint(&recovery, err);

    bool restored = false;
    Error cause = {0};
    return restore_own(&recovery, &restored, &cause, err) &&
           (restored || start_over(&recovery, &cause, err));
}

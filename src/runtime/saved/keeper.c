#include "runtime/saved/keeper.h"

#include "base/fault.h"
#include "base/log.h"
#include "runtime/flow_state.h"
#include "runtime/saved/control.h"
#include "runtime/saved/files.h"
#include "runtime/saved/stamps.h"
#include "runtime/saved/state_record.h"
#include "runtime/watermarks.h"

#include <inttypes.h>

// What waits to be uploaded takes room on a local disk.
#define UNSYNCED_BYTES_MAX (512 * MIB)

void keeper_deinit(Keeper *keeper) {
    json_decref(keeper->files);
    json_decref(keeper->origin);
    json_decref(keeper->times);
}

static json_t *present_times(const Flow *flow) {
    json_t *times = json_array();
    for (size_t i = 0; i < flow->nodes.count; i++)
        if (flow_node_is_keyed(&flow->nodes.items[i]))
            json_array_append_new(times, flow_save_node(&flow->nodes.items[i]));
    for (size_t i = 0; i < flow->graph->inputs.count; i++) {
        json_t *saved = watermarks_save(flow->graph->watermarks, flow->graph->inputs.items[i]);
        if (saved) json_array_append_new(times, saved);
    }
    return times;
}

void keeper_note_times(Keeper *keeper) {
    json_decref(keeper->times);
    keeper->times = present_times(keeper->flow);
}

bool keeper_has_news(const Keeper *keeper) {
    json_t *times = present_times(keeper->flow);
    bool has_news = !json_equal(times, keeper->times) || state_has_changed(keeper->flow->state);
    json_decref(times);
    return has_news;
}

void keeper_stamp(const Keeper *keeper) {
    stamps_apply(keeper->flow, (Stamp){keeper->name, keeper->id.text, keeper->epoch});
}

void keeper_stamp_anew(Keeper *keeper, int64_t epoch) {
    keeper->id = uuid_generate();
    keeper->epoch = epoch;
    keeper_stamp(keeper);
}

bool keeper_cut(Keeper *keeper, Checkpoint *checkpoint, Error *err) {
    const Flow *flow = keeper->flow;
    if (!state_snapshot(flow->state, flow->graph->pool, err))
        return error_context(err, "taking a snapshot of the state");
    keeper_note_times(keeper);
    checkpoint->state =
        json_pack("{s:s, s:O*, s:i, s:{}, s:o, s:o}", "id", keeper->id.text, "origin",
                  keeper->origin, "shards", state_shard_count(flow->state), "files", "agings",
                  state_record_agings(flow), "targets", state_record_targets(flow));
    ASSERT(checkpoint->state);
    return true;
}

typedef struct Storing {
    const Keeper *keeper;
    Checkpoint *checkpoint;
    FolderSet *written;
    uint64_t bytes, new_bytes, unsynced_bytes;
} Storing;

static bool store_file(Storing *storing, int shard, const char *working_folder,
                       const StateFile *file, Error *err) {
    const Keeper *keeper = storing->keeper;
    Checkpoint *checkpoint = storing->checkpoint;
    json_t *files = json_object_get(checkpoint->state, "files");
    json_t *entry = json_object_get(keeper->files, file->name);
    storing->bytes += file->bytes;
    if (entry) return json_object_set(files, file->name, entry) == 0;

    Arena *arena = &checkpoint->arena;
    entry = saved_file_store(arena_printf(arena, "%s/%s", working_folder, file->name),
                             saved_file_new_url(keeper->folder, checkpoint->epoch, arena),
                             storing->written, err);
    if (!entry) return false;
    json_object_set_new(entry, "shard", json_integer(shard));
    json_object_set_new(files, file->name, entry);
    storing->new_bytes += file->bytes;
    storing->unsynced_bytes += file->bytes;
    if (storing->unsynced_bytes < UNSYNCED_BYTES_MAX) return true;
    storing->unsynced_bytes = 0;
    return folder_set_sync(storing->written, err);
}

static bool store_shards(Storing *storing, Error *err) {
    State *state = storing->keeper->flow->state;
    bool ok = true;
    for (int number = 0; ok && number < state_shard_count(state); number++) {
        StateShard *shard = state_shard(state, number);
        state_shard_pin(shard);
        ShardFiles files = state_shard_files(shard);
        for (size_t i = 0; ok && i < files.count; i++)
            ok = store_file(storing, number, files.folder, &files.items[i], err);
        state_shard_unpin(shard);
    }
    return ok && folder_set_sync(storing->written, err);
}

// No checkpoint lists these files, so each goes as soon as its own is committed.
static bool persist_sinks(const Keeper *keeper, Checkpoint *checkpoint, Error *err) {
    for (size_t i = 0; i < checkpoint->sinks.count; i++) {
        Sink *sink = keeper->flow->graph->targets.items[i].sink;
        json_t *pending = checkpoint->sinks.items[i].pending;
        if (!pending || !sink->type->persist) continue;
        const char *url = saved_file_new_url(keeper->folder, checkpoint->epoch, &checkpoint->arena);
        if (!sink->type->persist(sink, url, pending, err)) return false;
    }
    return true;
}

bool keeper_store(Keeper *keeper, Checkpoint *checkpoint, Error *err) {
    Storing storing = {keeper, checkpoint, folder_set_create()};
    bool ok = store_shards(&storing, err) && persist_sinks(keeper, checkpoint, err) &&
              fault_point("saved.stored", err);
    folder_set_destroy(storing.written);
    if (!ok)
        return error_context(err, "saving the state for checkpoint %" PRId64, checkpoint->epoch);
    log_debug("checkpoint %" PRId64 " holds %" PRIu64 " bytes of state, of which %" PRIu64
              " are new",
              checkpoint->epoch, storing.bytes, storing.new_bytes);
    return true;
}

void keeper_discard(const Keeper *keeper, const Checkpoint *checkpoint) {
    saved_files_discard(keeper->folder, checkpoint->epoch,
                        json_object_get(checkpoint->state, "files"));
}

// What stays behind, for a savepoint or by a failure, goes with the next checkpoint.
static void sweep(Keeper *keeper, int64_t epoch) {
    JobControl *control = keeper->flow->graph->spec->control;
    if (!control_begin_sweep(control)) return;
    Error err;
    if (!saved_files_sweep(keeper->folder, epoch, keeper->files, !keeper->has_swept, &err))
        log_warning("cannot remove the files of old checkpoints: %s", err.message);
    keeper->has_swept = true;
    control_end_sweep(control);
}

bool keeper_complete(Keeper *keeper, const Checkpoint *checkpoint, Error *err) {
    json_decref(keeper->files);
    keeper->files = json_incref(json_object_get(checkpoint->state, "files"));
    if (!saved_files_mark_committed(keeper->folder, checkpoint->epoch, err) ||
        !fault_point("saved.marked_committed", err) ||
        !checkpoint_remove_before(keeper->folder, checkpoint->epoch, err) ||
        !fault_point("saved.older_removed", err))
        return false;
    sweep(keeper, checkpoint->epoch);
    return true;
}

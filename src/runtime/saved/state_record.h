// state_record.h: what a checkpoint says of the state, and whether a query can take that over.
//   {"id", "origin": {"id", "path"}, "shards", "files", "agings": [{"table", "since", "expired"}],
//    "targets": {NAME: {"job", "landed", "watermarks": {KEY: ...},
//                       "nodes": [{"number", "layout", "query", "saved"}]}}}
// "origin" is the savepoint that the state comes from, if any, and "files" is as in files.h.
// "layout" and "query" are hashes. "landed" is the id in the stamps of the target's marker, once
// this checkpoint is committed.
#pragma once

#include "runtime/checkpoint.h"
#include "runtime/flow.h"

// Of the folder of a statement that has state.
#define STATE_FOLDER_PREFIX "state-"

json_t *state_record_agings(const Flow *flow); // As a new array.
void state_record_restore_agings(const Flow *flow, const Checkpoint *checkpoint);

// The "targets" of a checkpoint whose markers have been chosen, as a new object.
json_t *state_record_targets(const Flow *flow);

// What a checkpoint has on one target.
typedef struct TargetRecord {
    const SinkCheckpoint *entry; // Or NULL.
    const json_t *state;         // Its member of "targets", or NULL.
} TargetRecord;

// Goes by the target's name, and else by its table. `may_rename` also takes the state of another
// table, if the very same query kept it.
TargetRecord state_record_find(const Flow *flow, const Checkpoint *checkpoint, const Target *target,
                               bool may_rename);

// Gives each keyed node its stored number, or fails with ERR_UNSUPPORTED. `records` has an element
// for each target. `saved` has one for each node, and takes what flow_save_node() gave.
bool state_record_match(Flow *flow, const Checkpoint *checkpoint, const TargetRecord *records,
                        const json_t **saved, Error *err);
void state_record_restore_watermarks(const Flow *flow, const Target *target, TargetRecord record);

// keeper.h: puts a job's state into its checkpoints. The snapshot is taken between two steps, and
// its new files are copied beside the next ones.
// Threads: the coordinator, but for the functions that say otherwise. Never two at once.
#pragma once

#include "runtime/checkpoint.h"
#include "runtime/flow.h"

// Starts with only `flow` set. Recovery fills in the rest.
typedef struct Keeper {
    Flow *flow;
    const char *name, *folder; // Of the statement's folder: its last step, and all of it.
    Uuid id;                   // Of the state as the last checkpoint has it. New if none has.
    int64_t epoch;             // Of that checkpoint.
    json_t *files;             // Those of the state that are in the folder already. Or NULL.
    json_t *origin;            // As in state_record.h, or NULL.
    json_t *times;             // How far time had come then, in the nodes and inputs.
    bool has_swept;
} Keeper;

void keeper_deinit(Keeper *keeper); // Accepts a zeroed one.

void keeper_note_times(Keeper *keeper);     // The nodes are as the last checkpoint has them.
bool keeper_has_news(const Keeper *keeper); // The state or its time has moved since.

// Stamps the targets' positions: as they were at the last checkpoint, or for the new one.
void keeper_stamp(const Keeper *keeper);
void keeper_stamp_anew(Keeper *keeper, int64_t epoch);

// Takes the snapshot, and sets `checkpoint->state`. The markers have been chosen.
bool keeper_cut(Keeper *keeper, Checkpoint *checkpoint, Error *err);

// The commit thread, in this order: before publishing; if that certainly failed; and once every
// sink has committed, to remove what only older checkpoints need.
bool keeper_store(Keeper *keeper, Checkpoint *checkpoint, Error *err);
void keeper_discard(const Keeper *keeper, const Checkpoint *checkpoint);
bool keeper_complete(Keeper *keeper, const Checkpoint *checkpoint, Error *err);

// checkpoint.h: the record of one epoch: what each sink is about to commit, and how far it has
// come, and where its state is. Publishing is create-only, so of two copies of a job only one gets
// to commit an epoch (invariant 6).
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/marker.h"

typedef struct SinkCheckpoint {
    const char *name;
    const char *identity; // Or "".
    bool is_dead_letter;
    Marker previous; // Without positions.
    Marker next;     // Has epoch 0 if the sink commits nothing, but always has positions.
    json_t *pending; // Or NULL.
} SinkCheckpoint;

// Starts zeroed. Owns its JSON values, and those of its sinks.
typedef struct Checkpoint {
    Arena arena;
    int64_t epoch;
    LIST(SinkCheckpoint) sinks;
    json_t *state; // As saved/state_record.h has it, or NULL.
} Checkpoint;

typedef LIST(int64_t) EpochList;

void checkpoint_deinit(Checkpoint *checkpoint);
const SinkCheckpoint *checkpoint_find_sink(const Checkpoint *checkpoint, const char *name);

bool checkpoint_publish(const char *folder, const Checkpoint *checkpoint,
                        Error *err); // Or ERR_EXISTS.
// A file that is damaged or of a newer version is ERR_INPUT.
bool checkpoint_load(const char *folder, int64_t epoch, Checkpoint *checkpoint, Error *err);
bool checkpoint_list(const char *folder, Arena *arena, EpochList *epochs,
                     Error *err); // Oldest first.

// Visits what each sink is about to commit, in every checkpoint at any depth under `folder`. One
// that cannot be read is an error.
bool checkpoint_visit_pending(const char *folder,
                              bool (*visit)(const json_t *pending, void *context, Error *err),
                              void *context, Error *err);

bool checkpoint_is_absent(const char *folder, int64_t epoch); // False if that cannot be told.
void checkpoint_remove(const char *folder, int64_t epoch);
bool checkpoint_remove_before(const char *folder, int64_t epoch, Error *err);

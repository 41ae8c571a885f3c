// unfinished.h: the commits that a checkpoint had made ready, and that a later run finishes.
#pragma once

#include "runtime/checkpoint.h"
#include "runtime/graph.h"

// Whether the sink is still as the checkpoint found it. One that is so again, after a rollback,
// must not get back the very files that were rolled away.
bool unfinished_is_base(const Target *target, const SinkCheckpoint *entry);
bool unfinished_has_landed(const Target *target, const SinkCheckpoint *entry);

// For a target that is the entry's base: commits what there is, and moves `marker` and `positions`.
bool unfinished_commit(Target *target, const SinkCheckpoint *entry, Error *err);

void target_take_positions(Target *target, const json_t *positions); // Copies them.

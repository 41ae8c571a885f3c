// restore.h: takes over one checkpoint that has state, whole or not at all.
// Its state is right only if each sink that gets rows from that state has just the rows that the
// checkpoint had given it. Nothing is committed until that, and every file, has been checked.
#pragma once

#include "runtime/saved/keeper.h"

// The sinks are open. These fail with ERR_INPUT, ERR_NOT_FOUND or ERR_UNSUPPORTED if the checkpoint
// cannot be used, and another may then be tried: the flow has no state, and each target's
// `positions` are those of its marker.

// One in the keeper's folder. `is_newest` says that no later one was passed over.
bool restore_checkpoint(Keeper *keeper, const Checkpoint *checkpoint, bool is_newest, Error *err);
// One in `folder`, which is part of a savepoint. The job never needs that again once it has cut
// one.
bool restore_savepoint(Keeper *keeper, const char *folder, const Checkpoint *checkpoint,
                       Error *err);

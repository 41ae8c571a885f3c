// folder.h: local folders of state, each held by one store at a time, in any process.
// A lock on the folder itself says that it is held, and ends with its process.
#pragma once

#include "base/error.h"

// The folders inside a held one have names that start so. No others are removed with it.
#define STATE_INNER_FOLDER "pinned"

// Makes the folder if it is missing. Returns a descriptor to close when done, or -1, with
// ERR_CONFLICT if another holds it.
int state_folder_hold(const char *path, Error *err);
// Whether `path` is still the folder that is held, and was not removed or replaced.
bool state_folder_is_at(int held, const char *path);
bool state_folder_empty(int held, const char *path, Error *err);

// Removes the folders in `parent` whose names start with `prefix`, unless they are held or have
// changed in the last `idle_s`. What cannot be removed stays.
void state_folders_remove(const char *parent, const char *prefix, int64_t idle_s);

// savepoint.h: a copy of a job's last checkpoints that needs no other file, and that no job
// changes.
//   savepoint.json   {"version": 1, "id"}. It is written last.
//   state-<hash>/    For each statement with state: one committed checkpoint, and its files.
#pragma once

#include "base/random.h"
#include "storage/storage.h"

#include <stdatomic.h>

#define SETTING_SAVEPOINT "execution.state-recovery.path"
#define SETTING_DESPITE_TABLES "recovery.savepoint-despite-tables"

// The names of the statements' folders in a savepoint, or in a job's "checkpoints".
bool savepoint_list_folders(const char *url, Arena *arena, NameList *names, Error *err);

// `url` is new. Fails with ERR_NOT_FOUND if the jobs' folders have no committed checkpoint with
// state.
bool savepoint_write(const NameList *checkpoint_roots, const char *url, const atomic_bool *stop,
                     Error *err);

// Fails with ERR_NOT_FOUND if nothing is there, and with ERR_UNSUPPORTED for one of Flink's.
bool savepoint_read_id(const char *url, Uuid *id, Error *err);

// Before any data moves. A savepoint may be deleted once the job has checkpoints of its own.
bool savepoint_check(const char *url, const char *checkpoint_root, Error *err);

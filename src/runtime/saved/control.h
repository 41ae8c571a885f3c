// control.h: how `calve savepoint` reaches a job that runs on the same machine. They meet in a
// local folder, through files whose locks end with their process:
//   running      Each copy of the job holds it.
//   pin          While a command holds it, the job removes no files of its checkpoints.
//   cut-*, stop-*  A request, which counts while its command holds it. The job removes it when
//   done.
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdatomic.h>

// `state_folder` is the warehouse's `_calve`, and `checkpoint_root` is as in JobSpec.
const char *control_folder(const char *state_folder, const char *checkpoint_root, Arena *arena);

// The job's side. Threads: the coordinator, but any for the pin.

typedef struct JobControl JobControl;

JobControl *control_create(const char *folder, Error *err);
void control_destroy(JobControl *control); // Accepts NULL.

// Whether a command waits for a checkpoint. One that asks for a stop has the effect of SIGTERM.
// Cheap enough for every step.
bool control_wants_cut(JobControl *control, const atomic_bool *stop);
void control_answer(JobControl *control); // That checkpoint is committed.

// Keeps commands from pinning until control_end_sweep(). False if one has pinned already.
bool control_begin_sweep(JobControl *control);
void control_end_sweep(JobControl *control);

// The command's side.

// If the job is running, waits until it has committed all that it has read, or with `ends`, until
// it has ended.
bool control_request(const char *folder, bool ends, const atomic_bool *stop, bool *was_running,
                     Error *err);
int control_pin(const char *folder, Error *err); // A descriptor to close when done, or -1.

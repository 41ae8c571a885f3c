// leftovers.h: finds the state of statements that have left a script. It is never removed unasked:
// the statement may come back, or be in another script of the same name, and state that is gone
// cannot be made again from a stream that has moved on.
#pragma once

#include "storage/storage.h"

// Notes each folder under a job's `checkpoint_root` whose state feeds none of `tables`.
void leftovers_report(const char *checkpoint_root, const NameList *tables);

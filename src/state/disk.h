// disk.h: the part of a store that is in RocksDB: its keys, and its notes.
// Threads: one at a time. RocksDB adds one that merges runs.
#pragma once

#include "state/database.h"
#include "state/store.h"

typedef struct StateDisk StateDisk;

// Borrows its arguments. Makes a database if the folder has none.
StateDisk *state_disk_open(Home *home, const StateSweeper *sweeper, Budget *budget, Error *err);
void state_disk_close(StateDisk *disk);                                  // Accepts NULL.
bool state_disk_reopen(StateDisk *disk, const char *folder, Error *err); // In a copy of its own.
bool state_disk_is_empty(const StateDisk *disk);

// The keys rise. A value is empty if there is none, and lasts until the next call.
bool state_disk_read(StateDisk *disk, const Bytes *keys, size_t count, Bytes *values, Error *err);
bool state_disk_visit_notes(StateDisk *disk, NoteVisitor visit, void *context, Error *err);

// A run is begun with its notes, in the order of their names, and then takes rising keys. A whole
// value replaces the key's, and any other is appended to it. After a failure the disk can only be
// closed, and has all of the run or none. The start may wait for merges, until `stop` is set.
bool state_disk_begin_run(StateDisk *disk, const StateNote *notes, size_t count,
                          const atomic_bool *stop, Error *err);
bool state_disk_write(StateDisk *disk, Bytes key, Bytes value, bool is_whole, Error *err);
bool state_disk_finish_run(StateDisk *disk, Error *err);

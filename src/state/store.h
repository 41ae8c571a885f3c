// store.h: keyed state that outgrows memory: a write-back cache in front of RocksDB.
// A value is a run of items, to which more are appended without a read. Its owner says which items
// are dead. Beside the keys, the owner keeps named notes on what the state stands for.
// Invariants: (1) The disk holds the keys and the notes just as they were at one save, whenever the
//                 process ends.
//             (2) Its memory, and RocksDB's, is charged to the budget.
// After any failure it can only be cleared or closed.
// Threads: one at a time.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "state/disks/home.h"

typedef struct StateStore StateStore;

// Each takes the dead items out of a value, in place, and returns the length that is left.
// They may leave some, so a reader must be ready for dead items.
typedef struct StateSweeper {
    size_t (*sweep)(void *context, char *value, size_t length);
    // Called on any thread. It may take only what the notes of a finished save have given up.
    size_t (*sweep_saved)(void *context, char *value, size_t length);
    void *context;
} StateSweeper;

typedef struct StateNote {
    Bytes name, text; // Empty text removes the note.
} StateNote;

typedef bool (*NoteVisitor)(StateNote note, void *context, Error *err);

// Holds the folder of that name, on some disk, and makes it if need be. Fails with ERR_CONFLICT if
// another store holds it. `name` is for people, and `stop` ends any wait for RocksDB.
// Then comes state_store_load(), or state_store_clear().
StateStore *state_store_create(Disks *disks, const char *name, const char *folder_name,
                               StateSweeper sweeper, Budget *budget, const atomic_bool *stop,
                               Error *err);
void state_store_destroy(StateStore *store);           // Saves nothing. Accepts NULL.
const char *state_store_root(const StateStore *store); // Its directory, for messages.

// Takes up what the folder holds, and visits the notes in the order of their names.
bool state_store_load(StateStore *store, NoteVisitor visit, void *context, Error *err);
// Forgets all keys and notes, also on disk.
bool state_store_clear(StateStore *store, Error *err);

// Copies each key's value into `arena`. It is empty if there is none.
bool state_store_get(StateStore *store, const Bytes *keys, size_t count, Arena *arena,
                     Bytes *values, Error *err);
void state_store_append(StateStore *store, const Bytes *keys, const Bytes *items, size_t count);

// Whether it wants a save, after which it gives its memory back. Ask between batches.
bool state_store_is_full(StateStore *store);
// Writes what has changed, with these notes, of which one at least has text. Sorts the notes.
bool state_store_save(StateStore *store, StateNote *notes, size_t count, Error *err);

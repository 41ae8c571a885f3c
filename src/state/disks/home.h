// home.h: the folder of one shard, on whichever disk it is now.
// Its tenant uses the folder only between home_enter() and home_leave(). A move copies the folder
// meanwhile, and switches to the copy at a moment when nobody has entered.
// Invariants: (1) At any moment, a kill leaves a whole copy under the folder's name.
//             (2) A copy that a kill leaves behind goes when the directory is next used.
// Threads: any.
#pragma once

#include "state/disks/disks.h"

typedef struct Home Home;

// Operator state is working space. The other two are found again by the next run.
typedef enum HomeKind { HOME_STATE, HOME_INDEX, HOME_LOOKUP } HomeKind;

// Both are called on the mover's thread.
typedef struct Tenant {
    // While nobody can enter: takes up the copy in `folder`, and hands over what it had open, if
    // anything. A failure leaves it as it was.
    bool (*reopen)(void *context, const char *folder, void **old, Error *err);
    void (*retire)(void *old); // Closes that, which may wait for the old disk, beside the job.
    void *context;
} Tenant;

typedef struct HomeRequest {
    HomeKind kind;
    const char *name;        // For people: "state-3".
    const char *folder_name; // Of one that outlasts the run.
    Tenant tenant;
} HomeRequest;

// A new home has been entered once.

// Places shards of operator state, all in one change of the ledger. They have no folders yet.
void homes_place(Disks *disks, const HomeRequest *requests, size_t count, Home **homes);
// Holds the folder of that name on whichever disk has it, or places a new one. Fails with
// ERR_CONFLICT if another holds it.
Home *home_open(Disks *disks, const HomeRequest *request, Error *err);
bool home_exists(Disks *disks, HomeKind kind, const char *folder_name);
// As state_folders_remove(), in every directory.
void homes_remove(Disks *disks, HomeKind kind, const char *prefix, int64_t idle_s);

// In this order, with the tenant's own closing between them. After the first, which accepts NULL,
// the tenant is not called again.
void home_settle(Home *home);
void home_close(Home *home, bool keeps_folder); // Accepts NULL.

void home_enter(Home *home);
void home_leave(Home *home);
bool home_is_moving(const Home *home); // So a long stay would hold the move up.

// These need an entry, and what they give lasts as long.
const char *home_need_folder(Home *home, Error *err); // Makes it.
const char *home_folder(const Home *home);            // NULL until then.
int home_descriptor(const Home *home);
size_t home_disk(const Home *home);      // Its number in the job. Only once it has a folder.
bool home_is_intact(const Home *home);   // Nobody has removed or replaced its folder.
bool home_empty(Home *home, Error *err); // Also mends that.

const char *home_root(Home *home); // For messages. It lasts as long as the disks.

// Brackets reading, to count the bytes that came from the disk. Writes are seen in the folder.
uint64_t home_begin_reading(void);
void home_end_reading(Home *home, uint64_t begun);

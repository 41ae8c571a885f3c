// internal.h: what the files behind disks.h and home.h share.
#pragma once

#include "state/disks/balance.h"
#include "state/disks/directory.h"
#include "state/disks/gate.h"
#include "state/disks/home.h"
#include "state/disks/host_ledger.h"
#include "state/disks/mirror.h"

#include <stdatomic.h>

// A directory, as this job last saw it.
typedef struct Site {
    Directory directory;
    size_t disk; // Among the job's.
    double weight;
    bool is_listed; // The warehouse's is not, if others are. Shards found there then leave.
    bool has_failed, is_draining, was_used;
    bool is_out_of_reach; // It has failed for its path or its owner, and its disk may be sound.
    bool is_marked;       // For draining, which then goes for its whole disk.
    bool is_stuck;        // Shards should leave and cannot, and the user knows.
    Space space;
    int64_t moved_ms; // When a shard last came or left.
} Site;

struct Home {
    Disks *disks;
    HomeKind kind;
    char *name, *folder_name;
    Tenant tenant;
    Gate gate;
    _Atomic uint64_t read_bytes;

    // These change under the disks' lock. The first three also only inside the gate, or with it
    // closed, once there is a folder.
    Site *site;
    char *folder;
    int held;
    Site *_Atomic target;
    bool is_settled;
    int64_t moved_ms, failed_ms;

    Arena files_arena;
    FolderFiles files; // As last measured.
    int64_t measured_ms;
    uint64_t bytes;
    Averages read_rate, write_rate;
};

struct Disks {
    const DiskSettings *settings;
    Arena arena;
    const char *job_name;
    LIST(Site) sites;
    LIST(Device) devices;

    pthread_mutex_t lock; // For all below, and what changes in the sites.
    pthread_cond_t change;
    LIST(Home *) homes;
    HostLedger *ledger; // From the first home on. So is the thread.
    pthread_t steward;
    bool has_steward, is_ending;
    bool has_news;      // For the ledger.
    char *move_failure; // Of the last move, or NULL.
};

static inline bool disks_have_choice(const Disks *disks) {
    return disks->sites.count > 1;
}

static inline bool site_is_nearly_full(const Site *site) {
    return site->space.free_bytes < site->space.reserve_bytes;
}

static inline bool site_takes_shards(const Site *site) {
    return site->is_listed && !site->has_failed && !site->is_draining && !site_is_nearly_full(site);
}

// Unless one says otherwise, these are called with the lock held.

// disks.c
void disks_begin(Disks *disks);                            // Before each new home.
void disks_look(Disks *disks);                             // At the sites' space and marks.
void disks_set_failure(Disks *disks, const char *failure); // Copies it. May be NULL.
bool disks_drop(Disks *disks, const Site *site,
                const Error *cause); // Its disk, unless it is the last.

// home.c
char *site_parent(const Site *site, HomeKind kind); // The caller frees it. Needs no lock.
// Makes a folder with a new name and holds it. The caller frees `path`. Needs no lock.
int site_hold_new(const Site *site, HomeKind kind, const char *prefix, char **path, Error *err);
void site_sweep(const Site *site); // Removes what killed jobs left.
void home_arrive(Home *home);      // At its target.
void home_measure(Home *home, int64_t now_ms);

// planning.c. Each is one change of the ledger.
void plan_places(Disks *disks, Home **homes, size_t count); // They are listed, and have no site.
Site *plan_site_on(const Disks *disks, const char *disk);   // Its best, or NULL. Changes nothing.
// Reports. With `may_move`, it may also choose a home, set its target, and say why.
Home *plan_round(Disks *disks, bool may_move, const char **reason);

// move.c, without the lock.
typedef struct Move Move;
Move *move_create(Home *home, Error *err);                // To its target. It has a folder.
bool move_advance(Move *move, bool *is_done, Error *err); // For a fraction of a second.
void move_destroy(Move *move); // Removes the folder that the shard does not use. Accepts NULL.

// steward.c
void *steward_run(void *context); // The disks.

// policy.h: which disk gets a new shard. A policy sees only what it is given here, so a simulation
// can run it as it is. A new one is a function and a row in policy.c.
#pragma once

#include "base/random.h"
#include "state/disks/load.h"

// A disk as one job sees it.
typedef struct DiskView {
    int shards;     // Of every process on the host.
    int new_shards; // Those of them that were just placed, and so do not show in the load.
    double weight;
    DeviceKind kind;
    DiskLoad load;
    uint64_t free_bytes;

    // For balance.h.
    uint64_t room_bytes; // What it can be given and stay well clear of full.
    double shard_rate;   // The bytes a second that all its shards read and write.
    int64_t moved_ms;    // When a shard last came or left; now, if one is on its way. Or 0.
} DiskView;

typedef struct Placement {
    DiskView *disks; // Those that may be chosen: at least one.
    size_t count;
    uint64_t name_hash;                 // Of the job and the shard.
    uint64_t *process_turn, *host_turn; // The first starts at random, and the second at 0.
    Random *random;
} Placement;

typedef struct Policy {
    const char *name;
    size_t (*choose)(const Placement *placement);
    bool is_weighted;
} Policy;

extern const Policy policies[]; // The first is the default. Ends with a zeroed row.

// Chooses a disk, and counts the shard there.
size_t policy_place(const Policy *policy, const Placement *placement);

// placement_model.h: many starts of a job on a simulated host, placed by a real policy.
//
// The disks are alike. A shard's load is the share of a disk's time that it asks for. It is
// log-normal, with a median of 0.15 and one in ten above 0.37, and no policy knows it beforehand.
// Each start is a new process with a new job name. Nothing moves once it is placed.
//
// An empty host is idle and has an empty ledger at every start. On a shared host the job starts
// every 15 minutes and runs for 10. Other jobs of one to four shards come at random, use the same
// policy and stay for an hour on average, which makes one shard for every two disks. Other programs
// use each disk for a seventh of the time, half an hour at a go, with a load from 0.2 to 0.6.
// Policies see loads only through disk_load_add(), sampled each minute.
//
// For one seed, every policy meets the same jobs and the same loads.
#pragma once

#include "state/disks/policy.h"

typedef struct Scenario {
    int shards, disks; // At most 32 of each.
    bool is_shared;
    int starts;
    uint64_t seed;
} Scenario;

typedef struct Outcome {
    // Starts that left a shard of the job on a disk with at least two shards more than another.
    int collisions;
    // The load of the busiest disk, over a bound that no arrangement of the host's shards can beat.
    double busiest_mean, busiest_p99;
    // The same mean if all loads were known, and all shards placed anew, the heaviest first. The
    // best possible lies between 1 and this.
    double foresight_mean;
} Outcome;

Outcome placement_simulate(const Scenario *scenario, const Policy *policy);

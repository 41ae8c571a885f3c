#include "state/disks/policy.h"

#include <math.h>

#define NEW_SHARD_UTILISATION 0.25 // A guess, until it is measured.
#define UTILISATION_STEP 0.1       // Smaller differences are noise.
#define HDD_LATENCY_MS 8           // A guess as well.

// Compared in order. The lowest wins.
typedef struct Score {
    double parts[4];
} Score;

static bool is_lower(const Score *left, const Score *right) {
    for (size_t i = 0; i < COUNT_OF(left->parts); i++)
        if (left->parts[i] != right->parts[i]) return left->parts[i] < right->parts[i];
    return false;
}

static size_t choose_lowest(const Placement *placement, Score (*score)(const DiskView *disk)) {
    size_t best = 0;
    Score best_score = score(&placement->disks[0]);
    for (size_t i = 1; i < placement->count; i++) {
        Score next = score(&placement->disks[i]);
        if (!is_lower(&next, &best_score)) continue;
        best = i;
        best_score = next;
    }
    return best;
}

static double expected_load(const DiskView *disk) {
    return floor((disk_load_peak(&disk->load) + disk->new_shards * NEW_SHARD_UTILISATION) /
                 UTILISATION_STEP);
}

// Latencies count as alike within a factor of four, and all those under a millisecond do. An
// idle disk shows none.
static double slowness(const DiskView *disk) {
    bool is_idle_hdd = disk->kind == DEVICE_HDD && disk->load.requests.five_minutes < 1;
    double latency_ms = is_idle_hdd ? HDD_LATENCY_MS : disk_load_latency(&disk->load).five_minutes;
    return ceil(log2(fmax(latency_ms, 1)) / 2);
}

static Score score_balanced(const DiskView *disk) {
    return (Score){{disk->shards, expected_load(disk), slowness(disk), -(double)disk->free_bytes}};
}

static size_t choose_balanced(const Placement *placement) {
    return choose_lowest(placement, score_balanced);
}

static Score score_least_loaded(const DiskView *disk) {
    return (Score){{expected_load(disk), disk->shards, slowness(disk), -(double)disk->free_bytes}};
}

static size_t choose_least_loaded(const Placement *placement) {
    return choose_lowest(placement, score_least_loaded);
}

static Score score_weighted(const DiskView *disk) {
    return (Score){{(disk->shards + 1) / disk->weight, disk->shards, expected_load(disk),
                    -(double)disk->free_bytes}};
}

static size_t choose_weighted(const Placement *placement) {
    return choose_lowest(placement, score_weighted);
}

static size_t choose_by_hash(const Placement *placement) {
    return placement->name_hash % placement->count;
}

static size_t choose_at_random(const Placement *placement) {
    return random_below(placement->random, placement->count);
}

static size_t choose_next_of_process(const Placement *placement) {
    return (*placement->process_turn)++ % placement->count;
}

static size_t choose_next_of_host(const Placement *placement) {
    return (*placement->host_turn)++ % placement->count;
}

const Policy policies[] = {
    {"balanced", choose_balanced},
    {"least-loaded", choose_least_loaded},
    {"weighted", choose_weighted, .is_weighted = true},
    {"host-round-robin", choose_next_of_host},
    {"round-robin", choose_next_of_process},
    {"random", choose_at_random},
    {"hash", choose_by_hash},
    {0},
};

size_t policy_place(const Policy *policy, const Placement *placement) {
    ASSERT(placement->count > 0);
    size_t chosen = policy->choose(placement);
    placement->disks[chosen].shards++;
    placement->disks[chosen].new_shards++;
    return chosen;
}

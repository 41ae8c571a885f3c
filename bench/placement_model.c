#include "placement_model.h"

#include "base/hash.h"

#include <math.h>
#include <stdlib.h>

enum { DISKS_MAX = 32, SHARDS_MAX = 256, MINUTE_MS = 60 * 1000, REQUESTS_PER_MS = 5 };
enum { WARM_UP_MINUTES = 300, CYCLE_MINUTES = 15, RUN_MINUTES = 10 };
enum { OTHER_MINUTES = 60, OTHER_SHARDS_MAX = 4, FOREIGN_MINUTES = 30, QUIET_MINUTES = 180 };

typedef struct Shard {
    size_t disk;
    double load;
    int64_t end_minute;
} Shard;

typedef struct Machine {
    const Policy *policy;
    size_t disk_count, shard_count;
    Random events, choices; // Apart, so that a policy's draws do not change what happens.
    int64_t minute;
    uint64_t host_turn;
    Shard shards[SHARDS_MAX];
    double foreign[DISKS_MAX];
    DiskLoad measured[DISKS_MAX];
} Machine;

static double draw_load(Random *random) {
    double radius = sqrt(-2 * log(1 - random_fraction(random)));
    return fmin(0.15 * exp(0.7 * radius * cos(2 * M_PI * random_fraction(random))), 1);
}

// The new shards come last in the list.
static void start_job(Machine *machine, size_t shards, int64_t minutes) {
    DiskView views[DISKS_MAX] = {0};
    for (size_t i = 0; i < machine->disk_count; i++)
        views[i] = (DiskView){.weight = 1, .load = machine->measured[i], .free_bytes = 1024 * GIB};
    for (size_t i = 0; i < machine->shard_count; i++) {
        views[machine->shards[i].disk].shards++;
        views[machine->shards[i].disk].free_bytes -= GIB;
    }

    uint64_t process_turn = random_next(&machine->choices) >> 1;
    uint64_t job_hash = random_next(&machine->choices);
    for (size_t i = 0; i < shards; i++) {
        char name = (char)i;
        Placement placement = {
            views,         machine->disk_count, hash_bytes((Bytes){&name, 1}, job_hash),
            &process_turn, &machine->host_turn, &machine->choices};
        ASSERT(machine->shard_count < SHARDS_MAX);
        machine->shards[machine->shard_count++] =
            (Shard){policy_place(machine->policy, &placement), draw_load(&machine->events),
                    machine->minute + minutes};
    }
}

static void sum_loads(const Machine *machine, double loads[DISKS_MAX]) {
    memcpy(loads, machine->foreign, sizeof machine->foreign);
    for (size_t i = 0; i < machine->shard_count; i++)
        loads[machine->shards[i].disk] += machine->shards[i].load;
}

static void sample_disks(Machine *machine) {
    double loads[DISKS_MAX];
    sum_loads(machine, loads);
    for (size_t i = 0; i < machine->disk_count; i++) {
        DeviceCounters counters = machine->measured[i].counters;
        uint64_t busy_ms = (uint64_t)(fmin(loads[i], 1) * MINUTE_MS);
        counters.busy_ms += busy_ms;
        counters.requests += busy_ms * REQUESTS_PER_MS;
        counters.waiting_ms += (uint64_t)(loads[i] * MINUTE_MS);
        disk_load_add(&machine->measured[i], &counters, machine->minute * MINUTE_MS);
    }
}

static void pass_minute(Machine *machine) {
    Random *events = &machine->events;
    machine->minute++;
    sample_disks(machine);

    for (size_t i = machine->shard_count; i-- > 0;)
        if (machine->shards[i].end_minute <= machine->minute)
            machine->shards[i] = machine->shards[--machine->shard_count];
    for (size_t i = 0; i < machine->disk_count; i++) {
        bool is_used = machine->foreign[i] > 0;
        if (random_below(events, is_used ? FOREIGN_MINUTES : QUIET_MINUTES) == 0)
            machine->foreign[i] = is_used ? 0 : 0.2 + 0.4 * random_fraction(events);
    }

    double jobs_at_once = (double)machine->disk_count / (1 + OTHER_SHARDS_MAX);
    if (random_fraction(events) < jobs_at_once / OTHER_MINUTES) {
        double minutes = ceil(-OTHER_MINUTES * log(1 - random_fraction(events)));
        start_job(machine, 1 + random_below(events, OTHER_SHARDS_MAX), (int64_t)minutes);
    }
}

static bool has_collision(const Machine *machine, size_t new_shards) {
    int counts[DISKS_MAX] = {0}, fewest = SHARDS_MAX;
    for (size_t i = 0; i < machine->shard_count; i++)
        counts[machine->shards[i].disk]++;
    for (size_t i = 0; i < machine->disk_count; i++)
        fewest = MIN(fewest, counts[i]);
    for (size_t i = machine->shard_count - new_shards; i < machine->shard_count; i++)
        if (counts[machine->shards[i].disk] >= fewest + 2) return true;
    return false;
}

static int descending(const void *left, const void *right) {
    double first = *(const double *)left, second = *(const double *)right;
    return (first < second) - (first > second);
}

static double highest(const double *loads, size_t count) {
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, loads[i]);
    return most;
}

// What is to be spread over the disks, and what is on them anyway. Both are heaviest first.
typedef struct Loads {
    double shards[SHARDS_MAX], disks[DISKS_MAX];
    size_t shard_count, disk_count;
} Loads;

static Loads sorted_loads(const Machine *machine) {
    Loads loads = {.shard_count = machine->shard_count, .disk_count = machine->disk_count};
    for (size_t i = 0; i < loads.shard_count; i++)
        loads.shards[i] = machine->shards[i].load;
    memcpy(loads.disks, machine->foreign, sizeof loads.disks);
    qsort(loads.shards, loads.shard_count, sizeof(double), descending);
    qsort(loads.disks, loads.disk_count, sizeof(double), descending);
    return loads;
}

// Some disk has at least the mean. And of the k heaviest shards, either two share a disk, or one
// lies on a disk no quieter than the kth quietest.
static double busiest_at_least(const Loads *loads) {
    size_t disks = loads->disk_count;
    double sum = 0, bound = loads->disks[0];
    for (size_t i = 0; i < disks; i++)
        sum += loads->disks[i];
    for (size_t k = 0; k < loads->shard_count; k++) {
        double shared = k > 0 ? loads->shards[k - 1] + loads->disks[disks - 1] : INFINITY;
        double apart = k < disks ? loads->disks[disks - 1 - k] : INFINITY;
        bound = fmax(bound, loads->shards[k] + fmin(shared, apart));
        sum += loads->shards[k];
    }
    return fmax(bound, sum / (double)disks);
}

static double busiest_with_foresight(Loads loads) {
    for (size_t i = 0; i < loads.shard_count; i++) {
        size_t quietest = 0;
        for (size_t disk = 1; disk < loads.disk_count; disk++)
            if (loads.disks[disk] < loads.disks[quietest]) quietest = disk;
        loads.disks[quietest] += loads.shards[i];
    }
    return highest(loads.disks, loads.disk_count);
}

Outcome placement_simulate(const Scenario *scenario, const Policy *policy) {
    ASSERT(scenario->disks > 0 && scenario->disks <= DISKS_MAX && scenario->starts > 0);
    Machine machine = {policy, (size_t)scenario->disks, .events = {scenario->seed}};
    machine.choices.state = random_next(&machine.events);
    double *ratios = calloc((size_t)scenario->starts, sizeof(double));
    ASSERT(ratios);

    Outcome outcome = {0};
    for (int start = 0; start < scenario->starts; start++) {
        if (scenario->is_shared)
            for (int i = start ? CYCLE_MINUTES : WARM_UP_MINUTES; i > 0; i--)
                pass_minute(&machine);
        else
            machine.shard_count = machine.host_turn = 0;
        start_job(&machine, (size_t)scenario->shards, RUN_MINUTES);

        Loads loads = sorted_loads(&machine);
        double placed[DISKS_MAX], bound = busiest_at_least(&loads);
        sum_loads(&machine, placed);
        ratios[start] = highest(placed, machine.disk_count) / bound;
        ASSERT(ratios[start] > 1 - 1e-9);
        outcome.collisions += has_collision(&machine, (size_t)scenario->shards);
        outcome.busiest_mean += ratios[start] / scenario->starts;
        outcome.foresight_mean += busiest_with_foresight(loads) / bound / scenario->starts;
    }
    qsort(ratios, (size_t)scenario->starts, sizeof(double), descending);
    outcome.busiest_p99 = ratios[scenario->starts / 100];
    free(ratios);
    return outcome;
}

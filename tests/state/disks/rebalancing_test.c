// Rebalancing in a closed loop: simulated hours of jobs on disks, seen through the real averages.
// A job runs at the pace that its slowest shard allows, so a move changes the load on other disks.
#include "state/disks/balance.h"

#include "support/test.h"

#include <math.h>

enum { DISKS_MAX = 8, JOBS_MAX = 16, SHARDS_MAX = 32, SEEDS = 40, REQUEST_BYTES = 8192 };
enum { STEP_MS = 5000, COPY_MS = 20000, PATIENCE_MS = 30000, MINUTE_MS = 60000 };
enum { HOUR_MS = 60 * MINUTE_MS };

#define SSD_MS 0.2 // For a request.
#define HDD_MS 8.0

typedef struct Disk {
    double request_ms, utilisation;
    DiskLoad load;
    int64_t moved_ms;
    const struct Shard *last_to_leave;
} Disk;

typedef struct Shard {
    size_t job, disk;
    double demand;   // At the job's full pace, as a share of an SSD's time.
    double overhead; // What the disk does for each byte that the shard counts.
    bool is_bursty;
    int64_t burst_end_ms, moved_ms;
    Averages rate;
    int moves;
} Shard;

typedef struct Job {
    bool is_foreign; // Another program: the ledger knows nothing of it.
    double pace;     // From 0 to 1.
    Shard *moving;
    size_t target;
    int64_t arrival_ms;
} Job;

typedef struct World {
    uint64_t seed;
    Random random;
    int64_t now_ms;
    Disk disks[DISKS_MAX];
    Job jobs[JOBS_MAX];
    Shard shards[SHARDS_MAX];
    size_t disk_count, job_count, shard_count;
    int moves;
    int returns; // Of a shard to a disk on which no other has made room since it left.
} World;

#define EXPECT(world, condition)                                                                   \
    do {                                                                                           \
        if (!(condition)) fail_msg("seed %d: not %s", (int)(world)->seed, #condition);             \
    } while (0)

static void world_init(World *world, uint64_t seed, size_t disks) {
    *world = (World){seed, {seed}, HOUR_MS, .disk_count = disks};
    for (size_t i = 0; i < disks; i++)
        world->disks[i].request_ms = SSD_MS;
}

static double between(World *world, double low, double high) {
    return low + (high - low) * random_fraction(&world->random);
}

static void add_job(World *world, bool is_foreign) {
    world->jobs[world->job_count++] = (Job){is_foreign};
}

// To the last job.
static Shard *add_shard(World *world, size_t disk, double demand) {
    world->shards[world->shard_count] = (Shard){world->job_count - 1, disk, demand, 1};
    return &world->shards[world->shard_count++];
}

// The share of its disk's time that it asks for.
static double cost(const World *world, const Shard *shard) {
    bool is_resting = shard->is_bursty && world->now_ms >= shard->burst_end_ms;
    return shard->demand * (is_resting ? 0.1 : 1) * world->disks[shard->disk].request_ms / SSD_MS;
}

// All jobs speed up together, and each stops at full pace or when one of its disks is saturated.
static void share_disks(World *world) {
    bool is_held[JOBS_MAX] = {0};
    for (size_t i = 0; i < world->disk_count; i++)
        world->disks[i].utilisation = 0;
    for (double pace = 0; pace < 1;) {
        double asked[DISKS_MAX] = {0}, rise = 1 - pace;
        for (const Shard *each = world->shards; each < world->shards + world->shard_count; each++)
            if (!is_held[each->job]) asked[each->disk] += cost(world, each);
        for (size_t i = 0; i < world->disk_count; i++)
            if (asked[i] > 0) rise = fmin(rise, (1 - world->disks[i].utilisation) / asked[i]);
        pace += rise;
        for (size_t i = 0; i < world->disk_count; i++)
            world->disks[i].utilisation += rise * asked[i];
        for (size_t i = 0; i < world->job_count; i++)
            if (!is_held[i]) world->jobs[i].pace = pace;
        for (const Shard *each = world->shards; each < world->shards + world->shard_count; each++)
            is_held[each->job] |= world->disks[each->disk].utilisation > 1 - 1e-9;
    }
}

static void measure(World *world) {
    int users[DISKS_MAX] = {0};
    for (Shard *shard = world->shards; shard < world->shards + world->shard_count; shard++) {
        double requests = 1000 * cost(world, shard) * world->jobs[shard->job].pace /
                          world->disks[shard->disk].request_ms;
        averages_add(&shard->rate, requests * REQUEST_BYTES / shard->overhead, STEP_MS);
        users[shard->disk]++;
    }
    for (size_t i = 0; i < world->disk_count; i++) {
        Disk *disk = &world->disks[i];
        double busy_ms = disk->utilisation * STEP_MS * between(world, 0.95, 1);
        DeviceCounters counters = disk->load.counters;
        counters.busy_ms += (uint64_t)busy_ms;
        counters.requests += (uint64_t)(busy_ms / disk->request_ms);
        counters.bytes = counters.requests * REQUEST_BYTES;
        counters.waiting_ms += (uint64_t)(busy_ms * (1 + disk->utilisation * (users[i] - 1)));
        disk_load_add(&disk->load, &counters, world->now_ms);
    }
}

// As planning.c fills the views.
static void look_for_relief(World *world, Job *job) {
    DiskView disks[DISKS_MAX] = {0};
    for (size_t i = 0; i < world->disk_count; i++) {
        const Disk *disk = &world->disks[i];
        disks[i] = (DiskView){.load = disk->load, .room_bytes = GIB, .moved_ms = disk->moved_ms};
        disks[i].kind = disk->request_ms == HDD_MS ? DEVICE_HDD : DEVICE_SSD;
    }
    for (const Job *other = world->jobs; other < world->jobs + world->job_count; other++)
        if (other->moving)
            disks[other->target].moved_ms = disks[other->moving->disk].moved_ms = world->now_ms;

    ShardView views[SHARDS_MAX];
    Shard *own[SHARDS_MAX];
    Balance balance = {disks, world->disk_count, views, 0, world->now_ms, PATIENCE_MS};
    for (Shard *shard = world->shards; shard < world->shards + world->shard_count; shard++) {
        if (!world->jobs[shard->job].is_foreign)
            disks[shard->disk].shard_rate += shard->rate.minute;
        if (&world->jobs[shard->job] != job) continue;
        own[balance.shard_count] = shard;
        views[balance.shard_count++] =
            (ShardView){shard->disk, MIB, shard->rate.minute, shard->moved_ms};
    }
    Relief relief;
    if (balance_find_relief(&balance, &relief))
        *job = (Job){false, job->pace, own[relief.shard], relief.disk, world->now_ms + COPY_MS};
}

static void arrive(World *world, Job *job) {
    Shard *shard = job->moving;
    shard->moved_ms = world->now_ms;
    world->disks[shard->disk].moved_ms = world->disks[job->target].moved_ms = world->now_ms;
    world->returns += world->disks[job->target].last_to_leave == shard;
    world->disks[shard->disk].last_to_leave = shard;
    shard->disk = job->target;
    shard->moves++;
    world->moves++;
    job->moving = NULL;
}

// Returns the number of moves. A burst takes up to three minutes, and one comes in ten or so.
static int run(World *world, int64_t span_ms) {
    int moves = world->moves;
    for (int64_t end_ms = world->now_ms + span_ms; world->now_ms < end_ms;) {
        world->now_ms += STEP_MS;
        for (Shard *shard = world->shards; shard < world->shards + world->shard_count; shard++)
            if (shard->is_bursty && world->now_ms > shard->burst_end_ms + MINUTE_MS &&
                random_below(&world->random, 8 * MINUTE_MS / STEP_MS) == 0)
                shard->burst_end_ms = world->now_ms + (int64_t)(between(world, 0, 3) * MINUTE_MS);
        share_disks(world);
        measure(world);
        for (Job *job = world->jobs; job < world->jobs + world->job_count; job++)
            if (job->moving && world->now_ms >= job->arrival_ms)
                arrive(world, job);
            else if (!job->moving && !job->is_foreign)
                look_for_relief(world, job);
    }
    return world->moves - moves;
}

// Up to four jobs, a third of them bound by the disks, crowded on half of the disks.
static void crowd(World *world, uint64_t seed) {
    Random random = {~seed};
    world_init(world, seed, 3 + random_below(&random, DISKS_MAX - 2));
    for (uint64_t jobs = 1 + random_below(&random, 4); jobs > 0; jobs--) {
        double scale = random_below(&random, 3) == 0 ? 5 : 1;
        add_job(world, false);
        for (uint64_t shards = 1 + random_below(&random, 4); shards > 0; shards--)
            add_shard(world, random_below(&random, (world->disk_count + 1) / 2),
                      scale * between(world, 0.1, 0.5));
    }
}

static void add_foreign_loads(World *world, bool is_bursty) {
    for (size_t disk = 0; disk < world->disk_count; disk++) {
        if (!is_bursty && random_below(&world->random, 3) > 0) continue;
        add_job(world, true);
        add_shard(world, disk, between(world, 0.2, 1))->is_bursty = is_bursty;
    }
}

static void expect_rest(World *world) {
    run(world, 2 * HOUR_MS);
    EXPECT(world, run(world, 2 * HOUR_MS) == 0);
    EXPECT(world, world->returns == 0);
}

static void shards_that_saturate_one_disk_get_one_each(void **state) {
    for (size_t count = 2; count <= DISKS_MAX; count++)
        for (int is_one_job = 0; is_one_job < 2; is_one_job++) {
            World world;
            world_init(&world, count, count);
            for (size_t i = 0; i < count; i++) {
                if (i == 0 || !is_one_job) add_job(&world, false);
                add_shard(&world, 0, 1);
            }
            EXPECT(&world, run(&world, 2 * MINUTE_MS) == 1);
            run(&world, 18 * MINUTE_MS);
            for (size_t i = 0; i < world.job_count; i++)
                EXPECT(&world, world.jobs[i].pace > 0.99);
            expect_rest(&world);
            EXPECT(&world, world.moves == (int)count - 1);
        }
}

static bool is_crowded_beside_an_idle_disk(const World *world) {
    int counts[DISKS_MAX] = {0};
    bool is_crowded = false, has_idle = false;
    for (size_t i = 0; i < world->shard_count; i++)
        counts[world->shards[i].disk]++;
    for (size_t i = 0; i < world->disk_count; i++) {
        is_crowded |= counts[i] > 1 && world->disks[i].utilisation > 0.7;
        has_idle |= counts[i] == 0;
    }
    return is_crowded && has_idle;
}

static void a_steady_imbalance_is_repaired_and_the_moves_stop(void **state) {
    int crowded = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        World world;
        crowd(&world, seed);
        share_disks(&world);
        crowded += is_crowded_beside_an_idle_disk(&world);
        expect_rest(&world);
        EXPECT(&world, !is_crowded_beside_an_idle_disk(&world));
    }
    assert_true(crowded > SEEDS / 2);
}

static void the_moves_stop_among_other_programs_and_unequal_disks(void **state) {
    const double request_ms[] = {SSD_MS, SSD_MS, 2 * SSD_MS, 5 * SSD_MS, HDD_MS};
    int moves = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        World world;
        crowd(&world, seed);
        add_foreign_loads(&world, false);
        for (size_t i = 0; seed % 2 && i < world.disk_count; i++)
            world.disks[i].request_ms =
                request_ms[random_below(&world.random, COUNT_OF(request_ms))];
        expect_rest(&world);
        moves += world.moves;
    }
    assert_true(moves > SEEDS);
}

static void bursts_are_not_chased(void **state) {
    for (uint64_t seed = 0; seed < SEEDS / 2; seed++) {
        World world;
        world_init(&world, seed, 4);
        for (size_t i = 0; i < 8; i++) {
            if (i % 3 == 0) add_job(&world, false);
            add_shard(&world, i % 4, between(&world, 0.3, 0.8))->is_bursty = true;
        }
        if (seed % 2) add_foreign_loads(&world, true);
        run(&world, 8 * HOUR_MS);
        for (size_t i = 0; i < world.shard_count; i++)
            EXPECT(&world, world.shards[i].moves <= 1);
    }
}

static void a_shard_makes_way_for_another_program_each_time(void **state) {
    World world;
    world_init(&world, 0, 2);
    add_job(&world, false);
    const Shard *shard = add_shard(&world, 0, 0.3);
    add_job(&world, true);
    Shard *foreign = add_shard(&world, 0, 0.9);
    for (int turn = 0; turn < 3; turn++) {
        foreign->disk = shard->disk;
        assert_int_equal(run(&world, HOUR_MS), 1);
        assert_true(world.jobs[0].pace > 0.99);
    }
}

// To the kernel's counters, this looks like another program.
static void a_shard_does_not_keep_fleeing_the_work_that_it_causes(void **state) {
    for (int tenths = 7; tenths <= 12; tenths++) {
        World world;
        world_init(&world, (uint64_t)tenths, 3);
        add_job(&world, false);
        add_shard(&world, 0, tenths / 10.0)->overhead = 4;
        expect_rest(&world);
        EXPECT(&world, world.moves <= 1);
    }
}

static void an_idle_hard_disk_is_no_relief_for_an_ssd(void **state) {
    World world;
    world_init(&world, 0, 2);
    world.disks[1].request_ms = HDD_MS;
    add_job(&world, false);
    add_shard(&world, 0, 1);
    add_shard(&world, 0, 1);
    assert_int_equal(run(&world, HOUR_MS), 0);
}

static void a_shard_that_saturates_a_hard_disk_goes_to_an_idle_ssd(void **state) {
    World world;
    world_init(&world, 0, 3);
    world.disks[0].request_ms = world.disks[1].request_ms = HDD_MS;
    add_job(&world, false);
    add_shard(&world, 0, 1);
    expect_rest(&world);
    assert_int_equal(world.moves, 1);
    assert_int_equal(world.shards[0].disk, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_that_saturate_one_disk_get_one_each),
        cmocka_unit_test(a_steady_imbalance_is_repaired_and_the_moves_stop),
        cmocka_unit_test(the_moves_stop_among_other_programs_and_unequal_disks),
        cmocka_unit_test(bursts_are_not_chased),
        cmocka_unit_test(a_shard_makes_way_for_another_program_each_time),
        cmocka_unit_test(a_shard_does_not_keep_fleeing_the_work_that_it_causes),
        cmocka_unit_test(an_idle_hard_disk_is_no_relief_for_an_ssd),
        cmocka_unit_test(a_shard_that_saturates_a_hard_disk_goes_to_an_idle_ssd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

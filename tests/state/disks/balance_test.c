// Single decisions, each a small change to a case that calls for a move.
#include "state/disks/balance.h"

#include "support/test.h"

enum { MINUTE_MS = 60 * 1000, NOW_MS = 2000 * MINUTE_MS, PATIENCE_MS = 30 * 1000 };

typedef struct Trial {
    DiskView disks[3];
    ShardView shards[3];
    size_t disk_count, shard_count;
    Relief relief;
} Trial;

static DiskView disk_at(double utilisation, double latency_ms) {
    return (DiskView){.load = {.sampled_ms = NOW_MS,
                               .utilisation = {utilisation, utilisation},
                               .requests = {100, 100},
                               .waiting_ms = {100 * latency_ms, 100 * latency_ms}},
                      .room_bytes = GIB};
}

// Two equal shards saturate the first disk, and the second is idle.
static Trial collision(void) {
    Trial trial = {{disk_at(1, 2), disk_at(0, 1)}, {{0, MIB, MIB}, {0, MIB, MIB}}, 2, 2};
    trial.disks[0].load.busy_since_ms = NOW_MS - PATIENCE_MS;
    trial.disks[0].load.bytes.minute = trial.disks[0].shard_rate = 2 * MIB;
    return trial;
}

static bool finds(Trial *trial) {
    return balance_find_relief(&(Balance){trial->disks, trial->disk_count, trial->shards,
                                          trial->shard_count, NOW_MS, PATIENCE_MS},
                               &trial->relief);
}

// Sets one member to either side of its limit.
#define assert_limit(trial, member, moves, stays)                                                  \
    do {                                                                                           \
        (trial).member = (stays);                                                                  \
        assert_false(finds(&(trial)));                                                             \
        (trial).member = (moves);                                                                  \
        assert_true(finds(&(trial)));                                                              \
    } while (0)

static void the_disk_must_have_been_busy_for_a_while(void **state) {
    Trial trial = collision();
    assert_limit(trial, disks[0].load.busy_since_ms, NOW_MS - PATIENCE_MS, 0);
    assert_limit(trial, disks[0].load.busy_since_ms, NOW_MS - PATIENCE_MS,
                 NOW_MS - PATIENCE_MS + 1);
    assert_int_equal(trial.relief.disk, 1);
}

static void both_disks_rest_after_a_move(void **state) {
    Trial trial = collision();
    for (size_t i = 0; i < 2; i++)
        assert_limit(trial, disks[i].moved_ms, NOW_MS - DISK_REST_MS, NOW_MS - DISK_REST_MS + 1);
}

static void a_moved_shard_rests_and_then_sits_out_bursts_for_a_day(void **state) {
    Trial trial = collision();
    trial.shard_count = 1;
    assert_limit(trial, shards[0].moved_ms, NOW_MS - 1440 * MINUTE_MS, NOW_MS - 1439 * MINUTE_MS);
    trial.shards[0].moved_ms = NOW_MS - SHARD_REST_MS;
    assert_limit(trial, disks[0].load.busy_since_ms, NOW_MS - 15 * MINUTE_MS,
                 NOW_MS - 14 * MINUTE_MS);
    assert_limit(trial, shards[0].moved_ms, NOW_MS - SHARD_REST_MS, NOW_MS - SHARD_REST_MS + 1);
}

static void the_target_must_be_known_roomy_quiet_and_not_much_slower(void **state) {
    Trial trial = collision();
    assert_limit(trial, disks[1].load.sampled_ms, NOW_MS, 0);
    assert_limit(trial, disks[1].room_bytes, MIB + 1, MIB);
    assert_limit(trial, disks[1].load.utilisation.minute, 0.3, 0.4);
    assert_limit(trial, disks[1].load.utilisation.five_minutes, 0.3, 0.4);
    assert_limit(trial, disks[1].load.waiting_ms.five_minutes, 390, 410);
    trial.disks[0].kind = DEVICE_SSD;
    assert_limit(trial, disks[1].kind, DEVICE_SSD, DEVICE_HDD);
}

static void a_lone_shard_leaves_only_another_programs_load(void **state) {
    Trial trial = collision();
    trial.shard_count = 1;
    trial.disks[0].shard_rate = MIB;
    assert_limit(trial, disks[0].load.bytes.minute, 3 * MIB, 1.5 * MIB);
    assert_limit(trial, shards[0].rate, 64 * KIB, 63 * KIB);
}

static void the_move_that_splits_the_load_most_evenly_wins(void **state) {
    Trial trial = collision();
    trial.disks[1] = disk_at(0.2, 1);
    trial.disks[trial.disk_count++] = disk_at(0.1, 1);
    const double shares[] = {0.1, 0.5, 0.3};
    for (trial.shard_count = 0; trial.shard_count < 3; trial.shard_count++)
        trial.shards[trial.shard_count] = (ShardView){0, MIB, shares[trial.shard_count] * 2 * MIB};
    assert_true(finds(&trial));
    assert_int_equal(trial.relief.shard, 1);
    assert_int_equal(trial.relief.disk, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_disk_must_have_been_busy_for_a_while),
        cmocka_unit_test(both_disks_rest_after_a_move),
        cmocka_unit_test(a_moved_shard_rests_and_then_sits_out_bursts_for_a_day),
        cmocka_unit_test(the_target_must_be_known_roomy_quiet_and_not_much_slower),
        cmocka_unit_test(a_lone_shard_leaves_only_another_programs_load),
        cmocka_unit_test(the_move_that_splits_the_load_most_evenly_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

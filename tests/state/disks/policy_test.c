#include "state/disks/policy.h"

#include "support/test.h"

enum { DISKS = 4 };

typedef struct Trial {
    DiskView disks[DISKS];
    uint64_t name_hash, process_turn, host_turn;
    Random random;
} Trial;

static Trial alike(void) {
    Trial trial = {.random = {1}};
    for (size_t i = 0; i < DISKS; i++)
        trial.disks[i] = (DiskView){.weight = 1, .kind = DEVICE_SSD, .free_bytes = GIB};
    return trial;
}

static size_t place(const char *name, Trial *trial) {
    const Policy *policy = policies;
    while (strcmp(policy->name, name) != 0)
        policy++;
    return policy_place(policy,
                        &(Placement){trial->disks, DISKS, trial->name_hash, &trial->process_turn,
                                     &trial->host_turn, &trial->random});
}

static void load(DiskView *disk, double utilisation, double latency_ms) {
    disk->load = (DiskLoad){.utilisation = {utilisation, utilisation},
                            .requests = {10, 10},
                            .waiting_ms = {10 * latency_ms, 10 * latency_ms}};
}

static void the_default_goes_by_count_then_load_then_latency_then_space(void **state) {
    assert_string_equal(policies[0].name, "balanced");
    Trial trial = alike();
    trial.disks[0].free_bytes = 2 * GIB; // The best but for its shard.
    trial.disks[0].shards = 1;
    load(&trial.disks[1], 0.9, 0.1);
    load(&trial.disks[2], 0.2, 20);
    load(&trial.disks[3], 0.2, 0.1);
    trial.disks[3].free_bytes = MIB;
    const size_t order[] = {3, 2, 1, 0};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(place("balanced", &trial), order[i]);
}

static void space_decides_where_loads_differ_only_by_noise(void **state) {
    Trial trial = alike();
    load(&trial.disks[2], 0.05, 0.9);
    trial.disks[2].free_bytes++;
    assert_int_equal(place("balanced", &trial), 2);
}

static void a_disk_is_quiet_only_if_both_averages_say_so(void **state) {
    Trial trial = alike();
    trial.disks[0].load.utilisation = (Averages){0.8, 0};
    trial.disks[1].load.utilisation = (Averages){0, 0.8};
    trial.disks[2].load.utilisation = (Averages){0.3, 0.3};
    trial.disks[3].load.utilisation = (Averages){0.5, 0.5};
    assert_int_equal(place("balanced", &trial), 2);
}

static void an_idle_ssd_comes_before_a_larger_idle_hard_disk(void **state) {
    Trial trial = alike();
    for (size_t i = 0; i < 3; i++)
        trial.disks[i] = (DiskView){.kind = DEVICE_HDD, .free_bytes = 8 * GIB};
    load(&trial.disks[1], 0, 0.2); // A virtual disk that only claims to rotate.
    assert_int_equal(place("balanced", &trial), 1);
    assert_int_equal(place("balanced", &trial), 3);
}

static void least_loaded_goes_by_load_and_counts_what_it_has_just_placed(void **state) {
    Trial trial = alike();
    trial.disks[2].shards = 5;
    load(&trial.disks[0], 0.95, 1);
    load(&trial.disks[1], 0.45, 1);
    load(&trial.disks[3], 0.95, 1);
    const size_t order[] = {2, 2, 1, 2};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(place("least-loaded", &trial), order[i]);
}

static void weighted_gives_shares_in_proportion(void **state) {
    const double weights[DISKS] = {1, 4, 0.5, 2.5};
    Trial trial = alike();
    for (size_t i = 0; i < DISKS; i++)
        trial.disks[i].weight = weights[i];
    trial.disks[2].shards = 1; // Another job's.
    assert_int_equal(place("weighted", &trial), 1);
    for (int placed = 3; placed <= 160; placed++) {
        place("weighted", &trial);
        for (size_t i = 0; placed % 16 == 0 && i < DISKS; i++)
            assert_int_equal(trial.disks[i].shards, (int)(placed * weights[i] / 8));
    }
}

static void each_round_robin_follows_its_own_turn(void **state) {
    Trial trial = alike();
    trial.process_turn = 7;
    trial.host_turn = 1;
    for (size_t i = 0; i < 9; i++) {
        assert_int_equal(place("round-robin", &trial), (3 + i) % DISKS);
        assert_int_equal(place("host-round-robin", &trial), (1 + i) % DISKS);
    }
}

static void hash_gives_a_name_the_same_disk_each_time(void **state) {
    Trial trial = alike();
    for (trial.name_hash = 0; trial.name_hash < 100; trial.name_hash++) {
        size_t first = place("hash", &trial);
        assert_int_equal(place("hash", &trial), first);
    }
    for (size_t i = 0; i < DISKS; i++)
        assert_int_equal(trial.disks[i].shards, 50);
}

static void random_is_uniform_and_blind_to_counts(void **state) {
    Trial trial = alike();
    trial.disks[0].shards = 4000;
    for (int i = 0; i < 4000; i++)
        place("random", &trial);
    for (size_t i = 0; i < DISKS; i++)
        assert_in_range(trial.disks[i].new_shards, 900, 1100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_goes_by_count_then_load_then_latency_then_space),
        cmocka_unit_test(space_decides_where_loads_differ_only_by_noise),
        cmocka_unit_test(a_disk_is_quiet_only_if_both_averages_say_so),
        cmocka_unit_test(an_idle_ssd_comes_before_a_larger_idle_hard_disk),
        cmocka_unit_test(least_loaded_goes_by_load_and_counts_what_it_has_just_placed),
        cmocka_unit_test(weighted_gives_shares_in_proportion),
        cmocka_unit_test(each_round_robin_follows_its_own_turn),
        cmocka_unit_test(hash_gives_a_name_the_same_disk_each_time),
        cmocka_unit_test(random_is_uniform_and_blind_to_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

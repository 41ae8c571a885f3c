// The benchmark's simulation of placement, with fewer starts.
#include "placement_model.h"

#include "support/test.h"

enum { STARTS = 1000 };

static Outcome simulate(const char *name, int shards, int disks, bool is_shared) {
    const Policy *policy = policies;
    while (strcmp(policy->name, name) != 0)
        policy++;
    return placement_simulate(&(Scenario){shards, disks, is_shared, STARTS, 7}, policy);
}

static void the_default_never_collides_while_a_disk_is_free(void **state) {
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        assert_int_equal(simulate(policies[0].name, 3, 12, is_shared).collisions, 0);
        assert_int_equal(simulate(policies[0].name, 20, 10, is_shared).collisions, 0);
    }
}

// Three shards miss each other with a chance of 11/12 * 10/12, so 236 starts in 1,000 collide,
// with a standard deviation of 13.
static void chance_collides_in_one_start_of_four(void **state) {
    assert_in_range(simulate("random", 3, 12, false).collisions, 196, 276);
    assert_in_range(simulate("hash", 3, 12, false).collisions, 196, 276);
}

static void taking_turns_collides_only_among_other_jobs(void **state) {
    assert_int_equal(simulate("round-robin", 3, 12, false).collisions, 0);
    assert_int_equal(simulate("host-round-robin", 3, 12, false).collisions, 0);
    assert_true(simulate("round-robin", 3, 12, true).collisions > STARTS / 10);
    assert_true(simulate("host-round-robin", 3, 12, true).collisions > STARTS / 10);
}

static void the_default_leaves_the_busiest_disk_less_busy_than_chance_does(void **state) {
    assert_float_equal(simulate(policies[0].name, 3, 12, false).busiest_p99, 1, 1e-6);
    Outcome ours = simulate(policies[0].name, 3, 12, true), blind = simulate("random", 3, 12, true);
    assert_true(ours.busiest_mean + 0.1 < blind.busiest_mean);
    // Both met the same loads.
    assert_float_equal(ours.foresight_mean, blind.foresight_mean, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_never_collides_while_a_disk_is_free),
        cmocka_unit_test(chance_collides_in_one_start_of_four),
        cmocka_unit_test(taking_turns_collides_only_among_other_jobs),
        cmocka_unit_test(the_default_leaves_the_busiest_disk_less_busy_than_chance_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Shards on different disks do their heavy work at the same time, so that no disk idles.
#include "state/shard.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHARDS = 2, STEPS = 100, STEP_KEYS = 1000, VALUE_BYTES = 500 };

static void set_keys(StateShard *shard, uint64_t step, size_t length) {
    static const char value[VALUE_BYTES];
    Error err;
    state_shard_begin_turn(shard, 0);
    StateTable *table = state_shard_table(shard, 0, 0);
    for (uint64_t key = step * STEP_KEYS; key < (step + 1) * STEP_KEYS; key++) {
        StateEntry *entry;
        state_table_load(table, &(Bytes){(const char *)&key, sizeof key}, 1, &entry);
        state_entry_set(table, entry, (Bytes){value, length});
    }
    assert_ok(state_shard_end_turn(shard, &err), &err);
}

// Returns the number of steps in which both wrote to their disks. In none did only one.
static int fill(State *state, TaskPool *pool) {
    Error err;
    int rounds = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        uint64_t before[SHARDS];
        for (int i = 0; i < SHARDS; i++) {
            before[i] = state->shards[i].disk_writes;
            set_keys(&state->shards[i], step, VALUE_BYTES);
        }
        assert_ok(state_maintain(state, 0, pool, &err), &err);
        bool has_written = state->shards[0].disk_writes > before[0];
        assert_int_equal(state->shards[1].disk_writes > before[1], has_written);
        assert_false(budget_exceeded(state->options.budget) && !has_written);
        rounds += has_written;
    }
    return rounds;
}

static void check_shards(Disks *disks) {
    Error err;
    Budget budget = {.limit_bytes = 32 * MIB};
    TaskPool *pool = task_pool_create(SHARDS, &err);
    assert_ok(pool, &err);
    State *state = state_create(&(StateOptions){disks, SHARDS, &budget, SIZE_MAX});
    for (int i = 0; i < SHARDS; i++)
        assert_ok(state_shard_folder(&state->shards[i], &err), &err);
    assert_true(fill(state, pool) >= 3);

    for (uint64_t step = 0; step < STEPS; step++)
        for (int i = 0; i < SHARDS; i++)
            set_keys(&state->shards[i], step, 0);
    assert_ok(state_maintain(state, 1000, pool, &err), &err);
    for (int i = 0; i < SHARDS; i++)
        assert_true(state->shards[i].cleaning.is_started);
    state_destroy(state);
    task_pool_destroy(pool);
}

static char in_memory[] = "/dev/shm/calve-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path);
}

static void remove_in_memory(void) {
    nftw(in_memory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void shards_on_two_disks_evict_and_are_cleaned_together(void **unused) {
    assert_non_null(mkdtemp(in_memory));
    atexit(remove_in_memory);
    Arena arena = {0};
    Property properties[] = {
        {SETTING_DIRECTORIES, arena_printf(&arena, "%s,%s", test_folder(), in_memory)},
        {"state.disks.ledger", arena_printf(&arena, "%s/ledger", test_folder())},
        {"state.disks.reserve", "1MiB"},
    };
    OptionReader reader = options_start(&(Properties){properties, COUNT_OF(properties)}, &arena);
    Error err;
    DiskSettings settings;
    assert_ok(disk_settings_read(&reader, &settings, &err), &err);
    Disks *disks = disks_create(&settings, test_folder(), "test", &err);
    assert_ok(disks, &err);
    assert_int_equal(disks_count(disks), 2);
    check_shards(disks);
    disks_destroy(disks);
    arena_deinit(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_on_two_disks_evict_and_are_cleaned_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

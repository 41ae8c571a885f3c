// What the state promises of its costs: reads, writes, memory, disk, and the size of snapshots.
#include "base/clock.h"
#include "base/random.h"
#include "storage/local.h"
#include "support/disks_fixture.h"
#include "support/state_fixture.h"
#include "support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 1000, VALUE_WORDS = 8, TTL_MS = 60000 };

typedef enum Action { WRITE, REMOVE, EXPECT, EXPECT_NONE } Action;

// A range of keys in one shard. Each value is noise that depends on its key and `version`.
typedef struct Range {
    uint64_t first, count, stride;
    uint64_t version;
    uint32_t table;
    int64_t ttl_ms;
    int shard;
} Range;

static bool try_act(StateFixture *fixture, Action action, Range range, Error *err) {
    for (uint64_t done = 0; done < range.count; done += BATCH) {
        StateShard *shard = state_fixture_begin_turn(fixture, range.shard);
        StateTable *table = state_shard_table(shard, range.table, range.ttl_ms);
        size_t count = MIN(BATCH, range.count - done);
        uint64_t numbers[BATCH];
        Bytes keys[BATCH];
        StateEntry *entries[BATCH];
        for (size_t i = 0; i < count; i++) {
            numbers[i] = range.first + (done + i) * MAX(range.stride, 1);
            keys[i] = (Bytes){(const char *)&numbers[i], sizeof numbers[i]};
        }
        state_table_load(table, keys, count, entries);

        size_t wrong = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t words[VALUE_WORDS];
            Random random = {numbers[i] * 1000 + range.version};
            for (int word = 0; word < VALUE_WORDS; word++)
                words[word] = random_next(&random);
            Bytes value = {(const char *)words,
                           action == WRITE || action == EXPECT ? sizeof words : 0};
            if (action == WRITE || action == REMOVE) state_entry_set(table, entries[i], value);
            wrong += !bytes_equal(state_entry_bytes(entries[i]), value);
        }
        if (!state_shard_end_turn(shard, err)) return false;
        assert_int_equal(wrong, 0);
    }
    return true;
}

static void act(StateFixture *fixture, Action action, Range range) {
    Error err;
    assert_ok(try_act(fixture, action, range, &err), &err);
}

static void restore(StateFixture *fixture) {
    Error err;
    assert_ok(state_fixture_restore(fixture, &err), &err);
}

static StateFigures figures(const StateFixture *fixture) {
    return state_figures(fixture->state);
}

static void wait_for_disk(StateFixture *fixture, uint64_t bytes_max) {
    for (int round = 0; round < 10000 && figures(fixture).disk_bytes > bytes_max; round++) {
        state_fixture_maintain(fixture, 100);
        clock_sleep_ms(10);
    }
    assert_in_range(figures(fixture).disk_bytes, 0, bytes_max);
}

static void small_state_is_one_file_and_no_database(void **state) {
    StateFixture fixture = {4, SIZE_MAX, GIB};
    state_fixture_init(&fixture);
    assert_int_equal(state_fixture_snapshot(&fixture), 0);
    assert_int_equal(folder_entry_count(fixture.folder), 0);
    for (uint64_t key = 0; key < 20; key++) {
        act(&fixture, WRITE, (Range){key, 1});
        assert_true(state_has_changed(fixture.state));
        state_fixture_snapshot(&fixture);
        assert_int_equal(
            folder_entry_count(state_shard_files(state_shard(fixture.state, 0)).folder), 1);
        restore(&fixture);
        act(&fixture, EXPECT, (Range){0, key + 1});
        assert_false(state_has_changed(fixture.state));
        assert_int_equal(state_fixture_snapshot(&fixture), 0);
    }
    act(&fixture, REMOVE, (Range){0, 20});
    state_fixture_snapshot(&fixture);
    assert_int_equal(figures(&fixture).snapshot_bytes, 0);
    state_fixture_deinit(&fixture);
}

static void hot_keys_small_tables_and_new_keys_cost_no_reads(void **state) {
    StateFixture fixture = {1, SIZE_MAX, 32 * MIB};
    state_fixture_init(&fixture);
    Range hot = {0, 2000}, small = {0, 100, .table = 1};
    act(&fixture, WRITE, hot);
    act(&fixture, WRITE, small);
    for (uint64_t first = 10000; first < 500000; first += 20000) {
        uint64_t reads = figures(&fixture).disk_reads;
        act(&fixture, EXPECT, hot);
        act(&fixture, EXPECT_NONE, (Range){first, 100, .table = 1});
        assert_int_equal(figures(&fixture).disk_reads, reads);
        act(&fixture, WRITE, (Range){first, 20000});
        assert_in_range(budget_used(&fixture.budget), 0, fixture.budget_bytes);
        if (first % 200000 == 10000) state_fixture_snapshot(&fixture);
    }
    assert_true(figures(&fixture).disk_bytes > 20 * MIB);
    assert_in_range(figures(&fixture).disk_reads, 0, 5000);
    state_fixture_deinit(&fixture);
}

static void short_lived_entries_reach_neither_disk_nor_snapshot(void **state) {
    StateFixture fixture = {1, 2 * MIB, GIB};
    state_fixture_init(&fixture);
    act(&fixture, WRITE, (Range){0, 50000});
    state_fixture_snapshot(&fixture);
    uint64_t writes = figures(&fixture).disk_writes;
    for (uint64_t first = 100000; first < 300000; first += 1000) {
        act(&fixture, WRITE, (Range){first, 1000});
        act(&fixture, REMOVE, (Range){first, 1000});
    }
    assert_int_equal(figures(&fixture).disk_writes, writes);
    assert_in_range(state_fixture_snapshot(&fixture), 0, 100);
    state_fixture_deinit(&fixture);
}

static void snapshots_cost_what_has_changed(void **state) {
    static const size_t caches[] = {SIZE_MAX, MIB};
    enum { KEYS = 100000, ROUNDS = 12 };
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        StateFixture fixture = {1, caches[i], GIB};
        state_fixture_init(&fixture);
        act(&fixture, WRITE, (Range){0, KEYS});
        uint64_t all_bytes = state_fixture_snapshot(&fixture);
        for (uint64_t round = 0; round < ROUNDS; round++) {
            act(&fixture, WRITE, (Range){round, KEYS / 100, 100, .version = 1});
            assert_in_range(state_fixture_snapshot(&fixture), all_bytes / 200, all_bytes / 40);
            if (round % 4 == 3) restore(&fixture);
        }
        for (uint64_t round = 0; round <= ROUNDS; round++)
            act(&fixture, EXPECT, (Range){round, KEYS / 100, 100, .version = round < ROUNDS});
        state_fixture_deinit(&fixture);
    }
}

static void shards_take_turns_for_a_new_base(void **state) {
    static const size_t caches[] = {SIZE_MAX, 4 * MIB};
    enum { SHARDS = 4, KEYS = 60000, PARTS = 40 };
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        StateFixture fixture = {SHARDS, caches[i], GIB};
        state_fixture_init(&fixture);
        for (int shard = 0; shard < SHARDS; shard++)
            act(&fixture, WRITE, (Range){0, KEYS, .shard = shard});
        uint64_t all_bytes = state_fixture_snapshot(&fixture);
        for (uint64_t round = 0; round < PARTS + 2 * SHARDS; round++) {
            for (int shard = 0; shard < SHARDS; shard++)
                act(&fixture, WRITE,
                    (Range){round % PARTS, KEYS / PARTS, PARTS, .version = 1, .shard = shard});
            assert_in_range(state_fixture_snapshot(&fixture), 1, all_bytes * 2 / 3);
        }
        for (int shard = 0; shard < SHARDS; shard++)
            assert_in_range(fixture.kept[shard].count, 1, PARTS);
        restore(&fixture);
        for (int shard = 0; shard < SHARDS; shard++)
            act(&fixture, EXPECT, (Range){0, KEYS, .version = 1, .shard = shard});
        state_fixture_deinit(&fixture);
    }
}

static void expiry_frees_memory_disk_and_snapshot_with_no_writes(void **state) {
    enum { STRAIGHT, RESTORED, WITH_LESS_MEMORY, WITH_A_FIRST_TTL, WITH_A_SHORTER_TTL };
    for (int way = STRAIGHT; way <= WITH_A_SHORTER_TTL; way++) {
        StateFixture fixture = {1, way == WITH_LESS_MEMORY ? SIZE_MAX : MIB, GIB};
        state_fixture_init(&fixture);
        Range passing = {0, 60000, .ttl_ms = TTL_MS}, lasting = {0, 1000, .table = 1};
        act(&fixture, WRITE, lasting);
        int64_t first_ttl_ms = way == WITH_A_SHORTER_TTL ? INT32_MAX : TTL_MS;
        act(&fixture, WRITE,
            (Range){0, passing.count, .ttl_ms = way == WITH_A_FIRST_TTL ? 0 : first_ttl_ms});
        if (way == WITH_A_FIRST_TTL) {
            state_fixture_snapshot(&fixture);
            restore(&fixture);
            act(&fixture, EXPECT, (Range){0, 1, .ttl_ms = TTL_MS});
        }
        state_fixture_snapshot(&fixture);
        fixture.cache_bytes = MIB;
        if (way != STRAIGHT) restore(&fixture);
        state_fixture_maintain(&fixture, TTL_MS - 1);
        act(&fixture, EXPECT, (Range){0, 100, .ttl_ms = TTL_MS});
        assert_true(figures(&fixture).disk_bytes > 4 * MIB);

        state_fixture_maintain(&fixture, TTL_MS / 4);
        wait_for_disk(&fixture, 256 * KIB);
        assert_in_range(figures(&fixture).memory_keys, 0, lasting.count);
        assert_true(state_has_changed(fixture.state));
        state_fixture_snapshot(&fixture);
        assert_in_range(figures(&fixture).snapshot_bytes, 1, MIB);
        act(&fixture, EXPECT, lasting);
        act(&fixture, EXPECT_NONE, passing);
        state_fixture_deinit(&fixture);
    }
}

static void a_ttl_may_be_set_or_changed_at_a_restore(void **state) {
    static const size_t caches[] = {SIZE_MAX, 0};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        StateFixture fixture = {1, caches[i], GIB};
        state_fixture_init(&fixture);
        act(&fixture, WRITE, (Range){0, 100});
        for (int64_t ttl_ms = TTL_MS; ttl_ms <= 2 * (int64_t)TTL_MS; ttl_ms += TTL_MS) {
            state_fixture_snapshot(&fixture);
            restore(&fixture);
            fixture.now_ms += TTL_MS;
            act(&fixture, EXPECT, (Range){0, 100, .ttl_ms = ttl_ms});
        }
        fixture.now_ms += TTL_MS;
        act(&fixture, EXPECT_NONE, (Range){0, 100, .ttl_ms = 2 * (int64_t)TTL_MS});
        state_fixture_deinit(&fixture);
    }
}

static void what_has_expired_stays_gone_under_a_longer_ttl_or_none(void **state) {
    static const size_t caches[] = {SIZE_MAX, 0};
    static const int64_t ttls_ms[] = {10 * (int64_t)TTL_MS, 0, 20 * (int64_t)TTL_MS};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        StateFixture fixture = {1, caches[i], GIB};
        state_fixture_init(&fixture);
        act(&fixture, WRITE, (Range){0, 100, .ttl_ms = TTL_MS});
        fixture.now_ms += TTL_MS;
        act(&fixture, WRITE, (Range){100, 100, .ttl_ms = TTL_MS});
        for (uint64_t run = 0; run < COUNT_OF(ttls_ms); run++) {
            state_fixture_snapshot(&fixture);
            restore(&fixture);
            fixture.now_ms += run == 0 ? 2 * TTL_MS : -2 * TTL_MS; // It may also be set back.
            act(&fixture, EXPECT_NONE, (Range){0, 100, .ttl_ms = ttls_ms[run]});
            act(&fixture, WRITE, (Range){200 + run, 1, .ttl_ms = ttls_ms[run]});
            act(&fixture, EXPECT, (Range){100, 101 + run, .ttl_ms = ttls_ms[run]});
        }
        state_fixture_deinit(&fixture);
    }
}

static void a_value_past_the_limit_is_an_error(void **state) {
    Error err;
    StateFixture fixture = {1, SIZE_MAX, GIB};
    state_fixture_init(&fixture);
    StateShard *shard = state_fixture_begin_turn(&fixture, 0);
    StateTable *table = state_shard_table(shard, 0, 0);
    state_entry_change(table, state_table_add(table, bytes_of("key")), GIB + 1)[GIB] = 1;
    assert_false(state_shard_end_turn(shard, &err));
    assert_contains(err.message, "the state of one key has passed 1 GiB");
    state_fixture_deinit(&fixture);
}

static void overwritten_and_removed_entries_free_the_disk(void **state) {
    StateFixture fixture = {1, 2 * MIB, GIB};
    state_fixture_init(&fixture);
    Range all = {0, 30000};
    for (all.version = 0; all.version < 4; all.version++)
        act(&fixture, WRITE, all);
    wait_for_disk(&fixture, 6 * MIB);
    act(&fixture, REMOVE, (Range){100, all.count - 100});
    wait_for_disk(&fixture, 256 * KIB);
    act(&fixture, EXPECT, (Range){0, 100, .version = 3});
    act(&fixture, EXPECT_NONE, (Range){100, all.count - 100});
    state_fixture_deinit(&fixture);
}

// Restored, a shard has no filter of its keys until upkeep has made one.
static void keys_written_beside_upkeep_are_found(void **state) {
    StateFixture fixture = {1, 300 * KIB, GIB};
    state_fixture_init(&fixture);
    act(&fixture, WRITE, (Range){0, 20000});
    state_fixture_snapshot(&fixture);
    restore(&fixture);
    uint64_t end = 20000, reads = BATCH;
    for (int round = 0; round < 300 && reads > BATCH / 10; round++, end += BATCH) {
        state_fixture_maintain(&fixture, 100);
        reads = figures(&fixture).disk_reads;
        act(&fixture, WRITE, (Range){end, BATCH});
        reads = figures(&fixture).disk_reads - reads;
        clock_sleep_ms(round);
    }
    assert_in_range(reads, 0, BATCH / 10);
    act(&fixture, EXPECT, (Range){0, end});
    state_fixture_deinit(&fixture);
}

static void damage(const StateFixture *fixture, const char *ending) {
    for (size_t i = 0; i < fixture->kept[0].count; i++) {
        StateFile file = fixture->kept[0].items[i];
        if (!strstr(file.name, ending) || file.bytes < 10000) continue;
        char *path = memory_printf("%s/%s", fixture->kept_folder, file.name);
        int descriptor = open(path, O_WRONLY);
        assert_int_equal(pwrite(descriptor, "damage", 6, (off_t)file.bytes / 4), 6);
        close(descriptor);
        free(path);
    }
}

static void damage_and_unknown_versions_are_reported(void **state) {
    Error err;
    StateFixture fixture = {1, SIZE_MAX, GIB};
    state_fixture_init(&fixture);
    act(&fixture, WRITE, (Range){0, 5000});
    state_fixture_snapshot(&fixture);
    damage(&fixture, "journal");
    assert_false(state_fixture_restore(&fixture, &err));
    assert_contains(err.message, "-journal\" is damaged");

    ((char *)fixture.kept[0].items[0].name)[1] = '2';
    StateFile newer = fixture.kept[0].items[0];
    fixture.kept[0].count = 0;
    fixture.cache_bytes = 0;
    restore(&fixture);
    StateShard *shard = state_shard(fixture.state, 0);
    assert_ok(state_shard_folder(shard, &err), &err);
    assert_false(state_shard_restore(shard, &newer, 1, &err));
    assert_contains(err.message, "has a format that is not known");

    restore(&fixture);
    act(&fixture, WRITE, (Range){0, 1000});
    state_fixture_snapshot(&fixture);
    damage(&fixture, ".sst");
    restore(&fixture);
    assert_false(try_act(&fixture, EXPECT, (Range){0, 1000}, &err));
    assert_contains(err.message, "checksum mismatch");
    assert_false(state_snapshot(fixture.state, fixture.pool, &err));
    state_fixture_deinit(&fixture);
}

static void a_full_disk_is_reported_and_the_last_snapshot_stays_good(void **state) {
    static const size_t caches[] = {SIZE_MAX, 512 * KIB};
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        StateFixture fixture = {1, caches[i], GIB};
        state_fixture_init(&fixture);
        act(&fixture, WRITE, (Range){0, 10000});
        state_fixture_snapshot(&fixture);

        Error err;
        struct rlimit usual;
        getrlimit(RLIMIT_FSIZE, &usual);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){30000, usual.rlim_max});
        bool ok = try_act(&fixture, WRITE, (Range){0, 10000, .version = 1}, &err) &&
                  state_snapshot(fixture.state, fixture.pool, &err);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_false(ok);
        assert_contains(err.message, "File too large");
        assert_false(state_snapshot(fixture.state, fixture.pool, &err));
        restore(&fixture);
        act(&fixture, EXPECT, (Range){0, 10000});
        state_fixture_deinit(&fixture);
    }
}

// It comes first, while the process has no other threads.
static void the_folders_of_a_killed_job_go_and_those_of_a_live_one_stay(void **state) {
    Error err;
    Budget budget = {GIB};
    const char *root = test_folder();
    char *parent = memory_printf("%s/state", root);
    Disks *disks = test_disks(root);
    pid_t child = fork();
    State *live = state_create(&(StateOptions){disks, 2, &budget, SIZE_MAX});
    const char *folder = state_shard_folder(state_shard(live, 0), &err);
    assert_ok(folder, &err);
    if (child == 0) {
        local_create(memory_printf("%s/pinned.tmp/1.sst", folder), &(bool){false}, &err);
        raise(SIGSTOP);
    }
    waitpid(child, NULL, WUNTRACED);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_int_equal(folder_entry_count(parent), 2);
    state_destroy(state_create(&(StateOptions){test_disks(root), 2, &budget, SIZE_MAX}));
    assert_int_equal(folder_entry_count(parent), 1);
    state_destroy(live);
    assert_int_equal(folder_entry_count(parent), 0);
    free(parent);
}

static void one_turn_may_write_more_than_memory_holds(void **state) {
    StateFixture fixture = {1, MIB, GIB};
    state_fixture_init(&fixture);
    StateShard *shard = state_fixture_begin_turn(&fixture, 0);
    StateTable *table = state_shard_table(shard, 0, 0);
    static char page[8192];
    for (uint64_t key = 0; key < 10000; key++) {
        memset(page, (int)key, sizeof page);
        state_table_write(table, (Bytes){(char *)&key, sizeof key}, (Bytes){page, sizeof page});
        if (key % 100 == 0) assert_in_range(figures(&fixture).memory_bytes, 0, 12 * MIB);
    }
    Buffer found = {0};
    for (uint64_t key = 0; key < 10000; key++, found.length = 0) {
        memset(page, (int)key, sizeof page);
        state_table_read(table, (Bytes){(char *)&key, sizeof key}, &found);
        assert_true(bytes_equal(buffer_bytes(&found), (Bytes){page, sizeof page}));
    }
    buffer_deinit(&found);
    state_fixture_end_turn(shard);
    assert_in_range(figures(&fixture).disk_bytes, 1, 2 * MIB); // The pages are compressed.
    state_fixture_deinit(&fixture);
}

static void a_folder_that_cannot_be_made_is_named(void **state) {
    Error err;
    Budget budget = {GIB};
    State *nowhere = state_create(&(StateOptions){test_disks("/dev/null/state"), 1, &budget, 0});
    StateShard *shard = state_shard(nowhere, 0);
    state_table_write(state_shard_table(shard, 0, 0), bytes_of("key"), bytes_of("value"));
    assert_false(state_shard_end_turn(shard, &err));
    assert_contains(err.context, "/dev/null/state");
    assert_int_equal(state_shard_figures(shard).disk_writes, 0);
    state_destroy(nowhere);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_folders_of_a_killed_job_go_and_those_of_a_live_one_stay),
        cmocka_unit_test(small_state_is_one_file_and_no_database),
        cmocka_unit_test(hot_keys_small_tables_and_new_keys_cost_no_reads),
        cmocka_unit_test(short_lived_entries_reach_neither_disk_nor_snapshot),
        cmocka_unit_test(snapshots_cost_what_has_changed),
        cmocka_unit_test(expiry_frees_memory_disk_and_snapshot_with_no_writes),
        cmocka_unit_test(a_ttl_may_be_set_or_changed_at_a_restore),
        cmocka_unit_test(what_has_expired_stays_gone_under_a_longer_ttl_or_none),
        cmocka_unit_test(shards_take_turns_for_a_new_base),
        cmocka_unit_test(a_value_past_the_limit_is_an_error),
        cmocka_unit_test(overwritten_and_removed_entries_free_the_disk),
        cmocka_unit_test(keys_written_beside_upkeep_are_found),
        cmocka_unit_test(damage_and_unknown_versions_are_reported),
        cmocka_unit_test(a_full_disk_is_reported_and_the_last_snapshot_stays_good),
        cmocka_unit_test(one_turn_may_write_more_than_memory_holds),
        cmocka_unit_test(a_folder_that_cannot_be_made_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

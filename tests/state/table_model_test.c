// Random turns, snapshots and restores, against an array that holds a seed for each value.
#include "base/random.h"
#include "support/state_fixture.h"
#include "support/test.h"

enum { SHARDS = 2, TABLES = 3, KEYS = 1500, TTL_MS = 4000, BATCH_MAX = 300 };

static const uint32_t table_ids[TABLES] = {300, 7, 70000};
static const int64_t table_ttls_ms[TABLES] = {0, TTL_MS, 0};

// Its bytes depend only on the seed, so a longer value starts with a shorter one.
typedef struct Value {
    uint32_t seed, length;
    int64_t changed_ms;
} Value;

typedef struct Model {
    Value values[SHARDS][TABLES][KEYS];
} Model;

typedef struct Trial {
    StateFixture fixture;
    Random random;
    Model model, saved;
    Arena arena;
    StateTable *table; // These three are the turn's.
    Value *values;
    int64_t ttl_ms;
} Trial;

static uint32_t below(Trial *trial, uint32_t bound) {
    return (uint32_t)random_below(&trial->random, bound);
}

// Of every length up to 40, and the first has none.
static Bytes key_of(Trial *trial, uint32_t number) {
    if (number < 200) return (Bytes){arena_copy(&trial->arena, &number, 1), number > 0};
    size_t length = 2 + number % 39;
    char *key = arena_zeroed(&trial->arena, length);
    // Two bytes that are never zero, at the start, in the middle or at the end.
    char *mark = key + (length - 2) * (number / 39 % 3) / 2;
    mark[0] = (char)(1 + number % 255);
    mark[1] = (char)(1 + number / 255);
    return (Bytes){key, length};
}

static Bytes bytes_of_value(Trial *trial, Value value) {
    char *bytes = arena_allocate(&trial->arena, value.length);
    Random random = {value.seed};
    for (size_t i = 0; i < value.length; i += 8) // Every other one compresses.
        memcpy(bytes + i, &(uint64_t){value.seed % 2 ? random_next(&random) : value.seed + i / 64},
               MIN(8, value.length - i));
    return (Bytes){bytes, value.length};
}

static Value *current(Trial *trial, uint32_t number) {
    Value *value = &trial->values[number];
    if (trial->ttl_ms && value->changed_ms + trial->ttl_ms <= trial->fixture.now_ms)
        value->length = 0;
    return value;
}

static void check_value(Trial *trial, uint32_t number, Bytes found) {
    Bytes wanted = bytes_of_value(trial, *current(trial, number));
    assert_int_equal(found.length, wanted.length);
    assert_true(bytes_equal(found, wanted));
}

static Bytes new_value(Trial *trial, uint32_t number) {
    uint32_t kind = below(trial, 2000);
    uint32_t bound = kind == 0 ? 700000 : kind < 100 ? 5000 : kind < 500 ? 1 : 40;
    trial->values[number] =
        (Value){below(trial, 1000000), below(trial, bound), trial->fixture.now_ms};
    return bytes_of_value(trial, trial->values[number]);
}

static void grow_or_shrink(Trial *trial, uint32_t number, StateEntry *entry) {
    Value *value = current(trial, number);
    uint32_t former = value->length;
    value->length = below(trial, 4) ? former + below(trial, 100) : below(trial, former + 1);
    value->changed_ms = trial->fixture.now_ms;
    char *bytes = state_entry_change(trial->table, entry, value->length);
    assert_int_equal((uintptr_t)bytes % 8, 0);
    if (value->length > former)
        memcpy(bytes + former, bytes_of_value(trial, *value).data + former, value->length - former);
}

static uint32_t pick_key(Trial *trial) {
    return below(trial, below(trial, 2) ? 40 : KEYS);
}

static void work_on_batch(Trial *trial) {
    uint32_t count = below(trial, BATCH_MAX), numbers[BATCH_MAX];
    Bytes keys[BATCH_MAX];
    for (uint32_t i = 0; i < count; i++)
        keys[i] = key_of(trial, numbers[i] = pick_key(trial));
    StateGroups groups = state_table_load_groups(trial->table, keys, count, &trial->arena);

    uint32_t seen = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t group = groups.of_rows[i];
        assert_true(group <= seen);
        assert_int_equal(groups.first_rows[group] == i, group == seen);
        assert_int_equal(numbers[groups.first_rows[group]], numbers[i]);
        seen += group == seen;

        StateEntry *entry = groups.entries[group];
        check_value(trial, numbers[i], state_entry_bytes(entry));
        uint32_t action = below(trial, 3);
        if (action == 0) state_entry_set(trial->table, entry, new_value(trial, numbers[i]));
        if (action == 1) grow_or_shrink(trial, numbers[i], entry);
    }
    assert_int_equal(groups.count, seen);
}

static void read_key(Trial *trial, uint32_t number) {
    Buffer found = {0};
    state_table_read(trial->table, key_of(trial, number), &found);
    check_value(trial, number, buffer_bytes(&found));
    buffer_deinit(&found);
}

static void work_on_key(Trial *trial) {
    uint32_t number = pick_key(trial), action = below(trial, 4);
    Bytes key = key_of(trial, number);
    if (action == 0) {
        read_key(trial, number);
    } else if (action == 1) {
        state_table_write(trial->table, key, new_value(trial, number));
    } else {
        bool is_new = action == 2 && current(trial, number)->length == 0;
        StateEntry *entry = (is_new ? state_table_add : state_table_replace)(trial->table, key);
        assert_int_equal(entry->length, 0);
        state_entry_set(trial->table, entry, new_value(trial, number));
    }
}

// Enough for values to be put aside, and written out inside the turn.
static void write_much(Trial *trial) {
    for (int i = 0; i < 600; i++) {
        uint32_t number = below(trial, KEYS);
        trial->values[number] = (Value){2 * below(trial, 1000), 20000, trial->fixture.now_ms};
        state_table_write(trial->table, key_of(trial, number),
                          bytes_of_value(trial, trial->values[number]));
        work_on_key(trial);
    }
}

static void choose_table(Trial *trial, StateShard *shard, uint32_t shard_number, uint32_t table) {
    trial->ttl_ms = table_ttls_ms[table];
    trial->table = state_shard_table(shard, table_ids[table], trial->ttl_ms);
    trial->values = trial->model.values[shard_number][table];
}

static void take_turn(Trial *trial) {
    uint32_t number = below(trial, SHARDS);
    StateShard *shard = state_fixture_begin_turn(&trial->fixture, (int)number);
    for (uint32_t part = below(trial, 4); part > 0; part--) {
        choose_table(trial, shard, number, below(trial, TABLES));
        if (below(trial, 150) == 0) write_much(trial);
        work_on_batch(trial);
        for (uint32_t i = below(trial, 30); i > 0; i--)
            work_on_key(trial);
    }
    state_fixture_end_turn(shard);
    arena_reset(&trial->arena);
}

static void check_all(Trial *trial) {
    for (uint32_t number = 0; number < SHARDS; number++) {
        StateShard *shard = state_fixture_begin_turn(&trial->fixture, (int)number);
        for (uint32_t table = 0; table < TABLES; table++) {
            choose_table(trial, shard, number, table);
            for (uint32_t key = 0; key < KEYS; key++)
                read_key(trial, key);
            arena_reset(&trial->arena);
        }
        state_fixture_end_turn(shard);
    }
}

// Each restore goes on with the next of the cache sizes.
static void run_trial(uint64_t seed, int turns, const size_t *cache_bytes, size_t sizes) {
    Trial *trial = NEW(Trial);
    StateFixture *fixture = &trial->fixture;
    *fixture = (StateFixture){SHARDS, cache_bytes[0], GIB};
    trial->random.state = seed;
    state_fixture_init(fixture);
    for (int turn = 0, restores = 0; turn < turns; turn++) {
        take_turn(trial);
        fixture->now_ms += below(trial, 200);
        if (below(trial, 4) == 0) state_fixture_maintain(fixture, below(trial, 200));
        if (below(trial, 5) == 0) {
            state_fixture_snapshot(fixture);
            trial->saved = trial->model;
        }
        if (below(trial, 40) == 0) {
            Error err;
            fixture->cache_bytes = cache_bytes[(size_t)++restores % sizes];
            assert_ok(state_fixture_restore(fixture, &err), &err);
            trial->model = trial->saved;
            check_all(trial);
        }
    }
    check_all(trial);
    state_fixture_deinit(fixture);
    arena_deinit(&trial->arena);
    free(trial);
}

static uint64_t seed(uint64_t usual) {
    const char *text = getenv("CALVE_SEED");
    return usual + (text ? 10 * strtoull(text, NULL, 10) : 0);
}

static void all_in_memory(void **state) {
    run_trial(seed(1), 600, (size_t[]){SIZE_MAX}, 1);
}

static void with_a_small_cache(void **state) {
    run_trial(seed(2), 300, (size_t[]){600 * KIB}, 1);
}

static void with_no_cache(void **state) {
    run_trial(seed(3), 150, (size_t[]){0}, 1);
}

static void with_another_cache_after_each_restore(void **state) {
    run_trial(seed(4), 400, (size_t[]){SIZE_MAX, 200 * KIB, 3 * MIB, 0}, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_in_memory),
        cmocka_unit_test(with_a_small_cache),
        cmocka_unit_test(with_no_cache),
        cmocka_unit_test(with_another_cache_after_each_restore),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

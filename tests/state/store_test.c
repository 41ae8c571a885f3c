// Items here are numbers that rise, and those below a floor are dead.
#include "state/store.h"

#include "base/clock.h"
#include "base/random.h"
#include "storage/storage.h"
#include "support/disks_fixture.h"
#include "support/test.h"

enum { KEYS = 3000, BATCH = 200, WINDOW = 5000, ITEMS = 160000 };

static Error err;
static uint32_t floor_now, next_item;
static atomic_uint floor_saved;
static uint32_t owners[ITEMS]; // The key of each item.

static size_t keep_from(uint32_t floor, char *value, size_t length) {
    size_t dead = 0;
    for (uint32_t item; dead < length; dead += sizeof item) {
        memcpy(&item, value + dead, sizeof item);
        if (item >= floor) break;
    }
    memmove(value, value + dead, length - dead);
    return length - dead;
}

static size_t sweep(void *context, char *value, size_t length) {
    return keep_from(floor_now, value, length);
}

static size_t sweep_saved(void *context, char *value, size_t length) {
    return keep_from(floor_saved, value, length);
}

static bool resume(StateNote note, void *context, Error *failure) {
    memcpy(&next_item, note.text.data, sizeof next_item);
    return true;
}

static void move_floor(void) {
    floor_now = next_item > WINDOW ? next_item - WINDOW : 0;
}

static StateStore *open_store(Disks *disks, Budget *budget) {
    StateStore *store = state_store_create(disks, "store", "store",
                                           (StateSweeper){sweep, sweep_saved}, budget, NULL, &err);
    next_item = 0;
    assert_ok(store && state_store_load(store, resume, NULL, &err), &err);
    move_floor();
    return store;
}

static void save(StateStore *store) {
    StateNote note = {bytes_of("next"), {(const char *)&next_item, sizeof next_item}};
    assert_ok(state_store_save(store, &note, 1, &err), &err);
    floor_saved = floor_now;
}

// Keys drift, so that most are never touched again.
static uint32_t random_key(Random *random) {
    return next_item / 4 + (uint32_t)random_below(random, KEYS);
}

static Bytes key_bytes(uint32_t key, Arena *arena) {
    return bytes_of(arena_printf(arena, "%0*u", key % 7 ? 1 : 80, key));
}

static void append_batch(StateStore *store, Random *random, Arena *arena) {
    Bytes keys[BATCH], items[BATCH];
    for (size_t i = 0; i < BATCH; i++, next_item++) {
        owners[next_item] = random_key(random);
        keys[i] = key_bytes(owners[next_item], arena);
        items[i] = (Bytes){arena_copy(arena, &next_item, sizeof next_item), sizeof next_item};
    }
    state_store_append(store, keys, items, BATCH);
    move_floor();
}

static void check_batch(StateStore *store, Random *random, Arena *arena) {
    enum { COUNT = 150 };
    uint32_t numbers[COUNT];
    Bytes keys[COUNT], values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        keys[i] = key_bytes(numbers[i] = random_key(random), arena);
    assert_ok(state_store_get(store, keys, COUNT, arena, values, &err), &err);
    for (size_t i = 0; i < COUNT; i++) {
        Buffer expected = {0};
        for (uint32_t item = floor_now; item < next_item; item++)
            if (owners[item] == numbers[i]) buffer_append(&expected, &item, sizeof item);
        char *live = arena_text(arena, values[i]);
        assert_true(bytes_equal((Bytes){live, sweep(NULL, live, values[i].length)},
                                buffer_bytes(&expected)));
        buffer_deinit(&expected);
    }
}

static bool add_size(const StoredFile *file, void *total, Error *failure) {
    if (strstr(file->url, ".sst")) *(uint64_t *)total += file->size;
    return true;
}

// Goes on saving, since runs are merged only as more arrive.
static bool shrinks_below(StateStore *store, const char *folder, uint64_t bytes) {
    static const char padding[100 * KIB];
    for (int tries = 0; tries < 500; tries++, clock_sleep_ms(20)) {
        uint64_t total = 0;
        if (storage_walk(folder, add_size, &total, &err) && total < bytes) return true;
        StateNote note = {bytes_of("padding"), {padding, sizeof padding}};
        assert_ok(state_store_save(store, &note, 1, &err), &err);
    }
    return false;
}

static void equals_a_plain_list_across_saves_and_crashes(void **state) {
    const char *folder = test_folder();
    Disks *disks = test_disks(folder);
    Budget budget = {512 * KIB};
    Random random = {3};
    Arena arena = {0};
    StateStore *store = open_store(disks, &budget);
    for (; next_item + BATCH <= ITEMS; arena_reset(&arena)) {
        append_batch(store, &random, &arena);
        if (random_below(&random, 5) == 0) check_batch(store, &random, &arena);
        if (state_store_is_full(store) || random_below(&random, 40) == 0) save(store);
        if (random_below(&random, 100) == 0) {
            state_store_destroy(store);
            store = open_store(disks, &budget);
        }
    }
    assert_true(shrinks_below(store, folder, 700 * KIB)); // With its dead keys it takes 1 MiB.
    state_store_destroy(store);
    arena_deinit(&arena);
    assert_int_equal(budget_used(&budget), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equals_a_plain_list_across_saves_and_crashes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

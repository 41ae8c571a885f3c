// Random changes to an ordered set and a queue, beside plain arrays.
#include "base/random.h"
#include "state/ordered.h"
#include "state/queue.h"
#include "state/state.h"
#include "support/disks_fixture.h"
#include "support/test.h"

enum { ITEMS = 6000, TURNS = 240, TTL_MS = 25, LONG_BYTES = 5000 };

static Error err;
static const char key[4 + PADDING_BYTES] = "key";

typedef struct Trial {
    Random random;
    Budget budget;
    State *state;
    StateShard *shard;
    StateTable *table;
    Arena arena;
    Buffer item, room;
    int64_t now_ms, ttl_ms;
    uint64_t copies[ITEMS];
    int64_t changed_ms[ITEMS];
    size_t lost;
} Trial;

static Trial *trial_create(uint64_t seed, size_t cache_bytes, int64_t ttl_ms) {
    Trial *trial = NEW(Trial);
    *trial = (Trial){{seed}, {.limit_bytes = GIB}, .now_ms = 1000, .ttl_ms = ttl_ms};
    trial->state =
        state_create(&(StateOptions){test_disks(test_folder()), 1, &trial->budget, cache_bytes});
    trial->shard = state_shard(trial->state, 0);
    state_shard_begin_turn(trial->shard, trial->now_ms);
    trial->table = state_shard_table(trial->shard, 0, ttl_ms);
    return trial;
}

static void next_turn(Trial *trial) {
    assert_ok(state_shard_end_turn(trial->shard, &err), &err);
    arena_reset(&trial->arena);
    state_shard_begin_turn(trial->shard, ++trial->now_ms);
}

// No page of any number may be left.
static void trial_finish(Trial *trial, size_t key_bytes) {
    char name[64 + PADDING_BYTES] = "key";
    Buffer page = {0};
    for (uint64_t number = 0; number < 4000 && trial->ttl_ms == 0; number++) {
        memcpy(name + key_bytes, &(uint64_t){__builtin_bswap64(number)}, sizeof number);
        state_table_read(trial->table, (Bytes){name, key_bytes + sizeof number}, &page);
        assert_int_equal(page.length, 0);
    }
    assert_ok(state_shard_end_turn(trial->shard, &err), &err);
    state_destroy(trial->state);
    arena_deinit(&trial->arena);
    buffer_deinit(&trial->item);
    buffer_deinit(&trial->room);
    buffer_deinit(&page);
    free(trial);
}

// Items rise with their numbers. The first is empty, a few are longer than a page, and all share a
// long prefix, which makes for a tall tree.
static Bytes item_of(Trial *trial, uint32_t number) {
    trial->item.length = 0;
    if (number > 0)
        buffer_printf(&trial->item, "%0120u%*s", number,
                      number % 499 ? (int)(number % 7) : LONG_BYTES, "");
    return buffer_bytes(&trial->item);
}

static Ordered open_set(Trial *trial) {
    Ordered set = {trial->table, {key, 4}, .arena = &trial->arena};
    state_table_load(trial->table, &set.key, 1, &set.root);
    return set;
}

static void check_copies(Trial *trial, uint32_t number, uint64_t found) {
    if (found == 0 && trial->copies[number] > 0) {
        assert_true(trial->ttl_ms > 0 &&
                    trial->now_ms - trial->changed_ms[number] >= trial->ttl_ms);
        trial->copies[number] = 0;
        trial->lost++;
    }
    assert_int_equal(found, trial->copies[number]);
}

static void check_from(Trial *trial, Ordered *set, uint32_t number) {
    OrderedCursor cursor;
    ordered_cursor_init(&cursor, set, item_of(trial, number));
    while (ordered_cursor_next(&cursor)) {
        for (; number < ITEMS &&
               (!trial->copies[number] || !bytes_equal(item_of(trial, number), cursor.item));
             number++)
            check_copies(trial, number, 0);
        assert_true(number < ITEMS);
        check_copies(trial, number++, cursor.copies);
    }
    for (; number < ITEMS; number++)
        check_copies(trial, number, 0);
    ordered_cursor_deinit(&cursor);
}

static void change(Trial *trial, Ordered *set, uint32_t number, bool adds) {
    uint64_t copies = 1 + (random_below(&trial->random, 10) == 0);
    Bytes item = item_of(trial, number);
    check_copies(trial, number, adds ? ordered_add(set, item, copies) : ordered_remove(set, item));
    if (!adds && trial->copies[number] == 0) return;
    trial->copies[number] = adds ? trial->copies[number] + copies : trial->copies[number] - 1;
    trial->changed_ms[number] = trial->now_ms;
}

// Each turn works on a stretch of the items: upward, downward or at random. Half of them stop
// loading leaves on the way.
static size_t try_set(uint64_t seed, size_t cache_bytes, int64_t ttl_ms, bool clears) {
    Trial *trial = trial_create(seed, cache_bytes, ttl_ms);
    Random *random = &trial->random;
    for (int turn = 0; turn < TURNS; turn++, next_turn(trial)) {
        Ordered set = open_set(trial);
        uint32_t count = 1 + (uint32_t)random_below(random, turn < 10 ? 8 : 400);
        uint32_t first = turn % 9 ? (uint32_t)random_below(random, ITEMS - count) : 0;
        uint64_t way = random_below(random, 3), percent = random_below(random, 3) * 50;
        uint64_t loading_count = random_below(random, 2 * (uint64_t)count);
        for (uint32_t i = 0; i < count; i++) {
            if (i == loading_count) set.room = &trial->room;
            uint32_t step = way == 0   ? i
                            : way == 1 ? count - 1 - i
                                       : (uint32_t)random_below(random, count);
            change(trial, &set, first + step, random_below(random, 100) < percent);
        }
        if (turn % 8 == 0) check_from(trial, &set, turn % 16 ? first : 0);
    }

    Ordered set = open_set(trial);
    for (uint32_t number = 0; !clears && number < ITEMS; number++)
        while (trial->copies[number] > 0)
            change(trial, &set, number, false);
    if (clears) ordered_clear(&set);
    assert_int_equal(set.root->length, 0);
    size_t lost = trial->lost;
    trial_finish(trial, 4);
    return lost;
}

static void a_set_holds_what_was_added_and_leaves_no_page(void **state) {
    for (uint64_t seed = 0; seed < 4; seed++)
        try_set(seed, seed < 2 ? SIZE_MAX : 0, 0, seed % 2);
}

static void a_set_loses_only_items_that_are_past_their_ttl(void **state) {
    for (uint64_t seed = 0; seed < 4; seed++)
        assert_true(try_set(seed, seed < 2 ? SIZE_MAX : 0, TTL_MS, seed % 2) > 0);
}

static void a_queue_gives_its_items_in_order_and_leaves_no_page(void **state) {
    Trial *trial = trial_create(1, 0, 0);
    QueueEnds ends = {0};
    for (uint32_t pushed = 0, popped = 0; popped < ITEMS; next_turn(trial)) {
        StateQueue queue = state_queue_of(trial->table, (Bytes){key, 4}, 0, &ends, &trial->arena);
        uint64_t percent = 20 + random_below(&trial->random, 60);
        for (int i = 0; i < 100; i++) {
            if (pushed < ITEMS && random_below(&trial->random, 100) < percent) {
                Bytes item = item_of(trial, pushed++);
                memcpy(state_queue_push(&queue, item.length), item.data, item.length);
                continue;
            }
            Bytes first = state_queue_first(&queue);
            assert_int_equal(first.data != NULL, popped < pushed);
            if (!first.data) continue;
            assert_true(bytes_equal(first, item_of(trial, popped++)));
            state_queue_pop(&queue);
        }
    }
    assert_int_equal(ends.page_count, 0);
    trial_finish(trial, 4 + sizeof(uint16_t));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_holds_what_was_added_and_leaves_no_page),
        cmocka_unit_test(a_set_loses_only_items_that_are_past_their_ttl),
        cmocka_unit_test(a_queue_gives_its_items_in_order_and_leaves_no_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Random appends, rewrites and clears of a few lists, beside plain arrays.
#include "base/random.h"
#include "state/list.h"
#include "support/state_fixture.h"
#include "support/test.h"

enum { LISTS = 3, TURNS = 300, TTL_MS = 40 };

// An item is this, and then filling up to its length.
typedef struct Item {
    uint32_t length, number;
    int64_t added_ms;
} Item;

typedef LIST(Item) Items;

typedef struct Trial {
    Random random;
    int64_t now_ms, ttl_ms;
    uint32_t next_number;
    Buffer page, kept;
    size_t pages_read, items_lost;
} Trial;

static void append_items(Trial *trial, const StateList *list, Items *model) {
    for (uint64_t left = random_below(&trial->random, 60); left > 0; left--) {
        uint64_t filling = random_below(&trial->random, 50) ? 300 : 2 * LIST_PAGE_BYTES;
        Item item = {(uint32_t)(sizeof item + random_below(&trial->random, filling)),
                     trial->next_number++, trial->now_ms};
        char *room = state_list_append(list, item.length);
        memset(room, (char)item.number, item.length);
        memcpy(room, &item, sizeof item);
        LIST_PUSH(model, item);
    }
}

static void pass_lost_item(Trial *trial, Item item) {
    assert_true(trial->ttl_ms > 0 && trial->now_ms - item.added_ms >= trial->ttl_ms);
    trial->items_lost++;
}

// Reads the whole list, and removes about so many in 100 of its items.
static void check_and_thin(Trial *trial, const StateList *list, Items *model, uint64_t percent) {
    ListReader reader = {list, &trial->page};
    size_t next = 0, kept = 0;
    for (Bytes run; (run = state_list_next(&reader)).length > 0;) {
        trial->pages_read += !reader.is_at_head;
        trial->kept.length = 0;
        Item item;
        for (size_t at = 0; at < run.length; at += item.length) {
            memcpy(&item, run.data + at, sizeof item);
            while (next < model->count && model->items[next].number != item.number)
                pass_lost_item(trial, model->items[next++]);
            assert_true(next++ < model->count);
            assert_true(run.length <= LIST_PAGE_BYTES || run.length == item.length);
            if (item.length > sizeof item)
                assert_true(run.data[at + item.length - 1] == (char)item.number);
            if (random_below(&trial->random, 100) < percent) continue;
            buffer_append(&trial->kept, run.data + at, item.length);
            model->items[kept++] = item;
        }
        if (trial->kept.length < run.length)
            state_list_rewrite(&reader, buffer_bytes(&trial->kept));
    }
    while (next < model->count)
        pass_lost_item(trial, model->items[next++]);
    model->count = kept;
    if (!trial->ttl_ms || percent == 100) assert_int_equal(list->head->length == 0, kept == 0);
}

static void play(uint64_t seed, int64_t ttl_ms, size_t cache_bytes) {
    StateFixture fixture = {1, cache_bytes, GIB};
    state_fixture_init(&fixture);
    Trial trial = {{seed}, .ttl_ms = ttl_ms};
    Items models[LISTS] = {0};

    for (int turn = 0; turn < TURNS; turn++) {
        trial.now_ms = fixture.now_ms += (int64_t)random_below(&trial.random, 5);
        StateShard *shard = state_fixture_begin_turn(&fixture, 0);
        size_t number = random_below(&trial.random, LISTS);
        StateList list = {state_shard_table(shard, 1, ttl_ms),
                          state_shard_table(shard, 2, ttl_ms),
                          {"aaa", number}};
        state_table_load(list.heads, &list.key, 1, &list.head);
        append_items(&trial, &list, &models[number]);

        static const uint64_t percents[] = {0, 0, 0, 3, 3, 90, 100};
        uint64_t action = random_below(&trial.random, 30);
        if (action < COUNT_OF(percents)) {
            check_and_thin(&trial, &list, &models[number], percents[action]);
        } else if (action == COUNT_OF(percents)) {
            state_list_clear(&list);
            models[number].count = 0;
            check_and_thin(&trial, &list, &models[number], 100);
        }
        state_fixture_end_turn(shard);
    }
    assert_true(trial.pages_read > 100);
    assert_int_equal(trial.items_lost > 0, ttl_ms > 0);

    for (int i = 0; i < LISTS; i++)
        free(models[i].items);
    buffer_deinit(&trial.page);
    buffer_deinit(&trial.kept);
    state_fixture_deinit(&fixture);
}

static void test_in_memory(void **unused) {
    for (uint64_t seed = 0; seed < 20; seed++)
        play(seed, 0, SIZE_MAX);
}

static void test_with_pages_that_expire(void **unused) {
    for (uint64_t seed = 0; seed < 20; seed++)
        play(seed, TTL_MS, SIZE_MAX);
}

static void test_on_disk(void **unused) {
    play(1, 0, 0);
    play(2, TTL_MS, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_in_memory),
        cmocka_unit_test(test_with_pages_that_expire),
        cmocka_unit_test(test_on_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

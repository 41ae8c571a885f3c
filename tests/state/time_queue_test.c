// Items are numbered as they go in, and must come out by time and then by number.
#include "base/random.h"
#include "state/time_queue.h"
#include "support/state_fixture.h"
#include "support/test.h"

typedef struct Waiting {
    int64_t time_us;
    uint64_t number;
} Waiting;

typedef LIST(Waiting) Model;

typedef enum Habit { NEARLY_SORTED, UNSORTED, FEW_TIMES, FALLING, EXTREME, HABIT_COUNT } Habit;

typedef struct Trial {
    StateFixture fixture;
    Random random;
    Arena arena;
    TimeQueue *queue;
    Model model;
    uint64_t pushed;
} Trial;

static void open_queue(Trial *trial) {
    StateShard *shard = state_fixture_begin_turn(&trial->fixture, 0);
    trial->queue = time_queue_open(state_shard_table(shard, 1, 0), &trial->fixture.budget);
    state_fixture_end_turn(shard);
}

static void trial_init(Trial *trial, size_t cache_bytes, uint64_t seed) {
    *trial = (Trial){{1, cache_bytes, GIB}, {seed}};
    state_fixture_init(&trial->fixture);
    open_queue(trial);
}

static void trial_deinit(Trial *trial) {
    time_queue_close(trial->queue);
    state_fixture_deinit(&trial->fixture);
    arena_deinit(&trial->arena);
    free(trial->model.items);
}

static Bytes item_of(Trial *trial, uint64_t number) {
    size_t length = number % 1009 == 0 ? 9000 : number % 17 == 0 ? 0 : 8 + number % 30;
    char *bytes = memset(arena_allocate(&trial->arena, length), (int)number, length);
    return (Bytes){memcpy(bytes, &number, MIN(length, 8)), length};
}

static int64_t time_by(Trial *trial, Habit habit) {
    static const int64_t extremes[] = {INT64_MIN, -1, 0, INT64_MAX - 1, INT64_MAX};
    Random *random = &trial->random;
    switch (habit) {
    case NEARLY_SORTED: return (int64_t)(trial->pushed / 4 + random_below(random, 40)) * 1000;
    case UNSORTED: return (int64_t)random_below(random, 1000000000);
    case FEW_TIMES: return (int64_t)random_below(random, 3);
    case FALLING: return -(int64_t)trial->pushed / 3;
    default: return extremes[random_below(random, COUNT_OF(extremes))];
    }
}

static void push(Trial *trial, Habit habit, size_t count) {
    StateShard *shard = state_fixture_begin_turn(&trial->fixture, 0);
    TimedItem *items = ARENA_ARRAY(&trial->arena, TimedItem, count);
    for (size_t i = 0; i < count; i++) {
        items[i] = (TimedItem){time_by(trial, habit), item_of(trial, trial->pushed)};
        LIST_PUSH(&trial->model, (Waiting){items[i].time_us, trial->pushed++});
    }
    time_queue_push(trial->queue, items, count);
    state_fixture_end_turn(shard);
    arena_reset(&trial->arena);
}

static int compare_latest_first(const void *left, const void *right) {
    const Waiting *a = left, *b = right;
    if (a->time_us != b->time_us) return a->time_us < b->time_us ? 1 : -1;
    return a->number < b->number ? 1 : -1;
}

// Takes out all up to the time of the item that has `share` of the others before it.
static void pop(Trial *trial, double share, size_t count_max) {
    Model *model = &trial->model;
    if (model->count == 0) return;
    qsort(model->items, model->count, sizeof(Waiting), compare_latest_first);
    int64_t until_us = model->items[(size_t)((double)(model->count - 1) * (1 - share))].time_us;
    while (model->count > 0 && model->items[model->count - 1].time_us <= until_us) {
        assert_int_equal(time_queue_first(trial->queue), model->items[model->count - 1].time_us);
        StateShard *shard = state_fixture_begin_turn(&trial->fixture, 0);
        TimedItems items = time_queue_pop(trial->queue, until_us, count_max, &trial->arena);
        state_fixture_end_turn(shard);
        assert_in_range(items.count, 1, MIN(count_max, model->count));
        for (size_t i = 0; i < items.count; i++) {
            Waiting wanted = model->items[--model->count];
            assert_true(items.items[i].time_us == wanted.time_us && wanted.time_us <= until_us);
            assert_true(bytes_equal(items.items[i].item, item_of(trial, wanted.number)));
        }
        arena_reset(&trial->arena);
    }
    if (model->count == 0) assert_int_equal(time_queue_first(trial->queue), INT64_MAX);
}

static void restore(Trial *trial) {
    Error err;
    state_fixture_snapshot(&trial->fixture);
    time_queue_close(trial->queue);
    assert_ok(state_fixture_restore(&trial->fixture, &err), &err);
    open_queue(trial);
}

static void run_trial(size_t cache_bytes, Habit habit, int turns) {
    Trial trial;
    trial_init(&trial, cache_bytes, cache_bytes + habit);
    Random *random = &trial.random;
    for (int turn = 0; turn < turns; turn++) {
        push(&trial, habit == HABIT_COUNT ? random_below(random, HABIT_COUNT) : habit,
             random_below(random, random_below(random, 8) ? 6 : 1500));
        if (random_below(random, 25) == 0)
            pop(&trial, random_fraction(random), 300 + random_below(random, 3000));
        if (random_below(random, 60) == 0) restore(&trial);
    }
    pop(&trial, 1, SIZE_MAX);
    state_fixture_snapshot(&trial.fixture);
    assert_int_equal(state_figures(trial.fixture.state).memory_keys, 0);
    trial_deinit(&trial);
}

static void items_come_out_in_order(void **state) {
    for (Habit habit = 0; habit <= HABIT_COUNT; habit++)
        run_trial(SIZE_MAX, habit, 600);
}

static void so_they_do_through_the_disk(void **state) {
    run_trial(0, HABIT_COUNT, 100);
    run_trial(100 * KIB, UNSORTED, 400);
    run_trial(100 * KIB, NEARLY_SORTED, 400);
}

static void a_long_queue_stays_within_its_cache(void **state) {
    for (Habit habit = UNSORTED; habit <= FEW_TIMES; habit++) {
        Trial trial;
        trial_init(&trial, 2 * MIB, 1);
        for (int turn = 0; turn < 80; turn++) {
            push(&trial, habit, 4000);
            assert_true(state_figures(trial.fixture.state).memory_bytes <= 2 * MIB);
        }
        assert_true(state_figures(trial.fixture.state).disk_bytes > MIB);
        pop(&trial, 1, SIZE_MAX);
        trial_deinit(&trial);
    }
}

static void stragglers_are_merged_into_few_pages(void **state) {
    Trial trial;
    trial_init(&trial, SIZE_MAX, 1);
    for (int turn = 0; turn < 20000; turn++)
        push(&trial, FALLING, 3);
    assert_in_range(state_figures(trial.fixture.state).memory_keys, 100, 600);
    pop(&trial, 1, 4096);
    trial_deinit(&trial);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_come_out_in_order),
        cmocka_unit_test(so_they_do_through_the_disk),
        cmocka_unit_test(a_long_queue_stays_within_its_cache),
        cmocka_unit_test(stragglers_are_merged_into_few_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

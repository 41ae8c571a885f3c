#include "state/shard.h"

enum { MAINTENANCE_PAUSE_MS = 100 };

static void place_shards(State *state) {
    size_t count = (size_t)state->options.shard_count;
    HomeRequest *requests = ARENA_ARRAY(&state->arena, HomeRequest, count);
    Home **homes = ARENA_ARRAY(&state->arena, Home *, count);
    for (size_t i = 0; i < count; i++)
        requests[i] = (HomeRequest){HOME_STATE, arena_printf(&state->arena, "state-%zu", i),
                                    .tenant = shard_tenant(&state->shards[i])};
    homes_place(state->options.disks, requests, count, homes);
    for (size_t i = 0; i < count; i++)
        state->shards[i].home = homes[i];
}

State *state_create(const StateOptions *options) {
    State *state = NEW(State);
    state->options = *options;
    state->memory.parent = options->budget;
    pthread_mutex_init(&state->lock, NULL);
    state->shards = NEW_ARRAY(StateShard, (size_t)options->shard_count);
    for (int i = 0; i < options->shard_count; i++) {
        StateShard *shard = &state->shards[i];
        shard->state = state;
        shard->memory.parent = &state->memory;
        shard->scratch.budget = shard->order.budget = options->budget;
        shard->needs_base = true;
    }
    place_shards(state);
    return state;
}

static void destroy_shard(StateShard *shard) {
    home_settle(shard->home);
    shard_disk_close(shard);
    for (StateTable *table = shard->tables, *next; table; table = next) {
        next = table->next;
        entry_map_deinit(&table->map);
        entry_map_deinit(&table->loose);
        free(table);
    }
    for (size_t i = 0; i < shard->files.count; i++)
        free((char *)shard->files.items[i].name);
    free(shard->files.items);
    free(shard->ledger.cohorts.items);
    free(shard->journal.path);
    buffer_deinit(&shard->journal.block);
    buffer_deinit(&shard->scratch);
    buffer_deinit(&shard->order);
    home_close(shard->home, false);
}

void state_destroy(State *state) {
    if (!state) return;
    for (int i = 0; i < state->options.shard_count; i++)
        destroy_shard(&state->shards[i]);
    if (state->database_options) rocks.options_destroy(state->database_options);
    budget_release(state->options.budget, state->database_bytes);
    pthread_mutex_destroy(&state->lock);
    arena_deinit(&state->arena);
    free(state->shards);
    free(state);
}

int state_shard_count(const State *state) {
    return state->options.shard_count;
}

StateShard *state_shard(State *state, int number) {
    ASSERT(number >= 0 && number < state->options.shard_count);
    return &state->shards[number];
}

static bool tidy_shard(void *context, size_t index, int worker, Error *err) {
    return state_shard_end_turn(&((State *)context)->shards[index], err);
}

static bool is_disk_being_cleaned(const State *state, size_t disk) {
    for (int i = 0; i < state->options.shard_count; i++) {
        const StateShard *shard = &state->shards[i];
        if (shard->cleaning.is_started && home_disk(shard->home) == disk) return true;
    }
    return false;
}

// One shard of each disk is cleaned at a time, which bounds the threads and the extra room there.
// Returns whether a rewrite has started.
static bool start_cleanings(State *state, bool has_company) {
    int count = state->options.shard_count, first = state->cleaned_shard + 1;
    bool rewrites = false;
    for (int i = 0; i < count; i++) {
        int number = (first + i) % count;
        StateShard *shard = &state->shards[number];
        if (!shard->database || is_disk_being_cleaned(state, home_disk(shard->home)) ||
            !shard_start_cleaning(shard, has_company))
            continue;
        state->cleaned_shard = number;
        rewrites |= shard->cleaning.rewrites;
    }
    return rewrites;
}

// A rewrite on any disk slows every step, so the other disks do theirs at the same time.
static bool clean_next(State *state, Error *err) {
    for (int i = 0; i < state->options.shard_count; i++)
        shard_collect_cleaning(&state->shards[i]);
    if (start_cleanings(state, false)) start_cleanings(state, true);
    for (int i = 0; i < state->options.shard_count; i++)
        if (!shard_report(&state->shards[i], err)) return false;
    return true;
}

// If its copy on another disk has caught up, the switch is made before it is entered again.
static void offer_switch(const StateShard *shard) {
    if (!home_is_moving(shard->home)) return;
    home_leave(shard->home);
    home_enter(shard->home);
}

bool state_maintain(State *state, int64_t now_ms, TaskPool *pool, Error *err) {
    shards_plan_eviction(state);
    bool wants_tidying = false;
    for (int i = 0; i < state->options.shard_count; i++) {
        offer_switch(&state->shards[i]);
        state_shard_begin_turn(&state->shards[i], now_ms);
        wants_tidying |= shard_wants_tidying(&state->shards[i]);
    }
    if (wants_tidying &&
        !task_pool_run(pool, (size_t)state->options.shard_count, tidy_shard, state, err))
        return false;
    if (llabs(now_ms - state->maintained_ms) < MAINTENANCE_PAUSE_MS) return true;
    state->maintained_ms = now_ms;
    return clean_next(state, err);
}

static void add_figures(const StateShard *shard, StateFigures *figures) {
    FOR_EACH_TABLE (table, shard)
        if (table->id != LEDGER_TABLE) figures->memory_keys += table->map.live_count;
    figures->memory_bytes += budget_used(&shard->memory);
    if (shard->database) figures->disk_bytes += database_bytes(shard->database);
    figures->disk_reads += shard->disk_reads;
    figures->disk_writes += shard->disk_writes;
    for (size_t i = 0; i < shard->files.count; i++)
        figures->snapshot_bytes += shard->files.items[i].bytes;
}

StateFigures state_shard_figures(const StateShard *shard) {
    StateFigures figures = {0};
    add_figures(shard, &figures);
    return figures;
}

StateFigures state_figures(const State *state) {
    StateFigures figures = {0};
    for (int i = 0; i < state->options.shard_count; i++)
        add_figures(&state->shards[i], &figures);
    return figures;
}

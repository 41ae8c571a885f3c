// A shard's turns, and what happens to its memory between them.
#include "state/shard.h"

#include <malloc.h>

enum {
    LEAST_SHARE = 4,     // A shard may always keep this part of its even share of the budget.
    OVERDRAFT_SHARE = 4, // By this part, shards on several disks may pass it until the step ends.
};
#define OVERDRAFT_BYTES_MAX (32 * MIB)
#define KEPT_SCRATCH_BYTES (64 * KIB)

bool shard_report(const StateShard *shard, Error *err) {
    if (shard_is_sound(shard)) return true;
    *err = shard->failure;
    if (err->kind == ERR_IO && !err->hint[0])
        error_hint(err, "Run the job again. If the disk is full or failing, first set "
                        "'" SETTING_DIRECTORIES "' to another.");
    return error_context(err, "keeping state in \"%s\"", home_root(shard->home));
}

const char *state_shard_folder(StateShard *shard, Error *err) {
    return home_need_folder(shard->home, err);
}

void state_shard_pin(StateShard *shard) {
    home_enter(shard->home);
}

void state_shard_unpin(StateShard *shard) {
    home_leave(shard->home);
}

static size_t cache_share_bytes(const StateShard *shard) {
    return shard->state->options.cache_bytes / (size_t)shard->state->options.shard_count;
}

static size_t least_share_bytes(const State *state) {
    return state->options.budget->limit_bytes / (size_t)state->options.shard_count / LEAST_SHARE;
}

static bool can_wait_for_step(const State *state) {
    const Budget *budget = state->options.budget;
    size_t overdraft_bytes = MIN(budget->limit_bytes / OVERDRAFT_SHARE, OVERDRAFT_BYTES_MAX);
    return state->is_spread && budget_used(budget) <= budget->limit_bytes + overdraft_bytes;
}

// Only a shard that has about its share of the entries gives any up, so that runs are long.
bool shard_is_short(const StateShard *shard) {
    const State *state = shard->state;
    size_t bytes = budget_used(&shard->memory), count = (size_t)state->options.shard_count;
    if (shard->must_evict || bytes > cache_share_bytes(shard)) return true;
    return budget_is_short(state->options.budget) && !can_wait_for_step(state) &&
           bytes > least_share_bytes(state) &&
           bytes + bytes / 8 >= budget_used(&state->memory) / count;
}

static bool uses_several_disks(const State *state) {
    const Home *first = NULL;
    for (int i = 0; i < state->options.shard_count; i++) {
        const Home *home = state->shards[i].home;
        if (!home_folder(home)) continue;
        if (!first) first = home;
        if (home_disk(home) != home_disk(first)) return true;
    }
    return false;
}

// A step waits for its slowest shard. Left to themselves, shards fall short in turn, and one disk
// writes while the others idle. So on several disks they evict together, between steps.
void shards_plan_eviction(State *state) {
    state->is_spread = uses_several_disks(state);
    if (!state->is_spread || !budget_is_short(state->options.budget)) return;
    size_t count = (size_t)state->options.shard_count;
    size_t least_bytes = MAX(least_share_bytes(state), budget_used(&state->memory) / count / 2);
    for (size_t i = 0; i < count; i++)
        state->shards[i].must_evict = budget_used(&state->shards[i].memory) > least_bytes;
}

static void write_leaving(StateTable *table, EntryMap *map) {
    EntryWalk walk = entry_walk(map);
    for (Entry *entry; (entry = entry_walk_next(&walk));)
        if (entry->flags & ENTRY_LEAVING) {
            shard_save_entry(table, entry);
            table->is_partial |= entry->seen.length > 0;
        }
    shard_disk_store(table, map, STORE_LEAVING);
}

void shard_write_out(StateTable *table, EntryMap *map) {
    EntryWalk walk = entry_walk(map);
    for (Entry *entry; (entry = entry_walk_next(&walk));)
        entry->flags |= ENTRY_LEAVING;
    write_leaving(table, map);
    shard_disk_finish_run(table->shard);
    shard_pause_journal(table->shard);
    entry_map_deinit(map);
}

typedef struct Weight {
    size_t bytes, cold_bytes;
} Weight;

static Weight weigh(const StateTable *table) {
    Weight weight = {0};
    EntryWalk walk = entry_walk(&table->map);
    for (const Entry *entry; (entry = entry_walk_next(&walk));) {
        size_t bytes = entry_swept_bytes(entry);
        weight.bytes += bytes;
        if (!(entry->flags & ENTRY_USED)) weight.cold_bytes += bytes;
    }
    return weight;
}

// The oldest go first, but those that were used since the last eviction only if the rest are too
// few. So new entries, which are often soon removed, get the most time.
static void evict_from(StateTable *table, Weight weight, size_t leaving_bytes) {
    size_t quotas[2] = {MIN(leaving_bytes, weight.cold_bytes)};
    quotas[1] = leaving_bytes - quotas[0];
    EntryWalk walk = entry_walk(&table->map);
    for (Entry *entry; (entry = entry_walk_next(&walk));) {
        size_t *quota = &quotas[(entry->flags & ENTRY_USED) != 0];
        entry->flags &= (uint8_t)~ENTRY_USED;
        if (*quota == 0) continue;
        *quota -= MIN(*quota, entry_swept_bytes(entry));
        entry->flags |= ENTRY_LEAVING;
    }
    write_leaving(table, &table->map);
}

static void evict(StateShard *shard) {
    bool is_for_budget = shard->must_evict || budget_is_short(shard->state->options.budget);
    size_t kept_bytes = MIN(budget_used(&shard->memory), cache_share_bytes(shard)) / 2;
    size_t table_count = 0, number = 0, large_bytes = 0;
    FOR_EACH_TABLE (table, shard)
        table_count++;

    // A small table stays whole, and so its misses stay free.
    size_t small_bytes = kept_bytes / 4 / MAX(table_count, 1);
    Weight *weights = NEW_ARRAY(Weight, table_count);
    FOR_EACH_TABLE (table, shard) {
        Weight weight = weigh(table);
        if (weight.bytes <= small_bytes)
            kept_bytes -= weight.bytes;
        else
            large_bytes += (weights[number] = weight).bytes;
        number++;
    }

    size_t excess_bytes = large_bytes - MIN(large_bytes, kept_bytes);
    number = 0;
    FOR_EACH_TABLE (table, shard) {
        Weight weight = weights[number++];
        entry_map_drop_slots(&table->map); // Makes room for the sorting.
        if (weight.bytes > 0 && excess_bytes > 0)
            evict_from(table, weight, (size_t)((Uint128)weight.bytes * excess_bytes / large_bytes));
        entry_map_sweep(&table->map, shard->now_ms);
    }
    free(weights);
    shard_disk_finish_run(shard);
    shard_pause_journal(shard);
    // Small tables lie in the allocator's heap, which would keep what they have given up.
    if (is_for_budget) malloc_trim(0);
}

static bool is_due_to_expire(const StateTable *table) {
    return table->ttl_ms > 0 && table->map.live_count > 0 &&
           table->shard->now_ms >= table->expiry_due_ms;
}

bool shard_wants_tidying(const StateShard *shard) {
    FOR_EACH_TABLE (table, shard)
        if (is_due_to_expire(table) || entry_map_wants_sweep(&table->map)) return true;
    return shard_is_short(shard);
}

void shard_tidy(StateShard *shard) {
    FOR_EACH_TABLE (table, shard) {
        if (is_due_to_expire(table)) table_expire(table);
        if (entry_map_wants_sweep(&table->map)) entry_map_sweep(&table->map, shard->now_ms);
    }
    if (shard_is_short(shard) && shard_is_sound(shard)) evict(shard);
    shard->must_evict = false;
    if (shard->order.capacity > KEPT_SCRATCH_BYTES) buffer_deinit(&shard->order);
    if (shard->scratch.capacity > KEPT_SCRATCH_BYTES) buffer_deinit(&shard->scratch);
    if (shard->database && shard->database->values.capacity > KEPT_SCRATCH_BYTES)
        buffer_deinit(&shard->database->values);
}

// If the clock stepped back, an entry could outlive a later one for its key.
void state_shard_begin_turn(StateShard *shard, int64_t now_ms) {
    if (now_ms > shard->now_ms) shard->now_ms = now_ms;
    shard->turn_write_bytes = 0;
}

bool state_shard_end_turn(StateShard *shard, Error *err) {
    FOR_EACH_TABLE (table, shard)
        table_end_turn(table);
    if (shard_is_sound(shard)) shard_tidy(shard);
    return shard_report(shard, err);
}

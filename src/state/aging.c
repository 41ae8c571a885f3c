// What a table keeps of the TTLs that it has had, so that it can be given another.
#include "state/shard.h"

static TableAging *find_aging(const TableAgings *agings, uint32_t table) {
    for (size_t i = 0; i < agings->count; i++)
        if (agings->items[i].table == table) return &agings->items[i];
    return NULL;
}

static void merge_aging(TableAgings *agings, TableAging aging, Arena *arena) {
    TableAging *known = find_aging(agings, aging.table);
    if (!known) {
        ARENA_PUSH(arena, agings, aging);
        return;
    }
    known->since_ms = MAX(known->since_ms, aging.since_ms);
    known->expired_ms = MAX(known->expired_ms, aging.expired_ms);
}

TableAgings state_agings(const State *state, Arena *arena) {
    TableAgings agings = {0};
    for (size_t i = 0; i < state->agings.count; i++)
        ARENA_PUSH(arena, &agings, state->agings.items[i]);
    for (int i = 0; i < state->options.shard_count; i++) {
        const StateShard *shard = &state->shards[i];
        FOR_EACH_TABLE (table, shard) {
            TableAging aging = {table->id, table->since_ms, shard->now_ms - table->ttl_ms};
            if (table->ttl_ms > 0) merge_aging(&agings, aging, arena);
        }
    }
    return agings;
}

void state_restore_aging(State *state, TableAging aging) {
    merge_aging(&state->agings, aging, &state->arena);
    // If the clock has been set back, new entries must still not count as expired.
    for (int i = 0; i < state->options.shard_count; i++)
        state_shard_begin_turn(&state->shards[i], aging.expired_ms + 1);
}

// It goes on stamping even with no TTL, since a value with no stamp passes for an old one.
void table_restore_aging(StateTable *table) {
    const TableAging *aging = find_aging(&table->shard->state->agings, table->id);
    table->expired_ms = aging ? aging->expired_ms : INT64_MIN;
    table->since_ms = aging ? aging->since_ms : 0;
    table->map.has_stamps = table->loose.has_stamps = aging != NULL;
}

bool state_table_has_expired(const StateTable *table, int64_t changed_ms) {
    return table_has_expired(table, changed_ms);
}

void table_start_aging(StateTable *table) {
    StateShard *shard = table->shard;
    table->since_ms = shard->now_ms;
    table->map.has_stamps = table->loose.has_stamps = true;
    entry_map_sweep(&table->map, shard->now_ms);
    if (table->is_partial) ledger_note_unstamped(table);
    table->has_changed |= table->is_partial || table->map.live_count > 0;
}

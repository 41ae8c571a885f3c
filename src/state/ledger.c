// RocksDB cannot tell how much of its files has expired, or is outdated by later runs or by entries
// in memory. So a shard keeps an estimate.
#include "state/shard.h"

enum { EXPIRY_STEPS = 8 }; // In the length of a TTL.
#define DEAD_BYTES_MIN (128 * KIB)

void ledger_note_run(StateTable *table, uint64_t bytes, int64_t latest_stamp_ms) {
    Ledger *ledger = &table->shard->ledger;
    if (table->id == LEDGER_TABLE) return;
    ledger->live_bytes += (int64_t)bytes;
    ledger->has_changed = true;
    int64_t ttl_ms = table->ttl_ms, step_ms = ttl_ms / EXPIRY_STEPS + 1, at_ms;
    if (ttl_ms == 0 || bytes == 0 ||
        __builtin_add_overflow(latest_stamp_ms - latest_stamp_ms % step_ms + step_ms, ttl_ms,
                               &at_ms))
        return;

    for (size_t i = 0; i < ledger->expiries.count; i++)
        if (ledger->expiries.items[i].at_ms == at_ms) {
            ledger->expiries.items[i].bytes += (int64_t)bytes;
            return;
        }
    LIST_PUSH(&ledger->expiries, (Expiry){at_ms, (int64_t)bytes});
}

void ledger_note_dead(StateTable *table) {
    if (table->id == LEDGER_TABLE) return;
    table->shard->ledger.live_bytes -= (int64_t)table->typical_bytes;
    table->shard->ledger.has_changed = true;
}

// It is one value of a table of its own: the live bytes, and then the expiries.
static StateEntry *ledger_entry(StateShard *shard, StateTable **table) {
    StateEntry *entry;
    *table = shard_table(shard, LEDGER_TABLE);
    state_table_load(*table, &(Bytes){"", 0}, 1, &entry);
    return entry;
}

void ledger_save(StateShard *shard) {
    Ledger *ledger = &shard->ledger;
    if (!ledger->has_changed) return;
    StateTable *table;
    StateEntry *entry = ledger_entry(shard, &table);
    size_t bytes = ledger->expiries.count * sizeof(Expiry);
    char *value = state_entry_change(table, entry, sizeof ledger->live_bytes + bytes);
    value = mempcpy(value, &ledger->live_bytes, sizeof ledger->live_bytes);
    if (bytes > 0) memcpy(value, ledger->expiries.items, bytes);
    ledger->has_changed = false;
}

// The restored RocksDB may be older than the ledger. And the replay may have added to both.
void ledger_restore(StateShard *shard) {
    if (!shard->restored_database) return;
    Ledger *ledger = &shard->ledger;
    StateTable *table;
    const StateEntry *entry = ledger_entry(shard, &table);
    if (entry->length < sizeof(int64_t)) return;
    const int64_t *words = (const int64_t *)entry->value;
    ledger->live_bytes = MIN(words[0], (int64_t)database_bytes(shard->database));
    for (size_t i = 1; i + 1 < entry->length / sizeof *words; i += 2)
        LIST_PUSH(&ledger->expiries, (Expiry){words[i], words[i + 1]});
}

bool ledger_is_half_dead(StateShard *shard) {
    Ledger *ledger = &shard->ledger;
    size_t kept = 0;
    for (size_t i = 0; i < ledger->expiries.count; i++) {
        Expiry expiry = ledger->expiries.items[i];
        if (expiry.at_ms > shard->now_ms)
            ledger->expiries.items[kept++] = expiry;
        else
            ledger->live_bytes -= expiry.bytes;
    }
    ledger->expiries.count = kept;
    return database_bytes(shard->database) >
           2 * (uint64_t)MAX(ledger->live_bytes, 0) + DEAD_BYTES_MIN;
}

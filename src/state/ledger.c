// RocksDB cannot tell how much of its files has expired, or is outdated by later runs or by entries
// in memory. So a shard keeps an estimate.
#include "state/shard.h"

enum {
    COHORTS = 8,             // In the length of a TTL.
    COHORT_MS = 3600 * 1000, // While the TTL is not known.
};
#define DEAD_BYTES_MIN (128 * KIB)

void ledger_note_run(StateTable *table, uint64_t bytes, int64_t latest_stamp_ms) {
    Ledger *ledger = &table->shard->ledger;
    if (table->id == LEDGER_TABLE) return;
    ledger->live_bytes += (int64_t)bytes;
    ledger->has_changed = true;
    if (latest_stamp_ms == 0) return;

    int64_t span_ms = table->ttl_ms > 0 ? table->ttl_ms / COHORTS : COHORT_MS;
    for (size_t i = ledger->cohorts.count; i-- > 0;) {
        Cohort *cohort = &ledger->cohorts.items[i];
        if (cohort->table != table->id || llabs(latest_stamp_ms - cohort->first_ms) > span_ms)
            continue;
        cohort->last_ms = MAX(cohort->last_ms, latest_stamp_ms);
        cohort->bytes += (int64_t)bytes;
        return;
    }
    LIST_PUSH(&ledger->cohorts,
              (Cohort){table->id, latest_stamp_ms, latest_stamp_ms, (int64_t)bytes});
}

// Its share is not known, so all is taken for its own. The rewrite that follows finds the truth.
void ledger_note_unstamped(StateTable *table) {
    Ledger *ledger = &table->shard->ledger;
    LIST_PUSH(&ledger->cohorts,
              (Cohort){table->id, table->since_ms, table->since_ms, MAX(ledger->live_bytes, 0)});
    ledger->has_changed = true;
}

void ledger_note_dead(StateTable *table) {
    if (table->id == LEDGER_TABLE) return;
    table->shard->ledger.live_bytes -= (int64_t)table->typical_bytes;
    table->shard->ledger.has_changed = true;
}

// It is one value of a table of its own: the live bytes, and then the cohorts.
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
    size_t bytes = ledger->cohorts.count * sizeof(Cohort);
    char *value = state_entry_change(table, entry, sizeof ledger->live_bytes + bytes);
    value = mempcpy(value, &ledger->live_bytes, sizeof ledger->live_bytes);
    if (bytes > 0) memcpy(value, ledger->cohorts.items, bytes);
    ledger->has_changed = false;
}

// The restored RocksDB may be older than the ledger. And the replay may have added to both.
void ledger_restore(StateShard *shard) {
    if (!shard->restored_database) return;
    Ledger *ledger = &shard->ledger;
    StateTable *table;
    const StateEntry *entry = ledger_entry(shard, &table);
    if (entry->length < sizeof(int64_t)) return;
    ledger->live_bytes =
        MIN(*(const int64_t *)entry->value, (int64_t)database_bytes(shard->database));
    const Cohort *cohorts = (const Cohort *)(entry->value + sizeof(int64_t));
    for (size_t i = 0; i < entry->length / sizeof *cohorts; i++)
        LIST_PUSH(&ledger->cohorts, cohorts[i]);
}

bool ledger_is_outgrown(StateShard *shard, double factor) {
    Ledger *ledger = &shard->ledger;
    size_t kept = 0;
    for (size_t i = 0; i < ledger->cohorts.count; i++) {
        Cohort cohort = ledger->cohorts.items[i];
        if (table_has_expired(shard_table(shard, (uint32_t)cohort.table), cohort.last_ms))
            ledger->live_bytes -= cohort.bytes;
        else
            ledger->cohorts.items[kept++] = cohort;
    }
    ledger->cohorts.count = kept;
    return database_bytes(shard->database) >
           (uint64_t)(factor * (double)MAX(ledger->live_bytes, 0)) + DEAD_BYTES_MIN;
}

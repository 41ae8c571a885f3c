// lookup.h: what a lookup join needs from a connector.
// Threads: `find` runs on all workers at once; the rest on the coordinator.
#pragma once

#include "column/batch.h"
#include "sql/lookup_plan.h"

typedef struct LookupStart {
    int workers;
    Budget *budget;
    size_t memory_bytes; // This table's share of the budget, for what it keeps between steps.
    const atomic_bool *stop;
    const char *spill_folder;
    struct Disks *disks;
    bool is_endless; // The job is.
} LookupStart;

typedef struct LookupProbe {
    int worker;
    Arena *arena;
    uint32_t count;
    const Vector *parts; // Of the keys.
    const Bytes *keys;   // The same, from entry_keys().
    bool is_retry;       // These keys were missing a while ago, so nothing cached will do.
} LookupProbe;

typedef struct LookupTable {
    const struct LookupTableType *type;
    const PlanLookup *plan;
    const atomic_bool *stop; // Set by whoever opens it.
} LookupTable;

typedef struct LookupTableType {
    bool (*open)(LookupTable *table, const LookupStart *start, Error *err);
    // Sets `found[i]`, which starts empty, to the entries (entry.h) of key i, in the probe's arena.
    bool (*find)(LookupTable *table, const LookupProbe *probe, Bytes *found, Error *err);
    void (*destroy)(LookupTable *table); // Also without an open, or after a failed one.
} LookupTableType;

// One for each PlanLookup of a job.
typedef struct LookupTables {
    LookupTable **items;
    size_t count, capacity;
} LookupTables;

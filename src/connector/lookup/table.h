// table.h: a lookup table that is answered from a local copy, which a thread keeps up to date.
#pragma once

#include "base/options.h"
#include "connector/connector.h"
#include "connector/lookup/copy.h"

// One look at the original.
typedef struct Refresh {
    const LookupStart *start;
    TaskPool *pool;
    Delta *delta;        // Takes the rows.
    const json_t *since; // The version that the copy holds, or NULL.
    json_t *version;     // Set to the present one. The caller owns it.
} Refresh;

// What is copied.
typedef struct Original {
    // Adds what has changed since, or every row. Fails with ERR_STALE if only the latter will do.
    bool (*read)(struct Original *original, Refresh *refresh, Error *err);
    const char *address; // The same in each run for the same table, read in the same way.
} Original;

// Whether an option is one of those that say how a table is looked up in.
bool is_lookup_option(const char *key);

// Borrows its arguments. Of the options, it looks only at such ones.
LookupTable *copied_table_create(const PlanLookup *plan, Original *original,
                                 const Properties *options, Arena *arena, Error *err);

// For an Original: adds all the rows of a bounded source, and destroys it.
bool refresh_read_source(Refresh *refresh, Source *source, Error *err);

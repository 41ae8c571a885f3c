// pile.h: the records that one worker of a sorter holds in memory. If only the first rows are
// wanted, it remembers the last of the best so far, and takes no row that comes after that.
// Threads: one at a time.
#pragma once

#include "spill/record.h"
#include "spill/sorter.h"

typedef struct Pile {
    const SorterSpec *spec;
    const RowFormat *format;
    Arena records, scratch;
    Buffer entries;     // Of SortEntry.
    size_t spare_bytes; // Charged ahead, for the sort.
    Buffer cutoff;      // The key of that last row. Empty until there is one.
    uint64_t cutoff_rank;
    uint64_t rows_keyed; // With `later_first`.
} Pile;

void pile_init(Pile *pile, const SorterSpec *spec, const RowFormat *format);
void pile_deinit(Pile *pile);
void pile_clear(Pile *pile); // Frees the records, and keeps the cutoff.

bool pile_add(Pile *pile, const Batch *batch, uint64_t order, Error *err);
bool pile_sort(Pile *pile, Error *err); // Leaves only the entries that are wanted.

static inline SortEntry *pile_entries(const Pile *pile) {
    return (SortEntry *)(void *)pile->entries.data;
}

static inline size_t pile_count(const Pile *pile) {
    return pile->entries.length / sizeof(SortEntry);
}

static inline size_t pile_bytes(const Pile *pile) {
    return pile->records.used_bytes + pile->entries.capacity + pile->spare_bytes;
}

// exchange.h: deals the rows of one input out to shards by key, and gives each shard its rows in
// the order of their source (invariant 1).
#pragma once

#include "operator/keyed/keyed.h"

// A batch, packed in the order of its shards. The byte before each row is its kind.
typedef struct Parcel {
    uint64_t order;
    size_t number; // Among its worker's.
    uint32_t first_place, row_count;
    const char *const *rows;
    const uint32_t *positions;    // Of each of those in the batch.
    const uint32_t *shard_starts; // One more than there are shards.
} Parcel;

typedef LIST(Parcel) ParcelList;

typedef struct Exchange {
    const RowFormat *format;
    ColumnList keys;
    int shard_count, workers;
    struct ExchangeWorker *senders;
    ParcelList parcels; // Once it is sealed.
    atomic_size_t bytes;
} Exchange;

// Borrows `format`.
void exchange_init(Exchange *exchange, const RowFormat *format, ColumnList keys, int shard_count,
                   int workers, Budget *budget);
void exchange_deinit(Exchange *exchange); // Accepts a zeroed one.

// On all workers at once. Batches of one `order` come from one worker.
void exchange_add(Exchange *exchange, int worker, uint64_t order, const Batch *batch,
                  Arena *scratch);
// Puts the rows in order, and numbers them from `*place` on, which it moves past them.
void exchange_seal(Exchange *exchange, uint32_t *place);
void exchange_empty(Exchange *exchange);

// Some rows, still packed.
typedef struct PackedRows {
    const char **rows;
    uint32_t *places;
    uint32_t count;
} PackedRows;

// Starts with the first two members set. Shards may read a sealed exchange at once.
typedef struct ExchangeReader {
    const Exchange *exchange;
    int shard;
    size_t parcel;
    uint32_t taken; // Of that parcel.
} ExchangeReader;

PackedRows exchange_read(ExchangeReader *reader, Arena *arena); // None at the end.

static inline PackedRows packed_rows_create(size_t count_max, Arena *arena) {
    return (PackedRows){arena_allocate(arena, count_max * sizeof(char *)),
                        arena_allocate(arena, count_max * sizeof(uint32_t))};
}

static inline void packed_rows_add(PackedRows *rows, const char *row, uint32_t place) {
    rows->rows[rows->count] = row;
    rows->places[rows->count++] = place;
}

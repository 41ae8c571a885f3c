// ranked.h: rows with their place in an order, and the changes that a ranking operator gives.
#pragma once

#include "operator/keyed/keyed.h"
#include "sql/stream/ranking.h"

enum { TURN_BYTES = sizeof(uint64_t) };

typedef struct Ranked {
    // The row's sort keys (column/sort_key.h), and then its turn: a big-endian number that settles
    // ties. No two rows of a key have the same, and none is a prefix of another.
    Bytes order;
    Bytes identity;           // The codes of PlanRanking.identity. Often empty.
    Bytes row;                // Packed.
    int64_t rank, given_rank; // The second is 0 unless the row was in the result before this call.
} Ranked;

// One for each row, in the operator's arena. Their turns are still to be set.
Ranked *ranked_rows(const Keyed *keyed, const KeyedRows *rows);
// `number` counts the rows of the key as they come.
void ranked_set_turn(const Keyed *keyed, Ranked *ranked, uint64_t number);

static inline Bytes ranked_sort_keys(const Ranked *ranked) {
    return (Bytes){ranked->order.data, ranked->order.length - TURN_BYTES};
}

// Starts with only `keyed` set, and lives in its arena. It borrows each row until the flush.
typedef struct RankOutput {
    Keyed *keyed;
    bool has_origins;
    uint32_t origin; // Of the rows that are added next.
    const char **rows;
    uint8_t *kinds;
    uint32_t *origins;
    int64_t *ranks;
    uint32_t count, capacity;
} RankOutput;

void rank_output_grow(RankOutput *output);
bool rank_output_flush(RankOutput *output, Error *err);

static inline void rank_output_add(RankOutput *output, RowKind kind, const char *row,
                                   int64_t rank) {
    if (UNLIKELY(output->count == output->capacity)) rank_output_grow(output);
    uint32_t at = output->count++;
    output->rows[at] = row;
    output->kinds[at] = (uint8_t)kind;
    output->origins[at] = output->origin;
    output->ranks[at] = rank;
}

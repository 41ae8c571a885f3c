// keyed.h: an operator that remembers rows by key, as it runs in one shard.
// The stage (keyed/stage.c) exchanges rows, puts them in order, keeps the timers, takes any amount
// of output and moves the watermark. So an operator holds only its logic.
//
// Each call is one turn of the shard (state/table.h). Between calls, all that the operator
// remembers must be in its tables: a checkpoint may come then, and knows nothing else of it.
// Threads: one at a time for each shard, not always the same.
#pragma once

#include "column/packed_rows.h"
#include "expr/evaluator.h"
#include "operator/stream_time.h"
#include "sql/stream/keyed_plan.h"
#include "state/time_queue.h"

enum { KEYED_TABLES_MAX = 8 };

// Some rows of one input, in their order. They last for the call.
typedef struct KeyedRows {
    // It may have no rows. Its `origins` rise, and give the order of the two inputs' rows.
    Batch batch;
    const char *const *packed; // Each row in the input's format.
    const Bytes *keys;         // Of the input's key columns, as keys_encode() gives them.
    // The input waits, and the watermark had reached these rows before they came. They come at
    // once, in a call of their own, and not in the order of their times.
    bool is_late;
} KeyedRows;

// The first member of each operator's own struct. The stage fills it in.
typedef struct Keyed {
    const PlanNode *node;
    const PlanKeyed *plan;
    const RowFormat *formats; // For each input.
    Arena *arena;             // For the length of the call.
    Budget *budget;           // For any other memory that grows.
    // No row that is still to come should be this early, and every timer up to it that was set
    // before the call has fired, or is about to. Rows that are pushed are judged late by it.
    int64_t watermark_us;
    // Where inputs wait: with this call, every waiting row up to this time has been pushed.
    int64_t complete_us;
    int64_t now_ms; // By the wall clock.
    struct KeyedShard *shard;
} Keyed;

typedef struct KeyedType {
    size_t bytes;               // Of the operator's struct, which starts zeroed.
    void (*open)(Keyed *keyed); // In a turn.
    // `inputs` has an element for each, and a few thousand rows in all.
    bool (*push)(Keyed *keyed, const KeyedRows *inputs, Error *err);
    // Timers that the watermark has reached, in the order of their times. One fires only after the
    // waiting rows up to its time, but later rows may have been pushed too. One that is set in this
    // call comes in a later one. May be NULL.
    bool (*fire)(Keyed *keyed, const TimedItem *timers, size_t count, Error *err);
    void (*close)(Keyed *keyed); // Outside any turn. May be NULL.
} KeyedType;

// `number` is below KEYED_TABLES_MAX, and is stored.
StateTable *keyed_table(Keyed *keyed, int number, int64_t ttl_ms);

// `item` is copied, and comes back to `fire`. A timer cannot be withdrawn, and one that is set
// twice fires twice.
void keyed_set_timer(Keyed *keyed, int64_t time_us, Bytes item);

// Rows in the node's schema, which are copied, so their memory can be used again at once. A shard's
// rows keep the order in which they were emitted. If `origins` is not NULL, it has for each row the
// origin of the pushed row that caused it, by which the shards' rows are put back in order. In
// `fire` it is NULL.
bool keyed_emit(Keyed *keyed, const Batch *batch, Error *err);
// The same for rows that are packed in the format of the node's schema. `kinds` may be NULL.
bool keyed_emit_packed(Keyed *keyed, const char *const *rows, const uint8_t *kinds,
                       const uint32_t *origins, uint32_t count, Error *err);

// Gathers the arguments of that. Its owner gives it room for all that it adds.
typedef struct PackedChanges {
    const char **rows;
    uint8_t *kinds;
    uint32_t *origins;
    uint32_t count;
} PackedChanges;

static inline void packed_changes_add(PackedChanges *changes, const char *row, RowKind kind,
                                      uint32_t origin) {
    changes->rows[changes->count] = row;
    changes->kinds[changes->count] = (uint8_t)kind;
    changes->origins[changes->count++] = origin;
}

// These count and log a row that the operator drops, and keep it as JSON in the dead-letter table
// (invariant 11). Without that table, one that has failed stops the job. `batch` may be any.
void keyed_report_late(Keyed *keyed, const Batch *batch, uint32_t row);
void keyed_report_failure(Keyed *keyed, const Batch *batch, uint32_t row,
                          const RowFailure *failure);

const KeyedType *keyed_type(KeyedKind kind);

// joiner.h: what the four keyed joins share: the rows that they hold, the order of the rows that
// come, the test of their condition, and the gathering of results into batches.
// A side is 0 for the left input and 1 for the right.
#pragma once

#include "operator/keyed/join/holder.h"
#include "sql/stream/join_plan.h"

// The first member of each join's own struct.
typedef struct Joiner {
    Keyed keyed;
    const KeyedJoin *plan;
    JoinKind kind;
    Holder holders[2];

    // They go with the results that follow.
    uint32_t origin;
    RowKind row_kind;

    Evaluator *condition; // Or NULL.
    const Type *pair;     // What it reads.
    bool *condition_reads;
    Arena lasting, testing, giving;

    // For the length of a call.
    Error *err;
    bool has_failed, has_origins;
    struct JoinResults *results;
} Joiner;

// The rows of a call, in the order in which they came.
typedef struct Arrivals {
    int side; // Of the one at hand.
    uint32_t row;
    const char *packed;
    bool is_comparable; // Its key can equal another. It has no NULL or NaN that `=` compares.

    const KeyedRows *inputs;
    uint32_t next[2];
    const bool *comparable[2];
    StateEntry **entries[2][2]; // By the side of the row, and then of the holder.
} Arrivals;

void joiner_open(Joiner *joiner, const HolderOptions options[2]);
void joiner_close(Keyed *keyed);

// Every call lies between these. The second gives the results that are left.
void joiner_begin(Joiner *joiner, Error *err);
bool joiner_end(Joiner *joiner);

// Begins a push. With `loads_left` false, nothing is held of the left input.
Arrivals joiner_begin_push(Joiner *joiner, const KeyedRows *inputs, bool loads_left);
// Moves to the next row, and selects its key in the holders. False at the end, or after a failure.
bool joiner_next(Joiner *joiner, Arrivals *arrivals);
int arrivals_next_side(const Arrivals *arrivals); // Or -1.

// Whether `row`, of `side`, meets the condition with each of `partners`. NULL stands for all true.
// It lasts until the next call.
const bool *joiner_test(Joiner *joiner, int side, const char *row, const HeldRow *partners,
                        size_t count);

// These copy rows that are held, so those may change at once. `row` has come in this call.
void joiner_give_pair(Joiner *joiner, int side, const char *row, const char *held);
void joiner_give_held_pair(Joiner *joiner, const char *left, const char *right);
// What a row gives alone, if anything: itself beside NULLs, or in a semi, anti or mark join.
void joiner_give_alone(Joiner *joiner, int side, const char *row, bool is_matched);

void joiner_check_single(Joiner *joiner, uint64_t matches); // Of a left row.

static inline int64_t joiner_time(const Joiner *joiner, const Arrivals *arrivals) {
    const Vector *times = &arrivals->inputs[arrivals->side]
                               .batch.columns[joiner->keyed.plan->inputs[arrivals->side].time];
    return vector_is_null(times, arrivals->row) ? TIME_NONE
                                                : ((const int64_t *)times->values)[arrivals->row];
}

// Sets a timer whose item is the selected key and then `note`, in one byte.
void joiner_set_timer(Joiner *joiner, int64_t time_us, uint8_t note);
Bytes *joiner_timer_keys(Joiner *joiner, const TimedItem *timers, size_t count);

static inline uint8_t timer_note(const TimedItem *timer) {
    return (uint8_t)timer->item.data[timer->item.length - 1];
}

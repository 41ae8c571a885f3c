// values.h: works out what MEASURES and DEFINE read, for many matches at a time.
#pragma once

#include "operator/keyed/match/history.h"
#include "operator/keyed/match/partials.h"

typedef struct MatchView {
    History *history;
    const Partial *partial;
    int64_t time_us;
} MatchView;

typedef LIST(MatchView) MatchViews;

typedef struct ValueReader {
    Keyed *keyed;
    const MatchValues *values;
    // The variable for which each history's next row is tested, or MATCH_ALL_VARIABLES for none.
    uint32_t tested;
    Evaluator **arguments; // For each value that has one.
    Arena chunk;
} ValueReader;

void value_reader_init(ValueReader *reader, Keyed *keyed, const MatchValues *values,
                       uint32_t tested);
void value_reader_deinit(ValueReader *reader);

// Makes a row for each view, in `arena`. Sets the element of `failures` for one that cannot be
// computed. Fails if an aggregate overflows its type.
bool value_reader_read(ValueReader *reader, MatchViews views, Batch *batch,
                       const RowFailure **failures, Arena *arena, Error *err);

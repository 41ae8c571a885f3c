// ranking.h: the details of the keyed nodes that rank and sort rows.
#pragma once

#include "sql/stream/keyed_plan.h"

typedef enum RankFunction {
    RANK_ROW_NUMBER,
    RANK_WITH_GAPS,
    RANK_DENSE,
    RANK_FUNCTION_COUNT,
} RankFunction;

// Of KEYED_DEDUPLICATE, KEYED_TOP, KEYED_WINDOW_TOP and, with only `order`, KEYED_TIME_SORT.
// Each gives its input's columns, and then the rank if that is shown.
typedef struct PlanRanking {
    RankFunction function;
    SortKeys order;
    int64_t first, last; // The ranks to give. 1 <= first <= last.
    bool shows_rank;
    // A partition's last rank is instead this column of its first row, and `last` is INT64_MAX.
    bool has_bound_column;
    uint32_t bound_column;
    bool prefers_later; // Of rows that tie, the one that came later goes first.

    // Over retractions, what tells a row from those that tie with it. Empty if none can.
    ColumnList identity;
    // KEYED_TOP: the rows that it gives are too many for one entry, and so lie in pages.
    bool is_paged;

    const struct TimeWindow *window; // KEYED_WINDOW_TOP
    uint32_t window_end;
} PlanRanking;

// Whether a partition and a rank name one row of the result. A change is then an update of that.
static inline bool ranking_goes_by_place(const PlanRanking *ranking) {
    return ranking->function == RANK_ROW_NUMBER &&
           (ranking->shows_rank || ranking->first == ranking->last);
}

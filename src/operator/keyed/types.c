// types.c: the operator for each kind of keyed node.
#include "operator/keyed/keyed.h"

extern const KeyedType regular_join_type, interval_join_type, window_join_type, temporal_join_type;
extern const KeyedType normalize_type, materialize_type, copies_type, recall_type;
extern const KeyedType window_aggregate_type, session_aggregate_type, session_rows_type;
extern const KeyedType aggregate_type, over_type, pace_type;
extern const KeyedType deduplicate_type, top_type, window_top_type, time_sort_type, match_type;

const KeyedType *keyed_type(KeyedKind kind) {
    static const KeyedType *const types[KEYED_KIND_COUNT] = {
        [KEYED_NORMALIZE] = &normalize_type,
        [KEYED_MATERIALIZE] = &materialize_type,
        [KEYED_JOIN] = &regular_join_type,
        [KEYED_INTERVAL_JOIN] = &interval_join_type,
        [KEYED_WINDOW_JOIN] = &window_join_type,
        [KEYED_TEMPORAL_JOIN] = &temporal_join_type,
        [KEYED_COPIES] = &copies_type,
        [KEYED_RECALL] = &recall_type,
        [KEYED_PACE] = &pace_type,
        [KEYED_AGGREGATE] = &aggregate_type,
        [KEYED_WINDOW_AGGREGATE] = &window_aggregate_type,
        [KEYED_SESSION_AGGREGATE] = &session_aggregate_type,
        [KEYED_SESSION] = &session_rows_type,
        [KEYED_OVER] = &over_type,
        [KEYED_DEDUPLICATE] = &deduplicate_type,
        [KEYED_TOP] = &top_type,
        [KEYED_WINDOW_TOP] = &window_top_type,
        [KEYED_TIME_SORT] = &time_sort_type,
        [KEYED_MATCH] = &match_type,
    };
    return types[kind];
}

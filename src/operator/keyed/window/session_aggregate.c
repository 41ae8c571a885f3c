// session_aggregate.c: aggregates over SESSION. Each session is one group, under its name.
#include "operator/keyed/window/sessions.h"

typedef struct SessionAggregate {
    Keyed keyed;
    WindowGroups groups;
    StateTable *open;
} SessionAggregate;

static void session_aggregate_open(Keyed *keyed) {
    SessionAggregate *aggregate = (SessionAggregate *)keyed;
    aggregate->groups = window_groups_open(keyed);
    aggregate->open = keyed_table(keyed, TABLE_OWN, 0);
}

static void session_aggregate_close(Keyed *keyed) {
    window_groups_close(&((SessionAggregate *)keyed)->groups);
}

static bool session_aggregate_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    SessionAggregate *aggregate = (SessionAggregate *)keyed;
    SessionRows taken = sessions_take(keyed, aggregate->open, input);
    if (taken.names.count == 0) return true;
    GroupedRows rows = {
        &input->batch, window_groups_load(&aggregate->groups, taken.names.items, taken.names.count),
        (uint32_t)taken.names.count, taken.of_rows};
    accumulators_add(aggregate->groups.accumulators, &rows);
    return window_groups_finish(&aggregate->groups, &taken.closed, err);
}

static bool session_aggregate_fire(Keyed *keyed, const TimedItem *timers, size_t count,
                                   Error *err) {
    SessionAggregate *aggregate = (SessionAggregate *)keyed;
    ClosedWindows closed = sessions_fire(keyed, aggregate->open, timers, count);
    return window_groups_finish(&aggregate->groups, &closed, err);
}

const KeyedType session_aggregate_type = {sizeof(SessionAggregate), session_aggregate_open,
                                          session_aggregate_push, session_aggregate_fire,
                                          session_aggregate_close};

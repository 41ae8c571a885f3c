#include "sql/stream/calls.h"

#include "expr/aggregates/table.h"

bool calls_check_retractable(const AggregateCalls *calls, Error *err) {
    for (size_t i = 0; i < calls->count; i++) {
        const Aggregate *aggregate = calls->items[i].aggregate;
        if (aggregate->accumulator != &sketch_accumulator) continue;
        error_set(err, ERR_UNSUPPORTED,
                  "%s cannot take rows back, as it must when they are updated or leave a frame",
                  aggregate->name);
        error_hint(err, "Use COUNT(DISTINCT ...).");
        return error_at(err, aggregate->span);
    }
    return true;
}

bool calls_follow_order(const AggregateCalls *calls) {
    for (size_t i = 0; i < calls->count; i++)
        if (calls->items[i].aggregate->accumulator->flags & STATE_FOLLOWS_ORDER) return true;
    return false;
}

bool calls_hold_values(const AggregateCalls *calls, bool retracts) {
    for (size_t i = 0; i < calls->count; i++) {
        const Accumulator *accumulator = calls->items[i].aggregate->accumulator;
        if (accumulator->flags & STATE_COLLECTS ||
            (calls->items[i].distinct && !(accumulator->flags & STATE_IGNORES_REPEATS)) ||
            (retracts && !accumulator->retract && !accumulator->retractable))
            return true;
    }
    return false;
}

// interval.c: joins rows whose times lie a bounded distance apart, and holds each until the
// watermark has passed all that it could match.
//
// A row's place is its time. Its tally is 1 while it is owed something: a result beside NULLs or,
// if it came late and may have missed its partners, a report. It has a timer, noted with its side.
#include "operator/keyed/join/joiner.h"

static void interval_open(Keyed *keyed) {
    HolderOptions options = {sizeof(uint64_t), .has_tallies = true};
    joiner_open((Joiner *)keyed, (HolderOptions[]){options, options});
}

static int64_t moved(int64_t time_us, int64_t distance_us) {
    Int128 sum = (Int128)time_us + distance_us;
    return (int64_t)MAX(MIN(sum, TIME_END), TIME_NONE);
}

static int64_t lifetime_us(const Joiner *joiner, int side) {
    return join_reach_us(joiner->plan, side) + INTERVAL_GRACE_US;
}

static bool meet_partners(Joiner *joiner, int side, const char *row, int64_t time_us,
                          int64_t watermark_us) {
    Holder *other = &joiner->holders[!side];
    // Rows whose timers are about to fire count as gone.
    int64_t from_us = MAX(moved(time_us, -join_reach_us(joiner->plan, !side)),
                          moved(watermark_us, 1 - lifetime_us(joiner, !side)));
    int64_t until_us = moved(time_us, join_reach_us(joiner->plan, side));
    bool is_matched = false;
    holder_scan(other, place_of_integer(from_us), place_of_integer(until_us));
    while (!joiner->has_failed && holder_next(other)) {
        HeldRows run = other->run;
        const bool *meets = joiner_test(joiner, side, row, run.items, run.count);
        for (size_t i = 0; i < run.count; i++) {
            if (meets && !meets[i]) continue;
            is_matched = true;
            run.items[i].tally = 0;
            for (uint64_t copy = 0; copy < run.items[i].copies; copy++)
                joiner_give_pair(joiner, side, row, run.items[i].row);
        }
    }
    return is_matched;
}

static void settle(Joiner *joiner, int side, const char *row) {
    if (join_shows_alone(joiner->kind, side)) {
        joiner_give_alone(joiner, side, row, false);
        return;
    }
    const RowFormat *format = &joiner->keyed.formats[side];
    Arena *arena = &joiner->testing;
    arena_reset(arena);
    Vector *columns = ARENA_ARRAY(arena, Vector, format->schema->field_count);
    rows_unpack(format, &row, 1, NULL, columns, arena);
    keyed_report_late(&joiner->keyed, &(Batch){format->schema, columns, 1}, 0);
}

static bool interval_push(Keyed *keyed, const KeyedRows *inputs, Error *err) {
    Joiner *joiner = (Joiner *)keyed;
    bool by_clock = keyed->plan->by_clock;
    int64_t watermark_us = by_clock ? TIME_NONE : keyed->watermark_us;
    joiner_begin(joiner, err);
    Arrivals at = joiner_begin_push(joiner, inputs, true);
    while (joiner_next(joiner, &at)) {
        int64_t time_us = by_clock ? keyed->now_ms * 1000 : joiner_time(joiner, &at);
        if (!at.is_comparable || time_us == TIME_NONE) { // Its condition cannot be true.
            joiner_give_alone(joiner, at.side, at.packed, false);
            continue;
        }
        int64_t expiry_us = moved(time_us, lifetime_us(joiner, at.side));
        bool is_late = moved(time_us, INTERVAL_GRACE_US) <= watermark_us;
        bool is_owed = !meet_partners(joiner, at.side, at.packed, time_us, watermark_us) &&
                       (is_late || join_shows_alone(joiner->kind, at.side));
        if (expiry_us > watermark_us) {
            holder_add(&joiner->holders[at.side], place_of_integer(time_us), at.packed, is_owed);
            joiner_set_timer(joiner, expiry_us, (uint8_t)at.side);
        } else if (is_owed) {
            settle(joiner, at.side, at.packed);
        }
    }
    return joiner_end(joiner);
}

static void expire(Joiner *joiner, int side, int64_t timer_us) {
    Holder *holder = &joiner->holders[side];
    int64_t until_us =
        timer_us == TIME_END ? TIME_END : moved(timer_us, -lifetime_us(joiner, side));
    holder_scan(holder, 0, place_of_integer(until_us));
    while (holder_next(holder)) {
        for (size_t i = 0; i < holder->run.count; i++) {
            HeldRow *held = &holder->run.items[i];
            held->is_dropped = true;
            for (uint64_t copy = 0; held->tally && copy < held->copies; copy++)
                settle(joiner, side, held->row);
        }
    }
}

static bool interval_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    Joiner *joiner = (Joiner *)keyed;
    const Bytes *all_keys = joiner_timer_keys(joiner, timers, count);
    Bytes *keys = arena_allocate(keyed->arena, count * sizeof *keys);
    int64_t *times_us = arena_allocate(keyed->arena, count * sizeof *times_us);
    joiner_begin(joiner, err);
    for (int side = 0; side < 2; side++) {
        uint32_t own = 0;
        for (size_t i = 0; i < count; i++)
            if (timer_note(&timers[i]) == side) {
                times_us[own] = timers[i].time_us;
                keys[own++] = all_keys[i];
            }
        if (own == 0) continue;

        // The last timer of a key does the work of all.
        Holder *holder = &joiner->holders[side];
        StateGroups groups = state_table_load_groups(holder->list.heads, keys, own, keyed->arena);
        int64_t *last_us = arena_allocate(keyed->arena, groups.count * sizeof *last_us);
        for (uint32_t i = 0; i < own; i++)
            last_us[groups.of_rows[i]] = times_us[i];
        for (uint32_t group = 0; group < groups.count; group++) {
            holder_select(holder, keys[groups.first_rows[group]], groups.entries[group]);
            expire(joiner, side, last_us[group]);
        }
    }
    return joiner_end(joiner);
}

const KeyedType interval_join_type = {sizeof(Joiner), interval_open, interval_push, interval_fire,
                                      joiner_close};

// window.c: joins the rows of each window when it closes. The window is part of the key.
// Each key has one timer, whose note says whether its rows can match at all.
#include "operator/keyed/join/joiner.h"
#include "sql/time_window.h"

typedef struct WindowJoin {
    Joiner joiner;
    Buffer matched; // A byte for each right row of the key at hand, if they show alone.
} WindowJoin;

static void window_open(Keyed *keyed) {
    WindowJoin *join = (WindowJoin *)keyed;
    join->matched.budget = keyed->budget;
    joiner_open(&join->joiner, (HolderOptions[2]){0});
}

static void window_close(Keyed *keyed) {
    buffer_deinit(&((WindowJoin *)keyed)->matched);
    joiner_close(keyed);
}

static bool asks_only_for_key(const Joiner *joiner) {
    return !join_gives_right(joiner->kind) && !joiner->condition;
}

static bool window_push(Keyed *keyed, const KeyedRows *inputs, Error *err) {
    Joiner *joiner = (Joiner *)keyed;
    Holder *holders = joiner->holders;
    int64_t end_us = TIME_NONE, closing_us = TIME_NONE;
    joiner_begin(joiner, err);
    Arrivals at = joiner_begin_push(joiner, inputs, true);
    while (joiner_next(joiner, &at)) {
        int64_t own_end_us = joiner_time(joiner, &at);
        if (own_end_us != end_us && own_end_us != TIME_NONE) {
            end_us = own_end_us;
            closing_us = time_window_closes_at(joiner->plan->window, end_us);
        }
        if (own_end_us == TIME_NONE || closing_us <= keyed->watermark_us) {
            keyed_report_late(keyed, &inputs[at.side].batch, at.row);
            continue;
        }
        if (!at.is_comparable && !join_shows_alone(joiner->kind, at.side)) continue;

        bool has_right = holder_has_rows(&holders[1]);
        if (!has_right && !holder_has_rows(&holders[0]))
            joiner_set_timer(joiner, closing_us, at.is_comparable);
        if (at.side == 0 || !has_right || !asks_only_for_key(joiner))
            holder_add(&holders[at.side], 0, at.packed, 0);
    }
    return joiner_end(joiner);
}

static void meet_right_rows(WindowJoin *join, HeldRows lefts, uint64_t *matches) {
    Joiner *joiner = &join->joiner;
    Holder *right = &joiner->holders[1];
    bool gives_pairs = join_gives_right(joiner->kind), marks = join_shows_alone(joiner->kind, 1);
    size_t first = 0;
    holder_scan(right, 0, PLACE_LAST);
    for (; !joiner->has_failed && holder_next(right); first += right->run.count) {
        HeldRows rights = right->run;
        if (marks && join->matched.length == first) {
            memset(buffer_reserve(&join->matched, rights.count), 0, rights.count);
            join->matched.length += rights.count;
        }
        for (size_t i = 0; i < lefts.count; i++) {
            if (matches[i] > 0 && !gives_pairs) continue;
            const char *row = lefts.items[i].row;
            const bool *meets = joiner_test(joiner, 0, row, rights.items, rights.count);
            for (size_t j = 0; j < rights.count; j++) {
                if (meets && !meets[j]) continue;
                matches[i]++;
                if (marks) join->matched.data[first + j] = true;
                if (gives_pairs) joiner_give_held_pair(joiner, row, rights.items[j].row);
            }
        }
    }
}

static void give_left_rows(WindowJoin *join, bool has_partners) {
    Joiner *joiner = &join->joiner;
    Holder *left = &joiner->holders[0];
    uint64_t matches[LIST_PAGE_BYTES]; // No row is shorter than a byte.
    holder_scan(left, 0, PLACE_LAST);
    while (!joiner->has_failed && holder_next(left)) {
        HeldRows lefts = left->run;
        size_t count = lefts.count;
        for (size_t i = 0; i < count; i++)
            matches[i] = has_partners && asks_only_for_key(joiner);
        if (has_partners && !asks_only_for_key(joiner)) meet_right_rows(join, lefts, matches);
        for (size_t i = 0; i < count; i++) {
            joiner_check_single(joiner, matches[i]);
            joiner_give_alone(joiner, 0, lefts.items[i].row, matches[i] > 0);
        }
    }
}

static void give_right_rows(WindowJoin *join) {
    Holder *right = &join->joiner.holders[1];
    size_t number = 0;
    holder_scan(right, 0, PLACE_LAST);
    while (holder_next(right))
        for (size_t i = 0; i < right->run.count; i++, number++)
            joiner_give_alone(&join->joiner, 1, right->run.items[i].row,
                              number < join->matched.length && join->matched.data[number]);
}

static bool window_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    WindowJoin *join = (WindowJoin *)keyed;
    Joiner *joiner = &join->joiner;
    Holder *holders = joiner->holders;
    const Bytes *keys = joiner_timer_keys(joiner, timers, count);
    StateEntry **entries[] = {holder_load(&holders[0], keys, count),
                              holder_load(&holders[1], keys, count)};
    joiner_begin(joiner, err);
    for (size_t i = 0; i < count && !joiner->has_failed; i++) {
        for (int side = 0; side < 2; side++)
            holder_select(&holders[side], keys[i], entries[side][i]);
        bool has_partners = timer_note(&timers[i]) && holder_has_rows(&holders[1]);
        join->matched.length = 0;
        if (has_partners || join_shows_alone(joiner->kind, 0)) give_left_rows(join, has_partners);
        if (join_shows_alone(joiner->kind, 1)) give_right_rows(join);
        for (int side = 0; side < 2; side++)
            holder_clear(&holders[side]);
    }
    return joiner_end(joiner);
}

const KeyedType window_join_type = {sizeof(WindowJoin), window_open, window_push, window_fire,
                                    window_close};

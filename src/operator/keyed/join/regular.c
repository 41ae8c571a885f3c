// regular.c: the join that holds every row of both inputs, and corrects its results as they change.
//
// A row that may be retracted has for its place a 128-bit hash of its unique key, or else of all
// its columns. A key that is one integer is its own place, so rows that come in order share pages.
// A row that shows alone has a tally, which is 0 just while it shows as unmatched. With
// no condition and no TTL it needs none, since it is matched just if the other side has its key.
#include "operator/keyed/join/joiner.h"

typedef struct RegularJoin {
    Joiner joiner;
    bool retracts[2];
    // The tallies of that side count matches. Else they are 0 or 1, and seldom have to be stored.
    bool counts[2];
    bool needs_tallies, gives_pairs;
    bool matches_last; // A matched left row can never change or show again, so it is not held.
    bool is_replacing; // The row before was retracted, and its partners stayed matched.
} RegularJoin;

// One row that has come.
typedef struct Change {
    int side;
    const char *row;
    Place place;
    bool removes;
    bool is_replaced; // The very next row is an insert with the same key.
} Change;

static void regular_open(Keyed *keyed) {
    RegularJoin *join = (RegularJoin *)keyed;
    const KeyedJoin *plan = keyed->plan->details;
    JoinKind kind = plan->join.kind;
    join->needs_tallies = plan->join.condition || kind == JOIN_SINGLE ||
                          keyed->plan->inputs[0].ttl_ms || keyed->plan->inputs[1].ttl_ms;
    HolderOptions options[2];
    for (int side = 0; side < 2; side++) {
        const KeyedInput *input = &keyed->plan->inputs[side];
        join->retracts[side] = input->mode != CHANGES_APPEND;
        join->counts[!side] = kind == JOIN_SINGLE || (plan->join.condition && join->retracts[side]);
        bool is_placed = join->retracts[side] && !plan->is_single[side];
        options[side] =
            (HolderOptions){is_placed ? sizeof(Place) : 0,
                            join->needs_tallies && join_shows_alone(kind, side), input->ttl_ms};
    }
    join->gives_pairs = join_gives_right(kind);
    join->matches_last = !join->gives_pairs && !join->retracts[0] && !join->retracts[1];
    joiner_open(&join->joiner, options);
}

static const Place *find_places(RegularJoin *join, int side, const Batch *batch) {
    if (!join->joiner.holders[side].options.place_bytes || batch->row_count == 0) return NULL;
    Arena *arena = join->joiner.keyed.arena;
    ColumnList unique = join->joiner.keyed.plan->inputs[side].unique;
    size_t count = unique.count ? unique.count : batch->schema->field_count;
    Vector *columns = arena_allocate(arena, count * sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = batch->columns[unique.count ? unique.items[i] : i];

    if (count > 1 || !type_is_integer(columns->type))
        return places_by_hash(columns, count, batch->row_count, arena);
    Place *places = arena_allocate(arena, batch->row_count * sizeof *places);
    for (uint32_t row = 0; row < batch->row_count; row++)
        places[row] = vector_is_null(columns, row) ? PLACE_LAST
                                                   : place_of_integer(vector_integer(columns, row));
    return places;
}

static void show(Joiner *joiner, int side, const char *row, bool is_matched, RowKind kind) {
    joiner->row_kind = kind;
    joiner_give_alone(joiner, side, row, is_matched);
}

// What is withdrawn goes before what takes its place, so that unique keys stay unique.
static void meet_partner(RegularJoin *join, const Change *change, HeldRow *partner,
                         bool key_has_others) {
    Joiner *joiner = &join->joiner;
    int side = !change->side;
    uint32_t before = join->needs_tallies ? partner->tally : change->removes || key_has_others;
    uint32_t after = before;
    if (join->counts[side] && join_shows_alone(joiner->kind, side)) {
        after = change->removes ? before - (before > 0) : before + 1;
        joiner_check_single(joiner, after);
    } else if (join_shows_alone(joiner->kind, side)) {
        after = !change->removes || (key_has_others && before);
    }
    if (join->needs_tallies) partner->tally = after;
    partner->is_dropped = join->matches_last && side == 0;

    bool flips = (before > 0) != (after > 0);
    for (uint64_t copy = 0; copy < partner->copies && (flips || join->gives_pairs); copy++) {
        if (flips) show(joiner, side, partner->row, before > 0, ROW_DELETE);
        joiner->row_kind = change->removes ? ROW_DELETE : ROW_INSERT;
        if (join->gives_pairs) joiner_give_pair(joiner, change->side, change->row, partner->row);
        if (flips) show(joiner, side, partner->row, before == 0, ROW_INSERT);
    }
}

// Returns how many they are, or with `one_is_enough` at least whether there are any.
static uint64_t meet_partners(RegularJoin *join, const Change *change, bool key_has_others,
                              bool one_is_enough) {
    Joiner *joiner = &join->joiner;
    Holder *other = &joiner->holders[!change->side];
    uint64_t matches = 0;
    holder_scan(other, 0, PLACE_LAST);
    while (!(one_is_enough && matches > 0) && !joiner->has_failed && holder_next(other)) {
        HeldRows run = other->run;
        const bool *meets = joiner_test(joiner, change->side, change->row, run.items, run.count);
        for (size_t i = 0; i < run.count; i++) {
            if (meets && !meets[i]) continue;
            matches += run.items[i].copies;
            meet_partner(join, change, &run.items[i], key_has_others);
        }
    }
    return matches;
}

// The row itself is not held during this call.
static uint64_t find_matches(RegularJoin *join, const Change *change) {
    Joiner *joiner = &join->joiner;
    int side = change->side;
    Holder *own = &joiner->holders[side], *other = &joiner->holders[!side];
    if (other->list.head->length == 0) return 0;

    // With no condition, rows of one key match alike, so only the first and the last change
    // tallies.
    bool key_has_others = !joiner->condition && join_shows_alone(joiner->kind, !side) &&
                          (change->is_replaced || join->is_replacing || holder_has_rows(own));
    if (join->gives_pairs) return meet_partners(join, change, key_has_others, false);
    if (side == 1) return key_has_others ? 0 : meet_partners(join, change, false, false);
    if (!joiner->condition) return holder_has_rows(other);
    return meet_partners(join, change, false, !join->counts[0]);
}

static void insert(RegularJoin *join, const Change *change) {
    Joiner *joiner = &join->joiner;
    int side = change->side;
    Holder *own = &joiner->holders[side];
    uint64_t matches = find_matches(join, change);
    join->is_replacing = false;
    if (side == 0) joiner_check_single(joiner, matches);
    show(joiner, side, change->row, matches > 0, ROW_INSERT);
    if (join->matches_last && side == 0 && matches > 0) return;

    // What went before may have expired further up, and then was never retracted.
    if (joiner->plan->is_single[side]) {
        holder_clear(own);
    } else if (own->options.ttl_ms && own->options.place_bytes &&
               joiner->keyed.plan->inputs[side].unique.count > 0) {
        holder_take(own, change->place, &(uint32_t){0});
    }
    uint64_t tally = MIN(matches, join->counts[side] ? UINT32_MAX : 1);
    holder_add(own, change->place, change->row, (uint32_t)tally);
}

// As in Flink, a row that may have expired still takes back its pairs with the rows that have not.
static void retract(RegularJoin *join, const Change *change) {
    Joiner *joiner = &join->joiner;
    Holder *own = &joiner->holders[change->side];
    uint32_t tally = 0;
    bool was_held = holder_take(own, change->place, &tally);
    if (!was_held && !own->options.ttl_ms) return;

    bool is_matched =
        join->needs_tallies ? tally > 0 : holder_has_rows(&joiner->holders[!change->side]);
    join->is_replacing = change->is_replaced && !join->needs_tallies;
    if (join->gives_pairs || change->side == 1 || !was_held) {
        uint64_t matches = find_matches(join, change);
        if (!was_held) is_matched = matches > 0;
    }
    show(joiner, change->side, change->row, is_matched, ROW_DELETE);
}

static bool is_replaced(const Arrivals *arrivals) {
    const KeyedRows *rows = &arrivals->inputs[arrivals->side];
    uint32_t row = arrivals->row;
    return arrivals_next_side(arrivals) == arrivals->side &&
           !row_kind_removes(batch_kind(&rows->batch, row + 1)) &&
           bytes_equal(rows->keys[row], rows->keys[row + 1]);
}

static bool regular_push(Keyed *keyed, const KeyedRows *inputs, Error *err) {
    RegularJoin *join = (RegularJoin *)keyed;
    Joiner *joiner = &join->joiner;
    const Place *places[] = {find_places(join, 0, &inputs[0].batch),
                             find_places(join, 1, &inputs[1].batch)};
    joiner_begin(joiner, err);
    Arrivals at = joiner_begin_push(joiner, inputs, true);
    while (joiner_next(joiner, &at)) {
        bool removes = row_kind_removes(batch_kind(&inputs[at.side].batch, at.row));
        Change change = {at.side, at.packed, places[at.side] ? places[at.side][at.row] : 0, removes,
                         removes && is_replaced(&at)};
        if (!at.is_comparable) {
            show(joiner, at.side, at.packed, false, removes ? ROW_DELETE : ROW_INSERT);
        } else {
            (removes ? retract : insert)(join, &change);
        }
    }
    return joiner_end(joiner);
}

const KeyedType regular_join_type = {sizeof(RegularJoin), regular_open, regular_push,
                                     .close = joiner_close};

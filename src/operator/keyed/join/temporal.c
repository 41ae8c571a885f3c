// temporal.c: joins each left row, once the watermark has reached it, to the version of a right row
// that was valid at its time.
//
// Versions lie newest first: the place of one is that of its time, with every bit flipped. A tally
// of 1 marks a delete. A version that ends another has a timer at its own time, to drop that.
// A delete stays, without its row, so that a late version from before it does not come into force.
//
// A left row that may be retracted leaves a memo: the version that it met, at a hash of the left
// row, with a tally of 1 if they matched. Its retraction takes back just that. An update to an old
// row needs an old version, so then no version is dropped.
#include "operator/keyed/join/joiner.h"

static bool left_retracts(const Keyed *keyed) {
    return keyed->plan->inputs[0].mode != CHANGES_APPEND;
}

static void temporal_open(Keyed *keyed) {
    const KeyedInput *inputs = keyed->plan->inputs;
    HolderOptions memos = {sizeof(Place), true, inputs[0].ttl_ms, .holds_partners = true};
    HolderOptions versions = {sizeof(uint64_t), true, inputs[1].ttl_ms};
    joiner_open((Joiner *)keyed, (HolderOptions[]){memos, versions});
}

static Place place_of_version(int64_t time_us) {
    return place_of_integer(~time_us);
}

static int64_t time_of_version(Place place) {
    return ~(int64_t)(uint64_t)place_of_integer((int64_t)(uint64_t)place);
}

static void add_version(Joiner *joiner, const Arrivals *at) {
    Keyed *keyed = &joiner->keyed;
    Holder *versions = &joiner->holders[1];
    const Batch *batch = &at->inputs[1].batch;
    RowKind kind = batch_kind(batch, at->row);
    // The row after an update says when the one before it ended.
    if (kind == ROW_UPDATE_BEFORE || !at->is_comparable) return;

    const HeldRow *newest = holder_first(versions, 0);
    int64_t newest_us = newest ? time_of_version(holder_place(versions, newest)) : TIME_NONE;
    int64_t time_us = joiner_time(joiner, at);
    bool deletes = kind == ROW_DELETE;
    if (deletes && time_us == TIME_NONE) {
        // It holds only its key, and so stands for the row that it removes, as a whole copy does.
        if (!newest) return;
        time_us = newest_us;
    } else if (time_us == TIME_NONE) {
        RowFailure failure = {at->row, "its time is NULL", keyed->plan->span};
        keyed_report_failure(keyed, batch, at->row, &failure);
        return;
    }
    bool keeps_all = left_retracts(keyed);
    if (!keeps_all && time_us < newest_us && time_us < keyed->complete_us) {
        const HeldRow *current = holder_first(versions, place_of_version(keyed->complete_us));
        if (current && time_of_version(holder_place(versions, current)) > time_us) {
            keyed_report_late(keyed, batch, at->row);
            return;
        }
    }

    Place place = place_of_version(time_us);
    if (time_us <= newest_us) holder_take(versions, place, &(uint32_t){0});
    holder_add(versions, place, deletes ? versions->format->null_row : at->packed, deletes);
    if (keeps_all) return;
    if (newest_us != TIME_NONE) joiner_set_timer(joiner, time_us, 0);
    // It slipped in under a newer one, which may have had nothing to end.
    if (time_us < newest_us) joiner_set_timer(joiner, newest_us, 0);
}

// The version that a left row matches, or NULL.
static const char *look_up(Joiner *joiner, const Arrivals *at) {
    if (!at->is_comparable) return NULL;
    const HeldRow *version =
        holder_first(&joiner->holders[1], place_of_version(joiner_time(joiner, at)));
    bool may_be_gone = at->inputs[0].is_late && !left_retracts(&joiner->keyed);
    if (!version && may_be_gone && joiner->kind == JOIN_INNER)
        keyed_report_late(&joiner->keyed, &at->inputs[0].batch, at->row);
    if (!version || version->tally) return NULL;
    return !joiner->condition || *joiner_test(joiner, 0, at->packed, version, 1) ? version->row
                                                                                 : NULL;
}

static void give(Joiner *joiner, const Arrivals *at, const char *version) {
    if (version) joiner_give_pair(joiner, 0, at->packed, version);
    joiner_give_alone(joiner, 0, at->packed, version != NULL);
}

static void apply_change(Joiner *joiner, const Arrivals *at, Place place) {
    Holder *memos = &joiner->holders[0];
    bool removes = row_kind_removes(batch_kind(&at->inputs[0].batch, at->row));
    joiner->row_kind = removes ? ROW_DELETE : ROW_INSERT;
    if (!removes) {
        const char *version = look_up(joiner, at);
        give(joiner, at, version);
        holder_add(memos, place, version ? version : memos->format->null_row, version != NULL);
        return;
    }
    const HeldRow *memo = holder_first(memos, place);
    if (memo && holder_place(memos, memo) == place) {
        give(joiner, at, memo->tally ? memo->row : NULL);
        holder_take(memos, place, &(uint32_t){0});
    } else if (memos->options.ttl_ms) { // It may have expired.
        give(joiner, at, look_up(joiner, at));
    }
}

static bool temporal_push(Keyed *keyed, const KeyedRows *inputs, Error *err) {
    Joiner *joiner = (Joiner *)keyed;
    const Batch *left = &inputs[0].batch;
    const Place *places = left_retracts(keyed) && left->row_count > 0
                              ? places_by_hash(left->columns, left->schema->field_count,
                                               left->row_count, keyed->arena)
                              : NULL;
    joiner_begin(joiner, err);
    Arrivals at = joiner_begin_push(joiner, inputs, places != NULL);
    while (joiner_next(joiner, &at)) {
        if (at.side == 1) {
            add_version(joiner, &at);
        } else if (places) {
            apply_change(joiner, &at, places[at.row]);
        } else {
            give(joiner, &at, look_up(joiner, &at));
        }
    }
    return joiner_end(joiner);
}

static void drop_versions_before(Holder *versions, int64_t time_us) {
    bool is_current = true;
    holder_scan(versions, place_of_version(time_us), PLACE_LAST);
    while (holder_next(versions))
        for (size_t i = 0; i < versions->run.count; i++, is_current = false)
            versions->run.items[i].is_dropped = !is_current;
}

static bool temporal_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    Joiner *joiner = (Joiner *)keyed;
    Holder *versions = &joiner->holders[1];
    const Bytes *keys = joiner_timer_keys(joiner, timers, count);
    StateEntry **entries = holder_load(versions, keys, count);
    for (size_t i = 0; i < count; i++) {
        holder_select(versions, keys[i], entries[i]);
        drop_versions_before(versions, timers[i].time_us);
    }
    return true;
}

const KeyedType temporal_join_type = {sizeof(Joiner), temporal_open, temporal_push, temporal_fire,
                                      joiner_close};

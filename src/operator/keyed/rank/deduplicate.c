// deduplicate.c: keeps the first or the last row of each key, by arrival or by event time.
//
//   the first N by arrival    `kept` has the count of the key's rows so far, up to N, in 8 bytes.
//   the last                  `kept` has the row's time in 8 bytes, and then the row.
//   the first by event time   `waiting` has the earliest row so far in the same form, and a timer
//                             gives it. From then on `kept` has its time.
#include "operator/keyed/rank/ranked.h"
#include "operator/keyed/rows_by_key.h"

typedef struct Deduplicate {
    Keyed keyed;
    const PlanRanking *ranking;
    StateTable *kept, *waiting;
} Deduplicate;

static void deduplicate_open(Keyed *keyed) {
    Deduplicate *self = (Deduplicate *)keyed;
    self->ranking = keyed->plan->details;
    self->kept = keyed_table(keyed, 0, keyed->plan->inputs[0].ttl_ms);
    self->waiting = keyed_table(keyed, 1, 0);
}

static int64_t stored_number(const StateEntry *entry) {
    return *(const int64_t *)entry->value;
}

static Bytes stored_row(const StateEntry *entry) {
    return (Bytes){entry->value + sizeof(int64_t), entry->length - sizeof(int64_t)};
}

static void store(StateTable *table, StateEntry *entry, int64_t number, Bytes row) {
    char *value = state_entry_change(table, entry, sizeof number + row.length);
    memcpy(value, &number, sizeof number);
    memcpy(value + sizeof number, row.data, row.length);
}

static Bytes row_at(const Deduplicate *self, const KeyedRows *rows, uint32_t row) {
    return (Bytes){rows->packed[row], row_bytes(self->keyed.formats, rows->packed[row])};
}

// Rows that go by arrival all have the same.
static int64_t time_at(const Deduplicate *self, const Batch *batch, uint32_t row) {
    if (self->ranking->order.count == 0) return 0;
    const Vector *times = &batch->columns[self->ranking->order.items[0].column];
    return vector_is_null(times, row) ? TIME_NONE : ((const int64_t *)times->values)[row];
}

static void keep_first_to_come(Deduplicate *self, const KeyedRows *rows, StateEntry **entries,
                               RankOutput *output) {
    for (uint32_t row = 0; row < rows->batch.row_count; row++) {
        int64_t count = entries[row]->length > 0 ? stored_number(entries[row]) : 0;
        if (count == self->ranking->last) continue;
        store(self->kept, entries[row], ++count, (Bytes){"", 0});
        output->origin = batch_origin(&rows->batch, row);
        if (count >= self->ranking->first)
            rank_output_add(output, ROW_INSERT, rows->packed[row], count);
    }
}

// A key's changes are never folded, since a temporal join above needs every version.
static void keep_last(Deduplicate *self, const KeyedRows *rows, StateEntry **entries,
                      RankOutput *output) {
    const PlanKeyed *plan = self->keyed.plan;
    for (uint32_t row = 0; row < rows->batch.row_count; row++) {
        StateEntry *entry = entries[row];
        int64_t time_us = time_at(self, &rows->batch, row);
        Bytes packed = row_at(self, rows, row);
        output->origin = batch_origin(&rows->batch, row);
        bool is_new = entry->length == 0;
        if (!is_new) {
            Bytes old = stored_row(entry);
            // Under a TTL a repeat keeps the key alive, here and in the nodes above.
            if (time_us < stored_number(entry) ||
                (plan->inputs[0].ttl_ms == 0 && bytes_equal(old, packed)))
                continue;
            if (plan->gives == CHANGES_RETRACT)
                rank_output_add(output, ROW_UPDATE_BEFORE,
                                arena_copy(self->keyed.arena, old.data, old.length), 1);
        }
        rank_output_add(output, is_new ? ROW_INSERT : ROW_UPDATE_AFTER, packed.data, 1);
        store(self->kept, entry, time_us, packed);
    }
}

// The rows of keys that have given none yet, even from behind the watermark: a key's only row must
// not be lost. Returns their count.
static uint32_t find_contenders(Deduplicate *self, const KeyedRows *rows, StateEntry **entries,
                                uint32_t *contenders) {
    Keyed *keyed = &self->keyed;
    uint32_t count = 0;
    for (uint32_t row = 0; row < rows->batch.row_count; row++) {
        int64_t time_us = time_at(self, &rows->batch, row);
        if (time_us == TIME_NONE) {
            RowFailure failure = {row, "the event time is NULL", keyed->plan->span};
            keyed_report_failure(keyed, &rows->batch, row, &failure);
        } else if (entries[row]->length == 0) {
            contenders[count++] = row;
        } else if (time_us < stored_number(entries[row])) {
            keyed_report_late(keyed, &rows->batch, row);
        }
    }
    return count;
}

static void hold_earliest(Deduplicate *self, const KeyedRows *rows, StateEntry **entries) {
    Keyed *keyed = &self->keyed;
    uint32_t *contenders = arena_allocate(keyed->arena, rows->batch.row_count * sizeof(uint32_t));
    uint32_t count = find_contenders(self, rows, entries, contenders);
    Bytes *keys = arena_allocate(keyed->arena, count * sizeof *keys);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = rows->keys[contenders[i]];

    state_table_load(self->waiting, keys, count, entries);
    for (uint32_t i = 0; i < count; i++) {
        int64_t time_us = time_at(self, &rows->batch, contenders[i]);
        if (entries[i]->length > 0 && stored_number(entries[i]) <= time_us) continue;
        store(self->waiting, entries[i], time_us, row_at(self, rows, contenders[i]));
        keyed_set_timer(keyed, time_us, keys[i]);
    }
}

static bool deduplicate_push(Keyed *keyed, const KeyedRows *rows, Error *err) {
    Deduplicate *self = (Deduplicate *)keyed;
    StateEntry **entries = ARENA_ARRAY(keyed->arena, StateEntry *, rows->batch.row_count);
    state_table_load(self->kept, rows->keys, rows->batch.row_count, entries);

    RankOutput output = {keyed, .has_origins = true};
    if (self->ranking->prefers_later) {
        keep_last(self, rows, entries, &output);
    } else if (self->ranking->order.count == 0) {
        keep_first_to_come(self, rows, entries, &output);
    } else {
        hold_earliest(self, rows, entries);
    }
    return rank_output_flush(&output, err);
}

static bool deduplicate_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    Deduplicate *self = (Deduplicate *)keyed;
    Bytes *keys = timer_keys(timers, count, keyed->arena);
    StateEntry **entries = ARENA_ARRAY(keyed->arena, StateEntry *, count);
    state_table_load(self->waiting, keys, count, entries);

    RankOutput output = {keyed};
    for (size_t i = 0; i < count; i++) {
        // The timer of a row that an earlier one has replaced finds nothing, or a later round's
        // row.
        if (entries[i]->length == 0 || stored_number(entries[i]) > timers[i].time_us) continue;
        Bytes row = stored_row(entries[i]);
        rank_output_add(&output, ROW_INSERT, arena_copy(keyed->arena, row.data, row.length), 1);
        int64_t time_us = stored_number(entries[i]);
        state_entry_remove(self->waiting, entries[i]);
        store(self->kept, state_table_replace(self->kept, keys[i]), time_us, (Bytes){"", 0});
    }
    return rank_output_flush(&output, err);
}

const KeyedType deduplicate_type = {sizeof(Deduplicate), deduplicate_open, deduplicate_push,
                                    deduplicate_fire};

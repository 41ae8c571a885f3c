// top.c: Top-N, which gives each change of a key's leading rows, and window Top-N, which gives them
// once. Over appends the other rows are dropped. Over retractions they wait on a shelf.
//
// The leading rows are a TopList. If they are many and need no ranks, they are instead a reversed
// shelf, and the key's entry is a PagedHead.
#include "operator/keyed/rank/top_list.h"
#include "operator/keyed/rows_by_key.h"
#include "sql/time_window.h"

typedef struct Top {
    Keyed keyed;
    const PlanRanking *ranking;
    bool retracts;
    StateTable *heads;
    ShelfTables rest, leading;
} Top;

typedef struct PagedHead {
    uint64_t next_turn;
    int64_t count; // Of the rows that were given and not taken back.
} PagedHead;

// The rows of one key in one call.
typedef struct KeyRows {
    const Batch *batch;
    Ranked *ranked; // For each row of the batch.
    const uint32_t *rows, *end;
    Bytes key;
    StateEntry *entry;
} KeyRows;

static void top_open(Keyed *keyed) {
    Top *self = (Top *)keyed;
    self->ranking = keyed->plan->details;
    self->retracts = keyed->plan->inputs[0].mode != CHANGES_APPEND;
    self->heads = keyed_table(keyed, 0, keyed->plan->inputs[0].ttl_ms);
    if (self->retracts) self->rest = shelf_tables(keyed, 1, false);
    if (self->ranking->is_paged) self->leading = shelf_tables(keyed, 3, true);
}

typedef struct Paged {
    Top *top;
    PagedHead head;
    Shelf leading, rest;
    RankOutput *output;
} Paged;

static void paged_enter(Paged *paged, const Ranked *ranked) {
    shelf_add(&paged->leading, ranked);
    rank_output_add(paged->output, ROW_INSERT, ranked->row.data, 0);
    paged->head.count++;
}

static void paged_leave(Paged *paged, const Ranked *ranked) {
    shelf_remove(&paged->leading, ranked);
    rank_output_add(paged->output, ROW_DELETE, ranked->row.data, 0);
    paged->head.count--;
}

static void paged_add(Paged *paged, Ranked *ranked) {
    ranked_set_turn(&paged->top->keyed, ranked, paged->head.next_turn++);
    if (paged->head.count < paged->top->ranking->last) {
        paged_enter(paged, ranked);
        return;
    }
    const Ranked *loser = shelf_first(&paged->leading);
    if (!loser) { // They have all expired.
        paged->head.count = 0;
        paged_enter(paged, ranked);
        return;
    }
    if (bytes_compare(loser->order, ranked->order) < 0) {
        loser = ranked;
    } else {
        paged_leave(paged, loser);
        paged_enter(paged, ranked);
    }
    if (paged->top->retracts) shelf_add(&paged->rest, loser);
}

static void paged_remove(Paged *paged, const Ranked *like) {
    const Ranked *found = shelf_find(&paged->leading, like);
    const Ranked *behind = found ? shelf_first(&paged->rest) : shelf_find(&paged->rest, like);
    if (behind) shelf_remove(&paged->rest, behind);
    if (found) paged_leave(paged, found);
    if (found && behind) paged_enter(paged, behind);
}

static void apply_paged(Top *self, const KeyRows *key, RankOutput *output) {
    Arena *arena = self->keyed.arena;
    Paged paged = {self, .leading = {&self->leading, key->key, arena},
                   .rest = {&self->rest, key->key, arena}, .output = output};
    if (key->entry->length > 0) paged.head = *(const PagedHead *)key->entry->value;
    for (const uint32_t *row = key->rows; row < key->end; row++) {
        if (row_kind_removes(batch_kind(key->batch, *row))) {
            paged_remove(&paged, &key->ranked[*row]);
        } else {
            paged_add(&paged, &key->ranked[*row]);
        }
    }
    size_t length = paged.head.count > 0 ? sizeof paged.head : 0;
    state_entry_set(self->heads, key->entry, (Bytes){(const char *)&paged.head, length});
}

// An entry's new value, which waits until the rows that lie in the old one have been given.
typedef struct Rewrite {
    StateEntry *entry;
    Bytes value;
} Rewrite;

typedef LIST(Rewrite) Rewrites;

static bool apply_listed(Top *self, const KeyRows *key, RankOutput *output, Rewrites *rewrites,
                         Error *err) {
    Keyed *keyed = &self->keyed;
    Shelf rest = {&self->rest, key->key, keyed->arena};
    TopList list = top_list_read(keyed, key->entry, self->retracts ? &rest : NULL);
    if (list.last < 0) {
        const Vector *bounds = &key->batch->columns[self->ranking->bound_column];
        list.last =
            vector_is_null(bounds, *key->rows) ? 0 : MAX(vector_integer(bounds, *key->rows), 0);
        list.has_changed = true;
    }
    for (const uint32_t *row = key->rows; row < key->end; row++) {
        if (row_kind_removes(batch_kind(key->batch, *row))) {
            top_list_remove(&list, &key->ranked[*row]);
        } else {
            top_list_add(&list, &key->ranked[*row]);
        }
    }
    if (!list.has_changed) return true;

    top_list_settle(&list);
    if (!self->ranking->window) top_list_give_changes(&list, output);
    Rewrite rewrite = {key->entry};
    if (!top_list_encode(&list, &rewrite.value, err)) return false;
    ARENA_PUSH(keyed->arena, rewrites, rewrite);
    return true;
}

// Sets the timer of a new window. Reports the rows of one that has closed, and returns false.
static bool enter_window(Top *self, const KeyRows *key) {
    Keyed *keyed = &self->keyed;
    const Vector *ends = &key->batch->columns[self->ranking->window_end];
    int64_t closes_at =
        time_window_closes_at(self->ranking->window, vector_integer(ends, *key->rows));
    if (closes_at <= keyed->watermark_us) {
        for (const uint32_t *row = key->rows; row < key->end; row++)
            keyed_report_late(keyed, key->batch, *row);
        return false;
    }
    if (key->entry->length == 0) keyed_set_timer(keyed, closes_at, key->key);
    return true;
}

static bool top_push(Keyed *keyed, const KeyedRows *rows, Error *err) {
    Top *self = (Top *)keyed;
    const Batch *batch = &rows->batch;
    StateGroups groups =
        state_table_load_groups(self->heads, rows->keys, batch->row_count, keyed->arena);
    RowsByKey sorted = rows_by_key(&groups, batch->row_count, keyed->arena);
    Ranked *ranked = ranked_rows(keyed, rows);

    RankOutput output = {keyed, .has_origins = true};
    Rewrites rewrites = {0};
    for (uint32_t i = 0; i < groups.count; i++) {
        KeyRows key = {batch,
                       ranked,
                       sorted.rows + sorted.starts[i],
                       sorted.rows + sorted.starts[i + 1],
                       rows->keys[groups.first_rows[i]],
                       groups.entries[i]};
        output.origin = batch_origin(batch, groups.first_rows[i]);
        if (self->ranking->window && !enter_window(self, &key)) continue;
        if (self->ranking->is_paged) {
            apply_paged(self, &key, &output);
        } else if (!apply_listed(self, &key, &output, &rewrites, err)) {
            return false;
        }
    }
    if (!rank_output_flush(&output, err)) return false;
    for (size_t i = 0; i < rewrites.count; i++)
        state_entry_set(self->heads, rewrites.items[i].entry, rewrites.items[i].value);
    return true;
}

static bool window_top_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    Top *self = (Top *)keyed;
    StateEntry **entries = ARENA_ARRAY(keyed->arena, StateEntry *, count);
    state_table_load(self->heads, timer_keys(timers, count, keyed->arena), count, entries);
    RankOutput output = {keyed};
    for (size_t i = 0; i < count; i++) {
        TopList list = top_list_read(keyed, entries[i], NULL);
        top_list_give_all(&list, &output);
    }
    if (!rank_output_flush(&output, err)) return false;
    for (size_t i = 0; i < count; i++)
        state_entry_remove(self->heads, entries[i]);
    return true;
}

const KeyedType top_type = {sizeof(Top), top_open, top_push};
const KeyedType window_top_type = {sizeof(Top), top_open, top_push, window_top_fire};

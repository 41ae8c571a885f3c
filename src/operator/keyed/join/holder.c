#include "operator/keyed/join/holder.h"

#include "base/hash.h"
#include "expr/key_code.h"

// Each row that is added under a TTL clears the expired among this many of its neighbours, since
// pages that keep changing never expire whole.
enum { SWEPT_ROWS = 4 };

enum { RUN_ROWS_MAX = 512, RUN_BYTES = 64 << 10 };

// A scan that is longer, or that passes over expired rows, may go through more pages than fit in
// memory. So it stops loading them.
enum { LOADED_RUN_BYTES = 8 << 10 };

void holder_init(Holder *holder, Keyed *keyed, int side, HolderOptions options) {
    *holder = (Holder){
        .keyed = keyed,
        .format = &keyed->formats[side != options.holds_partners],
        .options = options,
        .lead_bytes = options.place_bytes + (options.ttl_ms ? sizeof(uint64_t) : 0),
        .tally_bytes = options.has_tallies ? sizeof(uint32_t) : 0,
        .list = {keyed_table(keyed, 2 * side, options.ttl_ms),
                 keyed_table(keyed, 2 * side + 1, options.ttl_ms)},
        .page.budget = keyed->budget,
        .from.budget = keyed->budget,
        .item.budget = keyed->budget,
        .leaf.budget = keyed->budget,
    };
}

void holder_deinit(Holder *holder) {
    free(holder->run.items);
    free(holder->expired.items);
    buffer_deinit(&holder->page);
    buffer_deinit(&holder->from);
    buffer_deinit(&holder->item);
    buffer_deinit(&holder->leaf);
}

StateEntry **holder_load(const Holder *holder, const Bytes *keys, size_t count) {
    StateEntry **entries = arena_allocate(holder->keyed->arena, count * sizeof *entries);
    if (count > 0) state_table_load(holder->list.heads, keys, count, entries);
    return entries;
}

Place *places_by_hash(const Vector *columns, size_t count, uint32_t row_count, Arena *arena) {
    Place *places = arena_allocate(arena, row_count * sizeof *places);
    const Bytes *codes = keys_encode(columns, count, row_count, arena);
    for (uint32_t row = 0; row < row_count; row++)
        places[row] = (Place)hash_bytes(codes[row], 0) << 64 | hash_bytes(codes[row], 1);
    return places;
}

static char *put_number(char *out, uint64_t number) {
    number = __builtin_bswap64(number);
    memcpy(out, &number, sizeof number);
    return out + sizeof number;
}

static uint64_t load_number(const char *in) {
    uint64_t number;
    memcpy(&number, in, sizeof number);
    return __builtin_bswap64(number);
}

static char *put_place(const Holder *holder, char *out, Place place) {
    if (holder->options.place_bytes > 8) out = put_number(out, (uint64_t)(place >> 64));
    return holder->options.place_bytes ? put_number(out, (uint64_t)place) : out;
}

static Place load_place(const Holder *holder, const char *item) {
    Place first = load_number(item);
    return holder->options.place_bytes > 8 ? first << 64 | load_number(item + 8) : first;
}

Place holder_place(const Holder *holder, const HeldRow *held) {
    return load_place(holder, held->row - holder->lead_bytes);
}

static Bytes item_of(const Holder *holder, const char *row) {
    return (Bytes){row - holder->lead_bytes,
                   holder->lead_bytes + row_bytes(holder->format, row) + holder->tally_bytes};
}

static uint32_t stored_tally(const Holder *holder, const char *row) {
    return holder->tally_bytes ? load_u32(row + row_bytes(holder->format, row)) : 0;
}

static bool has_expired(const Holder *holder, const char *row) {
    return holder->options.ttl_ms &&
           state_table_has_expired(holder->list.heads, (int64_t)load_number(row - 8));
}

static bool has_changed(const Holder *holder, const HeldRow *held) {
    return held->is_dropped || held->tally != stored_tally(holder, held->row);
}

static void append_changed(Holder *holder, const HeldRow *held) {
    Bytes item = item_of(holder, held->row);
    buffer_append(&holder->item, item.data, item.length - holder->tally_bytes);
    buffer_append(&holder->item, &held->tally, holder->tally_bytes);
}

static void store_list_run(Holder *holder) {
    bool changes = holder->expired.count > 0;
    for (size_t i = 0; i < holder->run.count && !changes; i++)
        changes = has_changed(holder, &holder->run.items[i]);
    if (!changes) return;

    holder->item.length = 0;
    for (size_t i = 0; i < holder->run.count; i++)
        if (!holder->run.items[i].is_dropped) append_changed(holder, &holder->run.items[i]);
    state_list_rewrite(&holder->reader, buffer_bytes(&holder->item));
}

static void store_in_set(Holder *holder, const HeldRows *rows) {
    for (const HeldRow *held = rows->items; held != rows->items + rows->count; held++) {
        if (!has_changed(holder, held)) continue;
        for (uint64_t copy = 0; copy < held->copies; copy++)
            ordered_remove(&holder->set, item_of(holder, held->row));
        if (held->is_dropped) continue;
        holder->item.length = 0;
        append_changed(holder, held);
        ordered_add(&holder->set, buffer_bytes(&holder->item), held->copies);
    }
}

static void store_run(Holder *holder) {
    if (holder->options.place_bytes) {
        if (holder->expired.count > 0) store_in_set(holder, &holder->expired);
        if (holder->run.count > 0) store_in_set(holder, &holder->run);
    } else {
        store_list_run(holder);
    }
    holder->run.count = holder->expired.count = 0;
}

static inline void note_row(Holder *holder, const char *row, uint64_t copies) {
    bool is_gone = has_expired(holder, row);
    HeldRows *rows = is_gone ? &holder->expired : &holder->run;
    if (UNLIKELY(rows->count == rows->capacity))
        rows->items = list_grow(rows->items, rows->count, &rows->capacity, sizeof(HeldRow));
    rows->items[rows->count++] = (HeldRow){row, copies, stored_tally(holder, row), is_gone};
}

static void read_list_run(Holder *holder) {
    Bytes items = state_list_next(&holder->reader);
    for (size_t at = 0; at < items.length;) {
        const char *row = items.data + at + holder->lead_bytes;
        note_row(holder, row, 1);
        at += item_of(holder, row).length;
    }
    holder->has_more = !holder->reader.is_at_head;
}

// A change ends a cursor, so the items are copied, each after the number of its copies.
static void read_set_run(Holder *holder) {
    Buffer *page = &holder->page;
    OrderedCursor cursor;
    ordered_cursor_init(&cursor, &holder->set, buffer_bytes(&holder->from));
    page->length = 0;
    for (size_t count = 0; count < holder->run_max && page->length < RUN_BYTES; count++) {
        holder->has_more =
            ordered_cursor_next(&cursor) && load_place(holder, cursor.item.data) <= holder->until;
        if (!holder->has_more) break;
        buffer_append(page, &cursor.copies, sizeof cursor.copies);
        buffer_append(page, cursor.item.data, cursor.item.length);
    }
    ordered_cursor_deinit(&cursor);

    Bytes item = {0};
    for (size_t at = 0; at < page->length; at += sizeof(uint64_t) + item.length) {
        uint64_t copies;
        memcpy(&copies, page->data + at, sizeof copies);
        const char *row = page->data + at + sizeof copies + holder->lead_bytes;
        note_row(holder, row, copies);
        item = item_of(holder, row);
    }
    if (page->length > LOADED_RUN_BYTES || holder->expired.count > holder->run.count)
        holder->set.room = &holder->leaf;
    if (!holder->has_more) return;

    ASSERT(item.data);
    // Past the last row, whatever its tally becomes.
    holder->from.length = 0;
    buffer_append(&holder->from, item.data, item.length - holder->tally_bytes);
    buffer_append(&holder->from, "\xff\xff\xff\xff\xff", sizeof(uint32_t) + 1);
}

void holder_scan(Holder *holder, Place from, Place until) {
    holder->run.count = holder->expired.count = 0;
    holder->has_more = holder->list.head->length > 0;
    holder->reader = (ListReader){&holder->list, &holder->page};
    if (!holder->options.place_bytes || !holder->has_more) return;

    holder->until = until;
    holder->run_max = RUN_ROWS_MAX;
    holder->from.length = 0;
    put_place(holder, buffer_reserve(&holder->from, sizeof from), from);
    holder->from.length = holder->options.place_bytes;
}

bool holder_next(Holder *holder) {
    do {
        store_run(holder);
        if (!holder->has_more) return false;
        (holder->options.place_bytes ? read_set_run : read_list_run)(holder);
    } while (holder->run.count == 0);
    return true;
}

static HeldRow *find_first(Holder *holder, Place from, Place until) {
    holder_scan(holder, from, until);
    holder->run_max = 1;
    return holder_next(holder) ? holder->run.items : NULL;
}

const HeldRow *holder_first(Holder *holder, Place from) {
    return find_first(holder, from, PLACE_LAST);
}

bool holder_has_rows(Holder *holder) {
    if (!holder->options.ttl_ms) return holder->list.head->length > 0;
    return holder_first(holder, 0) != NULL;
}

bool holder_take(Holder *holder, Place place, uint32_t *tally) {
    HeldRow *held = find_first(holder, place, place);
    if (!held) return false;
    *tally = held->tally;
    held->copies = 1;
    held->is_dropped = true;
    store_run(holder);
    return true;
}

void holder_clear(Holder *holder) {
    if (holder->options.place_bytes) {
        ordered_clear(&holder->set);
    } else {
        state_list_clear(&holder->list);
    }
}

static void sweep_after(Holder *holder, Place place) {
    holder_scan(holder, place, PLACE_LAST);
    holder->run_max = SWEPT_ROWS;
    if (holder->has_more) read_set_run(holder);
    store_run(holder);
}

void holder_add(Holder *holder, Place place, const char *row, uint32_t tally) {
    bool is_placed = holder->options.place_bytes > 0;
    if (is_placed && holder->options.ttl_ms) sweep_after(holder, place);

    size_t length = row_bytes(holder->format, row);
    size_t bytes = holder->lead_bytes + length + holder->tally_bytes;
    holder->item.length = 0;
    char *item =
        is_placed ? buffer_reserve(&holder->item, bytes) : state_list_append(&holder->list, bytes);
    char *out = put_place(holder, item, place);
    if (holder->options.ttl_ms) out = put_number(out, (uint64_t)holder->keyed->now_ms);
    memcpy(out, row, length);
    if (holder->tally_bytes) memcpy(out + length, &tally, sizeof tally);
    if (is_placed) ordered_add(&holder->set, (Bytes){item, bytes}, 1);
}

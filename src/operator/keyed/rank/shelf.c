// An item of `rows` is a row's order, inverted if the shelf is reversed; its identity; the row; and
// the lengths of the first two, in 4 bytes each. A row that has an identity is also in `index`, as
// its sort keys, its identity and its turn.
#include "operator/keyed/rank/shelf.h"

ShelfTables shelf_tables(Keyed *keyed, int first_number, bool is_reversed) {
    int64_t ttl_ms = keyed->plan->inputs[0].ttl_ms;
    return (ShelfTables){keyed_table(keyed, first_number, ttl_ms),
                         keyed_table(keyed, first_number + 1, ttl_ms), is_reversed};
}

static Ordered *opened(const Shelf *shelf, Ordered *set, StateTable *table) {
    if (set->root) return set;
    *set = (Ordered){table, shelf->key, .arena = shelf->arena};
    state_table_load(table, &shelf->key, 1, &set->root);
    return set;
}

static Ordered *rows_of(Shelf *shelf) {
    return opened(shelf, &shelf->rows, shelf->tables->rows);
}

static Ordered *index_of(Shelf *shelf) {
    return opened(shelf, &shelf->index, shelf->tables->index);
}

static void orient(const Shelf *shelf, char *order, size_t length) {
    for (size_t i = 0; shelf->tables->is_reversed && i < length; i++)
        order[i] = (char)~order[i];
}

static Bytes concatenate(Arena *arena, const Bytes *parts, size_t count) {
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    char *joined = arena_allocate(arena, length), *next = joined;
    for (size_t i = 0; i < count; i++)
        next = mempcpy(next, parts[i].data, parts[i].length);
    return (Bytes){joined, length};
}

static Bytes row_item(const Shelf *shelf, const Ranked *ranked) {
    uint32_t lengths[] = {(uint32_t)ranked->order.length, (uint32_t)ranked->identity.length};
    Bytes parts[] = {
        ranked->order, ranked->identity, ranked->row, {(const char *)lengths, sizeof lengths}};
    Bytes item = concatenate(shelf->arena, parts, COUNT_OF(parts));
    orient(shelf, (char *)item.data, ranked->order.length);
    return item;
}

static Bytes turn_in(Bytes bytes) {
    return (Bytes){bytes.data + bytes.length - TURN_BYTES, TURN_BYTES};
}

static Bytes index_item(const Shelf *shelf, const Ranked *ranked) {
    Bytes parts[] = {ranked_sort_keys(ranked), ranked->identity, turn_in(ranked->order)};
    return concatenate(shelf->arena, parts, COUNT_OF(parts));
}

void shelf_add(Shelf *shelf, const Ranked *ranked) {
    ordered_add(rows_of(shelf), row_item(shelf, ranked), 1);
    if (ranked->identity.length > 0) ordered_add(index_of(shelf), index_item(shelf, ranked), 1);
}

void shelf_remove(Shelf *shelf, const Ranked *ranked) {
    ordered_remove(rows_of(shelf), row_item(shelf, ranked));
    if (ranked->identity.length > 0) ordered_remove(index_of(shelf), index_item(shelf, ranked));
}

// A copy of the first item that starts so, or one of no bytes.
static Bytes first_with(Ordered *set, Bytes prefix) {
    OrderedCursor cursor;
    ordered_cursor_init(&cursor, set, prefix);
    Bytes item = {0};
    if (ordered_cursor_next(&cursor) && cursor.item.length >= prefix.length &&
        memcmp(cursor.item.data, prefix.data, prefix.length) == 0)
        item = concatenate(set->arena, &cursor.item, 1);
    ordered_cursor_deinit(&cursor);
    return item;
}

// The first row whose order starts with these parts.
static Ranked *find_row(Shelf *shelf, const Bytes *parts, size_t count) {
    Bytes prefix = concatenate(shelf->arena, parts, count);
    orient(shelf, (char *)prefix.data, prefix.length);
    Bytes item = first_with(rows_of(shelf), prefix);
    if (item.length == 0) return NULL;

    const char *lengths = item.data + item.length - 2 * sizeof(uint32_t);
    Ranked *ranked = ARENA_NEW(shelf->arena, Ranked);
    ranked->order = (Bytes){item.data, load_u32(lengths)};
    ranked->identity =
        (Bytes){item.data + ranked->order.length, load_u32(lengths + sizeof(uint32_t))};
    const char *row = ranked->identity.data + ranked->identity.length;
    ranked->row = (Bytes){row, (size_t)(lengths - row)};
    orient(shelf, (char *)item.data, ranked->order.length);
    return ranked;
}

Ranked *shelf_first(Shelf *shelf) {
    return find_row(shelf, NULL, 0);
}

Ranked *shelf_find(Shelf *shelf, const Ranked *like) {
    Bytes sort_keys = ranked_sort_keys(like);
    if (like->identity.length == 0) return find_row(shelf, &sort_keys, 1);

    Bytes wanted = concatenate(shelf->arena, (Bytes[]){sort_keys, like->identity}, 2);
    Bytes indexed = first_with(index_of(shelf), wanted);
    if (indexed.length == 0) return NULL;
    Ranked *found = find_row(shelf, (Bytes[]){sort_keys, turn_in(indexed)}, 2);
    if (!found) ordered_remove(index_of(shelf), indexed); // The row's page has expired.
    return found;
}

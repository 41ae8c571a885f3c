// held_values.c: the values that a call keeps in an ordered set for each group. A place is a row's
// number in its shard, in 8 bytes that sort. The items are:
//
//   HOLDS_BY_VALUE  The sort key, with the best first; for floating point a byte that tells the
//                   zeros apart; the value's code; and unless the type has a fixed width, the
//                   length of that code in 4 bytes.
//   HOLDS_IN_ORDER  Two for each row: BY_PLACE, the place and the code; and BY_CODE, the code and
//                   the place. For LAST_VALUE the first has its place inverted.
//   HOLDS_DISTINCT  The codes of the arguments. If the call follows order, BY_CODE comes before
//                   them and the place after.
//
// As in Flink, a retraction takes away the earliest of the rows with its value.
#include "expr/aggregates/table.h"
#include "expr/key_code.h"
#include "operator/keyed/stored_call.h"

#include <endian.h>

enum { BY_PLACE, BY_CODE };
enum { PLACE_BYTES = sizeof(uint64_t), FOLD_ROWS = 256 };

static bool follows_order(const StoredCall *call) {
    return call->accumulator->flags & STATE_FOLLOWS_ORDER;
}

static uint64_t place_flip(const StoredCall *call) {
    bool wants_last = call->accumulator == &pick_accumulator &&
                      call->call->aggregate->function->variant & PICK_LAST;
    return wants_last ? UINT64_MAX : 0;
}

static uint64_t load_place(const char *bytes) {
    uint64_t place;
    memcpy(&place, bytes, sizeof place);
    return be64toh(place);
}

static Bytes *encode_values(const Vector *values, Arena *arena) {
    Bytes *codes = arena_allocate(arena, values->count * sizeof(Bytes));
    Buffer all = {0};
    for (uint32_t row = 0; row < values->count; row++) {
        size_t start = all.length;
        value_encode(&all, values, row);
        codes[row].length = all.length - start;
    }
    const char *next = arena_copy(arena, buffer_bytes(&all).data, all.length);
    for (uint32_t row = 0; row < values->count; next += codes[row++].length)
        codes[row].data = next;
    buffer_deinit(&all);
    return codes;
}

static void put_sort_keys_before(Bytes *codes, const Vector *values, bool descending,
                                 Arena *arena) {
    size_t trailer = layout_width(type_layout(values->type)) ? 0 : sizeof(uint32_t), bytes = 0;
    size_t *lengths = ARENA_ARRAY(arena, size_t, values->count);
    char **cursors = arena_allocate(arena, values->count * sizeof(char *));
    bool is_real = values->type->kind == TYPE_FLOAT || values->type->kind == TYPE_DOUBLE;
    sort_key_measure(values, lengths);
    for (uint32_t row = 0; row < values->count; row++)
        bytes += lengths[row] + is_real + codes[row].length + trailer;

    char *next = arena_allocate(arena, bytes);
    for (uint32_t row = 0; row < values->count; row++) {
        cursors[row] = next;
        next += lengths[row];
        if (is_real)
            *next++ =
                (char)((codes[row].data[codes[row].length - 1] & 0x80) ? descending : !descending);
        next = mempcpy(next, codes[row].data, codes[row].length);
        if (trailer) next = mempcpy(next, &(uint32_t){(uint32_t)codes[row].length}, trailer);
        codes[row] = (Bytes){cursors[row], (size_t)(next - cursors[row])};
    }
    sort_key_write(values, (SortKey){.descending = descending}, cursors);
}

static const Bytes *encode_items(const StoredCall *call, const Batch *batch, Arena *arena) {
    if (call_drops_repeats(call->call)) return call_encode_arguments(call->call, batch, arena);
    const Vector *values = call_argument(call->call, batch->columns);
    Bytes *codes = encode_values(values, arena);
    if (call->holding == HOLDS_BY_VALUE)
        put_sort_keys_before(codes, values,
                             call->call->aggregate->function->variant & EXTREME_GREATEST, arena);
    return codes;
}

HeldValues held_values_load(Accumulators *accumulators, const StoredCall *call,
                            const StoredGroup *groups, uint32_t count, const Batch *batch) {
    Arena *arena = accumulators->keyed->arena;
    Bytes *keys = arena_allocate(arena, count * sizeof(Bytes));
    for (uint32_t i = 0; i < count; i++) {
        char *key = arena_allocate(arena, groups[i].key.length + sizeof call->number);
        keys[i] = (Bytes){key, (size_t)(value_key_start(key, groups[i].key, call) - key)};
    }
    StateEntry **roots = arena_allocate(arena, count * sizeof(StateEntry *));
    state_table_load(accumulators->options.values, keys, count, roots);

    Ordered *sets = arena_allocate(arena, count * sizeof(Ordered));
    for (uint32_t i = 0; i < count; i++)
        sets[i] = (Ordered){accumulators->options.values, keys[i], roots[i], arena};
    return (HeldValues){accumulators, call, sets, batch ? encode_items(call, batch, arena) : NULL};
}

static Bytes placed_item(HeldValues *held, char order, Bytes code, uint64_t place) {
    size_t length = 1 + code.length + PLACE_BYTES;
    char *item = arena_allocate(held->accumulators->keyed->arena, length);
    place = htobe64(order == BY_PLACE ? place ^ place_flip(held->call) : place);
    item[0] = order;
    memcpy(item + 1 + (order == BY_PLACE ? PLACE_BYTES : 0), code.data, code.length);
    memcpy(item + 1 + (order == BY_PLACE ? 0 : code.length), &place, PLACE_BYTES);
    return (Bytes){item, length};
}

static bool find_earliest(HeldValues *held, Ordered *set, Bytes code, uint64_t *place) {
    Bytes least = placed_item(held, BY_CODE, code, 0);
    OrderedCursor cursor;
    ordered_cursor_init(&cursor, set, least);
    bool found = ordered_cursor_next(&cursor) && cursor.item.length == least.length &&
                 memcmp(cursor.item.data, least.data, least.length - PLACE_BYTES) == 0;
    if (found) *place = load_place(cursor.item.data + least.length - PLACE_BYTES);
    ordered_cursor_deinit(&cursor);
    return found;
}

// Where rows leave in order, a value can never again be the best once a better one has come after
// it. So few are held, and one that leaves is either the best or already gone.
static bool holds_few(const HeldValues *held) {
    return held->call->holding == HOLDS_BY_VALUE && held->accumulators->options.leaves_in_order;
}

static void drop_worse(Ordered *set, Bytes item) {
    for (bool found = true; found;) {
        OrderedCursor cursor;
        ordered_cursor_init(&cursor, set, item);
        found = ordered_cursor_next(&cursor) &&
                (!bytes_equal(cursor.item, item) || ordered_cursor_next(&cursor));
        Bytes worse = cursor.item;
        if (found) worse.data = arena_copy(set->arena, worse.data, worse.length);
        ordered_cursor_deinit(&cursor);
        while (found && ordered_remove(set, worse) > 1) {
        }
    }
}

static bool is_best(Ordered *set, Bytes item) {
    OrderedCursor cursor;
    ordered_cursor_init(&cursor, set, (Bytes){0});
    bool is_first = ordered_cursor_next(&cursor) && bytes_equal(cursor.item, item);
    ordered_cursor_deinit(&cursor);
    return is_first;
}

uint64_t held_values_add(HeldValues *held, uint32_t group, uint32_t row, uint64_t place) {
    Ordered *set = &held->sets[group];
    Bytes item = held->items[row];
    if (holds_few(held)) drop_worse(set, item);
    if (!follows_order(held->call)) return ordered_add(set, item, 1);
    if (!held->accumulators->options.retracts && find_earliest(held, set, item, &place)) return 0;
    ordered_add(set, placed_item(held, BY_CODE, item, place), 1);
    if (held->call->holding == HOLDS_IN_ORDER)
        ordered_add(set, placed_item(held, BY_PLACE, item, place), 1);
    return 0;
}

uint64_t held_values_remove(HeldValues *held, uint32_t group, uint32_t row) {
    Ordered *set = &held->sets[group];
    Bytes item = held->items[row];
    if (holds_few(held) && !is_best(set, item)) return UINT64_MAX;
    if (!follows_order(held->call)) return ordered_remove(set, item);
    uint64_t place;
    if (!find_earliest(held, set, item, &place)) return 0;
    ordered_remove(set, placed_item(held, BY_CODE, item, place));
    if (held->call->holding == HOLDS_IN_ORDER)
        ordered_remove(set, placed_item(held, BY_PLACE, item, place));
    return 1;
}

// Values on their way into a state.
typedef struct Fold {
    HeldValues *held;
    void *state;
    Arena *blobs;
    uint32_t count;
    VectorBuilder values;
    uint32_t rows[FOLD_ROWS];
    RowPlace places[FOLD_ROWS];
} Fold;

static void fold_flush(Fold *fold) {
    if (fold->count == 0) return;
    Accumulators *accumulators = fold->held->accumulators;
    const StoredCall *call = fold->held->call;
    Vector values = builder_finish(&fold->values);
    Update update = {call->call->aggregate,
                     &values,
                     fold->rows,
                     fold->count,
                     .state = fold->state,
                     .places = accumulators->options.merges ? fold->places : NULL,
                     .arena = fold->blobs,
                     .scratch = &accumulators->scratch};
    call->accumulator->update(&update);
    arena_reset(&accumulators->scratch);
    fold->count = 0;
}

static void fold_value(Fold *fold, const char *code, uint64_t place) {
    if (fold->count == 0)
        builder_init(&fold->values, fold->held->call->call->aggregate->argument, 2,
                     &fold->held->accumulators->scratch);
    value_decode(&fold->values, code);
    fold->rows[fold->count] = fold->count;
    fold->places[fold->count] = (RowPlace){0, place};
    if (++fold->count == FOLD_ROWS) fold_flush(fold);
}

static void fold_best(Fold *fold, OrderedCursor *cursor) {
    if (!ordered_cursor_next(cursor)) return;
    size_t width = layout_width(type_layout(fold->held->call->call->aggregate->argument));
    const char *end = cursor->item.data + cursor->item.length - (width ? 0 : sizeof(uint32_t));
    fold_value(fold, end - (width ? 1 + width : load_u32(end)), 0);
}

static void fold_in_order(Fold *fold, OrderedCursor *cursor) {
    const StoredCall *call = fold->held->call;
    while (ordered_cursor_next(cursor) && cursor->item.data[0] == BY_PLACE) {
        const char *place = cursor->item.data + 1;
        fold_value(fold, place + PLACE_BYTES, load_place(place) ^ place_flip(call));
        if (!(call->accumulator->flags & STATE_COLLECTS)) return;
    }
}

// The heap has the cursor with the least item first.
static void sift_down(OrderedCursor **heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && bytes_compare(heap[child + 1]->item, heap[child]->item) < 0;
        if (bytes_compare(heap[at]->item, heap[child]->item) <= 0) return;
        OrderedCursor *lesser = heap[child];
        heap[child] = heap[at];
        heap[at] = lesser;
    }
}

static void fold_union(Fold *fold, OrderedCursor *cursors, size_t cursor_count) {
    const StoredCall *call = fold->held->call;
    OrderedCursor **heap = NEW_ARRAY(OrderedCursor *, cursor_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < cursor_count; i++)
        if (ordered_cursor_next(&cursors[i])) heap[count++] = &cursors[i];
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);

    Buffer last = {0};
    for (; count > 0; sift_down(heap, count, 0)) {
        Bytes code = heap[0]->item;
        if (follows_order(call)) code = (Bytes){code.data + 1, code.length - 1 - PLACE_BYTES};
        if (!bytes_equal(code, buffer_bytes(&last))) {
            last.length = 0;
            buffer_append(&last, code.data, code.length);
            fold_value(fold, code.data,
                       follows_order(call) ? load_place(code.data + code.length) : 0);
        }
        if (!ordered_cursor_next(heap[0])) heap[0] = heap[--count];
    }
    buffer_deinit(&last);
    free(heap);
}

void held_values_fold(HeldValues *held, uint32_t first, uint32_t end, void *state, Arena *blobs) {
    Fold fold;
    fold.held = held;
    fold.state = memset(state, 0, held->call->accumulator->state_bytes);
    fold.blobs = blobs;
    fold.count = 0;

    OrderedCursor only, *cursors = end - first > 1 ? NEW_ARRAY(OrderedCursor, end - first) : &only;
    for (uint32_t i = first; i < end; i++)
        ordered_cursor_init(&cursors[i - first], &held->sets[i], (Bytes){0});
    switch (held->call->holding) {
    case HOLDS_BY_VALUE: fold_best(&fold, cursors); break;
    case HOLDS_IN_ORDER: fold_in_order(&fold, cursors); break;
    default: fold_union(&fold, cursors, end - first);
    }
    fold_flush(&fold);
    for (uint32_t i = first; i < end; i++)
        ordered_cursor_deinit(&cursors[i - first]);
    if (cursors != &only) free(cursors);
}

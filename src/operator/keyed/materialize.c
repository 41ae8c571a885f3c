// materialize.c: turns retractions into upserts by a key that several live rows may share. A key
// shows the row that came last, and when that is taken back, the one before it.
//
// A key's distinct rows are a linked list, so that any of them goes in constant time.
// Stored: a Link and the packed row. The newest is in table 0 under the key, and the others are in
// table 1 under the key and their id.
#include "expr/key_code.h"
#include "operator/keyed/keyed.h"
#include "sql/stream/normalize.h"

#include <xxhash.h>

typedef XXH128_hash_t RowId; // XXH3 of the codes of the compared columns. Zero is no row.

typedef struct Link {
    RowId id; // In table 1, that of the next newer row, or zero if that is the newest.
    RowId older;
    uint64_t copies;
} Link;

typedef struct Materialize {
    Keyed keyed;
    StateTable *newest, *others;
} Materialize;

typedef struct KeyRows {
    Materialize *owner;
    Bytes key;
    StateEntry *newest;
    bool was_live; // Or may be in the table from before the state began, since it is retracted.
    RowId was_newest;
} KeyRows;

static const RowId NO_ROW;

static void materialize_open(Keyed *keyed) {
    Materialize *materialize = (Materialize *)keyed;
    materialize->newest = keyed_table(keyed, 0, keyed->plan->inputs[0].ttl_ms);
    materialize->others = keyed_table(keyed, 1, keyed->plan->inputs[0].ttl_ms);
}

static Link link_of(const StateEntry *entry) {
    return entry->length > 0 ? *(const Link *)entry->value : (Link){0};
}

static Link *change_link(StateTable *table, StateEntry *entry) {
    return (Link *)state_entry_change(table, entry, entry->length);
}

static Bytes row_of(const StateEntry *entry) {
    return (Bytes){entry->value + sizeof(Link), entry->length - sizeof(Link)};
}

static void store(StateTable *table, StateEntry *entry, Link link, Bytes row) {
    char *value = state_entry_change(table, entry, sizeof link + row.length);
    memcpy(value, &link, sizeof link);
    memcpy(value + sizeof link, row.data, row.length);
}

static StateEntry *load_other(const KeyRows *rows, RowId id) {
    Bytes key = {.length = rows->key.length + sizeof id};
    char *bytes = arena_allocate(rows->owner->keyed.arena, key.length);
    memcpy(bytes, rows->key.data, rows->key.length);
    memcpy(bytes + rows->key.length, &id, sizeof id);
    key.data = bytes;
    StateEntry *entry;
    state_table_load(rows->owner->others, &key, 1, &entry);
    return entry;
}

// NULL if there is none, or the TTL has taken it.
static StateEntry *find_other(const KeyRows *rows, RowId id) {
    StateEntry *entry = XXH128_isEqual(id, NO_ROW) ? NULL : load_other(rows, id);
    return entry && entry->length > 0 ? entry : NULL;
}

static void set_newer(const KeyRows *rows, RowId id, RowId newer) {
    StateEntry *entry = find_other(rows, id);
    if (entry) change_link(rows->owner->others, entry)->id = newer;
}

static void unlink_other(const KeyRows *rows, StateEntry *entry, RowId id) {
    Link link = link_of(entry);
    state_entry_remove(rows->owner->others, entry);
    set_newer(rows, link.older, link.id);
    bool is_second = XXH128_isEqual(link.id, NO_ROW);
    StateEntry *newer = is_second ? rows->newest : find_other(rows, link.id);
    if (newer && XXH128_isEqual(link_of(newer).older, id))
        change_link(is_second ? rows->owner->newest : rows->owner->others, newer)->older =
            link.older;
}

static StateEntry *find_behind_newest(const KeyRows *rows, RowId id) {
    return XXH128_isEqual(link_of(rows->newest).older, NO_ROW) ? NULL : find_other(rows, id);
}

static void add_row(const KeyRows *rows, RowId id, Bytes row) {
    Link top = link_of(rows->newest);
    Link link = {id, top.older, top.copies + 1};
    if (top.copies > 0 && !XXH128_isEqual(top.id, id)) {
        StateEntry *same = find_behind_newest(rows, id);
        link = (Link){id, top.id, same ? link_of(same).copies + 1 : 1};
        if (same) unlink_other(rows, same, id);
        top = link_of(rows->newest);
        set_newer(rows, top.older, top.id);
        store(rows->owner->others, load_other(rows, top.id), (Link){NO_ROW, top.older, top.copies},
              row_of(rows->newest));
    }
    store(rows->owner->newest, rows->newest, link, row);
}

static void remove_newest(const KeyRows *rows) {
    RowId id = link_of(rows->newest).older;
    StateEntry *second = find_other(rows, id);
    if (!second) {
        state_entry_remove(rows->owner->newest, rows->newest);
        return;
    }
    Link link = link_of(second);
    store(rows->owner->newest, rows->newest, (Link){id, link.older, link.copies}, row_of(second));
    state_entry_remove(rows->owner->others, second);
    set_newer(rows, link.older, NO_ROW);
}

static void remove_row(const KeyRows *rows, RowId id) {
    bool is_newest = XXH128_isEqual(link_of(rows->newest).id, id);
    StateEntry *entry = is_newest ? rows->newest : find_behind_newest(rows, id);
    if (!entry) return;
    if (link_of(entry).copies > 1) {
        change_link(is_newest ? rows->owner->newest : rows->owner->others, entry)->copies--;
    } else if (is_newest) {
        remove_newest(rows);
    } else {
        unlink_other(rows, entry, id);
    }
}

static Bytes *identities(Keyed *keyed, const Batch *batch) {
    ColumnList compared = ((const PlanMaterialize *)keyed->plan->details)->compared;
    if (compared.count == 0) return ARENA_ARRAY(keyed->arena, Bytes, batch->row_count);
    Vector *columns = ARENA_ARRAY(keyed->arena, Vector, compared.count);
    for (size_t i = 0; i < compared.count; i++)
        columns[i] = batch->columns[compared.items[i]];
    return keys_encode(columns, compared.count, batch->row_count, keyed->arena);
}

static bool materialize_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    Materialize *materialize = (Materialize *)keyed;
    const Batch *batch = &input->batch;
    StateGroups groups =
        state_table_load_groups(materialize->newest, input->keys, batch->row_count, keyed->arena);
    KeyRows *keys = arena_allocate(keyed->arena, groups.count * sizeof *keys);
    for (uint32_t i = 0; i < groups.count; i++)
        keys[i] = (KeyRows){materialize, input->keys[groups.first_rows[i]], groups.entries[i],
                            groups.entries[i]->length > 0, link_of(groups.entries[i]).id};

    // A row that is added is always given: it may differ in a column that is not compared.
    const Bytes *codes = identities(keyed, batch);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        KeyRows *rows = &keys[groups.of_rows[row]];
        RowId id = XXH3_128bits(codes[row].data, codes[row].length);
        const char *packed = input->packed[row];
        if (row_kind_removes(batch_kind(batch, row))) {
            rows->was_live |= rows->newest->length == 0;
            remove_row(rows, id);
            continue;
        }
        add_row(rows, id, (Bytes){packed, row_bytes(keyed->formats, packed)});
        if (XXH128_isEqual(id, rows->was_newest)) rows->was_newest = NO_ROW;
    }

    const char **given = arena_allocate(keyed->arena, groups.count * sizeof *given);
    uint8_t *kinds = arena_allocate(keyed->arena, groups.count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < groups.count; i++) {
        const StateEntry *newest = keys[i].newest;
        bool is_live = newest->length > 0;
        if (is_live ? XXH128_isEqual(link_of(newest).id, keys[i].was_newest) : !keys[i].was_live)
            continue;
        given[count] = is_live ? row_of(newest).data : input->packed[groups.first_rows[i]];
        kinds[count++] = !is_live ? ROW_DELETE : keys[i].was_live ? ROW_UPDATE_AFTER : ROW_INSERT;
    }
    return keyed_emit_packed(keyed, given, kinds, NULL, count, err);
}

const KeyedType materialize_type = {sizeof(Materialize), materialize_open, materialize_push};

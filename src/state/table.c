#include "state/key_order.h"
#include "state/shard.h"
#include "state/stored_value.h"

enum { EXPIRY_ROUNDS = 4, EXPIRY_PAUSE_MS_MIN = 100 }; // Rounds in the length of a TTL.
#define LOOSE_BYTES_MAX (4 * MIB)
#define VALUE_BYTES_MAX GIB // Far below what 32 bits count, to leave room for the rest of a turn.

static Entry *entry_of(StateEntry *seen) {
    return (Entry *)seen;
}

StateTable *shard_table(StateShard *shard, uint32_t id) {
    StateTable *_Atomic *link = &shard->tables;
    while (*link && (*link)->id < id)
        link = &(*link)->next;
    if (*link && (*link)->id == id) return *link;

    StateTable *table = NEW(StateTable);
    table->map.budget = table->loose.budget = &shard->memory;
    table->shard = shard;
    table->id = id;
    table->is_partial = shard->restored_database;
    table_restore_aging(table);
    table->next = *link;
    *link = table;
    return table;
}

static void mark_dirty(StateTable *table, Entry *entry) {
    if (!(entry->flags & ENTRY_UNSAVED)) table->unsaved_bytes += entry_content_bytes(entry);
    if ((entry->flags & (ENTRY_STORED | ENTRY_UNSTORED)) == ENTRY_STORED) ledger_note_dead(table);
    entry->flags |= ENTRY_DIRTY;
    table->has_changed = true;
}

StateTable *state_shard_table(StateShard *shard, uint32_t id, int64_t ttl_ms) {
    ASSERT(id != LEDGER_TABLE && ttl_ms >= 0);
    StateTable *table = shard_table(shard, id);
    if (ttl_ms > 0 && !table->map.has_stamps) table_start_aging(table);
    table->ttl_ms = ttl_ms;
    return table;
}

// The value still gets its room, since the caller learns of the failure only when the turn ends.
static void refuse_length(StateShard *shard) {
    if (!shard_is_sound(shard)) return;
    error_set(&shard->failure, ERR_UNSUPPORTED, "the state of one key has passed 1 GiB");
    error_hint(&shard->failure, "Look for an aggregate that gathers without end, such as LISTAGG, "
                                "and give it more keys, a window or a TTL.");
}

static ALWAYS_INLINE char *change(StateTable *table, EntryMap *map, Entry *entry, size_t length) {
    if (UNLIKELY((entry->flags & ENTRY_DIRTY) != ENTRY_DIRTY)) {
        if (length == 0 && entry->seen.length == 0) return entry->seen.value;
        mark_dirty(table, entry);
    }
    if (entry->flags & ENTRY_STAMPED) *entry_stamp_ms(entry) = table->shard->now_ms;
    if (length != entry->seen.length) {
        if (UNLIKELY(length > VALUE_BYTES_MAX)) refuse_length(table->shard);
        table->unsaved_bytes -= entry_content_bytes(entry);
        entry_map_resize(map, entry, length);
        table->unsaved_bytes += entry_content_bytes(entry);
    }
    return entry->seen.value;
}

char *state_entry_change(StateTable *table, StateEntry *entry, size_t length) {
    return change(table, &table->map, entry_of(entry), length);
}

static ALWAYS_INLINE void expire(StateTable *table, Entry *entry) {
    if ((entry->flags & ENTRY_STAMPED) && entry->seen.length > 0 &&
        table_has_expired(table, *entry_stamp_ms(entry)))
        state_entry_remove(table, &entry->seen);
}

void table_expire(StateTable *table) {
    EntryWalk walk = entry_walk(&table->map);
    for (Entry *entry; (entry = entry_walk_next(&walk));)
        expire(table, entry);
    table->expiry_due_ms =
        table->shard->now_ms + MAX(table->ttl_ms / EXPIRY_ROUNDS, EXPIRY_PAUSE_MS_MIN);
}

static bool damaged(StateShard *shard) {
    return error_set(&shard->failure, ERR_INPUT, "a value in \"%s\" is damaged",
                     home_folder(shard->home));
}

// The value is empty if there is none, or it has expired.
static StoredValue parse_stored(StateTable *table, Bytes stored) {
    StoredValue value;
    if (!stored_value_parse(stored, &value))
        damaged(table->shard);
    else if (!stored_has_expired(table, &value))
        return value;
    return (StoredValue){0};
}

static void fill_from_disk(StateTable *table, Entry *entry, Bytes stored) {
    StoredValue value = parse_stored(table, stored);
    if (stored.length > 0) entry->flags |= ENTRY_STORED | ENTRY_SAVED;
    if (value.length == 0) return;
    entry_map_resize(&table->map, entry, value.length);
    if (!stored_value_expand(&value, entry->seen.value)) {
        entry_map_resize(&table->map, entry, 0);
        damaged(table->shard);
        return;
    }
    if (entry->flags & ENTRY_STAMPED) *entry_stamp_ms(entry) = stored_stamp_ms(table, &value);
}

static Bytes key_of_entry(const void *entries, uint32_t number) {
    return entry_key(entry_of(((StateEntry *const *)entries)[number]));
}

// Takes out of `order` the keys that RocksDB is sure to lack.
static size_t filter_missing(StateTable *table, StateEntry **entries, OrderedKey *order,
                             size_t count) {
    size_t kept = 0;
    for (size_t done = 0; done < count; done += ENTRY_BATCH_KEYS) {
        KeyMark marks[ENTRY_BATCH_KEYS];
        size_t some = MIN(count - done, ENTRY_BATCH_KEYS);
        for (size_t i = 0; i < some; i++)
            marks[i] = key_filter_mark(&table->shard->keys, table->id,
                                       key_of_entry(entries, order[done + i].number));
        for (size_t i = 0; i < some; i++)
            if (key_mark_is_set(marks[i])) order[kept++] = order[done + i];
    }
    return kept;
}

static bool may_be_stored(const StateTable *table, Bytes key) {
    return table->is_partial &&
           key_mark_is_set(key_filter_mark(&table->shard->keys, table->id, key));
}

// Fills in the entries whose numbers are in the shard's `order`.
static void read_missing(StateTable *table, StateEntry **entries) {
    OrderedKey *order = (OrderedKey *)table->shard->order.data;
    size_t count =
        filter_missing(table, entries, order, table->shard->order.length / sizeof *order);
    key_order_sort(order, count, (KeySource){key_of_entry, entries});
    for (size_t done = 0; done < count; done += DATABASE_READ_KEYS_MAX) {
        Bytes keys[DATABASE_READ_KEYS_MAX], values[DATABASE_READ_KEYS_MAX];
        size_t some = MIN(count - done, DATABASE_READ_KEYS_MAX);
        for (size_t i = 0; i < some; i++)
            keys[i] = key_of_entry(entries, order[done + i].number);
        if (!shard_disk_read(table, keys, some, values)) break;
        for (size_t i = 0; i < some; i++)
            fill_from_disk(table, entry_of(entries[order[done + i].number]), values[i]);
    }
}

// Moves a loose value to the key's new entry.
static void adopt(StateTable *table, Entry *entry, Entry *loose) {
    entry_map_resize(&table->map, entry, loose->seen.length);
    memcpy(entry->seen.value, loose->seen.value, loose->seen.length);
    entry->flags = loose->flags;
    if (entry->flags & ENTRY_STAMPED) *entry_stamp_ms(entry) = table->shard->now_ms;
    entry_map_resize(&table->loose, loose, 0);
    loose->flags &= ENTRY_STAMPED;
}

static ALWAYS_INLINE bool adopts(StateTable *table, Entry *entry) {
    if (LIKELY(table->loose.entry_count == 0)) return false;
    Entry *loose = entry_map_find(&table->loose, entry_key(entry));
    if (loose) adopt(table, entry, loose);
    return loose;
}

void state_table_load(StateTable *table, const Bytes *keys, size_t count, StateEntry **entries) {
    Buffer *missing = &table->shard->order;
    missing->length = 0;
    for (size_t done = 0; done < count; done += ENTRY_BATCH_KEYS) {
        Entry *taken[ENTRY_BATCH_KEYS];
        size_t some = MIN(count - done, ENTRY_BATCH_KEYS);
        uint64_t added = entry_map_take(&table->map, keys + done, some, taken);
        for (size_t i = 0; i < some; i++) {
            entries[done + i] = &taken[i]->seen;
            if (!(added >> i & 1)) {
                taken[i]->flags |= ENTRY_USED;
                expire(table, taken[i]);
            } else if (!adopts(table, taken[i]) && table->is_partial) {
                buffer_append(missing, &(OrderedKey){.number = (uint32_t)(done + i)},
                              sizeof(OrderedKey));
            }
        }
    }
    if (missing->length > 0) read_missing(table, entries);
}

StateGroups state_table_load_groups(StateTable *table, const Bytes *keys, uint32_t count,
                                    Arena *arena) {
    StateEntry **entries = arena_allocate(arena, count * sizeof(StateEntry *));
    uint32_t *first_rows = arena_allocate(arena, count * sizeof *first_rows);
    uint32_t *of_rows = arena_allocate(arena, count * sizeof *of_rows);
    state_table_load(table, keys, count, entries);

    // For a moment, an entry holds its group in place of its key's length.
    uint32_t groups = 0;
    for (uint32_t row = 0; row < count; row++) {
        Entry *entry = entry_of(entries[row]);
        if (!(entry->flags & ENTRY_GROUPED)) {
            entry->flags |= ENTRY_GROUPED;
            entry->seen.key_length = groups;
            first_rows[groups] = row;
            entries[groups++] = &entry->seen;
        }
        of_rows[row] = entry->seen.key_length;
    }
    for (uint32_t group = 0; group < groups; group++) {
        entry_of(entries[group])->flags &= (uint8_t)~ENTRY_GROUPED;
        entries[group]->key_length = (uint32_t)keys[first_rows[group]].length;
    }
    return (StateGroups){groups, entries, first_rows, of_rows};
}

// For a new entry whose key is not looked up.
static void assume_stored(StateTable *table, Entry *entry) {
    if (!may_be_stored(table, entry_key(entry))) return;
    entry->flags |= ENTRY_STORED | ENTRY_SAVED;
    mark_dirty(table, entry);
}

static StateEntry *take_empty(StateTable *table, Bytes key, bool may_have_value) {
    Entry *entry;
    if (entry_map_take(&table->map, &key, 1, &entry) && !adopts(table, entry) && may_have_value)
        assume_stored(table, entry);
    state_entry_remove(table, &entry->seen);
    return &entry->seen;
}

StateEntry *state_table_replace(StateTable *table, Bytes key) {
    return take_empty(table, key, true);
}

StateEntry *state_table_add(StateTable *table, Bytes key) {
    return take_empty(table, key, false);
}

void state_table_write(StateTable *table, Bytes key, Bytes value) {
    StateShard *shard = table->shard;
    shard->turn_write_bytes += sizeof(Entry) + key.length + value.length;
    if (shard->turn_write_bytes < LOOSE_BYTES_MAX || entry_map_find(&table->map, key)) {
        state_entry_set(table, state_table_replace(table, key), value);
        return;
    }
    Entry *entry;
    if (entry_map_take(&table->loose, &key, 1, &entry)) assume_stored(table, entry);
    char *room = change(table, &table->loose, entry, value.length);
    if (value.length > 0) memcpy(room, value.data, value.length);
    if (table->loose.log_bytes > LOOSE_BYTES_MAX && shard_is_short(shard))
        shard_write_out(table, &table->loose);
}

void table_end_turn(StateTable *table) {
    if (table->loose.entry_count == 0) return;
    EntryWalk walk = entry_walk(&table->loose);
    for (Entry *loose, *entry; (loose = entry_walk_next(&walk));)
        if (entry_map_take(&table->map, (Bytes[]){entry_key(loose)}, 1, &entry))
            adopt(table, entry, loose);
    entry_map_deinit(&table->loose);
}

void state_table_read(StateTable *table, Bytes key, Buffer *out) {
    Entry *entry = entry_map_find(&table->map, key);
    if (!entry) entry = entry_map_find(&table->loose, key);
    if (entry) {
        expire(table, entry);
        buffer_append(out, entry->seen.value, entry->seen.length);
        return;
    }
    Bytes stored;
    if (!may_be_stored(table, key) || !shard_disk_read(table, &key, 1, &stored)) return;
    StoredValue value = parse_stored(table, stored);
    if (value.length == 0) return;
    if (stored_value_expand(&value, buffer_reserve(out, value.length)))
        out->length += value.length;
    else
        damaged(table->shard);
}

bool table_replay(StateTable *table, const JournalRecord *records, size_t count) {
    ASSERT(count > 0 && count <= ENTRY_BATCH_KEYS);
    Bytes keys[ENTRY_BATCH_KEYS];
    StoredValue values[ENTRY_BATCH_KEYS];
    for (size_t i = 0; i < count; i++) {
        keys[i] = records[i].key;
        if (!stored_value_parse(records[i].stored, &values[i])) return damaged(table->shard);
    }
    Entry *entries[ENTRY_BATCH_KEYS];
    uint64_t added = entry_map_take(&table->map, keys, count, entries);
    for (size_t i = 0; i < count; i++) {
        Entry *entry = entries[i];
        entry_map_resize(&table->map, entry, 0);
        entry_map_resize(&table->map, entry, values[i].length);
        if (!stored_value_expand(&values[i], entry->seen.value)) return damaged(table->shard);
        if (entry->flags & ENTRY_STAMPED)
            *entry_stamp_ms(entry) = stored_stamp_ms(table, &values[i]);
        entry->flags &= (uint8_t)~ENTRY_SAVED;
        entry->flags |= ENTRY_UNSTORED | (values[i].length > 0 ? ENTRY_SAVED : 0);
        if ((added >> i & 1) && table->is_partial) entry->flags |= ENTRY_STORED;
        table->shard->journaled_bytes += keys[i].length + values[i].length;
    }
    return true;
}

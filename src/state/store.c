#include "state/store.h"

#include "base/fault.h"
#include "base/log.h"
#include "state/cache.h"
#include "state/disk.h"
#include "state/key_order.h"

enum {
    CACHES_SHARE = 4,         // The part of the budget that all stores can count on together.
    SWEEP_ALWAYS_BYTES = 256, // A longer value is swept only when it runs out of room.
    PREFETCH_DISTANCE = 16,
};

struct StateStore {
    Home *home; // Entered for each use of the disk, so that it can move in between.
    StateSweeper sweeper;
    const atomic_bool *stop;
    Budget share;
    StateCache cache;
    StateDisk *disk;
    bool cache_has_all; // So a key that it lacks has no value.
    bool is_sound;      // No save has failed.
};

static atomic_size_t store_count;

static bool reopen(void *context, const char *folder, void **old, Error *err) {
    const StateStore *store = context;
    return !store->disk || state_disk_reopen(store->disk, folder, err);
}

StateStore *state_store_create(Disks *disks, const char *name, const char *folder_name,
                               StateSweeper sweeper, Budget *budget, const atomic_bool *stop,
                               Error *err) {
    StateStore *store = NEW(StateStore);
    *store = (StateStore){.sweeper = sweeper, .stop = stop, .share.parent = budget};
    store->cache.budget = &store->share;
    HomeRequest request = {HOME_INDEX, name, folder_name, {reopen, .context = store}};
    store->home = home_open(disks, &request, err);
    if (!store->home) {
        free(store);
        return NULL;
    }
    home_leave(store->home);
    store_count++;
    return store;
}

void state_store_destroy(StateStore *store) {
    if (!store) return;
    store_count--;
    home_settle(store->home);
    state_disk_close(store->disk);
    state_cache_deinit(&store->cache);
    home_close(store->home, true);
    free(store);
}

const char *state_store_root(const StateStore *store) {
    return home_root(store->home);
}

static bool open_disk(StateStore *store, Error *err) {
    store->disk = state_disk_open(store->home, &store->sweeper, store->share.parent, err);
    store->is_sound = store->disk;
    store->cache_has_all = store->disk && state_disk_is_empty(store->disk);
    return store->disk;
}

bool state_store_load(StateStore *store, NoteVisitor visit, void *context, Error *err) {
    home_enter(store->home);
    bool ok = open_disk(store, err) && state_disk_visit_notes(store->disk, visit, context, err);
    home_leave(store->home);
    return ok;
}

static bool clear_disk(StateStore *store, Error *err) {
    if (store->is_sound && state_disk_is_empty(store->disk) && home_is_intact(store->home))
        return true;
    state_disk_close(store->disk);
    store->disk = NULL;
    store->is_sound = false;
    return home_empty(store->home, err) && fault_point("state.emptied", err) &&
           open_disk(store, err);
}

bool state_store_clear(StateStore *store, Error *err) {
    state_cache_empty(&store->cache);
    if (state_store_is_full(store)) state_cache_deinit(&store->cache);
    home_enter(store->home);
    bool ok = clear_disk(store, err);
    home_leave(store->home);
    return ok;
}

// As budget_is_short(), but before the cache takes the memory.
bool state_store_is_full(StateStore *store) {
    const Budget *all = store->share.parent;
    store->share.limit_bytes = all->limit_bytes / CACHES_SHARE / store_count;
    size_t coming_bytes = state_cache_growth_bytes(&store->cache);
    bool is_short = budget_used(&store->share) + coming_bytes > store->share.limit_bytes &&
                    budget_used(all) + coming_bytes > all->limit_bytes / 2;
    return is_short || state_cache_is_at_limit(&store->cache);
}

static void sweep_entry(const StateStore *store, CacheEntry *entry) {
    entry->value_length = (uint32_t)store->sweeper.sweep(
        store->sweeper.context, cache_entry_value(entry), entry->value_length);
}

static void append_item(StateStore *store, Bytes key, uint32_t hash, Bytes item) {
    CacheEntry *entry = state_cache_reserve(&store->cache, key, hash, item.length);
    if (entry->value_length > 0) {
        size_t length = entry->value_length + item.length;
        if (length <= SWEEP_ALWAYS_BYTES || length > entry->value_capacity) {
            sweep_entry(store, entry);
            length = entry->value_length + item.length;
        }
        if (length > entry->value_capacity)
            entry = state_cache_reserve(&store->cache, key, hash, length);
    }
    copy_short(cache_entry_value(entry) + entry->value_length, item);
    entry->value_length += (uint32_t)item.length;
    entry->is_dirty = true;
    entry->is_whole |= store->cache_has_all;
}

void state_store_append(StateStore *store, const Bytes *keys, const Bytes *items, size_t count) {
    uint32_t hashes[PREFETCH_KEYS];
    for (size_t i = 0; i < count; i++) {
        if (i % PREFETCH_KEYS == 0)
            state_cache_prefetch(&store->cache, keys + i, MIN(count - i, PREFETCH_KEYS), hashes);
        append_item(store, keys[i], hashes[i % PREFETCH_KEYS], items[i]);
    }
}

static Bytes copy_value(CacheEntry *entry, Arena *arena) {
    if (!entry || entry->value_length == 0) return (Bytes){""};
    char *copy = arena_allocate(arena, entry->value_length);
    copy_short(copy, (Bytes){cache_entry_value(entry), entry->value_length});
    return (Bytes){copy, entry->value_length};
}

// Puts together what the disk and the cache have of a key. The cache keeps that, if it may.
static Bytes take_stored(StateStore *store, Bytes key, uint32_t hash, Bytes stored, bool keeps,
                         Arena *arena) {
    CacheEntry *entry = state_cache_find(&store->cache, key, hash);
    if (entry && entry->is_whole) return copy_value(entry, arena); // It was asked for twice.

    size_t length = stored.length + (entry ? entry->value_length : 0);
    char *value = arena_allocate(arena, MAX(length, 1));
    memcpy(value, stored.data, stored.length);
    if (entry) memcpy(value + stored.length, cache_entry_value(entry), entry->value_length);
    if (keeps) {
        entry = state_cache_reserve(&store->cache, key, hash, length);
        memcpy(cache_entry_value(entry), value, length);
        entry->value_length = (uint32_t)length;
        entry->is_whole = true;
    }
    return (Bytes){value, length};
}

static bool read_some(StateStore *store, const Bytes *keys, const OrderedKey *order, size_t count,
                      Arena *arena, Bytes *values, Error *err) {
    Bytes wanted[DATABASE_READ_KEYS_MAX], stored[DATABASE_READ_KEYS_MAX];
    for (size_t i = 0; i < count; i++)
        wanted[i] = keys[order[i].number];
    home_enter(store->home);
    bool ok = state_disk_read(store->disk, wanted, count, stored, err);
    home_leave(store->home);
    if (!ok) return false;

    bool keeps = !state_store_is_full(store);
    uint32_t hashes[PREFETCH_KEYS];
    for (size_t i = 0; i < count; i++) {
        if (i % PREFETCH_KEYS == 0)
            state_cache_prefetch(&store->cache, wanted + i, MIN(count - i, PREFETCH_KEYS), hashes);
        values[order[i].number] =
            take_stored(store, wanted[i], hashes[i % PREFETCH_KEYS], stored[i], keeps, arena);
    }
    return true;
}

static Bytes listed_key(const void *keys, uint32_t number) {
    return ((const Bytes *)keys)[number];
}

bool state_store_get(StateStore *store, const Bytes *keys, size_t count, Arena *arena,
                     Bytes *values, Error *err) {
    OrderedKey *missing = NULL;
    size_t missing_count = 0;
    uint32_t hashes[PREFETCH_KEYS];
    for (size_t i = 0; i < count; i++) {
        if (i % PREFETCH_KEYS == 0)
            state_cache_prefetch(&store->cache, keys + i, MIN(count - i, PREFETCH_KEYS), hashes);
        CacheEntry *entry = state_cache_find(&store->cache, keys[i], hashes[i % PREFETCH_KEYS]);
        if (store->cache_has_all || (entry && entry->is_whole)) {
            values[i] = copy_value(entry, arena);
            continue;
        }
        if (!missing) missing = arena_allocate(arena, (count - i) * sizeof *missing);
        missing[missing_count++].number = (uint32_t)i;
    }

    key_order_sort(missing, missing_count, (KeySource){listed_key, keys});
    for (size_t i = 0; i < missing_count; i += DATABASE_READ_KEYS_MAX)
        if (!read_some(store, keys, missing + i, MIN(missing_count - i, DATABASE_READ_KEYS_MAX),
                       arena, values, err))
            return false;
    return true;
}

static Bytes cached_key(const void *cache, uint32_t number) {
    return cache_entry_key(state_cache_entry(cache, number));
}

static bool write_entries(StateStore *store, bool evicts, Error *err) {
    StateCache *cache = &store->cache;
    if (evicts) state_cache_drop_slots(cache); // Makes room for the order.
    Arena arena = {store->share.parent};
    OrderedKey *order = arena_allocate(&arena, cache->key_count * sizeof *order);
    size_t count = 0;
    for (uint32_t at = 0; at < state_cache_end(cache); at = state_cache_next(cache, at)) {
        CacheEntry *entry = state_cache_entry(cache, at);
        if (!entry->is_dirty) continue;
        sweep_entry(store, entry);
        order[count++].number = at;
    }
    key_order_sort(order, count, (KeySource){cached_key, cache});

    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const CacheEntry *later =
            state_cache_entry(cache, order[MIN(i + PREFETCH_DISTANCE, count - 1)].number);
        __builtin_prefetch(later);
        __builtin_prefetch(later->bytes + 2 * sizeof(uint64_t));
        CacheEntry *entry = state_cache_entry(cache, order[i].number);
        ok = state_disk_write(store->disk, cache_entry_key(entry),
                              (Bytes){cache_entry_value(entry), entry->value_length},
                              entry->is_whole, err);
        entry->is_dirty = false;
        if (!entry->is_whole) entry->value_length = 0;
    }
    arena_deinit(&arena);
    log_debug("saving %zu of the %zu keys in memory to \"%s\"", count, cache->key_count,
              home_folder(store->home));
    if (evicts) {
        state_cache_deinit(cache);
        store->cache_has_all = false;
    }
    return ok;
}

static int compare_notes(const void *left, const void *right) {
    return bytes_compare(((const StateNote *)left)->name, ((const StateNote *)right)->name);
}

bool state_store_save(StateStore *store, StateNote *notes, size_t count, Error *err) {
    qsort(notes, count, sizeof *notes, compare_notes);
    bool evicts = state_store_is_full(store);
    home_enter(store->home);
    store->is_sound = (home_is_intact(store->home) ||
                       error_set(err, ERR_IO, "\"%s\" was removed", home_folder(store->home))) &&
                      state_disk_begin_run(store->disk, notes, count, store->stop, err) &&
                      write_entries(store, evicts, err) && state_disk_finish_run(store->disk, err);
    home_leave(store->home);
    return store->is_sound;
}

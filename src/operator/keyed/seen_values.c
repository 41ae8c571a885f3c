// seen_values.c: DISTINCT, as an entry for each value of each group, so that a row costs one lookup
// however many values its group has. The key ends with the codes of the arguments. The entry has a
// bit for each slot, or over retractions a 64-bit count.
#include "expr/key_code.h"
#include "operator/keyed/stored_call.h"

const Bytes *call_encode_arguments(const AggregateCall *call, const Batch *batch, Arena *arena) {
    Vector *arguments = ARENA_ARRAY(arena, Vector, call->arguments.count);
    for (size_t i = 0; i < call->arguments.count; i++)
        arguments[i] = batch->columns[call->arguments.items[i]];
    return keys_encode(arguments, call->arguments.count, batch->row_count, arena);
}

static bool owns_slot(const StoredCall *call, const StoredCall *first) {
    return call->seen == first && call->same_rows == call;
}

// Loads the entry of each row that some slot takes. `places` tells where that is in the result.
static StateEntry **load_entries(Accumulators *accumulators, const StoredCall *first,
                                 const GroupedRows *rows, const RowList *lists, uint32_t *places) {
    Arena *arena = accumulators->keyed->arena;
    for (const StoredCall *call = first; call < accumulators->end; call++) {
        RowList list = owns_slot(call, first) ? lists[call->number] : (RowList){0};
        for (uint32_t i = 0; i < list.count; i++)
            places[list.rows[i]] = 1;
    }

    const Bytes *codes = call_encode_arguments(first->call, rows->batch, arena);
    uint32_t row_count = rows->batch->row_count, count = 0;
    size_t bytes = 0;
    for (uint32_t row = 0; row < row_count; row++)
        if (places[row])
            bytes += rows->groups[rows->of_rows[row]].key.length + sizeof first->number +
                     codes[row].length;

    Bytes *keys = arena_allocate(arena, row_count * sizeof(Bytes));
    char *next = arena_allocate(arena, bytes);
    for (uint32_t row = 0; row < row_count; row++) {
        if (!places[row]) continue;
        char *key = next;
        next = value_key_start(key, rows->groups[rows->of_rows[row]].key, first);
        next = mempcpy(next, codes[row].data, codes[row].length);
        keys[count] = (Bytes){key, (size_t)(next - key)};
        places[row] = count++;
    }
    StateEntry **entries = arena_allocate(arena, count * sizeof(StateEntry *));
    state_table_load(accumulators->options.values, keys, count, entries);
    return entries;
}

static char *change_entry(StateTable *table, StateEntry *entry, size_t bytes) {
    bool is_new = entry->length == 0;
    char *value = state_entry_change(table, entry, bytes);
    return is_new ? memset(value, 0, bytes) : value;
}

static inline bool mark_value(StateTable *table, StateEntry *entry, const StoredCall *call) {
    if (entry->length > 0 && bitmap_get((const uint8_t *)entry->value, call->slot)) return false;
    bitmap_set((uint8_t *)change_entry(table, entry, bitmap_bytes(call->seen->slot_count)),
               call->slot);
    return true;
}

static bool count_value(StateTable *table, StateEntry *entry, const StoredCall *call,
                        bool removes) {
    uint32_t slot_count = call->seen->slot_count;
    if (removes && (entry->length == 0 || ((const uint64_t *)entry->value)[call->slot] == 0))
        return false;
    uint64_t *counts = (uint64_t *)change_entry(table, entry, slot_count * sizeof(uint64_t));
    if (!removes) return counts[call->slot]++ == 0;
    if (--counts[call->slot] > 0) return false;

    uint64_t any = 0;
    for (uint32_t i = 0; i < slot_count; i++)
        any |= counts[i];
    if (!any) state_entry_remove(table, entry);
    return true;
}

void seen_values_sift(Accumulators *accumulators, const StoredCall *first, const GroupedRows *rows,
                      RowList *lists) {
    StateTable *table = accumulators->options.values;
    bool retracts = accumulators->options.retracts;
    uint32_t *places = ARENA_ARRAY(accumulators->keyed->arena, uint32_t, rows->batch->row_count);
    StateEntry **entries = load_entries(accumulators, first, rows, lists, places);
    for (const StoredCall *call = first; call < accumulators->end; call++) {
        if (!owns_slot(call, first)) continue;
        uint32_t *list = lists[call->number].rows, kept = 0;
        for (const uint32_t *row = list, *end = list + lists[call->number].count; row < end;
             row++) {
            StateEntry *entry = entries[places[*row]];
            if (retracts ? count_value(table, entry, call,
                                       row_kind_removes(batch_kind(rows->batch, *row)))
                         : mark_value(table, entry, call))
                list[kept++] = *row;
        }
        lists[call->number].count = kept;
    }
}

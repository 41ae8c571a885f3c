// A group's entry is the owner's head, a 64-bit count of rows, the state of each call as its
// accumulator defines it, and then the blobs of those states, each with its spare capacity and
// aligned to 8. In a stored Blob, `data` is an offset in the entry. While a group is open it is a
// pointer again, so accumulators work on entries in place.
#include "expr/aggregates/table.h"
#include "operator/keyed/stored_call.h"

enum { STATE_BYTES_MAX = 64 };

typedef struct LooseState {
    _Alignas(8) char bytes[STATE_BYTES_MAX];
} LooseState;

static bool has_same_arguments(const AggregateCall *a, const AggregateCall *b) {
    return a->arguments.count == b->arguments.count &&
           memcmp(a->arguments.items, b->arguments.items, a->arguments.count * sizeof(uint32_t)) ==
               0;
}

static void choose_method(StoredCall *call, const AccumulatorOptions *options) {
    if (options->merges && call_drops_repeats(call->call)) {
        call->holding = HOLDS_DISTINCT;
        call->keeps_size = call->accumulator == &count_accumulator;
    } else if (options->retracts && call->accumulator->retractable) {
        call->accumulator = call->accumulator->retractable;
    } else if (options->retracts && !call->accumulator->retract) {
        call->holding =
            call->accumulator->flags & STATE_FOLLOWS_ORDER ? HOLDS_IN_ORDER : HOLDS_BY_VALUE;
    }
    if (!options->merges && call_drops_repeats(call->call)) call->seen = call;
}

static void share_with_earlier(StoredCall *calls, StoredCall *call) {
    for (StoredCall *other = calls; other < call && call->same_rows == call; other++) {
        if (!other->seen != !call->seen) continue;
        if (call->seen && has_same_arguments(other->call, call->call)) call->seen = other->seen;
        if (calls_take_same_rows(other->call, call->call)) call->same_rows = other;
    }
    if (call->seen && call->same_rows == call) call->slot = call->seen->slot_count++;
}

static bool has_blob(const StoredCall *call) {
    return call_has_state(call) && call->accumulator->flags & STATE_HAS_BLOB;
}

Accumulators *accumulators_create(Keyed *keyed, const AccumulatorOptions *options) {
    size_t count = options->calls->count;
    ASSERT(count <= UINT16_MAX);
    StoredCall *calls = NEW_ARRAY(StoredCall, count + 1);
    Accumulators *accumulators = NEW(Accumulators);
    *accumulators = (Accumulators){keyed,
                                   *options,
                                   calls,
                                   calls + count,
                                   options->head_bytes + sizeof(int64_t),
                                   .scratch.budget = keyed->budget};
    for (size_t i = 0; i < count; i++) {
        const AggregateCall *planned = &options->calls->items[i];
        StoredCall *call = &calls[i];
        *call = (StoredCall){planned, planned->aggregate->accumulator, (uint16_t)i,
                             accumulators->fixed_bytes, .same_rows = call};
        choose_method(call, options);
        share_with_earlier(calls, call);
        ASSERT(call->accumulator->state_bytes <= STATE_BYTES_MAX);
        if (call_has_state(call) || call->keeps_size)
            accumulators->fixed_bytes += call->accumulator->state_bytes;
        accumulators->has_blobs |= has_blob(call);
        accumulators->follows_order |= (call->accumulator->flags & STATE_FOLLOWS_ORDER) != 0;
    }
    return accumulators;
}

void accumulators_destroy(Accumulators *accumulators) {
    if (!accumulators) return;
    arena_deinit(&accumulators->scratch);
    free(accumulators->calls);
    free(accumulators);
}

StoredGroup *stored_groups(Keyed *keyed, const StateGroups *found, const Bytes *keys) {
    StoredGroup *groups = arena_allocate(keyed->arena, found->count * sizeof(StoredGroup));
    for (uint32_t i = 0; i < found->count; i++)
        groups[i] = (StoredGroup){keys[found->first_rows[i]], found->entries[i]};
    return groups;
}

static bool has_states(const Accumulators *accumulators, const StateEntry *entry) {
    return entry->length > accumulators->options.head_bytes;
}

int64_t accumulators_row_count(const Accumulators *accumulators, const StateEntry *entry) {
    return has_states(accumulators, entry) ? *group_row_count(accumulators, entry->value) : 0;
}

static void attach_blob(Blob *blob, char *group) {
    size_t offset;
    memcpy(&offset, &blob->data, sizeof offset);
    blob->data = blob->capacity > 0 ? group + offset : NULL;
}

static void detach_blob(Blob *blob, size_t offset) {
    memcpy(&blob->data, &offset, sizeof offset);
}

static size_t blob_room(const Blob *blob) {
    return ((size_t)blob->capacity + 7) / 8 * 8;
}

char *group_open(Accumulators *accumulators, StateEntry *entry) {
    size_t length = entry->length, fixed_bytes = accumulators->fixed_bytes;
    char *group = state_entry_change(accumulators->options.groups, entry, MAX(length, fixed_bytes));
    if (length < fixed_bytes) memset(group + length, 0, fixed_bytes - length);
    if (!accumulators->has_blobs) return group;
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++)
        if (has_blob(call)) attach_blob((Blob *)(group + call->offset), group);
    return group;
}

// Makes the entry anew, unless each blob is still in its place.
void group_close(Accumulators *accumulators, StateEntry *entry) {
    size_t end = accumulators->fixed_bytes;
    bool has_moved = false;
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++) {
        const Blob *blob = (const Blob *)(entry->value + call->offset);
        if (!has_blob(call) || blob->capacity == 0) continue;
        has_moved |= (uintptr_t)blob->data != (uintptr_t)entry->value + end;
        end += blob_room(blob);
    }
    has_moved |= end != entry->length;
    char *group = entry->value;
    if (has_moved)
        group = memcpy(arena_zeroed(&accumulators->scratch, end), group, accumulators->fixed_bytes);

    end = accumulators->fixed_bytes;
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++) {
        Blob *blob = (Blob *)(group + call->offset);
        if (!has_blob(call)) continue;
        if (has_moved && blob->length > 0) memcpy(group + end, blob->data, blob->length);
        detach_blob(blob, end);
        blob->capacity = (uint32_t)blob_room(blob);
        end += blob->capacity;
    }
    if (!has_moved) return;
    state_entry_set(accumulators->options.groups, entry, (Bytes){group, end});
    arena_reset(&accumulators->scratch);
}

// The state of a group that is not open, perhaps by way of `room`.
static const void *read_state(const Accumulators *accumulators, const StoredCall *call,
                              const StateEntry *entry, LooseState *room) {
    static const LooseState empty;
    if (!has_states(accumulators, entry)) return &empty;
    if (!has_blob(call)) return entry->value + call->offset;
    attach_blob(memcpy(room, entry->value + call->offset, call->accumulator->state_bytes),
                entry->value);
    return room;
}

static bool finish_call(Accumulators *accumulators, const StoredCall *call,
                        const StoredGroup *groups, const uint32_t *ends, uint32_t count,
                        VectorBuilder *out, Error *err) {
    const Aggregate *aggregate = call->call->aggregate;
    HeldValues held = {0};
    if (!call_has_state(call) && count > 0 && (ends || !call->keeps_size))
        held = held_values_load(accumulators, call, groups, ends ? ends[count - 1] : count, NULL);

    Arena blobs = {.budget = accumulators->keyed->budget};
    bool ok = true;
    for (uint32_t i = 0, first = 0, end; ok && i < count; i++, first = end) {
        end = ends ? ends[i] : i + 1;
        LooseState whole, part;
        const void *state = &whole;
        if (!call_has_state(call) && !(call->keeps_size && end - first == 1)) {
            held_values_fold(&held, first, end, &whole, &blobs);
        } else if (end - first == 1) {
            state = read_state(accumulators, call, groups[first].entry, &part);
        } else {
            whole = (LooseState){0};
            for (uint32_t j = first; j < end; j++)
                call->accumulator->merge(aggregate, &whole,
                                         read_state(accumulators, call, groups[j].entry, &part),
                                         &blobs);
        }
        ok = call->accumulator->finish(aggregate, state, out, err);
        if (blobs.used_bytes > 0) arena_reset(&blobs);
    }
    arena_deinit(&blobs);
    return ok;
}

bool accumulators_finish(Accumulators *accumulators, const StoredGroup *groups,
                         const uint32_t *ends, uint32_t count, Vector *results, Error *err) {
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++) {
        VectorBuilder out;
        builder_init(&out, call->call->aggregate->type, count, accumulators->keyed->arena);
        if (!finish_call(accumulators, call, groups, ends, count, &out, err)) return false;
        results[call->number] = builder_finish(&out);
    }
    return true;
}

// Returns how many of them are new.
static int64_t merge_values(Accumulators *accumulators, const StoredCall *call, StoredGroup into,
                            StoredGroup from) {
    Ordered *sets = held_values_load(accumulators, call, (StoredGroup[]){into, from}, 2, NULL).sets;
    OrderedCursor cursor;
    ordered_cursor_init(&cursor, &sets[1], (Bytes){0});
    int64_t growth = 0;
    while (ordered_cursor_next(&cursor))
        growth += ordered_add(&sets[0], cursor.item, cursor.copies) == 0;
    ordered_cursor_deinit(&cursor);
    return growth;
}

void accumulators_merge(Accumulators *accumulators, StoredGroup into, StoredGroup from) {
    if (!has_states(accumulators, from.entry)) return;
    char *group = group_open(accumulators, into.entry);
    *group_row_count(accumulators, group) += accumulators_row_count(accumulators, from.entry);
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++) {
        LooseState room;
        int64_t growth =
            call->holding != HOLDS_NOTHING ? merge_values(accumulators, call, into, from) : 0;
        if (call->keeps_size) *(int64_t *)(group + call->offset) += growth;
        if (call_has_state(call))
            call->accumulator->merge(call->call->aggregate, group + call->offset,
                                     read_state(accumulators, call, from.entry, &room),
                                     accumulators->keyed->arena);
    }
    if (accumulators->has_blobs) group_close(accumulators, into.entry);
}

void accumulators_clear(Accumulators *accumulators, StoredGroup group) {
    for (const StoredCall *call = accumulators->calls; call < accumulators->end; call++)
        if (call->holding != HOLDS_NOTHING)
            ordered_clear(held_values_load(accumulators, call, &group, 1, NULL).sets);
    state_entry_remove(accumulators->options.groups, group.entry);
}

// results.h: what the aggregates of windows and of sessions share: how their groups are named, and
// how closed windows become rows.
#pragma once

#include "operator/keyed/accumulators.h"
#include "sql/stream/window_plan.h"

// A group is named by the codes of its key and then a number.
static inline Bytes group_name(Bytes key, int64_t number, Arena *arena) {
    char *name = arena_allocate(arena, key.length + sizeof number);
    memcpy(name, key.data, key.length);
    memcpy(name + key.length, &number, sizeof number);
    return (Bytes){name, key.length + sizeof number};
}

// Takes the number off the end of a name.
static inline int64_t group_name_pop(Bytes *name) {
    int64_t number;
    name->length -= sizeof number;
    memcpy(&number, name->data + name->length, sizeof number);
    return number;
}

// The tables of groups and of their values. An operator's own come after them.
enum { TABLE_GROUPS, TABLE_VALUES, TABLE_OWN };

typedef struct WindowGroups {
    Keyed *keyed;
    const WindowPlan *plan;
    StateTable *table;
    Accumulators *accumulators;
} WindowGroups;

WindowGroups window_groups_open(Keyed *keyed);
void window_groups_close(WindowGroups *groups);
StoredGroup *window_groups_load(const WindowGroups *groups, const Bytes *names, size_t count);
void window_groups_clear(const WindowGroups *groups, const StoredGroup *loaded, size_t count);

// Windows that have closed, in the operator's arena.
typedef struct ClosedWindows {
    uint32_t count;
    Bytes *keys;
    int64_t *starts, *ends, *times; // Without `times`, those follow from the ends.
    LIST(Bytes) parts;              // The names of the groups that hold their rows.
    uint32_t *part_ends;            // NULL if each has one.
} ClosedWindows;

ClosedWindows closed_windows_create(size_t count_max, Arena *arena);
// Gives a row for each, unless all its rows were taken back. `parts` are those of `closed`, loaded.
bool window_groups_emit(const WindowGroups *groups, const ClosedWindows *closed,
                        const StoredGroup *parts, Error *err);
// The same for windows of one group each, which is then cleared.
bool window_groups_finish(const WindowGroups *groups, const ClosedWindows *closed, Error *err);

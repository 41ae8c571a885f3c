// rows_by_key.h: the rows of a call, put together by key, for operators that take a key at a time.
#pragma once

#include "state/time_queue.h"

// Group i has rows[starts[i]] up to rows[starts[i + 1]], which rise.
typedef struct RowsByKey {
    uint32_t *rows, *starts;
} RowsByKey;

static inline RowsByKey rows_by_key(const StateGroups *groups, uint32_t row_count, Arena *arena) {
    RowsByKey sorted = {arena_allocate(arena, row_count * sizeof(uint32_t)),
                        ARENA_ARRAY(arena, uint32_t, groups->count + 1)};
    for (uint32_t row = 0; row < row_count; row++)
        sorted.starts[groups->of_rows[row]]++;
    for (uint32_t group = 0; group < groups->count; group++)
        sorted.starts[group + 1] += sorted.starts[group];
    for (uint32_t row = row_count; row-- > 0;)
        sorted.rows[--sorted.starts[groups->of_rows[row]]] = row;
    return sorted;
}

// For timers whose items are keys.
static inline Bytes *timer_keys(const TimedItem *timers, size_t count, Arena *arena) {
    Bytes *keys = arena_allocate(arena, count * sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = timers[i].item;
    return keys;
}

// readings.h: tells which stored position belongs to which of a script's reads into one target.
// Keys follow the names of source tables and the order of statements, both of which people edit, so
// a position is also known by its source's options and by the query that read it (invariant 10).
#pragma once

#include "runtime/job.h"

// One source of one statement.
typedef struct Reading {
    const char *key, *connector;
    uint64_t options_hash;
    uint64_t query_hash; // Of all that decides what becomes of a record.
} Reading;

typedef LIST(Reading) Readings; // In an arena.

// Adds one for each of the INSERT's inputs, and then one for its VALUES if it has any.
void readings_add(Readings *readings, const TargetInsert *insert, Arena *arena);

// What is stored under the reading's key. Takes `position`, which may be NULL.
json_t *reading_store(const Reading *reading, json_t *position);
bool reading_has_same_query(const Reading *reading, const json_t *stored);

// Moves each member of `stored` to the key of the reading that it fits best. Those that fit none
// are kept, for the day that their statement comes back.
void readings_claim(const Readings *readings, json_t *stored);

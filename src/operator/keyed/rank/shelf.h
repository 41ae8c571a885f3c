// shelf.h: any number of ranked rows of one key, in pages, from which the first can be taken.
// A retraction finds its row through an index, so rows that tie cost no more than others.
#pragma once

#include "operator/keyed/rank/ranked.h"
#include "state/ordered.h"

// Two tables that hold nothing else.
typedef struct ShelfTables {
    StateTable *rows, *index;
    bool is_reversed; // The last row in their order is the first on the shelf.
} ShelfTables;

// A view, for one turn. Starts with its first three members, and reads nothing until it is used.
typedef struct Shelf {
    const ShelfTables *tables;
    Bytes key;
    Arena *arena;
    Ordered rows, index;
} Shelf;

ShelfTables shelf_tables(Keyed *keyed, int first_number, bool is_reversed);

void shelf_add(Shelf *shelf, const Ranked *ranked);
// These give a copy in the arena, or NULL.
Ranked *shelf_first(Shelf *shelf);
Ranked *shelf_find(Shelf *shelf, const Ranked *like); // With its sort keys and identity.
void shelf_remove(Shelf *shelf, const Ranked *ranked);

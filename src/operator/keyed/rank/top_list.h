// top_list.h: the leading rows of one key, which are stored together in one entry.
// A call takes the list apart once, applies all of the key's rows, and gives only the difference.
#pragma once

#include "operator/keyed/rank/shelf.h"

// Lives in the operator's arena, and borrows the entry's value until it is stored.
typedef struct TopList {
    Keyed *keyed;
    const PlanRanking *ranking;
    Shelf *rest; // For the rows behind the list, all of which are later in order. NULL drops them.
    uint64_t next_turn;
    bool has_rest, has_changed;
    int64_t last; // The last rank that is wanted. Where a column gives it, -1 until it is set.
    LIST(Ranked *) rows;
    Ranked *before; // The rows as they were read.
    size_t before_count;
} TopList;

TopList top_list_read(Keyed *keyed, const StateEntry *entry, Shelf *rest);
void top_list_add(TopList *list, Ranked *ranked); // Borrows it.
void top_list_remove(TopList *list, const Ranked *like);
// Gives each row its rank, and leaves just those up to the last that is wanted.
void top_list_settle(TopList *list);

// Those that turn the result as it was read into the settled one. Retractions come first.
void top_list_give_changes(TopList *list, RankOutput *output);
void top_list_give_all(const TopList *list, RankOutput *output); // Of one that is as it was read.
// The entry's new value. Fails if that is past TOP_LIST_BYTES_MAX.
bool top_list_encode(const TopList *list, Bytes *value, Error *err);

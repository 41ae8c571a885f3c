// holder.h: the rows that a join holds of one of its inputs, one key at a time.
// Rows that have a place lie in its order (state/ordered.h), so that a few can be found among
// millions. Others lie in a list.
//
// Each is stored as its place, if it has one; the millisecond at which it came, in eight bytes, if
// there is a TTL; the packed row; and its tally, in four bytes, if it has one. The first two have
// their highest byte first.
#pragma once

#include "operator/keyed/keyed.h"
#include "state/list.h"
#include "state/ordered.h"

typedef Uint128 Place;

#define PLACE_LAST (~(Place)0)

typedef struct HolderOptions {
    uint32_t place_bytes; // 0, 8 or 16.
    bool has_tallies;     // A number beside each row, which means what the join likes.
    int64_t ttl_ms;       // Or 0. Each row expires by its own age.
    bool holds_partners;  // Its rows are those of the other input.
} HolderOptions;

// Changes to `tally` and `is_dropped` are stored when the scan moves on.
typedef struct HeldRow {
    const char *row;
    uint64_t copies;
    uint32_t tally;
    bool is_dropped;
} HeldRow;

typedef LIST(HeldRow) HeldRows;

typedef struct Holder {
    HeldRows run; // What holder_next() found.

    Keyed *keyed;
    const RowFormat *format;
    HolderOptions options;
    uint32_t lead_bytes, tally_bytes; // Before and after the row.
    StateList list;
    Ordered set;

    ListReader reader;
    Place until;
    size_t run_max;
    bool has_more;
    HeldRows expired;
    Buffer page, from, item, leaf;
} Holder;

// Takes the tables 2 * side and 2 * side + 1.
void holder_init(Holder *holder, Keyed *keyed, int side, HolderOptions options);
void holder_deinit(Holder *holder);

StateEntry **holder_load(const Holder *holder, const Bytes *keys, size_t count);

// The calls that follow are about this key.
static inline void holder_select(Holder *holder, Bytes key, StateEntry *entry) {
    holder->list.key = key;
    holder->list.head = entry;
    holder->set = (Ordered){holder->list.heads, key, entry, holder->keyed->arena};
}

void holder_add(Holder *holder, Place place, const char *row, uint32_t tally);
// Removes the oldest row at the place, or any one if there are no places. False if there is none.
bool holder_take(Holder *holder, Place place, uint32_t *tally);
void holder_clear(Holder *holder);
bool holder_has_rows(Holder *holder);

// Starts to read the rows from one place up to and including another. No row is added meanwhile.
void holder_scan(Holder *holder, Place from, Place until);
// Stores what was changed in `run`, and fills it with one or more further rows. False at the end.
bool holder_next(Holder *holder);
// The first row from that place on, or NULL. It lasts until the next call.
const HeldRow *holder_first(Holder *holder, Place from);
Place holder_place(const Holder *holder, const HeldRow *held);

// For each row, a hash of these columns.
Place *places_by_hash(const Vector *columns, size_t count, uint32_t row_count, Arena *arena);

static inline Place place_of_integer(int64_t value) {
    return (uint64_t)value ^ (UINT64_C(1) << 63);
}

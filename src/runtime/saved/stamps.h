// stamps.h: what ties a position to state. The position of each source whose rows go into state
// carries a stamp, into every marker and through every edit that readings.h follows:
//   "state": {"folder", "id", "epoch", "routes": [2 * node's number + side, ...]}
// A stamped position is used only with the state of that id, and state only with such positions. So
// whatever is lost or edited, a job never goes on from an old position with empty state.
#pragma once

#include "runtime/flow.h"

typedef struct Stamp {
    const char *folder, *id; // NULL if there is no stamp.
    int64_t epoch;
} Stamp;

// The inputs of keyed nodes that the feed's rows reach, as a new array.
json_t *feed_routes(const Flow *flow, const Feed *feed);
bool feed_has_state(const Flow *flow, const Feed *feed);
bool target_has_state(const Flow *flow, const Target *target);

// The "sources" of `positions`, which may be NULL, under the keys of the target's present readings.
// The object is new, and shares its members.
json_t *stamps_claim(const Target *target, const json_t *positions);
Stamp stamp_of_source(const json_t *source);
// The newest among the target's feeds or, if all of those are new, among the sources that they
// replace. It borrows from `positions`.
Stamp stamp_of_target(const Target *target, const json_t *positions);

// Stamps each target's `positions`, right after positions_advance().
void stamps_apply(const Flow *flow, Stamp stamp);
// Refuses to start from the targets' `positions` if an edit has added state, or taken it away.
bool stamps_check(const Flow *flow, Error *err);

// Starts the error for an edit that the state of `target` cannot follow. The caller adds the
// detail.
bool report_changed_state(const char *target, Error *err);

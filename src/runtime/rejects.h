// rejects.h: what becomes of records that could not be read or computed (invariant 11).
// Threads: the coordinator.
#pragma once

#include "runtime/graph.h"

typedef struct Reject {
    const Input *input;   // NULL for a row that has been through a stage, and has no record.
    const Target *target; // Whose query failed on it, or NULL if it could not be read.
    RejectKind kind;
    const char *reason;
    Span span;
    Origin origin;
    // The source order.
    size_t input_index;
    uint64_t sequence, batch;
    uint32_t record;
} Reject;

// A keyed stage's row is kept as JSON. Of a batch stage's, nothing is known.
static inline bool reject_can_be_kept(const Reject *reject) {
    return reject->input || reject->origin.raw.length > 0;
}

static inline bool reject_stops_job(const Reject *reject, const Graph *graph) {
    return reject->kind == REJECT_FAILED && (!graph->dead_letter || !reject_can_be_kept(reject));
}

// Takes one step's rejects, which it reorders. Counts and logs them, and writes them to the
// dead-letter table. Without one, a failed record is an error that gives its place.
bool rejects_handle(Graph *graph, Reject *rejects, size_t count, Arena *arena, Error *err);

// graph.h: a running job's sources and sinks, and which feeds which. Shared by the runtime's files.
#pragma once

#include "operator/stream_time.h"
#include "runtime/readings.h"

// How much a node's rows are wanted. That is the least of what the nodes above it say.
typedef enum Demand { DEMAND_NEVER, DEMAND_HELD, DEMAND_EARLY, DEMAND_NOW } Demand;

// A source. Each sink that has VALUES in its query also gets one of its own, which fires once.
typedef struct Input {
    Source *source;
    const struct PlanSource *plan; // NULL for VALUES.
    const char *connector;
    int64_t idle_timeout_ms, drift_ms;
    LIST(Cursor) cursors;
    bool ended;
    Demand least_demand, most_demand; // Over the scans that still want it.
    StreamTime time;
    bool was_read, has_backlog; // In the last step, and in the last in which it was read.
    bool is_ahead;              // Of another input's time, so that it should give way.
} Input;

// One input of one target.
typedef struct Feed {
    Input *input;
    Reading reading;
    size_t cursor;        // How far the target's rows have come.
    size_t reject_cursor; // How far the dead-letter table has the target's failures.
} Feed;

// A sink: the target of INSERTs, or the dead-letter table.
typedef struct Target {
    const char *name, *job;
    Sink *sink;
    const JobSink *spec; // NULL for the dead-letter table.
    LIST(Feed) feeds;
    Readings readings; // Those of the feeds, then those of the script's other statements.

    Marker marker;       // The sink's last commit, or the one under way.
    json_t *positions;   // How far it has come: at least as far as the marker says.
    bool done;           // A batch attempt has committed to it already.
    bool rejects_done;   // And to the dead-letter table.
    int epochs_unmarked; // Since its marker last moved.
} Target;

typedef struct Graph {
    const JobSpec *spec;
    Arena arena;
    TaskPool *pool;
    LIST(Input *) inputs;
    LIST(Target) targets; // The dead-letter table, if there is one, comes first.
    Target *dead_letter;
    struct Watermarks *watermarks; // Or NULL.
    JobStats *stats;
} Graph;

bool graph_init(Graph *graph, const JobSpec *spec, JobStats *stats, Error *err);
void graph_deinit(Graph *graph); // Also after a failed init.

static inline bool target_is_transactional(const Target *target) {
    return target->sink->type->commit;
}

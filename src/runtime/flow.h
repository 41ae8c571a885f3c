// flow.h: the nodes of a job's queries, and which of them may give rows in the next step.
// A stage can ask that one of its inputs wait for another, and holds back all of them while it has
// output of its own. That bounds what a step can make, and lets a join fill its table first.
// Threads: the coordinator, between steps. Workers only read.
#pragma once

#include "operator/stage.h"
#include "runtime/graph.h"

#define NODE_NONE SIZE_MAX

typedef struct FlowNode {
    const PlanNode *plan;
    const Target *target;
    size_t parent; // NODE_NONE at the root of a query.
    int side;      // Which of its parent's inputs it is.
    int depth;
    const Feed *feed; // Of a leaf.
    Stage *stage;     // Or NULL.
    bool keeps_order; // The order of its rows shows in the result.
    bool is_fixed;    // No source under it has a position, so it is read whole or not at all.
    bool is_spent;    // It is fixed, and the restored state has taken in its rows.
    bool ended;
    StreamTime time;
    Demand demand;
    uint64_t rows; // That it has given. Known once the workers are gone.
} FlowNode;

// Where a step's slices come from: one of the graph's inputs, or a stage.
typedef struct Producer {
    size_t input; // NODE_NONE for a stage.
    size_t node;
} Producer;

typedef struct Flow {
    Graph *graph;
    LIST(FlowNode) nodes; // Each comes before its inputs.
    LIST(Stage *) stages;
    LIST(Producer) producers; // For the next step. None once the job has run dry.

    struct State *state; // Of the keyed stages, once it is open.
    Budget state_budget;
    // Until this is cleared, producers are only those that must finish before a checkpoint of the
    // state: stages that have output, and fixed nodes.
    bool wants_rest;
} Flow;

void flow_init(Flow *flow, Graph *graph);
void flow_deinit(Flow *flow); // Accepts a zeroed one.

bool flow_keeps_order(const Flow *flow, const Input *input);
// Lets the stages settle, and chooses the producers. Ends the inputs that are no longer wanted.
bool flow_settle(Flow *flow, Error *err);
void flow_choose_producers(Flow *flow); // Again, after `wants_rest` has changed.

static inline bool flow_node_is_keyed(const FlowNode *node) {
    return node->plan->kind == PLAN_KEYED;
}

// The plan of each query, with the rows that each node gave and what each source skipped.
void flow_explain(const Flow *flow, Buffer *out);

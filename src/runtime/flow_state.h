// flow_state.h: what a flow with keyed stages remembers: their state, and how far time has come.
// Threads: the coordinator, between steps.
#pragma once

#include "runtime/flow.h"

bool flow_has_state(const Flow *flow);

// Makes `flow->state`, empty, before the flow first settles. A `shard_count` of 0 is the job's
// setting. Each keyed stage gets a `state_number`, in the order of the flow's nodes, which whoever
// restores the state may change.
void flow_open_state(Flow *flow, int shard_count);
void flow_close_state(Flow *flow); // If it is open. The stages are closed, or have never settled.

// What a keyed node remembers beside its tables, as a new object. The flow is at rest.
json_t *flow_save_node(const FlowNode *node);
// Before the flow first settles. The fixed nodes under it are then not read again.
void flow_restore_node(Flow *flow, FlowNode *node, const json_t *saved);

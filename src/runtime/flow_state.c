#include "runtime/flow_state.h"

#include "state/state.h"

enum {
    STATE_BUDGET_DIVISOR = 2,
    SHARDS_MIN = 8, // Leaves room to grow for a job that first runs on a small machine.
};

bool flow_has_state(const Flow *flow) {
    for (size_t i = 0; i < flow->nodes.count; i++)
        if (flow_node_is_keyed(&flow->nodes.items[i])) return true;
    return false;
}

static int choose_shard_count(const JobSpec *spec) {
    if (spec->state.shard_count > 0) return (int)spec->state.shard_count;
    int count = SHARDS_MIN;
    while (count < spec->workers && count < KEY_GROUPS)
        count *= 2;
    return count;
}

void flow_open_state(Flow *flow, int shard_count) {
    Graph *graph = flow->graph;
    const JobSpec *spec = graph->spec;
    flow->state_budget =
        (Budget){spec->budget->limit_bytes / STATE_BUDGET_DIVISOR, .parent = spec->budget};
    flow->state = state_create(&(StateOptions){
        .disks = spec->disks,
        .shard_count = shard_count > 0 ? shard_count : choose_shard_count(spec),
        .budget = &flow->state_budget,
        .cache_bytes = spec->state.cache_bytes < 0 ? SIZE_MAX : (size_t)spec->state.cache_bytes,
        .stop = spec->stop,
    });

    uint32_t number = 0;
    for (size_t i = 0; i < flow->nodes.count; i++) {
        if (!flow_node_is_keyed(&flow->nodes.items[i])) continue;
        Stage *stage = flow->nodes.items[i].stage;
        stage->state = flow->state;
        stage->state_number = number++;
        stage->keeps_rejects = graph->dead_letter;
    }
}

void flow_close_state(Flow *flow) {
    state_destroy(flow->state);
    flow->state = NULL;
}

json_t *flow_save_node(const FlowNode *node) {
    return json_pack("{s:I}", "watermark", (json_int_t)node->stage->reached_us);
}

void flow_restore_node(Flow *flow, FlowNode *node, const json_t *saved) {
    node->stage->reached_us = json_integer_value(json_object_get(saved, "watermark"));
    node->is_spent = node->is_fixed;
    const FlowNode *end = flow->nodes.items + flow->nodes.count;
    for (FlowNode *below = node + 1; below < end && below->depth > node->depth; below++)
        below->is_spent = below->is_fixed;
}

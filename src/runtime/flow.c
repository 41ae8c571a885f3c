#include "runtime/flow.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtime/flow_state.h"
#include "state/state.h"

// Stages share this part of the budget, or a smaller one beside state. The rest is for slices,
// readers and writers.
enum { STAGES_BUDGET_DIVISOR = 2, STAGES_BESIDE_STATE_DIVISOR = 8 };

static const Feed *feed_of(const Target *target, const PlanNode *leaf) {
    const PlanSource *source = leaf->kind == PLAN_SCAN ? leaf->source : NULL;
    for (size_t i = 0; i < target->feeds.count; i++)
        if (target->feeds.items[i].input->plan == source) return &target->feeds.items[i];
    UNREACHABLE();
}

static Stage *create_stage(Flow *flow, const PlanNode *plan) {
    const JobSpec *spec = flow->graph->spec;
    const StageType *type = stage_type(plan->kind);
    if (!type) return NULL;
    Stage *stage = memory_zeroed(1, type->bytes);
    *stage = (Stage){type,
                     plan,
                     spec->workers,
                     {.parent = spec->budget},
                     spec->spill_folder,
                     spec->stop,
                     .reached_us = TIME_NONE,
                     .time.watermark_us = TIME_NONE};
    ARENA_PUSH(&flow->graph->arena, &flow->stages, stage);
    return stage;
}

static void add_nodes(Flow *flow, FlowNode node) {
    const PlanNode *plan = node.plan;
    size_t place = flow->nodes.count;
    node.feed = plan->input_count == 0 ? feed_of(node.target, plan) : NULL;
    node.stage = create_stage(flow, plan);
    node.is_fixed = !plan_has_position(plan);
    node.time.watermark_us = TIME_NONE;
    ARENA_PUSH(&flow->graph->arena, &flow->nodes, node);

    bool keeps_order =
        plan->kind == PLAN_KEYED || (node.keeps_order && (!node.stage || plan->kind == PLAN_LIMIT));
    for (size_t i = 0; i < plan->input_count; i++)
        add_nodes(flow, (FlowNode){plan->inputs[i], node.target, place, (int)i, node.depth + 1,
                                   .keeps_order = keeps_order});
}

void flow_init(Flow *flow, Graph *graph) {
    *flow = (Flow){graph};
    for (size_t i = 0; i < graph->targets.count; i++) {
        const Target *target = &graph->targets.items[i];
        if (target->spec)
            add_nodes(flow, (FlowNode){target->spec->insert.query, target, NODE_NONE,
                                       .keeps_order = true});
    }
    size_t divisor = flow_has_state(flow) ? STAGES_BESIDE_STATE_DIVISOR : STAGES_BUDGET_DIVISOR;
    for (size_t i = 0; i < flow->stages.count; i++) {
        Stage *stage = flow->stages.items[i];
        stage->budget.limit_bytes = graph->spec->budget->limit_bytes / divisor / flow->stages.count;
        if (stage->type->open) stage->type->open(stage);
    }
}

static void close_stage(Stage *stage) {
    if (stage->type) stage->type->close(stage);
    stage->type = NULL;
    stage->status = STAGE_DONE;
}

void flow_deinit(Flow *flow) {
    for (size_t i = 0; i < flow->stages.count; i++) {
        close_stage(flow->stages.items[i]);
        free(flow->stages.items[i]);
    }
    flow_close_state(flow);
}

bool flow_keeps_order(const Flow *flow, const Input *input) {
    for (size_t i = 0; i < flow->nodes.count; i++) {
        const FlowNode *node = &flow->nodes.items[i];
        if (node->feed && node->feed->input == input && node->keeps_order) return true;
    }
    return false;
}

// In work that reads all of its input, the result must not depend on how fast that is read. So
// stages see no time before the end, and no row is late.
static bool follows_time(const JobSpec *spec) {
    bool follows = spec->mode == JOB_STREAMING;
    for (size_t i = 0; i < spec->source_count; i++)
        follows |= spec->sources[i].source->endless;
    return follows;
}

// `node->time` is that of its inputs.
static bool settle_stage(Flow *flow, const FlowNode *node, Error *err) {
    Stage *stage = node->stage;
    stage->wants_to_settle = false;
    if (stage->status == STAGE_DONE) return true;
    stage->input_time = node->time;
    if (flow_node_is_keyed(node) && node->time.watermark_us != TIME_END &&
        !follows_time(flow->graph->spec))
        stage->input_time = (StreamTime){TIME_NONE};
    // Timers that fall due every moment would else put a rest off for good.
    if (!flow->wants_rest || !stage->clock_us) stage->clock_us = clock_steady_us();
    return stage->type->settle(stage, flow->graph->pool, err);
}

static bool time_ends_with(const Flow *flow, const FlowNode *node) {
    const JobSpec *spec = flow->graph->spec;
    return node->is_fixed || spec->mode != JOB_STREAMING || spec->state.closes_at_end;
}

// From the leaves up: a node has ended once it can give no more rows.
static bool find_ends(Flow *flow, Error *err) {
    for (size_t i = 0; i < flow->nodes.count; i++) {
        flow->nodes.items[i].ended = true;
        flow->nodes.items[i].time = STREAM_TIME_ENDED;
    }
    for (size_t i = flow->nodes.count; i-- > 0;) {
        FlowNode *node = &flow->nodes.items[i];
        if (node->stage && !node->is_spent) {
            if (!settle_stage(flow, node, err)) return false;
            node->ended = node->stage->status == STAGE_DONE;
            node->time = node->stage->time;
        } else if (node->feed && !node->is_spent) {
            node->ended = node->feed->input->ended;
            node->time = node->feed->input->time;
        }
        if (node->ended && time_ends_with(flow, node)) node->time = STREAM_TIME_ENDED;
        if (node->parent == NODE_NONE) {
            node->target->sink->watermark_us = node->time.watermark_us;
            continue;
        }

        FlowNode *parent = &flow->nodes.items[node->parent];
        parent->ended &= node->ended;
        parent->time = stream_times_meet(parent->time, node->time);
        if (parent->stage) parent->stage->input_ended[node->side] = node->ended;
    }
    return true;
}

static Demand demand_of(const Stage *stage, int side) {
    if (stage && stage->status != STAGE_WAITING)
        return stage->status == STAGE_DONE ? DEMAND_NEVER : DEMAND_HELD;
    return stage && stage->input_early[side] ? DEMAND_EARLY : DEMAND_NOW;
}

static void find_demands(Flow *flow) {
    for (size_t i = 0; i < flow->nodes.count; i++) {
        FlowNode *node = &flow->nodes.items[i];
        node->demand = node->ended ? DEMAND_NEVER : DEMAND_NOW;
        if (node->parent != NODE_NONE) {
            const FlowNode *parent = &flow->nodes.items[node->parent];
            node->demand = MIN(node->demand, parent->demand);
            node->demand = MIN(node->demand, demand_of(parent->stage, node->side));
        }
        if (node->stage && node->demand == DEMAND_NEVER) close_stage(node->stage);
    }
}

// A source that feeds both sides of a join is wanted and not wanted at once, and has to be read.
// So producers are ranked, and only those of the best rank run.
enum { RANK_LAST = 1 };

static int rank(Demand least, Demand most) {
    return least <= DEMAND_HELD ? 0 : (int)least + (int)most;
}

static void offer(Flow *flow, Producer producer, int its_rank, int *best_rank) {
    if (its_rank > *best_rank) flow->producers.count = 0;
    if (its_rank < *best_rank) return;
    *best_rank = its_rank;
    ARENA_PUSH(&flow->graph->arena, &flow->producers, producer);
}

static bool may_read(const Flow *flow, const Input *input) {
    return !flow->wants_rest || !input->plan || !plan_source_has_position(input->plan);
}

void flow_choose_producers(Flow *flow) {
    Graph *graph = flow->graph;
    int best_rank = RANK_LAST;
    flow->producers.count = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        graph->inputs.items[i]->least_demand = DEMAND_NOW;
        graph->inputs.items[i]->most_demand = DEMAND_NEVER;
    }
    for (size_t i = 0; i < flow->nodes.count; i++) {
        const FlowNode *node = &flow->nodes.items[i];
        if (node->stage && node->stage->status == STAGE_READY)
            offer(flow, (Producer){NODE_NONE, i}, rank(node->demand, node->demand), &best_rank);
        if (!node->feed || node->demand == DEMAND_NEVER) continue;
        Input *input = node->feed->input;
        input->least_demand = MIN(input->least_demand, node->demand);
        input->most_demand = MAX(input->most_demand, node->demand);
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Input *input = graph->inputs.items[i];
        input->ended = input->most_demand == DEMAND_NEVER;
        if (input->ended || !may_read(flow, input)) continue;
        // The input that it would give way to may just have ended.
        int its_rank = rank(input->least_demand, input->most_demand);
        offer(flow, (Producer){i}, input->is_ahead ? MIN(its_rank, RANK_LAST) : its_rank,
              &best_rank);
    }
}

bool flow_settle(Flow *flow, Error *err) {
    if (!find_ends(flow, err)) return false;
    find_demands(flow);
    flow_choose_producers(flow);
    return !flow->state || state_maintain(flow->state, clock_steady_us() / MICROS_PER_MILLI,
                                          flow->graph->pool, err);
}

static void explain_source(const FlowNode *node, Buffer *out) {
    const Source *source = node->feed->input->source;
    if (!source->type->explain) return;
    Buffer lines = {0};
    source->type->explain(source, &lines);
    for (const char *line = buffer_text(&lines); *line;) {
        size_t length = strcspn(line, "\n");
        buffer_printf(out, "%*s", 2 * node->depth + 4, "");
        text_append_printable(out, (Bytes){line, length});
        buffer_append_byte(out, '\n');
        line += length + (line[length] != '\0');
    }
    buffer_deinit(&lines);
}

void flow_explain(const Flow *flow, Buffer *out) {
    for (size_t i = 0; i < flow->nodes.count; i++) {
        const FlowNode *node = &flow->nodes.items[i];
        plan_append_line(out, node->plan, node->depth);
        buffer_printf(out, "  [%s row%s", count_text(node->rows).text, node->rows == 1 ? "" : "s");
        if (node->stage && node->stage->spilled_bytes > 0)
            buffer_printf(out, ", spilled %s", size_text(node->stage->spilled_bytes).text);
        buffer_append_text(out, "]\n");
        if (node->feed) explain_source(node, out);
    }
}

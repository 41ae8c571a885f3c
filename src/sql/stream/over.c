// over.c: plans functions with OVER, in the order of a time attribute. Calls with different frames
// get a node each, one above the other.
#include "sql/stream/over.h"

#include "expr/aggregates/table.h"
#include "sql/stream/calls.h"
#include "sql/stream/rules.h"

#include <inttypes.h>

// Longer than all the time that timestamps can name, and short enough to add to one.
#define RANGE_US_MAX (INT64_C(1) << 60)

#define BATCH_HINT "Or SET 'execution.runtime-mode' = 'batch', if the input ends."

int64_t over_lag_rows(const AggregateCall *call) {
    const Aggregate *aggregate = call->aggregate;
    int64_t offset = aggregate->constant ? expr_value(aggregate->constant).integer : 1;
    return aggregate->function->variant == WINDOW_LAG ? offset : -MAX(offset, -INT64_MAX);
}

static bool check_position(StreamPlanner *planner, const AggregateCall *call) {
    const Aggregate *aggregate = call->aggregate;
    switch ((WindowFunction)aggregate->function->variant) {
    case WINDOW_ROW_NUMBER:
    case WINDOW_RANK:
    case WINDOW_DENSE_RANK: return true;
    case WINDOW_LAG:
    case WINDOW_LEAD:
        return over_lag_rows(call) >= 0 ||
               stream_refuse(planner, aggregate->span,
                             "Use LAG on the later row, or MATCH_RECOGNIZE. " BATCH_HINT,
                             "in a stream, %s cannot read rows that are still to come",
                             aggregate->name);
    default:
        return stream_refuse(planner, aggregate->span, "Use ROW_NUMBER or RANK. " BATCH_HINT,
                             "%s needs the size of its partition, which a stream never knows",
                             aggregate->name);
    }
}

static bool check_call(StreamPlanner *planner, const AggregateCall *call) {
    const Aggregate *aggregate = call->aggregate;
    if (!aggregate->accumulator) return check_position(planner, call);
    const Frame *frame = &call->frame;
    if (frame->end.edge != FRAME_CURRENT)
        return stream_refuse(planner, aggregate->span,
                             "Write BETWEEN ... PRECEDING AND CURRENT ROW. " BATCH_HINT,
                             "in a stream, a frame must end at the current row");
    if (frame->by_range && frame->start.micros < 0)
        return stream_refuse(planner, aggregate->span, "Write the INTERVAL in days.",
                             "in a stream, a RANGE cannot be in months or years");
    return frame->start.edge == FRAME_UNBOUNDED ||
           calls_check_retractable(&(AggregateCalls){(AggregateCall *)call, 1},
                                   planner->binding.err);
}

static bool check_window(StreamPlanner *planner, const PlanWindow *window, const Stream *input,
                         Span span) {
    SortKeys order = window->order;
    if (order.count != 1 || order.items[0].descending ||
        !input->columns[order.items[0].column].time)
        return stream_refuse(
            planner, span,
            "Order by the column of the WATERMARK, or by PROCTIME(). For the first "
            "rows in any order, filter on ROW_NUMBER() <= n. " BATCH_HINT,
            "in a stream, OVER must be ordered by one time attribute, ascending");
    for (size_t i = 0; i < window->calls.count; i++)
        if (!check_call(planner, &window->calls.items[i])) return false;
    return true;
}

// By the clock, no two rows have the same time.
static PlanOver frame_of(const AggregateCall *call, bool by_event) {
    const Frame *frame = &call->frame;
    PlanOver over = {.has_peers = frame->by_range && by_event};
    if (frame->start.edge == FRAME_UNBOUNDED) return over;
    over.frame = frame->by_range ? OVER_RANGE : OVER_ROWS;
    over.preceding = frame->by_range ? MIN(frame->start.micros, RANGE_US_MAX) : frame->start.rows;
    if (over.preceding == 0 && !by_event) over.frame = OVER_ROWS;
    return over;
}

typedef LIST(PlanOver) Layers;

static PlanOver *layer_for(Layers *layers, PlanOver frame, Arena *arena) {
    for (PlanOver *layer = layers->items; layer < layers->items + layers->count; layer++)
        if (layer->frame == frame.frame && layer->preceding == frame.preceding &&
            layer->has_peers == frame.has_peers)
            return layer;
    ARENA_PUSH(arena, layers, frame);
    return &layers->items[layers->count - 1];
}

// The ranks and LAG go with any frame but a RANGE, whose state is freed when it has passed.
static Layers divide_calls(const AggregateCalls *calls, bool by_event, Arena *arena) {
    Layers layers = {0};
    AggregateCalls positions = {0};
    bool are_bounded = true;
    for (const AggregateCall *call = calls->items; call < calls->items + calls->count; call++) {
        PlanOver *layer = call->aggregate->accumulator
                              ? layer_for(&layers, frame_of(call, by_event), arena)
                              : NULL;
        AggregateCalls *list = layer ? &layer->calls : &positions;
        ARENA_PUSH(arena, list, *call);
        are_bounded &= layer && layer->frame != OVER_UNBOUNDED;
    }
    size_t host = 0;
    while (host < layers.count && layers.items[host].frame == OVER_RANGE)
        host++;
    if (positions.count > 0 && host == layers.count) ARENA_PUSH(arena, &layers, (PlanOver){0});
    if (host < layers.count) layers.items[host].positions = positions;
    for (size_t i = 0; i < layers.count; i++)
        layers.items[i].takes_late_rows = are_bounded;
    return layers;
}

static const char *what_it_keeps(const PlanOver *over) {
    if (over->frame != OVER_UNBOUNDED) return "the rows of each partition's frame";
    return calls_hold_values(&over->calls, false) ? "a row for each partition, and the values in it"
                                                  : "a row for each partition";
}

// `calls` is in the order of the layer's columns.
static PlanKeyed describe_layer(StreamPlanner *planner, const PlanWindow *window,
                                const PlanOver *over, AggregateCalls calls, const Stream *input) {
    Arena *arena = planner->binding.arena;
    uint32_t time = window->order.items[0].column;
    bool by_event = input->columns[time].time == TIME_ROLE_EVENT;
    return (PlanKeyed){
        KEYED_OVER,
        {{window->partition, .waits = by_event, .time = time}},
        .by_clock = !by_event && over->frame == OVER_RANGE,
        .span = window->calls.items[0].aggregate->span,
        .details = over,
        .title = arena_printf(arena, "Over%s%s%s", stream_calls_text(planner, input->plan, calls),
                              stream_columns_text(planner, " by ", input->plan, window->partition),
                              stream_order_text(planner, " order ", input->plan, window->order)),
        .keeps = what_it_keeps(over),
        .bound = over->frame == OVER_RANGE ? "the RANGE" : NULL,
        .layout =
            arena_printf(arena, "1%s frame %d %" PRId64 "%s", stream_calls_layout(planner, calls),
                         over->frame, over->preceding, over->has_peers ? " peers" : ""),
    };
}

// Notes in `places` the column that each of the window's calls gets.
static const Stream *plan_layer(StreamPlanner *planner, const PlanNode *node, const PlanOver *over,
                                const Stream *input, size_t *places) {
    Arena *arena = planner->binding.arena;
    const AggregateCalls *all = &node->window.calls;
    size_t width = plan_width(input->plan), count = over->positions.count + over->calls.count;
    Field *fields = ARENA_ARRAY(arena, Field, width + count);
    memcpy(fields, input->plan->schema->fields, width * sizeof(Field));
    AggregateCalls calls = {0};
    for (size_t i = 0; i < count; i++) {
        const AggregateCall *call = i < over->positions.count
                                        ? &over->positions.items[i]
                                        : &over->calls.items[i - over->positions.count];
        size_t number = 0;
        while (all->items[number].aggregate != call->aggregate || places[number] > 0)
            number++;
        places[number] = width + i;
        fields[width + i] = node->schema->fields[plan_width(node) - all->count + number];
        ARENA_PUSH(arena, &calls, *call);
    }

    PlanKeyed keyed = describe_layer(planner, &node->window, over, calls, input);
    Stream *stream =
        stream_keyed(planner, keyed, type_row(arena, fields, width + count), input, NULL);
    if (!stream) return NULL;
    stream_copy_columns(stream, 0, input);
    for (size_t i = 0; i < input->keys.count; i++)
        stream_add_key(planner, stream, input->keys.items[i]);
    return stream;
}

const Stream *rule_over(StreamPlanner *planner, Site *site) {
    Binding *binding = &planner->binding;
    const PlanNode *node = site->node;
    const PlanWindow *window = &node->window;
    Span span = window->calls.items[0].aggregate->span;
    const Stream *stream = stream_require_appends(
        planner, stream_of(planner, site_input(planner, site, 0)), "OVER", span);
    if (!stream || !check_window(planner, window, stream, span)) return NULL;

    bool by_event = stream->columns[window->order.items[0].column].time == TIME_ROLE_EVENT;
    Layers layers = divide_calls(&window->calls, by_event, binding->arena);
    size_t *places = ARENA_ARRAY(binding->arena, size_t, window->calls.count);
    for (size_t i = 0; stream && i < layers.count; i++)
        stream = plan_layer(planner, node, &layers.items[i], stream, places);
    if (!stream) return NULL;

    size_t width = plan_width(node->inputs[0]);
    const Expr **columns = ARENA_ARRAY(binding->arena, const Expr *, plan_width(node));
    bool is_in_order = true;
    for (size_t i = 0; i < plan_width(node); i++) {
        size_t place = i < width ? i : places[i - width];
        columns[i] = planner_column(&binding->builder, stream->plan->schema, place, span);
        is_in_order &= place == i;
    }
    return is_in_order ? stream : stream_project(planner, stream, columns, node->schema);
}

void over_follow_arrival(Binding *binding, PlanNode *node) {
    PlanWindow *window = &node->window;
    const SortKey *key = window->order.items;
    if (window->order.count != 1 || key->descending ||
        plan_column_roles(node->inputs[0], key->column).time != TIME_ROLE_CLOCK)
        return;
    AggregateCalls calls = {0};
    for (size_t i = 0; i < window->calls.count; i++) {
        AggregateCall call = window->calls.items[i];
        const Aggregate *aggregate = call.aggregate;
        if (call.frame.by_range && call.frame.end.edge != FRAME_CURRENT) return;
        if (call.frame.by_range && call.frame.start.edge == FRAME_PRECEDING)
            call.frame.start.edge = FRAME_UNBOUNDED;
        call.frame.by_range = false;
        if (!aggregate->accumulator && aggregate->function->variant <= WINDOW_DENSE_RANK)
            call.aggregate =
                aggregate_bind(&binding->builder, "ROW_NUMBER", true, &(const Expr *){0},
                               &(size_t){0}, aggregate->span, binding->err);
        ARENA_PUSH(binding->arena, &calls, call);
    }
    window->calls = calls;
    window->order.count = 0;
}

// window.c: the rules for TUMBLE, HOP, CUMULATE and SESSION, alone and under an aggregate.
#include "sql/stream/calls.h"
#include "sql/stream/rules.h"
#include "sql/stream/window_plan.h"

// Up to this many slices, it costs less to merge them all for each window than to keep sums.
enum { UNION_SLICES_MAX = 8 };
// A batch aggregate is given a copy of each row for each of its windows, if they are so few.
enum { COPIES_MAX = 8 };
// Rows that are in more windows than that come so that a batch makes about this many copies.
enum { PACED_COPIES = 16 << 10 };

static bool scans_with_time(const PlanNode *node) {
    return node->kind == PLAN_SCAN &&
           (node->source->watermark || plan_source_has_position(node->source));
}

// Where time moves only at the end of the input, any timestamp will do.
static const Stream *check_time(StreamPlanner *planner, const PlanNode *node, const Stream *input) {
    const PlanWindowing *windowing = &node->windowing;
    if (!input || input->columns[windowing->time].time != TIME_ROLE_NONE || planner->is_batch ||
        !plan_contains(node, scans_with_time))
        return input;
    bool was_one = plan_column_roles(node->inputs[0], windowing->time).time != TIME_ROLE_NONE;
    return stream_refuse(
        planner, windowing->window->span,
        was_one ? "It was one, but a join, an aggregate or a rank below can give rows of any age. "
                  "Put the window below that step."
                : "Declare a WATERMARK FOR the column in its table, or use a column that is "
                  "computed AS PROCTIME().",
        "%s in a stream needs a time attribute, and this is a plain timestamp",
        window_kind_name(windowing->window->kind));
}

// The rows that the windows of `site` are for. Processing time is read anew.
static const Stream *rows_of(StreamPlanner *planner, Site *site) {
    Binding *binding = &planner->binding;
    const PlanWindowing *windowing = &site->node->windowing;
    const Stream *input =
        check_time(planner, site->node, stream_changes(planner, site_input(planner, site, 0)));
    if (!input || !windowing->window->by_clock) return input;

    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, input->plan, 0, plan_width(input->plan));
    outputs.values.items[windowing->time] =
        binding_call(binding, windowing->window->span, "PROCTIME", NULL, 0);
    input = stream_require_appends(planner, input, "a window on processing time",
                                   windowing->window->span);
    return stream_project(planner, input, outputs.values.items, outputs_row(binding, &outputs));
}

static void mark_window(Stream *stream, size_t first, const TimeWindow *window) {
    for (size_t i = 0; i < WINDOW_COLUMNS; i++)
        stream->columns[first + i] = (StreamColumn){.edge = WINDOW_ROLE_START + i, window};
    stream->columns[first + WINDOW_COLUMNS - 1].time =
        window->by_clock ? TIME_ROLE_CLOCK : TIME_ROLE_EVENT;
}

static bool feeds_stage(const Site *site) {
    for (site = site->above; site; site = site->above)
        if (plan_is_stage(site->node) || plan_needs_keyed(site->node)) return true;
    return false;
}

// A step ends only between slices, and a keyed node holds all that it is given in one.
static const Stream *pace(StreamPlanner *planner, const Site *site, const Stream *input) {
    const PlanWindowing *windowing = &site->node->windowing;
    int64_t copies = windowing->window->size_us / windowing->window->step_us;
    if (!input || copies <= COPIES_MAX || !feeds_stage(site)) return input;
    PlanKeyed keyed = {KEYED_PACE,
                       .gives = input->mode,
                       .span = windowing->window->span,
                       .title = "Pace",
                       .keeps = "the rows of one step",
                       .bound = "the step",
                       .layout = "1",
                       .batch_rows = (uint32_t)MAX(PACED_COPIES / copies, 1)};
    Stream *stream = stream_keyed(planner, keyed, input->plan->schema, input, NULL);
    stream_copy_columns(stream, 0, input);
    return stream;
}

const Stream *rule_windowing(StreamPlanner *planner, Site *site) {
    Stream *stream = stream_over(planner, site->node, pace(planner, site, rows_of(planner, site)));
    if (stream)
        mark_window(stream, plan_width(site->node) - WINDOW_COLUMNS, site->node->windowing.window);
    return stream;
}

static PlanKeyed describe(StreamPlanner *planner, KeyedKind kind, const WindowPlan *plan,
                          KeyedInput input) {
    Arena *arena = planner->binding.arena;
    const TimeWindow *window = plan->window;
    input.waits = kind != KEYED_WINDOW_AGGREGATE && !window->by_clock;
    return (PlanKeyed){
        kind,
        {input},
        CHANGES_APPEND,
        window->by_clock,
        time_window_delay(window),
        window->span,
        arena_copy(arena, plan, sizeof *plan),
        .bound = window->by_clock ? "the clock" : "the watermark",
        .layout =
            arena_printf(arena, "1 %s of %u slicing %d%s", time_window_text(window, arena),
                         input.time, plan->slicing, stream_calls_layout(planner, plan->calls)),
    };
}

const Stream *rule_sessions(StreamPlanner *planner, Site *site) {
    const PlanWindowing *windowing = &site->node->windowing;
    Arena *arena = planner->binding.arena;
    const Stream *input = rows_of(planner, site);
    if (!input) return NULL;
    PlanKeyed keyed = describe(planner, KEYED_SESSION, &(WindowPlan){windowing->window},
                               (KeyedInput){windowing->partition, .time = windowing->time});
    keyed.gives = input->mode;
    keyed.title =
        arena_printf(arena, "Windows %s of %s%s", time_window_text(windowing->window, arena),
                     input->plan->schema->fields[windowing->time].name,
                     stream_columns_text(planner, " for each ", input->plan, windowing->partition));
    keyed.keeps = "the rows of open sessions";
    Stream *stream = stream_keyed(planner, keyed, site->node->schema, input, NULL);
    if (stream) mark_window(stream, plan_width(input->plan), windowing->window);
    return stream;
}

// Aggregates.

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

// Sums would hold each distinct value many times, and could not tell a retraction where to go.
static void choose_slicing(WindowPlan *plan, bool retracts) {
    const TimeWindow *window = plan->window;
    plan->slice_us = common_divisor(window->size_us, window->step_us);
    if (window->size_us == window->step_us) return;
    bool sums = window->size_us / window->step_us > UNION_SLICES_MAX && !retracts &&
                !calls_hold_values(&plan->calls, false);
    plan->slicing = window->kind == WINDOW_CUMULATE ? SLICING_PREFIX
                    : sums                          ? SLICING_STACKS
                                                    : SLICING_UNION;
}

static const char *kept_text(const WindowPlan *plan, bool retracts, Arena *arena) {
    bool has_slices = plan->slicing > SLICING_ATTACHED;
    return arena_printf(arena, "%s for each key and open %s",
                        calls_hold_values(&plan->calls, retracts) ? "values" : "a row",
                        has_slices ? "slice" : "window");
}

// `fields` are those of the result, without the calls'.
static Stream *aggregate_in_windows(StreamPlanner *planner, const PlanNode *node,
                                    const Stream *input, const WindowPlan *plan,
                                    KeyedInput keyed_input, Outputs fields) {
    Binding *binding = &planner->binding;
    Arena *arena = binding->arena;
    bool retracts = input->mode != CHANGES_APPEND;
    if (retracts && !calls_check_retractable(&plan->calls, binding->err)) return NULL;

    bool in_sessions = plan->window->kind == WINDOW_SESSION && plan->slicing != SLICING_ATTACHED;
    PlanKeyed keyed = describe(
        planner, in_sessions ? KEYED_SESSION_AGGREGATE : KEYED_WINDOW_AGGREGATE, plan, keyed_input);
    keyed.title = arena_printf(arena, "Aggregate%s%s in %s",
                               stream_calls_text(planner, input->plan, plan->calls),
                               stream_columns_text(planner, " by ", input->plan, keyed_input.keys),
                               time_window_text(plan->window, arena));
    keyed.keeps = kept_text(plan, retracts, arena);
    outputs_add_columns(binding, &fields, node, node->aggregate.keys.count, plan_width(node));
    return stream_keyed(planner, keyed, outputs_row(binding, &fields), input, NULL);
}

// An aggregate that reads the windows right below it, but for a choice of columns.
typedef struct Fusion {
    const PlanNode *windows;
    const PlanNode *choice; // Or NULL.
    size_t first;           // Of the windows' columns.
    ColumnList keys;        // The other keys, as columns of the windows' input.
    AggregateCalls calls;   // Likewise.
} Fusion;

static uint32_t chosen(const Fusion *fusion, uint32_t column) {
    return fusion->choice && column != COLUMN_NONE ? fusion->choice->expressions[column]->index
                                                   : column;
}

static bool only_chooses(const PlanNode *node) {
    for (size_t i = 0; node->kind == PLAN_PROJECT && i < plan_width(node); i++)
        if (node->expressions[i]->kind != EXPR_COLUMN) return false;
    return node->kind == PLAN_PROJECT;
}

static bool fuse_call(Fusion *fusion, const AggregateCall *call, Arena *arena) {
    AggregateCall fused = {call->aggregate, {0}, call->distinct, chosen(fusion, call->filter)};
    for (size_t i = 0; i < call->arguments.count; i++) {
        ARENA_PUSH(arena, &fused.arguments, chosen(fusion, call->arguments.items[i]));
        if (fused.arguments.items[i] >= fusion->first) return false;
    }
    ARENA_PUSH(arena, &fusion->calls, fused);
    return true;
}

static bool find_fusion(const PlanNode *node, Fusion *fusion, Arena *arena) {
    const PlanAggregate *aggregate = &node->aggregate;
    const PlanNode *below = node->inputs[0];
    if (only_chooses(below)) {
        fusion->choice = below;
        below = below->inputs[0];
    }
    if (!plan_is_windowing(below)) return false;
    fusion->windows = below;
    fusion->first = plan_width(below) - WINDOW_COLUMNS;

    bool has_bound[WINDOW_COLUMNS] = {0};
    for (size_t i = 0; i < aggregate->keys.count; i++) {
        uint32_t key = chosen(fusion, aggregate->keys.items[i]);
        if (key >= fusion->first) {
            has_bound[key - fusion->first] = true;
        } else if (!column_list_has(fusion->keys, key)) {
            ARENA_PUSH(arena, &fusion->keys, key);
        }
    }
    for (size_t i = 0; i < aggregate->calls.count; i++)
        if (!fuse_call(fusion, &aggregate->calls.items[i], arena)) return false;
    ColumnList partition = below->windowing.partition;
    return has_bound[0] && has_bound[1] &&
           (below->kind != PLAN_SESSIONS || (column_list_covers(partition, fusion->keys) &&
                                             column_list_covers(fusion->keys, partition)));
}

bool plan_gains_by_slices(const PlanNode *node) {
    if (node->kind != PLAN_AGGREGATE) return false;
    Arena scratch = {0};
    Fusion fusion = {0};
    const TimeWindow *window =
        find_fusion(node, &fusion, &scratch) ? fusion.windows->windowing.window : NULL;
    arena_deinit(&scratch);
    return window && !window->by_clock && window->size_us / window->step_us > COPIES_MAX;
}

// Puts the columns of the keyed node in the aggregate's order.
static const Stream *arrange(StreamPlanner *planner, const PlanNode *node, const Fusion *fusion,
                             const Stream *stream) {
    const ColumnList *keys = &node->aggregate.keys;
    const Expr **values = ARENA_ARRAY(planner->binding.arena, const Expr *, plan_width(node));
    for (size_t i = 0; i < plan_width(node); i++) {
        size_t place = fusion->keys.count + WINDOW_COLUMNS + i - keys->count;
        if (i < keys->count) {
            uint32_t key = chosen(fusion, keys->items[i]);
            place = key < fusion->first ? 0 : fusion->keys.count + key - fusion->first;
            while (key < fusion->first && fusion->keys.items[place] != key)
                place++;
        }
        values[i] =
            planner_column(&planner->binding.builder, stream->plan->schema, place, (Span){0});
    }
    return stream_project(planner, stream, values, node->schema);
}

static const Stream *plan_fused(StreamPlanner *planner, Site *site, const Fusion *fusion) {
    const PlanNode *node = site->node;
    Binding *binding = &planner->binding;
    const PlanNode *windows = fusion->windows;
    Site *below = site_input(planner, site, 0);
    if (fusion->choice) below = site_input(planner, below, 0);
    const TimeWindow *window = windows->windowing.window;
    const Stream *input = rows_of(planner, below);
    if (!input) return NULL;
    WindowPlan plan = {window, fusion->calls};
    choose_slicing(&plan, input->mode != CHANGES_APPEND);

    Outputs fields = {0};
    for (size_t i = 0; i < fusion->keys.count; i++)
        outputs_add_columns(binding, &fields, windows, fusion->keys.items[i],
                            fusion->keys.items[i] + 1);
    outputs_add_columns(binding, &fields, windows, fusion->first, plan_width(windows));
    KeyedInput keyed = {fusion->keys, .time = windows->windowing.time};
    Stream *stream = aggregate_in_windows(planner, node, input, &plan, keyed, fields);
    if (!stream) return NULL;
    mark_window(stream, fusion->keys.count, window);
    // When clocks go back, two sessions of one key can show the same bounds.
    if (window->kind != WINDOW_SESSION || !window->zone)
        stream_add_key(planner, stream, columns_between(binding, 0, fusion->keys.count + 2));
    return arrange(planner, node, fusion, stream);
}

// The key that is the end of a window whose start is a key too, or COLUMN_NONE.
static uint32_t find_window_end(const Stream *input, ColumnList keys) {
    for (size_t i = 0; i < keys.count; i++) {
        const StreamColumn *end = &input->columns[keys.items[i]];
        for (size_t j = 0; end->edge == WINDOW_ROLE_END && j < keys.count; j++) {
            const StreamColumn *start = &input->columns[keys.items[j]];
            if (start->edge == WINDOW_ROLE_START && start->window == end->window)
                return keys.items[i];
        }
    }
    return COLUMN_NONE;
}

// Rows may come after the clock has passed their window, so as in Flink an aggregate of those is
// one that updates its results.
static const Stream *plan_attached(StreamPlanner *planner, Site *site) {
    const PlanNode *node = site->node;
    ColumnList keys = node->aggregate.keys;
    const Stream *input = stream_changes(planner, site_input(planner, site, 0));
    uint32_t end = input ? find_window_end(input, keys) : COLUMN_NONE;
    if (end == COLUMN_NONE || input->columns[end].window->by_clock) return NULL;

    WindowPlan plan = {input->columns[end].window, node->aggregate.calls, SLICING_ATTACHED};
    Outputs fields = {0};
    outputs_add_columns(&planner->binding, &fields, node, 0, keys.count);
    Stream *stream =
        aggregate_in_windows(planner, node, input, &plan, (KeyedInput){keys, .time = end}, fields);
    if (!stream) return NULL;
    ColumnList unique = {0};
    for (uint32_t i = 0; i < keys.count; i++) {
        const StreamColumn *key = &input->columns[keys.items[i]];
        if (key->edge && time_window_equal(key->window, plan.window)) stream->columns[i] = *key;
        if (key->window != plan.window) stream->columns[i].time = TIME_ROLE_NONE;
        ARENA_PUSH(planner->binding.arena, &unique, i);
    }
    stream_add_key(planner, stream, unique);
    return stream;
}

const Stream *rule_window_aggregate(StreamPlanner *planner, Site *site) {
    Fusion fusion = {0};
    return find_fusion(site->node, &fusion, planner->binding.arena)
               ? plan_fused(planner, site, &fusion)
               : plan_attached(planner, site);
}

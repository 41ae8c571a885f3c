#include "runtime/watermarks.h"

#include "base/clock.h"
#include "base/key_table.h"
#include "expr/evaluator.h"
#include "sql/plan.h"

enum {
    STEP_MS_MAX = 250, // A longer step was held up by something, and counts only for this much.
    STEPS_HELD_MAX = 8,
};

typedef struct SplitTime {
    int64_t watermark_us;
    int64_t active_at_ms;
} SplitTime;

typedef struct SplitTimes {
    KeyTable ids;
    LIST(SplitTime) times; // By the number in `ids`.
} SplitTimes;

// One worker's findings in this step.
typedef struct Observer {
    Evaluator *evaluator;
    SplitTimes seen;
} Observer;

typedef struct Tracker {
    Observer *observers; // NULL if the input is not tracked.
    SplitTimes splits;   // The unfinished ones.
    bool feeds_state;
    int64_t greatest_us;  // Of any split so far.
    int64_t reading_ms;   // The clock of idleness, which runs only while the input is read.
    int64_t active_at_ms; // By that clock, in any split.
} Tracker;

struct Watermarks {
    Graph *graph;
    Tracker *trackers; // For each input.
    int64_t advanced_at_ms;
    uint64_t reading_steps;
};

static SplitTime *split_time(SplitTimes *splits, uint64_t id, int64_t now_ms) {
    uint32_t number = key_table_add(&splits->ids, (Bytes){(const char *)&id, sizeof id});
    if (number == splits->times.count) LIST_PUSH(&splits->times, (SplitTime){TIME_NONE, now_ms});
    return &splits->times.items[number];
}

static uint64_t split_id(const SplitTimes *splits, size_t number) {
    uint64_t id;
    memcpy(&id, splits->ids.keys.items[number].data, sizeof id);
    return id;
}

static void split_times_deinit(SplitTimes *splits) {
    key_table_deinit(&splits->ids);
    free(splits->times.items);
    *splits = (SplitTimes){0};
}

static bool expr_reads_watermark(const Expr *expr) {
    if (expr->deterministic) return false;
    for (size_t i = 0; i < expr->argument_count; i++)
        if (expr_reads_watermark(expr->arguments[i])) return true;
    return expr_is_call(expr, "CURRENT_WATERMARK");
}

static bool node_reads_watermark(const PlanNode *plan) {
    for (size_t i = 0; plan->kind == PLAN_PROJECT && i < plan->schema->field_count; i++)
        if (expr_reads_watermark(plan->expressions[i])) return true;
    return plan->kind == PLAN_FILTER && expr_reads_watermark(plan->predicate);
}

static bool node_is_keyed(const PlanNode *plan) {
    return plan->kind == PLAN_KEYED;
}

typedef bool (*NodeTest)(const PlanNode *plan);

static bool is_read_through(const PlanNode *plan, const PlanSource *source, NodeTest test,
                            bool read_above) {
    if (plan->kind == PLAN_SCAN) return read_above && plan->source == source;
    read_above = read_above || test(plan);
    for (size_t i = 0; i < plan->input_count; i++)
        if (is_read_through(plan->inputs[i], source, test, read_above)) return true;
    return false;
}

// A source without a position gives its rows in no order of time, so it has no time until its end.
static bool is_wanted(const JobSpec *spec, const Input *input, NodeTest test) {
    if (!input->plan || !input->plan->watermark || !plan_source_has_position(input->plan))
        return false;
    for (size_t i = 0; i < spec->sink_count; i++)
        if (is_read_through(spec->sinks[i].insert.query, input->plan, test,
                            spec->sinks[i].sink->reads_watermark))
            return true;
    return false;
}

Watermarks *watermarks_create(Graph *graph) {
    Watermarks *watermarks = NULL;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Input *input = graph->inputs.items[i];
        bool feeds_state = is_wanted(graph->spec, input, node_is_keyed);
        if (!feeds_state && !is_wanted(graph->spec, input, node_reads_watermark)) continue;
        if (!watermarks) {
            watermarks = NEW(Watermarks);
            *watermarks =
                (Watermarks){graph, NEW_ARRAY(Tracker, graph->inputs.count), clock_monotonic_ms()};
        }
        Observer *observers = NEW_ARRAY(Observer, (size_t)graph->spec->workers);
        for (int worker = 0; worker < graph->spec->workers; worker++)
            observers[worker].evaluator = evaluator_create(&input->plan->watermark, 1);
        watermarks->trackers[i] =
            (Tracker){observers, .feeds_state = feeds_state, .greatest_us = TIME_NONE};
    }
    return watermarks;
}

static Tracker *tracker_of(const Watermarks *watermarks, const Input *input) {
    for (size_t i = 0; watermarks && i < watermarks->graph->inputs.count; i++)
        if (watermarks->graph->inputs.items[i] == input && watermarks->trackers[i].observers)
            return &watermarks->trackers[i];
    return NULL;
}

void watermarks_destroy(Watermarks *watermarks) {
    if (!watermarks) return;
    for (size_t i = 0; i < watermarks->graph->inputs.count; i++) {
        Tracker *tracker = &watermarks->trackers[i];
        for (int worker = 0; tracker->observers && worker < watermarks->graph->spec->workers;
             worker++) {
            evaluator_destroy(tracker->observers[worker].evaluator);
            split_times_deinit(&tracker->observers[worker].seen);
        }
        split_times_deinit(&tracker->splits);
        free(tracker->observers);
    }
    free(watermarks->trackers);
    free(watermarks);
}

// A row whose watermark is NULL, or cannot be computed, moves nothing.
void watermarks_observe(Watermarks *watermarks, size_t input, int worker, const Batch *batch,
                        Arena *arena) {
    if (!watermarks->trackers[input].observers) return;
    Observer *observer = &watermarks->trackers[input].observers[worker];
    Source *source = watermarks->graph->inputs.items[input]->source;
    Evaluation marks = evaluator_run(observer->evaluator, batch, arena);
    const int64_t *values = marks.columns[0].values;

    SplitTime *time = NULL;
    uint64_t current = 0;
    for (uint32_t row = 0, failures = 0; row < batch->row_count; row++) {
        uint64_t id = source->type->split_of
                          ? source->type->split_of(source, worker, batch_origin(batch, row))
                          : 0;
        if (!time || id != current) time = split_time(&observer->seen, current = id, 0);

        bool failed = failures < marks.failure_count && marks.failures[failures].row == row;
        failures += failed;
        if (!failed && !vector_is_null(&marks.columns[0], row))
            time->watermark_us = MAX(time->watermark_us, values[row]);
    }
}

// Adds the step's findings to the tracker.
static void merge_observers(Tracker *tracker, int workers) {
    for (int worker = 0; worker < workers; worker++) {
        SplitTimes *seen = &tracker->observers[worker].seen;
        for (size_t i = 0; i < seen->times.count; i++) {
            SplitTime *time = split_time(&tracker->splits, split_id(seen, i), 0);
            time->watermark_us = MAX(time->watermark_us, seen->times.items[i].watermark_us);
            tracker->active_at_ms = time->active_at_ms = tracker->reading_ms;
            tracker->greatest_us = MAX(tracker->greatest_us, time->watermark_us);
        }
        split_times_deinit(seen);
    }
}

static void advance_input(Tracker *tracker, Input *input, Arena *arena) {
    const SourceType *type = input->source->type;
    SplitList splits = {0};
    if (type->list_splits) {
        type->list_splits(input->source, &splits, arena);
    } else {
        ARENA_PUSH(arena, &splits, (Split){.has_input = input->has_backlog});
    }

    SplitTimes unfinished = {0};
    int64_t now_ms = tracker->reading_ms, least_us = INT64_MAX;
    for (Split *split = splits.items; split < splits.items + splits.count; split++) {
        SplitTime time = *split_time(&tracker->splits, split->id, now_ms);
        if (split->has_input) time.active_at_ms = now_ms;
        *split_time(&unfinished, split->id, now_ms) = time;
        split->watermark_us = time.watermark_us;
        if (!input->idle_timeout_ms || now_ms - time.active_at_ms < input->idle_timeout_ms)
            least_us = MIN(least_us, time.watermark_us);
        tracker->active_at_ms = MAX(tracker->active_at_ms, time.active_at_ms);
    }
    split_times_deinit(&tracker->splits);
    tracker->splits = unfinished;
    if (type->favour_behind && tracker->feeds_state) type->favour_behind(input->source, &splits);

    StreamTime *time = &input->time;
    time->watermark_us = MAX(time->watermark_us, MIN(least_us, tracker->greatest_us));
    time->is_idle =
        input->idle_timeout_ms && now_ms - tracker->active_at_ms >= input->idle_timeout_ms;
}

static bool is_aligned(const Watermarks *watermarks, size_t input) {
    return watermarks->trackers[input].feeds_state &&
           !watermarks->graph->inputs.items[input]->ended;
}

// Rows that are ahead of another input's only fill the state. The two may have nothing to do with
// each other, though, so the one ahead still gets a turn now and then.
static void hold_inputs_ahead(Watermarks *watermarks) {
    const Graph *graph = watermarks->graph;
    int64_t least_us = INT64_MAX;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (is_aligned(watermarks, i) && graph->inputs.items[i]->has_backlog)
            least_us = MIN(least_us, graph->inputs.items[i]->time.watermark_us);

    bool all_may_read = watermarks->reading_steps % STEPS_HELD_MAX == 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Input *input = graph->inputs.items[i];
        input->is_ahead =
            !all_may_read && is_aligned(watermarks, i) && input->time.watermark_us > least_us;
    }
}

void watermarks_advance(Watermarks *watermarks, Arena *arena) {
    const Graph *graph = watermarks->graph;
    int64_t now_ms = clock_monotonic_ms();
    int64_t step_ms = MIN(now_ms - watermarks->advanced_at_ms, STEP_MS_MAX);
    watermarks->advanced_at_ms = now_ms;

    bool any_read = false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Tracker *tracker = &watermarks->trackers[i];
        Input *input = graph->inputs.items[i];
        if (!tracker->observers) continue;
        any_read |= input->was_read;
        // A split is not silent while nobody listens.
        if (input->was_read) tracker->reading_ms += step_ms;
        merge_observers(tracker, graph->spec->workers);
        if (input->was_read || input->ended) advance_input(tracker, input, arena);
    }
    watermarks->reading_steps += any_read;
    hold_inputs_ahead(watermarks);
}

// Splits are stored as pairs of an id and a watermark.
json_t *watermarks_save(const Watermarks *watermarks, const Input *input) {
    const Tracker *tracker = tracker_of(watermarks, input);
    if (!tracker) return NULL;
    json_t *splits = json_array();
    for (size_t i = 0; i < tracker->splits.times.count; i++)
        if (tracker->splits.times.items[i].watermark_us != TIME_NONE)
            json_array_append_new(
                splits, json_pack("[I, I]", (json_int_t)split_id(&tracker->splits, i),
                                  (json_int_t)tracker->splits.times.items[i].watermark_us));
    return json_pack("{s:I, s:I, s:o}", "watermark", (json_int_t)input->time.watermark_us,
                     "greatest", (json_int_t)tracker->greatest_us, "splits", splits);
}

void watermarks_restore(Watermarks *watermarks, Input *input, const json_t *saved) {
    Tracker *tracker = tracker_of(watermarks, input);
    if (!tracker || !saved) return;
    input->time.watermark_us = json_integer_value(json_object_get(saved, "watermark"));
    tracker->greatest_us = json_integer_value(json_object_get(saved, "greatest"));
    const json_t *splits = json_object_get(saved, "splits");
    for (size_t i = 0; i < json_array_size(splits); i++) {
        const json_t *pair = json_array_get(splits, i);
        uint64_t id = (uint64_t)json_integer_value(json_array_get(pair, 0));
        split_time(&tracker->splits, id, 0)->watermark_us =
            json_integer_value(json_array_get(pair, 1));
    }
}

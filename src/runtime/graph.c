#include "runtime/graph.h"

#include "runtime/values_source.h"
#include "runtime/watermarks.h"

static Input *add_input(Graph *graph, Input input) {
    input.time.watermark_us = TIME_NONE;
    Input *added = arena_copy(&graph->arena, &input, sizeof input);
    ARENA_PUSH(&graph->arena, &graph->inputs, added);
    return added;
}

// Work that reads everything has a marker of its own, so that it cannot move the streaming one, or
// settle a rollback for it.
static const char *marker_name(Graph *graph, const char *job) {
    if (!job) job = graph->spec->name;
    return graph->spec->mode == JOB_STREAMING ? job : arena_printf(&graph->arena, "%s:batch", job);
}

static void add_target(Graph *graph, const JobSink *spec) {
    Arena *arena = &graph->arena;
    Target target = {spec->name, marker_name(graph, spec->job), spec->sink, spec};
    readings_add(&target.readings, &spec->insert, arena);
    for (size_t i = 0; i < target.readings.count; i++) {
        Input *input =
            i < spec->insert.input_count
                ? graph->inputs.items[spec->insert.inputs[i].source]
                : add_input(graph, (Input){values_source_create(), .connector = "values"});
        ARENA_PUSH(arena, &target.feeds, (Feed){input, target.readings.items[i]});
    }
    for (size_t i = 0; i < spec->other_count; i++)
        readings_add(&target.readings, &spec->others[i], arena);
    ARENA_PUSH(arena, &graph->targets, target);
}

bool graph_init(Graph *graph, const JobSpec *spec, JobStats *stats, Error *err) {
    *graph = (Graph){spec, .stats = stats};
    for (size_t i = 0; i < spec->source_count; i++)
        add_input(graph, (Input){spec->sources[i].source, spec->sources[i].plan,
                                 spec->sources[i].connector, spec->sources[i].idle_timeout_ms,
                                 spec->sources[i].drift_ms});

    if (spec->dead_letter)
        ARENA_PUSH(&graph->arena, &graph->targets,
                   (Target){spec->dead_letter_name, marker_name(graph, NULL), spec->dead_letter});
    for (size_t i = 0; i < spec->sink_count; i++)
        add_target(graph, &spec->sinks[i]);
    if (spec->dead_letter) graph->dead_letter = &graph->targets.items[0];

    graph->watermarks = watermarks_create(graph);
    graph->pool = task_pool_create(spec->workers, err);
    return graph->pool;
}

void graph_deinit(Graph *graph) {
    watermarks_destroy(graph->watermarks);
    task_pool_destroy(graph->pool);
    for (size_t i = 0; i < graph->targets.count; i++) {
        marker_deinit(&graph->targets.items[i].marker);
        json_decref(graph->targets.items[i].positions);
    }
    for (size_t i = graph->spec->source_count; i < graph->inputs.count; i++)
        graph->inputs.items[i]->source->type->destroy(graph->inputs.items[i]->source);
    arena_deinit(&graph->arena);
}

// match.c: the rule for MATCH_RECOGNIZE.
#include "sql/match.h"

#include "sql/stream/ranking_rules.h"
#include "sql/stream/steps.h"

#include <inttypes.h>

static void append_quantifier(Buffer *out, const MatchVariable *variable) {
    uint64_t min = variable->min_rows, max = variable->max_rows;
    if (min == max) {
        if (min > 1) buffer_printf(out, "{%" PRIu64 "}", min);
        return;
    }
    if (max == 1) {
        buffer_append_byte(out, '?');
        return;
    }
    if (max != MATCH_UNBOUNDED) {
        buffer_printf(out, "{%" PRIu64 ",%" PRIu64 "}", min, max);
    } else if (min > 1) {
        buffer_printf(out, "{%" PRIu64 ",}", min);
    } else {
        buffer_append_byte(out, min == 0 ? '*' : '+');
    }
    if (!variable->is_greedy) buffer_append_byte(out, '?');
}

static const char *pattern_text(const PlanMatch *match, bool with_names, Arena *arena) {
    Buffer text = {0};
    for (size_t i = 0; i < match->variables.count; i++) {
        const MatchVariable *variable = &match->variables.items[i];
        buffer_printf(&text, "%s%s", i > 0 ? " " : "", with_names ? variable->name : ".");
        append_quantifier(&text, variable);
    }
    const char *copy = arena_text(arena, buffer_bytes(&text));
    buffer_deinit(&text);
    return copy;
}

static const Stream *with_fresh_clock(StreamPlanner *planner, const Stream *input, uint32_t time,
                                      Span span) {
    Binding *binding = &planner->binding;
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, input->plan, 0, plan_width(input->plan));
    outputs.values.items[time] = binding_call(binding, span, "PROCTIME", NULL, 0);
    return stream_project(planner, input, outputs.values.items, input->plan->schema);
}

// Over input that ends, its final rows and any timestamp will do.
static const Stream *ordered_input(StreamPlanner *planner, Site *site, bool *by_clock) {
    const PlanMatch *match = site->node->match;
    Binding *binding = &planner->binding;
    const Stream *input = stream_changes(planner, site_input(planner, site, 0));
    if (input && input->mode != CHANGES_APPEND && planner->is_batch)
        input = stream_start(planner,
                             plan_fold_retractions(binding->binder, input->plan, binding->err));
    input = stream_require_appends(planner, input, "MATCH_RECOGNIZE", match->span);
    if (!input) return NULL;
    uint32_t time = match->order.items[0].column;
    TimeRole role = input->columns[time].time;
    if (!role && !planner->is_batch)
        return stream_refuse(planner, match->order_span,
                             "Declare a WATERMARK for it, or order by a PROCTIME() column.",
                             "in a stream, MATCH_RECOGNIZE must be ordered by a time attribute");

    *by_clock = role == TIME_ROLE_CLOCK;
    if (*by_clock) input = with_fresh_clock(planner, input, time, match->order_span);
    if (!input || match->order.count == 1) return input;
    return stream_time_sort(planner, input, match->partition, match->order, match->span);
}

const Stream *rule_match(StreamPlanner *planner, Site *site) {
    Arena *arena = planner->binding.arena;
    const PlanMatch *match = site->node->match;
    bool by_clock = false;
    const Stream *input = ordered_input(planner, site, &by_clock);
    if (!input) return NULL;

    PlanKeyed keyed = {
        KEYED_MATCH,
        {{match->partition, .waits = !by_clock, .time = match->order.items[0].column}},
        .by_clock = by_clock,
        .span = match->span,
        .details = match,
        .title =
            arena_printf(arena, "Match (%s)%s%s", pattern_text(match, true, arena),
                         stream_order_text(planner, " by ", input->plan, match->order),
                         stream_columns_text(planner, " for each ", input->plan, match->partition)),
        .keeps = "partial matches and their rows",
        .bound = match->within_us > 0 ? "WITHIN" : "the key's next rows, and by no TTL",
        .layout = arena_printf(arena, "1 %s within %" PRId64, pattern_text(match, false, arena),
                               match->within_us),
    };
    Stream *stream = stream_keyed(planner, keyed, site->node->schema, input, NULL);
    for (size_t i = 0; stream && i < match->results.list.count; i++) {
        if (match->results.list.items[i].kind != MATCH_TIME) continue;
        if (by_clock)
            return stream_refuse(planner, match->order_span, "Use MATCH_PROCTIME().",
                                 "MATCH_ROWTIME needs an order by event time");
        stream->columns[i].time = TIME_ROLE_EVENT;
    }
    return stream;
}

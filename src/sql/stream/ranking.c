// ranking.c: chooses the keyed node that keeps some ranks of each partition, and says what is known
// of its rows. The rules for ORDER BY and LIMIT are here, and the one for ranks is rank_filter.c.
#include "sql/stream/ranking_rules.h"

#include "sql/time_window.h"

#include <inttypes.h>

// Up to so many rows, rewriting them all in one entry costs less than searching pages.
enum { LISTED_ROWS_MAX = 256 };

const char *const rank_function_names[RANK_FUNCTION_COUNT] = {"ROW_NUMBER", "RANK", "DENSE_RANK"};

static ColumnList joined(Arena *arena, ColumnList first, ColumnList second) {
    ColumnList all = {0};
    for (size_t i = 0; i < first.count + second.count; i++) {
        uint32_t column = i < first.count ? first.items[i] : second.items[i - first.count];
        if (!column_list_has(all, column)) ARENA_PUSH(arena, &all, column);
    }
    return all;
}

static TimeRole sole_time(const Stream *input, SortKeys order) {
    return order.count == 1 ? input->columns[order.items[0].column].time : TIME_ROLE_NONE;
}

// Sets the window, if the partition has both bounds of one that the watermark closes.
static bool find_window(const Stream *input, ColumnList partition, PlanRanking *ranking) {
    for (size_t i = 0; i < partition.count; i++) {
        StreamColumn end = input->columns[partition.items[i]];
        if (end.edge != WINDOW_ROLE_END || end.window->by_clock) continue;
        for (size_t j = 0; j < partition.count; j++) {
            StreamColumn start = input->columns[partition.items[j]];
            if (start.edge != WINDOW_ROLE_START || start.window != end.window) continue;
            ranking->window = end.window;
            ranking->window_end = partition.items[i];
            return true;
        }
    }
    return false;
}

static ColumnList find_identity(Binding *binding, const Stream *input, ColumnList partition,
                                SortKeys order) {
    ColumnList known = joined(binding->arena, partition, (ColumnList){0});
    for (size_t i = 0; i < order.count; i++)
        ARENA_PUSH(binding->arena, &known, order.items[i].column);
    if (stream_is_unique(input, known)) return (ColumnList){0};

    ColumnList all = input->keys.count > 0 ? input->keys.items[0]
                                           : columns_between(binding, 0, plan_width(input->plan));
    ColumnList rest = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!column_list_has(known, all.items[i])) ARENA_PUSH(binding->arena, &rest, all.items[i]);
    return rest;
}

static void choose_top(Binding *binding, const Stream *input, PlanRanking *ranking,
                       PlanKeyed *keyed) {
    keyed->kind = KEYED_TOP;
    keyed->gives = CHANGES_RETRACT;
    keyed->keeps = input->mode == CHANGES_APPEND ? "the top rows of each key" : "every row";
    if (input->mode != CHANGES_APPEND)
        ranking->identity = find_identity(binding, input, keyed->inputs[0].keys, ranking->order);
    ranking->is_paged = ranking->function == RANK_ROW_NUMBER && !ranking->shows_rank &&
                        !ranking->has_bound_column && ranking->first == 1 &&
                        ranking->last > LISTED_ROWS_MAX;
}

static void choose_node(Binding *binding, const Stream *input, PlanRanking *ranking,
                        PlanKeyed *keyed) {
    bool appends = input->mode == CHANGES_APPEND;
    bool numbers = appends && ranking->function == RANK_ROW_NUMBER;
    bool keeps_one = numbers && ranking->last == 1;
    TimeRole time = sole_time(input, ranking->order);
    bool descends = time && ranking->order.items[0].descending;
    ranking->prefers_later =
        time && ranking_prefers_later(time, ranking->order.items[0], keeps_one);

    // Workers read the clock in no order.
    if (ranking->function == RANK_ROW_NUMBER && time == TIME_ROLE_CLOCK) ranking->order.count = 0;

    if (appends && find_window(input, keyed->inputs[0].keys, ranking)) {
        keyed->kind = KEYED_WINDOW_TOP;
        keyed->inputs[0].time = ranking->window_end;
        keyed->delay_us = time_window_delay(ranking->window);
        keyed->keeps = "the top rows of each key and window";
        keyed->bound = "the window";
    } else if (numbers && ranking->order.count == 0 && !descends && !ranking->has_bound_column) {
        keyed->kind = KEYED_DEDUPLICATE;
        keyed->keeps = "a count for each key";
    } else if (keeps_one && time) {
        if (time == TIME_ROLE_EVENT) keyed->inputs[0].time = ranking->order.items[0].column;
        keyed->kind = KEYED_DEDUPLICATE;
        keyed->gives = descends ? CHANGES_RETRACT : CHANGES_APPEND;
        keyed->keeps = descends ? "a row for each key" : "a mark for each key";
    } else {
        choose_top(binding, input, ranking, keyed);
    }
}

static const char *title_of(StreamPlanner *planner, const PlanNode *input, const PlanKeyed *keyed) {
    Arena *arena = planner->binding.arena;
    const PlanRanking *ranking = keyed->details;
    const char *last = ranking->has_bound_column ? input->schema->fields[ranking->bound_column].name
                                                 : arena_printf(arena, "%" PRId64, ranking->last);
    const char *what = arena_printf(arena, "Top %s", last);
    if (ranking->first > 1)
        what = arena_printf(arena, "Top %" PRId64 " to %s", ranking->first, last);
    if (ranking->function != RANK_ROW_NUMBER)
        what = arena_printf(arena, "%s of %s", what, rank_function_names[ranking->function]);
    if (keyed->kind == KEYED_DEDUPLICATE && ranking->last == 1)
        what = ranking->prefers_later ? "Keep the last row" : "Keep the first row";

    const char *order = stream_order_text(planner, " by ", input, ranking->order);
    return arena_printf(arena, "%s%s%s%s", what,
                        *order                                        ? order
                        : ranking->prefers_later && ranking->last > 1 ? " by latest arrival"
                                                                      : " by arrival",
                        stream_columns_text(planner, " for each ", input, keyed->inputs[0].keys),
                        ranking->window ? ", when the window closes" : "");
}

static const char *layout_of(StreamPlanner *planner, const PlanRanking *ranking) {
    Arena *arena = planner->binding.arena;
    const char *last = ranking->has_bound_column ? arena_printf(arena, "#%u", ranking->bound_column)
                                                 : arena_printf(arena, "%" PRId64, ranking->last);
    return arena_printf(arena, "1 %s %" PRId64 " to %s%s%s%s%s%s %s",
                        rank_function_names[ranking->function], ranking->first, last,
                        stream_order_layout(planner, ranking->order),
                        ranking->shows_rank ? " shown" : "", ranking->prefers_later ? " later" : "",
                        ranking->is_paged ? " paged" : "",
                        stream_columns_layout(planner, " identity ", ranking->identity),
                        ranking->window ? time_window_text(ranking->window, arena) : "always");
}

static const Type *with_rank(Binding *binding, const PlanNode *input) {
    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, input, 0, plan_width(input));
    outputs_add(binding, &outputs, binding_bigint(binding, 0, (Span){0}), "rank");
    return outputs_row(binding, &outputs);
}

// A row of a Top-N may be given long after the watermark has passed it.
static void describe_columns(Stream *stream, const Stream *input, KeyedKind kind) {
    stream_copy_columns(stream, 0, input);
    for (size_t i = 0; kind != KEYED_DEDUPLICATE && i < plan_width(input->plan); i++) {
        StreamColumn *column = &stream->columns[i];
        if (column->time == TIME_ROLE_CLOCK) continue;
        if (kind == KEYED_TOP || column->edge == WINDOW_ROLE_NONE) *column = (StreamColumn){0};
    }
}

static void describe_keys(StreamPlanner *planner, Stream *stream, const Stream *input,
                          ColumnList partition, const PlanRanking *ranking) {
    Arena *arena = planner->binding.arena;
    uint32_t rank = (uint32_t)plan_width(input->plan);
    if (ranking_goes_by_place(ranking))
        stream_add_key(planner, stream,
                       joined(arena, partition, (ColumnList){&rank, ranking->shows_rank}));
    // A row that an update moves to another partition may arrive there before it has left here.
    for (size_t i = 0; i < input->keys.count; i++)
        stream_add_key(planner, stream,
                       input->mode == CHANGES_APPEND
                           ? input->keys.items[i]
                           : joined(arena, input->keys.items[i], partition));
}

Stream *stream_rank(StreamPlanner *planner, const Stream *input, ColumnList partition,
                    PlanRanking wanted, Span span) {
    if (!input) return NULL;
    Binding *binding = &planner->binding;
    PlanRanking *ranking = arena_copy(binding->arena, &wanted, sizeof wanted);
    PlanKeyed keyed = {.inputs = {{partition}}, .span = span, .details = ranking};
    choose_node(binding, input, ranking, &keyed);
    keyed.title = title_of(planner, input->plan, &keyed);
    keyed.layout = layout_of(planner, ranking);

    const Type *schema =
        ranking->shows_rank ? with_rank(binding, input->plan) : input->plan->schema;
    Stream *stream = stream_keyed(planner, keyed, schema, input, NULL);
    if (!stream) return NULL;
    describe_columns(stream, input, keyed.kind);
    describe_keys(planner, stream, input, partition, ranking);
    return stream;
}

const Stream *stream_time_sort(StreamPlanner *planner, const Stream *input, ColumnList partition,
                               SortKeys order, Span span) {
    Arena *arena = planner->binding.arena;
    uint32_t time = order.items[0].column;
    bool by_clock = input->columns[time].time == TIME_ROLE_CLOCK;
    if (by_clock && order.count == 1) return input;

    PlanKeyed keyed = {
        KEYED_TIME_SORT,
        {{partition, .waits = !by_clock, .time = time}},
        .by_clock = by_clock,
        .span = span,
        .details = arena_copy(arena, &(PlanRanking){.order = order}, sizeof(PlanRanking)),
        .title = stream_order_text(planner, "Sort by ", input->plan, order),
        .keeps = "the rows that wait for their time",
        .bound = by_clock ? "the clock" : "the watermark",
        .layout = arena_printf(arena, "1%s", stream_order_layout(planner, order)),
    };
    Stream *stream = stream_keyed(planner, keyed, input->plan->schema, input, NULL);
    if (!stream) return NULL;
    stream_copy_columns(stream, 0, input);
    stream->keys = input->keys;
    return stream;
}

const Stream *rule_sort(StreamPlanner *planner, Site *site) {
    const PlanSort *sort = &site->node->sort;
    const Stream *input = stream_changes(planner, site_input(planner, site, 0));
    if (!input) return NULL;
    if (sort->limit == 0)
        return stream_filter(planner, input,
                             expr_boolean(&planner->binding.builder, false, sort->span));
    if (sort->limit < LIMIT_NONE - sort->offset) {
        PlanRanking ranking = {RANK_ROW_NUMBER, sort->keys, sort->offset + 1,
                               sort->offset + sort->limit};
        return stream_rank(planner, input, (ColumnList){0}, ranking, sort->span);
    }
    if (sort->offset > 0)
        return stream_refuse(planner, sort->span, "Add LIMIT.",
                             "in a stream, this OFFSET needs a limit");

    SortKey first = sort->keys.items[0];
    if (first.descending || !input->columns[first.column].time)
        return stream_refuse(planner, sort->span,
                             "Add LIMIT, start ORDER BY with a time attribute, or SET "
                             "'execution.runtime-mode' = 'batch'.",
                             "a stream can be sorted only by rising time");
    input = stream_require_appends(planner, input, "ORDER BY with no LIMIT", sort->span);
    return input ? stream_time_sort(planner, input, (ColumnList){0}, sort->keys, sort->span) : NULL;
}

// lookup.c: a lookup join in a stream. The table may change between a row and its retraction, so
// over retractions the entries that each row found are remembered, and the join is done with those.
#include "sql/lookup_plan.h"
#include "sql/optimizer.h"
#include "sql/stream/rules.h"
#include "sql/stream/steps.h"

static Stream *add_lookup(StreamPlanner *planner, const Stream *input, PlanLookup lookup,
                          const Field *added, size_t added_count) {
    Arena *arena = planner->binding.arena;
    size_t width = plan_width(input->plan);
    Field *fields = ARENA_ARRAY(arena, Field, width + added_count);
    for (size_t i = 0; i < width + added_count; i++)
        fields[i] = i < width ? input->plan->schema->fields[i] : added[i - width];
    PlanNode node = {PLAN_LOOKUP, type_row(arena, fields, width + added_count),
                     .lookup = arena_copy(arena, &lookup, sizeof lookup)};
    Stream *stream = stream_over(planner, &node, input);
    for (size_t i = 0; (lookup.is_unique || lookup.half == LOOKUP_FETCH) && i < input->keys.count;
         i++)
        stream_add_key(planner, stream, input->keys.items[i]);
    return stream;
}

static const Stream *remember_entries(StreamPlanner *planner, const Stream *input,
                                      const PlanLookup *lookup) {
    Arena *arena = planner->binding.arena;
    PlanLookup fetch = *lookup;
    fetch.half = LOOKUP_FETCH;
    fetch.passes_deletes = true;
    fetch.condition = NULL;
    const Stream *fetched =
        add_lookup(planner, input, fetch, &(Field){"found", type_of(TYPE_BINARY)}, 1);

    ColumnList key = input->keys.count > 0 ? input->keys.items[0] : (ColumnList){0};
    for (uint32_t i = 0; input->keys.count == 0 && i < plan_width(input->plan); i++)
        ARENA_PUSH(arena, &key, i);
    PlanKeyed keyed = {
        KEYED_RECALL,
        {{key}},
        CHANGES_RETRACT,
        .span = lookup->span,
        .title =
            arena_printf(arena, "Recall%s", stream_columns_text(planner, " by ", input->plan, key)),
        .keeps = "what each live row found in the lookup table",
        .layout = arena_printf(arena, "1 entries of %zu in %s", lookup->key_count,
                               stream_types_layout(planner, lookup->row)),
    };
    Stream *stream = stream_keyed(planner, keyed, fetched->plan->schema, fetched, NULL);
    if (!stream) return NULL;
    stream_copy_columns(stream, 0, input);
    for (size_t i = 0; i < input->keys.count; i++)
        stream_add_key(planner, stream, input->keys.items[i]);
    return stream;
}

static bool is_repeatable(StreamPlanner *planner, const PlanLookup *lookup, size_t value_count) {
    bool ok = !lookup->condition || stream_check_repeatable(planner, lookup->condition);
    for (size_t i = 0; ok && i < value_count; i++)
        ok = stream_check_repeatable(planner, lookup->values[i]);
    return ok;
}

const Stream *rule_lookup(StreamPlanner *planner, Site *site) {
    Binding *binding = &planner->binding;
    const PlanNode *node = site->node;
    const Stream *input = stream_changes(planner, site_input(planner, site, 0));
    if (!input) return NULL;
    PlanLookup lookup = *node->lookup;
    size_t width = plan_width(input->plan), count = plan_width(node) - width;
    const Field *added = node->schema->fields + width;
    if (input->mode == CHANGES_APPEND) return add_lookup(planner, input, lookup, added, count);

    if (!is_repeatable(planner, &lookup, count)) return NULL;
    input = remember_entries(planner, input, &lookup);
    if (!input) return NULL;
    lookup.half = LOOKUP_EXPAND;
    if (lookup.condition)
        lookup.condition = expr_make_room(lookup.condition, width, 1, binding->arena);
    const Stream *joined = add_lookup(planner, input, lookup, added, count);

    Outputs outputs = {0};
    outputs_add_columns(binding, &outputs, joined->plan, 0, width);
    outputs_add_columns(binding, &outputs, joined->plan, width + 1, width + 1 + count);
    return stream_project(planner, joined, outputs.values.items, node->schema);
}

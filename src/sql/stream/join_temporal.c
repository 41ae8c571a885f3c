// join_temporal.c: FOR SYSTEM_TIME AS OF an event time.
#include "sql/changes.h"
#include "sql/stream/join_draft.h"

// The first key of the versions that the join compares whole.
static const ColumnList *find_version_key(const JoinDraft *draft) {
    const Stream *versions = draft->inputs[1];
    ColumnList compared = join_draft_keys(draft, 1);
    for (size_t i = 0; i < versions->keys.count; i++) {
        const ColumnList *key = &versions->keys.items[i];
        size_t found = 0;
        while (found < key->count && column_list_has(compared, key->items[found]))
            found++;
        if (found == key->count) return key;
    }
    return NULL;
}

// Versions are kept by their key alone, so any other equality is tested on the one that is found.
static bool keep_only_key(JoinDraft *draft, ColumnList version_key) {
    Binding *binding = &draft->planner->binding;
    const Type *pair = draft->site->node->schema;
    size_t width = plan_width(draft->inputs[0]->plan);
    PlanJoin *join = &draft->details.join, kept = {join->kind, .span = join->span};
    ExprList tests = {0};
    ColumnList taken = {0};
    for (size_t i = 0; i < join->keys.count; i++) {
        JoinKey key = join->keys.items[i];
        if (column_list_has(version_key, key.right) && !column_list_has(taken, key.right)) {
            ARENA_PUSH(binding->arena, &taken, key.right);
            ARENA_PUSH(binding->arena, &kept.keys, key);
            continue;
        }
        ARENA_PUSH(
            binding->arena, &tests,
            BINDING_CALL(binding, join->span, key.nulls_match ? "IS NOT DISTINCT FROM" : "=",
                         planner_column(&binding->builder, pair, key.left, join->span),
                         planner_column(&binding->builder, pair, width + key.right, join->span)));
    }
    if (join->condition) ARENA_PUSH(binding->arena, &tests, join->condition);
    kept.condition = tests.count > 0 ? binding_all(binding, tests, join->span) : NULL;
    *join = kept;
    return !stream_has_failed(draft->planner);
}

// Among retractions, a version that a filter drops leaves no word of when the one before it ended.
// Gives such a filter's test, unless it reads only the key.
static const Expr *find_gap_maker(const PlanNode *plan, ColumnList key, Arena *arena) {
    if (plan->kind != PLAN_PROJECT && plan->kind != PLAN_FILTER) return NULL;
    const PlanNode *input = plan->inputs[0];
    if (!input->changes || input->changes->mode != CHANGES_RETRACT) return NULL;
    if (plan->kind == PLAN_FILTER) {
        bool *reads = ARENA_ARRAY(arena, bool, plan_width(input));
        expr_mark_columns(plan->predicate, reads);
        for (size_t i = 0; i < plan_width(input); i++)
            if (reads[i] && !column_list_has(key, i)) return plan->predicate;
        return find_gap_maker(input, key, arena);
    }
    ColumnList below = {0};
    for (size_t i = 0; i < key.count; i++)
        if (plan->expressions[key.items[i]]->kind == EXPR_COLUMN)
            ARENA_PUSH(arena, &below, plan->expressions[key.items[i]]->index);
    return find_gap_maker(input, below, arena);
}

const Stream *plan_temporal_join(JoinDraft draft) {
    StreamPlanner *planner = draft.planner;
    Arena *arena = planner->binding.arena;
    PlanJoin join = draft.details.join;
    const Stream *rows = stream_changes(planner, site_input(planner, draft.site, 0));
    const Stream *versions =
        rows ? stream_versions(planner, site_input(planner, draft.site, 1)) : NULL;
    if (!versions) return NULL;
    draft.inputs[0] = rows;
    draft.inputs[1] = versions;

    bool has_time = rows->columns[join.left_time].time == TIME_ROLE_EVENT;
    if (!has_time || versions->columns[join.right_time].time != TIME_ROLE_EVENT)
        return stream_refuse(planner, join.span,
                             "A join that goes by no time, or an aggregate, makes a time attribute "
                             "a plain column. Put the temporal join before it.",
                             "the %s side of this temporal join has lost its event time",
                             has_time ? "right" : "left");
    const ColumnList *key = find_version_key(&draft);
    if (!key)
        return stream_refuse(planner, join.span,
                             "Give the table a PRIMARY KEY, or join a view that keeps the last row "
                             "of each key, and compare every column of that key with =.",
                             "a temporal join must compare the whole key of its versioned table");
    const Expr *gap_maker = find_gap_maker(versions->plan, *key, arena);
    if (gap_maker)
        return stream_refuse(planner, gap_maker->span, "Test it in the ON of the join instead.",
                             "this condition would hide versions from a temporal join, which "
                             "would then use outdated ones");
    if (!keep_only_key(&draft, *key)) return NULL;

    bool appends = rows->mode == CHANGES_APPEND;
    draft.keyed = (PlanKeyed){
        KEYED_TEMPORAL_JOIN,
        {{.waits = true, .time = join.left_time},
         {.ttl_ms = planner->ttl_ms, .time = join.right_time}},
        appends ? CHANGES_APPEND : CHANGES_RETRACT,
        .title = arena_printf(arena, ", as of %s", rows->plan->schema->fields[join.left_time].name),
        .keeps = appends ? "the latest version of each key, and rows ahead of the watermark"
                         : "every version, and the one that each left row met",
        .layout = arena_printf(arena, " versions by %u", join.right_time),
    };
    Stream *result = join_draft_finish(&draft);
    for (size_t i = 0; i < plan_width(rows->plan); i++)
        if (i == join.left_time || rows->columns[i].time == TIME_ROLE_CLOCK)
            join_draft_keep_column(&draft, result, 0, i);
    return result;
}

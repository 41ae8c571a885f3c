#include "sql/stream/join_draft.h"

static size_t left_width(const JoinDraft *draft) {
    return plan_width(draft->inputs[0]->plan);
}

ColumnList join_draft_keys(const JoinDraft *draft, size_t side) {
    const PlanJoin *join = &draft->details.join;
    ColumnList columns = {0};
    for (size_t i = 0; i < join->keys.count; i++)
        ARENA_PUSH(draft->planner->binding.arena, &columns,
                   side ? join->keys.items[i].right : join->keys.items[i].left);
    return columns;
}

static bool is_never_filled(JoinKind kind, size_t side) {
    return join_gives_right(kind) ? !join_shows_alone(kind, !side) : side == 0;
}

void join_draft_keep_column(const JoinDraft *draft, Stream *result, size_t side, size_t column) {
    if (result && is_never_filled(draft->details.join.kind, side))
        result->columns[side * left_width(draft) + column] = draft->inputs[side]->columns[column];
}

// A row that is filled with NULLs has no key on that side.
static void derive_keys(const JoinDraft *draft, Stream *result) {
    StreamPlanner *planner = draft->planner;
    Arena *arena = planner->binding.arena;
    const Stream *left = draft->inputs[0], *right = draft->inputs[1];
    JoinKind kind = draft->details.join.kind;
    // Rows come in the order of their times, so a key's new row may go before the old one's
    // retraction.
    if (draft->keyed.inputs[0].waits && left->mode != CHANGES_APPEND) return;
    bool finds_one[] = {kind >= JOIN_SINGLE || draft->keyed.kind == KEYED_TEMPORAL_JOIN ||
                            stream_is_unique(right, join_draft_keys(draft, 1)),
                        stream_is_unique(left, join_draft_keys(draft, 0))};
    for (size_t side = 0; side < 2; side++) {
        const Stream *input = draft->inputs[side];
        if (!finds_one[side] || !is_never_filled(kind, side)) continue;
        // A left row meets the version of its own time.
        if (side == 1 && draft->keyed.kind == KEYED_TEMPORAL_JOIN) continue;
        for (size_t i = 0; i < input->keys.count; i++)
            stream_add_key(
                planner, result,
                column_list_shift(input->keys.items[i], side * left_width(draft), arena));
    }

    for (size_t i = 0; kind < JOIN_FULL && i < left->keys.count; i++)
        for (size_t j = 0; j < right->keys.count; j++) {
            ColumnList both = column_list_shift(right->keys.items[j], left_width(draft), arena);
            for (size_t at = 0; at < left->keys.items[i].count; at++)
                ARENA_PUSH(arena, &both, left->keys.items[i].items[at]);
            stream_add_key(planner, result, both);
        }
}

static const char *describe(const JoinDraft *draft) {
    const PlanNode *inputs[] = {draft->inputs[0]->plan, draft->inputs[1]->plan};
    PlanNode node = {PLAN_JOIN, draft->site->node->schema, inputs, 2, .join = draft->details.join};
    node.join.as_of = AS_OF_NONE;
    Buffer text = {0};
    plan_append_line(&text, &node, 0);
    buffer_append_text(&text, draft->keyed.title);
    const char *title = arena_text(draft->planner->binding.arena, buffer_bytes(&text));
    buffer_deinit(&text);
    return title;
}

static const Expr *without_name(const Expr *expr, void *arena) {
    if (expr->kind != EXPR_COLUMN) return expr;
    Expr *column = arena_copy(arena, expr, sizeof *expr);
    column->name = arena_printf(arena, "#%u", expr->index);
    return column;
}

// These words are stored. The condition decides the tallies, and a TTL adds a time to each row.
static const char *lay_out(const JoinDraft *draft) {
    static const char *const kinds[] = {
        [JOIN_INNER] = "inner", [JOIN_LEFT] = "left",     [JOIN_RIGHT] = "right",
        [JOIN_FULL] = "full",   [JOIN_SINGLE] = "single", [JOIN_SEMI] = "semi",
        [JOIN_ANTI] = "anti",   [JOIN_MARK] = "mark",
    };
    Arena *arena = draft->planner->binding.arena;
    const PlanJoin *join = &draft->details.join;
    Buffer text = {0};
    buffer_printf(&text, "1 %s%s", kinds[join->kind], draft->keyed.layout);
    for (size_t i = 0; i < join->keys.count; i++)
        if (join->keys.items[i].nulls_match) buffer_printf(&text, " nulls match in %zu", i);
    for (size_t side = 0; side < 2; side++) {
        if (draft->details.is_single[side]) buffer_printf(&text, " one row of %zu", side);
        if (stream_ttl(draft->planner, draft->keyed.inputs[side].ttl_ms) && !draft->keyed.bound)
            buffer_printf(&text, " ttl on %zu", side);
    }
    if (join->condition) {
        buffer_append_text(&text, " where ");
        expr_append_text(&text, expr_rewrite(join->condition, without_name, arena, arena));
    }
    const char *layout = arena_text(arena, buffer_bytes(&text));
    buffer_deinit(&text);
    return layout;
}

Stream *join_draft_finish(JoinDraft *draft) {
    StreamPlanner *planner = draft->planner;
    Arena *arena = planner->binding.arena;
    const PlanNode *node = draft->site->node;
    PlanJoin *join = &draft->details.join;
    if (draft->keyed.gives != CHANGES_APPEND && !stream_check_repeatable(planner, join->condition))
        return NULL;
    const Expr *filter = join->kind == JOIN_INNER ? join->condition : NULL;
    if (filter) join->condition = NULL;

    bool *is_read = ARENA_ARRAY(arena, bool, plan_width(node));
    for (size_t i = 0; i < plan_width(node); i++)
        is_read[i] = site_is_read(draft->site, i);
    if (filter) expr_mark_columns(filter, is_read);
    draft->details.is_read = is_read;

    PlanKeyed keyed = draft->keyed;
    for (size_t side = 0; side < 2; side++)
        keyed.inputs[side].keys = join_draft_keys(draft, side);
    keyed.span = join->span;
    keyed.details = arena_copy(arena, &draft->details, sizeof draft->details);
    keyed.title = describe(draft);
    keyed.layout = lay_out(draft);
    Stream *result = stream_keyed(planner, keyed, node->schema, draft->inputs[0], draft->inputs[1]);
    derive_keys(draft, result);
    return filter ? stream_filter(planner, result, filter) : result;
}

// join_window.c: a join whose keys hold the start and the end of a window on event time.
#include "sql/stream/join_draft.h"
#include "sql/time_window.h"

// The key that is this edge on both sides, of the windows of `like` unless that is NULL.
static const JoinKey *find_edge(const JoinDraft *draft, WindowRole edge, const JoinKey *like) {
    const StreamColumn *left = draft->inputs[0]->columns, *right = draft->inputs[1]->columns;
    const PlanJoin *join = &draft->details.join;
    for (size_t i = 0; i < join->keys.count; i++) {
        const JoinKey *key = &join->keys.items[i];
        StreamColumn a = left[key->left], b = right[key->right];
        if (a.edge != edge || b.edge != edge || !time_window_equal(a.window, b.window) ||
            a.window->by_clock || b.window->by_clock)
            continue;
        if (!like || (a.window == left[like->left].window && b.window == right[like->right].window))
            return key;
    }
    return NULL;
}

const Stream *plan_window_join(JoinDraft draft) {
    Arena *arena = draft.planner->binding.arena;
    const JoinKey *end = find_edge(&draft, WINDOW_ROLE_END, NULL);
    if (!end || !find_edge(&draft, WINDOW_ROLE_START, end)) return NULL;

    const TimeWindow *window = draft.inputs[0]->columns[end->left].window;
    const char *text = time_window_text(window, arena);
    draft.details.window = window;
    draft.keyed = (PlanKeyed){
        KEYED_WINDOW_JOIN,
        {{.time = end->left}, {.time = end->right}},
        CHANGES_APPEND,
        .delay_us = time_window_delay(window),
        .title = arena_printf(arena, ", in each window of %s", text),
        .keeps = "the rows of open windows",
        .bound = "the window",
        .layout = arena_printf(arena, " %s", text),
    };
    Stream *result = join_draft_finish(&draft);
    for (size_t side = 0; side < 2; side++) {
        const Stream *input = draft.inputs[side];
        const TimeWindow *own = input->columns[draft.keyed.inputs[side].time].window;
        for (size_t i = 0; i < plan_width(input->plan); i++)
            if (input->columns[i].edge && input->columns[i].window == own)
                join_draft_keep_column(&draft, result, side, i);
    }
    return result;
}

// join.c: chooses the keyed operator for a join, and plans the one that goes by no time.
#include "sql/stream/join_draft.h"
#include "sql/stream/rules.h"

static const Stream *plan_regular_join(JoinDraft draft) {
    PlanJoin *join = &draft.details.join;
    bool appends = true;
    for (size_t side = 0; side < 2; side++) {
        const Stream *input = draft.inputs[side];
        appends &= input->mode == CHANGES_APPEND;
        // Nothing enforces the key of a table that only appends.
        draft.details.is_single[side] =
            input->mode != CHANGES_APPEND && stream_is_unique(input, join_draft_keys(&draft, side));
        draft.keyed.inputs[side].ttl_ms = join->ttl_ms[side];
    }
    if (join->kind == JOIN_SINGLE && draft.details.is_single[1]) join->kind = JOIN_LEFT;
    // Only whether there is a right row matters, and the newest is the last to expire.
    if (!join_gives_right(join->kind) && !join->condition &&
        draft.inputs[1]->mode == CHANGES_APPEND)
        draft.details.is_single[1] = true;

    bool only_adds = join->kind == JOIN_INNER || join->kind == JOIN_SEMI;
    draft.keyed.kind = KEYED_JOIN;
    draft.keyed.gives = appends && only_adds ? CHANGES_APPEND : CHANGES_RETRACT;
    draft.keyed.keeps = "the rows of both inputs";
    return join_draft_finish(&draft);
}

const Stream *rule_join(StreamPlanner *planner, Site *site) {
    const PlanNode *node = site->node;
    if (node->join.mark_unknown) {
        const PlanNode *marks = join_without_unknown(&planner->binding, node);
        return marks ? stream_of(planner, site_replace(planner, site, marks)) : NULL;
    }
    JoinDraft draft = {planner, site, .details = {node->join},
                       .keyed = {.title = "", .layout = ""}};
    if (node->join.as_of) return plan_temporal_join(draft);

    for (size_t side = 0; side < 2; side++) {
        draft.inputs[side] = stream_changes(planner, site_input(planner, site, side));
        if (!draft.inputs[side]) return NULL;
    }
    const Stream *timed = NULL;
    if (draft.inputs[0]->mode == CHANGES_APPEND && draft.inputs[1]->mode == CHANGES_APPEND) {
        timed = plan_window_join(draft);
        if (!timed && !stream_has_failed(planner)) timed = plan_interval_join(draft);
    }
    return timed || stream_has_failed(planner) ? timed : plan_regular_join(draft);
}

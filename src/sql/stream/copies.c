// copies.c: plans the ROW_NUMBER() that tells equal rows apart, as INTERSECT ALL and EXCEPT ALL do.
// It has no order, so a count for each distinct row is all that it needs.
#include "expr/aggregate.h"
#include "sql/stream/rules.h"

const Stream *rule_number_copies(StreamPlanner *planner, Site *site) {
    const PlanNode *node = site->node;
    const PlanWindow *window = &node->window;
    ColumnList all = columns_between(&planner->binding, 0, plan_width(node->inputs[0]));
    if (window->order.count > 0 || window->calls.count != 1 ||
        strcmp(window->calls.items[0].aggregate->name, "ROW_NUMBER") != 0 ||
        !column_list_covers(window->partition, all))
        return NULL;
    const Stream *input = stream_changes(planner, site_input(planner, site, 0));
    if (!input) return NULL;

    PlanKeyed keyed = {KEYED_COPIES,
                       {{all}},
                       input->mode,
                       .title = "Number equal rows",
                       .keeps = "a count for each distinct row",
                       .layout = "1"};
    Stream *stream = stream_keyed(planner, keyed, node->schema, input, NULL);
    stream_add_key(planner, stream, columns_between(&planner->binding, 0, plan_width(node)));
    return stream;
}

// lookup_text.c: a lookup join as EXPLAIN shows it.
#include "sql/lookup_plan.h"

static void append_test(Buffer *out, const char *lead, const Expr *test) {
    if (!test) return;
    buffer_append_text(out, lead);
    expr_append_text(out, test);
}

static void append_kept(Buffer *out, const PlanLookup *lookup) {
    if (lookup->source->is_served) {
        buffer_append_text(out, " [asks the server; any cache is bounded by its options and by "
                                "the memory budget]");
        return;
    }
    buffer_append_text(out, " [keeps a copy of (");
    for (size_t i = 0; i < lookup->row->field_count; i++)
        append_test(out, i > 0 ? ", " : "", lookup->fetched[i]);
    buffer_append_byte(out, ')');
    append_test(out, " where ", lookup->filter);
    buffer_append_text(out, ", bounded by the table, on disk if large, in no checkpoint]");
}

void lookup_append_text(Buffer *out, const PlanNode *node) {
    const PlanLookup *lookup = node->lookup;
    const char *kind = lookup->is_outer ? "Left" : "Inner";
    if (lookup->half == LOOKUP_EXPAND) {
        buffer_printf(out, "%s join with the rows that were found", kind);
        append_test(out, " where ", lookup->condition);
        return;
    }
    buffer_printf(out, "%s lookup in %s", kind, lookup->source->table->name);
    for (size_t i = 0; i < lookup->key_count; i++) {
        append_test(out, i > 0 ? ", " : " on ", lookup->probes[i]);
        append_test(out, " = ", lookup->fetched[i]);
    }
    append_test(out, " where ", lookup->condition);
    if (lookup->retry.attempts > 0)
        buffer_printf(out, ", retrying a miss %lld times after %lld ms",
                      (long long)lookup->retry.attempts, (long long)lookup->retry.delay_ms);
    append_kept(out, lookup);
}

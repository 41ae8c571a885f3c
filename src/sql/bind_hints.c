#include "sql/bind_hints.h"

#include "base/options.h"
#include "base/text.h"

// The name that a hint may call it by, or NULL.
static const char *name_of(const AstFrom *from) {
    if (from->alias.name.text) return from->alias.name.text;
    return from->kind == FROM_TABLE ? from->table.name.object : NULL;
}

static bool has_name(const AstFrom *from, const char *name) {
    if (from->kind == FROM_JOIN)
        return has_name(from->join.left, name) || has_name(from->join.right, name);
    return name_of(from) && strcmp(name_of(from), name) == 0;
}

// Leaves `ttl_ms` as it is if the hint does not name the table.
static bool read_ttl(Binding *binding, const AstSelect *select, const AstFrom *from,
                     int64_t *ttl_ms) {
    if (!from || !name_of(from)) return true;
    const char *key = arena_printf(binding->arena, HINT_STATE_TTL "%s", name_of(from));
    if (!properties_find(&select->hints, key)) return true;
    const Option table[] = {{key, OPTION_DURATION, .max = "36500 d"}, {0}};
    OptionReader reader = options_start(&select->hints, binding->arena);
    if (!options_read(&reader, "", table, ttl_ms, binding->err)) return false;
    if (*ttl_ms == 0) *ttl_ms = TTL_FOR_EVER;
    return true;
}

// The option, if this is one of a LOOKUP hint that names the table or its alias. Else NULL.
static const char *lookup_option(const Property *hint, const AstFrom *from) {
    if (!text_starts_with(hint->key, HINT_LOOKUP) || !is_temporal_table(from)) return NULL;
    const char *table = hint->key + strlen(HINT_LOOKUP), *end = strchr(table, '\n');
    if (!end) return NULL;
    Bytes name = {table, (size_t)(end - table)};
    const char *dot = memrchr(table, '.', name.length);
    Bytes last = dot ? (Bytes){dot + 1, (size_t)(end - dot - 1)} : name;
    const char *object = from->table.name.object;
    return (name_of(from) && bytes_equal(name, bytes_of(name_of(from)))) ||
                   (object && bytes_equal(last, bytes_of(object)))
               ? end + 1
               : NULL;
}

static bool names_lookup_table(const Property *hint, const AstFrom *from) {
    if (from->kind != FROM_JOIN) return lookup_option(hint, from);
    return names_lookup_table(hint, from->join.left) || names_lookup_table(hint, from->join.right);
}

static const Properties *read_lookup(Binding *binding, const AstSelect *select,
                                     const AstFrom *from) {
    Properties options = {0};
    for (size_t i = 0; i < select->hints.count; i++) {
        Property option = select->hints.items[i];
        option.key = lookup_option(&option, from);
        if (option.key) properties_put(&options, option, binding->arena);
    }
    return options.count ? arena_copy(binding->arena, &options, sizeof options) : NULL;
}

static const PlanNode *mark_join(Arena *arena, const PlanNode *plan, Span span,
                                 const PlanJoin *hinted) {
    PlanNode *node = arena_copy(arena, plan, sizeof *plan);
    if (plan->kind == PLAN_JOIN && plan->join.span.script == span.script &&
        plan->join.span.start == span.start && plan->join.span.end == span.end) {
        memcpy(node->join.ttl_ms, hinted->ttl_ms, sizeof node->join.ttl_ms);
        node->join.lookup_hint = hinted->lookup_hint;
        return node;
    }
    const PlanNode **inputs = ARENA_ARRAY(arena, const PlanNode *, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++)
        inputs[i] = mark_join(arena, plan->inputs[i], span, hinted);
    node->inputs = inputs;
    return node;
}

static const PlanNode *mark_joins(Binding *binding, const AstSelect *select, const AstFrom *from,
                                  const PlanNode *plan) {
    if (!plan || from->kind != FROM_JOIN) return plan;
    PlanJoin hinted = {.lookup_hint = read_lookup(binding, select, from->join.right)};
    int64_t *ttl_ms = hinted.ttl_ms;
    if (!read_ttl(binding, select, from->join.left, &ttl_ms[0]) ||
        !read_ttl(binding, select, from->join.right, &ttl_ms[1]))
        return NULL;
    if (ttl_ms[0] || ttl_ms[1] || hinted.lookup_hint)
        plan = mark_join(binding->arena, plan, from->span, &hinted);
    return mark_joins(binding, select, from->join.right,
                      mark_joins(binding, select, from->join.left, plan));
}

const PlanNode *hint_joins(Binding *binding, const AstSelect *select, const PlanNode *plan) {
    for (size_t i = 0; i < select->hints.count; i++) {
        const Property *hint = &select->hints.items[i];
        if (text_starts_with(hint->key, HINT_LOOKUP) &&
            !(select->from && names_lookup_table(hint, select->from))) {
            binding_fail(binding, hint->span,
                         "the LOOKUP hint names no table that this FROM joins FOR SYSTEM_TIME");
            return NULL;
        }
        if (!text_starts_with(hint->key, HINT_STATE_TTL)) continue;
        const char *name = hint->key + strlen(HINT_STATE_TTL);
        if (select->from && has_name(select->from, name)) continue;
        binding_fail(binding, hint->span, "STATE_TTL names \"%s\", which is not in this FROM",
                     name);
        error_fill_hint(binding->err, "A table that has an alias goes by that.");
        return NULL;
    }
    return select->from ? mark_joins(binding, select, select->from, plan) : plan;
}

const PlanNode *hint_aggregate(Binding *binding, const AstSelect *select, const PlanNode *plan) {
    if (!plan || plan->kind != PLAN_AGGREGATE || select->hints.count == 0) return plan;
    PlanNode *node = arena_copy(binding->arena, plan, sizeof *plan);
    return read_ttl(binding, select, select->from, &node->aggregate.ttl_ms) ? node : NULL;
}

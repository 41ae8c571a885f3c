// bind_match.c: plans MATCH_RECOGNIZE. It takes the patterns that Flink takes.
#include "sql/matching.h"

#include "base/limits.h"
#include "expr/function.h"

bool matching_find_variable(const Matching *matching, const char *name, uint32_t *variable) {
    for (uint32_t i = 0; i < matching->match->variables.count; i++) {
        if (strcmp(matching->match->variables.items[i].name, name) != 0) continue;
        *variable = i;
        return true;
    }
    return false;
}

uint32_t matching_column(Matching *matching, const Expr *value) {
    return (uint32_t)expr_set_add(&matching->columns, value, matching->binding->arena);
}

static bool need_variable(const Matching *matching, Identifier name, uint32_t *variable) {
    return matching_find_variable(matching, name.text, variable) ||
           binding_fail(matching->binding, name.span, "PATTERN has no variable \"%s\"", name.text);
}

static bool bind_keys(Matching *matching, const AstMatch *ast) {
    Binding *binding = matching->binding;
    PlanMatch *match = matching->match;
    for (size_t i = 0; i < ast->partition.count; i++) {
        const Expr *key = bind_expression(binding, &matching->input, ast->partition.items[i]);
        if (!key) return false;
        ARENA_PUSH(binding->arena, &match->partition, matching_column(matching, key));
    }
    match->order_span = ast->order.items[0].value->span;
    for (size_t i = 0; i < ast->order.count; i++) {
        const SortItem *item = &ast->order.items[i];
        const Expr *key = bind_expression(binding, &matching->input, item->value);
        if (!key) return false;
        if (i == 0 && (item->descending || !type_is_timestamp(key->type)))
            return binding_fail(binding, match->order_span,
                                "in MATCH_RECOGNIZE, ORDER BY must start with a rising time");
        ARENA_PUSH(binding->arena, &match->order,
                   (SortKey){matching_column(matching, key), item->descending, item->nulls_first});
    }
    return true;
}

static bool bind_pattern_term(Matching *matching, const AstTerm *term, bool is_last) {
    Binding *binding = matching->binding;
    AstQuantifier count = term->quantifier;
    if (matching->match->variables.count == MATCH_TERMS_MAX)
        return binding_fail(binding, term->name.span, "PATTERN has more than %d variables",
                            MATCH_TERMS_MAX);
    if (matching_find_variable(matching, term->name.text, &(uint32_t){0})) {
        binding_fail(binding, term->name.span, "PATTERN has \"%s\" twice", term->name.text);
        return error_hint(binding->err, "Add another variable with the same condition.");
    }
    if (count.max_rows == 0 || count.max_rows < count.min_rows)
        return binding_fail(binding, count.span, "this quantifier allows no rows");

    bool is_optional = count.min_rows == 0 && count.max_rows == 1;
    if (is_optional && count.is_reluctant)
        return binding_refuse(binding, count.span, "a reluctant optional variable");
    const PlanMatch *match = matching->match;
    if (count.min_rows == 0 && (is_optional || count.max_rows == MATCH_UNBOUNDED) &&
        match->variables.count > 0 &&
        match->variables.items[match->variables.count - 1].is_greedy) {
        binding_refuse(binding, count.span, "an optional variable after a greedy one");
        return error_hint(binding->err, "Make the quantifier before it reluctant with a ?.");
    }
    bool is_greedy = !count.is_reluctant && !is_optional && count.min_rows != count.max_rows;
    if (is_greedy && is_last) {
        binding_refuse(binding, count.span, "a greedy quantifier at the end of a pattern");
        return error_hint(binding->err, "Add a variable for the row that ends the run, or make the "
                                        "quantifier reluctant with a ?.");
    }
    ARENA_PUSH(binding->arena, &matching->match->variables,
               (MatchVariable){term->name.text, count.min_rows, count.max_rows, is_greedy});
    return true;
}

static bool bind_pattern(Matching *matching, AstPattern pattern) {
    bool needs_a_row = false;
    for (size_t i = 0; i < pattern.count; i++) {
        if (!bind_pattern_term(matching, &pattern.items[i], i + 1 == pattern.count)) return false;
        needs_a_row |= pattern.items[i].quantifier.min_rows > 0;
    }
    if (needs_a_row) return true;
    binding_refuse(matching->binding, pattern.items[0].name.span,
                   "a pattern that can match no rows");
    return error_hint(matching->binding->err, "Let one of its variables need a row.");
}

static bool bind_within(Matching *matching, const AstExpr *ast) {
    if (!ast) return true;
    const Expr *limit = bind_constant(matching->binding, ast);
    if (!limit) return false;
    if (limit->type->kind != TYPE_INTERVAL_MICROS || !expr_is_value(limit) ||
        expr_value(limit).integer <= 0)
        return binding_fail(matching->binding, ast->span,
                            "WITHIN needs a positive interval of days or smaller units");
    matching->match->within_us = expr_value(limit).integer;
    return true;
}

static bool bind_definition(Matching *matching, const SelectItem *definition) {
    Binding *binding = matching->binding;
    uint32_t number = 0;
    if (!need_variable(matching, definition->alias, &number)) return false;
    MatchVariable *variable = &matching->match->variables.items[number];
    if (variable->condition)
        return binding_fail(binding, definition->alias.span, "DEFINE has \"%s\" twice",
                            variable->name);
    const Expr *test = bind_over_match(matching, definition->value, number, &variable->reads);
    if (!test) return false;
    if (test->type->kind == TYPE_NULL) test = expr_boolean(&binding->builder, false, test->span);
    variable->condition = test;
    return test->type->kind == TYPE_BOOLEAN ||
           binding_fail(binding, definition->value->span,
                        "a condition must be BOOLEAN, and this is %s",
                        type_sql(test->type, binding->arena));
}

static bool bind_definitions(Matching *matching, SelectItems definitions) {
    Binding *binding = matching->binding;
    for (size_t i = 0; i < definitions.count; i++)
        if (!bind_definition(matching, &definitions.items[i])) return false;
    for (size_t i = 0; i < matching->match->variables.count; i++) {
        MatchVariable *variable = &matching->match->variables.items[i];
        if (variable->condition) continue;
        variable->condition = expr_boolean(&binding->builder, true, matching->match->span);
        variable->reads.row = type_row(binding->arena, NULL, 0);
    }
    return true;
}

// The terms of PARTITION BY, and then the measures.
static bool bind_results(Matching *matching, const AstMatch *ast, Outputs *outputs) {
    for (size_t i = 0; i < ast->partition.count + ast->measures.count; i++) {
        SelectItem item = i < ast->partition.count ? (SelectItem){ast->partition.items[i]}
                                                   : ast->measures.items[i - ast->partition.count];
        const Expr *value =
            bind_over_match(matching, item.value, MATCH_ALL_VARIABLES, &matching->match->results);
        if (!value) return false;
        bool is_named = item.value->kind == AST_NAME || item.value->kind == AST_FIELD;
        const char *name = is_named ? item.value->text : name_by_position(matching->binding, i);
        outputs_add(matching->binding, outputs, value, item.alias.text ? item.alias.text : name);
    }
    // A plan has a column, even if the measures are all constants.
    AstExpr count = {AST_CALL, .span = matching->match->span, .text = "COUNT"};
    return matching->match->results.list.count > 0 ||
           bind_over_match(matching, &count, MATCH_ALL_VARIABLES, &matching->match->results);
}

static const PlanNode *plan_match(Matching *matching) {
    Binding *binding = matching->binding;
    Outputs read = {0};
    for (size_t i = 0; i < matching->columns.list.count; i++)
        outputs_add(binding, &read, matching->columns.list.items[i], NULL);
    PlanNode node = {PLAN_MATCH, matching->match->results.row, .match = matching->match};
    const PlanNode *input = outputs_project(binding, &read, matching->input.plan);
    node.inputs = arena_copy(binding->arena, &input, sizeof(const PlanNode *));
    node.input_count = 1;
    return binding_count(binding, arena_copy(binding->arena, &node, sizeof node),
                         matching->match->span);
}

const PlanNode *bind_match(Binding *binding, const AstFrom *from) {
    const AstMatch *ast = from->match;
    PlanMatch *match = ARENA_NEW(binding->arena, PlanMatch);
    *match = (PlanMatch){
        .skip = ast->skip.kind, .span = from->span, .skip_span = ast->skip.variable.span};
    Matching matching = {binding, match};
    Outputs outputs = {0};
    bool ok = bind_from(binding, ast->input, &matching.input) && bind_keys(&matching, ast) &&
              bind_pattern(&matching, ast->pattern) && bind_within(&matching, ast->within) &&
              (!ast->skip.variable.text ||
               need_variable(&matching, ast->skip.variable, &match->skip_variable)) &&
              bind_results(&matching, ast, &outputs) &&
              bind_definitions(&matching, ast->definitions);
    return ok ? outputs_project(binding, &outputs, plan_match(&matching)) : NULL;
}

#include "sql/change_facts.h"

#include "base/text.h"
#include "column/row_updates.h"

// Parts or columns past the last bit share it.
static uint64_t part_bit(size_t part) {
    return UINT64_C(1) << MIN(part, 63);
}

const PlanSource *plan_find_changelog(const PlanNode *plan) {
    const PlanSource *found = NULL;
    if (plan->kind == PLAN_SCAN && plan->source->changes != CHANGES_APPEND) found = plan->source;
    for (size_t i = 0; !found && i < plan->input_count; i++)
        found = plan_find_changelog(plan->inputs[i]);
    return found;
}

bool source_column_is_origin(const PlanSource *source, size_t column) {
    static const char *const keys[] = {"source.database", "source.schema", "source.table",
                                       "database", "table"};
    if (column < source->physical->field_count) return false;
    const char *key = source->output->fields[column].name;
    if (text_starts_with(key, "value.")) key += strlen("value.");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0) return true;
    return false;
}

int source_key_part(const PlanSource *source, size_t column) {
    const TableDefinition *table = source->table;
    for (size_t i = 0; column < source->physical->field_count && i < table->primary_key.count; i++)
        if (strcmp(table->primary_key.items[i], source->physical->fields[column].name) == 0)
            return (int)i;
    return -1;
}

bool source_may_hold_placeholder(const PlanSource *source, size_t column) {
    return source->has_placeholders && column < source->physical->field_count &&
           type_has_placeholder(source->output->fields[column].type);
}

bool expr_reads_only_origins(const Expr *expr, const PlanSource *source) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!expr_reads_only_origins(expr->arguments[i], source)) return false;
    return expr->deterministic &&
           (expr->kind != EXPR_COLUMN || source_column_is_origin(source, expr->index));
}

Strand strand_start(const PlanNode *leaf, Arena *arena) {
    const PlanSource *source = plan_find_changelog(leaf);
    ColumnFacts *columns = ARENA_ARRAY(arena, ColumnFacts, plan_width(leaf));
    for (size_t i = 0; source && i < plan_width(leaf); i++) {
        int part = source_key_part(source, i);
        bool is_physical = i < source->physical->field_count;
        bool has_key = source->table->primary_key.count > 0;
        bool is_origin = source_column_is_origin(source, i);
        columns[i] = (ColumnFacts){
            .is_stable = part >= 0 || is_origin,
            .is_repeatable = is_physical || is_origin,
            .has_placeholders = part < 0 && source_may_hold_placeholder(source, i),
            .key_parts = part >= 0 ? part_bit((size_t)part) : is_physical && !has_key,
            .origins = is_physical && part < 0 ? part_bit(i) : 0,
        };
    }
    return (Strand){source, columns};
}

static bool cast_keeps_apart(const Type *from, const Type *to) {
    if (to->length > 0 && !to->uuid) return from->length > 0 && from->length <= to->length;
    if (to->kind == TYPE_STRING || to->kind == TYPE_BINARY) return true;
    if (type_is_integer(from)) return type_is_integer(to) || to->kind == TYPE_DECIMAL;
    if (from->kind != to->kind) return false;
    return to->kind == TYPE_DECIMAL ? to->scale >= from->scale
                                    : to->precision >= MIN(from->precision, 6);
}

const Expr *expr_lossless_column(const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) return expr;
    if (!expr_is_call(expr, "CAST")) return NULL;
    const Type *from = expr->arguments[0]->type, *to = expr->type;
    bool merges = type_is_nested(from) ||
                  (from->kind == TYPE_TIMESTAMP_LTZ && to->kind != from->kind) ||
                  (type_is_integer(to) && to->kind < from->kind) || to->fixed;
    if (!type_equal(from, to) && (merges || !cast_keeps_apart(from, to))) return NULL;
    return expr_lossless_column(expr->arguments[0]);
}

// Whether different arguments give different results. Whoever joins texts or takes a digest to
// make a key is trusted to have chosen one that does.
static bool keeps_apart(const Expr *call) {
    static const char *const names[] = {"||", "CONCAT", "CONCAT_WS", "MD5", "SHA1", "SHA256"};
    if (expr_is_call(call, "CAST")) return cast_keeps_apart(call->arguments[0]->type, call->type);
    if ((expr_is_call(call, "+") || expr_is_call(call, "-")) && type_is_integer(call->type))
        return call->arguments[0]->kind == EXPR_CONSTANT ||
               call->arguments[call->argument_count - 1]->kind == EXPR_CONSTANT;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (expr_is_call(call, names[i])) return true;
    return false;
}

// Whether a value of this type is neither cut nor padded at the length of a placeholder.
static bool has_room(const Type *type) {
    enum { PLACEHOLDER_LENGTH_MAX = 64 };
    return type->length == 0 || (!type->fixed && type->length >= PLACEHOLDER_LENGTH_MAX);
}

const Expr *expr_copied_column(const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) return expr;
    if (!expr_is_call(expr, "CAST")) return NULL;
    const Type *from = expr->arguments[0]->type, *to = expr->type;
    if (from->kind != to->kind || !has_room(to)) return NULL;
    if (type_layout(to) == LAYOUT_LIST) {
        from = from->fields[0].type;
        to = to->fields[0].type;
        bool widens = from->kind == TYPE_INT && to->kind == TYPE_BIGINT;
        if ((from->kind != to->kind && !widens) || !has_room(to)) return NULL;
    }
    return expr_copied_column(expr->arguments[0]);
}

ColumnFacts strand_facts(const Strand *strand, const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) return strand->columns[expr->index];
    if (expr->kind == EXPR_CONSTANT) return (ColumnFacts){true, true, .constant = expr};

    ColumnFacts facts = {expr->deterministic, expr->deterministic};
    for (size_t i = 0; i < expr->argument_count; i++) {
        ColumnFacts argument = strand_facts(strand, expr->arguments[i]);
        facts.is_stable &= argument.is_stable;
        facts.is_repeatable &= argument.is_repeatable;
        facts.origins |= argument.origins;
        if (keeps_apart(expr)) facts.key_parts |= argument.key_parts;
        if (expr_is_call(expr, "CAST") && keeps_apart(expr)) facts.constant = argument.constant;
        if (expr_copied_column(expr)) facts.has_placeholders = argument.has_placeholders;
    }
    return facts;
}

void strand_relies_on(const Strand *strand, ColumnFacts facts) {
    const PlanSource *source = strand->source;
    if (!source || !source->deciding || source->changes != CHANGES_RETRACT) return;
    for (size_t i = 0; i < source->physical->field_count; i++)
        source->deciding[i] |= (facts.origins & part_bit(i)) && source_key_part(source, i) < 0;
}

bool strand_loses_key(const Strand *strand, ColumnList columns) {
    uint64_t told = 0;
    for (size_t i = 0; i < columns.count; i++)
        told |= strand->columns[columns.items[i]].key_parts;
    const TableDefinition *table = strand->source->table;
    for (size_t i = 0; i < table->primary_key.count; i++)
        if (!(told & part_bit(i))) return true;
    return told == 0;
}

static bool constants_differ(const Expr *a, const Expr *b) {
    return a && b && a->type->kind == b->type->kind && a->type->scale == b->type->scale &&
           !type_is_nested(a->type) && value_compare(a->type, expr_value(a), expr_value(b)) != 0;
}

bool strands_are_apart(const Strand *a, const Strand *b, ColumnList columns) {
    for (size_t i = 0; i < columns.count; i++)
        if (constants_differ(a->columns[columns.items[i]].constant,
                             b->columns[columns.items[i]].constant))
            return true;
    return false;
}

// narrow_scan.c: gives a selective scan its own source, with only the fields that are read.
#include "sql/optimizer.h"

// Of a column, or of a field of a ROW.
typedef struct Usage {
    bool used, whole;
    uint32_t place;       // Among the fields that stay.
    struct Usage *fields; // If some of them are used.
} Usage;

typedef struct Narrowing {
    const ExprBuilder *builder;
    const Type *before, *after;
    Usage row;
} Narrowing;

static const PlanNode *under_filters(const PlanNode *plan) {
    while (plan->kind == PLAN_FILTER && !plan->skip_reason)
        plan = plan->inputs[0];
    return plan;
}

bool can_narrow_scan(const PlanNode *plan) {
    return plan_is_selective_scan(
        under_filters(plan->kind == PLAN_PROJECT ? plan->inputs[0] : plan));
}

static Usage *use_field(Usage *row, const Type *type, size_t index, Arena *arena) {
    if (!row->fields) row->fields = ARENA_ARRAY(arena, Usage, type->field_count);
    row->fields[index].used = true;
    return &row->fields[index];
}

// The usage of what `expr` names, or NULL unless it is a column or a path down from one.
static Usage *use_path(Narrowing *narrowing, const Expr *expr) {
    Arena *arena = narrowing->builder->arena;
    if (expr->kind == EXPR_COLUMN)
        return use_field(&narrowing->row, narrowing->before, expr->index, arena);
    Usage *row = expr->kind == EXPR_FIELD ? use_path(narrowing, expr->arguments[0]) : NULL;
    return row ? use_field(row, expr->arguments[0]->type, expr->index, arena) : NULL;
}

static void use(Narrowing *narrowing, const Expr *expr) {
    if (!expr) return;
    Usage *usage = use_path(narrowing, expr);
    if (usage) usage->whole = true;
    for (size_t i = 0; !usage && i < expr->argument_count; i++)
        use(narrowing, expr->arguments[i]);
}

static const Type *narrow_type(const Type *type, Usage *usage, bool whole, Arena *arena) {
    whole |= usage->whole;
    LIST(Field) kept = {0};
    for (size_t i = 0; usage->fields && i < type->field_count; i++) {
        if (!whole && !usage->fields[i].used) continue;
        Field field = type->fields[i];
        field.type = narrow_type(field.type, &usage->fields[i], whole, arena);
        usage->fields[i].place = (uint32_t)kept.count;
        ARENA_PUSH(arena, &kept, field);
    }
    return whole ? type : type_row(arena, kept.items, kept.count);
}

static const Expr *rewrite(Narrowing *narrowing, const Expr *expr) {
    const ExprBuilder *builder = narrowing->builder;
    if (!expr || expr->kind == EXPR_CONSTANT) return expr;
    const Usage *usage = use_path(narrowing, expr);
    if (usage && expr->kind == EXPR_COLUMN)
        return planner_column(builder, narrowing->after, usage->place, expr->span);

    const Expr **arguments = ARENA_ARRAY(builder->arena, const Expr *, expr->argument_count);
    for (size_t i = 0; i < expr->argument_count; i++)
        arguments[i] = rewrite(narrowing, expr->arguments[i]);
    if (usage) return expr_field_at(builder, arguments[0], usage->place, expr->span);
    Expr *copy = arena_copy(builder->arena, expr, sizeof *expr);
    copy->arguments = arguments;
    return copy;
}

void narrow_scan(const ExprBuilder *builder, Projection *top, size_t count) {
    Arena *arena = builder->arena;
    const PlanNode *scan = under_filters(top->input);
    PlanSource *source = arena_copy(arena, scan->source, sizeof *source);
    Narrowing narrowing = {builder, source->output};
    ExprList filters = {0};
    for (const PlanNode *filter = top->input; filter != scan; filter = filter->inputs[0]) {
        ARENA_PUSH(arena, &filters, filter->predicate);
        use(&narrowing, filter->predicate);
    }
    for (size_t i = 0; i < count; i++)
        use(&narrowing, top->expressions[i]);
    use(&narrowing, source->watermark);
    use(&narrowing, source->event_time);
    for (size_t i = source->physical->field_count; i < source->output->field_count; i++)
        use_field(&narrowing.row, source->output, i, arena)->whole = true;

    narrowing.after = source->output = narrow_type(source->output, &narrowing.row, false, arena);
    source->physical = type_row(arena, source->output->fields,
                                source->output->field_count - source->metadata->field_count);
    source->watermark = rewrite(&narrowing, source->watermark);
    source->event_time = rewrite(&narrowing, source->event_time);
    for (size_t i = 0; i < count; i++)
        top->expressions[i] = rewrite(&narrowing, top->expressions[i]);
    top->input = planner_scan(builder, source);
    for (size_t i = filters.count; i-- > 0;) {
        filters.items[i] = rewrite(&narrowing, filters.items[i]);
        top->input = planner_filter_on_top(builder, top->input, filters.items[i], NULL);
    }
    source->predicate = scan_predicate(filters, source->physical, arena);
}

// bind_window.c: binds calls with OVER, and plans a node for each window that they use.
#include "sql/aggregation.h"

#include "expr/aggregate.h"
#include "expr/function.h"
#include "sql/subquery.h"

// The detail of a pending window function. After those of the call, its arguments are the terms of
// PARTITION BY, those of ORDER BY, and the bounds of a RANGE that are at a distance.
typedef struct WindowCall {
    CallShape call;
    size_t partition_count;
    SortItems order;
    Frame frame;
} WindowCall;

// Fills in `window` from the named ones that it builds on, which must come before `end`.
static bool inherit(Binding *binding, const Selection *selection, size_t end, AstWindow *window) {
    while (window->base.text) {
        Identifier name = window->base;
        int index = selection && selection->windows
                        ? name_index_find(&selection->window_names, name.text)
                        : NAME_ABSENT;
        if (index < 0 || (size_t)index >= end) {
            binding_fail(binding, name.span, "there is no window \"%s\"%s", name.text,
                         index < 0 ? "" : " before this one");
            return error_hint(binding->err, "Define it after HAVING: WINDOW name AS (...).");
        }
        const AstWindow *base = &selection->windows->items[index];
        const char *repeated = window->partition.count > 0 && base->partition.count > 0
                                   ? "PARTITION BY"
                               : window->order.count > 0 && base->order.count > 0     ? "ORDER BY"
                               : window->frame.span.script && base->frame.span.script ? "the frame"
                                                                                      : NULL;
        if (repeated)
            return binding_fail(binding, name.span, "a window cannot change %s of \"%s\"", repeated,
                                name.text);
        if (base->partition.count > 0) window->partition = base->partition;
        if (base->order.count > 0) window->order = base->order;
        if (base->frame.span.script) window->frame = base->frame;
        window->base = base->base;
        end = (size_t)index;
        if (!binding_grow(binding, 1, name.span)) return false;
    }
    return true;
}

static bool bind_window_terms(Binding *binding, const Scope *scope, const AstWindow *window,
                              ExprList *terms) {
    if (!bind_values(binding, scope, window->partition, terms)) return false;
    for (size_t i = 0; i < window->order.count; i++)
        if (!bind_values(binding, scope, (AstExprs){&window->order.items[i].value, 1}, terms))
            return false;
    return true;
}

bool bind_window_clause(Binding *binding, const Scope *scope, const AstWindows *windows) {
    Field *names = ARENA_ARRAY(binding->arena, Field, windows->count);
    for (size_t i = 0; i < windows->count; i++)
        names[i].name = windows->items[i].name.text;
    Selection *selection = scope->selection;
    selection->windows = windows;
    selection->window_names =
        name_index_build(type_row(binding->arena, names, windows->count), binding->arena);
    int repeat = name_index_find_repeat(&selection->window_names);
    if (repeat != NAME_ABSENT)
        return binding_fail(binding, windows->items[repeat].name.span,
                            "WINDOW defines \"%s\" twice", names[repeat].name);

    // A mistake in a window that nothing uses is still a mistake.
    for (size_t i = 0; i < windows->count; i++) {
        AstWindow window = windows->items[i];
        if (!inherit(binding, selection, i, &window) ||
            !bind_window_terms(binding, scope, &window, &(ExprList){0}))
            return false;
    }
    return true;
}

static bool is_negative(const Expr *constant) {
    Value value = expr_value(constant);
    switch (type_layout(constant->type)) {
    case LAYOUT_INT128: return value.decimal < 0;
    case LAYOUT_FLOAT:
    case LAYOUT_DOUBLE: return !(value.real >= 0);
    default: return value.integer < 0;
    }
}

static const Expr *bind_distance(Binding *binding, const AstExpr *ast, bool by_range) {
    const Expr *distance = bind_expression(binding, &(Scope){0}, ast);
    if (!distance) return NULL;
    const Type *type = distance->type;
    bool is_interval = type->kind == TYPE_INTERVAL_MONTHS || type->kind == TYPE_INTERVAL_MICROS;
    bool fits = by_range ? type_is_numeric(type) || is_interval : type_is_integer(type);
    if (fits && expr_is_value(distance) && !is_negative(distance)) return distance;
    binding_fail(binding, ast->span, "a frame of %s that is constant and not negative",
                 by_range ? "RANGE needs a number or an INTERVAL" : "ROWS needs a whole number");
    return NULL;
}

// The order key moved by the distance. Integers are widened first, so that the ends of their range
// can be moved too.
static const Expr *move_key(Binding *binding, const Expr *key, const Expr *distance, bool down) {
    bool is_time = key->type->kind == TYPE_DATE || type_is_timestamp(key->type);
    if (type_is_numeric(distance->type) ? !type_is_numeric(key->type) : !is_time) {
        binding_fail(binding, distance->span, "a RANGE over %s cannot have a distance of %s",
                     type_sql(key->type, binding->arena), type_sql(distance->type, binding->arena));
        error_fill_hint(binding->err, "Numbers take a number; dates and timestamps an INTERVAL.");
        return NULL;
    }
    const Type *wider = key->type;
    if (type_is_integer(wider))
        wider =
            wider->kind == TYPE_BIGINT ? type_decimal(binding->arena, 20, 0) : type_of(TYPE_BIGINT);
    if (wider->kind == TYPE_DATE) wider = type_of(TYPE_TIMESTAMP);
    return BINDING_CALL(binding, distance->span, down ? "-" : "+",
                        expr_widen(&binding->builder, key, wider, binding->err), distance);
}

// Gives the order key, which is arguments[key], and the bounds after it one type.
static bool unify_range(Binding *binding, ExprList arguments, size_t key, Span span) {
    const Type *types[3];
    size_t count = arguments.count - key;
    for (size_t i = 0; i < count; i++)
        types[i] = arguments.items[key + i]->type;
    const Type *common = expr_common_type(&binding->builder, types, count, span, binding->err);
    for (size_t i = key; common && i < arguments.count; i++) {
        arguments.items[i] =
            expr_widen(&binding->builder, arguments.items[i], common, binding->err);
        if (!arguments.items[i]) return false;
    }
    return common != NULL;
}

static bool check_frame(Binding *binding, const AstWindow *window) {
    const AstFrame *frame = &window->frame;
    if (frame->start.edge > frame->end.edge ||
        (frame->start.edge == FRAME_FOLLOWING && !frame->start.distance) ||
        (frame->end.edge == FRAME_PRECEDING && !frame->end.distance))
        return binding_fail(binding, frame->span, "this frame ends before it starts");
    if (frame->by_range && (frame->start.distance || frame->end.distance) &&
        window->order.count != 1)
        return binding_fail(binding, frame->span,
                            "a RANGE with a distance needs exactly one term in ORDER BY");
    return true;
}

static bool bind_frame(Binding *binding, const AstWindow *window, Frame *frame,
                       ExprList *arguments) {
    const AstFrame *ast = &window->frame;
    if (!ast->span.script) {
        bool ordered = window->order.count > 0;
        *frame = (Frame){ordered, {FRAME_UNBOUNDED}, {ordered ? FRAME_CURRENT : FRAME_UNBOUNDED}};
        return true;
    }
    if (!check_frame(binding, window)) return false;

    frame->by_range = ast->by_range;
    size_t term_count = arguments->count;
    const AstBound *written[] = {&ast->start, &ast->end};
    FrameBound *bounds[] = {&frame->start, &frame->end};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        FrameEdge edge = written[i]->edge;
        bounds[i]->edge = edge == FRAME_CURRENT || written[i]->distance ? edge : FRAME_UNBOUNDED;
        if (!written[i]->distance) continue;
        const Expr *distance = bind_distance(binding, written[i]->distance, ast->by_range);
        if (!distance) return false;
        if (!ast->by_range) {
            bounds[i]->rows = expr_value(distance).integer;
            continue;
        }
        bounds[i]->micros =
            distance->type->kind == TYPE_INTERVAL_MICROS ? expr_value(distance).integer : -1;
        bool down = (edge == FRAME_PRECEDING) != window->order.items[0].descending;
        const Expr *moved = move_key(binding, arguments->items[term_count - 1], distance, down);
        if (!moved) return false;
        ARENA_PUSH(binding->arena, arguments, moved);
    }
    return arguments->count == term_count ||
           unify_range(binding, *arguments, term_count - 1, ast->span);
}

const Expr *bind_window_call(Binding *binding, const Scope *scope, const AstExpr *ast) {
    WindowCall *call = ARENA_NEW(binding->arena, WindowCall);
    AstWindow *window = arena_copy(binding->arena, ast->over, sizeof *window);
    ExprList arguments = {0};
    const Aggregate *aggregate = bind_call_arguments(binding, scope, ast, &call->call, &arguments);
    if (!aggregate || !inherit(binding, scope->selection, SIZE_MAX, window) ||
        !bind_window_terms(binding, scope, window, &arguments) ||
        !bind_frame(binding, window, &call->frame, &arguments))
        return NULL;
    for (size_t i = 0; i < arguments.count; i++)
        if (!binding_forbid(binding, arguments.items[i], PENDING_WINDOW, "inside another"))
            return NULL;

    call->partition_count = window->partition.count;
    call->order = window->order;
    Expr shape = {.type = aggregate->type,
                  .span = ast->span,
                  .index = ++binding->serial,
                  .name = aggregate->name,
                  .detail = call};
    return pending_new(PENDING_WINDOW, shape, arguments, binding->arena);
}

// The window of one call, with that call.
static bool plan_window_call(Extension *input, const Expr *pending, PlanWindow *window) {
    Arena *arena = input->binding->arena;
    const WindowCall *detail = pending->detail;
    AggregateCall call;
    if (!plan_call(input, pending, &detail->call, &call)) return false;

    const Expr *const *next =
        pending->arguments + detail->call.argument_count + detail->call.filtered;
    for (size_t i = 0; i < detail->partition_count; i++)
        ARENA_PUSH(arena, &window->partition, extension_column(input, *next++));
    for (size_t i = 0; i < detail->order.count; i++) {
        const SortItem *item = &detail->order.items[i];
        SortKey key = {extension_column(input, *next++), item->descending, item->nulls_first};
        ARENA_PUSH(arena, &window->order, key);
    }
    call.frame = detail->frame;
    FrameBound *bounds[] = {&call.frame.start, &call.frame.end};
    for (size_t i = 0; call.frame.by_range && i < COUNT_OF(bounds); i++)
        if (bounds[i]->edge == FRAME_PRECEDING || bounds[i]->edge == FRAME_FOLLOWING)
            bounds[i]->column = extension_column(input, *next++);
    ARENA_PUSH(arena, &window->calls, call);
    return true;
}

static bool is_same_window(const PlanWindow *a, const PlanWindow *b) {
    if (a->partition.count != b->partition.count || a->order.count != b->order.count) return false;
    for (size_t i = 0; i < a->partition.count; i++)
        if (a->partition.items[i] != b->partition.items[i]) return false;
    for (size_t i = 0; i < a->order.count; i++) {
        SortKey x = a->order.items[i], y = b->order.items[i];
        if (x.column != y.column || x.descending != y.descending || x.nulls_first != y.nulls_first)
            return false;
    }
    return true;
}

const PlanNode *plan_windows(Binding *binding, const PlanNode *plan, ExprList readers) {
    ExprSet found = {0};
    for (size_t i = 0; i < readers.count; i++)
        pending_collect(readers.items[i], PENDING_WINDOW, &found, binding->arena);
    size_t count = found.list.count;
    if (count == 0) return plan;

    ExprList calls = {arena_copy(binding->arena, found.list.items, count * sizeof(Expr *)), count};
    Extension input = {binding, plan_subqueries(binding, plan, calls)};
    if (!input.input) return NULL;
    PlanWindow *windows = ARENA_ARRAY(binding->arena, PlanWindow, count);
    for (size_t i = 0; i < count; i++)
        if (!plan_window_call(&input, calls.items[i], &windows[i])) return NULL;

    plan = extension_plan(&input);
    const Expr **results = ARENA_ARRAY(binding->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++) {
        if (results[i]) continue;
        PlanWindow shared = {windows[i].partition, windows[i].order};
        for (size_t j = i; j < count; j++) {
            if (!is_same_window(&shared, &windows[j])) continue;
            const Expr *call = calls.items[j];
            size_t place = shared.calls.count;
            Field field = {arena_printf(binding->arena, "%s#%zu", call->name, place + 1),
                           call->type};
            results[j] = binding_column(binding, plan_width(plan) + place, &field, call->span);
            ARENA_PUSH(binding->arena, &shared.calls, windows[j].calls.items[0]);
        }
        plan = binding_count(binding, planner_window(&binding->builder, plan, shared),
                             calls.items[i]->span);
        if (!plan) return NULL;
    }
    for (size_t i = 0; i < readers.count; i++)
        readers.items[i] = expr_replace(readers.items[i], &found, results, binding->arena);
    return plan;
}

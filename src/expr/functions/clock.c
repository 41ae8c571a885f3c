// The time of day and the watermark.
#include "base/clock.h"
#include "expr/call.h"
#include "expr/temporal.h"

static void now_kernel(Call *call) {
    Scope *scope = call->scope;
    if (!scope->now_us) scope->now_us = time_truncate(clock_steady_us(), MICROS_PER_MILLI);
    int64_t *out = call_output(call);
    for (uint32_t row = 0; row < call->count; row++)
        out[row] = scope->now_us;
}

static const Expr *resolve_row_time(Draft *draft) {
    draft->call->type = type_temporal(TYPE_TIMESTAMP_LTZ, 3);
    return draft->call;
}

// The variant is the kind of the result.
static const Expr *resolve_query_time(Draft *draft) {
    const ExprBuilder *builder = draft->builder;
    Span span = draft->call->span;
    TypeKind kind = draft->call->function->variant;
    Value start = {.integer = time_truncate(builder->start_us, MICROS_PER_MILLI)};
    const Expr *now =
        builder->batch ? expr_constant(builder, type_temporal(TYPE_TIMESTAMP_LTZ, 3), start, span)
                       : draft_call(draft, "PROCTIME", NULL, 0);
    const Type *type =
        kind == TYPE_DATE ? type_of(kind) : type_temporal(kind, kind == TYPE_TIME ? 0 : 3);
    return expr_cast(builder, now, type, span, draft->err);
}

static void seconds_kernel(Call *call) {
    int64_t *out = call_output(call);
    FOR_EACH_ROW (call, row)
        out[row] = floor_divide(ARGUMENT(call, 0, int64_t, row), MICROS_PER_SECOND);
}

static const Expr *resolve_seconds(Draft *draft) {
    if (draft->count == 0)
        return DRAFT_CALL(draft, draft->call->name, draft_call(draft, "PROCTIME", NULL, 0));
    return draft_widen(draft, 0, type_of(TYPE_TIMESTAMP_LTZ)) ? draft->call : NULL;
}

static void watermark_kernel(Call *call) {
    int64_t *out = call_output(call);
    FOR_EACH_ROW (call, row) {
        out[row] = call->scope->watermark_us;
        if (!call->scope->has_watermark) call_null(call, row);
    }
}

const Function clock_functions[] = {
    {"PROCTIME", "", TYPE_TIMESTAMP_LTZ, now_kernel, VOLATILE, resolve_row_time},
    {"CURRENT_TIMESTAMP", "", .resolve = resolve_query_time, .variant = TYPE_TIMESTAMP_LTZ},
    {"LOCALTIMESTAMP", "", .resolve = resolve_query_time, .variant = TYPE_TIMESTAMP},
    {"CURRENT_DATE", "", .resolve = resolve_query_time, .variant = TYPE_DATE},
    {"CURRENT_TIME", "", .resolve = resolve_query_time, .variant = TYPE_TIME},
    {"LOCALTIME", "", .resolve = resolve_query_time, .variant = TYPE_TIME},
    {"UNIX_TIMESTAMP", "[TIMESTAMP]", TYPE_BIGINT, seconds_kernel, 0, resolve_seconds},
    {"CURRENT_WATERMARK", "TIMESTAMP", TYPE_NULL, watermark_kernel,
     VOLATILE | TAKES_NULLS | GIVES_NULL},
    {0},
};

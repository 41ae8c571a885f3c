// An aggregate is worked out afresh from its rows each time, so no state of one is stored.
#include "operator/keyed/match/values.h"

#include "column/vector_builder.h"
#include "expr/aggregates/accumulator.h"

void value_reader_init(ValueReader *reader, Keyed *keyed, const MatchValues *values,
                       uint32_t tested) {
    *reader = (ValueReader){
        keyed, values, tested, NEW_ARRAY(Evaluator *, values->list.count + 1), {keyed->budget}};
    for (size_t i = 0; i < values->list.count; i++)
        if (values->list.items[i].argument)
            reader->arguments[i] = evaluator_create(&values->list.items[i].argument, 1);
}

void value_reader_deinit(ValueReader *reader) {
    for (size_t i = 0; i < reader->values->list.count; i++)
        evaluator_destroy(reader->arguments[i]);
    free(reader->arguments);
    arena_deinit(&reader->chunk);
}

static RowRange rows_of(const ValueReader *reader, const MatchView *view, uint32_t variable) {
    RowRange rows = partial_rows(reader->keyed->plan->details, view->partial, variable);
    rows.count += reader->tested != MATCH_ALL_VARIABLES &&
                  (variable == reader->tested || variable == MATCH_ALL_VARIABLES);
    return rows;
}

static Batch unpack(const ValueReader *reader, const char *const *rows, uint32_t count,
                    const bool *wanted, Arena *arena) {
    const RowFormat *format = reader->keyed->formats;
    Vector *columns = ARENA_ARRAY(arena, Vector, format->schema->field_count);
    rows_unpack(format, rows, count, wanted, columns, arena);
    return (Batch){format->schema, columns, count};
}

static bool *no_columns(const ValueReader *reader, Arena *arena) {
    return ARENA_ARRAY(arena, bool, reader->keyed->formats->schema->field_count);
}

static Vector read_column(const ValueReader *reader, const MatchValue *value, MatchViews views,
                          Arena *arena) {
    const char **rows = arena_allocate(arena, views.count * sizeof *rows);
    for (size_t i = 0; i < views.count; i++) {
        RowRange range = rows_of(reader, &views.items[i], value->variable);
        uint64_t at = value->kind == MATCH_FIRST ? value->offset : range.count - 1 - value->offset;
        rows[i] = value->offset < range.count
                      ? history_row(views.items[i].history, range.first + at)
                      : reader->keyed->formats->null_row;
    }
    bool *wanted = no_columns(reader, arena);
    wanted[value->column] = true;
    return unpack(reader, rows, (uint32_t)views.count, wanted, arena).columns[value->column];
}

static Vector read_times(const Type *type, MatchViews views, Arena *arena) {
    int64_t *times = arena_allocate(arena, views.count * sizeof *times);
    for (size_t i = 0; i < views.count; i++)
        times[i] = views.items[i].time_us;
    return (Vector){type, (uint32_t)views.count, .values = times};
}

// Rows on their way into the states of one aggregate, which has a state for each view.
typedef struct Folding {
    ValueReader *reader;
    size_t number;
    Arena *arena;
    char *states;
    size_t state_bytes;
    const RowFailure **failures;

    const char **rows;
    char **groups;
    uint32_t count;
    uint64_t done;
} Folding;

static void note_failures(Folding *folding, const Evaluation *evaluation, bool *is_left_out) {
    for (uint32_t i = 0; i < evaluation->failure_count; i++) {
        RowFailure failure = evaluation->failures[i];
        size_t view =
            (size_t)(folding->groups[failure.row] - folding->states) / folding->state_bytes;
        is_left_out[failure.row] = true;
        if (folding->failures[view]) continue;
        failure.reason = arena_strdup(folding->arena, failure.reason);
        folding->failures[view] = arena_copy(folding->arena, &failure, sizeof failure);
    }
}

static void fold_rows(Folding *folding) {
    ValueReader *reader = folding->reader;
    Arena *chunk = &reader->chunk;
    const MatchValue *value = &reader->values->list.items[folding->number];
    const Accumulator *accumulator = value->aggregate->accumulator;
    Update update = {value->aggregate, .groups = folding->groups, .first.row = folding->done,
                     .arena = folding->arena, .scratch = chunk};
    bool *is_left_out = ARENA_ARRAY(chunk, bool, folding->count);
    if (value->argument) {
        bool *wanted = no_columns(reader, chunk);
        expr_mark_columns(value->argument, wanted);
        Batch batch = unpack(reader, folding->rows, folding->count, wanted, chunk);
        Evaluation evaluation = evaluator_run(reader->arguments[folding->number], &batch, chunk);
        note_failures(folding, &evaluation, is_left_out);
        update.argument = evaluation.columns;
    }

    uint32_t *taken = arena_allocate(chunk, folding->count * sizeof *taken);
    bool skips_nulls = update.argument && !(accumulator->flags & STATE_TAKES_NULLS);
    for (uint32_t row = 0; row < folding->count; row++)
        if (!is_left_out[row] && !(skips_nulls && vector_is_null(update.argument, row)))
            taken[update.count++] = row;
    update.rows = taken;
    if (update.count > 0) accumulator->update(&update);
    folding->done += folding->count;
    folding->count = 0;
    arena_reset(chunk);
}

// A condition comes back to its rows for each new one, so their pages stay in memory. A measure
// reads them once, and they may be very many.
static void fold_view(Folding *folding, const MatchView *view, char *state) {
    ValueReader *reader = folding->reader;
    const MatchValue *value = &reader->values->list.items[folding->number];
    Arena *copies = reader->tested == MATCH_ALL_VARIABLES ? &reader->chunk : NULL;
    RowRange range = rows_of(reader, view, value->variable);
    for (uint64_t i = 0; i < range.count; i++) {
        if (value->argument)
            folding->rows[folding->count] = history_row_in(view->history, range.first + i, copies);
        folding->groups[folding->count] = state;
        if (++folding->count < BATCH_ROWS) continue;
        fold_rows(folding);
        history_rewind(view->history);
    }
    history_rewind(view->history);
}

static bool read_aggregate(Folding *folding, MatchViews views, Vector *result, Error *err) {
    const Aggregate *aggregate = folding->reader->values->list.items[folding->number].aggregate;
    folding->state_bytes = (aggregate->accumulator->state_bytes + 7) / 8 * 8;
    folding->states = arena_zeroed(folding->arena, views.count * folding->state_bytes);
    folding->rows = arena_allocate(folding->arena, BATCH_ROWS * sizeof *folding->rows);
    folding->groups = arena_allocate(folding->arena, BATCH_ROWS * sizeof *folding->groups);
    for (size_t i = 0; i < views.count; i++)
        fold_view(folding, &views.items[i], folding->states + i * folding->state_bytes);
    if (folding->count > 0) fold_rows(folding);

    VectorBuilder builder;
    builder_init(&builder, aggregate->type, (uint32_t)views.count, folding->arena);
    for (size_t i = 0; i < views.count; i++)
        if (!aggregate->accumulator->finish(aggregate, folding->states + i * folding->state_bytes,
                                            &builder, err))
            return false;
    *result = builder_finish(&builder);
    return true;
}

bool value_reader_read(ValueReader *reader, MatchViews views, Batch *batch,
                       const RowFailure **failures, Arena *arena, Error *err) {
    const MatchValues *values = reader->values;
    Vector *columns = ARENA_ARRAY(arena, Vector, values->list.count);
    *batch = (Batch){values->row, columns, (uint32_t)views.count};
    for (size_t i = 0; i < values->list.count; i++) {
        const MatchValue *value = &values->list.items[i];
        if (value->kind == MATCH_TIME) {
            columns[i] = read_times(values->row->fields[i].type, views, arena);
        } else if (value->kind != MATCH_AGGREGATE) {
            columns[i] = read_column(reader, value, views, arena);
        } else if (!read_aggregate(&(Folding){reader, i, arena, .failures = failures}, views,
                                   &columns[i], err)) {
            return false;
        }
    }
    return true;
}

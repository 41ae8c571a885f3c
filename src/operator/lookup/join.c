// join.c: the lookup join. It asks its table for a whole batch's keys, and gives each row's matches
// in the order of the rows.
#include "base/clock.h"
#include "base/text.h"
#include "operator/lookup/entry.h"
#include "operator/lookup/lookup.h"
#include "operator/operator.h"

enum { PAIRS_BYTES = 1 << 20, POLL_MS = 20, STOPPING_WAIT_MS = 3000 };

typedef struct LookupJoin {
    const PlanLookup *plan;
    LookupTable *table;
    Evaluator *probes, *condition, *values;
    const Type *pair; // The input's columns and then a fetched row's.
    bool *tested;     // For each of those: the condition reads it.
    Arena arena, scratch;
    int64_t stopped_ms; // When a wait first saw a signal, or 0.
} LookupJoin;

// The input rows from `first` up to `end`, and their entries. The first and the last may have more
// entries, in other chunks.
typedef struct Chunk {
    const Batch *input;
    uint32_t first, end;
    uint32_t count;
    uint32_t rows[BATCH_ROWS];
    const char *entries[BATCH_ROWS];
    size_t bytes;
    bool ends_row;  // Row `end - 1` has no more.
    bool *answered; // For each input row: it has had a match, or has failed.
} Chunk;

static void lookup_open(Operator *op) {
    const PlanLookup *plan = op->plan->lookup;
    const Type *input = op->plan->inputs[0]->schema;
    LookupJoin *join = op->own = NEW(LookupJoin);
    join->plan = plan;
    join->scratch.budget = op->context->arena->budget;
    const LookupTables *tables = op->context->lookups;
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i]->plan == plan) join->table = tables->items[i];

    size_t width = input->field_count + plan->row->field_count;
    Field *fields = ARENA_ARRAY(&join->arena, Field, width);
    for (size_t i = 0; i < width; i++)
        fields[i] =
            i < input->field_count ? input->fields[i] : plan->row->fields[i - input->field_count];
    join->pair = type_row(&join->arena, fields, width);
    join->tested = ARENA_ARRAY(&join->arena, bool, width);
    join->probes = evaluator_create(plan->probes, plan->key_count);
    if (plan->half != LOOKUP_FETCH)
        join->values = evaluator_create(plan->values, plan_width(op->plan) - input->field_count);
    if (plan->condition) {
        op->evaluator = join->condition = evaluator_create(&plan->condition, 1);
        expr_mark_columns(plan->condition, join->tested);
    }

    memcpy(op->reads, join->tested, input->field_count);
    operator_inherit_reads(op);
    op->reads[input->field_count - 1] |= plan->half == LOOKUP_EXPAND;
    for (size_t i = 0; i < plan->key_count; i++)
        expr_mark_columns(plan->probes[i], op->reads);
}

static void lookup_close(Operator *op) {
    LookupJoin *join = op->own;
    evaluator_destroy(join->probes);
    evaluator_destroy(join->values);
    arena_deinit(&join->arena);
    arena_deinit(&join->scratch);
    free(join);
}

static bool is_passed_on(const LookupJoin *join, const Batch *batch, uint32_t row) {
    return join->plan->passes_deletes && row_kind_removes(batch_kind(batch, row));
}

// After a signal, only short waits are sat out. To end a longer one early would turn rows into
// misses, so the step fails instead, and the next run reads them again.
static bool wait_to_retry(LookupJoin *join, Error *err) {
    int64_t end_ms = clock_monotonic_ms() + join->plan->retry.delay_ms;
    for (;;) {
        int64_t now_ms = clock_monotonic_ms();
        if (*join->table->stop && !join->stopped_ms) join->stopped_ms = now_ms;
        if (join->stopped_ms && end_ms - join->stopped_ms > STOPPING_WAIT_MS) {
            error_set(err, ERR_STOPPED, "stopped while rows were waiting for a match in %s",
                      join->plan->source->table->name);
            return error_detail(err, "what was read since the last commit is not committed");
        }
        if (now_ms >= end_ms) return true;
        clock_sleep_ms(MIN(POLL_MS, end_ms - now_ms));
    }
}

static bool fetch(Operator *op, const Batch *batch, Bytes *found, Error *err) {
    LookupJoin *join = op->own;
    const PlanLookup *plan = join->plan;
    uint32_t count = batch->row_count;
    const Vector *parts = evaluator_run(join->probes, batch, &join->scratch).columns;
    Bytes *keys = entry_keys(parts, plan->key_count, count, &join->scratch);
    for (uint32_t row = 0; plan->passes_deletes && row < count; row++)
        if (is_passed_on(join, batch, row)) keys[row] = (Bytes){0};

    LookupProbe probe = {op->context->worker, &join->scratch, count, parts, keys};
    for (int64_t retries = plan->retry.attempts;; retries--) {
        if (!join->table->type->find(join->table, &probe, found, err))
            return error_context(err, "looking up rows in %s", plan->source->table->name);
        bool any_missing = false;
        for (uint32_t row = 0; retries > 0 && row < count; row++) {
            if (found[row].length > 0) keys[row] = (Bytes){0};
            any_missing |= keys[row].data != NULL;
        }
        if (!any_missing) return true;
        if (!wait_to_retry(join, err)) return false;
        probe.is_retry = true;
    }
}

// Reports the pairs that failed, and takes them out of `picks`. The evaluation has a row for each
// of those. Lists in `places` where the ones that stay were.
static uint32_t keep_passing(Operator *op, Chunk *chunk, const Evaluation *evaluation,
                             const Vector *truth, uint32_t *picks, uint32_t *places,
                             uint32_t count) {
    uint32_t kept = 0, failed = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = chunk->rows[picks[i]];
        if (failed < evaluation->failure_count && evaluation->failures[failed].row == i) {
            op->context->fail(op->context, batch_origin(chunk->input, row),
                              &evaluation->failures[failed++]);
            chunk->answered[row] = true;
        } else if (!truth || (!vector_is_null(truth, i) && ((const uint8_t *)truth->values)[i])) {
            places[kept] = i;
            picks[kept++] = picks[i];
        }
    }
    return kept;
}

static uint32_t test_pairs(Operator *op, Chunk *chunk, const Batch *fetched, uint32_t *picks,
                           uint32_t *places, Arena *arena) {
    LookupJoin *join = op->own;
    size_t width = chunk->input->schema->field_count;
    Vector *columns = ARENA_ARRAY(arena, Vector, join->pair->field_count);
    for (size_t i = 0; i < width; i++)
        if (join->tested[i])
            columns[i] = vector_gather(&chunk->input->columns[i], chunk->rows, chunk->count, arena);
    memcpy(columns + width, fetched->columns, fetched->schema->field_count * sizeof(Vector));
    Evaluation truth =
        evaluator_run(join->condition, &(Batch){join->pair, columns, chunk->count}, arena);
    return keep_passing(op, chunk, &truth, truth.columns, picks, places, chunk->count);
}

// A step cannot end inside a slice, so all that a slice turns into has to fit in memory.
static bool check_growth(const Operator *op, Error *err) {
    const Arena *arena = op->context->arena;
    if (arena->used_bytes <= arena->budget->limit_bytes) return true;
    error_set(err, ERR_INPUT,
              "a lookup join turns one slice of input into more than the memory budget of %s",
              size_text(arena->budget->limit_bytes).text);
    error_hint(err, "Raise --memory, or join on columns that match fewer rows.");
    return error_at(err, op->plan->lookup->span);
}

// Input rows, each with a row of the values or with ROW_NONE.
typedef struct Joined {
    uint32_t *rows, *places;
    uint32_t count;
} Joined;

static Joined add_unmatched(const PlanLookup *plan, Chunk *chunk, const uint32_t *picks,
                            const uint32_t *places, uint32_t count, Arena *arena) {
    size_t bytes = (count + chunk->end - chunk->first) * sizeof(uint32_t);
    Joined joined = {arena_allocate(arena, bytes), arena_allocate(arena, bytes)};
    for (uint32_t row = chunk->first, next = 0; row < chunk->end; row++) {
        for (; next < count && chunk->rows[picks[next]] == row; next++) {
            chunk->answered[row] = true;
            joined.rows[joined.count] = row;
            joined.places[joined.count++] = places[next];
        }
        if (chunk->answered[row] || !(plan->is_outer || plan->passes_deletes) ||
            (row + 1 == chunk->end && !chunk->ends_row))
            continue;
        joined.rows[joined.count] = row;
        joined.places[joined.count++] = ROW_NONE;
    }
    return joined;
}

static bool is_all_rows(const uint32_t *rows, uint32_t count, uint32_t all) {
    bool is_same = count == all;
    for (uint32_t i = 0; i < count; i++)
        is_same &= rows[i] == i;
    return is_same;
}

static const uint8_t *kinds_of(const PlanLookup *plan, const Batch *input, Joined joined,
                               Arena *arena) {
    if (!plan->passes_deletes || plan->is_outer)
        return batch_gather_kinds(input, joined.rows, joined.count, arena);
    uint8_t *kinds = arena_allocate(arena, joined.count);
    for (uint32_t i = 0; i < joined.count; i++)
        kinds[i] = joined.places[i] == ROW_NONE ? ROW_DELETE : batch_kind(input, joined.rows[i]);
    return kinds;
}

static bool emit_joined(Operator *op, const Batch *input, Joined joined, const Vector *values,
                        Error *err) {
    Arena *arena = op->context->arena;
    size_t width = input->schema->field_count;
    Vector *columns = ARENA_ARRAY(arena, Vector, plan_width(op->plan));
    if (is_all_rows(joined.rows, joined.count, input->row_count))
        memcpy(columns, input->columns, width * sizeof(Vector));
    else
        operator_gather(op, input, joined.rows, joined.count, columns);
    for (size_t i = width; i < plan_width(op->plan); i++) {
        const Vector *value = &values[i - width];
        columns[i] = is_all_rows(joined.places, joined.count, value->count)
                         ? *value
                         : vector_gather(value, joined.places, joined.count, arena);
    }
    Batch batch = {op->plan->schema, columns, joined.count,
                   operator_gather_origins(op, input, joined.rows, joined.count),
                   .kinds = kinds_of(op->plan->lookup, input, joined, arena)};
    return check_growth(op, err) && operator_emit(op, &batch, err);
}

static bool emit_chunk(Operator *op, Chunk *chunk, Error *err) {
    LookupJoin *join = op->own;
    const PlanLookup *plan = join->plan;
    Arena *arena = op->context->arena, pairs = {.budget = arena->budget};
    // Pairs that the condition drops must not take room for the rest of the step.
    Arena *fetching = plan->condition ? &pairs : arena;
    uint32_t count = chunk->count, picks[BATCH_ROWS], places[BATCH_ROWS];
    Vector *columns = ARENA_ARRAY(fetching, Vector, plan->row->field_count);
    for (size_t i = 0; i < plan->row->field_count; i++)
        columns[i] = entry_decode(plan->row->fields[i].type, chunk->entries, count, fetching);
    Batch fetched = {plan->row, columns, count};
    for (uint32_t i = 0; i < count; i++)
        picks[i] = i;
    if (plan->condition) {
        if (count > 0) count = test_pairs(op, chunk, &fetched, picks, places, &pairs);
        fetched = batch_gather(&fetched, picks, count, arena);
    }
    arena_deinit(&pairs);

    Evaluation values = evaluator_run(join->values, &fetched, arena);
    count = keep_passing(op, chunk, &values, NULL, picks, places, count);
    Joined joined = add_unmatched(plan, chunk, picks, places, count, arena);
    return joined.count == 0 || emit_joined(op, chunk->input, joined, values.columns, err);
}

static size_t repeated_bytes(const Operator *op, const Batch *input, uint32_t row) {
    size_t bytes = 0;
    for (size_t i = 0; i < input->schema->field_count; i++)
        if (op->reads[i]) bytes += vector_range_bytes(&input->columns[i], row, row + 1);
    return bytes;
}

static bool emit_entries(Operator *op, const Batch *input, const Bytes *found, Error *err) {
    Arena *arena = op->context->arena;
    size_t width = input->schema->field_count;
    VectorBuilder entries;
    builder_init(&entries, type_of(TYPE_BINARY), input->row_count, arena);
    for (uint32_t row = 0; row < input->row_count; row++) {
        builder_append_bytes(&entries, found[row].data ? found[row] : bytes_of(""));
        if (!check_growth(op, err)) return false;
    }
    Vector *columns = ARENA_ARRAY(arena, Vector, width + 1);
    memcpy(columns, input->columns, width * sizeof(Vector));
    columns[width] = builder_finish(&entries);
    Batch batch = *input;
    batch.schema = op->plan->schema;
    batch.columns = columns;
    return operator_emit(op, &batch, err);
}

static bool lookup_push(Operator *op, const Batch *batch, Error *err) {
    LookupJoin *join = op->own;
    arena_reset(&join->scratch);
    Bytes *found = ARENA_ARRAY(&join->scratch, Bytes, batch->row_count);
    if (join->plan->half == LOOKUP_EXPAND) {
        for (uint32_t row = 0; row < batch->row_count; row++)
            found[row] = vector_bytes(&batch->columns[batch->schema->field_count - 1], row);
    } else if (!fetch(op, batch, found, err)) {
        return false;
    }
    if (join->plan->half == LOOKUP_FETCH) return emit_entries(op, batch, found, err);

    Chunk *chunk = ARENA_NEW(&join->scratch, Chunk);
    chunk->input = batch;
    chunk->answered = ARENA_ARRAY(&join->scratch, bool, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        chunk->end = row + 1;
        for (size_t matches = 0, repeated = 0; found[row].length > 0; matches++) {
            if (chunk->count == BATCH_ROWS || chunk->bytes > PAIRS_BYTES) {
                if (!emit_chunk(op, chunk, err)) return false;
                chunk->first = row;
                chunk->count = chunk->bytes = 0;
            }
            if (matches == 1) repeated = repeated_bytes(op, batch, row);
            Bytes entry = entry_next(&found[row]);
            chunk->rows[chunk->count] = row;
            chunk->entries[chunk->count++] = entry.data;
            chunk->bytes += entry.length + repeated;
        }
    }
    chunk->ends_row = true;
    return emit_chunk(op, chunk, err);
}

const OperatorType lookup_operator = {lookup_open, lookup_push, lookup_close};

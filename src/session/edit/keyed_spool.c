#include "session/edit/keyed_spool.h"

#include "column/value_set.h"
#include "expr/evaluator.h"

// The rows may take this part of the budget, and so may the values of all keys.
enum { BUDGET_DIVISOR = 16 };

struct KeyedSpool {
    const EditQuery *query;
    BatchSpool *rows;
    Evaluator *keys;
    ValueSet *values; // For each key.
    const Predicate *filter;
    Arena arena, scratch;
};

typedef struct SpoolSource {
    Source base;
    BatchSpool *rows;
    atomic_size_t next;
} SpoolSource;

KeyedSpool *keyed_spool_create(const EditQuery *query, const SinkStart *start) {
    size_t share = start->budget->limit_bytes / BUDGET_DIVISOR, count = query->keys.count;
    KeyedSpool *spool = NEW(KeyedSpool);
    spool->query = query;
    spool->rows =
        batch_spool_create(query->spool->output, share, start->budget, start->spill_folder);
    spool->arena.budget = spool->scratch.budget = start->budget;
    spool->values = ARENA_ARRAY(&spool->arena, ValueSet, count);
    const Expr **keys = ARENA_ARRAY(&spool->arena, const Expr *, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = query->keys.items[i].value;
        spool->values[i] = (ValueSet){share / count, {.arena.budget = start->budget}};
    }
    spool->keys = evaluator_create(keys, count);
    return spool;
}

void keyed_spool_destroy(KeyedSpool *spool) {
    if (!spool) return;
    for (size_t i = 0; i < spool->query->keys.count; i++)
        value_set_deinit(&spool->values[i]);
    evaluator_destroy(spool->keys);
    batch_spool_destroy(spool->rows);
    arena_deinit(&spool->scratch);
    arena_deinit(&spool->arena);
    free(spool);
}

// A key that cannot be computed leaves some value in the set, which at worst reads a file too many.
// The join decides whether the row fails.
bool keyed_spool_add(KeyedSpool *spool, const Batch *batch, Error *err) {
    arena_reset(&spool->scratch);
    Evaluation keys = evaluator_run(spool->keys, batch, &spool->scratch);
    for (size_t i = 0; i < spool->query->keys.count; i++)
        value_set_add(&spool->values[i], &keys.columns[i]);
    return batch_spool_add(spool->rows, batch, err);
}

bool keyed_spool_is_empty(const KeyedSpool *spool) {
    return batch_spool_count(spool->rows) == 0;
}

const Type *keyed_spool_schema(const KeyedSpool *spool) {
    return spool->query->spool->output;
}

BatchSpool *keyed_spool_rows(KeyedSpool *spool) {
    return spool->rows;
}

static bool read_batch(Source *base, SliceOutput *output, ReadResult *result, Error *err) {
    SpoolSource *source = (SpoolSource *)base;
    size_t index = source->next++;
    *result = index < batch_spool_count(source->rows) ? READ_SLICE : READ_END;
    output->sequence = index;
    output->covered = 0;
    Batch batch;
    return *result == READ_END ||
           (batch_spool_read(source->rows, index, output->arena, &batch, err) &&
            output->emit(output, &batch, err));
}

static bool open_source(Source *source, const SourceStart *start, Error *err) {
    return true;
}

static void destroy_source(Source *source) {
    free(source);
}

Source *keyed_spool_source(KeyedSpool *spool) {
    static const SourceType type = {open_source, read_batch, .destroy = destroy_source};
    SpoolSource *source = NEW(SpoolSource);
    source->base.type = &type;
    source->rows = spool->rows;
    return &source->base;
}

static Predicate either(Predicate a, Predicate b, Arena *arena) {
    Predicate terms[] = {a, b};
    return (Predicate){PREDICATE_OR, arena_copy(arena, terms, sizeof terms), COUNT_OF(terms)};
}

static Predicate or_all_rows(const Predicate *predicate) {
    return predicate ? *predicate : (Predicate){PREDICATE_AND};
}

const Predicate *keyed_spool_filter(KeyedSpool *spool) {
    if (spool->filter) return spool->filter;
    const EditQuery *query = spool->query;
    Arena *arena = &spool->arena;
    Predicate *tests = ARENA_ARRAY(arena, Predicate, query->keys.count + 1);
    tests[0] = or_all_rows(query->matchable);
    for (size_t i = 0; i < query->keys.count; i++) {
        const EditKey *key = &query->keys.items[i];
        tests[i + 1] = value_set_predicate(&spool->values[i], key->field, arena);
        if (key->nulls_match && spool->values[i].has_null)
            tests[i + 1] =
                either(tests[i + 1], (Predicate){PREDICATE_IS_NULL, .field = key->field}, arena);
    }
    Predicate filter = either((Predicate){PREDICATE_AND, tests, query->keys.count + 1},
                              or_all_rows(query->unmatched), arena);
    return spool->filter = arena_copy(arena, &filter, sizeof filter);
}

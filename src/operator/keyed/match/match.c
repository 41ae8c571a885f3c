// match.c: MATCH_RECOGNIZE. A call goes in rounds, each of which takes the next row of every
// partition, so that conditions which look back are still computed for many rows at a time.
//
// A partition's entry is a Head and then its partial matches. It has none while it has no entry.
#include "operator/keyed/match/values.h"
#include "operator/keyed/rows_by_key.h"

typedef struct Head {
    uint64_t first_row, end_row; // Those of its history.
    int64_t timer_us;            // The timer that is set for it, or TIME_NONE.
} Head;

typedef struct Partition {
    StateEntry *entry;
    History history;
    Partials partials;
    int64_t timer_us;
    const uint32_t *rows, *rows_end; // Those of the call that are still to come.
} Partition;

typedef struct Found {
    MatchView view;
    uint32_t origin, number;
} Found;

typedef struct Definition {
    ValueReader reader;
    Evaluator *evaluator;
    MatchViews askers; // In this round.
} Definition;

typedef struct Match {
    Keyed keyed;
    const PlanMatch *plan;
    StateTable *heads, *pages;
    Pattern pattern;
    Definition *definitions;
    ValueReader measures;
    Arena round;
    LIST(Found) found; // In the call's arena.
} Match;

static void match_open(Keyed *keyed) {
    Match *self = (Match *)keyed;
    const PlanMatch *plan = self->plan = keyed->plan->details;
    self->heads = keyed_table(keyed, 0, 0);
    self->pages = keyed_table(keyed, 1, 0);
    self->round.budget = keyed->budget;
    pattern_init(&self->pattern, plan, keyed->budget);
    value_reader_init(&self->measures, keyed, &plan->results, MATCH_ALL_VARIABLES);
    self->definitions = NEW_ARRAY(Definition, plan->variables.count);
    for (uint32_t i = 0; i < plan->variables.count; i++) {
        value_reader_init(&self->definitions[i].reader, keyed, &plan->variables.items[i].reads, i);
        self->definitions[i].evaluator = evaluator_create(&plan->variables.items[i].condition, 1);
    }
}

static void match_close(Keyed *keyed) {
    Match *self = (Match *)keyed;
    for (size_t i = 0; i < self->plan->variables.count; i++) {
        value_reader_deinit(&self->definitions[i].reader);
        evaluator_destroy(self->definitions[i].evaluator);
    }
    free(self->definitions);
    value_reader_deinit(&self->measures);
    pattern_deinit(&self->pattern);
    arena_deinit(&self->round);
}

// State.

// Its partial matches are copied before they are changed, since they have no capacity.
static Partition read_partition(Match *self, StateEntry *entry, Bytes key, const char **new_rows) {
    Head head = {.timer_us = TIME_NONE};
    Partials partials = {0};
    if (entry->length > 0) {
        head = *(const Head *)entry->value;
        partials = (Partials){entry->value + sizeof head,
                              (entry->length - sizeof head) / self->pattern.partial_bytes};
    }
    History history = {&self->keyed, self->pages,  key,     head.first_row,
                       head.end_row, head.end_row, new_rows};
    return (Partition){entry, history, partials, head.timer_us};
}

static Partial *earliest(const Match *self, const Partition *partition) {
    return partition->partials.count > 0 ? partial_at(&self->pattern, &partition->partials, 0)
                                         : NULL;
}

static int64_t deadline_of(const Match *self, const Partial *partial) {
    int64_t deadline_us;
    return __builtin_add_overflow(partial->start_us, self->plan->within_us, &deadline_us)
               ? TIME_END
               : MIN(deadline_us, TIME_END);
}

static void write_partition(Match *self, Partition *partition) {
    History *history = &partition->history;
    const Partial *first = earliest(self, partition);
    if (!first && partition->entry->length == 0) return;
    uint64_t fall = history_keep(history, first ? first->start : history->end);
    if (!first) {
        state_entry_remove(self->heads, partition->entry);
        return;
    }
    if (self->plan->within_us > 0 && partition->timer_us == TIME_NONE) {
        partition->timer_us = deadline_of(self, first);
        keyed_set_timer(&self->keyed, partition->timer_us, history->key);
    }

    Partials partials = partition->partials;
    size_t bytes = partials.count * self->pattern.partial_bytes;
    if (partials.capacity == 0) partials.data = arena_copy(self->keyed.arena, partials.data, bytes);
    for (size_t i = 0; fall > 0 && i < partials.count; i++)
        partial_at(&self->pattern, &partials, i)->start -= fall;
    Head head = {history->first, history->end, partition->timer_us};
    char *value = state_entry_change(self->heads, partition->entry, sizeof head + bytes);
    memcpy(mempcpy(value, &head, sizeof head), partials.data, bytes);
}

// Matches.

// The first row at which the next match may start.
static bool find_resumption(const PlanMatch *plan, const Partial *match, uint64_t *row,
                            Error *err) {
    bool is_named = plan->skip == SKIP_TO_FIRST || plan->skip == SKIP_TO_LAST;
    RowRange rows = partial_rows(plan, match, is_named ? plan->skip_variable : MATCH_ALL_VARIABLES);
    *row = plan->skip == SKIP_TO_NEXT_ROW ? rows.first + 1
           : plan->skip == SKIP_TO_FIRST  ? rows.first
                                          : rows.first + rows.count - is_named;
    if (rows.count > 0 && *row > match->start) return true;

    error_fill(err, ERR_INPUT, "AFTER MATCH cannot skip to \"%s\", which %s",
               plan->variables.items[plan->skip_variable].name,
               rows.count == 0 ? "has no row in a match" : "is where a match began");
    error_fill_hint(err, "Skip to a variable that needs a row, and follows one that needs a row.");
    return error_at(err, plan->skip_span);
}

// Takes the complete matches that no earlier one holds back.
static bool release(Match *self, Partition *partition, int64_t time_us, uint32_t origin,
                    Error *err) {
    Arena *arena = self->keyed.arena;
    const Partial *first;
    while ((first = earliest(self, partition)) && first->variable == PARTIAL_COMPLETE) {
        uint64_t resumption;
        if (!find_resumption(self->plan, first, &resumption, err)) return false;
        MatchView view = {&partition->history,
                          arena_copy(arena, first, self->pattern.partial_bytes), time_us};
        ARENA_PUSH(arena, &self->found, (Found){view, origin, (uint32_t)self->found.count});
        partials_drop_before(&self->pattern, &partition->partials, resumption);
    }
    return true;
}

static bool expire(Match *self, Partition *partition, int64_t time_us, uint32_t origin,
                   Error *err) {
    const Partial *first;
    while (self->plan->within_us > 0 && (first = earliest(self, partition)) &&
           deadline_of(self, first) <= time_us) {
        int64_t deadline_us = deadline_of(self, first);
        partials_drop_before(&self->pattern, &partition->partials, first->start + 1);
        if (!release(self, partition, deadline_us, origin, err)) return false;
    }
    return true;
}

static int by_origin(const void *left, const void *right) {
    const Found *a = left, *b = right;
    if (a->origin != b->origin) return a->origin < b->origin ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void report_match(Match *self, const MatchView *view, const RowFailure *failure) {
    const RowFormat *format = self->keyed.formats;
    RowRange rows = partial_rows(self->plan, view->partial, MATCH_ALL_VARIABLES);
    const char *last = history_row(view->history, rows.first + rows.count - 1);
    Vector *columns = ARENA_ARRAY(&self->round, Vector, format->schema->field_count);
    rows_unpack(format, &last, 1, NULL, columns, &self->round);
    keyed_report_failure(&self->keyed, &(Batch){format->schema, columns, 1}, 0, failure);
}

static bool emit_some(Match *self, const Found *found, uint32_t count, bool has_origins,
                      Error *err) {
    Arena *arena = &self->round;
    arena_reset(arena);
    MatchViews views = {ARENA_ARRAY(arena, MatchView, count), count};
    uint32_t *origins = ARENA_ARRAY(arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        views.items[i] = found[i].view;
        origins[i] = found[i].origin;
    }
    const RowFailure **failures = ARENA_ARRAY(arena, const RowFailure *, count);
    Batch batch;
    if (!value_reader_read(&self->measures, views, &batch, failures, arena, err)) return false;

    uint32_t *kept = ARENA_ARRAY(arena, uint32_t, count), kept_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (failures[i]) report_match(self, &views.items[i], failures[i]);
        if (!failures[i]) kept[kept_count++] = i;
    }
    batch.origins = origins;
    if (kept_count < count) batch = batch_gather(&batch, kept, kept_count, arena);
    if (!has_origins) batch.origins = NULL;
    return keyed_emit(&self->keyed, &batch, err);
}

static bool finish_call(Match *self, Partition *partitions, uint32_t count, bool has_origins,
                        Error *err) {
    size_t total = self->found.count;
    if (total > 0) qsort(self->found.items, total, sizeof(Found), by_origin);
    for (size_t done = 0; done < total; done += BATCH_ROWS)
        if (!emit_some(self, self->found.items + done, (uint32_t)MIN(total - done, BATCH_ROWS),
                       has_origins, err))
            return false;
    for (uint32_t i = 0; i < count; i++)
        write_partition(self, &partitions[i]);
    return true;
}

// Conditions.

// `failures` is NULL, or has those of the batch's own values.
static Verdicts judge(const Definition *definition, const Batch *batch, const RowFailure **failures,
                      Arena *arena) {
    Evaluation evaluation = evaluator_run(definition->evaluator, batch, arena);
    const Vector *answers = evaluation.columns;
    uint8_t *holds = arena_copy(arena, answers->values, batch->row_count);
    for (uint32_t row = 0; answers->validity && row < batch->row_count; row++)
        holds[row] &= bitmap_get(answers->validity, row);
    if (!failures && evaluation.failure_count > 0)
        failures = ARENA_ARRAY(arena, const RowFailure *, batch->row_count);
    for (uint32_t i = 0; i < evaluation.failure_count; i++)
        if (!failures[evaluation.failures[i].row])
            failures[evaluation.failures[i].row] = &evaluation.failures[i];
    return (Verdicts){holds, failures};
}

static void judge_rows(Match *self, const Batch *rows) {
    Arena *arena = self->keyed.arena;
    for (size_t i = 0; i < self->plan->variables.count; i++) {
        if (!self->pattern.tests[i].is_local) continue;
        const MatchValues *reads = &self->plan->variables.items[i].reads;
        Vector *columns = ARENA_ARRAY(arena, Vector, reads->list.count);
        for (size_t at = 0; at < reads->list.count; at++)
            columns[at] = rows->columns[reads->list.items[at].column];
        Batch batch = {reads->row, columns, rows->row_count};
        self->pattern.tests[i].verdicts = judge(&self->definitions[i], &batch, NULL, arena);
    }
}

static void ask(Match *self, Partition *partition) {
    const Test *tests = self->pattern.tests;
    for (size_t at = 0; at < partition->partials.count; at++) {
        const Partial *partial = partial_at(&self->pattern, &partition->partials, at);
        if (partial->variable == PARTIAL_COMPLETE) continue;
        for (uint64_t i = partial->variable; i <= tests[partial->variable].reach; i++)
            if (!tests[i].is_local)
                ARENA_PUSH(&self->round, &self->definitions[i].askers,
                           (MatchView){&partition->history, partial});
    }
}

// A step may not need every answer, so a failure counts only when one is used.
static bool judge_partials(Match *self, Partition *const *active, uint32_t count, Error *err) {
    Arena *arena = &self->round;
    arena_reset(arena);
    for (size_t i = 0; i < self->plan->variables.count; i++)
        self->definitions[i].askers = (MatchViews){0};
    for (uint32_t i = 0; i < count; i++)
        ask(self, active[i]);

    for (size_t i = 0; i < self->plan->variables.count; i++) {
        Definition *definition = &self->definitions[i];
        if (definition->askers.count == 0) continue;
        const RowFailure **failures =
            ARENA_ARRAY(arena, const RowFailure *, definition->askers.count);
        Batch batch;
        if (!value_reader_read(&definition->reader, definition->askers, &batch, failures, arena,
                               err))
            return false;
        self->pattern.tests[i].verdicts = judge(definition, &batch, failures, arena);
        self->pattern.tests[i].next = 0;
    }
    return true;
}

// Calls.

// Leaves in `active` those that have more rows.
static bool run_round(Match *self, const KeyedRows *rows, Partition **active, uint32_t *count,
                      Error *err) {
    Keyed *keyed = &self->keyed;
    const int64_t *times = rows->batch.columns[keyed->plan->inputs[0].time].values;
    for (uint32_t i = 0; i < *count; i++) {
        History *history = &active[i]->history;
        uint32_t row = *active[i]->rows;
        if (!expire(self, active[i], times[row], batch_origin(&rows->batch, row), err))
            return false;
        history->new_rows[history->end - history->stored_end] = rows->packed[row];
        partials_open(&self->pattern, &active[i]->partials, history->end, times[row], keyed->arena);
    }
    if (!self->pattern.is_local && !judge_partials(self, active, *count, err)) return false;

    uint32_t left = 0;
    for (uint32_t i = 0; i < *count; i++) {
        Partition *partition = active[i];
        uint32_t row = *partition->rows++;
        const RowFailure *failure =
            partials_step(&self->pattern, &partition->partials, row, keyed->arena);
        if (failure) keyed_report_failure(keyed, &rows->batch, row, failure);
        partition->history.end += !failure;
        if (!release(self, partition, times[row], batch_origin(&rows->batch, row), err))
            return false;
        if (partition->rows < partition->rows_end) active[left++] = partition;
    }
    *count = left;
    return true;
}

static bool match_push(Keyed *keyed, const KeyedRows *rows, Error *err) {
    Match *self = (Match *)keyed;
    Arena *arena = keyed->arena;
    uint32_t count = rows->batch.row_count;
    if (rows->is_late) {
        for (uint32_t row = 0; row < count; row++)
            keyed_report_late(keyed, &rows->batch, row);
        return true;
    }

    StateGroups groups = state_table_load_groups(self->heads, rows->keys, count, arena);
    RowsByKey sorted = rows_by_key(&groups, count, arena);
    const char **new_rows = arena_allocate(arena, count * sizeof *new_rows);
    Partition *partitions = arena_allocate(arena, groups.count * sizeof *partitions);
    Partition **active = ARENA_ARRAY(arena, Partition *, groups.count);
    for (uint32_t i = 0; i < groups.count; i++) {
        partitions[i] = read_partition(self, groups.entries[i], rows->keys[groups.first_rows[i]],
                                       new_rows + sorted.starts[i]);
        partitions[i].rows = sorted.rows + sorted.starts[i];
        partitions[i].rows_end = sorted.rows + sorted.starts[i + 1];
        active[i] = &partitions[i];
    }

    memset(&self->found, 0, sizeof self->found);
    judge_rows(self, &rows->batch);
    for (uint32_t left = groups.count; left > 0;)
        if (!run_round(self, rows, active, &left, err)) return false;
    return finish_call(self, partitions, groups.count, true, err);
}

static bool match_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    Match *self = (Match *)keyed;
    Bytes *keys = timer_keys(timers, count, keyed->arena);
    StateGroups groups = state_table_load_groups(self->heads, keys, (uint32_t)count, keyed->arena);
    Partition *partitions = arena_allocate(keyed->arena, groups.count * sizeof *partitions);
    const char *no_rows = NULL;
    for (uint32_t i = 0; i < groups.count; i++)
        partitions[i] =
            read_partition(self, groups.entries[i], keys[groups.first_rows[i]], &no_rows);

    memset(&self->found, 0, sizeof self->found);
    for (size_t i = 0; i < count; i++) {
        Partition *partition = &partitions[groups.of_rows[i]];
        if (partition->timer_us != timers[i].time_us) continue;
        partition->timer_us = TIME_NONE;
        if (!expire(self, partition, keyed->complete_us, 0, err)) return false;
    }
    return finish_call(self, partitions, groups.count, false, err);
}

const KeyedType match_type = {sizeof(Match), match_open, match_push, match_fire, match_close};

#include "operator/keyed/match/partials.h"

#include "base/limits.h"

static bool reads_only_its_row(const MatchVariable *variable, uint32_t number) {
    for (size_t i = 0; i < variable->reads.list.count; i++) {
        const MatchValue *value = &variable->reads.list.items[i];
        if (value->kind != MATCH_LAST || value->offset > 0 ||
            (value->variable != number && value->variable != MATCH_ALL_VARIABLES))
            return false;
    }
    return true;
}

// It may pass over optional variables to the next that needs a row, and then see if it is complete.
static uint32_t find_reach(const PlanMatch *plan, uint32_t from) {
    uint32_t last = (uint32_t)plan->variables.count - 1, needed = last, needing = 0;
    for (uint32_t i = last; i > from; i--) {
        if (plan->variables.items[i].min_rows == 0) continue;
        needed = i;
        needing++;
    }
    return needing > 1 ? needed : last;
}

void pattern_init(Pattern *pattern, const PlanMatch *plan, Budget *budget) {
    size_t count = plan->variables.count;
    *pattern = (Pattern){plan,
                         sizeof(Partial) + count * sizeof(uint64_t),
                         NEW_ARRAY(Test, count),
                         .is_local = true,
                         .is_taken = NEW_ARRAY(bool, count),
                         .next.budget = budget};
    for (uint32_t i = 0; i < count; i++) {
        pattern->tests[i] =
            (Test){reads_only_its_row(&plan->variables.items[i], i), find_reach(plan, i)};
        pattern->is_local &= pattern->tests[i].is_local;
    }
}

void pattern_deinit(Pattern *pattern) {
    free(pattern->tests);
    free(pattern->is_taken);
    buffer_deinit(&pattern->next);
}

RowRange partial_rows(const PlanMatch *plan, const Partial *partial, uint32_t variable) {
    uint64_t before = 0;
    for (size_t i = 0; i < MIN(variable, plan->variables.count); i++)
        before += partial->counts[i];
    if (variable == MATCH_ALL_VARIABLES) return (RowRange){partial->start, before};
    return (RowRange){partial->start + before, partial->counts[variable]};
}

// What they held may be lost.
static void make_room(const Pattern *pattern, Partials *partials, size_t count, Arena *arena) {
    if (count <= partials->capacity) return;
    partials->capacity = 2 * count;
    partials->data = arena_allocate(arena, partials->capacity * pattern->partial_bytes);
}

void partials_open(const Pattern *pattern, Partials *partials, uint64_t number, int64_t time_us,
                   Arena *arena) {
    const char *old = partials->data;
    make_room(pattern, partials, partials->count + 1, arena);
    if (old != partials->data && partials->count > 0)
        memcpy(partials->data, old, partials->count * pattern->partial_bytes);
    Partial *partial = partial_at(pattern, partials, partials->count++);
    memset(partial, 0, pattern->partial_bytes);
    partial->start = number;
    partial->start_us = time_us;
}

void partials_drop_before(const Pattern *pattern, Partials *partials, uint64_t number) {
    while (partials->count > 0 && partial_at(pattern, partials, 0)->start < number) {
        partials->data += pattern->partial_bytes;
        partials->count--;
        partials->capacity -= partials->capacity > 0;
    }
}

typedef struct Step {
    Pattern *pattern;
    const MatchVariable *variables;
    uint32_t variable_count, row;
    const RowFailure *failure;
    // Of the partial matches that have the start at hand.
    size_t group_offset;
    bool is_complete;
} Step;

static bool holds(Step *step, uint32_t variable) {
    const Test *test = &step->pattern->tests[variable];
    uint32_t at = test->is_local ? step->row : test->current;
    if (UNLIKELY(test->verdicts.failures) && test->verdicts.failures[at])
        step->failure = test->verdicts.failures[at];
    return test->verdicts.holds[at];
}

static bool lets_pass(Step *step, uint32_t variable) {
    return !step->variables[variable].is_greedy || !holds(step, variable);
}

// Whether all the variables after this one can be left empty.
static bool may_end(Step *step, uint32_t variable) {
    for (uint32_t i = variable + 1; i < step->variable_count; i++)
        if (step->variables[i].min_rows > 0) return false;
    for (uint32_t i = variable; i + 1 < step->variable_count; i++)
        if (!lets_pass(step, i)) return false;
    return true;
}

static Partial *add_copy(Step *step, const Partial *partial) {
    Pattern *pattern = step->pattern;
    buffer_append(&pattern->next, partial, pattern->partial_bytes);
    return (Partial *)(pattern->next.data + pattern->next.length - pattern->partial_bytes);
}

static void take_row(Step *step, const Partial *partial, uint32_t variable) {
    Pattern *pattern = step->pattern;
    bool has_enough = partial->counts[variable] + 1 >= step->variables[variable].min_rows;
    step->is_complete = has_enough && may_end(step, variable);
    if (step->is_complete) {
        pattern->next.length = step->group_offset;
    } else if (pattern->is_local && has_enough &&
               step->variables[variable].max_rows == MATCH_UNBOUNDED) {
        // All that stand here have the same future, so the first of them is enough.
        if (pattern->is_taken[variable]) return;
        pattern->is_taken[variable] = true;
    }
    Partial *next = add_copy(step, partial);
    next->counts[variable]++;
    next->variable = step->is_complete ? PARTIAL_COMPLETE : variable;
}

static void move_on(Step *step, const Partial *partial) {
    for (uint32_t i = (uint32_t)partial->variable; i < step->variable_count; i++) {
        const MatchVariable *variable = &step->variables[i];
        if (partial->counts[i] < variable->max_rows && holds(step, i)) take_row(step, partial, i);
        if (step->is_complete || partial->counts[i] < variable->min_rows || !lets_pass(step, i))
            return;
    }
}

static void find_verdicts(Pattern *pattern, const Partial *partial) {
    for (uint64_t i = partial->variable; i <= pattern->tests[partial->variable].reach; i++)
        pattern->tests[i].current = pattern->tests[i].next++;
}

static const RowFailure *too_many(const PlanMatch *plan, Arena *arena) {
    RowFailure failure = {
        .reason = arena_printf(arena, "its partition would have more than %d partial matches",
                               MATCH_PARTIALS_MAX),
        .span = plan->span};
    return arena_copy(arena, &failure, sizeof failure);
}

const RowFailure *partials_step(Pattern *pattern, Partials *partials, uint32_t row, Arena *arena) {
    const PlanMatch *plan = pattern->plan;
    Step step = {pattern, plan->variables.items, (uint32_t)plan->variables.count, row};
    // One that started earlier then stands for later ones too: its match would skip past them.
    bool earlier_wins = plan->skip == SKIP_PAST_LAST_ROW && plan->within_us == 0;
    size_t bytes_max = MATCH_PARTIALS_MAX * pattern->partial_bytes;
    pattern->next.length = 0;
    for (size_t i = 0; i < partials->count; i++) {
        const Partial *partial = partial_at(pattern, partials, i);
        if (i == 0 || partial_at(pattern, partials, i - 1)->start != partial->start) {
            earlier_wins &= !step.is_complete;
            if (i == 0 || !earlier_wins) memset(pattern->is_taken, 0, step.variable_count);
            step.group_offset = pattern->next.length;
            step.is_complete = false;
        }
        if (partial->variable == PARTIAL_COMPLETE) {
            add_copy(&step, partial);
            step.is_complete = true;
            continue;
        }
        if (!pattern->is_local) find_verdicts(pattern, partial);
        if (!step.is_complete && pattern->next.length <= bytes_max) move_on(&step, partial);
    }

    if (!step.failure && pattern->next.length > bytes_max) step.failure = too_many(plan, arena);
    if (step.failure) {
        partials->count--;
        return step.failure;
    }
    partials->count = pattern->next.length / pattern->partial_bytes;
    make_room(pattern, partials, partials->count, arena);
    if (partials->count > 0) memcpy(partials->data, pattern->next.data, pattern->next.length);
    return NULL;
}

// follow_changes.c: plans a query that passes the changes of its sources on, with no state.
// Upserts are tried first, since they need no old rows and so bear key-only deletes and replays.
// Where they cannot be right, the sources that have old rows are asked for retractions. Where those
// cannot be either, the query is left to sql/stream, which has state.
#include "column/row_updates.h"
#include "expr/change_calls.h"
#include "sql/binding.h"
#include "sql/change_facts.h"
#include "sql/lookup_plan.h"
#include "sql/optimizer.h"

typedef struct Following {
    Binding binding;
    const ChangeReader *reader;
    bool wants_old_rows;
} Following;

// A node as it will run. If it needs state, `plan` is NULL.
typedef struct Followed {
    const PlanNode *plan;
    Strands strands;
} Followed;

static Followed follow(Following *following, const PlanNode *plan, bool is_root);

static bool gives_upserts(const Strand *strand) {
    return strand->source && strand->source->changes == CHANGES_UPSERT;
}

static ChangeMode mode_of(const Strands *strands) {
    ChangeMode mode = CHANGES_APPEND;
    for (size_t i = 0; i < strands->list.count; i++) {
        const Strand *strand = &strands->list.items[i];
        if (strand->source && mode != CHANGES_UPSERT) mode = strand->source->changes;
    }
    return mode;
}

// A copy of `plan` that says what its rows mean. `input` may be NULL.
static PlanNode *annotate(Following *following, const PlanNode *plan, const PlanNode *input,
                          NodeChanges changes) {
    Arena *arena = following->binding.arena;
    PlanNode *node = arena_copy(arena, plan, sizeof *plan);
    if (input) node->inputs = arena_copy(arena, &input, sizeof input);
    if (changes.mode != CHANGES_APPEND) node->changes = arena_copy(arena, &changes, sizeof changes);
    return node;
}

// All scans that ask share one copy, so that the input is read once.
static const PlanSource *with_old_rows(Binder *binder, const PlanSource *source) {
    for (size_t i = 0; i < binder->sources.count; i++) {
        const PlanSource *known = binder->sources.items[i];
        if (known->changes == CHANGES_RETRACT && known->output == source->output) return known;
    }
    PlanSource *copy = arena_copy(binder->arena, source, sizeof *source);
    copy->changes = CHANGES_RETRACT;
    copy->deciding = ARENA_ARRAY(binder->arena, bool, source->physical->field_count);
    ARENA_PUSH(binder->arena, &binder->sources, copy);
    return copy;
}

static Followed follow_leaf(Following *following, const PlanNode *plan) {
    Arena *arena = following->binding.arena;
    PlanNode leaf = *plan;
    if (plan->kind == PLAN_SCAN && plan->source->has_old_rows && following->wants_old_rows)
        leaf.source = with_old_rows(following->binding.binder, plan->source);

    Followed out = {0};
    ARENA_PUSH(arena, &out.strands.list, strand_start(&leaf, arena));
    out.plan = annotate(following, &leaf, NULL, (NodeChanges){mode_of(&out.strands)});
    return out;
}

// What holds for `expr` in every strand that changes, and whether any may have placeholders.
static ColumnFacts common_facts(const Strands *strands, const Expr *expr) {
    ColumnFacts common = {true, true};
    for (size_t i = 0; i < strands->list.count; i++) {
        if (!strands->list.items[i].source) continue;
        ColumnFacts facts = strand_facts(&strands->list.items[i], expr);
        common.is_stable &= facts.is_stable;
        common.is_repeatable &= facts.is_repeatable;
        common.has_placeholders |= facts.has_placeholders;
    }
    return common;
}

static void rely_on(const Strands *strands, const Expr *expr) {
    for (const Strand *each = strands->list.items; each < strands->list.items + strands->list.count;
         each++)
        strand_relies_on(each, strand_facts(each, expr));
}

// A placeholder stands for a value that is not NULL, and a query may look for it by name.
static bool is_placeholder_test(const Expr *expr) {
    if (expr_is_call(expr, "IS NULL") || expr_is_call(expr, "IS NOT NULL")) return true;
    if (!expr_is_call(expr, "=") && !expr_is_call(expr, "<>") && !expr_is_call(expr, "NULLIF"))
        return false;
    for (size_t i = 0; i < expr->argument_count; i++) {
        const Expr *argument = expr->arguments[i];
        if (argument->kind == EXPR_CONSTANT && vector_is_placeholder(&argument->constant, 0))
            return true;
    }
    return false;
}

// `expr`, made to fail a row in which it would compute on a placeholder.
static const Expr *guard(const ExprBuilder *builder, const Strands *strands, const Expr *expr) {
    if (expr->kind == EXPR_COLUMN && common_facts(strands, expr).has_placeholders)
        return expr_without_placeholder(builder, expr);
    if (expr->argument_count == 0) return expr;

    const Expr **arguments = ARENA_ARRAY(builder->arena, const Expr *, expr->argument_count);
    for (size_t i = 0; i < expr->argument_count; i++) {
        const Expr *argument = expr->arguments[i];
        bool is_harmless = is_placeholder_test(expr) && expr_copied_column(argument);
        arguments[i] = is_harmless ? argument : guard(builder, strands, argument);
    }
    return expr_with_arguments(expr, arguments, builder->arena);
}

static bool has_column(ColumnList columns, size_t column) {
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i] == column) return true;
    return false;
}

static Strands project_strands(const Strands *input, const PlanNode *plan, Arena *arena) {
    Strands strands = {0};
    for (size_t i = 0; i < input->list.count; i++) {
        ColumnFacts *columns = ARENA_ARRAY(arena, ColumnFacts, plan_width(plan));
        for (size_t at = 0; at < plan_width(plan); at++)
            columns[at] = strand_facts(&input->list.items[i], plan->expressions[at]);
        ARENA_PUSH(arena, &strands.list, (Strand){input->list.items[i].source, columns});
    }
    return strands;
}

static Followed follow_project(Following *following, const PlanNode *plan, Followed input,
                               bool is_root) {
    const ExprBuilder *builder = &following->binding.builder;
    const ChangeReader *reader = following->reader;
    ChangeMode mode = mode_of(&input.strands);
    const Expr **values = ARENA_ARRAY(builder->arena, const Expr *, plan_width(plan));
    for (size_t i = 0; i < plan_width(plan); i++) {
        const Expr *value = plan->expressions[i];
        bool is_spared =
            is_root && reader->table
                ? !has_column(reader->key, i)
                : mode == CHANGES_UPSERT && !common_facts(&input.strands, value).is_stable;
        values[i] = expr_copied_column(value) ? value : guard(builder, &input.strands, value);
        if (is_spared && mode != CHANGES_APPEND && !expr_cannot_fail(values[i]))
            values[i] = expr_sparing_removals(builder, values[i]);
    }

    PlanNode *node = annotate(following, plan, input.plan, (NodeChanges){mode});
    node->expressions = values;
    return (Followed){node, project_strands(&input.strands, plan, builder->arena)};
}

static bool all_give_upserts(const Strands *strands) {
    for (size_t i = 0; i < strands->list.count; i++)
        if (!gives_upserts(&strands->list.items[i])) return false;
    return true;
}

// Over upserts, a row that fails a test may replace one that passed it, unless the test reads only
// what cannot change.
static Followed add_test(Following *following, const PlanNode *filter, const Expr *test,
                         Followed input) {
    const ExprBuilder *builder = &following->binding.builder;
    NodeChanges changes = {mode_of(&input.strands)};
    ColumnFacts facts = common_facts(&input.strands, test);
    changes.deletes_dropped = changes.mode == CHANGES_UPSERT && !facts.is_stable;
    if (changes.deletes_dropped && !all_give_upserts(&input.strands)) return (Followed){0};
    if (changes.mode == CHANGES_RETRACT && !facts.is_repeatable) return (Followed){0};

    rely_on(&input.strands, test);
    test = guard(builder, &input.strands, test);
    if (changes.deletes_dropped && !expr_cannot_fail(test))
        test = expr_sparing_removals(builder, test);
    PlanNode *node = annotate(following, filter, input.plan, changes);
    node->predicate = test;
    return (Followed){node, input.strands};
}

static Followed follow_filter(Following *following, const PlanNode *plan, Followed input) {
    Binding *binding = &following->binding;
    ChangeMode mode = mode_of(&input.strands);
    if (plan->skip_reason) {
        PlanNode *node = annotate(following, plan, input.plan, (NodeChanges){mode});
        node->predicate = BINDING_CALL(binding, plan->predicate->span, "OR",
                                       expr_row_removes(&binding->builder), plan->predicate);
        return (Followed){node, input.strands};
    }
    if (mode != CHANGES_UPSERT) return add_test(following, plan, plan->predicate, input);

    ExprList tests = {0};
    conjuncts_add(&tests, plan->predicate, binding->arena);
    for (size_t i = 0; input.plan && i < tests.count; i++)
        input = add_test(following, plan, tests.items[i], input);
    return input;
}

static Followed follow_unnest(Following *following, const PlanNode *plan, Followed input) {
    Binding *binding = &following->binding;
    ChangeMode mode = mode_of(&input.strands);
    Projection guarded = {input.plan,
                          ARENA_ARRAY(binding->arena, const Expr *, plan_width(input.plan))};
    for (size_t i = 0; i < plan_width(input.plan); i++)
        guarded.expressions[i] =
            planner_column(&binding->builder, input.plan->schema, i, (Span){0});
    const Expr *collection = guarded.expressions[plan->unnest.column];
    if (mode == CHANGES_UPSERT) return (Followed){0};

    rely_on(&input.strands, collection);
    ColumnFacts facts = common_facts(&input.strands, collection);
    if (facts.has_placeholders) {
        guarded.expressions[plan->unnest.column] =
            expr_without_placeholder(&binding->builder, collection);
        input.plan = annotate(
            following,
            planner_project(&binding->builder, input.plan, guarded.expressions, input.plan->schema),
            NULL, (NodeChanges){mode});
    }
    for (size_t i = 0; i < input.strands.list.count; i++) {
        Strand *strand = &input.strands.list.items[i];
        ColumnFacts *columns = ARENA_ARRAY(binding->arena, ColumnFacts, plan_width(plan));
        for (size_t at = 0; at < plan_width(plan); at++)
            columns[at] = at < plan_width(input.plan)
                              ? strand->columns[at]
                              : (ColumnFacts){.is_repeatable = facts.is_repeatable};
        strand->columns = columns;
    }
    return (Followed){annotate(following, plan, input.plan, (NodeChanges){mode}), input.strands};
}

// An upsert that finds at most one row needs nothing of the row that it replaces.
static Followed follow_lookup(Following *following, const PlanNode *plan, Followed input) {
    const ExprBuilder *builder = &following->binding.builder;
    PlanLookup *lookup = arena_copy(builder->arena, plan->lookup, sizeof *lookup);
    if (!lookup->is_unique || !all_give_upserts(&input.strands)) return (Followed){0};
    lookup->passes_deletes = true;

    size_t width = plan_width(input.plan);
    bool *read = ARENA_ARRAY(builder->arena, bool, width + lookup->row->field_count);
    for (size_t i = 0; i < lookup->key_count; i++)
        expr_mark_columns(lookup->probes[i], read);
    if (lookup->condition) expr_mark_columns(lookup->condition, read);
    const Expr **columns = ARENA_ARRAY(builder->arena, const Expr *, width);
    for (size_t i = 0; i < width; i++) {
        columns[i] = planner_column(builder, input.plan->schema, i, lookup->span);
        if (read[i] && common_facts(&input.strands, columns[i]).has_placeholders)
            columns[i] =
                expr_sparing_removals(builder, expr_without_placeholder(builder, columns[i]));
    }
    const PlanNode *guarded =
        annotate(following, planner_project(builder, input.plan, columns, input.plan->schema), NULL,
                 (NodeChanges){CHANGES_UPSERT});

    for (size_t i = 0; i < input.strands.list.count; i++) {
        Strand *strand = &input.strands.list.items[i];
        ColumnFacts *facts = ARENA_ARRAY(builder->arena, ColumnFacts, plan_width(plan));
        strand->columns = memcpy(facts, strand->columns, width * sizeof *facts);
    }
    PlanNode *node = annotate(following, plan, guarded, (NodeChanges){CHANGES_UPSERT});
    node->lookup = lookup;
    return (Followed){node, input.strands};
}

static Followed follow_union(Following *following, const PlanNode *plan) {
    Arena *arena = following->binding.arena;
    const PlanNode **branches = ARENA_ARRAY(arena, const PlanNode *, plan->input_count);
    Strands strands = {0};
    for (size_t i = 0; i < plan->input_count; i++) {
        Followed branch = follow(following, plan->inputs[i], false);
        if (!branch.plan) return branch;
        branches[i] = branch.plan;
        for (size_t at = 0; at < branch.strands.list.count; at++)
            ARENA_PUSH(arena, &strands.list, branch.strands.list.items[at]);
    }
    PlanNode *node = annotate(following, plan, NULL, (NodeChanges){mode_of(&strands)});
    node->inputs = branches;
    return (Followed){node, strands};
}

static Followed follow(Following *following, const PlanNode *plan, bool is_root) {
    if (plan->kind == PLAN_UNION) return follow_union(following, plan);
    bool passes_changes = plan_is_step(plan) || plan->kind == PLAN_UNNEST ||
                          (plan->kind == PLAN_LOOKUP && plan_find_changelog(plan));
    if (plan->input_count == 0 || (!passes_changes && !plan_find_changelog(plan)))
        return follow_leaf(following, plan);
    if (!passes_changes) return (Followed){0};

    Followed input = follow(following, plan->inputs[0], false);
    if (!input.plan) return input;
    if (plan->kind == PLAN_PROJECT) return follow_project(following, plan, input, is_root);
    if (plan->kind == PLAN_FILTER) return follow_filter(following, plan, input);
    if (plan->kind == PLAN_LOOKUP) return follow_lookup(following, plan, input);
    return follow_unnest(following, plan, input);
}

// The root.

// For a reader of upserts that has no key of its own: the columns that serve as one.
static ColumnList stable_columns(const Followed *root, const ExprBuilder *builder) {
    ColumnList columns = {0};
    for (size_t i = 0; i < plan_width(root->plan); i++)
        if (common_facts(&root->strands, planner_column(builder, root->plan->schema, i, (Span){0}))
                .is_stable)
            ARENA_PUSH(builder->arena, &columns, (uint32_t)i);
    return columns;
}

// Whether a change of the source names the one row of `key` that it changes.
static bool tells_key(const Strand *strand, ColumnList key) {
    if (strand_loses_key(strand, key)) return false;
    for (size_t i = 0; i < key.count; i++) {
        ColumnFacts facts = strand->columns[key.items[i]];
        strand_relies_on(strand, facts);
        if (!(gives_upserts(strand) ? facts.is_stable : facts.is_repeatable)) return false;
    }
    return true;
}

static bool keys_hold(const Followed *root, ColumnList key) {
    const Strand *first = root->strands.list.items, *end = first + root->strands.list.count;
    for (const Strand *strand = first; strand < end; strand++) {
        if (!strand->source) continue;
        if (!tells_key(strand, key)) return false;
        for (const Strand *other = first; other < end; other++)
            if (other != strand && !strands_are_apart(strand, other, key)) return false;
    }
    return true;
}

static const RowUpdates *with_placeholders(const Followed *root, const ExprBuilder *builder) {
    const PlanNode *plan = root->plan;
    bool *flags = ARENA_ARRAY(builder->arena, bool, plan_width(plan));
    for (size_t i = 0; i < plan_width(plan); i++)
        flags[i] = common_facts(&root->strands, planner_column(builder, plan->schema, i, (Span){0}))
                       .has_placeholders;
    if (!memchr(flags, true, plan_width(plan))) return plan->updates;
    RowUpdates updates = plan->updates ? *plan->updates : (RowUpdates){0};
    updates.has_placeholders = flags;
    return arena_copy(builder->arena, &updates, sizeof updates);
}

static const PlanNode *follow_root(Following *following, const PlanNode *plan) {
    const ChangeReader *reader = following->reader;
    const ExprBuilder *builder = &following->binding.builder;
    Followed root = follow(following, plan, true);
    if (!root.plan) return NULL;

    NodeChanges changes = {mode_of(&root.strands), .key = reader->key,
                           .strands =
                               arena_copy(builder->arena, &root.strands, sizeof root.strands)};
    if (!reader->table && changes.mode == CHANGES_UPSERT)
        changes.key = stable_columns(&root, builder);
    if ((reader->table || changes.mode == CHANGES_UPSERT) && !keys_hold(&root, changes.key))
        return NULL;

    PlanNode *node = annotate(following, root.plan, NULL, changes);
    node->updates = with_placeholders(&root, builder);
    bool leaves_gaps = node->updates && node->updates->has_placeholders;
    return leaves_gaps && reader->table && !reader->keeps_values ? NULL : node;
}

static bool offers_old_rows(const PlanNode *node) {
    return node->kind == PLAN_SCAN && node->source->has_old_rows;
}

const PlanNode *plan_follow_changes(Binder *binder, const PlanNode *plan,
                                    const ChangeReader *reader) {
    Error unused = {0};
    Following following = {binding_start(binder, &unused), reader};
    const PlanNode *followed = follow_root(&following, plan);
    // Only a job that writes to a table gains by having no state: it needs no checkpoint.
    following.wants_old_rows =
        plan_contains(plan, offers_old_rows) && reader->table && !reader->replays;
    return followed || !following.wants_old_rows ? followed : follow_root(&following, plan);
}

static bool report_collision(const PlanSource *source, Error *err) {
    error_fill(err, ERR_UNSUPPORTED,
               "two INSERTs that read one changelog could give the same key, and a delete from one "
               "would remove the other's row");
    error_fill_hint(err, "Add a column to the key that is a different constant in each, or put "
                         "them together with UNION ALL.");
    return error_at(err, source->span);
}

bool plan_check_beside(const PlanNode *plan, const PlanNode *other, Error *err) {
    if (!plan->changes || !other->changes) return true;
    const Strands *ours = plan->changes->strands, *theirs = other->changes->strands;
    if (!ours || !theirs) return true;
    for (const Strand *a = ours->list.items; a < ours->list.items + ours->list.count; a++)
        for (const Strand *b = theirs->list.items; b < theirs->list.items + theirs->list.count; b++)
            if (a->source && b->source && a->source->output == b->source->output &&
                !strands_are_apart(a, b, plan->changes->key))
                return report_collision(a->source, err);
    return true;
}

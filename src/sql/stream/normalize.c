// normalize.c: where a stream starts, and how it comes to have retractions that match their rows.
// A source with a key is normalised even if it has old rows. That is what makes it bear replays,
// deletes that hold only a key, and a start in the middle of its log.
#include "sql/stream/normalize.h"

#include "expr/change_calls.h"
#include "sql/change_facts.h"
#include "sql/optimizer.h"
#include "sql/stream/steps.h"

static Stream *normalize(StreamPlanner *planner, const Stream *input, ColumnList with_placeholders,
                         ChangeMode gives, Span span) {
    Arena *arena = planner->binding.arena;
    ColumnList key = input->keys.items[0];
    PlanNormalize details = {with_placeholders};
    PlanKeyed keyed = {
        KEYED_NORMALIZE,
        {{key}},
        gives,
        .span = span,
        .details = arena_copy(arena, &details, sizeof details),
        .title = arena_printf(arena, "Normalize%s",
                              stream_columns_text(planner, " by ", input->plan, key)),
        .keeps = "the last row of each key",
        .layout = "1",
    };
    Stream *stream = stream_keyed(planner, keyed, input->plan->schema, input, NULL);
    if (!stream) return NULL;
    for (size_t i = 0; i < plan_width(input->plan); i++) {
        stream->columns[i] = input->columns[i];
        stream->columns[i].varies = false;
    }
    for (size_t i = 0; i < input->keys.count; i++)
        stream_add_key(planner, stream, input->keys.items[i]);
    return stream;
}

static int varying_column(const Stream *stream) {
    for (size_t i = 0; i < plan_width(stream->plan); i++)
        if (stream->columns[i].varies) return (int)i;
    return -1;
}

const Stream *stream_settle(StreamPlanner *planner, const Stream *stream, Span span) {
    int column = stream ? varying_column(stream) : -1;
    if (column < 0) return stream;
    if (stream->keys.count > 0)
        return normalize(planner, stream, (ColumnList){0}, CHANGES_RETRACT, span);

    Span cause;
    stream_refuse(planner, span,
                  "Compute it in the last SELECT, or where the rows have a unique key, such as a "
                  "source's PRIMARY KEY or the columns of a GROUP BY.",
                  "a value here comes from a clock, random numbers or metadata, so a "
                  "retraction from %s would not match its row",
                  stream_updater_text(planner, stream, &cause));
    error_fill_detail(planner->binding.err, "the column is \"%s\"",
                      stream->plan->schema->fields[column].name);
    error_fill_excerpt(planner->binding.err, cause);
    return NULL;
}

// A projection that makes a value vary may also drop the key by which it could be kept.
static const Stream *settle_projection(StreamPlanner *planner, Site *site, const Stream *input,
                                       Span span) {
    Binding *binding = &planner->binding;
    const PlanNode *node = site->node;
    Outputs outputs = {0};
    for (size_t i = 0; i < plan_width(node); i++)
        outputs_add(binding, &outputs, node->expressions[i], node->schema->fields[i].name);
    ColumnList key = input->keys.items[0];
    for (size_t i = 0; i < key.count; i++)
        outputs_add_columns(binding, &outputs, input->plan, key.items[i], key.items[i] + 1);
    const Stream *keyed =
        stream_project(planner, input, outputs.values.items, outputs_row(binding, &outputs));
    return stream_narrow(planner, stream_settle(planner, keyed, span), node->schema);
}

const Stream *stream_changes(StreamPlanner *planner, Site *site) {
    if (site->changes) return site->changes;
    const Stream *stream = stream_of(planner, site);
    int column = stream ? varying_column(stream) : -1;
    if (column < 0) return stream;

    bool projects = site->node->kind == PLAN_PROJECT;
    Span span = projects ? site->node->expressions[column]->span : (Span){0};
    const Stream *input = projects && site->inputs ? site->inputs[0].stream : NULL;
    if (stream->keys.count == 0 && input && input->keys.count > 0)
        return site->changes = settle_projection(planner, site, input, span);
    return site->changes = stream_settle(planner, stream, span);
}

// Sources.

static Stream *start_scan(StreamPlanner *planner, const PlanNode *scan) {
    const PlanSource *source = scan->source;
    Stream *stream =
        stream_start(planner, stream_annotate(planner, scan, (NodeChanges){source->changes}));
    stream->mode = source->changes;
    if (stream->mode != CHANGES_APPEND) stream->updater = scan;

    ColumnList key = {0};
    for (uint32_t i = 0; i < plan_width(scan); i++) {
        stream->columns[i].time = scan_time_role(scan, i);
        if (source_key_part(source, i) >= 0) ARENA_PUSH(planner->binding.arena, &key, i);
    }
    if (key.count > 0 && key.count == source->table->primary_key.count)
        stream_add_key(planner, stream, key);
    return stream;
}

static bool reads_only_key(const Expr *expr, const PlanSource *source) {
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!reads_only_key(expr->arguments[i], source)) return false;
    return expr->kind != EXPR_COLUMN || source_key_part(source, expr->index) >= 0;
}

// Drops the keys, and the database tables, that the filters right above the scan turn away.
static void choose_changes(StreamPlanner *planner, const Site *site, Stream *scan) {
    const PlanSource *source = site->node->source;
    ExprList tests = {0};
    for (site = site->above; site && site->node->kind == PLAN_FILTER && !site->node->skip_reason;
         site = site->above)
        conjuncts_add(&tests, site->node->predicate, planner->binding.arena);
    for (const Expr **test = tests.items; test < tests.items + tests.count; test++)
        if (expr_reads_only_origins(*test, source) ||
            (expr_cannot_fail(*test) && reads_only_key(*test, source)))
            scan->plan = stream_annotate(
                planner, planner_filter_on_top(&planner->binding.builder, scan->plan, *test, NULL),
                (NodeChanges){scan->mode});
}

// Only the key and the columns that are read are kept. The others come back as NULL.
static const Stream *scan_upserts(StreamPlanner *planner, const Site *site, ChangeMode gives) {
    Binding *binding = &planner->binding;
    const PlanNode *node = site->node;
    const PlanSource *source = node->source;
    Stream *scan = start_scan(planner, node);
    choose_changes(planner, site, scan);

    Outputs kept = {0};
    ColumnList with_placeholders = {0};
    const Expr **values = ARENA_ARRAY(binding->arena, const Expr *, plan_width(node));
    for (size_t i = 0; i < plan_width(node); i++) {
        const Field *field = &node->schema->fields[i];
        bool is_key = source_key_part(source, i) >= 0;
        if (!is_key && !site_is_read(site, i)) {
            values[i] = expr_null(&binding->builder, field->type, source->span);
            continue;
        }
        if (!is_key && source_may_hold_placeholder(source, i))
            ARENA_PUSH(binding->arena, &with_placeholders, (uint32_t)kept.values.count);
        values[i] = binding_column(binding, kept.values.count, field, source->span);
        outputs_add_columns(binding, &kept, node, i, i + 1);
    }
    if (gives == CHANGES_UPSERT && with_placeholders.count == 0) return scan;

    const Stream *narrow =
        stream_project(planner, scan, kept.values.items, outputs_row(binding, &kept));
    return stream_project(planner,
                          normalize(planner, narrow, with_placeholders, gives, source->span),
                          values, node->schema);
}

// Every column that is read must be in the old rows, and be whole.
static const Stream *scan_retractions(StreamPlanner *planner, const Site *site) {
    const ExprBuilder *builder = &planner->binding.builder;
    const PlanSource *source = site->node->source;
    Stream *scan = start_scan(planner, site->node);
    const Expr **values = planner_open(builder, site->node, source->span).expressions;
    for (size_t i = 0; i < plan_width(site->node); i++) {
        if (!site_is_read(site, i)) continue;
        bool is_physical = i < source->physical->field_count;
        scan->columns[i].varies = !is_physical && !source_column_is_origin(source, i);
        if (is_physical && source->deciding) source->deciding[i] = true;
        if (source_may_hold_placeholder(source, i))
            values[i] = expr_without_placeholder(builder, values[i]);
    }
    if (!source->has_placeholders) return scan;
    choose_changes(planner, site, scan);
    return stream_project(planner, scan, values, site->node->schema);
}

// Nothing enforces its key: a second row with that key is a second row.
static const Stream *scan_appends(StreamPlanner *planner, const Site *site) {
    Stream *scan = start_scan(planner, site->node);
    scan->keys.count = 0;
    return scan;
}

const Stream *rule_scan(StreamPlanner *planner, Site *site) {
    switch (site->node->source->changes) {
    case CHANGES_APPEND: return scan_appends(planner, site);
    case CHANGES_UPSERT: return scan_upserts(planner, site, CHANGES_RETRACT);
    case CHANGES_RETRACT: return scan_retractions(planner, site);
    }
    UNREACHABLE();
}

// NULL unless the site is projections and filters over upserts or appends.
static const Stream *follow_upserts(StreamPlanner *planner, Site *site) {
    const PlanNode *node = site->node;
    if (node->kind == PLAN_SCAN && node->source->changes == CHANGES_UPSERT)
        return scan_upserts(planner, site, CHANGES_UPSERT);
    if (node->kind == PLAN_SCAN && node->source->changes == CHANGES_APPEND)
        return start_scan(planner, node);
    if (!plan_is_step(node) || node->skip_reason) return NULL;
    const Stream *input = follow_upserts(planner, site_input(planner, site, 0));
    return node->kind == PLAN_FILTER
               ? stream_filter(planner, input, node->predicate)
               : stream_project(planner, input, node->expressions, node->schema);
}

const Stream *stream_versions(StreamPlanner *planner, Site *site) {
    const Stream *upserts = follow_upserts(planner, site);
    return upserts && upserts->keys.count > 0 ? upserts : stream_of(planner, site);
}

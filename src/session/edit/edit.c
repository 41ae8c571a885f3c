// edit.c: the statements MERGE, UPDATE and DELETE: whether they stream, their plans as text, and
// planning them again after a conflict.
#include "session/changelogs.h"
#include "session/edit/edit_work.h"
#include "session/statements.h"
#include "sql/stream/plan_stream.h"
#include "table/edit/settings.h"

typedef struct PlannedEdit {
    EditWork *work;
    PlanSources sources;
    bool endless, streams;
} PlannedEdit;

static bool settle_streaming_source(Session *session, BoundEdit *bound, Error *err) {
    const PlanSource *changelog = plan_find_changelog(bound->source);
    if (!settle_query(session, &bound->source, QUERY_FEEDS_STREAM, err)) return false;
    if (!bound->source->changes)
        return plan_can_resume(bound->source) ||
               error_set(err, ERR_UNSUPPORTED,
                         "the source of a streaming MERGE can read Parquet, jdbc, or Iceberg "
                         "without 'streaming' only to join or aggregate it with the stream");

    error_set(err, ERR_UNSUPPORTED,
              "a streaming MERGE cannot read %s: no clause says what a delete does",
              changelog ? "a changelog" : "a result that changes its rows");
    error_hint(err, "INSERT INTO a table with a primary key follows changes. %s",
               changelog ? "For rules of your own, read the records as plain 'json' and test their "
                           "fields in WHEN."
                         : "A window or an interval join only adds rows, and EXPLAIN of an INSERT "
                           "shows which step does more.");
    return changelog && error_at(err, changelog->span);
}

static bool any_reads(const PlanSources *sources, const LakeTable *table) {
    for (size_t i = 0; i < sources->count; i++) {
        const LakeTable *read = sources->items[i]->table->owner;
        if (read && strcmp(read->address, table->address) == 0) return true;
    }
    return false;
}

static bool collect_sources(Session *session, PlannedEdit *edit, Error *err) {
    Arena *arena = &session->arena;
    EditWork *work = edit->work;
    const BoundEdit *bound = &work->bound;
    PlanSources all = {0};
    edit->sources = work->subqueries = all;
    plan_collect_sources(bound->source, &edit->sources, arena);
    plan_collect_sources(bound->edits.plan, &all, arena);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i] != bound->edits.spool && all.items[i]->table != bound->scanned)
            ARENA_PUSH(arena, &work->subqueries, all.items[i]);

    bool waits_for_ever;
    if (!sources_check(session, &edit->sources, &edit->endless, err) ||
        !sources_check(session, &work->subqueries, &waits_for_ever, err))
        return false;
    if (!waits_for_ever && (!edit->endless || work->command == EDIT_MERGE)) return true;
    error_set(err, ERR_UNSUPPORTED, "a subquery of %s cannot read an endless source",
              edit_command_name(work->command));
    return error_hint(err, "Give the source an end, or make it the source of a MERGE.");
}

// What was taken from standard input cannot be read again.
static bool can_read_again(Session *session, const PlanSources *sources) {
    bool can = true;
    for (size_t i = 0; can && i < sources->count; i++) {
        JobSource source;
        if (!plan_source_has_position(sources->items[i])) continue;
        if (!job_source_create(sources->items[i], &session->settings, &session->arena, &source,
                               &(Error){0}))
            return false;
        can = source.source->type->position != NULL;
        source.source->type->destroy(source.source);
    }
    return can;
}

// The two parts of an edit read at different times.
static bool check_read_once(Session *session, const PlannedEdit *edit, Error *err) {
    PlanSources both = {0};
    for (size_t i = 0; i < edit->sources.count; i++)
        for (size_t j = 0; j < edit->work->subqueries.count; j++)
            if (edit->sources.items[i]->table == edit->work->subqueries.items[j]->table)
                ARENA_PUSH(&session->arena, &both, edit->sources.items[i]);
    if (can_read_again(session, &both)) return true;
    error_set(err, ERR_UNSUPPORTED, "this statement would have to read standard input twice");
    return error_hint(err, "Put the input in a file or a table first.");
}

static bool bind_as(Session *session, const AstEdit *ast, bool streams, PlannedEdit *edit,
                    Error *err) {
    session->binder.settings.batch = !streams;
    edit->streams = streams;
    return bind_edit(&session->binder, ast, streams, &edit->work->bound, err) &&
           collect_sources(session, edit, err);
}

// A MERGE streams where an INSERT of its source would. Only its source tells, so it is bound twice.
static bool plan_edit(Session *session, const AstEdit *ast, PlannedEdit *edit, Error *err) {
    EditWork *work = ARENA_NEW(&session->arena, EditWork);
    BoundEdit *bound = &work->bound;
    work->command = ast->command;
    work->settings = session->settings;
    *edit = (PlannedEdit){work};
    if (!bind_as(session, ast, false, edit, err)) return false;
    work->table = bound->target->owner;

    bool is_streaming = session->settings.runtime_mode == RUNTIME_STREAMING;
    if (ast->command == EDIT_MERGE &&
        (edit->endless || (is_streaming && plan_has_position(bound->source))))
        return (bind_as(session, ast, true, edit, err) &&
                settle_streaming_source(session, bound, err)) ||
               (!edit->endless && offer_batch(err));

    if (!settle_query(session, &bound->source, QUERY_FEEDS_BATCH, err) ||
        !settle_query(session, &bound->edits.plan, QUERY_FEEDS_BATCH, err) ||
        !collect_sources(session, edit, err) || !check_read_once(session, edit, err))
        return false;
    work->rereads_target =
        any_reads(&edit->sources, work->table) || any_reads(&work->subqueries, work->table);
    return true;
}

static void append_part(Buffer *out, const char *heading, const PlanNode *plan, int indent) {
    buffer_printf(out, "%*s%s\n", 2 * indent, "", heading);
    plan_append_text(out, plan, indent + 1);
}

static bool reads_spool(const BoundEdit *bound, Arena *arena) {
    PlanSources sources = {0};
    plan_collect_sources(bound->edits.plan, &sources, arena);
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i] == bound->edits.spool) return true;
    return false;
}

bool edit_append_plan(Session *session, const Statement *statement, int indent, Buffer *out,
                      Error *err) {
    static const char *const verbs[] = {
        [EDIT_MERGE] = "Merge into", [EDIT_UPDATE] = "Update", [EDIT_DELETE] = "Delete from"};
    PlannedEdit edit;
    if (!plan_edit(session, statement->edit, &edit, err)) return false;
    const BoundEdit *bound = &edit.work->bound;
    if (reads_spool(bound, &session->arena))
        append_part(out, "Keep the source's rows", bound->source, indent);

    Buffer heading = {0};
    buffer_printf(&heading, "%s %s", verbs[edit.work->command], bound->target->name);
    if (edit.streams) buffer_append_text(&heading, ", a source row at a time");
    for (size_t i = 0; i < bound->edits.keys.count; i++)
        buffer_printf(&heading, "%s%s", i > 0 ? ", " : ", looking for the source's values of ",
                      bound->edits.keys.items[i].field->name);
    append_part(out, buffer_text(&heading), bound->edits.plan, indent);
    buffer_deinit(&heading);
    if (bound->repeats.plan)
        append_part(out, "Refuse a repeated primary key", bound->repeats.plan, indent);
    return true;
}

static bool run_once(Session *session, const Statement *statement, const PlannedEdit *edit,
                     StatementKey *key, Error *err) {
    const AstEdit *ast = statement->edit;
    const char *heading =
        arena_printf(&session->arena, "%s %s%s", edit->streams ? "streaming" : "batch",
                     edit_command_name(ast->command),
                     edit->endless   ? ", endless"
                     : edit->streams ? ", bounded"
                                     : "");
    if (ast->command == EDIT_DELETE && !ast->condition)
        name_list_add(&session->emptied, edit->work->table->address, &session->arena);
    EditJob job = {edit->work, ast->target, edit->endless, edit->streams, heading};
    if (run_edit_job(session, statement, &job, key, err)) return true;
    if (edit->work->bound.needs_whole_source && strstr(err->hint, SETTING_DEAD_LETTER))
        error_fill_hint(err,
                        "Mend the record. It cannot be set aside, or WHEN NOT MATCHED BY SOURCE "
                        "would take its row for one that is gone.");
    return false;
}

bool run_edit(Session *session, const Statement *statement, Error *err) {
    StatementKey key = {0};
    size_t earlier_writes = session->writes.count;
    for (int attempts = 1;; attempts++) {
        PlannedEdit edit;
        if (!plan_edit(session, statement->edit, &edit, err)) return false;
        if (run_once(session, statement, &edit, &key, err)) return true;
        if (err->kind != ERR_STALE || edit.streams) return false;
        if (!can_read_again(session, &edit.sources) ||
            !can_read_again(session, &edit.work->subqueries))
            return error_hint(err, "Nothing was changed. Run it again, with the same input.");
        if (attempts == EDIT_ATTEMPTS_MAX) return edit_report_contention(err);

        edit_log_conflict(edit.work, err);
        *err = (Error){0};
        session->writes.count = earlier_writes;
        for (size_t i = 0; i < session->catalogs.lakes.count; i++)
            lake_refresh(session->catalogs.lakes.items[i]);
    }
}

// query.c: SELECT, EXPLAIN, and the plans that `calve check` prints.
#include "base/clock.h"
#include "base/text.h"
#include "session/changelogs.h"
#include "session/launch.h"
#include "session/overwriting.h"
#include "session/statements.h"
#include "sql/changes.h"

static QueryUse use_of(bool endless) {
    return endless ? QUERY_ENDLESS : QUERY_BOUNDED;
}

// In automatic mode, only a plan's sources tell whether it should have been bound as a batch.
static bool check_binding(Session *session, const PlanNode *plan, bool *endless, bool *again,
                          Error *err) {
    PlanSources sources = {0};
    plan_collect_sources(plan, &sources, &session->arena);
    *endless = false;
    bool end_matters = session->settings.runtime_mode == RUNTIME_AUTOMATIC ||
                       plan_find_changelog(plan) || plan_contains(plan, plan_is_stage);
    bool ok = !end_matters || sources_check(session, &sources, endless, err);
    *again = session_rebind_as_stream(session, *endless);
    return ok;
}

static bool append_plans(Session *session, const Statement *statement, int indent, Buffer *out,
                         Error *err) {
    if (statement->kind == STATEMENT_EDIT)
        return edit_append_plan(session, statement, indent, out, err);
    bool is_query = statement->kind == STATEMENT_QUERY;
    size_t start = out->length;
    for (size_t i = 0; i < (is_query ? 1 : statement->inserts.count); i++) {
        BoundInsert bound = {0};
        if (is_query) {
            bound.plan = bind_query(&session->binder, statement->query, err);
        } else if (!bind_insert(&session->binder, &statement->inserts.items[i], &bound, err)) {
            return false;
        }
        bool endless, again;
        if (!bound.plan || !check_binding(session, bound.plan, &endless, &again, err)) return false;
        if (again) {
            out->length = start;
            return append_plans(session, statement, indent, out, err);
        }
        if (is_query ? !settle_query(session, &bound.plan, use_of(endless), err)
                     : !settle_insert(
                           session, &bound, endless,
                           insert_overwrites(&statement->inserts.items[i], &session->arena), err))
            return false;
        if (!is_query)
            buffer_printf(out, "%*sInsert into %s\n", 2 * indent, "", bound.target->name);
        plan_append_text(out, bound.plan, indent + !is_query);
    }
    return true;
}

bool print_checked_plan(Session *session, const Statement *statement, const char *heading,
                        Error *err) {
    if (session->mode != SESSION_CHECK) return true;
    Buffer text = {0};
    buffer_printf(&text, "%s: %s\n", statement_place(statement).text, heading);
    bool ok = append_plans(session, statement, 1, &text, err) &&
              print_text(session, "plan", buffer_bytes(&text), err);
    buffer_deinit(&text);
    return ok;
}

static bool is_limited(const PlanNode *plan) {
    if (plan->kind == PLAN_LIMIT) return true;
    for (size_t i = 0; i < plan->input_count; i++)
        if (!is_limited(plan->inputs[i])) return false;
    return plan->kind != PLAN_SCAN;
}

static bool run_to_result(Session *session, const PlanNode *plan, const PlanSources *sources,
                          bool endless, Buffer *analysis, Error *err) {
    Arena *arena = &session->arena;
    ResultOptions options = {analysis ? NULL : session->options.results,
                             session->options.output,
                             plan->schema,
                             session->settings.time_zone,
                             endless,
                             .shows_kinds = plan->changes};
    PlannedJob *job = planned_job_create(session, JOB_QUERY, endless);
    job->analysis = analysis;
    job->is_limited = is_limited(plan);
    if (!dead_letter_find(session, &job->dead_letter, err)) return false;

    JobTarget target = {.result = result_sink_create(&options)};
    ARENA_PUSH(arena, &target.plans, plan);
    for (size_t i = 0; i < sources->count; i++) {
        const PlanSource *source = sources->items[i];
        ARENA_PUSH(arena, &target.inputs,
                   (JobInput){planned_job_add_source(job, source, arena), source->table->name});
    }
    ARENA_PUSH(arena, &job->targets, target);

    bool ok = launch_job(session, job, err) || result_sink_reader_is_gone(target.result);
    target.result->type->destroy(target.result);
    return ok;
}

// With `analysis`, that takes the plan and its counts, and the rows go nowhere.
static bool answer(Session *session, const Statement *statement, Buffer *analysis, Error *err) {
    const PlanNode *plan = bind_query(&session->binder, statement->query, err);
    if (!plan) return false;
    PlanSources sources = {0};
    plan_collect_sources(plan, &sources, &session->arena);

    if (sources_are_bygone(&sources)) {
        session_report_skipped(session, statement);
        return true;
    }

    bool endless;
    if (!sources_check(session, &sources, &endless, err)) return false;
    if (session_rebind_as_stream(session, endless))
        return answer(session, statement, analysis, err);
    if (!settle_query(session, &plan, use_of(endless), err)) return false;
    memset(&sources, 0, sizeof sources);
    plan_collect_sources(plan, &sources, &session->arena);
    if (endless && session->held) {
        error_set(err, ERR_UNSUPPORTED,
                  "this query never ends, so the endless INSERT above would never start");
        return error_hint(err, "Run the query from a script of its own.");
    }
    return print_checked_plan(session, statement, endless ? "query, endless" : "query", err) &&
           run_to_result(session, plan, &sources, endless, analysis, err);
}

bool run_query(Session *session, const Statement *statement, Error *err) {
    return answer(session, statement, NULL, err);
}

static bool analyze(Session *session, const Statement *query, Buffer *out, Error *err) {
    int64_t start_ms = clock_monotonic_ms();
    bool ok = answer(session, query, out, err);
    buffer_printf(out, "Took %.3f s\n", (double)(clock_monotonic_ms() - start_ms) / 1000);
    return ok;
}

bool run_explain(Session *session, const Statement *statement, Error *err) {
    Buffer text = {0};
    bool silent = statement->analyze ? session_is_dry(session) : session->mode == SESSION_DRY;
    bool ok = (statement->analyze ? analyze(session, statement->explained, &text, err)
                                  : append_plans(session, statement->explained, 0, &text, err)) &&
              (silent || print_text(session, "plan", buffer_bytes(&text), err));
    buffer_deinit(&text);
    return ok;
}

#include "session/script.h"

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "session/savepoints.h"
#include "session/statements.h"
#include "sql/parser.h"
#include "storage/s3_registry.h"

void script_deinit(Script *script) {
    arena_deinit(&script->arena);
}

bool script_add_text(Script *script, const char *name, Bytes text, Error *err) {
    ScriptText *kept = ARENA_NEW(&script->arena, ScriptText);
    *kept = (ScriptText){name, {arena_text(&script->arena, text), text.length}};
    if (!sql_parse(kept, &script->arena, &script->statements, err)) return false;
    if (script->statements.count <= STATEMENTS_MAX) return true;
    error_set(err, ERR_SQL, "a script can have at most %d statements", STATEMENTS_MAX);
    return error_at(err, script->statements.items[STATEMENTS_MAX].span);
}

bool script_add_file(Script *script, const char *path, Error *err) {
    bool piped = strcmp(path, "-") == 0;
    Buffer text = {0};
    bool ok = text_read_file(piped ? "/dev/stdin" : path, SCRIPT_BYTES_MAX, &text, err) &&
              script_add_text(script, piped ? "standard input" : path, buffer_bytes(&text), err);
    buffer_deinit(&text);
    return ok;
}

bool script_add_settings(Script *script, const Properties *settings, Error *err) {
    Settings trial;
    settings_init(&trial, &script->arena);
    for (size_t i = 0; i < settings->count; i++) {
        if (!settings_set(&trial, settings->items[i], &script->arena, err)) {
            err->kind = ERR_USAGE;
            return error_context(err, "reading -D %s", settings->items[i].key);
        }
        ARENA_PUSH(&script->arena, &script->statements,
                   (Statement){STATEMENT_SET, .setting = settings->items[i]});
    }
    return true;
}

// The record is in the folder of the first INSERT's job. A wrong setting is reported in its turn.
static bool load_progress(Session *session, const Script *script, Error *err) {
    Settings settings;
    settings_init(&settings, &session->arena);
    bool valid = true;
    for (size_t i = 0; valid && i < script->statements.count; i++) {
        const Statement *statement = &script->statements.items[i];
        if (statement_writes_rows(statement)) break;
        if (statement->kind == STATEMENT_SET && statement->setting.key)
            valid = settings_set(&settings, statement->setting, &session->arena, err);
        if (statement->kind == STATEMENT_RESET)
            valid = settings_reset(&settings, statement->setting.key, &session->arena, err);
    }
    // The record is read before any catalog exists, so no catalog may take over its folder later.
    const char *folder = session_job_folder(session, &settings);
    settings_apply_to_storage(&settings);
    return s3_bind(&(S3Claim){session, "the checkpoint folder", folder, &settings.storage.s3},
                   err) &&
           script_progress_load(&session->progress, folder, session->options.fresh, err);
}

static bool moves_data(const Statement *statement) {
    return statement->kind == STATEMENT_QUERY || statement_writes_rows(statement);
}

// Stops early, with success, once a signal has ended an endless job.
static bool execute_all(Session *session, const Script *script, Error *err) {
    flashback_match_script(session, &script->statements);
    for (size_t i = 0; i < script->statements.count; i++) {
        const Statement *statement = &script->statements.items[i];
        if (session->endless_job_ran && !session_is_dry(session)) return true;
        if (session->endless_job_ran && moves_data(statement))
            log_warning("the statement at %s will not be reached: one before it never ends",
                        statement_place(statement).text);
        if (*session->options.stop)
            return error_set(err, ERR_STOPPED, "stopped before the end of the script");

        session->at_last_statement = i + 1 == script->statements.count && !session->held;
        if (!session_execute(session, statement, err)) return false;
    }
    return run_held_inserts(session, err);
}

static bool rehearse(Session *session, const Script *script, const SessionOptions *options,
                     SessionMode mode, Error *err) {
    if (!session_init(session, options, mode, script->name, err) ||
        !load_progress(session, script, err))
        return false;
    if (options->fresh) {
        log_info("--fresh: reading all input again. Rows that earlier runs landed stay, and in a "
                 "table with no key they will be there twice.");
    } else if (session->progress.finished.keys.count > 0) {
        log_info("Resuming an interrupted script. To start from the top, add --fresh.");
    }
    return execute_all(session, script, err);
}

bool script_check(const Script *script, const SessionOptions *options, size_t *warning_count,
                  Error *err) {
    Session session;
    bool ok = rehearse(&session, script, options, SESSION_CHECK, err);
    *warning_count = ok ? unused_tables_check(&session) : 0;
    session_deinit(&session);
    return ok;
}

bool script_run(const Script *script, const SessionOptions *options, uint64_t *rejected_count,
                Error *err) {
    Session rehearsal;
    Session session = {0};
    bool ok = rehearse(&rehearsal, script, options, SESSION_DRY, err) &&
              session_init(&session, options, SESSION_RUN, script->name, err) &&
              load_progress(&session, script, err);
    session.rehearsal = &rehearsal;

    ok = ok && execute_all(&session, script, err) &&
         (session.endless_job_ran || script_progress_remove(&session.progress, err));
    if (ok) savepoints_report_leftovers(&rehearsal);
    *rejected_count = session.endless_job_ran ? 0 : session.rejected_count;
    session_deinit(&session);
    session_deinit(&rehearsal);
    return ok;
}

bool script_take_savepoint(const Script *script, const SessionOptions *options,
                           const SavepointRequest *request, Error *err) {
    Session session;
    bool ok = session_init(&session, options, SESSION_DRY, script->name, err) &&
              load_progress(&session, script, err) && execute_all(&session, script, err) &&
              savepoints_take(&session, request, err);
    session_deinit(&session);
    return ok;
}

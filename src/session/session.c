#include "session/session.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/text.h"
#include "session/statements.h"
#include "state/disks/disks.h"
#include "storage/retry.h"
#include "storage/s3_registry.h"

#include <ctype.h>
#include <inttypes.h>

static void apply_settings(Session *session) {
    if (session->options.anew && !properties_find(&session->settings.values, SETTING_RUNTIME_MODE))
        session->settings.runtime_mode = RUNTIME_AUTOMATIC;
    BinderSettings *binder = &session->binder.settings;
    binder->time_zone = session->settings.time_zone;
    binder->not_null_enforcer = session->settings.not_null_enforcer;
    binder->length_enforcer = session->settings.length_enforcer;
    binder->batch = session->settings.runtime_mode != RUNTIME_STREAMING;
    session->catalogs.wap_branch = session->settings.wap_branch;
    binder->start_us = clock_wall_us();
    settings_apply_to_storage(&session->settings);
}

bool session_init(Session *session, const SessionOptions *options, SessionMode mode,
                  const char *script_name, Error *err) {
    *session = (Session){*options, mode, script_name, .budget.limit_bytes = options->memory_bytes};
    budget_fit_allocator(options->memory_bytes);
    session->binder = (Binder){
        .arena = &session->arena,
        .catalog = catalogs_for_binder(&session->catalogs),
        .settings.home = {DEFAULT_CATALOG, DEFAULT_DATABASE},
    };
    settings_init(&session->settings, &session->arena);
    settings_apply_to_storage(&session->settings);
    retry_watch_stop(options->stop);
    if (storage_is_remote(options->warehouse)) {
        error_set(err, ERR_USAGE, "the warehouse must be a local folder, as it holds the catalog");
        return error_hint(err, "For tables on S3, give a table a 'location' there, or CREATE "
                               "CATALOG with a 'warehouse' there.");
    }
    const char *url = storage_url(options->warehouse, &session->arena, err);
    session->options.warehouse = url ? storage_local_path(url, err) : NULL;
    return session->options.warehouse &&
           catalogs_init(&session->catalogs, session->options.warehouse, session_is_dry(session),
                         &session->arena, err);
}

void session_deinit(Session *session) {
    s3_unbind(session);
    script_progress_deinit(&session->progress);
    catalogs_deinit(&session->catalogs);
    arena_deinit(&session->arena);
}

bool session_rebind_as_stream(Session *session, bool endless) {
    bool again = endless && session->binder.settings.batch;
    session->binder.settings.batch &= !endless;
    return again;
}

ObjectName session_qualify(const Session *session, const ObjectName *name) {
    return name_qualify(session->binder.settings.home, name);
}

const char *session_job_name(const Session *session, const Settings *settings) {
    if (session->options.job_name) return session->options.job_name;
    return settings->job_name ? settings->job_name : session->script_name;
}

// One safe step of a path, and another for each name.
static void append_escaped(Buffer *out, const char *name) {
    enum { ESCAPED_BYTES_MAX = 200 };
    size_t start = out->length;
    for (const char *at = name; *at; at++) {
        if (out->length - start > ESCAPED_BYTES_MAX) {
            buffer_printf(out, "~%016" PRIx64, hash_bytes(bytes_of(name), 0));
            return;
        }
        bool plain = isalnum((unsigned char)*at) || strchr("_-@", *at) || (*at == '.' && at > name);
        buffer_printf(out, plain ? "%c" : "%%%02X", (unsigned char)*at);
    }
}

Disks *session_open_disks(Session *session, const Settings *settings, Error *err) {
    return disks_create(&settings->disks, session_state_folder(session),
                        session_job_name(session, settings), err);
}

const char *session_state_folder(Session *session) {
    return arena_printf(&session->arena, "%s/_calve", session->options.warehouse);
}

const char *session_job_folder(Session *session, const Settings *settings) {
    Buffer path = {0};
    if (settings->checkpoint_folder) {
        buffer_printf(&path, "%s/", settings->checkpoint_folder);
    } else {
        buffer_printf(&path, "%s/_calve/jobs/", session->options.warehouse);
    }
    append_escaped(&path, session_job_name(session, settings));
    if (session->options.job_scope) buffer_printf(&path, "+%s", session->options.job_scope);
    const char *folder = arena_text(&session->arena, buffer_bytes(&path));
    buffer_deinit(&path);
    return folder;
}

// A script from a cluster may ask for hundreds, which here would only cost memory.
int session_workers(const Session *session, const Settings *settings) {
    if (session->options.workers > 0) return session->options.workers;
    int cores = MIN(machine_cores(), WORKERS_MAX);
    if (settings->parallelism > cores)
        log_note_once("'parallelism.default' is limited to the %d cores at hand", cores);
    return settings->parallelism > 0 ? (int)MIN(settings->parallelism, cores) : cores;
}

NameList session_checkpoint_folders(Session *session) {
    Arena *arena = &session->arena;
    NameList folders = {0};
    ARENA_PUSH(arena, &folders, arena_printf(arena, "%s/_calve/jobs", session->options.warehouse));
    if (session->settings.checkpoint_folder)
        ARENA_PUSH(arena, &folders, session->settings.checkpoint_folder);
    return folders;
}

bool session_finish_statement(Session *session, const StatementKey *key, bool lasting, Error *err) {
    if (session_is_dry(session) || session->at_last_statement) return true;
    script_progress_finish(&session->progress, key);
    return (!lasting && !session->progress.stored) ||
           script_progress_store(&session->progress, err);
}

void session_report_skipped(const Session *session, const Statement *statement) {
    if (session_is_dry(session)) return;
    log_info("Skipping the statement at %s: it finished before the interruption.",
             statement_place(statement).text);
}

StatementPlace statement_place(const Statement *statement) {
    const ScriptText *script = statement->span.script;
    size_t line = 1;
    for (size_t at = 0; at < statement->span.start; at++)
        line += script->text.data[at] == '\n';
    StatementPlace place;
    snprintf(place.text, sizeof place.text, "%s:%zu", script->name, line);
    return place;
}

static bool use(Session *session, const Statement *statement, Error *err) {
    ObjectName name = session_qualify(session, &statement->name);
    const NamedCatalog *catalog = catalogs_get(&session->catalogs, name.catalog, err);
    if (!catalog) return false;

    Namespace home = {name.catalog, name.database};
    if (statement->object == OBJECT_CATALOG) home.database = catalog->default_database;
    if (!catalogs_check_database(&session->catalogs, home, err)) return false;
    session->binder.settings.home = home;
    return true;
}

static bool dispatch(Session *session, const Statement *statement, Error *err) {
    switch (statement->kind) {
    case STATEMENT_QUERY: return run_query(session, statement, err);
    case STATEMENT_INSERT: return run_insert(session, statement, err);
    case STATEMENT_EDIT: return run_edit(session, statement, err);
    case STATEMENT_CREATE_TABLE: return run_create_table(session, statement, err);
    case STATEMENT_CREATE_TABLE_AS: return run_create_table_as(session, statement, err);
    case STATEMENT_ALTER: return run_alter(session, statement, err);
    case STATEMENT_TRUNCATE: return run_truncate(session, statement, err);
    case STATEMENT_CALL: return run_call(session, statement, err);
    case STATEMENT_CREATE_VIEW: return run_create_view(session, statement, err);
    case STATEMENT_CREATE_DATABASE: return run_create_database(session, statement, err);
    case STATEMENT_CREATE_CATALOG: return run_create_catalog(session, statement, err);
    case STATEMENT_DROP: return run_drop(session, statement, err);
    case STATEMENT_USE: return use(session, statement, err);
    case STATEMENT_SET:
        if (!statement->setting.key) return run_list_settings(session, err);
        return settings_set(&session->settings, statement->setting, &session->arena, err);
    case STATEMENT_RESET:
        return settings_reset(&session->settings, statement->setting.key, &session->arena, err);
    case STATEMENT_EXPLAIN: return run_explain(session, statement, err);
    case STATEMENT_SHOW: return run_show(session, statement, err);
    case STATEMENT_DESCRIBE: return run_describe(session, statement, err);
    }
    UNREACHABLE();
}

bool session_execute(Session *session, const Statement *statement, Error *err) {
    apply_settings(session);
    session->catalogs.paths.count = 0;
    if (flashback_begin_statement(session, statement, err) && dispatch(session, statement, err))
        return true;
    // What goes wrong while data moves is not the fault of a line of the script.
    bool moved_data = statement->kind == STATEMENT_QUERY || statement_writes_rows(statement);
    bool refused = err->kind == ERR_SQL || err->kind == ERR_UNSUPPORTED;
    if (moved_data && !refused && !session_is_dry(session)) return false;
    return error_at(err, statement->name.span.script ? statement->name.span : statement->span);
}

#include "session/savepoints.h"

#include "base/log.h"
#include "runtime/saved/leftovers.h"
#include "runtime/saved/savepoint.h"

#include <time.h>
#include <unistd.h>

static bool is_keyed(const PlanNode *node) {
    return node->kind == PLAN_KEYED;
}

static bool keeps_state(const PlannedJob *job) {
    for (size_t i = 0; job->mode == JOB_STREAMING && i < job->targets.count; i++)
        for (size_t plan = 0; plan < job->targets.items[i].plans.count; plan++)
            if (plan_contains(job->targets.items[i].plans.items[plan], is_keyed)) return true;
    return false;
}

static const char *control_folder_of(Session *session, const char *checkpoint_root) {
    return control_folder(session_state_folder(session), checkpoint_root, &session->arena);
}

bool savepoints_listen(Session *session, const PlannedJob *job, JobControl **control, Error *err) {
    if (!keeps_state(job)) return true;
    *control = control_create(
        control_folder_of(session, session_job_folder(session, &job->settings)), err);
    return *control;
}

bool savepoints_check(Session *session, const PlannedJob *job, Error *err) {
    const char *url = job->settings.savepoint.url;
    if (!url || job->mode != JOB_STREAMING) return true;
    if (session->options.fresh) {
        error_set(err, ERR_SQL, "--fresh cannot go with a savepoint to start from");
        return error_hint(err, "Leave out --fresh, or remove '" SETTING_SAVEPOINT "'.");
    }
    settings_apply_to_storage(&job->settings);
    bool ok = savepoint_check(url, session_job_folder(session, &job->settings), err);
    settings_apply_to_storage(&session->settings);
    if (ok && !keeps_state(job))
        log_note_once("a statement with no state takes no savepoint, and goes by its tables");
    return ok;
}

void savepoints_report_leftovers(Session *rehearsal) {
    NameList tables = {0}, roots = {0};
    for (size_t i = 0; i < rehearsal->writes.count; i++) {
        const PlannedJob *job = rehearsal->writes.items[i].job;
        for (size_t j = 0; j < job->targets.count; j++)
            if (job->targets.items[j].table)
                ARENA_PUSH(&rehearsal->arena, &tables, job->targets.items[j].table->name);
    }
    for (size_t i = 0; i < rehearsal->writes.count; i++) {
        const PlannedJob *job = rehearsal->writes.items[i].job;
        const char *root = session_job_folder(rehearsal, &job->settings);
        if (job->mode != JOB_STREAMING || name_list_has(&roots, root)) continue;
        ARENA_PUSH(&rehearsal->arena, &roots, root);
        settings_apply_to_storage(&job->settings);
        leftovers_report(root, &tables);
    }
}

static const char *new_url(const char *folder, Arena *arena, Error *err) {
    const char *url = storage_url(folder, arena, err);
    if (!url) return NULL;
    char when[32];
    strftime(when, sizeof when, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    return arena_printf(arena, "%s/savepoint-%s-%.8s",
                        storage_is_remote(url) ? url : storage_local_path(url, err), when,
                        uuid_generate().text);
}

static bool ask_job(Session *session, const char *root, bool stops_job, Error *err) {
    bool was_running;
    if (!control_request(control_folder_of(session, root), stops_job, session->options.stop,
                         &was_running, err))
        return false;
    if (!was_running)
        log_info("The job is not running on this machine, so this is its last checkpoint.");
    if (was_running && stops_job) log_info("The job has stopped.");
    return true;
}

static bool copy_pinned(Session *session, const NameList *roots, const char *url, Error *err) {
    LIST(int) pins = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < roots->count; i++) {
        int pin = control_pin(control_folder_of(session, roots->items[i]), err);
        ok = pin >= 0;
        if (ok) ARENA_PUSH(&session->arena, &pins, pin);
    }
    ok = ok && savepoint_write(roots, url, session->options.stop, err);
    for (size_t i = 0; i < pins.count; i++)
        close(pins.items[i]);
    return ok;
}

bool savepoints_take(Session *session, const SavepointRequest *request, Error *err) {
    const Settings *settings = NULL;
    NameList roots = {0}; // A script may give its statements different names.
    for (size_t i = 0; i < session->writes.count; i++) {
        const PlannedJob *job = session->writes.items[i].job;
        if (!keeps_state(job)) continue;
        settings = &job->settings;
        const char *root = session_job_folder(session, settings);
        if (!name_list_has(&roots, root)) ARENA_PUSH(&session->arena, &roots, root);
    }
    if (!settings) {
        error_set(err, ERR_SQL, "the job keeps no state, so there is nothing to save");
        return error_hint(err, "Its tables hold its position. Stop it with SIGTERM or Ctrl-C.");
    }
    const char *folder = request->folder ? request->folder : settings->savepoint_folder;
    if (!folder || !folder[0])
        return error_set(err, ERR_USAGE, "name a folder, or SET '" SETTING_SAVEPOINT_FOLDER "'");

    settings_apply_to_storage(settings);
    const char *url = new_url(folder, &session->arena, err);
    bool ok = url && storage_make_folder(folder, err);
    for (size_t i = 0; ok && i < roots.count; i++)
        ok = ask_job(session, roots.items[i], request->stops_job, err);
    if (!ok || !copy_pinned(session, &roots, url, err))
        return error_context(err, "taking a savepoint");
    fprintf(session->options.results, "%s\n", url);
    return true;
}

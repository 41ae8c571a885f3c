#include "runtime/saved/control.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/stop.h"
#include "base/text.h"
#include "storage/local.h"
#include "storage/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

enum { JOB_POLL_MS = 100, COMMAND_POLL_MS = 20 };

struct JobControl {
    char *folder;
    int running, pin;
    int64_t next_poll_ms;
    NameList requests; // The paths of those that wait for a checkpoint.
    Arena arena;
};

const char *control_folder(const char *state_folder, const char *checkpoint_root, Arena *arena) {
    return arena_printf(arena, "%s/control/%016" PRIx64, state_folder,
                        hash_bytes(bytes_of(storage_normal_url(checkpoint_root, arena)), 0));
}

// `lock` is an operation of flock(), or 0.
static int open_file(const char *folder, const char *name, int lock, Error *err) {
    if (!local_make_folders(folder, err)) return -1;
    char *path = memory_printf("%s/%s", folder, name);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || (lock && flock(file, lock) != 0)) {
        error_system(err, errno, "cannot lock \"%s\"", path);
        if (file >= 0) close(file);
        file = -1;
    }
    free(path);
    return file;
}

static bool is_held(const char *path) {
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) return false;
    bool held = flock(file, LOCK_EX | LOCK_NB) != 0;
    close(file);
    return held;
}

JobControl *control_create(const char *folder, Error *err) {
    JobControl *control = NEW(JobControl);
    *control = (JobControl){memory_strdup(folder), open_file(folder, "running", LOCK_SH, err), -1};
    if (control->running >= 0) control->pin = open_file(folder, "pin", 0, err);
    if (control->pin >= 0) return control;
    control_destroy(control);
    return NULL;
}

void control_destroy(JobControl *control) {
    if (!control) return;
    if (control->running >= 0) close(control->running);
    if (control->pin >= 0) close(control->pin);
    arena_deinit(&control->arena);
    free(control->folder);
    free(control);
}

bool control_wants_cut(JobControl *control, const atomic_bool *stop) {
    int64_t now_ms = clock_monotonic_ms();
    if (control->requests.count > 0 || now_ms < control->next_poll_ms)
        return control->requests.count > 0;
    control->next_poll_ms = now_ms + JOB_POLL_MS;

    NameList names = {0};
    arena_reset(&control->arena);
    storage_list(control->folder, &control->arena, &names, &(Error){0});
    for (size_t i = 0; i < names.count; i++) {
        bool ends = text_starts_with(names.items[i], "stop-");
        if (!ends && !text_starts_with(names.items[i], "cut-")) continue;
        const char *path = arena_printf(&control->arena, "%s/%s", control->folder, names.items[i]);
        if (!is_held(path)) {
            unlink(path);
        } else if (!ends) {
            ARENA_PUSH(&control->arena, &control->requests, path);
        } else if (!*stop) {
            raise(SIGTERM);
        }
    }
    return control->requests.count > 0;
}

void control_answer(JobControl *control) {
    for (size_t i = 0; i < control->requests.count; i++)
        unlink(control->requests.items[i]);
    control->requests = (NameList){0};
}

bool control_begin_sweep(JobControl *control) {
    return flock(control->pin, LOCK_EX | LOCK_NB) == 0;
}

void control_end_sweep(JobControl *control) {
    flock(control->pin, LOCK_UN);
}

// A request gets its name only once it is held, or the job would take it for a dead command's.
static bool ask_and_wait(const char *folder, const char *running, bool ends,
                         const atomic_bool *stop, Arena *arena, Error *err) {
    const char *name = arena_printf(arena, ".%s-%s", ends ? "stop" : "cut", uuid_generate().text);
    const char *path = arena_printf(arena, "%s/%s", folder, name + 1);
    int request = open_file(folder, name, LOCK_SH, err);
    if (request < 0) return false;

    bool ok = rename(arena_printf(arena, "%s/%s", folder, name), path) == 0 ||
              error_system(err, errno, "cannot create \"%s\"", path);
    while (ok && is_held(running) && access(path, F_OK) == 0) {
        clock_sleep_ms(COMMAND_POLL_MS);
        ok = stop_check(stop, err);
    }
    unlink(path);
    close(request);
    return ok;
}

bool control_request(const char *folder, bool ends, const atomic_bool *stop, bool *was_running,
                     Error *err) {
    Arena arena = {0};
    const char *running = arena_printf(&arena, "%s/running", folder);
    *was_running = is_held(running);
    bool ok = !*was_running || ask_and_wait(folder, running, ends, stop, &arena, err);
    arena_deinit(&arena);
    return ok;
}

int control_pin(const char *folder, Error *err) {
    return open_file(folder, "pin", LOCK_SH, err);
}

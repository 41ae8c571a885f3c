#include "state/disks/internal.h"

#include "base/clock.h"
#include "state/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#define SHARD_PREFIX "shard-"
enum { HOLD_ATTEMPTS = 3, GLANCE_MS = 20 };

static const char *const parent_names[] = {
    [HOME_STATE] = "state",
    [HOME_INDEX] = "indexes",
    [HOME_LOOKUP] = "lookups",
};

char *site_parent(const Site *site, HomeKind kind) {
    return memory_printf("%s/%s", site->directory.root, parent_names[kind]);
}

static char *site_folder(const Site *site, HomeKind kind, const char *name) {
    return memory_printf("%s/%s/%s", site->directory.root, parent_names[kind], name);
}

static void site_remove(const Site *site, HomeKind kind, const char *prefix, int64_t idle_s) {
    char *parent = site_parent(site, kind);
    state_folders_remove(parent, prefix, idle_s);
    free(parent);
}

void site_sweep(const Site *site) {
    site_remove(site, HOME_STATE, SHARD_PREFIX, 0);
    for (HomeKind kind = 0; kind < COUNT_OF(parent_names); kind++)
        site_remove(site, kind, MOVING_PREFIX, 0);
}

// Another job may take a folder for abandoned, in the moment before it is held.
int site_hold_new(const Site *site, HomeKind kind, const char *prefix, char **path, Error *err) {
    for (int attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
        *path = memory_printf("%s/%s/%s%s", site->directory.root, parent_names[kind], prefix,
                              uuid_generate().text);
        int held = state_folder_hold(*path, err);
        if (held >= 0 && state_folder_is_at(held, *path)) return held;
        if (held >= 0) {
            close(held);
            error_set(err, ERR_IO, "\"%s\" was removed", *path);
        }
        free(*path);
    }
    *path = NULL;
    return -1;
}

static bool has_home_named(const Disks *disks, const char *name) {
    for (size_t i = 0; i < disks->homes.count; i++)
        if (strcmp(disks->homes.items[i]->name, name) == 0) return true;
    return false;
}

static Home *add_home(Disks *disks, const HomeRequest *request) {
    Home *home = NEW(Home);
    *home = (Home){disks, request->kind, memory_strdup(request->name), .tenant = request->tenant,
                   .held = -1};
    for (int number = 2; has_home_named(disks, home->name); number++) {
        free(home->name);
        home->name = memory_printf("%s-%d", request->name, number);
    }
    if (request->folder_name) home->folder_name = memory_strdup(request->folder_name);
    gate_init(&home->gate);
    gate_enter(&home->gate);
    LIST_PUSH(&disks->homes, home);
    return home;
}

void homes_place(Disks *disks, const HomeRequest *requests, size_t count, Home **homes) {
    pthread_mutex_lock(&disks->lock);
    disks_begin(disks);
    for (size_t i = 0; i < count; i++)
        homes[i] = add_home(disks, &requests[i]);
    plan_places(disks, homes, count);
    pthread_mutex_unlock(&disks->lock);
}

// RocksDB writes this file whenever it is opened.
static int64_t opened_ns(int held) {
    struct stat status;
    if (fstatat(held, "CURRENT", &status, 0) != 0) return 0;
    return status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
}

typedef struct Found {
    Site *site;
    char *folder;
    int held;
} Found;

static void release(Found *found, bool removes) {
    if (!found->folder) return;
    if (removes && state_folder_empty(found->held, found->folder, &(Error){0}))
        rmdir(found->folder);
    close(found->held);
    free(found->folder);
    *found = (Found){0};
}

// A drain holds each folder for an instant, to see whether it is in use.
static int hold_named(const char *path, Error *err) {
    int held = state_folder_hold(path, err);
    if (held >= 0 || err->kind != ERR_CONFLICT) return held;
    clock_sleep_ms(GLANCE_MS);
    return state_folder_hold(path, err);
}

// A kill in the middle of a switch leaves two, of which the one that was opened last is kept.
static bool find_folder(Disks *disks, const HomeRequest *request, Found *best, Error *err) {
    for (size_t i = 0; i < disks->sites.count; i++) {
        Site *site = &disks->sites.items[i];
        Found next = {site, site_folder(site, request->kind, request->folder_name), -1};
        bool exists = !site->has_failed && access(next.folder, F_OK) == 0;
        if (exists) next.held = hold_named(next.folder, err);
        if (next.held < 0) {
            free(next.folder);
            if (!exists) continue;
            release(best, false);
            return false;
        }
        if (best->folder && opened_ns(best->held) >= opened_ns(next.held)) {
            release(&next, true);
        } else {
            release(best, true);
            *best = next;
        }
    }
    return true;
}

static Home *find_or_place(Disks *disks, const HomeRequest *request, bool *is_new, Error *err) {
    pthread_mutex_lock(&disks->lock);
    disks_begin(disks);
    Found found = {0};
    Home *home = find_folder(disks, request, &found, err) ? add_home(disks, request) : NULL;
    *is_new = !found.folder;
    if (home && found.folder) {
        home->site = found.site;
        home->folder = found.folder;
        home->held = found.held;
        found.site->was_used = true;
        home_measure(home, clock_monotonic_ms());
        plan_round(disks, false, NULL);
        disks->has_news = !site_takes_shards(home->site);
    } else if (home) {
        plan_places(disks, &home, 1);
    }
    pthread_mutex_unlock(&disks->lock);
    if (!home || home_need_folder(home, err)) return home;
    home_close(home, true);
    return NULL;
}

static bool site_has_folder(const Site *site, HomeKind kind, const char *name) {
    char *path = site_folder(site, kind, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static bool has_twin(const Home *home) {
    Disks *disks = home->disks;
    bool found = false;
    pthread_mutex_lock(&disks->lock);
    for (size_t i = 0; !found && i < disks->sites.count; i++) {
        const Site *site = &disks->sites.items[i];
        found = site != home->site && !site->has_failed &&
                site_has_folder(site, home->kind, home->folder_name);
    }
    pthread_mutex_unlock(&disks->lock);
    return found;
}

// Two jobs that start together may each make the folder, on different disks, and then neither could
// move to the other's. Whoever sees that takes its own back.
Home *home_open(Disks *disks, const HomeRequest *request, Error *err) {
    for (int attempt = 1;; attempt++) {
        bool is_new;
        Home *home = find_or_place(disks, request, &is_new, err);
        if (!home || !is_new || attempt == HOLD_ATTEMPTS || !has_twin(home)) return home;
        home_close(home, false);
    }
}

bool home_exists(Disks *disks, HomeKind kind, const char *folder_name) {
    for (size_t i = 0; i < disks->sites.count; i++)
        if (site_has_folder(&disks->sites.items[i], kind, folder_name)) return true;
    return false;
}

void homes_remove(Disks *disks, HomeKind kind, const char *prefix, int64_t idle_s) {
    for (size_t i = 0; i < disks->sites.count; i++)
        site_remove(&disks->sites.items[i], kind, prefix, idle_s);
}

void home_settle(Home *home) {
    if (!home) return;
    Disks *disks = home->disks;
    pthread_mutex_lock(&disks->lock);
    home->is_settled = true;
    while (home->target)
        pthread_cond_wait(&disks->change, &disks->lock);
    pthread_mutex_unlock(&disks->lock);
}

void home_close(Home *home, bool keeps_folder) {
    if (!home) return;
    home_settle(home);
    Disks *disks = home->disks;
    pthread_mutex_lock(&disks->lock);
    size_t kept = 0;
    for (size_t i = 0; i < disks->homes.count; i++)
        if (disks->homes.items[i] != home) disks->homes.items[kept++] = disks->homes.items[i];
    disks->homes.count = kept;
    disks->has_news = true;
    pthread_mutex_unlock(&disks->lock);

    release(&(Found){home->site, home->folder, home->held}, !keeps_folder && home_is_intact(home));
    gate_deinit(&home->gate);
    arena_deinit(&home->files_arena);
    free(home->name);
    free(home->folder_name);
    free(home);
}

void home_enter(Home *home) {
    gate_enter(&home->gate);
}

void home_leave(Home *home) {
    gate_leave(&home->gate);
}

bool home_is_moving(const Home *home) {
    return home->target;
}

static void hold_folder(Home *home, Error *err) {
    Site *site = home->site;
    site->was_used = true;
    if (!home->folder_name) {
        home->held = site_hold_new(site, home->kind, SHARD_PREFIX, &home->folder, err);
        return;
    }
    char *path = site_folder(site, home->kind, home->folder_name);
    home->held = hold_named(path, err);
    if (home->held >= 0)
        home->folder = path;
    else
        free(path);
}

const char *home_need_folder(Home *home, Error *err) {
    if (home->folder) return home->folder;
    pthread_mutex_lock(&home->disks->lock);
    hold_folder(home, err);
    pthread_mutex_unlock(&home->disks->lock);
    return home->folder;
}

const char *home_folder(const Home *home) {
    return home->folder;
}

int home_descriptor(const Home *home) {
    return home->held;
}

bool home_is_intact(const Home *home) {
    return home->folder && state_folder_is_at(home->held, home->folder);
}

bool home_empty(Home *home, Error *err) {
    if (!home_is_intact(home)) {
        int held = state_folder_hold(home->folder, err);
        if (held < 0) return false;
        close(home->held);
        home->held = held;
    }
    return state_folder_empty(home->held, home->folder, err);
}

size_t home_disk(const Home *home) {
    return home->site->disk;
}

const char *home_root(Home *home) {
    pthread_mutex_lock(&home->disks->lock);
    const char *root = home->site->directory.root;
    pthread_mutex_unlock(&home->disks->lock);
    return root;
}

uint64_t home_begin_reading(void) {
    return device_bytes_read_by_thread();
}

void home_end_reading(Home *home, uint64_t begun) {
    uint64_t bytes = device_bytes_read_by_thread() - begun;
    if (bytes > 0) home->read_bytes += bytes;
}

void home_arrive(Home *home) {
    Site *target = home->target;
    home->moved_ms = home->site->moved_ms = target->moved_ms = clock_monotonic_ms();
    home->site = target;
    target->was_used |= home->folder != NULL;
    home->measured_ms = 0; // Its files are not new writes.
}

// Files only grow, so their growth is what was written, by RocksDB's own threads too. A smaller one
// under the same inode is a new file.
void home_measure(Home *home, int64_t now_ms) {
    Arena arena = {0};
    FolderFiles files = {0};
    if (home->folder) folder_list_files(home->folder, &arena, &files, &(Error){0});
    uint64_t written_bytes = 0;
    home->bytes = 0;
    const FolderFiles *last = &home->files;
    for (size_t i = 0, at = 0; i < files.count; i++) {
        const FolderFile *file = &files.items[i];
        if (i > 0 && file->inode == file[-1].inode) continue;
        while (at < last->count && last->items[at].inode < file->inode)
            at++;
        bool is_known = at < last->count && last->items[at].inode == file->inode &&
                        last->items[at].bytes <= file->bytes;
        written_bytes += file->bytes - (is_known ? last->items[at].bytes : 0);
        home->bytes += file->bytes;
    }

    int64_t span_ms = now_ms - home->measured_ms;
    uint64_t read_bytes = atomic_exchange(&home->read_bytes, 0);
    if (home->measured_ms > 0 && span_ms > 0) {
        averages_add(&home->write_rate, 1000.0 * (double)written_bytes / (double)span_ms, span_ms);
        averages_add(&home->read_rate, 1000.0 * (double)read_bytes / (double)span_ms, span_ms);
    }
    arena_deinit(&home->files_arena);
    home->files_arena = arena;
    home->files = files;
    home->measured_ms = now_ms;
}

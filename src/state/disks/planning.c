// Decisions that depend on other jobs. Each is made inside one edit of the ledger, along with the
// entry that tells the others of it, so two jobs never both take the one free disk.
#include "state/disks/internal.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

#include <unistd.h>

enum { RETRY_MS = 60 * 1000 }; // After a move that failed.

static _Atomic uint64_t process_turn;

typedef struct Planning {
    Disks *disks;
    Arena arena;
    int64_t now_ms;
    uint64_t turn;
    Random random;
    Host *host;
    DiskView *views; // For each of the job's devices.

    Home **new_homes;
    size_t new_count;
    bool may_move;
    Home *moving;
    const char *reason;
} Planning;

static const char *disk_name(const Site *site) {
    return site ? site->directory.device.name : NULL;
}

static void write_entry(const Disks *disks, Host *host) {
    HostJob job = {host_ledger_token(disks->ledger), getpid(), disks->job_name,
                   disks->move_failure};
    for (size_t i = 0; i < disks->sites.count; i++) {
        const Site *site = &disks->sites.items[i];
        if ((site->is_listed && !site->is_out_of_reach) || site->was_used)
            ARENA_PUSH(&host->arena, &job.directories,
                       (HostDirectory){site->directory.root, site->has_failed, site->is_draining});
    }
    for (size_t i = 0; i < disks->homes.count; i++) {
        const Home *home = disks->homes.items[i];
        if (!home->site) continue;
        ARENA_PUSH(&host->arena, &job.shards,
                   (HostShard){home->name, home->site->directory.root, disk_name(home->site),
                               disk_name(home->target), (int64_t)home->bytes,
                               home->read_rate.minute, home->write_rate.minute});
    }
    for (size_t i = 0; i < disks->sites.count; i++) {
        HostDisk *disk = host_disk(host, disk_name(&disks->sites.items[i]));
        disk->moved_ms = MAX(disk->moved_ms, disks->sites.items[i].moved_ms);
    }
    host_remove_job(host, job.token);
    ARENA_PUSH(&host->arena, &host->jobs, job);
}

static uint64_t room_for_each(const Disks *disks, const Site *site) {
    uint64_t count = 1;
    for (size_t i = 0; i < disks->homes.count; i++)
        count += disks->homes.items[i]->site == site;
    return site->space.free_bytes / count;
}

// Of a disk's directories, which may be partitions, the one with the most room for each shard.
// If `needy`, any that works will do.
static Site *best_site(const Disks *disks, size_t disk, bool needy) {
    Site *best = NULL;
    for (size_t i = 0; i < disks->sites.count; i++) {
        Site *site = &disks->sites.items[i];
        bool will_do = needy ? site->is_listed && !site->has_failed : site_takes_shards(site);
        if (site->disk == disk && will_do &&
            (!best || room_for_each(disks, site) > room_for_each(disks, best)))
            best = site;
    }
    return best;
}

Site *plan_site_on(const Disks *disks, const char *disk) {
    for (size_t i = 0; i < disks->devices.count; i++)
        if (strcmp(disks->devices.items[i].name, disk) == 0) return best_site(disks, i, false);
    return NULL;
}

// A shard on its way counts where it is going.
static void count_shards(const Planning *planning, const char *disk, DiskView *view) {
    const Host *host = planning->host;
    for (const HostJob *job = host->jobs.items; job < host->jobs.items + host->jobs.count; job++)
        for (size_t i = 0; i < job->shards.count; i++) {
            const HostShard *shard = &job->shards.items[i];
            bool is_here = strcmp(shard->disk, disk) == 0;
            bool is_coming = shard->target && strcmp(shard->target, disk) == 0;
            view->shards += shard->target ? is_coming : is_here;
            if (is_here) view->shard_rate += shard->read_rate + shard->write_rate;
            if (is_coming || (is_here && shard->target)) view->moved_ms = planning->now_ms;
        }
}

static void survey(Planning *planning, Host *host) {
    const Disks *disks = planning->disks;
    write_entry(disks, host);
    planning->host = host;
    planning->views = ARENA_ARRAY(&planning->arena, DiskView, disks->devices.count);
    for (size_t i = 0; i < disks->devices.count; i++) {
        const HostDisk *disk = host_sample(host, &disks->devices.items[i]);
        DiskView *view = &planning->views[i];
        *view = (DiskView){.load = disk->load, .moved_ms = disk->moved_ms};
        view->kind = disks->devices.items[i].kind;
        count_shards(planning, disk->name, view);
        const Site *site = best_site(disks, i, false);
        if (!site) continue;
        // Twice the reserve, or a shard could be sent on again as soon as it has come.
        Space space = site->space;
        view->room_bytes = space.free_bytes - MIN(space.free_bytes, 2 * space.reserve_bytes);
    }
}

// Asks the policy among the disks that can take the shard. NULL if there are none.
static Site *choose_site(Planning *planning, const Home *home, bool needy) {
    const Disks *disks = planning->disks;
    Site **sites = ARENA_ARRAY(&planning->arena, Site *, disks->devices.count);
    uint64_t job_hash = hash_bytes(bytes_of(disks->job_name), 0);
    Placement placement = {ARENA_ARRAY(&planning->arena, DiskView, disks->devices.count),
                           .name_hash = hash_bytes(bytes_of(home->name), job_hash),
                           .process_turn = &planning->turn, .host_turn = &planning->host->turn,
                           .random = &planning->random};
    for (size_t i = 0; i < disks->devices.count; i++) {
        Site *site = best_site(disks, i, needy);
        DiskView *view = &planning->views[i];
        if (!site || (home->site && view->room_bytes <= home->bytes)) continue;
        view->weight = site->weight;
        view->free_bytes = site->space.free_bytes;
        placement.disks[placement.count] = *view;
        sites[placement.count++] = site;
    }
    if (placement.count == 0) return NULL;
    size_t chosen = policy_place(disks->settings->policy, &placement);
    planning->views[sites[chosen]->disk] = placement.disks[chosen];
    return sites[chosen];
}

static void place(Host *host, void *context) {
    Planning *planning = context;
    planning->turn = process_turn;
    for (size_t i = 0; i < planning->new_count; i++)
        planning->new_homes[i]->site = NULL;
    survey(planning, host);
    for (size_t i = 0; i < planning->new_count; i++) {
        Home *home = planning->new_homes[i];
        Site *site = choose_site(planning, home, false);
        home->site = site ? site : choose_site(planning, home, true);
    }
    write_entry(planning->disks, host);
}

static void run(Planning *planning, HostEdit edit) {
    planning->now_ms = clock_monotonic_ms();
    planning->random.state = random_entropy();
    uint64_t unset = 0;
    atomic_compare_exchange_strong(&process_turn, &unset, random_next(&planning->random) >> 1);
    host_ledger_edit(planning->disks->ledger, edit, planning);
    process_turn = planning->turn;
    planning->disks->has_news = false;
    arena_deinit(&planning->arena);
}

void plan_places(Disks *disks, Home **homes, size_t count) {
    run(&(Planning){disks, .new_homes = homes, .new_count = count}, place);
    for (size_t i = 0; i < count; i++)
        log_debug("%s goes to \"%s\"", homes[i]->name, homes[i]->site->directory.path);
}

static bool is_movable(const Home *home, int64_t now_ms) {
    return !home->is_settled && (home->failed_ms == 0 || now_ms - home->failed_ms >= RETRY_MS);
}

static const char *reason_to_leave(const Site *site) {
    return !site->is_listed            ? "its directory is not listed"
           : site->is_draining         ? "its disk is being drained"
           : site_is_nearly_full(site) ? "its disk is nearly full"
                                       : NULL;
}

static void choose_leaver(Planning *planning) {
    Disks *disks = planning->disks;
    for (size_t i = 0; !planning->moving && i < disks->homes.count; i++) {
        Home *home = disks->homes.items[i];
        const char *reason = reason_to_leave(home->site);
        if (!reason || !is_movable(home, planning->now_ms)) continue;
        home->target = choose_site(planning, home, false);
        if (home->target) {
            planning->moving = home;
            planning->reason = reason;
            continue;
        }
        disks_set_failure(disks, "it has no other disk with room");
        if (!home->site->is_stuck && (disks_have_choice(disks) || home->site->is_draining))
            log_warning("%s stays in \"%s\" although %s, since no other has room", home->name,
                        home->site->directory.path, reason);
        home->site->is_stuck = true;
    }
}

static void choose_relief(Planning *planning) {
    const Disks *disks = planning->disks;
    ShardView *shards = ARENA_ARRAY(&planning->arena, ShardView, disks->homes.count);
    for (size_t i = 0; i < disks->homes.count; i++) {
        const Home *home = disks->homes.items[i];
        shards[i] = (ShardView){
            home->site->disk, home->bytes, home->read_rate.minute + home->write_rate.minute,
            is_movable(home, planning->now_ms) ? home->moved_ms : planning->now_ms};
    }
    Balance balance = {planning->views,    disks->devices.count, shards,
                       disks->homes.count, planning->now_ms,     disks->settings->patience_ms};
    Relief relief;
    if (!balance_find_relief(&balance, &relief)) return;
    planning->moving = disks->homes.items[relief.shard];
    planning->moving->target = best_site(disks, relief.disk, false);
    planning->reason = "its disk is much busier";
}

static void report(Host *host, void *context) {
    Planning *planning = context;
    planning->turn = process_turn;
    if (planning->moving) planning->moving->target = NULL;
    planning->moving = NULL;
    survey(planning, host);
    if (!planning->may_move) return;
    choose_leaver(planning);
    if (!planning->moving && planning->disks->settings->rebalances) choose_relief(planning);
    write_entry(planning->disks, host);
}

Home *plan_round(Disks *disks, bool may_move, const char **reason) {
    Planning planning = {disks, .may_move = may_move};
    run(&planning, report);
    if (planning.moving) *reason = planning.reason;
    return planning.moving;
}

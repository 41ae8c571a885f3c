// The thread that looks after a job's disks. It holds their lock except while it waits or copies.
#include "state/disks/internal.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

enum {
    LOOK_MS = 200, // For marks, requests and space.
    REPORT_MS = 2000,
    // A job with one directory has nothing to decide, and ZooKeeper logs every report to its disk.
    RARE_REPORT_MS = 10000,
};

typedef struct Steward {
    Disks *disks;
    int64_t looked_ms, report_due_ms;
    Home *home; // That is on its way.
    Move *move;
    const Site *asked_at; // Where the request for that lies, if there is one.
} Steward;

// The command reads the outcome from the ledger once its request has gone.
static void answer(Steward *steward) {
    Disks *disks = steward->disks;
    plan_round(disks, false, NULL);
    if (steward->asked_at)
        directory_remove_request(&steward->asked_at->directory, host_ledger_token(disks->ledger));
    steward->asked_at = NULL;
    disks->has_news = true; // Another may be due to leave.
}

static void end_move(Steward *steward, const Error *failure) {
    Disks *disks = steward->disks;
    Home *home = steward->home;
    Site *target = home->target;
    pthread_mutex_unlock(&disks->lock);
    move_destroy(steward->move);
    Error probed;
    bool target_has_failed = failure && !directory_probe(&target->directory, true, &probed);
    pthread_mutex_lock(&disks->lock);

    disks_set_failure(disks, failure ? failure->message : NULL);
    if (failure) {
        log_warning("%s stays in \"%s\", since its move to \"%s\" failed: %s", home->name,
                    home->site->directory.path, target->directory.path, failure->message);
        if (!target_has_failed || !disks_drop(disks, target, &probed))
            home->failed_ms = clock_monotonic_ms();
    }
    home->target = NULL;
    steward->home = NULL;
    steward->move = NULL;
    pthread_cond_broadcast(&disks->change);
    answer(steward);
}

static void begin_move(Steward *steward, Home *home, const char *reason) {
    steward->home = home;
    log_info("moving %s (%s) from \"%s\" to \"%s\": %s", home->name, size_text(home->bytes).text,
             home->site->directory.path, home->target->directory.path, reason);
    Error err;
    if (!home->folder) {
        home_arrive(home);
        end_move(steward, NULL);
    } else if (!(steward->move = move_create(home, &err))) {
        end_move(steward, &err);
    }
}

static void advance_move(Steward *steward) {
    Disks *disks = steward->disks;
    Error err;
    bool is_done = steward->home->is_settled;
    pthread_mutex_unlock(&disks->lock);
    bool ok = is_done || move_advance(steward->move, &is_done, &err);
    pthread_mutex_lock(&disks->lock);
    if (!ok || is_done) end_move(steward, ok ? NULL : &err);
}

static Home *find_home(const Disks *disks, const char *name) {
    for (size_t i = 0; i < disks->homes.count; i++) {
        Home *home = disks->homes.items[i];
        if (!home->is_settled && strcmp(home->name, name) == 0) return home;
    }
    return NULL;
}

static void obey(Steward *steward, const MoveRequest *request) {
    Disks *disks = steward->disks;
    Home *home = find_home(disks, request->shard);
    Site *target = plan_site_on(disks, request->disk);
    const char *refusal = !home     ? "the job no longer has that shard"
                          : !target ? "that disk is being drained, is nearly full or has failed"
                          : target->space.free_bytes - target->space.reserve_bytes < home->bytes
                              ? "that disk would be nearly full"
                              : NULL;
    if (refusal || target->disk == home->site->disk) {
        disks_set_failure(disks, refusal);
        answer(steward);
        return;
    }
    home->target = target;
    plan_round(disks, false, NULL);
    begin_move(steward, home, "that was asked for");
}

static void take_request(Steward *steward) {
    Disks *disks = steward->disks;
    Arena arena = {0};
    MoveRequest request;
    for (size_t i = 0; !steward->asked_at && i < disks->sites.count; i++)
        if (!disks->sites.items[i].has_failed &&
            directory_get_request(&disks->sites.items[i].directory,
                                  host_ledger_token(disks->ledger), &arena, &request))
            steward->asked_at = &disks->sites.items[i];
    if (steward->asked_at) obey(steward, &request);
    arena_deinit(&arena);
}

static void report(Steward *steward, int64_t now_ms) {
    Disks *disks = steward->disks;
    for (size_t i = 0; i < disks->homes.count; i++)
        home_measure(disks->homes.items[i], now_ms);
    const char *reason;
    Home *home = plan_round(disks, !steward->home, &reason);
    bool is_rare = !disks_have_choice(disks) || disks->settings->zookeeper;
    steward->report_due_ms = now_ms + (is_rare ? RARE_REPORT_MS : REPORT_MS);
    if (home) begin_move(steward, home, reason);
}

static void take_turn(Steward *steward) {
    Disks *disks = steward->disks;
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms - steward->looked_ms >= LOOK_MS || now_ms >= steward->report_due_ms) {
        steward->looked_ms = now_ms;
        disks_look(disks);
        if (!steward->home && disks_have_choice(disks)) take_request(steward);
    }
    if (disks->has_news || now_ms >= steward->report_due_ms) report(steward, now_ms);
    if (steward->home) advance_move(steward);
}

void *steward_run(void *context) {
    Disks *disks = context;
    int64_t now_ms = clock_monotonic_ms();
    Steward steward = {disks, now_ms, now_ms + REPORT_MS};
    pthread_mutex_lock(&disks->lock);
    while (!disks->is_ending) {
        int64_t due_ms = disks_have_choice(disks) ? LOOK_MS : REPORT_MS;
        if (!steward.home && !disks->has_news) clock_wait_ms(&disks->change, &disks->lock, due_ms);
        if (!disks->is_ending) take_turn(&steward);
    }
    pthread_mutex_unlock(&disks->lock);
    return NULL;
}

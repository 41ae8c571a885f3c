// A shard's way to another disk: copy, catch up, switch.
// Only the files that were there at the start are copied at the limited rate. Later ones come from
// the page cache, and at the shard's own pace, so a move gains on it at that rate.
#include "state/disks/internal.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "state/folder.h"
#include "storage/local.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PASSES_A_SECOND = 10,
    GATE_WAIT_MS = 50,
    // A copy that stays behind for so long may be twice as far behind at the switch.
    LAG_DOUBLING_MS = 30 * 1000,
    LAG_DOUBLINGS_MAX = 24,
};
#define LAG_BYTES MIB // What is left to copy while the job waits.
#define NEW_BYTES_IN_PASS (16 * MIB)

struct Move {
    Home *home;
    Mirror *mirror;
    char *folder; // The copy; after the switch, the original.
    int held;
    void *old; // The tenant's.
    int64_t started_ms, copied_ms;
};

Move *move_create(Home *home, Error *err) {
    Move *move = NEW(Move);
    *move = (Move){home, .held = -1, .started_ms = clock_monotonic_ms()};
    move->held = site_hold_new(home->target, home->kind, MOVING_PREFIX, &move->folder, err);
    if (move->held >= 0 && fault_point("move.begun", err)) {
        move->mirror = mirror_create(home->folder, move->folder);
        return move;
    }
    move_destroy(move);
    return NULL;
}

void move_destroy(Move *move) {
    if (!move) return;
    mirror_destroy(move->mirror);
    if (move->old) move->home->tenant.retire(move->old);
    if (move->held >= 0) {
        if (state_folder_empty(move->held, move->folder, &(Error){0})) rmdir(move->folder);
        close(move->held);
    }
    free(move->folder);
    free(move);
}

// The next run must find the copy whole, or not at all.
static bool give_name(Move *move, Error *err) {
    const Home *home = move->home;
    char *parent = site_parent(home->target, home->kind);
    char *path = memory_printf("%s%s", parent, strrchr(home->folder, '/'));
    bool lasts = home->folder_name;
    bool ok = (!lasts || local_sync_folder(move->folder, err)) &&
              (renameat2(AT_FDCWD, move->folder, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
               error_system(err, errno, "cannot make \"%s\"", path));
    free(ok ? move->folder : path);
    if (ok) move->folder = path;
    ok = ok && (!lasts || local_sync_folder(parent, err));
    free(parent);
    return ok;
}

static void trade_folders(Move *move) {
    Home *home = move->home;
    pthread_mutex_lock(&home->disks->lock);
    char *folder = home->folder;
    int held = home->held;
    home->folder = move->folder;
    home->held = move->held;
    home_arrive(home);
    pthread_mutex_unlock(&home->disks->lock);
    move->folder = folder;
    move->held = held;
}

// With the gate closed.
static bool switch_over(Move *move, Error *err) {
    Home *home = move->home;
    const Tenant *tenant = &home->tenant;
    if (!mirror_finish(move->mirror, home->folder_name, err) ||
        !fault_point("move.caught_up", err) || !give_name(move, err) ||
        !fault_point("move.named", err) ||
        !tenant->reopen(tenant->context, move->folder, &move->old, err))
        return false;
    trade_folders(move);
    return true;
}

static uint64_t allowed_lag_bytes(const Move *move) {
    int64_t doublings = (clock_monotonic_ms() - move->copied_ms) / LAG_DOUBLING_MS;
    return (uint64_t)LAG_BYTES << MIN(doublings, LAG_DOUBLINGS_MAX);
}

static bool try_switch(Move *move, bool *is_done, Error *err) {
    Home *home = move->home;
    if (!gate_close(&home->gate, GATE_WAIT_MS)) return true;
    int64_t closed_us = clock_steady_us();
    MirrorPass lag = {0};
    bool ok = mirror_advance(move->mirror, &lag, err);
    if (ok && lag.missing_bytes <= allowed_lag_bytes(move)) ok = *is_done = switch_over(move, err);
    gate_open(&home->gate);
    if (!*is_done) return ok;

    log_info("moved %s to \"%s\" in %.1f s, with a pause of %.1f ms", home->name,
             home->site->directory.path, (double)(clock_monotonic_ms() - move->started_ms) / 1000,
             (double)(clock_steady_us() - closed_us) / 1000);
    (void)FAULT("move.switched"); // Nothing can fail here but the process.
    return true;
}

bool move_advance(Move *move, bool *is_done, Error *err) {
    uint64_t rate = (uint64_t)move->home->disks->settings->move_rate_bytes;
    MirrorPass pass = {rate / PASSES_A_SECOND, NEW_BYTES_IN_PASS, .syncs = true};
    int64_t start_ms = clock_monotonic_ms();
    if (!mirror_advance(move->mirror, &pass, err)) return false;
    if (pass.old_bytes > 0 && !fault_point("move.copied", err)) return false;

    int64_t due_ms = start_ms + (int64_t)(1000 * pass.old_bytes / rate) - clock_monotonic_ms();
    if (due_ms > 0) clock_sleep_ms(due_ms);
    if (pass.old_bytes == pass.old_bytes_max && !move->copied_ms) return true;
    if (!move->copied_ms) move->copied_ms = clock_monotonic_ms();
    return pass.missing_bytes > allowed_lag_bytes(move) || try_switch(move, is_done, err);
}

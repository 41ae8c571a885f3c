#include "state/disks/host_ledger.h"

#include "base/log.h"

struct HostLedger {
    const DiskSettings *settings;
    LedgerFile file;
    LedgerNode *node;
    bool is_needed;
    bool file_has_failed, node_has_failed; // And the user has been told.

    Host local, shared, written; // `shared` borrows from `local`, and `written` from `shared`.
    HostEdit edit;
    void *context;
};

HostLedger *host_ledger_create(const DiskSettings *settings, bool is_needed) {
    HostLedger *ledger = NEW(HostLedger);
    int64_t token = (int64_t)(random_entropy() >> 12) + 1;
    ledger->settings = settings;
    ledger_file_init(&ledger->file, settings->ledger, token);
    ledger->is_needed = is_needed;
    ledger->file.is_impatient = !is_needed;
    if (settings->zookeeper)
        ledger->node = ledger_node_create(settings->zookeeper, settings->host, token);
    return ledger;
}

static void forget_hosts(HostLedger *ledger) {
    host_deinit(&ledger->local);
    host_deinit(&ledger->shared);
    host_deinit(&ledger->written);
}

void host_ledger_destroy(HostLedger *ledger) {
    if (!ledger) return;
    ledger_node_destroy(ledger->node);
    ledger_file_deinit(&ledger->file);
    forget_hosts(ledger);
    free(ledger);
}

int64_t host_ledger_token(const HostLedger *ledger) {
    return ledger->file.token;
}

bool host_ledger_is_shared(const HostLedger *ledger) {
    return !ledger->file_has_failed || (ledger->node && !ledger->node_has_failed);
}

static bool edit_file(HostLedger *ledger, HostEdit edit, void *context, Host *host) {
    Error err;
    bool ok = ledger_file_edit(&ledger->file, edit, context, host, &err);
    if (!ok && !ledger->file_has_failed)
        log_write(ledger->is_needed ? LOG_WARNING : LOG_DEBUG,
                  "the ledger of disks, \"%s\", cannot be used, so other jobs' shards may go "
                  "uncounted: %s",
                  ledger->file.path, err.message);
    ledger->file_has_failed = !ok;
    if (!ok) host_deinit(host);
    return ok;
}

static void edit_with_guests(Host *host, void *context) {
    const HostLedger *ledger = context;
    for (size_t i = 0; i < ledger->local.jobs.count; i++) {
        HostJob guest = ledger->local.jobs.items[i];
        guest.is_guest = true;
        if (!host_find_job(host, guest.token)) ARENA_PUSH(&host->arena, &host->jobs, guest);
    }
    for (size_t i = 0; i < ledger->local.disks.count; i++)
        host_take_disk(host, &ledger->local.disks.items[i]);
    ledger->edit(host, ledger->context);
}

static void copy_own_part(Host *host, void *context) {
    const HostLedger *ledger = context;
    const HostJob *own = host_find_job(&ledger->shared, ledger->file.token);
    host_remove_job(host, ledger->file.token);
    if (own) ARENA_PUSH(&host->arena, &host->jobs, *own);
    for (size_t i = 0; i < ledger->shared.disks.count; i++)
        host_take_disk(host, &ledger->shared.disks.items[i]);
    host->turn = ledger->shared.turn;
}

static bool edit_node(HostLedger *ledger) {
    Error err;
    edit_file(ledger, NULL, NULL, &ledger->local);
    bool ok = ledger_node_edit(ledger->node, edit_with_guests, ledger, &ledger->shared, &err);
    if (ok) edit_file(ledger, copy_own_part, ledger, &ledger->written);

    const char *servers = ledger->settings->zookeeper;
    if (!ok && !ledger->node_has_failed)
        log_warning("ZooKeeper at %s cannot be used, so shards are placed by the local ledger: %s",
                    servers, err.message);
    if (ok && ledger->node_has_failed) log_info("ZooKeeper at %s is in use again", servers);
    ledger->node_has_failed = !ok;
    return ok;
}

const Host *host_ledger_edit(HostLedger *ledger, HostEdit edit, void *context) {
    ledger->edit = edit;
    ledger->context = context;
    forget_hosts(ledger);
    if (ledger->node && edit_node(ledger)) return &ledger->shared;
    forget_hosts(ledger);
    if (!edit_file(ledger, edit, context, &ledger->local)) edit(&ledger->local, context);
    return &ledger->local;
}

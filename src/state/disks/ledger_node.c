// An edit is a compare-and-set on the node's version. A job that loses several times queues for a
// lock, as an ephemeral child, and while any is queued the others queue too. The version is still
// compared under the lock, so the lock only ensures progress.
#define THREADED
#include "base/clock.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"
#include "state/disks/ledger_store.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

#define JOB_PREFIX "job-"
#define LOCK_PREFIX "lock-"

enum {
    SESSION_MS = 6000, // After which a dead job's entry drops out.
    CONNECT_WAIT_MS = 2000,
    LOCK_WAIT_MS = 10000,
    POLL_MS = 5,
    FREE_ATTEMPTS = 3,
    LOCKED_ATTEMPTS = 100, // Each job that had read before the lock was taken can win once.
};

struct LedgerNode {
    const char *servers;
    char *path;
    int64_t token;
    zhandle_t *session;
    bool has_waited, has_joined;
};

LedgerNode *ledger_node_create(const char *servers, const char *host_name, int64_t token) {
    char own_name[HOST_NAME_MAX + 1] = "";
    gethostname(own_name, HOST_NAME_MAX);
    LedgerNode *node = NEW(LedgerNode);
    *node = (LedgerNode){servers,
                         memory_printf("/calve/disks/%s", host_name ? host_name : own_name), token};
    return node;
}

static void end_session(LedgerNode *node) {
    if (node->session) zookeeper_close(node->session);
    node->session = NULL;
    node->has_joined = false;
}

void ledger_node_destroy(LedgerNode *node) {
    if (!node) return;
    end_session(node);
    free(node->path);
    free(node);
}

static bool check(int code, Error *err) {
    return code == ZOK || error_set(err, ERR_IO, "%s", zerror(code));
}

static void log_client(const char *message) {
    log_debug("ZooKeeper: %s", message);
}

static void start_session(LedgerNode *node) {
    end_session(node);
    node->session = zookeeper_init2(node->servers, NULL, SESSION_MS, NULL, NULL, 0, log_client);
}

static bool need_session(LedgerNode *node, Error *err) {
    if (!node->session || is_unrecoverable(node->session) != ZOK) start_session(node);
    if (!node->session)
        return error_set(err, ERR_IO, "its address is not HOST:PORT, or is unknown");
    int64_t end_ms = clock_monotonic_ms() + (node->has_waited ? 0 : CONNECT_WAIT_MS);
    node->has_waited = true;
    while (zoo_state(node->session) != ZOO_CONNECTED_STATE) {
        if (clock_monotonic_ms() >= end_ms) return error_set(err, ERR_IO, "it does not answer");
        clock_sleep_ms(POLL_MS);
    }
    return true;
}

// Ephemeral, and with a number after `prefix`. `made` takes its whole path.
static int make_child(const LedgerNode *node, const char *prefix, char made[PATH_MAX]) {
    char *path = memory_printf("%s/%s", node->path, prefix);
    int code = zoo_create(node->session, path, "", 0, &ZOO_OPEN_ACL_UNSAFE,
                          ZOO_EPHEMERAL | ZOO_SEQUENCE, made, PATH_MAX);
    free(path);
    return code;
}

static int make_path(const LedgerNode *node) {
    int code = ZOK;
    for (const char *end = node->path; *end && (code == ZOK || code == ZNODEEXISTS);) {
        end = strchrnul(end + 1, '/');
        char *path = memory_printf("%.*s", (int)(end - node->path), node->path);
        code = zoo_create(node->session, path, "", 0, &ZOO_OPEN_ACL_UNSAFE, 0, NULL, 0);
        free(path);
    }
    return code == ZNODEEXISTS ? ZOK : code;
}

static ShortText job_prefix(int64_t token) {
    ShortText prefix;
    snprintf(prefix.text, sizeof prefix.text, JOB_PREFIX "%" PRId64 "-", token);
    return prefix;
}

static bool join(LedgerNode *node, Error *err) {
    if (node->has_joined) return true;
    char made[PATH_MAX];
    int code = make_child(node, job_prefix(node->token).text, made);
    if (code == ZNONODE && (code = make_path(node)) == ZOK)
        code = make_child(node, job_prefix(node->token).text, made);
    node->has_joined = code == ZOK;
    return check(code, err);
}

static const char *first_child(const struct String_vector *children, const char *prefix) {
    const char *first = NULL;
    for (int32_t i = 0; i < children->count; i++)
        if (text_starts_with(children->data[i], prefix) &&
            (!first || strcmp(children->data[i], first) < 0))
            first = children->data[i];
    return first;
}

typedef struct Attempt {
    HostEdit edit;
    void *context;
    Host *host;
    bool is_doomed; // A test wants every race lost, until it has the lock.
    bool has_lock, sees_queue;
} Attempt;

// The children are listed second, so each job in the text had its child by then.
static bool read_host(const LedgerNode *node, Attempt *attempt, struct Stat *status, Error *err) {
    Host *host = attempt->host;
    host_deinit(host);
    char *text = memory_allocate(HOST_BYTES_MAX);
    int length = HOST_BYTES_MAX;
    struct String_vector children = {0};
    bool ok = check(zoo_get(node->session, node->path, 0, text, &length, status), err) &&
              check(zoo_get_children(node->session, node->path, 0, &children), err) &&
              host_parse(host, (Bytes){text, (size_t)MAX(length, 0)}, err);
    for (size_t i = host->jobs.count; i-- > 0;)
        if (!first_child(&children, job_prefix(host->jobs.items[i].token).text))
            host->jobs.items[i] = host->jobs.items[--host->jobs.count];
    attempt->sees_queue = !attempt->has_lock && first_child(&children, LOCK_PREFIX);
    deallocate_String_vector(&children);
    free(text);
    return ok;
}

// Fails with ERR_CONFLICT if another job came first.
static bool try_edit(const LedgerNode *node, Attempt *attempt, Error *err) {
    struct Stat status;
    if (!read_host(node, attempt, &status, err)) return false;
    if (!attempt->edit) return true;

    int code = ZBADVERSION;
    Buffer text = {0};
    bool ok = true;
    if (!attempt->sees_queue) {
        attempt->edit(attempt->host, attempt->context);
        ok = host_print(attempt->host, &text, err);
        if (ok && !FAULT("ledger.node_edited") && (attempt->has_lock || !attempt->is_doomed))
            code = zoo_set(node->session, node->path, text.data, (int)text.length, status.version);
    }
    buffer_deinit(&text);
    return ok && (code == ZBADVERSION ? error_set(err, ERR_CONFLICT, "others keep changing it")
                                      : check(code, err));
}

static bool try_edits(const LedgerNode *node, Attempt *attempt, int count, Error *err) {
    for (int i = 0; i < count; i++) {
        if (try_edit(node, attempt, err)) return true;
        if (err->kind != ERR_CONFLICT || attempt->sees_queue) break;
    }
    return false;
}

static bool wait_for_turn(const LedgerNode *node, const char *own, Error *err) {
    for (int64_t start_ms = clock_monotonic_ms(); clock_monotonic_ms() - start_ms < LOCK_WAIT_MS;) {
        struct String_vector children = {0};
        if (!check(zoo_get_children(node->session, node->path, 0, &children), err)) return false;
        const char *first = first_child(&children, LOCK_PREFIX);
        bool is_first = first && strcmp(first, own) == 0;
        deallocate_String_vector(&children);
        if (is_first) return true;
        clock_sleep_ms(POLL_MS);
    }
    return error_set(err, ERR_IO, "another job keeps it locked");
}

static bool edit_under_lock(LedgerNode *node, Attempt *attempt, Error *err) {
    log_debug("the ledger in ZooKeeper is contended, so this job queues for its lock");
    char lock[PATH_MAX];
    attempt->has_lock = true;
    bool is_queued = check(make_child(node, LOCK_PREFIX, lock), err);
    bool ok = is_queued && wait_for_turn(node, strrchr(lock, '/') + 1, err) &&
              try_edits(node, attempt, LOCKED_ATTEMPTS, err);
    // A lock that may be left behind has to end with the session.
    if (!is_queued || zoo_delete(node->session, lock, -1) != ZOK) start_session(node);
    return ok;
}

bool ledger_node_edit(LedgerNode *node, HostEdit edit, void *context, Host *host, Error *err) {
    Attempt attempt = {edit, context, host, FAULT("ledger.contended")};
    if (!need_session(node, err) || !join(node, err)) return false;
    if (try_edits(node, &attempt, FREE_ATTEMPTS, err)) return true;
    if (err->kind == ERR_CONFLICT) return edit_under_lock(node, &attempt, err);
    // Somebody may have removed the node, and this job's child with it. Asking a server that has
    // stopped answering would be a second long wait.
    if (zoo_state(node->session) == ZOO_CONNECTED_STATE &&
        zoo_exists(node->session, node->path, 0, NULL) == ZNONODE)
        node->has_joined = false;
    return false;
}

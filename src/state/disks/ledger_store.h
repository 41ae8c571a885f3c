// ledger_store.h: the two places where a host's ledger can be. Both change it atomically, and know
// which jobs are alive.
#pragma once

#include "state/disks/host.h"

// Gets the host without its dead jobs. It may be called again, on a newer one, and only the last
// call counts.
typedef void (*HostEdit)(Host *host, void *context);

// A file, with a lock on one byte for each live job. Starts as ledger_file_init() leaves it.
typedef struct LedgerFile {
    const char *path;
    int64_t token;
    int descriptor;
    bool is_impatient; // It never waits long for another's lock.
    bool was_kept_out; // At its last edit, by another's lock.
} LedgerFile;

void ledger_file_init(LedgerFile *file, const char *path, int64_t token);
void ledger_file_deinit(LedgerFile *file);
// `host` starts empty, and takes the result. `edit` may be NULL, to only read.
bool ledger_file_edit(LedgerFile *file, HostEdit edit, void *context, Host *host, Error *err);

// The node /calve/disks/HOST in ZooKeeper, with an ephemeral child for each live job.
typedef struct LedgerNode LedgerNode;

LedgerNode *ledger_node_create(const char *servers, const char *host_name, int64_t token);
void ledger_node_destroy(LedgerNode *node); // Accepts NULL.
// As above. Only the first call waits for a connection.
bool ledger_node_edit(LedgerNode *node, HostEdit edit, void *context, Host *host, Error *err);

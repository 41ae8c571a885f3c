// host_ledger.h: the record that all calve processes of a host share, of where their shards are.
// It is a local file. With ZooKeeper it is a node there, and the file is kept up as well, so that
// jobs count each other whichever they use. A ledger only guides placement, so a job goes on
// without one, and warns.
// Threads: one at a time.
#pragma once

#include "state/disks/ledger_store.h"
#include "state/disks/settings.h"

typedef struct HostLedger HostLedger;

// Borrows the settings, and touches nothing yet. A job with nowhere else to go only tells others of
// its shards. For it the file is not `is_needed`, and it neither waits for that nor warns.
HostLedger *host_ledger_create(const DiskSettings *settings, bool is_needed);
void host_ledger_destroy(HostLedger *ledger); // Its job's entry drops out. Accepts NULL.

int64_t host_ledger_token(const HostLedger *ledger);

// Gives the host as the edit left it, which lasts until the next call.
const Host *host_ledger_edit(HostLedger *ledger, HostEdit edit, void *context);
bool host_ledger_is_shared(const HostLedger *ledger); // The last edit saw the other jobs.

// disks_fixture.h: disks with default settings, and a ledger that no other test shares.
#pragma once

#include "state/disks/home.h"

// Its shards go to `root`. It lasts until the program exits.
Disks *test_disks(const char *root);

#include "support/disks_fixture.h"

#include "support/test.h"

static Arena arena;
static LIST(Disks *) made; // So the leak checker knows them to be wanted.

Disks *test_disks(const char *root) {
    Error err;
    Property ledger = {"state.disks.ledger", arena_printf(&arena, "%s/ledger", test_folder())};
    OptionReader reader = options_start(&(Properties){&ledger, 1}, &arena);
    DiskSettings *settings = ARENA_NEW(&arena, DiskSettings);
    assert_ok(disk_settings_read(&reader, settings, &err), &err);
    Disks *disks = disks_create(settings, root, "test", &err);
    assert_ok(disks, &err);
    ARENA_PUSH(&arena, &made, disks);
    return disks;
}

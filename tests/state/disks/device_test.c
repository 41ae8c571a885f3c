#include "base/arena.h"
#include "state/disks/load.h"
#include "storage/local.h"
#include "support/test.h"

#include <math.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static Arena arena;
static const char *kernel;

static void put_file(const char *path, const char *text) {
    Error err;
    const char *whole = arena_printf(&arena, "%s/%s", kernel, path);
    int file = local_create(whole, &(bool){false}, &err);
    assert_ok(file >= 0 && local_write(file, (Bytes[]){bytes_of(text)}, 1, whole, &err), &err);
    close(file);
}

static void put_link(const char *folder, const char *name, const char *device) {
    Error err;
    const char *parent = arena_printf(&arena, "%s/%s", kernel, folder);
    assert_ok(local_make_folders(parent, &err), &err);
    assert_int_equal(symlink(arena_printf(&arena, "%s/sys/block/%s", kernel, device),
                             arena_printf(&arena, "%s/%s", parent, name)),
                     0);
}

static void add_volume(const char *number, const char *name, const char *first,
                       const char *second) {
    put_file(arena_printf(&arena, "sys/block/%s/queue/rotational", name), "0\n");
    put_link("sys/dev/block", number, name);
    const char *parts = arena_printf(&arena, "sys/block/%s/slaves", name);
    put_link(parts, "first", first);
    if (second) put_link(parts, "second", second);
}

static int make_machine(void **state) {
    kernel = test_folder();
    put_file("sys/block/sda/queue/rotational", "1\n");
    put_file("sys/block/sda/stat", "  10 1 200 30  40 2 600 70  0 90 100 0 0 0 0\n");
    put_file("sys/block/sda/sda1/partition", "1\n");
    put_file("sys/block/sda/sda2/partition", "2\n");
    put_file("sys/block/nvme0n1/queue/rotational", "0\n");
    put_link("sys/dev/block", "8:1", "sda/sda1");
    put_link("sys/dev/block", "8:2", "sda/sda2");
    put_link("sys/dev/block", "259:0", "nvme0n1");
    add_volume("253:0", "dm-0", "sda/sda1", "sda/sda2");
    add_volume("253:1", "dm-1", "dm-0", NULL);
    add_volume("9:0", "md0", "sda/sda1", "nvme0n1");
    add_volume("253:2", "dm-2", "md0", NULL);
    put_file("proc/self/mountinfo", "22 1 0:4 / /a rw - proc proc rw\n"
                                    "23 1 0:45 / /b\\040c rw shared:2 - nfs4 host:/x rw\n");
    return 0;
}

static void assert_disk(unsigned major, unsigned minor, const char *name, DeviceKind kind) {
    Device device = device_of_number(kernel, makedev(major, minor));
    assert_string_equal(device.name, name);
    assert_int_equal(device.kind, kind);
}

static void partitions_and_volumes_on_one_disk_are_that_disk(void **state) {
    assert_disk(8, 1, "sda", DEVICE_HDD);
    assert_disk(8, 2, "sda", DEVICE_HDD);
    assert_disk(253, 0, "sda", DEVICE_HDD);
    assert_disk(253, 1, "sda", DEVICE_HDD);
    assert_disk(259, 0, "nvme0n1", DEVICE_SSD);
}

static void an_array_and_a_network_mount_are_disks_of_their_own(void **state) {
    assert_disk(9, 0, "md0", DEVICE_SSD);
    assert_disk(253, 2, "md0", DEVICE_SSD);
    assert_disk(0, 45, "nfs4-0:45", DEVICE_OTHER);
    assert_disk(0, 46, "fs-0:46", DEVICE_OTHER);
}

static void counters_add_reads_and_writes(void **state) {
    DeviceCounters counters;
    assert_true(device_read_counters(kernel, &(Device){"sda", DEVICE_HDD}, &counters));
    assert_memory_equal(&counters, (&(DeviceCounters){50, 409600, 90, 100}), sizeof counters);
    assert_false(device_read_counters(kernel, &(Device){"gone", DEVICE_HDD}, &counters));
}

// Busy for 80% of the time, with 100 requests a second that take 8 ms each.
static void work(DiskLoad *load, int64_t seconds) {
    DeviceCounters next = load->counters;
    next.requests += 100 * (uint64_t)seconds;
    next.busy_ms = (uint32_t)(next.busy_ms + 800 * (uint64_t)seconds);
    next.waiting_ms = (uint32_t)(next.waiting_ms + 800 * (uint64_t)seconds);
    disk_load_add(load, &next, load->sampled_ms + 1000 * seconds);
}

static void averages_do_not_depend_on_how_often_they_are_sampled(void **state) {
    DiskLoad once = {1000, {.busy_ms = UINT32_MAX - 5000}}, often = once;
    work(&once, 60);
    for (int i = 0; i < 30; i++)
        work(&often, 2);
    assert_float_equal(once.utilisation.minute, 0.8 * (1 - exp(-1)), 1e-4);
    assert_float_equal(often.utilisation.minute, once.utilisation.minute, 1e-4);
    assert_float_equal(often.utilisation.five_minutes, 0.8 * (1 - exp(-0.2)), 1e-4);
    assert_float_equal(disk_load_latency(&often).minute, 8, 1e-4);
    assert_int_equal(often.busy_since_ms, 0);
    work(&often, 60);
    assert_int_equal(often.busy_since_ms, often.sampled_ms);
}

static void a_load_from_before_a_reboot_is_forgotten(void **state) {
    DiskLoad load = {0};
    work(&load, 3600);
    disk_load_add(&load, &(DeviceCounters){.requests = 5}, 20000);
    assert_float_equal(disk_load_peak(&load), 0, 1e-6);
    assert_int_equal(load.busy_since_ms, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(partitions_and_volumes_on_one_disk_are_that_disk),
        cmocka_unit_test(an_array_and_a_network_mount_are_disks_of_their_own),
        cmocka_unit_test(counters_add_reads_and_writes),
        cmocka_unit_test(averages_do_not_depend_on_how_often_they_are_sampled),
        cmocka_unit_test(a_load_from_before_a_reboot_is_forgotten),
    };
    return cmocka_run_group_tests(tests, make_machine, NULL);
}

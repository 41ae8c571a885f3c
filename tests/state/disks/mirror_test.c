#include "base/buffer.h"
#include "base/random.h"
#include "base/text.h"
#include "state/disks/mirror.h"
#include "support/test.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAMES = 8, SEEDS = 30, CHANGES = 200 };

static Arena arena;
static Error err;

static const char *path_of(const char *folder, uint64_t number) {
    return arena_printf(&arena, "%s/%d", folder, (int)number);
}

// Most of these fail on some names, which is one more way of changing nothing.
static void change(const char *folder, Random *random) {
    const char *path = path_of(folder, random_below(random, NAMES));
    const char *other = path_of(folder, random_below(random, NAMES));
    uint64_t kind = random_below(random, 6);
    if (kind == 0) unlink(path);
    if (kind == 1) rename(path, other);
    if (kind == 2 && link(path, other) != 0) return;
    if (kind < 3) return;
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    for (uint64_t words = random_below(random, 20); words > 0; words--)
        assert_int_equal(write(file, &(uint64_t){random_next(random)}, 8), 8);
    close(file);
}

static void assert_alike(const char *from, const char *to) {
    FolderFiles originals, copies;
    assert_ok(folder_list_files(from, &arena, &originals, &err), &err);
    assert_ok(folder_list_files(to, &arena, &copies, &err), &err);
    assert_int_equal(copies.count, originals.count);
    for (size_t i = 0; i < originals.count; i++) {
        Buffer texts[2] = {0};
        struct stat statuses[2];
        for (int side = 0; side < 2; side++) {
            char *path = arena_printf(&arena, "%s/%s", side ? to : from, originals.items[i].name);
            assert_ok(text_read_file(path, MIB, &texts[side], &err), &err);
            assert_int_equal(stat(path, &statuses[side]), 0);
        }
        assert_true(bytes_equal(buffer_bytes(&texts[0]), buffer_bytes(&texts[1])));
        assert_int_equal(statuses[0].st_nlink, statuses[1].st_nlink);
        buffer_deinit(&texts[0]);
        buffer_deinit(&texts[1]);
    }
}

static void follows_random_appends_links_renames_and_removals(void **state) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Random random = {seed};
        const char *from = test_folder(), *to = test_folder();
        Mirror *mirror = mirror_create(from, to);
        for (int i = 0; i < CHANGES; i++) {
            change(from, &random);
            if (random_below(&random, 1 + seed) > 0) continue;
            MirrorPass pass = {random_below(&random, 100), random_below(&random, 100)};
            assert_ok(mirror_advance(mirror, &pass, &err), &err);
            assert_true(pass.old_bytes <= pass.old_bytes_max);
            assert_true(pass.new_bytes <= pass.new_bytes_max);
        }
        assert_ok(mirror_finish(mirror, false, &err), &err);
        assert_alike(from, to);
        mirror_destroy(mirror);
        arena_reset(&arena);
    }
}

static void a_renamed_or_linked_file_is_not_copied_again(void **state) {
    const char *from = test_folder(), *to = test_folder();
    int file = open(path_of(from, 0), O_WRONLY | O_CREAT, 0644);
    assert_int_equal(ftruncate(file, 1000), 0);
    close(file);
    Mirror *mirror = mirror_create(from, to);
    MirrorPass first = {600, 600}, second = first;
    assert_ok(mirror_advance(mirror, &first, &err), &err);
    assert_int_equal(first.missing_bytes, 400);

    assert_int_equal(rename(path_of(from, 0), path_of(from, 1)), 0);
    assert_int_equal(link(path_of(from, 1), path_of(from, 2)), 0);
    assert_ok(mirror_advance(mirror, &second, &err), &err);
    assert_int_equal(second.old_bytes + second.new_bytes, 400);
    assert_alike(from, to);
    mirror_destroy(mirror);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_random_appends_links_renames_and_removals),
        cmocka_unit_test(a_renamed_or_linked_file_is_not_copied_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/state_fixture.h"

#include "support/disks_fixture.h"
#include "support/test.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static void create_state(StateFixture *fixture) {
    fixture->budget.limit_bytes = fixture->budget_bytes;
    fixture->state = state_create(&(StateOptions){fixture->disks, fixture->shard_count,
                                                  &fixture->budget, fixture->cache_bytes});
}

void state_fixture_init(StateFixture *fixture) {
    Error err;
    assert_ok(fixture->pool = task_pool_create(2, &err), &err);
    fixture->now_ms = 1700000000000;
    const char *root = test_folder();
    fixture->disks = test_disks(root);
    fixture->folder = arena_printf(&fixture->names, "%s/state", root);
    fixture->kept_folder = test_folder();
    create_state(fixture);
}

size_t folder_entry_count(const char *path) {
    DIR *listing = opendir(path);
    size_t count = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    if (listing) closedir(listing);
    return count;
}

static void destroy_state(StateFixture *fixture) {
    state_destroy(fixture->state);
    assert_int_equal(budget_used(&fixture->budget), 0);
    assert_int_equal(folder_entry_count(fixture->folder), 0);
}

void state_fixture_deinit(StateFixture *fixture) {
    destroy_state(fixture);
    task_pool_destroy(fixture->pool);
    arena_deinit(&fixture->names);
}

StateShard *state_fixture_begin_turn(StateFixture *fixture, int number) {
    StateShard *shard = state_shard(fixture->state, number);
    state_shard_begin_turn(shard, fixture->now_ms);
    return shard;
}

void state_fixture_end_turn(StateShard *shard) {
    Error err;
    assert_ok(state_shard_end_turn(shard, &err), &err);
}

void state_fixture_maintain(StateFixture *fixture, int64_t elapsed_ms) {
    Error err;
    fixture->now_ms += elapsed_ms;
    assert_ok(state_maintain(fixture->state, fixture->now_ms, fixture->pool, &err), &err);
}

// Returns whether the link is new.
static bool link_file(StateFixture *fixture, const char *from, const char *to, StateFile file) {
    const char *target = arena_printf(&fixture->names, "%s/%s", to, file.name);
    bool is_new = link(arena_printf(&fixture->names, "%s/%s", from, file.name), target) == 0;
    assert_true(is_new || errno == EEXIST);
    return is_new;
}

uint64_t state_fixture_snapshot(StateFixture *fixture) {
    Error err;
    assert_ok(state_snapshot(fixture->state, fixture->pool, &err), &err);
    fixture->agings = state_agings(fixture->state, &fixture->names);
    uint64_t new_bytes = 0;
    for (int number = 0; number < fixture->shard_count; number++) {
        ShardFiles files = state_shard_files(state_shard(fixture->state, number));
        fixture->kept[number].count = 0;
        for (size_t i = 0; i < files.count; i++) {
            StateFile file = {arena_strdup(&fixture->names, files.items[i].name),
                              files.items[i].bytes};
            struct stat status;
            assert_int_equal(
                stat(arena_printf(&fixture->names, "%s/%s", files.folder, file.name), &status), 0);
            assert_int_equal(status.st_size, file.bytes);
            if (link_file(fixture, files.folder, fixture->kept_folder, file))
                new_bytes += file.bytes;
            ARENA_PUSH(&fixture->names, &fixture->kept[number], file);
        }
    }
    return new_bytes;
}

bool state_fixture_restore(StateFixture *fixture, Error *err) {
    destroy_state(fixture);
    create_state(fixture);
    for (size_t i = 0; i < fixture->agings.count; i++)
        state_restore_aging(fixture->state, fixture->agings.items[i]);
    for (int number = 0; number < fixture->shard_count; number++) {
        StateShard *shard = state_shard(fixture->state, number);
        const StateFile *files = fixture->kept[number].items;
        size_t count = fixture->kept[number].count;
        if (count == 0) continue;
        const char *folder = state_shard_folder(shard, err);
        assert_ok(folder, err);
        for (size_t i = 0; i < count; i++)
            link_file(fixture, fixture->kept_folder, folder, files[i]);
        if (!state_shard_restore(shard, files, count, err)) return false;
    }
    return true;
}

#include "connector/filesystem/ledger.h"

#include "storage/storage.h"
#include "support/test.h"

enum { FILES = 10500, KEPT = 10000 };

#define HOUR_US (INT64_C(3600) * 1000 * 1000)
#define START_US (500000 * HOUR_US)

static Arena arena;
static Error err;
static Ledger ledger;
static const char *folder;

static const char *path_of(int number) {
    return arena_printf(&arena, "%s/%d", folder, number);
}

static int land_and_delete_files(void **state) {
    folder = test_folder();
    for (int i = 0; i < FILES; i++) {
        LedgerEntry *entry = ledger_add(&ledger, path_of(i));
        mark_add_line(&entry->mark, 0, bytes_of(entry->path), i % 2, 0);
        entry->modified_us = START_US + i;
    }
    return 0;
}

static int tear_down(void **state) {
    ledger_deinit(&ledger);
    arena_deinit(&arena);
    return 0;
}

// As a later run would.
static void look_after(int hours) {
    json_t *position = ledger_store(&ledger);
    ledger_deinit(&ledger);
    assert_ok(ledger_load(&ledger, position, &err), &err);
    json_decref(position);
    ledger_forget_gone(&ledger, &(FileListing){0}, START_US + hours * HOUR_US);
}

static bool passes_for_new(int64_t modified_us) {
    return ledger_check_new(&ledger, &(ListedFile){.name = "x", .modified_us = modified_us}, &err);
}

static void files_are_forgotten_only_a_day_after_they_were_missed(void **state) {
    look_after(100);
    look_after(123);
    assert_int_equal(ledger.entries.count, FILES);
    look_after(124);
    look_after(1000);
    assert_int_equal(ledger.entries.count, KEPT);
    assert_string_equal(ledger.entries.items[0]->path, path_of(FILES - KEPT));
}

static void a_forgotten_file_does_not_pass_for_new(void **state) {
    assert_true(passes_for_new(START_US));
    look_after(1);
    look_after(25);
    look_after(26);
    assert_true(passes_for_new(START_US - 1));
    assert_true(passes_for_new(START_US + FILES - KEPT));
    assert_false(passes_for_new(START_US));
    assert_false(passes_for_new(START_US + FILES - KEPT - 1));
    assert_contains(err.hint, "Touch");
}

static void a_file_that_exists_or_is_dated_ahead_is_kept(void **state) {
    assert_ok(storage_write(path_of(0), bytes_of("x"), &err), &err);
    ledger.entries.items[2]->modified_us = START_US + 100 * HOUR_US;
    look_after(1);
    assert_ok(storage_write(path_of(1), bytes_of("x"), &err), &err);
    look_after(25);
    assert_int_equal(ledger.entries.count, KEPT + 2);
    for (int i = 0; i < 3; i++)
        assert_string_equal(ledger.entries.items[i]->path, path_of(i));
}

#define LEDGER_TEST(test) cmocka_unit_test_setup_teardown(test, land_and_delete_files, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        LEDGER_TEST(files_are_forgotten_only_a_day_after_they_were_missed),
        LEDGER_TEST(a_forgotten_file_does_not_pass_for_new),
        LEDGER_TEST(a_file_that_exists_or_is_dated_ahead_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

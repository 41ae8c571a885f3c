// Follows seeded histories of a table, whose snapshots are written by hand so that they can do
// anything that any engine might. Every lookup must agree with a walk over the model's files.
#include "table/key_index.h"

#include "base/random.h"
#include "iceberg/catalog.h"
#include "iceberg/schema.h"
#include "support/disks_fixture.h"
#include "support/test.h"
#include "table/writer.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

enum { KEYS = 400, PARTS = 2, ROWS_MAX = 300, FILES_MAX = 48, NULL_VERSION = 0 };
enum { NAME, ID, VERSION, PART, COLUMNS };

// The key's two columns are made from one number. The first is NULL for the number 0.
typedef struct Row {
    int key, version;
    const struct File *target; // These two are of a position delete.
    int64_t position;
} Row;

typedef struct File {
    ManifestEntry entry;
    Manifest manifest; // Of its own.
    int part;
    Row rows[ROWS_MAX];
    size_t row_count;
} File;

typedef struct Version {
    const File *files[FILES_MAX];
    size_t count;
    int64_t snapshot_id;
} Version;

static Arena arena;
static Error err;
static Random dice;
static Budget budget;
static TaskPool *pool;
static TableMetadata *table;
static const char *folder;
static Disks *disks;
static int64_t sequence_number;

static int roll(size_t sides) {
    return (int)random_below(&dice, sides);
}

static void create_table(bool is_partitioned, int format) {
    const Field columns[COLUMNS] = {{"name", type_of(TYPE_STRING)},
                                    {"id", type_of(TYPE_INT)},
                                    {"version", type_of(TYPE_STRING)},
                                    {"part", type_of(TYPE_INT)}};
    TableRequest request = {type_row(&arena, columns, COLUMNS), &(SpecTerm){.column = "part"},
                            is_partitioned};
    TableShape shape;
    assert_ok(table_shape_plan(&request, &arena, &shape, &err), &err);
    folder = arena_strdup(&arena, test_folder());
    disks = test_disks(folder);
    Catalog *catalog =
        catalog_open_sqlite(arena_printf(&arena, "%s/catalog.db", folder), "calve", folder, &err);
    metadata_destroy(table);
    table = catalog_create_table(catalog, (TableId){"db", "t"}, &shape, &err);
    assert_ok(table, &err);
    table->format_version = format;
    catalog_destroy(catalog);
}

// Some are too long for a length of one byte.
static Bytes version_text(int version) {
    return bytes_of(arena_printf(&arena, "%*d", version % 8 ? 1 : 250 + version / 8, version));
}

static Value cell(const Row *row, int part, int32_t field_id) {
    switch (field_id) {
    case NAME + 1: return (Value){row->key == 0, .bytes = {"abc", (size_t)row->key % 4}};
    case ID + 1: return (Value){.integer = row->key / 4 - 50};
    case VERSION + 1:
        return (Value){row->version == NULL_VERSION, .bytes = version_text(row->version)};
    case PART + 1: return (Value){.integer = part};
    case FIELD_DELETE_PATH:
        ASSERT(row->target);
        return (Value){.bytes = bytes_of(row->target->entry.file.path)};
    default: return (Value){.integer = row->position};
    }
}

static Batch batch_of(const Type *schema, const Row *rows, size_t count, int part) {
    Vector *columns = ARENA_ARRAY(&arena, Vector, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        VectorBuilder builder;
        builder_init(&builder, schema->fields[i].type, (uint32_t)count, &arena);
        for (size_t row = 0; row < count; row++)
            builder_append_value(&builder, cell(&rows[row], part, schema->fields[i].id));
        columns[i] = builder_finish(&builder);
    }
    return (Batch){schema, columns, (uint32_t)count};
}

// Stores the rows, and a manifest that lists the file. Keeps what `file->entry.file` says of
// deletes.
static void add_file(Version *version, File *file, const Type *schema) {
    TableWriterSetup setup = {schema,           &(PartitionSpec){0},
                              &(Properties){0}, metadata_data_folder(table, &arena),
                              &(Budget){GIB},   1};
    TableWriter *writer = table_writer_create(&setup, &err);
    Batch batch = batch_of(schema, file->rows, file->row_count, file->part);
    PackedFileList written = {0};
    assert_ok(writer && table_writer_write(writer, &batch, 1, pool, &err) &&
                  table_writer_finish(writer, pool, &arena, &written, &err),
              &err);
    table_writer_destroy(writer);

    ASSERT(written.count == 1);
    ManifestEntry *entry = &file->entry;
    entry->snapshot_id = entry->sequence_number = entry->file_sequence_number = sequence_number;
    entry->file.path = written.items[0].path;
    entry->file.size_bytes = written.items[0].size_bytes;
    entry->file.record_count = (int64_t)file->row_count;
    entry->file.partition = arena_copy(&arena, &(Value){.integer = file->part}, sizeof(Value));
    bool is_data = entry->file.content == CONTENT_DATA;
    entry->file.first_row_id =
        (OptionalNumber){is_data && table->format_version > 2, sequence_number * 1000};

    ManifestWriter *lister = manifest_writer_create(table, &table->shape.spec, !is_data, &err);
    assert_ok(lister && manifest_writer_add(lister, entry, &err) &&
                  manifest_writer_finish(lister, &arena, &file->manifest, &err),
              &err);
    manifest_writer_destroy(lister);
    file->manifest.sequence_number = file->manifest.added_snapshot_id = sequence_number;
    version->files[version->count++] = file;
}

static File *random_rows(FileContent content, size_t count_max) {
    File *file = ARENA_NEW(&arena, File);
    file->entry.file.content = content;
    file->part = table->shape.spec.field_count ? roll(PARTS) : 0;
    file->row_count = 1 + (size_t)roll(count_max);
    size_t keys = roll(8) ? KEYS : 3; // Few keys make long lists of copies.
    for (size_t i = 0; i < file->row_count; i++)
        file->rows[i] = (Row){roll(keys), roll(80)};
    return file;
}

static void add_data(Version *version) {
    add_file(version, random_rows(CONTENT_DATA, ROWS_MAX), table->shape.schema);
}

static void add_equality_deletes(Version *version, bool on_key) {
    static const int64_t ids[] = {ID + 1, NAME + 1};
    File *file = random_rows(CONTENT_EQUALITY_DELETES, on_key ? 80 : 10);
    file->entry.file.equality_ids = ids;
    file->entry.file.equality_id_count = on_key ? 2 : 1;
    add_file(version, file,
             type_row(&arena, table->shape.schema->fields + !on_key, on_key ? 2 : 1));
}

static void add_position_deletes(Version *version) {
    File *file = random_rows(CONTENT_POSITION_DELETES, 1);
    file->row_count = 0;
    for (size_t i = 0; i < version->count; i++) {
        const File *target = version->files[i];
        if (target->entry.file.content != CONTENT_DATA || target->part != file->part || roll(2))
            continue;
        for (size_t row = 0; row < target->row_count && file->row_count < ROWS_MAX; row++)
            if (roll(5) == 0)
                file->rows[file->row_count++] = (Row){.target = target, .position = (int64_t)row};
    }
    if (file->row_count == 0) return;
    if (file->rows[0].target == file->rows[file->row_count - 1].target)
        file->entry.file.referenced_data_file = file->rows[0].target->entry.file.path;
    const Field fields[] = {{"file_path", type_of(TYPE_STRING), .id = FIELD_DELETE_PATH},
                            {"pos", type_of(TYPE_BIGINT), .id = FIELD_DELETE_POSITION}};
    add_file(version, file, type_row(&arena, fields, COUNT_OF(fields)));
}

static void remove_file(Version *version) {
    if (version->count == 0) return;
    int place = roll(version->count);
    version->files[place] = version->files[--version->count];
}

static void commit(Version *version) {
    Snapshot snapshot = {sequence_number, SNAPSHOT_NONE, sequence_number,
                         .manifest_list =
                             arena_printf(&arena, "%s/list-%s.avro", metadata_folder(table, &arena),
                                          uuid_generate().text)};
    ManifestList manifests = {0};
    for (size_t i = 0; i < version->count; i++)
        ARENA_PUSH(&arena, &manifests, version->files[i]->manifest);
    assert_ok(manifest_list_write(table->format_version, &snapshot, &manifests, &err), &err);
    key_table_add(&table->snapshot_ids, (Bytes){(const char *)&snapshot.id, sizeof snapshot.id});
    ARENA_PUSH(&table->arena, &table->snapshots, snapshot);
    version->snapshot_id = sequence_number++;
}

static bool deletes_row(const File *deletes, const File *data, size_t position) {
    const DataFile *file = &deletes->entry.file;
    if (file->content == CONTENT_DATA || deletes->part != data->part) return false;
    bool is_later = deletes->entry.sequence_number > data->entry.sequence_number;
    int key = data->rows[position].key;
    for (const Row *row = deletes->rows; row < deletes->rows + deletes->row_count; row++) {
        if (row->target == data && row->position == (int64_t)position) return true;
        if (is_later && file->equality_id_count == 2 && row->key == key) return true;
        if (is_later && file->equality_id_count == 1 && row->key / 4 == key / 4) return true;
    }
    return false;
}

static bool is_live(const Version *version, const File *data, size_t position) {
    for (size_t i = 0; i < version->count; i++)
        if (deletes_row(version->files[i], data, position)) return false;
    return data->rows[position].key != 0;
}

static void assert_has_copy(KeyMatches matches, const File *file, size_t position) {
    const Row *row = &file->rows[position];
    for (uint32_t i = matches.starts[row->key - 1]; i < matches.starts[row->key]; i++) {
        const KeyCopy *copy = &matches.copies[i];
        if (copy->position != (int64_t)position ||
            strcmp(copy->file->scan.entry.file.path, file->entry.file.path) != 0)
            continue;
        OptionalNumber first = file->entry.file.first_row_id;
        assert_int_equal(copy->row_id, first.present ? first.value + copy->position : ROW_ID_NONE);
        assert_int_equal(!copy->version.data, row->version == NULL_VERSION);
        assert_true(!copy->version.data || bytes_equal(copy->version, version_text(row->version)));
        if (i > matches.starts[row->key - 1])
            assert_true(copy[-1].file->scan.entry.sequence_number >= file->entry.sequence_number);
        return;
    }
    fail_msg("row %zu of %s is missing", position, file->entry.file.path);
}

static void assert_finds(KeyIndex *index, const Version *version) {
    Row wanted[KEYS - 1];
    for (int key = 1; key < KEYS; key++)
        wanted[key - 1] = (Row){key};
    Batch batch = batch_of(table->shape.schema, wanted, KEYS - 1, 0);
    KeyMatches matches;
    assert_ok(key_index_find(index, key_bytes_encode(batch.columns, 2, &arena), KEYS - 1, &arena,
                             &matches, &err),
              &err);
    size_t live_rows = 0;
    for (size_t i = 0; i < version->count; i++) {
        const File *file = version->files[i];
        for (size_t row = 0; file->entry.file.content == CONTENT_DATA && row < file->row_count;
             row++) {
            if (!is_live(version, file, row)) continue;
            assert_has_copy(matches, file, row);
            live_rows++;
        }
    }
    assert_int_equal(matches.starts[KEYS - 1], live_rows);
}

static void assert_follows(KeyIndex *index, const Version *version) {
    assert_ok(key_index_follow(index, table, version->snapshot_id, &err), &err);
    assert_finds(index, version);
}

static KeyIndex *open_index(void) {
    static const int32_t key[] = {NAME + 1, ID + 1};
    return key_index_create(&(KeyIndexOptions){disks, "db.t", key, 2, VERSION + 1, &budget});
}

static size_t visit_paths(const char *pattern, void (*visit)(const char *path)) {
    glob_t found = {0};
    glob(arena_printf(&arena, "%s/%s", folder, pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; visit && i < count; i++)
        visit(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void remove_path(const char *path) {
    assert_int_equal(remove(path), 0);
}

static void flip_a_byte(const char *path) {
    int file = open(path, O_RDWR);
    off_t size = lseek(file, 0, SEEK_END), at = size > 0 ? roll((size_t)size) : 0;
    char byte = 0;
    if (pread(file, &byte, 1, at) == 1)
        assert_int_equal(pwrite(file, &(char){(char)~byte}, 1, at), 1);
    close(file);
}

static void change_at_random(Version *version) {
    while (version->count > FILES_MAX / 2)
        remove_file(version);
    for (int changes = 1 + roll(3); changes > 0; changes--) {
        int choice = roll(20);
        if (choice < 8)
            add_data(version);
        else if (choice < 12)
            add_position_deletes(version);
        else if (choice < 16)
            add_equality_deletes(version, choice < 15);
        else
            remove_file(version);
    }
    commit(version);
}

static void follows_any_history(void **state) {
    enum { STEPS = 40 };
    for (uint64_t seed = 0; seed < 4; seed++) {
        dice = (Random){seed};
        budget.limit_bytes = seed == 0 ? GIB : 16 * KIB << seed;
        create_table(seed % 2, 2 + (seed >= 2));
        KeyIndex *index = open_index();
        Version *history = ARENA_ARRAY(&arena, Version, STEPS);
        history[0].snapshot_id = SNAPSHOT_NONE;
        for (size_t step = 1; step < STEPS; step++) {
            history[step] = history[step - 1 - (roll(6) ? 0 : (size_t)roll(MIN(step, 5)))];
            if (roll(8)) change_at_random(&history[step]);
            if (roll(6) == 0) {
                key_index_destroy(index);
                if (roll(4) == 0) visit_paths("indexes/*/*.sst", flip_a_byte);
                index = open_index();
            }
            if (roll(5)) assert_follows(index, &history[step]);
        }
        key_index_destroy(index);
        assert_int_equal(budget_used(&budget), 0);
    }
}

static Version start_with_files(size_t budget_bytes, int count) {
    budget.limit_bytes = budget_bytes;
    create_table(false, 2);
    Version version = {0};
    while (count-- > 0)
        add_data(&version);
    commit(&version);
    return version;
}

static void reads_no_data_file_twice(void **state) {
    Version version = start_with_files(64 * KIB, 5);
    KeyIndex *index = open_index();
    assert_follows(index, &version);
    key_index_destroy(index);
    assert_int_equal(visit_paths("db/t/data/*.parquet", remove_path), 5);

    index = open_index();
    for (int round = 0; round < 3; round++) {
        add_position_deletes(&version);
        add_equality_deletes(&version, true);
        add_data(&version);
        commit(&version);
        assert_follows(index, &version);
        remove_path(storage_local_path(version.files[version.count - 1]->entry.file.path, &err));
    }
    key_index_destroy(index);
}

static void recovers_from_losing_its_folder_while_open(void **state) {
    Version version = start_with_files(16 * KIB, 2);
    KeyIndex *index = open_index();
    assert_follows(index, &version);
    visit_paths("indexes/*/*", remove_path);
    visit_paths("indexes/*", remove_path);
    add_data(&version);
    commit(&version);
    assert_follows(index, &version);
    key_index_destroy(index);
    assert_int_equal(visit_paths("indexes/*/CURRENT", NULL), 1);
}

static void carries_on_after_a_file_that_could_not_be_read(void **state) {
    Version version = start_with_files(16 * KIB, 3);
    const char *path = storage_local_path(version.files[2]->entry.file.path, &err);
    const char *hidden = arena_printf(&arena, "%s/hidden", folder);
    assert_int_equal(rename(path, hidden), 0);
    KeyIndex *index = open_index();
    assert_false(key_index_follow(index, table, version.snapshot_id, &err));
    assert_contains(err.message, path);
    assert_contains(err.context, "key index of db.t");

    assert_int_equal(visit_paths("db/t/data/*.parquet", remove_path), 2);
    assert_int_equal(rename(hidden, path), 0);
    assert_follows(index, &version);
    key_index_destroy(index);
}

static void two_work_at_once_and_go_with_their_table(void **state) {
    Version version = start_with_files(16 * KIB, 2);
    KeyIndex *first = open_index(), *second = open_index();
    assert_follows(first, &version);
    assert_follows(second, &version);
    key_index_destroy(first);
    key_index_remove(disks, "another table");
    assert_int_equal(visit_paths("indexes/*", NULL), 2);

    key_index_remove(disks, table->uuid);
    assert_int_equal(visit_paths("indexes/*", NULL), 1);
    assert_finds(second, &version);
    key_index_destroy(second);
    key_index_remove(disks, table->uuid);
    assert_int_equal(visit_paths("indexes/*", NULL), 0);
}

// `copies` counts the live rows whose first column is 1, 2, and so on.
static void follows_tables_that_others_filled_with_equality_deletes(void **state) {
    static const struct {
        const char *metadata, *copies;
    } tables[] = {
        {"impala/iceberg_v2_delete_both_eq_and_pos/metadata/v4", "011000"},
        {"duckdb-iceberg/equality_deletes/metadata/v7", "000110"},
    };
    budget.limit_bytes = GIB;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const char *path = arena_printf(&arena, "../shared/data/iceberg-tables/%s.metadata.json",
                                        tables[i].metadata);
        if (access(path, R_OK) != 0) {
            print_message("%s is not there\n", path);
            skip();
        }
        metadata_destroy(table);
        table = metadata_read(storage_url(path, &arena, &err), &err);
        assert_ok(table, &err);
        KeyIndex *index = key_index_create(&(KeyIndexOptions){
            test_disks(test_folder()), "db.t", (int32_t[]){1}, 1, .budget = &budget});
        assert_ok(key_index_follow(index, table, metadata_head(table, MAIN_BRANCH), &err), &err);

        const Vector ids = {type_of(TYPE_INT), 6, .values = (int32_t[]){1, 2, 3, 4, 5, 6}};
        KeyMatches matches;
        assert_ok(key_index_find(index, key_bytes_encode(&ids, 1, &arena), ids.count, &arena,
                                 &matches, &err),
                  &err);
        for (uint32_t row = 0; row < ids.count; row++)
            assert_int_equal(matches.starts[row + 1] - matches.starts[row],
                             tables[i].copies[row] - '0');
        key_index_destroy(index);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_any_history),
        cmocka_unit_test(reads_no_data_file_twice),
        cmocka_unit_test(recovers_from_losing_its_folder_while_open),
        cmocka_unit_test(carries_on_after_a_file_that_could_not_be_read),
        cmocka_unit_test(two_work_at_once_and_go_with_their_table),
        cmocka_unit_test(follows_tables_that_others_filled_with_equality_deletes),
    };
    sequence_number = 1;
    pool = task_pool_create(1, &err);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    task_pool_destroy(pool);
    metadata_destroy(table);
    arena_deinit(&arena);
    return failures;
}

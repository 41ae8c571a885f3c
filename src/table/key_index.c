// An index lives in indexes/<table>-<key>-<n> on one of the disks. The first two are hashes, and n
// is the lowest that no other process or sink holds.
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "iceberg/lineage.h"
#include "iceberg/schema.h"
#include "table/key_index/state.h"

#include <inttypes.h>

enum {
    INDEX_VERSION = 1,
    SAVE_INTERVAL_MS = 10 * 60 * 1000, // Bounds what is read again after a crash.
    IDLE_INDEX_S = 30 * 24 * 60 * 60,
};

KeyIndex *key_index_create(const KeyIndexOptions *options) {
    KeyIndex *index = NEW(KeyIndex);
    Arena *arena = &index->arena;
    index->options = *options;
    index->options.table_name = arena_strdup(arena, options->table_name);
    for (size_t i = 0; i < options->key_count; i++)
        ARENA_PUSH(arena, &index->key_ids, options->key_ids[i]);
    index->options.key_ids = index->key_ids.items;
    index->live.arena.budget = index->following.budget = options->budget;
    roster_init(&index->roster, options->budget);
    return index;
}

static void close_store(KeyIndex *index) {
    state_store_destroy(index->store);
    index->store = NULL;
    index->store_failed = false;
    roster_clear(&index->roster);
    free(index->subject);
    index->subject = NULL;
}

void key_index_destroy(KeyIndex *index) {
    if (!index) return;
    Error err;
    if (index->store && !index->store_failed && !index->roster.is_saved &&
        !key_index_save(index, &err))
        log_warning("the key index of %s was not saved, so the next run reads more: %s",
                    index->options.table_name, err.message);
    close_store(index);
    roster_deinit(&index->roster);
    live_files_deinit(&index->live);
    arena_deinit(&index->following);
    arena_deinit(&index->arena);
    free(index->why_built);
    free(index);
}

static bool note_outcome(KeyIndex *index, bool ok) {
    index->store_failed = !ok;
    return ok;
}

bool key_index_save(KeyIndex *index, Error *err) {
    index->saved_ms = clock_monotonic_ms();
    return note_outcome(index, roster_save(&index->roster, index->store, index->subject, err));
}

bool key_index_clear(KeyIndex *index, Error *err) {
    roster_clear(&index->roster);
    return note_outcome(index, state_store_clear(index->store, err));
}

bool key_index_get(KeyIndex *index, const Bytes *keys, size_t count, Arena *arena, Bytes *values,
                   Error *err) {
    return note_outcome(index, state_store_get(index->store, keys, count, arena, values, err));
}

static void explain_build(KeyIndex *index, const char *reason) {
    free(index->why_built);
    index->why_built = memory_strdup(reason);
}

static const char *table_prefix(const char *uuid, Arena *arena) {
    return arena_printf(arena, "%016" PRIx64 "-", hash_bytes(bytes_of(uuid), 0));
}

static bool hold_folder(KeyIndex *index, Error *err) {
    const KeyIndexOptions *options = &index->options;
    Arena *arena = &index->following;
    const char *name = arena_printf(arena, "index-%s", options->table_name);
    Bytes ids = {(const char *)options->key_ids, options->key_count * sizeof *options->key_ids};
    for (int copy = 1; !index->store; copy++) {
        const char *folder =
            arena_printf(arena, "%s%08" PRIx32 "-%d", table_prefix(index->table->uuid, arena),
                         (uint32_t)hash_bytes(ids, (uint64_t)options->version_id), copy);
        index->store =
            state_store_create(options->disks, name, folder, roster_sweeper(&index->roster),
                               options->budget, options->stop, err);
        if (!index->store && err->kind != ERR_CONFLICT) return false;
        if (index->store)
            explain_build(index,
                          copy == 1 ? "none is saved" : "another job is using the saved one");
    }
    homes_remove(options->disks, HOME_INDEX, "", IDLE_INDEX_S);
    return true;
}

static bool open_store(KeyIndex *index, const char *subject, Error *err) {
    if (index->subject && strcmp(index->subject, subject) == 0) return true;
    close_store(index);
    live_files_deinit(&index->live);
    if (!hold_folder(index, err)) return false;
    index->subject = memory_strdup(subject);
    index->saved_ms = clock_monotonic_ms();
    index->roster.layout =
        (ItemLayout){table_has_lineage(index->table), index->options.version_id != 0};

    bool found;
    if (!roster_load(&index->roster, index->store, subject, &found, err)) {
        explain_build(index, arena_printf(&index->following, "the saved one cannot be used (%s)",
                                          err->message));
        return key_index_clear(index, err);
    }
    if (found) {
        free(index->why_built);
        index->why_built = NULL;
    }
    return true;
}

// Types that encode alike have one name, so that widening a column keeps the index.
static const char *encoding_name(const Type *type, Arena *arena) {
    if (type_is_integer(type)) return "integer";
    if (type->kind == TYPE_DECIMAL) return arena_printf(arena, "decimal/%d", type->scale);
    if (type_is_numeric(type)) return "real";
    return type_layout(type) == LAYOUT_BYTES ? "bytes" : type_sql(type, arena);
}

static bool add_column(KeyIndex *index, int32_t id, FieldList *columns, Buffer *subject,
                       Error *err) {
    Arena *arena = &index->following;
    Field column;
    if (!projection_find_column(index->table, id, arena, &column, err)) return false;
    if (!column.type)
        return error_set(err, ERR_UNSUPPORTED, "field %d is not a plain column of the table", id);
    const Field *leaf = &column;
    while (leaf->type->kind == TYPE_ROW)
        leaf = leaf->type->fields;
    ARENA_PUSH(arena, columns, column);
    buffer_printf(subject, " %d:%s", id, encoding_name(leaf->type, arena));
    return true;
}

static bool choose_columns(KeyIndex *index, Buffer *subject, Error *err) {
    const KeyIndexOptions *options = &index->options;
    FieldList columns = {0};
    buffer_printf(subject, "index %d of %s by", INDEX_VERSION, index->table->uuid);
    for (size_t i = 0; i < options->key_count; i++)
        if (!add_column(index, options->key_ids[i], &columns, subject, err)) return false;
    if (options->version_id) {
        buffer_append_text(subject, " with the version");
        if (!add_column(index, options->version_id, &columns, subject, err)) return false;
    }
    if (table_has_lineage(index->table)) {
        buffer_append_text(subject, " with row ids");
        ARENA_PUSH(&index->following, &columns, *schema_find_child(&row_facts, FIELD_ROW_ID, 0));
    }
    index->schema = type_row(&index->following, columns.items, columns.count);
    return true;
}

static bool list_files(KeyIndex *index, int64_t snapshot_id, Error *err) {
    const Snapshot *snapshot = metadata_snapshot(index->table, snapshot_id);
    if (!snapshot && snapshot_id != SNAPSHOT_NONE)
        return error_set(err, ERR_INPUT, "the table has no snapshot %" PRId64, snapshot_id);
    if (!live_files_update(&index->live, index->table, snapshot, err)) return false;
    index->files = ARENA_ARRAY(&index->following, IndexedFile, index->live.data.count);
    for (uint32_t i = 0; i < index->live.data.count; i++)
        index->files[i] = (IndexedFile){*index->live.data.items[i], i};
    return true;
}

// After a failure, which `err` holds. If it was the store's, starts again from the table.
static bool rebuild(KeyIndex *index, Error *err) {
    if (!index->store_failed) return false;
    explain_build(index, arena_printf(&index->following, "it has failed (%s)", err->message));
    return key_index_clear(index, err) && key_index_catch_up(index, err);
}

static bool give_up(KeyIndex *index, Error *err) {
    index->is_current = false;
    index->was_stopped = err->kind == ERR_STOPPED;
    if (index->store_failed) {
        if (!err->hint[0])
            error_hint(err, "See that \"%s\" can be written, and that its disk has room.",
                       state_store_root(index->store));
        close_store(index);
    }
    return error_context(err, "updating the key index of %s", index->options.table_name);
}

static bool save_if_due(KeyIndex *index, Error *err) {
    bool is_due =
        !index->roster.is_saved && clock_monotonic_ms() - index->saved_ms > SAVE_INTERVAL_MS;
    return !(is_due || state_store_is_full(index->store)) || key_index_save(index, err);
}

bool key_index_follow(KeyIndex *index, const TableMetadata *table, int64_t snapshot_id,
                      Error *err) {
    arena_reset(&index->following);
    index->table = table;
    Buffer subject = {0};
    index->is_current =
        choose_columns(index, &subject, err) && open_store(index, buffer_text(&subject), err) &&
        list_files(index, snapshot_id, err) &&
        ((key_index_catch_up(index, err) && save_if_due(index, err)) || rebuild(index, err));
    buffer_deinit(&subject);
    return index->is_current || give_up(index, err);
}

size_t key_index_file_count(const KeyIndex *index) {
    return index->live.data.count;
}

static int latest_first(const void *left, const void *right) {
    const KeyCopy *a = left, *b = right;
    const ManifestEntry *first = &a->file->scan.entry, *second = &b->file->scan.entry;
    if (first->sequence_number != second->sequence_number)
        return first->sequence_number < second->sequence_number ? 1 : -1;
    if (first != second) return strcmp(second->file.path, first->file.path);
    return (a->position < b->position) - (a->position > b->position);
}

static KeyMatches list_copies(const KeyIndex *index, const Bytes *values, size_t count,
                              Arena *arena) {
    uint32_t *starts = arena_allocate(arena, (count + 1) * sizeof *starts);
    LIST(KeyCopy) copies = {arena_allocate(arena, count * sizeof(KeyCopy)), .capacity = count};
    starts[0] = 0;
    for (size_t i = 0; i < count; i++) {
        for (const char *at = values[i].data; at < values[i].data + values[i].length;) {
            Item item;
            at = item_read(index->roster.layout, at, &item);
            const FileRecord *record = roster_find_live(&index->roster, &item);
            if (!record) continue;
            if (item.version.data) item.version.data = arena_text(arena, item.version);
            KeyCopy copy = {&index->files[record->place], item.position, item.row_id, item.version};
            ARENA_PUSH(arena, &copies, copy);
        }
        ASSERT(copies.count <= UINT32_MAX);
        starts[i + 1] = (uint32_t)copies.count;
        if (copies.count - starts[i] > 1)
            qsort(copies.items + starts[i], copies.count - starts[i], sizeof(KeyCopy),
                  latest_first);
    }
    return (KeyMatches){starts, copies.items};
}

bool key_index_find(KeyIndex *index, const Bytes *keys, size_t count, Arena *arena,
                    KeyMatches *matches, Error *err) {
    ASSERT(index->is_current);
    Arena scratch = {index->options.budget};
    Bytes *values = arena_allocate(&scratch, count * sizeof *values);
    bool ok = key_index_get(index, keys, count, &scratch, values, err) ||
              (rebuild(index, err) && key_index_get(index, keys, count, &scratch, values, err));
    if (ok) *matches = list_copies(index, values, count, arena);
    arena_deinit(&scratch);
    return ok || give_up(index, err);
}

void key_index_remove(Disks *disks, const char *table_uuid) {
    Arena arena = {0};
    homes_remove(disks, HOME_INDEX, table_prefix(table_uuid, &arena), 0);
    arena_deinit(&arena);
}

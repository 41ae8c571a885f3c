// iceberg_original.c: the rows by which one snapshot of an Iceberg table differs from another. It
// goes back from the first to their last common ancestor, as after a rollback, and on from there.
#include "base/stop.h"
#include "connector/lookup/originals.h"
#include "connector/scan/iceberg_source.h"
#include "iceberg/ancestry.h"
#include "iceberg/change_scan.h"
#include "iceberg/schema.h"

#include <inttypes.h>
#include <pthread.h>

typedef struct IcebergOriginal {
    Original original;
    StreamedTable table;
    const char *branch;
    int64_t snapshot;
    ConnectorRequest request;
} IcebergOriginal;

typedef struct Comparison {
    Refresh *refresh;
    ChangeScan *scan;
    bool undoes;
    pthread_mutex_t lock; // Of the scan.
} Comparison;

static bool read_group(const Comparison *comparison, DataCursor *cursor, bool removes, int worker,
                       Error *err) {
    const Refresh *refresh = comparison->refresh;
    Arena arena = {.budget = refresh->start->budget};
    bool ok = true;
    for (bool ended = false; ok && !ended; arena_reset(&arena)) {
        ParquetRows rows = {0};
        ok = stop_check(refresh->start->stop, err) &&
             data_cursor_next(cursor, &arena, &rows, &ended, err) &&
             delta_add(refresh->delta, worker, &rows.batch, removes, err);
    }
    arena_deinit(&arena);
    data_cursor_destroy(cursor);
    return ok;
}

static bool read_files(void *context, size_t index, int worker, Error *err) {
    Comparison *comparison = context;
    Arena arena = {.budget = comparison->refresh->start->budget};
    bool ok = true;
    for (; ok; arena_reset(&arena)) {
        ChangedFile file;
        pthread_mutex_lock(&comparison->lock);
        ok = change_scan_next(comparison->scan, &arena, &file, err);
        pthread_mutex_unlock(&comparison->lock);
        if (!ok || !file.file) break;

        DataReader *reader = change_scan_open(comparison->scan, file, err);
        bool removes = (file.change != FILE_ADDED) != comparison->undoes;
        ok = reader != NULL;
        for (size_t group = 0; ok && group < data_reader_group_count(reader); group++)
            ok = read_group(comparison, data_cursor_create(reader, group), removes, worker, err);
        data_reader_close(reader);
    }
    arena_deinit(&arena);
    return ok;
}

// What the snapshots from `first` to `last` did, taken together.
static bool compare(const IcebergOriginal *self, const TableMetadata *table, const Snapshot *first,
                    const Snapshot *last, bool undoes, Refresh *refresh, Error *err) {
    Snapshot stretch = *last;
    stretch.parent_id = first->parent_id;
    const LookupStart *start = refresh->start;
    ScanOptions options = {table,          &stretch,      self->request.schema, NULL,
                           start->workers, start->budget, start->stop};
    Comparison comparison = {refresh, change_scan_create(&options, false, err), undoes,
                             PTHREAD_MUTEX_INITIALIZER};
    bool ok = comparison.scan &&
              task_pool_run(refresh->pool, (size_t)start->workers, read_files, &comparison, err);
    change_scan_destroy(comparison.scan);
    if (!ok && err->kind == ERR_NOT_FOUND) err->kind = ERR_STALE;
    return ok;
}

// A compaction changes nothing, unless the query asks where rows are stored.
static bool keeps_rows(const IcebergOriginal *self, const Snapshot *snapshot) {
    const Type *schema = self->request.schema;
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].id > FIELD_ID_MAX) return false;
    return strcmp(snapshot_operation(snapshot), "replace") == 0;
}

// The snapshots after `base` up to `tip`, in as few stretches as leave out the compactions. One
// whose parent has expired goes alone, since only its own manifests can tell what it did.
static bool compare_line(const IcebergOriginal *self, const TableMetadata *table, int64_t base,
                         int64_t tip, bool undoes, Refresh *refresh, Error *err) {
    const Snapshot *first = NULL, *last = NULL;
    FOR_EACH_ANCESTOR (snapshot, table, tip) {
        if (snapshot->id == base) break;
        bool is_skipped = keeps_rows(self, snapshot);
        if (last && (is_skipped || !metadata_snapshot(table, snapshot->parent_id))) {
            if (!compare(self, table, first, last, undoes, refresh, err)) return false;
            last = NULL;
        }
        if (is_skipped) continue;
        first = snapshot;
        if (!last) last = snapshot;
    }
    return !last || compare(self, table, first, last, undoes, refresh, err);
}

// The last snapshot that both come from, which may itself have expired.
static bool find_fork(const TableMetadata *table, int64_t held, int64_t head, int64_t *fork) {
    KeyTable line = {0};
    key_table_add(&line, (Bytes){(const char *)&head, sizeof head});
    FOR_EACH_ANCESTOR (snapshot, table, head)
        key_table_add(&line, (Bytes){(const char *)&snapshot->parent_id, sizeof head});
    Bytes id = {(const char *)fork, sizeof *fork};
    *fork = held;
    FOR_EACH_ANCESTOR (snapshot, table, held)
        if (key_table_find(&line, id) == KEY_ABSENT) *fork = snapshot->parent_id;
    // An expiry may take a snapshot's parent from it, so having none proves nothing.
    bool found = *fork != SNAPSHOT_NONE && key_table_find(&line, id) != KEY_ABSENT;
    key_table_deinit(&line);
    return found;
}

static bool read_version(const IcebergOriginal *self, const TableMetadata *table, Refresh *refresh,
                         Error *err) {
    if (self->branch && !table_stream_check(&self->table, self->request.schema, table, err)) {
        err->kind = ERR_SQL; // The plan no longer fits, so no further attempt can help.
        return error_hint(err, "Start the job again, to look rows up in the table as it is now.");
    }
    if (self->branch && strcmp(self->branch, MAIN_BRANCH) != 0 &&
        !metadata_ref(table, self->branch))
        return error_set(err, ERR_NOT_FOUND, "the table has no branch \"%s\"", self->branch);
    int64_t head = self->branch ? metadata_head(table, self->branch) : self->snapshot;
    const Snapshot *snapshot = metadata_snapshot(table, head);
    refresh->version = json_integer(head);
    if (json_equal(refresh->version, refresh->since)) return true;
    if (!snapshot && head != SNAPSHOT_NONE)
        return error_set(err, ERR_NOT_FOUND, "snapshot %" PRId64 " has expired", head);
    if (!refresh->since)
        return refresh_read_source(
            refresh, iceberg_source_create(table, snapshot, &self->request, err), err);

    int64_t held = json_integer_value(refresh->since), fork;
    if (held == SNAPSHOT_NONE) return error_set(err, ERR_STALE, "it was empty");
    if (!find_fork(table, held, head, &fork))
        return error_set(err, ERR_STALE, "its history no longer leads from snapshot %" PRId64,
                         held);
    return compare_line(self, table, fork, held, true, refresh, err) &&
           compare_line(self, table, fork, head, false, refresh, err);
}

static bool iceberg_read(Original *original, Refresh *refresh, Error *err) {
    IcebergOriginal self = *(IcebergOriginal *)original;
    if (!self.table.catalog) return read_version(&self, self.table.metadata, refresh, err);
    TableMetadata *table = catalog_load_table(self.table.catalog, self.table.id, err);
    if (!table) return false;
    self.request.arena = &table->arena;
    bool ok = read_version(&self, table, refresh, err);
    metadata_destroy(table);
    return ok;
}

Original *iceberg_original_create(const StreamedTable *table, const char *branch, int64_t snapshot,
                                  const ConnectorRequest *request) {
    IcebergOriginal *self = ARENA_NEW(request->arena, IcebergOriginal);
    const char *address = arena_printf(request->arena, "iceberg %s %s %s", request->table,
                                       table->uuid ? table->uuid : "", branch ? branch : "");
    *self = (IcebergOriginal){{iceberg_read, address}, *table, branch, snapshot, *request};
    return &self->original;
}

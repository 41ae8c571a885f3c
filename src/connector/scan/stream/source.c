#include "connector/scan/stream/source.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "column/vector_builder.h"
#include "connector/scan/stream/history.h"
#include "connector/scan/stream/snapshot_reader.h"
#include "format/json_writer.h"
#include "iceberg/append.h"
#include "iceberg/schema.h"

#include <inttypes.h>
#include <pthread.h>

enum { PROGRESS_PER_SNAPSHOT = 1 << 20 };

// A cursor, as it was when the source was opened.
typedef struct Mark {
    json_t *json; // NULL if it tells nothing of this table.
    StreamPosition position;
    PlaceSet covered; // Of the snapshot being read.
} Mark;

// The batch that a worker is emitting.
typedef struct Emission {
    const Batch *batch;
    Buffer raw;
} Emission;

typedef struct Tally {
    uint64_t snapshots_read, snapshots_skipped, manifests, pages_read, pages_skipped, bytes;
} Tally;

typedef struct TableStream {
    Source source;
    StreamedTable origin;
    const StreamOptions *options;
    ConnectorRequest request;
    SourceStart start;
    Mark marks[CURSORS_MAX];
    size_t active; // The cursor that the reading started from.
    Emission *emissions;

    pthread_mutex_t lock; // Guards the rest in a step.
    TableMetadata *loaded;
    const TableMetadata *table;
    SnapshotQueue queue;
    size_t next_in_queue;
    int64_t next_look_ms, allowance; // How many more snapshots may be started before then.
    int64_t failures;                // Of the last looks.

    StreamPosition position;
    SnapshotReader *reader; // Of the position's snapshot, or NULL.
    bool reader_ended;
    bool halted; // By a failure or a signal. The reader may have lost rows, and must not end.
    uint64_t first_sequence, next_sequence;
    Tally tally;
} TableStream;

static const char *uuid_of(const TableMetadata *table) {
    return table->uuid ? table->uuid : "";
}

static bool report_new_table(Error *err) {
    error_set(err, ERR_INPUT, "it was dropped and made again since it was last read");
    return history_suggest_new_start(err);
}

// Columns may be added at any time. One that is gone would read as NULL from here on.
static bool check_columns(const Type *read, const Type *now, Error *err) {
    for (size_t i = 0; i < read->field_count; i++) {
        const Field *field = &read->fields[i], *current = schema_find_child(now, field->id, i);
        if (field->id > FIELD_ID_MAX) continue;
        bool is_nested = type_is_nested(field->type);
        if (!current || (field->required && !current->required) ||
            (!is_nested && !type_equal(field->type, current->type))) {
            error_set(err, ERR_SQL, "its column \"%s\" has %s", field->name,
                      current ? "changed its type" : "been dropped");
            return error_hint(
                err, "Start the job again. It carries on from there, with the columns of today.");
        }
        if (is_nested && !check_columns(field->type, current->type, err)) return false;
    }
    return true;
}

bool table_stream_check(const StreamedTable *origin, const Type *read, const TableMetadata *table,
                        Error *err) {
    if (origin->uuid && strcmp(uuid_of(table), origin->uuid) != 0) return report_new_table(err);
    return check_columns(read, table->shape.schema, err);
}

static bool load_table(TableStream *self, Error *err) {
    TableMetadata *table = catalog_load_table(self->origin.catalog, self->origin.id, err);
    if (!table) return false;
    metadata_destroy(self->loaded);
    self->table = self->loaded = table;
    self->queue.count = self->next_in_queue = 0;
    return table_stream_check(&self->origin, self->request.schema, table, err);
}

static bool read_cursors(TableStream *self, const SourceStart *start, Error *err) {
    self->active = CURSORS_MAX;
    for (size_t i = 0; i < start->cursor_count; i++) {
        const Cursor *cursor = &start->cursors[i];
        Mark *mark = &self->marks[i];
        if (!cursor->passive) {
            ASSERT(self->active == CURSORS_MAX); // Invariant 2.
            self->active = i;
        }
        const char *uuid;
        if (!cursor->position) continue;
        if (!stream_position_read(cursor->position, &mark->position, &uuid, err)) return false;
        if (strcmp(uuid, uuid_of(self->table)) == 0)
            mark->json = json_deep_copy(cursor->position);
        else if (!cursor->passive)
            return report_new_table(err);
    }
    return true;
}

static void pass_snapshot(TableStream *self) {
    stream_position_deinit(&self->position);
    self->position = history_after(self->table, self->position.snapshot);
}

static bool find_start(TableStream *self, Error *err) {
    const StreamOptions *options = self->options;
    const Mark *resumed = &self->marks[self->active];
    int64_t end;
    if (!history_find_end(self->table, options, &end, err)) return false;
    if (resumed->json) {
        self->position = resumed->position;
        self->position.done = (PlaceSet){0};
        place_set_add_all(&self->position.done, &resumed->position.done);
    } else if (!history_find_start(self->table, options, end, &self->position, err)) {
        return false;
    }

    if (!resumed->json && !self->position.is_partial) pass_snapshot(self);
    int64_t reached = self->position.snapshot;
    if (snapshot_is_named(options->end) && reached != end &&
        snapshot_descends_from(self->table, reached, end))
        return true;
    return history_list(self->table, &self->position, end, &self->queue, err);
}

static bool blame_table(const TableStream *self, Error *err) {
    return error_context(err, "reading the changes of %s", self->request.table);
}

static void start_interval(TableStream *self) {
    self->next_look_ms = clock_monotonic_ms() + self->options->interval_ms;
    self->allowance = self->options->snapshots_per_interval;
}

static bool stream_open(Source *source, const SourceStart *start, Error *err) {
    TableStream *self = (TableStream *)source;
    self->start = *start;
    self->emissions = NEW_ARRAY(Emission, (size_t)start->workers);
    self->table = self->origin.metadata;
    start_interval(self);
    return ((!self->options->streaming || load_table(self, err)) &&
            read_cursors(self, start, err) && find_start(self, err)) ||
           blame_table(self, err);
}

static bool look_again(TableStream *self, Error *err) {
    start_interval(self);
    if (!self->source.endless) return true;
    if (!load_table(self, err)) {
        int64_t allowed = self->options->failures_max;
        if (err->kind != ERR_IO || (allowed >= 0 && ++self->failures > allowed)) return false;
        log_warning("cannot look for changes of %s: %s", self->request.table, err->message);
        return true;
    }
    self->failures = 0;
    int64_t end;
    return history_find_end(self->table, self->options, &end, err) &&
           history_list(self->table, &self->position, end, &self->queue, err);
}

// A row lifetime is the table's retention, as a topic has one: it takes back no appended row.
static bool is_skipped(const StreamOptions *options, const Snapshot *snapshot) {
    const char *operation = snapshot_operation(snapshot);
    return strcmp(operation, "replace") == 0 ||
           (options->skips_deletes && strcmp(operation, "delete") == 0) ||
           (options->skips_overwrites && strcmp(operation, "overwrite") == 0) ||
           (options->form == FORM_APPENDS && snapshot_summary(snapshot, SUMMARY_ROW_LIFETIME));
}

static bool is_same_part(const StreamPosition *a, const StreamPosition *b) {
    return a->is_partial && b->is_partial && a->snapshot == b->snapshot && a->whole == b->whole &&
           a->order == b->order;
}

// Whether the cursor has all of the position's snapshot behind it.
static bool is_past(const TableStream *self, const Mark *mark) {
    const StreamPosition *other = &mark->position;
    if (!mark->json) return false;
    if (other->snapshot == self->position.snapshot) return !other->is_partial;
    return !other->whole &&
           snapshot_descends_from(self->table, other->snapshot, self->position.snapshot);
}

static void note_coverage(TableStream *self) {
    for (size_t i = 0; i < self->start.cursor_count; i++) {
        Mark *mark = &self->marks[i];
        mark->covered.count = 0;
        if (i != self->active && is_past(self, mark)) place_set_add(&mark->covered, 0, INT64_MAX);
        if (mark->json && is_same_part(&mark->position, &self->position))
            place_set_add_all(&mark->covered, &mark->position.done);
    }
}

static bool start_snapshot(TableStream *self, const Snapshot *snapshot, Error *err) {
    if (!self->position.is_partial)
        self->position = (StreamPosition){snapshot->id, .is_partial = true};
    if (!self->position.whole && is_skipped(self->options, snapshot)) {
        self->tally.snapshots_skipped++;
        pass_snapshot(self);
        return true;
    }
    const SourceStart *start = &self->start;
    ScanOptions scan = {.table = self->table,
                        .snapshot = snapshot,
                        .schema = self->request.schema,
                        .predicate = self->request.predicate,
                        .workers = start->workers,
                        .budget = start->budget,
                        .stop = start->stop};
    self->reader = snapshot_reader_create(&scan, self->options, start, self->source.in_order,
                                          &self->position, err);
    if (self->reader) note_coverage(self);
    return self->reader;
}

// Leaves `reader` NULL if there is nothing to start now.
static bool start_next(TableStream *self, Error *err) {
    bool has_more = self->next_in_queue < self->queue.count;
    if ((!has_more || self->allowance == 0) && clock_monotonic_ms() >= self->next_look_ms &&
        !look_again(self, err))
        return false;
    while (!self->reader && self->next_in_queue < self->queue.count && self->allowance > 0) {
        self->allowance--;
        if (!start_snapshot(self, self->queue.items[self->next_in_queue++], err)) return false;
    }
    return true;
}

// A file that is missing mostly went with its snapshot, since we last looked at the table.
static void explain_missing(const TableStream *self, Error *err) {
    const Snapshot *snapshot = metadata_snapshot(self->table, self->position.snapshot);
    if (!snapshot || !self->position.is_partial) return;
    TableMetadata *now =
        self->loaded ? catalog_load_table(self->origin.catalog, self->origin.id, &(Error){0})
                     : NULL;
    const TableMetadata *table = now ? now : self->table;
    if (!metadata_snapshot(table, snapshot->id))
        history_report_expired(snapshot->id, err);
    else if (!self->position.whole && snapshot->parent_id != SNAPSHOT_NONE &&
             !metadata_snapshot(table, snapshot->parent_id))
        history_report_expired(snapshot->parent_id, err);
    metadata_destroy(now);
}

// After a signal the job ends by itself, and commits what the position covers.
static bool halt(TableStream *self, ReadResult *result, Error *err) {
    self->halted = true;
    *result = READ_IDLE;
    if (err->kind == ERR_STOPPED && *self->start.stop) return true;
    if (err->kind == ERR_NOT_FOUND) explain_missing(self, err);
    return blame_table(self, err);
}

static Vector describe_changes(const TableStream *self, const Batch *batch, const Field *fact,
                               Arena *arena) {
    static const char *const names[] = {[ROW_INSERT] = "INSERT",
                                        [ROW_UPDATE_BEFORE] = "UPDATE_BEFORE",
                                        [ROW_UPDATE_AFTER] = "UPDATE_AFTER",
                                        [ROW_DELETE] = "DELETE"};
    VectorBuilder builder;
    builder_init(&builder, fact->type, batch->row_count, arena);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        if (fact->type->kind == TYPE_STRING)
            builder_append_bytes(&builder, bytes_of(names[batch_kind(batch, row)]));
        else
            builder_append_integer(&builder, self->position.snapshot);
    }
    return builder_finish(&builder);
}

static void make_view(const TableStream *self, Batch *batch, Arena *arena) {
    const Type *schema = batch->schema;
    if (schema->field_count > 0) {
        Vector *columns = arena_copy(arena, batch->columns, schema->field_count * sizeof(Vector));
        for (size_t i = 0; i < schema->field_count; i++)
            if (schema->fields[i].id > FIELD_ID_MAX)
                columns[i] = describe_changes(self, batch, &schema->fields[i], arena);
        batch->columns = columns;
    }
    batch->kinds = NULL;
}

// In runs that no cursor divides.
static bool emit_slice(TableStream *self, ChangeSlice *slice, SliceOutput *output, Error *err) {
    Batch *all = &slice->batch;
    all->schema = self->request.schema;
    if (self->options->form == FORM_VIEW) make_view(self, all, output->arena);
    output->sequence = self->first_sequence + slice->sequence;
    for (uint32_t first = 0, end; first < all->row_count; first = end) {
        int64_t limit = INT64_MAX;
        output->covered = 0;
        for (size_t i = 0; i < self->start.cursor_count; i++) {
            int64_t until;
            output->covered |=
                (uint64_t)place_set_holds(&self->marks[i].covered, slice->places[first], &until)
                << i;
            limit = MIN(limit, until);
        }
        for (end = all->row_count; slice->places[end - 1] >= limit;)
            end--;
        if (output->covered >> self->active & 1) continue;

        Batch run = batch_range(all, first, end - first, output->arena);
        run.origins = NULL;
        self->emissions[output->worker].batch = &run;
        if (!output->emit(output, &run, err)) return false;
    }
    return true;
}

static bool stream_read(Source *source, SliceOutput *output, ReadResult *result, Error *err) {
    TableStream *self = (TableStream *)source;
    pthread_mutex_lock(&self->lock);
    bool ok = self->halted || self->reader || start_next(self, err) || halt(self, result, err);
    SnapshotReader *reader = self->halted ? NULL : self->reader;
    bool is_over =
        !self->halted && !reader && !source->endless && self->next_in_queue == self->queue.count;
    pthread_mutex_unlock(&self->lock);
    *result = is_over ? READ_END : READ_IDLE;
    if (!reader) return ok;

    ChangeSlice slice;
    bool was_read = snapshot_reader_read(reader, output, &slice, result, err);
    pthread_mutex_lock(&self->lock);
    ok = was_read || halt(self, result, err);
    self->reader_ended |= *result == READ_END;
    self->next_sequence = MAX(self->next_sequence, self->first_sequence + slice.sequence + 1);
    pthread_mutex_unlock(&self->lock);
    if (*result == READ_END) *result = READ_IDLE;
    return ok && (!was_read || slice.batch.row_count == 0 || emit_slice(self, &slice, output, err));
}

static void add_to_tally(Tally *tally, const ScanCounters *counters) {
    const ParquetCounters *read = &counters->parquet;
    tally->snapshots_read++;
    tally->manifests += counters->manifests_read;
    tally->bytes += read->bytes_read + counters->deletes.parquet.bytes_read;
    tally->pages_read += read->pages_read;
    tally->pages_skipped += read->pages_skipped;
}

static bool stream_finish_step(Source *source, Error *err) {
    TableStream *self = (TableStream *)source;
    if (!self->reader_ended || self->halted) return true;
    add_to_tally(&self->tally, snapshot_reader_counters(self->reader));
    snapshot_reader_destroy(self->reader);
    self->reader = NULL;
    self->reader_ended = false;
    self->first_sequence = self->next_sequence;
    pass_snapshot(self);
    return true;
}

// A snapshot's rows are in no order of time, so all that is still to be read stands as one split
// that has given no row yet.
static void stream_list_splits(Source *source, SplitList *splits, Arena *arena) {
    enum { SPLIT_UNREAD = 1 };
    const TableStream *self = (TableStream *)source;
    if (self->reader || self->halted || self->next_in_queue < self->queue.count)
        ARENA_PUSH(arena, splits, (Split){SPLIT_UNREAD, .has_input = true});
}

static Origin stream_origin(Source *source, int worker, uint32_t record) {
    TableStream *self = (TableStream *)source;
    Emission *emission = &self->emissions[worker];
    emission->raw.length = 0;
    json_append_row(&emission->raw, emission->batch, record);
    return (Origin){buffer_bytes(&emission->raw), {(uint64_t)self->position.snapshot}};
}

static const char *stream_place(Source *source, const Origin *origin, Arena *arena) {
    return arena_printf(arena, "%s snapshot %" PRId64, ((TableStream *)source)->request.table,
                        (int64_t)origin->place[0]);
}

static json_t *stream_position(Source *source, size_t cursor) {
    TableStream *self = (TableStream *)source;
    const Mark *mark = &self->marks[cursor];
    if (cursor != self->active && is_past(self, mark)) return json_incref(mark->json);

    StreamPosition position = self->position;
    bool is_ahead = mark->json && is_same_part(&mark->position, &position);
    if (mark->json && position.is_partial && position.done.count == 0 &&
        mark->position.snapshot == position.snapshot && mark->position.whole == position.whole)
        return json_incref(mark->json);
    position.done = (PlaceSet){0};
    place_set_add_all(&position.done, &self->position.done);
    if (is_ahead) place_set_add_all(&position.done, &mark->position.done);
    json_t *json = stream_position_write(&position, uuid_of(self->table));
    stream_position_deinit(&position);
    return json;
}

static SourceProgress stream_progress(const Source *source) {
    const TableStream *self = (const TableStream *)source;
    SourceProgress part =
        self->reader ? snapshot_reader_progress(self->reader) : (SourceProgress){0};
    uint64_t passed = self->tally.snapshots_read + self->tally.snapshots_skipped;
    uint64_t left = self->queue.count - self->next_in_queue + (self->reader != NULL);
    Uint128 within =
        (Uint128)MIN(part.done, part.total) * PROGRESS_PER_SNAPSHOT / MAX(part.total, 1);
    // A snapshot that is read is not quite done, so that the step which ends it shows headway.
    return (SourceProgress){
        passed * PROGRESS_PER_SNAPSHOT + (uint64_t)MIN(within, PROGRESS_PER_SNAPSHOT - 1),
        (passed + left) * PROGRESS_PER_SNAPSHOT, self->tally.bytes + part.bytes};
}

static void stream_explain(const Source *source, Buffer *out) {
    const Tally *tally = &((const TableStream *)source)->tally;
    buffer_printf(out, "snapshots: %s read; skipped %s\n", count_text(tally->snapshots_read).text,
                  count_text(tally->snapshots_skipped).text);
    buffer_printf(out, "manifests: %s read\n", count_text(tally->manifests).text);
    buffer_printf(out, "pages: %s read; skipped %s\n", count_text(tally->pages_read).text,
                  count_text(tally->pages_skipped).text);
    buffer_printf(out, "bytes: %s read\n", size_text(tally->bytes).text);
}

static void stream_destroy(Source *source) {
    TableStream *self = (TableStream *)source;
    snapshot_reader_destroy(self->reader);
    stream_position_deinit(&self->position);
    for (size_t i = 0; i < self->start.cursor_count; i++) {
        json_decref(self->marks[i].json);
        stream_position_deinit(&self->marks[i].position);
        free(self->marks[i].covered.items);
    }
    for (int i = 0; i < self->start.workers; i++)
        buffer_deinit(&self->emissions[i].raw);
    metadata_destroy(self->loaded);
    pthread_mutex_destroy(&self->lock);
    free(self->queue.items);
    free(self->emissions);
    free(self);
}

Source *table_stream_create(const StreamedTable *table, const StreamOptions *options,
                            const ConnectorRequest *request) {
    static const SourceType type = {
        .open = stream_open,
        .read = stream_read,
        .origin = stream_origin,
        .list_splits = stream_list_splits,
        .finish_step = stream_finish_step,
        .place = stream_place,
        .position = stream_position,
        .progress = stream_progress,
        .explain = stream_explain,
        .destroy = stream_destroy,
    };
    TableStream *self = NEW(TableStream);
    *self =
        (TableStream){{&type, options->endless, .start_moves = true}, *table, options, *request};
    pthread_mutex_init(&self->lock, NULL);
    return &self->source;
}

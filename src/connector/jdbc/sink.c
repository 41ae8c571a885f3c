// sink.c: writes to a PostgreSQL table. Each step's rows are there before the step ends, and so
// before any checkpoint: after a crash, some are written again.
// A statement takes each column as one array. With a key, only a key's last change is sent.
// Changes that the server refuses are halved and sent again, in order, until the culprit is alone.
#include "base/key_table.h"
#include "connector/jdbc/remote_table.h"
#include "connector/jdbc/values.h"
#include "expr/key_code.h"

enum { FLUSH_ROWS = 1 << 14, FLUSH_BYTES = 4 << 20 };

typedef struct PendingRow {
    const Batch *batch;
    uint32_t row;
    Bytes key;
} PendingRow;

typedef struct JdbcSink {
    Sink sink;
    ConnectorRequest request;
    Link link;
    uint32_t *columns; // All of them: the key's, in its order, and then the others.
    const char *insert_sql, *delete_sql;

    Arena scratch; // Of one write.
    LIST(PendingRow) pending;
    LIST(PendingRow) chosen; // Those of them that are being sent.
    size_t pending_bytes;
    Buffer *arrays;
    const char **values; // Their texts.
} JdbcSink;

static const Field *field_at(const JdbcSink *self, size_t place) {
    return &self->request.schema->fields[self->columns[place]];
}

// Text goes straight to the column's type, so that a fraction fails an integer column and is not
// rounded; only 7.00 is first made 7. An instant must first be read as one, or a column with no
// zone would drop its offset.
static void append_value(Buffer *sql, const Field *field, const RemoteColumn *column,
                         size_t place) {
    bool is_array = field->type->kind == TYPE_ARRAY;
    const Type *type = is_array ? field->type->fields->type : field->type;
    bool has_point =
        type->kind == TYPE_DECIMAL || type->kind == TYPE_FLOAT || type->kind == TYPE_DOUBLE;
    if (has_point && remote_column_is_integer(column))
        buffer_printf(sql, "regexp_replace(u.c%zu::numeric::text, '[.]0*$', '')", place);
    else
        buffer_printf(sql, "u.c%zu", place);
    if (type->kind == TYPE_TIMESTAMP_LTZ)
        buffer_printf(sql, "::timestamptz%s", is_array ? "[]" : "");
    buffer_printf(sql, "::%s", column->type);
}

static void append_rows(Buffer *sql, size_t count) {
    for (size_t i = 0; i < count; i++)
        buffer_printf(sql, "%sunnest($%zu::text[])", i > 0 ? ", " : "ROWS FROM (", i + 1);
    for (size_t i = 0; i < count; i++)
        buffer_printf(sql, "%sc%zu", i > 0 ? ", " : ") u(", i);
    buffer_append_byte(sql, ')');
}

static void append_insert(const JdbcSink *self, const char *table, const RemoteColumn *columns,
                          Buffer *sql) {
    size_t count = self->request.schema->field_count, key_count = self->request.key_count;
    buffer_printf(sql, "INSERT INTO %s ", table);
    for (size_t i = 0; i < count; i++)
        buffer_printf(sql, "%s%s", i > 0 ? ", " : "(", columns[i].sql);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(sql, i > 0 ? ", " : ") SELECT ");
        append_value(sql, field_at(self, i), &columns[i], i);
    }
    buffer_append_text(sql, " FROM ");
    append_rows(sql, count);
    if (key_count == 0) return;

    for (size_t i = 0; i < key_count; i++)
        buffer_printf(sql, "%s%s", i > 0 ? ", " : " ON CONFLICT (", columns[i].sql);
    buffer_append_text(sql, key_count == count ? ") DO NOTHING" : ") DO UPDATE SET ");
    for (size_t i = key_count; i < count; i++)
        buffer_printf(sql, "%s%s = EXCLUDED.%s", i > key_count ? ", " : "", columns[i].sql,
                      columns[i].sql);
}

static void append_delete(const JdbcSink *self, const char *table, const RemoteColumn *columns,
                          Buffer *sql) {
    buffer_printf(sql, "DELETE FROM %s t USING ", table);
    append_rows(sql, self->request.key_count);
    for (size_t i = 0; i < self->request.key_count; i++) {
        buffer_printf(sql, "%st.%s = ", i > 0 ? " AND " : " WHERE ", columns[i].sql);
        append_value(sql, field_at(self, i), &columns[i], i);
    }
}

static bool jdbc_open(Sink *sink, const SinkStart *start, Marker *marker, Error *err) {
    JdbcSink *self = (JdbcSink *)sink;
    Arena *arena = self->request.arena;
    size_t count = self->request.schema->field_count;
    self->link.stop = start->stop;
    self->scratch.budget = start->budget;
    RemoteTable table;
    if (!remote_table_load(&self->link, self->link.options->sink_retries, arena, &table, err))
        return false;
    RemoteColumn *columns = ARENA_ARRAY(arena, RemoteColumn, count);
    for (size_t i = 0; i < count; i++) {
        const RemoteColumn *column = remote_table_find(&table, field_at(self, i)->name, err);
        if (!column) return false;
        columns[i] = *column;
        self->arrays[i].budget = start->budget;
    }

    Buffer sql = {0};
    append_insert(self, table.sql, columns, &sql);
    self->insert_sql = arena_text(arena, buffer_bytes(&sql));
    sql.length = 0;
    append_delete(self, table.sql, columns, &sql);
    self->delete_sql = arena_text(arena, buffer_bytes(&sql));
    buffer_deinit(&sql);
    return true;
}

static RowKind kind_of(const PendingRow *change) {
    return batch_kind(change->batch, change->row);
}

static size_t columns_sent(const JdbcSink *self, bool removals) {
    return removals ? self->request.key_count : self->request.schema->field_count;
}

static bool check_no_nul(const JdbcSink *self, Error *err) {
    const PendingRow *end = self->chosen.items + self->chosen.count;
    for (const PendingRow *at = self->chosen.items; at < end; at++)
        for (size_t i = 0; i < columns_sent(self, row_kind_removes(kind_of(at))); i++)
            if (postgres_has_nul(&at->batch->columns[self->columns[i]], at->row))
                return error_set(err, ERR_INPUT,
                                 "column \"%s\" holds a NUL character, which PostgreSQL cannot "
                                 "store; REPLACE(value, CHR(0), '') takes it out",
                                 field_at(self, i)->name);
    return true;
}

static bool send_chosen(JdbcSink *self, bool removals, Error *err) {
    size_t count = columns_sent(self, removals);
    const PendingRow *end = self->chosen.items + self->chosen.count;
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        for (const PendingRow *at = self->chosen.items; at < end; at++) {
            if (row_kind_removes(kind_of(at)) != removals) continue;
            postgres_array_add(&self->arrays[i], &at->batch->columns[self->columns[i]], at->row);
            any = true;
        }
        self->values[i] = postgres_array_finish(&self->arrays[i]);
    }

    const char *sql = removals ? self->delete_sql : self->insert_sql;
    for (int64_t attempts = 0;
         any && !link_run(&self->link, sql, self->values, count, NULL, NULL, err);)
        if (!link_should_retry(&self->link, &attempts, self->link.options->sink_retries, err))
            return false;
    return true;
}

static void choose_last_changes(JdbcSink *self, const PendingRow *changes, size_t count) {
    KeyTable keys = {.arena.budget = self->scratch.budget};
    self->chosen.count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t number = self->request.key_count ? key_table_add(&keys, changes[i].key) : i;
        if (number == self->chosen.count) LIST_PUSH(&self->chosen, changes[i]);
        self->chosen.items[number] = changes[i];
    }
    key_table_deinit(&keys);
}

static void refuse(JdbcSink *self, const PendingRow *change, const Error *cause) {
    const char *reason = arena_printf(&self->scratch, "%s%s%s%s",
                                      row_kind_removes(kind_of(change)) ? "deleting it, " : "",
                                      cause->message, cause->detail[0] ? ". " : "", cause->detail);
    LIST_PUSH(&self->sink.refusals, (Refusal){change->batch, change->row, reason});
}

static bool send_changes(JdbcSink *self, const PendingRow *changes, size_t count, Error *err) {
    if (count == 0 || (self->sink.refusals.count > 0 && !self->sink.keeps_refusals)) return true;
    choose_last_changes(self, changes, count);
    if (check_no_nul(self, err)) {
        if (send_chosen(self, true, err) && send_chosen(self, false, err)) return true;
        if (!self->link.blames_values) return false;
    }

    // The halves of an update stay together, so that one which is refused leaves the old row.
    size_t half = count / 2;
    if (half > 0 && kind_of(&changes[half - 1]) == ROW_UPDATE_BEFORE &&
        (count > 2 || self->chosen.count == 1))
        half++;
    if (half > 0 && half < count)
        return send_changes(self, changes, half, err) &&
               send_changes(self, changes + half, count - half, err);
    refuse(self, &changes[count - 1], err);
    return true;
}

static bool flush(JdbcSink *self, Error *err) {
    bool ok = send_changes(self, self->pending.items, self->pending.count, err);
    self->pending.count = self->pending_bytes = 0;
    return ok;
}

static bool add_rows(JdbcSink *self, const Batch *batch, Error *err) {
    size_t key_count = self->request.key_count, bytes = 0;
    Vector *parts = ARENA_ARRAY(&self->scratch, Vector, key_count);
    for (size_t i = 0; i < key_count; i++)
        parts[i] = batch->columns[self->columns[i]];
    const Bytes *keys =
        key_count ? keys_encode(parts, key_count, batch->row_count, &self->scratch) : NULL;
    for (size_t i = 0; i < batch->schema->field_count; i++)
        bytes += vector_range_bytes(&batch->columns[i], 0, batch->row_count);

    int64_t wanted = self->link.options->flush_rows;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        LIST_PUSH(&self->pending, (PendingRow){batch, row, keys ? keys[row] : (Bytes){0}});
        self->pending_bytes += bytes / batch->row_count;
        bool is_full = self->pending.count >= (wanted ? (size_t)wanted : FLUSH_ROWS) ||
                       self->pending_bytes >= FLUSH_BYTES;
        // Between the halves of an update, the row would be deleted for a moment.
        if (is_full && batch_kind(batch, row) != ROW_UPDATE_BEFORE && !flush(self, err))
            return false;
    }
    return true;
}

static bool jdbc_write(Sink *sink, const Batch *batches, size_t count, TaskPool *pool, Error *err) {
    JdbcSink *self = (JdbcSink *)sink;
    arena_reset(&self->scratch);
    sink->refusals.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!add_rows(self, &batches[i], err)) return false;
    return flush(self, err);
}

static void jdbc_destroy(Sink *sink) {
    JdbcSink *self = (JdbcSink *)sink;
    link_close(&self->link);
    for (size_t i = 0; i < self->request.schema->field_count; i++)
        buffer_deinit(&self->arrays[i]);
    arena_deinit(&self->scratch);
    free(self->pending.items);
    free(self->chosen.items);
    free(sink->refusals.items);
    free(self);
}

Sink *jdbc_sink_create(const ConnectorRequest *request, Error *err) {
    static const SinkType type = {.open = jdbc_open, .write = jdbc_write, .destroy = jdbc_destroy};
    const JdbcOptions *options = jdbc_options_read(request, err);
    if (!options) return NULL;
    size_t count = request->schema->field_count, placed = 0;
    JdbcSink *self = NEW(JdbcSink);
    *self = (JdbcSink){{&type},
                       *request,
                       {options},
                       ARENA_ARRAY(request->arena, uint32_t, count),
                       .arrays = ARENA_ARRAY(request->arena, Buffer, count),
                       .values = ARENA_ARRAY(request->arena, const char *, count)};
    bool *is_key = ARENA_ARRAY(request->arena, bool, count);
    for (; placed < request->key_count; placed++) {
        self->columns[placed] = (uint32_t)type_find_field(request->schema, request->key[placed]);
        is_key[self->columns[placed]] = true;
    }
    for (uint32_t i = 0; i < count; i++)
        if (!is_key[i]) self->columns[placed++] = i;
    return &self->sink;
}

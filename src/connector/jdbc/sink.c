// sink.c: writes to a PostgreSQL table. Each step's rows are there before the step ends, and so
// before any checkpoint: after a crash, some are written again.
// A statement takes each column as one array. With a key, only a key's last change is sent.
#include "base/key_table.h"
#include "connector/jdbc/remote_table.h"
#include "connector/jdbc/values.h"
#include "expr/key_code.h"

enum { FLUSH_ROWS = 1 << 14, FLUSH_BYTES = 4 << 20 };

typedef struct PendingRow {
    const Batch *batch;
    uint32_t row;
} PendingRow;

typedef struct JdbcSink {
    Sink sink;
    ConnectorRequest request;
    Link link;
    uint32_t *columns; // All of them: the key's, in its order, and then the others.
    const char *insert_sql, *delete_sql;

    Arena scratch; // Of one write.
    KeyTable keys; // Numbers the pending rows.
    LIST(PendingRow) pending;
    size_t pending_bytes;
    Buffer *arrays;
} JdbcSink;

static const Field *field_at(const JdbcSink *self, size_t place) {
    return &self->request.schema->fields[self->columns[place]];
}

// Text goes straight to the column's type, so that a fraction fails an integer column and is not
// rounded. An instant must first be read as one, or a column with no zone would drop its offset.
static void append_value(Buffer *sql, const Field *field, const RemoteColumn *column,
                         size_t place) {
    bool is_array = field->type->kind == TYPE_ARRAY;
    const Type *type = is_array ? field->type->fields->type : field->type;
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
    self->scratch.budget = self->keys.arena.budget = start->budget;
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

static bool send_pending(JdbcSink *self, bool removals, Error *err) {
    size_t count = removals ? self->request.key_count : self->request.schema->field_count;
    const char **values = ARENA_ARRAY(&self->scratch, const char *, count);
    const PendingRow *end = self->pending.items + self->pending.count;
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        for (const PendingRow *at = self->pending.items; at < end; at++) {
            if (row_kind_removes(batch_kind(at->batch, at->row)) != removals) continue;
            const Vector *column = &at->batch->columns[self->columns[i]];
            if (postgres_has_nul(column, at->row)) {
                error_set(err, ERR_INPUT,
                          "column \"%s\" holds a NUL character, which PostgreSQL cannot store",
                          field_at(self, i)->name);
                return error_hint(err, "Take it out with REPLACE(value, CHR(0), '').");
            }
            postgres_array_add(&self->arrays[i], column, at->row);
            any = true;
        }
        values[i] = postgres_array_finish(&self->arrays[i]);
    }

    const char *sql = removals ? self->delete_sql : self->insert_sql;
    for (int64_t attempts = 0; any && !link_run(&self->link, sql, values, count, NULL, NULL, err);)
        if (!link_should_retry(&self->link, &attempts, self->link.options->sink_retries, err))
            return false;
    return true;
}

static bool flush(JdbcSink *self, Error *err) {
    bool ok = self->pending.count == 0 ||
              (send_pending(self, true, err) && send_pending(self, false, err));
    key_table_deinit(&self->keys);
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
        size_t number = keys ? key_table_add(&self->keys, keys[row]) : self->pending.count;
        if (number == self->pending.count) LIST_PUSH(&self->pending, (PendingRow){0});
        self->pending.items[number] = (PendingRow){batch, row};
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
    for (size_t i = 0; i < count; i++)
        if (!add_rows(self, &batches[i], err)) return false;
    return flush(self, err);
}

static void jdbc_destroy(Sink *sink) {
    JdbcSink *self = (JdbcSink *)sink;
    link_close(&self->link);
    for (size_t i = 0; i < self->request.schema->field_count; i++)
        buffer_deinit(&self->arrays[i]);
    key_table_deinit(&self->keys);
    arena_deinit(&self->scratch);
    free(self->pending.items);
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
                       .arrays = ARENA_ARRAY(request->arena, Buffer, count)};
    bool *is_key = ARENA_ARRAY(request->arena, bool, count);
    for (; placed < request->key_count; placed++) {
        self->columns[placed] = (uint32_t)type_find_field(request->schema, request->key[placed]);
        is_key[self->columns[placed]] = true;
    }
    for (uint32_t i = 0; i < count; i++)
        if (!is_key[i]) self->columns[placed++] = i;
    return &self->sink;
}

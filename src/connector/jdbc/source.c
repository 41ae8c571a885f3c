// source.c: reads a PostgreSQL table once. Each partition is a query whose rows are streamed, so
// only a slice of them is ever held. A lane is a connection, which reads one partition at a time
// and belongs to no worker between slices.
#include "base/text.h"
#include "column/predicate.h"
#include "connector/jdbc/remote_table.h"
#include "connector/jdbc/values.h"

#include <inttypes.h>
#include <pthread.h>

enum { SLICE_BYTES = 1 << 20, SLICE_BITS = 34, FETCH_ROWS_MAX = 1 << 16 };

typedef struct Lane {
    Link link;
    bool is_busy, is_reading;
    int64_t partition;
    uint64_t slices, rows; // Of the partition, so far.
} Lane;

// The slice that a worker has in hand.
typedef struct Emission {
    uint64_t partition, first_row;
    LIST(Bytes) records; // Each row's values, with tabs between them.
} Emission;

typedef struct JdbcSource {
    Source source;
    ConnectorRequest request;
    const JdbcOptions *options;
    Buffer sql;
    LIST(const char *) values; // Of its parameters. The first two are for a partition's bounds.
    int64_t partitions;
    int workers;
    Emission *emissions;
    atomic_uint_least64_t bytes;

    pthread_mutex_t lock; // Guards the rest.
    Lane *lanes;
    int64_t next_partition;
} JdbcSource;

// Only where the server compares as calve does, whatever its collation and column types.
static bool can_push(const Predicate *test, const RemoteColumn *column) {
    const Type *type = test->field->type;
    bool is_equality = test->kind == PREDICATE_IN;
    if (type->kind == TYPE_STRING)
        return is_equality && (strcmp(column->type, "text") == 0 ||
                               strcmp(column->type, "character varying") == 0);
    return type_is_integer(type) && remote_column_is_integer(column);
}

static void push_down(JdbcSource *self, const RemoteTable *table, const Predicate *test) {
    static const char *const operators[PREDICATE_STARTS_WITH + 1] = {
        [PREDICATE_IN] = "=",      [PREDICATE_LESS] = "<",      [PREDICATE_AT_MOST] = "<=",
        [PREDICATE_GREATER] = ">", [PREDICATE_AT_LEAST] = ">=",
    };
    for (size_t i = 0; test->kind == PREDICATE_AND && i < test->term_count; i++)
        push_down(self, table, &test->terms[i]);
    if (!operators[test->kind] || self->values.count >= UINT16_MAX) return;
    const RemoteColumn *column = remote_table_find(table, test->field->name, &(Error){0});
    if (!column || !can_push(test, column)) return;

    Arena *arena = self->request.arena;
    VectorBuilder builder;
    builder_init(&builder, test->field->type, (uint32_t)test->value_count, arena);
    for (size_t i = 0; i < test->value_count; i++)
        builder_append_value(&builder, test->values[i]);
    Vector values = builder_finish(&builder);
    Buffer array = {0};
    for (uint32_t i = 0; i < values.count; i++)
        if (!postgres_has_nul(&values, i)) postgres_array_add(&array, &values, i);
    ARENA_PUSH(arena, &self->values, arena_strdup(arena, postgres_array_finish(&array)));
    buffer_deinit(&array);
    buffer_printf(&self->sql, " AND t.%s %s ANY($%zu::%s[])", column->sql, operators[test->kind],
                  self->values.count, postgres_type_name(values.type));
}

// The bounds of a date or a timestamp are milliseconds since 1970.
static void append_bound(Buffer *sql, const RemoteColumn *column, int number) {
    bool is_time = text_starts_with(column->type, "timestamp") || !strcmp(column->type, "date");
    if (is_time)
        buffer_printf(sql, "(to_timestamp(0) + $%d::bigint * interval '1 ms')", number);
    else
        buffer_printf(sql, "$%d::bigint", number);
}

// A partition takes its lower bound and not its upper, so that fractions fall in one too. The last
// takes both.
static bool append_range(JdbcSource *self, const RemoteTable *table, Error *err) {
    const RemoteColumn *column = remote_table_find(table, self->options->partitions.column, err);
    if (!column) return false;
    Arena *arena = self->request.arena;
    ARENA_PUSH(arena, &self->values, NULL);
    ARENA_PUSH(arena, &self->values, NULL);
    ARENA_PUSH(arena, &self->values,
               arena_printf(arena, "%" PRId64, self->options->partitions.upper));
    buffer_printf(&self->sql, " AND t.%s >= ", column->sql);
    append_bound(&self->sql, column, 1);
    buffer_printf(&self->sql, " AND ($2::bigint IS NULL OR t.%s < ", column->sql);
    append_bound(&self->sql, column, 2);
    buffer_printf(&self->sql, ") AND t.%s <= ", column->sql);
    append_bound(&self->sql, column, 3);
    return true;
}

static bool compose_query(JdbcSource *self, const RemoteTable *table, Error *err) {
    const Type *schema = self->request.schema;
    buffer_append_text(&self->sql, "SELECT ");
    for (size_t i = 0; i < schema->field_count; i++) {
        if (i > 0) buffer_append_text(&self->sql, ", ");
        if (!remote_table_select(table, &schema->fields[i], &self->sql, err)) return false;
    }
    buffer_printf(&self->sql, " FROM %s t WHERE true", table->sql);
    if (self->options->partitions.column && !append_range(self, table, err)) return false;
    if (self->request.predicate && self->options->filters == FILTERS_ALWAYS)
        push_down(self, table, self->request.predicate);
    buffer_text(&self->sql);
    return true;
}

static bool jdbc_open(Source *source, const SourceStart *start, Error *err) {
    JdbcSource *self = (JdbcSource *)source;
    const ScanPartitions *partitions = &self->options->partitions;
    self->workers = start->workers;
    self->emissions = NEW_ARRAY(Emission, start->workers);
    self->lanes = NEW_ARRAY(Lane, start->workers);
    for (int i = 0; i < start->workers; i++)
        self->lanes[i].link = (Link){self->options, start->stop};
    Int128 span = (Int128)partitions->upper - partitions->lower + 1;
    self->partitions = partitions->column ? (int64_t)MIN(partitions->count, span) : 1;
    if (source->in_order) self->workers = 1; // Partitions that are read at once interleave.

    RemoteTable table;
    return (remote_table_load(&self->lanes->link, 0, self->request.arena, &table, err) &&
            compose_query(self, &table, err)) ||
           error_context(err, "reading the table %s", self->request.table);
}

static Lane *claim_lane(JdbcSource *self, ReadResult *result) {
    Lane *claimed = NULL;
    *result = READ_END;
    pthread_mutex_lock(&self->lock);
    for (Lane *lane = self->lanes; !claimed && lane < self->lanes + self->workers; lane++) {
        if (lane->is_busy) *result = READ_IDLE;
        if (lane->is_busy || (!lane->is_reading && self->next_partition == self->partitions))
            continue;
        if (!lane->is_reading) *lane = (Lane){lane->link, .partition = self->next_partition++};
        lane->is_busy = true;
        claimed = lane;
        *result = READ_SLICE;
    }
    pthread_mutex_unlock(&self->lock);
    return claimed;
}

static const char *partition_start(const JdbcSource *self, int64_t partition, Arena *arena) {
    const ScanPartitions *partitions = &self->options->partitions;
    if (partition == self->partitions) return NULL;
    Int128 span = (Int128)partitions->upper - partitions->lower + 1;
    return arena_printf(arena, "%" PRId64,
                        (int64_t)(partitions->lower + span * partition / self->partitions));
}

static bool start_partition(const JdbcSource *self, Lane *lane, Arena *arena, Error *err) {
    const char **values = ARENA_ARRAY(arena, const char *, self->values.count);
    for (size_t i = 0; i < self->values.count; i++)
        values[i] = self->options->partitions.column && i < 2
                        ? partition_start(self, lane->partition + (int64_t)i, arena)
                        : self->values.items[i];
    lane->is_reading = true;
    return link_send(&lane->link, self->sql.data, values, self->values.count, err);
}

static Bytes record_of(const PGresult *row, Arena *arena) {
    size_t length = 0;
    for (int i = 0; i < PQnfields(row); i++)
        length += result_bytes(row, i).length + 1;
    char *record = arena_allocate(arena, length + 1), *next = record;
    for (int i = 0; i < PQnfields(row); i++) {
        next = mempcpy(next, result_bytes(row, i).data, result_bytes(row, i).length);
        *next++ = '\t';
    }
    return (Bytes){record, length - (length > 0)};
}

static bool read_slice(JdbcSource *self, Lane *lane, SliceOutput *output, Batch *batch,
                       Error *err) {
    Arena *arena = output->arena;
    const Type *schema = self->request.schema;
    int64_t wanted = self->options->fetch_rows;
    uint32_t rows_max = wanted ? (uint32_t)MIN(wanted, FETCH_ROWS_MAX) : BATCH_ROWS, kept = 0;
    Emission *emission = &self->emissions[output->worker];
    *emission = (Emission){(uint64_t)lane->partition, lane->rows};
    output->sequence = ((uint64_t)lane->partition << SLICE_BITS) + lane->slices++;
    output->covered = 0;

    VectorBuilder *builders = ARENA_ARRAY(arena, VectorBuilder, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++)
        builder_init(&builders[i], schema->fields[i].type, MIN(rows_max, BATCH_ROWS), arena);
    uint32_t *rows = arena_allocate(arena, rows_max * sizeof *rows), count = 0;
    size_t bytes = 0;
    for (PGresult *row; count < rows_max && bytes < SLICE_BYTES; count++) {
        if (!link_receive(&lane->link, &row, err)) return false;
        lane->is_reading = row != NULL;
        if (!row) break;
        ARENA_PUSH(arena, &emission->records, record_of(row, arena));
        bytes += emission->records.items[count].length;
        const char *problem = remote_row_read(row, 0, schema, builders, arena);
        PQclear(row);
        if (problem)
            output->reject(output, count, REJECT_FAILED, problem);
        else
            rows[kept++] = count;
    }
    lane->rows += count;
    self->bytes += bytes;

    Vector *columns = ARENA_ARRAY(arena, Vector, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++)
        columns[i] = builder_finish(&builders[i]);
    *batch = (Batch){self->request.output, columns, count};
    if (kept < count) *batch = batch_gather(batch, rows, kept, arena);
    batch->origins = rows;
    return true;
}

static bool jdbc_read(Source *source, SliceOutput *output, ReadResult *result, Error *err) {
    JdbcSource *self = (JdbcSource *)source;
    Lane *lane = claim_lane(self, result);
    if (!lane) return true;
    Batch batch;
    // A lane that has failed stays busy, so that no other worker takes it for finished.
    if ((!lane->is_reading && !start_partition(self, lane, output->arena, err)) ||
        !read_slice(self, lane, output, &batch, err))
        return error_context(err, "reading the table %s", self->request.table);
    pthread_mutex_lock(&self->lock);
    lane->is_busy = false;
    pthread_mutex_unlock(&self->lock);
    return output->emit(output, &batch, err);
}

static Origin jdbc_origin(Source *source, int worker, uint32_t record) {
    const Emission *emission = &((JdbcSource *)source)->emissions[worker];
    return (Origin){emission->records.items[record],
                    {emission->partition, emission->first_row + record}};
}

static const char *jdbc_place(Source *source, const Origin *origin, Arena *arena) {
    const JdbcSource *self = (JdbcSource *)source;
    const char *row =
        arena_printf(arena, "%s row %" PRIu64, self->options->table, origin->place[1] + 1);
    if (self->partitions == 1) return row;
    return arena_printf(arena, "%s of partition %" PRIu64, row, origin->place[0] + 1);
}

static SourceProgress jdbc_progress(const Source *source) {
    uint64_t bytes = ((const JdbcSource *)source)->bytes;
    return (SourceProgress){bytes, 0, bytes};
}

static void jdbc_explain(const Source *source, Buffer *out) {
    buffer_printf(out, "query: %s\n", ((const JdbcSource *)source)->sql.data);
}

static void jdbc_destroy(Source *source) {
    JdbcSource *self = (JdbcSource *)source;
    for (int i = 0; i < self->workers; i++)
        link_close(&self->lanes[i].link);
    pthread_mutex_destroy(&self->lock);
    buffer_deinit(&self->sql);
    free(self->lanes);
    free(self->emissions);
    free(self);
}

Source *jdbc_source_create(const ConnectorRequest *request, Error *err) {
    static const SourceType type = {
        .open = jdbc_open,
        .read = jdbc_read,
        .origin = jdbc_origin,
        .place = jdbc_place,
        .progress = jdbc_progress,
        .explain = jdbc_explain,
        .destroy = jdbc_destroy,
    };
    const JdbcOptions *options = jdbc_options_read(request, err);
    if (!options) return NULL;
    JdbcSource *self = NEW(JdbcSource);
    *self = (JdbcSource){{&type}, *request, options};
    pthread_mutex_init(&self->lock, NULL);
    return &self->source;
}

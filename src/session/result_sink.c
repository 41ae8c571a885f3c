#include "session/result_sink.h"

#include "base/log.h"
#include "base/text.h"
#include "column/value_text.h"
#include "column/vector_builder.h"
#include "format/json_writer.h"
#include "session/text_table.h"

#include <errno.h>
#include <unistd.h>

enum { HELD_BYTES_MAX = 256 << 10 };

typedef struct ResultSink {
    Sink base;
    ResultOptions options;
    bool terminal, reader_gone;
    uint64_t row_count;
    TextTable table;
    Buffer cell, out;
    Arena arena, scratch; // For the column of kinds: its schema, and one batch.
} ResultSink;

// An empty string is quoted, which tells it from NULL.
static bool needs_quotes(Bytes text) {
    for (size_t i = 0; i < text.length; i++)
        if (strchr(",;\"\t\r\n", text.data[i])) return true;
    return text.length == 0;
}

static void append_csv_cell(Buffer *out, Bytes text, bool is_text) {
    bool quoted = needs_quotes(text);
    if (quoted) buffer_append_byte(out, '"');
    if (is_text && text_looks_like_formula(text)) buffer_append_byte(out, '\'');
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"') buffer_append_byte(out, '"');
        buffer_append_byte(out, text.data[i]);
    }
    if (quoted) buffer_append_byte(out, '"');
}

static void add_csv_cell(ResultSink *sink, Bytes text, bool is_text) {
    Buffer printable = {0};
    if (sink->terminal) text_append_printable(&printable, text);
    append_csv_cell(&sink->out, sink->terminal ? buffer_bytes(&printable) : text, is_text);
    buffer_deinit(&printable);
}

static Bytes cell_text(ResultSink *sink, const Vector *column, uint32_t row) {
    sink->cell.length = 0;
    value_append_text(&sink->cell, column, row, sink->options.time_zone);
    return buffer_bytes(&sink->cell);
}

static void add_csv_row(ResultSink *sink, const Batch *batch, uint32_t row) {
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const Vector *column = &batch->columns[i];
        if (i > 0) buffer_append_byte(&sink->out, ',');
        if (!vector_is_null(column, row))
            add_csv_cell(sink, cell_text(sink, column, row), column->type->kind == TYPE_STRING);
    }
    buffer_append_byte(&sink->out, '\n');
}

static void add_csv_heading(ResultSink *sink) {
    const Type *schema = sink->options.schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (i > 0) buffer_append_byte(&sink->out, ',');
        add_csv_cell(sink, bytes_of(schema->fields[i].name), true);
    }
    buffer_append_byte(&sink->out, '\n');
}

static void add_row(ResultSink *sink, const Batch *batch, uint32_t row) {
    switch (sink->options.style) {
    case OUTPUT_TABLE:
        for (size_t i = 0; i < batch->schema->field_count; i++)
            text_table_add_cell(&sink->table, cell_text(sink, &batch->columns[i], row));
        if (sink->table.cells.length > HELD_BYTES_MAX) text_table_drain(&sink->table, &sink->out);
        break;
    case OUTPUT_JSONL:
        json_append_row(&sink->out, batch, row);
        buffer_append_byte(&sink->out, '\n');
        break;
    case OUTPUT_CSV: add_csv_row(sink, batch, row); break;
    }
    sink->row_count++;
}

static bool flush(ResultSink *sink, Error *err) {
    size_t length = sink->out.length;
    if (length == 0 || !sink->options.stream) return true;
    sink->out.length = 0;
    if (sink->terminal) log_status("");

    FILE *stream = sink->options.stream;
    if (fwrite(sink->out.data, 1, length, stream) == length && fflush(stream) == 0) return true;
    sink->reader_gone = errno == EPIPE;
    if (sink->reader_gone) return error_set(err, ERR_STOPPED, "the result's reader has gone away");
    return error_set(err, ERR_IO, "cannot write the result: %s", strerror(errno));
}

static const Type *with_kind_field(const Type *schema, Arena *arena) {
    Field *fields = ARENA_ARRAY(arena, Field, schema->field_count + 1);
    fields[0] = (Field){"op", type_of(TYPE_STRING)};
    while (type_find_field(schema, fields[0].name) >= 0)
        fields[0].name = arena_printf(arena, "_%s", fields[0].name);
    memcpy(fields + 1, schema->fields, schema->field_count * sizeof *fields);
    return type_row(arena, fields, schema->field_count + 1);
}

static const Vector *with_kind_column(const Batch *batch, Arena *arena) {
    arena_reset(arena);
    VectorBuilder kinds;
    builder_init(&kinds, type_of(TYPE_STRING), batch->row_count, arena);
    for (uint32_t row = 0; row < batch->row_count; row++)
        builder_append_bytes(&kinds, bytes_of(row_kind_text(batch_kind(batch, row))));
    Vector *columns = ARENA_ARRAY(arena, Vector, batch->schema->field_count + 1);
    columns[0] = builder_finish(&kinds);
    memcpy(columns + 1, batch->columns, batch->schema->field_count * sizeof *columns);
    return columns;
}

static bool result_write(Sink *base, const Batch *batches, size_t count, TaskPool *pool,
                         Error *err) {
    ResultSink *sink = (ResultSink *)base;
    for (size_t i = 0; sink->options.stream && i < count; i++) {
        Batch named = batches[i]; // An input of a union may call the columns something else.
        if (sink->options.shows_kinds) named.columns = with_kind_column(&named, &sink->scratch);
        named.schema = sink->options.schema;
        for (uint32_t row = 0; row < named.row_count; row++) {
            add_row(sink, &named, row);
            if (sink->out.length > HELD_BYTES_MAX && !flush(sink, err)) return false;
        }
    }
    if (sink->row_count == 0) return true;
    if (sink->options.style == OUTPUT_TABLE && sink->options.endless)
        text_table_drain(&sink->table, &sink->out);
    return flush(sink, err);
}

static void result_destroy(Sink *base) {
    ResultSink *sink = (ResultSink *)base;
    text_table_deinit(&sink->table);
    buffer_deinit(&sink->cell);
    buffer_deinit(&sink->out);
    arena_deinit(&sink->arena);
    arena_deinit(&sink->scratch);
    free(sink);
}

Sink *result_sink_create(const ResultOptions *options) {
    static const SinkType type = {.write = result_write, .destroy = result_destroy};
    ResultSink *sink = NEW(ResultSink);
    sink->base.type = &type;
    sink->options = *options;
    if (options->shows_kinds) sink->options.schema = with_kind_field(options->schema, &sink->arena);
    sink->terminal = options->stream && isatty(fileno(options->stream));
    if (options->style == OUTPUT_TABLE) text_table_init(&sink->table, sink->options.schema);
    if (options->style == OUTPUT_CSV) add_csv_heading(sink);
    return &sink->base;
}

bool result_sink_finish(Sink *base, Error *err) {
    ResultSink *sink = (ResultSink *)base;
    if (sink->options.style == OUTPUT_TABLE) text_table_finish(&sink->table, &sink->out);
    return flush(sink, err);
}

bool result_sink_reader_is_gone(const Sink *sink) {
    return ((const ResultSink *)sink)->reader_gone;
}

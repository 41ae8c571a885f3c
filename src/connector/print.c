// print.c: the sink that writes each row as a line, spelt as Flink's print connector spells it.
#include "base/calendar.h"
#include "base/text.h"
#include "base/time_text.h"
#include "column/value_text.h"
#include "connector/connector.h"

#include <errno.h>
#include <unistd.h>

typedef struct PrintSink {
    Sink sink;
    const char *identifier;
    bool standard_error;
} PrintSink;

static const Option print_options[] = {
    {"print-identifier", OPTION_TEXT, offsetof(PrintSink, identifier)},
    {"standard-error", OPTION_BOOLEAN, offsetof(PrintSink, standard_error)},
    {"sink.parallelism", OPTION_IGNORED},
    {0},
};

static void append_value(Buffer *out, const Vector *vector, uint32_t row);

// Java shows a fraction in groups of three digits, and zero seconds only in an instant.
static void append_time(Buffer *out, TypeKind kind, int64_t value_us) {
    int precision = value_us % MICROS_PER_MILLI ? 6 : value_us % MICROS_PER_SECOND ? 3 : 0;
    char *text = buffer_reserve(out, TIME_TEXT_MAX);
    out->length += kind == TYPE_TIME ? time_print(value_us, precision, text)
                                     : timestamp_print(value_us, precision, 'T', text);
    if (kind == TYPE_TIMESTAMP_LTZ) {
        buffer_append_byte(out, 'Z');
    } else if (value_us % MICROS_PER_MINUTE == 0) {
        out->length -= strlen(":00");
    }
}

static void append_binary(Buffer *out, Bytes bytes) {
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < bytes.length; i++)
        buffer_printf(out, "%s%d", i ? ", " : "", (signed char)bytes.data[i]);
    buffer_append_byte(out, ']');
}

static void append_row(Buffer *out, const Vector *fields, size_t field_count, uint32_t row,
                       RowKind kind) {
    buffer_append_text(out, row_kind_text(kind));
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < field_count; i++) {
        if (i) buffer_append_text(out, ", ");
        append_value(out, &fields[i], row);
    }
    buffer_append_byte(out, ']');
}

static void append_items(Buffer *out, const Vector *vector, uint32_t row) {
    bool is_map = vector->type->kind == TYPE_MAP;
    buffer_append_byte(out, is_map ? '{' : '[');
    for (uint32_t item = vector->offsets[row]; item < vector->offsets[row + 1]; item++) {
        if (item > vector->offsets[row]) buffer_append_text(out, ", ");
        append_value(out, &vector->children[0], item);
        if (!is_map) continue;
        buffer_append_byte(out, '=');
        append_value(out, &vector->children[1], item);
    }
    buffer_append_byte(out, is_map ? '}' : ']');
}

// Flink prints Java objects here, which differ from CAST to STRING in the cases listed.
static void append_value(Buffer *out, const Vector *vector, uint32_t row) {
    if (vector_is_null(vector, row)) {
        buffer_append_text(out, "null");
        return;
    }
    switch (vector->type->kind) {
    case TYPE_BOOLEAN:
        buffer_append_text(out, ((const uint8_t *)vector->values)[row] ? "true" : "false");
        break;
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_LTZ:
        append_time(out, vector->type->kind, vector_integer(vector, row));
        break;
    case TYPE_BINARY: append_binary(out, vector_bytes(vector, row)); break;
    case TYPE_ROW:
        append_row(out, vector->children, vector->type->field_count, row, ROW_INSERT);
        break;
    case TYPE_ARRAY:
    case TYPE_MAP: append_items(out, vector, row); break;
    default: value_append_text(out, vector, row, NULL);
    }
}

static void print_batch(const PrintSink *print, const Batch *batch, FILE *stream) {
    bool terminal = isatty(fileno(stream));
    Buffer line = {0};
    Buffer escaped = {0};
    for (uint32_t row = 0; row < batch->row_count; row++) {
        line.length = escaped.length = 0;
        if (print->identifier) buffer_printf(&line, "%s> ", print->identifier);
        append_row(&line, batch->columns, batch->schema->field_count, row, batch_kind(batch, row));
        if (terminal) text_append_printable(&escaped, buffer_bytes(&line));

        Buffer *shown = terminal ? &escaped : &line;
        buffer_append_byte(shown, '\n');
        fwrite(shown->data, 1, shown->length, stream);
    }
    buffer_deinit(&line);
    buffer_deinit(&escaped);
}

static bool print_write(Sink *sink, const Batch *batches, size_t count, TaskPool *pool,
                        Error *err) {
    const PrintSink *print = (const PrintSink *)sink;
    FILE *stream = print->standard_error ? stderr : stdout;
    for (size_t i = 0; i < count; i++)
        print_batch(print, &batches[i], stream);
    if (fflush(stream) != 0 || ferror(stream)) return error_system(err, errno, "cannot print rows");
    return true;
}

static void print_destroy(Sink *sink) {
    free(sink);
}

static Sink *print_create(const ConnectorRequest *request, Error *err) {
    static const SinkType type = {.write = print_write, .destroy = print_destroy};
    PrintSink settings = {.sink.type = &type};
    OptionReader options = options_start(request->options, request->arena);
    if (!options_read(&options, "", print_options, &settings, err) ||
        !options_finish(&options, "the print connector", err))
        return NULL;

    PrintSink *print = NEW(PrintSink);
    *print = settings;
    return &print->sink;
}

const Connector print_connector = {.name = "print", .create_sink = print_create, .takes = SINK_ANY};

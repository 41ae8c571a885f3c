#include "connector/filesystem/slice_decoder.h"

#include "base/text.h"
#include "column/value.h"
#include "connector/filesystem/path_partitions.h"
#include "connector/filesystem/record_reader.h"

enum { FILE_PATH, FILE_NAME, FILE_SIZE, FILE_MODIFICATION_TIME, FILE_PARTITIONS };

static const Field partition_fields[] = {
    {"key", &(const Type){TYPE_STRING}, true},
    {"value", &(const Type){TYPE_STRING}},
};
static const Type partitions_type = {TYPE_MAP, .fields = partition_fields,
                                     COUNT_OF(partition_fields)};

static const Field metadata_fields[] = {
    [FILE_PATH] = {"file.path", &(const Type){TYPE_STRING}, true},
    [FILE_NAME] = {"file.name", &(const Type){TYPE_STRING}, true},
    [FILE_SIZE] = {"file.size", &(const Type){TYPE_BIGINT}, true},
    [FILE_MODIFICATION_TIME] = {"file.modification-time", &(const Type){TYPE_TIMESTAMP_LTZ, 3},
                                true},
    [FILE_PARTITIONS] = {FILE_PARTITIONS_KEY, &partitions_type, true},
};

const Type file_metadata = {TYPE_ROW, .fields = metadata_fields,
                            .field_count = COUNT_OF(metadata_fields)};

enum { FIRST_LINE_BYTES = 32 }; // A guess that errs towards a small chunk.

static void expect_lines_of(SliceDecoder *decoder, size_t line_bytes) {
    decoder->chunk_bytes = MIN(decoder->slice_records * line_bytes, CHUNK_BYTES);
}

SliceDecoder *slice_decoders_create(const ConnectorRequest *request, const Format *format,
                                    const SourceStart *start) {
    SliceDecoder *decoders = NEW_ARRAY(SliceDecoder, (size_t)start->workers);
    for (int i = 0; i < start->workers; i++) {
        decoders[i].request = request;
        decoders[i].decoder = format->type->create_decoder(format, start->budget);
        decoders[i].chunk.budget = start->budget;
        decoders[i].slice_records = format_slice_records(format);
        expect_lines_of(&decoders[i], FIRST_LINE_BYTES);
    }
    return decoders;
}

void slice_decoders_destroy(SliceDecoder *decoders, int workers) {
    for (int i = 0; decoders && i < workers; i++) {
        decoders[i].decoder->format->type->destroy_decoder(decoders[i].decoder);
        buffer_deinit(&decoders[i].chunk);
    }
    free(decoders);
}

static Value path_value(const char *path, Arena *arena) {
    return (Value){.bytes = bytes_of(text_as_utf8(path, arena))};
}

static void append_partitions(VectorBuilder *map, const char *path, const char *null_name) {
    Properties folders = {0};
    path_partitions_read(path, null_name, &folders, map->arena);
    for (size_t i = 0; i < folders.count; i++) {
        const char *value = folders.items[i].value;
        builder_append_bytes(&map->children[0], bytes_of(folders.items[i].key));
        builder_append_value(&map->children[1],
                             (Value){!value, .bytes = bytes_of(value ? value : "")});
    }
    builder_close_row(map);
}

// As a vector of one row.
static Vector metadata_value(const ConnectorRequest *request, const Field *field,
                             const ListedFile *file, Arena *arena) {
    VectorBuilder out;
    builder_init(&out, field->type, 1, arena);
    switch (type_find_field(&file_metadata, field->name)) {
    case FILE_PATH: builder_append_value(&out, path_value(file->path, arena)); break;
    case FILE_NAME: builder_append_value(&out, path_value(basename(file->path), arena)); break;
    case FILE_SIZE: builder_append_integer(&out, (int64_t)file->size); break;
    case FILE_PARTITIONS:
        append_partitions(&out, file->path, properties_get(request->options, NULL_PARTITION_KEY));
        break;
    default: builder_append_integer(&out, floor_divide(file->modified_us, 1000) * 1000);
    }
    return builder_finish(&out);
}

static void add_metadata(const ConnectorRequest *request, const ListedFile *file, Batch *batch,
                         Arena *arena) {
    size_t physical = request->schema->field_count;
    if (request->output->field_count == physical) return;

    Vector *columns = ARENA_ARRAY(arena, Vector, request->output->field_count);
    for (size_t i = 0; i < physical; i++)
        columns[i] = batch->columns[i];
    const Vector *from_format = batch->columns + physical;
    for (size_t i = physical; i < request->output->field_count; i++) {
        const Field *field = &request->output->fields[i];
        if (type_find_field(&file_metadata, field->name) < 0) {
            columns[i] = *from_format++;
            continue;
        }
        Vector value = metadata_value(request, field, file, arena);
        VectorBuilder builder;
        builder_init(&builder, field->type, batch->row_count, arena);
        for (uint32_t row = 0; row < batch->row_count; row++)
            builder_append_row(&builder, &value, 0);
        columns[i] = builder_finish(&builder);
    }
    batch->schema = request->output;
    batch->columns = columns;
}

static Bytes take_marked_line(const FileLayout *layout, Bytes *rest, uint64_t offset,
                              FileMark *contents) {
    size_t before = rest->length;
    Bytes line = take_line(rest);
    mark_add_line(contents, offset + contents->bytes, line, line.length < before,
                  layout ? layout->preamble_bytes : 0);
    return line;
}

// What lies in the preamble is left out, so that a line of it is a blank record.
static Bytes take_record(const Decoder *decoder, Bytes *rest, uint64_t offset, FileMark *contents) {
    if (!decoder->layout) return take_marked_line(decoder->layout, rest, offset, contents);
    const char *start =
        rest->data + preamble_bytes_in(decoder->layout, offset + contents->bytes, *rest);
    Bytes line = take_marked_line(decoder->layout, rest, offset, contents);
    if (start > line.data + line.length) return (Bytes){line.data + line.length, 0};

    Bytes text = {start, (size_t)(rest->data + rest->length - start)};
    size_t length = MIN(decoder->format->type->measure_record(decoder->layout, text), text.length);
    while (rest->length > 0 && rest->data <= start + length)
        line = take_marked_line(decoder->layout, rest, offset, contents);
    return (Bytes){start, (size_t)(line.data + line.length - start)};
}

bool slice_decode(SliceDecoder *decoder, const ListedFile *file, const FileLayout *layout,
                  uint64_t offset, SliceOutput *output, FileMark *contents, Error *err) {
    decoder->sequence = output->sequence;
    decoder->inode = file->inode;
    decoder->decoder->layout = layout;
    for (Bytes rest = buffer_bytes(&decoder->chunk); rest.length > 0;) {
        uint32_t count = 0;
        decoder->decoder->starts_file = offset + contents->bytes == 0;
        for (; count < COUNT_OF(decoder->records) && rest.length > 0; count++) {
            decoder->lines[count] = (uint32_t)contents->lines;
            decoder->records[count] = take_record(decoder->decoder, &rest, offset, contents);
        }

        Decoded decoded = {0};
        decoder->decoder->format->type->decode(decoder->decoder, decoder->records, count,
                                               output->arena, &decoded);
        slice_reject_all(output, &decoded);
        if (decoded.batch.row_count == 0) continue;
        add_metadata(decoder->request, file, &decoded.batch, output->arena);
        if (!output->emit(output, &decoded.batch, err)) return false;
    }
    if (contents->lines > 0) expect_lines_of(decoder, decoder->chunk.length / contents->lines);
    return true;
}

Origin slice_origin(const SliceDecoder *decoder, uint32_t record) {
    return (Origin){decoder->records[record], {decoder->sequence, decoder->lines[record]}};
}

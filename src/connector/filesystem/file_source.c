// file_source.c: the filesystem connector: lines from files and folders, read once or watched.
#include "connector/filesystem/file_queue.h"
#include "connector/filesystem/file_sample.h"
#include "connector/filesystem/pipe_source.h"
#include "connector/filesystem/sink/file_sink.h"
#include "connector/filesystem/slice_decoder.h"

typedef struct FileSource {
    Source source;
    ConnectorRequest request;
    InputPaths input;
    const Format *format;
    SliceDecoder *decoders;
    int workers;
    FileQueue *queue;
} FileSource;

static bool files_open(Source *source, const SourceStart *start, Error *err) {
    FileSource *files = (FileSource *)source;
    files->workers = start->workers;
    files->decoders = slice_decoders_create(&files->request, files->format, start);
    files->input.in_order = source->in_order;
    files->queue = file_queue_create(&files->input, start, err);
    return files->queue;
}

static bool files_read(Source *source, SliceOutput *output, ReadResult *result, Error *err) {
    FileSource *files = (FileSource *)source;
    SliceDecoder *decoder = &files->decoders[output->worker];
    FileSlice slice;
    *result = file_queue_claim(files->queue, decoder->chunk_bytes, &decoder->chunk, &slice);
    if (!slice.file) return true;

    if (!line_reader_load(slice.reader, &slice.chunk, &decoder->chunk, err))
        return error_context(err, "reading %s", slice.file->name);
    output->sequence = slice.sequence;
    output->covered = slice.covered;
    FileMark contents = {0};
    if (!slice_decode(decoder, slice.file, slice.layout, slice.chunk.start, output, &contents, err))
        return false;
    file_queue_report(files->queue, slice.sequence, &contents);
    return true;
}

static Origin files_origin(Source *source, int worker, uint32_t record) {
    return slice_origin(&((FileSource *)source)->decoders[worker], record);
}

static uint64_t files_split_of(Source *source, int worker, uint32_t record) {
    return ((FileSource *)source)->decoders[worker].inode;
}

static void files_list_splits(Source *source, SplitList *splits, Arena *arena) {
    file_queue_list_splits(((FileSource *)source)->queue, splits, arena);
}

static void files_favour_behind(Source *source, const SplitList *splits) {
    file_queue_favour_behind(((FileSource *)source)->queue, splits);
}

static bool files_finish_step(Source *source, Error *err) {
    return file_queue_finish_step(((FileSource *)source)->queue, err);
}

static const char *files_place(Source *source, const Origin *origin, Arena *arena) {
    return file_queue_place(((FileSource *)source)->queue, origin->place[0], origin->place[1],
                            arena);
}

static json_t *files_position(Source *source, size_t cursor) {
    return file_queue_position(((FileSource *)source)->queue, cursor);
}

static SourceProgress files_progress(const Source *source) {
    return file_queue_progress(((const FileSource *)source)->queue);
}

static void files_destroy(Source *source) {
    FileSource *files = (FileSource *)source;
    file_queue_destroy(files->queue);
    slice_decoders_destroy(files->decoders, files->workers);
    free(files);
}

extern const Connector filesystem_connector;

static Source *files_create(const ConnectorRequest *request, Error *err) {
    static const SourceType type = {
        .open = files_open,
        .read = files_read,
        .origin = files_origin,
        .split_of = files_split_of,
        .list_splits = files_list_splits,
        .favour_behind = files_favour_behind,
        .finish_step = files_finish_step,
        .place = files_place,
        .position = files_position,
        .progress = files_progress,
        .destroy = files_destroy,
    };
    OptionReader options = options_start(request->options, request->arena);
    InputPaths input;
    if (!input_paths_read(&options, &input, err)) return NULL;
    if (request->files) input.paths.count = 0;
    for (size_t i = 0; request->files && i < request->file_count; i++)
        ARENA_PUSH(request->arena, &input.paths, request->files[i].name);
    FormatRequest values = connector_value_request(&filesystem_connector, request, request->schema);
    values.in_path = request->in_path;
    const Format *format = input.format = format_configure(&options, "format", &values, err);
    if (!format || !options_finish(&options, "the filesystem connector", err)) return NULL;
    if (input.is_pipe) return pipe_source_create(request, input.paths.items[0], format);
    input.reads_partitions =
        type_find_field(request->output, FILE_PARTITIONS_KEY) >= (int)request->schema->field_count;

    FileSource *files = NEW(FileSource);
    *files =
        (FileSource){{&type, .endless = input.monitor_interval_ms > 0}, *request, input, format};
    return &files->source;
}

const Connector filesystem_connector = {
    .name = "filesystem",
    .metadata = &file_metadata,
    .create_source = files_create,
    .create_sink = file_sink_create,
    .sample = files_sample,
    .value_prefix = "",
    .overwrites = true,
};

#include "connector/scan/parquet_source.h"

#include "base/number.h"
#include "base/text.h"
#include "connector/filesystem/path_partitions.h"
#include "connector/scan/file_feed.h"
#include "expr/cast.h"
#include "format/time_parse.h"

#include <strings.h>

// Not UTF-8, and so the name of no column. A field of this name always takes its constant.
#define NO_COLUMN "\xFF"

enum { FILE_PATH, FILE_NAME, FILE_SIZE, FILE_MODIFICATION_TIME };

static const Field metadata_fields[] = {
    [FILE_PATH] = {"file.path", &(const Type){TYPE_STRING}, true},
    [FILE_NAME] = {"file.name", &(const Type){TYPE_STRING}, true},
    [FILE_SIZE] = {"file.size", &(const Type){TYPE_BIGINT}, true},
    [FILE_MODIFICATION_TIME] = {"file.modification-time", &(const Type){TYPE_TIMESTAMP_LTZ, 3},
                                true},
};

const Type parquet_metadata = {TYPE_ROW, .fields = metadata_fields,
                               .field_count = COUNT_OF(metadata_fields)};

typedef struct ParquetFeed {
    FileFeed feed;
    ParquetTable table;
    ConnectorRequest request;
    InputPaths input;
    Budget *budget;
    FileListing files;
    size_t next, files_skipped;
    uint64_t bytes, bytes_skipped;
    ParquetCounters counters;
    Arena arena;
} ParquetFeed;

// What one file is asked for. The id of each column is its place, counted from 1.
typedef struct FileRequest {
    const ListedFile *file;
    Field *columns;
    FieldConstants constants;
} FileRequest;

bool is_parquet_table(const Properties *options) {
    const char *connector = properties_get(options, "connector");
    const char *format = properties_get(options, "format");
    return connector && format && strcmp(connector, "filesystem") == 0 &&
           strcasecmp(format, "parquet") == 0;
}

static bool parquet_start(FileFeed *feed, const SourceStart *start, Error *err) {
    ParquetFeed *self = (ParquetFeed *)feed;
    self->budget = self->arena.budget = start->budget;
    if (self->table.files)
        self->files = *self->table.files;
    else if (!files_list(&self->input, &self->arena, &self->files, err))
        return false;
    for (size_t i = 0; i < self->files.count; i++)
        self->bytes += self->files.items[i].size;
    return true;
}

static bool parse_folder_value(const Type *type, const char *text, Value *value) {
    Bytes bytes = bytes_of(text);
    ParsedTime time = {0};
    int32_t days = 0;
    float narrow = 0;
    bool ok;
    switch (type->kind) {
    case TYPE_STRING:
    case TYPE_BINARY: value->bytes = bytes; return !type->fixed || type->kind == TYPE_STRING;
    case TYPE_BOOLEAN:
        value->integer = strcasecmp(text, "true") == 0;
        return value->integer || strcasecmp(text, "false") == 0;
    case TYPE_DECIMAL:
        return decimal_parse(bytes, type->precision, type->scale, &value->decimal, &ok) && ok;
    case TYPE_FLOAT:
        ok = float_parse(bytes, &narrow);
        value->real = narrow;
        return ok;
    case TYPE_DOUBLE: return double_parse(bytes, &value->real);
    case TYPE_DATE:
        ok = record_date_parse(bytes, STANDARD_ANY, &days);
        value->integer = days;
        return ok;
    case TYPE_TIMESTAMP:
        ok = record_timestamp_parse(bytes, STANDARD_ANY, &time);
        value->integer = time.micros;
        return ok && !time.has_nanos && time.zone_length == 0;
    default:
        return type_is_integer(type) && int64_parse(bytes, &value->integer) &&
               integer_fits(value->integer, type->kind);
    }
}

static Value metadata_value(const Field *field, const ListedFile *file, Arena *arena) {
    const char *slash = strrchr(file->path, '/');
    switch (type_find_field(&parquet_metadata, field->name)) {
    case FILE_PATH: return (Value){.bytes = bytes_of(text_as_utf8(file->path, arena))};
    case FILE_NAME:
        return (Value){.bytes = bytes_of(text_as_utf8(slash ? slash + 1 : file->path, arena))};
    case FILE_SIZE: return (Value){.integer = (int64_t)file->size};
    default: return (Value){.integer = floor_divide(file->modified_us, 1000) * 1000};
    }
}

static bool is_folder_column(const ParquetTable *table, const char *name) {
    for (size_t i = 0; i < table->folder_columns.count; i++)
        if (strcmp(table->folder_columns.items[i], name) == 0) return true;
    return false;
}

static bool plan_file(const ParquetFeed *self, FileRequest *request, Arena *arena, Error *err) {
    const Type *output = self->request.output;
    Properties folders = {0};
    if (self->table.folder_columns.count > 0)
        path_partitions_read(request->file->name, self->input.null_name, &folders, arena);
    request->columns = ARENA_ARRAY(arena, Field, output->field_count);
    for (size_t i = 0; i < output->field_count; i++) {
        Field *column = &request->columns[i];
        *column = output->fields[i];
        column->id = (int32_t)i + 1;
        const Property *folder = properties_find(&folders, column->name);
        Value value = {0};
        if (i >= self->request.schema->field_count) {
            value = metadata_value(column, request->file, arena);
        } else if (folder && is_folder_column(&self->table, column->name)) {
            value.is_null = !folder->value;
            if (folder->value ? !parse_folder_value(column->type, folder->value, &value)
                              : column->required)
                return error_set(err, ERR_INPUT, "the folder of \"%s\" gives \"%s\" no valid %s",
                                 request->file->name, column->name, type_sql(column->type, arena));
        } else {
            continue;
        }
        column->name = NO_COLUMN;
        ARENA_PUSH(arena, &request->constants, (FieldConstant){column->id, value});
    }
    return true;
}

static bool constants_may_match(const Predicate *test, void *context) {
    const FileRequest *request = context;
    for (size_t i = 0; i < request->constants.count; i++) {
        if (request->constants.items[i].id != (int32_t)test->path[0] + 1) continue;
        ValueRange range = range_of_value(test->field->type, request->constants.items[i].value);
        return range_may_match(&range, test);
    }
    return true;
}

static bool parquet_next(FileFeed *feed, Arena *arena, FeedFile *file, Error *err) {
    ParquetFeed *self = (ParquetFeed *)feed;
    for (; self->next < self->files.count; arena_reset(arena)) {
        FileRequest *request = ARENA_NEW(arena, FileRequest);
        const ListedFile *listed = request->file = &self->files.items[self->next++];
        if (!plan_file(self, request, arena, err)) return false;
        if (predicate_may_match(self->request.predicate, constants_may_match, request)) {
            *file =
                (FeedFile){listed->name, storage_is_remote(listed->path),
                           (UINT64_C(1) << 52) / (self->files.count + 1), listed->size, request};
            return true;
        }
        self->files_skipped++;
        self->bytes_skipped += listed->size;
    }
    return true;
}

static DataReader *parquet_open(FileFeed *feed, const FeedFile *file, Arena *arena, Error *err) {
    ParquetFeed *self = (ParquetFeed *)feed;
    const FileRequest *request = file->item;
    InputFile *input = input_open(request->file->path, err);
    ParquetReader *reader =
        input ? parquet_reader_open(input, self->budget, &self->counters, err) : NULL;
    if (!reader) return NULL;
    if (self->table.inferred &&
        !parquet_check_inferred(self->table.inferred, self->request.schema,
                                parquet_reader_schema(reader), file->name, err)) {
        parquet_reader_close(reader);
        return NULL;
    }
    ParquetRequest wanted = {
        .schema = type_row(arena, request->columns, self->request.output->field_count),
        .match = MATCH_BY_NAME,
        .constants = request->constants.items,
        .constant_count = request->constants.count,
        .predicate = self->request.predicate,
        .positions = true,
    };
    return data_reader_adopt(reader, &wanted, self->request.output, err);
}

static SourceProgress parquet_progress(const FileFeed *feed) {
    const ParquetFeed *self = (const ParquetFeed *)feed;
    return (SourceProgress){self->bytes_skipped, self->bytes, self->counters.bytes_read};
}

static void parquet_explain(const FileFeed *feed, uint64_t files_opened, Buffer *out) {
    const ParquetFeed *self = (const ParquetFeed *)feed;
    buffer_printf(out, "files: %s read of %s; skipped %s by partition\n",
                  count_text(files_opened).text, count_text(self->files.count).text,
                  count_text(self->files_skipped).text);
    explain_parquet(&self->counters, out);
    explain_bytes(self->counters.bytes_read, self->bytes, out);
}

static void parquet_destroy(FileFeed *feed) {
    arena_deinit(&((ParquetFeed *)feed)->arena);
    free(feed);
}

static bool read_options(const ConnectorRequest *request, InputPaths *input, Error *err) {
    static const Option table[] = {
        {"format", OPTION_TEXT},
        {"parquet.*", OPTION_IGNORED},
        {0},
    };
    OptionReader options = options_start(request->options, request->arena);
    const char *format;
    if (!input_paths_read(&options, input, err) ||
        !options_read(&options, "", table, (void *)&format, err) ||
        !options_finish(&options, "Parquet files", err))
        return false;
    if (input->is_pipe) {
        error_set(err, ERR_UNSUPPORTED, "Parquet cannot be read from a pipe");
        return options_blame(&options, "path", err);
    }
    if (input->monitor_interval_ms == 0) return true;
    error_set(err, ERR_UNSUPPORTED, "a folder of Parquet files cannot be watched");
    return options_blame(&options, "source.monitor-interval", err);
}

Source *parquet_source_create(const ParquetTable *table, const ConnectorRequest *request,
                              Error *err) {
    static const FileFeedType type = {parquet_start,    parquet_next,    parquet_open,
                                      parquet_progress, parquet_explain, parquet_destroy};
    InputPaths input = {0};
    if (!table->files && !read_options(request, &input, err)) return NULL;
    ParquetFeed *self = NEW(ParquetFeed);
    self->feed.type = &type;
    self->table = *table;
    self->request = *request;
    self->input = input;
    return feed_source_create(&self->feed);
}

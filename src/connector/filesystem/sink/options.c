#include "connector/filesystem/sink/options.h"

#include "base/time_zone.h"
#include "connector/filesystem/line_reader.h"
#include "connector/filesystem/path_partitions.h"
#include "storage/storage.h"

#include <strings.h>

#define POLICY_KEY "sink.partition-commit.policy.kind"
#define SUCCESS_KEY "sink.partition-commit.success-file.name"
#define ZONE_KEY "sink.partition-commit.watermark-time-zone"

typedef struct RawOptions {
    FileSinkOptions options;
    const char *path, *format, *policy, *success_name, *zone;
    int codec;
} RawOptions;

#define AT(member) offsetof(RawOptions, member)

static const char *const triggers[] = {"process-time", "partition-time", NULL};
static const char *const codec_names[] = {"snappy", "zstd", "gzip", "uncompressed", NULL};

static const Option sink_options[] = {
    {"path", OPTION_TEXT, AT(path), .required = true},
    {"format", OPTION_TEXT, AT(format), .required = true},
    {NULL_PARTITION_KEY, OPTION_TEXT, AT(options.null_name), NULL_PARTITION_NAME},
    // One request can copy no larger object into place.
    {"sink.rolling-policy.file-size", OPTION_SIZE, AT(options.file_bytes), "128MiB", "1", "4GiB"},
    {"sink.rolling-policy.rollover-interval", OPTION_DURATION, AT(options.rollover_ms), "30 min"},
    {"sink.rolling-policy.inactivity-interval", OPTION_DURATION, AT(options.inactivity_ms),
     "30 min"},
    {POLICY_KEY, OPTION_TEXT, AT(policy)},
    {SUCCESS_KEY, OPTION_TEXT, AT(success_name), "_SUCCESS"},
    {"sink.partition-commit.trigger", OPTION_CHOICE, AT(options.trigger), .choices = triggers},
    {"sink.partition-commit.delay", OPTION_DURATION, AT(options.delay_ms), .max = "3650 d"},
    {ZONE_KEY, OPTION_TEXT, AT(zone), "UTC"},
    {"partition.time-extractor.timestamp-pattern", OPTION_TEXT, AT(options.time_pattern)},
    {"partition.time-extractor.timestamp-formatter", OPTION_IGNORED},
    {"sink.rolling-policy.check-interval", OPTION_IGNORED},
    {"sink.parallelism", OPTION_IGNORED},
    {"sink.shuffle-by-partition.enable", OPTION_IGNORED},
    {"auto-compaction", OPTION_IGNORED},
    {"compaction.*", OPTION_IGNORED},
    {0},
};

static bool read_parquet(OptionReader *reader, RawOptions *raw, Error *err) {
    static const Codec codecs[] = {CODEC_SNAPPY, CODEC_ZSTD, CODEC_GZIP, CODEC_NONE};
    static const int levels[] = {0, 1, 6, 0};
    static const Option table[] = {
        {"parquet.compression", OPTION_CHOICE, AT(codec), .choices = codec_names},
        {"parquet.*", OPTION_IGNORED},
        {0},
    };
    FileSinkOptions *options = &raw->options;
    if (!options_read(reader, "", table, raw, err) ||
        !parquet_schema_init(&options->parquet_schema, options->stored, reader->arena, err))
        return false;
    options->extension = "parquet";
    options->parquet = (ParquetSettings){
        codecs[raw->codec],
        levels[raw->codec],
        .page_bytes = 128 * KIB,
        .page_rows = 20000,
        .dictionary_bytes = MIB,
        .bloom_false_shares =
            ARENA_ARRAY(reader->arena, double, options->parquet_schema.leaf_count),
    };
    return true;
}

static bool read_format(OptionReader *reader, RawOptions *raw, Error *err) {
    FileSinkOptions *options = &raw->options;
    if (strcasecmp(raw->format, "parquet") == 0) return read_parquet(reader, raw, err);
    const FormatType *type = format_find(raw->format);
    if (type && !type->encode) {
        error_set(err, ERR_UNSUPPORTED, "the format '%s' can only be read", type->name);
        error_hint(err, "Files are written as 'json', 'csv' or 'parquet'.");
        return options_blame(reader, "format", err);
    }
    options->format = format_configure(reader, "format", &(FormatRequest){options->stored}, err);
    if (options->format) options->extension = options->format->type->name;
    return options->format;
}

static bool choose_columns(const ConnectorRequest *request, FileSinkOptions *options, Error *err) {
    const Type *schema = request->schema;
    LIST(Field) stored = {0};
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        if (!request->in_path || !request->in_path[i]) {
            ARENA_PUSH(request->arena, &stored, *field);
        } else if (type_is_nested(field->type) || field->type->kind == TYPE_BINARY ||
                   field->type->kind == TYPE_TIMESTAMP_LTZ) {
            return error_set(err, ERR_UNSUPPORTED, "a folder cannot be named by \"%s\", a %s",
                             field->name, type_sql(field->type, request->arena));
        }
    }
    options->stored = type_row(request->arena, stored.items, stored.count);
    return stored.count > 0 ||
           error_set(err, ERR_SQL, "every column is a partition column, so files would be empty");
}

static bool read_commit_policy(OptionReader *reader, RawOptions *raw, Error *err) {
    raw->options.zone = time_zone_find(bytes_of(raw->zone), err);
    if (!raw->options.zone) return options_blame(reader, ZONE_KEY, err);
    if (!raw->policy || raw->options.partition_count == 0) return true;
    if (strcasecmp(raw->policy, "success-file") != 0) {
        error_set(err, ERR_UNSUPPORTED, "'" POLICY_KEY "' can only be 'success-file'");
        return options_blame(reader, POLICY_KEY, err);
    }
    raw->options.success_name = raw->success_name;
    if (raw->success_name[0] && !strchr(raw->success_name, '/')) return true;
    error_set(err, ERR_SQL, "'" SUCCESS_KEY "' must be the name of a file");
    return options_blame(reader, SUCCESS_KEY, err);
}

bool file_sink_options_read(const ConnectorRequest *request, FileSinkOptions *options, Error *err) {
    OptionReader reader = options_start(request->options, request->arena);
    RawOptions raw = {{.schema = request->schema,
                       .partitions = request->partitions,
                       .partition_count = request->partition_count,
                       .overwrite = request->overwrite}};
    Properties for_reading = {0};
    if (!options_read(&reader, "", sink_options, &raw, err) ||
        !options_read_prefixed(&reader, "source.", &for_reading, err) ||
        !choose_columns(request, &raw.options, err) || !read_format(&reader, &raw, err) ||
        !read_commit_policy(&reader, &raw, err) ||
        !options_finish(&reader, "writing to the filesystem connector", err))
        return false;

    const char *null_name = raw.options.null_name;
    if (!null_name[0] || strchr(null_name, '/')) {
        error_set(err, ERR_SQL, "'" NULL_PARTITION_KEY "' must be the name of a folder");
        return options_blame(&reader, NULL_PARTITION_KEY, err);
    }
    if (strcmp(raw.path, STANDARD_INPUT_PATH) == 0) {
        error_set(err, ERR_UNSUPPORTED, "the filesystem connector writes to a folder");
        error_hint(err, "For standard output, use SELECT or the print connector.");
        return options_blame(&reader, "path", err);
    }
    raw.options.root = storage_url(raw.path, request->arena, err);
    *options = raw.options;
    return options->root || options_blame(&reader, "path", err);
}

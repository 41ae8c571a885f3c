#include "session/ingest_source.h"

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "connector/filesystem/listing.h"
#include "connector/filesystem/path_partitions.h"
#include "format/changelog/change_infer.h"
#include "format/csv/csv.h"
#include "format/json_infer.h"

#define KAFKA_SCHEME "kafka://"

bool ingest_is_source_option(const char *key) {
    static const char *const prefixes[] = {"properties.", "scan.",          "source.",
                                           "json.",       "debezium-json.", "canal-json."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(key, prefixes[i])) return true;
    return false;
}

static void put(IngestSource *source, const char *key, const char *value, Arena *arena) {
    properties_put(&source->options, (Property){key, value}, arena);
}

static bool describe_topic(IngestSource *source, const IngestRequest *request, Arena *arena,
                           Error *err) {
    if (request->inputs.count > 1)
        return error_set(err, ERR_USAGE, "a Kafka topic must be the only input");
    if (request->watch) {
        error_set(err, ERR_USAGE, "--watch is for files and folders");
        return error_hint(err, "A topic is followed anyway, unless --bounded is given.");
    }
    const char *brokers = request->inputs.items[0] + strlen(KAFKA_SCHEME);
    size_t length = strcspn(brokers, "/");
    if (length == 0 || !brokers[length] || !brokers[length + 1] ||
        strpbrk(brokers + length + 1, "/;?") || strchr(brokers, '@')) {
        error_set(err, ERR_USAGE, "a topic is written " KAFKA_SCHEME "host:port[,host:port]/topic");
        return error_hint(err,
                          "Give credentials and other client settings as -D properties.KEY=VALUE.");
    }

    source->topic = brokers + length + 1;
    source->label = arena_printf(arena, "the topic \"%s\"", source->topic);
    put(source, "topic", source->topic, arena);
    put(source, "properties.bootstrap.servers", arena_text(arena, (Bytes){brokers, length}), arena);
    put(source, "scan.startup.mode", "earliest-offset", arena);
    if (request->bounded) put(source, "scan.bounded.mode", "latest-offset", arena);
    return true;
}

static bool describe_files(IngestSource *source, const IngestRequest *request, Arena *arena,
                           Error *err) {
    if (request->bounded) {
        error_set(err, ERR_USAGE, "--bounded is for Kafka topics");
        return error_hint(err, "Files are read to their end anyway, unless --watch is given.");
    }
    if (request->inputs.count > INGEST_INPUTS_MAX) {
        error_set(err, ERR_USAGE, "at most %d inputs can be named", INGEST_INPUTS_MAX);
        return error_hint(err, "Name their folder, which may hold any number of files. To pick "
                               "among them, add -D source.path.regex-pattern=PATTERN.");
    }
    for (size_t i = 0; i < request->inputs.count; i++) {
        const char *path = request->inputs.items[i];
        // In an option, this would be replaced by something else.
        if (strstr(path, "${env:") || strstr(path, "${file:"))
            return error_set(err, ERR_USAGE, "a path cannot hold \"${env:\" or \"${file:\"");
        put(source, i == 0 ? "path" : arena_printf(arena, "path.%zu", i + 1), path, arena);
    }
    if (request->watch) put(source, "source.monitor-interval", "1 s", arena);

    const char *first = request->inputs.items[0];
    source->label = request->inputs.count > 1 ? "the input"
                    : strcmp(first, "-") == 0 ? "standard input"
                                              : arena_printf(arena, "\"%s\"", first);
    return true;
}

bool ingest_source_init(IngestSource *source, const IngestRequest *request, Arena *arena,
                        Error *err) {
    bool kafka = false;
    for (size_t i = 0; i < request->inputs.count; i++)
        kafka |= text_starts_with(request->inputs.items[i], KAFKA_SCHEME);
    *source = (IngestSource){connector_find(kafka ? "kafka" : "filesystem", err)};
    if (!source->connector ||
        !(kafka ? describe_topic : describe_files)(source, request, arena, err))
        return false;

    source->format = format_find(request->format ? request->format : "json");
    if (source->format == &csv_format_type) {
        error_set(err, ERR_USAGE, "ingest cannot read the format 'csv'");
        return error_hint(err, "Declare the columns in a table with 'format' = 'csv', and INSERT "
                               "from that with calve run.");
    }
    if (!source->format) {
        error_set(err, ERR_USAGE, "ingest cannot read the format '%s'", request->format);
        return error_hint(err, "It reads json, debezium-json and canal-json.");
    }
    static const Property inferred[] = JSON_INFERRED_OPTIONS;
    put(source, "format", source->format->name, arena);
    for (size_t i = 0; i < COUNT_OF(inferred); i++)
        put(source, arena_printf(arena, "%s%s", source->format->name, strchr(inferred[i].key, '.')),
            inferred[i].value, arena);
    properties_put_all(&source->options, &request->source_options, arena);
    return true;
}

bool ingest_source_list_folder_keys(const IngestSource *source, Arena *arena, NameList *keys,
                                    Error *err) {
    if (source->topic) return true;
    OptionReader options = options_start(&source->options, arena);
    InputPaths input;
    if (!input_paths_read(&options, &input, err)) return false;

    Arena scratch = {0};
    FileListing files = {0};
    Properties folders = {0};
    bool ok = input.is_pipe || files_list(&input, &scratch, &files, err);
    for (size_t i = 0; i < files.count && folders.count <= OPTIONS_MAX; i++)
        path_partitions_read(files.items[i].name, NULL, &folders, &scratch);
    if (folders.count > OPTIONS_MAX)
        ok = error_set(err, ERR_INPUT, "the input's folders name more than %d keys", OPTIONS_MAX);
    for (size_t i = 0; ok && i < folders.count; i++)
        ARENA_PUSH(arena, keys, arena_strdup(arena, folders.items[i].key));
    arena_deinit(&scratch);
    return ok;
}

static bool infer_rows(const RecordList *records, Arena *arena, const Type **schema, Error *err) {
    JsonInference *inference = json_inference_create();
    json_inference_add(inference, records->items, records->count);
    bool is_empty = json_inference_record_count(inference) == 0;
    if (!is_empty) *schema = json_inference_schema(inference, arena, err);
    json_inference_destroy(inference);
    return is_empty || *schema;
}

static bool infer_changes(const IngestSource *source, const RecordList *records, Arena *arena,
                          const Type **schema, Error *err) {
    const char *format = source->format->name;
    ChangeSample sample = {
        source->format, records->items, records->count,
        properties_get(&source->options, arena_printf(arena, "%s.database.include", format)),
        properties_get(&source->options, arena_printf(arena, "%s.table.include", format))};
    bool is_declared;
    if (!change_sample_infer(&sample, arena, schema, &is_declared, err)) return false;
    if (*schema && !is_declared)
        log_note("the changes carry no schema, so the columns' types come from their values; %s",
                 strcmp(format, "canal-json") == 0
                     ? "Canal sends numbers as text, and they stay text unless the table is "
                       "created first"
                     : "a date or a time that is sent as a count stays a BIGINT, and a decimal "
                       "that is sent as base64 stays a STRING, because their unit and scale are "
                       "not known. To get those types, set value.converter.schemas.enable=true "
                       "in the connector");
    return true;
}

bool ingest_source_infer(const IngestSource *source, size_t bytes_max, const atomic_bool *stop,
                         Arena *arena, const Type **schema, Error *err) {
    Arena sample = {0};
    RecordList records = {0};
    *schema = NULL;

    log_status("Reading a sample of the input...");
    bool ok = source->connector->sample(&source->options, bytes_max, stop, &sample, &records, err);
    if (ok && !(source->format->is_changelog ? infer_changes(source, &records, arena, schema, err)
                                             : infer_rows(&records, arena, schema, err)))
        ok = error_context(err, "looking at the first records of %s", source->label);
    log_status("");

    arena_deinit(&sample);
    return ok;
}

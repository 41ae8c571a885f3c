// source.c: the Kafka source. Workers claim slices from the fetcher and decode them side by side,
// while the monitor looks after the cluster.
#include "base/calendar.h"
#include "connector/kafka/alignment.h"
#include "connector/kafka/message_decoder.h"
#include "connector/kafka/monitor.h"
#include "connector/kafka/position.h"
#include "connector/kafka/sample.h"

#include <inttypes.h>

typedef struct Worker {
    MessageSlice slice;
    MessageDecoder decoder;
    uint64_t bytes_read;
} Worker;

typedef struct KafkaSource {
    Source source;
    KafkaOptions options;
    MessageLayout layout;
    Assignment assignment;
    Client *client;
    Fetcher *fetcher;
    Monitor *monitor;
    Alignment alignment;
    Worker *workers;
    int worker_count;
} KafkaSource;

static bool kafka_open(Source *source, const SourceStart *start, Error *err) {
    KafkaSource *kafka = (KafkaSource *)source;
    kafka->workers = NEW_ARRAY(Worker, start->workers);
    kafka->worker_count = start->workers;
    uint32_t slice_records = format_slice_records(kafka->layout.value);
    for (int i = 0; i < start->workers; i++) {
        kafka->workers[i].slice.count_max = MIN(slice_records, BATCH_ROWS);
        message_decoder_init(&kafka->workers[i].decoder, &kafka->layout, start->budget);
    }

    kafka->client = cluster_client_create(&kafka->options.client, err);
    if (!kafka->client) return false;
    Cluster cluster = {kafka->client, {kafka->options.client.patience_ms, start->stop}};
    kafka->fetcher = fetcher_create(&kafka->assignment, cluster, start->budget, err);
    if (!kafka->fetcher) return false;
    kafka->alignment =
        (Alignment){&kafka->assignment, kafka->fetcher, start->drift_ms * MICROS_PER_MILLI};

    Cluster reader = {fetcher_client(kafka->fetcher), cluster.patience};
    if (!assignment_open(&kafka->assignment, start, cluster, reader, err) ||
        !fetcher_start(kafka->fetcher, err))
        return false;
    kafka->monitor = monitor_create(&kafka->assignment, kafka->fetcher, kafka->client, err);
    return kafka->monitor;
}

static bool kafka_read(Source *source, SliceOutput *output, ReadResult *result, Error *err) {
    KafkaSource *kafka = (KafkaSource *)source;
    Worker *worker = &kafka->workers[output->worker];
    MessageSlice *slice = &worker->slice;
    if (!fetcher_claim(kafka->fetcher, slice, result, err)) return false;
    if (*result != READ_SLICE) return true;

    output->sequence = slice->sequence;
    output->covered = slice->covered;
    worker->bytes_read += slice->bytes;
    bool ok = message_decoder_run(&worker->decoder, slice, output, err);
    message_slice_release(slice);
    return ok;
}

// The place is the topic's number in the assignment, the partition and the offset.
static Origin kafka_origin(Source *source, int worker, uint32_t record) {
    KafkaSource *kafka = (KafkaSource *)source;
    const rd_kafka_message_t *message = kafka->workers[worker].slice.messages[record];
    pthread_mutex_lock(&kafka->assignment.lock);
    size_t topic = assignment_index_of(&kafka->assignment, message);
    pthread_mutex_unlock(&kafka->assignment.lock);
    Bytes raw = message->payload ? (Bytes){message->payload, message->len} : bytes_of("");
    return (Origin){raw, {topic, (uint64_t)message->partition, (uint64_t)message->offset}};
}

static const char *kafka_place(Source *source, const Origin *origin, Arena *arena) {
    Assignment *assignment = &((KafkaSource *)source)->assignment;
    pthread_mutex_lock(&assignment->lock);
    const char *topic = assignment->topics.items[origin->place[0]]->name;
    pthread_mutex_unlock(&assignment->lock);
    return arena_printf(arena, "topic %s partition %" PRIu64 " offset %" PRIu64, topic,
                        origin->place[1], origin->place[2]);
}

static uint64_t kafka_split_of(Source *source, int worker, uint32_t record) {
    const rd_kafka_message_t *message =
        ((KafkaSource *)source)->workers[worker].slice.messages[record];
    return partition_split_id(rd_kafka_topic_name(message->rkt), message->partition);
}

static void kafka_list_splits(Source *source, SplitList *splits, Arena *arena) {
    KafkaSource *kafka = (KafkaSource *)source;
    Assignment *assignment = &kafka->assignment;
    pthread_mutex_lock(&assignment->lock);
    for (size_t i = 0; i < assignment->topics.count; i++) {
        const Topic *topic = assignment->topics.items[i];
        for (size_t id = 0; id < topic->partitions.count; id++) {
            const Partition *partition = &topic->partitions.items[id];
            if (partition->next >= partition->end) continue;
            bool has_input =
                !source->endless || fetcher_is_behind(kafka->fetcher, topic, partition);
            ARENA_PUSH(arena, splits,
                       (Split){partition_split_id(topic->name, partition->id), has_input});
        }
    }
    pthread_mutex_unlock(&assignment->lock);
}

static uint64_t count_bytes_read(const KafkaSource *kafka) {
    uint64_t bytes = 0;
    for (int i = 0; i < kafka->worker_count; i++)
        bytes += kafka->workers[i].bytes_read;
    return bytes;
}

static void kafka_favour_behind(Source *source, const SplitList *splits) {
    KafkaSource *kafka = (KafkaSource *)source;
    alignment_review(&kafka->alignment, splits, count_bytes_read(kafka));
}

static bool kafka_finish_step(Source *source, Error *err) {
    return monitor_check(((KafkaSource *)source)->monitor, err);
}

static bool kafka_confirm(Source *source, Error *err) {
    return monitor_confirm(((KafkaSource *)source)->monitor, err);
}

static json_t *kafka_position(Source *source, size_t cursor) {
    return position_create(&((KafkaSource *)source)->assignment, cursor);
}

static void kafka_committed(Source *source, const json_t *position) {
    KafkaSource *kafka = (KafkaSource *)source;
    if (kafka->options.client.group && kafka->options.client.commit_to_group)
        monitor_commit(kafka->monitor, position);
}

// In offsets.
static SourceProgress kafka_progress(const Source *source) {
    KafkaSource *kafka = (KafkaSource *)source;
    SourceProgress progress = {.bytes = count_bytes_read(kafka)};

    pthread_mutex_lock(&kafka->assignment.lock);
    for (size_t i = 0; i < kafka->assignment.topics.count; i++) {
        const Topic *topic = kafka->assignment.topics.items[i];
        for (size_t id = 0; id < topic->partitions.count; id++) {
            const Partition *partition = &topic->partitions.items[id];
            progress.done += (uint64_t)(partition->next - partition->first);
            if (!source->endless && partition->end > partition->first)
                progress.total += (uint64_t)(partition->end - partition->first);
        }
    }
    pthread_mutex_unlock(&kafka->assignment.lock);
    return progress;
}

static void kafka_destroy(Source *source) {
    KafkaSource *kafka = (KafkaSource *)source;
    monitor_destroy(kafka->monitor);
    fetcher_destroy(kafka->fetcher);
    client_destroy(kafka->client);
    for (int i = 0; i < kafka->worker_count; i++)
        message_decoder_deinit(&kafka->workers[i].decoder);
    free(kafka->workers);
    assignment_deinit(&kafka->assignment);
    free(kafka);
}

static Source *create(const Connector *connector, const ConnectorRequest *request,
                      const Properties *properties, Error *err) {
    static const SourceType type = {
        .open = kafka_open,
        .read = kafka_read,
        .origin = kafka_origin,
        .split_of = kafka_split_of,
        .list_splits = kafka_list_splits,
        .favour_behind = kafka_favour_behind,
        .finish_step = kafka_finish_step,
        .place = kafka_place,
        .confirm = kafka_confirm,
        .position = kafka_position,
        .committed = kafka_committed,
        .progress = kafka_progress,
        .destroy = kafka_destroy,
    };
    KafkaSource *kafka = NEW(KafkaSource);
    assignment_init(&kafka->assignment, &kafka->options);
    OptionReader options = options_start(properties, request->arena);
    if (!kafka_options_read(&options, &kafka->options, err) ||
        !message_layout_configure(&kafka->layout, &options, connector, request, err) ||
        !options_finish(&options, arena_printf(request->arena, "the %s connector", connector->name),
                        err)) {
        kafka_destroy(&kafka->source);
        return NULL;
    }
    kafka->source = (Source){&type, .endless = !kafka_options_bounded(&kafka->options),
                             .start_moves = kafka->options.start.mode != OFFSETS_EDGE};
    return &kafka->source;
}

static Source *kafka_create(const ConnectorRequest *request, Error *err) {
    return create(&kafka_connector, request, request->options, err);
}

// Only the whole topic gives the whole table.
static Source *upsert_kafka_create(const ConnectorRequest *request, Error *err) {
    Properties *properties = ARENA_NEW(request->arena, Properties);
    properties_put(properties, (Property){"scan.startup.mode", "earliest-offset"}, request->arena);
    properties_put_all(properties, request->options, request->arena);
    return create(&upsert_kafka_connector, request, properties, err);
}

const Connector kafka_connector = {
    .name = "kafka",
    .metadata = &kafka_metadata,
    .create_source = kafka_create,
    .sample = kafka_sample,
    .value_prefix = "value.",
};

const Connector upsert_kafka_connector = {
    .name = "upsert-kafka",
    .metadata = &kafka_metadata,
    .create_source = upsert_kafka_create,
};

#include "connector/kafka/fetcher.h"

#include "base/clock.h"
#include "connector/kafka/fetch_gate.h"
#include "connector/kafka/loss.h"

enum {
    PULL_MESSAGES = 256,
    SLICE_BYTES = 1 << 20,
    WAIT_MS = 10,
    // A response can take many times its size once it is unpacked, so it gets a small share.
    FETCH_BUDGET_SHARE = 256,
    FETCH_BYTES_MIN = 1 << 20,
    FETCH_BYTES_MAX = 4 << 20,
    MESSAGE_OVERHEAD_BYTES = 400, // What librdkafka allocates for each.
    UNPACK_MS = 20,               // A response with no messages in it is given up on after this.
};

struct Fetcher {
    Assignment *assignment;
    Cluster cluster;
    Client *client;
    rd_kafka_queue_t *queue;
    size_t fetching_count, held_count;
    bool any_released; // It is started by the next claim.
    uint64_t sequence;

    // Taken from the queue, and not yet claimed.
    rd_kafka_message_t *pulled[PULL_MESSAGES];
    size_t pulled_at, pulled_count;

    FetchGate gate;
    size_t fetch_bytes;
    size_t message_bytes; // The mean in the latest slice.
    uint64_t pulled_total, arrived_at_opening;
    int64_t opened_ms;
    Budget *budget;
    size_t charged_bytes;
};

static Client *create_client(Fetcher *fetcher, Error *err) {
    char fetch_bytes[24];
    snprintf(fetch_bytes, sizeof fetch_bytes, "%zu", fetcher->fetch_bytes);
    const Property defaults[] = {
        {"fetch.max.bytes", fetch_bytes},
        {"fetch.message.max.bytes", fetch_bytes},
        // Fewer and fuller fetches at the end of a topic, for a tenth of a second of delay.
        {"fetch.min.bytes", "65536"},
        {"fetch.wait.max.ms", "100"},
        {"fetch.error.backoff.ms", "100"},
        {0},
    };
    static const Property overrides[] = {
        {"queued.min.messages", "10000000"},
        {"queued.max.messages.kbytes", "2097151"},
        {0},
    };
    ClientSetup setup = {defaults, overrides, fetch_gate_install, &fetcher->gate};
    return client_create(&fetcher->assignment->options->client, setup, err);
}

Fetcher *fetcher_create(Assignment *assignment, Cluster cluster, Budget *budget, Error *err) {
    Fetcher *fetcher = NEW(Fetcher);
    size_t share = budget ? budget->limit_bytes / FETCH_BUDGET_SHARE : 0;
    fetcher->assignment = assignment;
    fetcher->cluster = cluster;
    fetcher->budget = budget;
    fetcher->fetch_bytes = MIN(MAX(share, FETCH_BYTES_MIN), FETCH_BYTES_MAX);
    fetch_gate_init(&fetcher->gate, fetcher->fetch_bytes / 2);

    fetcher->client = create_client(fetcher, err);
    if (!fetcher->client) {
        fetcher_destroy(fetcher);
        return NULL;
    }
    fetcher->queue = rd_kafka_queue_new(fetcher->client->handle);
    return fetcher;
}

static void stop_partition(Fetcher *fetcher, const Topic *topic, Partition *partition) {
    if (!partition->fetching) return;
    rd_kafka_consume_stop(topic->handle, partition->id);
    partition->fetching = false;
    fetcher->fetching_count--;
}

void fetcher_destroy(Fetcher *fetcher) {
    if (!fetcher) return;
    fetch_gate_remove(&fetcher->gate);
    while (fetcher->pulled_at < fetcher->pulled_count)
        rd_kafka_message_destroy(fetcher->pulled[fetcher->pulled_at++]);
    for (size_t i = 0; i < fetcher->assignment->topics.count; i++) {
        Topic *topic = fetcher->assignment->topics.items[i];
        for (size_t id = 0; id < topic->partitions.count; id++)
            stop_partition(fetcher, topic, &topic->partitions.items[id]);
        if (topic->handle) rd_kafka_topic_destroy(topic->handle);
        topic->handle = NULL;
    }
    if (fetcher->queue) rd_kafka_queue_destroy(fetcher->queue);
    client_destroy(fetcher->client);
    fetch_gate_deinit(&fetcher->gate);
    budget_release(fetcher->budget, fetcher->charged_bytes);
    free(fetcher);
}

Client *fetcher_client(const Fetcher *fetcher) {
    return fetcher->client;
}

size_t fetcher_fetch_bytes(const Fetcher *fetcher) {
    return fetcher->fetch_bytes;
}

static bool refuse_fetch(const Topic *topic, int32_t id, const char *reason, Error *err) {
    return error_set(err, ERR_IO, "cannot read topic \"%s\" partition %d: %s", topic->name, id,
                     reason);
}

static bool start_topic(Fetcher *fetcher, Topic *topic, Error *err) {
    if (!topic->handle)
        topic->handle = rd_kafka_topic_new(fetcher->client->handle, topic->name, NULL);
    for (size_t i = 0; i < topic->partitions.count; i++) {
        Partition *partition = &topic->partitions.items[i];
        if (partition->fetching || partition->held_ms || partition->next >= partition->end)
            continue;
        if (!topic->handle || rd_kafka_consume_start_queue(topic->handle, partition->id,
                                                           partition->next, fetcher->queue) != 0)
            return refuse_fetch(topic, partition->id, rd_kafka_err2str(rd_kafka_last_error()), err);
        partition->fetching = true;
        fetcher->fetching_count++;
    }
    return true;
}

static bool start_topics(Fetcher *fetcher, Error *err) {
    for (size_t i = 0; i < fetcher->assignment->topics.count; i++)
        if (!start_topic(fetcher, fetcher->assignment->topics.items[i], err)) return false;
    fetcher->any_released = false;
    return true;
}

bool fetcher_start(Fetcher *fetcher, Error *err) {
    pthread_mutex_lock(&fetcher->assignment->lock);
    bool ok = start_topics(fetcher, err);
    pthread_mutex_unlock(&fetcher->assignment->lock);
    return ok;
}

// Before 2.1, librdkafka's own pause can skip offsets. A stop makes it drop what it has queued of
// the partition, and the next start names its offset.
void fetcher_hold(Fetcher *fetcher, const Topic *topic, Partition *partition) {
    stop_partition(fetcher, topic, partition);
    partition->held_ms = clock_monotonic_ms();
    fetcher->held_count++;

    // If some of these were dropped and others outlasted the hold, that would pass for a gap.
    size_t kept = fetcher->pulled_at;
    for (size_t i = fetcher->pulled_at; i < fetcher->pulled_count; i++) {
        rd_kafka_message_t *message = fetcher->pulled[i];
        if (message->rkt == topic->handle && message->partition == partition->id) {
            rd_kafka_message_destroy(message);
        } else {
            fetcher->pulled[kept++] = message;
        }
    }
    fetcher->pulled_count = kept;
}

void fetcher_release(Fetcher *fetcher, Partition *partition) {
    if (!partition->held_ms) return;
    partition->held_ms = 0;
    fetcher->held_count--;
    fetcher->any_released = true;
}

bool fetcher_is_behind(const Fetcher *fetcher, const Topic *topic, const Partition *partition) {
    int64_t low, high = -1; // As of the last fetch, and negative before the first.
    rd_kafka_get_watermark_offsets(fetcher->client->handle, topic->name, partition->id, &low,
                                   &high);
    return partition->held_ms || high < 0 || high > partition->next;
}

void fetcher_end_partition(Fetcher *fetcher, Topic *topic, int32_t id) {
    pthread_mutex_lock(&fetcher->assignment->lock);
    Partition *partition = &topic->partitions.items[id];
    partition->end = partition->next;
    fetcher_release(fetcher, partition);
    stop_partition(fetcher, topic, partition);
    pthread_mutex_unlock(&fetcher->assignment->lock);
}

// Charges the queue to the budget, and lets more in when it runs low. What was let in takes a
// while to show up there, and until it has, a short queue says nothing.
static void regulate(Fetcher *fetcher) {
    size_t queued = rd_kafka_queue_length(fetcher->queue);
    size_t queued_bytes = queued * (fetcher->message_bytes + MESSAGE_OVERHEAD_BYTES);
    budget_release(fetcher->budget, fetcher->charged_bytes);
    fetcher->charged_bytes = queued_bytes + 2 * fetcher->fetch_bytes;
    budget_charge(fetcher->budget, fetcher->charged_bytes);
    if (queued_bytes > 2 * fetcher->fetch_bytes) return;

    int64_t now_ms = clock_monotonic_ms();
    uint64_t arrived = fetcher->pulled_total + queued;
    if (arrived == fetcher->arrived_at_opening && now_ms < fetcher->opened_ms + UNPACK_MS) return;
    fetcher->arrived_at_opening = arrived;
    fetcher->opened_ms = now_ms;
    fetch_gate_open(&fetcher->gate);
}

// Whether `pulled` has a message.
static bool pull(Fetcher *fetcher, bool wait) {
    if (fetcher->pulled_at == fetcher->pulled_count) {
        regulate(fetcher);
        ssize_t count = rd_kafka_consume_batch_queue(fetcher->queue, wait ? WAIT_MS : 0,
                                                     fetcher->pulled, PULL_MESSAGES);
        fetcher->pulled_at = 0;
        fetcher->pulled_count = (size_t)MAX(count, 0);
        fetcher->pulled_total += fetcher->pulled_count;
    }
    return fetcher->pulled_at < fetcher->pulled_count;
}

static Topic *topic_of(const Assignment *assignment, const rd_kafka_message_t *message) {
    return assignment->topics.items[assignment_index_of(assignment, message)];
}

static void advance(Fetcher *fetcher, const Topic *topic, Partition *partition, int64_t offset) {
    if (!partition->fetching) return;
    partition->next = MAX(partition->next, MIN(offset, partition->end));
    if (partition->next >= partition->end) stop_partition(fetcher, topic, partition);
}

// The broker has no such offset. Unless the start can simply move up, that is a loss.
static bool settle_out_of_range(Fetcher *fetcher, Topic *topic, Partition *partition, Error *err) {
    Arena scratch = {0};
    TopicInfo info = {topic->name, partition->id + 1};
    const int64_t *lows =
        cluster_offsets(fetcher->cluster, info, RD_KAFKA_OFFSET_BEGINNING, &scratch, err);
    const int64_t *highs =
        lows ? cluster_offsets(fetcher->cluster, info, RD_KAFKA_OFFSET_END, &scratch, err) : NULL;
    int64_t low = highs ? lows[partition->id] : 0;
    int64_t high = highs ? highs[partition->id] : 0;
    arena_deinit(&scratch);
    if (!highs) return error_context(err, "finding out why a fetch was out of range");

    if (partition->next >= low)
        return loss_past_end(topic->name, partition->id, partition->next, high, err);
    if (!partition->from_earliest || partition->next > partition->first)
        return loss_to_retention(topic->name, partition->id, partition->next, low, err);
    stop_partition(fetcher, topic, partition);
    partition->first = partition->next = low;
    return start_topic(fetcher, topic, err);
}

static bool take_event(Fetcher *fetcher, const rd_kafka_message_t *event, Error *err) {
    // librdkafka keeps trying these, and the monitor judges whether the topic is gone for good.
    if (event->err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
        event->err == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
        event->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return true;
    if (!event->rkt || event->partition < 0)
        return error_set(err, ERR_IO, "cannot read from Kafka: %s", rd_kafka_message_errstr(event));

    Topic *topic = topic_of(fetcher->assignment, event);
    Partition *partition = &topic->partitions.items[event->partition];
    if (!partition->fetching) return true;
    if (event->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        return settle_out_of_range(fetcher, topic, partition, err);
    // librdkafka passes over a batch that it cannot read, so no other error may be passed over.
    if (event->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return refuse_fetch(topic, partition->id, rd_kafka_message_errstr(event), err);

    // This is what moves a partition past last offsets that are markers, aborted or compacted.
    advance(fetcher, topic, partition, event->offset);
    return true;
}

// The cursors that are past `offset`. `until` is lowered to the offset at which that changes.
static uint64_t covering_cursors(const Assignment *assignment, const Partition *partition,
                                 int64_t offset, int64_t *until) {
    uint64_t covered = 0;
    for (size_t i = 0; i < assignment->cursor_count; i++) {
        if (partition->cursor_offsets[i] <= offset) continue;
        covered |= UINT64_C(1) << i;
        *until = MIN(*until, partition->cursor_offsets[i]);
    }
    return covered;
}

static bool slice_has_room(const MessageSlice *slice) {
    return slice->count < slice->count_max && slice->bytes < SLICE_BYTES;
}

// Moves a run of messages of one partition into the slice. Returns false if they do not belong.
static bool take_run(Fetcher *fetcher, MessageSlice *slice) {
    rd_kafka_message_t *message = fetcher->pulled[fetcher->pulled_at];
    Topic *topic = topic_of(fetcher->assignment, message);
    Partition *partition = &topic->partitions.items[message->partition];
    if (!partition->fetching || message->offset < partition->next ||
        message->offset >= partition->end) {
        advance(fetcher, topic, partition, message->offset);
        rd_kafka_message_destroy(fetcher->pulled[fetcher->pulled_at++]);
        return true;
    }

    int64_t until = partition->end;
    uint64_t covered = covering_cursors(fetcher->assignment, partition, message->offset, &until);
    if (slice->count > 0 && covered != slice->covered) return false;
    slice->covered = covered;

    int64_t next = message->offset;
    for (; fetcher->pulled_at < fetcher->pulled_count && slice_has_room(slice);
         fetcher->pulled_at++) {
        message = fetcher->pulled[fetcher->pulled_at];
        if (message->err || message->rkt != topic->handle || message->partition != partition->id ||
            message->offset < next || message->offset >= until)
            break;
        slice->messages[slice->count++] = message;
        slice->bytes += message->len + message->key_len;
        next = message->offset + 1;
    }
    topic->successor = witness_of(slice->messages[slice->count - 1]);
    if (!topic->witness.known) topic->witness = topic->successor;
    advance(fetcher, topic, partition, next);
    return true;
}

static bool is_finished(const Fetcher *fetcher) {
    return fetcher->fetching_count + fetcher->held_count == 0 &&
           kafka_options_bounded(fetcher->assignment->options);
}

static bool fill_slice(Fetcher *fetcher, MessageSlice *slice, Error *err) {
    for (bool wait = true; slice_has_room(slice) && !is_finished(fetcher) && pull(fetcher, wait);
         wait = false) {
        rd_kafka_message_t *message = fetcher->pulled[fetcher->pulled_at];
        if (!message->err) {
            if (!take_run(fetcher, slice)) break;
            continue;
        }
        bool ok = take_event(fetcher, message, err);
        rd_kafka_message_destroy(fetcher->pulled[fetcher->pulled_at++]);
        if (!ok) return false;
    }
    return true;
}

bool fetcher_claim(Fetcher *fetcher, MessageSlice *slice, ReadResult *result, Error *err) {
    slice->count = 0;
    slice->bytes = 0;
    pthread_mutex_lock(&fetcher->assignment->lock);
    bool ok =
        (!fetcher->any_released || start_topics(fetcher, err)) && fill_slice(fetcher, slice, err);
    if (slice->count > 0) fetcher->message_bytes = slice->bytes / slice->count;
    slice->sequence = fetcher->sequence++;
    *result = slice->count > 0 ? READ_SLICE : is_finished(fetcher) ? READ_END : READ_IDLE;
    pthread_mutex_unlock(&fetcher->assignment->lock);
    if (!ok) message_slice_release(slice);
    return ok;
}

void message_slice_release(MessageSlice *slice) {
    for (uint32_t i = 0; i < slice->count; i++)
        rd_kafka_message_destroy(slice->messages[i]);
    slice->count = 0;
}

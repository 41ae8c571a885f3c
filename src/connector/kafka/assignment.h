// assignment.h: the partitions that a Kafka source reads, and how far it has come in each.
// Threads: `lock` guards all that changes. Only one thread adds topics and partitions (the one
// that opens the source, then the monitor), so that thread may walk the lists without it.
#pragma once

#include "connector/kafka/witness.h"
#include "operator/source.h"

#define OFFSET_UNBOUNDED INT64_MAX

typedef struct Partition {
    int32_t id;
    int64_t first, next, end; // Of this run. `end` is not read.
    // Nothing was asked for but "what is there", so retention may move the start without a loss.
    bool from_earliest;
    bool fetching;
    int64_t held_ms;               // Since when it gives way to the others, or 0.
    int64_t moved_to, moved_ms;    // What `next` was last seen to be, and since when.
    const int64_t *cursor_offsets; // For each cursor, the offset below which it covers records.
} Partition;

typedef struct Topic {
    const char *name;
    LIST(Partition) partitions; // By id.
    // A record that was read later becomes the witness only once the monitor has found the witness
    // still in place. So a position never mixes the offsets of one topic with the witness of the
    // next.
    Witness witness, successor;
    _Atomic(int64_t) missing_since_ms; // The monitor's. 0 while the topic exists.
    rd_kafka_topic_t *handle;          // The fetcher's.
} Topic;

typedef struct Assignment {
    pthread_mutex_t lock;
    Arena arena;
    const KafkaOptions *options;
    const char *cluster_id;
    LIST(Topic *) topics;

    size_t cursor_count;
    json_t *cursors[CURSORS_MAX]; // Copies. NULL for one that starts where the options say.
    bool passive[CURSORS_MAX];
} Assignment;

void assignment_init(Assignment *assignment, const KafkaOptions *options);
void assignment_deinit(Assignment *assignment);

Topic *assignment_find(const Assignment *assignment, const char *name); // Or NULL.
// Where in `topics` the topic of a fetched message is.
size_t assignment_index_of(const Assignment *assignment, const rd_kafka_message_t *message);

// Takes on the cursors and every partition that exists now. `reader` asks through the client that
// will fetch, whose isolation level decides where a partition ends.
bool assignment_open(Assignment *assignment, const SourceStart *start, Cluster cluster,
                     Cluster reader, Error *err);
// Takes on the partitions of `info` that are new, from their earliest offsets.
bool assignment_extend(Assignment *assignment, TopicInfo info, Cluster cluster, Error *err);

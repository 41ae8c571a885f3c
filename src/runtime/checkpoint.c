// checkpoint.c: checkpoint-<epoch>.json holds two lines, a header and a body.
//   {"version": 1, "checksum": <XXH3 of the body>}
//   {"epoch", "sinks": [{"name", "identity", "dead-letter", "previous": {"epoch", "id"},
//                        "next": {"epoch", "id"}, "positions", "pending"}],
//    "state"}
#include "runtime/checkpoint.h"

#include "base/hash.h"
#include "base/text.h"
#include "storage/storage.h"

#include <inttypes.h>

enum { CHECKPOINT_VERSION = 1 };

#define NAME_PREFIX "checkpoint-"
#define NAME_SUFFIX ".json"

static char *path_of(const char *folder, int64_t epoch) {
    return memory_printf("%s/" NAME_PREFIX "%012" PRId64 NAME_SUFFIX, folder, epoch);
}

void checkpoint_deinit(Checkpoint *checkpoint) {
    for (size_t i = 0; i < checkpoint->sinks.count; i++) {
        marker_deinit(&checkpoint->sinks.items[i].next);
        json_decref(checkpoint->sinks.items[i].pending);
    }
    json_decref(checkpoint->state);
    arena_deinit(&checkpoint->arena);
    *checkpoint = (Checkpoint){0};
}

const SinkCheckpoint *checkpoint_find_sink(const Checkpoint *checkpoint, const char *name) {
    for (size_t i = 0; i < checkpoint->sinks.count; i++)
        if (strcmp(checkpoint->sinks.items[i].name, name) == 0) return &checkpoint->sinks.items[i];
    return NULL;
}

static char *encode_body(const Checkpoint *checkpoint) {
    json_t *sinks = json_array();
    for (size_t i = 0; i < checkpoint->sinks.count; i++) {
        const SinkCheckpoint *sink = &checkpoint->sinks.items[i];
        json_t *entry =
            json_pack("{s:s, s:s, s:b, s:{s:I, s:s}, s:{s:I, s:s}, s:O, s:O*}", "name", sink->name,
                      "identity", sink->identity, "dead-letter", sink->is_dead_letter, "previous",
                      "epoch", (json_int_t)sink->previous.epoch, "id", sink->previous.id.text,
                      "next", "epoch", (json_int_t)sink->next.epoch, "id", sink->next.id.text,
                      "positions", sink->next.positions, "pending", sink->pending);
        ASSERT(entry);
        json_array_append_new(sinks, entry);
    }
    json_t *body = json_pack("{s:I, s:o, s:O*}", "epoch", (json_int_t)checkpoint->epoch, "sinks",
                             sinks, "state", checkpoint->state);
    char *text = json_dumps(body, JSON_COMPACT);
    ASSERT(text);
    json_decref(body);
    return text;
}

bool checkpoint_publish(const char *folder, const Checkpoint *checkpoint, Error *err) {
    char *path = path_of(folder, checkpoint->epoch);
    char *body = encode_body(checkpoint);
    char *contents =
        memory_printf("{\"version\":%d,\"checksum\":%" PRId64 "}\n%s", CHECKPOINT_VERSION,
                      (int64_t)hash_bytes(bytes_of(body), 0), body);
    bool ok = storage_publish(path, bytes_of(contents), err);
    free(contents);
    free(body);
    free(path);
    return ok;
}

static bool decode_marker(json_t *object, Marker *marker) {
    json_int_t epoch;
    const char *id;
    if (json_unpack(object, "{s:I, s:s}", "epoch", &epoch, "id", &id) != 0) return false;
    marker->epoch = epoch;
    snprintf(marker->id.text, sizeof marker->id.text, "%s", id);
    return true;
}

static bool decode_sink(json_t *entry, Checkpoint *checkpoint) {
    SinkCheckpoint sink = {0};
    if (json_unpack(entry, "{s:s, s:s, s:o, s?o}", "name", &sink.name, "identity", &sink.identity,
                    "positions", &sink.next.positions, "pending", &sink.pending) != 0 ||
        !decode_marker(json_object_get(entry, "previous"), &sink.previous) ||
        !decode_marker(json_object_get(entry, "next"), &sink.next))
        return false;

    sink.name = arena_strdup(&checkpoint->arena, sink.name);
    sink.identity = arena_strdup(&checkpoint->arena, sink.identity);
    sink.is_dead_letter = json_is_true(json_object_get(entry, "dead-letter"));
    json_incref(sink.next.positions);
    json_incref(sink.pending);
    ARENA_PUSH(&checkpoint->arena, &checkpoint->sinks, sink);
    return true;
}

static bool decode_body(Bytes body, Checkpoint *checkpoint) {
    json_t *object = json_loadb(body.data, body.length, JSON_ALLOW_NUL, NULL);
    const json_t *sinks = json_object_get(object, "sinks");
    checkpoint->epoch = json_integer_value(json_object_get(object, "epoch"));
    checkpoint->state = json_incref(json_object_get(object, "state"));
    bool ok = json_is_array(sinks);
    for (size_t i = 0; ok && i < json_array_size(sinks); i++)
        ok = decode_sink(json_array_get(sinks, i), checkpoint);
    json_decref(object);
    return ok;
}

static bool decode(const char *path, Bytes contents, Checkpoint *checkpoint, Error *err) {
    const char *line_break = memchr(contents.data, '\n', contents.length);
    size_t header_bytes = line_break ? (size_t)(line_break + 1 - contents.data) : 0;
    json_t *header = json_loadb(contents.data, header_bytes, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(header, "version"));
    uint64_t checksum = (uint64_t)json_integer_value(json_object_get(header, "checksum"));
    json_decref(header);
    if (version > CHECKPOINT_VERSION)
        return error_set(err, ERR_INPUT, "the checkpoint \"%s\" comes from a newer calve", path);

    Bytes body = {contents.data + header_bytes, contents.length - header_bytes};
    return (version == CHECKPOINT_VERSION && checksum == hash_bytes(body, 0) &&
            decode_body(body, checkpoint)) ||
           error_set(err, ERR_INPUT, "the checkpoint \"%s\" is damaged", path);
}

static bool load(const char *path, Checkpoint *checkpoint, Error *err) {
    Buffer contents = {0};
    bool ok = storage_read(path, &contents, err) &&
              decode(path, buffer_bytes(&contents), checkpoint, err);
    buffer_deinit(&contents);
    return ok;
}

bool checkpoint_load(const char *folder, int64_t epoch, Checkpoint *checkpoint, Error *err) {
    char *path = path_of(folder, epoch);
    bool ok = load(path, checkpoint, err);
    free(path);
    return ok;
}

static bool read_name(const char *name, int64_t *epoch) {
    if (!text_starts_with(name, NAME_PREFIX)) return false;
    char *rest;
    *epoch = strtoll(name + strlen(NAME_PREFIX), &rest, 10);
    return strcmp(rest, NAME_SUFFIX) == 0;
}

bool checkpoint_list(const char *folder, Arena *arena, EpochList *epochs, Error *err) {
    NameList names = {0};
    if (!storage_list(folder, arena, &names, err)) return false;
    for (size_t i = 0; i < names.count; i++) {
        int64_t epoch;
        if (read_name(names.items[i], &epoch)) ARENA_PUSH(arena, epochs, epoch);
    }
    return true;
}

typedef struct PendingWalk {
    bool (*visit)(const json_t *pending, void *context, Error *err);
    void *context;
} PendingWalk;

static bool visit_file(const StoredFile *file, void *context, Error *err) {
    const PendingWalk *walk = context;
    if (!read_name(strrchr(file->url, '/') + 1, &(int64_t){0})) return true;
    Checkpoint checkpoint = {0};
    // A running job removes each checkpoint once the next is committed.
    bool ok = load(file->url, &checkpoint, err) || err->kind == ERR_NOT_FOUND;
    for (size_t i = 0; ok && i < checkpoint.sinks.count; i++) {
        const json_t *pending = checkpoint.sinks.items[i].pending;
        ok = !pending || walk->visit(pending, walk->context, err);
    }
    checkpoint_deinit(&checkpoint);
    return ok;
}

bool checkpoint_visit_pending(const char *folder,
                              bool (*visit)(const json_t *pending, void *context, Error *err),
                              void *context, Error *err) {
    return storage_walk(folder, visit_file, &(PendingWalk){visit, context}, err);
}

bool checkpoint_is_absent(const char *folder, int64_t epoch) {
    char *path = path_of(folder, epoch);
    bool exists;
    bool absent = storage_exists(path, &exists, &(Error){0}) && !exists;
    free(path);
    return absent;
}

void checkpoint_remove(const char *folder, int64_t epoch) {
    char *path = path_of(folder, epoch);
    storage_discard(path);
    free(path);
}

bool checkpoint_remove_before(const char *folder, int64_t epoch, Error *err) {
    Arena arena = {0};
    EpochList epochs = {0};
    bool ok = checkpoint_list(folder, &arena, &epochs, err);
    for (size_t i = 0; i < epochs.count && epochs.items[i] < epoch; i++)
        checkpoint_remove(folder, epochs.items[i]);
    arena_deinit(&arena);
    return ok;
}

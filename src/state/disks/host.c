#include "state/disks/host.h"

#include "base/clock.h"
#include "base/text.h"
#include "state/disks/directory.h"

#include <jansson.h>

#define OPENING "{\"calve_disks\":"
#define AMOUNT_MAX (INT64_C(1) << 53) // So a double holds it.
enum { HOST_VERSION = 1, FORGOTTEN_MS = 24 * 60 * 60 * 1000 };

void host_deinit(Host *host) {
    arena_deinit(&host->arena);
    *host = (Host){0};
}

static const char *text_at(Host *host, const json_t *object, const char *key,
                           const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? arena_strdup(&host->arena, text) : fallback;
}

static int64_t integer_at(const json_t *object, const char *key) {
    return MAX(json_integer_value(json_object_get(object, key)), 0);
}

static double rate_at(const json_t *object, const char *key) {
    return (double)MIN(integer_at(object, key), AMOUNT_MAX);
}

// One in the future is of an earlier boot, and would hide all that are true.
static int64_t time_at(const json_t *object, const char *key) {
    int64_t time_ms = integer_at(object, key);
    return time_ms <= clock_monotonic_ms() ? time_ms : 0;
}

static uint64_t counter_at(const json_t *disk, size_t index) {
    return (uint64_t)json_integer_value(json_array_get(json_object_get(disk, "counters"), index));
}

static double average_at(const json_t *disk, size_t index, double max) {
    double value = json_number_value(json_array_get(json_object_get(disk, "averages"), index));
    return value >= 0 && value <= max ? value : 0;
}

static Averages averages_at(const json_t *disk, size_t index, double max) {
    return (Averages){average_at(disk, 2 * index, max), average_at(disk, 2 * index + 1, max)};
}

static HostDisk parse_disk(Host *host, const json_t *disk) {
    DiskLoad load = {
        time_at(disk, "sampled"),
        {counter_at(disk, 0), counter_at(disk, 1), counter_at(disk, 2), counter_at(disk, 3)},
        averages_at(disk, 0, 1),
        averages_at(disk, 1, AMOUNT_MAX),
        averages_at(disk, 2, AMOUNT_MAX),
        averages_at(disk, 3, AMOUNT_MAX),
        time_at(disk, "busy_since"),
    };
    if (load.sampled_ms == 0) load = (DiskLoad){0};
    return (HostDisk){text_at(host, disk, "name", ""), load, time_at(disk, "moved")};
}

// Anyone may write the ledger, and commands leave their marks in the roots that it names.
static const char *root_at(Host *host, const json_t *object) {
    const char *root = text_at(host, object, "root", "");
    return directory_is_root(root) ? root : NULL;
}

static HostJob parse_job(Host *host, const json_t *source) {
    HostJob job = {integer_at(source, "token"), integer_at(source, "pid"),
                   text_at(host, source, "name", ""), text_at(host, source, "failure", NULL)};
    size_t i;
    const json_t *each;
    json_array_foreach(json_object_get(source, "directories"), i, each) {
        HostDirectory directory = {root_at(host, each),
                                   json_is_true(json_object_get(each, "failed")),
                                   json_is_true(json_object_get(each, "draining"))};
        if (directory.root) ARENA_PUSH(&host->arena, &job.directories, directory);
    }
    json_array_foreach(json_object_get(source, "shards"), i, each) {
        HostShard shard = {text_at(host, each, "name", ""), root_at(host, each),
                           text_at(host, each, "disk", ""), text_at(host, each, "target", NULL),
                           integer_at(each, "bytes"),       rate_at(each, "reads"),
                           rate_at(each, "writes")};
        if (shard.root) ARENA_PUSH(&host->arena, &job.shards, shard);
    }
    return job;
}

bool host_parse(Host *host, Bytes text, Error *err) {
    if (text.length == 0) return true;
    if (memcmp(text.data, OPENING, MIN(text.length, strlen(OPENING))) != 0)
        return error_set(err, ERR_INPUT, "it holds something else");
    // A writer that was killed may have left the end of a longer text.
    json_t *all = json_loadb(text.data, text.length, JSON_DISABLE_EOF_CHECK, NULL);
    bool ok = integer_at(all, "calve_disks") <= HOST_VERSION ||
              error_set(err, ERR_UNSUPPORTED, "a later release of calve wrote it");
    if (ok) {
        host->turn = (uint64_t)integer_at(all, "turn");
        size_t i;
        const json_t *each;
        json_array_foreach(json_object_get(all, "disks"), i, each)
            ARENA_PUSH(&host->arena, &host->disks, parse_disk(host, each));
        json_array_foreach(json_object_get(all, "jobs"), i, each)
            ARENA_PUSH(&host->arena, &host->jobs, parse_job(host, each));
    }
    json_decref(all);
    return ok;
}

static json_t *print_disk(const HostDisk *disk) {
    const DiskLoad *load = &disk->load;
    const DeviceCounters *counters = &load->counters;
    return json_pack("{s:s, s:I, s:I, s:I, s:[IIII], s:[ffffffff]}", "name", disk->name, "moved",
                     (json_int_t)disk->moved_ms, "sampled", (json_int_t)load->sampled_ms,
                     "busy_since", (json_int_t)load->busy_since_ms, "counters",
                     (json_int_t)counters->requests, (json_int_t)counters->bytes,
                     (json_int_t)counters->busy_ms, (json_int_t)counters->waiting_ms, "averages",
                     load->utilisation.minute, load->utilisation.five_minutes,
                     load->requests.minute, load->requests.five_minutes, load->bytes.minute,
                     load->bytes.five_minutes, load->waiting_ms.minute,
                     load->waiting_ms.five_minutes);
}

static json_t *print_job(const HostJob *job, Arena *arena) {
    json_t *directories = json_array(), *shards = json_array();
    for (size_t i = 0; i < job->directories.count; i++) {
        const HostDirectory *each = &job->directories.items[i];
        json_array_append_new(directories,
                              json_pack("{s:s, s:b, s:b}", "root", text_as_utf8(each->root, arena),
                                        "failed", each->has_failed, "draining", each->is_draining));
    }
    for (size_t i = 0; i < job->shards.count; i++) {
        const HostShard *each = &job->shards.items[i];
        json_array_append_new(
            shards, json_pack("{s:s, s:s, s:s, s:s*, s:I, s:I, s:I}", "name",
                              text_as_utf8(each->name, arena), "root",
                              text_as_utf8(each->root, arena), "disk", each->disk, "target",
                              each->target, "bytes", (json_int_t)each->bytes, "reads",
                              (json_int_t)each->read_rate, "writes", (json_int_t)each->write_rate));
    }
    return json_pack("{s:I, s:I, s:s, s:s*, s:o, s:o}", "token", (json_int_t)job->token, "pid",
                     (json_int_t)job->pid, "name", text_as_utf8(job->name, arena), "failure",
                     job->failure ? text_as_utf8(job->failure, arena) : NULL, "directories",
                     directories, "shards", shards);
}

bool host_print(const Host *host, Buffer *out, Error *err) {
    Arena arena = {0};
    json_t *disks = json_array(), *jobs = json_array();
    int64_t now_ms = clock_monotonic_ms();
    for (size_t i = 0; i < host->disks.count; i++) {
        const HostDisk *disk = &host->disks.items[i];
        int64_t known_ms = MAX(disk->load.sampled_ms, disk->moved_ms);
        if (known_ms > 0 && now_ms - known_ms < FORGOTTEN_MS)
            json_array_append_new(disks, print_disk(disk));
    }
    for (size_t i = 0; i < host->jobs.count; i++)
        if (!host->jobs.items[i].is_guest)
            json_array_append_new(jobs, print_job(&host->jobs.items[i], &arena));

    json_t *all = json_pack("{s:i, s:I, s:o, s:o}", "calve_disks", HOST_VERSION, "turn",
                            (json_int_t)host->turn, "disks", disks, "jobs", jobs);
    char *text = json_dumps(all, JSON_COMPACT | JSON_REAL_PRECISION(6));
    buffer_append_text(out, text);
    free(text);
    json_decref(all);
    arena_deinit(&arena);
    return out->length <= HOST_BYTES_MAX || error_set(err, ERR_IO, "it is full");
}

HostDisk *host_disk(Host *host, const char *name) {
    for (size_t i = 0; i < host->disks.count; i++)
        if (strcmp(host->disks.items[i].name, name) == 0) return &host->disks.items[i];
    ARENA_PUSH(&host->arena, &host->disks, (HostDisk){arena_strdup(&host->arena, name)});
    return &host->disks.items[host->disks.count - 1];
}

HostJob *host_find_job(const Host *host, int64_t token) {
    for (size_t i = 0; i < host->jobs.count; i++)
        if (host->jobs.items[i].token == token) return &host->jobs.items[i];
    return NULL;
}

void host_remove_job(Host *host, int64_t token) {
    HostJob *job = host_find_job(host, token);
    if (job) *job = host->jobs.items[--host->jobs.count];
}

const HostDisk *host_sample(Host *host, const Device *device) {
    HostDisk *disk = host_disk(host, device->name);
    DeviceCounters counters;
    if (device_read_counters("", device, &counters))
        disk_load_add(&disk->load, &counters, clock_monotonic_ms());
    return disk;
}

void host_take_disk(Host *host, const HostDisk *other) {
    HostDisk *disk = host_disk(host, other->name);
    if (other->load.sampled_ms > disk->load.sampled_ms) disk->load = other->load;
    disk->moved_ms = MAX(disk->moved_ms, other->moved_ms);
}

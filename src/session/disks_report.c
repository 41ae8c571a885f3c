#include "session/disks_report.h"

#include "base/text.h"
#include "session/text_table.h"

#include <inttypes.h>
#include <jansson.h>

static void begin_table(TextTable *table, const char *const *names, size_t count, Arena *arena) {
    Field *fields = ARENA_ARRAY(arena, Field, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = (Field){names[i], type_of(TYPE_STRING)};
    text_table_init(table, type_row(arena, fields, count));
}

static void add_row(TextTable *table, const char *const *cells) {
    for (size_t i = 0; i < table->schema->field_count; i++)
        text_table_add_cell(table, bytes_of(cells[i]));
}

static void end_table(TextTable *table, Buffer *out) {
    text_table_finish(table, out);
    text_table_deinit(table);
}

static const char *list_directories(const OverviewDisk *disk, Arena *arena) {
    const char *text = "";
    for (size_t i = 0; i < disk->directories.count; i++)
        text = arena_printf(arena, "%s%s%s", text, i ? ", " : "", disk->directories.items[i].path);
    return text;
}

static void add_disk(TextTable *table, const OverviewDisk *disk, Arena *arena) {
    Averages busy = disk->load.utilisation, latency = disk_load_latency(&disk->load);
    bool is_measured = disk->load.sampled_ms > 0;
    add_row(table, (const char *[]){
                       disk->device.name,
                       device_kind_name(disk->device.kind),
                       overview_status(disk),
                       is_measured ? arena_printf(arena, "%.0f%%, %.0f%%", 100 * busy.minute,
                                                  100 * busy.five_minutes)
                                   : "",
                       is_measured ? arena_printf(arena, "%.1f, %.1f ms", latency.minute,
                                                  latency.five_minutes)
                                   : "",
                       arena_printf(arena, "%s of %s", size_text(disk->space.free_bytes).text,
                                    size_text(disk->space.total_bytes).text),
                       count_text(disk->shards.count).text,
                       list_directories(disk, arena),
                   });
}

static void add_shard(TextTable *table, const OverviewShard *held, Arena *arena) {
    const HostShard *shard = held->shard;
    add_row(table, (const char *[]){
                       shard->target ? arena_printf(arena, "%s -> %s", shard->disk, shard->target)
                                     : shard->disk,
                       held->job->name,
                       arena_printf(arena, "%" PRId64, held->job->pid),
                       shard->name,
                       size_text((uint64_t)shard->bytes).text,
                       arena_printf(arena, "%s/s", size_text((uint64_t)shard->read_rate).text),
                       arena_printf(arena, "%s/s", size_text((uint64_t)shard->write_rate).text),
                   });
}

void disks_report_as_tables(const Overview *overview, Buffer *out) {
    static const char *const of_disks[] = {
        "disk", "kind",   "status",     "busy 1, 5 min", "latency 1, 5 min",
        "free", "shards", "directories"};
    static const char *const of_shards[] = {"disk", "job",   "pid",   "shard",
                                            "size", "reads", "writes"};
    Arena arena = {0};
    TextTable table;
    size_t shard_count = 0;
    begin_table(&table, of_disks, COUNT_OF(of_disks), &arena);
    for (size_t i = 0; i < overview->disks.count; i++) {
        add_disk(&table, &overview->disks.items[i], &arena);
        shard_count += overview->disks.items[i].shards.count;
    }
    end_table(&table, out);

    if (shard_count > 0) {
        begin_table(&table, of_shards, COUNT_OF(of_shards), &arena);
        for (size_t i = 0; i < overview->disks.count; i++)
            for (size_t shard = 0; shard < overview->disks.items[i].shards.count; shard++)
                add_shard(&table, &overview->disks.items[i].shards.items[shard], &arena);
        end_table(&table, out);
    }
    arena_deinit(&arena);
}

static json_t *shard_json(const OverviewShard *held, Arena *arena) {
    const HostShard *shard = held->shard;
    return json_pack("{s:s, s:I, s:s, s:s, s:I, s:I, s:I, s:s?}", "job", held->job->name, "pid",
                     (json_int_t)held->job->pid, "shard", shard->name, "directory",
                     directory_of_root(shard->root, arena).path, "bytes", (json_int_t)shard->bytes,
                     "read_bytes_per_second", (json_int_t)shard->read_rate,
                     "written_bytes_per_second", (json_int_t)shard->write_rate, "moving_to",
                     shard->target);
}

static json_t *measured(const OverviewDisk *disk, double value) {
    return disk->load.sampled_ms > 0 ? json_real(value) : NULL;
}

static json_t *disk_json(const OverviewDisk *disk, Arena *arena) {
    json_t *directories = json_array(), *shards = json_array();
    for (size_t i = 0; i < disk->directories.count; i++)
        json_array_append_new(directories,
                              json_string(text_as_utf8(disk->directories.items[i].path, arena)));
    for (size_t i = 0; i < disk->shards.count; i++)
        json_array_append_new(shards, shard_json(&disk->shards.items[i], arena));
    Averages busy = disk->load.utilisation, latency = disk_load_latency(&disk->load);
    return json_pack(
        "{s:s, s:s, s:s, s:o?, s:o?, s:o?, s:o?, s:I, s:I, s:o, s:o}", "disk",
        text_as_utf8(disk->device.name, arena), "kind", device_kind_name(disk->device.kind),
        "status", overview_status(disk), "utilisation_1m", measured(disk, busy.minute),
        "utilisation_5m", measured(disk, busy.five_minutes), "latency_ms_1m",
        measured(disk, latency.minute), "latency_ms_5m", measured(disk, latency.five_minutes),
        "free_bytes", (json_int_t)disk->space.free_bytes, "total_bytes",
        (json_int_t)disk->space.total_bytes, "directories", directories, "shards", shards);
}

void disks_report_as_json(const Overview *overview, Buffer *out) {
    Arena arena = {0};
    for (size_t i = 0; i < overview->disks.count; i++) {
        json_t *disk = disk_json(&overview->disks.items[i], &arena);
        char *text = json_dumps(disk, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(4));
        buffer_printf(out, "%s\n", text);
        free(text);
        json_decref(disk);
    }
    arena_deinit(&arena);
}

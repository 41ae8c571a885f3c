#include "connector/lookup/copy_state.h"

#include "base/text.h"

#include <inttypes.h>

// On disk, half of the table's memory is for RocksDB's blocks and half for hot keys.
enum { CACHE_BYTES_MIN = 1 << 20, HOT_BYTES_MAX = 32 << 20 };

void contents_deinit(Contents *contents) {
    for (size_t i = 0; contents->parts && i < PARTS; i++) {
        buffer_deinit(&contents->parts[i].entries);
        buffer_deinit(&contents->parts[i].starts);
    }
    free(contents->parts);
    json_decref(contents->version);
    *contents = (Contents){0};
}

char *contents_note(const Contents *contents) {
    json_t *note = json_pack("{s:i, s:I, s:I, s:O}", "bits", contents->bits, "rows",
                             (json_int_t)contents->rows, "bytes", (json_int_t)contents->bytes,
                             "table", contents->version);
    char *text = json_dumps(note, JSON_COMPACT);
    json_decref(note);
    return text;
}

static void read_note(Copy *copy) {
    Buffer text = {0};
    json_t *note = bucket_disk_read_one(copy->disk, BUCKET_NOTE, &text, &(Error){0})
                       ? json_loads(buffer_text(&text), 0, NULL)
                       : NULL;
    int bits;
    json_int_t rows, bytes;
    json_t *version;
    if (json_unpack(note, "{s:i, s:I, s:I, s:o}", "bits", &bits, "rows", &rows, "bytes", &bytes,
                    "table", &version) == 0)
        copy->contents = (Contents){bits, rows, bytes, .version = json_incref(version)};
    json_decref(note);
    buffer_deinit(&text);
}

bool copy_need_disk(Copy *copy, Error *err) {
    if (!copy->disk)
        copy->disk = bucket_disk_open(
            copy->start->disks, copy->plan->source->table->name, copy->folder_name,
            MAX(copy->start->memory_bytes / 2, CACHE_BYTES_MIN), copy->start->budget, err);
    return copy->disk;
}

Copy *copy_open(const PlanLookup *plan, const LookupStart *start, Bytes identity,
                size_t memory_bytes_max, Error *err) {
    Copy *copy = NEW(Copy);
    *copy = (Copy){plan, start, memory_bytes_max,
                   memory_printf("v%d-%016" PRIx64 "%016" PRIx64, COPY_FORMAT_VERSION,
                                 hash_bytes(identity, 0), hash_bytes(identity, 1))};
    copy->hot = NEW_ARRAY(HotKeys, start->workers);
    for (int i = 0; i < start->workers; i++)
        copy->hot[i] =
            (HotKeys){MIN(start->memory_bytes / 2 / (size_t)start->workers, HOT_BYTES_MAX),
                      {.budget = start->budget},
                      {.budget = start->budget}};
    // Lookups never pause, so an update would wait for ever if they went first.
    pthread_rwlockattr_t fair;
    pthread_rwlockattr_init(&fair);
    pthread_rwlockattr_setkind_np(&fair, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&copy->lock, &fair);
    pthread_rwlockattr_destroy(&fair);

    if (!bucket_disk_exists(start->disks, copy->folder_name)) return copy;
    if (!copy_need_disk(copy, err)) {
        copy_close(copy);
        return NULL;
    }
    read_note(copy);
    return copy;
}

void copy_close(Copy *copy) {
    if (!copy) return;
    bucket_disk_close(copy->disk, copy->contents.version && !copy->is_damaged);
    contents_deinit(&copy->contents);
    for (int i = 0; i < copy->start->workers; i++)
        hot_keys_deinit(&copy->hot[i]);
    free(copy->hot);
    pthread_rwlock_destroy(&copy->lock);
    free(copy->folder_name);
    free(copy);
}

const json_t *copy_version(const Copy *copy) {
    return copy->contents.version;
}

void copy_describe(const Copy *copy, Buffer *out) {
    const Contents *contents = &copy->contents;
    uint64_t bytes = contents->parts ? (uint64_t)contents->bytes : bucket_disk_bytes(copy->disk);
    buffer_printf(out, "%s row%s, %s %s", count_text((uint64_t)contents->rows).text,
                  contents->rows == 1 ? "" : "s", size_text(bytes).text,
                  contents->parts ? "in memory" : "on disk");
}

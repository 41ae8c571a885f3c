#include "connector/lookup/copy_state.h"

#include "base/key_table.h"
#include "base/text.h"
#include "operator/lookup/entry.h"

#include <inttypes.h>

enum {
    CACHE_BYTES_MIN = 1 << 20,
    SHARED_RUN_BYTES = 256, // Longer runs of entries are copied once for each batch.
    PREFETCH_KEYS = 16,
};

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
        copy->disk = bucket_disk_open(copy->parent, copy->name,
                                      MAX(copy->start->memory_bytes, CACHE_BYTES_MIN),
                                      copy->start->budget, err);
    return copy->disk;
}

Copy *copy_open(const PlanLookup *plan, const LookupStart *start, Bytes identity,
                size_t memory_bytes_max, Error *err) {
    Copy *copy = NEW(Copy);
    *copy = (Copy){plan, start, memory_bytes_max, memory_printf("%s/lookups", start->state_folder),
                   memory_printf("v%d-%016" PRIx64 "%016" PRIx64, COPY_FORMAT_VERSION,
                                 hash_bytes(identity, 0), hash_bytes(identity, 1))};
    // Lookups never pause, so an update would wait for ever if they went first.
    pthread_rwlockattr_t fair;
    pthread_rwlockattr_init(&fair);
    pthread_rwlockattr_setkind_np(&fair, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&copy->lock, &fair);
    pthread_rwlockattr_destroy(&fair);

    if (!bucket_disk_exists(copy->parent, copy->name)) return copy;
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
    pthread_rwlock_destroy(&copy->lock);
    free(copy->parent);
    free(copy->name);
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

typedef struct Wanted {
    uint64_t bucket;
    const Bytes *key; // In the probe.
} Wanted;

typedef struct Search {
    const LookupProbe *probe;
    Bytes *found;
    Wanted *wanted;
    size_t count;
    size_t *firsts; // On disk: where each distinct bucket starts in `wanted`, and then the end.
    KeyTable long_keys;
    LIST(const char *) long_runs;
} Search;

static void search_bucket(Search *search, const Wanted *wanted, Bytes entries) {
    Arena *arena = search->probe->arena;
    const Bytes *key = wanted->key;
    Bytes run = entries_of_key(entries, *key);
    if (run.length == 0) return;
    if (run.length < SHARED_RUN_BYTES) {
        run.data = arena_copy(arena, run.data, run.length);
    } else {
        uint32_t number = key_table_add(&search->long_keys, *key);
        if (number == search->long_runs.count)
            ARENA_PUSH(arena, &search->long_runs, arena_copy(arena, run.data, run.length));
        run.data = search->long_runs.items[number];
    }
    search->found[key - search->probe->keys] = run;
}

static void search_memory(const Contents *contents, Search *search) {
    const Wanted *wanted = search->wanted;
    for (size_t i = 0; i < search->count; i++) {
        if (i + 2 * (size_t)PREFETCH_KEYS < search->count)
            __builtin_prefetch(
                contents_start(contents, wanted[i + 2 * (size_t)PREFETCH_KEYS].bucket));
        if (i + PREFETCH_KEYS < search->count)
            __builtin_prefetch(contents_held(contents, wanted[i + PREFETCH_KEYS].bucket).data);
        search_bucket(search, &wanted[i], contents_held(contents, wanted[i].bucket));
    }
}

static void search_read(void *context, size_t index, Bytes entries) {
    Search *search = context;
    for (size_t i = search->firsts[index]; i < search->firsts[index + 1]; i++)
        search_bucket(search, &search->wanted[i], entries);
}

static int by_bucket(const void *left, const void *right) {
    const Wanted *a = left, *b = right;
    return (a->bucket > b->bucket) - (a->bucket < b->bucket);
}

static bool search_disk(Copy *copy, Search *search, Error *err) {
    Arena *arena = search->probe->arena;
    qsort(search->wanted, search->count, sizeof(Wanted), by_bucket);
    uint64_t *buckets = ARENA_ARRAY(arena, uint64_t, search->count);
    search->firsts = ARENA_ARRAY(arena, size_t, search->count + 1);
    size_t count = 0;
    for (size_t i = 0; i < search->count; i++) {
        if (count == 0 || buckets[count - 1] != search->wanted[i].bucket)
            buckets[count++] = search->wanted[i].bucket;
        search->firsts[count] = i + 1;
    }
    if (bucket_disk_read(copy->disk, buckets, count, search_read, search, err)) return true;
    copy->is_damaged = true;
    return error_hint(err, "The copy in \"%s\" has been given up. The next start makes a new one.",
                      bucket_disk_folder(copy->disk));
}

bool copy_find(Copy *copy, const LookupProbe *probe, Bytes *found, Error *err) {
    Search search = {probe, found, arena_allocate(probe->arena, probe->count * sizeof(Wanted)),
                     .long_keys.arena.budget = copy->start->budget};
    const Contents *contents = &copy->contents;
    pthread_rwlock_rdlock(&copy->lock);
    bool ok = contents->version || error_set(err, ERR_IO, "a refresh has failed half way");
    for (const Bytes *key = probe->keys; ok && key < probe->keys + probe->count; key++)
        if (key->data)
            search.wanted[search.count++] =
                (Wanted){contents_bucket(contents, copy_hash(*key)), key};
    if (ok && contents->parts)
        search_memory(contents, &search);
    else if (ok)
        ok = search_disk(copy, &search, err);
    pthread_rwlock_unlock(&copy->lock);
    key_table_deinit(&search.long_keys);
    return ok;
}

// copy_update.c: merges sorted changes with a copy's buckets. A few changes to a copy on disk
// rewrite only the buckets that they touch, as one run. Any others rewrite all, part by part, and
// that is also how a copy moves between memory and disk, and gets more buckets as it grows.
#include "connector/lookup/copy_state.h"

#include "operator/lookup/entry.h"

enum {
    DISK_BUCKET_BYTES = 1024, // A new base has between half of this and all of it in each.
    GROWTH_MAX = 4,
    HELD_BUCKET_ROWS = 1,
    RUN_BYTES_MIN = 4 << 20,
};

typedef struct Update {
    Copy *copy;
    Delta *delta;
    Contents old, next; // `old` has no version if nothing of it stays.
    bool is_partial;
    size_t task_parts; // How many each task merges. On disk, they make one run.
    BucketRun runs[PARTS];
} Update;

typedef struct Merge {
    Update *update;
    size_t part;
    BucketRun *run;

    uint64_t next_old, old_end; // The buckets that are still to be read.
    Buffer read;
    Bytes rest;  // Of the bucket that was read last.
    Change head; // The least old entry that is left. Its `columns.data` is NULL if there is none.

    uint64_t bucket;
    bool is_open;
    Buffer entries; // Of that bucket, on disk.
} Merge;

static bool close_bucket(Merge *merge, Error *err) {
    if (!merge->is_open) return true;
    const LookupStart *start = merge->update->copy->start;
    Bytes entries = buffer_bytes(&merge->entries);
    merge->is_open = false;
    merge->entries.length = 0;
    if (entries.length > delta_key_bytes_max(start)) return delta_report_crowded_key(start, err);
    return bucket_run_write(merge->run, merge->bucket, entries, err);
}

static bool open_bucket(Merge *merge, uint64_t bucket, Error *err) {
    if (merge->is_open && merge->bucket == bucket) return true;
    bool ok = close_bucket(merge, err);
    merge->bucket = bucket;
    merge->is_open = true;
    return ok;
}

// Ends the buckets of a part that come before the one with this number in it.
static void start_held(HeldPart *part, uint64_t bucket) {
    uint32_t start = (uint32_t)part->entries.length;
    while (part->starts.length / sizeof start <= bucket)
        buffer_append(&part->starts, &start, sizeof start);
}

static uint64_t buckets_in_part(const Contents *contents) {
    return UINT64_C(1) << (contents->bits - PART_BITS);
}

static inline bool write_entry(Merge *merge, const Change *entry, Error *err) {
    const Contents *next = &merge->update->next;
    uint64_t bucket = contents_bucket(next, entry->hash);
    if (next->parts) {
        start_held(&next->parts[merge->part], bucket & (buckets_in_part(next) - 1));
        entry_append(&next->parts[merge->part].entries, entry->columns);
        return true;
    }
    if (!open_bucket(merge, bucket, err)) return false;
    entry_append(&merge->entries, entry->columns);
    return true;
}

static bool advance_old(Merge *merge, Error *err) {
    const Update *update = merge->update;
    const PlanLookup *plan = update->copy->plan;
    for (; merge->rest.length == 0 && merge->next_old < merge->old_end; merge->next_old++) {
        if (update->old.parts) {
            merge->rest = contents_held(&update->old, merge->next_old);
        } else if (bucket_disk_read_one(update->copy->disk, merge->next_old, &merge->read, err)) {
            merge->rest = buffer_bytes(&merge->read);
        } else {
            err->kind = ERR_STALE;
            return false;
        }
    }
    merge->head.columns = merge->rest.length > 0 ? entry_next(&merge->rest) : (Bytes){0};
    if (merge->head.columns.data)
        merge->head.hash =
            copy_hash(entry_key(plan->row, plan->key_count, merge->head.columns.data));
    return true;
}

static int compare_entries(const Change *a, const Change *b) {
    if (a->hash != b->hash) return a->hash < b->hash ? -1 : 1;
    return bytes_compare(a->columns, b->columns);
}

// All that are left, if `limit` is NULL.
static inline bool keep_old_before(Merge *merge, const Change *limit, Error *err) {
    while (merge->head.columns.data && (!limit || compare_entries(&merge->head, limit) < 0))
        if (!write_entry(merge, &merge->head, err) || !advance_old(merge, err)) return false;
    return true;
}

// A bucket that loses all its entries is written too, to hide what it was.
static bool move_to_bucket(Merge *merge, uint64_t bucket, Error *err) {
    if (merge->old_end == bucket + 1) return true;
    if (!keep_old_before(merge, NULL, err)) return false;
    merge->next_old = bucket;
    merge->old_end = bucket + 1;
    return open_bucket(merge, bucket, err) && advance_old(merge, err);
}

static bool merge_change(void *context, const Change *change, Error *err) {
    Merge *merge = context;
    const Update *update = merge->update;
    if (update->is_partial &&
        !move_to_bucket(merge, contents_bucket(&update->old, change->hash), err))
        return false;
    if (!keep_old_before(merge, change, err)) return false;
    if (!change->removes) return write_entry(merge, change, err);
    if (merge->head.columns.data && compare_entries(&merge->head, change) == 0)
        return advance_old(merge, err);
    return error_set(err, ERR_STALE, "a row that was deleted is not in the copy");
}

static bool finish_held(Merge *merge, Error *err) {
    const Contents *next = &merge->update->next;
    HeldPart *part = &next->parts[merge->part];
    start_held(part, buckets_in_part(next));
    buffer_reserve(&part->entries, 0); // Even an empty bucket has an address.
    return true;
}

static bool finish_run(Merge *merge, Error *err) {
    if (!close_bucket(merge, err)) return false;
    char *note = merge->part == PARTS - 1 ? contents_note(&merge->update->next) : NULL;
    bool ok = !note || bucket_run_write(merge->run, BUCKET_NOTE, bytes_of(note), err);
    free(note);
    return ok && bucket_run_finish(merge->run, err);
}

static bool merge_parts(void *context, size_t index, int worker, Error *err) {
    Update *update = context;
    Budget *budget = update->copy->start->budget;
    Merge merge = {update, index, &update->runs[index], .read.budget = budget,
                   .entries.budget = budget};
    size_t first = index * update->task_parts, end = first + update->task_parts;
    if (update->old.version && !update->is_partial) {
        merge.next_old = first * buckets_in_part(&update->old);
        merge.old_end = end * buckets_in_part(&update->old);
    }
    bool ok = advance_old(&merge, err);
    for (size_t part = first; ok && part < end; part++) {
        merge.part = part;
        ok = delta_visit(update->delta, part, merge_change, &merge, err);
    }
    ok = ok && keep_old_before(&merge, NULL, err) &&
         (update->next.parts ? finish_held : finish_run)(&merge, err);
    buffer_deinit(&merge.read);
    buffer_deinit(&merge.entries);
    return ok;
}

static int bits_for(int64_t amount, int64_t each) {
    int bits = PART_BITS;
    while (amount >> bits > each)
        bits++;
    return bits;
}

static bool plan_update(Update *update, Error *err) {
    Copy *copy = update->copy;
    const Contents *old = &update->old;
    Contents *next = &update->next;
    DeltaTotals totals = delta_totals(update->delta);
    next->rows = old->rows + totals.rows;
    next->bytes = old->bytes + totals.bytes;
    update->is_partial = old->version && !old->parts && totals.count <= UINT64_C(1) << old->bits &&
                         next->bytes >> old->bits <= (int64_t)GROWTH_MAX * DISK_BUCKET_BYTES;

    int64_t held_bytes = next->bytes + next->rows * (int64_t)sizeof(uint32_t);
    if (!update->is_partial && held_bytes < (int64_t)MIN(copy->memory_bytes_max, INT32_MAX)) {
        next->bits = bits_for(next->rows, HELD_BUCKET_ROWS);
        next->parts = NEW_ARRAY(HeldPart, PARTS);
        for (size_t i = 0; i < PARTS; i++)
            next->parts[i].entries.budget = next->parts[i].starts.budget = copy->start->budget;
        return true;
    }
    next->bits = update->is_partial ? old->bits : bits_for(next->bytes, DISK_BUCKET_BYTES);
    while (
        update->task_parts < PARTS &&
        (update->is_partial || next->bytes / PARTS * (int64_t)update->task_parts < RUN_BYTES_MIN))
        update->task_parts *= 2;
    if (!copy_need_disk(copy, err)) return false;
    bucket_disk_pin(copy->disk);
    for (size_t i = 0; i < PARTS; i++)
        update->runs[i] = (BucketRun){copy->disk, i, !update->is_partial};
    return true;
}

// Leaves the contents that are no longer wanted in `next`.
static bool switch_over(Update *update, Error *err) {
    Copy *copy = update->copy;
    pthread_rwlock_wrlock(&copy->lock);
    bool ok = update->next.parts || bucket_disk_land(copy->disk, update->runs, PARTS, err);
    Contents former = copy->contents;
    copy->generation++;
    copy->contents = ok ? update->next : (Contents){0};
    pthread_rwlock_unlock(&copy->lock);
    if (!ok) contents_deinit(&update->next);
    update->next = former;
    return ok;
}

bool copy_update(Copy *copy, Delta *delta, bool anew, json_t *version, TaskPool *pool, Error *err) {
    Update update = {copy, delta, anew ? (Contents){0} : copy->contents,
                     .next.version = json_incref(version), .task_parts = 1};
    if (update.old.parts && delta_totals(delta).count == 0) {
        pthread_rwlock_wrlock(&copy->lock);
        copy->contents.version = version;
        pthread_rwlock_unlock(&copy->lock);
        json_decref(update.old.version);
        return true;
    }

    bool ok = plan_update(&update, err) &&
              task_pool_run(pool, PARTS / update.task_parts, merge_parts, &update, err) &&
              switch_over(&update, err);
    for (size_t i = 0; i < PARTS; i++)
        bucket_run_deinit(&update.runs[i]);
    if (update.runs[0].disk) bucket_disk_unpin(copy->disk);
    contents_deinit(&update.next);
    if (copy->contents.parts || !copy->contents.version) {
        bucket_disk_close(copy->disk, false);
        copy->disk = NULL;
    }
    return ok;
}

// tally.c: the functions that count each distinct value: COLLECT and PERCENTILE.
// A state is a log of counts, which is summed up whenever it has doubled.
#include "base/limits.h"
#include "base/text.h"
#include "expr/aggregates/table.h"
#include "expr/key_code.h"
#include "expr/order.h"

enum { LOG_BYTES_MIN = 256 };

typedef struct __attribute__((packed, may_alias)) Entry {
    int64_t count;
    uint32_t bytes;
    char code[];
} Entry;

typedef struct Tally {
    Blob log;
    uint32_t summed_bytes; // Its length when it was last summed up.
} Tally;

typedef LIST(const Entry *) Entries;

static bool has_overflowed(const Tally *tally) {
    return tally->summed_bytes > VALUE_BYTES_MAX;
}

static Entries list_entries(const Tally *tally) {
    Entries entries = {0};
    for (size_t at = 0; at < tally->log.length;) {
        const Entry *entry = (const Entry *)(tally->log.data + at);
        LIST_PUSH(&entries, entry);
        at += sizeof *entry + entry->bytes;
    }
    return entries;
}

static int by_code(const void *left, const void *right) {
    const Entry *a = *(const Entry *const *)left, *b = *(const Entry *const *)right;
    return bytes_compare((Bytes){a->code, a->bytes}, (Bytes){b->code, b->bytes});
}

static void sum_up(Tally *tally, Arena *arena) {
    Entries entries = list_entries(tally);
    if (entries.count > 1) qsort(entries.items, entries.count, sizeof *entries.items, by_code);
    Buffer summed = {0};
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        Entry entry = {0, entries.items[first]->bytes};
        while (end < entries.count && by_code(&entries.items[first], &entries.items[end]) == 0)
            entry.count += entries.items[end++]->count;
        if (entry.count <= 0) continue;
        buffer_append(&summed, &entry, sizeof entry);
        buffer_append(&summed, entries.items[first]->code, entry.bytes);
    }
    tally->summed_bytes = (uint32_t)summed.length;
    blob_assign(&tally->log, has_overflowed(tally) ? (Bytes){0} : buffer_bytes(&summed), arena);
    buffer_deinit(&summed);
    free(entries.items);
}

static void add_entries(Tally *tally, Bytes entries, Arena *arena) {
    if (has_overflowed(tally)) return;
    blob_append(&tally->log, entries, arena);
    if (tally->log.length > 2 * tally->summed_bytes + LOG_BYTES_MIN) sum_up(tally, arena);
}

static void count_rows(const Update *update, int64_t count) {
    Buffer entry = {0};
    buffer_append(&entry, &(Entry){count}, sizeof(Entry));
    for (const uint32_t *row = update->rows; row < update->rows + update->count; row++) {
        entry.length = sizeof(Entry);
        value_encode(&entry, update->argument, *row);
        ((Entry *)entry.data)->bytes = (uint32_t)(entry.length - sizeof(Entry));
        add_entries(update_state(update, *row), buffer_bytes(&entry), update->arena);
    }
    buffer_deinit(&entry);
}

static void tally_update(const Update *update) {
    count_rows(update, 1);
}

static void tally_retract(const Update *update) {
    count_rows(update, -1);
}

static void tally_merge(const Aggregate *aggregate, void *into, const void *from, Arena *arena) {
    Tally *tally = into;
    const Tally *other = from;
    if (has_overflowed(other)) tally->summed_bytes = other->summed_bytes;
    add_entries(tally, blob_bytes(&other->log), arena);
}

// The distinct values, from the least up.
typedef struct Counts {
    Vector values;
    uint32_t *rows; // Of `values`.
    int64_t *copies;
    uint32_t count;
    int64_t total;
} Counts;

static Counts read_counts(const Type *type, const Tally *tally, Arena *arena) {
    Entries entries = list_entries(tally);
    uint32_t *rows = ARENA_ARRAY(arena, uint32_t, entries.count);
    VectorBuilder values;
    builder_init(&values, type, (uint32_t)entries.count, arena);
    for (uint32_t i = 0; i < entries.count; i++) {
        value_decode(&values, entries.items[i]->code);
        rows[i] = i;
    }
    Counts counts = {builder_finish(&values), rows, ARENA_ARRAY(arena, int64_t, entries.count)};
    order_sort(&counts.values, rows, entries.count);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        int64_t copies = 0;
        while (end < entries.count &&
               order_rows(&counts.values, rows[first], &counts.values, rows[end]) == 0)
            copies += entries.items[rows[end++]]->count;
        if (copies <= 0) continue;
        rows[counts.count] = rows[first];
        counts.copies[counts.count++] = copies;
        counts.total += copies;
    }
    free(entries.items);
    return counts;
}

static bool append_multiset(const Aggregate *aggregate, const Counts *counts, VectorBuilder *out,
                            Error *err) {
    for (uint32_t i = 0; i < counts->count; i++) {
        if (counts->copies[i] > INT32_MAX) {
            error_set(err, ERR_INPUT, "COLLECT has more copies of a value than an INT can count");
            return error_at(err, aggregate->span);
        }
        builder_append_row(&out->children[0], &counts->values, counts->rows[i]);
        builder_append_integer(&out->children[1], counts->copies[i]);
    }
    builder_close_row(out);
    return true;
}

static double value_at(const Counts *counts, int64_t place) {
    uint32_t i = 0;
    while (i + 1 < counts->count && place >= counts->copies[i])
        place -= counts->copies[i++];
    return vector_value(&counts->values, counts->rows[i]).real;
}

static void append_percentile(const Aggregate *aggregate, const Counts *counts,
                              VectorBuilder *out) {
    if (counts->count == 0) {
        builder_append_null(out);
        return;
    }
    double place = expr_value(aggregate->constant).real * (double)(counts->total - 1);
    int64_t below = (int64_t)place;
    double result = value_at(counts, below), above = value_at(counts, below + 1);
    if (place > (double)below && above != result)
        result = ((double)(below + 1) - place) * result + (place - (double)below) * above;
    builder_append_fixed(out, &result);
}

static bool tally_finish(const Aggregate *aggregate, const void *state, VectorBuilder *out,
                         Error *err) {
    if (has_overflowed(state)) {
        error_set(err, ERR_INPUT, "the distinct values of %s take more than %s", aggregate->name,
                  size_text(VALUE_BYTES_MAX).text);
        return error_at(err, aggregate->span);
    }
    Arena arena = {0};
    Counts counts = read_counts(aggregate->argument, state, &arena);
    bool ok = true;
    if (aggregate->constant) {
        append_percentile(aggregate, &counts, out);
    } else {
        ok = append_multiset(aggregate, &counts, out, err);
    }
    arena_deinit(&arena);
    return ok;
}

const Accumulator tally_accumulator = {sizeof(Tally), STATE_HAS_BLOB | STATE_COLLECTS,
                                       tally_update,  tally_merge,
                                       tally_finish,  tally_retract};

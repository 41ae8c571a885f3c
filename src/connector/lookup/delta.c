#include "connector/lookup/delta.h"

#include "base/text.h"
#include "expr/evaluator.h"
#include "operator/lookup/entry.h"
#include "spill/record.h"
#include "spill/spill_file.h"

enum {
    BLOCK_BYTES_MIN = 4 << 10,
    BLOCK_BYTES_MAX = 256 << 10,
    DEALING_SHARE = 16, // Of the budget, for all workers.
    SORTING_SHARE = 4,
    PREFETCH_ENTRIES = 16,
};

// Records (spill/record.h) whose key is the hash, high byte first, and then the entry's columns.
// Their row is one byte, which is set for a removal.
typedef struct Pile {
    Buffer held;
    SpillBlocks spilled;
    size_t count, bytes;
} Pile;

typedef struct Dealer {
    Pile piles[PARTS];
    Evaluator *filter, *fetched;
    Arena scratch;
    DeltaTotals totals;
} Dealer;

struct Delta {
    const PlanLookup *plan;
    const LookupStart *start;
    SpillFile *file;
    size_t block_bytes;
    Dealer *dealers;
};

size_t delta_key_bytes_max(const LookupStart *start) {
    return start->budget->limit_bytes / SORTING_SHARE / (size_t)start->workers;
}

bool delta_report_crowded_key(const LookupStart *start, Error *err) {
    error_set(err, ERR_INPUT, "the rows of one key take more than %s",
              size_text(delta_key_bytes_max(start)).text);
    return error_hint(err, "Raise --memory, or rule that key out in the ON clause.");
}

Delta *delta_create(const PlanLookup *plan, const LookupStart *start) {
    size_t block_bytes =
        start->budget->limit_bytes / DEALING_SHARE / PARTS / 2 / (size_t)start->workers;
    Delta *delta = NEW(Delta);
    *delta = (Delta){plan, start, spill_file_create(start->spill_folder, NULL),
                     MIN(MAX(block_bytes, BLOCK_BYTES_MIN), BLOCK_BYTES_MAX),
                     NEW_ARRAY(Dealer, start->workers)};
    for (Dealer *dealer = delta->dealers; dealer < delta->dealers + start->workers; dealer++) {
        dealer->scratch.budget = start->budget;
        dealer->filter = plan->filter ? evaluator_create(&plan->filter, 1) : NULL;
        dealer->fetched = evaluator_create(plan->fetched, plan->row->field_count);
        for (size_t i = 0; i < PARTS; i++)
            dealer->piles[i].held.budget = start->budget;
    }
    return delta;
}

static void pile_clear(Pile *pile) {
    buffer_deinit(&pile->held);
    free(pile->spilled.items);
    *pile = (Pile){0};
}

void delta_destroy(Delta *delta) {
    if (!delta) return;
    for (int worker = 0; worker < delta->start->workers; worker++) {
        Dealer *dealer = &delta->dealers[worker];
        for (size_t i = 0; i < PARTS; i++)
            pile_clear(&dealer->piles[i]);
        evaluator_destroy(dealer->filter);
        evaluator_destroy(dealer->fetched);
        arena_deinit(&dealer->scratch);
    }
    spill_file_destroy(delta->file);
    free(delta->dealers);
    free(delta);
}

static size_t record_length(const char *record) {
    return sizeof(uint32_t) + load_u32(record) + 1;
}

// Gives room for a record. NULL on failure.
static inline char *pile_extend(const Delta *delta, Pile *pile, size_t bytes, Error *err) {
    if (UNLIKELY(pile->held.length + bytes > delta->block_bytes && pile->held.length > 0)) {
        SpillBlock block;
        if (!spill_write(delta->file, buffer_bytes(&pile->held), &block, err)) return NULL;
        LIST_PUSH(&pile->spilled, block);
        pile->held.length = 0;
    }
    char *record = buffer_reserve(&pile->held, bytes);
    pile->held.length += bytes;
    pile->bytes += bytes;
    pile->count++;
    return record;
}

static Batch apply_filter(Dealer *dealer, const Batch *batch) {
    if (!dealer->filter) return *batch;
    const Vector *truth = evaluator_run(dealer->filter, batch, &dealer->scratch).columns;
    uint32_t *rows = arena_allocate(&dealer->scratch, batch->row_count * sizeof *rows), count = 0;
    for (uint32_t row = 0; row < batch->row_count; row++)
        if (!vector_is_null(truth, row) && ((const uint8_t *)truth->values)[row])
            rows[count++] = row;
    return count == batch->row_count ? *batch : batch_gather(batch, rows, count, &dealer->scratch);
}

bool delta_add(Delta *delta, int worker, const Batch *batch, bool removes, Error *err) {
    const PlanLookup *plan = delta->plan;
    Dealer *dealer = &delta->dealers[worker];
    if (batch->row_count == 0) return true;
    arena_reset(&dealer->scratch);
    Batch kept = apply_filter(dealer, batch);
    if (kept.row_count == 0) return true;
    Evaluation fetched = evaluator_run(dealer->fetched, &kept, &dealer->scratch);
    if (fetched.failure_count > 0) {
        error_set(err, ERR_INPUT, "a row's key cannot be computed: %s", fetched.failures->reason);
        return error_at(err, fetched.failures->span);
    }

    const Bytes *rows = entry_encode(fetched.columns, plan->row->field_count, plan->key_count,
                                     kept.row_count, &dealer->scratch);
    int64_t count = 0, bytes = 0;
    for (const Bytes *row = rows; row < rows + kept.row_count; row++) {
        if (!row->data) continue;
        uint64_t hash = copy_hash(entry_key(plan->row, plan->key_count, row->data));
        uint32_t length = (uint32_t)(sizeof hash + row->length);
        Pile *pile = &dealer->piles[hash >> (64 - PART_BITS)];
        char *next = pile_extend(delta, pile, sizeof length + length + 1, err);
        if (!next) return false;
        next = mempcpy(next, &length, sizeof length);
        next = mempcpy(next, &(uint64_t){htobe64(hash)}, sizeof hash);
        *(char *)mempcpy(next, row->data, row->length) = (char)removes;
        count++;
        bytes += (int64_t)row->length + 1;
    }
    dealer->totals.count += (uint64_t)count;
    dealer->totals.rows += removes ? -count : count;
    dealer->totals.bytes += removes ? -bytes : bytes;
    return true;
}

DeltaTotals delta_totals(const Delta *delta) {
    DeltaTotals sum = {0};
    for (int worker = 0; worker < delta->start->workers; worker++) {
        const DeltaTotals *totals = &delta->dealers[worker].totals;
        sum = (DeltaTotals){sum.count + totals->count, sum.rows + totals->rows,
                            sum.bytes + totals->bytes};
    }
    return sum;
}

typedef struct Walk {
    Delta *delta;
    ChangeVisitor visit;
    void *context;
} Walk;

static bool take_block(const Delta *delta, SpillBlock block, Buffer *out, Error *err) {
    if (!spill_read(delta->file, block, buffer_reserve(out, block.bytes), err)) return false;
    out->length += block.bytes;
    spill_discard(delta->file, block);
    return stop_check(delta->start->stop, err);
}

static bool visit_sorted(const Walk *walk, Bytes records, size_t count, Error *err) {
    Budget *budget = walk->delta->start->budget;
    SortEntry *entries = memory_allocate(count * sizeof *entries);
    budget_charge(budget, 2 * count * sizeof *entries);
    for (size_t i = 0; i < count; i++, records.data += record_length(records.data))
        entries[i] = (SortEntry){record_word(records.data, 0), records.data};

    bool ok = records_sort(entries, count, NULL, walk->delta->start->stop, err);
    int64_t surplus = 0; // Of one entry: how often it is added, less how often it is removed.
    for (size_t i = 0; ok && i < count; i++) {
        if (i + PREFETCH_ENTRIES < count) {
            __builtin_prefetch(entries[i + PREFETCH_ENTRIES].record);
            __builtin_prefetch(entries[i + PREFETCH_ENTRIES].record + 40);
        }
        const char *record = entries[i].record;
        Bytes key = record_key(record);
        surplus += *record_row(record) ? -1 : 1;
        if (i + 1 < count && entries[i + 1].word == entries[i].word &&
            bytes_equal(record_key(entries[i + 1].record), key))
            continue;
        Change change = {record_word(record, 0),
                         {key.data + sizeof(uint64_t), key.length - sizeof(uint64_t)},
                         surplus < 0};
        for (; ok && surplus != 0; surplus += change.removes ? 1 : -1)
            ok = walk->visit(walk->context, &change, err);
    }
    budget_release(budget, 2 * count * sizeof *entries);
    free(entries);
    return ok;
}

static bool deal_again(const Delta *delta, Bytes records, int bits, Pile *piles, Error *err) {
    for (size_t at = 0, length; at < records.length; at += length) {
        const char *record = records.data + at;
        length = record_length(record);
        Pile *pile = &piles[record_word(record, 0) << bits >> (64 - PART_BITS)];
        char *copy = pile_extend(delta, pile, length, err);
        if (!copy) return false;
        memcpy(copy, record, length);
    }
    return true;
}

static bool visit_pile(const Walk *walk, Pile *pile, int bits, Error *err);

static bool visit_divided(const Walk *walk, Pile *pile, int bits, Error *err) {
    const Delta *delta = walk->delta;
    if (bits + PART_BITS > 64) return delta_report_crowded_key(delta->start, err);
    Pile *piles = NEW_ARRAY(Pile, PARTS);
    for (size_t i = 0; i < PARTS; i++)
        piles[i].held.budget = delta->start->budget;
    bool ok = deal_again(delta, buffer_bytes(&pile->held), bits, piles, err);
    for (size_t i = 0; ok && i < pile->spilled.count; i++) {
        pile->held.length = 0;
        ok = take_block(delta, pile->spilled.items[i], &pile->held, err) &&
             deal_again(delta, buffer_bytes(&pile->held), bits, piles, err);
    }
    pile_clear(pile);
    for (size_t i = 0; i < PARTS; i++) {
        ok = ok && visit_pile(walk, &piles[i], bits + PART_BITS, err);
        pile_clear(&piles[i]);
    }
    free(piles);
    return ok;
}

// The pile's hashes agree in their first `bits`.
static bool visit_pile(const Walk *walk, Pile *pile, int bits, Error *err) {
    if (pile->count == 0) return true;
    const LookupStart *start = walk->delta->start;
    if (pile->bytes + 2 * pile->count * sizeof(SortEntry) > delta_key_bytes_max(start))
        return visit_divided(walk, pile, bits, err);

    Buffer records = {.budget = start->budget};
    buffer_reserve(&records, pile->bytes);
    buffer_append(&records, pile->held.data, pile->held.length);
    bool ok = true;
    for (size_t i = 0; ok && i < pile->spilled.count; i++)
        ok = take_block(walk->delta, pile->spilled.items[i], &records, err);
    ok = ok && visit_sorted(walk, buffer_bytes(&records), pile->count, err);
    buffer_deinit(&records);
    return ok;
}

bool delta_visit(Delta *delta, size_t part, ChangeVisitor visit, void *context, Error *err) {
    Pile *all = &delta->dealers[0].piles[part];
    for (int worker = 1; worker < delta->start->workers; worker++) {
        Pile *pile = &delta->dealers[worker].piles[part];
        buffer_append(&all->held, pile->held.data, pile->held.length);
        for (size_t i = 0; i < pile->spilled.count; i++)
            LIST_PUSH(&all->spilled, pile->spilled.items[i]);
        all->count += pile->count;
        all->bytes += pile->bytes;
        pile_clear(pile);
    }
    bool ok = visit_pile(&(Walk){delta, visit, context}, all, PART_BITS, err);
    pile_clear(all);
    return ok;
}

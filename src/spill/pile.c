#include "spill/pile.h"

#include "base/random.h"

void pile_init(Pile *pile, const SorterSpec *spec, const RowFormat *format) {
    Budget *budget = spec->budget;
    *pile = (Pile){spec,
                   format,
                   {budget},
                   {budget},
                   .entries.budget = budget,
                   .cutoff.budget = budget,
                   .cutoff_rank = UINT64_MAX};
}

void pile_clear(Pile *pile) {
    arena_deinit(&pile->records);
    arena_deinit(&pile->scratch);
    buffer_deinit(&pile->entries);
    budget_release(pile->spec->budget, pile->spare_bytes);
    pile->spare_bytes = 0;
}

void pile_deinit(Pile *pile) {
    pile_clear(pile);
    buffer_deinit(&pile->cutoff);
}

// A key ends with its batch's order and, if later rows go first, the row's number, both inverted
// then. `keys` has a vector for each of the sorter's.
static size_t *measure_keys(Pile *pile, const Vector *keys, uint32_t count) {
    size_t *lengths = arena_allocate(&pile->scratch, count * sizeof(size_t));
    for (uint32_t row = 0; row < count; row++)
        lengths[row] = pile->spec->later_first ? 2 * sizeof(uint64_t) : sizeof(uint64_t);
    for (size_t i = 0; i < pile->spec->key_count; i++)
        sort_key_measure(&keys[i], lengths);
    return lengths;
}

static void write_keys(Pile *pile, const Vector *keys, uint32_t count, uint64_t order,
                       char **cursors) {
    for (size_t i = 0; i < pile->spec->key_count; i++)
        sort_key_write(&keys[i], pile->spec->keys[i], cursors);
    order = htobe64(pile->spec->later_first ? ~order : order);
    for (uint32_t row = 0; row < count; row++)
        cursors[row] = mempcpy(cursors[row], &order, sizeof order);
    for (uint32_t row = 0; pile->spec->later_first && row < count; row++) {
        uint64_t number = htobe64(~pile->rows_keyed++);
        cursors[row] = mempcpy(cursors[row], &number, sizeof number);
    }
}

// Of the listed rows. If those are all, `rows` is not read.
static const Vector *key_columns(Pile *pile, const Batch *batch, const uint32_t *rows,
                                 uint32_t count) {
    Vector *keys = ARENA_ARRAY(&pile->scratch, Vector, pile->spec->key_count);
    for (size_t i = 0; i < pile->spec->key_count; i++) {
        const Vector *column = &batch->columns[pile->spec->keys[i].column];
        keys[i] =
            count < batch->row_count ? vector_gather(column, rows, count, &pile->scratch) : *column;
    }
    return keys;
}

static void add_records(Pile *pile, const Batch *batch, uint64_t order) {
    uint32_t count = batch->row_count;
    const Vector *keys = key_columns(pile, batch, NULL, count);
    const size_t *key_lengths = measure_keys(pile, keys, count);
    size_t *lengths = arena_copy(&pile->scratch, key_lengths, count * sizeof(size_t));
    rows_measure(pile->format, batch, lengths);

    char **cursors = arena_allocate(&pile->scratch, count * sizeof(char *));
    SortEntry *entries = (void *)buffer_reserve(&pile->entries, count * sizeof(SortEntry));
    for (uint32_t row = 0; row < count; row++) {
        ASSERT(lengths[row] <= UINT32_MAX);
        char *record = arena_allocate(&pile->records, sizeof(uint32_t) + lengths[row]);
        entries[row].record = record;
        cursors[row] = mempcpy(record, &(uint32_t){(uint32_t)key_lengths[row]}, sizeof(uint32_t));
    }
    write_keys(pile, keys, count, order, cursors);
    rows_pack(pile->format, batch, cursors);
    for (uint32_t row = 0; row < count; row++)
        entries[row].word = record_word(entries[row].record, 0);

    pile->entries.length += count * sizeof(SortEntry);
    pile->spare_bytes += count * sizeof(SortEntry);
    budget_charge(pile->spec->budget, count * sizeof(SortEntry));
}

// The value that a sort would put at `place`. Reorders `values`.
static uint64_t select_nth(uint64_t *values, size_t count, size_t place) {
    for (Random random = {count};;) {
        uint64_t pivot = values[random_below(&random, count)];
        size_t less = 0, equal = 0;
        for (size_t i = 0; i < count; i++) {
            less += values[i] < pivot;
            equal += values[i] == pivot;
        }
        if (place >= less && place < less + equal) return pivot;

        bool is_below = place < less;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            values[kept] = values[i];
            kept += is_below ? values[i] < pivot : values[i] > pivot;
        }
        if (!is_below) place -= less + equal;
        count = kept;
    }
}

// The rough test, on the first key. The batch's own best count too, or input that comes in just the
// wrong order, as events do for ORDER BY time DESC, would all pass.
static uint32_t choose_by_rank(Pile *pile, const Batch *batch, uint32_t *rows) {
    uint64_t *ranks = arena_zeroed(&pile->scratch, batch->row_count * sizeof(uint64_t));
    const SortKey *first = pile->spec->keys;
    if (pile->spec->key_count > 0) sort_key_rank(&batch->columns[first->column], *first, ranks);

    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        rows[count] = row;
        ranks[count] = ranks[row];
        count += ranks[row] <= pile->cutoff_rank;
    }
    if (count <= pile->spec->rows_max) return count;

    uint64_t *copy = arena_copy(&pile->scratch, ranks, count * sizeof(uint64_t));
    pile->cutoff_rank = select_nth(copy, count, pile->spec->rows_max - 1);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        rows[kept] = rows[i];
        kept += ranks[i] <= pile->cutoff_rank;
    }
    return kept;
}

static uint32_t choose_by_key(Pile *pile, const Batch *batch, uint64_t order, uint32_t *rows,
                              uint32_t count) {
    const Vector *keys = key_columns(pile, batch, rows, count);
    const size_t *lengths = measure_keys(pile, keys, count);
    char **ends = arena_allocate(&pile->scratch, count * sizeof(char *));
    for (uint32_t i = 0; i < count; i++)
        ends[i] = arena_allocate(&pile->scratch, lengths[i]);
    write_keys(pile, keys, count, order, ends);

    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        rows[kept] = rows[i];
        kept += bytes_compare((Bytes){ends[i] - lengths[i], lengths[i]},
                              buffer_bytes(&pile->cutoff)) < 0;
    }
    return kept;
}

bool pile_sort(Pile *pile, Error *err) {
    const SorterSpec *spec = pile->spec;
    if (!records_sort(pile_entries(pile), pile_count(pile), NULL, spec->stop, err)) return false;
    if (spec->rows_max == 0 || pile_count(pile) < spec->rows_max) return true;

    pile->entries.length = spec->rows_max * sizeof(SortEntry);
    Bytes last = record_key(pile_entries(pile)[spec->rows_max - 1].record);
    pile->cutoff.length = 0;
    buffer_append(&pile->cutoff, last.data, last.length);
    return true;
}

// The rank of the cutoff is that of its row's first key.
static void lower_cutoff_rank(Pile *pile) {
    const SorterSpec *spec = pile->spec;
    if (spec->key_count == 0) return;
    const char *row = record_row(pile_entries(pile)[spec->rows_max - 1].record);
    Vector *columns = ARENA_ARRAY(&pile->scratch, Vector, spec->schema->field_count);
    rows_unpack(pile->format, &row, 1, NULL, columns, &pile->scratch);
    uint64_t rank;
    sort_key_rank(&columns[spec->keys->column], *spec->keys, &rank);
    pile->cutoff_rank = MIN(pile->cutoff_rank, rank);
}

static bool drop_unwanted(Pile *pile, Error *err) {
    if (!pile_sort(pile, err)) return false;
    lower_cutoff_rank(pile);
    Arena old = pile->records;
    pile->records = (Arena){old.budget};
    SortEntry *entries = pile_entries(pile);
    for (size_t i = 0; i < pile_count(pile); i++) {
        const char *record = entries[i].record;
        record = arena_copy(&pile->records, record, record_bytes(pile->format, record));
        entries[i] = (SortEntry){record_word(record, 0), record};
    }
    arena_deinit(&old);
    budget_release(old.budget, pile->spare_bytes - pile->entries.length);
    pile->spare_bytes = pile->entries.length;
    return true;
}

bool pile_add(Pile *pile, const Batch *batch, uint64_t order, Error *err) {
    arena_reset(&pile->scratch);
    if (pile->spec->rows_max == 0) {
        add_records(pile, batch, order);
        return true;
    }

    uint32_t *rows = arena_allocate(&pile->scratch, batch->row_count * sizeof(uint32_t));
    uint32_t count = choose_by_rank(pile, batch, rows);
    if (count > 0 && pile->cutoff.length > 0)
        count = choose_by_key(pile, batch, order, rows, count);
    if (count == 0) return true;

    Batch chosen =
        count < batch->row_count ? batch_gather(batch, rows, count, &pile->scratch) : *batch;
    add_records(pile, &chosen, order);
    return pile_count(pile) / 2 < pile->spec->rows_max || drop_unwanted(pile, err);
}

#include "operator/keyed/exchange.h"

#include "expr/key_hash.h"

typedef struct ExchangeWorker {
    Arena arena;
    ParcelList parcels;
} ExchangeWorker;

void exchange_init(Exchange *exchange, const RowFormat *format, ColumnList keys, int shard_count,
                   int workers, Budget *budget) {
    *exchange =
        (Exchange){format, keys, shard_count, workers, NEW_ARRAY(ExchangeWorker, (size_t)workers)};
    for (int i = 0; i < workers; i++)
        exchange->senders[i].arena.budget = budget;
}

void exchange_deinit(Exchange *exchange) {
    for (int i = 0; i < exchange->workers; i++) {
        arena_deinit(&exchange->senders[i].arena);
        free(exchange->senders[i].parcels.items);
    }
    free(exchange->senders);
    free(exchange->parcels.items);
}

// A counting sort of the batch's rows by shard.
static void deal(const Exchange *exchange, const Batch *batch, uint32_t *starts,
                 uint32_t *positions, Arena *scratch) {
    uint64_t *shards = ARENA_ARRAY(scratch, uint64_t, batch->row_count);
    for (size_t i = 0; i < exchange->keys.count; i++)
        key_hash_column(&batch->columns[exchange->keys.items[i]], shards);

    uint32_t shard_count = (uint32_t)exchange->shard_count, next[1 << KEY_GROUP_BITS] = {0};
    for (uint32_t row = 0; row < batch->row_count; row++) {
        shards[row] = key_group_of(shards[row]) * shard_count >> KEY_GROUP_BITS;
        next[shards[row]]++;
    }
    starts[0] = 0;
    for (uint32_t shard = 0; shard < shard_count; shard++) {
        starts[shard + 1] = starts[shard] + next[shard];
        next[shard] = starts[shard];
    }
    for (uint32_t row = 0; row < batch->row_count; row++)
        positions[next[shards[row]]++] = row;
}

void exchange_add(Exchange *exchange, int worker, uint64_t order, const Batch *batch,
                  Arena *scratch) {
    ExchangeWorker *sender = &exchange->senders[worker];
    Arena *arena = &sender->arena;
    size_t before = arena->used_bytes, count = batch->row_count;
    uint32_t *starts = arena_allocate(arena, ((size_t)exchange->shard_count + 1) * sizeof *starts);
    uint32_t *positions = arena_allocate(arena, count * sizeof *positions);
    deal(exchange, batch, starts, positions, scratch);

    size_t *lengths = ARENA_ARRAY(scratch, size_t, count), total = count;
    rows_measure(exchange->format, batch, lengths);
    for (size_t row = 0; row < count; row++)
        total += lengths[row];

    const char **rows = arena_allocate(arena, count * sizeof *rows);
    char **targets = arena_allocate(scratch, count * sizeof *targets);
    char *next = arena_allocate(arena, total);
    for (size_t i = 0; i < count; i++) {
        *next++ = (char)batch_kind(batch, positions[i]);
        rows[i] = targets[positions[i]] = next;
        next += lengths[positions[i]];
    }
    rows_pack(exchange->format, batch, targets);

    Parcel parcel = {order, sender->parcels.count, 0, batch->row_count, rows, positions, starts};
    LIST_PUSH(&sender->parcels, parcel);
    exchange->bytes += arena->used_bytes - before;
}

static int by_order(const void *left, const void *right) {
    const Parcel *a = left, *b = right;
    if (a->order != b->order) return a->order < b->order ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

void exchange_seal(Exchange *exchange, uint32_t *place) {
    ParcelList *parcels = &exchange->parcels;
    for (int worker = 0; worker < exchange->workers; worker++)
        for (size_t i = 0; i < exchange->senders[worker].parcels.count; i++)
            LIST_PUSH(parcels, exchange->senders[worker].parcels.items[i]);
    if (parcels->count > 0) qsort(parcels->items, parcels->count, sizeof(Parcel), by_order);
    for (size_t i = 0; i < parcels->count; i++) {
        parcels->items[i].first_place = *place;
        *place += parcels->items[i].row_count;
    }
}

void exchange_empty(Exchange *exchange) {
    for (int i = 0; i < exchange->workers; i++) {
        arena_reset(&exchange->senders[i].arena);
        exchange->senders[i].parcels.count = 0;
    }
    exchange->parcels.count = 0;
    exchange->bytes = 0;
}

PackedRows exchange_read(ExchangeReader *reader, Arena *arena) {
    const ParcelList *parcels = &reader->exchange->parcels;
    PackedRows rows = packed_rows_create(BATCH_ROWS, arena);
    size_t bytes = 0;
    while (reader->parcel < parcels->count && rows.count < BATCH_ROWS &&
           bytes < PACKED_BATCH_BYTES) {
        const Parcel *parcel = &parcels->items[reader->parcel];
        uint32_t first = parcel->shard_starts[reader->shard] + reader->taken;
        uint32_t left = parcel->shard_starts[reader->shard + 1] - first;
        uint32_t count = MIN(left, BATCH_ROWS - rows.count);
        for (uint32_t i = first; i < first + count; i++)
            packed_rows_add(&rows, parcel->rows[i], parcel->first_place + parcel->positions[i]);
        if (count > 0) bytes += (size_t)(parcel->rows[first + count - 1] - parcel->rows[first]);
        reader->taken = count < left ? reader->taken + count : 0;
        reader->parcel += count == left;
    }
    return rows;
}

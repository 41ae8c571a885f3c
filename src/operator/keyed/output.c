#include "operator/keyed/output.h"

#include "expr/key_hash.h"
#include "sql/stream/keyed_plan.h"

// A record's key is one word: its place, its shard, and its kind.
enum {
    KIND_BITS = 2,
    PLACE_SHIFT = KEY_GROUP_BITS + KIND_BITS,
    HEAD_BYTES = sizeof(uint32_t) + sizeof(uint64_t),
    BLOCK_BYTES = 128 << 10,
};

void output_init(Output *output, Stage *stage, int shard_count, size_t room_bytes, Arena *arena) {
    uint32_t batch_rows = stage->plan->keyed->batch_rows;
    *output = (Output){
        .store = {spill_file_create(stage->spill_folder, &stage->spilled_bytes),
                  row_format(stage->plan->schema, arena), BLOCK_BYTES, &stage->budget},
        .room_bytes = room_bytes,
        .batch_rows = batch_rows > 0 ? MIN(batch_rows, BATCH_ROWS) : BATCH_ROWS,
        .shard_count = shard_count,
        .runs = ARENA_ARRAY(arena, Run, (size_t)shard_count),
        .writers = ARENA_ARRAY(arena, RunWriter, (size_t)shard_count),
    };
    pthread_mutex_init(&output->lock, NULL);
    for (int i = 0; i < shard_count; i++)
        output->writers[i] =
            (RunWriter){&output->store, &output->runs[i], .block.budget = &stage->budget};
}

void output_deinit(Output *output) {
    merge_destroy(output->merge);
    for (int i = 0; i < output->shard_count; i++) {
        free(output->runs[i].blocks.items);
        buffer_deinit(&output->writers[i].block);
    }
    spill_file_destroy(output->store.file);
    pthread_mutex_destroy(&output->lock);
}

// Returns where the row goes.
static inline char *put_head(char *record, int shard, const Batch *batch, uint32_t row,
                             Placing placing) {
    uint64_t place = !batch->origins     ? placing.otherwise
                     : placing.by_origin ? placing.by_origin[batch->origins[row]]
                                         : batch->origins[row];
    uint64_t key =
        htobe64(place << PLACE_SHIFT | (uint64_t)shard << KIND_BITS | batch_kind(batch, row));
    memcpy(record, &(uint32_t){sizeof key}, sizeof(uint32_t));
    memcpy(record + sizeof(uint32_t), &key, sizeof key);
    return record + HEAD_BYTES;
}

static bool has_overflowed(const Output *output) {
    return output->bytes > output->room_bytes;
}

static bool finish_adding(Output *output, RunWriter *writer, size_t bytes, Error *err) {
    writer->block.length += bytes;
    output->bytes += bytes;
    return !has_overflowed(output) || writer->block.length < BLOCK_BYTES ||
           run_writer_flush(writer, err);
}

bool output_add(Output *output, int shard, const Batch *batch, Placing placing, Arena *scratch,
                Error *err) {
    size_t count = batch->row_count, total = count * HEAD_BYTES;
    size_t *lengths = ARENA_ARRAY(scratch, size_t, count);
    rows_measure(&output->store.format, batch, lengths);
    for (size_t row = 0; row < count; row++)
        total += lengths[row];

    RunWriter *writer = &output->writers[shard];
    char **rows = arena_allocate(scratch, count * sizeof *rows);
    char *next = buffer_reserve(&writer->block, total);
    for (uint32_t row = 0; row < count; row++) {
        rows[row] = put_head(next, shard, batch, row, placing);
        next = rows[row] + lengths[row];
    }
    rows_pack(&output->store.format, batch, rows);
    return finish_adding(output, writer, total, err);
}

bool output_add_packed(Output *output, int shard, const char *const *rows, const Batch *shape,
                       Placing placing, Error *err) {
    const RowFormat *format = &output->store.format;
    size_t total = (size_t)shape->row_count * HEAD_BYTES;
    for (uint32_t row = 0; row < shape->row_count; row++)
        total += row_bytes(format, rows[row]);

    RunWriter *writer = &output->writers[shard];
    char *next = buffer_reserve(&writer->block, total);
    for (uint32_t row = 0; row < shape->row_count; row++) {
        size_t bytes = row_bytes(format, rows[row]);
        next = mempcpy(put_head(next, shard, shape, row, placing), rows[row], bytes);
    }
    return finish_adding(output, writer, total, err);
}

bool output_seal(Output *output, Error *err) {
    if (output->bytes == 0) return true;
    for (int i = 0; i < output->shard_count; i++)
        output->runs[i].rest = buffer_bytes(&output->writers[i].block);
    output->merge = merge_create(&output->store, output->runs, (size_t)output->shard_count, err);
    return output->merge;
}

static bool take_records(Output *output, const char **rows, uint8_t *kinds, uint32_t *count,
                         Arena *arena, Error *err) {
    bool may_move = has_overflowed(output);
    const char *record;
    for (size_t total = 0; *count < output->batch_rows && total < PACKED_BATCH_BYTES &&
                           (record = merge_first(output->merge));
         ++*count) {
        const char *row = record + HEAD_BYTES;
        size_t bytes = row_bytes(&output->store.format, row);
        kinds[*count] = row[-1] & ((1 << KIND_BITS) - 1);
        rows[*count] = may_move ? arena_copy(arena, row, bytes) : row;
        total += bytes;
        if (!merge_advance(output->merge, err)) return false;
    }
    return true;
}

bool output_read(Output *output, Arena *arena, Batch *batch, uint64_t *number, Error *err) {
    const RowFormat *format = &output->store.format;
    *batch = (Batch){format->schema};
    if (!output->merge) return true;

    const char **rows = arena_allocate(arena, BATCH_ROWS * sizeof *rows);
    uint8_t *kinds = arena_allocate(arena, BATCH_ROWS);
    pthread_mutex_lock(&output->lock);
    bool ok = take_records(output, rows, kinds, &batch->row_count, arena, err);
    *number = output->batches_read++;
    pthread_mutex_unlock(&output->lock);
    if (!ok || batch->row_count == 0) return ok;

    Vector *columns = ARENA_ARRAY(arena, Vector, format->schema->field_count);
    rows_unpack(format, rows, batch->row_count, NULL, columns, arena);
    batch->columns = columns;
    batch->kinds = kinds;
    return true;
}

bool output_has_rows(const Output *output) {
    return output->merge && merge_first(output->merge);
}

void output_empty(Output *output) {
    if (output->bytes == 0) return;
    merge_destroy(output->merge);
    output->merge = NULL;
    output->bytes = 0;
    for (int i = 0; i < output->shard_count; i++) {
        Buffer *block = &output->writers[i].block;
        // The room that a busy shard took must not stay with it once another is the busy one.
        if (block->capacity > MAX(4 * block->length, BLOCK_BYTES)) buffer_deinit(block);
        block->length = 0;
        output->runs[i].blocks.count = 0;
        output->runs[i].largest_block_bytes = 0;
    }
}

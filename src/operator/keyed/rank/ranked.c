#include "operator/keyed/rank/ranked.h"

#include "expr/key_code.h"

#include <endian.h>

static void encode_orders(const Batch *batch, SortKeys order, Ranked *ranked, Arena *arena) {
    uint32_t count = batch->row_count;
    size_t *lengths = ARENA_ARRAY(arena, size_t, count);
    for (size_t i = 0; i < order.count; i++)
        sort_key_measure(&batch->columns[order.items[i].column], lengths);
    size_t total = (size_t)count * TURN_BYTES;
    for (uint32_t row = 0; row < count; row++)
        total += lengths[row];

    char *next = arena_allocate(arena, total);
    char **cursors = arena_allocate(arena, count * sizeof *cursors);
    for (uint32_t row = 0; row < count; row++) {
        cursors[row] = next;
        ranked[row].order = (Bytes){next, lengths[row] + TURN_BYTES};
        next += ranked[row].order.length;
    }
    for (size_t i = 0; i < order.count; i++)
        sort_key_write(&batch->columns[order.items[i].column], order.items[i], cursors);
}

static const Bytes *encode_identities(const Batch *batch, ColumnList identity, Arena *arena) {
    if (identity.count == 0) return NULL;
    Vector *columns = ARENA_ARRAY(arena, Vector, identity.count);
    for (size_t i = 0; i < identity.count; i++)
        columns[i] = batch->columns[identity.items[i]];
    return keys_encode(columns, identity.count, batch->row_count, arena);
}

Ranked *ranked_rows(const Keyed *keyed, const KeyedRows *rows) {
    const PlanRanking *ranking = keyed->plan->details;
    const Bytes *identities = encode_identities(&rows->batch, ranking->identity, keyed->arena);
    Ranked *ranked = arena_allocate(keyed->arena, rows->batch.row_count * sizeof *ranked);
    for (uint32_t row = 0; row < rows->batch.row_count; row++)
        ranked[row] = (Ranked){
            .identity = identities ? identities[row] : (Bytes){"", 0},
            .row = {rows->packed[row], row_bytes(keyed->formats, rows->packed[row])},
        };
    encode_orders(&rows->batch, ranking->order, ranked, keyed->arena);
    return ranked;
}

void ranked_set_turn(const Keyed *keyed, Ranked *ranked, uint64_t number) {
    const PlanRanking *ranking = keyed->plan->details;
    uint64_t turn = htobe64(ranking->prefers_later ? ~number : number);
    memcpy((char *)ranked->order.data + ranked->order.length - TURN_BYTES, &turn, TURN_BYTES);
}

#define GROW(output, member, room)                                                                 \
    ((output)->member = arena_resize((output)->keyed->arena, (output)->member,                     \
                                     (output)->count * sizeof *(output)->member,                   \
                                     (room) * sizeof *(output)->member))

void rank_output_grow(RankOutput *output) {
    output->capacity = MAX(2 * output->capacity, BATCH_ROWS);
    GROW(output, rows, output->capacity);
    GROW(output, kinds, output->capacity);
    GROW(output, origins, output->capacity);
    GROW(output, ranks, output->capacity);
}

// Rows are unpacked some at a time, to be given their ranks.
static bool emit_with_ranks(const RankOutput *output, const uint8_t *kinds, Error *err) {
    Keyed *keyed = output->keyed;
    size_t width = keyed->formats->schema->field_count;
    Vector *columns = ARENA_ARRAY(keyed->arena, Vector, width + 1);
    Arena scratch = {keyed->budget};
    bool ok = true;
    for (uint32_t first = 0, end = 0; ok && first < output->count; first = end) {
        for (size_t bytes = 0; end < output->count && bytes < PACKED_BATCH_BYTES / 8; end++)
            bytes += row_bytes(keyed->formats, output->rows[end]);
        rows_unpack(keyed->formats, output->rows + first, end - first, NULL, columns, &scratch);
        columns[width] =
            (Vector){type_of(TYPE_BIGINT), end - first, .values = output->ranks + first};
        Batch batch = {keyed->node->schema, columns, end - first,
                       output->has_origins ? output->origins + first : NULL,
                       .kinds = kinds ? kinds + first : NULL};
        ok = keyed_emit(keyed, &batch, err);
        arena_reset(&scratch);
    }
    arena_deinit(&scratch);
    return ok;
}

bool rank_output_flush(RankOutput *output, Error *err) {
    Keyed *keyed = output->keyed;
    const PlanRanking *ranking = keyed->plan->details;
    if (output->count == 0) return true;
    const uint8_t *kinds = keyed->plan->gives == CHANGES_APPEND ? NULL : output->kinds;
    bool ok = ranking->shows_rank ? emit_with_ranks(output, kinds, err)
                                  : keyed_emit_packed(keyed, output->rows, kinds,
                                                      output->has_origins ? output->origins : NULL,
                                                      output->count, err);
    output->count = 0;
    return ok;
}

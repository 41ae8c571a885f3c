// over_frame.c: moves frames along their partitions. A row is added to the accumulators as it
// enters, and taken back as it leaves, so it costs the same however long the frame is.
// An item in a frame's queue is the row's time if the frame is a RANGE, then its kept columns,
// packed.
#include "expr/aggregate.h"
#include "operator/keyed/over.h"

enum { STEP_MOVES = 2 * BATCH_ROWS, DRAIN_STEPS = 4 };

static void keep_column(Over *over, bool *is_kept, uint32_t column) {
    if (column == COLUMN_NONE || is_kept[column]) return;
    is_kept[column] = true;
    ARENA_PUSH(&over->arena, &over->kept_columns, column);
}

void over_plan_frame(Over *over) {
    const Type *input = over->keyed.formats[0].schema;
    const AggregateCalls *calls = &over->plan->calls;
    bool *is_kept = ARENA_ARRAY(&over->arena, bool, input->field_count);
    for (const AggregateCall *call = calls->items; call < calls->items + calls->count; call++) {
        for (size_t i = 0; i < call->arguments.count; i++)
            keep_column(over, is_kept, call->arguments.items[i]);
        keep_column(over, is_kept, call->filter);
    }
    Field *fields = ARENA_ARRAY(&over->arena, Field, over->kept_columns.count);
    for (size_t i = 0; i < over->kept_columns.count; i++)
        fields[i] = input->fields[over->kept_columns.items[i]];
    over->kept_format =
        row_format(type_row(&over->arena, fields, over->kept_columns.count), &over->arena);
}

// Rows that enter and leave frames, gathered for the accumulators.
typedef struct Moves {
    Over *over;
    const Partitions *partitions;
    VectorBuilder *results;
    Error *err;
    bool has_failed;
    uint32_t count, mark_count, step_count;
    const char *rows[STEP_MOVES];
    uint8_t kinds[STEP_MOVES];
    uint32_t groups[STEP_MOVES], marks[STEP_MOVES];
} Moves;

static Moves *moves_create(Over *over, const Partitions *partitions, VectorBuilder *results,
                           Error *err) {
    Moves *moves = arena_allocate(over->keyed.arena, sizeof(Moves));
    memset(moves, 0, offsetof(Moves, rows));
    moves->over = over;
    moves->partitions = partitions;
    moves->results = results;
    moves->err = err;
    return moves;
}

// One row can push any number out of a RANGE, so each step has its memory to itself.
static void take_step(Moves *moves) {
    Over *over = moves->over;
    Arena *outer = over->keyed.arena, *arena = over->keyed.arena = &over->step_arena;
    const Type *input = over->keyed.formats[0].schema;
    Vector *kept = ARENA_ARRAY(arena, Vector, over->kept_columns.count);
    Vector *columns = ARENA_ARRAY(arena, Vector, input->field_count);
    rows_unpack(&over->kept_format, moves->rows, moves->count, NULL, kept, arena);
    for (size_t i = 0; i < over->kept_columns.count; i++)
        columns[over->kept_columns.items[i]] = kept[i];

    GroupedRows rows = {&(Batch){input, columns, moves->count, .kinds = moves->kinds},
                        moves->partitions->groups, moves->partitions->count, moves->groups};
    if (moves->mark_count == 0) {
        accumulators_add(over->accumulators, &rows);
    } else if (!moves->has_failed) {
        moves->has_failed = !accumulators_trace(over->accumulators, &rows, moves->marks,
                                                moves->mark_count, moves->results, moves->err);
    }
    moves->count = moves->mark_count = 0;
    moves->step_count++;
    arena_reset(arena);
    over->keyed.arena = outer;
}

static void make_room(Moves *moves, uint32_t count) {
    if (moves->count + count > STEP_MOVES) take_step(moves);
}

static void add_move(Moves *moves, uint32_t partition, const char *row, RowKind kind) {
    moves->rows[moves->count] = row;
    moves->kinds[moves->count] = (uint8_t)kind;
    moves->groups[moves->count++] = partition;
}

static size_t time_bytes(const Over *over) {
    return over->plan->frame == OVER_RANGE ? sizeof(int64_t) : 0;
}

static void enter(Moves *moves, uint32_t partition, const char *row, int64_t time_us) {
    size_t lead = time_bytes(moves->over), bytes = row_bytes(&moves->over->kept_format, row);
    char *item = state_queue_push(&moves->partitions->frames[partition], lead + bytes);
    if (lead) memcpy(item, &time_us, sizeof time_us);
    memcpy(item + lead, row, bytes);
    add_move(moves, partition, row, ROW_INSERT);
}

// The frame's first row leaves, unless it is in a RANGE and no earlier than `start_us`. Returns
// that row, and leaves room for another move.
static const char *leave(Moves *moves, uint32_t partition, int64_t start_us) {
    StateQueue *queue = &moves->partitions->frames[partition];
    size_t lead = time_bytes(moves->over);
    Bytes item = state_queue_first(queue);
    int64_t time_us = INT64_MIN;
    if (item.data && lead) memcpy(&time_us, item.data, sizeof time_us);
    if (!item.data || time_us >= start_us) return NULL;

    make_room(moves, 2);
    const char *row = arena_copy(&moves->over->step_arena, item.data + lead, item.length - lead);
    state_queue_pop(queue);
    add_move(moves, partition, row, ROW_DELETE);
    return row;
}

// Returns how many rows a frame of ROWS has. Each leaves and enters again if it needs renewing.
static uint64_t prepare_frame(Moves *moves, uint32_t partition) {
    uint64_t most = (uint64_t)moves->over->plan->preceding + 1;
    uint64_t count = MIN((uint64_t)moves->partitions->heads[partition]->row_count, most);
    for (uint64_t i = 0; moves->partitions->needs_renewing[partition] && i < count; i++) {
        const char *row = leave(moves, partition, INT64_MAX);
        if (row) enter(moves, partition, row, 0);
    }
    return count;
}

static bool slide_bounded(Moves *moves, const Batch *batch, const int64_t *times_us,
                          const uint32_t *marks) {
    Over *over = moves->over;
    Arena *arena = over->keyed.arena;
    const Partitions *partitions = moves->partitions;
    Vector *kept = ARENA_ARRAY(arena, Vector, over->kept_columns.count);
    for (size_t i = 0; i < over->kept_columns.count; i++)
        kept[i] = batch->columns[over->kept_columns.items[i]];
    const char *const *rows = rows_pack_all(
        &over->kept_format, &(Batch){over->kept_format.schema, kept, batch->row_count}, arena);

    bool by_rows = over->plan->frame == OVER_ROWS;
    uint64_t *counts = ARENA_ARRAY(arena, uint64_t, partitions->count);
    for (uint32_t i = 0; by_rows && i < partitions->count; i++)
        counts[i] = prepare_frame(moves, i);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        uint32_t i = partitions->of_rows[row];
        make_room(moves, 1);
        enter(moves, i, rows[row], times_us[row]);
        if (by_rows && counts[i]++ > (uint64_t)over->plan->preceding) leave(moves, i, INT64_MAX);
        while (!by_rows && leave(moves, i, times_us[row] - over->plan->preceding)) {
        }
        if (*marks != row) continue;
        moves->marks[moves->mark_count++] = moves->count - 1;
        marks++;
    }
    take_step(moves);
    return !moves->has_failed;
}

// Lists the rows after which a result is taken: the last of each set of peers. `sources` gets the
// result that each row has.
static uint32_t find_marks(Over *over, const Partitions *partitions, uint32_t row_count,
                           const int64_t *times_us, uint32_t *marks, uint32_t *sources) {
    uint32_t *last_peers = ARENA_ARRAY(over->keyed.arena, uint32_t, partitions->count), count = 0;
    for (uint32_t row = row_count; row-- > 0;) {
        uint32_t *last = &last_peers[partitions->of_rows[row]];
        if (*last == 0 || !over->plan->has_peers || times_us[*last] != times_us[row]) *last = row;
        sources[row] = *last;
    }
    uint32_t *numbers = arena_allocate(over->keyed.arena, row_count * sizeof(uint32_t));
    for (uint32_t row = 0; row < row_count; row++) {
        numbers[row] = count;
        if (sources[row] == row) marks[count++] = row;
    }
    for (uint32_t row = 0; row < row_count; row++)
        sources[row] = numbers[sources[row]];
    return count;
}

bool over_slide(Over *over, const Partitions *partitions, const Batch *batch,
                const int64_t *times_us, Vector *results, Error *err) {
    Arena *arena = over->keyed.arena;
    const AggregateCalls *calls = &over->plan->calls;
    if (calls->count == 0) return true;
    uint32_t *marks = arena_allocate(arena, batch->row_count * sizeof(uint32_t));
    uint32_t *sources = arena_allocate(arena, batch->row_count * sizeof(uint32_t));
    uint32_t count = find_marks(over, partitions, batch->row_count, times_us, marks, sources);
    VectorBuilder *builders = ARENA_ARRAY(arena, VectorBuilder, calls->count);
    for (size_t i = 0; i < calls->count; i++)
        builder_init(&builders[i], calls->items[i].aggregate->type, count, arena);

    GroupedRows rows = {batch, partitions->groups, partitions->count, partitions->of_rows};
    if (over->plan->frame == OVER_UNBOUNDED
            ? !accumulators_trace(over->accumulators, &rows, marks, count, builders, err)
            : !slide_bounded(moves_create(over, partitions, builders, err), batch, times_us, marks))
        return false;
    for (size_t i = 0; i < calls->count; i++) {
        results[i] = builder_finish(&builders[i]);
        if (count < batch->row_count)
            results[i] = vector_gather(&results[i], sources, batch->row_count, arena);
    }
    return true;
}

void over_drain(Over *over, const Partitions *partitions, const bool *is_over) {
    Moves *moves = moves_create(over, partitions, NULL, NULL);
    for (uint32_t i = 0; i < partitions->count; i++)
        while (is_over[i] && moves->step_count < DRAIN_STEPS && leave(moves, i, INT64_MAX)) {
        }
    take_step(moves);
}

// window.c: functions with OVER. Partitions are dealt by hash to lanes. Each lane sorts its rows,
// and then works along them on a tape.
#include "expr/aggregates/table.h"
#include "expr/key_hash.h"
#include "operator/lanes.h"
#include "operator/window_frame.h"

// Every worker keeps rows for every lane, so more lanes would make for short runs.
enum { LANES_MAX = 16, RESULT_BYTES = 1 << 20, LANE_ORDER_BITS = 40 };

typedef struct WindowLane {
    Budget budget; // Of the sorter.
    Sorter *sorter;
    Tape tape;
    MovingFrame *frames; // For each call. Those of ranks and shifts are not used.
    WindowRow row;
    int64_t dense_rank;
    uint64_t batches_given;
} WindowLane;

typedef struct Window {
    Stage stage;
    const PlanWindow *plan;
    Arena arena;
    Budget frames_budget;
    SpillFile *file;
    Lanes turns;
    WindowLane *lanes;
} Window;

static SortKeys sort_keys_of(const PlanWindow *plan, Arena *arena) {
    SortKeys keys = {0};
    for (size_t i = 0; i < plan->partition.count; i++)
        ARENA_PUSH(arena, &keys, (SortKey){plan->partition.items[i]});
    for (size_t i = 0; i < plan->order.count; i++)
        ARENA_PUSH(arena, &keys, plan->order.items[i]);
    return keys;
}

static void window_open(Stage *stage) {
    Window *window = (Window *)stage;
    const PlanWindow *plan = window->plan = &stage->plan->window;
    int lane_count = plan->partition.count > 0 ? MIN(stage->workers, LANES_MAX) : 1;
    SortKeys keys = sort_keys_of(plan, &window->arena);
    window->file = spill_file_create(stage->spill_folder, &stage->spilled_bytes);
    window->frames_budget =
        (Budget){stage->budget.parent->limit_bytes / 2, .parent = &stage->budget};
    window->turns = lanes_create(lane_count);
    window->lanes = ARENA_ARRAY(&window->arena, WindowLane, (size_t)lane_count);

    for (WindowLane *lane = window->lanes; lane < window->lanes + lane_count; lane++) {
        lane->budget =
            (Budget){stage->budget.limit_bytes / (size_t)lane_count, .parent = &stage->budget};
        lane->sorter = sorter_create(&(SorterSpec){stage->plan->inputs[0]->schema, keys.items,
                                                   keys.count, stage->workers, &lane->budget,
                                                   stage->spill_folder, &stage->spilled_bytes,
                                                   stage->stop, .later_first = plan->later_first});
        tape_init(&lane->tape, stage, lane->sorter, window->file);
        lane->frames = ARENA_ARRAY(&window->arena, MovingFrame, plan->calls.count);
        for (size_t i = 0; i < plan->calls.count; i++)
            frame_init(&lane->frames[i], &lane->tape, &plan->calls.items[i],
                       &window->frames_budget);
    }
}

static bool window_push(Stage *stage, Operator *op, int input, const Batch *batch, Error *err) {
    Window *window = (Window *)stage;
    const OperatorContext *context = op->context;
    uint32_t lane_count = (uint32_t)window->turns.count;
    if (lane_count == 1)
        return sorter_add(window->lanes->sorter, context->worker, batch, context->order, err);

    uint64_t *hashes = ARENA_ARRAY(context->arena, uint64_t, batch->row_count);
    uint32_t *rows = arena_allocate(context->arena, batch->row_count * sizeof *rows);
    for (size_t i = 0; i < window->plan->partition.count; i++)
        key_hash_column(&batch->columns[window->plan->partition.items[i]], hashes);
    for (uint32_t lane = 0; lane < lane_count; lane++) {
        uint32_t count = 0;
        for (uint32_t row = 0; row < batch->row_count; row++) {
            rows[count] = row;
            count += key_group_of(hashes[row]) * lane_count / KEY_GROUPS == lane;
        }
        if (count == 0) continue;
        Batch part = batch_gather(batch, rows, count, context->arena);
        if (!sorter_add(window->lanes[lane].sorter, context->worker, &part, context->order, err))
            return false;
    }
    return true;
}

static bool window_settle(Stage *stage, TaskPool *pool, Error *err) {
    Window *window = (Window *)stage;
    if (lanes_have_ended(window->turns)) stage->status = STAGE_DONE;
    if (stage->status != STAGE_WAITING || !stage->input_ended[0]) return true;
    for (int lane = 0; lane < window->turns.count; lane++)
        if (!sorter_finish(window->lanes[lane].sorter, pool, err)) return false;
    stage->status = STAGE_READY;
    return true;
}

// The first tiles take one row more than the others.
static uint64_t tile_of(uint64_t index, uint64_t rows, uint64_t tiles) {
    uint64_t size = rows / tiles, larger = rows % tiles;
    return 1 + (index < larger * (size + 1) ? index / (size + 1) : (index - larger) / size);
}

static Value rank_of(const WindowLane *lane, const Aggregate *aggregate) {
    const WindowRow *row = &lane->row;
    uint64_t first = row->partition.start, rows = row->partition.end - first;
    switch ((WindowFunction)aggregate->function->variant) {
    case WINDOW_ROW_NUMBER: return (Value){.integer = (int64_t)(row->number - first + 1)};
    case WINDOW_RANK: return (Value){.integer = (int64_t)(row->peers.start - first + 1)};
    case WINDOW_DENSE_RANK: return (Value){.integer = lane->dense_rank};
    case WINDOW_PERCENT_RANK:
        return (Value){.real = (double)(row->peers.start - first) / (double)MAX(rows - 1, 1)};
    case WINDOW_CUME_DIST: return (Value){.real = (double)(row->peers.end - first) / (double)rows};
    case WINDOW_NTILE:
        return (Value){.integer =
                           (int64_t)tile_of(row->number - first, rows,
                                            (uint64_t)expr_value(aggregate->constant).integer)};
    default: UNREACHABLE();
    }
}

// LAG and LEAD.
static bool append_shifted(WindowLane *lane, const AggregateCall *call, VectorBuilder *out,
                           Error *err) {
    const WindowRow *row = &lane->row;
    const Aggregate *aggregate = call->aggregate;
    Int128 offset = aggregate->constant ? expr_value(aggregate->constant).integer : 1;
    Int128 number = row->number + (aggregate->function->variant == WINDOW_LAG ? -offset : offset);
    if (number >= row->partition.start && number < row->partition.end) {
        const TapeBlock *block = tape_fetch(&lane->tape, (uint64_t)number, err);
        if (!block) return false;
        builder_append_row(out, call_argument(call, block->columns),
                           (uint32_t)(number - block->first));
    } else if (call->arguments.count > 1) {
        builder_append_row(out, &row->block->columns[call->arguments.items[1]],
                           (uint32_t)(row->number - row->block->first));
    } else {
        builder_append_null(out);
    }
    return true;
}

static bool append_results(const PlanWindow *plan, WindowLane *lane, VectorBuilder *results,
                           Error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < plan->calls.count; i++) {
        const Aggregate *aggregate = plan->calls.items[i].aggregate;
        if (aggregate->accumulator) {
            ok = frame_evaluate(&lane->frames[i], &lane->row, &results[i], err);
        } else if (plan->calls.items[i].arguments.count > 0) {
            ok = append_shifted(lane, &plan->calls.items[i], &results[i], err);
        } else {
            builder_append_value(&results[i], rank_of(lane, aggregate));
        }
    }
    return ok;
}

// Finds the partition and the peers of the row that the lane has come to. May be repeated.
static bool place_row(WindowLane *lane, Error *err) {
    WindowRow *row = &lane->row;
    if (row->number == row->partition.end) {
        row->partition.start = row->number;
        lane->dense_rank = 0;
        if (!tape_find_partition_end(&lane->tape, row->number, &row->partition.end, err))
            return false;
    }
    if (row->number < row->peers.end) return true;
    row->peers.start = row->number;
    lane->dense_rank++;
    return tape_find_peers_end(&lane->tape, row->number, &row->peers.end, err);
}

// Gives the rest of one block, or less if the results are large.
static bool emit_rows(const Window *window, WindowLane *lane, Operator *op, Error *err) {
    const Type *schema = window->stage.plan->schema, *input = window->stage.plan->inputs[0]->schema;
    size_t call_count = window->plan->calls.count;
    Arena *arena = op->context->arena;
    WindowRow *row = &lane->row;
    tape_drop_before(&lane->tape, row->partition.start);
    const TapeBlock *block = row->block = tape_pin(&lane->tape, row->number, err);
    if (!block) return false;

    VectorBuilder *results = ARENA_ARRAY(arena, VectorBuilder, call_count);
    for (size_t i = 0; i < call_count; i++)
        builder_init(&results[i], schema->fields[input->field_count + i].type,
                     (uint32_t)(block->end - row->number), arena);
    uint32_t rows[BATCH_ROWS], count = 0;
    for (size_t bytes_max = arena->used_bytes + RESULT_BYTES;
         row->number < block->end && arena->used_bytes < bytes_max; row->number++) {
        if (!place_row(lane, err) || !append_results(window->plan, lane, results, err))
            return false;
        rows[count++] = (uint32_t)(row->number - block->first);
    }

    Vector *columns = ARENA_ARRAY(arena, Vector, schema->field_count);
    operator_gather(op, &(Batch){input, block->columns}, rows, count, columns);
    for (size_t i = 0; i < call_count; i++)
        columns[input->field_count + i] = builder_finish(&results[i]);
    return operator_emit(op, &(Batch){schema, columns, count}, err);
}

static bool window_produce(Stage *stage, Operator *op, bool *more, Error *err) {
    Window *window = (Window *)stage;
    int number = lanes_take(window->turns, op->context->worker);
    *more = number != LANE_NONE;
    if (!*more) return true;

    WindowLane *lane = &window->lanes[number];
    op->context->order = ((uint64_t)number << LANE_ORDER_BITS) + lane->batches_given++;
    bool ok = place_row(lane, err);
    bool ended = lane->row.number == lane->row.partition.end;
    ok = ok && (ended || emit_rows(window, lane, op, err));
    lanes_give_back(window->turns, number, ended || !ok);
    return ok;
}

static void window_close(Stage *stage) {
    Window *window = (Window *)stage;
    for (WindowLane *lane = window->lanes; lane < window->lanes + window->turns.count; lane++) {
        for (size_t i = 0; i < window->plan->calls.count; i++)
            frame_deinit(&lane->frames[i]);
        tape_deinit(&lane->tape);
        sorter_destroy(lane->sorter);
    }
    spill_file_destroy(window->file);
    free(window->turns.states);
    arena_deinit(&window->arena);
}

const StageType window_stage = {sizeof(Window), window_open,    window_push,
                                window_settle,  window_produce, window_close};

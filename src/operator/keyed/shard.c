// A waiting row is stored as its kind and then the packed row. Its time in the queue is doubled,
// and one more for the first input, so that of two rows of one time the second input's comes first.
#include "operator/keyed/shard.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/time_text.h"
#include "expr/key_code.h"
#include "format/json_writer.h"
#include "state/state.h"

enum { TABLE_TIMERS = KEYED_TABLES_MAX, TABLE_WAITING, TABLES_OF_A_STAGE = 16 };

// Nothing tells how much a timer will load or give, so their number follows the last turn's size.
enum { TURN_TIMERS_MIN = 8, TURN_BYTES = 2 << 20 };

#define WAITING_US_MAX (INT64_MAX / 2 - 1)

struct KeyedShard {
    KeyedWork *work;
    int number;
    const KeyedType *type;
    Keyed *keyed; // Once it is open.
    StateShard *state;
    TimeQueue *timers, *waiting;
    int64_t last_time_us;
    size_t timers_max; // To fire in one turn.

    // For one turn.
    Arena *arena, *emit_arena;
    Placing placing;
    TimedItems new_timers;

    Arena reject_arena;
    RowRejects rejects;
    const char *late_reason; // At this watermark, once it was needed.
};

// What an operator may call.

StateTable *keyed_table(Keyed *keyed, int number, int64_t ttl_ms) {
    const KeyedShard *shard = keyed->shard;
    uint32_t id = shard->work->stage->state_number * TABLES_OF_A_STAGE + (uint32_t)number;
    return state_shard_table(shard->state, id, ttl_ms);
}

void keyed_set_timer(Keyed *keyed, int64_t time_us, Bytes item) {
    KeyedShard *shard = keyed->shard;
    item.data = arena_text(shard->arena, item);
    ARENA_PUSH(shard->arena, &shard->new_timers, (TimedItem){MIN(time_us, TIME_END), item});
}

bool keyed_emit(Keyed *keyed, const Batch *batch, Error *err) {
    KeyedShard *shard = keyed->shard;
    if (batch->row_count == 0) return true;
    DEBUG_ASSERT(batch_is_valid(batch));
    arena_reset(shard->emit_arena);
    return output_add(&shard->work->output, shard->number, batch, shard->placing, shard->emit_arena,
                      err);
}

bool keyed_emit_packed(Keyed *keyed, const char *const *rows, const uint8_t *kinds,
                       const uint32_t *origins, uint32_t count, Error *err) {
    KeyedShard *shard = keyed->shard;
    Batch shape = {.row_count = count, .origins = origins, .kinds = kinds};
    return output_add_packed(&shard->work->output, shard->number, rows, &shape, shard->placing,
                             err);
}

static void add_reject(KeyedShard *shard, RowReject reject, const Batch *batch, uint32_t row) {
    Arena *arena = &shard->reject_arena;
    if (shard->work->stage->keeps_rejects || reject.kind == REJECT_FAILED)
        reject.row = json_row_text(batch, row, arena);
    ARENA_PUSH(arena, &shard->rejects, reject);
}

static const char *describe_lateness(const Keyed *keyed, Arena *arena) {
    char time[TIME_TEXT_MAX];
    size_t length = timestamp_print(keyed->watermark_us, 3, ' ', time);
    return arena_printf(arena, "the watermark was already %.*s", (int)length, time);
}

void keyed_report_late(Keyed *keyed, const Batch *batch, uint32_t row) {
    KeyedShard *shard = keyed->shard;
    if (!shard->late_reason) shard->late_reason = describe_lateness(keyed, &shard->reject_arena);
    add_reject(shard, (RowReject){REJECT_LATE, shard->late_reason, keyed->plan->span}, batch, row);
}

void keyed_report_failure(Keyed *keyed, const Batch *batch, uint32_t row,
                          const RowFailure *failure) {
    const char *reason = arena_strdup(&keyed->shard->reject_arena, failure->reason);
    add_reject(keyed->shard, (RowReject){REJECT_FAILED, reason, failure->span}, batch, row);
}

// Turns.

static void begin_turn(KeyedShard *shard) {
    arena_reset(shard->arena);
    shard->new_timers = (TimedItems){0};
    shard->keyed->arena = shard->arena;
    state_shard_begin_turn(shard->state, shard->keyed->now_ms);
}

// A failure of the state goes first, since it may be what made the operator fail.
static bool end_turn(KeyedShard *shard, bool ok, Error *err) {
    if (shard->new_timers.count > 0)
        time_queue_push(shard->timers, shard->new_timers.items, shard->new_timers.count);
    return state_shard_end_turn(shard->state, err) && ok;
}

// The clock is read once, so that the input which goes first does not seem to have come earlier.
static void begin_run(KeyedShard *shard, int worker) {
    shard->keyed->now_ms = clock_steady_us() / MICROS_PER_MILLI;
    shard->arena = &shard->work->scratch[2 * (size_t)worker];
    shard->emit_arena = shard->arena + 1;
}

KeyedShard *keyed_shard_open(KeyedWork *work, int number, int64_t watermark_us, Error *err) {
    Stage *stage = work->stage;
    const KeyedType *type = keyed_type(stage->plan->keyed->kind);
    Keyed *keyed = memory_zeroed(1, type->bytes);
    KeyedShard *shard = NEW(KeyedShard);
    *shard = (KeyedShard){work,
                          number,
                          type,
                          keyed,
                          state_shard(stage->state, number),
                          .last_time_us = TIME_NONE,
                          .timers_max = TURN_TIMERS_MIN,
                          .reject_arena.budget = &stage->budget};
    *keyed = (Keyed){stage->plan,
                     stage->plan->keyed,
                     work->formats,
                     .budget = &stage->budget,
                     .watermark_us = watermark_us,
                     .complete_us = watermark_us,
                     .shard = shard};

    begin_run(shard, 0);
    begin_turn(shard);
    shard->timers = time_queue_open(keyed_table(keyed, TABLE_TIMERS, 0), &stage->budget);
    shard->waiting = time_queue_open(keyed_table(keyed, TABLE_WAITING, 0), &stage->budget);
    type->open(keyed);
    if (end_turn(shard, true, err)) return shard;
    keyed_shard_close(shard);
    return NULL;
}

void keyed_shard_close(KeyedShard *shard) {
    if (!shard) return;
    if (shard->type->close) shard->type->close(shard->keyed);
    time_queue_close(shard->timers);
    time_queue_close(shard->waiting);
    arena_deinit(&shard->reject_arena);
    free(shard->keyed);
    free(shard);
}

// Rows.

static Batch unpack(const KeyedShard *shard, int input, PackedRows rows, const bool *wanted) {
    const RowFormat *format = &shard->work->formats[input];
    Vector *columns = ARENA_ARRAY(shard->arena, Vector, format->schema->field_count);
    rows_unpack(format, rows.rows, rows.count, wanted, columns, shard->arena);
    return (Batch){format->schema, columns, rows.count, rows.places};
}

static KeyedRows present(const KeyedShard *shard, int input, PackedRows rows, bool is_late) {
    const KeyedInput *plan = &shard->keyed->plan->inputs[input];
    Arena *arena = shard->arena;
    KeyedRows out = {{shard->work->formats[input].schema}, rows.rows};
    if (rows.count == 0) return out;
    out.batch = unpack(shard, input, rows, NULL);
    out.is_late = is_late;

    if (plan->mode != CHANGES_APPEND) {
        uint8_t *kinds = arena_allocate(arena, rows.count);
        for (uint32_t row = 0; row < rows.count; row++)
            kinds[row] = (uint8_t)rows.rows[row][-1];
        out.batch.kinds = kinds;
    }

    Vector *keys = ARENA_ARRAY(arena, Vector, plan->keys.count);
    for (size_t i = 0; i < plan->keys.count; i++)
        keys[i] = out.batch.columns[plan->keys.items[i]];
    if (plan->keys.count > 0) {
        out.keys = keys_encode(keys, plan->keys.count, rows.count, arena);
        return out;
    }
    Bytes *empty = arena_allocate(arena, rows.count * sizeof *empty);
    for (uint32_t row = 0; row < rows.count; row++)
        empty[row] = (Bytes){rows.rows[0], 0};
    out.keys = empty;
    return out;
}

static bool push(KeyedShard *shard, const PackedRows *rows, bool is_late, Error *err) {
    KeyedRows inputs[2] = {0};
    for (size_t i = 0; i < shard->keyed->node->input_count; i++)
        inputs[i] = present(shard, (int)i, rows[i], is_late);
    return shard->type->push(shard->keyed, inputs, err);
}

static void report_timeless(KeyedShard *shard, int input, const char *row) {
    Batch batch = unpack(shard, input, (PackedRows){&row, .count = 1}, NULL);
    RowFailure failure = {0, "its time is NULL", shard->keyed->plan->span};
    keyed_report_failure(shard->keyed, &batch, 0, &failure);
}

// Returns those that are late.
static PackedRows set_aside(KeyedShard *shard, int input, PackedRows rows) {
    const RowFormat *format = &shard->work->formats[input];
    uint32_t column = shard->keyed->plan->inputs[input].time;
    bool *wanted = ARENA_ARRAY(shard->arena, bool, format->schema->field_count);
    wanted[column] = true;
    const Vector *times = &unpack(shard, input, rows, wanted).columns[column];

    PackedRows late = packed_rows_create(rows.count, shard->arena);
    TimedItem *items = arena_allocate(shard->arena, rows.count * sizeof *items);
    size_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        const char *row = rows.rows[i];
        int64_t time_us = ((const int64_t *)times->values)[i];
        if (vector_is_null(times, i)) {
            report_timeless(shard, input, row);
        } else if (time_us <= shard->keyed->watermark_us) {
            packed_rows_add(&late, row, rows.places[i]);
        } else {
            time_us = MAX(MIN(time_us, WAITING_US_MAX), -WAITING_US_MAX);
            items[count++] =
                (TimedItem){2 * time_us + !input, {row - 1, row_bytes(format, row) + 1}};
        }
    }
    if (count > 0) time_queue_push(shard->waiting, items, count);
    return late;
}

static bool take_input(KeyedShard *shard, int input, Error *err) {
    ExchangeReader reader = {&shard->work->exchanges[input], shard->number};
    bool waits = shard->keyed->plan->inputs[input].waits;
    while (reader.parcel < reader.exchange->parcels.count) {
        begin_turn(shard);
        PackedRows rows[2] = {0};
        rows[input] = exchange_read(&reader, shard->arena);
        if (waits && rows[input].count > 0) rows[input] = set_aside(shard, input, rows[input]);
        bool any = rows[input].count > 0;
        if (any) shard->placing = (Placing){NULL, rows[input].places[rows[input].count - 1]};
        if (!end_turn(shard, !any || push(shard, rows, waits, err), err)) return false;
    }
    return true;
}

// Time.

// What time sets off comes after all that a round's rows do.
static uint64_t place_in_time(int64_t time_us) {
    return OUTPUT_PLACES / 2 + (uint64_t)(time_us / MICROS_PER_MILLI);
}

static int64_t first_waiting_us(const KeyedShard *shard) {
    int64_t first = time_queue_first(shard->waiting);
    return first == INT64_MAX ? first : floor_divide(first, 2);
}

static void note_progress(KeyedShard *shard) {
    shard->keyed->complete_us = MIN(shard->keyed->watermark_us, first_waiting_us(shard) - 1);
}

static bool release_rows(KeyedShard *shard, Error *err) {
    int64_t until_us = MIN(shard->keyed->watermark_us, WAITING_US_MAX);
    TimedItems due = time_queue_pop(shard->waiting, 2 * until_us + 1, BATCH_ROWS, shard->arena);
    if (due.count == 0) return true;
    note_progress(shard);

    PackedRows rows[2] = {packed_rows_create(due.count, shard->arena),
                          packed_rows_create(due.count, shard->arena)};
    uint64_t *places = arena_allocate(shard->arena, due.count * sizeof *places);
    int64_t time_us = 0;
    for (uint32_t i = 0; i < due.count; i++) {
        time_us = floor_divide(due.items[i].time_us, 2);
        places[i] = place_in_time(time_us);
        packed_rows_add(&rows[due.items[i].time_us == 2 * time_us], due.items[i].item.data + 1, i);
    }
    shard->placing = (Placing){places, places[0]};
    shard->last_time_us = MAX(shard->last_time_us, time_us);
    return push(shard, rows, false, err);
}

static bool fire_timers(KeyedShard *shard, Error *err) {
    TimedItems due =
        time_queue_pop(shard->timers, shard->keyed->complete_us, shard->timers_max, shard->arena);
    if (due.count == 0) return true;
    shard->placing = (Placing){NULL, place_in_time(due.items[0].time_us)};
    // A timer for the end of the input says nothing of how far time has come.
    for (size_t i = 0; i < due.count && due.items[i].time_us < TIME_END; i++)
        shard->last_time_us = MAX(shard->last_time_us, due.items[i].time_us);
    bool ok = shard->type->fire(shard->keyed, due.items, due.count, err);

    size_t fitting = due.count * TURN_BYTES / MAX(shard->arena->used_bytes, 1);
    size_t ceiling = MIN(4 * shard->timers_max, BATCH_ROWS);
    shard->timers_max = MAX(MIN(fitting, ceiling), TURN_TIMERS_MIN);
    return ok;
}

static bool advance(KeyedShard *shard, int64_t watermark_us, Error *err) {
    shard->keyed->watermark_us = watermark_us;
    shard->late_reason = NULL;
    note_progress(shard);
    while (keyed_shard_next_time(shard) <= watermark_us &&
           !output_has_plenty(&shard->work->output)) {
        begin_turn(shard);
        bool ok = time_queue_first(shard->timers) <= shard->keyed->complete_us
                      ? fire_timers(shard, err)
                      : release_rows(shard, err);
        if (!end_turn(shard, ok, err)) return false;
    }
    return true;
}

bool keyed_shard_run(KeyedShard *shard, int worker, int64_t watermark_us, Error *err) {
    begin_run(shard, worker);
    arena_deinit(&shard->reject_arena);
    shard->rejects = (RowRejects){0};
    shard->late_reason = NULL;
    for (int input = (int)shard->keyed->node->input_count; input-- > 0;)
        if (!take_input(shard, input, err)) return false;
    return advance(shard, watermark_us, err);
}

int64_t keyed_shard_next_time(const KeyedShard *shard) {
    return MIN(time_queue_first(shard->timers), first_waiting_us(shard));
}

int64_t keyed_shard_last_time(const KeyedShard *shard) {
    return shard->last_time_us;
}

RowRejects keyed_shard_rejects(const KeyedShard *shard) {
    return shard->rejects;
}

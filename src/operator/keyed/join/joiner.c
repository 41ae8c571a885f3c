#include "operator/keyed/join/joiner.h"

#include "operator/join/shape.h"

typedef struct JoinResults {
    uint32_t count;
    size_t bytes;
    const char *rows[2][BATCH_ROWS];
    uint32_t origins[BATCH_ROWS];
    uint8_t kinds[BATCH_ROWS], marks[BATCH_ROWS];
} JoinResults;

static size_t left_width(const Joiner *joiner) {
    return joiner->keyed.formats[0].schema->field_count;
}

static void prepare_condition(Joiner *joiner, const Expr *condition) {
    LIST(Field) fields = {0};
    for (int side = 0; side < 2; side++) {
        const Type *schema = joiner->keyed.formats[side].schema;
        for (size_t i = 0; i < schema->field_count; i++)
            ARENA_PUSH(&joiner->lasting, &fields, schema->fields[i]);
    }
    joiner->pair = type_row(&joiner->lasting, fields.items, fields.count);
    joiner->condition_reads = ARENA_ARRAY(&joiner->lasting, bool, fields.count);
    expr_mark_columns(condition, joiner->condition_reads);
    joiner->condition = evaluator_create(&condition, 1);
}

void joiner_open(Joiner *joiner, const HolderOptions options[2]) {
    Keyed *keyed = &joiner->keyed;
    joiner->plan = keyed->plan->details;
    joiner->kind = joiner->plan->join.kind;
    joiner->testing.budget = joiner->giving.budget = keyed->budget;
    for (int side = 0; side < 2; side++)
        holder_init(&joiner->holders[side], keyed, side, options[side]);
    if (joiner->plan->join.condition) prepare_condition(joiner, joiner->plan->join.condition);
}

void joiner_close(Keyed *keyed) {
    Joiner *joiner = (Joiner *)keyed;
    for (int side = 0; side < 2; side++)
        holder_deinit(&joiner->holders[side]);
    evaluator_destroy(joiner->condition);
    arena_deinit(&joiner->lasting);
    arena_deinit(&joiner->testing);
    arena_deinit(&joiner->giving);
}

void joiner_begin(Joiner *joiner, Error *err) {
    joiner->err = err;
    joiner->has_failed = joiner->has_origins = false;
    joiner->row_kind = ROW_INSERT;
    joiner->results = arena_allocate(joiner->keyed.arena, sizeof(JoinResults));
    joiner->results->count = 0;
    joiner->results->bytes = 0;
}

static void flush(Joiner *joiner) {
    Keyed *keyed = &joiner->keyed;
    JoinResults *results = joiner->results;
    Arena *arena = &joiner->giving;
    const Type *schema = keyed->node->schema;
    const bool *is_read = joiner->plan->is_read;
    size_t width = left_width(joiner);
    uint32_t count = results->count;

    Vector *columns = ARENA_ARRAY(arena, Vector, schema->field_count);
    rows_unpack(&keyed->formats[0], results->rows[0], count, is_read, columns, arena);
    if (join_gives_right(joiner->kind))
        rows_unpack(&keyed->formats[1], results->rows[1], count, is_read + width, columns + width,
                    arena);
    if (joiner->kind == JOIN_MARK)
        columns[width] = (Vector){type_of(TYPE_BOOLEAN), count, NULL, results->marks};
    for (size_t i = 0; i < schema->field_count; i++)
        if (!columns[i].type) columns[i] = vector_nulls(schema->fields[i].type, count, arena);

    Batch batch = {schema, columns, count, joiner->has_origins ? results->origins : NULL,
                   .kinds = keyed->plan->gives == CHANGES_APPEND ? NULL : results->kinds};
    joiner->has_failed = joiner->has_failed || !keyed_emit(keyed, &batch, joiner->err);
    results->count = 0;
    results->bytes = 0;
    arena_reset(arena);
}

bool joiner_end(Joiner *joiner) {
    if (joiner->results->count > 0) flush(joiner);
    return !joiner->has_failed;
}

static void give(Joiner *joiner, int side, const char *row, const char *partner, bool mark) {
    JoinResults *results = joiner->results;
    const RowFormat *formats = joiner->keyed.formats;
    uint32_t at = results->count++;
    results->rows[side][at] = row;
    results->rows[!side][at] = partner;
    results->origins[at] = joiner->origin;
    results->kinds[at] = (uint8_t)joiner->row_kind;
    results->marks[at] = mark;
    results->bytes += row_bytes(&formats[side], row) + row_bytes(&formats[!side], partner);
    if (results->count == BATCH_ROWS || results->bytes >= PACKED_BATCH_BYTES) flush(joiner);
}

static const char *copy_row(Joiner *joiner, int side, const char *row) {
    return arena_copy(&joiner->giving, row, row_bytes(&joiner->keyed.formats[side], row));
}

void joiner_give_pair(Joiner *joiner, int side, const char *row, const char *held) {
    give(joiner, side, row, copy_row(joiner, !side, held), true);
}

void joiner_give_held_pair(Joiner *joiner, const char *left, const char *right) {
    joiner_give_pair(joiner, 0, copy_row(joiner, 0, left), right);
}

void joiner_give_alone(Joiner *joiner, int side, const char *row, bool is_matched) {
    JoinKind kind = joiner->kind;
    if (!join_shows_alone(kind, side)) return;
    if (kind != JOIN_MARK && is_matched != (kind == JOIN_SEMI)) return;
    give(joiner, side, copy_row(joiner, side, row), joiner->keyed.formats[!side].null_row,
         is_matched);
}

void joiner_check_single(Joiner *joiner, uint64_t matches) {
    if (joiner->kind != JOIN_SINGLE || matches < 2 || joiner->has_failed) return;
    error_set(joiner->err, ERR_INPUT,
              "a subquery that stands for one value gave more than one row");
    error_at(joiner->err, joiner->plan->join.span);
    joiner->has_failed = true;
}

// Only the columns that the condition reads are unpacked, until a pair has to be reported.
static Batch unpack_pairs(Joiner *joiner, const char **const rows[2], uint32_t count,
                          const bool *wanted) {
    size_t width = left_width(joiner);
    Vector *columns = ARENA_ARRAY(&joiner->testing, Vector, joiner->pair->field_count);
    rows_unpack(&joiner->keyed.formats[0], rows[0], count, wanted, columns, &joiner->testing);
    rows_unpack(&joiner->keyed.formats[1], rows[1], count, wanted ? wanted + width : NULL,
                columns + width, &joiner->testing);
    return (Batch){joiner->pair, columns, count};
}

const bool *joiner_test(Joiner *joiner, int side, const char *row, const HeldRow *partners,
                        size_t count) {
    if (!joiner->condition) return NULL;
    Arena *arena = &joiner->testing;
    arena_reset(arena);
    const char **own = arena_allocate(arena, 2 * count * sizeof *own), **others = own + count;
    for (size_t i = 0; i < count; i++) {
        own[i] = row;
        others[i] = partners[i].row;
    }
    const char **const rows[] = {side ? others : own, side ? own : others};
    Batch pairs = unpack_pairs(joiner, rows, (uint32_t)count, joiner->condition_reads);
    Evaluation result = evaluator_run(joiner->condition, &pairs, arena);

    bool *meets = arena_allocate(arena, count);
    const uint8_t *truth = result.columns->values;
    for (uint32_t i = 0; i < count; i++)
        meets[i] = truth[i] && !vector_is_null(result.columns, i);
    if (result.failure_count > 0) pairs = unpack_pairs(joiner, rows, (uint32_t)count, NULL);
    for (uint32_t i = 0; i < result.failure_count; i++) {
        meets[result.failures[i].row] = false;
        keyed_report_failure(&joiner->keyed, &pairs, result.failures[i].row, &result.failures[i]);
    }
    return meets;
}

// NULL if all are.
static const bool *find_comparable(Joiner *joiner, int side, const Batch *batch) {
    const PlanJoin *join = &joiner->plan->join;
    uint32_t *rows = arena_allocate(joiner->keyed.arena, batch->row_count * sizeof *rows);
    uint32_t count =
        join_list_comparable(&(JoinShape){join}, (JoinSide)side, batch, join->keys.count, rows);
    if (count == batch->row_count) return NULL;
    bool *comparable = ARENA_ARRAY(joiner->keyed.arena, bool, batch->row_count);
    for (uint32_t i = 0; i < count; i++)
        comparable[rows[i]] = true;
    return comparable;
}

Arrivals joiner_begin_push(Joiner *joiner, const KeyedRows *inputs, bool loads_left) {
    Arrivals arrivals = {.inputs = inputs};
    joiner->has_origins = true;
    for (int side = 0; side < 2; side++) {
        const KeyedRows *rows = &inputs[side];
        if (rows->batch.row_count == 0) continue;
        arrivals.comparable[side] = find_comparable(joiner, side, &rows->batch);
        for (int held = !loads_left; held < 2; held++)
            arrivals.entries[side][held] =
                holder_load(&joiner->holders[held], rows->keys, rows->batch.row_count);
    }
    return arrivals;
}

int arrivals_next_side(const Arrivals *arrivals) {
    const Batch *left = &arrivals->inputs[0].batch, *right = &arrivals->inputs[1].batch;
    bool has_left = arrivals->next[0] < left->row_count;
    if (arrivals->next[1] == right->row_count) return has_left ? 0 : -1;
    return !has_left ||
           batch_origin(right, arrivals->next[1]) < batch_origin(left, arrivals->next[0]);
}

bool joiner_next(Joiner *joiner, Arrivals *arrivals) {
    int side = arrivals_next_side(arrivals);
    if (side < 0 || joiner->has_failed) return false;
    const KeyedRows *rows = &arrivals->inputs[side];
    uint32_t row = arrivals->next[side]++;
    arrivals->side = side;
    arrivals->row = row;
    arrivals->packed = rows->packed[row];
    arrivals->is_comparable = !arrivals->comparable[side] || arrivals->comparable[side][row];
    joiner->origin = batch_origin(&rows->batch, row);
    for (int held = 0; held < 2; held++)
        if (arrivals->entries[side][held])
            holder_select(&joiner->holders[held], rows->keys[row],
                          arrivals->entries[side][held][row]);
    return true;
}

void joiner_set_timer(Joiner *joiner, int64_t time_us, uint8_t note) {
    Bytes key = joiner->holders[1].list.key;
    char *item = arena_allocate(joiner->keyed.arena, key.length + 1);
    if (key.length > 0) memcpy(item, key.data, key.length);
    item[key.length] = (char)note;
    keyed_set_timer(&joiner->keyed, time_us, (Bytes){item, key.length + 1});
}

Bytes *joiner_timer_keys(Joiner *joiner, const TimedItem *timers, size_t count) {
    Bytes *keys = arena_allocate(joiner->keyed.arena, count * sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = (Bytes){timers[i].item.data, timers[i].item.length - 1};
    return keys;
}

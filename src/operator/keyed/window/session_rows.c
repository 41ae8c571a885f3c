// session_rows.c: SESSION with no aggregate. A session's rows are kept until its end is known, in a
// list under its name. Each item is a row's kind and then the packed row.
#include "operator/keyed/window/sessions.h"
#include "operator/window_columns.h"
#include "state/list.h"

enum { TABLE_HEADS, TABLE_PAGES, TABLE_SESSIONS };

typedef struct SessionLists {
    Keyed keyed;
    StateTable *heads, *pages, *open;
} SessionLists;

// Rows on their way out. A session may have any number, so they go a batch at a time.
typedef struct Outgoing {
    Keyed *keyed;
    Arena arena; // For one batch.
    uint32_t count;
    const char *rows[BATCH_ROWS];
    uint8_t kinds[BATCH_ROWS];
    int64_t starts[BATCH_ROWS], ends[BATCH_ROWS], times[BATCH_ROWS];
} Outgoing;

static void session_rows_open(Keyed *keyed) {
    SessionLists *lists = (SessionLists *)keyed;
    lists->heads = keyed_table(keyed, TABLE_HEADS, 0);
    lists->pages = keyed_table(keyed, TABLE_PAGES, 0);
    lists->open = keyed_table(keyed, TABLE_SESSIONS, 0);
}

static StateList *load_lists(SessionLists *lists, const Bytes *names, size_t count) {
    StateEntry **heads = arena_allocate(lists->keyed.arena, count * sizeof(StateEntry *));
    state_table_load(lists->heads, names, count, heads);
    StateList *loaded = arena_allocate(lists->keyed.arena, count * sizeof *loaded);
    for (size_t i = 0; i < count; i++)
        loaded[i] = (StateList){lists->heads, lists->pages, names[i], heads[i]};
    return loaded;
}

static bool flush(Outgoing *out, Error *err) {
    Keyed *keyed = out->keyed;
    const WindowPlan *plan = keyed->plan->details;
    size_t width = plan_width(keyed->node);
    Vector *columns = ARENA_ARRAY(&out->arena, Vector, width);
    rows_unpack(keyed->formats, out->rows, out->count, NULL, columns, &out->arena);
    window_columns_fill(plan->window, out->starts, out->ends, out->count,
                        columns + width - WINDOW_COLUMNS, &out->arena);
    columns[width - 1].values = arena_copy(&out->arena, out->times, out->count * sizeof(int64_t));
    Batch batch = {keyed->node->schema, columns, out->count,
                   .kinds = keyed->plan->gives == CHANGES_APPEND ? NULL : out->kinds};
    bool ok = keyed_emit(keyed, &batch, err);
    out->count = 0;
    arena_reset(&out->arena);
    return ok;
}

static bool send_run(Outgoing *out, Bytes run, const ClosedWindows *closed, uint32_t session,
                     Error *err) {
    for (const char *item = run.data; item < run.data + run.length;) {
        size_t bytes = row_bytes(out->keyed->formats, item + 1);
        out->kinds[out->count] = (uint8_t)*item;
        out->rows[out->count] = arena_copy(&out->arena, item + 1, bytes);
        out->starts[out->count] = closed->starts[session];
        out->ends[out->count] = closed->ends[session];
        out->times[out->count++] = closed->times[session];
        item += 1 + bytes;
        bool is_full = out->count == BATCH_ROWS || out->arena.used_bytes >= PACKED_BATCH_BYTES;
        if (is_full && !flush(out, err)) return false;
    }
    return true;
}

static bool send_sessions(SessionLists *lists, const ClosedWindows *closed, Error *err) {
    Keyed *keyed = &lists->keyed;
    if (closed->count == 0) return true;
    Outgoing *out = arena_allocate(keyed->arena, sizeof *out);
    out->keyed = keyed;
    out->arena = (Arena){keyed->budget};
    out->count = 0;
    Buffer page = {0};
    const StateList *loaded = load_lists(lists, closed->parts.items, closed->count);
    bool ok = true;
    for (uint32_t i = 0; ok && i < closed->count; i++) {
        ListReader reader = {&loaded[i], &page};
        for (Bytes run; ok && (run = state_list_next(&reader)).length > 0;)
            ok = send_run(out, run, closed, i, err);
        state_list_clear(&loaded[i]);
    }
    ok = ok && (out->count == 0 || flush(out, err));
    buffer_deinit(&page);
    arena_deinit(&out->arena);
    return ok;
}

static bool session_rows_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    SessionLists *lists = (SessionLists *)keyed;
    SessionRows taken = sessions_take(keyed, lists->open, input);
    const StateList *loaded = load_lists(lists, taken.names.items, taken.names.count);
    for (uint32_t row = 0; row < input->batch.row_count; row++) {
        if (taken.of_rows[row] == ROW_NONE) continue;
        size_t bytes = row_bytes(keyed->formats, input->packed[row]);
        char *item = state_list_append(&loaded[taken.of_rows[row]], 1 + bytes);
        *item = (char)batch_kind(&input->batch, row);
        memcpy(item + 1, input->packed[row], bytes);
    }
    return send_sessions(lists, &taken.closed, err);
}

static bool session_rows_fire(Keyed *keyed, const TimedItem *timers, size_t count, Error *err) {
    SessionLists *lists = (SessionLists *)keyed;
    ClosedWindows closed = sessions_fire(keyed, lists->open, timers, count);
    return send_sessions(lists, &closed, err);
}

const KeyedType session_rows_type = {sizeof(SessionLists), session_rows_open, session_rows_push,
                                     session_rows_fire};

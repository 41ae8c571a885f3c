#include "runtime/rejects.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "column/vector_builder.h"

// The first few are logged, and then each whose number is a power of two.
enum { ALWAYS_LOGGED = 5, QUOTED_CHARACTERS = 200 };

enum {
    COLUMN_TIME,
    COLUMN_JOB,
    COLUMN_TARGET,
    COLUMN_PLACE,
    COLUMN_KIND,
    COLUMN_REASON,
    COLUMN_RAW
};

static const char *const kind_names[] = {[REJECT_FAILED] = "rejected",
                                         [REJECT_SKIPPED] = "skipped",
                                         [REJECT_NULLED] = "nulled",
                                         [REJECT_LATE] = "late"};

const Type *dead_letter_schema(void) {
    static const Type instant = {TYPE_TIMESTAMP_LTZ, 6}, text = {TYPE_STRING},
                      bytes = {TYPE_BINARY};
    static const Field fields[] = {
        [COLUMN_TIME] = {"rejected_at", &instant},
        [COLUMN_JOB] = {"job", &text},
        [COLUMN_TARGET] = {"target", &text},
        [COLUMN_PLACE] = {"place", &text},
        [COLUMN_KIND] = {"kind", &text},
        [COLUMN_REASON] = {"reason", &text},
        [COLUMN_RAW] = {"raw", &bytes},
    };
    static const Type schema = {TYPE_ROW, .fields = fields, .field_count = COUNT_OF(fields)};
    return &schema;
}

static int by_source_order(const void *left, const void *right) {
    const Reject *a = left, *b = right;
    if (a->input_index != b->input_index) return a->input_index < b->input_index ? -1 : 1;
    if (a->sequence != b->sequence) return a->sequence < b->sequence ? -1 : 1;
    if (a->batch != b->batch) return a->batch < b->batch ? -1 : 1;
    if (a->record != b->record) return a->record < b->record ? -1 : 1;
    if (a->target != b->target) return (uintptr_t)a->target < (uintptr_t)b->target ? -1 : 1;
    return (int)a->kind - (int)b->kind;
}

static const char *place_of(const Reject *reject, Arena *arena) {
    if (!reject->input) return "a row of the query";
    Source *source = reject->input->source;
    return source->type->place ? source->type->place(source, &reject->origin, arena)
                               : reject->input->connector;
}

static bool stop_at(const Reject *reject, Arena *arena, Error *err) {
    error_set(err, ERR_INPUT, "%s: %s", place_of(reject, arena), reject->reason);
    if (!reject_can_be_kept(reject)) {
        error_hint(err, "Guard it with CASE or TRY_CAST. The dead-letter table cannot take a row "
                        "that comes out of a batch's grouping, join, window, sort or LIMIT.");
        return error_at(err, reject->span);
    }
    Bytes quoted = utf8_prefix(reject->origin.raw, QUOTED_CHARACTERS);
    if (quoted.length > 0)
        error_detail(err, "%.*s%s", BYTES_ARGS(quoted),
                     quoted.length < reject->origin.raw.length ? "..." : "");
    error_hint(err, "%s and go on with SET 'dead-letter.table' = 'db.rejected'.",
               reject->input ? "Mend the record, or keep such records"
                             : "Guard it with CASE or TRY_CAST, or keep such rows");
    return error_at(err, reject->span);
}

static void count_and_log(JobStats *stats, const Reject *reject, Arena *arena) {
    uint64_t number = reject->kind == REJECT_FAILED ? ++stats->rejected
                      : reject->kind == REJECT_LATE ? ++stats->late
                                                    : ++stats->skipped;
    const char *verb = reject->kind == REJECT_NULLED ? "kept with a NULL"
                       : reject->kind == REJECT_LATE ? "dropped as late"
                                                     : kind_names[reject->kind];
    if (number <= ALWAYS_LOGGED) {
        log_warning("%s %s: %s", place_of(reject, arena), verb, reject->reason);
    } else if (number >= 1024 && (number & (number - 1)) == 0) {
        log_warning("%s %s, which makes %s: %s", place_of(reject, arena), verb,
                    count_text(number).text, reject->reason);
    }
}

static void append_text(VectorBuilder *column, const char *text) {
    if (text) {
        builder_append_bytes(column, bytes_of(text_as_utf8(text, column->arena)));
    } else {
        builder_append_null(column);
    }
}

static Batch as_batch(const Graph *graph, const Reject *rejects, size_t count, Arena *arena) {
    VectorBuilder rows;
    builder_init(&rows, dead_letter_schema(), (uint32_t)count, arena);
    VectorBuilder *columns = rows.children;
    int64_t now_us = clock_wall_us();
    for (const Reject *reject = rejects; reject < rejects + count; reject++) {
        builder_append_integer(&columns[COLUMN_TIME], now_us);
        append_text(&columns[COLUMN_JOB], graph->spec->name);
        append_text(&columns[COLUMN_TARGET], reject->target ? reject->target->name : NULL);
        append_text(&columns[COLUMN_PLACE], place_of(reject, arena));
        append_text(&columns[COLUMN_KIND], kind_names[reject->kind]);
        append_text(&columns[COLUMN_REASON], reject->reason);
        builder_append_bytes(&columns[COLUMN_RAW], reject->origin.raw);
        builder_close_row(&rows);
    }
    return (Batch){rows.type, builder_finish(&rows).children, rows.count};
}

// Several rows of one record may fail, as after UNNEST. The record is still reported once.
static size_t sort_and_merge(Reject *rejects, size_t count) {
    if (count == 0) return 0;
    qsort(rejects, count, sizeof *rejects, by_source_order);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (!rejects[i].input || by_source_order(&rejects[kept - 1], &rejects[i]) != 0)
            rejects[kept++] = rejects[i];
    return kept;
}

bool rejects_handle(Graph *graph, Reject *rejects, size_t count, Arena *arena, Error *err) {
    count = sort_and_merge(rejects, count);
    for (size_t i = 0; i < count; i++) {
        if (reject_stops_job(&rejects[i], graph)) return stop_at(&rejects[i], arena, err);
        count_and_log(graph->stats, &rejects[i], arena);
    }
    if (!graph->dead_letter) return true;

    LIST(Batch) batches = {0};
    for (size_t i = 0; i < count; i += BATCH_ROWS)
        ARENA_PUSH(arena, &batches,
                   as_batch(graph, rejects + i, MIN(count - i, BATCH_ROWS), arena));
    Sink *sink = graph->dead_letter->sink;
    return sink->type->write(sink, batches.items, batches.count, graph->pool, err) ||
           error_context(err, "writing to %s", graph->dead_letter->name);
}

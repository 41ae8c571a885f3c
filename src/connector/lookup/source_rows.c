// source_rows.c: reads a source to its end, outside any job, into a refresh.
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "connector/lookup/table.h"

enum { SLICES_IN_STEP = 64 };

typedef struct Reader {
    SliceOutput output; // First, so that callbacks find the reader.
    Source *source;
    Delta *delta;
    Arena arena;
    bool has_ended;
    char *reason; // Why the record at `origin` cannot be read.
    Origin origin;
    uint64_t skipped;
} Reader;

static bool take_rows(SliceOutput *output, const Batch *batch, Error *err) {
    return delta_add(((Reader *)output)->delta, output->worker, batch, false, err);
}

static void note_reject(SliceOutput *output, uint32_t record, RejectKind kind, const char *reason) {
    Reader *reader = (Reader *)output;
    reader->skipped += kind != REJECT_FAILED;
    if (kind != REJECT_FAILED || reader->reason) return;
    reader->reason = memory_strdup(reason);
    if (reader->source->type->origin)
        reader->origin = reader->source->type->origin(reader->source, output->worker, record);
}

static bool read_slices(void *context, size_t index, int worker, Error *err) {
    Reader *reader = (Reader *)context + index;
    ReadResult result = READ_SLICE;
    for (int i = 0; i < SLICES_IN_STEP && result == READ_SLICE && !reader->reason; i++) {
        arena_reset(&reader->arena);
        if (!reader->source->type->read(reader->source, &reader->output, &result, err))
            return false;
    }
    reader->has_ended = result == READ_END;
    return true;
}

// A row that is missing from a lookup table would be a wrong answer for every row that wants it, so
// no dead-letter table can take it.
static bool check_rejects(Reader *reader, Error *err) {
    if (!reader->reason) return true;
    Source *source = reader->source;
    const char *place = source->type->place
                            ? source->type->place(source, &reader->origin, &reader->arena)
                            : "a record";
    return error_set(err, ERR_INPUT, "%s: %s", place, reader->reason);
}

static bool read_all(Refresh *refresh, Source *source, Reader *readers, Error *err) {
    const LookupStart *start = refresh->start;
    SourceStart opening = {&(Cursor){0}, 1,    start->workers,     start->budget,
                           start->stop,  true, start->spill_folder};
    if (!source->type->open(source, &opening, err)) return false;
    for (bool has_ended = false; !has_ended;) {
        if (!stop_check(start->stop, err) ||
            !task_pool_run(refresh->pool, (size_t)start->workers, read_slices, readers, err) ||
            (source->type->finish_step && !source->type->finish_step(source, err)))
            return false;
        for (int i = 0; i < start->workers; i++) {
            if (!check_rejects(&readers[i], err)) return false;
            has_ended |= readers[i].has_ended;
        }
    }
    return true;
}

bool refresh_read_source(Refresh *refresh, Source *source, Error *err) {
    if (!source) return false;
    int workers = refresh->start->workers;
    Reader *readers = NEW_ARRAY(Reader, workers);
    for (int i = 0; i < workers; i++)
        readers[i] = (Reader){{i, &readers[i].arena, .emit = take_rows, .reject = note_reject},
                              source,
                              refresh->delta,
                              {.budget = refresh->start->budget}};
    bool ok = read_all(refresh, source, readers, err);
    source->type->destroy(source);

    uint64_t skipped = 0;
    for (int i = 0; i < workers; i++) {
        skipped += readers[i].skipped;
        arena_deinit(&readers[i].arena);
        free(readers[i].reason);
    }
    free(readers);
    if (ok && skipped > 0)
        log_warning("%s records or fields of a lookup table were skipped, as its options ask",
                    count_text(skipped).text);
    return ok;
}

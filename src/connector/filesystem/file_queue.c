#include "connector/filesystem/file_queue.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "connector/filesystem/copies.h"
#include "connector/filesystem/record_reader.h"
#include "storage/storage.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    OPEN_FILES_MAX = 128,
    OBJECTS_AHEAD = 16,
    SEQUENTIAL_FILES_MAX = 16, // Each has buffers, so no more are opened just to learn their time.
};

typedef struct QueuedFile {
    ListedFile listed;
    LedgerEntry **entries; // One for each cursor; NULL until the cursor has a part of this file.
    FileMark mark;         // Up to the last finished step.
    LineReader *reader;
    FileLayout *layout;
    LineReader *early_reader; // Of an object that is being fetched ahead of its turn.
    uint64_t claimed_bytes, stored_bytes;
    bool busy; // A worker is decompressing or fetching it, outside the queue's lock.
    bool any_claimed;
    int64_t watermark_us; // As of the last step, once it is open.
    ChunkStatus status;   // CHUNK_READY while there is more to claim.
    Error *failure;       // Reported when the step ends, and the line's number is known.
} QueuedFile;

typedef struct SliceRecord {
    QueuedFile *file;
    FileMark contents;
    uint64_t lines_before;
} SliceRecord;

struct FileQueue {
    const InputPaths *input;
    Budget *budget;
    const atomic_bool *stop;
    Ledger *ledgers;
    size_t cursor_count;

    Arena arena; // Holds `files` until the next listing.
    LIST(QueuedFile) files;
    size_t first_open, first_unclaimed; // Files before these are closed, and claimed to their end.
    size_t first_untouched;
    bool by_time; // The file that is furthest behind goes first.
    int64_t listed_at_ms;

    pthread_mutex_t lock;
    pthread_cond_t file_free;
    LIST(SliceRecord) slices; // Of this step, or of the last until this one claims.
    uint64_t first_sequence;
    bool step_finished;
    SourceProgress progress;
};

static bool is_watched(const FileQueue *queue) {
    return queue->input->monitor_interval_ms > 0;
}

static void enqueue(FileQueue *queue, const ListedFile *listed, LedgerEntry **entries) {
    static const LedgerEntry unread = {0};
    const LedgerEntry *lowest = NULL;
    for (size_t i = 0; i < queue->cursor_count; i++) {
        const LedgerEntry *entry = entries[i] ? entries[i] : &unread;
        if (queue->ledgers[i].passive || entry->drained) continue;
        if (!lowest || entry->mark.bytes < lowest->mark.bytes) lowest = entry;
    }
    if (!lowest || listed->size == 0) return;

    QueuedFile file = {
        .listed = *listed,
        .entries = arena_copy(&queue->arena, entries, queue->cursor_count * sizeof *entries),
        .mark = lowest->mark,
        .claimed_bytes = lowest->mark.bytes,
    };
    ARENA_PUSH(&queue->arena, &queue->files, file);
    queue->progress.total += listed->size;
}

// Only an input that has new files is known to be there, and so to have lost the others for good.
static bool admit_new_files(FileQueue *queue, const FileListing *listing, LedgerEntry **matches,
                            const bool *passed_over, Error *err) {
    int64_t now_us = clock_wall_us();
    for (size_t cursor = 0; cursor < queue->cursor_count; cursor++) {
        bool any_new = false;
        for (size_t i = 0; i < listing->count; i++) {
            const ListedFile *file = &listing->items[i];
            if (matches[cursor * listing->count + i] || passed_over[i] || file->size == 0) continue;
            if (!ledger_check_new(&queue->ledgers[cursor], file, err)) return false;
            any_new = true;
        }
        if (any_new) ledger_forget_gone(&queue->ledgers[cursor], listing, now_us);
    }
    return true;
}

static bool list_files(FileQueue *queue, bool first, Error *err) {
    arena_reset(&queue->arena);
    memset(&queue->files, 0, sizeof queue->files);
    queue->first_open = queue->first_unclaimed = queue->first_untouched = 0;
    queue->listed_at_ms = clock_monotonic_ms();

    FileListing listing = {0};
    if (!(first ? files_list : files_list_again)(queue->input, &queue->arena, &listing, err))
        return false;
    for (size_t i = 0; i < listing.count; i++)
        listing.items[i].format = queue->input->format;
    LedgerEntry **matches =
        ARENA_ARRAY(&queue->arena, LedgerEntry *, queue->cursor_count * listing.count);
    for (size_t i = 0; i < queue->cursor_count; i++)
        if (!ledger_match(&queue->ledgers[i], &listing, queue->stop, matches + i * listing.count,
                          err))
            return false;

    bool *passed_over = ARENA_ARRAY(&queue->arena, bool, listing.count);
    CopySearch search = {&listing, matches, queue->cursor_count, is_watched(queue), queue->stop};
    if (!copies_find(&search, passed_over, err) ||
        !admit_new_files(queue, &listing, matches, passed_over, err))
        return false;

    for (size_t file = 0; file < listing.count; file++) {
        if (passed_over[file]) continue;
        LedgerEntry *entries[CURSORS_MAX];
        for (size_t i = 0; i < queue->cursor_count; i++)
            entries[i] = matches[i * listing.count + file];
        enqueue(queue, &listing.items[file], entries);
    }
    return true;
}

static bool load_ledger(Ledger *ledger, const InputPaths *input, const Cursor *cursor, Error *err) {
    if (cursor->abandoned && !ledger_load(ledger, cursor->abandoned, &(Error){0}))
        ledger_deinit(ledger);
    ledger->rereads = cursor->abandoned;
    ledger->passive = cursor->passive;
    ledger->input = input;
    ledger->reads_partitions = input->reads_partitions;
    return ledger_load(ledger, cursor->position, err);
}

FileQueue *file_queue_create(const InputPaths *input, const SourceStart *start, Error *err) {
    FileQueue *queue = NEW(FileQueue);
    *queue = (FileQueue){input,
                         start->budget,
                         start->stop,
                         NEW_ARRAY(Ledger, start->cursor_count),
                         start->cursor_count,
                         .arena.budget = start->budget};
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->file_free, NULL);

    bool ok = true;
    for (size_t i = 0; ok && i < start->cursor_count; i++)
        ok = load_ledger(&queue->ledgers[i], input, &start->cursors[i], err);
    if (ok && list_files(queue, true, err)) return queue;
    file_queue_destroy(queue);
    return NULL;
}

void file_queue_destroy(FileQueue *queue) {
    if (!queue) return;
    for (size_t i = queue->first_open; i < queue->files.count; i++) {
        line_reader_close(queue->files.items[i].early_reader);
        line_reader_close(queue->files.items[i].reader);
        free(queue->files.items[i].layout);
        free(queue->files.items[i].failure);
    }
    for (size_t i = 0; i < queue->cursor_count; i++)
        ledger_deinit(&queue->ledgers[i]);
    pthread_cond_destroy(&queue->file_free);
    pthread_mutex_destroy(&queue->lock);
    arena_deinit(&queue->arena);
    free(queue->slices.items);
    free(queue->ledgers);
    free(queue);
}

// Claiming.

static LineReader *open_reader(const FileQueue *queue, const QueuedFile *file, Error *err) {
    EndRule end_rule = is_watched(queue) ? END_GROWING : END_FINAL;
    uint64_t expected_bytes = file->mark.bytes == 0 ? file->listed.size : 0;
    return line_reader_open_listed(&file->listed, end_rule, expected_bytes, queue->budget, err);
}

// Small objects would else cost a round trip each.
static void fetch_objects_ahead(FileQueue *queue) {
    size_t end = MIN(queue->files.count, queue->first_untouched + OBJECTS_AHEAD);
    for (size_t i = queue->first_untouched; queue->input->any_remote && i < end; i++) {
        QueuedFile *file = &queue->files.items[i];
        Error none;
        if (!file->early_reader && storage_is_remote(file->listed.path))
            file->early_reader = open_reader(queue, file, &none);
    }
}

// One that was emptied and filled again keeps its inode.
static bool check_unreplaced(const QueuedFile *file, Error *err) {
    ListedFile now = {file->listed.path, .size = file->listed.size, .format = file->listed.format};
    if (file->mark.first_record && !file_read_first_record(&now, err)) return false;
    return (line_reader_inode(file->reader) == file->listed.inode &&
            now.first_record == file->mark.first_record) ||
           error_set(err, ERR_NOT_FOUND, "the file was replaced after the job had listed it");
}

static bool open_file(const FileQueue *queue, QueuedFile *file, Error *err) {
    file->reader = file->early_reader ? file->early_reader : open_reader(queue, file, err);
    file->early_reader = NULL;
    if (!file->reader) return false;
    return (storage_is_remote(file->listed.path) || check_unreplaced(file, err)) &&
           record_reader_inspect(file->reader, queue->input->format, &file->layout, err) &&
           line_reader_skip_to(file->reader, file->mark.bytes, err);
}

static uint64_t cursor_bytes(const QueuedFile *file, size_t cursor) {
    return file->entries[cursor] ? file->entries[cursor]->mark.bytes : 0;
}

// A watched log may be emptied at any moment. Its chunks are loaded in order, as they are claimed,
// so that what was read of it has no gap.
static bool load_if_watched(const FileQueue *queue, const QueuedFile *file, Buffer *buffer,
                            Chunk *chunk, Error *err) {
    if (!is_watched(queue) || chunk->status != CHUNK_READY) return true;
    chunk->loaded = line_reader_load(file->reader, chunk, buffer, err);
    return chunk->loaded;
}

// Needs the file to itself, but not the queue.
static void claim_chunk(const FileQueue *queue, QueuedFile *file, size_t bytes, Buffer *buffer,
                        FileSlice *slice) {
    uint64_t limit = UINT64_MAX;
    for (size_t i = 0; i < queue->cursor_count; i++) {
        if (cursor_bytes(file, i) <= file->claimed_bytes) continue;
        limit = MIN(limit, cursor_bytes(file, i));
        slice->covered |= UINT64_C(1) << i;
    }

    Error err = {0};
    if ((file->reader || open_file(queue, file, &err)) &&
        record_reader_claim(file->reader, queue->input->format, file->layout, bytes, limit, buffer,
                            &slice->chunk, &err) &&
        load_if_watched(queue, file, buffer, &slice->chunk, &err))
        return;
    slice->chunk.status = CHUNK_LATER;
    // A watched file that moved or shrank is found again by the next listing. After a signal, what
    // has been read is still committed.
    if ((err.kind == ERR_NOT_FOUND || err.kind == ERR_STOPPED) && is_watched(queue)) return;
    file->failure = memcpy(memory_allocate(sizeof err), &err, sizeof err);
}

static void record_claim(FileQueue *queue, QueuedFile *file, FileSlice *slice) {
    file->status = slice->chunk.status;
    bool ready = file->status == CHUNK_READY;
    uint64_t stored_bytes = ready ? line_reader_stored_bytes(file->reader) : file->listed.size;
    queue->progress.done += stored_bytes - file->stored_bytes;
    file->stored_bytes = stored_bytes;
    if (!ready) return;

    file->any_claimed = true;
    file->claimed_bytes = slice->chunk.end;
    queue->progress.bytes += slice->chunk.end - slice->chunk.start;
    slice->file = &file->listed;
    slice->reader = file->reader;
    slice->layout = file->layout;
    slice->sequence = queue->first_sequence + queue->slices.count;
    LIST_PUSH(&queue->slices, (SliceRecord){file});
}

// A file that has not been opened may be further behind than any, so each is tried once.
static QueuedFile *choose_free_file(const FileQueue *queue, size_t end) {
    QueuedFile *chosen = NULL;
    size_t sequential = 0;
    for (size_t i = queue->first_unclaimed; i < end; i++) {
        QueuedFile *file = &queue->files.items[i];
        sequential += file->busy || (file->reader && line_reader_is_sequential(file->reader));
        if (file->busy || file->status != CHUNK_READY) continue;
        if (!queue->by_time) return file;
        if (!file->any_claimed) return chosen && sequential >= SEQUENTIAL_FILES_MAX ? chosen : file;
        if (!chosen || file->watermark_us < chosen->watermark_us) chosen = file;
    }
    return chosen;
}

// A file that has more to claim and is not busy. Waits while all that have more are busy.
static QueuedFile *next_free_file(FileQueue *queue) {
    for (;;) {
        QueuedFile *files = queue->files.items;
        while (queue->first_unclaimed < queue->files.count &&
               files[queue->first_unclaimed].status != CHUNK_READY)
            queue->first_unclaimed++;
        if (queue->first_unclaimed == queue->files.count) return NULL;

        // Files stay open until their step ends.
        size_t end = MIN(queue->files.count, queue->first_open + OPEN_FILES_MAX);
        if (queue->first_unclaimed >= end) return NULL;
        if (queue->input->in_order) end = queue->first_unclaimed + 1;
        QueuedFile *file = choose_free_file(queue, end);
        if (file) {
            queue->first_untouched = MAX(queue->first_untouched, (size_t)(file - files) + 1);
            return file;
        }
        pthread_cond_wait(&queue->file_free, &queue->lock);
    }
}

ReadResult file_queue_claim(FileQueue *queue, size_t bytes, Buffer *buffer, FileSlice *slice) {
    *slice = (FileSlice){0};
    pthread_mutex_lock(&queue->lock);
    if (queue->step_finished) {
        queue->first_sequence += queue->slices.count;
        queue->slices.count = 0;
        queue->step_finished = false;
    }

    QueuedFile *file = next_free_file(queue);
    fetch_objects_ahead(queue);
    if (file && (file->reader ? line_reader_is_sequential(file->reader)
                              : storage_is_remote(file->listed.path))) {
        file->busy = true;
        pthread_mutex_unlock(&queue->lock);
        claim_chunk(queue, file, bytes, buffer, slice);
        pthread_mutex_lock(&queue->lock);
        file->busy = false;
        pthread_cond_broadcast(&queue->file_free);
    } else if (file) {
        claim_chunk(queue, file, bytes, buffer, slice);
    }
    if (file) record_claim(queue, file, slice);

    bool ended = queue->first_unclaimed == queue->files.count && !is_watched(queue);
    pthread_mutex_unlock(&queue->lock);
    return file ? READ_SLICE : ended ? READ_END : READ_IDLE;
}

void file_queue_report(FileQueue *queue, uint64_t sequence, const FileMark *contents) {
    pthread_mutex_lock(&queue->lock);
    queue->slices.items[sequence - queue->first_sequence].contents = *contents;
    pthread_mutex_unlock(&queue->lock);
}

// Between steps.

static void update_ledgers(FileQueue *queue, QueuedFile *file) {
    for (size_t i = 0; i < queue->cursor_count; i++) {
        if (cursor_bytes(file, i) > file->mark.bytes) continue;
        if (!file->entries[i]) file->entries[i] = ledger_add(&queue->ledgers[i], file->listed.path);
        LedgerEntry *entry = file->entries[i];
        entry->mark = file->mark;
        ledger_entry_describe(entry, &file->listed);
        entry->complete = file->status == CHUNK_END;
        entry->drained = entry->complete || file->status == CHUNK_UNFINISHED;
    }
}

static bool settle_file(FileQueue *queue, QueuedFile *file, Error *err) {
    if (file->failure) {
        *err = *file->failure;
        return error_context(err, "reading %s line %" PRIu64, file->listed.name,
                             file->mark.lines + 1);
    }
    if (!file->reader) return true;

    if (file->status != CHUNK_LATER || file->any_claimed) update_ledgers(queue, file);
    if (file->status == CHUNK_UNFINISHED && file->mark.bytes == 0)
        log_note_once("\"%s\" has no finished line yet; it is read once it has one",
                      file->listed.name);
    if (file->status == CHUNK_READY) return true;
    line_reader_close(file->reader);
    free(file->layout);
    file->reader = NULL;
    file->layout = NULL;
    return true;
}

bool file_queue_finish_step(FileQueue *queue, Error *err) {
    bool had_slices = !queue->step_finished && queue->slices.count > 0;
    for (size_t i = 0; had_slices && i < queue->slices.count; i++) {
        SliceRecord *slice = &queue->slices.items[i];
        slice->lines_before = slice->file->mark.lines;
        mark_add(&slice->file->mark, &slice->contents);
    }
    queue->step_finished = true;

    for (size_t i = queue->first_open; i < queue->first_untouched; i++)
        if (!settle_file(queue, &queue->files.items[i], err)) return false;
    while (queue->first_open < queue->first_untouched &&
           !queue->files.items[queue->first_open].reader)
        queue->first_open++;

    // A listing replaces `files`, which the places of a step's slices still need.
    bool due = is_watched(queue) && !had_slices && queue->first_open == queue->files.count &&
               clock_monotonic_ms() - queue->listed_at_ms >= queue->input->monitor_interval_ms;
    if (!due || list_files(queue, false, err)) return true;
    // A file that moves while it is being compared is met again in the next listing.
    if (err->kind == ERR_NOT_FOUND) log_note_once("%s; still watching", err->message);
    return err->kind == ERR_NOT_FOUND || err->kind == ERR_STOPPED;
}

const char *file_queue_place(const FileQueue *queue, uint64_t sequence, uint64_t index,
                             Arena *arena) {
    const SliceRecord *slice = &queue->slices.items[sequence - queue->first_sequence];
    return arena_printf(arena, "%s line %" PRIu64, slice->file->listed.name,
                        slice->lines_before + index + 1);
}

json_t *file_queue_position(const FileQueue *queue, size_t cursor) {
    return ledger_store(&queue->ledgers[cursor]);
}

// One unopened file holds time back as well as a million do.
void file_queue_list_splits(const FileQueue *queue, SplitList *splits, Arena *arena) {
    size_t end = MIN(queue->files.count, queue->first_untouched + OPEN_FILES_MAX + 1);
    for (size_t i = queue->first_unclaimed; i < end; i++)
        if (queue->files.items[i].status == CHUNK_READY)
            ARENA_PUSH(arena, splits,
                       (Split){queue->files.items[i].listed.inode, .has_input = true});
}

void file_queue_favour_behind(FileQueue *queue, const SplitList *splits) {
    queue->by_time = true;
    const Split *split = splits->items;
    for (size_t i = queue->first_unclaimed; i < queue->first_untouched; i++)
        if (queue->files.items[i].status == CHUNK_READY)
            queue->files.items[i].watermark_us = split++->watermark_us;
}

SourceProgress file_queue_progress(const FileQueue *queue) {
    SourceProgress progress = queue->progress;
    if (is_watched(queue)) progress.total = 0;
    return progress;
}

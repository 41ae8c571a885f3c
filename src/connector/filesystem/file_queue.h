// file_queue.h: the files that are left to read, handed out as slices, and each cursor's ledger.
// Threads: `claim` and `report` on any worker; the rest between steps.
#pragma once

#include "connector/filesystem/ledger.h"
#include "connector/filesystem/line_reader.h"
#include "operator/source.h"

typedef struct FileQueue FileQueue;

typedef struct FileSlice {
    const ListedFile *file;
    const LineReader *reader;
    const FileLayout *layout;
    Chunk chunk;
    uint64_t sequence, covered; // As in SliceOutput.
} FileSlice;

FileQueue *file_queue_create(const InputPaths *input, const SourceStart *start, Error *err);
void file_queue_destroy(FileQueue *queue); // Accepts NULL.

// Sets `slice->file` if there is a chunk, of about `bytes`, to load into `buffer`.
ReadResult file_queue_claim(FileQueue *queue, size_t bytes, Buffer *buffer, FileSlice *slice);
// Says what a claimed chunk held.
void file_queue_report(FileQueue *queue, uint64_t sequence, const FileMark *contents);
// Moves the ledgers past the step's slices, and in a watched folder looks for more input.
bool file_queue_finish_step(FileQueue *queue, Error *err);

// Names line `index` of a slice of the step just finished.
const char *file_queue_place(const FileQueue *queue, uint64_t sequence, uint64_t index,
                             Arena *arena);
json_t *file_queue_position(const FileQueue *queue, size_t cursor);
void file_queue_list_splits(const FileQueue *queue, SplitList *splits, Arena *arena);
void file_queue_favour_behind(FileQueue *queue, const SplitList *splits); // As just listed.
SourceProgress file_queue_progress(const FileQueue *queue);

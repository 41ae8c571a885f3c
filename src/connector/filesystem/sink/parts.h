// parts.h: writes one epoch's rows to hidden files, with one open file for each partition.
// Threads: the coordinator, which shares the encoding out on the pool.
#pragma once

#include "connector/filesystem/sink/options.h"

typedef struct Parts Parts;

Parts *parts_create(const FileSinkOptions *options, int workers, Budget *budget);
void parts_destroy(Parts *parts); // Removes the files that were not handed over. Accepts NULL.

bool parts_write(Parts *parts, const Batch *batches, size_t count, TaskPool *pool, Error *err);

// Makes the files durable and hands them over: `files` gains the path under the root that each is
// to have. Until then it is in the staging folder, under the last part of that path.
bool parts_finish(Parts *parts, TaskPool *pool, json_t *files, uint64_t *bytes, Error *err);

// The folder of a row's partition, with a final slash; or "" if the table has none.
const char *part_folder(const FileSinkOptions *options, const Batch *batch, uint32_t row,
                        Arena *arena);
const char *part_staged_url(const FileSinkOptions *options, const char *path, Arena *arena);

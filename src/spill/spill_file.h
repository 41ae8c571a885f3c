// spill_file.h: room on local disks for what does not fit in memory. A spill file is a heap of
// blocks, each written once and read back by its handle, so any number of partitions and runs share
// one descriptor for each folder. It loses its name before its first byte, so however the process
// ends, no data is left. Threads: any.
#pragma once

#include "base/error.h"
#include "column/batch.h"

typedef struct SpillFile SpillFile;

typedef struct SpillBlock {
    uint64_t place;
    size_t bytes;
} SpillBlock;

typedef LIST(SpillBlock) SpillBlocks;

// `folders` is the setting io.tmp.dirs: paths divided by ',', '|' or ':', which take blocks in
// turn. None is touched before the first write. Each write adds its size to `written_bytes`, if
// that is not NULL.
SpillFile *spill_file_create(const char *folders, atomic_uint_least64_t *written_bytes);
void spill_file_destroy(SpillFile *file); // Accepts NULL.

// Each write is a system call: gather some tens of KiB if you can.
bool spill_write(SpillFile *file, Bytes bytes, SpillBlock *block, Error *err);
bool spill_read(SpillFile *file, SpillBlock block, void *out, Error *err); // `block.bytes` of them.
void spill_discard(SpillFile *file, SpillBlock block); // Once. Later blocks take its room.

// A batch as one block, without its origins. What is read lives in `arena`.
bool spill_write_batch(SpillFile *file, const Batch *batch, SpillBlock *block, Error *err);
bool spill_read_batch(SpillFile *file, SpillBlock block, const Type *schema, Arena *arena,
                      Batch *batch, Error *err);
// The bytes of such a block. The batch points into them, and they are aligned as an arena's are.
void spill_encode_batch(Buffer *out, const Batch *batch);
Batch spill_decode_batch(const char *bytes, const Type *schema, Arena *arena);

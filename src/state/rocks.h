// rocks.h: RocksDB's C API, loaded when state is first used. Linking it would slow the start of
// every command.
// Threads: any.
#pragma once

#include "base/error.h"

#include <rocksdb/c.h>

#define ROCKS_FUNCTIONS(X)                                                                         \
    X(batched_multi_get_cf)                                                                        \
    X(checkpoint_create)                                                                           \
    X(checkpoint_object_create)                                                                    \
    X(checkpoint_object_destroy)                                                                   \
    X(close)                                                                                       \
    X(column_family_handle_destroy)                                                                \
    X(compact_range_opt)                                                                           \
    X(compactionfilter_create)                                                                     \
    X(compactionfilter_destroy)                                                                    \
    X(compactoptions_create)                                                                       \
    X(compactoptions_destroy)                                                                      \
    X(compactoptions_set_exclusive_manual_compaction)                                              \
    X(create_default_env)                                                                          \
    X(create_iterator)                                                                             \
    X(disable_manual_compaction)                                                                   \
    X(env_destroy)                                                                                 \
    X(envoptions_create)                                                                           \
    X(envoptions_destroy)                                                                          \
    X(get_options_from_string)                                                                     \
    X(ingest_external_file)                                                                        \
    X(ingestexternalfileoptions_create)                                                            \
    X(ingestexternalfileoptions_destroy)                                                           \
    X(ingestexternalfileoptions_set_move_files)                                                    \
    X(iter_destroy)                                                                                \
    X(iter_get_error)                                                                              \
    X(iter_key)                                                                                    \
    X(iter_next)                                                                                   \
    X(iter_seek_to_first)                                                                          \
    X(iter_valid)                                                                                  \
    X(iter_value)                                                                                  \
    X(mergeoperator_create)                                                                        \
    X(open_column_families)                                                                        \
    X(options_create)                                                                              \
    X(options_create_copy)                                                                         \
    X(options_destroy)                                                                             \
    X(options_set_compaction_filter)                                                               \
    X(options_set_info_log)                                                                        \
    X(options_set_merge_operator)                                                                  \
    X(pinnableslice_destroy)                                                                       \
    X(pinnableslice_value)                                                                         \
    X(property_int)                                                                                \
    X(property_value)                                                                              \
    X(readoptions_create)                                                                          \
    X(readoptions_destroy)                                                                         \
    X(readoptions_set_fill_cache)                                                                  \
    X(readoptions_set_iterate_upper_bound)                                                         \
    X(sstfilewriter_create)                                                                        \
    X(sstfilewriter_delete)                                                                        \
    X(sstfilewriter_destroy)                                                                       \
    X(sstfilewriter_finish)                                                                        \
    X(sstfilewriter_merge)                                                                         \
    X(sstfilewriter_open)                                                                          \
    X(sstfilewriter_put)

#define ROCKS_MEMBER(name) __typeof__(rocksdb_##name) *name;

typedef struct Rocks {
    ROCKS_FUNCTIONS(ROCKS_MEMBER)
} Rocks;

// Once rocks_load() has succeeded, `rocks.close` is rocksdb_close(), and so on.
extern Rocks rocks;

bool rocks_load(Error *err);

// A database with these options then writes no LOG file. Release 7.8 aborts the process if a write
// to that fails, as it does on a full disk.
void rocks_discard_log(rocksdb_options_t *options);
void rocks_make_null_logger(void *library); // For that. Only rocks_load() calls it.

// path_partitions.h: the values that folders named key=value give their files, as Hive lays out.
#pragma once

#include "base/properties.h"

#define NULL_PARTITION_KEY "partition.default-name"
#define NULL_PARTITION_NAME                                                                        \
    "__DEFAULT_PARTITION__" // Unless that option, as `null_name`, gives another.

// Puts each key of the folders in `path` into `found`, with its innermost value. A folder that
// stands for NULL gives a NULL value.
void path_partitions_read(const char *path, const char *null_name, Properties *found, Arena *arena);

bool path_partitions_conflict(const char *path, const char *other); // Does a key have two values?

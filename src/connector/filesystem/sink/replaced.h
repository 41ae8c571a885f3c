// replaced.h: the files that an overwrite removes. They are chosen before its commit, and known by
// a hash of path, size and time, so that finishing that commit again removes no later file.
#pragma once

#include "connector/filesystem/sink/options.h"

// Adds to the array `replaced` what lies in the partitions that are named, or that the new `files`
// go to. Fails if one of those does not look like a file of the table.
bool replaced_choose(const FileSinkOptions *options, const json_t *files, json_t *replaced,
                     Error *err);
// `replaced` may be NULL.
bool replaced_remove(const FileSinkOptions *options, const json_t *replaced, Error *err);

// partition_commit.h: decides when a partition is complete, and so gets its success file.
#pragma once

#include "connector/filesystem/sink/options.h"

// `waiting` maps the folders of partitions to the time at which each is complete. This adds those
// of `files`, and moves to the array `complete` those whose time has come.
bool partitions_review(const FileSinkOptions *options, const json_t *files, int64_t watermark_us,
                       json_t *waiting, json_t *complete, Error *err);

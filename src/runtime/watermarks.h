// watermarks.h: how far event time has come in each input (invariant 2).
// A split's watermark is the greatest that its rows have given. An input's is the least over its
// unfinished splits that are not idle, or the greatest of all if there are none, and never falls.
// Only inputs whose watermark a query needs are tracked.
// Threads: `observe` on the worker that it names; the rest between steps.
#pragma once

#include "runtime/graph.h"

typedef struct Watermarks Watermarks;

Watermarks *watermarks_create(Graph *graph);     // NULL if no query reads a watermark.
void watermarks_destroy(Watermarks *watermarks); // Accepts NULL.

// Takes note of a batch that an input's source is emitting.
void watermarks_observe(Watermarks *watermarks, size_t input, int worker, const Batch *batch,
                        Arena *arena);
// Sets each input's `time` and `is_ahead`.
void watermarks_advance(Watermarks *watermarks, Arena *arena);

// Both accept NULL for `watermarks`. What is saved is NULL for an input that is not tracked.
json_t *watermarks_save(const Watermarks *watermarks, const Input *input);
void watermarks_restore(Watermarks *watermarks, Input *input, const json_t *saved);

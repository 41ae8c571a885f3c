// keyed_spool.h: the spool of an EditQuery. It keeps rows, and notes their keys as they come, so
// that it can say which of the target's rows they could match. Threads: one at a time. Its sources
// run on all workers.
#pragma once

#include "operator/sink.h"
#include "operator/source.h"
#include "spill/batch_spool.h"
#include "sql/bound_edit.h"

typedef struct KeyedSpool KeyedSpool;

KeyedSpool *keyed_spool_create(const EditQuery *query, const SinkStart *start);
void keyed_spool_destroy(KeyedSpool *spool); // Accepts NULL.

bool keyed_spool_add(KeyedSpool *spool, const Batch *batch, Error *err);
bool keyed_spool_is_empty(const KeyedSpool *spool);
const Type *keyed_spool_schema(const KeyedSpool *spool);
BatchSpool *keyed_spool_rows(KeyedSpool *spool);

// After the last add, these may be called any number of times. They borrow from the spool.
Source *keyed_spool_source(KeyedSpool *spool); // Gives the rows in their order.
// Holds for each target row that matters to the query. Names fields by id, and has no paths.
const Predicate *keyed_spool_filter(KeyedSpool *spool);

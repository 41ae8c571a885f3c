// shard.h: a keyed operator in one shard, with its timers and the rows that wait for their time.
// Threads: one at a time.
#pragma once

#include "operator/keyed/exchange.h"
#include "operator/keyed/output.h"

typedef struct KeyedShard KeyedShard;

// What the shards of a stage share.
typedef struct KeyedWork {
    Stage *stage;
    RowFormat formats[2];
    Exchange exchanges[2];
    Output output;
    Arena *scratch; // Two for each worker.
} KeyedWork;

typedef LIST(RowReject) RowRejects;

KeyedShard *keyed_shard_open(KeyedWork *work, int number, int64_t watermark_us, Error *err);
void keyed_shard_close(KeyedShard *shard); // Accepts NULL.

// Pushes its rows of the sealed exchanges. Then moves its watermark, and does what falls due until
// the output has plenty.
bool keyed_shard_run(KeyedShard *shard, int worker, int64_t watermark_us, Error *err);

int64_t keyed_shard_next_time(const KeyedShard *shard);  // At which it has work, or INT64_MAX.
int64_t keyed_shard_last_time(const KeyedShard *shard);  // At which it had some, or TIME_NONE.
RowRejects keyed_shard_rejects(const KeyedShard *shard); // Of its last run.

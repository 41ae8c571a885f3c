// stored_spool.h: an epoch's spool as a file beside its checkpoint, for a MERGE whose source has
// state, and so cannot give those rows again. The file is a block (spill_file.h) for each batch,
// and the checkpoint has {"version": 1, "url", "columns": HASH, "blocks": [[BYTES, XXH3], ...]}.
#pragma once

#include "session/edit/keyed_spool.h"

bool stored_spool_write(KeyedSpool *spool, const char *url, json_t *pending, Error *err);
// Adds the rows to `spool`. Fails with ERR_NOT_FOUND or ERR_INPUT if they are lost or no longer
// fit.
bool stored_spool_read(KeyedSpool *spool, const json_t *pending, Error *err);

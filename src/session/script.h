// script.h: a whole script: reading it, checking it, and running it so that it can be interrupted
// and run again (invariant 10).
#pragma once

#include "session/savepoints.h"

// Starts zeroed but for `name`, which names the job if nothing else does.
typedef struct Script {
    const char *name;
    Statements statements;
    Arena arena;
} Script;

void script_deinit(Script *script);

// These append statements. A `path` of "-" is standard input.
bool script_add_file(Script *script, const char *path, Error *err);
bool script_add_text(Script *script, const char *name, Bytes text, Error *err);
// Fails with ERR_USAGE if SET would refuse one. Borrows the strings.
bool script_add_settings(Script *script, const Properties *settings, Error *err);

// Prints each plan. Writes nothing.
bool script_check(const Script *script, const SessionOptions *options, size_t *warning_count,
                  Error *err);

// Starts with a dry pass, so that whatever is refused is refused before any data moves.
// `rejected_count` counts the records that bounded work sent to a dead-letter table.
bool script_run(const Script *script, const SessionOptions *options, uint64_t *rejected_count,
                Error *err);
bool script_take_savepoint(const Script *script, const SessionOptions *options,
                           const SavepointRequest *request, Error *err);

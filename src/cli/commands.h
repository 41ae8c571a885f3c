// commands.h: what each command does with its flags.
#pragma once

#include "cli/flags.h"

// `rejected_count` counts the records that bounded work sent to a dead-letter table.
bool command_run(const Flags *flags, uint64_t *rejected_count, Error *err);
bool command_check(const Flags *flags, uint64_t *rejected_count, Error *err);
bool command_ingest(const Flags *flags, uint64_t *rejected_count, Error *err);
bool command_sql(const Flags *flags, uint64_t *rejected_count, Error *err);
bool command_maintain(const Flags *flags, uint64_t *rejected_count, Error *err);
bool command_savepoint(const Flags *flags, uint64_t *rejected_count, Error *err);
bool command_disks(const Flags *flags, uint64_t *rejected_count, Error *err);

// The init files, then -D. So the command line wins over those files, and the script over both.
bool command_add_prelude(Script *script, const Flags *flags, Error *err);
// Comes after scripts are read, so that Ctrl-C still ends a wait for one.
SessionOptions command_start_work(const Flags *flags);

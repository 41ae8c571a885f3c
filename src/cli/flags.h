// flags.h: the command line, read into what the commands need.
#pragma once

#include "session/ingest.h"

typedef enum Command {
    COMMAND_RUN = 1,
    COMMAND_CHECK = 2,
    COMMAND_INGEST = 4,
    COMMAND_SQL = 8,
    COMMAND_MAINTAIN = 16,
    COMMAND_SAVEPOINT = 32,
    COMMAND_DISKS = 64,
} Command;

typedef struct MaintainFlags {
    bool dry_run, report;
    int64_t interval_ms; // 0 if not given.
    int64_t deletes_per_second;
} MaintainFlags;

typedef struct Flags {
    bool help;
    SessionOptions session; // But for `results` and `stop`.
    NameList operands, init_files, statements;
    Properties settings;
    IngestRequest ingest; // But for `inputs` and `watch`.
    bool watch, print_sql, stop;
    MaintainFlags maintain;
} Flags;

// `arguments[0]` is the command's name. Fails with ERR_USAGE.
bool flags_parse(Command command, int count, char **arguments, Arena *arena, Flags *flags,
                 Error *err);

void flags_print_help(Command command, FILE *stream); // A line for each flag of the command.

// main.c: picks the command, and turns its outcome into an exit code.
#include "base/text.h"
#include "cli/commands.h"

enum { EXIT_FAILED = 1, EXIT_WRONG_CALL = 2, EXIT_REJECTED_RECORDS = 3 };

typedef struct CommandRow {
    Command id;
    const char *name, *operands, *summary, *more;
    bool (*run)(const Flags *flags, uint64_t *rejected_count, Error *err);
} CommandRow;

static const CommandRow commands[] = {
    {COMMAND_INGEST, "ingest", "INPUT... --into DB.TABLE", "land JSON Lines in an Iceberg table",
     "An INPUT is a file, a folder, - for standard input, or kafka://host:port/topic.\n"
     "Columns are inferred. Run it again and only new input lands. Records that do\n"
     "not fit go to DB.TABLE_rejected. Kafka client settings: -D properties.KEY=VALUE.\n",
     command_ingest},
    {COMMAND_RUN, "run", "SCRIPT.sql", "run a Flink SQL script",
     "The whole script is checked before any data moves. Run it again and it carries\n"
     "on. Ctrl-C commits what has been read, and stops.\n",
     command_run},
    {COMMAND_SQL, "sql", "[-e STATEMENTS]", "query tables and files, or open a shell",
     "Without -e, statements come from the terminal or from standard input. Each runs\n"
     "anew, and as a batch unless it reads an endless source.\n",
     command_sql},
    {COMMAND_CHECK, "check", "SCRIPT.sql", "check a script and print its plans",
     "Moves no data and writes nothing.\n", command_check},
    {COMMAND_MAINTAIN, "maintain", "[TABLE or DATABASE...]", "compact and clean up tables",
     "Drops rows past their lifetime, compacts, merges manifests, expires snapshots and\n"
     "removes orphans, whoever writes the table. With no name: the whole current catalog.\n",
     command_maintain},
    {COMMAND_SAVEPOINT, "savepoint", "SCRIPT.sql [FOLDER]",
     "copy a job's state, to start from later",
     "A running job first commits what it has read. Prints the savepoint's place, which\n"
     "is in FOLDER. To start from it: SET 'execution.state-recovery.path' = 'PLACE'.\n",
     command_savepoint},
    {COMMAND_DISKS, "disks", "[ORDER]", "show the disks that hold state, or move it",
     "Shows each disk's load and space, and the shards of every job on this host.\n"
     "A DISK is a device's name or a directory on it. An ORDER waits until it is done:\n"
     "  move JOB SHARD DISK   move one shard; JOB is a name or a process id\n"
     "  drain DISK            move all shards away, and place no more there\n"
     "  undrain DISK          place shards there again\n",
     command_disks},
};

static void print_overview(FILE *stream) {
    fputs("calve lands event streams in Apache Iceberg tables, exactly once.\n\n", stream);
    for (const CommandRow *row = commands; row < commands + COUNT_OF(commands); row++)
        fprintf(stream, "  calve %s %-*s %s\n", row->name, 31 - (int)strlen(row->name),
                row->operands, row->summary);
    fprintf(stream, "  calve %-32s %s\n", "help COMMAND", "list a command's flags");
    fprintf(stream, "  calve %-32s %s\n", "version", "print the version");
    fputs("\nFor a start: calve ingest events.jsonl --into db.events\n", stream);
}

static void print_help(const CommandRow *row) {
    printf("calve %s %s [flags]: %s\n\n%s\n", row->name, row->operands, row->summary, row->more);
    flags_print_help(row->id, stdout);
    puts("\nExit codes: 0 done, 1 failed, 2 wrong call, 3 done but with rejected records.");
}

static const CommandRow *find_command(const char *name, Error *err) {
    Suggestion nearest = {.word = name};
    for (const CommandRow *row = commands; row < commands + COUNT_OF(commands); row++) {
        if (strcmp(row->name, name) == 0) return row;
        suggestion_offer(&nearest, row->name);
    }
    if (name[0] == '-') {
        error_set(err, ERR_USAGE, "the command comes first, and flags follow it");
    } else {
        error_set(err, ERR_USAGE, "unknown command \"%s\"", name);
    }
    if (nearest.best && nearest.distance <= 2)
        error_hint(err, "Did you mean \"%s\"?", nearest.best);
    return NULL;
}

static int report_failure(Error *err, const CommandRow *row) {
    if (err->kind == ERR_USAGE && !err->hint[0])
        error_hint(err, "See \"calve help%s%s\".", row ? " " : "", row ? row->name : "");
    error_print(err, stderr);
    return err->kind == ERR_USAGE ? EXIT_WRONG_CALL : EXIT_FAILED;
}

static int run_command(const CommandRow *row, int count, char **arguments) {
    Arena arena = {0};
    Flags flags;
    Error err;
    uint64_t rejected_count = 0;
    bool ok = flags_parse(row->id, count, arguments, &arena, &flags, &err);
    if (ok && flags.help) print_help(row);
    if (ok && !flags.help) ok = row->run(&flags, &rejected_count, &err);
    arena_deinit(&arena);

    if (!ok) return report_failure(&err, row);
    return rejected_count > 0 ? EXIT_REJECTED_RECORDS : EXIT_SUCCESS;
}

int main(int count, char **arguments) {
    if (count < 2) {
        print_overview(stderr);
        return EXIT_WRONG_CALL;
    }
    const char *word = arguments[1];
    if (strcmp(word, "version") == 0 || strcmp(word, "--version") == 0) {
        puts("calve " CALVE_VERSION);
        return EXIT_SUCCESS;
    }
    bool help = strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
    if (help && count == 2) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }

    Error err;
    const CommandRow *row = find_command(help ? arguments[2] : word, &err);
    if (!row) return report_failure(&err, NULL);
    if (!help) return run_command(row, count - 1, arguments + 1);
    print_help(row);
    return EXIT_SUCCESS;
}

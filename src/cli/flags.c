#include "cli/flags.h"

#include "base/text.h"

#include <getopt.h>

typedef enum FlagId {
    FLAG_INTO,
    FLAG_PARTITION_BY,
    FLAG_KEY,
    FLAG_FORMAT,
    FLAG_WATCH,
    FLAG_INTERVAL,
    FLAG_DRY_RUN,
    FLAG_REPORT,
    FLAG_DELETE_RATE,
    FLAG_BOUNDED,
    FLAG_PRINT_SQL,
    FLAG_STOP,
    FLAG_EXECUTE,
    FLAG_WAREHOUSE,
    FLAG_PARALLELISM,
    FLAG_MEMORY,
    FLAG_NAME,
    FLAG_FRESH,
    FLAG_OUTPUT,
    FLAG_DEFINE,
    FLAG_INIT,
    FLAG_HELP,
    FLAG_COUNT,
} FlagId;

typedef struct Flag {
    const char *name, *value; // `value` is NULL for a switch.
    unsigned commands;
    const char *help;
    char letter;
} Flag;

enum {
    JOBS = COMMAND_RUN | COMMAND_CHECK | COMMAND_INGEST,
    WORK = JOBS | COMMAND_SQL | COMMAND_MAINTAIN,
    ALL = WORK | COMMAND_SAVEPOINT | COMMAND_DISKS,
};
enum { LONG_FLAG_BASE = 256, DELETE_RATE_DEFAULT = 500 };

static const Flag flag_table[FLAG_COUNT] = {
    [FLAG_INTO] = {"into", "DB.TABLE", COMMAND_INGEST,
                   "or CATALOG.DB.TABLE; created if it is missing"},
    [FLAG_PARTITION_BY] = {"partition-by", "TERMS", COMMAND_INGEST,
                           "as in 'day(ts), bucket(16, id), region'"},
    [FLAG_KEY] = {"key", "COLUMNS", COMMAND_INGEST,
                  "keep one row for each value of these: the last"},
    [FLAG_FORMAT] = {"format", "NAME", COMMAND_INGEST,
                     "json (the default), debezium-json or canal-json"},
    [FLAG_WATCH] = {"watch", NULL, COMMAND_INGEST | COMMAND_MAINTAIN,
                    "keep following what is named, until Ctrl-C"},
    [FLAG_INTERVAL] = {"interval", "TIME", COMMAND_MAINTAIN,
                       "between the passes of --watch; default: 1min"},
    [FLAG_DRY_RUN] = {"dry-run", NULL, COMMAND_MAINTAIN, "print what would be done and why"},
    [FLAG_REPORT] = {"report", NULL, COMMAND_MAINTAIN, "print the tables' health, and advice"},
    [FLAG_DELETE_RATE] = {"delete-rate", "N", COMMAND_MAINTAIN,
                          "files a second; default: 500; 0 for no limit"},
    [FLAG_BOUNDED] = {"bounded", NULL, COMMAND_INGEST, "stop at the topic's present end"},
    [FLAG_PRINT_SQL] = {"print-sql", NULL, COMMAND_INGEST, "print the script and run nothing"},
    [FLAG_STOP] = {"stop", NULL, COMMAND_SAVEPOINT, "stop the job first"},
    [FLAG_EXECUTE] = {"execute", "SQL", COMMAND_SQL, "run these statements and leave", 'e'},
    [FLAG_WAREHOUSE] = {"warehouse", "DIR", ALL, "default: $CALVE_WAREHOUSE, or ./warehouse"},
    [FLAG_PARALLELISM] = {"parallelism", "N", WORK, "worker threads; default: one for each core"},
    [FLAG_MEMORY] = {"memory", "SIZE", WORK, "default: a quarter of the machine, at most 4GiB"},
    [FLAG_NAME] = {"name", "JOB", JOBS | COMMAND_SQL | COMMAND_SAVEPOINT,
                   "the name under which the job carries on"},
    [FLAG_FRESH] = {"fresh", NULL, JOBS, "read all input again, whatever has landed"},
    [FLAG_OUTPUT] = {"output", "STYLE", WORK | COMMAND_DISKS,
                     "of results: table (default), jsonl or csv"},
    [FLAG_DEFINE] = {"define", "KEY=VALUE", ALL, "as SET 'KEY' = 'VALUE'", 'D'},
    [FLAG_INIT] = {"init", "FILE", ALL, "SQL to run first, such as CREATE CATALOG", 'i'},
    [FLAG_HELP] = {"help", NULL, ALL, "show this", 'h'},
};

void flags_print_help(Command command, FILE *stream) {
    for (const Flag *flag = flag_table; flag < flag_table + FLAG_COUNT; flag++) {
        if (!(flag->commands & command)) continue;
        char letter[] = {'-', flag->letter, ',', ' ', '\0'};
        char usage[64];
        snprintf(usage, sizeof usage, "%s--%s %s", flag->letter ? letter : "", flag->name,
                 flag->value ? flag->value : "");
        fprintf(stream, "  %-23s %s\n", usage, flag->help);
    }
}

static bool read_parallelism(const char *text, int *workers, Error *err) {
    int64_t count;
    if (!integer_from_text(text, &count) || count < 1 || count > WORKERS_MAX)
        return error_set(err, ERR_USAGE, "--parallelism must be a whole number from 1 to %d",
                         WORKERS_MAX);
    *workers = (int)count;
    return true;
}

static bool read_memory(const char *text, size_t *memory_bytes, Error *err) {
    enum { MEMORY_BYTES_MIN = 16 << 20 };
    int64_t bytes;
    if (!size_from_text(text, &bytes) || bytes < MEMORY_BYTES_MIN)
        return error_set(err, ERR_USAGE, "--memory must be a size such as 512MiB, and at least %s",
                         size_text(MEMORY_BYTES_MIN).text);
    *memory_bytes = (size_t)bytes;
    return true;
}

static bool read_interval(const char *text, Arena *arena, int64_t *interval_ms, Error *err) {
    static const Option table[] = {{"interval", OPTION_DURATION, .min = "10 ms"}, {0}};
    Properties given = {&(Property){"interval", text}, 1};
    OptionReader reader = options_start(&given, arena);
    return options_read(&reader, "", table, interval_ms, err) ||
           error_set(err, ERR_USAGE, "--interval must be a time such as 30s, and at least 10ms");
}

static bool read_output(const char *text, OutputStyle *style, Error *err) {
    static const char *const names[] = {"table", "jsonl", "csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(names[i], text) != 0) continue;
        *style = (OutputStyle)i;
        return true;
    }
    return error_set(err, ERR_USAGE, "--output must be table, jsonl or csv");
}

// The message does not repeat the argument, which may be a secret that lost its key.
static bool read_definition(Command command, const char *text, Arena *arena, Flags *flags,
                            Error *err) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text) return error_set(err, ERR_USAGE, "-D takes KEY=VALUE");
    Property property = {arena_text(arena, (Bytes){text, (size_t)(equals - text)}), equals + 1};
    bool for_source = command == COMMAND_INGEST && ingest_is_source_option(property.key);
    properties_put(for_source ? &flags->ingest.source_options : &flags->settings, property, arena);
    return true;
}

static bool apply(Command command, FlagId id, const char *value, Arena *arena, Flags *flags,
                  Error *err) {
    const Flag *flag = &flag_table[id];
    if (flag->value && !value[0])
        return error_set(err, ERR_USAGE, "--%s needs a value: %s", flag->name, flag->value);
    if (id != FLAG_INIT && flag->value && !utf8_is_valid(bytes_of(value)))
        return error_set(err, ERR_USAGE, "the value of --%s is not valid UTF-8", flag->name);

    switch (id) {
    case FLAG_INTO: flags->ingest.table = value; break;
    case FLAG_PARTITION_BY: flags->ingest.partition_by = value; break;
    case FLAG_KEY: flags->ingest.key = value; break;
    case FLAG_FORMAT: flags->ingest.format = value; break;
    case FLAG_WATCH: flags->watch = true; break;
    case FLAG_INTERVAL: return read_interval(value, arena, &flags->maintain.interval_ms, err);
    case FLAG_DRY_RUN: flags->maintain.dry_run = true; break;
    case FLAG_REPORT: flags->maintain.report = true; break;
    case FLAG_DELETE_RATE:
        return (integer_from_text(value, &flags->maintain.deletes_per_second) &&
                flags->maintain.deletes_per_second >= 0) ||
               error_set(err, ERR_USAGE, "--delete-rate must be a whole number of files a second");
    case FLAG_BOUNDED: flags->ingest.bounded = true; break;
    case FLAG_PRINT_SQL: flags->print_sql = true; break;
    case FLAG_STOP: flags->stop = true; break;
    case FLAG_EXECUTE: ARENA_PUSH(arena, &flags->statements, value); break;
    case FLAG_WAREHOUSE: flags->session.warehouse = value; break;
    case FLAG_PARALLELISM: return read_parallelism(value, &flags->session.workers, err);
    case FLAG_MEMORY: return read_memory(value, &flags->session.memory_bytes, err);
    case FLAG_NAME: flags->session.job_name = value; break;
    case FLAG_FRESH: flags->session.fresh = true; break;
    case FLAG_OUTPUT: return read_output(value, &flags->session.output, err);
    case FLAG_DEFINE: return read_definition(command, value, arena, flags, err);
    case FLAG_INIT: ARENA_PUSH(arena, &flags->init_files, value); break;
    case FLAG_HELP: flags->help = true; break;
    case FLAG_COUNT: UNREACHABLE();
    }
    return true;
}

// `code` is getopt's: a letter, or a long flag's id above LONG_FLAG_BASE. FLAG_COUNT if unknown.
static FlagId flag_of_code(int code) {
    if (code >= LONG_FLAG_BASE) return (FlagId)(code - LONG_FLAG_BASE);
    FlagId id = 0;
    while (id < FLAG_COUNT && (!code || flag_table[id].letter != code))
        id++;
    return id;
}

static bool report_misuse(Command command, const char *argument, Arena *arena, Error *err) {
    FlagId id = flag_of_code(optopt);
    if (id < FLAG_COUNT && !(flag_table[id].commands & command)) id = FLAG_COUNT;
    if (id < FLAG_COUNT && flag_table[id].value)
        return error_set(err, ERR_USAGE, "--%s needs a value: %s", flag_table[id].name,
                         flag_table[id].value);
    if (id < FLAG_COUNT)
        return error_set(err, ERR_USAGE, "--%s takes no value", flag_table[id].name);
    if (optopt) return error_set(err, ERR_USAGE, "unknown flag -%c", optopt);

    Suggestion nearest = {arena_text(arena, (Bytes){argument + 2, strcspn(argument + 2, "=")})};
    for (const Flag *flag = flag_table; flag < flag_table + FLAG_COUNT; flag++)
        if (flag->commands & command) suggestion_offer(&nearest, flag->name);
    error_set(err, ERR_USAGE, "unknown flag --%s", nearest.word);
    return nearest.best && nearest.distance <= 2 &&
           error_hint(err, "Did you mean --%s?", nearest.best);
}

bool flags_parse(Command command, int count, char **arguments, Arena *arena, Flags *flags,
                 Error *err) {
    const char *warehouse = getenv("CALVE_WAREHOUSE");
    *flags = (Flags){.session.warehouse = warehouse && warehouse[0] ? warehouse : "warehouse",
                     .session.memory_bytes = budget_default_bytes(),
                     .maintain.deletes_per_second = DELETE_RATE_DEFAULT};

    struct option options[FLAG_COUNT + 1] = {0};
    struct option *next = options;
    for (int id = 0; id < FLAG_COUNT; id++)
        if (flag_table[id].commands & command)
            *next++ = (struct option){flag_table[id].name, flag_table[id].value != NULL, NULL,
                                      LONG_FLAG_BASE + id};

    // The leading '-' hands over operands in their place, as code 1.
    opterr = 0;
    const char *letters = command == COMMAND_SQL ? "-D:i:he:" : "-D:i:h";
    for (int code; (code = getopt_long(count, arguments, letters, options, NULL)) != -1;) {
        if (code == '?') return report_misuse(command, arguments[optind - 1], arena, err);
        if (code == 1) {
            ARENA_PUSH(arena, &flags->operands, optarg);
        } else if (!apply(command, flag_of_code(code), optarg, arena, flags, err)) {
            return false;
        }
    }
    while (optind < count)
        ARENA_PUSH(arena, &flags->operands, arguments[optind++]);

    // They end up in SQL, and in the names of jobs.
    for (size_t i = 0; i < flags->operands.count; i++)
        if (!utf8_is_valid(bytes_of(flags->operands.items[i])))
            return error_set(err, ERR_USAGE, "the name \"%s\" is not valid UTF-8",
                             flags->operands.items[i]);
    return true;
}

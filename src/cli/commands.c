#include "cli/commands.h"

#include "base/log.h"
#include "cli/signals.h"

#include <unistd.h>

bool command_add_prelude(Script *script, const Flags *flags, Error *err) {
    for (size_t i = 0; i < flags->init_files.count; i++)
        if (!script_add_file(script, flags->init_files.items[i], err)) return false;
    return script_add_settings(script, &flags->settings, err);
}

static bool load_script(Script *script, const Flags *flags, Error *err) {
    if (flags->operands.count != 1)
        return error_set(err, ERR_USAGE, "name one SQL file, or - for standard input");
    const char *path = flags->operands.items[0];
    const char *slash = strrchr(path, '/');
    script->name = slash ? slash + 1 : path;
    return command_add_prelude(script, flags, err) && script_add_file(script, path, err);
}

SessionOptions command_start_work(const Flags *flags) {
    SessionOptions options = flags->session;
    options.results = stdout;
    options.stop = signals_watch();
    return options;
}

bool command_run(const Flags *flags, uint64_t *rejected_count, Error *err) {
    Script script = {0};
    bool ok = load_script(&script, flags, err);
    SessionOptions options = command_start_work(flags);
    ok = ok && script_run(&script, &options, rejected_count, err);
    script_deinit(&script);
    return ok;
}

bool command_check(const Flags *flags, uint64_t *rejected_count, Error *err) {
    Script script = {0};
    bool ok = load_script(&script, flags, err);
    SessionOptions options = command_start_work(flags);
    size_t warning_count = 0;
    ok = ok && script_check(&script, &options, &warning_count, err);
    if (ok && warning_count == 0) log_info("No problems found in %s.", flags->operands.items[0]);
    script_deinit(&script);
    return ok;
}

bool command_savepoint(const Flags *flags, uint64_t *rejected_count, Error *err) {
    size_t count = flags->operands.count;
    if (count < 1 || count > 2)
        return error_set(err, ERR_USAGE, "name the job's SQL file, and then a folder");
    SavepointRequest request = {count == 2 ? flags->operands.items[1] : NULL, flags->stop};
    Flags of_script = *flags;
    of_script.operands.count = 1;

    Script script = {0};
    bool ok = load_script(&script, &of_script, err);
    SessionOptions options = command_start_work(flags);
    ok = ok && script_take_savepoint(&script, &options, &request, err);
    script_deinit(&script);
    return ok;
}

bool command_ingest(const Flags *flags, uint64_t *rejected_count, Error *err) {
    const char *standard_input = "-";
    IngestRequest request = flags->ingest;
    request.watch = flags->watch;
    request.inputs = flags->operands.count > 0 ? flags->operands : (NameList){&standard_input, 1};
    if (flags->operands.count == 0 && isatty(STDIN_FILENO))
        return error_set(err, ERR_USAGE, "name a file, a folder or a topic, or pipe records in");
    if (!request.table) return error_set(err, ERR_USAGE, "name the table with --into DB.TABLE");

    Script prelude = {.name = "ingest"};
    bool ok = command_add_prelude(&prelude, flags, err);
    SessionOptions options = command_start_work(flags);
    ok = ok && (flags->print_sql ? ingest_print(&request, &prelude, &options, err)
                                 : ingest_run(&request, &prelude, &options, rejected_count, err));
    script_deinit(&prelude);
    return ok;
}

// disks_command.c: `calve disks`, and its orders.
#include "cli/commands.h"
#include "session/disks_report.h"
#include "session/shell.h"

#include <errno.h>

static bool is_order(const NameList *words, const char *name, size_t operand_count) {
    return words->count == 1 + operand_count && strcmp(words->items[0], name) == 0;
}

static bool check_flags(const Flags *flags, Error *err) {
    const NameList *words = &flags->operands;
    OutputStyle output = flags->session.output;
    if (words->count == 0)
        return output != OUTPUT_CSV || error_set(err, ERR_USAGE, "--output must be table or jsonl");
    if (!is_order(words, "move", 3) && !is_order(words, "drain", 1) &&
        !is_order(words, "undrain", 1))
        return error_set(err, ERR_USAGE, "give move JOB SHARD DISK, drain DISK, or undrain DISK");
    return output == OUTPUT_TABLE || error_set(err, ERR_USAGE, "an order takes no --output");
}

static bool print_report(const Overview *overview, const SessionOptions *options, Error *err) {
    Buffer text = {0};
    (options->output == OUTPUT_JSONL ? disks_report_as_json : disks_report_as_tables)(overview,
                                                                                      &text);
    bool ok = (fputs(buffer_text(&text), options->results) >= 0 && fflush(options->results) == 0) ||
              errno == EPIPE || error_system(err, errno, "cannot write the result");
    buffer_deinit(&text);
    return ok;
}

static bool carry_out(Session *session, const NameList *words, Error *err) {
    const atomic_bool *stop = session->options.stop;
    const char *const *word = words->items;
    Overview overview = {&session->settings.disks, session_state_folder(session)};
    overview_refresh(&overview);
    bool ok = words->count == 0 ? print_report(&overview, &session->options, err)
              : is_order(words, "move", 3)
                  ? overview_move(&overview, word[1], word[2], word[3], stop, err)
              : is_order(words, "drain", 1) ? overview_drain(&overview, word[1], stop, err)
                                            : overview_undrain(&overview, word[1], err);
    overview_deinit(&overview);
    return ok;
}

bool command_disks(const Flags *flags, uint64_t *rejected_count, Error *err) {
    Script prelude = {0};
    bool ok = check_flags(flags, err) && command_add_prelude(&prelude, flags, err);

    Session session = {0};
    SessionOptions options = command_start_work(flags);
    options.anew = true;
    ok = ok && session_init(&session, &options, SESSION_DRY, NULL, err) &&
         shell_run(&session, &prelude, false, err) &&
         disk_settings_check(&session.settings.disks, err) &&
         carry_out(&session, &flags->operands, err);
    session_deinit(&session);
    script_deinit(&prelude);
    return ok;
}

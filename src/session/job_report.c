#include "session/job_report.h"

#include "base/log.h"
#include "base/text.h"
#include "column/edits.h"
#include "session/names.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_COLUMNS = 20, DRAW_INTERVAL_MS = 200, LOG_INTERVAL_MS = 55000 };

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static uint64_t per_second(uint64_t amount, const JobStats *stats) {
    return (uint64_t)((double)amount * 1000 / (double)MAX(stats->elapsed_ms, 1));
}

static ShortText duration_text(int64_t duration_ms) {
    ShortText out;
    long minutes = (long)(duration_ms / 60000);
    if (minutes == 0) {
        snprintf(out.text, sizeof out.text, "%.2f s", (double)duration_ms / 1000);
    } else if (minutes < 60) {
        snprintf(out.text, sizeof out.text, "%ld min %d s", minutes,
                 (int)(duration_ms / 1000 % 60));
    } else {
        snprintf(out.text, sizeof out.text, "%ld h %ld min", minutes / 60, minutes % 60);
    }
    return out;
}

static void append_bar(Buffer *line, SourceProgress progress) {
    double fraction = (double)MIN(progress.done, progress.total) / (double)progress.total;
    buffer_append_byte(line, '[');
    for (int i = 0; i < BAR_COLUMNS; i++)
        buffer_append_byte(line, i < (int)(fraction * BAR_COLUMNS) ? '#' : '.');
    buffer_printf(line, "] %3d%%  ", (int)(fraction * 100));
}

static void append_figures(Buffer *line, const JobStats *stats) {
    buffer_printf(line, "%s row%s", count_text(stats->rows_read).text, plural(stats->rows_read));
    if (stats->rejected) buffer_printf(line, ", %s rejected", count_text(stats->rejected).text);
    if (stats->skipped) buffer_printf(line, ", %s skipped", count_text(stats->skipped).text);
    if (stats->late) buffer_printf(line, ", %s late", count_text(stats->late).text);
    buffer_printf(line, ", %s rows/s", count_text(per_second(stats->rows_read, stats)).text);
    if (stats->commits)
        buffer_printf(line, ", %s commit%s", count_text(stats->commits).text,
                      plural(stats->commits));
}

void progress_bar_observe(const JobStats *stats, void *context) {
    ProgressBar *bar = context;
    if (stats->elapsed_ms - bar->drawn_ms < DRAW_INTERVAL_MS) return;
    bar->drawn_ms = stats->elapsed_ms;

    Buffer line = {0};
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0) {
        if (!bar->endless && stats->progress.total > 0) append_bar(&line, stats->progress);
        append_figures(&line, stats);
        // A line that wraps cannot be erased.
        if (window.ws_col > 0) line.length = MIN(line.length, window.ws_col - 1u);
        log_status(buffer_text(&line));
    } else if (stats->commits > bar->logged_commits &&
               stats->elapsed_ms - bar->logged_ms >= LOG_INTERVAL_MS) {
        bar->logged_commits = stats->commits;
        bar->logged_ms = stats->elapsed_ms;
        append_figures(&line, stats);
        log_info("So far: %s", buffer_text(&line));
    }
    buffer_deinit(&line);
}

static void report_losses(const JobSpec *spec, const JobStats *stats) {
    if (stats->rejected > 0) {
        log_info("  rejected  %s record%s, kept with the reason in %s",
                 count_text(stats->rejected).text, plural(stats->rejected),
                 name_for_people(spec->dead_letter_name));
    } else if (spec->dead_letter) {
        log_info("  rejected  none");
    }
    if (stats->skipped > 0)
        log_info("  skipped   %s record%s dropped or given a NULL, as the script asks",
                 count_text(stats->skipped).text, plural(stats->skipped));
    if (stats->late > 0)
        log_info("  late      %s row%s dropped behind the watermark%s%s",
                 count_text(stats->late).text, plural(stats->late),
                 spec->dead_letter ? ", and kept in " : "",
                 spec->dead_letter ? name_for_people(spec->dead_letter_name) : "");
}

static void append_deed(Buffer *line, const char *verb, uint64_t count, const char *noun) {
    if (count > 0)
        buffer_printf(line, "%s%s %s %s%s", line->length > 0 ? ", " : "", verb,
                      count_text(count).text, noun, plural(count));
}

static void report_upkeep(const UpkeepStats *upkeep) {
    Buffer line = {0};
    append_deed(&line, "merged", upkeep->files_merged, "file");
    if (line.length > 0) buffer_printf(&line, " into %s", count_text(upkeep->files_made).text);
    append_deed(&line, "cleared", upkeep->rows_folded, "deleted row");
    append_deed(&line, "dropped", upkeep->rows_outlived, "old row");
    append_deed(&line, "expired", upkeep->snapshots_expired, "snapshot");
    append_deed(&line, "deleted", upkeep->files_deleted, "file");
    append_deed(&line, "failed", upkeep->failures, "time");
    if (line.length > 0) log_info("  upkeep    %s", buffer_text(&line));
    buffer_deinit(&line);
}

// A pipe is read whole, whatever an earlier run of the job stored.
static bool has_resumed(const JobSpec *spec, const JobStats *stats) {
    bool positioned = spec->mode == JOB_BATCH;
    for (size_t i = 0; i < spec->source_count; i++)
        positioned |= spec->sources[i].source->type->position != NULL;
    return stats->resumed && positioned;
}

static void report_edits(const char *lead, const JobSink *sink, const char *after) {
    const EditCounts *edits = sink->sink->edits;
    char stale[sizeof(ShortText) + 24] = "";
    if (edits->stale > 0)
        snprintf(stale, sizeof stale, ", %s ignored as stale", count_text(edits->stale).text);
    log_info("%s %s%s: %s row%s inserted, %s updated, %s deleted%s", lead,
             name_for_people(sink->name), after, count_text(edits->inserted).text,
             plural(edits->inserted), count_text(edits->updated).text,
             count_text(edits->deleted).text, stale);
}

static bool is_edit(const JobSpec *spec) {
    return spec->sink_count == 1 && spec->sinks->sink->edits && !spec->sinks->sink->upserts;
}

static void report_landed(const JobSpec *spec, const JobStats *stats, const char *targets) {
    bool resumed = has_resumed(spec, stats);
    if (is_edit(spec)) {
        char took[sizeof(ShortText) + 8];
        snprintf(took, sizeof took, " in %s", duration_text(stats->elapsed_ms).text);
        report_edits("Changed", spec->sinks, took);
    } else {
        log_info("Landed %s %srow%s in %s in %s", count_text(stats->rows_written).text,
                 resumed ? "new " : "", plural(stats->rows_written), targets,
                 duration_text(stats->elapsed_ms).text);
        for (size_t i = 0; i < spec->sink_count; i++)
            if (spec->sinks[i].sink->edits) report_edits("  changed  ", &spec->sinks[i], "");
    }
    if (resumed) log_info("  resumed   after what earlier runs of job \"%s\" landed", spec->name);
    report_losses(spec, stats);
    if (stats->files > 0)
        log_info("  wrote     %s file%s, %s, in %s commit%s", count_text(stats->files).text,
                 plural(stats->files), size_text(stats->file_bytes).text,
                 count_text(stats->commits).text, plural(stats->commits));
    report_upkeep(&stats->upkeep);
    if (stats->progress.bytes > 0)
        log_info("  read      %s, at %s rows/s and %s/s", size_text(stats->progress.bytes).text,
                 count_text(per_second(stats->rows_read, stats)).text,
                 size_text(per_second(stats->progress.bytes, stats)).text);
}

static const char *name_targets(const JobSpec *spec, Buffer *names) {
    for (size_t i = 0; i < spec->sink_count; i++)
        buffer_printf(names, "%s%s", i > 0 ? ", " : "", name_for_people(spec->sinks[i].name));
    return buffer_text(names);
}

void job_report_start(const JobSpec *spec) {
    Buffer names = {0};
    log_info("Job \"%s\" writes to %s until it is stopped. Ctrl-C commits and stops it.",
             spec->name, name_targets(spec, &names));
    buffer_deinit(&names);
}

void job_report_summary(const JobSpec *spec, const JobStats *stats, bool complete) {
    if (spec->mode == JOB_QUERY) {
        if (stats->rejected + stats->skipped + stats->late == 0) return;
        log_info("Printed %s row%s", count_text(stats->rows_written).text,
                 plural(stats->rows_written));
        report_losses(spec, stats);
        return;
    }
    if (!complete && (spec->mode == JOB_BATCH || stats->commits == 0)) return;

    Buffer names = {0};
    const char *targets = name_targets(spec, &names);
    bool was_done = is_edit(spec) && spec->mode == JOB_BATCH && stats->commits == 0;
    if (!was_done &&
        (!has_resumed(spec, stats) ||
         stats->rows_read + stats->rows_written + stats->rejected + stats->skipped > 0)) {
        report_landed(spec, stats, targets);
    } else if (spec->mode == JOB_BATCH) {
        log_info("Nothing new for %s: the interrupted run had committed this statement.", targets);
    } else {
        log_info("Nothing new for %s: an earlier run landed all of this input.", targets);
        log_info("To land it a second time, add --fresh.");
    }
    buffer_deinit(&names);
}

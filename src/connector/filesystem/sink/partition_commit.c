#include "connector/filesystem/sink/partition_commit.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "connector/filesystem/path_partitions.h"
#include "format/time_parse.h"
#include "operator/stream_time.h"

// The folder with the longest key that `text` starts with, or NULL.
static const Property *find_named(const Properties *folders, const char *text) {
    const Property *found = NULL;
    for (const Property *folder = folders->items; folder < folders->items + folders->count;
         folder++)
        if (text_starts_with(text, folder->key) &&
            (!found || strlen(folder->key) > strlen(found->key)))
            found = folder;
    return found;
}

// False if that needs a value which is NULL.
static bool fill_pattern(const char *pattern, const Properties *folders, Buffer *out) {
    for (const char *at = pattern; *at; at++) {
        const Property *folder = *at == '$' ? find_named(folders, at + 1) : NULL;
        if (!folder) buffer_append_byte(out, *at);
        if (!folder) continue;
        if (!folder->value) return false;
        buffer_append_text(out, folder->value);
        at += strlen(folder->key);
    }
    return true;
}

static bool parse_time(Bytes text, int64_t *wall_us) {
    ParsedTime time = {0};
    int32_t days;
    bool is_date = record_date_parse(text, STANDARD_ANY, &days);
    bool ok = is_date || record_timestamp_parse(text, STANDARD_ANY, &time);
    *wall_us = is_date ? days * MICROS_PER_DAY : time.micros;
    return ok;
}

// A partition of NULLs has no time, and is complete only at the end of the input.
static bool find_due_time(const FileSinkOptions *options, const char *folder, int64_t *due_us,
                          Error *err) {
    *due_us = clock_wall_us() + options->delay_ms * MICROS_PER_MILLI;
    if (options->trigger == TRIGGER_PROCESS_TIME) return true;

    Arena arena = {0};
    Properties folders = {0};
    Buffer text = {0};
    path_partitions_read(folder, options->null_name, &folders, &arena);
    const char *pattern = options->time_pattern ? options->time_pattern
                                                : arena_printf(&arena, "$%s", folders.items[0].key);
    int64_t wall_us = 0;
    bool has_time = fill_pattern(pattern, &folders, &text);
    bool ok = !has_time || parse_time(buffer_bytes(&text), &wall_us);
    *due_us = has_time ? time_zone_to_instant(options->zone, wall_us, REPEATED_EARLIER) +
                             options->delay_ms * MICROS_PER_MILLI + 1
                       : TIME_END;
    if (!ok) {
        error_set(err, ERR_INPUT, "the partition %s gives \"%s\", which is not a time", folder,
                  buffer_text(&text));
        error_hint(err, "Set 'partition.time-extractor.timestamp-pattern', as in '$dt $hr:00:00'.");
    }
    buffer_deinit(&text);
    arena_deinit(&arena);
    return ok;
}

bool partitions_review(const FileSinkOptions *options, const json_t *files, int64_t watermark_us,
                       json_t *waiting, json_t *complete, Error *err) {
    for (size_t i = 0; options->success_name && i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i));
        char *folder = memory_printf("%.*s", (int)(basename(path) - path), path);
        int64_t due_us;
        bool is_new = !json_object_get(waiting, folder);
        bool ok = !is_new || find_due_time(options, folder, &due_us, err);
        if (ok && is_new) json_object_set_new(waiting, folder, json_integer(due_us));
        free(folder);
        if (!ok) return false;
    }

    bool by_clock = options->trigger == TRIGGER_PROCESS_TIME && watermark_us != TIME_END;
    int64_t now_us = by_clock ? clock_wall_us() : watermark_us;
    const char *folder;
    json_t *due;
    void *next;
    json_object_foreach_safe(waiting, next, folder, due) {
        if (json_integer_value(due) > now_us) continue;
        json_array_append_new(complete, json_string(folder));
        json_object_del(waiting, folder);
    }
    return true;
}

#include "connector/filesystem/sink/parts.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/key_table.h"
#include "column/value_text.h"
#include "expr/key_code.h"
#include "parquet/file_writer.h"
#include "storage/storage.h"

#include <inttypes.h>

enum { ROW_GROUP_BYTES = 64 << 20, GROUPS_BUDGET_DIVISOR = 4 };

typedef struct Part {
    char *path;
    OutputStream *stream;
    bool is_finished;
} Part;

typedef struct Partition {
    const char *folder;    // With a final slash, or "".
    LIST(Part) parts;      // All but the last are finished.
    LIST(RowSlice) slices; // Of this step, in its arena.
    int64_t opened_ms, written_ms;
    ParquetFile *parquet;
    RowGroup *group;
} Partition;

struct Parts {
    const FileSinkOptions *options;
    Budget budget;
    Encoder *encoder; // For Parquet.
    Buffer *texts;    // For each worker.
    int workers;
    FolderSet *folders;

    // Of this epoch.
    Uuid id;
    atomic_uint_least64_t part_count;
    KeyTable keys;
    LIST(Partition) partitions;

    Arena step_arena;
    int64_t now_ms;
    bool is_finishing;
};

const char *part_staged_url(const FileSinkOptions *options, const char *path, Arena *arena) {
    return arena_printf(arena, "%s/.%s", options->staging, basename(path));
}

Parts *parts_create(const FileSinkOptions *options, int workers, Budget *budget) {
    Parts *parts = NEW(Parts);
    *parts = (Parts){options,
                     {budget->limit_bytes / GROUPS_BUDGET_DIVISOR, .parent = budget},
                     .texts = NEW_ARRAY(Buffer, (size_t)workers),
                     .workers = workers,
                     .folders = folder_set_create(),
                     .id = uuid_generate(),
                     .keys.arena.budget = budget,
                     .step_arena.budget = budget};
    for (int i = 0; i < workers; i++)
        parts->texts[i].budget = budget;
    if (!options->format)
        parts->encoder =
            encoder_create(&options->parquet_schema, options->parquet, workers, &parts->budget);
    return parts;
}

static void end_epoch(Parts *parts, bool keep) {
    for (size_t i = 0; i < parts->partitions.count; i++) {
        Partition *partition = &parts->partitions.items[i];
        for (size_t at = 0; at < partition->parts.count; at++) {
            Part *part = &partition->parts.items[at];
            output_destroy(part->stream);
            if (part->is_finished && !keep)
                storage_discard(part_staged_url(parts->options, part->path, &parts->step_arena));
            free(part->path);
        }
        free(partition->parts.items);
        row_group_destroy(partition->group);
        parquet_file_destroy(partition->parquet);
    }
    parts->partitions.count = 0;
    key_table_deinit(&parts->keys);
    parts->id = uuid_generate();
    parts->part_count = 0;
}

void parts_destroy(Parts *parts) {
    if (!parts) return;
    folder_set_destroy(parts->folders);
    end_epoch(parts, false);
    encoder_destroy(parts->encoder);
    for (int i = 0; i < parts->workers; i++)
        buffer_deinit(&parts->texts[i]);
    arena_deinit(&parts->step_arena);
    free(parts->partitions.items);
    free(parts->texts);
    free(parts);
}

// Routing.

// Readers pass over names that start with '.' or '_', and take some values for NULL.
static void append_name(Buffer *out, Bytes name, bool must_not_show) {
    must_not_show &= name.length > 0;
    if (must_not_show) buffer_printf(out, "%%%02X", (unsigned char)name.data[0]);
    storage_append_escaped(out, (Bytes){name.data + must_not_show, name.length - must_not_show},
                           URL_UNRESERVED " ");
}

const char *part_folder(const FileSinkOptions *options, const Batch *batch, uint32_t row,
                        Arena *arena) {
    Buffer folder = {0}, value = {0};
    for (size_t i = 0; i < options->partition_count; i++) {
        const Vector *column = &batch->columns[options->partitions[i]];
        const char *name = options->schema->fields[options->partitions[i]].name;
        append_name(&folder, bytes_of(name), name[0] == '.' || name[0] == '_');
        buffer_append_byte(&folder, '=');

        bool is_null = vector_is_null(column, row);
        value.length = 0;
        if (is_null) {
            buffer_append_text(&folder, options->null_name);
        } else {
            value_append_text(&value, column, row, NULL);
        }
        const char *text = buffer_text(&value);
        append_name(&folder, buffer_bytes(&value),
                    text[0] == '_' || strcmp(text, options->null_name) == 0);
        buffer_append_byte(&folder, '/');
    }
    const char *named = arena_text(arena, buffer_bytes(&folder));
    buffer_deinit(&folder);
    buffer_deinit(&value);
    return named;
}

static uint32_t *number_partitions(Parts *parts, const Batch *batch) {
    const FileSinkOptions *options = parts->options;
    Arena *arena = &parts->step_arena;
    uint32_t *numbers = ARENA_ARRAY(arena, uint32_t, batch->row_count);
    if (options->partition_count > 0) {
        Vector *columns = ARENA_ARRAY(arena, Vector, options->partition_count);
        for (size_t i = 0; i < options->partition_count; i++)
            columns[i] = batch->columns[options->partitions[i]];
        key_table_add_many(&parts->keys,
                           keys_encode(columns, options->partition_count, batch->row_count, arena),
                           batch->row_count, numbers);
    }
    for (uint32_t row = 0; row < batch->row_count; row++)
        if (numbers[row] == parts->partitions.count)
            LIST_PUSH(&parts->partitions,
                      (Partition){part_folder(options, batch, row, &parts->keys.arena)});
    return numbers;
}

static const Batch *stored_columns(Parts *parts, const Batch *batch) {
    const Type *stored = parts->options->stored;
    Vector *columns = ARENA_ARRAY(&parts->step_arena, Vector, stored->field_count);
    for (size_t from = 0, to = 0; to < stored->field_count; from++)
        if (parts->options->schema->fields[from].name == stored->fields[to].name)
            columns[to++] = batch->columns[from];
    return arena_copy(&parts->step_arena, &(Batch){stored, columns, batch->row_count},
                      sizeof(Batch));
}

// Counts each partition's rows, and then lists them.
static void route(Parts *parts, const Batch *whole) {
    Arena *arena = &parts->step_arena;
    const uint32_t *numbers = number_partitions(parts, whole);
    const Batch *batch = stored_columns(parts, whole);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        Partition *partition = &parts->partitions.items[numbers[row]];
        size_t count = partition->slices.count;
        if (count == 0 || partition->slices.items[count - 1].batch != batch)
            ARENA_PUSH(arena, &partition->slices, (RowSlice){batch});
        partition->slices.items[partition->slices.count - 1].count++;
    }
    for (uint32_t row = 0; row < batch->row_count; row++) {
        Partition *partition = &parts->partitions.items[numbers[row]];
        RowSlice *slice = &partition->slices.items[partition->slices.count - 1];
        if (!slice->rows)
            *slice = (RowSlice){batch, arena_allocate(arena, slice->count * sizeof(uint32_t))};
        ((uint32_t *)slice->rows)[slice->count++] = row;
    }
}

// Writing.

static Part *open_part(const Partition *partition) {
    Part *last =
        partition->parts.count ? &partition->parts.items[partition->parts.count - 1] : NULL;
    return last && !last->is_finished ? last : NULL;
}

static bool begin_part(Parts *parts, Partition *partition, Error *err) {
    char *path = memory_printf("%spart-%s-%" PRIu64 ".%s", partition->folder, parts->id.text,
                               (uint64_t)parts->part_count++, parts->options->extension);
    Arena scratch = {0};
    OutputStream *stream = output_create(part_staged_url(parts->options, path, &scratch), err);
    arena_deinit(&scratch);
    LIST_PUSH(&partition->parts, (Part){path, stream});
    partition->opened_ms = parts->now_ms;
    if (parts->encoder) partition->parquet = parquet_file_create(parts->encoder);
    return stream;
}

static bool flush_parquet(Partition *partition, int worker, bool ends, Error *err) {
    RowGroup *group = partition->group;
    for (size_t i = 0; group && i < group->column_count; i++)
        if (!column_writer_finish(&group->columns[i], worker, err)) return false;
    if (group) parquet_file_add(partition->parquet, group);
    partition->group = NULL;
    if (ends) parquet_file_end(partition->parquet);

    OutputStream *stream = open_part(partition)->stream;
    while (output_length(stream) < (uint64_t)parquet_file_summary(partition->parquet)->length)
        if (!parquet_file_write_some(partition->parquet, stream, err)) return false;
    return true;
}

static bool end_part(Parts *parts, Partition *partition, int worker, Error *err) {
    if (partition->parquet && !flush_parquet(partition, worker, true, err)) return false;
    parquet_file_destroy(partition->parquet);
    partition->parquet = NULL;
    Part *part = open_part(partition);
    part->is_finished = output_finish(part->stream, parts->folders, err);
    return part->is_finished && fault_point("part_file.finished", err);
}

static bool append_rows(Parts *parts, Partition *partition, RowSlice slice, int worker,
                        Error *err) {
    const Format *format = parts->options->format;
    partition->written_ms = parts->now_ms;
    if (format) {
        Buffer *text = &parts->texts[worker];
        text->length = 0;
        return format->type->encode(format, slice.batch, slice.rows, slice.count, text, err) &&
               output_write(open_part(partition)->stream, &(Bytes){text->data, text->length}, 1,
                            err);
    }
    if (!partition->group) partition->group = row_group_create(parts->encoder);
    for (size_t i = 0; i < partition->group->column_count; i++)
        if (!column_writer_append(&partition->group->columns[i], slice, worker, err)) return false;
    return true;
}

static bool is_large(const Parts *parts, const Partition *partition) {
    uint64_t bytes = output_length(open_part(partition)->stream) +
                     (partition->group ? row_group_expected_bytes(partition->group) : 0);
    return bytes >= (uint64_t)parts->options->file_bytes;
}

static bool is_due(const Parts *parts, const Partition *partition) {
    return parts->is_finishing ||
           parts->now_ms - partition->opened_ms > parts->options->rollover_ms ||
           parts->now_ms - partition->written_ms > parts->options->inactivity_ms;
}

static bool write_partition(void *context, size_t index, int worker, Error *err) {
    Parts *parts = context;
    Partition *partition = &parts->partitions.items[index];
    for (size_t i = 0; i < partition->slices.count; i++)
        if ((!open_part(partition) && !begin_part(parts, partition, err)) ||
            !append_rows(parts, partition, partition->slices.items[i], worker, err) ||
            (is_large(parts, partition) && !end_part(parts, partition, worker, err)))
            return false;
    memset(&partition->slices, 0, sizeof partition->slices);
    if (!open_part(partition)) return true;
    if (is_due(parts, partition)) return end_part(parts, partition, worker, err);

    bool is_full = partition->group && (budget_exceeded(&parts->budget) ||
                                        row_group_memory_bytes(partition->group) > ROW_GROUP_BYTES);
    return (!is_full || flush_parquet(partition, worker, false, err)) &&
           output_park(open_part(partition)->stream, err);
}

bool parts_write(Parts *parts, const Batch *batches, size_t count, TaskPool *pool, Error *err) {
    arena_reset(&parts->step_arena);
    parts->now_ms = clock_monotonic_ms();
    for (size_t i = 0; i < count; i++)
        route(parts, &batches[i]);
    return task_pool_run(pool, parts->partitions.count, write_partition, parts, err);
}

bool parts_finish(Parts *parts, TaskPool *pool, json_t *files, uint64_t *bytes, Error *err) {
    parts->is_finishing = true;
    bool ok = parts_write(parts, NULL, 0, pool, err) && folder_set_sync(parts->folders, err);
    parts->is_finishing = false;
    if (!ok) return false;

    for (size_t i = 0; i < parts->partitions.count; i++) {
        const Partition *partition = &parts->partitions.items[i];
        for (size_t at = 0; at < partition->parts.count; at++) {
            json_array_append_new(files, json_string(partition->parts.items[at].path));
            *bytes += output_length(partition->parts.items[at].stream);
        }
    }
    end_epoch(parts, true);
    return true;
}

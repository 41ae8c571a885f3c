#include "connector/iceberg_sink.h"

#include "base/log.h"
#include "column/row_updates.h"
#include "connector/table_sink.h"
#include "iceberg/difference.h"
#include "table/committer.h"
#include "table/upkeep/job_upkeep.h"
#include "table/upsert/intake.h"
#include "table/upsert/upserter.h"

typedef struct IcebergSink {
    Sink base;
    IcebergSinkRequest request;
    WriteHints hints;
    const TableShape *on_demand; // What to create if the table is missing, or NULL.
    SinkStart start;
    // These are NULL until the table exists. The commit thread uses those from `committer` on.
    TableMetadata *table;        // As it was then.
    const TableMetadata *layout; // Files keep to its schema and spec.
    TableWriter *writer;
    UpsertRules rules;
    UpsertIntake *intake; // This and the upserter are NULL if rows are only appended.
    Committer *committer;
    Upserter *upserter;
    EditCounts edits;
    JobUpkeep *upkeep;
} IcebergSink;

static IcebergSink *sink_of(Sink *sink) {
    return (IcebergSink *)sink;
}

static bool blame_table(const IcebergSink *sink, const char *doing, Error *err) {
    TableId id = sink->request.table;
    return error_context(err, "%s table \"%s.%s\"", doing, id.database, id.name);
}

// A job that restarts after an ALTER TABLE carries on as it would have without the restart.
static bool choose_layout(IcebergSink *sink, Error *err) {
    const IcebergSinkRequest *request = &sink->request;
    TableMetadata *table = sink->table;
    const TableMetadata *planned = request->planned;
    const Type *expected = sink->on_demand ? sink->on_demand->schema : request->schema;
    bool is_planned = planned && strcmp(planned->uuid, table->uuid) == 0;
    if (request->replacement && !is_planned)
        return error_set(err, ERR_INPUT, "the table was dropped and created again meanwhile");

    const char *difference = NULL;
    bool keeps_plan =
        is_planned && (request->replacement || planned->schema_id != table->schema_id);
    sink->layout = keeps_plan ? planned : table;
    if (!keeps_plan) {
        difference = columns_difference(table->shape.schema, expected, &table->arena);
    } else if (!request->replacement || !request->replacement->redefinition) {
        difference = columns_conflict(table->shape.schema, expected, &table->arena);
    }
    if (!difference) return true;

    if (sink->on_demand) {
        error_set(err, ERR_INPUT,
                  "the table exists, and its columns are not those of dead letters");
        error_hint(err, "Name another table in 'dead-letter.table'.");
    } else {
        error_set(err, ERR_INPUT, "the table's columns changed after the statement was planned");
        error_hint(err, "Run the job again.");
    }
    return error_detail(err, "%s", difference);
}

static void start_upkeep(IcebergSink *sink) {
    sink->upkeep = table_sink_start_upkeep(&sink->request, &sink->hints, &sink->start,
                                           sink->committer, sink->table);
}

static bool read_rules(const WriteHints *hints, const TableShape *shape, int format_version,
                       Arena *arena, Properties *properties, UpsertRules *rules, Error *err) {
    if (!write_hints_apply(hints, shape, arena, properties, err) ||
        !upsert_rules_read(shape, properties, hints->key.key ? &hints->key : NULL, arena, rules,
                           err))
        return false;
    if (rules->key.count == 0 || format_version > 1) return true;
    error_set(err, ERR_UNSUPPORTED,
              "a table of format 1 cannot hold deletes, so it takes no upserts");
    return error_hint(
        err, "Set its 'format-version' to '2'. To append every row instead, set '" UPSERT_ENABLED
             "' to 'false'.");
}

static void start_upserts(IcebergSink *sink, const Properties *properties,
                          const CommitTarget *target) {
    const SinkStart *start = &sink->start;
    UpsertSetup setup = {
        .rules = &sink->rules,
        .properties = properties,
        .budget = start->budget,
        .spill_folders = start->spill_folder,
        .stop = start->stop,
        .overwrites = target->replacement != NULL,
        .is_batch = !start->streams,
    };
    sink->intake = upsert_intake_create(sink->layout, &sink->rules, sink->writer, start->budget);
    sink->upserter = upserter_create(&setup, target, start->disks);
    sink->base.upserts = true;
    sink->base.edits = setup.overwrites ? NULL : &sink->edits;
}

// Gets ready to write to `sink->table`.
static bool attach(IcebergSink *sink, Marker *marker, Error *err) {
    TableMetadata *table = sink->table;
    Properties *properties = ARENA_NEW(&table->arena, Properties);
    if (!metadata_check_writable(table, err) || !choose_layout(sink, err)) return false;
    const TableShape *shape = &sink->layout->shape;
    int format_version = MAX(table->format_version, sink->layout->format_version);
    if (!read_rules(&sink->hints, shape, format_version, &table->arena, properties, &sink->rules,
                    err))
        return false;

    TableWriterSetup setup = {
        .schema = shape->schema,
        .key_ids = shape->key_ids,
        .key_count = shape->key_count,
        .spec = &shape->spec,
        .properties = properties,
        .data_folder = metadata_data_folder(sink->layout, &table->arena),
        .budget = sink->start.budget,
        .workers = sink->start.workers,
    };
    CommitTarget target = table_sink_target(&sink->request, &sink->hints, &sink->start);
    sink->writer = table_writer_create(&setup, err);
    if (sink->writer) sink->committer = committer_create(&target, table, marker, err);
    sink->base.identity = table->uuid;
    if (sink->committer && sink->rules.key.count > 0) start_upserts(sink, properties, &target);
    // Until its commit, a batch may be reading or overwriting the files that upkeep would remove.
    if (sink->committer && sink->start.streams) start_upkeep(sink);
    return sink->committer != NULL;
}

static bool iceberg_open(Sink *base, const SinkStart *start, Marker *marker, Error *err) {
    IcebergSink *sink = sink_of(base);
    ASSERT(!sink->table);
    sink->start = *start;
    sink->start.job = arena_strdup(sink->request.arena, start->job);
    *marker = (Marker){0};

    sink->table = catalog_load_table(sink->request.catalog, sink->request.table, err);
    if (!sink->table) return sink->on_demand && err->kind == ERR_NOT_FOUND;
    return attach(sink, marker, err) || blame_table(sink, "opening", err);
}

static bool create_table(IcebergSink *sink, Error *err) {
    const IcebergSinkRequest *request = &sink->request;
    sink->table = catalog_create_table(request->catalog, request->table, sink->on_demand, err);
    if (!sink->table && err->kind == ERR_EXISTS)
        sink->table = catalog_load_table(request->catalog, request->table, err);

    // If another copy of the job has left a marker here meanwhile, our commit will find it.
    Marker marker = {0};
    bool ok = sink->table && attach(sink, &marker, err);
    marker_deinit(&marker);
    return ok || blame_table(sink, "creating", err);
}

// The plan gives changes only to a table that had a key then.
static bool append_rows(IcebergSink *sink, const Batch *batches, size_t count, TaskPool *pool,
                        Error *err) {
    for (size_t i = 0; i < count; i++) {
        if (!batches[i].kinds && !(batches[i].updates && batches[i].updates->needs_old)) continue;
        error_set(err, ERR_INPUT, "the table no longer takes upserts, and the query gives changes");
        return error_hint(err, "Give it back its primary key, and run the job again.");
    }
    return table_writer_write(sink->writer, batches, count, pool, err);
}

static bool iceberg_write(Sink *base, const Batch *batches, size_t count, TaskPool *pool,
                          Error *err) {
    IcebergSink *sink = sink_of(base);
    for (size_t i = 0; !sink->writer && i < count; i++)
        if (batches[i].row_count > 0 && !create_table(sink, err)) return false;
    if (!sink->writer) return true;
    bool ok = sink->intake ? upsert_intake_write(sink->intake, batches, count, pool, err)
                           : append_rows(sink, batches, count, pool, err);
    return ok || blame_table(sink, "writing to", err);
}

static bool finish_files(IcebergSink *sink, TaskPool *pool, Arena *arena, PendingFiles *pending,
                         Error *err) {
    if (sink->intake) return upsert_intake_finish(sink->intake, pool, arena, pending, err);
    PackedFileList files = {0};
    return table_writer_finish(sink->writer, pool, arena, &files, err) &&
           pending_write(sink->layout, &files, arena, pending, err);
}

static bool iceberg_prepare(Sink *base, TaskPool *pool, Prepared *prepared, Error *err) {
    IcebergSink *sink = sink_of(base);
    *prepared = (Prepared){0};
    if (!sink->writer) return true;

    Arena arena = {.budget = sink->start.budget};
    PendingFiles pending;
    bool ok = finish_files(sink, pool, &arena, &pending, err);
    const Replacement *replacement = sink->request.replacement;
    if (ok && (pending.manifest.path || pending.changes ||
               (replacement && replacement_always_commits(replacement))))
        *prepared =
            (Prepared){pending_to_json(&pending), (uint64_t)pending.manifest.files[ENTRY_ADDED],
                       (uint64_t)pending.bytes};
    arena_deinit(&arena);
    return ok || blame_table(sink, "writing to", err);
}

// Appended rows would repeat the keys that other writers now rely on to be unique.
static bool check_takes_appends(void *context, const TableMetadata *table, Error *err) {
    const IcebergSink *sink = context;
    const Properties *hinted = &sink->hints.overrides;
    if (table->shape.key_count == 0 ||
        upserts_are_off(properties_get(hinted, UPSERT_ENABLED) ? hinted : &table->shape.properties))
        return true;
    error_set(err, ERR_INPUT, "%s since the job started, and the job only appends",
              sink->layout->shape.key_count > 0 ? "the table's upserts were switched on"
                                                : "the table has been given a primary key");
    return error_hint(err, "Run the job again: it reads those rows anew, and upserts them. To go "
                           "on appending, give the INSERT the hint 'upsert-enabled' = 'false'.");
}

static bool commit_files(IcebergSink *sink, Commit commit, Error *err) {
    const PendingFiles *files = commit.files;
    if (files && files->changes && sink->upserter)
        return upserter_commit(sink->upserter, sink->committer, commit, &sink->edits, err);
    if (files && (files->changes || (files->manifest.path && sink->upserter)))
        return error_set(err, ERR_INPUT, "upserts were switched %s since the rows were written",
                         sink->upserter ? "on" : "off");
    if (!sink->upserter) commit.hook = (CommitHook){.context = sink, .check = check_takes_appends};
    return committer_commit(sink->committer, &commit, err);
}

static bool iceberg_commit(Sink *base, const SinkCommit *request, Error *err) {
    IcebergSink *sink = sink_of(base);
    if (!sink->committer) {
        error_set(err, ERR_INPUT, "the table was dropped");
        return blame_table(sink, "committing to", err);
    }

    Arena arena = {0};
    PendingFiles files = {0};
    Commit commit = {request->previous, request->next, request->pending ? &files : NULL,
                     .check_files = request->restored};
    bool ok = (!request->pending || pending_from_json(request->pending, &arena, &files, err)) &&
              commit_files(sink, commit, err);
    if (ok && !sink->upkeep) start_upkeep(sink);
    if (ok) job_upkeep_note_commit(sink->upkeep, files.manifest.files[ENTRY_ADDED], files.bytes);
    arena_deinit(&arena);
    return ok;
}

static bool iceberg_check(Sink *base, const json_t *pending, Error *err) {
    Arena arena = {0};
    PendingFiles files;
    bool ok = pending_from_json(pending, &arena, &files, err) && pending_check_files(&files, err);
    arena_deinit(&arena);
    return ok;
}

static void iceberg_finish(Sink *base, UpkeepStats *stats) {
    IcebergSink *sink = sink_of(base);
    if (sink->upkeep) job_upkeep_finish(sink->upkeep, stats);
}

static void iceberg_discard(Sink *base, const json_t *pending) {
    if (!pending) return;
    Arena arena = {0};
    PendingFiles files;
    Error err;
    if (pending_from_json(pending, &arena, &files, &err))
        pending_discard(&files);
    else
        log_warning("cannot remove uncommitted files: %s", err.message);
    arena_deinit(&arena);
}

static void iceberg_destroy(Sink *base) {
    IcebergSink *sink = sink_of(base);
    job_upkeep_destroy(sink->upkeep);
    upserter_destroy(sink->upserter);
    committer_destroy(sink->committer);
    upsert_intake_destroy(sink->intake);
    table_writer_destroy(sink->writer);
    metadata_destroy(sink->table);
    free(sink);
}

Sink *iceberg_sink_create(const IcebergSinkRequest *request, Error *err) {
    static const SinkType type = {iceberg_open,   iceberg_write,         iceberg_prepare,
                                  iceberg_commit, iceberg_discard,       iceberg_destroy,
                                  iceberg_finish, .check = iceberg_check};
    WriteHints hints;
    if (!write_hints_read(request->hints, request->arena, &hints, err)) return NULL;

    IcebergSink *sink = NEW(IcebergSink);
    *sink = (IcebergSink){{&type}, *request, hints};
    return &sink->base;
}

Sink *iceberg_sink_create_on_demand(const IcebergSinkRequest *request, Error *err) {
    TableShape *shape = ARENA_NEW(request->arena, TableShape);
    if (!catalog_check_name(request->table.database, err) ||
        !catalog_check_name(request->table.name, err) ||
        !table_shape_plan(&(TableRequest){request->schema}, request->arena, shape, err))
        return NULL;

    Sink *sink = iceberg_sink_create(request, err);
    if (sink) sink_of(sink)->on_demand = shape;
    return sink;
}

bool iceberg_sink_check(const TableShape *shape, int format_version, const Properties *hints,
                        Error *err) {
    Arena arena = {0};
    WriteHints read;
    bool ok =
        write_hints_read(hints, &arena, &read, err) &&
        read_rules(&read, shape, format_version, &arena, &(Properties){0}, &(UpsertRules){0}, err);
    arena_deinit(&arena);
    return ok;
}

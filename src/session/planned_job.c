#include "session/planned_job.h"

#include "connector/connector.h"
#include "connector/iceberg_sink.h"
#include "session/edit/edit_work.h"
#include "session/lake_definition.h"
#include "session/reading.h"
#include "session/session.h"

PlannedJob *planned_job_create(Session *session, JobMode mode, bool endless) {
    PlannedJob *job = ARENA_NEW(&session->arena, PlannedJob);
    *job = (PlannedJob){session->job_count++, mode, endless, .settings = session->settings};
    return job;
}

JobTarget *planned_job_find_target(const PlannedJob *job, const char *address) {
    for (size_t i = 0; i < job->targets.count; i++)
        if (strcmp(job->targets.items[i].address, address) == 0) return &job->targets.items[i];
    return NULL;
}

size_t planned_job_add_source(PlannedJob *job, const PlanSource *source, Arena *arena) {
    for (size_t i = 0; i < job->sources.count; i++)
        if (job->sources.items[i] == source) return i;
    ARENA_PUSH(arena, &job->sources, source);
    return job->sources.count - 1;
}

static bool find_partitions(const TableDefinition *table, ConnectorRequest *request, Error *err) {
    if (table->partitioning.count == 0) return true;
    ColumnList columns = {0};
    bool *in_path = ARENA_ARRAY(request->arena, bool, request->schema->field_count);
    for (size_t i = 0; i < table->partitioning.count; i++) {
        const TablePartition *term = &table->partitioning.items[i];
        if (term->transform) {
            error_set(err, ERR_UNSUPPORTED, "only an Iceberg table is partitioned by a transform");
            return error_at(err, term->span);
        }
        int column = type_find_field(request->schema, term->column);
        if (column < 0 || in_path[column]) continue;
        in_path[column] = true;
        ARENA_PUSH(request->arena, &columns, (uint32_t)column);
    }
    request->partitions = columns.items;
    request->partition_count = columns.count;
    request->in_path = in_path;
    return true;
}

const Connector *request_connector(const TableDefinition *table, Properties options,
                                   ConnectorRequest *request, Error *err) {
    const Property *name = properties_find(&options, "connector");
    const Connector *connector = connector_find(name->value, err);
    if (!connector) {
        error_at(err, name->span);
        return NULL;
    }
    Properties *rest = ARENA_NEW(request->arena, Properties);
    properties_put_all(rest, &options, request->arena);
    properties_remove(rest, "connector");
    request->table = name_for_people(table->name);
    request->options = rest;
    return find_partitions(table, request, err) ? connector : NULL;
}

// Reads the options that every source has for its watermark, and leaves the connector the rest.
static bool take_watermark_options(ConnectorRequest *request, JobSource *source, Error *err) {
    static const Option table[] = {
        {"scan.watermark.idle-timeout", OPTION_DURATION, offsetof(JobSource, idle_timeout_ms)},
        {"scan.watermark.alignment.max-drift", OPTION_DURATION, offsetof(JobSource, drift_ms),
         "1 min", .max = "36500 d"},
        {"scan.watermark.emit.strategy", OPTION_IGNORED},
        {"scan.watermark.alignment.*", OPTION_IGNORED},
        {0},
    };
    OptionReader reader = options_start(request->options, request->arena);
    if (!options_read(&reader, "", table, source, err)) return false;

    Properties *rest = ARENA_NEW(request->arena, Properties);
    for (size_t i = 0; i < request->options->count; i++)
        if (!reader.taken[i]) ARENA_PUSH(request->arena, rest, request->options->items[i]);
    request->options = rest;
    return true;
}

ConnectorRequest *source_request_create(const PlanSource *plan, Arena *arena) {
    ConnectorRequest *request = ARENA_NEW(arena, ConnectorRequest);
    *request = (ConnectorRequest){.schema = plan->physical,
                                  .metadata = plan->metadata,
                                  .output = plan->output,
                                  .predicate = plan->predicate,
                                  .arena = arena,
                                  .changes = plan->changes,
                                  .key = plan->table->primary_key.items,
                                  .key_count = plan->table->primary_key.count,
                                  .deciding = plan->deciding};
    request->table = name_for_people(plan->table->name);
    return request;
}

bool job_source_create(const PlanSource *plan, const Settings *settings, Arena *arena,
                       JobSource *source, Error *err) {
    *source = (JobSource){plan, .idle_timeout_ms = settings->idle_timeout_ms};
    ConnectorRequest *request = source_request_create(plan, arena);
    if (plan->table->reading) {
        source->connector = "scan";
        source->source = reading_create_source(plan, request, err);
        return source->source || error_at(err, plan->span);
    }
    const Connector *connector = request_connector(plan->table, plan->options, request, err);
    if (!connector || !take_watermark_options(request, source, err)) return false;
    if (!connector->create_source) {
        error_set(err, ERR_UNSUPPORTED, "the %s connector cannot be read from", connector->name);
        return error_at(err, plan->span);
    }
    source->connector = connector->name;
    source->source = reading_applies(plan) ? reading_create_source(plan, request, err)
                                           : connector->create_source(request, err);
    return source->source || error_at(err, plan->table->span);
}

static Sink *create_iceberg_sink(const JobTarget *target, Arena *arena, Error *err) {
    const LakeTable *table = target->table->owner;
    if (!lake_table_check_append(table, &target->hints, err)) return NULL;
    IcebergSinkRequest *request = ARENA_NEW(arena, IcebergSinkRequest);
    *request = (IcebergSinkRequest){
        lake_catalog(table->lake), table->id,          table->shape.schema, &target->hints, arena,
        table->metadata,           target->replacement};
    return iceberg_sink_create(request, err);
}

static Sink *create_edit_runner(const JobTarget *target, Arena *arena, Error *err) {
    EditWork *work = arena_copy(arena, target->edit, sizeof *work);
    work->hints = target->hints;
    return edit_runner_create(work, err);
}

Sink *job_target_create_sink(const JobTarget *target, Arena *arena, Error *err) {
    const TableDefinition *table = target->table;
    if (table->reading) {
        error_set(err, ERR_SQL, "\"%s\" can only be read", name_for_people(table->name));
        return NULL;
    }
    if (target->edit) return create_edit_runner(target, arena, err);
    if (table->owner) return create_iceberg_sink(target, arena, err);

    Properties options = {0};
    properties_put_all(&options, &table->options, arena);
    properties_put_all(&options, &target->hints, arena);
    ConnectorRequest *request = ARENA_NEW(arena, ConnectorRequest);
    *request = (ConnectorRequest){.schema = table->schema,
                                  .key = table->primary_key.items,
                                  .key_count = table->primary_key.count,
                                  .overwrite = target->overwrite,
                                  .arena = arena};
    const Connector *connector = request_connector(table, options, request, err);
    if (!connector) return NULL;
    if (connector->create_sink) return connector->create_sink(request, err);

    error_set(err, ERR_UNSUPPORTED, "the %s connector cannot be written to", connector->name);
    error_hint(err, "A table with no 'connector' is an Iceberg table, and takes INSERTs.");
    return NULL;
}

bool sources_check(Session *session, const PlanSources *sources, bool *endless, Error *err) {
    *endless = false;
    for (size_t i = 0; i < sources->count; i++) {
        JobSource source;
        if (!job_source_create(sources->items[i], &session->settings, &session->arena, &source,
                               err))
            return false;
        ARENA_PUSH(&session->arena, &session->used_tables, source.plan->table);
        *endless |= source.source->endless;
        source.source->type->destroy(source.source);

        if (*endless && session->settings.runtime_mode == RUNTIME_BATCH) {
            error_set(err, ERR_SQL, "\"%s\" never ends, so it cannot be read in batch mode",
                      name_for_people(source.plan->table->name));
            error_hint(err, "Give the source an end, or set 'execution.runtime-mode' to "
                            "'streaming'.");
            return error_at(err, source.plan->span);
        }
    }
    return true;
}

bool job_target_check(const JobTarget *target, Arena *arena, Error *err) {
    Sink *sink = job_target_create_sink(target, arena, err);
    if (sink) sink->type->destroy(sink);
    return sink;
}

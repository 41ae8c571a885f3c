#include "session/lookups.h"

#include "base/text.h"
#include "connector/lookup/originals.h"
#include "session/planned_job.h"
#include "session/reading.h"
#include "session/session.h"
#include "sql/default_names.h"

enum { BUDGET_SHARE = 8 }; // For all of a job's tables together.

static Original *original_of_iceberg(const TableDefinition *table,
                                     const ConnectorRequest *request) {
    const Reading *reading = table->reading;
    const TableMetadata *metadata = reading->metadata;
    const LakeTable *stored = reading->stored;
    const char *uuid =
        metadata && metadata->uuid ? arena_strdup(request->arena, metadata->uuid) : NULL;
    StreamedTable place = stored ? (StreamedTable){lake_catalog(stored->lake), stored->id, uuid}
                                 : (StreamedTable){.uuid = uuid, .metadata = metadata};
    return iceberg_original_create(&place, stored ? reading->branch : NULL, reading->snapshot_id,
                                   request);
}

static Original *original_of_files(const PlanSource *source, ConnectorRequest *request,
                                   Error *err) {
    Arena *arena = request->arena;
    Properties *options = ARENA_NEW(arena, Properties);
    for (size_t i = 0; i < request->options->count; i++) {
        const char *key = request->options->items[i].key;
        if (!is_lookup_option(key) && !text_starts_with(key, "scan.watermark.") &&
            strcmp(key, "source.monitor-interval") != 0)
            ARENA_PUSH(arena, options, request->options->items[i]);
    }
    request->options = options;
    ParquetTable parquet = reading_declared_parquet(source->table, arena);
    return files_original_create(
        reading_applies(source) ? arena_copy(arena, &parquet, sizeof parquet) : NULL, request, err);
}

static LookupTable *refuse_table(const PlanLookup *plan, Error *err) {
    error_set(err, ERR_UNSUPPORTED, "rows cannot be looked up in \"%s\"",
              name_for_people(plan->source->table->name));
    error_hint(err, "A lookup table is an Iceberg table, or has the filesystem or jdbc connector.");
    return NULL;
}

static LookupTable *create_table(const PlanLookup *plan, Arena *arena, Error *err) {
    const PlanSource *source = plan->source;
    const Reading *reading = source->table->reading;
    ConnectorRequest *request = source_request_create(source, arena);
    Original *original;
    if (reading) {
        if (reading->about || reading->parquet.files) return refuse_table(plan, err);
        original = original_of_iceberg(source->table, request);
    } else {
        const Connector *connector =
            request_connector(source->table, source->options, request, err);
        if (!connector) return NULL;
        if (connector->create_lookup) return connector->create_lookup(request, plan, err);
        if (strcmp(connector->name, "filesystem") != 0) return refuse_table(plan, err);
        original = original_of_files(source, request, err);
    }
    return original ? copied_table_create(plan, original, &source->options, arena, err) : NULL;
}

bool lookups_create(const PlanNode *plan, LookupTables *tables, Arena *arena, Error *err) {
    for (size_t i = 0; i < plan->input_count; i++)
        if (!lookups_create(plan->inputs[i], tables, arena, err)) return false;
    if (plan->kind != PLAN_LOOKUP || plan->lookup->half == LOOKUP_EXPAND) return true;
    LookupTable *table = create_table(plan->lookup, arena, err);
    if (table) ARENA_PUSH(arena, tables, table);
    return table || error_at(err, plan->lookup->source->span);
}

bool lookups_open(const JobSpec *job, bool endless, Error *err) {
    const LookupTables *tables = job->lookups;
    for (size_t i = 0; i < tables->count; i++) {
        LookupTable *table = tables->items[i];
        LookupStart start = {job->workers,
                             job->budget,
                             job->budget->limit_bytes / BUDGET_SHARE / tables->count,
                             job->stop,
                             job->spill_folder,
                             job->disks,
                             endless};
        table->stop = job->stop;
        if (!table->type->open(table, &start, err))
            return error_context(err, "opening %s for lookups", table->plan->source->table->name);
    }
    return true;
}

void lookups_destroy(const LookupTables *tables) {
    for (size_t i = 0; i < tables->count; i++)
        tables->items[i]->type->destroy(tables->items[i]);
}

bool lookups_check(Session *session, const PlanNode *plan, Error *err) {
    Arena *arena = &session->arena;
    LookupTables tables = {0};
    bool ok = lookups_create(plan, &tables, arena, err);
    for (size_t i = 0; i < tables.count; i++)
        ARENA_PUSH(arena, &session->used_tables, tables.items[i]->plan->source->table);
    lookups_destroy(&tables);
    return ok;
}

#include "session/reading.h"

#include "connector/lookup/table.h"
#include "connector/scan/iceberg_source.h"
#include "connector/scan/read_hints.h"
#include "iceberg/json.h"
#include "iceberg/projection.h"
#include "iceberg/schema.h"
#include "session/branch_choice.h"

TableDefinition *reading_define(Reading reading, const char *name, const Type *schema,
                                Arena *arena) {
    TableDefinition *table = ARENA_NEW(arena, TableDefinition);
    table->name = name;
    table->reading = arena_copy(arena, &reading, sizeof reading);
    table_set_schema(table, schema, arena);
    return table;
}

static Reading reading_of(const TableDefinition *table) {
    const LakeTable *stored = table->owner;
    if (table->reading) return *(const Reading *)table->reading;
    return (Reading){.shape = &stored->shape, .metadata = stored->metadata};
}

bool reading_find_metadata_table(Catalogs *catalogs, const ObjectName *name, CatalogEntry *entry,
                                 Error *err) {
    Arena *arena = catalogs->arena;
    const char *mark = strrchr(name->object, '$');
    *entry = (CatalogEntry){0};
    if (!mark || mark == name->object) return true;

    ObjectName base = *name;
    base.object = arena_text(arena, (Bytes){name->object, (size_t)(mark - name->object)});
    CatalogEntry found;
    if (!catalogs_look_up(catalogs, &base, &found, err)) return false;
    if (!found.table && !found.view) return catalogs_report_missing(catalogs, &base, err);
    if (!found.table || !found.table->owner)
        return error_set(err, ERR_SQL,
                         "only an Iceberg table has metadata tables, and \"%s\" is not one",
                         name_for_people(name_in_full(&base, arena)));

    Reading reading = reading_of(found.table);
    reading.about = metadata_table_find(mark + 1, err);
    if (!reading.about) return false;
    const Type *schema =
        metadata_table_schema(reading.about, reading.shape, reading.metadata, arena);
    entry->table = reading_define(reading, name_in_full(name, arena), schema, arena);
    return true;
}

bool reading_suggest_dollar(const ObjectName *name, Error *err) {
    return metadata_table_find(name->object, &(Error){0}) &&
           error_hint(err, "For a metadata table, write %s.%s$%s.", name->catalog, name->database,
                      name->object);
}

// Leaves `schema` alone if that is the one which the snapshot had, or if the table does not tell.
static bool find_past_schema(const Reading *reading, Arena *arena, const Type **schema,
                             Error *err) {
    const TableMetadata *table = reading->metadata;
    int64_t id = member_integer(reading->snapshot->json, "schema-id", table->schema_id);
    const json_t *json = metadata_schema(table, id);
    TableShape shape;
    if (id == table->schema_id || !json) return true;
    if (!schema_from_json(json, arena, &shape, err))
        return error_context(err, "reading \"%s\"", table->file);
    *schema = shape.schema;
    return true;
}

static const Type *without_required(const Type *type, Arena *arena) {
    if (type->field_count == 0) return type;
    Field *fields = arena_copy(arena, type->fields, type->field_count * sizeof(Field));
    for (size_t i = 0; i < type->field_count; i++) {
        fields[i].type = without_required(fields[i].type, arena);
        fields[i].required = type->kind == TYPE_MAP && i == 0;
    }
    return type_new(arena, (Type){type->kind, .fields = fields, .field_count = type->field_count});
}

// Files that were imported by name were not written to the schema, and may lack what it requires.
static void allow_nulls(TableDefinition *table, Arena *arena) {
    table->schema = without_required(table->schema, arena);
    const Field *physical = table->schema->fields;
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i].kind == COLUMN_PHYSICAL)
            table->columns.items[i].field = *physical++;
}

static bool has_column(const TableDefinition *table, const char *name) {
    for (size_t i = 0; i < table->columns.count; i++)
        if (strcmp(table->columns.items[i].field.name, name) == 0) return true;
    return false;
}

static void add_facts(TableDefinition *table, const Type *facts, bool listed, Arena *arena) {
    LIST(Field) fields = {0};
    for (size_t i = 0; i < table->schema->field_count; i++)
        ARENA_PUSH(arena, &fields, table->schema->fields[i]);
    for (size_t i = 0; i < facts->field_count; i++) {
        if (has_column(table, facts->fields[i].name)) continue;
        ARENA_PUSH(arena, &fields, facts->fields[i]);
        ARENA_PUSH(arena, &table->columns, (TableColumn){COLUMN_PHYSICAL, facts->fields[i]});
        table->unlisted_columns += !listed;
    }
    table->schema = type_row(arena, fields.items, fields.count);
}

static int64_t guess_rows(const Reading *reading) {
    const char *key = reading->about ? "total-data-files" : "total-records";
    const char *total = reading->snapshot ? snapshot_summary(reading->snapshot, key) : "1";
    int64_t rows;
    return total && integer_from_text(total, &rows) ? MAX(rows, 1) : 0;
}

static bool prepare_stream(PlanSource *source, const StreamOptions *stream, Reading *reading,
                           Arena *arena, Error *err) {
    const LakeTable *stored = source->table->owner;
    if (reading->about) return error_set(err, ERR_SQL, "a metadata table has no changes to read");
    if (stream->streaming && !stored) {
        error_set(err, ERR_SQL, "a table that is named by its path cannot be followed");
        return error_hint(err, "Name it through its catalog.");
    }
    reading->stream = stream;
    reading->streamed = (StreamedTable){.metadata = reading->metadata};
    if (stream->streaming) {
        const char *uuid = reading->metadata ? reading->metadata->uuid : NULL;
        reading->streamed = (StreamedTable){lake_catalog(stored->lake), stored->id,
                                            uuid ? arena_strdup(arena, uuid) : NULL};
    }
    source->incremental = true;
    source->streaming = stream->streaming;
    source->selective = stream->form != FORM_CHANGELOG;
    source->changes = source->selective ? CHANGES_APPEND : CHANGES_RETRACT;
    return true;
}

// The key that the changes are paired by. The planner knows of none that lies inside a ROW.
static void name_key(TableDefinition *table, const StreamOptions *stream, Arena *arena) {
    NameList names = {0};
    for (size_t i = 0; i < stream->key_ids.count; i++) {
        const Field *field = schema_find_child(table->schema, stream->key_ids.items[i], 0);
        if (field) ARENA_PUSH(arena, &names, field->name);
    }
    table->primary_key.items = names.items;
    table->primary_key.count = table->primary_key.capacity =
        names.count == stream->key_ids.count ? names.count : 0;
}

// Gives the source a definition of its own, which holds the snapshot.
static bool prepare_iceberg(Catalogs *catalogs, PlanSource *source, const Properties *hints,
                            Error *err) {
    Arena *arena = catalogs->arena;
    const TableDefinition *current = source->table;
    Reading reading = reading_of(current);
    TableVersion version;
    const LakeTable *stored = current->owner;
    bool is_rehearsal = catalogs->dry || (stored && stored->bygone);
    if (!stream_options_check_absent(&current->options, err) ||
        !read_hints_resolve(hints, reading.shape, reading.metadata, is_rehearsal, arena, &version,
                            err))
        return false;
    reading.snapshot = version.snapshot;
    reading.snapshot_id = version.snapshot ? version.snapshot->id : SNAPSHOT_NONE;
    reading.branch = version.branch;
    reading.stored = stored;
    if (version.stream && !prepare_stream(source, version.stream, &reading, arena, err))
        return false;

    const Type *schema = current->schema;
    if (version.is_past && version.snapshot && !reading.about &&
        !find_past_schema(&reading, arena, &schema, err))
        return false;
    TableDefinition *table = schema == current->schema
                                 ? arena_copy(arena, current, sizeof *current)
                                 : reading_define(reading, current->name, schema, arena);
    table->reading = arena_copy(arena, &reading, sizeof reading);
    table->expected_rows = guess_rows(&reading);
    source->table = table;
    if (reading.about) return true;

    table->columns.items =
        arena_copy(arena, table->columns.items, table->columns.count * sizeof(TableColumn));
    table->columns.capacity = table->columns.count;
    if (properties_find(&reading.shape->properties, NAME_MAPPING_KEY)) allow_nulls(table, arena);
    if (!reading.stream)
        add_facts(table, &row_facts, false, arena);
    else if (reading.stream->form == FORM_VIEW)
        add_facts(table, &change_facts, true, arena);
    else if (reading.stream->form == FORM_CHANGELOG)
        name_key(table, reading.stream, arena);
    return true;
}

bool reading_applies(const PlanSource *source) {
    return source->table->owner || source->table->reading || is_parquet_table(&source->options);
}

bool reading_prepare(void *context, PlanSource *source, const Properties *hints, Error *err) {
    const TableDefinition *table = source->table;
    const Reading *reading = table->reading;
    const char *connector = table->owner ? NULL : properties_get(&source->options, "connector");
    source->is_served = connector && strcmp(connector, "jdbc") == 0;
    source->selective = source->is_served || reading_applies(source);
    if (table->owner || (reading && !reading->parquet.files)) {
        Properties chosen = {0};
        for (size_t i = 0; i < hints->count; i++)
            if (!is_lookup_option(hints->items[i].key))
                ARENA_PUSH(((Catalogs *)context)->arena, &chosen, hints->items[i]);
        return branch_choose_for_read(context, table, &chosen, err) &&
               prepare_iceberg(context, source, &chosen, err);
    }

    if (!read_hints_check_no_version(hints, name_for_people(table->name), err)) return false;
    if (!reading || hints->count == 0) return true;
    error_set(err, ERR_SQL, "Parquet files take no options");
    return error_at(err, hints->items[0].span);
}

ParquetTable reading_declared_parquet(const TableDefinition *table, Arena *arena) {
    ParquetTable parquet = {0};
    for (size_t i = 0; i < table->partitioning.count; i++)
        if (!table->partitioning.items[i].transform)
            ARENA_PUSH(arena, &parquet.folder_columns, table->partitioning.items[i].column);
    return parquet;
}

Source *reading_create_source(const PlanSource *source, const ConnectorRequest *request,
                              Error *err) {
    const Reading *reading = source->table->reading;
    if (!reading) {
        ParquetTable parquet = reading_declared_parquet(source->table, request->arena);
        return parquet_source_create(&parquet, request, err);
    }
    if (reading->parquet.files) return parquet_source_create(&reading->parquet, request, err);
    if (reading->about)
        return metadata_source_create(reading->about, reading->metadata, reading->snapshot,
                                      request);
    if (reading->stream) return table_stream_create(&reading->streamed, reading->stream, request);
    return iceberg_source_create(reading->metadata, reading->snapshot, request, err);
}

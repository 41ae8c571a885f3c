// create.c: CREATE TABLE, VIEW, DATABASE and CATALOG.
// A script runs again and again, so creating what is stored already, and no different, succeeds.
#include "base/text.h"
#include "session/flashback.h"
#include "session/lake_definition.h"
#include "session/statements.h"

static bool report_exists(const char *full_name, Error *err) {
    return error_set(err, ERR_EXISTS, "\"%s\" already exists", name_for_people(full_name));
}

// Puts an object in memory. Only a temporary one may hide an Iceberg table.
static bool define_object(Session *session, const Statement *statement, const ObjectName *name,
                          CatalogEntry entry, Error *err) {
    Catalogs *catalogs = &session->catalogs;
    const NamedCatalog *catalog = catalogs_get(catalogs, name->catalog, err);
    if (!catalog) return false;

    const SessionObject *old = catalogs_object(catalogs, name, statement->temporary);
    const LakeTable *stored = NULL;
    if (!statement->temporary &&
        !lake_find_table(catalog->lake, (TableId){name->database, name->object}, &stored, err))
        return false;

    bool replaces = statement->or_replace && old && old->entry.view;
    if ((old || stored) && !replaces) {
        if (statement->if_not_exists) return true;
        report_exists(name_in_full(name, &session->arena), err);
        return stored && error_hint(err, "It is an Iceberg table. Choose another name, or hide it "
                                         "with CREATE TEMPORARY.");
    }
    Tenure tenure = statement->temporary ? TENURE_TEMPORARY : TENURE_SESSION;
    catalogs_put_object(catalogs, (SessionObject){*name, tenure, entry});
    return true;
}

static const LakeTable *find_or_create(Session *session, Lake *lake, TableId id,
                                       const TableShape *shape, Error *err) {
    const LakeTable *table;
    if (!flashback_show(session, lake, err) || !lake_find_table(lake, id, &table, err)) return NULL;
    if (table && table->bygone) return table;
    if (drop_is_finished(session, lake, id)) return lake_imagine(lake, id, shape);
    return table ? table : lake_create_table(lake, id, shape, err);
}

static bool report_difference(const char *kind, const char *name, const char *difference,
                              Error *err) {
    error_set(err, ERR_EXISTS, "the %s \"%s\" already exists with another definition", kind,
              name_for_people(name));
    error_detail(err, "%s", difference);
    return error_hint(err, "Make the definition match, or add IF NOT EXISTS to use it as it is.");
}

bool check_no_connector_meant(const TableDefinition *declared, Error *err) {
    for (size_t i = 0; i < declared->options.count; i++) {
        const Property *option = &declared->options.items[i];
        Suggestion nearest = {.word = option->key};
        suggestion_offer(&nearest, "connector");
        if (!text_starts_with(option->key, "connector.") && (!nearest.best || nearest.distance > 2))
            continue;
        error_set(err, ERR_SQL, "unknown option '%s'", option->key);
        error_hint(err, "Did you mean 'connector'?");
        return error_at(err, option->span);
    }
    return true;
}

static bool create_stored_table(Session *session, const Statement *statement,
                                const ObjectName *name, const TableDefinition *declared,
                                Error *err) {
    if (!check_no_connector_meant(declared, err)) return false;
    if (statement->temporary) {
        error_set(err, ERR_SQL, "a temporary table needs a 'connector' option");
        return error_hint(err, "For an Iceberg table, leave out TEMPORARY.");
    }
    const SessionObject *old = catalogs_object(&session->catalogs, name, false);
    if (old && old->tenure != TENURE_STORED)
        return statement->if_not_exists || report_exists(declared->name, err);

    Arena *arena = &session->arena;
    TableShape shape;
    const NamedCatalog *catalog = catalogs_get(&session->catalogs, name->catalog, err);
    if (!catalog || !lake_shape_plan(declared, &declared->options, arena, &shape, err))
        return false;
    TableId id = {name->database, name->object};
    const LakeTable *table = find_or_create(session, catalog->lake, id, &shape, err);
    if (!table) return false;

    const char *difference = lake_shape_difference(table, &shape, &declared->options, arena);
    if (difference)
        return statement->if_not_exists ||
               report_difference("table", declared->name, difference, err);
    CatalogEntry entry = {.table = lake_table_define(table, declared->name, declared, arena)};
    catalogs_put_object(&session->catalogs, (SessionObject){*name, TENURE_STORED, entry});
    return true;
}

// Such a definition is one more name for a table in some catalog, which is created if it is
// missing. Flink cannot spell hidden partitioning, so it may leave out PARTITIONED BY.
static const TableDefinition *link_iceberg_table(Session *session, const ObjectName *name,
                                                 const TableDefinition *declared, Error *err) {
    Arena *arena = &session->arena;
    IcebergConnectorOptions options;
    TableShape shape;
    Catalog *catalog = iceberg_connector_options_read(&declared->options, arena, &options, err);
    if (!catalog) return NULL;
    Lake *lake = catalogs_adopt(&session->catalogs, catalog);
    if (!lake_shape_plan(declared, &options.properties, arena, &shape, err)) return NULL;

    TableId id = {options.database ? options.database : name->database,
                  options.table ? options.table : name->object};
    const LakeTable *table = find_or_create(session, lake, id, &shape, err);
    if (!table) return NULL;

    LakeTable stored = *table;
    if (shape.spec.field_count == 0) stored.shape.spec = shape.spec;
    const char *difference = lake_shape_difference(&stored, &shape, &options.properties, arena);
    if (!difference) return lake_table_define(table, declared->name, declared, arena);
    report_difference("table", arena_printf(arena, "%s.%s", id.database, id.name), difference, err);
    error_hint(err, "Make the definition match the table.");
    return NULL;
}

// Before 1.11, Flink named these options differently, and scripts still do.
static void rename_old_file_options(Properties *options, Arena *arena) {
    static const char *const names[][2] = {
        {"connector.type", "connector"}, {"connector.path", "path"}, {"format.type", "format"}};
    const char *type = properties_get(options, "connector.type");
    const char *format = properties_get(options, "format.type");
    if (!type || !format || strcmp(type, "filesystem") != 0) return;

    Properties renamed = {0};
    for (size_t i = 0; i < options->count; i++) {
        Property option = options->items[i];
        for (size_t at = 0; at < COUNT_OF(names); at++)
            if (strcmp(option.key, names[at][0]) == 0) option.key = names[at][1];
        if (text_starts_with(option.key, "format."))
            option.key = arena_printf(arena, "%s%s", format, option.key + strlen("format"));
        properties_put(&renamed, option, arena);
    }
    *options = renamed;
}

bool run_create_table(Session *session, const Statement *statement, Error *err) {
    ObjectName name = session_qualify(session, &statement->name);
    TableDefinition *declared =
        bind_create_table(&session->binder, statement, name_in_full(&name, &session->arena), err);
    if (!declared) return false;
    rename_old_file_options(&declared->options, &session->arena);

    const TableDefinition *table = declared;
    const char *connector = properties_get(&table->options, "connector");
    if (!connector) return create_stored_table(session, statement, &name, table, err);
    if (strcmp(connector, "iceberg") == 0) table = link_iceberg_table(session, &name, table, err);
    return table && define_object(session, statement, &name, (CatalogEntry){.table = table}, err);
}

bool run_create_view(Session *session, const Statement *statement, Error *err) {
    ObjectName name = session_qualify(session, &statement->name);
    const ViewDefinition *view =
        bind_create_view(&session->binder, statement, name_in_full(&name, &session->arena), err);
    return view && define_object(session, statement, &name, (CatalogEntry){.view = view}, err);
}

bool run_create_database(Session *session, const Statement *statement, Error *err) {
    ObjectName name = session_qualify(session, &statement->name);
    const NamedCatalog *catalog = catalogs_get(&session->catalogs, name.catalog, err);
    if (!catalog) return false;

    TableId id = {name.database};
    if (drop_is_finished(session, catalog->lake, id)) {
        lake_imagine(catalog->lake, id, NULL);
        return true;
    }
    Properties wanted = lake_properties(&statement->options, statement->comment, &session->arena);
    Properties stored = {0};
    if (!lake_create_database(catalog->lake, name.database, &wanted, &stored, err)) return false;
    const char *difference =
        lake_properties_difference(&stored, &wanted, "database", &session->arena);
    return !difference || statement->if_not_exists ||
           flashback_has_database(session, catalog->lake, name.database) ||
           report_difference("database", name.database, difference, err);
}

bool run_create_catalog(Session *session, const Statement *statement, Error *err) {
    Catalogs *catalogs = &session->catalogs;
    const char *name = statement->name.catalog;
    if (catalogs_get(catalogs, name, err))
        return statement->if_not_exists ||
               error_set(err, ERR_EXISTS, "the catalog \"%s\" already exists", name);

    const char *database;
    Catalog *catalog =
        catalog_options_read(name, &statement->options, &session->arena, &database, err);
    if (!catalog) return false;
    Lake *lake = catalogs_adopt(catalogs, catalog);
    ARENA_PUSH(&session->arena, &catalogs->named, (NamedCatalog){name, database, lake});
    return true;
}

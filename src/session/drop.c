// drop.c: DROP TABLE, VIEW, DATABASE and CATALOG.
#include "base/fault.h"
#include "base/log.h"
#include "iceberg/relocation.h"
#include "session/flashback.h"
#include "session/purge.h"
#include "session/statements.h"
#include "table/key_index.h"

static Bytes drop_action(Session *session, const char *verb, const Lake *lake, TableId id) {
    if (!id.name) id.name = "";
    return bytes_of(arena_printf(&session->arena, "%s %s", verb, lake_address(lake, id)));
}

// Only the dry pass can tell that the DROP has not been edited out of the script since.
static bool next_is_finished(Session *session, const Lake *lake, TableId id) {
    StatementKey key =
        script_progress_peek(&session->progress, drop_action(session, "dropped", lake, id));
    return script_progress_is_finished(&session->progress, &key) &&
           (!session->rehearsal || script_progress_was_taken(&session->rehearsal->progress, &key));
}

bool drop_is_finished(Session *session, const Lake *lake, TableId id) {
    return next_is_finished(session, lake, id) ||
           next_is_finished(session, lake, (TableId){id.database});
}

bool check_not_held(Session *session, const char *address, Error *err) {
    if (!session->held || !planned_job_find_target(session->held, address)) return true;
    error_set(err, ERR_SQL,
              "an endless INSERT above writes to what this statement drops or changes");
    return error_hint(err, "Endless INSERTs start when the script ends.");
}

static bool is_inside(const ObjectName *name, const ObjectName *container) {
    return strcmp(name->catalog, container->catalog) == 0 &&
           (!container->database || strcmp(name->database, container->database) == 0) &&
           (!container->object || strcmp(name->object, container->object) == 0);
}

static void remove_objects(Catalogs *catalogs, const ObjectName *container) {
    for (size_t i = catalogs->objects.count; i-- > 0;)
        if (is_inside(&catalogs->objects.items[i].name, container))
            catalogs_remove_object(catalogs, &catalogs->objects.items[i]);
}

// Lists the stored tables that the statement drops. ERR_NOT_FOUND if its object is missing.
static bool list_victims(Session *session, const Statement *statement, const ObjectName *name,
                         Lake *lake, NameList *tables, Error *err) {
    if (name->object) {
        NameList stored = {0};
        if (!lake_list_tables(lake, name->database, &stored, err)) return false;
        if (!name_list_has(&stored, name->object))
            return catalogs_report_missing(&session->catalogs, name, err);
        name_list_add(tables, name->object, &session->arena);
        return true;
    }

    NameList objects = {0};
    Namespace place = {name->catalog, name->database};
    if (!catalogs_list_objects(&session->catalogs, place, false, &objects, err)) return false;
    if (objects.count > 0 && !statement->cascade) {
        error_set(err, ERR_SQL, "the database \"%s\" is not empty", name->database);
        error_detail(err, "it holds \"%s\"", objects.items[0]);
        return error_hint(err, "Add CASCADE to drop its tables too.");
    }
    return lake_list_tables(lake, name->database, tables, err);
}

// The catalog of a copied warehouse still names the original's files.
static bool check_in_warehouse(Session *session, const LakeTable *table, Error *err) {
    const char *warehouse = session->options.warehouse;
    if (table->lake != session->catalogs.lakes.items[0] || table->planned ||
        location_is_below(warehouse, table->metadata->location, &session->arena))
        return true;
    error_set(err, ERR_UNSUPPORTED, "the table cannot be purged: it lies outside the warehouse");
    error_detail(err, "\"%s\" may belong to a warehouse that this one was copied from",
                 table->metadata->location);
    return error_hint(err, "Leave out PURGE, and delete the folder yourself.");
}

static bool drop_table(Session *session, Lake *lake, TableId id, bool purge, Error *err) {
    if (!check_not_held(session, lake_address(lake, id), err)) return false;
    const LakeTable *table = NULL; // One whose metadata cannot be read can still be dropped.
    if (!lake_find_table(lake, id, &table, err) && purge) return false;
    if (table && !lake_table_is_present(table)) return report_bygone(err);
    bool dropped = table && purge ? check_in_warehouse(session, table, err) &&
                                        purge_table(table, &session->budget, err)
                                  : lake_drop(lake, id, err);
    if (!dropped || !table || !table->metadata || session_is_dry(session)) return dropped;

    Disks *disks = session_open_disks(session, &session->settings, &(Error){0});
    if (disks) key_index_remove(disks, table->metadata->uuid);
    disks_destroy(disks);
    if (!purge && !catalog_drop_moves_files(lake_catalog(lake)))
        log_note("the files of %s.%s stay in %s", id.database, id.name, table->metadata->location);
    return true;
}

static void note_victims(Session *session, Lake *lake, TableId id, const NameList *tables) {
    for (size_t i = 0; i < tables->count; i++) {
        TableId victim = {id.database, tables->items[i]};
        const LakeTable *table;
        Error ignored;
        if (lake_find_table(lake, victim, &table, &ignored) && table && table->metadata)
            flashback_note(session, lake, victim, table->metadata);
    }
}

static bool drop_victims(Session *session, Lake *lake, TableId id, const NameList *tables,
                         bool purge, Error *err) {
    for (size_t i = 0; i < tables->count; i++)
        if (!drop_table(session, lake, (TableId){id.database, tables->items[i]}, purge, err))
            return false;
    return id.name || lake_drop(lake, id, err);
}

// A DROP is recorded as begun and then as finished. After a crash between the two, a missing
// object is no error. Once finished it is not repeated, for a later statement may have filled a
// new table of that name.
static bool drop_stored(Session *session, const Statement *statement, const ObjectName *name,
                        Lake *lake, Error *err) {
    ScriptProgress *progress = &session->progress;
    TableId id = {name->database, name->object};
    StatementKey begun = script_progress_take(progress, drop_action(session, "dropping", lake, id));
    StatementKey done = script_progress_take(progress, drop_action(session, "dropped", lake, id));
    if (script_progress_is_finished(progress, &done)) {
        session_report_skipped(session, statement);
        lake_forget(lake, id);
        remove_objects(&session->catalogs, name);
        return true;
    }

    NameList tables = {0};
    if (list_victims(session, statement, name, lake, &tables, err)) {
        script_progress_finish(progress, &begun);
        note_victims(session, lake, id, &tables);
        if (!session_is_dry(session) && !script_progress_store(progress, err)) return false;
        if (!drop_victims(session, lake, id, &tables, statement->purge, err)) return false;
        if (!session_is_dry(session) && !fault_point("script.dropped", err)) return false;
        remove_objects(&session->catalogs, name);
    } else if (err->kind != ERR_NOT_FOUND ||
               !(statement->if_exists || script_progress_is_finished(progress, &begun))) {
        return false;
    }
    // Even one that found nothing must not run again. It is stored before the next change is made.
    return session_finish_statement(session, &done, false, err);
}

static bool drop_object(Session *session, const Statement *statement, SessionObject *object,
                        Error *err) {
    bool is_view = object->entry.view;
    if (is_view != (statement->object == OBJECT_VIEW)) {
        error_set(err, ERR_SQL, "\"%s\" is a %s", object->name.object, is_view ? "view" : "table");
        return error_hint(err, "Use DROP %s.", is_view ? "VIEW" : "TABLE");
    }
    if (statement->purge) {
        error_set(err, ERR_SQL, "PURGE needs a table of a catalog, and \"%s\" is only a definition",
                  object->name.object);
        return error_hint(err, "Leave out PURGE.");
    }
    if (!is_view && !check_not_held(session, object->entry.table->name, err)) return false;
    catalogs_remove_object(&session->catalogs, object);
    return true;
}

static bool drop_table_or_view(Session *session, const Statement *statement, const ObjectName *name,
                               Lake *lake, Error *err) {
    if (!statement->temporary && catalogs_object(&session->catalogs, name, true)) {
        error_set(err, ERR_SQL, "\"%s\" is temporary", name->object);
        return error_hint(err, "Drop it with DROP TEMPORARY %s.",
                          statement->object == OBJECT_VIEW ? "VIEW" : "TABLE");
    }
    SessionObject *object = catalogs_object(&session->catalogs, name, statement->temporary);
    if (object && (object->tenure != TENURE_STORED || statement->object == OBJECT_VIEW))
        return drop_object(session, statement, object, err);
    if (statement->object == OBJECT_TABLE && !statement->temporary)
        return drop_stored(session, statement, name, lake, err);

    return statement->if_exists ||
           error_set(err, ERR_NOT_FOUND, "there is no %s%s \"%s\"",
                     statement->temporary ? "temporary " : "",
                     statement->object == OBJECT_VIEW ? "view" : "table", name->object);
}

// Forgets the catalog's name. Its tables stay where they are.
static void drop_catalog(Catalogs *catalogs, const NamedCatalog *catalog) {
    remove_objects(catalogs, &(ObjectName){catalog->name});
    catalogs->named.items[catalog - catalogs->named.items] =
        catalogs->named.items[catalogs->named.count - 1];
    catalogs->named.count--;
}

bool run_drop(Session *session, const Statement *statement, Error *err) {
    ObjectName name = session_qualify(session, &statement->name);
    const NamedCatalog *catalog = catalogs_get(&session->catalogs, name.catalog, err);
    if (!catalog) return statement->if_exists;
    if (statement->object == OBJECT_TABLE || statement->object == OBJECT_VIEW)
        return drop_table_or_view(session, statement, &name, catalog->lake, err);

    Namespace home = session->binder.settings.home;
    bool is_catalog = statement->object == OBJECT_CATALOG;
    if (strcmp(name.catalog, home.catalog) == 0 &&
        (is_catalog || strcmp(name.database, home.database) == 0))
        return error_set(err, ERR_SQL, "the current %s cannot be dropped",
                         is_catalog ? "catalog" : "database");
    if (!is_catalog) return drop_stored(session, statement, &name, catalog->lake, err);
    drop_catalog(&session->catalogs, catalog);
    return true;
}

#include "session/changelogs.h"

#include "column/row_updates.h"
#include "connector/connector.h"
#include "session/lookups.h"
#include "session/session.h"
#include "sql/stream/plan_stream.h"
#include "sql/stream/stream.h"
#include "table/upsert/rules.h"

#include <strings.h>

bool changelog_describe_source(PlanSource *source, Arena *arena, Error *err) {
    const char *connector = properties_get(&source->options, "connector");
    const FormatType *format = format_of_values(&source->options);
    bool has_key = source->table->primary_key.count > 0;
    if (connector && strcmp(connector, "upsert-kafka") == 0) {
        source->changes = CHANGES_UPSERT;
        return has_key || error_set(err, ERR_SQL, "an upsert-kafka table needs a PRIMARY KEY");
    }
    if (!format || !format->is_changelog) return true;

    source->changes = has_key ? CHANGES_UPSERT : CHANGES_RETRACT;
    source->has_old_rows = has_key;
    source->has_placeholders = format->has_placeholders;
    source->deciding = ARENA_ARRAY(arena, bool, source->table->schema->field_count);
    return true;
}

static bool scans_unkeyed_changelog(const PlanNode *node) {
    return node->kind == PLAN_SCAN && node->source->changes != CHANGES_APPEND &&
           node->source->table->primary_key.count == 0 && !node->source->table->reading;
}

static bool check_replays(const Session *session, const PlanNode *plan, Error *err) {
    if (!session->settings.cdc_replays || !plan_contains(plan, scans_unkeyed_changelog))
        return true;
    error_set(err, ERR_SQL, "'" SETTING_CDC_REPLAYS "' needs a PRIMARY KEY on each changelog");
    return error_hint(err, "Without one, a replayed insert cannot be told from a second row.");
}

static StreamRequest start_request(const Session *session) {
    const Settings *settings = &session->settings;
    return (StreamRequest){{.replays = settings->cdc_replays},
                           .materializing = settings->materializing,
                           .ttl_ms = settings->state_ttl_ms};
}

bool settle_query(Session *session, const PlanNode **plan, QueryUse use, Error *err) {
    if (!check_replays(session, *plan, err) || !lookups_check(session, *plan, err)) return false;
    StreamRequest request = start_request(session);
    request.is_checkpointed = use == QUERY_FEEDS_STREAM;
    bool as_stream = use == QUERY_BOUNDED && session->settings.runtime_mode == RUNTIME_STREAMING;
    *plan = use == QUERY_ENDLESS || use == QUERY_FEEDS_STREAM
                ? plan_stream(&session->binder, *plan, &request, err)
                : plan_bounded(&session->binder, *plan, as_stream, err);
    return *plan;
}

bool offer_batch(Error *err) {
    Error first = *err;
    return error_hint(err,
                      "%s%sTo run it as a batch, which reads all of its input each time, first SET "
                      "'" SETTING_RUNTIME_MODE "' = 'batch'.",
                      first.hint, *first.hint ? " " : "");
}

static const Connector *connector_of(const Properties *options) {
    const char *name = properties_get(options, "connector");
    return name ? connector_find(name, &(Error){0}) : NULL;
}

static void add_key_column(ColumnList *key, const Type *schema, const char *name, Arena *arena) {
    int column = type_find_field(schema, name);
    if (column >= 0 && !column_list_has(*key, (size_t)column))
        ARENA_PUSH(arena, key, (uint32_t)column);
}

// The sink checks these options, and reports what is wrong with them.
ColumnList insert_target_key(const TableDefinition *target, const Properties *options,
                             Arena *arena) {
    ColumnList key = {0};
    const Connector *connector = target->owner ? NULL : connector_of(options);
    for (size_t i = 0;
         connector && connector->takes == SINK_UPSERTS && i < target->primary_key.count; i++)
        add_key_column(&key, target->schema, target->primary_key.items[i], arena);

    const char *enabled = properties_get(options, "upsert-enabled");
    if (!enabled) enabled = properties_get(options, "write.upsert.enabled");
    if (!target->owner || (enabled && strcasecmp(enabled, "false") == 0)) return key;

    const char *listed = properties_get(options, "equality-field-columns");
    const TableShape *shape = &((const LakeTable *)target->owner)->shape;
    KeyField field; // One that lies in a ROW is stood for by its whole column.
    for (size_t i = 0; !listed && i < shape->key_count; i++)
        if (key_field_find(shape->schema, shape->key_ids[i], arena, &field))
            add_key_column(&key, shape->schema, shape->schema->fields[field.path.items[0]].name,
                           arena);
    for (const char *name; listed && (name = name_part_parse(&listed, ",", arena)); listed++) {
        add_key_column(&key, target->schema, name, arena);
        if (*listed != ',') break;
    }
    return key;
}

// 'equality-field-columns' may name columns that allow NULL, which no key does.
static bool require_key(BoundInsert *insert, ColumnList key, const ExprBuilder *builder,
                        Error *err) {
    PlanNode *root = arena_copy(builder->arena, insert->plan, sizeof *root);
    const Expr **values =
        arena_copy(builder->arena, root->expressions, plan_width(root) * sizeof *values);
    for (const uint32_t *column = key.items; column < key.items + key.count; column++) {
        Field field = root->schema->fields[*column];
        if (field.required) continue;
        field.required = true;
        values[*column] = expr_assign(builder, values[*column], &field, LENGTH_IGNORE, err);
        if (!values[*column]) return false;
    }
    root->expressions = values;
    insert->plan = root;
    return true;
}

// Only a row that updates another can do without a value that is NOT NULL.
static bool check_left_out(const BoundInsert *insert, ColumnList key, bool keeps_values,
                           Error *err) {
    const RowUpdates *updates = insert->plan->updates;
    const Type *schema = insert->target->schema;
    for (size_t i = 0; updates && updates->needs_old && i < schema->field_count; i++) {
        if (!updates->needs_old[i] || (key.count > 0 && keeps_values && !column_list_has(key, i)))
            continue;
        error_set(err, ERR_SQL, "the column list leaves out \"%s\", which is NOT NULL",
                  schema->fields[i].name);
        return error_at(err, insert->values[i]->span);
    }
    return true;
}

static StreamRequest request_for_target(const Session *session, const BoundInsert *insert,
                                        ColumnList key) {
    StreamRequest request = start_request(session);
    bool is_stored = insert->target->owner;
    const Connector *connector = is_stored ? NULL : connector_of(&insert->options);
    // The sink reports a connector that is unknown.
    SinkTakes takes = is_stored ? SINK_UPSERTS : connector ? connector->takes : SINK_ANY;
    request.reader.table =
        takes == SINK_APPENDS || takes == SINK_UPSERTS ? insert->target->name : NULL;
    request.reader.key = key;
    request.reader.can_have_key = takes == SINK_UPSERTS;
    request.reader.keeps_values = is_stored;
    request.is_discarded = takes == SINK_DISCARDS;
    request.is_checkpointed = true;
    return request;
}

bool settle_insert(Session *session, BoundInsert *insert, bool endless, bool overwrites,
                   Error *err) {
    ColumnList key = insert_target_key(insert->target, &insert->options, &session->arena);
    ExprBuilder builder = {&session->arena, session->settings.time_zone};
    if (!check_left_out(insert, key, insert->target->owner && !overwrites, err)) return false;
    if (key.count > 0 && !require_key(insert, key, &builder, err)) return false;
    const PlanNode *plan = insert->plan;
    if (!check_replays(session, plan, err) || !lookups_check(session, plan, err)) return false;

    // Even in a batch, a changelog's deletes must reach a table that already has those rows.
    bool is_streaming = session->settings.runtime_mode == RUNTIME_STREAMING;
    bool passes_changes = plan_find_changelog(plan) && !plan_contains(plan, plan_is_stage) &&
                          (is_streaming || key.count > 0);
    if (!endless &&
        (overwrites || !(passes_changes || (is_streaming && plan_has_position(plan))))) {
        insert->plan = plan_bounded(&session->binder, plan, false, err);
        return insert->plan;
    }
    StreamRequest request = request_for_target(session, insert, key);
    insert->plan = plan_stream(&session->binder, plan, &request, err);
    if (insert->plan || endless) return insert->plan;
    if (is_streaming) return offer_batch(err);
    insert->plan = plan_bounded(&session->binder, plan, false, err);
    return insert->plan;
}

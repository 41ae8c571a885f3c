#include "connector/connector.h"

#include "base/text.h"

extern const Connector blackhole_connector;
extern const Connector datagen_connector;
extern const Connector filesystem_connector;
extern const Connector jdbc_connector;
extern const Connector kafka_connector;
extern const Connector print_connector;
extern const Connector upsert_kafka_connector;

static const Connector *const connectors[] = {
    &blackhole_connector, &datagen_connector, &filesystem_connector,   &jdbc_connector,
    &kafka_connector,     &print_connector,   &upsert_kafka_connector,
};

const Connector *connector_find(const char *name, Error *err) {
    Suggestion nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(connectors); i++) {
        if (strcmp(connectors[i]->name, name) == 0) return connectors[i];
        suggestion_offer(&nearest, connectors[i]->name);
    }
    suggestion_offer(&nearest, "iceberg");

    error_set(err, ERR_UNSUPPORTED, "calve has no connector '%s'", name);
    if (nearest.best && nearest.distance <= 2) {
        error_hint(err, "Did you mean '%s'?", nearest.best);
    } else {
        error_hint(err, "It reads kafka, upsert-kafka, filesystem, iceberg, jdbc and datagen, and "
                        "writes iceberg, filesystem, jdbc, print and blackhole.");
    }
    return NULL;
}

const Type *connector_metadata(const Connector *connector, const Properties *options,
                               Arena *arena) {
    const FormatType *format = connector->value_prefix ? format_of_values(options) : NULL;
    if (!format || !format->metadata) return connector->metadata;

    LIST(Field) fields = {0};
    for (size_t i = 0; i < connector->metadata->field_count; i++)
        ARENA_PUSH(arena, &fields, connector->metadata->fields[i]);
    for (size_t i = 0; i < format->metadata->field_count; i++) {
        Field field = format->metadata->fields[i];
        field.name = arena_printf(arena, "%s%s", connector->value_prefix, field.name);
        ARENA_PUSH(arena, &fields, field);
    }
    return type_row(arena, fields.items, fields.count);
}

FormatRequest connector_value_request(const Connector *connector, const ConnectorRequest *request,
                                      const Type *schema) {
    LIST(Field) fields = {0};
    for (size_t i = request->schema->field_count; i < request->output->field_count; i++) {
        Field field = request->output->fields[i];
        if (type_find_field(connector->metadata, field.name) >= 0) continue;
        field.name += strlen(connector->value_prefix);
        ARENA_PUSH(request->arena, &fields, field);
    }
    return (FormatRequest){schema,
                           type_row(request->arena, fields.items, fields.count),
                           request->changes,
                           request->key,
                           request->key_count,
                           request->deciding};
}

#include "session/overwriting.h"

#include "connector/iceberg_hints.h"
#include "session/lake.h"
#include "sql/ast_query.h"

bool insert_overwrites(const AstInsert *insert, Arena *arena) {
    WriteHints hints;
    Error ignored; // The sink reports it.
    return insert->overwrite ||
           (write_hints_read(&insert->hints, arena, &hints, &ignored) && hints.overwrite);
}

static bool is_partition_column(const PartitionSpec *spec, int32_t id) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].source_id == id && spec->fields[i].transform.kind == TRANSFORM_IDENTITY)
            return true;
    return false;
}

static bool refuse_column(const StaticPartition *given, Error *err) {
    error_set(err, ERR_SQL, "the table is not partitioned by the value of \"%s\"",
              given->column.text);
    error_detail(err, "the overwrite would also remove rows with other values");
    return error_at(err, given->column.span);
}

static bool check_constant(const StaticPartition *given, const Expr *value, Error *err) {
    if (value->kind == EXPR_CONSTANT) return true;
    error_set(err, ERR_SQL, "a partition to overwrite needs a constant that fits its column");
    return error_at(err, given->value->span);
}

// Sets `values[column]` for each column that PARTITION names.
static bool read_given(const LakeTable *table, const AstInsert *insert, const BoundInsert *bound,
                       const Expr **values, Error *err) {
    const Type *schema = table->shape.schema;
    for (size_t i = 0; i < insert->partition.count; i++) {
        const StaticPartition *given = &insert->partition.items[i];
        int column = type_find_field(schema, given->column.text);
        if (!is_partition_column(&table->shape.spec, schema->fields[column].id))
            return refuse_column(given, err);
        values[column] = bound->values[column];
        if (!check_constant(given, values[column], err)) return false;
    }
    return true;
}

// A PARTITION clause that leaves a field open names no one partition.
static bool add_named(Replacement *replacement, const LakeTable *table, const AstInsert *insert,
                      const BoundInsert *bound, Arena *arena, Error *err) {
    const PartitionSpec *spec = &table->shape.spec;
    const Expr **values = ARENA_ARRAY(arena, const Expr *, table->shape.schema->field_count);
    if (!read_given(table, insert, bound, values, err)) return false;

    Value *tuple = ARENA_ARRAY(arena, Value, spec->field_count);
    for (size_t i = 0; i < spec->field_count; i++) {
        const PartitionField *field = &spec->fields[i];
        tuple[i].is_null = true;
        if (field->transform.kind == TRANSFORM_VOID) continue;
        const Expr *value = field->depth == 1 ? values[field->path[0]] : NULL;
        if (!value) return true;
        tuple[i] = partition_field_value(field, value->type, expr_value(value), arena);
    }
    ARENA_PUSH(arena, &replacement->named, tuple);
    return true;
}

static bool add_folder(JobTarget *target, const AstInsert *insert, const BoundInsert *bound,
                       Arena *arena, Error *err) {
    ConnectorRequest request = {.schema = target->table->schema, .arena = arena};
    const Connector *connector = request_connector(target->table, bound->options, &request, err);
    if (!connector) return false;
    if (!connector->overwrites)
        return error_set(err, ERR_UNSUPPORTED,
                         "only an Iceberg table or a folder of files can be overwritten");

    Vector *columns = ARENA_ARRAY(arena, Vector, request.schema->field_count);
    for (size_t i = 0; i < insert->partition.count; i++) {
        const StaticPartition *given = &insert->partition.items[i];
        int column = type_find_field(request.schema, given->column.text);
        if (!request.in_path || !request.in_path[column]) return refuse_column(given, err);
        if (!check_constant(given, bound->values[column], err)) return false;
        columns[column] = bound->values[column]->constant;
    }
    if (!target->overwrite) target->overwrite = ARENA_NEW(arena, Overwrite);
    if (insert->partition.count == request.partition_count)
        ARENA_PUSH(arena, &target->overwrite->named, (Batch){request.schema, columns, 1});
    return true;
}

bool overwriting_add(JobTarget *target, const AstInsert *insert, const BoundInsert *bound,
                     Arena *arena, Error *err) {
    const LakeTable *table = target->table->owner;
    bool overwrites = insert_overwrites(insert, arena);
    if (target->plans.count > 1 && overwrites != (target->replacement || target->overwrite))
        return error_set(err, ERR_SQL,
                         "INSERTs that run together cannot both overwrite a table "
                         "and append to it");
    if (!overwrites) return true;
    if (!table) return add_folder(target, insert, bound, arena, err);

    WriteHints hints;
    if (!write_hints_read(&target->hints, arena, &hints, err)) return false;
    if (!target->replacement) target->replacement = ARENA_NEW(arena, Replacement);
    target->replacement->spec = &table->shape.spec;
    target->replacement->seen_snapshot_id =
        table->metadata ? append_parent_id(table->metadata, hints.branch) : SNAPSHOT_NONE;
    return add_named(target->replacement, table, insert, bound, arena, err);
}

// bind_scan.c: plans the reading of a table: its source, and the columns derived from that.
#include "sql/binding.h"

// The metadata through which a connector gives the values of PARTITIONED BY columns.
#define PARTITIONS_KEY "file.partitions"

static Scope scope_of_columns(Binding *binding, const TableDefinition *table, bool with_computed) {
    LIST(Field) fields = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        const TableColumn *column = &table->columns.items[i];
        if (with_computed || column->kind != COLUMN_COMPUTED)
            ARENA_PUSH(binding->arena, &fields, column->field);
    }
    Scope scope = {0};
    scope_add(binding, &scope, (ObjectName){0},
              type_row(binding->arena, fields.items, fields.count), 0);
    return scope;
}

Scope bind_stored_columns(Binding *binding, const TableDefinition *table) {
    return scope_of_columns(binding, table, false);
}

const Expr *bind_watermark(Binding *binding, const TableDefinition *table) {
    const TableWatermark *watermark = &table->watermark;
    Scope scope = scope_of_columns(binding, table, true);
    const Expr *time = scope_column(binding, &scope, NULL, watermark->column, watermark->span);
    if (!time) return NULL;
    if (!type_is_timestamp(time->type)) {
        binding_fail(binding, watermark->span, "a watermark needs a timestamp, and \"%s\" is %s",
                     watermark->column, type_sql(time->type, binding->arena));
        error_fill_hint(binding->err, "Derive one in a computed column, with TO_TIMESTAMP or "
                                      "TO_TIMESTAMP_LTZ, and declare the watermark on that.");
        return NULL;
    }

    const Expr *value = bind_expression(binding, &scope, watermark->expression);
    if (!value || type_is_timestamp(value->type)) return value;
    binding_fail(binding, watermark->expression->span,
                 "a watermark must be a timestamp, and this is %s",
                 type_sql(value->type, binding->arena));
    return NULL;
}

static void report_absent_metadata(Binding *binding, const TableColumn *column,
                                   const Type *offered) {
    binding_fail(binding, column->span, "the table's connector has no metadata '%s'",
                 column->metadata_key);
    if (!offered || offered->field_count == 0) return;

    Buffer keys = {0};
    for (size_t i = 0; i < offered->field_count; i++)
        buffer_printf(&keys, "%s'%s'", i > 0 ? ", " : "", offered->fields[i].name);
    error_fill_hint(binding->err, "Name one of these after METADATA FROM: %s.", buffer_text(&keys));
    buffer_deinit(&keys);
}

static bool is_partition_column(const TableDefinition *table, const char *name) {
    for (size_t i = 0; i < table->partitioning.count; i++) {
        const TablePartition *term = &table->partitioning.items[i];
        if (!term->transform && strcmp(term->column, name) == 0) return true;
    }
    return false;
}

// The physical columns as records hold them: one that a folder can fill may be absent.
static const Type *without_required_partitions(Binding *binding, const TableDefinition *table) {
    size_t count = table->schema->field_count;
    Field *fields = arena_copy(binding->arena, table->schema->fields, count * sizeof(Field));
    for (size_t i = 0; i < count; i++)
        fields[i].required &= !is_partition_column(table, fields[i].name);
    return type_row(binding->arena, fields, count);
}

// Fills in `physical`, `metadata` and `output`.
static bool bind_metadata(Binding *binding, PlanSource *source) {
    const SqlCatalog *catalog = &binding->binder->catalog;
    const TableDefinition *table = source->table;
    const Type *offered = NULL;
    if (table->partitioning.count > 0 &&
        !catalog->offered_metadata(catalog->context, table, &source->options, &offered,
                                   binding->err))
        return false;
    int partitions = offered ? type_find_field(offered, PARTITIONS_KEY) : -1;
    source->physical = partitions < 0 ? table->schema : without_required_partitions(binding, table);

    size_t physical_count = source->physical->field_count;
    LIST(Field) fields = {0};
    for (size_t i = 0; i < physical_count; i++)
        ARENA_PUSH(binding->arena, &fields, source->physical->fields[i]);
    if (partitions >= 0) ARENA_PUSH(binding->arena, &fields, offered->fields[partitions]);

    bool *taken = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        const TableColumn *column = &table->columns.items[i];
        if (column->kind != COLUMN_METADATA) continue;
        if (!offered && !catalog->offered_metadata(catalog->context, table, &source->options,
                                                   &offered, binding->err))
            return error_at(binding->err, column->span);

        int index = offered ? type_find_field(offered, column->metadata_key) : -1;
        if (index < 0) {
            report_absent_metadata(binding, column, offered);
            return false;
        }
        if (!taken) taken = ARENA_ARRAY(binding->arena, bool, offered->field_count);
        if (!taken[index] && index != partitions)
            ARENA_PUSH(binding->arena, &fields, offered->fields[index]);
        taken[index] = true;
    }

    source->output = type_row(binding->arena, fields.items, fields.count);
    source->metadata = type_row(binding->arena, source->output->fields + physical_count,
                                fields.count - physical_count);
    return true;
}

static const Expr *read_metadata(Binding *binding, const PlanSource *source,
                                 const TableColumn *column) {
    size_t index = source->physical->field_count +
                   (size_t)type_find_field(source->metadata, column->metadata_key);
    const Expr *value = planner_column(&binding->builder, source->output, index, column->span);
    const Type *type = column->field.type;
    // CAST would wrap an offset that is too large for an INT, and cut a long file name.
    if ((type_is_numeric(value->type) && type_is_numeric(type)) ||
        (value->type->kind == TYPE_STRING && type->kind == TYPE_STRING))
        return expr_assign(&binding->builder, value, &(Field){column->field.name, type},
                           LENGTH_IGNORE, binding->err);
    return expr_cast(&binding->builder, value, type, column->span, binding->err);
}

// A partition column that the record lacks takes its value from the file's folders.
static const Expr *read_physical(Binding *binding, const PlanSource *source, size_t index,
                                 const TableColumn *column) {
    const ExprBuilder *builder = &binding->builder;
    Span span = column->span;
    const Expr *own = planner_column(builder, source->output, index, span);
    int partitions = type_find_field(source->metadata, PARTITIONS_KEY);
    if (partitions < 0 || !is_partition_column(source->table, column->field.name)) return own;

    size_t map = source->physical->field_count + (size_t)partitions;
    const Expr *lookup[] = {planner_column(builder, source->output, map, span),
                            expr_string(builder, bytes_of(column->field.name), span)};
    const Expr *value = expr_call(builder, "ITEM", lookup, COUNT_OF(lookup), span, binding->err);
    if (value && own->type->kind != TYPE_STRING)
        value = expr_cast(builder, value, own->type, span, binding->err);
    if (value)
        value = expr_call(builder, "COALESCE", (const Expr *[]){own, value}, 2, span, binding->err);
    return value ? expr_assign(builder, value, &column->field, LENGTH_IGNORE, binding->err) : NULL;
}

// Each of the table's columns, computed from the source's output.
static const Expr **bind_columns(Binding *binding, const PlanSource *source) {
    const TableDefinition *table = source->table;
    size_t count = table->columns.count;
    const Expr **values = ARENA_ARRAY(binding->arena, const Expr *, count);
    LIST(const Expr *) stored = {0};
    size_t next_physical = 0;
    for (size_t i = 0; i < count; i++) {
        const TableColumn *column = &table->columns.items[i];
        if (column->kind == COLUMN_COMPUTED) continue;
        values[i] = column->kind == COLUMN_METADATA
                        ? read_metadata(binding, source, column)
                        : read_physical(binding, source, next_physical++, column);
        if (!values[i]) return NULL;
        ARENA_PUSH(binding->arena, &stored, values[i]);
    }

    // Bound at each use, because the time zone may have been set since the table was defined.
    Scope scope = bind_stored_columns(binding, table);
    for (size_t i = 0; i < count; i++) {
        if (values[i]) continue;
        const Expr *value = bind_expression(binding, &scope, table->columns.items[i].expression);
        if (!value) return NULL;
        values[i] = expr_substitute(value, stored.items, binding->arena);
    }
    return values;
}

static bool have_same_options(const Properties *a, const Properties *b) {
    if (a->count != b->count) return false;
    for (size_t i = 0; i < a->count; i++) {
        const char *other = properties_get(b, a->items[i].key);
        if (!other || strcmp(other, a->items[i].value) != 0) return false;
    }
    return true;
}

static bool have_same_columns(const Type *a, const Type *b) {
    if (!type_equal(a, b)) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
            !have_same_columns(a->fields[i].type, b->fields[i].type))
            return false;
    return true;
}

// A catalog may make a new definition at each look-up, and a name may be dropped and used again.
static bool is_same_table(const TableDefinition *a, const TableDefinition *b) {
    return strcmp(a->name, b->name) == 0 && a->span.script == b->span.script &&
           a->span.start == b->span.start;
}

// An equal source that the binder already has, or else a lasting copy of `source`.
static const PlanSource *share_source(Binding *binding, const PlanSource *source) {
    Binder *binder = binding->binder;
    if (source->selective || source->incremental)
        return arena_copy(binder->arena, source, sizeof *source);
    for (size_t i = 0; i < binder->sources.count; i++) {
        const PlanSource *known = binder->sources.items[i];
        if (!is_same_table(known->table, source->table)) continue;
        // Hints can make any number of sources of one table, and each scan is compared with all.
        binding->size += source->options.count;
        if (have_same_options(&known->options, &source->options) &&
            have_same_columns(known->output, source->output))
            return known;
    }
    const PlanSource *copy = arena_copy(binder->arena, source, sizeof *source);
    ARENA_PUSH(binder->arena, &binder->sources, copy);
    return copy;
}

const PlanNode *bind_scan(Binding *binding, const TableDefinition *table, const Properties *hints,
                          Span span, size_t *unlisted) {
    if (!binding_grow(binding, table->options.count, span)) return NULL;
    PlanSource source = {table, binding_options(binding, table, hints), .span = span};
    const SqlCatalog *catalog = &binding->binder->catalog;
    if (!catalog->prepare_source(catalog->context, &source, hints, binding->err)) {
        error_at(binding->err, span);
        return NULL;
    }
    if (!bind_metadata(binding, &source)) return NULL;

    table = source.table;
    *unlisted = table->unlisted_columns;
    size_t count = table->columns.count;
    if (count == table->schema->field_count && source.metadata->field_count == 0 &&
        !table->watermark.column)
        return planner_scan(&binding->builder, share_source(binding, &source));

    const Expr **values = bind_columns(binding, &source);
    if (!values) return NULL;
    if (table->watermark.column) {
        const Expr *watermark = bind_watermark(binding, table);
        if (!watermark) return NULL;
        source.watermark = expr_substitute(watermark, values, binding->arena);
        for (size_t i = 0; i < count; i++)
            if (strcmp(table->columns.items[i].field.name, table->watermark.column) == 0)
                source.event_time = values[i];
    }

    Field *fields = ARENA_ARRAY(binding->arena, Field, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = (Field){table->columns.items[i].field.name, values[i]->type};
    const PlanNode *scan = planner_scan(&binding->builder, share_source(binding, &source));
    return planner_project(&binding->builder, scan, values,
                           type_row(binding->arena, fields, count));
}

// lookup.c: looks rows up in PostgreSQL. Each worker has a connection, and sends the distinct keys
// of a batch that are not cached as arrays in one query. The server says which key each row is for,
// so its own idea of equality decides.
#include "base/calendar.h"
#include "base/clock.h"
#include "base/key_table.h"
#include "base/number.h"
#include "base/text.h"
#include "column/value.h"
#include "connector/jdbc/cache.h"
#include "connector/jdbc/remote_table.h"
#include "connector/jdbc/values.h"
#include "operator/lookup/entry.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <pthread.h>

// What a string must look like for the server to read it as the column's type.
typedef enum KeyForm { FORM_ANY, FORM_UUID, FORM_INET } KeyForm;

typedef struct JdbcLookup {
    LookupTable table;
    ConnectorRequest request;
    const JdbcOptions *options;
    const Type *selected; // The fetched columns that follow the key.
    const char *sql;
    KeyForm *forms; // For each part of the key.
    int workers;
    Link *links;

    pthread_mutex_t lock; // Of the cache.
    AnswerCache *cache;   // Or NULL.
} JdbcLookup;

static const Field *source_field(const JdbcLookup *self, size_t place) {
    const PlanLookup *plan = self->table.plan;
    return &plan->source->output->fields[lookup_source_column(plan->fetched[place])];
}

// The key is brought to the column's type where it can be, so that an index serves.
static bool append_match(JdbcLookup *self, const RemoteTable *table, size_t part, Buffer *sql,
                         Error *err) {
    const RemoteColumn *column = remote_table_find(table, source_field(self, part)->name, err);
    if (!column) return false;
    bool is_text = self->table.plan->row->fields[part].type->kind == TYPE_STRING;
    if (is_text && strcmp(column->type, "uuid") == 0) self->forms[part] = FORM_UUID;
    if (is_text && strcmp(column->type, "inet") == 0) self->forms[part] = FORM_INET;
    bool casts_key =
        self->forms[part] != FORM_ANY ||
        (is_text && (strcmp(column->type, "bpchar") == 0 || strcmp(column->type, "citext") == 0));
    buffer_printf(sql, "%st.%s%s = k.c%zu", part > 0 ? " AND " : " ON ", column->sql,
                  is_text && !casts_key ? "::text" : "", part);
    if (casts_key) buffer_printf(sql, "::%s", column->type);
    return true;
}

static bool compose_query(JdbcLookup *self, const RemoteTable *table, Buffer *sql, Error *err) {
    const PlanLookup *plan = self->table.plan;
    buffer_append_text(sql, "SELECT k.n");
    for (size_t i = 0; i < self->selected->field_count; i++) {
        buffer_append_text(sql, ", ");
        if (!remote_table_select(table, &self->selected->fields[i], sql, err)) return false;
    }
    for (size_t i = 0; i < plan->key_count; i++)
        buffer_printf(sql, "%sunnest($%zu::%s[])", i > 0 ? ", " : " FROM ROWS FROM (", i + 1,
                      postgres_type_name(plan->row->fields[i].type));
    buffer_append_text(sql, ") WITH ORDINALITY k(");
    for (size_t i = 0; i < plan->key_count; i++)
        buffer_printf(sql, "c%zu, ", i);
    buffer_printf(sql, "n) JOIN %s t", table->sql);
    for (size_t i = 0; i < plan->key_count; i++)
        if (!append_match(self, table, i, sql, err)) return false;
    buffer_append_text(sql, " ORDER BY k.n");
    return true;
}

static bool jdbc_open(LookupTable *base, const LookupStart *start, Error *err) {
    JdbcLookup *self = (JdbcLookup *)base;
    Arena *arena = self->request.arena;
    self->workers = start->workers;
    self->links = ARENA_ARRAY(arena, Link, (size_t)start->workers);
    for (int i = 0; i < start->workers; i++)
        self->links[i] = (Link){self->options, start->stop};
    if (self->options->cache.is_on)
        self->cache =
            answer_cache_create(&self->options->cache, start->memory_bytes, start->budget);

    RemoteTable table;
    Buffer sql = {0};
    bool ok = remote_table_load(self->links, self->options->lookup_retries, arena, &table, err) &&
              compose_query(self, &table, &sql, err);
    self->sql = arena_text(arena, buffer_bytes(&sql));
    buffer_deinit(&sql);
    return ok;
}

// One batch's question.
typedef struct Question {
    JdbcLookup *self;
    const LookupProbe *probe;
    LIST(uint32_t) rows; // In the probe: the first that has each key that is asked for.
    // The answer.
    VectorBuilder *columns;
    LIST(uint32_t) askers; // For each of its rows, the row in the probe.
} Question;

static bool is_uuid(Bytes text) {
    bool ok = text.length == strlen("01234567-0123-0123-0123-0123456789ab");
    for (size_t i = 0; ok && i < text.length; i++)
        ok = i >= 8 && i <= 23 && i % 5 == 3 ? text.data[i] == '-'
                                             : isxdigit((unsigned char)text.data[i]);
    return ok;
}

// An address, perhaps with the length of its prefix: 10.0.0.1, 10.0.0.0/8, ::1.
static bool is_inet(Bytes text) {
    char address[INET6_ADDRSTRLEN + sizeof "/128"];
    if (text.length == 0 || text.length >= sizeof address) return false;
    *(char *)mempcpy(address, text.data, text.length) = '\0';
    bool is_long = strchr(address, ':');
    char *slash = strchr(address, '/');
    if (slash) {
        const char *digits = slash + 1;
        int64_t bits;
        *slash = '\0';
        if (digits[strspn(digits, "0123456789")] || (digits[0] == '0' && digits[1]) ||
            !int64_parse(bytes_of(digits), &bits) || bits > (is_long ? 128 : 32))
            return false;
    }
    return inet_pton(is_long ? AF_INET6 : AF_INET, address, &(struct in6_addr){0}) == 1;
}

static bool is_readable(KeyForm form, const Vector *part, uint32_t row) {
    enum { FIRST_DAY = -719162 }; // 0001-01-01. PostgreSQL has no year 0.
    if (part->type->kind == TYPE_DATE) return vector_value(part, row).integer >= FIRST_DAY;
    if (type_is_timestamp(part->type))
        return vector_value(part, row).integer >= FIRST_DAY * MICROS_PER_DAY;
    if (postgres_has_nul(part, row)) return false;
    return form == FORM_ANY || (form == FORM_UUID ? is_uuid : is_inet)(vector_bytes(part, row));
}

// One that the server could not even read would fail the whole batch, and it can match nothing.
static bool can_be_asked(const JdbcLookup *self, const LookupProbe *probe, uint32_t row) {
    for (size_t i = 0; i < self->table.plan->key_count; i++)
        if (!is_readable(self->forms[i], &probe->parts[i], row)) return false;
    return true;
}

static bool take_row(void *context, const PGresult *row, Error *err) {
    Question *question = context;
    Arena *arena = question->probe->arena;
    int64_t number = 0;
    if (!int64_parse(result_bytes(row, 0), &number) || number < 1 ||
        (uint64_t)number > question->rows.count)
        return error_set(err, ERR_IO, "PostgreSQL gave a row for a key that was not asked for");
    ARENA_PUSH(arena, &question->askers, question->rows.items[number - 1]);
    const char *problem =
        remote_row_read(row, 1, question->self->selected, question->columns, arena);
    if (problem) return error_set(err, ERR_INPUT, "%s", problem);
    if (arena->used_bytes <= MIN(arena->budget->limit_bytes, INT32_MAX)) return true;
    error_set(err, ERR_INPUT, "the rows for one batch of keys take more than %s",
              size_text(arena->used_bytes).text);
    return error_hint(err, "Raise --memory, or join on columns that match fewer rows.");
}

static bool ask(Question *question, Error *err) {
    JdbcLookup *self = question->self;
    Arena *arena = question->probe->arena;
    size_t key_count = self->table.plan->key_count;
    const char **values = ARENA_ARRAY(arena, const char *, key_count);
    Buffer array = {.budget = arena->budget};
    for (size_t part = 0; part < key_count; part++) {
        for (size_t i = 0; i < question->rows.count; i++)
            postgres_array_add(&array, &question->probe->parts[part], question->rows.items[i]);
        values[part] = arena_strdup(arena, postgres_array_finish(&array));
    }
    buffer_deinit(&array);

    Link *link = &self->links[question->probe->worker];
    question->columns = ARENA_ARRAY(arena, VectorBuilder, self->selected->field_count);
    int64_t attempts = 0;
    do {
        question->askers.count = 0;
        for (size_t i = 0; i < self->selected->field_count; i++)
            builder_init(&question->columns[i], self->selected->fields[i].type,
                         (uint32_t)question->rows.count, arena);
        if (link_run(link, self->sql, values, key_count, take_row, question, err)) return true;
    } while (link_should_retry(link, &attempts, self->options->lookup_retries, err));
    return false;
}

// The rows of one key came one after another.
static void file_answer(const Question *question, Bytes *found) {
    const PlanLookup *plan = question->self->table.plan;
    Arena *arena = question->probe->arena;
    const uint32_t *askers = question->askers.items;
    uint32_t count = (uint32_t)question->askers.count;
    Vector *columns = ARENA_ARRAY(arena, Vector, plan->row->field_count);
    for (size_t i = 0; i < plan->row->field_count; i++)
        columns[i] = i < plan->key_count
                         ? vector_gather(&question->probe->parts[i], askers, count, arena)
                         : builder_finish(&question->columns[i - plan->key_count]);
    const Bytes *rows =
        entry_encode(columns, plan->row->field_count, plan->key_count, count, arena);

    Buffer entries = {.budget = arena->budget};
    for (uint32_t i = 0; i < count; i++) {
        entry_append(&entries, rows[i]);
        if (i + 1 < count && askers[i + 1] == askers[i]) continue;
        found[askers[i]] = (Bytes){arena_text(arena, buffer_bytes(&entries)), entries.length};
        entries.length = 0;
    }
    buffer_deinit(&entries);
}

// Leaves in the question the keys that the cache lacks.
static void consult_cache(Question *question, Bytes *found) {
    JdbcLookup *self = question->self;
    int64_t now_ms = clock_monotonic_ms();
    size_t left = 0;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < question->rows.count; i++) {
        uint32_t row = question->rows.items[i];
        if (answer_cache_find(self->cache, question->probe->keys[row], now_ms, &found[row]))
            found[row].data = arena_text(question->probe->arena, found[row]);
        else
            question->rows.items[left++] = row;
    }
    pthread_mutex_unlock(&self->lock);
    question->rows.count = left;
}

static void fill_cache(const Question *question, const Bytes *found, int64_t asked_ms) {
    JdbcLookup *self = question->self;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < question->rows.count; i++) {
        uint32_t row = question->rows.items[i];
        answer_cache_put(self->cache, question->probe->keys[row], found[row], asked_ms);
    }
    pthread_mutex_unlock(&self->lock);
}

static bool jdbc_find(LookupTable *table, const LookupProbe *probe, Bytes *found, Error *err) {
    JdbcLookup *self = (JdbcLookup *)table;
    Question question = {self, probe};
    question.rows.items = ARENA_ARRAY(probe->arena, uint32_t, probe->count);
    KeyTable distinct = {.arena.budget = probe->arena->budget};
    uint32_t *firsts = ARENA_ARRAY(probe->arena, uint32_t, probe->count);
    for (uint32_t row = 0; row < probe->count; row++) {
        firsts[row] = row;
        if (!probe->keys[row].data || !can_be_asked(self, probe, row)) continue;
        uint32_t number = key_table_add(&distinct, probe->keys[row]);
        if (number == question.rows.count) question.rows.items[question.rows.count++] = row;
        firsts[row] = question.rows.items[number];
    }
    key_table_deinit(&distinct);

    if (self->cache && !probe->is_retry) consult_cache(&question, found);
    if (question.rows.count > 0) {
        int64_t asked_ms = clock_monotonic_ms();
        if (!ask(&question, err)) return false;
        if (question.askers.count > 0) file_answer(&question, found);
        if (self->cache) fill_cache(&question, found, asked_ms);
    }
    for (uint32_t row = 0; row < probe->count; row++)
        found[row] = found[firsts[row]];
    return true;
}

static void jdbc_destroy(LookupTable *table) {
    JdbcLookup *self = (JdbcLookup *)table;
    for (int i = 0; i < self->workers; i++)
        link_close(&self->links[i]);
    answer_cache_destroy(self->cache);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

LookupTable *jdbc_lookup_create(const ConnectorRequest *request, const PlanLookup *plan,
                                Error *err) {
    static const LookupTableType type = {jdbc_open, jdbc_find, jdbc_destroy};
    const JdbcOptions *options = jdbc_options_read(request, err);
    if (!options) return NULL;
    JdbcLookup *self = NEW(JdbcLookup);
    *self = (JdbcLookup){{&type, plan}, *request, options};
    pthread_mutex_init(&self->lock, NULL);

    size_t count = plan->row->field_count - plan->key_count;
    Field *fields = ARENA_ARRAY(request->arena, Field, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = *source_field(self, plan->key_count + i);
    self->selected = type_row(request->arena, fields, count);
    self->forms = ARENA_ARRAY(request->arena, KeyForm, plan->key_count);
    return &self->table;
}

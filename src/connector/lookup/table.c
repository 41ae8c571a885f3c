#include "connector/lookup/table.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "expr/key_code.h"

#include <pthread.h>

enum { POLL_MS = 20 };

typedef struct CopiedTable {
    LookupTable table;
    Original *original;
    int64_t interval_ms, retries_max, memory_bytes_max;

    LookupStart start;
    TaskPool *pool;
    Copy *copy;

    pthread_t thread;
    bool has_thread;
    atomic_bool is_closing;
    atomic_bool has_failed; // With `failure`.
    Error failure;
    pthread_mutex_t lock; // Held through a refresh. Guards the rest.
    int64_t failures;     // In a row.
    int64_t counted_ms;   // When the last of them was.
} CopiedTable;

static const Option copy_options[] = {
    {"lookup.full-cache.periodic-reload.interval", OPTION_DURATION,
     offsetof(CopiedTable, interval_ms), .fallback = "10 s", .min = "1 ms"},
    {"lookup.join.cache.ttl", OPTION_DURATION, offsetof(CopiedTable, interval_ms), .min = "1 ms"},
    {"lookup.max-retries", OPTION_INTEGER, offsetof(CopiedTable, retries_max), .fallback = "3",
     .min = "0"},
    {"lookup.memory-size", OPTION_SIZE, offsetof(CopiedTable, memory_bytes_max)},
    {"lookup.cache*", OPTION_IGNORED},
    {"lookup.async", OPTION_IGNORED},
    {"lookup.partial-cache.*", OPTION_IGNORED},
    {"lookup.full-cache.reload-strategy", OPTION_IGNORED},
    {"lookup.full-cache.periodic-reload.schedule-mode", OPTION_IGNORED},
    {"lookup.full-cache.timed-reload.*", OPTION_IGNORED},
    {0},
};

bool is_lookup_option(const char *key) {
    return text_starts_with(key, "lookup.");
}

static const char *name_of(const CopiedTable *self) {
    return self->table.plan->source->table->name;
}

static void report(const CopiedTable *self, const Refresh *refresh, int64_t started_ms) {
    Buffer size = {0};
    copy_describe(self->copy, &size);
    double seconds = (double)(clock_monotonic_ms() - started_ms) / 1000;
    if (refresh->since) {
        log_debug("refreshed %s with %s changes in %.2f s: %s", name_of(self),
                  count_text(delta_totals(refresh->delta).count).text, seconds, buffer_text(&size));
    } else {
        bool is_worth_a_line = self->start.is_endless || seconds >= 1;
        log_write(is_worth_a_line ? LOG_INFO : LOG_DEBUG, "loaded %s for lookups in %.2f s: %s",
                  name_of(self), seconds, buffer_text(&size));
    }
    buffer_deinit(&size);
}

static bool update_since(CopiedTable *self, const json_t *since, Error *err) {
    int64_t started_ms = clock_monotonic_ms();
    Refresh refresh = {&self->start, self->pool, delta_create(self->table.plan, &self->start),
                       since};
    bool ok = self->original->read(self->original, &refresh, err);
    if (ok && !json_equal(since, refresh.version)) {
        ok = copy_update(self->copy, refresh.delta, !since, refresh.version, self->pool, err);
        if (ok) report(self, &refresh, started_ms);
    }
    delta_destroy(refresh.delta);
    json_decref(refresh.version);
    return ok;
}

static bool update(CopiedTable *self, Error *err) {
    const json_t *since = copy_version(self->copy);
    if (update_since(self, since, err)) return true;
    if (!since || err->kind != ERR_STALE) return false;
    log_info("loading %s for lookups again: %s", name_of(self), err->message);
    return update_since(self, NULL, err);
}

// A catalog that is away for a moment does not stop the job. One that stays away does, since the
// answers would grow stale unseen. Retries of missing keys may come far more often than the
// interval, and their failures count only once in it.
static void refresh(CopiedTable *self) {
    Error err = {0};
    pthread_mutex_lock(&self->lock);
    if (self->has_failed || update(self, &err) || err.kind == ERR_STOPPED) {
        self->failures = 0;
        pthread_mutex_unlock(&self->lock);
        return;
    }

    int64_t now_ms = clock_monotonic_ms();
    bool counts = self->failures == 0 || now_ms - self->counted_ms >= self->interval_ms;
    if (counts) self->counted_ms = now_ms;
    self->failures += counts;
    if (self->failures > self->retries_max || err.kind == ERR_SQL || !copy_version(self->copy)) {
        self->failure = err;
        self->has_failed = true;
    } else if (counts) {
        log_warning("cannot refresh %s, and will try again: %s", name_of(self), err.message);
    }
    pthread_mutex_unlock(&self->lock);
}

static void *keep_fresh(void *context) {
    CopiedTable *self = context;
    for (int64_t last_ms = clock_monotonic_ms(); !self->is_closing;) {
        clock_sleep_ms(MIN(POLL_MS, self->interval_ms));
        if (clock_monotonic_ms() - last_ms < self->interval_ms) continue;
        refresh(self);
        last_ms = clock_monotonic_ms();
    }
    return NULL;
}

static void append_fields(Buffer *out, const Type *type) {
    for (size_t i = 0; i < type->field_count; i++) {
        buffer_printf(out, " %d", type->fields[i].id);
        append_fields(out, type->fields[i].type);
    }
}

// The text of an expression leaves out its types and its time zone.
static void append_meaning(Buffer *out, const Expr *expr) {
    buffer_append_byte(out, '\n');
    if (expr->kind == EXPR_COLUMN || expr->kind == EXPR_FIELD)
        buffer_printf(out, "#%u ", expr->index);
    if (expr->kind == EXPR_CONSTANT) value_encode(out, &expr->constant, 0);
    if (expr->kind == EXPR_CALL)
        buffer_printf(out, "%s/%zu %s ", expr->name, expr->argument_count,
                      expr->zone ? time_zone_name(expr->zone) : "");
    type_append_sql(out, expr->type);
    for (size_t i = 0; i < expr->argument_count; i++)
        append_meaning(out, expr->arguments[i]);
}

static void append_identity(Buffer *out, const CopiedTable *self) {
    const PlanLookup *plan = self->table.plan;
    buffer_printf(out, "%s\n%s %zu ", self->original->address, CALVE_VERSION, plan->key_count);
    type_append_sql(out, plan->source->output);
    append_fields(out, plan->source->output);
    for (size_t i = 0; i < plan->row->field_count; i++)
        append_meaning(out, plan->fetched[i]);
    buffer_append_text(out, "\nwhere");
    if (plan->filter) append_meaning(out, plan->filter);
}

static bool copied_open(LookupTable *table, const LookupStart *start, Error *err) {
    CopiedTable *self = (CopiedTable *)table;
    self->start = *start;
    self->pool = task_pool_create(start->workers, err);
    if (!self->pool) return false;

    Buffer identity = {0};
    append_identity(&identity, self);
    size_t memory_bytes = MIN(start->memory_bytes, (uint64_t)self->memory_bytes_max);
    self->copy = copy_open(table->plan, &self->start, buffer_bytes(&identity), memory_bytes, err);
    buffer_deinit(&identity);
    if (!self->copy || !update(self, err)) return false;
    if (!start->is_endless) return true;

    // From here on a refresh is given up when the job ends, for whatever reason.
    self->start.stop = &self->is_closing;
    int failure = pthread_create(&self->thread, NULL, keep_fresh, self);
    self->has_thread = !failure;
    return !failure || error_system(err, failure, "cannot start a thread");
}

static bool copied_find(LookupTable *table, const LookupProbe *probe, Bytes *found, Error *err) {
    CopiedTable *self = (CopiedTable *)table;
    if (probe->is_retry) refresh(self);
    if (!self->has_failed) return copy_find(self->copy, probe, found, err);
    *err = self->failure;
    return error_context(err, "refreshing the table");
}

static void copied_destroy(LookupTable *table) {
    CopiedTable *self = (CopiedTable *)table;
    self->is_closing = true;
    if (self->has_thread) pthread_join(self->thread, NULL);
    copy_close(self->copy);
    task_pool_destroy(self->pool);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

LookupTable *copied_table_create(const PlanLookup *plan, Original *original,
                                 const Properties *options, Arena *arena, Error *err) {
    static const LookupTableType type = {copied_open, copied_find, copied_destroy};
    Properties own = {0};
    for (size_t i = 0; i < options->count; i++)
        if (is_lookup_option(options->items[i].key)) ARENA_PUSH(arena, &own, options->items[i]);
    OptionReader reader = options_start(&own, arena);
    CopiedTable *self = NEW(CopiedTable);
    *self = (CopiedTable){{&type, plan}, original, .memory_bytes_max = INT64_MAX};
    pthread_mutex_init(&self->lock, NULL);
    if (options_read(&reader, "", copy_options, self, err) &&
        options_finish(&reader, "a lookup table", err))
        return &self->table;
    copied_destroy(&self->table);
    return NULL;
}

#include "runtime/readings.h"

#include "base/hash.h"
#include "base/secret.h"
#include "sql/plan.h"

#include <strings.h>

// Any set of these outweighs the sets that make a smaller number.
enum { SAME_KEY = 1, SAME_QUERY = 2, SAME_OPTIONS = 4, ALL_THE_SAME = 7 };

static bool is_values(const PlanNode *plan) {
    return plan->kind == PLAN_VALUES;
}

// Of the options whose key holds `word`, in any order.
static uint64_t hash_options(const Properties *options, const char *word) {
    uint64_t sum = 0;
    for (const Property *option = options->items; option < options->items + options->count;
         option++)
        if (strstr(option->key, word) && !secret_is_option(option->key, option->value))
            sum += hash_bytes(bytes_of(option->value), hash_bytes(bytes_of(option->key), 0));
    return sum;
}

static uint64_t hash_query(const PlanNode *query, const PlanSource *source) {
    Buffer text = {0};
    plan_append_text(&text, query, 0);
    uint64_t format_hash = 0;
    if (source) {
        type_append_sql(&text, source->output);
        const char *format = properties_get(&source->options, "format");
        if (!format) format = properties_get(&source->options, "value.format");
        if (format) format_hash = hash_options(&source->options, format);
    }
    uint64_t hash = hash_bytes(buffer_bytes(&text), format_hash);
    buffer_deinit(&text);
    return hash;
}

void readings_add(Readings *readings, const TargetInsert *insert, Arena *arena) {
    for (size_t i = 0; i < insert->input_count; i++) {
        const PlanSource *source = insert->sources[insert->inputs[i].source];
        const char *connector = properties_get(&source->options, "connector");
        Reading reading = {insert->inputs[i].key, connector ? connector : "iceberg",
                           hash_options(&source->options, ""), hash_query(insert->query, source)};
        ARENA_PUSH(arena, readings, reading);
    }
    if (!plan_contains(insert->query, is_values)) return;
    const char *key =
        arena_printf(arena, "VALUES %s", insert->input_count ? insert->inputs[0].key : "");
    ARENA_PUSH(arena, readings, (Reading){key, "values", 0, hash_query(insert->query, NULL)});
}

json_t *reading_store(const Reading *reading, json_t *position) {
    return json_pack("{s:s, s:I, s:I, s:o*}", "connector", reading->connector, "options",
                     (json_int_t)reading->options_hash, "query", (json_int_t)reading->query_hash,
                     "position", position);
}

static bool has_hash(const json_t *stored, const char *name, uint64_t hash) {
    return (uint64_t)json_integer_value(json_object_get(stored, name)) == hash;
}

bool reading_has_same_query(const Reading *reading, const json_t *stored) {
    return has_hash(stored, "query", reading->query_hash);
}

static bool fits(const Reading *reading, const json_t *stored, int evidence) {
    const char *connector = json_string_value(json_object_get(stored, "connector"));
    return connector && strcasecmp(connector, reading->connector) == 0 &&
           (!(evidence & SAME_OPTIONS) || has_hash(stored, "options", reading->options_hash)) &&
           (!(evidence & SAME_QUERY) || reading_has_same_query(reading, stored));
}

// With no evidence at all, a position must be the only one left.
static const char *find_key(const Reading *reading, json_t *left, int evidence) {
    if (evidence & SAME_KEY)
        return fits(reading, json_object_get(left, reading->key), evidence) ? reading->key : NULL;
    const char *found = NULL;
    const char *key;
    json_t *stored;
    json_object_foreach(left, key, stored) {
        if (!fits(reading, stored, evidence)) continue;
        if (found) return evidence ? found : NULL;
        found = key;
    }
    return found;
}

static bool has_rival(const Readings *readings, const Reading *reading, const json_t *claimed) {
    for (const Reading *other = readings->items; other < readings->items + readings->count; other++)
        if (other != reading && strcasecmp(other->connector, reading->connector) == 0 &&
            !json_object_get(claimed, other->key))
            return true;
    return false;
}

static bool is_in_use(const Readings *readings, const json_t *stored, const char *key) {
    for (size_t i = 0; i < readings->count; i++)
        if (strcmp(readings->items[i].key, key) == 0) return true;
    return json_object_get(stored, key);
}

static void keep_unclaimed(const Readings *readings, json_t *left, json_t *stored) {
    const char *key;
    json_t *entry;
    json_object_foreach(left, key, entry) {
        Buffer spare = {0};
        buffer_append_text(&spare, key);
        while (is_in_use(readings, stored, buffer_text(&spare)))
            buffer_append_byte(&spare, '~');
        json_object_set(stored, buffer_text(&spare), entry);
        buffer_deinit(&spare);
    }
}

// A position names its input, so handing it to a table that reads something else loses nothing.
void readings_claim(const Readings *readings, json_t *stored) {
    if (!stored) return;
    json_t *left = json_copy(stored);
    json_object_clear(stored);
    for (int evidence = ALL_THE_SAME; evidence >= 0; evidence--) {
        for (size_t i = 0; i < readings->count; i++) {
            const Reading *reading = &readings->items[i];
            if (json_object_get(stored, reading->key)) continue;
            const char *key = find_key(reading, left, evidence);
            if (!key || (!evidence && has_rival(readings, reading, stored))) continue;
            json_object_set(stored, reading->key, json_object_get(left, key));
            json_object_del(left, key);
        }
    }
    keep_unclaimed(readings, left, stored);
    json_decref(left);
}

#include "connector/filesystem/path_partitions.h"

#include "base/text.h"

#include <ctype.h>

static const char *unescape(const char *start, const char *end, Arena *arena) {
    char *text = arena_text(arena, (Bytes){start, (size_t)(end - start)});
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool escape =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        long byte = escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : 0;
        *out++ = byte ? (char)byte : *at;
        if (byte) at += 2;
    }
    *out = '\0';
    return text_as_utf8(text, arena);
}

// Only as it is spelt: escaped, the same is a value. The second is Hive's and Spark's.
static bool means_null(Bytes value, const char *null_name) {
    return bytes_equal(value, bytes_of(null_name ? null_name : NULL_PARTITION_NAME)) ||
           bytes_equal(value, bytes_of("__HIVE_DEFAULT_PARTITION__"));
}

void path_partitions_read(const char *path, const char *null_name, Properties *found,
                          Arena *arena) {
    for (const char *end; (end = strchr(path, '/')); path = end + 1) {
        const char *equals = memchr(path, '=', (size_t)(end - path));
        if (!equals || equals == path) continue;
        bool is_null = means_null((Bytes){equals + 1, (size_t)(end - equals - 1)}, null_name);
        Property folder = {unescape(path, equals, arena),
                           is_null ? NULL : unescape(equals + 1, end, arena)};
        properties_put(found, folder, arena);
    }
}

bool path_partitions_conflict(const char *path, const char *other) {
    Arena arena = {0};
    Properties ours = {0};
    Properties theirs = {0};
    path_partitions_read(path, NULL, &ours, &arena);
    path_partitions_read(other, NULL, &theirs, &arena);

    bool conflict = false;
    for (size_t i = 0; i < ours.count; i++) {
        const char *value = ours.items[i].value;
        const Property *same = properties_find(&theirs, ours.items[i].key);
        if (same)
            conflict |=
                value && same->value ? strcmp(value, same->value) != 0 : value != same->value;
    }
    arena_deinit(&arena);
    return conflict;
}

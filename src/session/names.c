#include "session/names.h"

#include "base/text.h"

static const char *parse_quoted(const char **text, Arena *arena) {
    char *name = arena_strdup(arena, *text);
    size_t length = 0;
    for (const char *at = *text + 1; *at; at++) {
        if (*at == '`' && *++at != '`') {
            name[length] = '\0';
            *text = at + strspn(at, " ");
            return length > 0 ? name : NULL;
        }
        name[length++] = *at;
    }
    return NULL;
}

const char *name_part_parse(const char **text, const char *stops, Arena *arena) {
    *text += strspn(*text, " ");
    if (**text == '`') return parse_quoted(text, arena);

    Bytes name = {*text, strcspn(*text, stops)};
    *text += name.length;
    while (name.length > 0 && name.data[name.length - 1] == ' ')
        name.length--;
    return name.length > 0 ? arena_text(arena, name) : NULL;
}

bool table_name_parse(const char *text, Arena *arena, ObjectName *name, Error *err) {
    *name = (ObjectName){0};
    for (const char *at = text; !name->catalog; at++) {
        *name = (ObjectName){name->database, name->object, name_part_parse(&at, ".", arena)};
        if (name->object && *at == '\0') return true;
        if (!name->object || *at != '.') break;
    }
    error_set(err, ERR_SQL, "\"%s\" is not the name of a table", text);
    return error_hint(err, "Write it as database.table.");
}

ObjectName name_qualify(Namespace home, const ObjectName *name) {
    ObjectName qualified = *name;
    if (!qualified.catalog) qualified.catalog = home.catalog;
    if (!qualified.database) qualified.database = home.database;
    return qualified;
}

const char *name_in_full(const ObjectName *name, Arena *arena) {
    return arena_printf(arena, "%s.%s.%s", name->catalog, name->database, name->object);
}

void name_append_sql(Buffer *out, const ObjectName *name) {
    identifier_append_sql(out, name->catalog);
    buffer_append_byte(out, '.');
    identifier_append_sql(out, name->database);
    buffer_append_byte(out, '.');
    identifier_append_sql(out, name->object);
}

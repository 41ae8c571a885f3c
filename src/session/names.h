// names.h: the names of tables outside SQL: in flags, in settings and in messages.
#pragma once

#include "base/error.h"
#include "sql/ast.h"
#include "sql/default_names.h"

// Reads a name from the start of `*text`: one in backticks, or all up to one of the bytes in
// `stops`. Skips space around it. Returns NULL if there is none.
const char *name_part_parse(const char **text, const char *stops, Arena *arena);

// [[catalog.]database.]table. Only a part that holds a dot needs backticks.
bool table_name_parse(const char *text, Arena *arena, ObjectName *name, Error *err);

ObjectName name_qualify(Namespace home, const ObjectName *name); // Fills in missing parts.

// These take a qualified table name.
const char *name_in_full(const ObjectName *name, Arena *arena);
void name_append_sql(Buffer *out, const ObjectName *name); // Quoted.

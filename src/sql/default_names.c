#include "sql/default_names.h"

#include "base/text.h"

const char *name_for_people(const char *full_name) {
    static const char *const prefixes[] = {DEFAULT_CATALOG "." DEFAULT_DATABASE ".",
                                           DEFAULT_CATALOG "."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(full_name, prefixes[i])) return full_name + strlen(prefixes[i]);
    return full_name;
}

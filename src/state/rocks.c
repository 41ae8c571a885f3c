#include "state/rocks.h"

#include <dlfcn.h>
#include <pthread.h>

#define ROCKS_SYMBOL(name) {"rocksdb_" #name, offsetof(Rocks, name)},

Rocks rocks;
static char failure[400];

static void load(void) {
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {ROCKS_FUNCTIONS(ROCKS_SYMBOL)};

    void *library = dlopen(ROCKSDB_LIBRARY, RTLD_LAZY), *function = library;
    for (size_t i = 0; function && i < COUNT_OF(symbols); i++) {
        function = dlsym(library, symbols[i].name);
        memcpy((char *)&rocks + symbols[i].offset, &function, sizeof function);
    }
    if (function)
        rocks_make_null_logger(library);
    else
        snprintf(failure, sizeof failure, "%s", dlerror());
}

bool rocks_load(Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!failure[0]) return true;
    error_set(err, ERR_UNSUPPORTED, "RocksDB cannot be loaded");
    error_detail(err, "%s", failure);
    return error_hint(err, "Install the package that has " ROCKSDB_LIBRARY ".");
}

// A logger for RocksDB that writes nowhere. rocks.h says why.
#include "state/rocks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// The C API takes a logger but cannot make one, so this calls rocksdb::NewEnvLogger(). The name
// spells out the layouts that are assumed: a library with others lacks it, and keeps its LOG files.
#define NEW_ENV_LOGGER                                                                             \
    "_ZN7rocksdb12NewEnvLoggerERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPNS_"         \
    "3EnvEPSt10shared_ptrINS_6LoggerEE"

typedef struct CxxString {
    const char *text;
    size_t length, capacity[2];
} CxxString;

typedef struct CxxStatus {
    void *room[8]; // So large that C too returns it through a hidden pointer.
} CxxStatus;

// A shared_ptr, which is all that a rocksdb_logger_t holds. It lasts as long as the process.
static void *null_logger[2];

static int other_descriptor_of(int file) {
    struct stat wanted, found;
    fstat(file, &wanted);
    int other = 0;
    while (other == file || fstat(other, &found) != 0 || found.st_dev != wanted.st_dev ||
           found.st_ino != wanted.st_ino)
        other++;
    return other;
}

// RocksDB asserts that what it opens is a regular file, so /dev/null takes that one's place after.
void rocks_make_null_logger(void *library) {
    CxxStatus (*make)(const CxxString *path, void *env, void **logger);
    void *function = dlsym(library, NEW_ENV_LOGGER), *env;
    memcpy(&make, &function, sizeof make);
    int file = memfd_create("log", MFD_CLOEXEC), null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (make && file >= 0 && null >= 0) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        rocksdb_env_t *environment = rocks.create_default_env();
        memcpy(&env, environment, sizeof env); // Its first member, which outlives it.
        rocks.env_destroy(environment);
        make(&(CxxString){path, strlen(path)}, env, null_logger);
        if (null_logger[0]) dup3(null, other_descriptor_of(file), O_CLOEXEC);
    }
    if (file >= 0) close(file);
    if (null >= 0) close(null);
}

void rocks_discard_log(rocksdb_options_t *options) {
    if (null_logger[0]) rocks.options_set_info_log(options, (rocksdb_logger_t *)null_logger);
}

#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static bool read_first_line(const char *path, char *line, int capacity) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool found = fgets(line, capacity, file) != NULL;
    fclose(file);
    return found;
}

// A limit file holds "max", a number, or a quota and its period. Returns 0 for no limit.
static uint64_t read_limit(const char *path) {
    char line[64];
    char *rest;
    if (!read_first_line(path, line, sizeof line)) return 0;
    uint64_t limit = strtoull(line, &rest, 10);
    uint64_t period = strtoull(rest, NULL, 10);
    return period ? (limit + period - 1) / period : limit;
}

// The tightest limit from our own cgroup up to the root, or `ceiling` if that is lower.
static uint64_t cgroup_limit(const char *name, uint64_t ceiling) {
    char line[PATH_MAX];
    if (!read_first_line("/proc/self/cgroup", line, sizeof line) || strncmp(line, "0::", 3) != 0)
        return ceiling;

    char *group = line + 3;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        char path[PATH_MAX + 64];
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
        uint64_t limit = read_limit(path);
        if (limit) ceiling = MIN(ceiling, limit);
    }
    return ceiling;
}

int machine_cores(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (int)cgroup_limit("cpu.max", (uint64_t)cores);
}

size_t machine_memory_bytes(void) {
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t version_1 = read_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes");
    return cgroup_limit("memory.max", version_1 ? MIN(bytes, version_1) : bytes);
}

SimdLevel machine_simd_level(void) {
    const char *choice = getenv("CALVE_SIMD");
    if (choice && strcmp(choice, "portable") == 0) return SIMD_PORTABLE;
#ifdef __x86_64__
    if (choice && strcmp(choice, "sse2") == 0) return SIMD_SSE2;
    bool wide = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    return wide ? SIMD_AVX2 : SIMD_SSE2;
#else
    return SIMD_PORTABLE;
#endif
}

void machine_allow_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

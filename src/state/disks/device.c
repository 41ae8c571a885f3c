#include "state/disks/device.h"

#include "base/arena.h"
#include "base/text.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { SECTOR_BYTES = 512, LAYERS_MAX = 16, KERNEL_FILE_BYTES_MAX = 64 << 20 };

static char *read_text(const char *path, Arena *arena) {
    Buffer text = {0};
    bool ok = text_read_file(path, KERNEL_FILE_BYTES_MAX, &text, &(Error){0});
    char *copy = arena_strdup(arena, ok ? buffer_text(&text) : "");
    buffer_deinit(&text);
    return copy;
}

static char *resolve(const char *path, Arena *arena) {
    return realpath(path, arena_allocate(arena, PATH_MAX));
}

static char *folder_of_number(const char *kernel, dev_t number, Arena *arena) {
    return resolve(
        arena_printf(arena, "%s/sys/dev/block/%u:%u", kernel, major(number), minor(number)), arena);
}

// NULL unless all that the device is made of lies on one disk.
static char *only_disk_below(const char *folder, int depth, Arena *arena);

static char *disk_of(char *folder, int depth, Arena *arena) {
    if (access(arena_printf(arena, "%s/partition", folder), F_OK) == 0)
        folder[strrchr(folder, '/') - folder] = '\0';
    char *below = depth < LAYERS_MAX ? only_disk_below(folder, depth + 1, arena) : NULL;
    return below ? below : folder;
}

static char *only_disk_below(const char *folder, int depth, Arena *arena) {
    glob_t parts;
    if (glob(arena_printf(arena, "%s/slaves/*", folder), 0, NULL, &parts) != 0) return NULL;
    char *only = NULL;
    for (size_t i = 0; i < parts.gl_pathc && (only || i == 0); i++) {
        char *part = resolve(parts.gl_pathv[i], arena);
        char *disk = part ? disk_of(part, depth, arena) : NULL;
        only = disk && (i == 0 || strcmp(disk, only) == 0) ? disk : NULL;
    }
    globfree(&parts);
    return only;
}

typedef struct Mount {
    const char *type, *source;
} Mount;

// A line is "ID PARENT MAJOR:MINOR ... - TYPE SOURCE OPTIONS", and no field holds a space.
static Mount find_mount(const char *kernel, const char *number, Arena *arena) {
    char *lines = read_text(arena_printf(arena, "%s/proc/self/mountinfo", kernel), arena);
    for (char *line; (line = strtok_r(lines, "\n", &lines));) {
        char *after = strstr(line, " - "), *field = NULL;
        for (int i = 0; after && i < 3; i++)
            field = strtok_r(line, " ", &line);
        if (!field || strcmp(field, number) != 0) continue;
        const char *type = strtok_r(after + 3, " ", &after), *source = strtok_r(NULL, " ", &after);
        if (source) return (Mount){type, source};
    }
    return (Mount){"fs", ""};
}

Device device_of_number(const char *kernel, uint64_t number) {
    Arena arena = {0};
    Device device = {0};
    char *folder = folder_of_number(kernel, number, &arena);
    if (!folder) {
        // Btrfs has numbers of its own, and names its device only where it is mounted.
        const char *text = arena_printf(&arena, "%u:%u", major(number), minor(number));
        Mount mount = find_mount(kernel, text, &arena);
        struct stat source;
        if (text_starts_with(mount.source, "/dev/") && stat(mount.source, &source) == 0 &&
            S_ISBLK(source.st_mode))
            folder = folder_of_number(kernel, source.st_rdev, &arena);
        snprintf(device.name, sizeof device.name, "%.24s-%s", mount.type, text);
    }
    if (folder) {
        folder = disk_of(folder, 0, &arena);
        snprintf(device.name, sizeof device.name, "%s", strrchr(folder, '/') + 1);
        const char *spins = read_text(arena_printf(&arena, "%s/queue/rotational", folder), &arena);
        device.kind = spins[0] == '1' ? DEVICE_HDD : DEVICE_SSD;
    }
    arena_deinit(&arena);
    return device;
}

const char *device_kind_name(DeviceKind kind) {
    return kind == DEVICE_HDD ? "hdd" : kind == DEVICE_SSD ? "ssd" : "other";
}

bool device_read_counters(const char *kernel, const Device *device, DeviceCounters *counters) {
    enum { READS, READ_SECTORS = 2, READ_MS, WRITES, WRITE_SECTORS = 6, WRITE_MS, BUSY_MS = 9 };
    if (device->kind == DEVICE_OTHER) return false;
    Arena arena = {0};
    char *text =
        read_text(arena_printf(&arena, "%s/sys/block/%s/stat", kernel, device->name), &arena);
    bool ok = text[0];
    uint64_t fields[BUSY_MS + 1];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(text, &text, 10);
    arena_deinit(&arena);
    *counters = (DeviceCounters){fields[READS] + fields[WRITES],
                                 (fields[READ_SECTORS] + fields[WRITE_SECTORS]) * SECTOR_BYTES,
                                 fields[BUSY_MS], fields[READ_MS] + fields[WRITE_MS]};
    return ok;
}

uint64_t device_bytes_read_by_thread(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (uint64_t)usage.ru_inblock * SECTOR_BYTES;
}

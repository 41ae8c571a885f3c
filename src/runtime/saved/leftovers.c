#include "runtime/saved/leftovers.h"

#include "base/log.h"
#include "base/text.h"
#include "runtime/checkpoint.h"
#include "runtime/saved/savepoint.h"

// A target's name is its table's, and then its branch.
static bool is_among(const char *target, const NameList *tables) {
    for (size_t i = 0; i < tables->count; i++) {
        if (!text_starts_with(target, tables->items[i])) continue;
        const char *rest = target + strlen(tables->items[i]);
        if (!*rest || *rest == '.') return true;
    }
    return false;
}

// One of the checkpoint's targets, or NULL if any of them is among `tables`.
static const char *abandoned_target(const Checkpoint *checkpoint, const NameList *tables) {
    const char *found = NULL, *name;
    json_t *record;
    json_object_foreach(json_object_get(checkpoint->state, "targets"), name, record) {
        if (json_array_size(json_object_get(record, "nodes")) == 0) continue;
        if (is_among(name, tables)) return NULL;
        found = name;
    }
    return found;
}

static void report_folder(const char *folder, const NameList *tables, Arena *arena) {
    EpochList epochs = {0};
    Checkpoint newest = {0};
    Error ignored;
    bool ok = checkpoint_list(folder, arena, &epochs, &ignored) && epochs.count > 0 &&
              checkpoint_load(folder, epochs.items[epochs.count - 1], &newest, &ignored);
    const char *target = ok ? abandoned_target(&newest, tables) : NULL;
    if (target)
        log_note("\"%s\" holds the state for %s, which this script does not write to. Delete the "
                 "folder, unless that table was renamed or its statement will run again",
                 folder, target);
    checkpoint_deinit(&newest);
}

void leftovers_report(const char *checkpoint_root, const NameList *tables) {
    Arena arena = {0};
    const char *parent = arena_printf(&arena, "%s/checkpoints", checkpoint_root);
    NameList names;
    if (savepoint_list_folders(parent, &arena, &names, &(Error){0}))
        for (size_t i = 0; i < names.count; i++)
            report_folder(arena_printf(&arena, "%s/%s", parent, names.items[i]), tables, &arena);
    arena_deinit(&arena);
}

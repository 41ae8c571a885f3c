#include "runtime/unfinished.h"

#include "base/fault.h"
#include "base/log.h"

static bool same_marker(const Marker *a, const Marker *b) {
    return strcmp(a->id.text, b->id.text) == 0;
}

bool unfinished_is_base(const Target *target, const SinkCheckpoint *entry) {
    const char *identity = target->sink->identity ? target->sink->identity : "";
    return target_is_transactional(target) && !target->marker.rewound &&
           strcmp(target->name, entry->name) == 0 && strcmp(identity, entry->identity) == 0 &&
           same_marker(&target->marker, &entry->previous);
}

bool unfinished_has_landed(const Target *target, const SinkCheckpoint *entry) {
    return entry->next.epoch > 0 && same_marker(&target->marker, &entry->next);
}

void target_take_positions(Target *target, const json_t *positions) {
    json_decref(target->positions);
    target->positions = json_deep_copy(positions);
}

bool unfinished_commit(Target *target, const SinkCheckpoint *entry, Error *err) {
    if (entry->next.epoch == 0) {
        if (target->spec) target_take_positions(target, entry->next.positions);
        return true;
    }
    SinkCommit commit = {&target->marker, &entry->next, entry->pending, .restored = true};
    if (!target->sink->type->commit(target->sink, &commit, err))
        return error_context(err, "finishing an earlier run's commit to %s", target->name);

    if (entry->pending)
        log_note("finished the commit to %s that an earlier run had prepared", target->name);
    marker_deinit(&target->marker);
    target->marker = entry->next;
    json_incref(target->marker.positions);
    target_take_positions(target, entry->next.positions);
    return fault_point("recovery.committed", err);
}

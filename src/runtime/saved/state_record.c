#include "runtime/saved/state_record.h"

#include "base/hash.h"
#include "runtime/flow_state.h"
#include "runtime/saved/stamps.h"
#include "runtime/watermarks.h"
#include "sql/stream/keyed_plan.h"
#include "state/snapshot.h"

static bool is_keyed_in(const FlowNode *node, const Target *target) {
    return node->target == target && flow_node_is_keyed(node);
}

// Tells apart nodes with one layout.
static json_int_t hash_query(const FlowNode *node) {
    Buffer text = {0};
    plan_append_text(&text, node->plan, 0);
    uint64_t hash = hash_bytes(buffer_bytes(&text), 0);
    buffer_deinit(&text);
    return (json_int_t)hash;
}

// A layout may hold a query's literals, which need be neither text nor fit to be shown.
static json_int_t hash_layout(const FlowNode *node) {
    return (json_int_t)hash_bytes(bytes_of(node->plan->keyed->layout), 0);
}

static json_t *describe_watermarks(const Flow *flow, const Target *target) {
    json_t *watermarks = json_object();
    for (size_t i = 0; i < target->feeds.count; i++) {
        const Feed *feed = &target->feeds.items[i];
        json_t *saved = watermarks_save(flow->graph->watermarks, feed->input);
        if (saved) json_object_set_new(watermarks, feed->reading.key, saved);
    }
    return watermarks;
}

static json_t *describe_target(const Flow *flow, const Target *target) {
    json_t *nodes = json_array();
    for (size_t i = 0; i < flow->nodes.count; i++) {
        const FlowNode *node = &flow->nodes.items[i];
        if (!is_keyed_in(node, target)) continue;
        json_array_append_new(nodes, json_pack("{s:I, s:I, s:I, s:o}", "number",
                                               (json_int_t)node->stage->state_number, "layout",
                                               hash_layout(node), "query", hash_query(node),
                                               "saved", flow_save_node(node)));
    }
    return json_pack("{s:s, s:s*, s:o, s:o}", "job", target->job, "landed",
                     stamp_of_target(target, target->marker.positions).id, "nodes", nodes,
                     "watermarks", describe_watermarks(flow, target));
}

json_t *state_record_targets(const Flow *flow) {
    json_t *targets = json_object();
    for (size_t i = 0; i < flow->graph->targets.count; i++) {
        const Target *target = &flow->graph->targets.items[i];
        if (target->spec) json_object_set_new(targets, target->name, describe_target(flow, target));
    }
    return targets;
}

static json_int_t member(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

json_t *state_record_agings(const Flow *flow) {
    Arena arena = {0};
    TableAgings agings = state_agings(flow->state, &arena);
    json_t *list = json_array();
    for (size_t i = 0; i < agings.count; i++) {
        const TableAging *aging = &agings.items[i];
        json_array_append_new(list, json_pack("{s:I, s:I, s:I}", "table", (json_int_t)aging->table,
                                              "since", (json_int_t)aging->since_ms, "expired",
                                              (json_int_t)aging->expired_ms));
    }
    arena_deinit(&arena);
    return list;
}

void state_record_restore_agings(const Flow *flow, const Checkpoint *checkpoint) {
    const json_t *list = json_object_get(checkpoint->state, "agings");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *aging = json_array_get(list, i);
        state_restore_aging(flow->state,
                            (TableAging){(uint32_t)member(aging, "table"), member(aging, "since"),
                                         member(aging, "expired")});
    }
}

static TargetRecord record_of(const Checkpoint *checkpoint, const SinkCheckpoint *entry) {
    return (TargetRecord){
        entry, json_object_get(json_object_get(checkpoint->state, "targets"), entry->name)};
}

static bool has_same_query(const Flow *flow, const Target *target, const json_t *state) {
    const json_t *nodes = json_object_get(state, "nodes");
    size_t count = 0;
    for (size_t i = 0; i < flow->nodes.count; i++)
        if (is_keyed_in(&flow->nodes.items[i], target) &&
            member(json_array_get(nodes, count++), "query") != hash_query(&flow->nodes.items[i]))
            return false;
    return count > 0 && count == json_array_size(nodes);
}

static bool is_written(const Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->targets.count; i++)
        if (strcmp(graph->targets.items[i].name, name) == 0) return true;
    return false;
}

TargetRecord state_record_find(const Flow *flow, const Checkpoint *checkpoint, const Target *target,
                               bool may_rename) {
    const SinkCheckpoint *named = checkpoint_find_sink(checkpoint, target->name);
    if (named) return record_of(checkpoint, named);

    TargetRecord found = {0};
    for (size_t i = 0; i < checkpoint->sinks.count; i++) {
        TargetRecord record = record_of(checkpoint, &checkpoint->sinks.items[i]);
        if (!record.state || is_written(flow->graph, record.entry->name)) continue;
        const char *identity = target->sink->identity;
        if (identity && strcmp(identity, record.entry->identity) == 0) return record;
        if (may_rename && !found.entry && has_same_query(flow, target, record.state))
            found = record;
    }
    return found;
}

// Takes from `left` the first stored node that fits.
static bool take_node(FlowNode *node, json_t *left, bool exactly, const json_t **saved) {
    for (size_t i = 0; i < json_array_size(left); i++) {
        const json_t *stored = json_array_get(left, i);
        if (member(stored, "layout") != hash_layout(node) ||
            (exactly && member(stored, "query") != hash_query(node)))
            continue;
        node->stage->state_number = (uint32_t)member(stored, "number");
        *saved = json_object_get(stored, "saved");
        json_array_remove(left, i);
        return true;
    }
    return false;
}

static bool match_nodes(Flow *flow, const Target *target, const json_t *state, const json_t **saved,
                        Error *err) {
    json_t *left = state ? json_copy(json_object_get(state, "nodes")) : NULL;
    const FlowNode *newcomer = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < flow->nodes.count; i++) {
            FlowNode *node = &flow->nodes.items[i];
            if (!is_keyed_in(node, target) || saved[i]) continue;
            if (!take_node(node, left, pass == 0, &saved[i]) && pass > 0) newcomer = node;
        }
    }
    bool any_left = json_array_size(left) > 0;
    json_decref(left);
    if (!newcomer && !any_left) return true;

    report_changed_state(target->name, err);
    if (!newcomer) return error_detail(err, "an operator that has state is gone from it");
    error_detail(err, "the checkpoint has no state with the keys, columns and functions of \"%s\"",
                 newcomer->plan->keyed->title);
    return error_at(err, newcomer->plan->keyed->span);
}

static bool is_fixed(const Feed *feed) {
    return !feed->input->plan || !plan_source_has_position(feed->input->plan);
}

static size_t count_stamped(json_t *sources, const char *id) {
    size_t count = 0;
    const char *key;
    json_t *source;
    json_object_foreach(sources, key, source) {
        Stamp stamp = stamp_of_source(source);
        count += stamp.id && strcmp(stamp.id, id) == 0;
    }
    return count;
}

// Equal layouts do not show two sources that have changed places, as the sides of a join can.
static bool match_feeds(const Flow *flow, const Target *target, json_t *sources, const char *id,
                        Error *err) {
    const Feed *newcomer = NULL;
    size_t known = 0;
    for (const Feed *feed = target->feeds.items; feed < target->feeds.items + target->feeds.count;
         feed++) {
        const json_t *source = json_object_get(sources, feed->reading.key);
        Stamp stamp = stamp_of_source(source);
        json_t *routes = feed_routes(flow, feed);
        bool moved =
            stamp.id &&
            !json_equal(routes, json_object_get(json_object_get(source, "state"), "routes"));
        bool is_new = !stamp.id && json_array_size(routes) > 0;
        json_decref(routes);
        if (moved) {
            report_changed_state(target->name, err);
            return error_detail(err, "the rows of %s now go to other operators or sides",
                                feed->reading.key);
        }
        if (is_new && (!newcomer || is_fixed(feed))) newcomer = feed;
        known += stamp.id && strcmp(stamp.id, id) == 0;
    }
    // If one source has gone and another has come, they may be one, whose rows would count twice.
    if (!newcomer || (!is_fixed(newcomer) && known == count_stamped(sources, id))) return true;
    report_changed_state(target->name, err);
    return error_detail(err, "the state was not made from %s", newcomer->reading.key);
}

static bool check_all_taken(const Graph *graph, const Checkpoint *checkpoint,
                            const TargetRecord *records, Error *err) {
    const char *name;
    json_t *state;
    json_object_foreach(json_object_get(checkpoint->state, "targets"), name, state) {
        size_t takers = 0;
        for (size_t i = 0; i < graph->targets.count; i++)
            takers += records[i].state == state;
        if (takers == 1 || json_array_size(json_object_get(state, "nodes")) == 0) continue;
        report_changed_state(name, err);
        return error_detail(err, takers ? "two INSERTs would share its state"
                                        : "its INSERT no longer runs with the others");
    }
    return true;
}

bool state_record_match(Flow *flow, const Checkpoint *checkpoint, const TargetRecord *records,
                        const json_t **saved, Error *err) {
    const Graph *graph = flow->graph;
    const char *id = json_string_value(json_object_get(checkpoint->state, "id"));
    bool ok = check_all_taken(graph, checkpoint, records, err);
    for (size_t i = 0; ok && i < graph->targets.count; i++) {
        const Target *target = &graph->targets.items[i];
        if (!match_nodes(flow, target, records[i].state, saved, err)) return false;
        if (!records[i].state) continue;
        json_t *sources = stamps_claim(target, records[i].entry->next.positions);
        ok = match_feeds(flow, target, sources, id, err);
        json_decref(sources);
    }
    return ok;
}

// The key under which a checkpoint has the source that a reading has claimed.
static const char *stored_key(const json_t *positions, const json_t *claimed) {
    const char *key;
    json_t *source;
    json_object_foreach(json_object_get(positions, "sources"), key, source) {
        if (source == claimed) return key;
    }
    return NULL;
}

void state_record_restore_watermarks(const Flow *flow, const Target *target, TargetRecord record) {
    const json_t *positions = record.entry->next.positions;
    json_t *sources = stamps_claim(target, positions);
    for (size_t i = 0; i < target->feeds.count; i++) {
        const Feed *feed = &target->feeds.items[i];
        const char *key = stored_key(positions, json_object_get(sources, feed->reading.key));
        if (key && feed_has_state(flow, feed))
            watermarks_restore(flow->graph->watermarks, feed->input,
                               json_object_get(json_object_get(record.state, "watermarks"), key));
    }
    json_decref(sources);
}

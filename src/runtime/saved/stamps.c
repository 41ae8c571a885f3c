#include "runtime/saved/stamps.h"

static void add_route(json_t *routes, json_int_t route) {
    size_t at = 0;
    while (at < json_array_size(routes) && json_integer_value(json_array_get(routes, at)) < route)
        at++;
    json_array_insert_new(routes, at, json_integer(route));
}

json_t *feed_routes(const Flow *flow, const Feed *feed) {
    const FlowNode *nodes = flow->nodes.items;
    json_t *routes = json_array();
    for (const FlowNode *leaf = nodes; leaf < nodes + flow->nodes.count; leaf++) {
        if (leaf->feed != feed) continue;
        for (const FlowNode *node = leaf; node->parent != NODE_NONE; node = &nodes[node->parent])
            if (flow_node_is_keyed(&nodes[node->parent]))
                add_route(routes,
                          2 * (json_int_t)nodes[node->parent].stage->state_number + node->side);
    }
    return routes;
}

bool feed_has_state(const Flow *flow, const Feed *feed) {
    json_t *routes = feed_routes(flow, feed);
    bool has_state = json_array_size(routes) > 0;
    json_decref(routes);
    return has_state;
}

bool target_has_state(const Flow *flow, const Target *target) {
    for (size_t i = 0; i < flow->nodes.count; i++)
        if (flow->nodes.items[i].target == target && flow_node_is_keyed(&flow->nodes.items[i]))
            return true;
    return false;
}

json_t *stamps_claim(const Target *target, const json_t *positions) {
    json_t *stored = json_object_get(positions, "sources");
    json_t *sources = json_is_object(stored) ? json_copy(stored) : json_object();
    readings_claim(&target->readings, sources);
    return sources;
}

Stamp stamp_of_source(const json_t *source) {
    Stamp stamp = {0};
    json_int_t epoch;
    if (json_unpack(json_object_get(source, "state"), "{s:s, s:s, s:I}", "folder", &stamp.folder,
                    "id", &stamp.id, "epoch", &epoch) != 0)
        return (Stamp){0};
    stamp.epoch = epoch;
    return stamp;
}

static Stamp newer(Stamp known, const json_t *source) {
    Stamp stamp = stamp_of_source(source);
    return stamp.id && (!known.id || stamp.epoch > known.epoch) ? stamp : known;
}

// Of the positions that no statement of the script has claimed. Takes the others out of `sources`.
static Stamp stamp_of_leftovers(const Target *target, json_t *sources) {
    for (size_t i = 0; i < target->readings.count; i++)
        json_object_del(sources, target->readings.items[i].key);
    Stamp newest = {0};
    const char *key;
    json_t *source;
    json_object_foreach(sources, key, source) {
        newest = newer(newest, source);
    }
    return newest;
}

Stamp stamp_of_target(const Target *target, const json_t *positions) {
    json_t *sources = stamps_claim(target, positions);
    Stamp newest = {0};
    bool any_known = false;
    for (size_t i = 0; i < target->feeds.count; i++) {
        const json_t *source = json_object_get(sources, target->feeds.items[i].reading.key);
        any_known |= source != NULL;
        newest = newer(newest, source);
    }
    if (!any_known) newest = stamp_of_leftovers(target, sources);
    json_decref(sources);
    return newest;
}

static void stamp_feed(const Flow *flow, const Feed *feed, json_t *sources, Stamp stamp) {
    if (!feed_has_state(flow, feed)) return;
    if (!feed->input->source->type->position)
        json_object_set_new(sources, feed->reading.key, reading_store(&feed->reading, NULL));
    json_object_set_new(json_object_get(sources, feed->reading.key), "state",
                        json_pack("{s:s, s:s, s:I, s:o}", "folder", stamp.folder, "id", stamp.id,
                                  "epoch", (json_int_t)stamp.epoch, "routes",
                                  feed_routes(flow, feed)));
}

void stamps_apply(const Flow *flow, Stamp stamp) {
    for (size_t i = 0; i < flow->graph->targets.count; i++) {
        const Target *target = &flow->graph->targets.items[i];
        for (size_t feed = 0; feed < target->feeds.count; feed++)
            stamp_feed(flow, &target->feeds.items[feed],
                       json_object_get(target->positions, "sources"), stamp);
    }
}

bool report_changed_state(const char *target, Error *err) {
    error_set(err, ERR_UNSUPPORTED,
              "the query that writes to %s has changed in a way that its state cannot follow",
              target);
    return error_hint(err,
                      "Put the query back to carry on. To start over with empty state, write "
                      "to a new table under a new --name, or use --fresh, which reads all input "
                      "again and adds to what the tables hold.");
}

static bool check_feed(const Flow *flow, const Target *target, const Feed *feed,
                       const json_t *source, Error *err) {
    bool had_state = stamp_of_source(source).id;
    if (!source || had_state == feed_has_state(flow, feed)) return true;
    report_changed_state(target->name, err);
    if (had_state)
        return error_detail(err, "it kept state on %s, which would be lost", feed->reading.key);
    return error_detail(err, "it now keeps state on %s, which would lack the rows read so far",
                        feed->reading.key);
}

bool stamps_check(const Flow *flow, Error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < flow->graph->targets.count; i++) {
        const Target *target = &flow->graph->targets.items[i];
        json_t *sources = stamps_claim(target, target->positions);
        for (size_t j = 0; ok && j < target->feeds.count; j++) {
            const Feed *feed = &target->feeds.items[j];
            ok = check_feed(flow, target, feed, json_object_get(sources, feed->reading.key), err);
        }
        json_decref(sources);
    }
    return ok;
}

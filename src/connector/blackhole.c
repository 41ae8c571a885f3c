// blackhole.c: the sink that drops every row.
#include "connector/connector.h"

static bool blackhole_write(Sink *sink, const Batch *batches, size_t count, TaskPool *pool,
                            Error *err) {
    return true;
}

static void blackhole_destroy(Sink *sink) {
    free(sink);
}

static Sink *blackhole_create(const ConnectorRequest *request, Error *err) {
    static const SinkType type = {.write = blackhole_write, .destroy = blackhole_destroy};
    OptionReader options = options_start(request->options, request->arena);
    if (!options_finish(&options, "the blackhole connector", err)) return NULL;

    Sink *sink = NEW(Sink);
    sink->type = &type;
    return sink;
}

const Connector blackhole_connector = {
    .name = "blackhole", .create_sink = blackhole_create, .takes = SINK_DISCARDS};

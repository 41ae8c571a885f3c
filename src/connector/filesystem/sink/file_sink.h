// file_sink.h: the filesystem connector's sink. Files are written hidden, and each commit moves
// them into place, exactly once.
#pragma once

#include "connector/connector.h"

Sink *file_sink_create(const ConnectorRequest *request, Error *err);

// positions.h: what a marker says about a job's input, and the cursors that follow from it.
//
// A target:              {"version": 1, "attempt": "...", "sources": {KEY: SOURCE}}
// A SOURCE:              {"connector", "options": HASH, "query": HASH, "position", "state"}
// The dead-letter table: {"version": 1, "targets": {IDENTITY: <as for a target>}}
//
// The dead-letter table commits before the targets do, so it holds every failure that they have
// passed. Its own positions only keep failures from landing twice when a target reads input again.
// Entries that the running statement does not use are carried along: they belong to other
// statements. "state" is described in saved/stamps.h.
#pragma once

#include "runtime/graph.h"

// Gives each input its cursors, from the targets' `positions`.
bool positions_assign_cursors(Graph *graph, Error *err);

// Sets each target's `positions` to where the sources now are.
void positions_advance(Graph *graph);

// Tells each source what all its targets have committed.
void positions_report(const Graph *graph);

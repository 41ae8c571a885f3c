// normalize.h: the details of the two keyed nodes that change only the form of a stream.
#pragma once

#include "sql/plan.h"

// Keeps the last row of each key, and gives that when the key changes. If it is to give upserts, it
// only fills in placeholders.
typedef struct PlanNormalize {
    ColumnList with_placeholders; // column/row_updates.h
} PlanNormalize;

// Keeps all live rows of each key, and gives the newest.
typedef struct PlanMaterialize {
    ColumnList compared; // Those by which a retraction finds its row, beside the key.
} PlanMaterialize;

// pace.c: passes rows on as they are. The stage then gives them in batches of its plan's size.
#include "operator/keyed/keyed.h"

static void pace_open(Keyed *keyed) {
}

static bool pace_push(Keyed *keyed, const KeyedRows *input, Error *err) {
    const Batch *batch = &input->batch;
    return keyed_emit_packed(keyed, input->packed, batch->kinds, batch->origins, batch->row_count,
                             err);
}

const KeyedType pace_type = {sizeof(Keyed), pace_open, pace_push};

// types.c: the operator for each kind of keyed node.
#include "operator/keyed/keyed.h"

extern const KeyedType normalize_type, materialize_type;

const KeyedType *keyed_type(KeyedKind kind) {
    static const KeyedType *const types[KEYED_KIND_COUNT] = {
        [KEYED_NORMALIZE] = &normalize_type,
        [KEYED_MATERIALIZE] = &materialize_type,
    };
    return types[kind];
}

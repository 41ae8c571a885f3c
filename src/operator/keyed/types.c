// types.c: the operator for each kind of keyed node.
#include "operator/keyed/keyed.h"

const KeyedType *keyed_type(KeyedKind kind) {
    static const KeyedType *const types[KEYED_KIND_COUNT] = {
        NULL,
    };
    return types[kind];
}

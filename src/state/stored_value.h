// stored_value.h: a value as RocksDB and the journals hold it. A removal is no bytes. Otherwise:
//   a byte     1 if there is a stamp, plus 2 if the value is compressed
//   a varint   the stamp, in milliseconds since 1970, if there is one
//   a varint   the value's length, if it is compressed
//   the rest   the value, or its LZ4 block
#pragma once

#include "state/entry_map.h"

typedef struct StoredValue {
    bool is_stamped, is_compressed;
    int64_t stamp_ms;
    size_t length;
    Bytes body;
} StoredValue;

Bytes stored_value_of(const Entry *entry, Buffer *scratch);
// These fail if the bytes are damaged.
bool stored_value_parse(Bytes stored, StoredValue *value);
bool stored_value_expand(const StoredValue *value, char *out); // `length` bytes.

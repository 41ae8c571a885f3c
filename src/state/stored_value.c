#include "state/stored_value.h"

#include "state/varint.h"

#include <lz4.h>

enum {
    IS_STAMPED = 1,
    IS_COMPRESSED = 2,
    HEAD_BYTES_MAX = 1 + 2 * VARINT_BYTES_MAX,
    COMPRESS_BYTES_MIN = 512,
    ACCELERATION = 4,
};

Bytes stored_value_of(const Entry *entry, Buffer *scratch) {
    size_t length = entry->seen.length;
    if (length == 0) return (Bytes){""};
    scratch->length = 0;
    char *start = buffer_reserve(scratch, HEAD_BYTES_MAX + length), *body = start + 1;
    *start = 0;
    if (entry->flags & ENTRY_STAMPED) {
        *start |= IS_STAMPED;
        body = varint_put(body, (uint64_t)*entry_stamp_ms(entry));
    }
    if (length >= COMPRESS_BYTES_MIN && length <= LZ4_MAX_INPUT_SIZE) {
        char *block = varint_put(body, length);
        int bytes = LZ4_compress_fast(entry->seen.value, block, (int)length,
                                      (int)(length - length / 8), ACCELERATION);
        if (bytes > 0) {
            *start |= IS_COMPRESSED;
            return (Bytes){start, (size_t)(block + bytes - start)};
        }
    }
    memcpy(body, entry->seen.value, length);
    return (Bytes){start, (size_t)(body - start) + length};
}

bool stored_value_parse(Bytes stored, StoredValue *value) {
    *value = (StoredValue){.body = stored};
    if (stored.length == 0) return true;
    char head[HEAD_BYTES_MAX] = {*stored.data};
    if (*head & ~(IS_STAMPED | IS_COMPRESSED)) return false;
    if (*head) memcpy(head, stored.data, MIN(stored.length, sizeof head));

    const char *at = head + 1;
    value->is_stamped = *head & IS_STAMPED;
    value->is_compressed = *head & IS_COMPRESSED;
    if (value->is_stamped) value->stamp_ms = (int64_t)varint_take(&at);
    if (value->is_compressed) value->length = varint_take(&at);
    size_t head_bytes = (size_t)(at - head);
    if (head_bytes >= stored.length || value->length > LZ4_MAX_INPUT_SIZE) return false;
    value->body = (Bytes){stored.data + head_bytes, stored.length - head_bytes};
    if (!value->is_compressed) value->length = value->body.length;
    return true;
}

bool stored_value_expand(const StoredValue *value, char *out) {
    if (value->is_compressed)
        return LZ4_decompress_safe(value->body.data, out, (int)value->body.length,
                                   (int)value->length) == (int)value->length;
    memcpy(out, value->body.data, value->length);
    return true;
}

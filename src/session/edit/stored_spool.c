#include "session/edit/stored_spool.h"

#include "base/fault.h"
#include "base/hash.h"
#include "storage/input.h"
#include "storage/output.h"

enum { SPOOL_VERSION = 1 };

static json_int_t hash_columns(const KeyedSpool *spool) {
    Buffer text = {0};
    type_append_sql(&text, keyed_spool_schema(spool));
    uint64_t hash = hash_bytes(buffer_bytes(&text), 0);
    buffer_deinit(&text);
    return (json_int_t)hash;
}

static bool write_blocks(BatchSpool *rows, OutputStream *stream, json_t *blocks, Error *err) {
    Arena arena = {0};
    Buffer block = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < batch_spool_count(rows); i++) {
        Batch batch;
        arena_reset(&arena);
        block.length = 0;
        ok = batch_spool_read(rows, i, &arena, &batch, err);
        if (ok) spill_encode_batch(&block, &batch);
        Bytes bytes = buffer_bytes(&block);
        ok = ok && output_write(stream, &bytes, 1, err);
        json_array_append_new(blocks, json_pack("[I, I]", (json_int_t)bytes.length,
                                                (json_int_t)hash_bytes(bytes, 0)));
    }
    buffer_deinit(&block);
    arena_deinit(&arena);
    return ok;
}

bool stored_spool_write(KeyedSpool *spool, const char *url, json_t *pending, Error *err) {
    json_t *blocks = json_array();
    json_object_set_new(pending, "spool",
                        json_pack("{s:i, s:s, s:I, s:o}", "version", SPOOL_VERSION, "url", url,
                                  "columns", hash_columns(spool), "blocks", blocks));
    FolderSet *written = folder_set_create();
    OutputStream *stream = output_create(url, err);
    bool ok = stream && write_blocks(keyed_spool_rows(spool), stream, blocks, err) &&
              output_finish(stream, written, err) && folder_set_sync(written, err) &&
              fault_point("saved.spool_stored", err);
    output_destroy(stream);
    folder_set_destroy(written);
    return ok;
}

static bool read_block(KeyedSpool *spool, InputFile *file, ByteRange range, uint64_t checksum,
                       Arena *arena, Error *err) {
    Bytes block = {0};
    bool is_inside = range.offset + range.length <= input_size(file);
    if (is_inside && !input_read(file, &range, 1, arena, &block, err)) return false;
    if (!is_inside || hash_bytes(block, 0) != checksum)
        return error_set(err, ERR_INPUT, "the rows to merge in \"%s\" are damaged",
                         input_url(file));
    Batch batch = spill_decode_batch(arena_copy(arena, block.data, block.length),
                                     keyed_spool_schema(spool), arena);
    return keyed_spool_add(spool, &batch, err);
}

bool stored_spool_read(KeyedSpool *spool, const json_t *pending, Error *err) {
    int version;
    const char *url;
    json_int_t columns;
    json_t *blocks;
    if (json_unpack(json_object_get(pending, "spool"), "{s:i, s:s, s:I, s:o}", "version", &version,
                    "url", &url, "columns", &columns, "blocks", &blocks) != 0)
        return error_set(err, ERR_NOT_FOUND, "an earlier run had not yet merged its last rows");
    if (version != SPOOL_VERSION)
        return error_set(err, ERR_INPUT, "the rows to merge in \"%s\" come from a newer calve",
                         url);
    if (columns != hash_columns(spool))
        return error_set(err, ERR_INPUT,
                         "the rows that an earlier run was to merge have other columns");

    InputFile *file = input_open(url, err);
    Arena arena = {0};
    ByteRange range = {0};
    bool ok = file;
    for (size_t i = 0; ok && i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        range = (ByteRange){range.offset + range.length,
                            (uint64_t)json_integer_value(json_array_get(block, 0))};
        arena_reset(&arena);
        ok = read_block(spool, file, range, (uint64_t)json_integer_value(json_array_get(block, 1)),
                        &arena, err);
    }
    arena_deinit(&arena);
    input_close(file);
    return ok;
}

#include "state/journal.h"

#include "base/hash.h"
#include "base/text.h"
#include "state/varint.h"
#include "storage/local.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BLOCK_BYTES (128 * KIB)

typedef struct BlockHead {
    uint64_t length, hash;
} BlockHead;

static bool write_parts(Journal *journal, const Bytes *parts, size_t count, Error *err) {
    // A file that has vanished must not start again in the middle.
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC | (journal->bytes == 0 ? O_CREAT | O_EXCL : 0);
    int file = open(journal->path, flags, 0666);
    if (file < 0) return error_system(err, errno, "cannot write \"%s\"", journal->path);
    bool ok = local_write(file, parts, count, journal->path, err);
    if (close(file) != 0 && ok) ok = error_system(err, errno, "cannot write \"%s\"", journal->path);
    for (size_t i = 0; i < count; i++)
        journal->bytes += parts[i].length;
    journal->block.length = 0;
    return ok;
}

static bool write_block(Journal *journal, Error *err) {
    Bytes records = buffer_bytes(&journal->block);
    BlockHead head = {records.length, hash_bytes(records, 0)};
    return write_parts(journal, (Bytes[]){{(const char *)&head, sizeof head}, records}, 2, err);
}

bool journal_start_with(Journal *journal, const char *other_path, Error *err) {
    return text_read_file(other_path, GIB, &journal->block, err) &&
           write_parts(journal, (Bytes[]){buffer_bytes(&journal->block)}, 1, err);
}

bool journal_append(Journal *journal, const JournalRecord *record, Error *err) {
    Buffer *block = &journal->block;
    Bytes key = record->key, stored = record->stored;
    char *at = buffer_reserve(block, (size_t)3 * VARINT_BYTES_MAX + key.length + stored.length);
    at = varint_put(varint_put(varint_put(at, record->table), key.length), stored.length);
    at = mempcpy(mempcpy(at, key.data, key.length), stored.data, stored.length);
    block->length = (size_t)(at - block->data);
    return block->length < BLOCK_BYTES || write_block(journal, err);
}

bool journal_flush(Journal *journal, Error *err) {
    bool ok = journal->block.length == 0 || write_block(journal, err);
    buffer_deinit(&journal->block);
    return ok;
}

static bool damaged(const char *path, Error *err) {
    return error_set(err, ERR_INPUT, "\"%s\" is damaged", path);
}

// The block is padded, so a varint at its end can be read before it is checked.
static bool visit_block(Bytes block, const char *path, JournalVisitor visit, void *context,
                        Error *err) {
    JournalRecord records[JOURNAL_VISIT_RECORDS_MAX];
    size_t count = 0;
    for (const char *at = block.data, *end = at + block.length; at < end;) {
        uint64_t table = varint_take(&at), key_length = varint_take(&at), length = varint_take(&at);
        if (at > end || key_length > (size_t)(end - at) || length > (size_t)(end - at) - key_length)
            return damaged(path, err);
        records[count++] =
            (JournalRecord){(uint32_t)table, {at, key_length}, {at + key_length, length}};
        at += key_length + length;
        if (count < COUNT_OF(records) && at < end) continue;
        if (!visit(context, records, count, err)) return false;
        count = 0;
    }
    return true;
}

static bool read_block(FILE *file, uint64_t *bytes_left, Buffer *block) {
    BlockHead head;
    if (*bytes_left < sizeof head || fread(&head, sizeof head, 1, file) != 1 ||
        head.length > *bytes_left - sizeof head)
        return false;
    *bytes_left -= sizeof head + head.length;
    block->length = 0;
    block->length = fread(buffer_reserve(block, head.length), 1, head.length, file);
    return block->length == head.length && hash_bytes(buffer_bytes(block), 0) == head.hash;
}

bool journal_read(const char *path, uint64_t bytes, Budget *budget, JournalVisitor visit,
                  void *context, Error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file) return error_system(err, errno, "cannot read \"%s\"", path);
    Buffer block = {.budget = budget};
    bool ok = true;
    while (ok && bytes > 0) {
        if (read_block(file, &bytes, &block))
            ok = visit_block(buffer_bytes(&block), path, visit, context, err);
        else
            ok = ferror(file) ? error_system(err, errno, "cannot read \"%s\"", path)
                              : damaged(path, err);
    }
    if (ok && fgetc(file) != EOF) ok = damaged(path, err);
    fclose(file);
    buffer_deinit(&block);
    return ok;
}

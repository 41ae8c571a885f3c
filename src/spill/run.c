#include "spill/run.h"

bool run_writer_flush(RunWriter *writer, Error *err) {
    if (writer->block.length == 0) return true;
    SpillBlock block;
    if (!stop_check(writer->store->stop, err) ||
        !spill_write(writer->store->file, buffer_bytes(&writer->block), &block, err))
        return false;
    LIST_PUSH(&writer->run->blocks, block);
    writer->run->largest_block_bytes = MAX(writer->run->largest_block_bytes, block.bytes);
    writer->block.length = 0;
    return true;
}

bool run_writer_add(RunWriter *writer, const char *record, Error *err) {
    size_t bytes = record_bytes(&writer->store->format, record);
    if (writer->block.length + bytes > writer->store->block_bytes && !run_writer_flush(writer, err))
        return false;
    buffer_append(&writer->block, record, bytes);
    return true;
}

typedef struct Cursor {
    uint64_t word;      // The start of the record's key.
    const char *record; // NULL at the end of the run.
    const char *end;
    char *block;
    const Run *run;
    size_t next_block;
} Cursor;

// A tournament: each inner node has the loser of its match, so a new record plays once on each
// level. The cursors are the leaves, from `count` on, and node 0 has the winner.
struct Merge {
    const RunStore *store;
    Arena arena;
    Cursor *cursors;
    const Cursor **nodes;
    size_t count;
};

static bool read_block(const RunStore *store, Cursor *cursor, Error *err) {
    cursor->record = NULL;
    cursor->word = UINT64_MAX;
    const Run *run = cursor->run;
    size_t number = cursor->next_block++;
    Bytes records = number == run->blocks.count ? run->rest : (Bytes){0};
    if (number < run->blocks.count) {
        SpillBlock block = run->blocks.items[number];
        if (!stop_check(store->stop, err) || !spill_read(store->file, block, cursor->block, err))
            return false;
        spill_discard(store->file, block);
        records = (Bytes){cursor->block, block.bytes};
    }
    if (records.length == 0) return true;
    cursor->record = records.data;
    cursor->end = records.data + records.length;
    cursor->word = record_word(cursor->record, 0);
    return true;
}

static inline bool comes_before(const Cursor *a, const Cursor *b) {
    if (a->word != b->word) return a->word < b->word;
    if (!a->record || !b->record) return a->record != NULL;
    int order = bytes_compare(record_key(a->record), record_key(b->record));
    return order ? order < 0 : a < b;
}

static const Cursor *play_all(Merge *merge, size_t node) {
    if (node >= merge->count) return &merge->cursors[node - merge->count];
    const Cursor *a = play_all(merge, 2 * node), *b = play_all(merge, 2 * node + 1);
    bool a_wins = comes_before(a, b);
    merge->nodes[node] = a_wins ? b : a;
    return a_wins ? a : b;
}

Merge *merge_create(const RunStore *store, const Run *runs, size_t count, Error *err) {
    Merge *merge = NEW(Merge);
    *merge = (Merge){store, {store->budget}, .count = count};
    merge->cursors = ARENA_ARRAY(&merge->arena, Cursor, count);
    merge->nodes = ARENA_ARRAY(&merge->arena, const Cursor *, count);
    for (size_t i = 0; i < count; i++) {
        Cursor *cursor = &merge->cursors[i];
        cursor->run = &runs[i];
        cursor->block = arena_allocate(&merge->arena, runs[i].largest_block_bytes);
        if (read_block(store, cursor, err)) continue;
        merge_destroy(merge);
        return NULL;
    }
    merge->nodes[0] = play_all(merge, 1);
    return merge;
}

void merge_destroy(Merge *merge) {
    if (!merge) return;
    arena_deinit(&merge->arena);
    free(merge);
}

const char *merge_first(const Merge *merge) {
    return merge->nodes[0]->record;
}

bool merge_advance(Merge *merge, Error *err) {
    size_t number = (size_t)(merge->nodes[0] - merge->cursors);
    Cursor *cursor = &merge->cursors[number];
    cursor->record += record_bytes(&merge->store->format, cursor->record);
    bool ok = true;
    if (cursor->record < cursor->end) {
        cursor->word = record_word(cursor->record, 0);
    } else {
        ok = read_block(merge->store, cursor, err);
    }

    const Cursor *winner = cursor;
    for (size_t node = (merge->count + number) / 2; node > 0; node /= 2) {
        const Cursor *other = merge->nodes[node];
        bool other_wins = comes_before(other, winner);
        merge->nodes[node] = other_wins ? winner : other;
        winner = other_wins ? other : winner;
    }
    merge->nodes[0] = winner;
    return ok;
}

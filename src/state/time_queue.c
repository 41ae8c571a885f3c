// The queue is a list of sorted runs, which are merged as items are taken out. Items that come
// nearly in order extend a few runs. Others start new ones, and small runs are merged, so that no
// turn has to rewrite more than a few MiB.
//
// Its table holds, under the empty key, a Run for each, oldest first. Of two items of one time, the
// earlier is never in a newer run. A page's key is its run's id and its number, both with the
// highest byte first. An item there is how much later it is than the one before it in the run and
// its length, as varints, and then its bytes.
#include "state/time_queue.h"

#include "state/varint.h"

#include <endian.h>

enum {
    EXTENDED_RUNS = 8, // The newest so many may take more items.
    MERGED_RUNS_MIN = 8,
    PAGE_KEY_BYTES = 12,
};
#define PAGE_BYTES (4 * KIB)
#define MERGE_BYTES_MAX (2 * MIB)
#define POP_BYTES MIB
#define POP_PAGES_MAX 1024

typedef struct Run {
    uint64_t id;
    int64_t first_us, last_us;
    uint64_t bytes; // Still in its pages, at two or more for each item.
    uint32_t first_page, last_page;
    uint64_t offset; // In the first page, of the length of the first item.
} Run;

struct TimeQueue {
    StateTable *table;
    Arena scratch; // For the length of a call.
    int64_t first_us;
};

// The list as a call works on it, in its entry.
typedef struct Runs {
    StateEntry *entry;
    Run *items;
    size_t count;
} Runs;

static Runs load_runs(const TimeQueue *queue) {
    StateEntry *entry;
    state_table_load(queue->table, &(Bytes){"", 0}, 1, &entry);
    return (Runs){entry, (Run *)entry->value, entry->length / sizeof(Run)};
}

static void resize_runs(const TimeQueue *queue, Runs *runs, size_t count) {
    runs->items = (Run *)state_entry_change(queue->table, runs->entry, count * sizeof(Run));
    runs->count = count;
}

static void note_first(TimeQueue *queue, const Runs *runs) {
    queue->first_us = INT64_MAX;
    for (size_t i = 0; i < runs->count; i++)
        queue->first_us = MIN(queue->first_us, runs->items[i].first_us);
}

TimeQueue *time_queue_open(StateTable *table, Budget *budget) {
    TimeQueue *queue = NEW(TimeQueue);
    *queue = (TimeQueue){table, {budget}};
    Runs runs = load_runs(queue);
    note_first(queue, &runs);
    return queue;
}

void time_queue_close(TimeQueue *queue) {
    if (!queue) return;
    arena_deinit(&queue->scratch);
    free(queue);
}

int64_t time_queue_first(const TimeQueue *queue) {
    return queue->first_us;
}

static StateEntry *take_page(const TimeQueue *queue, const Run *run, uint32_t number, bool is_new) {
    char bytes[PAGE_KEY_BYTES];
    memcpy(bytes, &(uint64_t){htobe64(run->id)}, sizeof run->id);
    memcpy(bytes + sizeof run->id, &(uint32_t){htobe32(number)}, sizeof number);
    Bytes key = {bytes, sizeof bytes};
    if (is_new) return state_table_add(queue->table, key);
    StateEntry *page;
    state_table_load(queue->table, &key, 1, &page);
    return page;
}

// The items are sorted, and none is before the run's last.
static void append_items(TimeQueue *queue, Run *run, const TimedItem *items, size_t count) {
    StateEntry *page = take_page(queue, run, run->last_page, run->bytes == 0);
    for (size_t start = 0, end = 0; start < count; start = end) {
        if (page->length >= PAGE_BYTES) page = take_page(queue, run, ++run->last_page, true);
        size_t former = page->length, length = former;
        for (int64_t last_us = run->last_us; end < count && length < PAGE_BYTES; end++) {
            length += varint_bytes((uint64_t)items[end].time_us - (uint64_t)last_us) +
                      varint_bytes(items[end].item.length) + items[end].item.length;
            last_us = items[end].time_us;
        }
        char *at = state_entry_change(queue->table, page, length) + former;
        for (const TimedItem *next = items + start; next < items + end; next++) {
            at = varint_put(at, (uint64_t)next->time_us - (uint64_t)run->last_us);
            at = varint_put(at, next->item.length);
            if (next->item.length > 0) at = mempcpy(at, next->item.data, next->item.length);
            run->last_us = next->time_us;
        }
        run->bytes += length - former;
    }
}

// An id is used again only when its pages have all been removed.
static void add_run(TimeQueue *queue, Runs *runs, const TimedItem *items, size_t count) {
    uint64_t id = runs->count > 0 ? runs->items[runs->count - 1].id + 1 : 0;
    resize_runs(queue, runs, runs->count + 1);
    Run *run = &runs->items[runs->count - 1];
    *run = (Run){id, items->time_us, items->time_us, .offset = varint_bytes(0)};
    append_items(queue, run, items, count);
}

typedef struct Cursor {
    int64_t time_us;
    Run *run;
    StateEntry *page; // NULL until it is needed.
} Cursor;

static bool comes_before(const Cursor *a, const Cursor *b) {
    return a->time_us < b->time_us || (a->time_us == b->time_us && a->run < b->run);
}

static void sift_down(Cursor *heap, size_t count, size_t at) {
    Cursor moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &moving)) break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

typedef struct Taking {
    int64_t until_us;
    size_t count, bytes, pages; // What may still be taken.
    Arena *arena;
    TimedItems items;
} Taking;

// A page is empty only after the table has failed. The run then ends.
static bool load_first_page(TimeQueue *queue, Cursor *cursor, Taking *taking) {
    cursor->page = take_page(queue, cursor->run, cursor->run->first_page, false);
    taking->pages -= taking->pages > 0;
    if (cursor->page->length <= cursor->run->offset) cursor->run->bytes = 0;
    return cursor->run->bytes > 0;
}

// Takes a run's first item. Returns whether it has more.
static ALWAYS_INLINE bool take_item(TimeQueue *queue, Cursor *cursor, Taking *taking) {
    Run *run = cursor->run;
    if (!cursor->page && !load_first_page(queue, cursor, taking)) return false;
    const char *at = cursor->page->value + run->offset;
    size_t length = varint_take(&at);
    Bytes item = {arena_copy(taking->arena, at, length), length};
    ARENA_PUSH(taking->arena, &taking->items, (TimedItem){run->first_us, item});
    taking->count--;
    taking->bytes -= MIN(taking->bytes, length + sizeof(TimedItem));

    at += length;
    if (at == cursor->page->value + cursor->page->length) {
        run->bytes = run->first_page++ == run->last_page ? 0 : run->bytes - cursor->page->length;
        run->offset = 0;
        state_entry_remove(queue->table, cursor->page);
        if (run->bytes == 0 || !load_first_page(queue, cursor, taking)) return false;
        at = cursor->page->value;
    }
    cursor->time_us = run->first_us = (int64_t)((uint64_t)run->first_us + varint_take(&at));
    run->offset = (uint64_t)(at - cursor->page->value);
    return true;
}

// Takes from the runs from `first` on, and drops those that it empties.
static void take_items(TimeQueue *queue, Runs *runs, size_t first, Taking *taking) {
    Cursor *heap = arena_allocate(&queue->scratch, (runs->count - first) * sizeof *heap);
    size_t count = 0;
    for (Run *run = runs->items + first; run < runs->items + runs->count; run++)
        if (run->first_us <= taking->until_us) heap[count++] = (Cursor){run->first_us, run};
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);

    while (count > 0 && taking->count > 0 && taking->bytes > 0 && taking->pages > 0) {
        if (!take_item(queue, heap, taking) || heap->time_us > taking->until_us)
            *heap = heap[--count];
        if (count > 1) sift_down(heap, count, 0);
    }

    size_t kept = first;
    for (size_t i = first; i < runs->count; i++)
        if (runs->items[i].bytes > 0) runs->items[kept++] = runs->items[i];
    resize_runs(queue, runs, kept);
}

// A run joins a merge only if that at least doubles it, so an item is merged a few times at most.
static void merge_newest(TimeQueue *queue, Runs *runs) {
    size_t first = runs->count - 1;
    uint64_t bytes = runs->items[first].bytes;
    for (size_t at = first, sum = bytes; at-- > 0;) {
        uint64_t more = runs->items[at].bytes;
        if (sum + more > MERGE_BYTES_MAX) break;
        if (more <= sum) first = at;
        sum += more;
    }
    if (runs->count - first < MERGED_RUNS_MIN) return;
    Taking all = {INT64_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, &queue->scratch};
    take_items(queue, runs, first, &all);
    if (all.items.count > 0) add_run(queue, runs, all.items.items, all.items.count);
}

static const TimedItem *sort_items(const TimedItem *items, size_t count, Arena *arena) {
    int64_t least_us = items->time_us, most_us = least_us;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        is_sorted &= items[i].time_us >= most_us;
        least_us = MIN(least_us, items[i].time_us);
        most_us = MAX(most_us, items[i].time_us);
    }
    if (is_sorted) return items;

    // A radix sort from the least significant end, which is stable, on the bits that differ.
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= (uint64_t)items[i].time_us - (uint64_t)least_us;
    TimedItem *rooms = arena_allocate(arena, 2 * count * sizeof *rooms);
    for (TimedItem *to = rooms; differing; to = to == rooms ? rooms + count : rooms) {
        int shift = __builtin_ctzll(differing);
        differing &= ~(UINT64_C(0xff) << shift);
        size_t starts[256] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(((uint64_t)items[i].time_us - (uint64_t)least_us) >> shift)]++;
        for (size_t digit = 0, start = 0; digit < COUNT_OF(starts); digit++) {
            start += starts[digit];
            starts[digit] = start;
        }
        for (size_t i = count; i-- > 0;)
            to[--starts[(uint8_t)(((uint64_t)items[i].time_us - (uint64_t)least_us) >> shift)]] =
                items[i];
        items = to;
    }
    return items;
}

// Older runs take the latest items, and newer ones those that lag. Returns how many are left.
static size_t extend_runs(TimeQueue *queue, Runs *runs, const TimedItem *items, size_t count) {
    for (size_t at = runs->count - MIN(runs->count, EXTENDED_RUNS); at < runs->count; at++) {
        Run *run = &runs->items[at];
        int64_t least_us = run->last_us;
        bool is_open = true;
        for (const Run *newer = run + 1; newer < runs->items + runs->count; newer++)
            if (newer->last_us >= least_us)
                is_open &= !__builtin_add_overflow(newer->last_us, 1, &least_us);
        size_t start = count;
        while (is_open && start > 0 && items[start - 1].time_us >= least_us)
            start--;
        if (start < count) append_items(queue, run, items + start, count - start);
        count = start;
    }
    return count;
}

static void end_call(TimeQueue *queue) {
    if (queue->scratch.used_bytes > 64 * KIB)
        arena_deinit(&queue->scratch);
    else
        arena_reset(&queue->scratch);
}

void time_queue_push(TimeQueue *queue, const TimedItem *items, size_t count) {
    if (count == 0) return;
    items = sort_items(items, count, &queue->scratch);
    queue->first_us = MIN(queue->first_us, items->time_us);
    Runs runs = load_runs(queue);
    resize_runs(queue, &runs, runs.count);
    count = extend_runs(queue, &runs, items, count);
    if (count > 0) {
        add_run(queue, &runs, items, count);
        merge_newest(queue, &runs);
    }
    end_call(queue);
}

TimedItems time_queue_pop(TimeQueue *queue, int64_t until_us, size_t count_max, Arena *arena) {
    Taking taking = {until_us, count_max, POP_BYTES, POP_PAGES_MAX, arena};
    if (queue->first_us > until_us) return taking.items;
    Runs runs = load_runs(queue);
    take_items(queue, &runs, 0, &taking);
    note_first(queue, &runs);
    end_call(queue);
    return taking.items;
}

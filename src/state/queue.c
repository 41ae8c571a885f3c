// A page is items end to end, each after its length in 4 bytes.
#include "state/queue.h"

enum { PAGE_BYTES = 4 << 10 };

StateQueue state_queue_of(StateTable *table, Bytes key, uint16_t number, QueueEnds *ends,
                          Arena *arena) {
    size_t bytes = key.length + sizeof number + sizeof ends->first_page;
    char *page_key = arena_allocate(arena, bytes);
    memcpy(mempcpy(page_key, key.data, key.length), &number, sizeof number);
    return (StateQueue){table, ends, page_key, bytes};
}

// Of the page that many after the first. Lasts until the next call.
static Bytes page_key(StateQueue *queue, uint32_t page) {
    uint64_t number = __builtin_bswap64(queue->ends->first_page + page);
    memcpy(queue->page_key + queue->key_bytes - sizeof number, &number, sizeof number);
    return (Bytes){queue->page_key, queue->key_bytes};
}

static StateEntry *load_page(StateQueue *queue, uint32_t page) {
    StateEntry *entry = queue->front ? queue->front : queue->back;
    if (entry && queue->ends->page_count == 1) return entry;
    Bytes key = page_key(queue, page);
    state_table_load(queue->table, &key, 1, &entry);
    return entry;
}

char *state_queue_push(StateQueue *queue, size_t bytes) {
    QueueEnds *ends = queue->ends;
    if (!queue->back && ends->page_count > 0) queue->back = load_page(queue, ends->page_count - 1);
    if (!queue->back || queue->back->length == 0 || queue->back->length >= PAGE_BYTES)
        queue->back = state_table_replace(queue->table, page_key(queue, ends->page_count++));

    size_t start = queue->back->length;
    char *page = state_entry_change(queue->table, queue->back, start + sizeof(uint32_t) + bytes);
    return mempcpy(page + start, &(uint32_t){(uint32_t)bytes}, sizeof(uint32_t));
}

static void drop_front(StateQueue *queue) {
    state_entry_remove(queue->table, queue->front);
    *queue->ends = (QueueEnds){queue->ends->first_page + 1, queue->ends->page_count - 1};
    queue->front = NULL;
    if (queue->ends->page_count == 0) queue->back = NULL;
}

Bytes state_queue_first(StateQueue *queue) {
    for (; queue->ends->page_count > 0; drop_front(queue)) {
        if (!queue->front) queue->front = load_page(queue, 0);
        if (queue->front->length == 0) continue;
        const char *item = queue->front->value + queue->ends->offset;
        uint32_t length;
        memcpy(&length, item, sizeof length);
        return (Bytes){item + sizeof length, length};
    }
    return (Bytes){0};
}

void state_queue_pop(StateQueue *queue) {
    QueueEnds *ends = queue->ends;
    ends->offset += (uint32_t)(sizeof(uint32_t) + state_queue_first(queue).length);
    StateEntry *front = queue->front;
    uint32_t rest = front->length - ends->offset;
    if (rest == 0) {
        drop_front(queue);
    } else if (ends->page_count == 1 && rest <= ends->offset) {
        // So a short queue stays one small entry.
        memcpy(front->value, front->value + ends->offset, rest);
        state_entry_change(queue->table, front, rest);
        ends->offset = 0;
    }
}

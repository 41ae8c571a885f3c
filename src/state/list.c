// A head is a PageRange and then items. A page is items, under the list's key and then its number
// in four bytes, the highest first.
#include "state/list.h"

typedef struct PageRange {
    uint32_t first, end; // Pages outside are gone, and so may be some inside.
} PageRange;

static PageRange range_of(const StateList *list) {
    return list->head->length ? *(const PageRange *)list->head->value : (PageRange){0};
}

static Bytes head_items(const StateList *list) {
    if (list->head->length == 0) return (Bytes){"", 0};
    return (Bytes){list->head->value + sizeof(PageRange), list->head->length - sizeof(PageRange)};
}

// Keeps as many of the head's items as fit in `item_bytes`, and returns their place.
static char *change_head(const StateList *list, PageRange range, size_t item_bytes) {
    if (range.first == range.end && item_bytes == 0) {
        state_entry_remove(list->heads, list->head);
        return NULL;
    }
    char *value = state_entry_change(list->heads, list->head, sizeof range + item_bytes);
    *(PageRange *)value = range;
    return value + sizeof range;
}

static Bytes page_key(const StateList *list, uint32_t number, Buffer *room) {
    uint32_t suffix = __builtin_bswap32(number);
    room->length = 0;
    buffer_append(room, list->key.data, list->key.length);
    buffer_append(room, &suffix, sizeof suffix);
    return buffer_bytes(room);
}

static void write_page(const StateList *list, uint32_t number, Bytes items) {
    Buffer room = {0};
    state_table_write(list->pages, page_key(list, number, &room), items);
    buffer_deinit(&room);
}

char *state_list_append(const StateList *list, size_t bytes) {
    PageRange range = range_of(list);
    Bytes items = head_items(list);
    if (items.length > 0 && items.length + bytes > LIST_PAGE_BYTES) {
        write_page(list, range.end++, items);
        items.length = 0;
    }
    return change_head(list, range, items.length + bytes) + items.length;
}

void state_list_clear(const StateList *list) {
    if (list->head->length == 0) return;
    PageRange range = range_of(list);
    for (uint32_t number = range.first; number < range.end; number++)
        write_page(list, number, (Bytes){0});
    state_entry_remove(list->heads, list->head);
}

// So that pages that have expired are looked for only once.
static void forget_pages_before(const StateList *list, uint32_t number) {
    change_head(list, (PageRange){number, range_of(list).end}, head_items(list).length);
}

Bytes state_list_next(ListReader *reader) {
    const StateList *list = reader->list;
    if (reader->is_at_head) return (Bytes){0};
    PageRange range = range_of(list);
    reader->next_page = MAX(reader->next_page, range.first);
    if (reader->next_page < range.end) {
        Buffer room = {0}, *page = reader->page;
        bool is_first = reader->next_page == range.first;
        page->length = 0;
        while (page->length == 0 && reader->next_page < range.end)
            state_table_read(list->pages, page_key(list, reader->next_page++, &room), page);
        buffer_deinit(&room);

        uint32_t found = reader->next_page - (page->length > 0);
        if (is_first && found > range.first) forget_pages_before(list, found);
        if (page->length > 0) return buffer_bytes(page);
    }
    reader->is_at_head = true;
    return head_items(list);
}

void state_list_rewrite(ListReader *reader, Bytes items) {
    const StateList *list = reader->list;
    PageRange range = range_of(list);
    if (reader->is_at_head) {
        char *place = change_head(list, range, items.length);
        if (items.length > 0) memcpy(place, items.data, items.length);
        return;
    }
    write_page(list, reader->next_page - 1, items);
    if (items.length == 0 && range.first == reader->next_page - 1)
        forget_pages_before(list, reader->next_page);
}

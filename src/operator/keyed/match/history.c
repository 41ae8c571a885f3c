// A page's key is the partition's and then the page's number in 8 bytes. Its value is packed rows.
#include "operator/keyed/match/history.h"

enum { PAGE_ROWS = 32 };

static Bytes page_key(History *history, uint64_t page) {
    size_t length = history->key.length + sizeof page;
    if (!history->page_key) {
        history->page_key = arena_allocate(history->keyed->arena, length);
        memcpy(history->page_key, history->key.data, history->key.length);
    }
    memcpy(history->page_key + history->key.length, &page, sizeof page);
    return (Bytes){history->page_key, length};
}

static StateEntry *load_page(History *history, uint64_t page) {
    Bytes key = page_key(history, page);
    StateEntry *entry;
    state_table_load(history->pages, &key, 1, &entry);
    return entry;
}

static Bytes copy_page(History *history, uint64_t page, Arena *arena) {
    Buffer copy = {.budget = history->keyed->budget};
    state_table_read(history->pages, page_key(history, page), &copy);
    Bytes rows = {arena_text(arena, buffer_bytes(&copy)), copy.length};
    buffer_deinit(&copy);
    return rows;
}

const char *history_row_in(History *history, uint64_t number, Arena *arena) {
    const RowFormat *format = history->keyed->formats;
    if (number >= history->stored_end) return history->new_rows[number - history->stored_end];

    uint64_t page = number / PAGE_ROWS;
    if (!history->cursor || history->cursor_number / PAGE_ROWS != page ||
        history->cursor_number > number) {
        Bytes rows =
            arena ? copy_page(history, page, arena) : state_entry_bytes(load_page(history, page));
        if (rows.length == 0) return format->null_row; // The read failed, and the turn will say so.
        history->cursor = rows.data;
        history->cursor_number = page * PAGE_ROWS;
    }
    for (; history->cursor_number < number; history->cursor_number++)
        history->cursor += row_bytes(format, history->cursor);
    return history->cursor;
}

const char *history_row(History *history, uint64_t number) {
    return history_row_in(history, number, NULL);
}

static void remove_pages(History *history, uint64_t end_page) {
    for (uint64_t page = history->first / PAGE_ROWS; page < end_page; page++)
        state_entry_remove(history->pages,
                           state_table_replace(history->pages, page_key(history, page)));
}

static void append_rows(History *history, const char *const *rows) {
    StateEntry *page = NULL;
    for (uint64_t number = history->stored_end; number < history->end; number++, rows++) {
        if (number % PAGE_ROWS == 0) {
            page = state_table_replace(history->pages, page_key(history, number / PAGE_ROWS));
        } else if (!page) {
            page = load_page(history, number / PAGE_ROWS);
        }
        size_t at = page->length, bytes = row_bytes(history->keyed->formats, *rows);
        memcpy(state_entry_change(history->pages, page, at + bytes) + at, *rows, bytes);
    }
    history->stored_end = history->end;
}

uint64_t history_keep(History *history, uint64_t first) {
    if (first < history->stored_end) {
        remove_pages(history, first / PAGE_ROWS);
        history->first = first;
        append_rows(history, history->new_rows);
        return 0;
    }
    // A page has no gaps, so the numbers start again.
    remove_pages(history, (history->stored_end + PAGE_ROWS - 1) / PAGE_ROWS);
    const char *const *rows = history->new_rows + (first - history->stored_end);
    history->first = history->stored_end = 0;
    history->end -= first;
    append_rows(history, rows);
    return first;
}

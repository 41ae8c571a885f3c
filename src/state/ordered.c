// A page is a Page, with the end of each cell, and then the cells in order. A cell is an item and a
// 64-bit number: in a leaf its copies; in any other page the child that holds the items from this
// one on. The first child also holds all that is less.
//
// A change stamps every page from the root down, so none expires before its children. A child that
// has expired is unlinked by whoever finds it gone. Pages are dropped when they are empty, and are
// never merged.
#include "state/ordered.h"

enum { PAGE_BYTES = 2 << 10, LEVEL_BITS = 6, INNER_CELLS_MIN = 4 };

typedef struct Page {
    uint64_t count : 12;
    uint64_t level : LEVEL_BITS; // 0 for a leaf.
    uint64_t last_number : 46;   // In the root: the highest that a page has been given.
    uint32_t ends[];
} Page;

typedef struct Step {
    StateEntry *entry;
    uint32_t cell;
} Step;

// From the root, at 0, to a leaf, at `depth`.
typedef struct Path {
    Step steps[1 << LEVEL_BITS];
    int depth;
} Path;

static Page *page_of(const StateEntry *entry) {
    return (Page *)entry->value;
}

static char *cells_of(const Page *page) {
    return (char *)(page->ends + page->count);
}

static uint32_t cell_start(const Page *page, uint32_t cell) {
    return cell > 0 ? page->ends[cell - 1] : 0;
}

static Bytes item_at(const Page *page, uint32_t cell) {
    uint32_t start = cell_start(page, cell);
    return (Bytes){cells_of(page) + start, page->ends[cell] - start - sizeof(uint64_t)};
}

static uint64_t number_at(const Page *page, uint32_t cell) {
    uint64_t number;
    memcpy(&number, cells_of(page) + page->ends[cell] - sizeof number, sizeof number);
    return number;
}

static void set_number(Page *page, uint32_t cell, uint64_t number) {
    memcpy(cells_of(page) + page->ends[cell] - sizeof number, &number, sizeof number);
}

// The first cell from `low` on whose item is greater than `item`.
static uint32_t find_above(const Page *page, uint32_t low, Bytes item) {
    for (uint32_t high = page->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (bytes_compare(item_at(page, middle), item) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

// The cell of a leaf that has `item`, or before which it belongs. Returns its copies.
static uint64_t find_in_leaf(const Page *leaf, Bytes item, uint32_t *cell) {
    *cell = item.length > 0 ? find_above(leaf, 0, item) : item_at(leaf, 0).length == 0;
    return *cell > 0 && bytes_equal(item_at(leaf, *cell - 1), item) ? number_at(leaf, --*cell) : 0;
}

static Page *resize(Ordered *set, StateEntry *entry, size_t length) {
    if (entry != &set->copy) return (Page *)state_entry_change(set->table, entry, length);
    if (length > entry->length) buffer_reserve(set->room, length - entry->length);
    set->room->length = length;
    *entry = (StateEntry){set->room->data, (uint32_t)length};
    return page_of(entry);
}

static void insert_cell(Ordered *set, StateEntry *entry, uint32_t cell, Bytes item,
                        uint64_t number) {
    uint32_t bytes = (uint32_t)(item.length + sizeof number);
    Page *page = resize(set, entry, (size_t)entry->length + sizeof(uint32_t) + bytes);
    uint32_t start = cell_start(page, cell), end = cell_start(page, page->count);
    char *from = cells_of(page), *to = from + sizeof(uint32_t);
    memmove(to + start + bytes, from + start, end - start);
    memmove(to, from, start);
    if (item.length > 0) memcpy(to + start, item.data, item.length);
    for (uint32_t i = page->count++; i > cell; i--)
        page->ends[i] = page->ends[i - 1] + bytes;
    page->ends[cell] = start + bytes;
    set_number(page, cell, number);
}

static void remove_cell(Ordered *set, StateEntry *entry, uint32_t cell) {
    Page *page = page_of(entry);
    uint32_t start = cell_start(page, cell), bytes = page->ends[cell] - start;
    uint32_t count = page->count - 1, end = page->ends[count];
    const char *from = cells_of(page);
    for (uint32_t i = cell; i < count; i++)
        page->ends[i] = page->ends[i + 1] - bytes;
    page->count--;
    memmove(cells_of(page), from, start);
    memmove(cells_of(page) + start, from + start + bytes, end - start - bytes);
    resize(set, entry, count > 0 ? entry->length - sizeof(uint32_t) - bytes : 0);
}

static void start_root(Ordered *set, uint64_t level, uint64_t last_number) {
    *(Page *)state_entry_change(set->table, set->root, sizeof(Page)) =
        (Page){0, level, last_number};
}

// Lasts until the next call.
static Bytes page_key(Ordered *set, uint64_t number) {
    if (!set->page_key) {
        set->page_key = arena_allocate(set->arena, set->key.length + sizeof number);
        if (set->key.length > 0) memcpy(set->page_key, set->key.data, set->key.length);
    }
    memcpy(set->page_key + set->key.length, &(uint64_t){__builtin_bswap64(number)}, sizeof number);
    return (Bytes){set->page_key, set->key.length + sizeof number};
}

static StateEntry *load_page(Ordered *set, uint64_t number) {
    Bytes key = page_key(set, number);
    StateEntry *entry;
    state_table_load(set->table, &key, 1, &entry);
    return entry;
}

static void stamp(Ordered *set, const Path *path) {
    for (const Step *step = path->steps; step <= path->steps + path->depth; step++)
        resize(set, step->entry, step->entry->length);
}

static void store_leaf(Ordered *set, const Path *path) {
    if (path->steps[path->depth].entry != &set->copy) return;
    state_table_write(set->table, page_key(set, set->copy_number), state_entry_bytes(&set->copy));
}

// Removes the last cell of the path, and each page that this empties.
static void unlink_cell(Ordered *set, const Path *path) {
    stamp(set, path);
    for (int depth = path->depth; depth >= 0; depth--) {
        remove_cell(set, path->steps[depth].entry, path->steps[depth].cell);
        if (path->steps[depth].entry->length > 0) break;
    }
    store_leaf(set, path);
    while (set->root->length > 0 && page_of(set->root)->level > 0 &&
           page_of(set->root)->count == 1) {
        uint64_t last_number = page_of(set->root)->last_number;
        StateEntry *child = load_page(set, number_at(page_of(set->root), 0));
        state_entry_set(set->table, set->root, state_entry_bytes(child));
        state_entry_remove(set->table, child);
        if (set->root->length > 0) page_of(set->root)->last_number = last_number;
    }
}

// Gives the leaf in which `item` belongs, or NULL if the set is empty. With `copy`, a leaf other
// than the root is read into that, and the path ends above it.
static const Page *descend(Ordered *set, Bytes item, Path *path, Buffer *copy) {
    path->depth = 0;
    for (StateEntry *entry = set->root; entry->length > 0;) {
        const Page *page = page_of(entry);
        Step *step = &path->steps[path->depth];
        step->entry = entry;
        if (page->level == 0) return page;

        step->cell = item.length > 0 ? find_above(page, 1, item) - 1 : 0;
        if (page->level == 1 && copy) {
            copy->length = 0;
            state_table_read(set->table, page_key(set, number_at(page, step->cell)), copy);
            if (copy->length > 0) return (const Page *)copy->data;
        } else if ((entry = load_page(set, number_at(page, step->cell)))->length > 0) {
            path->depth++;
            continue;
        }
        unlink_cell(set, path);
        path->depth = 0;
        entry = set->root;
    }
    return NULL;
}

// The path always ends at the leaf. A change to that is followed by store_leaf().
static const Page *descend_to_change(Ordered *set, Bytes item, Path *path) {
    const Page *leaf = descend(set, item, path, set->room);
    if (!leaf || leaf == page_of(path->steps[path->depth].entry)) return leaf;
    const Step *parent = &path->steps[path->depth++];
    set->copy = (StateEntry){set->room->data, (uint32_t)set->room->length};
    set->copy_number = number_at(page_of(parent->entry), parent->cell);
    path->steps[path->depth].entry = &set->copy;
    return leaf;
}

// Makes a page of some cells of another, and returns its number. It is loaded if that one is.
static uint64_t copy_cells(Ordered *set, const StateEntry *from, uint32_t first, uint32_t end) {
    uint64_t number = ++page_of(set->root)->last_number;
    const Page *source = page_of(from);
    uint32_t start = cell_start(source, first), bytes = source->ends[end - 1] - start;
    size_t length = sizeof(Page) + (end - first) * sizeof(uint32_t) + bytes;
    Bytes key = page_key(set, number);
    Buffer leaf = {0};
    StateEntry *entry = from == &set->copy ? NULL : state_table_replace(set->table, key);
    Page *page = (Page *)(entry ? state_entry_change(set->table, entry, length)
                                : buffer_reserve(&leaf, length));
    *page = (Page){end - first, source->level};
    for (uint32_t i = first; i < end; i++)
        page->ends[i - first] = source->ends[i] - start;
    memcpy(cells_of(page), cells_of(source) + start, bytes);
    if (!entry) state_table_write(set->table, key, (Bytes){leaf.data, length});
    buffer_deinit(&leaf);
    return number;
}

// The shortest item that is above all before `cell`, and no greater than that one's.
static Bytes separator_at(Ordered *set, const Page *page, uint32_t cell) {
    Bytes left = item_at(page, cell - 1), right = item_at(page, cell);
    size_t shared = 0;
    while (shared < MIN(left.length, right.length) && left.data[shared] == right.data[shared])
        shared++;
    size_t length = page->level == 0 ? shared + 1 : right.length;
    return (Bytes){arena_copy(set->arena, right.data, length), length};
}

// The path's cells are those that were last inserted.
static void split_full_pages(Ordered *set, Path *path) {
    for (Step *step = path->steps + path->depth; step->entry->length > PAGE_BYTES; step--) {
        Page *page = page_of(step->entry);
        uint32_t count = page->count;
        if (count < (page->level > 0 ? INNER_CELLS_MIN : 2)) return;
        // Items that come in order leave full pages behind.
        uint32_t kept = step->cell == count - 1 ? count - 1 : count / 2;
        Bytes separator = separator_at(set, page, kept);
        uint64_t right = copy_cells(set, step->entry, kept, count);
        if (step == path->steps) {
            uint64_t left = copy_cells(set, set->root, 0, kept);
            start_root(set, page->level + 1, page->last_number);
            insert_cell(set, set->root, 0, (Bytes){0}, left);
            insert_cell(set, set->root, 1, separator, right);
            return;
        }
        uint32_t bytes = page->ends[kept - 1];
        memmove(page->ends + kept, cells_of(page), bytes);
        page->count = kept;
        resize(set, step->entry, sizeof(Page) + kept * sizeof(uint32_t) + bytes);
        insert_cell(set, step[-1].entry, ++step[-1].cell, separator, right);
    }
}

uint64_t ordered_add(Ordered *set, Bytes item, uint64_t copies) {
    Path path;
    const Page *leaf = descend_to_change(set, item, &path);
    if (!leaf) {
        start_root(set, 0, 0);
        insert_cell(set, set->root, 0, item, copies);
        return 0;
    }
    Step *step = &path.steps[path.depth];
    uint64_t held = find_in_leaf(leaf, item, &step->cell);
    stamp(set, &path);
    if (held > 0) {
        set_number(page_of(step->entry), step->cell, held + copies);
    } else {
        insert_cell(set, step->entry, step->cell, item, copies);
        split_full_pages(set, &path);
    }
    store_leaf(set, &path);
    return held;
}

uint64_t ordered_remove(Ordered *set, Bytes item) {
    Path path;
    const Page *leaf = descend_to_change(set, item, &path);
    Step *step = &path.steps[path.depth];
    uint64_t held = leaf ? find_in_leaf(leaf, item, &step->cell) : 0;
    if (held == 1) unlink_cell(set, &path);
    if (held > 1) {
        stamp(set, &path);
        set_number(page_of(step->entry), step->cell, held - 1);
        store_leaf(set, &path);
    }
    return held;
}

static void drop_page(Ordered *set, StateEntry *entry) {
    const Page *page = page_of(entry);
    for (uint32_t i = 0; entry->length > 0 && page->level > 0 && i < page->count; i++) {
        uint64_t child = number_at(page, i);
        drop_page(set, page->level > 1 ? load_page(set, child)
                                       : state_table_replace(set->table, page_key(set, child)));
    }
    state_entry_remove(set->table, entry);
}

void ordered_clear(Ordered *set) {
    if (set->root->length > 0) drop_page(set, set->root);
}

static void seek(OrderedCursor *cursor, Bytes from, Buffer *copy) {
    Path path;
    const Page *leaf = descend(cursor->set, from, &path, copy);
    cursor->page = (const char *)leaf;
    cursor->has_more = false;
    if (!leaf) return;
    find_in_leaf(leaf, from, &cursor->next);

    for (int depth = path.depth; depth >= 0 && !cursor->has_more; depth--) {
        const Page *page = page_of(path.steps[depth].entry);
        if (page->level == 0 || path.steps[depth].cell + 1 == page->count) continue;
        Bytes bound = item_at(page, path.steps[depth].cell + 1);
        cursor->bound.length = 0;
        buffer_append(&cursor->bound, bound.data, bound.length);
        cursor->has_more = true;
    }
}

// Unless the set has `room`, the first leaf is loaded and so stays in memory, since a set's first
// items are read again and again.
void ordered_cursor_init(OrderedCursor *cursor, Ordered *set, Bytes from) {
    *cursor = (OrderedCursor){.set = set};
    seek(cursor, from, set->room ? &cursor->copy : NULL);
}

void ordered_cursor_deinit(OrderedCursor *cursor) {
    if (cursor->bound.data) buffer_deinit(&cursor->bound);
    if (cursor->copy.data) buffer_deinit(&cursor->copy);
}

bool ordered_cursor_next(OrderedCursor *cursor) {
    while (!cursor->page || cursor->next == ((const Page *)cursor->page)->count) {
        if (!cursor->has_more) return false;
        seek(cursor, buffer_bytes(&cursor->bound), &cursor->copy);
    }
    cursor->item = item_at((const Page *)cursor->page, cursor->next);
    cursor->copies = number_at((const Page *)cursor->page, cursor->next++);
    return true;
}

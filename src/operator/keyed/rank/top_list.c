// The entry is a Head; the last rank in 8 bytes, if a column gives it; and then for each row in
// order: the length of its order in 4 bytes, the same for its identity if rows have one, those two,
// and the packed row.
#include "operator/keyed/rank/top_list.h"

#include "base/limits.h"

typedef struct Head {
    uint64_t next_turn;
    uint32_t count, has_rest;
} Head;

// The rank of a row that would stand at `index`, after `previous`.
static int64_t rank_after(const PlanRanking *ranking, const Ranked *previous, const Ranked *ranked,
                          size_t index) {
    if (ranking->function == RANK_ROW_NUMBER || !previous) return (int64_t)index + 1;
    if (bytes_equal(ranked_sort_keys(previous), ranked_sort_keys(ranked))) return previous->rank;
    return ranking->function == RANK_DENSE ? previous->rank + 1 : (int64_t)index + 1;
}

static size_t lengths_bytes(const TopList *list) {
    return list->ranking->identity.count > 0 ? 2 * sizeof(uint32_t) : sizeof(uint32_t);
}

static size_t head_bytes(const TopList *list) {
    return sizeof(Head) + (list->ranking->has_bound_column ? sizeof list->last : 0);
}

TopList top_list_read(Keyed *keyed, const StateEntry *entry, Shelf *rest) {
    Head head = entry->length > 0 ? *(const Head *)entry->value : (Head){0};
    TopList list = {keyed, keyed->plan->details, rest, head.next_turn, head.has_rest};
    list.before_count = list.rows.count = head.count;
    list.rows.capacity = head.count + 2;
    list.before = arena_allocate(keyed->arena, head.count * sizeof(Ranked));
    list.rows.items = arena_allocate(keyed->arena, list.rows.capacity * sizeof(Ranked *));

    list.last = list.ranking->has_bound_column ? -1 : list.ranking->last;
    if (list.ranking->has_bound_column && entry->length > 0)
        memcpy(&list.last, entry->value + sizeof head, sizeof list.last);

    size_t at = head_bytes(&list);
    for (size_t i = 0; i < head.count; i++) {
        const char *item = entry->value + at;
        Ranked *ranked = list.rows.items[i] = &list.before[i];
        ranked->order = (Bytes){item + lengths_bytes(&list), load_u32(item)};
        ranked->identity = (Bytes){ranked->order.data + ranked->order.length};
        if (list.ranking->identity.count > 0)
            ranked->identity.length = load_u32(item + sizeof(uint32_t));
        const char *row = ranked->identity.data + ranked->identity.length;
        ranked->row = (Bytes){row, row_bytes(keyed->formats, row)};
        ranked->rank = rank_after(list.ranking, i > 0 ? ranked - 1 : NULL, ranked, i);
        ranked->given_rank = ranked->rank >= list.ranking->first ? ranked->rank : 0;
        at = (size_t)(row - entry->value) + ranked->row.length;
    }
    return list;
}

// The place of the first row whose order is not less.
static size_t place_of(const TopList *list, Bytes order) {
    size_t low = 0, high = list->rows.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (bytes_compare(list->rows.items[middle]->order, order) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void put_behind(TopList *list, Ranked *ranked) {
    ranked->rank = 0;
    if (!list->rest) return;
    shelf_add(list->rest, ranked);
    list->has_rest = list->has_changed = true;
}

void top_list_add(TopList *list, Ranked *ranked) {
    ranked_set_turn(list->keyed, ranked, list->next_turn++);
    size_t count = list->rows.count;
    bool is_full = list->ranking->function == RANK_ROW_NUMBER && (int64_t)count == list->last;
    if ((is_full || list->has_rest) &&
        (count == 0 || bytes_compare(list->rows.items[count - 1]->order, ranked->order) < 0)) {
        put_behind(list, ranked);
        return;
    }
    if (is_full) put_behind(list, list->rows.items[--list->rows.count]);

    size_t place = place_of(list, ranked->order);
    ARENA_PUSH(list->keyed->arena, &list->rows, ranked);
    Ranked **at = list->rows.items + place;
    memmove(at + 1, at, (list->rows.count - 1 - place) * sizeof *at);
    *at = ranked;
    list->has_changed = true;
}

void top_list_remove(TopList *list, const Ranked *like) {
    Bytes sort_keys = ranked_sort_keys(like);
    for (size_t place = place_of(list, sort_keys); place < list->rows.count; place++) {
        Ranked **at = list->rows.items + place;
        if (!bytes_equal(ranked_sort_keys(*at), sort_keys)) return;
        if (!bytes_equal((*at)->identity, like->identity)) continue;
        (*at)->rank = 0;
        memmove(at, at + 1, (--list->rows.count - place) * sizeof *at);
        list->has_changed = true;
        return;
    }
    const Ranked *found = list->has_rest ? shelf_find(list->rest, like) : NULL;
    if (!found) return;
    shelf_remove(list->rest, found);
    list->has_changed = true; // Under a TTL, the entry must outlive the shelf's pages.
}

static int64_t rank_at(const TopList *list, const Ranked *ranked, size_t index) {
    return rank_after(list->ranking, index > 0 ? list->rows.items[index - 1] : NULL, ranked, index);
}

static void refill(TopList *list) {
    const PlanRanking *ranking = list->ranking;
    while (list->has_rest &&
           (ranking->function != RANK_ROW_NUMBER || (int64_t)list->rows.count < list->last)) {
        Ranked *next = shelf_first(list->rest);
        list->has_rest = next != NULL;
        if (!next) return;
        next->rank = rank_at(list, next, list->rows.count);
        if (next->rank > list->last) return;
        shelf_remove(list->rest, next);
        ARENA_PUSH(list->keyed->arena, &list->rows, next);
    }
}

void top_list_settle(TopList *list) {
    size_t kept = 0;
    for (; kept < list->rows.count; kept++) {
        Ranked *ranked = list->rows.items[kept];
        ranked->rank = rank_at(list, ranked, kept);
        if (ranked->rank > list->last) break;
    }
    if (kept == list->rows.count) {
        refill(list);
        return;
    }
    while (list->rows.count > kept)
        put_behind(list, list->rows.items[--list->rows.count]);
}

static bool is_same_at(const TopList *list, size_t place) {
    if (place >= list->before_count || place >= list->rows.count) return false;
    Bytes old = list->before[place].row, new = list->rows.items[place]->row;
    return old.data == new.data || bytes_equal(old, new);
}

static void give_by_place(const TopList *list, RankOutput *output) {
    size_t first = (size_t)list->ranking->first - 1;
    bool retracts = list->keyed->plan->gives == CHANGES_RETRACT;
    for (size_t place = first; place < list->before_count; place++) {
        bool is_replaced = place < list->rows.count;
        if (!is_replaced || (retracts && !is_same_at(list, place)))
            rank_output_add(output, is_replaced ? ROW_UPDATE_BEFORE : ROW_DELETE,
                            list->before[place].row.data, (int64_t)place + 1);
    }
    for (size_t place = first; place < list->rows.count; place++)
        if (!is_same_at(list, place))
            rank_output_add(output, place < list->before_count ? ROW_UPDATE_AFTER : ROW_INSERT,
                            list->rows.items[place]->row.data, (int64_t)place + 1);
}

static bool stays_given(const PlanRanking *ranking, const Ranked *ranked) {
    return ranked->given_rank > 0 && ranked->rank >= ranking->first &&
           (!ranking->shows_rank || ranked->rank == ranked->given_rank);
}

static void give_by_row(const TopList *list, RankOutput *output) {
    for (const Ranked *old = list->before; old < list->before + list->before_count; old++)
        if (old->given_rank > 0 && !stays_given(list->ranking, old))
            rank_output_add(output, ROW_DELETE, old->row.data, old->given_rank);
    for (size_t i = 0; i < list->rows.count; i++) {
        const Ranked *ranked = list->rows.items[i];
        if (ranked->rank >= list->ranking->first && !stays_given(list->ranking, ranked))
            rank_output_add(output, ROW_INSERT, ranked->row.data, ranked->rank);
    }
}

void top_list_give_changes(TopList *list, RankOutput *output) {
    if (ranking_goes_by_place(list->ranking)) {
        give_by_place(list, output);
    } else {
        give_by_row(list, output);
    }
}

void top_list_give_all(const TopList *list, RankOutput *output) {
    for (const Ranked *ranked = list->before; ranked < list->before + list->before_count; ranked++)
        if (ranked->given_rank > 0)
            rank_output_add(output, ROW_INSERT, ranked->row.data, ranked->rank);
}

bool top_list_encode(const TopList *list, Bytes *value, Error *err) {
    *value = (Bytes){0};
    if (list->rows.count == 0 && !list->ranking->has_bound_column) return true;
    size_t length = head_bytes(list);
    for (size_t i = 0; i < list->rows.count; i++) {
        const Ranked *ranked = list->rows.items[i];
        length += lengths_bytes(list) + ranked->order.length + ranked->identity.length +
                  ranked->row.length;
    }
    if (length > TOP_LIST_BYTES_MAX) {
        error_fill(err, ERR_INPUT, "the top rows of one partition take more than %d MiB",
                   TOP_LIST_BYTES_MAX >> 20);
        error_fill_hint(err, "Keep fewer ranks or columns, or use ROW_NUMBER and leave it out of "
                             "the result.");
        return error_at(err, list->keyed->plan->span);
    }

    char *out = arena_allocate(list->keyed->arena, length);
    *value = (Bytes){out, length};
    Head head = {list->next_turn, (uint32_t)list->rows.count, list->has_rest};
    out = mempcpy(out, &head, sizeof head);
    out = mempcpy(out, &list->last, head_bytes(list) - sizeof head);
    for (size_t i = 0; i < list->rows.count; i++) {
        const Ranked *ranked = list->rows.items[i];
        uint32_t lengths[] = {(uint32_t)ranked->order.length, (uint32_t)ranked->identity.length};
        memcpy(out, lengths, sizeof lengths); // Without an identity, the order covers the second.
        out = mempcpy(out + lengths_bytes(list), ranked->order.data, lengths[0]);
        if (lengths[1] > 0) out = mempcpy(out, ranked->identity.data, lengths[1]);
        out = mempcpy(out, ranked->row.data, ranked->row.length);
    }
    return true;
}

// Each key has a list: the end of its next window, and then in rising order a mark for each slice
// in that window. A mark is the group's number and its Standing. All are int64_t.
// A timer is a key, a number and a window's end. One that announces a group has its number, and
// comes just before that window closes. So however far rows run ahead, lists stay short.
//
// Under SLICING_STACKS a window is the first SUFFIX slice, the key's sum of the SUMMED ones, and
// any stragglers. When the first SUMMED slice leaves, the others become SUFFIX. A slice is thus
// merged twice in its life, however many windows it is in.
#include "operator/keyed/window/slices.h"

typedef enum Standing {
    SLICE_ALONE,
    SLICE_SUMMED, // Its rows are in the key's sum too.
    SLICE_SUFFIX, // It also has the rows of all later such slices.
} Standing;

enum {
    STANDING_BITS = 3,
    NUMBER_OF_SUM = 1,
    NUMBER_OF_WINDOW = 2,        // In the timer that closes it.
    TURN_PARTS = 8 * BATCH_ROWS, // A turn loads few more groups than this.
};

typedef struct SliceList {
    int64_t next_end_us;
    int64_t marks[];
} SliceList;

// A key's list, while its next window closes.
typedef struct Closing {
    const Slices *slices;
    Bytes key;
    StateEntry *entry;
    SliceList *list;
    size_t count; // Of marks.
    int64_t end_us;
} Closing;

static int64_t number_of(int64_t mark) {
    return mark & ~(int64_t)STANDING_BITS;
}

static int64_t end_of(int64_t mark) {
    return number_of(mark) & ~(int64_t)SLICE_STRAGGLERS;
}

static Standing standing_of(int64_t mark) {
    return (Standing)(mark & STANDING_BITS);
}

static size_t count_marks(const StateEntry *entry) {
    return entry->length == 0 ? 0 : entry->length / sizeof(int64_t) - 1;
}

static SliceList *resize(const Slices *slices, StateEntry *entry, size_t count) {
    return (SliceList *)state_entry_change(slices->lists, entry, (count + 1) * sizeof(int64_t));
}

static void set_timer(const Slices *slices, Bytes name, int64_t end_us, int64_t early_us) {
    Keyed *keyed = slices->groups->keyed;
    keyed_set_timer(keyed, time_window_closes_at(slices->groups->plan->window, end_us) - early_us,
                    group_name(name, end_us, keyed->arena));
}

void slices_announce(const Slices *slices, Bytes name, int64_t end_us) {
    set_timer(slices, name, end_us, 1);
}

static void set_next_window(const Slices *slices, Bytes key, SliceList *list, int64_t end_us) {
    list->next_end_us = end_us;
    set_timer(slices, group_name(key, NUMBER_OF_WINDOW, slices->groups->keyed->arena), end_us, 0);
}

static void add_slice(const Slices *slices, Bytes key, StateEntry *entry, int64_t number,
                      int64_t end_us) {
    size_t count = count_marks(entry), at = count;
    SliceList *list = resize(slices, entry, count + 1);
    for (; at > 0 && list->marks[at - 1] > number; at--)
        list->marks[at] = list->marks[at - 1];
    list->marks[at] = number;
    if (count == 0 || end_us < list->next_end_us) set_next_window(slices, key, list, end_us);
}

// Closing a window.

static Bytes name_of(const Closing *closing, int64_t number) {
    return group_name(closing->key, number, closing->slices->groups->keyed->arena);
}

static StoredGroup load(const Closing *closing, int64_t number) {
    StoredGroup group = {name_of(closing, number)};
    state_table_load(closing->slices->groups->table, &group.key, 1, &group.entry);
    return group;
}

static size_t count_up_to(const Closing *closing, int64_t end_us) {
    size_t count = 0;
    while (count < closing->count && end_of(closing->list->marks[count]) <= end_us)
        count++;
    return count;
}

static void remove_marks(Closing *closing, size_t first, size_t end) {
    int64_t *marks = closing->list->marks;
    memmove(marks + first, marks + end, (closing->count - end) * sizeof *marks);
    closing->count -= end - first;
}

static void merge_into_first(Closing *closing) {
    const WindowGroups *groups = closing->slices->groups;
    const TimeWindow *window = groups->plan->window;
    int64_t *marks = closing->list->marks;
    int64_t first = time_window_start(window, closing->end_us) + window->step_us;
    size_t count = count_up_to(closing, closing->end_us);
    for (size_t i = marks[0] == first; i < count; i++) {
        StoredGroup slice = load(closing, marks[i]);
        accumulators_merge(groups->accumulators, load(closing, first), slice);
        accumulators_clear(groups->accumulators, slice);
    }
    marks[0] = first;
    remove_marks(closing, 1, count);
}

static void add_part(const Closing *closing, int64_t number, ClosedWindows *closed) {
    ARENA_PUSH(closing->slices->groups->keyed->arena, &closed->parts, name_of(closing, number));
}

static void add_stacks(const Closing *closing, ClosedWindows *closed) {
    bool has_suffix = false, has_sum = false;
    int64_t *end = closing->list->marks + count_up_to(closing, closing->end_us);
    for (int64_t *mark = closing->list->marks; mark < end; mark++) {
        if (standing_of(*mark) == SLICE_SUMMED) {
            has_sum = true;
        } else if (standing_of(*mark) == SLICE_SUFFIX) {
            if (!has_suffix) add_part(closing, number_of(*mark), closed);
            has_suffix = true;
        } else if (*mark & SLICE_STRAGGLERS) {
            add_part(closing, *mark, closed);
        } else {
            accumulators_merge(closing->slices->groups->accumulators, load(closing, NUMBER_OF_SUM),
                               load(closing, *mark));
            *mark |= SLICE_SUMMED;
            has_sum = true;
        }
    }
    if (has_sum) add_part(closing, NUMBER_OF_SUM, closed);
}

static void add_window(Closing *closing, ClosedWindows *closed) {
    const WindowPlan *plan = closing->slices->groups->plan;
    if (plan->slicing == SLICING_PREFIX) merge_into_first(closing);
    if (plan->slicing == SLICING_STACKS) {
        add_stacks(closing, closed);
    } else {
        for (size_t i = 0, count = count_up_to(closing, closing->end_us); i < count; i++)
            add_part(closing, closing->list->marks[i], closed);
    }
    closed->keys[closed->count] = closing->key;
    closed->starts[closed->count] = time_window_start(plan->window, closing->end_us);
    closed->ends[closed->count] = closing->end_us;
    closed->part_ends[closed->count++] = (uint32_t)closed->parts.count;
}

// Moving on to the next window.

static void turn_over(const Closing *closing) {
    Accumulators *accumulators = closing->slices->groups->accumulators;
    accumulators_clear(accumulators, load(closing, NUMBER_OF_SUM));
    StoredGroup later = {0};
    for (size_t i = closing->count; i-- > 0;) {
        int64_t *mark = &closing->list->marks[i];
        if (standing_of(*mark) != SLICE_SUMMED) continue;
        StoredGroup slice = load(closing, number_of(*mark));
        if (later.entry) accumulators_merge(accumulators, slice, later);
        *mark = number_of(*mark) | SLICE_SUFFIX;
        later = slice;
    }
}

// `parts` are those of the window that has closed.
static void move_on(Closing *closing, const StoredGroup *parts) {
    const Slices *slices = closing->slices;
    const WindowPlan *plan = slices->groups->plan;
    int64_t next_us = closing->end_us + plan->window->step_us;
    size_t leaving = count_up_to(closing, time_window_start(plan->window, next_us));
    size_t loaded = plan->slicing == SLICING_STACKS ? 0 : count_up_to(closing, closing->end_us);
    bool spoils_sum = false;
    for (size_t i = 0; i < leaving; i++) {
        int64_t mark = closing->list->marks[i];
        spoils_sum |= standing_of(mark) == SLICE_SUMMED;
        accumulators_clear(slices->groups->accumulators,
                           i < loaded ? parts[i] : load(closing, number_of(mark)));
    }
    remove_marks(closing, 0, leaving);
    if (spoils_sum) turn_over(closing);
    if (closing->count == 0) {
        state_entry_remove(slices->lists, closing->entry);
        return;
    }

    SliceList *list = resize(slices, closing->entry, closing->count);
    int64_t first_us = time_window_first_end(plan->window, end_of(list->marks[0]) - 1);
    set_next_window(slices, closing->key, list, MAX(next_us, first_us));
}

bool slices_fire(const Slices *slices, const TimedItem *timers, size_t count, Error *err) {
    Keyed *keyed = slices->groups->keyed;
    Arena *arena = keyed->arena;
    ClosedWindows closed = closed_windows_create(count, arena);
    closed.part_ends = arena_allocate(arena, count * sizeof(uint32_t));
    Bytes *keys = arena_allocate(arena, count * sizeof *keys);
    int64_t *ends = arena_allocate(arena, count * sizeof *ends);
    int64_t *numbers = arena_allocate(arena, count * sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        keys[i] = timers[i].item;
        ends[i] = group_name_pop(&keys[i]);
        numbers[i] = group_name_pop(&keys[i]);
    }
    StateEntry **entries = arena_allocate(arena, count * sizeof(StateEntry *));
    state_table_load(slices->lists, keys, count, entries);
    for (size_t i = 0; i < count; i++)
        if (numbers[i] != NUMBER_OF_WINDOW)
            add_slice(slices, keys[i], entries[i], numbers[i], ends[i]);

    // A timer is stale if an earlier window has come up since it was set, or if it is a repeat.
    Closing *closings = arena_allocate(arena, count * sizeof *closings);
    for (size_t i = 0; i < count; i++) {
        size_t marks = count_marks(entries[i]);
        if (numbers[i] != NUMBER_OF_WINDOW || marks == 0 ||
            ((const SliceList *)entries[i]->value)->next_end_us != ends[i])
            continue;
        if (closed.parts.count >= TURN_PARTS) {
            keyed_set_timer(keyed, timers[i].time_us, timers[i].item);
            continue;
        }
        Closing *closing = &closings[closed.count];
        *closing = (Closing){slices, keys[i], entries[i], resize(slices, entries[i], marks),
                             marks,  ends[i]};
        closing->list->next_end_us = TIME_NONE;
        add_window(closing, &closed);
    }

    const StoredGroup *parts =
        window_groups_load(slices->groups, closed.parts.items, closed.parts.count);
    if (!window_groups_emit(slices->groups, &closed, parts, err)) return false;
    for (uint32_t i = 0; i < closed.count; i++)
        move_on(&closings[i], parts + (i > 0 ? closed.part_ends[i - 1] : 0));
    return true;
}

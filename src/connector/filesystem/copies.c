#include "connector/filesystem/copies.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "storage/storage.h"

enum {
    // A watched copy that has stood unchanged beside its original this long is meant as input.
    SETTLED_US = 10 * 1000 * 1000,
    GLANCE_BYTES = 1 << 20, // Of a file that may still be growing.
};

#define NO_FILE SIZE_MAX

typedef struct Finder {
    const CopySearch *search;
    bool *passed_over;
    int64_t now_us;
    KeyTable paths;
    KeyTable first_records;
    size_t *originals; // For each of those, the file from which a copy was most likely made.
} Finder;

static LedgerEntry *entry_of(const CopySearch *search, size_t cursor, size_t file) {
    return search->matches[cursor * search->files->count + file];
}

static const LedgerEntry *any_entry_of(const CopySearch *search, size_t file) {
    for (size_t i = 0; i < search->cursor_count; i++)
        if (entry_of(search, i, file)) return entry_of(search, i, file);
    return NULL;
}

static bool is_new(const CopySearch *search, size_t file) {
    return search->files->items[file].size > 0 && !any_entry_of(search, file);
}

static Bytes key_of(const uint64_t *number) {
    return (Bytes){(const char *)number, sizeof *number};
}

static bool is_recent(const Finder *finder, const ListedFile *file) {
    return finder->search->watched && llabs(finder->now_us - file->changed_us) < SETTLED_US;
}

// Of known files, the live log is the one written last. Of new ones, a copy is shorter or later.
static bool is_likelier_original(const CopySearch *search, size_t one, size_t other) {
    const ListedFile *a = &search->files->items[one], *b = &search->files->items[other];
    if (is_new(search, one) != is_new(search, other)) return is_new(search, other);
    if (!is_new(search, one)) return a->modified_us > b->modified_us;
    return a->size != b->size ? a->size > b->size : a->changed_us < b->changed_us;
}

static bool index_files(Finder *finder, Error *err) {
    const CopySearch *search = finder->search;
    files_index_paths(search->files, &finder->paths);
    finder->originals = NEW_ARRAY(size_t, search->files->count);
    if (search->watched && !objects_read_first_records(search->files, search->matches, err))
        return false;
    for (size_t i = 0; search->watched && i < search->files->count; i++) {
        ListedFile *file = &search->files->items[i];
        const LedgerEntry *entry = any_entry_of(search, i);
        if (!entry && !file_read_first_record(file, err)) return false;

        size_t known = finder->first_records.keys.count;
        uint32_t number =
            key_table_add(&finder->first_records,
                          key_of(entry ? &entry->mark.first_record : &file->first_record));
        if (number == known || is_likelier_original(search, i, finder->originals[number]))
            finder->originals[number] = i;
    }
    return true;
}

// "log" for "log.gz", and the other way round.
static size_t find_namesake(const Finder *finder, const char *path) {
    static const char *const suffixes[] = {".gz", ".zst"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *other = text_ends_with(path, suffixes[i])
                          ? memory_printf("%.*s", (int)(strlen(path) - strlen(suffixes[i])), path)
                          : memory_printf("%s%s", path, suffixes[i]);
        uint32_t number = key_table_find(&finder->paths, bytes_of(other));
        free(other);
        if (number != KEY_ABSENT && !finder->passed_over[number]) return number;
    }
    return NO_FILE;
}

// Whether the original starts with all of `file` or, if that is `recent`, with a good part of it.
static bool compare(const CopySearch *search, const ListedFile *file, size_t original, bool recent,
                    bool *is_copy, Error *err) {
    const LedgerEntry *known = any_entry_of(search, original);
    *is_copy =
        known && (known->copy_stamp == file->stamp || (recent && known->copy_inode == file->inode));
    if (*is_copy) return true;

    FileScan scan = {search->stop, recent ? GLANCE_BYTES : UINT64_MAX};
    FileMark mark;
    if (!file_scan(file, &scan, &mark, err)) return false;
    bool whole = mark.bytes < scan.bytes_max;
    if (!file_verify_mark(&search->files->items[original], search->stop, &mark, is_copy, err))
        return false;

    for (size_t i = 0; *is_copy && i < search->cursor_count; i++) {
        LedgerEntry *entry = entry_of(search, i, original);
        if (entry && whole) entry->copy_stamp = file->stamp;
        if (entry && !whole) entry->copy_inode = file->inode;
    }
    return true;
}

// Also true while it is too early to tell.
static bool is_recent_copy(const Finder *finder, size_t index, bool *is_copy, Error *err) {
    const CopySearch *search = finder->search;
    const ListedFile *file = &search->files->items[index];
    size_t original =
        finder->originals[key_table_find(&finder->first_records, key_of(&file->first_record))];
    *is_copy = !file->first_record;
    if (*is_copy || original == index || finder->passed_over[original]) return true;
    if (!compare(search, file, original, true, is_copy, err)) return false;
    if (*is_copy) return true;

    // A local original may have been emptied since it was listed.
    if (storage_is_remote(search->files->items[original].path)) return true;
    ListedFile now = {search->files->items[original].path, .size = file->size,
                      .format = file->format};
    if (!file_read_first_record(&now, err)) return false;
    *is_copy = now.first_record != file->first_record;
    return true;
}

static bool examine(Finder *finder, size_t index, Error *err) {
    const CopySearch *search = finder->search;
    const ListedFile *file = &search->files->items[index];
    bool *is_copy = &finder->passed_over[index];
    bool recent = is_recent(finder, file);

    size_t namesake = find_namesake(finder, file->path);
    if (namesake != NO_FILE && !compare(search, file, namesake, recent, is_copy, err)) return false;
    if (*is_copy && !recent)
        log_note_once("passing over \"%s\", which holds nothing that \"%s\" does not", file->name,
                      search->files->items[namesake].name);
    return *is_copy || !recent || is_recent_copy(finder, index, is_copy, err);
}

bool copies_find(const CopySearch *search, bool *passed_over, Error *err) {
    Finder finder = {search, passed_over, clock_wall_us()};
    bool ok = true;
    // Backwards, so that of a new file and its archive the plain one is read: that one can grow.
    for (size_t i = search->files->count; ok && i-- > 0;) {
        if (!is_new(search, i)) continue;
        ok = (finder.originals || index_files(&finder, err)) && examine(&finder, i, err);
    }
    key_table_deinit(&finder.paths);
    key_table_deinit(&finder.first_records);
    free(finder.originals);
    return ok;
}

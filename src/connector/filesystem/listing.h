// listing.h: the files that a filesystem table's options name.
#pragma once

#include "base/key_table.h"
#include "base/options.h"

typedef struct InputPaths {
    LIST(const char *) paths;    // Files and folders; or one pipe.
    const char *pattern;         // That a file's whole path must match, or NULL.
    const char *null_name;       // Of a partition, or NULL for the usual one.
    int64_t monitor_interval_ms; // 0 to read what is there and end.
    bool is_pipe;
    bool any_remote;
    bool reads_partitions;       // Rows take values from folders named key=value.
    bool in_order;               // No file is begun before the one ahead of it is all claimed.
    const struct Format *format; // Of the files, if they are to be read.
} InputPaths;

bool input_paths_read(OptionReader *options, InputPaths *input, Error *err);

typedef struct ListedFile {
    const char *path; // Absolute; or the URL of an object.
    const char *name; // As the user would write it.
    uint64_t size;
    uint64_t inode; // Stands for one version of an object.
    int64_t modified_us;
    int64_t changed_us;          // When it was last written, moved or otherwise touched.
    uint64_t stamp;              // Changes whenever the contents may have. Never 0.
    uint64_t first_record;       // Its hash. 0 if there is none, or until someone has looked.
    const char *version;         // Of an object: see StoredFile.
    const struct Format *format; // Tells where the first record starts. May be NULL.
    uint64_t preamble_bytes;     // What comes before that, once someone has looked.
} ListedFile;

typedef LIST(ListedFile) FileListing;

// Lists each path's files in name order, at any depth, and a file with several links once. Inside a
// folder, names that start with '.' or '_' are passed over, as are warehouses and, among
// objects, Iceberg tables.
bool files_list(const InputPaths *input, Arena *arena, FileListing *files, Error *err);
// The same, for a watch under way: a path that is missing for now is empty.
bool files_list_again(const InputPaths *input, Arena *arena, FileListing *files, Error *err);

// Whether `path` is an object in a place that `input` names.
bool input_paths_cover(const InputPaths *input, const char *path);

void files_index_paths(const FileListing *files, KeyTable *paths); // Numbered as in the listing.

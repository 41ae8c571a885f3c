// mirror.h: keeps a copy of a folder that is in use, in which files only grow, gain and lose names,
// and go. That is all that RocksDB and the journals do. Files are followed by their inodes, so hard
// links stay links, and a rename costs nothing.
// Threads: one at a time.
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct FolderFile {
    const char *name;
    uint64_t inode, bytes;
} FolderFile;

typedef LIST(FolderFile) FolderFiles;

// The plain files, by inode and then by name. One with several names comes once for each.
bool folder_list_files(const char *path, Arena *arena, FolderFiles *files, Error *err);

typedef struct Mirror Mirror;

// Both folders exist, and the second is empty. Borrows the paths.
Mirror *mirror_create(const char *from, const char *to);
void mirror_destroy(Mirror *mirror); // Leaves the copy as it is. Accepts NULL.

typedef struct MirrorPass {
    // What it may copy of the files that the first pass found, and of later ones.
    uint64_t old_bytes_max, new_bytes_max;
    bool syncs;
    uint64_t old_bytes, new_bytes; // What it copied.
    uint64_t missing_bytes;        // And what it left.
} MirrorPass;

bool mirror_advance(Mirror *mirror, MirrorPass *pass, Error *err);

// Makes the copy a database that can be opened. The owner writes nothing meanwhile, but RocksDB may
// go on merging.
bool mirror_finish(Mirror *mirror, bool syncs, Error *err);

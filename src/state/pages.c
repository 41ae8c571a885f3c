#include "state/pages.h"

#include "base/out_of_memory.h"

#include <sys/mman.h>

#define MAPPED_BYTES_MIN (256 * KIB)

static char *map_pages(size_t bytes, int flags) {
    void *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return memory_required(memory == MAP_FAILED ? NULL : memory);
}

void *pages_allocate(size_t bytes, Budget *budget) {
    budget_charge(budget, bytes);
    if (bytes < MAPPED_BYTES_MIN) return memory_allocate(bytes);
    if (bytes % HUGE_PAGE_BYTES != 0) return map_pages(bytes, MAP_POPULATE);

    // With small pages, nearly every probe would also miss the TLB. Huge ones must be aligned.
    char *wider = map_pages(bytes + HUGE_PAGE_BYTES, 0);
    size_t before = -(uintptr_t)wider % HUGE_PAGE_BYTES;
    if (before > 0) munmap(wider, before);
    munmap(wider + before + bytes, HUGE_PAGE_BYTES - before);
    madvise(wider + before, bytes, MADV_HUGEPAGE);
    return wider + before;
}

void *pages_zeroed(size_t bytes, Budget *budget) {
    void *memory = pages_allocate(bytes, budget);
    return bytes < MAPPED_BYTES_MIN ? memset(memory, 0, bytes) : memory;
}

void pages_free(void *memory, size_t bytes, Budget *budget) {
    budget_release(budget, bytes);
    if (bytes < MAPPED_BYTES_MIN)
        free(memory);
    else
        munmap(memory, bytes);
}

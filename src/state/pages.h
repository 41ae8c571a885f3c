// pages.h: blocks of memory that are charged to a budget. Large ones come from the kernel and go
// straight back, so no allocator holds memory that the budget counts as free.
// Threads: any.
#pragma once

#include "base/budget.h"
#include "base/memory.h"

#define HUGE_PAGE_BYTES (2 * MIB)

ALLOCATES void *pages_allocate(size_t bytes, Budget *budget);
ALLOCATES void *pages_zeroed(size_t bytes, Budget *budget);
void pages_free(void *memory, size_t bytes, Budget *budget); // Accepts NULL, of no bytes.

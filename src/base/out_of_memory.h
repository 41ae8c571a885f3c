// out_of_memory.h: what every allocator does when the system refuses.
#pragma once

void *memory_required(void *memory); // Ends the process if it is NULL.

#include "base/memory.h"

#include "base/out_of_memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void *memory_required(void *memory) {
    if (memory) return memory;
    fputs("error: out of memory\n  hint: Lower --memory or --parallelism.\n", stderr);
    _exit(1);
}

void *memory_allocate(size_t bytes) {
    return memory_required(malloc(MAX(bytes, 1)));
}

void *memory_zeroed(size_t count, size_t bytes_each) {
    return memory_required(calloc(MAX(count, 1), MAX(bytes_each, 1)));
}

void *memory_resize(void *memory, size_t bytes) {
    return memory_required(realloc(memory, MAX(bytes, 1)));
}

char *memory_strdup(const char *text) {
    return memory_required(strdup(text));
}

char *memory_printf(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_required(length < 0 ? NULL : text);
}

void *list_grow(void *items, size_t count, size_t *capacity, size_t bytes_each) {
    if (count < *capacity) return items;
    *capacity = MAX(2 * count, 8);
    return memory_resize(items, *capacity * bytes_each);
}

#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>

// Appends to a fixed field. Variadic arguments cannot be passed on, hence a macro.
#define APPEND_ARGUMENTS(field, format)                                                            \
    do {                                                                                           \
        size_t used = strlen(field);                                                               \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf((field) + used, sizeof(field) - used, format, arguments);                        \
        va_end(arguments);                                                                         \
    } while (0)

static void append(char *field, size_t capacity, const char *separator, const char *text) {
    size_t used = strlen(field);
    snprintf(field + used, capacity - used, "%s%s", separator, text);
}

bool error_fill(Error *err, ErrorKind kind, const char *format, ...) {
    Error fresh = {.kind = kind}; // The arguments may point into `err`.
    APPEND_ARGUMENTS(fresh.message, format);
    *err = fresh;
    return false;
}

bool error_fill_system(Error *err, int number, const char *format, ...) {
    *err = (Error){.kind = number == ENOENT   ? ERR_NOT_FOUND
                           : number == EEXIST ? ERR_EXISTS
                                              : ERR_IO};
    APPEND_ARGUMENTS(err->message, format);
    // A long path must not push the cause out.
    const char *cause = strerror(number);
    err->message[sizeof err->message - sizeof ": " - strlen(cause)] = '\0';
    append(err->message, sizeof err->message, ": ", cause);
    if (number == ENOSPC || number == EDQUOT)
        return error_hint(
            err, "Free some space and run the job again; it carries on from its last commit.");
    return false;
}

bool error_fill_detail(Error *err, const char *format, ...) {
    err->detail[0] = '\0';
    APPEND_ARGUMENTS(err->detail, format);
    return false;
}

bool error_fill_hint(Error *err, const char *format, ...) {
    err->hint[0] = '\0';
    APPEND_ARGUMENTS(err->hint, format);
    return false;
}

bool error_fill_context(Error *err, const char *format, ...) {
    if (err->context[0]) append(err->context, sizeof err->context, ", ", "while ");
    APPEND_ARGUMENTS(err->context, format);
    return false;
}

bool error_fill_excerpt(Error *err, Span span) {
    if (span.script && !err->excerpt[0]) span_excerpt(span, err->excerpt, sizeof err->excerpt);
    return false;
}

static void print_part(FILE *stream, const char *label, const char *text) {
    if (!text[0]) return;
    Buffer line = {0};
    text_append_printable(&line, bytes_of(text));
    fprintf(stream, "%s%s\n", label, buffer_text(&line));
    buffer_deinit(&line);
}

void error_print(const Error *err, FILE *stream) {
    print_part(stream, "error: ", err->message);
    if (err->excerpt[0]) fprintf(stream, "%s\n", err->excerpt);
    print_part(stream, "  detail: ", err->detail);
    print_part(stream, "  while ", err->context);
    print_part(stream, "  hint: ", err->hint);
}

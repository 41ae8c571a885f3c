#include "base/secret.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>

enum { SECRET_FILE_BYTES_MAX = 1 << 20 };

bool secret_is_key(Bytes key) {
    static const char *const words[] = {
        "passw",      "pasw",       "secret",        "token",        "jaas",
        "credential", "access-key", "access.key",    "keystore.key", "key.pem",
        "user-info",  "user.info",  "authorization", "account.key",  "api-key",
        "api.key",    "apikey",     "private-key",   "private.key",  "sse.key",
    };
    // Iceberg's keys for writing may end in a column's name, which can be any word.
    if (key.length >= strlen("write.") && memcmp(key.data, "write.", strlen("write.")) == 0)
        return false;
    // A REST catalog's header may be a login under any name.
    if (key.length > strlen("header.") && memcmp(key.data, "header.", strlen("header.")) == 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        for (size_t at = 0; at + length <= key.length; at++)
            if (strncasecmp(key.data + at, words[i], length) == 0) return true;
    }
    return false;
}

static bool is_key_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '.' || byte == '-' || byte == '_';
}

// Masks the value that starts at `at`: a quoted one to its closing quote, else to the next ';'.
// In the query of a URL, that ends nothing.
static size_t mask_value(char *text, size_t length, size_t at, bool in_url) {
    char quote = text[at] == '\'' || text[at] == '"' ? text[at++] : '\0';
    for (; at < length; at++) {
        if (quote ? text[at] == quote : (text[at] == ';' && !in_url) || text[at] == '\n') {
            if (!quote || at + 1 == length || text[at + 1] != quote) break;
            text[at++] = '*';
        }
        if (text[at] != '\n') text[at] = '*';
    }
    return at;
}

// Masks the login in scheme://user:password@host, given what follows the slashes.
static void mask_url_login(char *text, size_t length) {
    size_t login_length = 0;
    for (size_t at = 0; at < length && !strchr("/'\" \t\r\n", text[at]); at++)
        if (text[at] == '@') login_length = at;
    if (memchr(text, ':', login_length)) memset(text, '*', login_length);
}

// Masks the login in jdbc:oracle:thin:user/password@host, given what follows the driver's name.
static void mask_oracle_login(char *text, size_t length) {
    size_t at = 0;
    while (at < length && !strchr("@'\n", text[at]))
        at++;
    if (at < length && text[at] == '@' && memchr(text, '/', at)) memset(text, '*', at);
}

// Counts a curly quote too, which text copied from a web page often has.
static size_t quote_length(const char *text, size_t length) {
    if (length >= 3 && memcmp(text, "\xE2\x80", 2) == 0) return 3;
    return length > 0 && (*text == '\'' || *text == '"');
}

// This runs on scripts that do not parse, so it relies on no more than a key and what follows it.
void secret_mask_script(char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t start = at;
        while (at < length && is_key_byte(text[at]))
            at++;
        Bytes key = {text + start, at - start};
        if (key.length == 0) at++;
        if (at + 3 <= length && memcmp(text + at, "://", 3) == 0)
            mask_url_login(text + at + 3, length - at - 3);
        if (bytes_equal(key, bytes_of("oracle")) && at < length && text[at] == ':')
            mask_oracle_login(text + at + 1, length - at - 1);
        if (!secret_is_key(key)) continue;

        size_t quoted = quote_length(text + at, length - at);
        bool assigned = false;
        for (at += quoted; at < length && strchr(" \t\r\n=:", text[at]); at++)
            assigned |= text[at] == '=';
        if (at < length && (assigned || (quoted && text[at] == '\'')))
            at = mask_value(text, length, at, start > 0 && strchr("?&", text[start - 1]));
    }
}

bool secret_is_option(const char *key, const char *value) {
    Buffer masked = {0};
    buffer_append_text(&masked, value);
    secret_mask_script(masked.data, masked.length);
    bool holds_secret = strcmp(buffer_text(&masked), value) != 0;
    buffer_deinit(&masked);
    return holds_secret || secret_is_key(bytes_of(key));
}

static bool append_variable(const char *name, Buffer *out, Error *err) {
    const char *value = getenv(name);
    if (!value) return error_set(err, ERR_SQL, "the environment variable %s is not set", name);
    buffer_append_text(out, value);
    return true;
}

static bool append_file(const char *path, Buffer *out, Error *err) {
    size_t start = out->length;
    if (!text_read_file(path, SECRET_FILE_BYTES_MAX, out, err)) return false;
    while (out->length > start && strchr("\r\n", out->data[out->length - 1]))
        out->length--;
    return true;
}

const char *secret_expand(const char *value, Arena *arena, Error *err) {
    Buffer out = {0};
    bool ok = true;
    while (ok && *value) {
        bool variable = text_starts_with(value, "${env:");
        const char *end =
            variable || text_starts_with(value, "${file:") ? strchr(value, '}') : NULL;
        if (!end) {
            buffer_append_byte(&out, *value++);
            continue;
        }
        const char *start = value + strcspn(value, ":") + 1;
        const char *name = arena_text(arena, (Bytes){start, (size_t)(end - start)});
        ok = variable ? append_variable(name, &out, err) : append_file(name, &out, err);
        value = end + 1;
    }
    const char *expanded = ok ? arena_text(arena, buffer_bytes(&out)) : NULL;
    buffer_deinit(&out);
    return expanded;
}

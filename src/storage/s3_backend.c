// s3_backend.c: whole objects and ranges of them.
#include "base/random.h"
#include "base/text.h"
#include "storage/counters.h"
#include "storage/s3_call.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

// Tells whose create-only write made an object.
#define WRITER_HEADER "x-amz-meta-calve-write"

static const char *normalize(const char *location, Arena *arena, Error *err) {
    if (!s3_name_parse(location, &(S3Name){0}, err)) return NULL;
    char *url = arena_strdup(arena, location);
    for (char *at = url; *at != ':'; at++)
        *at = (char)tolower((unsigned char)*at);
    while (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';
    return url;
}

static const char *identify(const char *url, Arena *arena, Error *err) {
    S3Access access;
    if (!s3_access_find(url, arena, &access, err)) return NULL;
    const char *endpoint = properties_get(&access.settings, S3_ENDPOINT);
    if (!endpoint) endpoint = aws_domain(properties_get(&access.settings, S3_REGION));
    return arena_printf(arena, "%s %s", endpoint, s3_after_scheme(url));
}

// With no key, the same request would list or delete the bucket.
static bool call_on_object(S3Call *call, Error *err) {
    S3Name name;
    if (!s3_name_parse(call->url, &name, err)) return false;
    if (name.key[0]) return s3_call(call, err);
    return error_set(err, ERR_NOT_FOUND, "cannot %s \"%s\": it is a bucket, not a file", call->verb,
                     call->url);
}

static bool read_object(const char *url, Buffer *out, Error *err) {
    S3Call call = {"GET", url, "read", .reply_bytes_max = WHOLE_FILE_BYTES_MAX};
    bool ok = call_on_object(&call, err);
    if (ok) {
        buffer_append(out, call.reply.body.data, call.reply.body.length);
        storage_count((StorageCounters){.fetched_bytes = call.reply.body.length});
    }
    s3_call_deinit(&call);
    return ok;
}

static bool parse_number(const char **text, const char *before, uint64_t *number) {
    if (!*text || !text_starts_with(*text, before) ||
        !isdigit((unsigned char)(*text)[strlen(before)]))
        return false;
    char *end;
    *number = strtoull(*text + strlen(before), &end, 10);
    *text = end;
    return true;
}

// Checks that the reply holds the bytes that were asked for, as far as the object has them.
static bool check_range(const S3Call *call, ByteRange range, uint64_t *file_bytes, Error *err) {
    const HttpReply *reply = &call->reply;
    const char *text = http_reply_header(reply, "Content-Range");
    uint64_t first = 0, last;
    *file_bytes = reply->into_bytes;
    bool valid = reply->status == 200 ||
                 (parse_number(&text, "bytes ", &first) && parse_number(&text, "-", &last) &&
                  parse_number(&text, "/", file_bytes));
    if (valid && first == range.offset && first <= *file_bytes &&
        reply->into_bytes == MIN(range.length, *file_bytes - first))
        return true;
    return error_set(err, ERR_IO,
                     "cannot read \"%s\": the server sent other bytes than were asked for",
                     call->url);
}

static bool get_range(S3Call *call, ByteRange range, char *into, uint64_t *file_bytes, Error *err) {
    s3_call_header(call, "Range",
                   arena_printf(&call->arena, "bytes=%" PRIu64 "-%" PRIu64, range.offset,
                                range.offset + range.length - 1));
    call->into = into;
    call->reply_bytes_max = range.length;
    return call_on_object(call, err) && check_range(call, range, file_bytes, err);
}

// Asks for the first byte, because the reply to HEAD has no body that could say what is wrong.
static bool probe(S3Call *call, uint64_t *file_bytes, Error *err) {
    char *first_byte = arena_allocate(&call->arena, 1);
    *file_bytes = 0;
    return get_range(call, (ByteRange){0, 1}, first_byte, file_bytes, err) ||
           call->reply.status == 416; // It is empty.
}

bool s3_describe(const char *url, Arena *arena, StoredFile *file, int *status, Error *err) {
    S3Call call = {"GET", url, "find"};
    *file = (StoredFile){url};
    bool ok = probe(&call, &file->size, err);
    const char *version = http_reply_header(&call.reply, "ETag");
    const char *date = http_reply_header(&call.reply, "Last-Modified");
    struct tm parts = {0};
    if (version && version[0]) file->version = arena_strdup(arena, version);
    if (date && strptime(date, "%a, %d %b %Y %H:%M:%S", &parts))
        file->modified_us = (int64_t)timegm(&parts) * 1000000;
    *status = call.reply.status;
    s3_call_deinit(&call);
    return ok;
}

static bool describe(const char *url, Arena *arena, StoredFile *file, Error *err) {
    return s3_describe(url, arena, file, &(int){0}, err);
}

// A listing and a header may differ in their quotes.
static Bytes bare_tag(const char *tag) {
    tag += strspn(tag, "W/\"");
    return (Bytes){tag, strcspn(tag, "\"")};
}

// Some stores pass over If-Match.
static bool is_other_version(const HttpReply *reply, const char *version) {
    const char *tag = http_reply_header(reply, "ETag");
    return reply->status == 412 || (reply->status / 100 == 2 && version && tag &&
                                    !bytes_equal(bare_tag(tag), bare_tag(version)));
}

static bool fetch_range(RangeFetch *fetch, Error *err) {
    S3Call call = {"GET", fetch->url, "read", .cancel = fetch->cancel};
    if (fetch->version) s3_call_header(&call, "If-Match", fetch->version);
    bool ok = get_range(&call, fetch->range, fetch->into, &fetch->file_bytes, err);
    if (ok) storage_count((StorageCounters){.fetched_bytes = call.reply.into_bytes});
    int status = call.reply.status;
    bool replaced = is_other_version(&call.reply, fetch->version);
    s3_call_deinit(&call);
    if (replaced)
        return error_set(err, ERR_NOT_FOUND, "\"%s\" was replaced while it was being read",
                         fetch->url);
    if (status != 416) return ok;
    // The range starts past the end. If the size says otherwise, that refusal stands.
    return storage_size(fetch->url, &fetch->file_bytes, err) &&
           fetch->file_bytes <= fetch->range.offset;
}

static bool object_exists(const char *url, bool *exists, Error *err) {
    *exists = storage_size(url, &(uint64_t){0}, err);
    return *exists || (err->kind == ERR_NOT_FOUND && s3_folder_exists(url, exists, err));
}

// The name is taken, and an earlier attempt of this very write may be what took it.
static bool settle_publish(const char *url, const char *writer, Error *err) {
    S3Call call = {"GET", url, "check"};
    bool found = probe(&call, &(uint64_t){0}, err);
    const char *winner = found ? http_reply_header(&call.reply, WRITER_HEADER) : NULL;
    bool ours = winner && strcmp(winner, writer) == 0;
    if (winner && !ours)
        error_set(err, ERR_EXISTS, "cannot create \"%s\": it exists", url);
    else if (!winner)
        error_set(err, ERR_OUTCOME_UNKNOWN, "cannot tell who created \"%s\"%s%s", url,
                  found ? "" : ": ", found ? "" : err->message);
    s3_call_deinit(&call);
    return ours;
}

static bool write_object(const char *url, Bytes contents, WriteMode mode, Error *err) {
    S3Call call = {"PUT", url, "write", .creates = true, .body = contents};
    Uuid writer = uuid_generate();
    if (mode == WRITE_PUBLISH) {
        s3_call_header(&call, "If-None-Match", "*");
        s3_call_header(&call, WRITER_HEADER, writer.text);
    }
    bool ok = call_on_object(&call, err);
    bool taken = call.reply.status == 412, uncertain = call.uncertain;
    s3_call_deinit(&call);

    if (ok || mode == WRITE_NEW) return ok;
    if (taken && uncertain) return settle_publish(url, writer.text, err);
    if (taken) return error_set(err, ERR_EXISTS, "cannot create \"%s\": it exists", url);
    if (uncertain) err->kind = ERR_OUTCOME_UNKNOWN;
    return false;
}

static bool remove_object(const char *url, bool tidying, Error *err) {
    S3Call call = {"DELETE", url, "delete", .patience = tidying ? PATIENCE_TIDYING : PATIENCE_FULL};
    bool ok = call_on_object(&call, err) || err->kind == ERR_NOT_FOUND;
    s3_call_deinit(&call);
    return ok;
}

static bool move_object(const char *from_url, const char *to_url, Error *err) {
    Buffer source = {0};
    storage_append_escaped(&source, bytes_of(s3_after_scheme(from_url)), URL_UNRESERVED "/");
    S3Call call = {"PUT", to_url, "write", .creates = true, .reply_root = "CopyObjectResult"};
    s3_call_header(&call, "x-amz-copy-source", buffer_text(&source));
    bool ok = storage_size(from_url, &(uint64_t){0}, err) && call_on_object(&call, err);
    s3_call_deinit(&call);
    buffer_deinit(&source);
    return ok && remove_object(from_url, false, err);
}

const Backend s3_backend = {
    .normalize = normalize,
    .read = read_object,
    .describe = describe,
    .exists = object_exists,
    .list = s3_list,
    .list_files = s3_list_files,
    .walk = s3_walk,
    .write = write_object,
    .move = move_object,
    .remove = remove_object,
    .remove_many = s3_remove_many,
    .output = &s3_output,
    .fetch = fetch_range,
    .identify = identify,
    .walk_uploads = s3_walk_uploads,
    .abort_upload = s3_abort_upload,
};

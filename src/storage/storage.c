#include "storage/storage.h"

#include "base/log.h"
#include "storage/backend.h"
#include "storage/cache.h"

#include <ctype.h>

bool storage_read(const char *url, Buffer *out, Error *err) {
    const Backend *backend = backend_find(url, err);
    return backend && backend->read(url, out, err);
}

bool storage_name_is_unique(const char *url) {
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (const char *name = strrchr(url, '/'); name && *name; name++) {
        size_t i = 0;
        while (form[i] == 'x' ? isxdigit((unsigned char)name[i]) : form[i] && name[i] == form[i])
            i++;
        if (!form[i]) return true;
    }
    return false;
}

bool storage_read_immutable(const char *url, Buffer *out, Error *err) {
    const Backend *backend = backend_find(url, err);
    if (!backend) return false;
    if (!backend->identify || !storage_name_is_unique(url)) return backend->read(url, out, err);

    Arena arena = {0};
    const char *identity = backend->identify(url, &arena, err);
    size_t start = out->length;
    bool ok = identity;
    if (ok && !cache_read_whole(identity, out)) {
        ok = backend->read(url, out, err);
        if (ok)
            cache_write_whole(identity,
                              (Bytes){buffer_bytes(out).data + start, out->length - start});
    }
    arena_deinit(&arena);
    return ok;
}

bool storage_size(const char *url, uint64_t *bytes, Error *err) {
    const Backend *backend = backend_find(url, err);
    Arena arena = {0};
    StoredFile file = {0};
    bool ok = backend && backend->describe(url, &arena, &file, err);
    *bytes = file.size;
    arena_deinit(&arena);
    return ok;
}

bool storage_exists(const char *url, bool *exists, Error *err) {
    const Backend *backend = backend_find(url, err);
    *exists = false;
    return backend && backend->exists(url, exists, err);
}

bool storage_list(const char *folder_url, Arena *arena, NameList *names, Error *err) {
    const Backend *backend = backend_find(folder_url, err);
    *names = (NameList){0};
    return backend && backend->list(folder_url, arena, names, err);
}

bool storage_list_files(const char *url, Arena *arena, StoredFiles *files, Error *err) {
    const Backend *backend = backend_find(url, err);
    return backend && backend->list_files(url, arena, files, err);
}

bool storage_walk(const char *folder_url, FileVisitor visit, void *context, Error *err) {
    const Backend *backend = backend_find(folder_url, err);
    return backend && backend->walk(folder_url, visit, context, err);
}

bool storage_walk_uploads(const char *folder_url, FileVisitor visit, void *context, Error *err) {
    const Backend *backend = backend_find(folder_url, err);
    return backend &&
           (!backend->walk_uploads || backend->walk_uploads(folder_url, visit, context, err));
}

bool storage_abort_upload(const StoredFile *upload, Error *err) {
    const Backend *backend = backend_find(upload->url, err);
    return backend && backend->abort_upload(upload, err);
}

static bool write_file(const char *url, Bytes contents, WriteMode mode, Error *err) {
    const Backend *backend = backend_find(url, err);
    return backend && backend->write(url, contents, mode, err);
}

bool storage_write(const char *url, Bytes contents, Error *err) {
    return write_file(url, contents, WRITE_NEW, err);
}

bool storage_publish(const char *url, Bytes contents, Error *err) {
    return write_file(url, contents, WRITE_PUBLISH, err);
}

bool storage_replace(const char *url, Bytes contents, Error *err) {
    return write_file(url, contents, WRITE_REPLACE, err);
}

bool storage_make_folder(const char *url, Error *err) {
    const Backend *backend = backend_find(url, err);
    return backend && (!backend->make_folder || backend->make_folder(url, err));
}

bool storage_move(const char *from_url, const char *to_url, Error *err) {
    const Backend *backend = backend_find(from_url, err);
    return backend && backend->move(from_url, to_url, err);
}

bool storage_delete(const char *url, Error *err) {
    const Backend *backend = backend_find(url, err);
    return backend && backend->remove(url, false, err);
}

bool storage_delete_many(const char *const *urls, size_t count, const atomic_bool *cancel,
                         Error *err) {
    bool ok = true;
    for (size_t done = 0, taken; done < count; done += taken) {
        Error later, *failure = ok ? err : &later;
        const Backend *backend = backend_find(urls[done], failure);
        taken = backend ? MIN(count - done, DELETE_BATCH_MAX) : 1;
        ok &= backend && backend->remove_many(urls + done, &taken, cancel, failure);
    }
    return ok;
}

void storage_discard(const char *url) {
    Error err;
    const Backend *backend = backend_find(url, &err);
    if (!backend || !backend->remove(url, true, &err)) log_warning("%s", err.message);
}

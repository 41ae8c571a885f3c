#include "table/upkeep/deleter.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/fault.h"
#include "base/stop.h"
#include "storage/storage.h"

#include <pthread.h>
#include <signal.h>

enum { BATCHES_PER_SECOND = 4, POLL_MS = 50 };

struct Deleter {
    int64_t files_per_second;
    Budget share;
    pthread_t thread;
    atomic_bool ending, hurried;

    pthread_mutex_t lock; // For all below.
    pthread_cond_t changed;
    Buffer added; // Names that the thread has yet to take, each with a terminator.
    size_t waiting;
    Error failure;
};

// The rate gives way to the memory budget, which a backlog would otherwise outgrow.
static bool is_limited(const Deleter *deleter) {
    return deleter->files_per_second > 0 && !deleter->hurried && !budget_exceeded(&deleter->share);
}

static size_t batch_size(const Deleter *deleter) {
    if (!is_limited(deleter)) return DELETE_BATCH_MAX;
    return (size_t)MIN(MAX(deleter->files_per_second / BATCHES_PER_SECOND, 1), DELETE_BATCH_MAX);
}

// Called without the lock.
static void delete_names(Deleter *deleter, Bytes names) {
    for (size_t at = 0; at < names.length && !deleter->ending;) {
        const char *urls[DELETE_BATCH_MAX];
        size_t count = 0;
        for (size_t size = batch_size(deleter); count < size && at < names.length; count++) {
            urls[count] = names.data + at;
            at += strlen(urls[count]) + 1;
        }
        int64_t start_ms = clock_monotonic_ms();
        Error err;
        bool ok = storage_delete_many(urls, count, &deleter->ending, &err) &&
                  fault_point("upkeep.batch_deleted", &err);

        pthread_mutex_lock(&deleter->lock);
        if (!ok && deleter->failure.kind == ERR_NONE) deleter->failure = err;
        deleter->waiting -= count;
        pthread_cond_broadcast(&deleter->changed);
        while (!deleter->ending && is_limited(deleter)) {
            int64_t left_ms =
                start_ms + (int64_t)count * 1000 / deleter->files_per_second - clock_monotonic_ms();
            if (left_ms <= 0) break;
            clock_wait_ms(&deleter->changed, &deleter->lock, left_ms);
        }
        pthread_mutex_unlock(&deleter->lock);
    }
}

static void *work(void *context) {
    Deleter *deleter = context;
    while (!deleter->ending) {
        pthread_mutex_lock(&deleter->lock);
        while (!deleter->ending && deleter->added.length == 0)
            pthread_cond_wait(&deleter->changed, &deleter->lock);
        Buffer taken = deleter->added;
        deleter->added = (Buffer){.budget = &deleter->share};
        pthread_mutex_unlock(&deleter->lock);

        delete_names(deleter, buffer_bytes(&taken));
        buffer_deinit(&taken);
    }
    return NULL;
}

static void release(Deleter *deleter) {
    buffer_deinit(&deleter->added);
    pthread_cond_destroy(&deleter->changed);
    pthread_mutex_destroy(&deleter->lock);
    free(deleter);
}

Deleter *deleter_create(const DeleterSettings *settings, Error *err) {
    Deleter *deleter = NEW(Deleter);
    deleter->files_per_second = settings->files_per_second;
    deleter->share.parent = settings->budget;
    deleter->share.limit_bytes = settings->budget ? settings->budget->limit_bytes / 8 : SIZE_MAX;
    deleter->added.budget = &deleter->share;
    pthread_mutex_init(&deleter->lock, NULL);
    pthread_cond_init(&deleter->changed, NULL);

    // Signals are for the thread that talks to the user.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&deleter->thread, NULL, work, deleter);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure) return deleter;
    error_system(err, failure, "cannot start a thread");
    release(deleter);
    return NULL;
}

static void raise_flag(Deleter *deleter, atomic_bool *flag) {
    pthread_mutex_lock(&deleter->lock);
    *flag = true;
    pthread_cond_broadcast(&deleter->changed);
    pthread_mutex_unlock(&deleter->lock);
}

void deleter_destroy(Deleter *deleter) {
    if (!deleter) return;
    raise_flag(deleter, &deleter->ending);
    pthread_join(deleter->thread, NULL);
    release(deleter);
}

void deleter_add(Deleter *deleter, const char *url) {
    pthread_mutex_lock(&deleter->lock);
    if (deleter->added.length == 0) pthread_cond_broadcast(&deleter->changed);
    buffer_append(&deleter->added, url, strlen(url) + 1);
    deleter->waiting++;
    pthread_mutex_unlock(&deleter->lock);
}

size_t deleter_waiting(Deleter *deleter) {
    pthread_mutex_lock(&deleter->lock);
    size_t waiting = deleter->waiting;
    pthread_mutex_unlock(&deleter->lock);
    return waiting;
}

void deleter_hurry(Deleter *deleter) {
    raise_flag(deleter, &deleter->hurried);
}

bool deleter_wait(Deleter *deleter, const atomic_bool *stop, Error *err) {
    bool ok = true;
    pthread_mutex_lock(&deleter->lock);
    while (deleter->waiting > 0 && (ok = stop_check(stop, err)))
        clock_wait_ms(&deleter->changed, &deleter->lock, POLL_MS);
    if (ok && deleter->failure.kind != ERR_NONE) {
        *err = deleter->failure;
        deleter->failure.kind = ERR_NONE;
        ok = false;
    }
    pthread_mutex_unlock(&deleter->lock);
    return ok;
}

#include "state/disks/gate.h"

#include <time.h>

bool condition_wait_ms(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t wait_ms) {
    enum { NS_IN_MS = 1000 * 1000, NS_IN_SECOND = 1000 * NS_IN_MS };
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t ns = end.tv_nsec + wait_ms * NS_IN_MS;
    end = (struct timespec){end.tv_sec + ns / NS_IN_SECOND, ns % NS_IN_SECOND};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &end) == 0;
}

void gate_init(Gate *gate) {
    *gate = (Gate){0};
    pthread_mutex_init(&gate->lock, NULL);
    pthread_cond_init(&gate->change, NULL);
}

void gate_deinit(Gate *gate) {
    pthread_mutex_destroy(&gate->lock);
    pthread_cond_destroy(&gate->change);
}

void gate_enter(Gate *gate) {
    pthread_mutex_lock(&gate->lock);
    while (gate->is_closed)
        pthread_cond_wait(&gate->change, &gate->lock);
    gate->users++;
    pthread_mutex_unlock(&gate->lock);
}

// The last to leave closes it, or its next entry would come before the closer wakes.
void gate_leave(Gate *gate) {
    pthread_mutex_lock(&gate->lock);
    ASSERT(gate->users > 0);
    if (--gate->users == 0 && gate->is_wanted) {
        gate->is_closed = true;
        pthread_cond_broadcast(&gate->change);
    }
    pthread_mutex_unlock(&gate->lock);
}

bool gate_close(Gate *gate, int64_t wait_ms) {
    pthread_mutex_lock(&gate->lock);
    gate->is_closed = gate->users == 0;
    gate->is_wanted = true;
    while (!gate->is_closed && condition_wait_ms(&gate->change, &gate->lock, wait_ms))
        continue;
    gate->is_wanted = false;
    bool is_closed = gate->is_closed;
    pthread_mutex_unlock(&gate->lock);
    return is_closed;
}

void gate_open(Gate *gate) {
    pthread_mutex_lock(&gate->lock);
    gate->is_closed = false;
    pthread_cond_broadcast(&gate->change);
    pthread_mutex_unlock(&gate->lock);
}

#include "state/disks/gate.h"

#include "base/clock.h"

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
    while (!gate->is_closed && clock_wait_ms(&gate->change, &gate->lock, wait_ms))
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

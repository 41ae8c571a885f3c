// gate.h: lets one thread have something to itself at a moment when nobody is using it. Users never
// wait while it only asks. Unlike a lock, one thread may enter and another leave.
// Threads: any, but only one closes.
#pragma once

#include "base/base.h"

#include <pthread.h>

typedef struct Gate {
    pthread_mutex_t lock;
    pthread_cond_t change;
    int users;
    bool is_wanted, is_closed;
} Gate;

void gate_init(Gate *gate);
void gate_deinit(Gate *gate);

void gate_enter(Gate *gate);
void gate_leave(Gate *gate);

bool gate_close(Gate *gate, int64_t wait_ms); // False if it was in use for all that time.
void gate_open(Gate *gate);

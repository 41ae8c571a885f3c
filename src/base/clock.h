// clock.h: the time of day, elapsed time, and sleeping.
// In builds with fault points, CALVE_CLOCK_AHEAD_MS sets the steady clock forward.
#pragma once

#include "base/base.h"

#include <pthread.h>

int64_t clock_wall_us(void);      // Since 1970 in UTC. May step back.
int64_t clock_steady_us(void);    // The same, but it stands still instead.
int64_t clock_monotonic_ms(void); // Only differences mean anything.
void clock_sleep_ms(int64_t duration_ms);
// Sleeps at most that long for a signal of the condition. False if none came.
bool clock_wait_ms(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t wait_ms);

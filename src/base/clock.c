#include "base/clock.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_wall_us(void) {
    return read_us(CLOCK_REALTIME);
}

static int64_t ahead_us(void) {
#ifdef CALVE_DEBUG
    const char *text = getenv("CALVE_CLOCK_AHEAD_MS");
    if (text) return strtoll(text, NULL, 10) * 1000;
#endif
    return 0;
}

int64_t clock_steady_us(void) {
    static _Atomic(int64_t) latest_us;
    int64_t now_us = clock_wall_us() + ahead_us(), known_us = latest_us;
    while (known_us < now_us && !atomic_compare_exchange_weak(&latest_us, &known_us, now_us))
        continue;
    return MAX(known_us, now_us);
}

int64_t clock_monotonic_ms(void) {
    return read_us(CLOCK_MONOTONIC) / 1000;
}

void clock_sleep_ms(int64_t duration_ms) {
    struct timespec duration = {duration_ms / 1000, duration_ms % 1000 * 1000000};
    nanosleep(&duration, NULL);
}

bool clock_wait_ms(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t wait_ms) {
    enum { NS_IN_MS = 1000 * 1000, NS_IN_SECOND = 1000 * NS_IN_MS };
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t ns = end.tv_nsec + wait_ms * NS_IN_MS;
    end = (struct timespec){end.tv_sec + ns / NS_IN_SECOND, ns % NS_IN_SECOND};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &end) == 0;
}

// stream_time.h: how far event time has come in a stream of rows (invariant 2).
#pragma once

#include "base/base.h"

#define TIME_NONE INT64_MIN
#define TIME_END (INT64_MAX - 1) // The watermark once the input has ended.

typedef struct StreamTime {
    int64_t watermark_us; // No row that is still to come should be this early.
    bool is_idle;         // It holds no other stream back.
} StreamTime;

// That of no stream at all, from which a meeting of several starts.
#define STREAM_TIME_ENDED ((StreamTime){TIME_END, true})

// The least of those that are not idle. If both are, the later, unless that one has ended: the
// idle one may yet give rows.
static inline StreamTime stream_times_meet(StreamTime a, StreamTime b) {
    if (a.watermark_us == TIME_END || b.watermark_us == TIME_END)
        return a.watermark_us == TIME_END ? b : a;
    if (a.is_idle != b.is_idle) return a.is_idle ? b : a;
    return (a.watermark_us < b.watermark_us) == a.is_idle ? b : a;
}

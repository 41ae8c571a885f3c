// load.h: a disk's load, as averages that fade over one and over five minutes. Any process can add
// a sample at any time, since the kernel's counters cover all the time since the last.
// Times are those of clock_monotonic_ms(), which all processes of a host share.
#pragma once

#include "state/disks/device.h"

#define BUSY_SHARE 0.6 // Of the time: from here on a disk counts as busy.

typedef struct Averages {
    double minute, five_minutes;
} Averages;

void averages_add(Averages *averages, double value, int64_t span_ms);

// Starts zeroed, which stands for the machine's start.
typedef struct DiskLoad {
    int64_t sampled_ms;
    DeviceCounters counters;
    Averages utilisation;                 // From 0 to 1.
    Averages requests, bytes, waiting_ms; // Each in a second.
    int64_t busy_since_ms;                // By the minute's average. 0 if it is not busy.
} DiskLoad;

void disk_load_add(DiskLoad *load, const DeviceCounters *counters, int64_t now_ms);

// Of one request, in milliseconds.
Averages disk_load_latency(const DiskLoad *load);

// The higher average: a disk counts as idle only if it is now, and has been.
static inline double disk_load_peak(const DiskLoad *load) {
    return MAX(load->utilisation.minute, load->utilisation.five_minutes);
}

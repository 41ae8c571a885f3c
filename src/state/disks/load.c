#include "state/disks/load.h"

#include <math.h>

enum { MINUTE_MS = 60 * 1000, SAMPLE_MS_MIN = 500 };

void averages_add(Averages *averages, double value, int64_t span_ms) {
    double minutes = (double)span_ms / MINUTE_MS;
    averages->minute = value + (averages->minute - value) * exp(-minutes);
    averages->five_minutes = value + (averages->five_minutes - value) * exp(-minutes / 5);
}

void disk_load_add(DiskLoad *load, const DeviceCounters *counters, int64_t now_ms) {
    const DeviceCounters *last = &load->counters;
    bool is_other_boot = now_ms < load->sampled_ms || counters->requests < last->requests ||
                         counters->bytes < last->bytes;
    if (is_other_boot) *load = (DiskLoad){0};
    int64_t span_ms = now_ms - load->sampled_ms;
    if (span_ms < SAMPLE_MS_MIN) return;

    // The kernel gives the two times in 32 bits, so they wrap.
    double seconds = (double)span_ms / 1000;
    double busy_ms = (uint32_t)(counters->busy_ms - last->busy_ms);
    double waiting_ms = (uint32_t)(counters->waiting_ms - last->waiting_ms);
    averages_add(&load->utilisation, fmin(busy_ms / (double)span_ms, 1), span_ms);
    averages_add(&load->waiting_ms, waiting_ms / seconds, span_ms);
    averages_add(&load->requests, (double)(counters->requests - last->requests) / seconds, span_ms);
    averages_add(&load->bytes, (double)(counters->bytes - last->bytes) / seconds, span_ms);

    if (load->utilisation.minute < BUSY_SHARE)
        load->busy_since_ms = 0;
    else if (load->busy_since_ms == 0)
        load->busy_since_ms = now_ms;
    load->sampled_ms = now_ms;
    load->counters = *counters;
}

// With hardly any requests, the few say nothing about the disk.
static double latency_ms(double waiting_ms, double requests) {
    return waiting_ms / fmax(requests, 1);
}

Averages disk_load_latency(const DiskLoad *load) {
    return (Averages){latency_ms(load->waiting_ms.minute, load->requests.minute),
                      latency_ms(load->waiting_ms.five_minutes, load->requests.five_minutes)};
}

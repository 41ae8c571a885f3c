// time_zone.h: named time zones, and conversion between instants and their wall clocks.
// A zone's transitions are read from ICU once, so a conversion is a search in a small array.
// Threads: any. Zones are immutable and last as long as the process: there is nothing to free.
#pragma once

#include "base/error.h"

typedef struct TimeZone TimeZone;

// "Asia/Shanghai", "UTC", "+08:00", "GMT+8", "UTC-03:30". An unknown name is ERR_SQL.
const TimeZone *time_zone_find(Bytes name, Error *err);
const TimeZone *time_zone_utc(void);
const TimeZone *time_zone_system(void); // The machine's, or that of TZ in the environment.
const char *time_zone_name(const TimeZone *zone);

// What to add to an instant to get the zone's wall clock.
int64_t time_zone_offset_us(const TimeZone *zone, int64_t instant_us);

// Which instant a wall time means when the clocks went back and it came twice.
typedef enum RepeatedTime { REPEATED_EARLIER, REPEATED_LATER } RepeatedTime;

// Both saturate at the ends of int64_t. A wall time that the clocks skipped is moved forward by the
// length of the gap.
int64_t time_zone_to_wall(const TimeZone *zone, int64_t instant_us);
int64_t time_zone_to_instant(const TimeZone *zone, int64_t wall_us, RepeatedTime repeated);

#include "base/time_zone.h"

#include "base/calendar.h"
#include "base/text.h"

#include <ctype.h>
#include <pthread.h>
#include <unicode/ucal.h>
#include <unicode/uenum.h>
#include <unicode/ustring.h>

enum { ZONE_NAME_MAX = 64 };

// Rules name weekdays of months, so they repeat with the calendar. Transitions are kept up to the
// year 2570, and a later instant is read as its twin in the 400 years before that.
#define CYCLE_US (DAYS_PER_400_YEARS * MICROS_PER_DAY)
#define HORIZON_US (CYCLE_US / 2 * 3)

typedef struct Period {
    int64_t start_us, offset_us;
} Period;

struct TimeZone {
    char name[ZONE_NAME_MAX];
    LIST(Period) periods; // The first starts at INT64_MIN.
    const TimeZone *next;
};

static const TimeZone utc = {"UTC", {&(Period){INT64_MIN, 0}, 1, 1}};
static const TimeZone *known_zones = &utc;
static pthread_mutex_t known_zones_lock = PTHREAD_MUTEX_INITIALIZER;

static bool take_digits(const char **text, int *value) {
    if (!isdigit((unsigned char)**text)) return false;
    *value = *(*text)++ - '0';
    if (isdigit((unsigned char)**text)) *value = *value * 10 + *(*text)++ - '0';
    return true;
}

// "Z", or an optional UTC or GMT, a sign, hours and optional minutes.
static bool offset_parse(const char *text, int64_t *offset_us) {
    *offset_us = 0;
    if (strcmp(text, "Z") == 0) return true;
    if (text_starts_with(text, "UTC") || text_starts_with(text, "GMT")) text += 3;
    if (*text != '+' && *text != '-') return false;

    int sign = *text++ == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (!take_digits(&text, &hours)) return false;
    if (*text) {
        text += *text == ':';
        if (strlen(text) != 2 || !take_digits(&text, &minutes)) return false;
    }
    *offset_us = sign * (hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE);
    return !*text && minutes < 60 && hours * 60 + minutes <= 18 * 60;
}

static int64_t calendar_offset_us(UCalendar *calendar, UDate instant_ms, UErrorCode *status) {
    ucal_setMillis(calendar, instant_ms, status);
    int64_t standard_ms = ucal_get(calendar, UCAL_ZONE_OFFSET, status);
    return (standard_ms + ucal_get(calendar, UCAL_DST_OFFSET, status)) * MICROS_PER_MILLI;
}

static bool read_periods(TimeZone *zone) {
    UChar id[ZONE_NAME_MAX];
    UChar canonical[ZONE_NAME_MAX];
    UErrorCode status = U_ZERO_ERROR;
    UBool is_named = false;
    u_strFromUTF8(id, ZONE_NAME_MAX, NULL, zone->name, -1, &status);
    ucal_getCanonicalTimeZoneID(id, -1, canonical, ZONE_NAME_MAX, &is_named, &status);
    if (U_FAILURE(status) || !is_named) return false;

    UCalendar *calendar = ucal_open(id, -1, "", UCAL_GREGORIAN, &status);
    UDate instant_ms = (UDate)-CYCLE_US / MICROS_PER_MILLI;
    int64_t start_us = INT64_MIN;
    while (U_SUCCESS(status) && start_us < HORIZON_US) {
        Period period = {start_us, calendar_offset_us(calendar, instant_ms, &status)};
        LIST_PUSH(&zone->periods, period);
        if (!ucal_getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &instant_ms,
                                            &status))
            break;
        start_us = (int64_t)instant_ms * MICROS_PER_MILLI;
    }
    ucal_close(calendar);
    return U_SUCCESS(status);
}

static const TimeZone *find_or_load(const char *name) {
    for (const TimeZone *zone = known_zones; zone; zone = zone->next)
        if (strcmp(zone->name, name) == 0) return zone;

    TimeZone *zone = NEW(TimeZone);
    snprintf(zone->name, sizeof zone->name, "%s", name);
    int64_t offset_us = 0;
    if (offset_parse(name, &offset_us)) {
        LIST_PUSH(&zone->periods, (Period){INT64_MIN, offset_us});
    } else if (!read_periods(zone)) {
        free(zone->periods.items);
        free(zone);
        return NULL;
    }
    zone->next = known_zones;
    known_zones = zone;
    return zone;
}

static void suggest_zone(const char *name, Error *err) {
    error_hint(err, "Use a name such as 'Asia/Shanghai', or an offset such as '+08:00'.");
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *names = ucal_openTimeZones(&status);
    Suggestion suggestion = {.word = name};
    for (const char *candidate; (candidate = uenum_next(names, NULL, &status));) {
        suggestion.best = suggestion.best ? "" : NULL; // ICU reuses the candidate's memory.
        suggestion_offer(&suggestion, candidate);
        if (suggestion.best == candidate) error_hint(err, "Did you mean '%s'?", candidate);
    }
    uenum_close(names);
}

const TimeZone *time_zone_find(Bytes name, Error *err) {
    char text[ZONE_NAME_MAX];
    snprintf(text, sizeof text, "%.*s", BYTES_ARGS(utf8_prefix(name, ZONE_NAME_MAX)));
    const TimeZone *zone = NULL;
    if (strlen(text) == name.length) {
        pthread_mutex_lock(&known_zones_lock);
        zone = find_or_load(text);
        pthread_mutex_unlock(&known_zones_lock);
    }
    if (zone) return zone;
    error_set(err, ERR_SQL, "unknown time zone '%s'", text);
    suggest_zone(text, err);
    return NULL;
}

const TimeZone *time_zone_utc(void) {
    return &utc;
}

const TimeZone *time_zone_system(void) {
    UChar id[ZONE_NAME_MAX] = {0};
    char name[ZONE_NAME_MAX] = "";
    UErrorCode status = U_ZERO_ERROR;
    ucal_getDefaultTimeZone(id, ZONE_NAME_MAX - 1, &status);
    u_strToUTF8(name, ZONE_NAME_MAX - 1, NULL, id, -1, &status);

    // The C library, too, takes a zone that it does not know for UTC.
    Error unknown;
    const TimeZone *zone = time_zone_find(bytes_of(name), &unknown);
    return zone ? zone : &utc;
}

const char *time_zone_name(const TimeZone *zone) {
    return zone->name;
}

int64_t time_zone_offset_us(const TimeZone *zone, int64_t instant_us) {
    if (UNLIKELY(instant_us >= HORIZON_US))
        instant_us = HORIZON_US - CYCLE_US + (instant_us - HORIZON_US) % CYCLE_US;

    const Period *period = zone->periods.items;
    size_t count = zone->periods.count;
    if (instant_us >= period[count - 1].start_us) return period[count - 1].offset_us;
    for (; count > 1; count -= count / 2)
        if (period[count / 2].start_us <= instant_us) period += count / 2;
    return period->offset_us;
}

static int64_t add_saturating(int64_t a, int64_t b) {
    int64_t sum;
    if (!__builtin_add_overflow(a, b, &sum)) return sum;
    return b < 0 ? INT64_MIN : INT64_MAX;
}

int64_t time_zone_to_wall(const TimeZone *zone, int64_t instant_us) {
    return add_saturating(instant_us, time_zone_offset_us(zone, instant_us));
}

int64_t time_zone_to_instant(const TimeZone *zone, int64_t wall_us, RepeatedTime repeated) {
    // No offset reaches a day, so these two bracket any transition that matters.
    int64_t before_us = time_zone_offset_us(zone, add_saturating(wall_us, -MICROS_PER_DAY));
    int64_t after_us = time_zone_offset_us(zone, add_saturating(wall_us, MICROS_PER_DAY));
    int64_t by_old_offset = add_saturating(wall_us, -before_us);
    if (before_us == after_us) return by_old_offset;

    int64_t by_new_offset = add_saturating(wall_us, -after_us);
    bool old_holds = time_zone_offset_us(zone, by_old_offset) == before_us;
    bool new_holds = time_zone_offset_us(zone, by_new_offset) == after_us;
    return new_holds && (!old_holds || repeated == REPEATED_LATER) ? by_new_offset : by_old_offset;
}

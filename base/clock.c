#include "base/clock.h"

#include "base/file.h"

#include <sys/mman.h>
#include <time.h>

static const volatile int64_t *offset_seconds;

int64_t clock_now(void)
{
    return time(NULL) + (offset_seconds ? *offset_seconds : 0);
}

int64_t clock_monotonic_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms)
{
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};

    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}

bool clock_follow_file(struct ctx *c, const char *path)
{
    int fd = file_own(c, open(path, O_RDONLY | O_CLOEXEC));
    void *mapped = fd < 0 ? MAP_FAILED : mmap(NULL, sizeof(int64_t), PROT_READ, MAP_SHARED, fd, 0);

    if (mapped == MAP_FAILED)
        return fail_errno(c, E_INTERNAL, "Cannot read the clock file %s", path);
    offset_seconds = mapped;
    return true;
}

char *clock_format(struct ctx *c, int64_t time, const char *format)
{
    enum { MAX_BYTES = 64 };
    char *text = NEW(c, char, MAX_BYTES);
    struct tm fields;

    if (!gmtime_r(&(time_t){time}, &fields) || !strftime(text, MAX_BYTES, format, &fields))
        text[0] = '\0';
    return text;
}

char *clock_rfc3339(struct ctx *c, int64_t time)
{
    /* Lists call this for each row, and gmtime_r takes a lock that all threads share. */
    enum { DAYS_IN_400_YEARS = 146097, DAYS_FROM_MARCH_OF_YEAR_0 = 719468 };

    if (time < 0 || time >= INT64_C(253402300800)) /* the year 10000 */
        return clock_format(c, time, "%Y-%m-%dT%H:%M:%SZ");

    /* Years are counted from March, so that a leap day is the last of its year. */
    int64_t days = time / DAY + DAYS_FROM_MARCH_OF_YEAR_0, year = days * 400 / DAYS_IN_400_YEARS + 1, day;
    while ((day = days - (year * 365 + year / 4 - year / 100 + year / 400)) < 0)
        year--;
    int64_t month = (5 * day + 2) / 153;
    day -= (153 * month + 2) / 5;
    year += month >= 10;

    const int64_t pairs[] = {year / 100,        year % 100,           (month + 2) % 12 + 1, day + 1,
                             time % DAY / HOUR, time % HOUR / MINUTE, time % MINUTE};
    static const size_t places[] = {0, 2, 5, 8, 11, 14, 17};
    char *text = text_copy(c, "YYYY-MM-DDTHH:MM:SSZ");
    for (size_t i = 0; i < COUNT(pairs); i++) {
        text[places[i]] = (char)('0' + pairs[i] / 10);
        text[places[i] + 1] = (char)('0' + pairs[i] % 10);
    }
    return text;
}

static bool parse_time_of_day(const char *text, struct tm *fields)
{
    if (!strchr("Tt ", *text) || !(text = strptime(text + 1, "%H:%M:%S", fields)))
        return false;
    if (*text == '.')
        text += 1 + strspn(text + 1, DIGITS);
    text = text_equal(text, "z") ? "" : strptime(text, "%z", fields);
    return text && !*text;
}

bool clock_parse(const char *text, int64_t *time)
{
    struct tm fields = {.tm_hour = 23, .tm_min = 59, .tm_sec = 59};
    const char *rest = strspn(text, DIGITS) == 4 ? strptime(text, "%Y-%m-%d", &fields) : NULL;

    if (!rest || (*rest && !parse_time_of_day(rest, &fields)))
        return false;
    int day = fields.tm_mday;
    long zone = fields.tm_gmtoff;
    *time = timegm(&fields) - zone;
    return fields.tm_mday == day; /* timegm turns 30 February into March */
}

char *clock_duration(struct ctx *c, int64_t seconds)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{DAY, " d"}, {HOUR, " h"}, {MINUTE, " min"}, {1, " s"}};
    size_t unit = 0;

    while (unit < COUNT(units) - 1 && seconds < units[unit].seconds)
        unit++;
    int64_t small = unit < COUNT(units) - 1 ? seconds % units[unit].seconds / units[unit + 1].seconds : 0;
    return CONCAT(c, text_of_int(c, seconds / units[unit].seconds), units[unit].name, small ? " " : NULL,
                  small ? text_of_int(c, small) : NULL, small ? units[unit + 1].name : NULL);
}

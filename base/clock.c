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
    return clock_format(c, time, "%Y-%m-%dT%H:%M:%SZ");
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
    } units[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "min"}, {1, "s"}};
    size_t unit = 0;

    while (unit < COUNT(units) - 1 && seconds < units[unit].seconds)
        unit++;
    char *large = text_format(c, "%" PRId64 " %s", seconds / units[unit].seconds, units[unit].name);
    int64_t small = unit < COUNT(units) - 1 ? seconds % units[unit].seconds / units[unit + 1].seconds : 0;
    return small ? text_format(c, "%s %" PRId64 " %s", large, small, units[unit + 1].name) : large;
}

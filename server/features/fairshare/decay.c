#include "server/features/fairshare/decay.h"

#include "base/text.h"

#include <math.h>
#include <time.h>

struct decay decay_of(int64_t half_life_seconds, int64_t calc_period_seconds)
{
    if (half_life_seconds <= 0)
        return (struct decay){0, 1};

    double per_second = -log1p(-0.693 / (double)half_life_seconds); /* Slurm's own rounding of ln 2 */
    double per_period = per_second * (double)calc_period_seconds;
    return (struct decay){per_second, per_period > 0 ? per_period / expm1(per_period) : 1};
}

double usage_after(struct decay decay, struct pace pace, double seconds)
{
    if (decay.per_second == 0)
        return pace.usage + pace.rate * seconds;
    return pace.usage * exp(-decay.per_second * seconds)
         - pace.rate * decay.yield * expm1(-decay.per_second * seconds) / decay.per_second;
}

/* The time in which new usage comes to weigh, against old, what it would after `plain_seconds` without decay. */
static double seconds_worth(struct decay decay, double plain_seconds)
{
    if (!isfinite(plain_seconds) || plain_seconds < 0)
        return NEVER;
    return decay.per_second == 0 ? plain_seconds
                                 : log1p(decay.per_second * plain_seconds / decay.yield) / decay.per_second;
}

double seconds_until_part(struct decay decay, struct pace group, struct pace cluster, double part)
{
    double closing = part * cluster.rate - group.rate;

    return fabs(closing) < 1e-9 ? NEVER : seconds_worth(decay, (group.usage - part * cluster.usage) / closing);
}

double seconds_until_usage(struct decay decay, struct pace pace, double limit)
{
    double surplus = pace.rate - limit * decay.per_second / decay.yield; /* over the rate that only replaces decay */

    if (pace.usage >= limit)
        return 0;
    return surplus > 0 ? seconds_worth(decay, (limit - pace.usage) / surplus) : NEVER;
}

int64_t next_reset(const char *period, int64_t now)
{
    int months = text_equal(period, "monthly") ? 1 : text_equal(period, "quarterly") ? 3 : 12;
    struct tm day;

    if (text_equal(period, "none") || !localtime_r(&(time_t){now}, &day))
        return 0;
    if (text_has_word("daily weekly", period)) {
        day.tm_mday += text_equal(period, "daily") ? 1 : 7 - day.tm_wday;
    } else {
        day.tm_mon += months - day.tm_mon % months;
        day.tm_mday = 1;
    }
    return mktime(&(struct tm){.tm_year = day.tm_year, .tm_mon = day.tm_mon, .tm_mday = day.tm_mday, .tm_isdst = -1});
}

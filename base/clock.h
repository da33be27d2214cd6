/* Time, as seconds since 1970 in UTC. */
#pragma once

#include "base/ctx.h"

#include <pthread.h>

#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

int64_t clock_now(void);
/* For measuring and for time-outs. Never moved. */
int64_t clock_monotonic_ms(void);
/* pthread_cond_wait, which gives false once clock_monotonic_ms has reached the deadline. */
bool clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms);

/* Lets tests move time: clock_now adds the seconds in this file (one native int64_t), as it changes. */
MUST_USE bool clock_follow_file(struct ctx *c, const char *path);

#define HTTP_DATE "%a, %d %b %Y %H:%M:%S GMT"
/* strftime, in UTC. */
char *clock_format(struct ctx *c, int64_t time, const char *format);
char *clock_rfc3339(struct ctx *c, int64_t time);
/* Reads an RFC 3339 time, or a date, which stands for the last second of that day in UTC. */
MUST_USE bool clock_parse(const char *text, int64_t *time);
/* The two largest units: "2 h 5 min". */
char *clock_duration(struct ctx *c, int64_t seconds);

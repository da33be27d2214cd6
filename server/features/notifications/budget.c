#include "server/features/notifications/budget.h"

#include "db/db.h"
#include "server/core/messages/outbox.h"
#include "server/features/notifications/settings.h"

/* More than this in a minute is a burst. A summary waits for a lull, but not for longer than a minute. */
enum { BURST_MESSAGES = 12, LULL_SECONDS = 3 };

#define OVER_LIMIT_PAUSE_SECONDS (10 * MINUTE)

bool budget_pace(struct ctx *c, const json_t *waiting, const char *summary_kind, enum pace *pace)
{
    int64_t now = clock_now(), count = j_int(waiting, "count"), this_minute, this_hour, last_summary_at;

    if (!db_one(c,
                "SELECT sum(created_at > :now - 60), count(*), max(iif(kind = :summary_kind, created_at, 0))"
                " FROM message WHERE job_user = :username AND recipient = :recipient"
                " AND created_at BETWEEN :now - 3600 AND :now",
                IN(summary_kind, j_text(waiting, "username"),
                   NAMED(recipient, destination_recipient(j_text(waiting, "destination")))),
                OUT(&this_minute, &this_hour, &last_summary_at)))
        return false;

    bool is_over_limit = this_hour >= notification_config.messages_per_hour;
    bool is_burst = this_hour + count > notification_config.messages_per_hour || this_minute + count > BURST_MESSAGES;
    bool is_summary_due = (now - j_int(waiting, "newest") >= LULL_SECONDS || now - j_int(waiting, "oldest") >= MINUTE)
                       && now - last_summary_at >= (is_over_limit ? OVER_LIMIT_PAUSE_SECONDS : MINUTE);
    *pace = !is_burst ? PACE_EACH : is_summary_due ? PACE_SUMMARY : PACE_HOLD;
    return true;
}

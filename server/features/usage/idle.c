#include "server/features/usage/idle.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/messages/recipient.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/settings.h"

#include <math.h>
#include <sys/param.h>

enum { JOBS_IN_MAIL = 10 };

static const char *describe_jobs(struct ctx *c, const json_t *jobs)
{
    struct buffer text = buffer_new(c);
    size_t count = json_array_size(jobs);

    for (size_t i = 0; i < count && i < JOBS_IN_MAIL; i++) {
        const json_t *job = json_array_get(jobs, i);

        buffer_format(&text, "Job %s has not used %" PRId64 " of its %" PRId64 " GPU%s for %s:\n%s/jobs/%s\n\n",
                      j_text(job, "label"), j_int(job, "idle"), j_int(job, "gpus"), j_int(job, "gpus") == 1 ? "" : "s",
                      clock_duration(c, j_int(job, "seconds")), site.url, j_text(job, "label"));
    }
    if (count > JOBS_IN_MAIL)
        buffer_format(&text, "There are %zu more: %s/usage/efficiency\n\n", count - JOBS_IN_MAIL, site.url);
    buffer_add(&text, "An idle GPU counts against the group's fair share as much as a busy one, and nobody else can "
                      "have it. If the job is stuck or finished, cancel it.");
    return text.data;
}

static bool tell_about(struct ctx *c, const json_t *holder)
{
    const char *user = j_text(holder, "username"), *group = j_text(holder, "account");
    const char *text = describe_jobs(c, j_get(holder, "jobs"));
    json_t *people, *id;
    size_t i;

    if (!db_run(c, "REPLACE INTO idle_notice VALUES (:user, :group, :now)", IN(user, group))
        || !db_column(c,
                      "SELECT id FROM person WHERE state = 'active' AND ((username = :user AND uid IS NOT NULL)"
                      " OR id IN (SELECT person_id FROM member JOIN team ON team.id = team_id WHERE role = 'lead'"
                      " AND team.name = :group AND gid IS NOT NULL))",
                      IN(user, group), &people))
        return false;
    json_array_foreach (people, i, id) {
        struct recipient reader;

        if (!recipient_get(c, json_integer_value(id), &reader)
            || (!reader.is_unsubscribed
                && !message_person(c, reader.id, text_format(c, "Jobs of %s in %s hold idle GPUs", user, group), text)))
            return false;
    }
    return true;
}

static bool idle_tell(struct ctx *c)
{
    json_t *holders, *holder;
    size_t i;

    if (!db_rows(c,
                 "SELECT username, account, json_group_array(json_object('label', label, 'gpus', gpus, 'idle',"
                 " idle_gpus, 'seconds', idle_seconds)) AS jobs_json FROM gpu_use AS found WHERE idle_gpus"
                 " AND NOT EXISTS (SELECT 1 FROM idle_notice WHERE username = found.username"
                 " AND account = found.account AND told_at > :now - 86400) GROUP BY username, account",
                 IN(usage_config.idle_seconds, NAMED(stale_seconds, gpu_readings_stale_seconds()), NAMED(row_id, 0)),
                 &holders))
        return false;
    json_array_foreach (holders, i, holder)
        if (!tx_begin(c) || !tx_end(c, tell_about(c, holder)))
            return false;
    return true;
}

/* While Slurm does not answer, a job that looks idle may have ended. */
static bool tell_when_due(struct ctx *c, void *unused)
{
    struct contact contact;

    idle_teller.period_ms = (int)MIN(mirror_config.prometheus.interval_seconds, HOUR) * 1000;
    if (!*mirror_config.prometheus.url || !usage_config.mails_idle)
        return true;
    if (!mirror_contact(c, &contact))
        return false;
    return !contact.is_connected || idle_tell(c);
}

struct worker idle_teller = WORKER(.round = tell_when_due, .period_ms = 1000);

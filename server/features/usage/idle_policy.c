/* Readings carry the real time, as Slurm's do, so this goes by unixepoch() and not by the portal's clock. */
#include "server/features/usage/idle_policy.h"

#include "base/clock.h"
#include "base/log.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/settings.h"
#include "server/features/jobs/jobs.h"
#include "server/features/usage/idle.h"

#include <sys/param.h>

struct idle_policy idle_policy;

bool setting_idle_mode(struct ctx *c, const char *value, void *target)
{
    return (text_has_word("off dry_run cancel", value) || fail(c, E_INVALID, "must be off, dry_run or cancel"))
        && setting_text(c, value, target);
}

bool setting_exemptions(struct ctx *c, const char *value, void *target)
{
    for (char **word = text_split(c, value, ' '); *word; word++) {
        size_t kind = strcspn(*word, ":");

        if (**word
            && (!text_has_word("user group partition qos", text_from(c, *word, kind)) || strlen(*word) < kind + 2
                || strchr(*word, ',')))
            return fail(
                c, E_INVALID,
                "must be words such as user:NAME, group:NAME, partition:NAME and qos:NAME, with spaces between them");
    }
    return setting_text(c, value, target);
}

static bool is_exempt(struct ctx *c, const json_t *job)
{
    static const char *const kinds[][2] = {
        {"user:", "username"}, {"group:", "account"}, {"partition:", "partition"}, {"qos:", "qos"}};

    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_has_word(idle_policy.exempt, CONCAT(c, kinds[i][0], j_text(job, kinds[i][1]))))
            return true;
    return false;
}

static bool set_state(struct ctx *c, const json_t *job, const char *state)
{
    return db_run(
               c,
               "REPLACE INTO idle_warning VALUES (:job_id, :started, :state, :label, :username, :account, unixepoch())",
               IN(j_int(job, "job_id"), j_int(job, "started"), state, j_text(job, "label"), j_text(job, "username"),
                  j_text(job, "account")))
        && audit(c, CONCAT(c, "job.idle_", state), CONCAT(c, "job ", j_text(job, "label")),
                 CONCAT(c, "of ", j_text(job, "username")));
}

static bool warn(struct ctx *c, const json_t *job)
{
    const char *label = j_text(job, "label");

    return set_state(c, job, "warned")
        && message_person(
               c, j_int(job, "person_id"), text_format(c, "Job %s will be cancelled: its GPUs are idle", label),
               text_format(c,
                           "Job %s has used none of its GPUs for %s. Unless it uses one, it will be cancelled in %s. "
                           "To keep it, press \"I need it\" on its page.\n\n%s",
                           label, clock_duration(c, j_int(job, "idle_seconds")),
                           clock_duration(c, idle_policy.grace_seconds), site_link(c, "/jobs/%s", label)));
}

/* While others were being cancelled, this one may have become busy, lost its readings, or been said to be needed. */
static bool cancel(struct ctx *c, const json_t *found)
{
    bool is_still_warned;
    struct job job;

    if (!db_one(
            c,
            "SELECT count(*) FROM idle_warning JOIN wholly_idle_job USING (job_id, started_at) WHERE job_id = :job_id"
            " AND started_at = :started AND state = 'warned' AND idle_since <= changed_at",
            IN(j_int(found, "job_id"), j_int(found, "started"), NAMED(stale_seconds, gpu_readings_stale_seconds())),
            OUT(&is_still_warned))
        || !job_find(c, j_text(found, "label"), &job))
        return false;
    if (!is_still_warned || job.is_whole_array || job.details->started_at != j_int(found, "started"))
        return true;
    return jobs_cancel(c, &job) && tx_begin(c) && tx_end(c, set_state(c, found, "cancelled"));
}

static bool act_on(struct ctx *c, const json_t *job)
{
    bool is_dry = text_equal(idle_policy.mode, "dry_run");
    const char *state = j_text(job, "state");

    if (is_exempt(c, job))
        return true;
    if (!state)
        return tx_begin(c) && tx_end(c, is_dry ? set_state(c, job, "would_warn") : warn(c, job));
    if (!j_bool(job, "is_due") || !text_has_word("warned would_warn", state))
        return true;
    return is_dry ? tx_begin(c) && tx_end(c, set_state(c, job, "would_cancel")) : cancel(c, job);
}

/* A warning holds only while the job stays idle without a gap in its readings, and in the mode that gave it. */
static bool forget_warnings(struct ctx *c, int64_t stale_seconds)
{
    return db_run(
        c,
        "DELETE FROM idle_warning WHERE (changed_at < unixepoch() - 30 * 86400 AND (job_id, started_at) NOT IN"
        " (SELECT job_id, started_at FROM holding_job))"
        " OR iif(:mode = 'cancel', state GLOB 'would_*', state = 'warned')"
        " OR (state IN ('warned', 'would_warn') AND NOT EXISTS (SELECT 1 FROM wholly_idle_job job"
        " WHERE job.job_id = idle_warning.job_id AND job.started_at = idle_warning.started_at"
        " AND idle_since <= changed_at))",
        IN(idle_policy.mode, stale_seconds));
}

static bool enforce(struct ctx *c, void *unused)
{
    int64_t stale_seconds = gpu_readings_stale_seconds();
    struct contact contact;
    json_t *jobs, *job;
    size_t i;

    idle_policy_worker.period_ms = (int)MIN(mirror_config.prometheus.interval_seconds, MINUTE) * 1000;
    if (text_equal(idle_policy.mode, "off"))
        return true;
    /* Only someone who can be warned has a job cancelled. */
    if (!mirror_contact(c, &contact) || !forget_warnings(c, stale_seconds)
        || !db_rows(c,
                    "SELECT job_id, started_at AS started, job.label, job.username, job.account, partition, qos,"
                    " person.id AS person_id, read_at - idle_since AS idle_seconds, warning.state,"
                    " read_at >= changed_at + :grace_seconds AS is_due FROM wholly_idle_job job"
                    " JOIN person ON person.username = job.username AND person.state = 'active' AND uid IS NOT NULL"
                    " LEFT JOIN idle_warning warning USING (job_id, started_at)"
                    " WHERE :is_connected AND read_at - idle_since >= :idle_seconds",
                    IN(idle_policy.grace_seconds, contact.is_connected, usage_config.idle_seconds, stale_seconds),
                    &jobs))
        return false;
    c->actor = (struct actor){.name = "the idle-GPU policy", .is_admin = true};
    json_array_foreach (jobs, i, job)
        if (!act_on(c, job))
            log_warning("The idle-GPU policy left job %s as it is: %s", j_text(job, "label"), recover(c).message);
    return true;
}

struct worker idle_policy_worker = WORKER(.round = enforce, .period_ms = 1000);

bool idle_policy_show(struct ctx *c, struct request *r)
{
    json_t *deeds;

    if (!db_rows(c,
                 "SELECT label AS id, username AS user, state, changed_at FROM idle_warning WHERE :admin"
                 " ORDER BY changed_at DESC LIMIT 50",
                 IN(), &deeds))
        return false;
    j_set(r->view, "policy",
          OBJECT(c, {"mode", J(idle_policy.mode)}, {"idle_seconds", J(usage_config.idle_seconds)},
                 {"grace_seconds", J(idle_policy.grace_seconds)}, {"deeds", J(deeds)},
                 {"has_prometheus", J((bool)*mirror_config.prometheus.url)}));
    return true;
}

bool idle_policy_show_job(struct ctx *c, struct request *r, const struct job *job)
{
    json_t *warnings;

    if (!text_equal(idle_policy.mode, "cancel") || job->is_over)
        return true;
    if (!db_rows(c,
                 "SELECT state = 'needed' AS is_needed, changed_at + :grace_seconds AS cancel_at FROM idle_warning"
                 " WHERE job_id = :run_id AND started_at = :started_at AND state IN ('warned', 'needed')",
                 IN(idle_policy.grace_seconds, job->details->run_id, job->details->started_at), &warnings))
        return false;
    j_set(r->view, "idle_warning", json_array_get(warnings, 0));
    return true;
}

bool keep_job(struct ctx *c, struct request *r)
{
    struct job job;

    if (!job_find(c, path_text(r, "id"), &job)
        || !(job.details->is_mine || fail(c, E_FORBIDDEN, "Only %s can say that this job is needed.", job.user))
        || !job_check_takes_steps(c, &job))
        return false;
    json_t *run = OBJECT(c, {"job_id", J(job.details->run_id)}, {"started", J(job.details->started_at)},
                         {"label", J(job.label)}, {"username", J(job.user)}, {"account", J(job.account)});
    return tx_begin(c) && tx_end(c, set_state(c, run, "needed"))
        && reply_done(r, CONCAT(c, "/jobs/", job.label), "It will not be cancelled for idle GPUs.");
}

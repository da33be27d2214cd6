/* Events, from the mirror's rows. */
#include "server/features/notifications/workers.h"

#include "db/db.h"
#include "server/core/messages/outbox.h"
#include "server/core/mirror/mirror.h"
#include "server/features/notifications/events.h"
#include "server/features/notifications/routing.h"

#include <stdlib.h>
#include <sys/param.h>

enum { BATCH_ROWS = 200, SUBMISSION_WAIT_SECONDS = 3, LOG_SECONDS = 3600 };

/* Older news is not told. Events are remembered for longer, so that none is told twice. */
#define NEWS_SECONDS (14 * DAY)
#define MEMORY_SECONDS (30 * DAY)

static struct event event_of(const json_t *run, const char *kind, int64_t occurred_at)
{
    const char *label = j_text(run, "label"), *index = strchr(label, '_');
    int64_t started_at = j_int(run, "started");

    return (struct event){
        .slurm = {.kind = kind,
                  .job_id = j_int(run, "job_id"),
                  .base_id = j_int(run, "base_id"),
                  .task = index ? strtoll(index + 1, NULL, 10) : -1,
                  .is_array = j_bool(run, "is_array"),
                  .label = label,
                  .run = j_int(run, "number"),
                  .user = j_text(run, "username"),
                  .account = j_text(run, "account"),
                  .name = j_text(run, "name"),
                  .state = j_text(run, "state"),
                  .nodes = started_at ? j_text(run, "nodes") : "",
                  .exit_code = j_int(run, "exit_code"),
                  .signal = j_int(run, "signal"),
                  .run_seconds = started_at ? MAX(occurred_at - started_at - j_int(run, "uncounted_seconds"), 0) : 0,
                  .occurred_at = occurred_at},
        .is_mirrored = true,
        .submitted_at = j_int(run, "submitted")};
}

/* A row shows only its latest state, so each change tells all that has happened to the run. */
static bool follow_run(struct ctx *c, const json_t *run, int64_t since)
{
    int64_t now = clock_now(), started_at = j_int(run, "started"), ended_at = j_int(run, "ended");
    struct event requeue = event_of(run, "requeue", now), start = event_of(run, "start", started_at),
                 end = event_of(run, "end", ended_at ? ended_at : now);

    requeue.slurm.run--;
    requeue.slurm.run_seconds = 0;
    /* A run on its way back into the queue may show the next run's count, under which its start would seem new. */
    if (j_bool(run, "is_superseded") && j_bool(run, "is_start_followed"))
        return true;
    if (j_int(run, "part") > 0) /* the first part stands for its job */
        return true;
    if (j_bool(run, "is_resized"))
        started_at = requeue.submitted_at = 0; /* an earlier row has told of those */
    return (requeue.slurm.run < 0 || requeue.submitted_at < since || route_by_account(c, &requeue))
        && (started_at < since || route_by_account(c, &start))
        && (!j_bool(run, "is_over") || j_bool(run, "is_superseded") || (ended_at ? ended_at : end.submitted_at) < since
            || route_by_account(c, &end));
}

static bool follow_runs(struct ctx *c, const json_t *runs, int64_t since)
{
    json_t *run = NULL;
    size_t i;

    json_array_foreach (runs, i, run)
        if (!follow_run(c, run, since))
            return false;
    return db_run(c, "UPDATE mirror_cursor SET change = ?", IN(j_int(run, "change")));
}

bool follow_mirror(struct ctx *c)
{
    int64_t cursor, since;
    bool is_submitting;
    json_t *runs;

    /* A short job can end before the portal has recorded that it sent it. */
    if (!db_one(c, "SELECT change, max(began_at, :now - ?) FROM mirror_cursor", IN(NEWS_SECONDS), OUT(&cursor, &since))
        || !db_rows(c, "SELECT * FROM job_run WHERE change > :cursor ORDER BY change LIMIT :batch_rows",
                    IN(cursor, BATCH_ROWS), &runs)
        || !db_one(c,
                   "SELECT count(*) FROM (SELECT state, created_at FROM submission ORDER BY id DESC LIMIT 20)"
                   " WHERE state = 'sending' AND created_at BETWEEN :now - ? AND :now",
                   IN(SUBMISSION_WAIT_SECONDS), OUT(&is_submitting)))
        return false;
    if (since > clock_now()) /* the clock was set back */
        return db_run(c, "UPDATE mirror_cursor SET began_at = :now", IN());
    if (!json_array_size(runs) || is_submitting)
        return true;
    if (!(tx_begin(c) && tx_end(c, follow_runs(c, runs, since))))
        return false;
    if (json_array_size(runs) == BATCH_ROWS)
        worker_wake(&announcer);
    return true;
}

bool follow_prepare(struct ctx *c)
{
    return db_run(c,
                  "UPDATE mirror_cursor SET change = 0 WHERE change > (SELECT coalesce(max(change), 0)"
                  " FROM mirror.job)",
                  IN());
}

/* Only what Slurm's last answer showed counts: the job may have ended since. */
bool warn_of_limits(struct ctx *c)
{
    struct contact contact;
    json_t *runs, *run;
    size_t i;

    if (!mirror_contact(c, &contact))
        return false;
    if (!contact.is_connected)
        return true;
    if (!db_rows(c,
                 "SELECT * FROM job_run WHERE id IN (SELECT id FROM mirror.job WHERE NOT is_over AND NOT is_lost"
                 " AND +job.state = 'RUNNING' AND part <= 0 AND (coalesce(ends_by_at,"
                 " started_at + limit_seconds) - (SELECT read_at FROM mirror.contact)) * 10 <= limit_seconds"
                 " AND +job.username IN (SELECT username FROM notification_choice"
                 " JOIN person ON person.id = person_id WHERE instr(events, 'time_limit'))"
                 " AND NOT EXISTS (SELECT 1 FROM job_event event WHERE event.label = job.label"
                 " AND kind = 'limit_90' AND run = restarts AND is_mirrored AND occurred_at >= started_at)"
                 " LIMIT ?)",
                 IN(BATCH_ROWS), &runs))
        return false;
    json_array_foreach (runs, i, run) {
        struct event event = event_of(run, "limit_90", clock_now());

        if (!(tx_begin(c) && tx_end(c, route_by_account(c, &event))))
            return false;
    }
    return true;
}

bool forget_old(struct ctx *c)
{
    int64_t before = clock_now() - MEMORY_SECONDS;

    return db_run(c, "UPDATE job_event SET log_tail = NULL WHERE log_tail IS NOT NULL AND due_at < :now - ?",
                  IN(LOG_SECONDS))
        && db_run(c, "DELETE FROM job_event WHERE due_at < ? AND array_id IS NULL", IN(before))
        && db_run(c, "DELETE FROM job_array WHERE touched_at < ?", IN(before))
        && db_run(c, "DELETE FROM addressee WHERE used_at < ?", IN(before)) && outbox_forget_job_messages(c, before);
}

static bool keep_time(struct ctx *c, void *unused)
{
    static int64_t tidied_ms;

    if (clock_monotonic_ms() - tidied_ms < 10 * MINUTE * 1000)
        return warn_of_limits(c);
    tidied_ms = clock_monotonic_ms();
    return forget_old(c) && warn_of_limits(c);
}

struct worker timekeeper = WORKER(.round = keep_time, .period_ms = 3000);

#include "server/features/notifications/events.h"

#include "db/db.h"

/* How long a message waits for the mirror's figures, and for accounting and the log. */
enum { MIRROR_WAIT_SECONDS = 2, DETAILS_WAIT_SECONDS = 3 };

bool state_is_failure(const char *state)
{
    return !text_has_word("COMPLETED CANCELLED UNKNOWN", state);
}

/* A first run that comes well after an array has finished belongs to a new one. The old one stays, as its digest may
 * be still to go. */
static bool retire_older_array(struct ctx *c, const struct event *event, int64_t since)
{
    const struct slurm_event *slurm = &event->slurm;

    return slurm->run || text_has_word("requeue stage_out", slurm->kind)
        || db_run(c,
                  "UPDATE job_array SET is_replaced = 1 WHERE username = :user AND base_id = :base_id"
                  " AND NOT is_replaced AND last_event_at < :since AND (:is_mirrored OR is_summed_up"
                  " OR (task_count AND ended_count >= task_count) OR (is_mirrored AND NOT EXISTS (SELECT 1"
                  " FROM mirror.job WHERE job.base_id = job_array.base_id"
                  " AND submitted_at <= last_event_at + :slack AND (NOT is_over"
                  " OR ended_at > last_event_at + :slack))))",
                  IN(slurm->user, slurm->base_id, since, event->is_mirrored, NAMED(slack, CLOCK_SLACK_SECONDS)));
}

static bool record_array(struct ctx *c, struct event *event)
{
    const struct slurm_event *slurm = &event->slurm;

    return db_one(c,
                  "INSERT INTO job_array (username, base_id, name, task_count, is_mirrored, is_summed_up,"
                  " first_event_at, last_event_at, touched_at) VALUES (:user, :base_id, :name, :task_count,"
                  " :is_mirrored, :is_summed_up, :occurred_at, :occurred_at, :now) ON CONFLICT DO UPDATE"
                  " SET task_count = max(task_count, excluded.task_count), is_mirrored = is_mirrored"
                  " OR excluded.is_mirrored, is_summed_up = is_summed_up OR excluded.is_summed_up,"
                  " first_event_at = min(first_event_at, :occurred_at), last_event_at = max(last_event_at,"
                  " :occurred_at) RETURNING id",
                  IN(slurm->user, slurm->base_id, slurm->name, slurm->task_count, event->is_mirrored,
                     NAMED(is_summed_up, slurm->is_summary && text_equal(slurm->kind, "end")), slurm->occurred_at),
                  OUT(&event->array_id));
}

/* A task that ends after the array's digest has gone makes that digest out of date. */
static bool count_in_array(struct ctx *c, const struct event *event)
{
    bool ends_task = event->slurm.task >= 0 && text_equal(event->slurm.kind, "end");

    return db_run(c,
                  "UPDATE job_array SET touched_at = :now, ended_count = ended_count + (:ends_task"
                  " AND NOT EXISTS (SELECT 1 FROM job_event WHERE label = :label AND kind = 'end'"
                  " AND +array_id = job_array.id AND job_event.id <> :id)) WHERE id = :array_id",
                  IN(ends_task, event->slurm.label, event->id, event->array_id))
        && (!ends_task
            || db_run(c, "UPDATE digest SET is_open = 1 WHERE array_id = ? AND kind = 'end'", IN(event->array_id)));
}

static bool add(struct ctx *c, const struct recipient *owner, struct event *event)
{
    const struct slurm_event *slurm = &event->slurm;
    bool needs_details = text_equal(slurm->kind, "end") && !slurm->is_array && *slurm->nodes
                      && (owner->choices.has_log || slurm->run_seconds >= HINT_AFTER_SECONDS);

    return db_one(c,
                  "INSERT INTO job_event (username, label, run, kind, job_id, array_id, task, name, state, nodes,"
                  " exit_code, signal, run_seconds, occurred_at, is_mirrored, needs_details, due_at)"
                  " VALUES (:user, :label, :run, :kind, :job_id, nullif(:array_id, 0), nullif(:task, -1), :name,"
                  " :state, :nodes, :exit_code, :signal, :run_seconds, :occurred_at, :is_mirrored, :needs_details,"
                  " :now + :wait_seconds) RETURNING id",
                  IN(slurm->user, slurm->label, slurm->run, slurm->kind, slurm->job_id, event->array_id, slurm->task,
                     slurm->name, slurm->state, slurm->nodes, slurm->exit_code, slurm->signal, slurm->run_seconds,
                     slurm->occurred_at, event->is_mirrored, needs_details,
                     NAMED(wait_seconds, needs_details ? DETAILS_WAIT_SECONDS : MIRROR_WAIT_SECONDS)),
                  OUT(&event->id))
        && (!event->array_id || count_in_array(c, event));
}

/* Slurm mails an end as it begins, and may name the cause only afterwards. */
static bool confirm(struct ctx *c, const struct event *event)
{
    const struct slurm_event *slurm = &event->slurm;

    return db_run(c, "UPDATE job_event SET is_mirrored = 1 WHERE id = ?", IN(event->id))
        && (!text_equal(slurm->kind, "end") || text_equal(slurm->state, "UNKNOWN")
            || db_run(c, "UPDATE job_event SET state = :state, exit_code = :exit_code, signal = :signal WHERE id = :id",
                      IN(slurm->state, slurm->exit_code, slurm->signal, event->id)));
}

bool event_record(struct ctx *c, const struct recipient *owner, struct event *event)
{
    const struct slurm_event *slurm = &event->slurm;
    /* An older event under this id was another job's: Slurm reuses ids. */
    int64_t since = (event->is_mirrored ? event->submitted_at : slurm->occurred_at) - CLOCK_SLACK_SECONDS;

    event->array_id = 0;
    if (slurm->is_array && !(retire_older_array(c, event, since) && record_array(c, event)))
        return false;
    if (db_one(c,
               "SELECT id FROM job_event WHERE label = :label AND kind = :kind AND run = :run"
               " AND username = :user AND occurred_at >= :since AND NOT (run = 0 AND kind IN ('start', 'end')"
               " AND EXISTS (SELECT 1 FROM mirror.job WHERE job.label = job_event.label AND NOT restarts"
               " AND NOT is_resized AND seen_round AND submitted_at > occurred_at"
               " AND submitted_at <= :occurred_at)) ORDER BY id DESC",
               IN(slurm->label, slurm->kind, slurm->run, slurm->user, since, slurm->occurred_at), OUT(&event->id)))
        return !event->is_mirrored || confirm(c, event);
    return recover_from(c, E_NOT_FOUND) && add(c, owner, event);
}

/* What the cluster must be asked for: a job's usage, and the end of its log. A message goes without them if they are
 * late. */
#include "server/features/notifications/workers.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/core/messages/recipient.h"
#include "server/core/mirror/jobs.h"
#include "server/features/jobs/jobs.h"
#include "server/features/notifications/events.h"
#include "slurm/job.h"
#include "slurm/usage.h"

enum { LOG_LINES = 20, LOG_BYTES = 1500, READ_BYTES = 16384 };

/* Accounting hears of an end a moment after the controller. Until then this is E_NOT_FOUND. */
static bool fetch_usage(struct ctx *c, const json_t *event)
{
    json_t *arguments = OBJECT(c, {"what", J("past_job")}, {"job", J(j_text(event, "label"))}), *reply;
    struct buffer data = buffer_new(c);

    if (!agent_stream(c, "slurm.read", arguments, sink_into(&data), NULL)
        || !j_parse(c, bytes_of(text_mend(c, data.data, data.size)), &reply))
        return false;

    json_t *runs = j_get(reply, "jobs"), *last = json_array_get(runs, json_array_size(runs) - 1);
    if (!last || !slurm_job_from_accounting(c, last).is_over)
        return fail(c, E_NOT_FOUND, "Accounting has not heard of the end yet.");
    struct slurm_usage usage = slurm_usage_of(last);
    return db_run(c,
                  "UPDATE job_event SET cpu_seconds = :cpu_seconds, peak_memory_bytes = :peak_memory_bytes"
                  " WHERE id = :id",
                  IN(usage.cpu_seconds, usage.peak_memory_bytes, j_int(event, "id")));
}

static const char *last_lines(struct ctx *c, const char *log)
{
    const char *text = text_trim(c, job_log_for_display(c, log)), *end = text + strlen(text), *start = end;

    for (int lines = 0; start > text && end - start < LOG_BYTES; start--)
        if (start[-1] == '\n' && ++lines == LOG_LINES)
            break;
    return text_mend(c, start, (size_t)(end - start));
}

static bool fetch_log(struct ctx *c, const json_t *event)
{
    struct recipient owner;
    struct job job;
    json_t *chunk;

    if (!recipient_named(c, j_text(event, "username"), &owner))
        return false;
    if (!owner.choices.has_log)
        return true;
    c->actor = (struct actor){owner.id, owner.username};
    return job_find(c, j_text(event, "label"), &job)
        && (job.details->started_at || fail(c, E_NOT_FOUND, "The mirror has not seen it start yet."))
        && job_log_read(c, &job, state_is_failure(j_text(event, "state")), -READ_BYTES, &chunk)
        && db_run(c, "UPDATE job_event SET log_tail = :log_tail WHERE id = :id",
                  IN(NAMED(log_tail, last_lines(c, j_text(chunk, "text"))), j_int(event, "id")));
}

/* Only what is not there yet is worth another try. */
static bool is_settled(struct ctx *c, bool ok)
{
    return ok || recover(c).code != E_NOT_FOUND;
}

static bool fetch_details(struct ctx *c, void *unused)
{
    json_t *event;

    if (!db_row(c,
                "SELECT event.id, username, label, state, run_seconds FROM notice"
                " JOIN job_event event ON event.id = event_id WHERE message_id IS NULL AND needs_details"
                " AND +due_at > :now ORDER BY random() LIMIT 1",
                IN(), &event))
        return recover_from(c, E_NOT_FOUND);
    bool has_log = is_settled(c, fetch_log(c, event));
    bool has_usage = j_int(event, "run_seconds") < HINT_AFTER_SECONDS || is_settled(c, fetch_usage(c, event));
    if (!has_log || !has_usage)
        return true;
    if (!db_run(c, "UPDATE job_event SET needs_details = 0 WHERE id = ?", IN(j_int(event, "id"))))
        return false;
    worker_wake(&announcer);
    worker_wake(&detail_fetcher);
    return true;
}

struct worker detail_fetcher = WORKER(.round = fetch_details, .period_ms = 300);

#include "server/features/submit/lost.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/mirror/jobs.h"
#include "server/core/portal/feature.h"

#include <unistd.h>

#define SEARCH_SECONDS DAY

int64_t submissions_kept_seconds;

enum { WAIT_MS = 4000, POLL_MICROSECONDS = 200000 };

/* Only its mark tells a job for certain. Slurm's clock may differ a little from ours. */
static bool find_by_mark(struct ctx *c, int64_t id, int64_t *job_id, const char **name)
{
    return db_one(c,
                  "SELECT base_id, job_name FROM submission JOIN person ON person.id = person_id"
                  " CROSS JOIN mirror.job INDEXED BY job_by_user WHERE submission.id = ?"
                  " AND submission.state = 'unknown' AND job.username = person.username AND (NOT job.is_array"
                  " OR job.array_row = job.id) AND job.position > (submission.created_at - 300)" AS_POSITION
                  " AND mark IN (job.extra, job.comment) LIMIT 1",
                  IN(id), OUT(job_id, name));
}

static bool claim(struct ctx *c, int64_t id)
{
    const char *name;
    int64_t job_id;

    if (!find_by_mark(c, id, &job_id, &name))
        return recover_from(c, E_NOT_FOUND);
    return tx_begin(c)
        && tx_end(c, db_run(c, "UPDATE submission SET state = 'sent', job_id = :job_id WHERE id = :id", IN(job_id, id))
                         && audit(c, "job.found", text_format(c, "job %" PRId64, job_id), name));
}

static bool claim_all(struct ctx *c, void *state)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(c, "SELECT id FROM submission WHERE state = 'unknown' AND created_at > :now - ?", IN(SEARCH_SECONDS),
                   &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!claim(c, json_integer_value(id)))
            return false;
    return true;
}

struct worker lost_finder = WORKER(.round = claim_all, .period_ms = 3000);

bool lost_await(struct ctx *c, int64_t submission_id, int64_t *job_id)
{
    int64_t deadline_ms = clock_monotonic_ms() + WAIT_MS;

    do {
        worker_await_round(&lost_finder, WAIT_MS);
        if (!db_one(c, "SELECT job_id FROM submission WHERE id = ?", IN(submission_id), OUT(job_id)))
            return false;
    } while (!*job_id && clock_monotonic_ms() < deadline_ms && usleep(POLL_MICROSECONDS) == 0);
    return true;
}

bool lost_of_mine(struct ctx *c, json_t **rows)
{
    return db_rows(c,
                   "SELECT job_name AS name, created_at AS sent_at FROM submission"
                   " WHERE state = 'unknown' AND created_at > :now - ? AND person_id = :me ORDER BY id DESC LIMIT 3",
                   IN(SEARCH_SECONDS), rows);
}

bool lost_recover(struct ctx *c)
{
    return db_run(c, "UPDATE submission SET state = 'unknown' WHERE state = 'sending'", IN());
}

/* Ids rise with time, so the oldest rows are found without an index. */
bool submissions_prune(struct ctx *c, int64_t before, bool *has_pruned)
{
    return db_run(c,
                  "DELETE FROM submission WHERE id IN (SELECT id FROM submission ORDER BY id"
                  " LIMIT :retention_batch) AND created_at < :before",
                  IN(RETENTION_BATCH, before))
        && db_has_changed(c, has_pruned);
}

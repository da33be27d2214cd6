#include "server/jobs/jobs.h"

#include "base/clock.h"
#include "base/worker.h"
#include "db/db.h"
#include "server/http/site.h"
#include "server/people/people.h"
#include "server/submit/submit.h"

static const char *verb(const char *state)
{
    if (text_equal(state, "COMPLETED"))
        return "completed";
    if (text_equal(state, "CANCELLED"))
        return "was cancelled";
    return text_equal(state, "FAILED") ? "failed" : "ended";
}

static bool announce(struct ctx *c, const json_t *submission)
{
    struct job job;

    c->actor.id = j_int(submission, "person_id"); /* the mail holds what its reader may see */
    if (!jobs_find(c, j_text(submission, "label"), &job))
        return false;

    const char *state = j_text(job.value, "state");
    const char *title = text_format(c, "Job %s (%.100s) %s", job.label, j_text(job.value, "name"), verb(state));
    const char *text =
        text_format(c, "%s.\n%s\n\nState:    %s\nRun time: %s\nGPUs:     %" PRId64 "\nOutput:   %s\n\n%s", title,
                    j_text(job.value, "explanation"), state, clock_duration(c, j_int(job.value, "run_seconds")),
                    j_int(job.value, "gpus"), job.output_path, site_link(c, "/jobs/%s", job.label));
    return db_run(c, "UPDATE submission SET is_announced = 1 WHERE id = ?", IN(j_int(submission, "id")))
        && people_mail(c, c->actor.id, text_mend(c, title, strlen(title)), text_mend(c, text, strlen(text)));
}

static bool announce_ended(struct ctx *c, void *state)
{
    json_t *ended, *submission;
    size_t i;

    if (!db_rows(c,
                 "SELECT submission.id, person_id, label FROM submission JOIN person ON person.id = person_id"
                 " JOIN mirror.job ON " JOB_OF_SUBMISSION " WHERE submission.state = 'sent' AND NOT is_announced"
                 " GROUP BY submission.id HAVING min(is_over) LIMIT 100",
                 IN(), &ended))
        return false;
    json_array_foreach (ended, i, submission)
        if (!(tx_begin(c) && tx_end(c, announce(c, submission))))
            return false;
    return true;
}

struct worker announcer = WORKER(.round = announce_ended, .period_ms = 500);

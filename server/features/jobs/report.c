#include "server/features/jobs/report.h"

#include "agent/client.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"

bool show_report(struct ctx *c, struct request *r)
{
    struct buffer reply = buffer_new(c);
    json_t *report;
    struct job job;

    if (!job_find(c, path_text(r, "id"), &job)
        || (job.is_whole_array && !fail(c, E_CONFLICT, "This is an array. Choose one of its tasks."))
        || !mirror_require_cluster(c)
        || !agent_stream(c, "slurm.read",
                         OBJECT(c, {"what", J("job_report")}, {"job", J(job.label)}, {"user", J(job.user)}),
                         sink_into(&reply), NULL)
        || !j_parse(c, buffer_bytes(&reply), &report))
        return false;
    /* The fields have its command, its paths and its comment. */
    if (!job.details->is_mine && !c->actor.is_admin)
        j_set(report, "raw", json_null());
    j_set(r->view, "job", OBJECT(c, {"id", J(job.label)}, {"name", J(job.name)}, {"state", J(job.state)}));
    return reply_value(r, report);
}

#include "slurm/submit.h"

bool slurm_submit(struct ctx *c, const struct slurm *slurm, json_t *description, int64_t *job_id)
{
    json_t *reply;
    bool ok = slurm_call(c, slurm, "POST", "slurm/job/submit", OBJECT(c, {"job", J(description)}), &reply);

    /* A reply with an id means that the job exists, whatever errors come with it. */
    *job_id = j_int(reply, "job_id");
    if (*job_id <= 0)
        return ok && fail(c, E_UNCERTAIN, "Slurm's reply holds no job id.");
    recover(c);
    return true;
}

#include "slurm/submit.h"

bool slurm_submit(struct ctx *c, const struct slurm *slurm, const json_t *request, json_t *warnings, int64_t *job_id)
{
    json_t *reply;
    bool ok = slurm_call(c, slurm, "POST", "slurm/job/submit", request, &reply);
    const char *message = text_trim(c, or_empty(j_text(reply, "job_submit_user_msg")));

    /* A reply with an id means that the job exists, whatever errors come with it. */
    *job_id = j_int(reply, "job_id");
    if (*job_id <= 0 && !ok)
        return *message && reword(c, "%s %.500s", c->error.message, message);
    if (*job_id <= 0)
        return fail(c, E_UNCERTAIN, "Slurm's reply holds no job id.");
    recover(c);
    if (*message)
        j_push(warnings, text_format(c, "Slurm says: %.500s", message));
    return true;
}

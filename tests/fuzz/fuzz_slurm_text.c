#include "fuzz.h"

#include "slurm/commands.h"
#include "slurm/job_report.h"
#include "slurm/member_limits.h"
#include "slurm/priority.h"
#include "slurm/site_config.h"
#include "slurm/v38.h"

static char **outputs;

/* Each command prints the next part of the input. Form feeds divide them. */
bool slurm_run(struct ctx *c, const struct slurm *slurm, const char *const *argv, const char **output)
{
    if (!*outputs)
        return fail(c, E_UNAVAILABLE, "It failed.");
    *output = *outputs++;
    return true;
}

static void read_shares(struct ctx *c, const char *text)
{
    struct share_lineage lineage = {c};
    struct share share;

    for (char **line = text_split(c, text, '\n'); *line && v38_read_share(c, &lineage, *line, &share); line++)
        require(share.account && share.parent && share.shares >= SHARES_OF_PARENT);
}

void fuzz(struct ctx *c, struct bytes input)
{
    const struct slurm slurm = {.version = SLURM_LEGACY_VERSION, .cluster = "sample"};
    const char *text = text_mend(c, input.data, input.size);
    char **parts = text_split(c, text, '\f');
    json_t *found;

    outputs = parts;
    if (slurm_job_report(c, &slurm, "7", "kim", &found))
        require(j_text(found, "raw") && json_array_size(j_get(found, "steps")) <= 200);
    outputs = parts;
    if (slurm_read_member_limits(c, &slurm, "kim", "lab", &found))
        require(!json_array_size(found) || j_text(json_array_get(found, 0), "partition"));
    outputs = parts;
    if (slurm_read_member_caps(c, &slurm, "kim", "lab", &found))
        require(j_int(found, "compute") >= -1);
    outputs = parts;
    if (slurm_read_config(c, &slurm, SLURM_DATABASE, &found))
        require(j_text(found, "PrivateData"));
    outputs = parts;
    if (slurm_priority_settings(c, &slurm, &found))
        require(j_int(found, "half_life_seconds") >= 0 && j_int(found, "dampening") >= 1);
    read_shares(c, text);
}

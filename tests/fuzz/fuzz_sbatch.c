#include "fuzz.h"

#include "slurm/rest.h"
#include "slurm/sbatch.h"

void fuzz(struct ctx *c, struct bytes input)
{
    const struct sbatch_shell shell = {"/home/sample", "head", "0022", j_object(c)};
    struct sbatch_job job;
    json_t *request;

    if (!text_is_utf8(input.data, input.size) || !sbatch_read(c, input.data, &job))
        return;
    sbatch_needs(c, &job);
    for (int version = SLURM_LEGACY_VERSION; version <= SLURM_NEWEST_VERSION; version += 2) {
        if (sbatch_request(c, &job, &shell, version, &request))
            j_dump(c, request);
        recover(c);
    }
}

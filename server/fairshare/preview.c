#include "server/fairshare/fairshare.h"

#include "server/fairshare/forecast.h"

#include <sys/param.h>

bool fairshare_preview(struct ctx *c, const struct plan *plan, json_t *preview)
{
    const struct sbatch_needs *needs = &plan->needs;
    struct planned_job job = {
        .partition = text_split(c, or_empty(plan->partition), ',')[0],
        .qos = j_text(plan->job.options, "qos") ? j_text(plan->job.options, "qos") : "normal",
        .gpu_type = or_empty(text_is_empty(needs->gpu_type) ? plan->gpu_type : needs->gpu_type),
        .resources = {j_int(preview, "cpus"), needs->nodes, needs->memory_mib << 20, j_int(preview, "gpus")},
        .seconds = plan->limit_seconds,
        .tasks = MAX(needs->array_tasks, 1),
    };
    struct outlook outlook;
    json_t *effect = NULL;

    if (!(outlook_of(c, plan->group, &outlook)
          && (outlook.reading.is_off || !job.seconds || outlook_with_job(c, &outlook, &job, &effect)))
        && !recover_from(c, E_NOT_FOUND))
        return false;
    j_set(preview, "standing", effect);
    return true;
}
